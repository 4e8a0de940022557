//! NumPy's functions on elements, by name.

use breakeven::tensor::{AnyNumber, Argument, NdArray, Ufunc};
use breakeven::{Dtype, Op};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use crate::array::Array;
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::numpy_api;
use crate::operand::{Operand, array_of};
use crate::sharing::target_of;

macro_rules! table {
    ($($kind:ident { $($name:ident $op:ident),* })*; $($other:ident $function:ident),*) => {
        &[$($((stringify!($name), Ufunc::$kind(Op::$op)),)*)* $((stringify!($other), Ufunc::$function)),*]
    };
}

const FUNCTIONS: &[(&str, Ufunc)] = table! {
    Plain {
        add Add, subtract Sub, multiply Mul, floor_divide FloorDiv, remainder Modulo, fmod Rem, power Pow,
        negative Neg, absolute Abs, sign Sign, reciprocal Reciprocal, minimum Min, maximum Max,
        bitwise_and And, bitwise_or Or, bitwise_xor Xor, invert Not, left_shift Shl, right_shift Shr
    }
    Float {
        sqrt Sqrt, cbrt Cbrt, hypot Hypot, fabs Abs, rint Round, exp Exp, exp2 Exp2, expm1 Expm1, log Log,
        log2 Log2, log10 Log10, log1p Log1p, logaddexp LogAddExp, sin Sin, cos Cos, tan Tan, arcsin Asin,
        arccos Acos, arctan Atan, arctan2 Atan2, sinh Sinh, cosh Cosh, tanh Tanh, arcsinh Asinh,
        arccosh Acosh, arctanh Atanh, copysign CopySign, nextafter NextAfter, signbit SignBit, isnan IsNan,
        erf Erf, erfc Erfc
    }
    SkippingNan { fmin Min, fmax Max }
    Rounding { floor Floor, ceil Ceil, trunc Trunc }
    Logical { logical_and And, logical_or Or, logical_xor Xor, logical_not Not }
    Compare { equal Eq, not_equal Ne, less Lt, less_equal Le, greater Gt, greater_equal Ge };
    positive Identity, divide Divide, square Square, isinf IsInf, isfinite IsFinite, clip Clamp, where Where
};

/// Applies a function, unless NumPy's result would differ: a `float16`, or the refusal of a negative power.
#[inline]
pub fn apply(py: Python<'_>, function: Ufunc, operands: &[Argument<'_>]) -> Result<NdArray> {
    let is_narrow = |operand: &Argument<'_>| match operand {
        Argument::Number(number) => matches!(number, AnyNumber::Integer(_)),
        typed => typed.dtype().is_some_and(|dtype| dtype.size() == 1),
    };
    if matches!(function, Ufunc::Float(op) if op != Op::IsNan && op != Op::SignBit)
        && operands.iter().all(is_narrow)
        && operands.iter().any(|operand| operand.dtype().is_some())
    {
        return Err(Failure::Lacking);
    }
    if function != Ufunc::Plain(Op::Pow) {
        return Ok(NdArray::apply(&Caller(py), function, operands)?);
    }
    let (caller, result) = (Caller(py), NdArray::apply(&Caller(py), function, operands)?);
    if let [_, Argument::Array(exponents)] = operands
        && !result.dtype().is_float()
        && exponents.dtype().is_signed()
        && NdArray::compute(&caller, &[exponents], |all| all[0].lt(0).any(..))?
            .get(&caller, &[])?
            .bits()
            != 0
    {
        return Err(Failure::invalid("an integer cannot have a negative integer power"));
    }
    Ok(result)
}

/// Writes a result to `target`, if it fills that and NumPy's rule `same_kind` allows the cast.
pub fn store(py: Python<'_>, target: &NdArray, result: &NdArray) -> Result<()> {
    let kind = |dtype: Dtype| (dtype.is_float(), dtype.is_signed(), dtype != Dtype::Bool);
    if kind(result.dtype()) > kind(target.dtype()) || result.ndim() > target.ndim() {
        return Err(Failure::invalid("the result does not fit the output"));
    }
    Ok(target.assign(&Caller(py), result.into())?)
}

/// One of NumPy's functions on elements. It takes no options, and raises what it refuses.
#[pyclass(frozen, module = "breakeven._core")]
struct Function(Ufunc);

#[pymethods]
impl Function {
    #[pyo3(signature = (*operands))]
    fn __call__<'py>(&self, operands: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyAny>> {
        call(self.0, operands, None)
    }
}

/// Calls a function, with no option but perhaps `out`.
#[inline]
fn call<'py>(
    function: Ufunc,
    operands: &Bound<'py, PyTuple>,
    options: Option<&Bound<'py, PyDict>>,
) -> Result<Bound<'py, PyAny>> {
    let (py, out) = (operands.py(), options.filter(|options| !options.is_empty()).map(only_out));
    let (out, at) = (out.transpose()?, |place| operands.get_borrowed_item(place));
    let result = match operands.len() {
        1 => apply(py, function, &[Operand::of(&*at(0)?)?.argument()]),
        2 => apply(
            py,
            function,
            &[Operand::of(&*at(0)?)?.argument(), Operand::of(&*at(1)?)?.argument()],
        ),
        3 => {
            let (first, second, third) = (at(0)?, at(1)?, at(2)?);
            let all = [Operand::of(&first)?, Operand::of(&second)?, Operand::of(&third)?];
            apply(py, function, &all.each_ref().map(Operand::argument))
        }
        _ => Err(Failure::invalid("a function takes one to three operands")),
    }?;
    if let Some(out) = out {
        store(py, &*target_of(&out)?, &result)?;
        return Ok(out);
    }
    // Plain numbers give a true scalar, as in NumPy.
    if result.ndim() == 0 && !operands.iter().any(|operand| operand.is_exact_instance_of::<Array>())
    {
        return Ok(numpy_api::new_scalar(py, result.get(&Caller(py), &[])?)?);
    }
    Ok(Array::result(result).into_bound_py_any(py)?)
}

fn only_out<'py>(options: &Bound<'py, PyDict>) -> Result<Bound<'py, PyAny>> {
    let out = options.get_item(intern!(options.py(), "out"))?.filter(|_| options.len() == 1);
    match out.ok_or(Failure::Lacking)?.cast_into_exact::<PyTuple>() {
        Ok(all) if all.len() == 1 => Ok(all.get_item(0)?),
        Ok(_) => Err(Failure::Lacking),
        Err(other) => Ok(other.into_inner()),
    }
}

/// The base of the package's ufuncs. It takes the plain calls itself, and leaves the rest to `_call`.
#[pyclass(frozen, subclass, module = "breakeven._core")]
struct Plain(Option<(Ufunc, usize)>);

#[pymethods]
impl Plain {
    #[new]
    fn new(original: &Bound<'_, PyAny>, function: &Bound<'_, PyAny>) -> PyResult<Self> {
        let function = function.cast_exact::<Function>().ok().map(|function| function.get().0);
        Ok(Self(function.zip(Some(original.getattr("nin")?.extract()?))))
    }

    #[pyo3(signature = (*operands, **options))]
    fn __call__<'py>(
        own: &Bound<'py, Self>,
        operands: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let function = own.get().0.filter(|&(_, count)| count == operands.len());
        match function.map(|(function, _)| call(function, operands, options)) {
            None | Some(Err(Failure::Lacking | Failure::Invalid(_))) => {
                own.call_method(intern!(own.py(), "_call"), operands, options)
            }
            Some(outcome) => Ok(outcome?),
        }
    }
}

/// The [`Function`] of each of NumPy's ufuncs that has one.
fn by_ufunc(py: Python<'_>) -> PyResult<&Bound<'_, PyDict>> {
    static BY_UFUNC: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let make = || {
        let (numpy, table) = (py.import("numpy")?, PyDict::new(py));
        for &(name, function) in FUNCTIONS {
            numpy
                .getattr_opt(name)?
                .map(|ufunc| table.set_item(ufunc, Function(function)))
                .transpose()?;
        }
        PyResult::Ok(table.unbind())
    };
    Ok(BY_UFUNC.get_or_try_init(py, make)?.bind(py))
}

#[pymethods]
impl Array {
    #[pyo3(signature = (ufunc, method, *operands, **options))]
    fn __array_ufunc__<'py>(
        &self,
        ufunc: &Bound<'py, PyAny>,
        method: &Bound<'py, PyString>,
        operands: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = ufunc.py();
        if let Some(function) = by_ufunc(py)?.get_item(ufunc)?.filter(|_| method == "__call__") {
            match call(function.cast_exact::<Function>()?.get().0, operands, options) {
                Err(Failure::Lacking | Failure::Invalid(_)) => {}
                outcome => return Ok(outcome?),
            }
        }
        py.import(intern!(py, "breakeven._ufuncs"))?
            .call_method1(intern!(py, "dispatch"), (ufunc, method, operands, options))
    }
}

/// Writes a result to an array of ours or of NumPy's, as `out=` does.
#[pyfunction(name = "store")]
fn store_in(target: &Bound<'_, PyAny>, result: &Bound<'_, PyAny>) -> Result<()> {
    store(target.py(), &*target_of(target)?, &*array_of(result)?)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let functions = PyDict::new(module.py());
    FUNCTIONS
        .iter()
        .try_for_each(|&(name, function)| functions.set_item(name, Function(function)))?;
    module.add_class::<Plain>()?;
    module.add("FUNCTIONS", functions)?;
    crate::add_functions!(module: store_in)
}
