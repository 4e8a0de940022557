//! Python's operators on arrays.

#![allow(unsafe_op_in_unsafe_fn, reason = "PyO3's slots for operators that a macro names")]

use breakeven::tensor::Ufunc::{self, Compare, Divide, Identity, Plain};
use breakeven::{Dtype, Op};
use pyo3::basic::CompareOp;
use pyo3::prelude::*;
use pyo3::{IntoPyObjectExt, ffi};

use crate::array::Array;
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::operand::Operand;
use crate::ufunc;

type Object<'py> = Bound<'py, PyAny>;

fn unary<'py>(array: &Bound<'py, Array>, name: &str, function: Ufunc) -> PyResult<Object<'py>> {
    match ufunc::apply(array.py(), function, &[(&array.get().inner).into()]) {
        Ok(result) => Array::result(result).into_bound_py_any(array.py()),
        Err(failure) => failure.hand_over(array, name, ()),
    }
}

/// The array is on the right if the operator `is_reflected`.
#[inline]
fn binary<'py>(
    (array, other): (&Bound<'py, Array>, &Object<'py>),
    (name, is_reflected): (&str, bool),
    function: Ufunc,
) -> PyResult<Object<'py>> {
    let (py, own) = (array.py(), array.get());
    // SAFETY: it is a live object.
    let repeats =
        || unsafe { ffi::PyList_Check(other.as_ptr()) + ffi::PyTuple_Check(other.as_ptr()) } != 0;
    if own.is_scalar && function == Plain(Op::Mul) && repeats() {
        return other.mul(array.call_method0("_numpy")?);
    }
    let result = Operand::of(other).and_then(|other| {
        let (own, other) = ((&own.inner).into(), other.argument());
        ufunc::apply(py, function, &if is_reflected { [other, own] } else { [own, other] })
    });
    match result {
        Ok(result) => Array::result(result).into_bound_py_any(py),
        Err(failure) => failure.hand_over(array, name, (other,)),
    }
}

/// `array op= other`. A scalar cannot be written, so the name gets a new one.
fn in_place<'py>(
    array: &Bound<'py, Array>,
    other: &Object<'py>,
    name: &str,
    function: Ufunc,
) -> PyResult<Object<'py>> {
    let (py, own) = (array.py(), array.get());
    if own.is_scalar {
        return Ok(py.NotImplemented().into_bound(py));
    }
    let update = || -> Result<()> {
        let other = Operand::of(other)?;
        if own.inner.update_now(&Caller(py), function, other.argument()) {
            return Ok(());
        }
        ufunc::store(
            py,
            &own.inner,
            &ufunc::apply(py, function, &[(&own.inner).into(), other.argument()])?,
        )
    };
    match update() {
        Ok(()) => Ok(array.clone().into_any()),
        Err(failure) => failure.hand_over(array, name, (other,)),
    }
}

/// PyO3's own operators in place always give `self`, so those have other names here, and get theirs on import.
macro_rules! operators {
    ($($left:ident $right:ident $in_place:ident $name:literal $(($modulus:ident))? = $function:expr;)*) => {
        #[pymethods]
        impl Array {$(
            fn $left<'py>(array: &Bound<'py, Self>, other: &Object<'py> $(, $modulus: &Object<'py>)?) -> PyResult<Object<'py>> {
                $(if !$modulus.is_none() {
                    return Ok(array.py().NotImplemented().into_bound(array.py()));
                })?
                binary((array, other), (stringify!($left), false), $function)
            }

            fn $right<'py>(array: &Bound<'py, Self>, other: &Object<'py> $(, $modulus: &Object<'py>)?) -> PyResult<Object<'py>> {
                $(let _ = $modulus;)?
                binary((array, other), (stringify!($right), true), $function)
            }

            fn $in_place<'py>(array: &Bound<'py, Self>, other: &Object<'py>) -> PyResult<Object<'py>> {
                in_place(array, other, $name, $function)
            }
        )*}
    };
}

operators! {
    __add__ __radd__ _iadd "__iadd__" = Plain(Op::Add);
    __sub__ __rsub__ _isub "__isub__" = Plain(Op::Sub);
    __mul__ __rmul__ _imul "__imul__" = Plain(Op::Mul);
    __truediv__ __rtruediv__ _itruediv "__itruediv__" = Divide;
    __floordiv__ __rfloordiv__ _ifloordiv "__ifloordiv__" = Plain(Op::FloorDiv);
    __mod__ __rmod__ _imod "__imod__" = Plain(Op::Modulo);
    __pow__ __rpow__ _ipow "__ipow__" (modulus) = Plain(Op::Pow);
    __and__ __rand__ _iand "__iand__" = Plain(Op::And);
    __or__ __ror__ _ior "__ior__" = Plain(Op::Or);
    __xor__ __rxor__ _ixor "__ixor__" = Plain(Op::Xor);
    __lshift__ __rlshift__ _ilshift "__ilshift__" = Plain(Op::Shl);
    __rshift__ __rrshift__ _irshift "__irshift__" = Plain(Op::Shr);
}

#[pymethods]
impl Array {
    fn __neg__<'py>(array: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        unary(array, "__neg__", Plain(Op::Neg))
    }

    fn __pos__<'py>(array: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        match array.get().inner.dtype() {
            Dtype::Bool => Failure::invalid("bools have no sign").hand_over(array, "__pos__", ()),
            _ => unary(array, "__pos__", Identity),
        }
    }

    fn __abs__<'py>(array: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        unary(array, "__abs__", Plain(Op::Abs))
    }

    fn __invert__<'py>(array: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        unary(array, "__invert__", Plain(Op::Not))
    }

    fn __richcmp__<'py>(
        array: &Bound<'py, Self>,
        other: &Object<'py>,
        op: CompareOp,
    ) -> PyResult<Object<'py>> {
        let (name, op) = match op {
            CompareOp::Eq => ("__eq__", Op::Eq),
            CompareOp::Ne => ("__ne__", Op::Ne),
            CompareOp::Lt => ("__lt__", Op::Lt),
            CompareOp::Le => ("__le__", Op::Le),
            CompareOp::Gt => ("__gt__", Op::Gt),
            CompareOp::Ge => ("__ge__", Op::Ge),
        };
        binary((array, other), (name, false), Compare(op))
    }
}
