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
    /// An array, a volume, or a DICOM file, folder or zip
    pub file: PathBuf,
    #[command(flatten)]
    pub selection: Selection,
}

/// Which part of each input is wanted.
#[derive(clap::Args, Clone)]
pub struct Selection {
    /// Use this series of a DICOM study; `breakeven series` lists them
    #[arg(long, value_name = "NUMBER|UID")]
    pub series: Option<String>,
    /// Use this frame of a 4-D file, counted from 0
    #[arg(long, value_name = "K")]
    pub frame: Option<usize>,
}

impl Selection {
    /// Reads that part of a file, and prints its warnings.
    pub fn open(&self, path: &Path) -> Result<Array> {
        self.read(path).inspect(|array| warn(path, array))
    }

    /// As [`open`](Self::open), but leaves the warnings to [`warn`].
    pub fn read(&self, path: &Path) -> Result<Array> {
        // SAFETY: copying would cost more than most jobs do. This program replaces files and never
        // writes into one, and the manual tells the user to leave inputs alone while a command runs.
        let array = unsafe {
            match &self.series {
                Some(series) => io::map_series(path, series),
                None => io::map(path),
            }
        }?;
        let Some(frame) = self.frame else { return Ok(array) };
        array.frame(frame).with_context(|| path.display().to_string())
    }

    /// The same series, with all of its frames.
    pub fn all_frames(&self) -> Self {
        Self { frame: None, ..self.clone() }
    }
}

/// Indexes all of `arrays` as the first volume among them is indexed, where they hold its voxels.
pub fn align_with_first_volume(arrays: &mut [&mut Array]) -> Result<()> {
    let mut grids = arrays.iter().map(|array| array.grid());
    let Some(grid) = grids.find(|grid| grid.geometry().is_some()).cloned() else { return Ok(()) };
    for array in arrays {
        **array = array.aligned_with(&grid)?;
    }
    Ok(())
}

/// Refuses an output whose name has none of `endings`.
pub fn check_ending(path: &Path, endings: &[&str]) -> Result<()> {
    let name = path.to_string_lossy().to_ascii_lowercase();
    if !endings.iter().any(|ending| name.ends_with(ending)) {
        bail!(Usage(format!("the name {path:?} must end in one of {}", endings.join(", "))));
    }
    Ok(())
}

pub fn warn(path: &Path, array: &Array) {
    for warning in array.warnings() {
        output::warning(format_args!("{}: {warning}", path.display()));
    }
}
