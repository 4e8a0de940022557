//! Counts, distinct elements and searches.

use anyhow::{Result, bail, ensure};
use breakeven::{Bins, Dtype, Side, Tensor};

use crate::formula::array::Array;
use crate::formula::call::Call;
use crate::formula::signature::{Signature, entry};
use crate::formula::value::Value;

pub const FUNCTIONS: &[Signature] = &[
    entry("bincount", "x, weights=None, minlength=0", bincount),
    entry("histogram", "x, bins=10, range=None, density=False, weights=None", histogram),
    entry("unique", "x, return_index=False, return_inverse=False, return_counts=False", |call| {
        unique(
            call,
            [call.flag("return_index")?, call.flag("return_inverse")?, call.flag("return_counts")?],
        )
    }),
    entry("unique_values", "x", |call| unique(call, [false; 3])),
    entry("unique_inverse", "x", |call| unique(call, [false, true, false])),
    entry("unique_counts", "x", |call| unique(call, [false, false, true])),
    entry("unique_all", "x", |call| unique(call, [true; 3])),
    entry("searchsorted", "sorted|a, x|v, side='left', sorter=None", |call| {
        search(call, [Side::Left, Side::Right][call.choice("side", &["left", "right"])?])
    }),
    entry("isin", "x, test_elements, assume_unique=False, invert=False", |call| {
        let is_among = call.tensor("x")?.isin(&call.tensor("test_elements")?);
        Ok(call.array("x")?.like(if call.flag("invert")? { !is_among } else { is_among })?.into())
    }),
];

fn bincount<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (x, least) = (call.read("x", |value, _| value.indices())?, call.count("minlength")?);
    ensure!(x.ndim() == 1, "bincount of {:?}: it takes one axis; write x.ravel()", x.shape()?);
    Value::new(match call.get("weights") {
        Some(weights) => x.bincount_weighted(&weights.tensor()?, least),
        None => x.bincount(least),
    })
}

fn histogram<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (x, are_even) = (call.tensor("x")?, call.value("bins").is_single());
    let listed = if are_even { Vec::new() } else { call.read("bins", Value::reals)? };
    let bins =
        match call.get("range").map(|_| call.read("range", Value::reals)).transpose()?.as_deref() {
            _ if !are_even => Bins::Edges(&listed),
            None => Bins::Even(call.count("bins")?),
            Some(&[low, high]) => Bins::Between { count: call.count("bins")?, low, high },
            Some(_) => bail!("the `range` of a histogram is a pair, (low, high)"),
        };
    let (mut counts, edges) = match call.get("weights") {
        Some(weights) => x.histogram_weighted(&weights.tensor()?, bins),
        None => x.histogram(bins),
    };
    let edges = if are_even { edges.cast((x * 1.0).dtype()?) } else { call.tensor("bins")? };
    if call.flag("density")? {
        counts = &counts / edges.diff(1, 0).cast(Dtype::F64) / counts.sum(..);
    }
    Value::tuple([counts, edges])
}

/// With, as they are wanted, each value's first index, each element's index among the values, and the counts.
fn unique<'a>(call: &Call<'_, 'a>, [index, inverse, counts]: [bool; 3]) -> Result<Value<'a>> {
    let x = call.tensor("x")?;
    let (values, lens) = if index || counts { x.unique_counts() } else { (x.unique(), x.size()) };
    let mut results = vec![Array::new(values.clone())?];
    if index {
        results.push(Array::new(x.argsort(..).take(&(lens.cumsum(0) - &lens)))?);
    }
    if inverse {
        results.push(call.array("x")?.like(values.searchsorted(&x, Side::Left))?);
    }
    if counts {
        results.push(Array::new(lens)?);
    }
    if results.len() == 1 {
        Ok(results.remove(0).into())
    } else {
        Value::sequence(results.into_iter().map(Value::from).collect(), false)
    }
}

fn search<'a>(call: &Call<'_, 'a>, side: Side) -> Result<Value<'a>> {
    let mut sorted: Tensor = call.tensor("sorted")?;
    ensure!(sorted.ndim() == 1, "searchsorted of {:?}: it searches one axis", sorted.shape()?);
    if let Some(sorter) = call.get("sorter") {
        sorted = sorted.take(&sorter.indices()?);
    }
    Ok(call.array("x")?.like(sorted.searchsorted(call.tensor("x")?, side))?.into())
}
