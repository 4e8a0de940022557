//! Sums, differences, products and quotients of two strided arrays of floats.
//!
//! They do so little that a call for each line would cost as much again, so one call does all lines.

use std::ops::{Add, Div, Mul, Sub};

use kernels::ops::Op;

use crate::Dtype;
use crate::cpu::vectorized;
use crate::memory::Mutable;
use crate::memory::window::{Axis, Strided, Window, for_each_place, zigzag};

/// `op` of two windows of one type, laid out as `place` says, which has no gaps. They broadcast to that.
/// `None` if there is no such loop, or no memory.
#[inline]
pub fn arithmetic(op: Op, place: Strided<'_>, [left, right]: [&Window<'_>; 2]) -> Option<Mutable> {
    macro_rules! loops {
        ($($op:ident $method:ident),*) => {
            match (op, left.dtype, right.dtype) {
                $(
                    // SAFETY: the contract is passed on.
                    (Op::$op, Dtype::F32, Dtype::F32) => |axes, first| unsafe { lines::<f32, 16>(axes, first, $op::$method) },
                    // SAFETY: likewise.
                    (Op::$op, Dtype::F64, Dtype::F64) => |axes, first| unsafe { lines::<f64, 8>(axes, first, $op::$method) },
                )*
                _ => return None,
            }
        };
    }
    let lines: unsafe fn(&mut [Axis<3>], [*mut u8; 3]) = loops!(Add add, Sub sub, Mul mul, Div div);
    // SAFETY: the windows hold these axes. The first is new, has no gaps, and is filled.
    unsafe {
        let mut output = Mutable::uninit(place.shape.iter().product(), left.dtype).ok()?;
        let to = output.window_mut(place).expect("it is new");
        let windows = [&*to, left, right];
        lines(&mut Window::axes(windows), windows.map(Window::first));
        Some(output)
    }
}

/// # Safety
/// Along the axes, the first places may be written and the others read. The first lie side by side along
/// the first axis, and are apart from the others.
#[inline(always)]
unsafe fn lines<T: Copy, const LANES: usize>(
    axes: &mut [Axis<3>],
    first: [*mut u8; 3],
    op: impl Fn(T, T) -> T + Copy,
) {
    let ((len, [_, a_step, b_step]), size) = (axes[0], size_of::<T>() as isize);
    // SAFETY: the caller's contract. No index below reaches `len`.
    unsafe {
        let vector = |line: *mut u8, index| line.cast::<T>().add(index).cast::<[T; LANES]>().read();
        let repeated = |line: *mut u8, _| [line.cast::<T>().read(); LANES];
        let reversed = |line: *mut u8, index| {
            let mut vector = line.cast::<T>().sub(index + LANES - 1).cast::<[T; LANES]>().read();
            vector.reverse();
            vector
        };
        match [a_step, b_step].map(|step| (len >= LANES).then_some(step)) {
            [a, b] if [a, b] == [Some(size); 2] => by_vectors(axes, first, op, vector, vector),
            [a, Some(0)] if a == Some(size) => by_vectors(axes, first, op, vector, repeated),
            [Some(0), b] if b == Some(size) => by_vectors(axes, first, op, repeated, vector),
            [a, b] if [a, b] == [Some(-size), Some(size)] => {
                by_vectors(axes, first, op, reversed, vector)
            }
            [a, b] if [a, b] == [Some(size), Some(-size)] => {
                by_vectors(axes, first, op, vector, reversed)
            }
            _ => one_by_one(axes, first, op),
        }
    }
}

/// On its own, its loop keeps every pointer in a register.
///
/// # Safety
/// As for [`lines`].
#[inline(never)]
unsafe fn one_by_one<T: Copy>(axes: &[Axis<3>], first: [*mut u8; 3], op: impl Fn(T, T) -> T) {
    let (len, [_, a_step, b_step]) = axes[0];
    for_each_place(&axes[1..], first, |[to, mut a, mut b]| {
        for index in 0..len {
            // SAFETY: the caller's contract.
            unsafe { to.cast::<T>().add(index).write(op(*a.cast(), *b.cast())) };
            (a, b) = (a.wrapping_offset(a_step), b.wrapping_offset(b_step));
        }
    });
}

/// A line's last vector overlaps the one before it, so that no element is left to do alone.
///
/// # Safety
/// As for [`lines`], and a line is at least one vector long.
#[inline(always)]
unsafe fn by_vectors<T: Copy, const LANES: usize>(
    axes: &mut [Axis<3>],
    mut first: [*mut u8; 3],
    op: impl Fn(T, T) -> T,
    left: impl Fn(*mut u8, usize) -> [T; LANES],
    right: impl Fn(*mut u8, usize) -> [T; LANES],
) {
    let (last, is_backwards) = (axes[0].0 - LANES, zigzag(axes, &mut first));
    vectorized(
        #[inline(always)]
        move || {
            for_each_place(
                &axes[1..],
                first,
                #[inline(always)]
                |[to, a, b]| {
                    let at = |index| {
                        let (mut results, others) = (left(a, index), right(b, index));
                        for lane in 0..LANES {
                            results[lane] = op(results[lane], others[lane]);
                        }
                        // SAFETY: the caller's contract.
                        unsafe { to.cast::<T>().add(index).cast::<[T; LANES]>().write(results) };
                    };
                    let (mut index, step, end) = match is_backwards {
                        true => (last, LANES.wrapping_neg(), 0),
                        false => (0, LANES, last),
                    };
                    for _ in 0..last.div_ceil(LANES) {
                        // Otherwise the compiler makes vectors across these, with gathers and scatters.
                        std::hint::black_box(());
                        at(index);
                        index = index.wrapping_add(step);
                    }
                    at(end);
                },
            );
        },
    );
}
