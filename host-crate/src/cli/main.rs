//! The `breakeven` command.

mod batch;
mod bench;
mod cleaning;
mod compute;
mod convert;
mod count;
mod devices;
mod eval;
mod files;
mod formula;
mod histogram;
mod info;
mod json;
mod labels;
#[cfg(target_os = "linux")]
mod last_words;
mod measure;
mod output;
mod progress;
mod report;
mod series;
mod sort;
mod surface;
mod sweep;
mod threshold;

use std::any::TypeId;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand};

use output::{ClosedPipe, Output};

/// GPU array computing that counts the copies
///
/// With no command, runs `bench` on the five classic cases.
#[derive(Parser)]
#[command(name = "breakeven", version)]
struct CommandLine {
    /// Print results as JSON, and nothing else, on stdout
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Time the same job in several ways, phase by phase
    Bench(bench::Arguments),
    /// Find the size from which the GPU wins
    Sweep(sweep::Arguments),
    /// Time every algorithm on every type and kind of data, and list the worst
    Survey(bench::survey::Arguments),
    /// Show saved results again, or compare two runs
    Report(report::Arguments),
    /// List the GPUs and this machine's measured bandwidths
    Devices(devices::Arguments),
    /// List the series of a DICOM study
    Series(series::Arguments),
    /// Describe an array or a volume
    Info(info::Arguments),
    /// Evaluate a NumPy expression over files, as one planned program
    Eval(eval::Arguments),
    /// Count or mask the values below, above or between levels
    Threshold(threshold::Arguments),
    /// Count values in bins of equal width
    Histogram(histogram::Arguments),
    /// Sort values, or find the order that would
    Sort(sort::Arguments),
    /// Extract the surface at a level as a triangle mesh
    Surface(surface::Arguments),
    /// Measure an image under each label of a label map
    Measure(measure::Arguments),
    /// Write a volume in another format, or on another grid
    Convert(convert::Arguments),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// A mistake in the arguments that only the command itself can see. Exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    last_words::prepare();
    let matches = grammar().get_matches_from(with_default_command(std::env::args_os().collect()));
    let line = CommandLine::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // The commands use rayon themselves too.
    breakeven::limits::threads();
    match run(line.command, Output::new(line.json)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<ClosedPipe>() => ExitCode::SUCCESS,
        Err(error) => {
            output::error(&error);
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
}

fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Bench(arguments) => bench::run(arguments, output),
        Command::Sweep(arguments) => sweep::run(arguments, output),
        Command::Survey(arguments) => bench::survey::run(arguments, output),
        Command::Report(arguments) => report::run(arguments, output),
        Command::Devices(arguments) => devices::run(arguments, output),
        Command::Series(arguments) => series::run(arguments, output),
        Command::Info(arguments) => info::run(arguments, output),
        Command::Eval(arguments) => eval::run(arguments, output),
        Command::Threshold(arguments) => threshold::run(arguments, output),
        Command::Histogram(arguments) => histogram::run(arguments, output),
        Command::Sort(arguments) => sort::run(arguments, output),
        Command::Surface(arguments) => surface::run(arguments, output),
        Command::Measure(arguments) => measure::run(arguments, output),
        Command::Convert(arguments) => convert::run(arguments, output),
        Command::Completions { shell } => {
            // The generator panics on a closed pipe, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut grammar(), "breakeven", &mut script);
            output::print(String::from_utf8(script)?)
        }
    }
}

fn grammar() -> clap::Command {
    CommandLine::command().mut_subcommands(|command| command.mut_args(allow_negative_values))
}

/// Clap's own test for a negative number misses `-1e-3`, `-.5` and `-inf`.
fn allow_negative_values(argument: Arg) -> Arg {
    let takes_numbers = !argument.is_positional()
        && argument.get_action().takes_values()
        && argument.get_num_args().is_none_or(|count| count.max_values() < usize::MAX)
        && argument.get_value_parser().type_id() != TypeId::of::<PathBuf>();
    if takes_numbers { argument.allow_hyphen_values(true) } else { argument }
}

/// Inserts `bench` when there are only options, unless they ask about the program itself.
fn with_default_command(mut words: Vec<OsString>) -> Vec<OsString> {
    let mut given = words.iter().skip(1).map(|word| word.to_string_lossy());
    let only_options =
        given.clone().find(|word| word != "--json").is_none_or(|word| word.starts_with('-'));
    let has_purpose = given.any(|word| {
        Command::has_subcommand(&word) || matches!(&*word, "-h" | "--help" | "-V" | "--version")
    });
    if only_options && !has_purpose {
        words.insert(words.len().min(1), "bench".into());
    }
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_grammar_is_consistent() {
        super::grammar().debug_assert();
    }
}
