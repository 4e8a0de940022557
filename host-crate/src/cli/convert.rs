//! `breakeven convert`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use breakeven::image::Interpolation;
use breakeven::volume::{Array, Geometry, Grid, Scale};
use breakeven::{Dtype, Engine, Tensor, io, with_dtype};
use serde_json::json;

use crate::Usage;
use crate::compute::{Compute, Outcome};
use crate::files::{self, Input, Selection};
use crate::output::{self, Output};
use crate::progress::Indicator;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target"))]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// Write it to this file, in the format that its name ends in
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Resample it onto the grid of this volume
    #[arg(long, value_name = "FILE", group = "target")]
    like: Option<PathBuf>,
    /// Resample it to voxels of this size, or of three sizes such as 0.5,0.5,2
    #[arg(long, value_name = "MM", group = "target", value_parser = spacing)]
    spacing: Option<[f64; 3]>,
    /// Take the nearest voxel, as masks and labels need, and do not interpolate
    #[arg(long, requires = "target")]
    nearest: bool,
    #[command(flatten)]
    compute: Compute,
}

fn spacing(text: &str) -> Result<[f64; 3], &'static str> {
    let size =
        |part: &str| part.trim().parse().ok().filter(|size: &f64| size.is_finite() && *size > 0.0);
    match text.split([',', 'x']).map(size).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[all]) => Ok([all; 3]),
        Some(&[x, y, z]) => Ok([x, y, z]),
        _ => Err("it takes one positive number or three, such as 0.5 or 0.5,0.5,2"),
    }
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    files::check_ending(&arguments.output, files::ARRAY_ENDINGS)?;
    let runner = arguments.compute.start(output)?;
    let (array, path) = (runner.open(&arguments.input)?, &arguments.output);
    let target = arguments.target(array.grid())?;
    let grid = target.as_ref().unwrap_or(array.grid());
    if grid.geometry().is_some() && files::check_ending(path, &[".npy"]).is_ok() {
        output::warning(format_args!(
            "{}: the format keeps neither spacing nor position",
            path.display()
        ));
    }
    let interpolation =
        if arguments.nearest { Interpolation::Nearest } else { Interpolation::Linear };
    runner.run(|engine| {
        let progress = Indicator::new();
        progress.step(if target.is_some() { "resampling" } else { "converting" });
        let dtype = narrowest(engine, &array)?;
        with_dtype!(dtype, T => {
            let mut file = io::Writer::<T>::create(path, grid)?;
            if target.is_none() {
                engine.store(file.as_mut_slice(), &Tensor::from(array.values()).cast(dtype))?;
            } else {
                let frames = file.as_mut_slice().chunks_mut((grid.len() / grid.frames().max(1)).max(1));
                for (number, voxels) in frames.enumerate() {
                    let frame = array.frame(number)?;
                    let image = frame.image().cast(if dtype == Dtype::Bool { Dtype::U8 } else { dtype });
                    engine.store(voxels, &frame.grid().resample(&image, grid, interpolation).cast(dtype))?;
                }
            }
            progress.step("writing");
            file.finish()?;
        });
        let spacing = grid.geometry().map(Geometry::spacing);
        let shape = grid.shape().iter().map(usize::to_string).collect::<Vec<_>>().join(" × ");
        let text = format!("{shape} {dtype} written to {}", path.display());
        Ok(Outcome { json: json!({ "shape": grid.shape(), "dtype": dtype.name(), "spacing_mm": spacing }), text })
    })
}

impl Arguments {
    /// The grid of the output, if it is resampled.
    fn target(&self, source: &Grid) -> Result<Option<Grid>> {
        let (voxels, path) = match (&self.like, self.spacing) {
            (None, None) => return Ok(None),
            _ if source.geometry().is_none() => {
                bail!(Usage(format!(
                    "{} does not say where its voxels lie, so it cannot be resampled",
                    self.input.file.display()
                )))
            }
            (Some(like), _) => {
                (Selection { series: None, frame: None }.open(like)?.grid().clone(), like)
            }
            (_, Some(spacing)) => (source.with_spacing(spacing)?, &self.input.file),
        };
        voxels.with_frames_of(source).map(Some).with_context(|| path.display().to_string())
    }
}

/// The type of the output. Scaled integers whose values are all whole, as a CT's are, stay integers.
fn narrowest(engine: &Engine, array: &Array) -> Result<Dtype> {
    let is_whole =
        |Scale { slope, intercept, .. }| slope.fract() == 0.0 && intercept.fract() == 0.0;
    if !array.scale().is_some_and(is_whole)
        || array.stored_dtype().is_float()
        || array.grid().is_empty()
    {
        return Ok(array.dtype());
    }
    let values = Tensor::from(array.values());
    let greatest: f64 = engine.item(&values.maximum(-1.0 - &values).max(..))?;
    let types = [(Dtype::I16, f64::from(i16::MAX)), (Dtype::I32, f64::from(i32::MAX))];
    Ok(types
        .into_iter()
        .find(|&(_, limit)| greatest <= limit)
        .map_or(Dtype::F64, |(dtype, _)| dtype))
}
