//! Each operation as a vectorised loop over a block.

use std::slice;

use kernels::ops::{Op, Operands, Operation, Results, Visitor};
use smallvec::{SmallVec, smallvec};

use super::vectors::with_width;
use crate::Dtype;
use crate::memory::host::{self, Cache};
use crate::program::{BlockFn, Callee, Program, Step, Width};

/// A program's steps, with each float product that only one sum uses moved into that sum's loop,
/// a scalar factor first.
pub struct Steps<'p> {
    given: &'p [Step],
    fates: SmallVec<[Fate; 16]>,
    merged: SmallVec<[Step; 1]>,
}

#[derive(Clone, Copy)]
enum Fate {
    /// It stays, and has this many users, or more if that is the most that can be counted.
    Used(u8),
    Dropped,
    Merged(u16),
}

impl<'p> Steps<'p> {
    pub fn merging_products(program: &'p Program) -> Self {
        let given = &program.steps[..];
        let mut steps =
            Self { given, fates: smallvec![Fate::Used(0); given.len()], merged: SmallVec::new() };
        for value in given.iter().flat_map(Step::operands).copied().chain(program.kept()) {
            if let Fate::Used(users) = &mut steps.fates[value.step()] {
                *users = users.saturating_add(1);
            }
        }
        for (number, step) in given.iter().enumerate() {
            let &Step::Apply(Callee::Builtin(Op::Add, dtype), ref terms) = step else { continue };
            for (product, addend) in [(terms[0], terms[1]), (terms[1], terms[0])] {
                if let (Step::Apply(callee, factors), Fate::Used(1)) =
                    (&given[product.step()], steps.fates[product.step()])
                    && *callee == Callee::Builtin(Op::Mul, dtype)
                    && dtype.is_float()
                {
                    let first = usize::from(matches!(given[factors[1].step()], Step::Scalar(..)));
                    let operands =
                        SmallVec::from_slice(&[factors[first], factors[1 - first], addend]);
                    steps.fates[number] = Fate::Merged(steps.merged.len() as u16);
                    steps.fates[product.step()] = Fate::Dropped;
                    steps
                        .merged
                        .push(Step::Apply(Callee::Builtin(Op::MulThenAdd, dtype), operands));
                    break;
                }
            }
        }
        steps
    }

    /// Each that is left, with its number.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Step)> {
        self.fates.iter().enumerate().filter_map(|(number, fate)| match *fate {
            Fate::Used(_) => Some((number, &self.given[number])),
            Fate::Dropped => None,
            Fate::Merged(merged) => Some((number, &self.merged[usize::from(merged)])),
        })
    }
}

/// The loop of an operation.
pub fn find(callee: Callee) -> BlockFn {
    struct Find;
    impl Visitor for Find {
        type Output = BlockFn;

        fn visit<O: Operation>(self) -> BlockFn {
            block_fn::<O>
        }
    }
    match callee {
        Callee::Custom(custom) => custom.on_cpu,
        builtin => builtin.visit(Find).expect("an expression holds only operations that exist"),
    }
}

/// Applies an operation to single elements, given and returned as words.
///
/// # Safety
/// Each word is an element of the type that the operation takes there.
pub unsafe fn apply_to_words(callee: Callee, operands: &[u64]) -> u64 {
    const { assert!(cfg!(target_endian = "little"), "an element starts its word") };
    let (callee, result) = callee.as_step();
    let (mut first, mut second) = (0_u64, 0_u64);
    let operands = std::array::from_fn(|at| (&raw const operands[at % operands.len()]).cast());
    let results = [(&raw mut first).cast(), (&raw mut second).cast()];
    // SAFETY: the caller's contract, and a word has room for any result.
    unsafe { find(callee)(operands, results, 1, Width::Widest) };
    [first, second][result]
}

/// The loop of an operation whose result replaces its first operand where that lies, if it has one.
/// A loop that was given the same address twice would see an overlap, and use no vectors.
pub fn find_in_place(callee: Callee) -> Option<BlockFn> {
    macro_rules! loops {
        ($($op:ident, $($dtype:ident)|+: |$a:ident: $T:ty, $b:ident| $result:expr;)*) => {
            match callee {
                $(Callee::Builtin(Op::$op, $(Dtype::$dtype)|+) => Some(|[_, b, ..], [a, _], len, width| {
                    // SAFETY: the contract of `block_fn`, but for the first operand, which is not used.
                    let (a, b) = unsafe {
                        (slice::from_raw_parts_mut(a.cast::<$T>(), len), slice::from_raw_parts(b.cast(), len))
                    };
                    let apply = |$a: $T, $b: $T| $result;
                    with_width(width, #[inline(always)] || a.iter_mut().zip(b).for_each(|(a, &b)| *a = apply(*a, b)));
                }),)*
                _ => None,
            }
        };
    }
    macro_rules! for_each_type {
        ($($op:ident: $wrapping:ident, $float:tt;)*) => { loops! {$(
            $op, U8 | I8: |a: u8, b| a.$wrapping(b);
            $op, U16 | I16: |a: u16, b| a.$wrapping(b);
            $op, U32 | I32: |a: u32, b| a.$wrapping(b);
            $op, U64 | I64: |a: u64, b| a.$wrapping(b);
            $op, F32: |a: f32, b| a $float b;
            $op, F64: |a: f64, b| a $float b;
        )*} };
    }
    for_each_type! { Add: wrapping_add, +; Sub: wrapping_sub, -; Mul: wrapping_mul, *; }
}

/// The loop of a product and a sum whose first factor is a scalar, which it keeps in a register.
pub fn find_scaled(callee: Callee) -> Option<BlockFn> {
    struct Find;
    impl Visitor for Find {
        type Output = Option<BlockFn>;

        fn visit<O: Operation>(self) -> Option<BlockFn> {
            // Being constant, the test also keeps the other operations from getting such a loop.
            if const { matches!(O::Operands::DTYPES, [Dtype::F32 | Dtype::F64, _, _]) } {
                Some(scaled_fn::<O>)
            } else {
                None
            }
        }
    }
    callee.visit(Find)?
}

/// # Safety
/// As for [`block_fn`], but the first operand's array is 8 bytes long and starts with the scalar.
unsafe fn scaled_fn<O: Operation>(
    [scalar, x, y, _]: [*const u8; 4],
    results: [*mut u8; 2],
    len: usize,
    width: Width,
) {
    // The loop does little but wait for the second cache. Fetching from that ahead saves a tenth of
    // its time on a Xeon when the arrays differ in alignment.
    const AHEAD_BYTES: usize = 1024;
    const STRIDE: usize = 16;
    // SAFETY: the caller's contract.
    with_width(
        width,
        #[inline(always)]
        move || unsafe {
            let (scalar, size) = (*scalar.cast::<u64>(), const { O::Operands::DTYPES[0].size() });
            let at = |index: usize| {
                let (x, y) = (x.add(index * size), y.add(index * size));
                O::easy(O::Operands::read([(&raw const scalar).cast(), x, y, y], 0))
            };
            let whole = len - len % STRIDE;
            for first in (0..whole).step_by(STRIDE) {
                for array in [x, y, results[0]] {
                    let ahead = array.wrapping_add(first * size + AHEAD_BYTES);
                    host::prefetch(Cache::First, ahead, STRIDE * size);
                }
                let values: [_; STRIDE] = std::array::from_fn(|lane| at(first + lane));
                (first..).zip(values).for_each(|(index, value)| write(results, index, value));
            }
            (whole..len).for_each(|index| write(results, index, at(index)));
        },
    );
}

/// Takes the easy path for every element, with no branch, and then redoes the hard ones.
///
/// # Safety
/// Each operand's array holds `len` elements of its type, each result's has room for as many, and
/// no result's overlaps another array.
pub unsafe fn block_fn<O: Operation>(
    operands: [*const u8; 4],
    results: [*mut u8; 2],
    len: usize,
    width: Width,
) {
    // SAFETY: the caller's contract.
    let any_hard = with_width(
        width,
        #[inline(always)]
        move || unsafe {
            let mut any_hard = false;
            for index in 0..len {
                let arguments = O::Operands::read(operands, index);
                any_hard |= O::is_hard(arguments);
                write(results, index, O::easy(arguments));
            }
            any_hard
        },
    );
    for index in (0..len).take_while(|_| any_hard) {
        // SAFETY: the caller's contract.
        unsafe {
            let arguments = O::Operands::read(operands, index);
            if O::is_hard(arguments) {
                write(results, index, O::hard(arguments));
            }
        }
    }
}

#[inline(always)]
unsafe fn write<R: Results>(arrays: [*mut u8; 2], index: usize, results: R) {
    let [first, second] = results.pair();
    // SAFETY: the contract of `block_fn`.
    unsafe {
        *arrays[0].cast::<R::Element>().add(index) = first;
        if R::COUNT > 1 {
            *arrays[1].cast::<R::Element>().add(index) = second;
        }
    }
}
