//! Each operation as a vectorised loop over a block.

use kernels::ops::{Operands, Operation, Results, Visitor};

use super::vectors::with_width;
use crate::program::{BlockFn, Callee, Width};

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
                let mut any_left = false;
                for index in 0..len {
                    let arguments = O::Operands::read(operands, index);
                    let ((guess, is_sure), is_hard) = (O::guess(arguments), O::is_hard(arguments));
                    if is_hard & is_sure {
                        write(results, index, guess);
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
