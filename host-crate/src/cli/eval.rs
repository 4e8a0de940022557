//! `breakeven eval`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use breakeven::volume::{Array, Grid, Order};
use breakeven::{Dtype, Element, Engine, Tensor, io, with_dtype};
use clap::builder::{OsStringValueParser, TypedValueParser};
use serde_json::json;

use crate::compute::{Compute, Outcome};
use crate::formula::{self, Formula, Value};
use crate::output::{self, Output};
use crate::{Usage, files, json};

/// The longest result of one axis that is printed in full.
const MAX_SHOWN: usize = 32;

#[derive(clap::Args)]
#[command(after_help = formula::help())]
pub struct Arguments {
    /// NumPy's text, such as 'sum(sin(x)**2)' or 'd = a[1:] - a[:-1]; d.max(axis=0)'
    #[arg(value_name = "EXPR", allow_hyphen_values = true)]
    expression: String,
    /// What each name stands for
    #[arg(value_name = "NAME=FILE|NUMBER", value_parser = OsStringValueParser::new().try_map(binding))]
    bindings: Vec<(String, OsString)>,
    /// Write the result to this .npy, .nii, .nii.gz or .nrrd file
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    selection: files::Selection,
    #[command(flatten)]
    compute: Compute,
}

enum Source {
    Number(String),
    File(Box<Array>),
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    let names: Vec<&str> = arguments.bindings.iter().map(|(name, _)| &**name).collect();
    if let Some(twice) = (1..names.len()).find(|&i| names[..i].contains(&names[i])) {
        bail!(Usage(format!("`{}` is given two values", names[twice])));
    }
    let formula = Formula::parse(&arguments.expression, &names)?;
    let path = arguments.output.as_deref();
    path.map_or(Ok(()), |path| files::check_ending(path, files::ARRAY_ENDINGS))?;
    let runner = arguments.compute.start(output)?;

    let mut sources = Vec::new();
    for (position, (name, text)) in arguments.bindings.iter().enumerate() {
        if !formula.uses(position) {
            output::warning(format_args!("the expression does not use `{name}`"));
        }
        sources.push(match text.to_str().filter(|text| Value::parse_number(text).is_some()) {
            Some(number) => Source::Number(number.into()),
            None => Source::File(arguments.selection.all_frames().open(Path::new(text))?.into()),
        });
    }
    align(&mut sources, arguments.selection.frame, &formula)?;
    let used =
        sources.iter().zip(&names).enumerate().filter(|&(position, _)| formula.uses(position));
    let grids: Vec<_> = used
        .filter_map(|(_, (source, &name))| {
            if let Source::File(array) = source { Some((name, array.grid())) } else { None }
        })
        .filter(|(_, grid)| !grid.shape().is_empty())
        .collect();
    check_one_grid(grids.iter().copied())?;
    let order = common_order(&sources, &formula);
    let variables = sources.iter().zip(&names).map(|(source, name)| match source {
        Source::Number(text) => Value::parse_number(text).context("expected a number"),
        Source::File(array) => {
            Ok(formula::Array::on_grid(array.values().into(), array.grid(), name, order)?.into())
        }
    });
    let variables = variables.collect::<Result<Vec<_>>>()?;

    let prepare = runner.preparer();
    // Where the size is known by now, the profile need not include the preparation.
    grids.iter().try_for_each(|(_, grid)| prepare(grid.len()))?;
    let has_volume = grids.iter().any(|(_, grid)| grid.geometry().is_some());
    runner.run(|engine| {
        engine.scope(|engine| {
            let (result, longest_source) = formula.value(engine, variables, prepare)?;
            let (tensor, geometry) = (result.tensor(), result.geometry());
            if tensor.ndim() == 0 {
                return finish_scalar(engine, &tensor, path);
            }
            let grid = Grid::new(&engine.shape(&tensor)?, order_for(&result, path)?)?;
            match path {
                None if grid.len() > longest_source => check_room(&grid, tensor.dtype()?)?,
                Some(path) if has_volume && geometry.is_none() && is_volume(path) => {
                    output::warning("the result does not lie on the voxels of its inputs, and so has no geometry");
                }
                _ => {}
            }
            finish_array(engine, &tensor, &grid.with_geometry(geometry), path)
        })
    })
}

fn binding(text: OsString) -> Result<(String, OsString), &'static str> {
    let mut parts = text.as_encoded_bytes().splitn(2, |&byte| byte == b'=');
    match (parts.next().and_then(|name| str::from_utf8(name).ok()).map(str::trim), parts.next()) {
        (Some(name), Some(value @ [_, ..])) if formula::is_name(name) => {
            // SAFETY: the bytes of an `OsStr` may be split next to an ASCII character.
            Ok((name.into(), unsafe { OsStr::from_encoded_bytes_unchecked(value) }.into()))
        }
        _ => Err("expected NAME=FILE or NAME=NUMBER, such as x=data.npy, \
                  after the whole expression in quotes"),
    }
}

fn is_volume(path: &Path) -> bool {
    files::check_ending(path, &[".npy"]).is_err()
}

/// The order of most of the bytes, or C order where positions are counted.
fn common_order(sources: &[Source], formula: &Formula) -> Order {
    let bytes_in = |order| -> usize {
        let bytes = |(position, source): (usize, &Source)| match source {
            Source::File(array)
                if formula.uses(position)
                    && array.grid().shape().len() > 1
                    && array.grid().order() == order =>
            {
                array.grid().len() * array.stored_dtype().size()
            }
            _ => 0,
        };
        sources.iter().enumerate().map(bytes).sum()
    };
    let keep_c = formula.counts_positions() || bytes_in(Order::C) >= bytes_in(Order::Fortran);
    if keep_c { Order::C } else { Order::Fortran }
}

/// A volume's format has Fortran order, and `.npy` takes whichever the elements lie in.
fn order_for(result: &formula::Array, path: Option<&Path>) -> Result<Order> {
    let tensor = match &result.origin {
        _ if path.is_some_and(is_volume) => return Ok(Order::Fortran),
        Some(origin) => return Ok(origin.order),
        None => result.tensor(),
    };
    let axes = tensor.shape().unwrap_or_default().iter().zip(tensor.strides()?);
    let strides: Vec<_> =
        axes.filter(|&(&len, _)| len > 1).map(|(_, stride)| stride.abs()).collect();
    let ascend = strides.len() > 1 && strides.is_sorted_by(|a, b| 0 < *a && a < b);
    Ok(if ascend { Order::Fortran } else { Order::C })
}

/// Refuses a result that has outgrown both its sources and the memory, as a mistaken broadcast does.
/// Finding its range would take hours.
fn check_room(grid: &Grid, dtype: Dtype) -> Result<()> {
    const GIB: f64 = (1 << 30) as f64;
    let needed = (grid.len() * dtype.size()) as f64 / GIB;
    let memory = breakeven::limits::total_memory() as f64 / GIB;
    ensure!(
        needed <= memory.max(1.0),
        "the result, {dtype} of shape {:?}, needs {needed:.1} GiB, and the memory has {memory:.1} GiB; \
         reduce it, or check the shapes that were broadcast",
        grid.shape()
    );
    Ok(())
}

/// Refuses volumes whose voxels lie in different places, even if only their reductions meet.
fn check_one_grid<'a>(arrays: impl Iterator<Item = (&'a str, &'a Grid)>) -> Result<()> {
    let of_one_frame = |grid: &Grid| {
        let shape = &grid.shape()[..grid.shape().len().min(3)];
        Grid::new(shape, grid.order()).map(|frame| frame.with_geometry(grid.geometry().cloned()))
    };
    let mut volumes = arrays.filter(|(_, grid)| grid.geometry().is_some());
    let Some((first, grid)) = volumes.next() else { return Ok(()) };
    for (name, other) in volumes {
        (of_one_frame(grid)?.shared_with(&of_one_frame(other)?))
            .with_context(|| format!("`{first}` and `{name}` must share a grid"))?;
    }
    Ok(())
}

/// Picks the frame, and turns the volumes so that equal positions are equal indices.
fn align(sources: &mut [Source], frame: Option<usize>, formula: &Formula) -> Result<()> {
    let mut arrays: Vec<&mut Array> = (sources.iter_mut().enumerate())
        .filter_map(|(position, source)| formula.uses(position).then_some(source))
        .filter_map(
            |source| if let Source::File(array) = source { Some(&mut **array) } else { None },
        )
        .collect();
    // A mask of one frame goes with any frame of a series.
    let has_series = arrays.iter().any(|array| array.grid().frames() > 1);
    for array in arrays.iter_mut().filter(|array| array.grid().frames() > 1 || !has_series) {
        if let Some(frame) = frame {
            **array = array.frame(frame)?;
        }
    }
    files::align_with_first_volume(&mut arrays)
}

fn finish_scalar(engine: &Engine, scalar: &Tensor, path: Option<&Path>) -> Result<Outcome> {
    with_dtype!(scalar.dtype()?, T => {
        let value: T = engine.item(scalar)?;
        if let Some(path) = path {
            io::write(path, &Grid::new(&[], Order::C)?, &[value])?;
        }
        let json = json!({ "value": json::number(value), "dtype": T::NAME });
        Ok(Outcome { json, text: format!("{value:?}") })
    })
}

fn finish_array(
    engine: &Engine,
    array: &Tensor,
    grid: &Grid,
    path: Option<&Path>,
) -> Result<Outcome> {
    let (dtype, shape) = (array.dtype()?, grid.shape());
    let mut json = json!({ "shape": shape, "dtype": dtype.name() });
    let text = with_dtype!(dtype, T => {
        if let Some(path) = path {
            let mut file = io::Writer::<T>::create(path, grid)?;
            let in_order = if grid.order() == Order::C { array.clone() } else { array.t() };
            engine.store(file.as_mut_slice(), &in_order)?;
            file.finish()?;
            format!("written to {}", path.display())
        } else if grid.is_empty() || (shape.len() == 1 && grid.len() <= MAX_SHOWN) {
            let values: Vec<T> = engine.to_vec(array)?;
            json["values"] = values.iter().copied().map(json::number).collect();
            format!("{values:?}")
        } else {
            let (min, max) = (array.min(..), array.max(..));
            engine.evaluate(&[&min, &max])?;
            let (min, max): (T, T) = (engine.item(&min)?, engine.item(&max)?);
            (json["min"], json["max"]) = (json::number(min), json::number(max));
            format!("from {min:?} to {max:?}; add -o FILE to keep it")
        }
    });
    Ok(Outcome { json, text: format!("{dtype} of shape {shape:?}: {text}") })
}
