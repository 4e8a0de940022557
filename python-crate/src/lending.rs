//! The call of an accelerated function, for which NumPy's arrays are lent to ours.

use std::collections::hash_map::Entry;
use std::thread::{self, ThreadId};

use breakeven::tensor::{NdArray, Prefetch, Sharing};
use numpy::PyUntypedArray;
use parking_lot::Mutex;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::array::Array;
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::nesting::{arrays_in, ours, replace_arrays};
use crate::{numpy_api, sharing};

type Object<'py> = Bound<'py, PyAny>;

/// Each array that stands for NumPy's, by its address: the thread whose call made it, and NumPy's. Threads
/// that share a list of arrays find each other's there. Only who holds the interpreter's lock takes this one.
static LENT: Mutex<FxHashMap<usize, (ThreadId, Py<PyAny>)>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// NumPy's array, if this stands for it in another thread's call.
fn lent_elsewhere<'py>(array: &Object<'py>) -> Option<Object<'py>> {
    let lent = LENT.lock();
    let (_, theirs) =
        lent.get(&address(array)).filter(|(lender, _)| *lender != thread::current().id())?;
    Some(theirs.bind(array.py()).clone())
}

/// Calls a function with our arrays for NumPy's. `arguments` is a tuple and a dict.
#[pyfunction]
fn call_with_loans<'py>(
    function: &Object<'py>,
    arguments: &Bound<'py, PyTuple>,
) -> PyResult<Object<'py>> {
    let mut loans = Loans::of(arguments)?;
    let inputs: Vec<_> = loans.inputs().collect();
    let prefetch = Prefetch::begin(&Caller(function.py()), address(function), &inputs);
    let outcome = loans.call(function, arguments);
    function.py().detach(|| drop(prefetch));
    let is_interrupted = outcome
        .as_ref()
        .is_err_and(|error| error.is_instance_of::<PyKeyboardInterrupt>(function.py()));
    let ended = loans.end(function.py(), !is_interrupted);
    loans.converts &= !is_interrupted && ended.is_ok();
    let restored = loans.restore(arguments, false);
    let result = ended.and(outcome)?;
    restored.and_then(|_| loans.restore(&result, true))
}

struct Loans<'py> {
    ours: Vec<Bound<'py, Array>>,
    /// What stands for an array on the other side, by its address. Both are held, so that no other takes that.
    twins: FxHashMap<usize, (Object<'py>, Object<'py>)>,
    /// Whether results become NumPy's, as they do unless the caller has passed an array of ours.
    converts: bool,
}

fn address(object: &Object<'_>) -> usize {
    object.as_ptr().addr()
}

impl<'py> Loans<'py> {
    fn of(arguments: &Object<'py>) -> PyResult<Self> {
        let arrays = arrays_in(arguments)?;
        let converts =
            !arrays.iter().any(|array| ours(array).is_some() && lent_elsewhere(array).is_none());
        let theirs =
            arrays.into_iter().filter_map(|array| array.cast_into_exact::<PyUntypedArray>().ok());
        let mut theirs: Vec<_> = theirs.map(|array| (numpy_api::bytes_of(&array), array)).collect();
        theirs.sort_by_key(|(bytes, array)| (bytes.start, address(array)));
        theirs.dedup_by_key(|(_, array)| address(array));

        let (mut loans, mut reached) =
            (Self { ours: Vec::new(), twins: FxHashMap::default(), converts }, 0);
        let overlap = |(bytes, _): &(std::ops::Range<usize>, _),
                       (next, _): &(std::ops::Range<usize>, _)| {
            reached = bytes.end.max(reached);
            next.start < reached
        };
        for group in theirs.chunk_by(overlap) {
            let group: Vec<_> = group.iter().map(|(_, array)| array.clone()).collect();
            let ours = match sharing::import_views(arguments.py(), group.clone(), Sharing::Lent) {
                // These stay NumPy's, and whatever meets them reads them there and then.
                Err(Failure::Lacking | Failure::Invalid(_)) => continue,
                ours => ours?,
            };
            for (ours, theirs) in ours.into_iter().zip(group) {
                let (ours, theirs) = (Bound::new(theirs.py(), ours)?, theirs.into_any());
                LENT.lock()
                    .insert(address(&ours), (thread::current().id(), theirs.clone().unbind()));
                loans.twins.insert(address(&theirs), (theirs.clone(), ours.clone().into_any()));
                loans.twins.insert(address(&ours), (ours.clone().into_any(), theirs));
                loans.ours.push(ours);
            }
        }
        Ok(loans)
    }

    fn inputs(&self) -> impl Iterator<Item = &NdArray> {
        self.ours.iter().map(|array| &array.get().inner)
    }

    /// Calls the function, and then computes its results and its writes as one program.
    fn call(&self, function: &Object<'py>, arguments: &Object<'py>) -> PyResult<Object<'py>> {
        let twin =
            |array: &Object<'py>| self.twins.get(&address(array)).map(|(_, twin)| twin.clone());
        let lent = replace_arrays(arguments, |array| Ok(twin(array)))?;
        let (positional, named) = (lent.get_item(0)?, lent.get_item(1)?);
        let result = function.call(positional.cast::<PyTuple>()?, Some(named.cast()?))?;

        let left = if self.converts {
            [arrays_in(&result)?, arrays_in(&lent)?].concat()
        } else {
            Vec::new()
        };
        let new = left.iter().filter(|array| twin(array).is_none());
        let mut arrays: Vec<_> = new.filter_map(ours).collect();
        let wanted = arrays.len();
        arrays.extend(self.inputs());
        NdArray::evaluate_for_host(&Caller(function.py()), &arrays, wanted)
            .map_err(Failure::from)?;
        Ok(result)
    }

    /// Ends each loan, whatever becomes of the others.
    fn end(&self, py: Python<'_>, keeps_writes: bool) -> PyResult<()> {
        let mut outcome: Result<()> = Ok(());
        for array in self.inputs() {
            if !keeps_writes || outcome.is_err() {
                array.drop_pending_writes();
            }
            outcome = outcome.and(array.give_back(&Caller(py)).map_err(Failure::from));
        }
        Ok(outcome?)
    }

    /// A value with NumPy's arrays where ours stand. Another thread's stay among the arguments.
    fn restore(&mut self, value: &Object<'py>, is_result: bool) -> PyResult<Object<'py>> {
        replace_arrays(value, |array| {
            let Ok(ours) = array.cast_exact::<Array>() else { return Ok(None) };
            if let Some(theirs) = lent_elsewhere(array) {
                return Ok(is_result.then_some(theirs));
            }
            Ok(match self.twins.entry(address(array)) {
                Entry::Occupied(known) => Some(known.get().1.clone()),
                Entry::Vacant(_) if !self.converts => None,
                Entry::Vacant(new) => {
                    Some(new.insert((array.clone(), ours.get()._numpy(array.py())?)).1.clone())
                }
            })
        })
    }
}

impl Drop for Loans<'_> {
    fn drop(&mut self) {
        let mut lent = LENT.lock();
        self.ours.iter().for_each(|array| drop(lent.remove(&address(array))));
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module: call_with_loans)
}
