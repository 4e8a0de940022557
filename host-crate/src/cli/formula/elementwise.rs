//! Operators, and functions on each element.

use anyhow::{Context, Result, ensure};
use breakeven::tensor::{AnyNumber, Operand, Ufunc};
use breakeven::{Engine, Op, Tensor};

use super::array::Array;
use super::place::Place;
use super::value::Value;
use super::{integers, names, sequence};

/// Where no operand is an array an operator is Python's, and so gives no array either.
pub fn operate<'a>(
    engine: &Engine,
    symbol: &str,
    mut operands: Vec<Value<'a>>,
) -> Result<Value<'a>> {
    if symbol == "@" {
        return Value::new(operands[0].tensor()?.matmul(&operands[1].tensor()?));
    }
    let operator = names::operator(symbol, operands.len());
    let has = |is_kind: fn(&Value) -> bool| operands.iter().any(is_kind);
    if has(|it| matches!(it, Value::Sequence(_))) && !has(|it| matches!(it, Value::Array(_))) {
        return sequence::operate(symbol, &operands);
    }
    match (operator, &operands[0]) {
        (Ufunc::Identity, Value::Number(_) | Value::Huge(_)) => return Ok(operands.remove(0)),
        (Ufunc::Plain(Op::Neg), Value::Huge(rounded)) => return Ok(Value::Huge(-rounded)),
        _ => settle_huge(operator, &mut operands)?,
    }
    let plain =
        |value: &Value| if let Value::Number(number) = *value { Some(number) } else { None };
    let numbers: Vec<_> = match (operator, operands.iter().map(plain).collect()) {
        (Ufunc::Plain(_) | Ufunc::Divide, Some(numbers)) => numbers,
        _ => return map(engine, operator, operands),
    };
    let whole = |&number: &AnyNumber| {
        if let AnyNumber::Integer(whole) = number { Some(whole) } else { None }
    };
    let mut is_huge = false;
    if let Ufunc::Plain(op) = operator
        && let Some(wholes) = numbers.iter().map(whole).collect::<Option<Vec<_>>>()
    {
        if let Some(result) = integers::apply(op, &wholes) {
            return Ok(Value::Number(AnyNumber::Integer(result)));
        }
        ensure!(!matches!(op, Op::Shl | Op::Shr), "this shift is negative, or overflows 128 bits");
        is_huge = op != Op::Pow || wholes[1] >= 0;
    }
    let reals: Vec<_> = numbers.iter().map(|number| number.to_f64().into()).collect();
    let real = engine.item::<f64>(&Tensor::apply(operator, &reals))?;
    Ok(if is_huge { Value::Huge(real) } else { Value::Number(real.into()) })
}

pub fn map<'a>(
    engine: &Engine,
    function: Ufunc,
    mut operands: Vec<Value<'a>>,
) -> Result<Value<'a>> {
    settle_huge(function, &mut operands)?;
    for operand in operands.iter_mut().filter(|operand| !matches!(operand, Value::Number(_))) {
        *operand = operand.array()?.into();
    }
    // NumPy chooses how to take a power by the exponent's value.
    if let (Ufunc::Plain(Op::Pow), Some(Value::Array(exponent))) = (function, operands.get_mut(1))
        && exponent.ndim() == 0
    {
        *exponent = exponent.known(engine)?;
    }
    let mut arrays: Vec<_> = (operands.iter_mut())
        .filter_map(|operand| if let Value::Array(array) = operand { Some(array) } else { None })
        .filter(|array| array.ndim() > 0)
        .collect();
    if arrays.len() > 1 {
        settle_shapes(engine, &mut arrays)?;
    }
    let arrays: Vec<Array> = arrays.into_iter().map(|array| array.clone()).collect();
    let narrowed = operands.iter().map(Value::operand).collect::<Result<Vec<_>>>()?;
    let as_in_numpy = Tensor::apply(function, &narrowed);
    if !arrays.is_empty() {
        return among(&arrays, as_in_numpy);
    }
    let wide = operands.iter().zip(narrowed).map(|(value, narrowed)| match value {
        Value::Array(array) => array.tensor().into(),
        _ => narrowed,
    });
    let dtype = as_in_numpy.dtype()?;
    let mut result = Array::new(Tensor::apply(function, &wide.collect::<Vec<Operand>>()))?;
    result.widened = result.tensor().dtype()? != dtype;
    Ok(result.into())
}

/// The `result` of work on the elements of `arrays`, which lies where they do.
fn among<'a>(arrays: &[Array<'a>], result: Tensor<'a>) -> Result<Value<'a>> {
    let shapes: Vec<_> =
        arrays.iter().map(|array| array.tensor().shape().map(<[_]>::to_vec).ok()).collect();
    let mut array = match (Array::new(result), arrays) {
        (
            error @ Err(_),
            [Array { origin: Some(first), .. }, Array { origin: Some(second), .. }],
        ) if shapes[0] != shapes[1] => {
            error.with_context(|| format!("`{}` and `{}` cannot meet", first.name, second.name))?
        }
        (result, _) => result?,
    };
    if let Ok(shape) = array.tensor().shape() {
        array.place = Place::shared(arrays.iter().filter_map(|array| array.place.as_ref()), shape);
    }
    if arrays.iter().all(|array| array.origin.is_some())
        && shapes.iter().all(|shape| *shape == shapes[0])
    {
        array.origin.clone_from(&arrays[0].origin);
    }
    Ok(array.into())
}

/// Finds lengths that depend on the data, since one of 1 is broadcast. Beside a whole volume, trailing
/// axes of length 1 do not count.
fn settle_shapes(engine: &Engine, arrays: &mut [&mut Array<'_>]) -> Result<()> {
    let are_whole = arrays.iter().all(|array| array.origin.is_some());
    let volume = arrays.iter().find(|array| are_whole && array.place.is_some());
    let volume = volume.map(|volume| volume.shape(engine)).transpose()?;
    let trimmed = |shape: &[usize]| {
        shape[..shape.iter().rposition(|&len| len != 1).map_or(0, |last| last + 1)].to_vec()
    };
    for array in arrays {
        let own = array.shape(engine)?;
        let shape = volume.clone().filter(|volume| trimmed(volume) == trimmed(&own)).unwrap_or(own);
        if array.tensor().shape() != Ok(&shape) {
            let origin = array.origin.clone();
            **array = Array::new(array.tensor().reshape(shape))?;
            array.origin = origin;
        }
    }
    Ok(())
}

/// Makes floats of the whole numbers past 128 bits, where Python and NumPy would.
fn settle_huge(function: Ufunc, operands: &mut [Value<'_>]) -> Result<()> {
    if !operands.iter().any(|operand| matches!(operand, Value::Huge(_))) {
        return Ok(());
    }
    let is_float = |operand: &Value| match operand {
        Value::Number(number) => matches!(number, AnyNumber::Float(_)),
        Value::Array(array) => {
            matches!(function, Ufunc::Compare(_))
                || array.tensor().dtype().is_ok_and(|dtype| dtype.is_float())
        }
        _ => false,
    };
    let works_in_floats = match function {
        Ufunc::Divide | Ufunc::Float(_) => true,
        Ufunc::Cast(dtype) => dtype.is_float(),
        _ => operands.iter().any(is_float),
    };
    for operand in operands {
        match *operand {
            Value::Huge(rounded) if works_in_floats && rounded.is_finite() => {
                *operand = Value::Number(rounded.into())
            }
            Value::Huge(_) => return Err(operand.unfit("a number")),
            _ => {}
        }
    }
    Ok(())
}
