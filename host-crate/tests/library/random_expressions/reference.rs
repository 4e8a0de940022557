//! What each operation means, one element at a time: integers in `i128`, and floats in `std`.

use breakeven::{Dtype, Element, Op, with_dtype};

/// An element of any type. `f64` holds every `f32`, and bools are the integers 0 and 1.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

use Number::{Float, Integer};

impl Number {
    /// The element of type `dtype` whose bits are the low bits of `word`.
    pub fn from_word(dtype: Dtype, word: u64) -> Self {
        match dtype {
            Dtype::F32 => Float(f32::from_bits(word as u32).into()),
            Dtype::F64 => Float(f64::from_bits(word)),
            _ => Integer(wrap(word.into(), dtype)),
        }
    }

    pub fn of<T: Element>(element: T) -> Self {
        Self::from_word(T::DTYPE, element.to_word())
    }

    pub fn element<T: Element>(self) -> T {
        T::from_word(match self {
            Integer(whole) => whole as u64,
            Float(real) if T::DTYPE == Dtype::F32 => (real as f32).to_bits().into(),
            Float(real) => real.to_bits(),
        })
    }

    pub fn integer(self) -> i128 {
        let Integer(whole) = self else { panic!("{self:?} is no integer") };
        whole
    }

    pub fn float(self) -> f64 {
        let Float(real) = self else { panic!("{self:?} is no float") };
        real
    }
}

/// The same bits, but for those of a NaN.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Integer(a), Integer(b)) => a == b,
            (Float(a), Float(b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            _ => false,
        }
    }
}

fn bits(dtype: Dtype) -> u32 {
    if dtype == Dtype::Bool { 1 } else { 8 * dtype.size() as u32 }
}

fn least(dtype: Dtype) -> i128 {
    if dtype.is_signed() { -(1 << (bits(dtype) - 1)) } else { 0 }
}

fn greatest(dtype: Dtype) -> i128 {
    least(dtype) + (1 << bits(dtype)) - 1
}

pub fn wrap(whole: i128, dtype: Dtype) -> i128 {
    whole.wrapping_sub(least(dtype)).rem_euclid(1 << bits(dtype)) + least(dtype)
}

pub fn cast(number: Number, dtype: Dtype) -> Number {
    match (number, dtype) {
        (Integer(whole), Dtype::Bool) => Integer((whole != 0).into()),
        (Integer(whole), Dtype::F32) => Float((whole as f32).into()),
        (Integer(whole), Dtype::F64) => Float(whole as f64),
        (Integer(whole), _) => Integer(wrap(whole, dtype)),
        (Float(real), Dtype::Bool) => Integer((real != 0.0).into()),
        (Float(real), Dtype::F32) => Float((real as f32).into()),
        (Float(_), Dtype::F64) => number,
        (Float(real), _) => Integer((real as i128).clamp(least(dtype), greatest(dtype))),
    }
}

/// The values of a type at which operations go wrong.
pub fn edge_values(dtype: Dtype) -> Vec<Number> {
    if !dtype.is_float() {
        let (least, greatest, width) = (least(dtype), greatest(dtype), bits(dtype).into());
        let wholes = [0, 1, 2, 3, 7, -1, -2, -7, width - 1, width, least, least + 1, greatest];
        let others = [greatest - 1, greatest / 2 + 1, (1 << 32) + 1, (1 << 60) + (1 << 36) + 1];
        return wholes.into_iter().chain(others).map(|whole| Integer(wrap(whole, dtype))).collect();
    }
    let extremes = with_dtype!(dtype, T => {
        let tiniest = T::from_word(1);
        let largest = T::from_word(Float(f64::INFINITY).element::<T>().to_word() - 1);
        [tiniest, largest].map(|extreme| Number::of(extreme).float())
    });
    let reals = [0.0, 0.1, 0.5, 1.0, 2.0, 2.5, 3.0, 89.0, 255.5, 710.0, 1e-38, 1e7, 1e22];
    let limits = [2f64.powi(31), 2f64.powi(63), 2f64.powi(64), f64::INFINITY, f64::NAN];
    let magnitudes = reals.into_iter().chain(limits).chain(extremes);
    magnitudes.flat_map(|real| [real, -real]).map(|real| cast(Float(real), dtype)).collect()
}

/// An operation with the types that it takes and gives.
#[derive(Clone, Debug)]
pub struct Signature {
    pub op: Op,
    pub operands: Vec<Dtype>,
    pub result: Dtype,
}

/// Every operation on `dtype`.
pub fn signatures(dtype: Dtype) -> Vec<Signature> {
    use Op::*;
    let (float, number) = (dtype.is_float(), dtype != Dtype::Bool);
    let (one, two, three) = (&[dtype; 1][..], &[dtype; 2][..], &[dtype; 3][..]);
    let table: [(bool, &[Op], &[Dtype], Dtype); 16] = [
        (true, &[Min, Max], two, dtype),
        (true, &[Eq, Ne, Lt, Le, Gt, Ge], two, Dtype::Bool),
        (true, &[Select], &[Dtype::Bool, dtype, dtype], dtype),
        (number, &[Add, Sub, Mul, Div, Rem, FloorDiv, Modulo, Pow], two, dtype),
        (number, &[Neg, Abs, Sign, Reciprocal], one, dtype),
        (!float, &[And, Or, Xor], two, dtype),
        (!float, &[Not], one, dtype),
        (number && !float, &[Shl, Shr], two, dtype),
        (number && !float, &[SwapBytes], one, dtype),
        (dtype == Dtype::U16, &[HalfToFloat], one, Dtype::F32),
        (float, &[Sqrt, Floor, Ceil, Trunc, Round, Sin, Cos, Tan, Exp, Log, Tanh, Erf], one, dtype),
        (float, &[Exp2, Expm1, Log2, Log10, Log1p, Cbrt, Erfc], one, dtype),
        (float, &[Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh], one, dtype),
        (float, &[IsNan, SignBit], one, Dtype::Bool),
        (float, &[Atan2, Hypot, LogAddExp, CopySign, NextAfter], two, dtype),
        (float, &[Fma], three, dtype),
    ];
    let rows = table.into_iter().filter(|&(applies, ..)| applies);
    rows.flat_map(|(_, ops, operands, result)| {
        ops.iter().map(move |&op| Signature { op, operands: operands.to_vec(), result })
    })
    .collect()
}

impl Signature {
    /// Whether `result` is right: exactly, or for an elementary function within its bound.
    pub fn accepts(&self, operands: &[Number], result: Number) -> bool {
        let operand = |position: usize| operands[position.min(operands.len() - 1)];
        let (a, b, c, dtype) = (operand(0), operand(1), operand(2), self.result);
        if self.op == Op::Select {
            return result == if a == Integer(1) { b } else { c };
        }
        if let Some(truth) = test(self.op, a, b) {
            return result == Integer(truth.into());
        }
        match (a, b) {
            (Integer(half), _) if self.op == Op::HalfToFloat => result == Float(from_half(half)),
            (Integer(a), Integer(b)) => {
                result == Integer(wrap(integer(self.op, a, b, dtype), dtype))
            }
            (Float(a), Float(b)) if self.op == Op::LogAddExp => {
                is_log_add_exp(result.float(), a, b, dtype)
            }
            _ => match elementary(self.op, a.float(), b.float()) {
                Some(real) => is_close(result.float(), real, dtype),
                None => result == float(self.op, [a, b, c].map(Number::float), dtype),
            },
        }
    }
}

fn test(op: Op, a: Number, b: Number) -> Option<bool> {
    let order = match a {
        Integer(a) => a.partial_cmp(&b.integer()),
        Float(a) => a.partial_cmp(&b.float()),
    };
    Some(match op {
        Op::Eq => order.is_some_and(|order| order.is_eq()),
        Op::Ne => order.is_none_or(|order| order.is_ne()),
        Op::Lt => order.is_some_and(|order| order.is_lt()),
        Op::Le => order.is_some_and(|order| order.is_le()),
        Op::Gt => order.is_some_and(|order| order.is_gt()),
        Op::Ge => order.is_some_and(|order| order.is_ge()),
        Op::IsNan => order.is_none(),
        Op::SignBit => is_negative(a.float()),
        _ => return None,
    })
}

/// A NaN counts as positive.
fn is_negative(real: f64) -> bool {
    real.is_sign_negative() && !real.is_nan()
}

fn integer(op: Op, a: i128, b: i128, dtype: Dtype) -> i128 {
    let shift = if (0..bits(dtype).into()).contains(&b) { b } else { 64 };
    let floor = || if b < 0 { (-a).div_euclid(-b) } else { a.div_euclid(b) };
    match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a.wrapping_mul(b),
        Op::Div | Op::Rem | Op::FloorDiv | Op::Modulo if b == 0 => 0,
        Op::Div => a / b,
        Op::Rem => a % b,
        Op::FloorDiv => floor(),
        Op::Modulo => a - floor() * b,
        Op::Neg => -a,
        Op::Abs => a.abs(),
        Op::Sign => a.signum(),
        Op::Reciprocal => 1_i128.checked_div(a).unwrap_or(0),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::Pow if b < 0 && a.abs() != 1 => 0,
        Op::Pow => {
            let (high, low) = ((b.unsigned_abs() >> 32) as u32, b.unsigned_abs() as u32);
            let to_the_2_32 = a.wrapping_pow(1 << 16).wrapping_pow(1 << 16);
            to_the_2_32.wrapping_pow(high).wrapping_mul(a.wrapping_pow(low))
        }
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Shl => a << shift,
        Op::Shr => a >> shift,
        Op::SwapBytes => ((a as u64).swap_bytes() >> (64 - bits(dtype))).into(),
        _ => panic!("{op:?} takes no integers"),
    }
}

/// Working in `f64` and rounding again is exact for `f32`, except in a fused multiply and add.
fn float(op: Op, [a, b, c]: [f64; 3], dtype: Dtype) -> Number {
    let round = |real| cast(Float(real), dtype).float();
    let overshoots = a % b != 0.0 && (a % b < 0.0) != (b < 0.0);
    Float(round(match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div => a / b,
        Op::Rem => a % b,
        Op::Modulo if a % b == 0.0 => 0f64.copysign(b),
        Op::Modulo if overshoots => a % b + b,
        Op::Modulo => a % b,
        Op::FloorDiv if b == 0.0 => a / b,
        // Python's definition: take off the remainder, divide, and snap to a whole number.
        Op::FloorDiv => match round(round(round(a - a % b) / b) - f64::from(overshoots)) {
            0.0 => 0f64.copysign(a / b),
            near if near - near.floor() > 0.5 => near.ceil(),
            near => near.floor(),
        },
        Op::Neg => -a,
        Op::Abs => a.abs(),
        Op::Sign if a == 0.0 => 0.0,
        Op::Sign => a.signum(),
        Op::Reciprocal => 1.0 / a,
        Op::CopySign if is_negative(b) => -a.abs(),
        Op::CopySign => a.abs(),
        Op::NextAfter if dtype == Dtype::F32 => libm::nextafterf(a as f32, b as f32).into(),
        Op::NextAfter => libm::nextafter(a, b),
        Op::Min | Op::Max if a.is_nan() || b.is_nan() => f64::NAN,
        Op::Min => std::cmp::min_by(a, b, f64::total_cmp),
        Op::Max => std::cmp::max_by(a, b, f64::total_cmp),
        Op::Sqrt => a.sqrt(),
        Op::Floor => a.floor(),
        Op::Ceil => a.ceil(),
        Op::Trunc => a.trunc(),
        Op::Round => a.round_ties_even(),
        Op::Fma if dtype == Dtype::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Op::Fma => a.mul_add(b, c),
        _ => panic!("{op:?} takes no floats"),
    }))
}

fn elementary(op: Op, a: f64, b: f64) -> Option<f64> {
    Some(match op {
        Op::Sin => libm::sin(a),
        Op::Cos => libm::cos(a),
        Op::Tan => libm::tan(a),
        Op::Exp => libm::exp(a),
        Op::Log => libm::log(a),
        Op::Tanh => libm::tanh(a),
        Op::Erf => libm::erf(a),
        Op::Atan2 => libm::atan2(a, b),
        Op::Pow => libm::pow(a, b),
        Op::Exp2 => libm::exp2(a),
        Op::Expm1 => libm::expm1(a),
        Op::Log2 => libm::log2(a),
        Op::Log10 => libm::log10(a),
        Op::Log1p => libm::log1p(a),
        Op::Cbrt => libm::cbrt(a),
        Op::Hypot => libm::hypot(a, b),
        Op::Asin => libm::asin(a),
        Op::Acos => libm::acos(a),
        Op::Atan => libm::atan(a),
        Op::Sinh => libm::sinh(a),
        Op::Cosh => libm::cosh(a),
        Op::Asinh => libm::asinh(a),
        Op::Atanh => libm::atanh(a),
        Op::Erfc => libm::erfc(a),
        Op::Acosh if a < 1.0 => f64::NAN,
        Op::Acosh => libm::acosh(a),
        _ => return None,
    })
}

/// Within 2 ULP for `f32`. In `f64` the reference may itself be off by as much again.
fn is_close(result: f64, expected: f64, dtype: Dtype) -> bool {
    let steps = match dtype {
        Dtype::F32 => (result as f32).to_bits().abs_diff((expected as f32).to_bits()).into(),
        _ => result.to_bits().abs_diff(expected.to_bits()) / 2,
    };
    if expected.is_nan() { result.is_nan() } else { steps <= 2 && !result.is_nan() }
}

/// The plain formula, whose own error grows with the operands' distance. The kernel crate's tests
/// hold the function to its bound.
fn is_log_add_exp(result: f64, a: f64, b: f64, dtype: Dtype) -> bool {
    let gap = if a == b { 0.0 } else { (a - b).abs() };
    let logarithm = libm::log1p(libm::exp(-gap));
    let expected = a.max(b) + logarithm;
    let tolerance = if dtype == Dtype::F32 { 3e-7 } else { 1e-13 };
    is_close(result, expected, dtype)
        || (expected.is_finite()
            && (result - expected).abs() <= tolerance * expected.abs().max(logarithm))
}

fn from_half(bits: i128) -> f64 {
    let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64 / 1024.0);
    let magnitude = match exponent {
        0 => fraction / 16384.0,
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1.0 + fraction) * 2f64.powi(exponent - 15),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}
