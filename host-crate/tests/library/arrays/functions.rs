//! A function of arrays has the types, the bits and the errors of a tensor's, done at once or not.

use breakeven::tensor::{AnyNumber, Argument, NdArray, Operand, Ufunc};
use breakeven::{Dtype, Element, Engine, Op, Placement, Tensor, s, with_dtype};

use super::array;
use crate::support::{engine, random_bits};

const EDGES: [f64; 9] = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 63.0, f64::INFINITY, f64::NAN];

fn unary() -> Vec<Ufunc> {
    use Op::*;
    let floats = [
        Sqrt, IsNan, Sin, Cos, Tan, Exp, Log, Tanh, Erf, Exp2, Expm1, Log2, Log10, Log1p, Cbrt,
        Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Erfc, SignBit,
    ];
    [
        &[Ufunc::Identity, Ufunc::IsInf, Ufunc::IsFinite, Ufunc::Square, Ufunc::Logical(Not)][..],
        &[Neg, Abs, Not, Sign, Reciprocal, SwapBytes].map(Ufunc::Plain),
        &[Floor, Ceil, Trunc, Round].map(Ufunc::Rounding),
        &floats.map(Ufunc::Float),
        &Dtype::ALL.iter().copied().map(Ufunc::Cast).collect::<Vec<_>>(),
    ]
    .concat()
}

fn binary() -> Vec<Ufunc> {
    use Op::*;
    let plain = [Add, Sub, Mul, Div, Rem, FloorDiv, Modulo, Min, Max, Pow, And, Or, Xor, Shl, Shr];
    [
        &[Ufunc::Divide][..],
        &plain.map(Ufunc::Plain),
        &[Atan2, LogAddExp, Hypot, CopySign, NextAfter].map(Ufunc::Float),
        &[And, Or, Xor].map(Ufunc::Logical),
        &[Eq, Ne, Lt, Le, Gt, Ge].map(Ufunc::Compare),
    ]
    .concat()
}

/// For each type, the edges as it holds them, and then random bits.
fn arrays(engine: &Engine, seed: u64) -> Vec<NdArray> {
    let of_type = |&dtype| {
        let edges = Tensor::from_slice(&EDGES, [EDGES.len()]).unwrap().roll(seed as isize, 0);
        with_dtype!(dtype, T => {
            let edges = engine.to_vec::<T>(&edges.cast(dtype)).unwrap();
            array(&[edges, random_bits(seed, 28)].concat())
        })
    };
    Dtype::ALL.iter().map(of_type).collect()
}

/// A result's type, shape and bits, with all NaNs as one, or the error.
fn outcome(
    engine: &Engine,
    result: &Tensor<'_>,
) -> breakeven::Result<(Dtype, Vec<usize>, Vec<Option<u64>>)> {
    let dtype = result.dtype()?;
    let bits = with_dtype!(dtype, T => {
        let bits = |element: T| (!Element::is_nan(element)).then(|| element.to_word());
        engine.to_vec::<T>(result)?.into_iter().map(bits).collect()
    });
    Ok((dtype, engine.shape(result)?, bits))
}

#[track_caller]
fn assert_as_lazy(engine: &Engine, function: Ufunc, arguments: &[Argument<'_>]) {
    let operand = |argument: &Argument<'_>| match *argument {
        Argument::Array(array) => array.to_tensor(engine).unwrap().into(),
        Argument::Scalar(scalar) => Tensor::from(scalar).into(),
        Argument::Number(number) => Operand::from(number),
    };
    let eager = NdArray::apply(engine, function, arguments)
        .and_then(|result| outcome(engine, &result.to_tensor(engine)?));
    let lazy = Tensor::apply(function, &arguments.iter().map(operand).collect::<Vec<_>>());
    assert_eq!(eager, outcome(engine, &lazy), "{function:?} of {arguments:?}");
}

#[test]
fn small_work_needs_no_stage_and_large_work_waits() {
    let engine = engine(Placement::Auto).recording();
    let stages = || engine.take_profile().unwrap().decisions.len();
    let [small, large] =
        [16, 1 << 20].map(|len| super::plus(&engine, &array(&super::counting(len)), 1));
    assert_eq!(small.get(&engine, &[-1]).unwrap().number(), 16.into());
    assert_eq!(stages(), 0);
    NdArray::evaluate(&engine, &[&small, &large]).unwrap();
    assert_eq!(stages(), 1);
}

#[test]
fn every_function_of_one_array_of_every_type() {
    let engine = engine(Placement::Cpu);
    for x in arrays(&engine, 1) {
        let strided = x.view(&engine, &s![..;-2]).unwrap();
        for function in unary() {
            assert_as_lazy(&engine, function, &[(&x).into()]);
            assert_as_lazy(&engine, function, &[(&strided).into()]);
        }
    }
}

#[test]
fn every_function_of_two_arrays_of_every_pair_of_types() {
    let engine = engine(Placement::Cpu);
    let (rows, columns) = (arrays(&engine, 1), arrays(&engine, 2));
    for (x, y) in rows.iter().flat_map(|x| columns.iter().map(move |y| (x, y))) {
        let column = y.view(&engine, &s![..12]).unwrap();
        let column = column.view_with(&engine, |y| y.expand_dims(1)).unwrap().unwrap();
        for function in binary() {
            assert_as_lazy(&engine, function, &[x.into(), y.into()]);
            assert_as_lazy(&engine, function, &[x.into(), (&column).into()]);
        }
    }
}

#[test]
fn every_function_of_an_array_and_a_number_or_an_element() {
    let engine = engine(Placement::Cpu);
    let integers = [0, 2, -1, 300, (1 << 24) + 1, u64::MAX.into()].map(AnyNumber::Integer);
    let floats = [0.1, 0.5, 2.0, -1.0, 1e300, f64::NAN].map(AnyNumber::Float);
    let (arrays, mut others) = (arrays(&engine, 0), Vec::new());
    others.extend(integers.into_iter().chain(floats).map(Argument::Number));
    others.extend(arrays.iter().map(|x| Argument::Scalar(x.get(&engine, &[4]).unwrap())));
    for (x, &other) in arrays.iter().flat_map(|x| others.iter().map(move |other| (x, other))) {
        for function in binary() {
            assert_as_lazy(&engine, function, &[x.into(), other]);
            assert_as_lazy(&engine, function, &[other, x.into()]);
        }
    }
}

#[test]
fn choices_and_bounds_of_every_pair_of_types() {
    let engine = engine(Placement::Cpu);
    let [conditions, firsts, seconds] = [1, 2, 3].map(|seed| arrays(&engine, seed));
    let numbers = [Argument::from(-1), 300.into(), 0.1.into()];
    for (condition, x) in conditions.iter().rev().zip(&firsts) {
        for other in seconds.iter().map(Argument::from).chain(numbers) {
            assert_as_lazy(&engine, Ufunc::Where, &[condition.into(), x.into(), other]);
            assert_as_lazy(&engine, Ufunc::Where, &[condition.into(), other, 1.into()]);
            assert_as_lazy(&engine, Ufunc::Clamp, &[x.into(), other, 100.into()]);
            assert_as_lazy(&engine, Ufunc::Float(Op::Fma), &[x.into(), other, condition.into()]);
        }
    }
}

#[test]
fn large_arrays_meet_in_any_layout() {
    let (engine, side) = (engine(Placement::Cpu), 400);
    let square = |seed, dtype| {
        let bytes = Tensor::from_vec(random_bits::<u8>(seed, side * side), [side, side]).unwrap();
        NdArray::try_from(bytes.cast(dtype)).unwrap()
    };
    let (x, y) = (square(1, Dtype::U8), square(2, Dtype::F32));
    let [x_turned, y_turned] =
        [&x, &y].map(|it| it.view_with(&engine, Tensor::t).unwrap().unwrap());
    let [flipped, row, column] =
        [s![..;-1, ..], s![..1, ..], s![.., ..1]].map(|entries| y.view(&engine, &entries).unwrap());
    let [row, column] =
        [row, column].map(|line| NdArray::try_from(line.to_tensor(&engine).unwrap() + 1).unwrap());
    let others = [&y, &y_turned, &flipped, &row, &column].map(Argument::from);
    for other in others.into_iter().chain([2.into(), 300.into(), 0.5.into()]) {
        for function in [Ufunc::Plain(Op::Sub), Ufunc::Plain(Op::Pow), Ufunc::Compare(Op::Lt)] {
            assert_as_lazy(&engine, function, &[(&x).into(), other]);
            assert_as_lazy(&engine, function, &[other, (&x_turned).into()]);
        }
    }
}
