//! A mesh for each label of a label map. Each is made from the box round its label, so the time hardly depends on their number.

use std::path::{Path, PathBuf};

use anyhow::Result;
use breakeven::mesh::Mesh;
use breakeven::tensor::{Index, Slice};
use breakeven::volume::Voxels;
use breakeven::{Dtype, Engine, Tensor};
use serde_json::json;

use super::Arguments;
use crate::batch::Item;
use crate::compute::Outcome;
use crate::labels;

/// Halfway between outside a label and inside.
const LEVEL: f64 = 0.5;

impl Arguments {
    pub(super) fn extract_each(&self, engine: &Engine, item: &mut Item) -> Result<Vec<Outcome>> {
        let array = item.array.clone();
        let (map, voxels) = (array.image(), array.grid().voxels()?);
        item.progress.step("finding the labels");
        let labels = labels::found(engine, &map)?;
        let boxes = bounds(engine, &map, &labels)?;
        let (mut outcomes, mut meshes) = (Vec::new(), Vec::new());
        for (number, &label) in labels.iter().enumerate() {
            let name = format!("label {label}");
            item.progress.step(format!("{name} ({} of {})", number + 1, labels.len()));
            let (part, Voxels { affine, .. }) = self
                .cropped(voxels, boxes.each_ref().map(|it| it.each_ref().map(|ends| ends[number])));
            let field =
                voxels.blur(&map.index(part).eq(label), self.steps.blur.unwrap_or(0.0), Dtype::F32);
            let (mesh, cause) =
                self.cleaned_surface(engine, &field, LEVEL, affine, array.grid())?;
            let path = item.output.as_deref().map(|path| numbered(path, label));
            let (mesh, warning) = self.finished(mesh, path.as_deref(), |_| ())?;
            let Outcome { mut json, text } = self.described(&mesh, array.grid());
            let emptiness = mesh.triangles().is_empty().then(|| {
                format!(
                    "no surface, as {}",
                    cause.unwrap_or(
                        "it has no boundary within the volume, or the blur has removed it"
                    )
                )
            });
            item.warnings.extend(emptiness.or(warning).map(|warning| format!("{name}: {warning}")));
            (json["label"], json["output"]) =
                (json!(label), json!(path.as_deref().map(Path::to_string_lossy)));
            outcomes.push(Outcome { json, text: format!("{name}: {text}") });
            meshes.extend(item.preview.is_some().then_some(mesh));
        }
        if let Some(path) = &item.preview {
            Mesh::joined(&meshes)?.preview().write_png(path)?;
        }
        Ok(outcomes)
    }

    /// The part of the volume that holds these indices and all that the steps can make of them, and its place.
    fn cropped(&self, mut voxels: Voxels, ends: [[i64; 2]; 3]) -> ([Index<'static>; 3], Voxels) {
        let part = [0, 1, 2].map(|axis| {
            let margin = ((self.steps.reach() / voxels.spacing[axis]) as i64).min(1 << 60) + 2;
            let (start, stop) = ((ends[axis][0] - margin).max(0), ends[axis][1] + margin + 1);
            voxels.affine.iter_mut().for_each(|row| row[3] += row[axis] * start as f64);
            Index::Slice(Slice { start: Some(start), stop: Some(stop), step: 1 })
        });
        (part, voxels)
    }
}

/// For each axis, the first index and the last of each label.
fn bounds(engine: &Engine, map: &Tensor<'_>, labels: &[i64]) -> Result<[[Vec<i64>; 2]; 3]> {
    let shape = map.shape()?;
    let ends = [0, 1, 2].map(|axis| {
        let along = [0, 1, 2].map(|other| if other == axis { shape[axis] } else { 1 });
        let regions =
            Tensor::arange(shape[axis]).reshape(along).broadcast_to(shape).by_label(map, labels);
        [regions.min(), regions.max()]
    });
    engine.evaluate(&ends.as_flattened().iter().collect::<Vec<_>>())?;
    let mut bounds = <[[Vec<i64>; 2]; 3]>::default();
    for (bound, end) in bounds.as_flattened_mut().iter_mut().zip(ends.as_flattened()) {
        *bound = engine.to_vec(end)?;
    }
    Ok(bounds)
}

/// `organs-3.stl` for `organs.stl`.
fn numbered(path: &Path, label: i64) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{label}."));
    name.push(path.extension().unwrap_or_default());
    path.with_file_name(name)
}
