//! The hyperbolic tangent and the error function.
//!
//! Each is a polynomial near 0 and comes from an exponential beyond. Both forms are always
//! computed, since neighbouring elements seldom agree on one.

use super::exponential::exp_in_range;
use super::real::{Polynomial, Real, select};
use super::{abs, copysign, fma};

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
