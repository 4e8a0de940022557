//! `x[...]`, `x[...] = values`, and iteration.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use breakeven::Dtype;
use breakeven::tensor::{Index, Key, NdArray, Slice, Ufunc};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PySlice, PyTuple};
use pyo3::{IntoPyObjectExt, ffi};
use smallvec::SmallVec;

use crate::array::Array;
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::numpy_api;
use crate::operand::{Operand, array_of};

type Object<'py> = Bound<'py, PyAny>;

/// What stands between the brackets. `arrays` has each array with the number of its entry.
#[derive(Default)]
struct Subscript<'a> {
    entries: SmallVec<[Index<'static>; 3]>,
    arrays: SmallVec<[(usize, Cow<'a, NdArray>); 1]>,
}

fn parts<'py>(key: &Object<'py>) -> SmallVec<[Object<'py>; 4]> {
    key.cast::<PyTuple>()
        .map_or_else(|_| [key.clone()].into_iter().collect(), |parts| parts.iter().collect())
}

/// An integer of Python's or NumPy's, or a lazy one.
#[inline]
fn integer(object: &Object<'_>) -> Result<Option<i64>> {
    let is_whole = |dtype: Dtype| dtype != Dtype::Bool && !dtype.is_float();
    let is_integer = object.is_exact_instance_of::<PyInt>()
        || !object.is_exact_instance_of::<PySlice>()
            && match object.cast_exact::<Array>() {
                Ok(array) => array.get().is_scalar && is_whole(array.get().inner.dtype()),
                Err(_) => {
                    numpy_api::scalar_of(object).is_some_and(|scalar| is_whole(scalar.dtype()))
                }
            };
    let too_large = |error: PyErr| match error
        .is_instance_of::<pyo3::exceptions::PyOverflowError>(object.py())
    {
        true => Failure::invalid("the index is too large"),
        false => error.into(),
    };
    is_integer.then(|| object.extract().map_err(too_large)).transpose()
}

#[inline]
fn slice_of(slice: &Bound<'_, PySlice>) -> PyResult<Slice> {
    let (mut start, mut stop, mut step) = (0, 0, 0);
    // SAFETY: it is a slice, and the pointers are to locals.
    match unsafe { ffi::PySlice_Unpack(slice.as_ptr(), &mut start, &mut stop, &mut step) } {
        0 => Ok(Slice { start: Some(start as i64), stop: Some(stop as i64), step: step as i64 }),
        _ => Err(PyErr::fetch(slice.py())),
    }
}

/// The view that the key picks, if it is one slice or two.
#[inline]
fn sliced(array: &NdArray, key: &Object<'_>) -> Result<Option<NdArray>> {
    let caller = &Caller(key.py());
    if let Ok(slice) = key.cast_exact::<PySlice>() {
        return Ok(Some(array.view(caller, &[slice_of(slice)?.into()])?));
    }
    let Some(pair) = key.cast_exact::<PyTuple>().ok().filter(|parts| parts.len() == 2) else {
        return Ok(None);
    };
    if let Ok(rows) = pair.get_borrowed_item(0)?.cast_exact::<PySlice>()
        && let Ok(columns) = pair.get_borrowed_item(1)?.cast_exact::<PySlice>()
    {
        return Ok(Some(
            array.view(caller, &[slice_of(&rows)?.into(), slice_of(&columns)?.into()])?,
        ));
    }
    Ok(None)
}

/// The key if it is an array of ours, and no lazy integer.
#[inline]
fn only_array<'k>(key: &'k Object<'_>) -> Option<[Key<'k>; 1]> {
    let array = key.cast_exact::<Array>().ok()?.get();
    (!array.is_scalar).then_some([Key::Array(&array.inner)])
}

/// The index of one element of an array with so many axes, if the key is that.
#[inline]
fn element(key: &Object<'_>, axes: usize) -> Result<Option<SmallVec<[i64; 4]>>> {
    let mut index = SmallVec::new();
    match key.cast_exact::<PyTuple>() {
        Ok(parts) if parts.len() == axes => {
            for part in parts.iter_borrowed() {
                let Some(place) = integer(&part)? else { return Ok(None) };
                index.push(place);
            }
        }
        Err(_) if axes == 1 => index.extend(integer(key)?),
        _ => return Ok(None),
    }
    Ok((index.len() == axes).then_some(index))
}

impl<'a> Subscript<'a> {
    #[inline]
    fn read(&mut self, parts: &'a [Object<'_>]) -> Result<()> {
        for part in parts {
            let entry = if let Ok(slice) = part.cast_exact::<PySlice>() {
                Index::Slice(slice_of(slice)?)
            } else if part.is_none() {
                Index::NewAxis
            } else if part.is(pyo3::types::PyEllipsis::get(part.py())) {
                Index::Ellipsis
            } else if let Some(place) = integer(part)? {
                Index::At(place)
            } else {
                let mut array = array_of(part)?;
                if part.is_instance_of::<PyList>() && array.shape(&Caller(part.py()))?.contains(&0)
                {
                    array = Cow::Owned(NdArray::apply(
                        &Caller(part.py()),
                        Ufunc::Cast(Dtype::I64),
                        &[(&*array).into()],
                    )?);
                }
                self.arrays.push((self.entries.len(), array));
                Index::Ellipsis
            };
            self.entries.push(entry);
        }
        Ok(())
    }

    fn keys(&self) -> SmallVec<[Key<'_>; 2]> {
        let mut keys: SmallVec<_> = self.entries.iter().cloned().map(Key::Index).collect();
        self.arrays.iter().for_each(|(number, array)| keys[*number] = Key::Array(array));
        keys
    }
}

#[inline]
fn get<'py>(array: &NdArray, key: &Object<'py>) -> Result<Object<'py>> {
    let (py, caller) = (key.py(), &Caller(key.py()));
    if let Some(view) = sliced(array, key)? {
        return Ok(Array::from(view).into_bound_py_any(py)?);
    } else if let Some(keys) = only_array(key) {
        return Ok(Array::result(array.pick(caller, &keys)?).into_bound_py_any(py)?);
    } else if let Some(index) = element(key, array.ndim())? {
        return Ok(numpy_api::new_scalar(py, array.get(caller, &index)?)?);
    }
    let parts = parts(key);
    let mut subscript = Subscript::default();
    subscript.read(&parts)?;
    let picked = match subscript.arrays.is_empty() {
        true => array.view(caller, &subscript.entries)?.into(),
        false => Array::result(array.pick(caller, &subscript.keys())?),
    };
    Ok(picked.into_bound_py_any(py)?)
}

/// A scalar has no views: `total[None]` is a new array, which may be written.
#[cold]
fn get_of_scalar<'py>(scalar: &NdArray, key: &Object<'py>) -> Result<Object<'py>> {
    get(&NdArray::apply(&Caller(key.py()), Ufunc::Identity, &[scalar.into()])?, key)
}

#[inline]
fn set(array: &NdArray, key: &Object<'_>, values: &Object<'_>) -> Result<()> {
    let (caller, operand) = (&Caller(key.py()), Operand::of(values)?);
    if matches!(operand, Operand::Foreign(_))
        && !values.is_exact_instance_of::<numpy::PyUntypedArray>()
    {
        // NumPy reads each number of a list as the target's type.
        let dtype = numpy_api::descriptor(key.py(), array.dtype());
        return set(array, key, &numpy_api::asarray(key.py())?.call1((values, dtype))?);
    }
    let values = operand.stored_as(array.dtype())?;
    if let Some(view) = sliced(array, key)? {
        return Ok(view.assign(caller, values)?);
    } else if let Some(keys) = only_array(key) {
        return Ok(array.put(caller, &keys, values)?);
    } else if let Some(index) = element(key, array.ndim())? {
        return match values {
            breakeven::tensor::Argument::Array(values) if values.ndim() > 0 => {
                Err(Failure::invalid("an element is no sequence"))
            }
            _ => Ok(array.set(caller, &index, values)?),
        };
    }
    let parts = parts(key);
    let mut subscript = Subscript::default();
    subscript.read(&parts)?;
    Ok(match subscript.arrays.is_empty() {
        true => array.view(caller, &subscript.entries)?.assign(caller, values),
        false => array.put(caller, &subscript.keys(), values),
    }?)
}

#[pymethods]
impl Array {
    fn __getitem__<'py>(array: &Bound<'py, Self>, key: &Object<'py>) -> PyResult<Object<'py>> {
        let own = array.get();
        let picked =
            if own.is_scalar { get_of_scalar(&own.inner, key) } else { get(&own.inner, key) };
        picked.or_else(|failure| failure.hand_over(array, "__getitem__", (key,)))
    }

    fn __setitem__<'py>(
        array: &Bound<'py, Self>,
        key: &Object<'py>,
        values: &Object<'py>,
    ) -> PyResult<()> {
        if array.get().is_scalar {
            return Err(PyTypeError::new_err("a scalar does not support item assignment"));
        }
        set(&array.get().inner, key, values)
            .or_else(|failure| failure.hand_over(array, "__setitem__", (key, values)).map(drop))
    }

    fn __delitem__(&self, _key: &Object<'_>) -> PyResult<()> {
        Err(PyValueError::new_err("cannot delete array elements"))
    }

    fn __iter__(&self, py: Python<'_>) -> Result<Rows> {
        let &len = self
            .lens(py)?
            .first()
            .ok_or_else(|| PyTypeError::new_err("iteration over a 0-d array"))?;
        Ok(Rows { array: self.inner.clone(), len, next: 0.into() })
    }

    /// NumPy's `add.at`.
    fn _add_at(&self, key: &Object<'_>, values: &Object<'_>) -> Result<()> {
        let (parts, values) = (parts(key), Operand::of(values)?);
        let mut subscript = Subscript::default();
        subscript.read(&parts)?;
        Ok(self.inner.add_at(&Caller(key.py()), &subscript.keys(), values.argument())?)
    }
}

/// The rows of an array, or the elements of a vector.
#[pyclass(frozen, module = "breakeven._core")]
struct Rows {
    array: NdArray,
    len: usize,
    next: AtomicUsize,
}

#[pymethods]
impl Rows {
    fn __iter__(rows: Py<Self>) -> Py<Self> {
        rows
    }

    fn __next__<'py>(&self, py: Python<'py>) -> Result<Option<Object<'py>>> {
        // The interpreter's lock keeps two threads apart here.
        let place = self.next.load(Relaxed);
        self.next.store(self.len.min(place + 1), Relaxed);
        Ok(match self.array.ndim() {
            _ if place == self.len => None,
            1 => Some(numpy_api::new_scalar(py, self.array.get(&Caller(py), &[place as i64])?)?),
            _ => Some(
                Array::from(self.array.view(&Caller(py), &[place.into()])?)
                    .into_bound_py_any(py)?,
            ),
        })
    }
}
