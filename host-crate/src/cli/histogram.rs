//! `breakeven histogram`.

use std::fmt::{self, Display};

use anyhow::{Result, bail};
use breakeven::{Bins, Histogram, with_dtype};
use serde::{Serialize, Serializer};

use crate::compute::Compute;
use crate::files::Input;
use crate::output::Output;
use crate::{Usage, count, json};

/// Columns of the longest bar.
const BAR: usize = 50;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// How many bins of equal width
    #[arg(long, value_name = "N", value_parser = count::up_to::<{ Bins::MAX_COUNT as u64 }>)]
    bins: usize,
    /// The outer edges, which default to the least and the greatest value
    #[arg(long, num_args = 2, value_names = ["LO", "HI"], action = clap::ArgAction::Set)]
    range: Option<Vec<f64>>,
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
    let runner = arguments.compute.start(output)?;
    let array = runner.open(&arguments.input)?;
    runner.run(|engine| {
        let values = array.values();
        let Histogram { counts, edges, .. } =
            with_dtype!(values.dtype(), T => engine.histogram(values.typed::<T>()?, bins)?);
        Ok(Counted { counts, edges })
    })
}

/// The result. With millions of bins its text is far larger than it is, and so is never stored.
#[derive(Serialize)]
struct Counted {
    counts: Vec<u64>,
    #[serde(serialize_with = "numbers")]
    edges: Vec<f64>,
}

fn numbers<S: Serializer>(numbers: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(numbers.iter().copied().map(json::number))
}

/// A line for each bin: its edges, its count and a bar.
impl Display for Counted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { counts, edges } = self;
        let label = edge_format(edges);
        let mut low = label(edges[0]);
        let most = counts.iter().copied().max().unwrap_or(0);
        let (width, digits) =
            (low.len().max(label(edges[counts.len()]).len()), most.to_string().len());
        for (bin, &count) in counts.iter().enumerate() {
            let high = label(edges[bin + 1]);
            let (close, end) = if bin + 1 == counts.len() { (']', "") } else { (')', "\n") };
            write!(formatter, "[{low:>width$}, {high:>width$}{close}  {count:>digits$}")?;
            if count > 0 {
                write!(formatter, "  {}", bar(count, most))?;
            }
            formatter.write_str(end)?;
            low = high;
        }
        Ok(())
    }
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
    let eighths = (count as f64 / most as f64 * (8 * BAR) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
