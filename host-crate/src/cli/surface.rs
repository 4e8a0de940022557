//! `breakeven surface`.

use anyhow::{Result, bail};
use breakeven::mesh::Space;
use breakeven::volume::Array;
use breakeven::{Dtype, Engine, Isosurface, Placement};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use serde_json::json;

use crate::batch::{Batch, Item};
use crate::compute::{Compute, Outcome};
use crate::output::Output;
use crate::{Usage, count, info};

const MESH_ENDINGS: &[&str] = &[".stl", ".ply", ".obj"];

#[derive(clap::Args)]
pub struct Arguments {
    /// The value on the surface; values from L up are inside
    #[arg(long, value_name = "L")]
    level: f64,
    /// Add a layer of the minimum value all round, so that the surface has no holes
    #[arg(long)]
    closed: bool,
    /// Smooth the mesh in so many steps, keeping its volume; 10 to 30 remove a scan's terraces
    #[arg(long, value_name = "STEPS", allow_negative_numbers = true, value_parser = value_parser!(u16).range(..=1000))]
    smooth: Option<u16>,
    /// Then decimate it to at most N triangles, keeping its shells and handles
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count::up_to::<{ 1 << 40 }>)]
    triangles: Option<usize>,
    /// The coordinates of the STL, PLY or OBJ file; 3D Slicer expects lps
    #[arg(long, default_value = "lps", ignore_case = true, value_parser = space())]
    space: Space,
    #[command(flatten)]
    batch: Batch,
    #[command(flatten)]
    compute: Compute,
}

fn space() -> impl TypedValueParser<Value = Space> {
    PossibleValuesParser::new(["lps", "ras"])
        .map(|name| if name.eq_ignore_ascii_case("ras") { Space::Ras } else { Space::Lps })
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    if !arguments.level.is_finite() {
        bail!(Usage(format!("--level takes a finite number, not {}", arguments.level)));
    }
    let mut runner = arguments.compute.start(output)?;
    arguments.batch.run(&mut runner, MESH_ENDINGS, |engine, item| arguments.extract(engine, item))
}

impl Arguments {
    fn extract(&self, engine: &Engine, item: &mut Item) -> Result<Outcome> {
        if let frames @ 2.. = item.array.grid().frames() {
            let last = frames - 1;
            bail!(Usage(format!(
                "there are {frames} frames; choose one with --frame, 0 to {last}"
            )));
        }
        // Doing this here lets go of the file's own pages before the work begins.
        item.array = item.array.decoded()?;
        let grid = item.array.grid();

        let mut mesh =
            engine.surface(Isosurface::of(&item.array, self.level)?.closed(self.closed))?;
        if let Some(steps) = self.smooth {
            mesh = mesh.smoothed(steps.into());
        }
        if let Some(most) = self.triangles {
            mesh = mesh.decimated(most);
        }
        if let Some(path) = &item.output {
            mesh.write(path, self.space)?;
        }
        if let Some(path) = &item.preview {
            mesh.preview().write_png(path)?;
        }

        let (vertices, triangles) = (mesh.vertices().len(), mesh.triangles().len());
        let (shells, (area, volume)) =
            rayon::join(|| mesh.shells(), || (mesh.area(), mesh.volume()));
        let has_millimetres = grid.millilitres(0).is_some();
        let millilitres = volume.filter(|_| has_millimetres).map(|volume| volume / 1000.0);
        let json = json!({
            "vertices": vertices, "triangles": triangles, "area_mm2": area,
            "watertight": volume.is_some(), "volume_ml": millilitres, "shells": shells,
        });
        let unit = if grid.geometry().is_some() { "mm²" } else { "square voxels" };
        let closure = match (millilitres, volume) {
            (Some(millilitres), _) => format!("watertight, enclosing {millilitres:.3} mL"),
            (None, Some(_)) => "watertight".into(),
            (None, None) => "open at the volume's edge (--closed caps it)".into(),
        };
        let text = match triangles {
            0 => "the surface is empty".into(),
            _ => format!("{vertices} vertices, {triangles} triangles, {area:.1} {unit}, {closure}"),
        };
        if triangles == 0 {
            item.warning = Some(format!("no surface, as {}", self.why_empty(&item.array)?));
        } else if let Some(most) = self.triangles.filter(|&most| triangles > most) {
            item.warning = Some(format!(
                "could not reach {most} triangles: the mesh needs {triangles} to keep its shells ({shells}) and handles"
            ));
        }
        Ok(Outcome { json, text })
    }

    fn why_empty(&self, array: &Array) -> Result<String> {
        if !self.closed && array.grid().shape().iter().filter(|&&len| len > 1).count() < 3 {
            return Ok(
                "the volume extends along fewer than three axes; --closed gives it a thickness"
                    .into(),
            );
        }
        let figures = info::figures(&Engine::new().on(Placement::Cpu), array)?;
        let (min, max, level) = (&figures["min"], &figures["max"], self.level);
        let compared = if array.dtype() == Dtype::F32 { (level as f32).into() } else { level };
        Ok(if min.is_null() {
            "the volume holds no numbers".into()
        } else if min == max {
            format!("every value is {min}")
        } else if min.as_f64() == Some(compared) {
            let half_step = max.as_f64().map_or(0.5, |max| (max - compared).min(1.0) / 2.0);
            format!(
                "the level equals the least value, so every voxel is inside; try --level {}",
                level + half_step
            )
        } else {
            format!("no values lie on both sides of {level}; they run from {min} to {max}")
        })
    }
}
