//! `breakeven series`.

use std::path::PathBuf;

use anyhow::Result;
use breakeven::io::{self, Series};
use breakeven::volume::{Geometry, Grid};
use serde_json::{Value, json};

use crate::output::{self, Output};

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder, a zip, a DICOMDIR or one DICOM file
    path: PathBuf,
}

pub fn run(Arguments { path }: Arguments, output: Output) -> Result<()> {
    // SAFETY: as for every input; see `Selection::read`.
    let study = unsafe { io::map_study(&path) }?;
    for warning in &study.warnings {
        output::warning(format_args!("{}: {warning}", path.display()));
    }
    if !output.is_json() {
        return output::print(study);
    }
    study.series.iter().try_for_each(|series| output::json(&describe(series)))
}

fn describe(series: &Series) -> Value {
    let grid = series.grid.as_ref().ok();
    json!({
        "number": series.number,
        "uid": series.uid,
        "description": series.description,
        "modality": series.modality,
        "files": series.files,
        "shape": grid.map(Grid::shape),
        "spacing_mm": grid.and_then(Grid::geometry).map(Geometry::spacing),
        "problem": series.grid.as_ref().err(),
    })
}
