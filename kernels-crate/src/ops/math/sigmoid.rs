//! The hyperbolic tangent and the error functions.
//!
//! `tanh` and `erf` are polynomials near 0 and come from an exponential beyond. Both forms are
//! always computed, since neighbouring elements seldom agree on one.

use super::exponential::{PowerOfTwo, exp_in_range, exp_of_rest};
use super::real::{Polynomial, Real, exact_product, exact_sum, select};
use super::{Float, abs, copysign, fma};

/// `tanh x = x + x³ TANH(x²)` up to 0.625, to 2^-27 and 2^-56.
#[rustfmt::skip]
const TANH: Polynomial = Polynomial {
    single: &[-0.3333328, 0.13331406, -0.053736515, 0.020628167, -0.005692295],
    double: &[
        -0.3333333333333286, 0.13333333333262493, -0.05396825393140846, 0.0218694875786855,
        -0.008863221031081246, 0.003591989372086543, -0.0014549597776579196, 0.0005863191907618957,
        -0.0002285690997134015, 7.714949534113534e-5, -1.6074905158072138e-5,
    ],
};

/// `erf x = x + x ERF(x²)` up to 1, to 2^-29 and 2^-56.
#[rustfmt::skip]
const ERF: Polynomial = Polynomial {
    single: &[
        0.12837917, -0.37612626, 0.11283579, -0.026853347, 0.0051871645, -0.0007997886, 7.807054e-5,
    ],
    double: &[
        0.12837916709551256, -0.37612638903183343, 0.11283791670936949, -0.026866170641958616,
        0.005223977596728696, -0.0008548325484500285, 0.00012055280476692508,
        -1.4924465157126379e-5, 1.6444143331027278e-6, -1.6183925721972818e-7,
        1.3616372786899407e-8, -7.607122805742354e-10,
    ],
};

/// `erf x = 1 - exp(LOG_ERFC(x - 1))` from 1 to where that rounds to 1, to 2^-26 and 2^-57.
#[rustfmt::skip]
const LOG_ERFC: Polynomial = Polynomial {
    single: &[
        -1.8496056, -2.6389627, -0.84317195, -0.041266706, 0.009467059, -0.0014982194, 9.678866e-5,
    ],
    double: &[
        -1.8496055099332482, -2.638967514234783, -0.843107256359164, -0.04156109802899257,
        0.010033825213008087, -0.001977901396931556, 0.00023731707543962627, 2.6294757805271357e-5,
        -2.7196230441643908e-5, 9.667890750594205e-6, -2.1286809045091217e-6, 2.0256514349163844e-7,
        5.914811087741682e-8, -3.380669632043849e-8, 8.62528573261277e-9, -1.3372311809671663e-9,
        1.2116148689579206e-10, -4.948555497684429e-12,
    ],
};

/// `(1 + 2x) exp(x²) erfc x = 1 + t ERFC(t - ½)`, where `t = x / (x + 3)`, from 0 to where `erfc`
/// underflows, to 2^-27 and 2^-56. The left side stays between 1 and 1.3.
#[rustfmt::skip]
const ERFC: Polynomial = Polynomial {
    single: &[
        0.50601614, -1.5545167, 2.728529, -3.3827379, 2.9490407, -1.5262299, 0.0032247484,
        0.6366698, -0.2418045, -0.24099404,
    ],
    double: &[
        0.5060161165394593, -1.5545166575772433, 2.7285349603268503, -3.382747381409547,
        2.9487375335361588, -1.5257613170518578, 0.008896723893683735, 0.6297308564093752,
        -0.29245222021362827, -0.21364376494289405, 0.2119194939800376, 0.08856664277738388,
        -0.13657451157252803, -0.05615334118638853, 0.08820621192852761, 0.05084908759120073,
        -0.05409589736225403, -0.05110918706454062, 0.025032962012861468, 0.04567849814006056,
        -7.015712633988415e-5, -0.026462879621686915, -0.00970880698759937, 0.002702744337300351,
    ],
};

#[inline(always)]
pub fn tanh<T: Real>(x: T) -> T {
    let one = T::of(1.0);
    let size = abs(x).at_most(T::of(20.0));
    let square = size * size;
    let near = fma(TANH.at(square), size * square, size);
    let far = fma(T::of(-2.0), one / (exp_in_range(size + size) + one), one);
    copysign(select(size > T::of(0.625), far, near), x)
}

#[inline(always)]
pub fn erf<T: Real>(x: T) -> T {
    let one = T::of(1.0);
    let size = abs(x).at_most(T::pick(4.0, 6.0));
    let near = fma(ERF.at(size * size), size, size);
    let far = one - exp_in_range(LOG_ERFC.at(size - one));
    copysign(select(size > one, far, near), x)
}

/// `1 - erf(x)`, which keeps its precision for a large `x`.
#[inline(always)]
pub fn erfc<T: Float>(x: T) -> T {
    let half = T::of(0.5);
    let size = abs(x).at_most(T::pick(10.1, 27.3));
    let (square, square_low) = exact_product(size, size);
    let (power, high, low) = PowerOfTwo::near_exp(-square);
    let (head, tail) = exp_of_rest(high, low - square_low);

    let t = size / (size + T::of(3.0));
    let tail = fma(t * ERFC.at(t - half), head + tail, tail);
    // `(head + tail) / (1 + 2 size)`, with the errors of the divisor and of the quotient put back.
    let (divisor, divisor_low) = exact_sum(T::of(1.0), size + size);
    let reciprocal = T::of(1.0) / divisor;
    let rough = (head + tail) * reciprocal;
    let residual = fma(-rough, divisor_low, fma(-rough, divisor, head) + tail);
    let of_size = power.times(fma(residual, reciprocal, rough));
    select(x < T::of(0.0), T::of(2.0) - of_size, of_size)
}
