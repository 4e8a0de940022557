//! What `breakeven.ndimage` is built from.

use breakeven::image::{Alignment, Border, Footprint, Interpolation, Morphology, Options};
use breakeven::tensor::NdArray;
use pyo3::prelude::*;

use super::{Lazy, Object, of_one, of_two, pair};
use crate::array::Array;
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::operand::dtype_of;

/// A border's mode and constant, and the type of the result.
type Settings<'py> = (String, f64, Object<'py>);

/// A footprint's shape, a byte for each of its cells unless all are members, and its origin.
type Cells = (Vec<usize>, Option<Vec<u8>>, Vec<isize>);

fn options((mode, constant, dtype): Settings<'_>) -> Result<Options> {
    let border = match &*mode {
        "reflect" | "grid-mirror" => Border::Reflect,
        "mirror" => Border::Mirror,
        "nearest" => Border::Nearest,
        "wrap" => Border::Wrap,
        "grid-wrap" => Border::GridWrap,
        "constant" => Border::Constant(constant),
        "grid-constant" => Border::GridConstant(constant),
        _ => return Err(Failure::Invalid(format!("there is no border mode {mode:?}"))),
    };
    Ok(border.to(dtype_of(&dtype)?))
}

fn footprint((shape, members, origin): Cells) -> Result<Footprint> {
    let centred = match members {
        Some(members) => Footprint::new(shape, members.into_iter().map(|byte| byte != 0).collect()),
        None => Footprint::cuboid(shape),
    };
    Ok(centred?.with_origin(&origin)?)
}

fn interpolation(is_linear: bool) -> Interpolation {
    if is_linear { Interpolation::Linear } else { Interpolation::Nearest }
}

#[pyfunction]
fn correlate1d(
    x: &Object<'_>,
    weights: Vec<f64>,
    axis: isize,
    origin: isize,
    how: Settings<'_>,
) -> Result<Array> {
    let options = options(how)?;
    of_one(x, |x| x.correlate1d(&weights, axis, origin, options))
}

#[pyfunction]
fn correlate(
    x: &Object<'_>,
    weights: Vec<f64>,
    cells: Cells,
    mirrors: bool,
    how: Settings<'_>,
) -> Result<Array> {
    let (footprint, options) = (footprint(cells)?, options(how)?);
    of_one(x, |x| match mirrors {
        true => x.convolve(&weights, &footprint, options),
        false => x.correlate(&weights, &footprint, options),
    })
}

/// The neighbour of a rank, or else the mean.
#[pyfunction]
fn window_filter(
    x: &Object<'_>,
    rank: Option<usize>,
    cells: Cells,
    how: Settings<'_>,
) -> Result<Array> {
    let (footprint, options) = (footprint(cells)?, options(how)?);
    of_one(x, |x| match rank {
        Some(rank) => x.rank_filter(rank, &footprint, options),
        None => x.uniform_filter(&footprint, options),
    })
}

#[pyfunction]
fn morphology(
    x: &Object<'_>,
    name: &str,
    cells: Cells,
    iterations: Option<usize>,
    outside: bool,
    mask: Option<&Object<'_>>,
) -> Result<Array> {
    let how = Morphology::from(&footprint(cells)?)
        .iterations(iterations.unwrap_or(usize::MAX))
        .outside(outside);
    let apply = |x: &Lazy, how: Morphology<'static>| match name {
        "erosion" => x.binary_erosion(how),
        "dilation" => x.binary_dilation(how),
        "opening" => x.binary_opening(how),
        _ => x.binary_closing(how),
    };
    match mask {
        Some(mask) => of_two(x, mask, |x, mask| apply(x, how.within(mask))),
        None => of_one(x, |x| apply(x, how)),
    }
}

#[pyfunction]
fn fill_holes(x: &Object<'_>, cells: Cells) -> Result<Array> {
    let structure = footprint(cells)?;
    of_one(x, |x| x.binary_fill_holes(&structure))
}

/// The labels and their number, which are computed now.
#[pyfunction]
fn label(x: &Object<'_>, cells: Cells) -> Result<(Array, Array)> {
    let structure = footprint(cells)?;
    let (labels, count) = pair(x, |x| x.label(&structure))?;
    NdArray::evaluate(&Caller(x.py()), &[&labels.inner, &count.inner])?;
    Ok((labels, count))
}

#[pyfunction]
fn distance_transform(x: &Object<'_>, sampling: Vec<f64>) -> Result<Array> {
    of_one(x, |x| x.distance_transform_edt(&sampling))
}

#[pyfunction]
fn by_label(x: &Object<'_>, name: &str, labels: &Object<'_>, wanted: Vec<i64>) -> Result<Array> {
    of_two(x, labels, |x, labels| {
        let regions = x.by_label(labels, &wanted);
        match name {
            "sum" => regions.sum(),
            "mean" => regions.mean(),
            "var" => regions.var(),
            "std" => regions.std(),
            "min" => regions.min(),
            _ => regions.max(),
        }
    })
}

#[pyfunction]
fn zoom(
    x: &Object<'_>,
    shape: Vec<usize>,
    by_edges: bool,
    is_linear: bool,
    how: Settings<'_>,
) -> Result<Array> {
    let (alignment, options) =
        (if by_edges { Alignment::Edges } else { Alignment::Centres }, options(how)?);
    of_one(x, |x| x.zoom(shape, alignment, interpolation(is_linear), options))
}

#[pyfunction]
fn affine_transform(
    x: &Object<'_>,
    matrix: Vec<f64>,
    offset: Vec<f64>,
    shape: Vec<usize>,
    is_linear: bool,
    how: Settings<'_>,
) -> Result<Array> {
    let options = options(how)?;
    of_one(x, |x| x.affine_transform(&matrix, &offset, shape, interpolation(is_linear), options))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(
        module: correlate1d correlate window_filter morphology fill_holes label distance_transform by_label zoom
        affine_transform
    )
}
