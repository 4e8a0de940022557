//! Each operation as a vectorised loop over a block.

use std::hint::black_box;

use kernels::ops::{Operands, Operation, Results, Visitor};

use super::vectors::with_width;
use super::{shortcuts, uniform};
use crate::Element;
use crate::program::{BlockFn, Callee, Width};

/// The quickest loop of an operation whose result lies apart from its operands.
pub fn quickest(callee: Callee) -> BlockFn {
    uniform::find(callee).unwrap_or_else(|| general(callee))
}

/// The quickest of the loops that take no notice of an operand which is the same throughout.
pub(super) fn general(callee: Callee) -> BlockFn {
    shortcuts::find(callee).unwrap_or_else(|| find(callee))
}

/// The loop of an operation, as the kernel crate defines that.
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

/// Takes the easy path for every element, with no branch, and then redoes the hard ones: by their guesses
/// if those are sure, and else one by one.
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
    let is_hard = move |index| O::is_hard(unsafe { O::Operands::read(operands, index) });
    // Hard elements tend to come together, and then the easy path would be wasted.
    if len > 0 && is_hard(0) {
        let all_are_sure = with_width(
            width,
            #[inline(always)]
            move || {
                let mut all_are_sure = (0..len).fold(true, |all, index| all & is_hard(index));
                for index in 0..if all_are_sure { len } else { 0 } {
                    // SAFETY: the caller's contract.
                    unsafe {
                        let (guess, is_sure) = O::guess(O::Operands::read(operands, index));
                        write(results, index, guess);
                        all_are_sure &= is_sure;
                    }
                }
                all_are_sure
            },
        );
        if all_are_sure {
            return;
        }
    }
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
    let any_left = any_hard
        && with_width(
            width,
            #[inline(always)]
            // SAFETY: the caller's contract.
            move || unsafe {
                // The compiler would make a plain choice a store under a mask, which is slow on AMD's.
                let (mut any_left, zero) = (false, black_box(0));
                for index in 0..len {
                    let arguments = O::Operands::read(operands, index);
                    let ((guess, is_sure), is_hard) = (O::guess(arguments), O::is_hard(arguments));
                    for (array, guess) in
                        results.into_iter().zip(guess.pair()).take(O::Results::COUNT)
                    {
                        let place = array.cast::<<O::Results as Results>::Element>().add(index);
                        let mask = u64::from(is_hard).wrapping_neg() ^ zero;
                        *place =
                            Element::from_word(guess.to_word() & mask | (*place).to_word() & !mask);
                    }
                    any_left |= is_hard & !is_sure;
                }
                any_left
            },
        );
    for index in (0..len).take_while(|_| any_left) {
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
