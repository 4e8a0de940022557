//! `breakeven eval`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use breakeven::volume::{AnyNumber, Array, Grid, Order};
use breakeven::{Element, Engine, Tensor, io, with_dtype};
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
    /// The expression, with NumPy's operators, such as 'sum(sin(x)**2)' or 'k*a + b'
    #[arg(value_name = "EXPR", allow_hyphen_values = true)]
    expression: String,
    /// What each name stands for
    #[arg(value_name = "NAME=FILE|NUMBER", value_parser = binding)]
    bindings: Vec<(String, String)>,
    /// Write the result to this .npy, .nii, .nii.gz or .nrrd file
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    selection: files::Selection,
    #[command(flatten)]
    compute: Compute,
}

enum Source {
    Number(AnyNumber),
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
        sources.push(match text.parse() {
            Ok(number) => Source::Number(number),
            Err(_) => Source::File(arguments.selection.all_frames().open(Path::new(text))?.into()),
        });
    }
    align(&mut sources, arguments.selection.frame, &formula)?;
    let variables = sources.iter().zip(&names).map(|(source, name)| match source {
        Source::Number(number) => Ok(Value::single(*number)),
        Source::File(array) => Value::array(array.values().into(), array.grid().clone(), name),
    });
    let variables = variables.collect::<Result<Vec<_>>>()?;
    let used = variables.iter().enumerate().filter(|&(position, _)| formula.uses(position));
    let layouts: Vec<_> = used.filter_map(|(_, value)| value.layout.as_ref()).collect();
    check_one_grid(layouts.iter().map(|layout| (&*layout.origin, &layout.grid)))?;

    let prepare = runner.preparer();
    // Where the size is known by now, the profile need not include the preparation.
    layouts.iter().try_for_each(|layout| prepare(layout.grid.len()))?;
    runner.run(|engine| {
        let value = formula.value(engine, &variables, prepare)?;
        match &value.layout {
            Some(layout) => finish_array(engine, &value.tensor(), &layout.grid, path),
            None => finish_scalar(engine, &value.tensor(), path),
        }
    })
}

fn binding(text: &str) -> Result<(String, String), String> {
    match text.split_once('=').map(|(name, value)| (name.trim(), value)) {
        Some((name, value)) if formula::is_name(name) && !value.is_empty() => {
            Ok((name.into(), value.into()))
        }
        _ => Err("expected NAME=FILE or NAME=NUMBER, such as x=data.npy, \
                  after the whole expression in quotes"
            .into()),
    }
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

/// Picks the frame, and puts all arrays in one order, so that equal positions are equal indices.
fn align(sources: &mut [Source], frame: Option<usize>, formula: &Formula) -> Result<()> {
    let mut arrays: Vec<&mut Array> = (sources.iter_mut().enumerate())
        .filter_map(|(position, source)| formula.uses(position).then_some(source))
        .filter_map(
            |source| if let Source::File(array) = source { Some(&mut **array) } else { None },
        )
        .collect();
    let axes = |array: &Array| array.grid().shape().len();
    // A mask of one frame goes with any frame of a series.
    let has_series = arrays.iter().any(|array| array.grid().frames() > 1);
    for array in arrays.iter_mut().filter(|array| array.grid().frames() > 1 || !has_series) {
        if let Some(frame) = frame {
            **array = array.frame(frame)?;
        }
    }
    files::align_with_first_volume(&mut arrays)?;
    let bytes_in = |order| -> usize {
        let ordered =
            arrays.iter().filter(|array| axes(array) > 1 && array.grid().order() == order);
        ordered.map(|array| array.grid().len() * array.stored_dtype().size()).sum()
    };
    let keep_c = formula.counts_positions() || bytes_in(Order::C) >= bytes_in(Order::Fortran);
    for array in arrays {
        *array = array.in_order(if keep_c { Order::C } else { Order::Fortran })?;
    }
    Ok(())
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
            engine.store(file.as_mut_slice(), array)?;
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
