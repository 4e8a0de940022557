//! `NdArray`: views that alias, writes in place, and memory that others have too.

mod functions;
mod sharing;
mod threads;
mod writing;

use breakeven::tensor::{Argument, NdArray, Ufunc};
use breakeven::{Element, Engine, Op, Tensor};

pub use self::sharing::Theirs;
use crate::support::needs_gpu;

/// The most `i32`s on which work is done at once.
const EAGER_LEN: usize = 1 << 15;

/// Lengths on both sides of that. On the GPU all work is lazy.
fn lens(engine: &Engine) -> &'static [usize] {
    if needs_gpu(engine) { &[12, EAGER_LEN + 1] } else { &[12, EAGER_LEN, EAGER_LEN + 1, 200_003] }
}

fn counting(len: usize) -> Vec<i32> {
    (0..).take(len).collect()
}

fn array<T: Element>(elements: &[T]) -> NdArray {
    Tensor::from_vec(elements.to_vec(), [elements.len()]).unwrap().try_into().unwrap()
}

fn elements<T: Element>(engine: &Engine, array: &NdArray) -> Vec<T> {
    engine.to_vec(&array.to_tensor(engine).unwrap()).unwrap()
}

fn plus<'a>(engine: &Engine, a: &'a NdArray, b: impl Into<Argument<'a>>) -> NdArray {
    NdArray::apply(engine, Ufunc::Plain(Op::Add), &[a.into(), b.into()]).unwrap()
}

fn each_plus(elements: &[i32], number: i32) -> Vec<i32> {
    elements.iter().map(|element| element + number).collect()
}
