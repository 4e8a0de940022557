//! Arithmetic whose result replaces its first operand, as in `x += y`.

use std::ops::{Add, Div, Mul, Sub};

use kernels::ops::Op;
use rayon::prelude::*;

use crate::cpu::vectorized;
use crate::memory::window::{Axis, Window, WindowMut, for_each_place};
use crate::{Dtype, parallel};

/// Elements of the slowest axis are shared among threads in parts of about so many bytes.
const PART_BYTES: usize = 512 << 10;

type Lines = unsafe fn(&[Axis<2>], [*mut u8; 2]);

/// The loop of an operation on one type.
#[derive(Clone, Copy)]
pub struct Update(Dtype, Lines);

impl Update {
    pub fn find(op: Op, dtype: Dtype) -> Option<Self> {
        macro_rules! loops {
            ($($dtypes:pat => $T:ty: $($op:ident $method:ident),*;)*) => {
                match (dtype, op) {
                    // SAFETY: the contract is passed on.
                    $($(($dtypes, Op::$op) => |axes, first| unsafe { lines::<$T>(axes, first, <$T>::$method) },)*)*
                    _ => return None,
                }
            };
        }
        let lines: Lines = loops! {
            Dtype::F32 => f32: Add add, Sub sub, Mul mul, Div div;
            Dtype::F64 => f64: Add add, Sub sub, Mul mul, Div div;
            Dtype::U8 | Dtype::I8 => u8: Add wrapping_add, Sub wrapping_sub, Mul wrapping_mul;
            Dtype::U16 | Dtype::I16 => u16: Add wrapping_add, Sub wrapping_sub, Mul wrapping_mul;
            Dtype::U32 | Dtype::I32 => u32: Add wrapping_add, Sub wrapping_sub, Mul wrapping_mul;
            Dtype::U64 | Dtype::I64 => u64: Add wrapping_add, Sub wrapping_sub, Mul wrapping_mul;
        };
        Some(Self(dtype, lines))
    }

    /// Applies it to a target that repeats no element, and an operand that broadcasts to that and lies apart.
    pub fn run(self, target: &mut WindowMut<'_>, other: &Window<'_>) {
        let Self(dtype, lines) = self;
        assert!(target.dtype == dtype && other.dtype == dtype && !target.overlaps(other));
        let windows = [&**target, other];
        let (axes, parts) = (Window::axes(windows), target.len() * dtype.size() / PART_BYTES);
        let (len, steps) = axes[axes.len() - 1];
        let each = len.div_ceil(parts.max(1));
        let run_part = |start: usize| {
            let mut axes = axes.clone();
            axes.last_mut().expect("there is an axis").0 = each.min(len - start);
            let first =
                [0, 1].map(|at| windows[at].first().wrapping_offset(start as isize * steps[at]));
            // SAFETY: the windows hold these axes, and no two parts have an element of the target in common.
            unsafe { lines(&axes, first) }
        };
        match parts {
            0 | 1 => run_part(0),
            _ => parallel::in_pool(|| (0..len).into_par_iter().step_by(each).for_each(run_part)),
        }
    }
}

/// # Safety
/// Along the axes, the first places may be written, and the others lie apart from them and may be read.
#[inline(always)]
unsafe fn lines<T: Copy>(axes: &[Axis<2>], first: [*mut u8; 2], op: impl Fn(T, T) -> T + Copy) {
    let ((len, steps), size) = (axes[0], size_of::<T>() as isize);
    vectorized(
        #[inline(always)]
        move || {
            for_each_place(
                &axes[1..],
                first,
                #[inline(always)]
                // SAFETY: the caller's contract.
                |[own, its]| unsafe {
                    let (own, its) = (own.cast::<T>(), its.cast::<T>());
                    if steps == [size; 2] {
                        (0..len).for_each(|at| *own.add(at) = op(*own.add(at), *its.add(at)));
                    } else if steps == [size, 0] {
                        let its = *its;
                        (0..len).for_each(|at| *own.add(at) = op(*own.add(at), its));
                    } else {
                        for at in 0..len as isize {
                            let own = own.byte_offset(at * steps[0]);
                            *own = op(*own, *its.byte_offset(at * steps[1]));
                        }
                    }
                },
            );
        },
    );
}
