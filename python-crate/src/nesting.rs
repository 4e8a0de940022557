//! The arrays within lists, tuples and dicts.

use breakeven::tensor::NdArray;
use numpy::PyUntypedArray;
use pyo3::exceptions::PyRecursionError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use rustc_hash::FxHashSet;

use crate::array::Array;

type Object<'py> = Bound<'py, PyAny>;

const DEEPEST: usize = 200;

/// The arrays in a value, ours and NumPy's.
pub fn arrays_in<'py>(value: &Object<'py>) -> PyResult<Vec<Object<'py>>> {
    let mut arrays = Vec::new();
    replace_arrays(value, |array| Ok((arrays.push(array.clone()), None).1)).map(|_| arrays)
}

/// The array, if it is ours.
pub fn ours<'a>(array: &'a Object<'_>) -> Option<&'a NdArray> {
    Some(&array.cast_exact::<Array>().ok()?.get().inner)
}

/// A value with the arrays replaced for which `replace` has another. A list or a dict changes in place, as its
/// owner expects to see.
pub fn replace_arrays<'py>(
    value: &Object<'py>,
    replace: impl FnMut(&Object<'py>) -> PyResult<Option<Object<'py>>>,
) -> PyResult<Object<'py>> {
    let new = Walk { replace, seen: FxHashSet::default() }.visit(value, 0)?;
    Ok(new.unwrap_or_else(|| value.clone()))
}

struct Walk<F> {
    replace: F,
    /// The addresses of lists and dicts, which may hold themselves.
    seen: FxHashSet<usize>,
}

impl<'py, F: FnMut(&Object<'py>) -> PyResult<Option<Object<'py>>>> Walk<F> {
    /// What replaces a value, if anything does.
    fn visit(&mut self, value: &Object<'py>, depth: usize) -> PyResult<Option<Object<'py>>> {
        if value.is_exact_instance_of::<Array>() || value.is_exact_instance_of::<PyUntypedArray>() {
            return (self.replace)(value);
        } else if depth > DEEPEST {
            return Err(PyRecursionError::new_err(format!(
                "a value is nested more than {DEEPEST} deep"
            )));
        }
        if let Ok(tuple) = value.cast::<PyTuple>() {
            return self.visit_tuple(tuple, depth);
        } else if let Ok(list) = value.cast::<PyList>()
            && self.seen.insert(list.as_ptr().addr())
        {
            for (place, item) in list.iter().enumerate() {
                self.visit(&item, depth + 1)?.map_or(Ok(()), |new| list.set_item(place, new))?;
            }
        } else if let Ok(dict) = value.cast::<PyDict>()
            && !dict.is_empty()
            && self.seen.insert(dict.as_ptr().addr())
        {
            for (key, item) in dict.copy()? {
                self.visit(&item, depth + 1)?.map_or(Ok(()), |new| value.set_item(key, new))?;
            }
        }
        Ok(None)
    }

    /// Of a tuple's subclasses, only a named one can be made again.
    fn visit_tuple(
        &mut self,
        tuple: &Bound<'py, PyTuple>,
        depth: usize,
    ) -> PyResult<Option<Object<'py>>> {
        let (make, is_plain) =
            (intern!(tuple.py(), "_make"), tuple.is_exact_instance_of::<PyTuple>());
        if !is_plain && !tuple.hasattr(make)? {
            return Ok(None);
        }
        let mut items = None;
        for (place, item) in tuple.iter().enumerate() {
            if let Some(new) = self.visit(&item, depth + 1)? {
                items.get_or_insert_with(|| tuple.iter().collect::<Vec<_>>())[place] = new;
            }
        }
        let rebuild = |items| match PyTuple::new(tuple.py(), items)? {
            plain if is_plain => Ok(plain.into_any()),
            plain => tuple.call_method1(make, (plain,)),
        };
        items.map(rebuild).transpose()
    }
}
