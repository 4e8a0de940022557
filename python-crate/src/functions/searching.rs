//! Counts, searches and distinct elements.

use breakeven::tensor::NdArray;
use breakeven::{Bins, Side};
use pyo3::prelude::*;

use super::{Object, of_one, of_two, pair};
use crate::array::Array;
use crate::caller::Caller;
use crate::failure::Result;
use crate::operand::array_of;

#[pyfunction]
fn flatnonzero(x: &Object<'_>) -> Result<Array> {
    let now = array_of(x)?.flatnonzero_now(&Caller(x.py()));
    now.map_or_else(|| of_one(x, |x| x.flatnonzero()), |found| Ok(found.into()))
}

#[pyfunction]
fn searchsorted(sorted: &Object<'_>, values: &Object<'_>, is_right: bool) -> Result<Array> {
    let side = if is_right { Side::Right } else { Side::Left };
    match array_of(sorted)?.searchsorted_now(&Caller(sorted.py()), &*array_of(values)?, side) {
        Some(places) => Ok(places.into()),
        None => of_two(sorted, values, |sorted, values| sorted.searchsorted(values, side)),
    }
}

#[pyfunction]
fn isin(x: &Object<'_>, others: &Object<'_>) -> Result<Array> {
    of_two(x, others, |x, others| x.isin(others))
}

#[pyfunction]
fn unique(x: &Object<'_>) -> Result<Array> {
    let now = array_of(x)?.unique_now(&Caller(x.py()));
    now.map_or_else(|| of_one(x, |x| x.unique()), |distinct| Ok(distinct.into()))
}

#[pyfunction]
fn bincount(x: &Object<'_>, weights: Option<&Object<'_>>, least_len: usize) -> Result<Array> {
    let (bins, caller) = (array_of(x)?, Caller(x.py()));
    let now = match weights {
        Some(weights) => bins.bincount_weighted_now(&caller, &*array_of(weights)?, least_len),
        None => bins.bincount_now(&caller, least_len),
    };
    match (now, weights) {
        (Some(sums), _) => Ok(sums.into()),
        (_, Some(weights)) => {
            of_two(x, weights, |x, weights| x.bincount_weighted(weights, least_len))
        }
        (_, None) => of_one(x, |x| x.bincount(least_len)),
    }
}

/// The counts, or the sums of `weights`, between ascending edges.
#[pyfunction]
fn histogram(x: &Object<'_>, edges: Vec<f64>, weights: Option<&Object<'_>>) -> Result<Array> {
    match weights {
        Some(weights) => {
            of_two(x, weights, |x, weights| x.histogram_weighted(weights, Bins::Edges(&edges)).0)
        }
        None => of_one(x, |x| x.histogram(Bins::Edges(&edges)).0),
    }
}

/// The least and the greatest element, from one pass.
#[pyfunction]
fn extremes(x: &Object<'_>) -> Result<(Array, Array)> {
    array_of(x)?.shape(&Caller(x.py()))?;
    let (least, greatest) = pair(x, |x| (x.min(..), x.max(..)))?;
    NdArray::evaluate(&Caller(x.py()), &[&least.inner, &greatest.inner])?;
    Ok((least, greatest))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module: flatnonzero searchsorted isin unique bincount histogram extremes)
}
