//! Results go to stdout and everything else to stderr. Unlike `println!`, nothing here panics
//! when the reader has gone.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};

use anyhow::{Context, Result};
use console::style;
use serde::Serialize;

/// Whoever read stdout has stopped, as `head` does. The program then ends quietly.
#[derive(Debug, thiserror::Error)]
#[error("stdout was closed")]
pub struct ClosedPipe;

/// The form in which the user asked for results.
#[derive(Clone, Copy)]
pub struct Output {
    json: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json }
    }

    pub fn is_json(self) -> bool {
        self.json
    }

    /// Prints one result: a line of JSON under `--json`, and otherwise the text.
    pub fn result(self, json: &impl Serialize, text: impl Display) -> Result<()> {
        if self.json { self::json(json) } else { print(text) }
    }
}

/// Prints text on stdout, ending in one newline.
pub fn print(text: impl Display) -> Result<()> {
    line(text.to_string().trim_end_matches('\n'))
}

/// Prints text on stdout as it is formatted, however long it is, and then a newline.
pub fn line(text: impl Display) -> Result<()> {
    write_line(|stdout| write!(stdout, "{text}"))
}

/// Prints a line of JSON on stdout.
pub fn json(value: &impl Serialize) -> Result<()> {
    write_line(|stdout| Ok(serde_json::to_writer(stdout, value)?))
}

fn write_line(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match write(&mut stdout).and_then(|()| writeln!(stdout)).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        written => written.context("cannot write to stdout"),
    }
}

/// Prints text on stderr, ending in one newline.
pub fn note(text: impl Display) {
    // There is nowhere left to report that stderr has failed.
    let _ = writeln!(io::stderr(), "{}", text.to_string().trim_end_matches('\n'));
}

pub fn warning(text: impl Display) {
    note(format_args!("{} {text}", style("warning:").for_stderr().yellow().bold()));
}

/// Prints an error with its chain of causes.
pub fn error(error: &anyhow::Error) {
    note(format_args!("{} {error:#}", style("error:").for_stderr().red().bold()));
}
