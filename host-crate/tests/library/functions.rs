//! The methods for elementary functions. Each has the bits of the kernel crate's function of the
//! same name, whose own tests measure its error.

use breakeven::{Dtype, Engine, Tensor, input};
use kernels::ops::math;

use crate::support::{assert_same, random_bits, uniform};

on_every_placement!(each_method_is_its_function_in_f32, each_method_is_its_function_in_f64);

macro_rules! each_method_is_its_function {
    ($name:ident, $T:ty) => {
        fn $name(engine: &Engine) {
            let values = |seed| -> Vec<$T> {
                let usual = uniform(seed, 600, -3.0..3.0).into_iter().map(|x| x as $T);
                usual.chain(random_bits::<$T>(seed, 401)).collect()
            };
            let (a, b) = (values(1), values(2));
            let [x, y] = [&a, &b].map(|it| Tensor::from_slice(it, [it.len()]).unwrap());
            each_method_is_its_function!(@one engine, a, x:
                exp2 expm1 log2 log10 log1p cbrt erfc asin acos atan sinh cosh asinh acosh atanh
                sign signbit);
            each_method_is_its_function!(@two engine, a, b, x, y: hypot logaddexp nextafter);
        }
    };
    (@one $engine:ident, $a:ident, $x:ident: $($method:ident)*) => {$(
        let expected: Vec<_> = $a.iter().map(|&a| math::$method(a)).collect();
        assert_same(&$engine.eval(input(&$a).$method()).unwrap(), &expected);
        assert_same(&$engine.to_vec(&$x.$method()).unwrap(), &expected);
    )*};
    (@two $engine:ident, $a:ident, $b:ident, $x:ident, $y:ident: $($method:ident)*) => {$(
        let expected: Vec<_> = $a.iter().zip(&$b).map(|(&a, &b)| math::$method(a, b)).collect();
        assert_same(&$engine.eval(input(&$a).$method(input(&$b))).unwrap(), &expected);
        assert_same(&$engine.to_vec(&$x.$method(&$y)).unwrap(), &expected);
    )*};
}

each_method_is_its_function!(each_method_is_its_function_in_f32, f32);
each_method_is_its_function!(each_method_is_its_function_in_f64, f64);

on_every_placement!(the_sign_of_a_nan_never_shows, integers_are_promoted_as_in_numpy);

/// x86 makes negative NaNs, and a GPU positive ones.
fn the_sign_of_a_nan_never_shows(engine: &Engine) {
    let roots = input(&[-1.0_f32, -0.0, 4.0]).sqrt();
    assert_eq!(engine.eval(roots.signbit()).unwrap(), [false, true, false]);
    assert_eq!(engine.eval(input(&[-2.0_f32; 3]).copysign(&roots)).unwrap(), [2.0, -2.0, 2.0]);
}

fn integers_are_promoted_as_in_numpy(engine: &Engine) {
    let x = Tensor::from_slice(&[-8_i16, -1, 0, 27], [4]).unwrap();
    assert_eq!(engine.to_vec::<i16>(&x.sign()).unwrap(), [-1, -1, 0, 1]);
    assert_eq!(engine.to_vec::<i16>(&x.reciprocal()).unwrap(), [0, -1, 0, 0]);
    assert_eq!(engine.to_vec::<f32>(&x.cbrt()).unwrap(), [-2.0, -1.0, 0.0, 3.0]);
    assert_eq!(x.copysign(Tensor::scalar(1_i32)).dtype(), Ok(Dtype::F64));
}

#[test]
fn far_angles_have_the_same_bits_in_vectors_as_one_by_one() {
    let angles: Vec<f32> = (0..20_000)
        .map(|step| (step as f32 * 0.003).exp() * if step % 3 == 0 { -1.0 } else { 1.0 })
        .collect();
    let (engine, x) =
        (crate::support::engine(breakeven::Placement::Cpu), breakeven::input(&angles));
    let expected =
        |function: fn(f32) -> f32| angles.iter().map(|&x| function(x)).collect::<Vec<_>>();
    assert_eq!(engine.eval(x.sin()).unwrap(), expected(kernels::ops::math::sin));
    assert_eq!(engine.eval(x.cos()).unwrap(), expected(kernels::ops::math::cos));
}
