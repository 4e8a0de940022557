//! `breakeven surface`.

mod by_label;

use std::path::Path;

use anyhow::{Result, bail};
use breakeven::mesh::{Mesh, Space};
use breakeven::volume::{Affine, Array, Grid};
use breakeven::{Dtype, Engine, Isosurface, Placement, Tensor};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use serde_json::json;

use crate::batch::{Batch, Item};
use crate::cleaning::Cleanup;
use crate::compute::{Compute, Outcome};
use crate::output::Output;
use crate::{Usage, count, info};

const MESH_ENDINGS: &[&str] = &[".stl", ".ply", ".obj"];

#[derive(clap::Args)]
pub struct Arguments {
    /// The value on the surface; values from L up are inside
    #[arg(long, value_name = "L", required_unless_present = "labels")]
    level: Option<f64>,
    /// Make a mesh of each label above 0 instead; `-o organs.stl` gives organs-1.stl and so on
    #[arg(long, conflicts_with = "level")]
    labels: bool,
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
    steps: Cleanup,
    #[command(flatten)]
    compute: Compute,
}

fn space() -> impl TypedValueParser<Value = Space> {
    PossibleValuesParser::new(["lps", "ras"])
        .map(|name| if name.eq_ignore_ascii_case("ras") { Space::Ras } else { Space::Lps })
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    if let Some(level) = arguments.level.filter(|level| !level.is_finite()) {
        bail!(Usage(format!("--level takes a finite number, not {level}")));
    }
    let mut runner = arguments.compute.start_for_images(output, arguments.steps.are_any())?;
    arguments.batch.run(&mut runner, MESH_ENDINGS, |engine, item| {
        item.check_one_frame()?;
        // Doing this here lets go of the file's own pages before the work begins.
        item.array = item.array.decoded()?;
        item.warnings.extend(arguments.steps.caveat(item.array.grid()));
        match arguments.level {
            Some(level) => arguments.extract(engine, item, level).map(|outcome| vec![outcome]),
            None => arguments.extract_each(engine, item),
        }
    })
}

impl Arguments {
    fn extract(&self, engine: &Engine, item: &mut Item, level: f64) -> Result<Outcome> {
        let (array, grid) = (&item.array, item.array.grid());
        item.progress.step("extracting the surface");
        let (mesh, cause) = match self.steps.are_any() {
            true => {
                let field = array.blurred(self.steps.blur.unwrap_or(0.0));
                self.cleaned_surface(engine, &field, level, grid.voxels()?.affine, grid)?
            }
            false => (engine.surface(Isosurface::of(array, level)?.closed(self.closed))?, None),
        };
        let (mesh, warning) =
            self.finished(mesh, item.output.as_deref(), |step| item.progress.step(step))?;
        if let Some(path) = &item.preview {
            mesh.try_preview()?.write_png(path)?;
        }
        item.warnings.extend(warning);
        if mesh.triangles().is_empty() {
            let cause =
                cause.map_or_else(|| self.why_empty(array, level), |cause| Ok(cause.into()))?;
            item.warnings.push(format!("no surface, as {cause}"));
        }
        Ok(self.described(&mesh, grid))
    }

    /// The surface of blurred values on a part of `grid` after the other steps, and which of those left nothing, if one did.
    fn cleaned_surface(
        &self,
        engine: &Engine,
        field: &Tensor<'_>,
        level: f64,
        affine: Affine,
        grid: &Grid,
    ) -> Result<(Mesh, Option<&'static str>)> {
        let surface =
            field.isosurface_of_mask(level, &self.steps.clean(&field.ge(level), grid)?)?;
        let mesh = engine.surface(surface.affine(affine).closed(self.closed))?;
        let cause = if mesh.triangles().is_empty() {
            self.steps.cause_of_emptiness(engine, &field.ge(level), grid)?
        } else {
            None
        };
        Ok((mesh, cause))
    }

    /// Smooths, decimates and writes a mesh, and tells `begin` of each step. It also gives any warning.
    fn finished(
        &self,
        mut mesh: Mesh,
        path: Option<&Path>,
        begin: impl Fn(String),
    ) -> Result<(Mesh, Option<String>)> {
        let mut warning = None;
        if let Some(steps) = self.smooth {
            begin(format!("smoothing {} triangles", mesh.triangles().len()));
            mesh = mesh.smoothed(steps.into());
        }
        if let Some(most) = self.triangles {
            begin(format!("decimating {} triangles", mesh.triangles().len()));
            let (coarse, volume) = rayon::join(|| mesh.decimated(most), || mesh.volume());
            (warning, mesh) = (shortcomings(&coarse, most, volume), coarse);
        }
        if let Some(path) = path {
            begin("writing".into());
            mesh.write(path, self.space)?;
        }
        Ok((mesh, warning))
    }

    fn described(&self, mesh: &Mesh, grid: &Grid) -> Outcome {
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
        Outcome { json, text }
    }

    fn why_empty(&self, array: &Array, level: f64) -> Result<String> {
        if !self.closed && array.grid().shape().iter().filter(|&&len| len > 1).count() < 3 {
            return Ok(
                "the volume extends along fewer than three axes; --closed gives it a thickness"
                    .into(),
            );
        }
        let figures = info::figures(&Engine::new().on(Placement::Cpu), array)?;
        let (min, max) = (&figures["min"], &figures["max"]);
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
        } else if self.steps.are_any()
            && min.as_f64() < Some(compared)
            && max.as_f64() >= Some(compared)
        {
            format!("the blur or the cleaning leaves every voxel on one side of {level}")
        } else {
            format!("no values lie on both sides of {level}; they run from {min} to {max}")
        })
    }
}

/// What is wrong with a mesh that was decimated to at `most` so many triangles, and had this volume.
fn shortcomings(mesh: &Mesh, most: usize, volume: Option<f64>) -> Option<String> {
    const NOTABLE_PERCENT: f64 = 5.0;
    let triangles = mesh.triangles().len();
    let stop = (triangles > most).then(|| {
        format!("could not reach {most} triangles: at {triangles}, any further step would fold the mesh or change its shells or handles")
    });
    let change = mesh.volume().zip(volume).map(|(after, before)| 100.0 * (after / before - 1.0));
    let change = change.filter(|percent| percent.abs() > NOTABLE_PERCENT);
    let faults: Vec<_> = stop
        .into_iter()
        .chain(change.map(|percent| format!("decimation has changed the volume by {percent:+.0}%")))
        .collect();
    let remedy = match mesh.shells() {
        shells @ 2.. => format!(
            "its {shells} shells each need some, so try --largest --fill-holes, or more --triangles"
        ),
        _ => "allow more --triangles".into(),
    };
    (!faults.is_empty()).then(|| format!("{}; {remedy}", faults.join(", and ")))
}
