//! Python's arithmetic on whole numbers, so that `2**64 - 1` is exact.

use breakeven::Op;

/// `None` if the result is no whole number of 128 bits, or `op` does not give one.
pub fn apply(op: Op, operands: &[i128]) -> Option<i128> {
    match (op, operands) {
        (Op::Neg, [a]) => a.checked_neg(),
        (Op::Not, [a]) => Some(!a),
        (Op::Add, &[a, b]) => a.checked_add(b),
        (Op::Sub, &[a, b]) => a.checked_sub(b),
        (Op::Mul, &[a, b]) => a.checked_mul(b),
        (Op::FloorDiv | Op::Modulo, [_, 0]) => Some(0),
        (Op::FloorDiv, &[a, b]) => Some(floor_divide(a, b)?.0),
        (Op::Modulo, &[a, b]) => Some(floor_divide(a, b)?.1),
        (Op::Pow, &[a @ -1..=1, b @ (3..)]) => Some(if b % 2 == 0 { a * a } else { a }),
        (Op::Pow, &[a, b]) => a.checked_pow(b.try_into().ok()?),
        (Op::And, [a, b]) => Some(a & b),
        (Op::Or, [a, b]) => Some(a | b),
        (Op::Xor, [a, b]) => Some(a ^ b),
        (Op::Shl, &[a, b]) => a.checked_mul(apply(Op::Pow, &[2, b])?),
        (Op::Shr, &[a, b]) => (b >= 0).then(|| a >> b.min(127)),
        _ => None,
    }
}

/// The quotient rounded down, and the remainder that goes with it.
fn floor_divide(a: i128, b: i128) -> Option<(i128, i128)> {
    let (quotient, remainder) = (a.checked_div(b)?, a % b);
    let rounded_up = remainder != 0 && (remainder < 0) != (b < 0);
    Some(if rounded_up { (quotient - 1, remainder + b) } else { (quotient, remainder) })
}
