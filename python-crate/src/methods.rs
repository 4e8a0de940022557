//! The usual calls of the methods that NumPy is quickest at, where a call in Python would cost too much.
//!
//! Any other call goes to the method in Python whose name has an underscore before it.

use breakeven::tensor::{AnyNumber, Argument, Computed, Key, LineOp, NdArray, Ufunc};
use breakeven::{Dtype, Element, Side};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};
use smallvec::SmallVec;

use crate::array::Array;
use crate::caller::Caller;
use crate::failure::Failure::{self, Lacking};
use crate::failure::Result;
use crate::functions::along::{matmul, object_of};
use crate::functions::shaping::completed;
use crate::operand::{Operand, axes_of, dtype_of};

type Object<'py> = Bound<'py, PyAny>;

/// A call of a method. Each of its own refuses what is not the usual call.
struct Call<'c, 'py> {
    object: &'c Bound<'py, Array>,
    array: &'c NdArray,
    caller: Caller<'py>,
    args: &'c Bound<'py, PyTuple>,
    options: Option<&'c Bound<'py, PyDict>>,
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident => $usual:expr;)*) => {
        #[pymethods]
        impl Array {$(
            $(#[$doc])*
            #[pyo3(signature = (*args, **options))]
            fn $name<'py>(
                object: &Bound<'py, Self>,
                args: &Bound<'py, PyTuple>,
                options: Option<&Bound<'py, PyDict>>,
            ) -> PyResult<Object<'py>> {
                let (py, array) = (object.py(), &object.get().inner);
                let call = Call { object, array, caller: Caller(py), args, options };
                call.finish($usual, intern!(py, concat!("_", stringify!($name))))
            }
        )*}
    };
}

methods! {
    /// The sum, in all or along some axes.
    sum => |call| call.along(LineOp::Sum);
    /// The product, in all or along some axes.
    prod => |call| call.along(LineOp::Prod);
    /// The mean, in all or along some axes.
    mean => |call| call.along(LineOp::Mean);
    /// The least element, or NaN if there is one.
    min => |call| call.along(LineOp::Min);
    /// The greatest element, or NaN if there is one.
    max => |call| call.along(LineOp::Max);
    /// The index of the first least element, or of the first NaN.
    argmin => |call| call.along(LineOp::ArgMin);
    /// The index of the first greatest element, or of the first NaN.
    argmax => |call| call.along(LineOp::ArgMax);
    /// Whether any element is other than zero.
    any => |call| call.along(LineOp::Any);
    /// Whether all elements are other than zero.
    all => |call| call.along(LineOp::All);
    /// The running sum along an axis, or of all elements.
    cumsum => |call| call.along(LineOp::CumSum);
    /// The running product along an axis, or of all elements.
    cumprod => |call| call.along(LineOp::CumProd);
    /// Sorts it in place along an axis.
    sort => Call::sort;
    /// The indices that would sort it along an axis. Equal elements stay in their order.
    argsort => |call| call.of_vector()?.along(LineOp::ArgSort);
    /// The sums of products over its last axis and the other's last but one.
    dot => Call::dot;
    /// For each axis, the indices of the elements that are other than zero.
    nonzero => Call::nonzero;
    /// For each value, the index at which it could join these ascending elements.
    searchsorted => Call::searchsorted;
    /// The slices at some indices along an axis, or the elements at row-major positions.
    take => Call::take;
    /// Each slice along an axis so many times.
    repeat => Call::repeat;
    /// The elements as another type.
    astype => Call::astype;
    /// A copy. A large one is not made until either array is written.
    copy => |call| call.result(call.bare()?.array.contiguous(&call.caller)?);
    /// The elements as nested lists of Python's numbers.
    tolist => Call::tolist;
    /// One element as Python's number.
    item => Call::item;
    /// Writes one value everywhere.
    fill => Call::fill;
    /// The same elements in another shape: a view, if strides can describe that.
    reshape => Call::reshape;
    /// The elements along one axis: a view, if they lie side by side.
    ravel => |call| call.bare()?.array.is_contiguous().then(|| call.flat(call.array)).ok_or(Lacking)?;
    /// A copy with one axis.
    flatten => |call| call.flat(&call.bare()?.array.contiguous(&call.caller)?);
    /// A view with two axes exchanged.
    swapaxes => Call::swapaxes;
    /// A view without some axes of length 1, or without all.
    squeeze => Call::squeeze;
    /// A view with the axes in this order, or reversed.
    transpose => |call| call.result(call.bare()?.array.t(&call.caller)?);
}

#[pymethods]
impl Array {
    /// A view with the axes reversed.
    #[getter(T)]
    fn transposed(&self, py: Python<'_>) -> Result<Self> {
        Ok(Self { is_scalar: self.is_scalar, ..self.inner.t(&Caller(py))?.into() })
    }
}

impl<'py> Call<'_, 'py> {
    #[inline]
    fn finish(
        &self,
        usual: impl FnOnce(&Self) -> Result<Object<'py>>,
        general: &Bound<'py, PyString>,
    ) -> PyResult<Object<'py>> {
        match (!self.object.get().is_scalar).then(|| usual(self)) {
            None | Some(Err(Lacking | Failure::Invalid(_))) => {
                self.object.call_method(general, self.args, self.options)
            }
            Some(outcome) => Ok(outcome?),
        }
    }

    #[inline]
    fn result(&self, array: NdArray) -> Result<Object<'py>> {
        Ok(Array::from(array).into_bound_py_any(self.caller.0)?)
    }

    /// The same call, if it has no arguments.
    #[inline]
    fn bare(&self) -> Result<&Self> {
        (self.args.is_empty() && self.options.is_none()).then_some(self).ok_or(Lacking)
    }

    /// The same call, if the array has one axis.
    #[inline]
    fn of_vector(&self) -> Result<&Self> {
        (self.array.ndim() == 1).then_some(self).ok_or(Lacking)
    }

    /// Its only argument, which has no name.
    #[inline]
    fn only(&self) -> Result<Object<'py>> {
        match (self.args.len(), self.options) {
            (1, None) => Ok(self.args.get_item(0)?),
            _ => Err(Lacking),
        }
    }

    #[inline]
    fn along(&self, op: LineOp) -> Result<Object<'py>> {
        let py = self.caller.0;
        let axis = match (self.args.len(), self.options) {
            (0, None) => py.None().into_bound(py),
            (0, Some(options)) if options.len() == 1 => {
                options.get_item(intern!(py, "axis"))?.ok_or(Lacking)?
            }
            _ => self.only()?,
        };
        let is_one = axis.is_none() || axis.is_exact_instance_of::<PyInt>();
        let axes = is_one.then(|| axes_of(&axis, false).ok()).flatten().ok_or(Lacking)?;
        object_of(py, self.array.along_now(&self.caller, op, &axes).ok_or(Lacking)?)
    }

    fn sort(&self) -> Result<Object<'py>> {
        match self.bare()?.array.along_now(&self.caller, LineOp::Sort, &(-1).into()) {
            Some(Computed::Array(sorted)) => self.assign((&sorted).into()),
            _ => Err(Lacking),
        }
    }

    fn assign(&self, values: Argument<'_>) -> Result<Object<'py>> {
        self.array.assign(&self.caller, values)?;
        Ok(self.caller.0.None().into_bound(self.caller.0))
    }

    fn item(&self) -> Result<Object<'py>> {
        let (py, index) = (self.caller.0, whole(&self.of_vector()?.only()?)?);
        let element = self.array.get(&self.caller, &[index as i64])?;
        Ok(match element.number() {
            _ if element.dtype() == Dtype::Bool => (element.bits() != 0).into_bound_py_any(py),
            AnyNumber::Integer(whole) => whole.into_bound_py_any(py),
            AnyNumber::Float(real) => real.into_bound_py_any(py),
        }?)
    }

    fn swapaxes(&self) -> Result<Object<'py>> {
        let axes = self.args.extract::<(i64, i64)>().ok().filter(|_| self.options.is_none());
        self.result(self.array.swapaxes(&self.caller, axes.ok_or(Lacking)?.into())?)
    }

    fn squeeze(&self) -> Result<Object<'py>> {
        let mut shape = SmallVec::<[_; 4]>::from_slice(self.bare()?.array.shape(&self.caller)?);
        if !shape.contains(&1) {
            return Ok(self.object.clone().into_any());
        }
        shape.retain(|len| *len != 1);
        self.result(self.array.reshape(&self.caller, &shape)?.ok_or(Lacking)?)
    }

    fn dot(&self) -> Result<Object<'py>> {
        let other = self.only()?;
        ours(&other).ok().filter(|other| other.ndim() <= 2).ok_or(Lacking)?;
        matmul(self.object, &other)
    }

    fn nonzero(&self) -> Result<Object<'py>> {
        let found = self.bare()?.of_vector()?.array.flatnonzero_now(&self.caller).ok_or(Lacking)?;
        Ok((Array::from(found),).into_bound_py_any(self.caller.0)?)
    }

    fn searchsorted(&self) -> Result<Object<'py>> {
        let places = self.array.searchsorted_now(&self.caller, ours(&self.only()?)?, Side::Left);
        self.result(places.ok_or(Lacking)?)
    }

    fn take(&self) -> Result<Object<'py>> {
        let indices = self.of_vector()?.only()?;
        match ours(&indices)? {
            indices if indices.dtype().is_signed() && indices.ndim() > 0 => {
                self.result(self.array.pick(&self.caller, &[Key::Array(indices)])?)
            }
            _ => Err(Lacking),
        }
    }

    fn repeat(&self) -> Result<Object<'py>> {
        let times = whole(&self.only()?)?.try_into().map_err(|_| Lacking)?;
        self.result(self.array.repeat_now(&self.caller, times).ok_or(Lacking)?)
    }

    fn astype(&self) -> Result<Object<'py>> {
        let cast = Ufunc::Cast(dtype_of(&self.only()?)?);
        self.result(NdArray::apply(&self.caller, cast, &[self.array.into()])?)
    }

    fn tolist(&self) -> Result<Object<'py>> {
        match self.bare()?.of_vector()?.array.dtype() {
            Dtype::Bool => self.list::<bool>(),
            dtype if dtype.is_float() => self.list::<f64>(),
            dtype if dtype.is_signed() => self.list::<i64>(),
            _ => self.list::<u64>(),
        }
    }

    fn list<T: Element + IntoPyObject<'py>>(&self) -> Result<Object<'py>> {
        let elements = self.array.to_vec_now::<T>(&self.caller).ok_or(Lacking)?;
        Ok(PyList::new(self.caller.0, elements)?.into_any())
    }

    fn fill(&self) -> Result<Object<'py>> {
        let value = self.only()?;
        let value @ (Operand::Number(_) | Operand::Scalar(_)) = Operand::of(&value)? else {
            return Err(Lacking);
        };
        self.assign(value.stored_as(self.array.dtype())?)
    }

    fn reshape(&self) -> Result<Object<'py>> {
        let listed = self.only().ok().and_then(|only| only.cast_into_exact::<PyTuple>().ok());
        let mut shape = SmallVec::<[_; 4]>::new();
        for len in listed.as_ref().unwrap_or(self.args).iter_borrowed() {
            shape.push(whole(&len)?);
        }
        if shape.is_empty() || self.options.is_some() {
            return Err(Lacking);
        }
        let shape = completed(&shape, self.array.shape(&self.caller)?.iter().product())?;
        self.result(self.array.reshape(&self.caller, &shape)?.ok_or(Lacking)?)
    }

    #[inline]
    fn flat(&self, array: &NdArray) -> Result<Object<'py>> {
        let len = array.shape(&self.caller)?.iter().product();
        self.result(array.reshape(&self.caller, &[len])?.ok_or(Lacking)?)
    }
}

#[inline]
fn ours<'a>(object: &'a Object<'_>) -> Result<&'a NdArray> {
    object.cast_exact::<Array>().map(|array| &array.get().inner).map_err(|_| Lacking)
}

#[inline]
fn whole(object: &Object<'_>) -> Result<isize> {
    object.cast_exact::<PyInt>().ok().and_then(|whole| whole.extract().ok()).ok_or(Lacking)
}
