//! Opening inputs, and checking the names of outputs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use breakeven::io;
use breakeven::volume::Array;

use crate::{Usage, output};

/// The endings of the array files that can be written.
pub const ARRAY_ENDINGS: &[&str] = &[".nii.gz", ".nii", ".nrrd", ".npy"];

/// The input of a command that takes one.
#[derive(clap::Args)]
pub struct Input {
    /// An array, a volume or a DICOM folder
    pub file: PathBuf,
    /// Use this frame of a 4-D file, counted from 0
    #[arg(long, value_name = "K")]
    pub frame: Option<usize>,
}

/// Refuses an output whose name has none of `endings`.
pub fn check_ending(path: &Path, endings: &[&str]) -> Result<()> {
    let name = path.to_string_lossy().to_ascii_lowercase();
    if !endings.iter().any(|ending| name.ends_with(ending)) {
        bail!(Usage(format!("the name {path:?} must end in one of {}", endings.join(", "))));
    }
    Ok(())
}

/// Reads a file, or one frame of it, and prints its warnings.
pub fn open(path: &Path, frame: Option<usize>) -> Result<Array> {
    read(path, frame).inspect(|array| warn(path, array))
}

/// As [`open`], but leaves the warnings to [`warn`].
pub fn read(path: &Path, frame: Option<usize>) -> Result<Array> {
    // SAFETY: copying would cost more than most jobs do. This program replaces files and never
    // writes into one, and the manual tells the user to leave inputs alone while a command runs.
    let array = unsafe { io::map(path) }?;
    let Some(frame) = frame else { return Ok(array) };
    array.frame(frame).with_context(|| path.display().to_string())
}

pub fn warn(path: &Path, array: &Array) {
    for warning in array.warnings() {
        output::warning(format_args!("{}: {warning}", path.display()));
    }
}
