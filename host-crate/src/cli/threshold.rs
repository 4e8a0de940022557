//! `breakeven threshold`.

use anyhow::{Result, bail};
use breakeven::volume::{AnyNumber, Array, Threshold};
use breakeven::{Dtype, Engine, Job, Tensor, io};
use serde_json::{Value, json};

use crate::Usage;
use crate::batch::{Batch, Item};
use crate::cleaning::Cleanup;
use crate::compute::{Compute, Outcome};
use crate::files::ARRAY_ENDINGS;
use crate::json::number;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    range: Range,
    #[command(flatten)]
    batch: Batch,
    #[command(flatten)]
    steps: Cleanup,
    #[command(flatten)]
    compute: Compute,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Range {
    /// Keep the values strictly below T
    #[arg(long, value_name = "T")]
    below: Option<AnyNumber>,
    /// Keep the values strictly above T
    #[arg(long, value_name = "T")]
    above: Option<AnyNumber>,
    /// Keep the values from LO to HI, both included
    #[arg(long, num_args = 2, value_names = ["LO", "HI"], action = clap::ArgAction::Set)]
    between: Vec<AnyNumber>,
    /// Keep the values above the level that Otsu's method finds
    #[arg(long)]
    otsu: bool,
}

impl Range {
    /// The threshold, with its levels as JSON. `None` if each file is to find its own.
    fn threshold(&self) -> Result<Option<(Threshold, Value)>> {
        let mut levels = self.below.iter().chain(&self.above).chain(&self.between);
        if levels.any(|level| level.to_f64().is_nan()) {
            bail!(Usage("no value is above or below NaN; give a number".into()));
        }
        Ok(match self.between[..] {
            [low, high] if low.to_f64() > high.to_f64() => {
                bail!(Usage(format!("--between takes the lower level first: {high} {low}")))
            }
            [low, high] => Some((Threshold::Between(low, high), json!([exact(low), exact(high)]))),
            _ => self.below.map(below).or(self.above.map(above)),
        })
    }
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    let given = arguments.range.threshold()?;
    let steps = &arguments.steps;
    let mut runner = arguments.compute.start_for_images(output, steps.are_any())?;
    arguments.batch.run(&mut runner, ARRAY_ENDINGS, |engine, item| {
        if steps.are_any() {
            item.check_one_frame()?;
            item.progress.step("cleaning the mask");
        }
        let array = item.array.clone();
        let blurred = steps.blur.filter(|&blur| blur > 0.0).map(|blur| array.blurred(blur));
        let (threshold, levels) = match (given.clone(), &blurred) {
            (Some(given), _) => given,
            (_, Some(blurred)) => above(array.otsu_of(engine, blurred)?),
            _ => above(array.otsu(engine)?),
        };
        let count = match steps.are_any() {
            true => clean(
                engine,
                &threshold.mask_of(&blurred.unwrap_or_else(|| array.image())),
                steps,
                item,
            )?,
            false => apply(engine, threshold, item)?,
        };
        let grid = item.array.grid();
        let (total, millilitres) = (grid.len(), grid.millilitres(count));

        let share = 100.0 * count as f64 / total.max(1) as f64;
        let whose = if given.is_none() { ", Otsu's level" } else { "" };
        let volume = millilitres.map(|volume| format!(": {volume:.3} mL")).unwrap_or_default();
        let cleaned = if steps.are_any() { ", after cleaning" } else { "" };
        let text = format!(
            "{count} of {total} values ({share:.1}%) are {threshold}{whose}{cleaned}{volume}"
        );
        let json = json!({
            "threshold": levels, "count": count, "total": total, "volume_ml": millilitres,
        });
        Ok(vec![Outcome { json, text }])
    })
}

/// Counts the mask, and writes it in the same pass.
fn apply(engine: &Engine, threshold: Threshold, item: &mut Item) -> Result<u64> {
    let create = |path| io::Writer::<u8>::create(path, item.array.grid());
    let mut file = item.output.as_ref().map(create).transpose()?;

    let mask = threshold.mask(&item.array.values());
    let mut job = Job::new();
    let count = job.reduce(mask.count());
    let padding = item.array.is_padding().map(|padding| job.reduce((padding & &mask).count()));
    if let Some(file) = &mut file {
        job.store(file.as_mut_slice(), mask.cast::<u8>());
    }
    let answers = engine.run(job)?;
    let count = answers.get(count)?;
    if let Some(padding @ 1..) = padding.map(|padding| answers.get(padding)).transpose()? {
        item.warnings.push(of_padding(padding));
    }

    if let Some(path) = &item.preview {
        threshold.preview(&item.array)?.write_png(path)?;
    }
    file.map(io::Writer::finish).transpose()?;
    Ok(count)
}

/// Cleans a mask, and counts and writes what is left.
fn clean(engine: &Engine, mask: &Tensor<'_>, steps: &Cleanup, item: &mut Item) -> Result<u64> {
    let (array, grid) = (&item.array, item.array.grid());
    let mut file =
        item.output.as_ref().map(|path| io::Writer::<u8>::create(path, grid)).transpose()?;
    let cleaned = steps.clean(mask, grid)?.ravel();
    let padding = array
        .is_padding()
        .map_or(Tensor::scalar(false), |padding| Tensor::from(padding) & &cleaned);
    let counts = [&cleaned, &padding].map(|voxels| voxels.count_nonzero(..).cast(Dtype::U64));
    engine.evaluate(&[&cleaned, &counts[0], &counts[1]])?;
    let (count, padding) = (engine.item(&counts[0])?, engine.item(&counts[1])?);
    item.warnings
        .extend(steps.caveat(grid).into_iter().chain((padding > 0).then(|| of_padding(padding))));
    if count == 0 {
        let cause =
            steps.cause_of_emptiness(engine, mask, grid)?.unwrap_or("no value is in the range");
        item.warnings.push(format!("the mask is empty, as {cause}"));
    }

    item.progress.step("writing");
    let bytes = cleaned.cast(Dtype::U8);
    if let Some(path) = &item.preview {
        let mask = Array::filled::<u8>(grid.clone(), |voxels| engine.store(voxels, &bytes))?;
        array.preview(&mask, Threshold::Above(0.into()))?.write_png(path)?;
    }
    file.as_mut().map(|file| engine.store(file.as_mut_slice(), &bytes)).transpose()?;
    file.map(io::Writer::finish).transpose()?;
    Ok(count)
}

fn of_padding(count: u64) -> String {
    format!("{count} of the values kept are padding, outside the image")
}

fn below(level: AnyNumber) -> (Threshold, Value) {
    (Threshold::Below(level), exact(level))
}

fn above(level: AnyNumber) -> (Threshold, Value) {
    (Threshold::Above(level), exact(level))
}

fn exact(level: AnyNumber) -> Value {
    match level {
        AnyNumber::Integer(whole) if let Some(exact) = serde_json::Number::from_i128(whole) => {
            exact.into()
        }
        _ => number(level.to_f64()),
    }
}
