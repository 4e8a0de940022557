//! `breakeven histogram`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use breakeven::{Bins, Histogram, with_dtype};
use serde_json::{Value, json};

use crate::compute::Compute;
use crate::output::Output;
use crate::{Usage, count, json};

/// Columns of the longest bar.
const BAR: usize = 50;

#[derive(clap::Args)]
pub struct Arguments {
    /// An array, a volume or a DICOM folder
    file: PathBuf,
    /// How many bins of equal width
    #[arg(long, value_name = "N", value_parser = count::up_to::<{ Bins::MAX_COUNT as u64 }>)]
    bins: usize,
    /// The outer edges, which default to the least and the greatest value
    #[arg(long, num_args = 2, value_names = ["LO", "HI"], action = clap::ArgAction::Set)]
    range: Option<Vec<f64>>,
    /// Use this frame of a 4-D file, counted from 0
    #[arg(long, value_name = "K")]
    frame: Option<usize>,
    #[command(flatten)]
    compute: Compute,
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    let count = arguments.bins;
    let bins = match arguments.range.as_deref() {
        None => Bins::Even(count),
        Some(&[low, high]) if low <= high && low.is_finite() && high.is_finite() => {
            Bins::Between { count, low, high }
        }
        Some(_) => bail!(Usage("--range takes two finite numbers, the lower first".into())),
    };
    let mut runner = arguments.compute.start(output)?;
    let array = runner.open(&arguments.file, arguments.frame)?;
    runner.run(|engine| {
        let values = array.values();
        let Histogram { counts, edges, .. } =
            with_dtype!(values.dtype(), T => engine.histogram(values.typed::<T>()?, bins)?);
        // With millions of bins, the form that is not printed would cost more than the counting.
        Ok(if output.is_json() {
            let edges: Value = edges.into_iter().map(json::number).collect();
            (json!({ "counts": counts, "edges": edges }), String::new())
        } else {
            (json!({}), chart(&counts, &edges)?)
        })
    })
}

/// A line for each bin: its edges, its count and a bar.
fn chart(counts: &[u64], edges: &[f64]) -> Result<String> {
    let label = edge_format(edges);
    let (first, last) = (label(edges[0]), label(edges[counts.len()]));
    let most = counts.iter().copied().max().unwrap_or(0);
    let (width, digits) = (first.len().max(last.len()), most.to_string().len());
    let mut text = String::new();
    for (bin, &count) in counts.iter().enumerate() {
        let (low, high) = (label(edges[bin]), label(edges[bin + 1]));
        let close = if bin + 1 == counts.len() { ']' } else { ')' };
        let line = format!(
            "[{low:>width$}, {high:>width$}{close}  {count:>digits$}  {}",
            bar(count, most)
        );
        writeln!(text, "{}", line.trim_end())?;
    }
    Ok(text)
}

/// Writes edges with just the digits that tell each from the next.
fn edge_format(edges: &[f64]) -> impl Fn(f64) -> String {
    let magnitude = |number: f64| number.abs().log10().floor().clamp(-324.0, 308.0) as i32;
    let step = magnitude(edges[1] - edges[0]);
    let largest = magnitude(edges[0]).max(magnitude(edges[edges.len() - 1]));
    let whole = edges.iter().all(|edge| edge.fract() == 0.0);
    move |edge| match largest {
        -4..12 if whole => format!("{edge}"),
        -4..12 => format!("{edge:.*}", (1 - step).clamp(1, 20) as usize),
        _ => format!("{edge:.*e}", (largest - step + 1).clamp(1, 16) as usize),
    }
}

/// Rounds up, so that only an empty bin has no bar.
fn bar(count: u64, most: u64) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (count as f64 / most.max(1) as f64 * (8 * BAR) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
