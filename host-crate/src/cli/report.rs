//! `breakeven report`.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use breakeven::bench::Results;
use breakeven::{io, report};

use crate::Usage;
use crate::bench::survey;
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
    check_outputs([&arguments.html, &arguments.svg], Some(&arguments.results))?;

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
    output::print(match output.is_json() {
        true => results.to_json_lines(),
        false if survey::is_source_of(&results) => report::survey(&results),
        false => table(&results),
    })
}

/// The table, coloured if stdout is a terminal that wants colours.
pub fn table(results: &Results) -> String {
    if console::colors_enabled() { report::coloured_table(results) } else { report::table(results) }
}

/// The results in a file, or those of one `case`: at least one measurement.
fn read(path: &Path, case: Option<&str>) -> Result<Results> {
    let mut bytes = Vec::new();
    let length = fs::File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        length as u64 <= MOST_BYTES,
        "saved results can be up to {} MiB; split the file between lines",
        MOST_BYTES >> 20
    );
    // A byte order mark overrides the encoding: Windows PowerShell's `>` writes UTF-16.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "it is not text in UTF-8 or UTF-16; save it as UTF-8");
    let mut results = Results::from_json_lines(&text)?;
    if let Some(case) = case {
        results.measurements.retain(|each| each.case.name.eq_ignore_ascii_case(case));
        ensure!(!results.measurements.is_empty(), "it has no results of the case {case}");
    }
    Ok(results)
}

/// Refuses, before any work is done, outputs that cannot be written or that would replace each
/// other or the `input`.
pub fn check_outputs(outputs: [&Option<PathBuf>; 2], input: Option<&Path>) -> Result<()> {
    let resolve = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let mut taken: Vec<_> = input.map(resolve).into_iter().collect();
    for path in outputs.into_iter().flatten() {
        // A write that gives up leaves nothing behind.
        let mut opened = false;
        let rehearsal = io::write_atomically(path, |_| {
            opened = true;
            Err(ErrorKind::Interrupted.into())
        });
        if !opened {
            rehearsal?;
        }
        if taken.contains(&resolve(path)) {
            bail!(Usage(format!(
                "{} is named twice; give each output a file of its own",
                path.display()
            )));
        }
        taken.push(resolve(path));
    }
    Ok(())
}

pub fn save(path: &Path, text: &str) -> Result<()> {
    Ok(io::write_atomically(path, |file| file.write_all(text.as_bytes()))?)
}
