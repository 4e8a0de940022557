//! A choice between floats by a comparison of such floats, in one loop. The mask then stays in a register,
//! where it would otherwise be packed into bytes and spread out again.

use std::hint::select_unpredictable;

use kernels::ops::Op;

use super::vectors::with_width;
use crate::program::{BlockFn, Callee, Step, Value, Width};
use crate::{Dtype, Element};

/// A comparison as a constant.
const LESS: u8 = 0;
const AT_MOST: u8 = 1;
const EQUAL: u8 = 2;

/// The loop of a step and its operands, if it is such a choice. Those take the place of its mask.
pub fn find(steps: &[Step], step: &Step) -> Option<(BlockFn, [Value; 4])> {
    let Step::Apply(Callee::Builtin(Op::Select, dtype), operands) = step else { return None };
    let &[mask, yes, no] = &operands[..] else { return None };
    let Step::Apply(Callee::Builtin(op, compared), sides) = &steps[mask.step()] else {
        return None;
    };
    let (test, operands) = match (op, &sides[..]) {
        (Op::Lt, &[a, b]) | (Op::Gt, &[b, a]) => (LESS, [a, b, yes, no]),
        (Op::Le, &[a, b]) | (Op::Ge, &[b, a]) => (AT_MOST, [a, b, yes, no]),
        (Op::Eq, &[a, b]) => (EQUAL, [a, b, yes, no]),
        (Op::Ne, &[a, b]) => (EQUAL, [a, b, no, yes]),
        (Op::IsNan, &[a]) => (EQUAL, [a, a, no, yes]),
        _ => return None,
    };
    let loops: [BlockFn; 3] = match (dtype, compared) {
        (Dtype::F32, Dtype::F32) => [run::<f32, LESS>, run::<f32, AT_MOST>, run::<f32, EQUAL>],
        (Dtype::F64, Dtype::F64) => [run::<f64, LESS>, run::<f64, AT_MOST>, run::<f64, EQUAL>],
        _ => return None,
    };
    Some((loops[usize::from(test)], operands))
}

/// # Safety
/// As for [`block_fn`](super::block_fn).
unsafe fn run<T: Element, const TEST: u8>(
    operands: [*const u8; 4],
    [result, _]: [*mut u8; 2],
    len: usize,
    width: Width,
) {
    let [a, b, yes, no] = operands.map(<*const u8>::cast::<T>);
    with_width(
        width,
        #[inline(always)]
        move || {
            for index in 0..len {
                // SAFETY: the caller's contract.
                unsafe {
                    let (a, b) = (*a.add(index), *b.add(index));
                    let holds = match TEST {
                        LESS => a < b,
                        AT_MOST => a <= b,
                        _ => a == b,
                    };
                    let chosen = select_unpredictable(holds, *yes.add(index), *no.add(index));
                    result.cast::<T>().add(index).write(chosen);
                }
            }
        },
    );
}
