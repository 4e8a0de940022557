//! Sums, differences, products and quotients of two strided arrays of floats.
//!
//! They do so little that a call for each line would cost as much again, so one call does all lines.

use std::ops::{Add, Div, Mul, Sub};

use kernels::ops::Op;

use crate::Dtype;
use crate::cpu::vectorized;
use crate::memory::window::{Axis, for_each_place};
use crate::program::Callee;

/// # Safety
/// Along the axes, the first places may be written and the others read. The first lie side by side along
/// the first axis, and are apart from the others.
pub type Lines = unsafe fn(&[Axis<3>], [*mut u8; 3]);

/// The loop of `callee`, if there is one.
pub fn find(callee: Callee) -> Option<Lines> {
    macro_rules! loops {
        ($($op:ident $method:ident),*) => {
            match callee {
                $(
                    // SAFETY: the contract of `Lines`.
                    Callee::Builtin(Op::$op, Dtype::F32) => Some(|axes, first| unsafe { lines::<f32, 16>(axes, first, $op::$method) }),
                    // SAFETY: likewise.
                    Callee::Builtin(Op::$op, Dtype::F64) => Some(|axes, first| unsafe { lines::<f64, 8>(axes, first, $op::$method) }),
                )*
                _ => None,
            }
        };
    }
    loops!(Add add, Sub sub, Mul mul, Div div)
}

/// # Safety
/// As for [`Lines`].
#[inline(always)]
unsafe fn lines<T: Copy, const LANES: usize>(
    axes: &[Axis<3>],
    first: [*mut u8; 3],
    op: impl Fn(T, T) -> T + Copy,
) {
    let ((len, [_, a_step, b_step]), size) = (axes[0], size_of::<T>() as isize);
    // SAFETY: the caller's contract. No index below reaches `len`.
    unsafe {
        let vector = |line: *mut u8, index| line.cast::<T>().add(index).cast::<[T; LANES]>().read();
        let repeated = |line: *mut u8, _| [line.cast::<T>().read(); LANES];
        match [a_step, b_step].map(|step| (len >= LANES).then_some(step)) {
            [a, b] if [a, b] == [Some(size); 2] => by_vectors(axes, first, op, vector, vector),
            [a, Some(0)] if a == Some(size) => by_vectors(axes, first, op, vector, repeated),
            [Some(0), b] if b == Some(size) => by_vectors(axes, first, op, repeated, vector),
            _ => for_each_place(&axes[1..], first, |[to, a, b]| {
                for index in 0..len as isize {
                    let at = |line: *mut u8, step| line.offset(index * step).cast::<T>();
                    at(to, size).write(op(at(a, a_step).read(), at(b, b_step).read()));
                }
            }),
        }
    }
}

/// A line's last vector overlaps the one before it, so that no element is left to do alone.
///
/// # Safety
/// As for [`Lines`], and a line is at least one vector long.
#[inline(always)]
unsafe fn by_vectors<T: Copy, const LANES: usize>(
    axes: &[Axis<3>],
    first: [*mut u8; 3],
    op: impl Fn(T, T) -> T,
    left: impl Fn(*mut u8, usize) -> [T; LANES],
    right: impl Fn(*mut u8, usize) -> [T; LANES],
) {
    let last = axes[0].0 - LANES;
    vectorized(
        #[inline(always)]
        move || {
            for_each_place(
                &axes[1..],
                first,
                #[inline(always)]
                |[to, a, b]| {
                    let mut index = 0;
                    loop {
                        let (mut results, others) = (left(a, index), right(b, index));
                        for lane in 0..LANES {
                            results[lane] = op(results[lane], others[lane]);
                        }
                        // SAFETY: the caller's contract.
                        unsafe { to.cast::<T>().add(index).cast::<[T; LANES]>().write(results) };
                        if index == last {
                            break;
                        }
                        index = last.min(index + LANES);
                    }
                },
            );
        },
    );
}
