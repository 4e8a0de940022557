//! `breakeven report`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use breakeven::bench::Results;
use breakeven::{io, report};

use crate::output::{self, Output};

/// Tens of thousands of measurements.
const MOST_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// What `bench --json` or `sweep --json` printed
    #[arg(value_name = "RESULTS.jsonl")]
    results: PathBuf,
    /// A later run, to show what changed beyond the noise
    #[arg(value_name = "LATER.jsonl", conflicts_with_all = ["html", "svg"])]
    later: Option<PathBuf>,
    /// Show only this case
    #[arg(long)]
    case: Option<String>,
    /// Write the results as a web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the chart of the first case as a picture
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    let case = arguments.case.as_deref();
    let load = |path: &Path| read(path, case).with_context(|| path.display().to_string());
    let results = load(&arguments.results)?;

    if let Some(later) = arguments.later.as_deref().map(load).transpose()? {
        if !output.is_json() {
            return output::print(report::comparison(&results, &later));
        }
        let changes = report::changes(&results, &later);
        return changes.iter().try_for_each(|change| output.result(change, ""));
    }
    if let Some(path) = &arguments.svg {
        let first = &results.measurements[0].case.name;
        save(path, &report::svg(&results, first).context("no result of the case was right")?)?;
    }
    if let Some(path) = &arguments.html {
        save(path, &report::html(&results))?;
    }
    output::print(if output.is_json() { results.to_json_lines() } else { report::table(&results) })
}

/// The results in a file, or those of one `case`: at least one measurement.
fn read(path: &Path, case: Option<&str>) -> Result<Results> {
    use std::io::Read;
    let mut text = String::new();
    let length = fs::File::open(path)?.take(MOST_BYTES + 1).read_to_string(&mut text)?;
    ensure!(length as u64 <= MOST_BYTES, "saved results can be up to {} MiB", MOST_BYTES >> 20);
    let mut results = Results::from_json_lines(&text)?;
    if let Some(case) = case {
        results.measurements.retain(|each| each.case.name.eq_ignore_ascii_case(case));
        ensure!(!results.measurements.is_empty(), "it has no results of the case {case}");
    }
    Ok(results)
}

pub fn save(path: &Path, text: &str) -> Result<()> {
    Ok(io::write_atomically(path, |file| file.write_all(text.as_bytes()))?)
}
