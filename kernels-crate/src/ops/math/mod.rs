//! Elementary functions that give the same bits on every device.
//!
//! They are built only from operations that IEEE 754 defines exactly, stay within 2 ULP over the
//! whole range, and have the special cases of C99.
//!
//! [`single`] and [`double`] give each function in three parts, and its value is
//! `if f_is_hard(x) { f_hard(x) } else { f_easy(x) }`. The easy part has no branch and no table, so
//! that loops over it vectorise, and it returns something for any argument. The hard part is slow,
//! and real data seldom needs it.

mod angle;
mod exact;
mod exponential;
mod power;
mod real;
mod remainder;
mod sigmoid;
mod trigonometry;

pub use exact::{
    Float, abs, ceil, copysign, floor, fma, half_to_float, round_ties_even, sqrt, trunc,
};

/// Defines the three parts of one function.
macro_rules! parts {
    ($what:literal, [$is_hard:ident, $easy:ident, $hard:ident]
     ($($argument:ident),*) -> $result:ty = $always:expr) => {
        parts!($what, [$is_hard, $easy, $hard]($($argument),*) -> $result = $always,
            unless { let _ = ($($argument,)*); false } => $always);
    };
    ($what:literal, [$is_hard:ident, $easy:ident, $hard:ident]
     ($($argument:ident),*) -> $result:ty = $usual:expr, unless $test:expr => $rare:expr) => {
        #[doc = concat!("Whether this case needs [`", stringify!($hard), "`].")]
        #[inline(always)]
        pub fn $is_hard($($argument: Number),*) -> bool {
            $test
        }

        #[doc = concat!($what, ", unless [`", stringify!($is_hard), "`].")]
        #[inline(always)]
        pub fn $easy($($argument: Number),*) -> $result {
            $usual
        }

        #[doc = concat!($what, ", if [`", stringify!($is_hard), "`].")]
        #[inline(always)]
        pub fn $hard($($argument: Number),*) -> $result {
            $rare
        }
    };
}

macro_rules! functions {
    ($module:ident, $type:ty) => {
        #[doc = concat!("Elementary functions of `", stringify!($type), "`.")]
        pub mod $module {
            use super::angle::{self, Angle};
            use super::{exponential, power, remainder, sigmoid, trigonometry};

            type Number = $type;

            parts!("The sine and the cosine", [sin_cos_is_hard, sin_cos_easy, sin_cos_hard]
                (x) -> (Number, Number) = trigonometry::sin_cos(Angle::near(x)),
                unless angle::is_far(x) => trigonometry::sin_cos(Angle::far(x)));
            parts!("The tangent", [tan_is_hard, tan_easy, tan_hard]
                (x) -> Number = trigonometry::tan(Angle::near(x)),
                unless angle::is_far(x) => trigonometry::tan(Angle::far(x)));
            parts!("The angle of the point (x, y)", [atan2_is_hard, atan2_easy, atan2_hard]
                (y, x) -> Number = trigonometry::atan2(y, x));
            parts!("The exponential", [exp_is_hard, exp_easy, exp_hard]
                (x) -> Number = exponential::exp(x));
            parts!("The natural logarithm", [log_is_hard, log_easy, log_hard]
                (x) -> Number = exponential::log(x));
            parts!("The hyperbolic tangent", [tanh_is_hard, tanh_easy, tanh_hard]
                (x) -> Number = sigmoid::tanh(x));
            parts!("The error function", [erf_is_hard, erf_easy, erf_hard]
                (x) -> Number = sigmoid::erf(x));
            parts!("`x` to the power `y`", [pow_is_hard, pow_easy, pow_hard]
                (x, y) -> Number = power::pow(x, y));
            parts!("The exact remainder of `x / y`", [fmod_is_hard, fmod_easy, fmod_hard]
                (x, y) -> Number = remainder::short(x, y),
                unless remainder::is_long(x, y) => remainder::long(x, y));
        }
    };
}

functions!(single, f32);
functions!(double, f64);
