//! `breakeven threshold`.

use anyhow::{Result, bail};
use breakeven::volume::{AnyNumber, Threshold};
use breakeven::{Engine, Job, io};
use serde_json::{Value, json};

use crate::Usage;
use crate::batch::{Batch, Item};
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
    let mut runner = arguments.compute.start(output)?;
    arguments.batch.run(&mut runner, ARRAY_ENDINGS, |engine, item| {
        let (threshold, levels) = match given.clone() {
            Some(given) => given,
            None => above(item.array.otsu(engine)?),
        };
        let count = apply(engine, threshold, item)?;
        let grid = item.array.grid();
        let (total, millilitres) = (grid.len(), grid.millilitres(count));

        let share = 100.0 * count as f64 / total.max(1) as f64;
        let whose = if given.is_none() { ", Otsu's level" } else { "" };
        let volume = millilitres.map(|volume| format!(": {volume:.3} mL")).unwrap_or_default();
        let text =
            format!("{count} of {total} values ({share:.1}%) are {threshold}{whose}{volume}");
        let json = json!({
            "threshold": levels, "count": count, "total": total, "volume_ml": millilitres,
        });
        Ok(Outcome { json, text })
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
        item.warning = Some(format!("{padding} of the values kept are padding, outside the image"));
    }

    if let Some(path) = &item.preview {
        threshold.preview(&item.array)?.write_png(path)?;
    }
    file.map(io::Writer::finish).transpose()?;
    Ok(count)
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
