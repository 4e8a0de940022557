//! `breakeven measure`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use breakeven::volume::{Array, Grid};
use breakeven::{Dtype, Element, Engine, Tensor, io, with_dtype};
use serde_json::{Value, json};

use crate::compute::{Compute, Outcome};
use crate::files::{self, Input, Selection};
use crate::json::number;
use crate::output::Output;
use crate::progress::Indicator;
use crate::{Usage, labels};

const COLUMNS: [&str; 7] = ["label", "count", "volume_ml", "mean", "std", "min", "max"];

type Row = [Value; COLUMNS.len()];

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// A label map or a mask on the same grid
    #[arg(long, value_name = "FILE")]
    labels: PathBuf,
    /// Write the rows to this CSV file
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    #[command(flatten)]
    compute: Compute,
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    arguments.output.iter().try_for_each(|path| files::check_ending(path, &[".csv"]))?;
    let runner = arguments.compute.start(output)?;
    let image = runner.open(&arguments.input)?;
    let mut map = Selection { series: None, frame: None }.open(&arguments.labels)?;
    if let Some(frame) = arguments.input.selection.frame.filter(|_| map.grid().frames() > 1) {
        map = map.frame(frame).with_context(|| arguments.labels.display().to_string())?;
    }
    if let frames @ 2.. = image.grid().frames().max(map.grid().frames()) {
        bail!(Usage(format!(
            "there are {frames} frames; choose one with --frame, 0 to {}",
            frames - 1
        )));
    }
    let map = map.aligned_with(image.grid())?.in_order(image.grid().order())?;
    let grid = image
        .grid()
        .shared_with(map.grid())
        .context("the labels do not fit the image (see `convert --like --nearest`)")?;
    runner.run_rows(|engine| {
        let progress = Indicator::new();
        progress.step("measuring");
        let rows = measure(engine, &image, &map, &grid)
            .with_context(|| arguments.labels.display().to_string())?;
        if let Some(path) = &arguments.output {
            write_csv(path, &rows)?;
            if !output.is_json() {
                let plural = if rows.len() == 1 { "" } else { "s" };
                return Ok(vec![Outcome {
                    json: json!({}),
                    text: format!("{} label{plural} written to {}", rows.len(), path.display()),
                }]);
            }
        }
        let outcome = |(text, row): (String, Row)| Outcome {
            json: COLUMNS.into_iter().zip(row).collect(),
            text,
        };
        Ok(table(&rows).into_iter().zip(rows).map(outcome).collect())
    })
}

fn measure(engine: &Engine, image: &Array, map: &Array, grid: &Grid) -> Result<Vec<Row>> {
    let (values, map) = (Tensor::from(image.values()), Tensor::from(map.values()));
    let labels = labels::found(engine, &map)?;
    let values = if image.dtype() == Dtype::Bool { values.cast(Dtype::U8) } else { values };
    let regions = values.by_label(&map, &labels);
    let (counts, means, deviations, greatest) =
        (regions.count(), regions.mean(), regions.std(), regions.max());
    // A NaN spreads to every figure.
    let least = greatest.is_nan().select(&greatest, regions.min());
    engine.evaluate(&[&counts, &means, &deviations, &least, &greatest])?;

    fn numbers<T: Element>(engine: &Engine, column: &Tensor<'_>) -> Result<Vec<Value>> {
        Ok(engine.to_vec::<T>(column)?.into_iter().map(number).collect())
    }
    let figures = [&means, &deviations, &least, &greatest]
        .map(|column| with_dtype!(column.dtype()?, T => numbers::<T>(engine, column)));
    let figures = figures.into_iter().collect::<Result<Vec<_>>>()?;
    let row = |(at, count): (usize, i64)| {
        let [mean, std, min, max] = [0, 1, 2, 3].map(|column| figures[column][at].clone());
        [
            json!(labels[at]),
            json!(count),
            json!(grid.millilitres(count as u64)),
            mean,
            std,
            min,
            max,
        ]
    };
    Ok(engine.to_vec(&counts)?.into_iter().enumerate().map(row).collect())
}

/// A line for each row, of which the first has the headings above it.
fn table(rows: &[Row]) -> Vec<String> {
    let cell = |value: &Value| match value.as_f64().filter(|_| value.is_f64()) {
        Some(float) if float == 0.0 || (0.01..1e9).contains(&float.abs()) => format!("{float:.3}"),
        Some(float) => format!("{float:.3e}"),
        None if value.is_null() => "-".into(),
        None => plain(value),
    };
    let cells: Vec<_> = [COLUMNS.map(String::from)]
        .into_iter()
        .chain(rows.iter().map(|row| row.each_ref().map(cell)))
        .collect();
    let widths: [usize; COLUMNS.len()] =
        std::array::from_fn(|column| cells.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; COLUMNS.len()]| {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:>width$}"))
            .collect::<Vec<_>>()
            .join("  ")
    };
    let mut lines: Vec<_> = cells[1..].iter().map(line).collect();
    lines[0] = format!("{}\n{}", line(&cells[0]), lines[0]);
    lines
}

/// A number with all of its digits, or nothing.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(name) => name.clone(),
        number => number.to_string(),
    }
}

fn write_csv(path: &Path, rows: &[Row]) -> Result<()> {
    Ok(io::write_atomically(path, |file| {
        writeln!(file, "{}", COLUMNS.join(","))?;
        rows.iter().try_for_each(|row| writeln!(file, "{}", row.each_ref().map(plain).join(",")))
    })?)
}
