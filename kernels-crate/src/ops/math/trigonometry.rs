//! Sine, cosine, tangent and their inverses.

use core::f64::consts::FRAC_PI_2;

use super::angle::Angle;
use super::real::{Polynomial, Real, exact_sum, select};
use super::{Float, abs, copysign, fma, sqrt};

/// `sin r = r + r³ SIN(r²)`, to 2^-27 and 2^-57.
///
/// This and the next two hold up to 0.797 in `f32`, whose 2/π is coarse, and to π/4 in `f64`.
#[rustfmt::skip]
const SIN: Polynomial = Polynomial {
    single: &[-0.16666654, 0.008332101, -0.00019506691],
    double: &[
        -0.1666666666666663, 0.00833333333332184, -0.00019841269829358541, 2.7557313538515225e-6,
        -2.505073438671892e-8, 1.5895432860860547e-10,
    ],
};

/// `cos r = 1 + r² COS(r²)`, to 2^-32 and 2^-63.
#[rustfmt::skip]
const COS: Polynomial = Polynomial {
    single: &[-0.5, 0.041666646, -0.0013887291, 2.4428755e-5],
    double: &[
        -0.5, 0.041666666666666595, -0.0013888888888873335, 2.4801587288995184e-5,
        -2.755731421442887e-7, 2.0875704974262422e-9, -1.1358724520365114e-11,
    ],
};

/// `tan r = r + r³ TAN(r²)`, to 2^-29 and 2^-56.
#[rustfmt::skip]
const TAN: Polynomial = Polynomial {
    single: &[
        0.33333355, 0.13332473, 0.054081857, 0.021167248, 0.01113765, -0.00029756012, 0.004569177,
    ],
    double: &[
        0.3333333333333278, 0.13333333333414266, 0.05396825392677774, 0.02186948960735244,
        0.008863219177437712, 0.0035922890294422, 0.0014547579272159246, 0.0005950660907125268,
        0.00022237295411850946, 0.00013654460466517443, -2.6418928245832192e-5,
        8.948712133368434e-5, -4.48975525827541e-5, 2.0868781762503942e-5,
    ],
};

/// `atan t = t + t³ ATAN(t²)` up to 1, to 2^-25 and 2^-57.
#[rustfmt::skip]
const ATAN: Polynomial = Polynomial {
    single: &[
        -0.33333153, 0.1999377, -0.14211047, 0.10666015, -0.07552316, 0.043213867, -0.01636958,
        0.0029211938,
    ],
    double: &[
        -0.3333333333333307, 0.1999999999995178, -0.14285714282590223, 0.11111111007403199,
        -0.09090907008813993, 0.07692279899966456, -0.06666404507868759, 0.058805302821615696,
        -0.05253528786965376, 0.047223548845815505, -0.04219260067221706, 0.03664348587876476,
        -0.02990625100481849, 0.02198768273138664, -0.013903135462668014, 0.007198271366496527,
        -0.0028858036439737057, 0.0008316266274468395, -0.00015222536651586911,
        1.3231398615321558e-5,
    ],
};

/// `asin s = s + s³ ASIN(s²)` up to ½, to 2^-27 and 2^-55.
#[rustfmt::skip]
const ASIN: Polynomial = Polynomial {
    single: &[0.16666752, 0.074953094, 0.04546918, 0.024184464, 0.042159114],
    double: &[
        0.16666666666665408, 0.07500000000337133, 0.044642856828230396, 0.030381959141054637,
        0.022371757950577383, 0.017359706302185866, 0.013885219920855459, 0.012169316013492209,
        0.0065275137945980935, 0.019529555772502396, -0.016226321131911848, 0.03191371671276557,
    ],
};

#[inline(always)]
pub fn sin_cos<T: Real>(Angle { quarter_turns, high, .. }: Angle<T>) -> (T, T) {
    let square = high * high;
    // Adding 0 to the cube costs nothing, and is what keeps the sine of -0 negative.
    let sin = fma(SIN.at(square), fma(high, square, T::of(0.0)), high);
    let cos = fma(COS.at(square), square, T::of(1.0));
    let is_odd = T::is_top_set(quarter_turns << (T::WIDTH - 1));
    let half_turn = quarter_turns << (T::WIDTH - 2);
    (select(is_odd, cos, sin).flip_sign(half_turn), select(is_odd, -sin, cos).flip_sign(half_turn))
}

#[inline(always)]
pub fn tan<T: Real>(Angle { quarter_turns, high, low }: Angle<T>) -> T {
    let square = high * high;
    let tail = fma(TAN.at(square), high * square, fma(low, square, low));
    let (tan, tan_low) = exact_sum(high, tail);
    // A quarter turn later it is -1 / tan, refined by one step of Newton's method.
    let rough = T::of(-1.0) / tan;
    let turned = fma(rough, fma(rough, tan_low, fma(rough, tan, T::of(1.0))), rough);
    // The sum has lost the sign of -0.
    select(T::is_top_set(quarter_turns << (T::WIDTH - 1)), turned, copysign(tan, high))
}

#[inline(always)]
pub fn atan2<T: Real>(y: T, x: T) -> T {
    // Two numbers whose exact product is π/2 to ten more bits than either has.
    let (factor, cofactor) = (T::pick(1.022, 1.107), T::pick(1.5369828, 1.4189668715401054));
    let (zero, one) = (T::of(0.0), T::of(1.0));

    let (rise, run) = (abs(y), abs(x));
    let is_steep = rise > run;
    let slope = select(is_steep, run, rise) / select(is_steep, rise, run);
    // Two zeros or two infinities have an angle, but no quotient.
    let slope = select(rise == run, select(run == zero, zero, one), slope);
    let square = slope * slope;
    let from_axis = fma(ATAN.at(square), slope * square, slope);

    let axis = select(is_steep, factor, select(x.has_sign(), factor + factor, zero));
    let from_axis = select(is_steep, -from_axis, from_axis).flip_sign(x.bits());
    copysign(fma(axis, cofactor, from_axis), y)
}

/// The inverse tangent, from -π/2 to π/2.
#[inline(always)]
pub fn atan<T: Float>(x: T) -> T {
    atan2(x, T::of(1.0))
}

/// `quarter_turns * π/2 + factor * asin(s)`. Here `s` is `size` up to ½, and beyond that the sine
/// of half the angle whose cosine is `size`.
#[inline(always)]
fn from_small_sine<T: Real>(size: T, quarter_turns: T, factor: T) -> T {
    let half = T::of(0.5);
    let square = select(size > half, fma(size, -half, half), size * size);
    let sine = factor * select(size > half, sqrt(square), size);
    let (head, head_error) = exact_sum(quarter_turns * T::of(FRAC_PI_2), sine);
    let small = fma(quarter_turns, T::pick(-4.371139e-8, 6.123233995736766e-17), head_error);
    head + fma(ASIN.at(square), sine * square, small)
}

/// The inverse sine, from -π/2 to π/2.
#[inline(always)]
pub fn asin<T: Float>(x: T) -> T {
    let (one, is_large) = (T::of(1.0), abs(x) > T::of(0.5));
    let (quarter_turns, factor) =
        (select(is_large, one, T::of(0.0)), select(is_large, T::of(-2.0), one));
    copysign(from_small_sine(abs(x), quarter_turns, factor), x)
}

/// The inverse cosine, from 0 to π.
#[inline(always)]
pub fn acos<T: Float>(x: T) -> T {
    let (one, is_large) = (T::of(1.0), abs(x) > T::of(0.5));
    let quarter_turns = select(is_large, one - copysign(one, x), one);
    from_small_sine(abs(x), quarter_turns, select(is_large, T::of(2.0), -one).flip_sign(x.bits()))
}
