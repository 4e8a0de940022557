//! A folder that holds one DICOM series.

mod elements;
mod slice;

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use dicom_dictionary_std::{tags, uids};
use elements::Elements;
use rayon::prelude::*;
use slice::{Layout, Slice};

use super::error::{bad, quoted, refuse};
use super::payload::Access;
use crate::Dtype;
use crate::memory::scratch::Buffer;
use crate::vector::{Vector, cross, difference, dot, length, unit};
use crate::volume::buffer::Bytes;
use crate::volume::geometry::scaled;
use crate::volume::{Array, Encoding, Geometry, Grid, Order};

/// How far a slice may lie from an even spacing, as a share of that spacing. Positions are decimal
/// text, and some scanners give few digits; a missing slice moves another by at least a quarter.
const UNEVENNESS_REFUSED: f64 = 0.1;
const UNEVENNESS_WARNED_OF: f64 = 0.01;

pub(super) fn read(folder: &Path, access: Access) -> io::Result<Array> {
    let files = dicom_files(folder, access)?;
    check_one_series(&files)?;
    let slice = |(name, elements): (String, _)| Slice::new(&name, &elements).map_err(naming(&name));
    let mut slices = files.into_iter().map(slice).collect::<io::Result<Vec<_>>>()?;
    check_alike(&slices)?;

    let [along_row, down_column] = slices[0].steps;
    let normal = unit(cross(along_row, down_column));
    slices.sort_by(|a, b| dot(a.position, normal).total_cmp(&dot(b.position, normal)));
    let (step, warning) = step_between(&slices, normal)?;
    let Some(geometry) = Geometry::from_lps([along_row, down_column, step], slices[0].position)
    else {
        refuse!("the orientation and spacing of its slices give voxels no volume");
    };

    let Layout { columns, rows, .. } = slices[0].layout;
    let grid = Grid::new(&[columns, rows, slices.len()], Order::Fortran).map_err(bad)?;
    let mut array = stack(&slices, grid.with_geometry(geometry))?;
    array.warnings.extend(warning);
    Ok(array)
}

fn naming(name: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{name:?}: {error}"))
}

/// The folder's DICOM files, by name. Notes, hidden files and the index are passed over.
fn dicom_files(folder: &Path, access: Access) -> io::Result<BTreeMap<String, Elements>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        let named_dicom = name.to_ascii_lowercase().ends_with(".dcm");
        if name.starts_with('.') || !(named_dicom || path.is_file()) {
            continue;
        }
        match access.open(&path).and_then(Elements::parse).map_err(naming(&name))? {
            Some(elements) if is_index(&elements) => {}
            Some(elements) => _ = files.insert(name, elements),
            None if named_dicom => refuse!("{name:?} lacks DICOM's signature, and may be damaged"),
            None => {}
        }
    }
    if files.is_empty() {
        refuse!("is a folder with no DICOM files directly in it; name the folder of one series");
    }
    Ok(files)
}

fn is_index(elements: &Elements) -> bool {
    let class = elements.text(tags::MEDIA_STORAGE_SOP_CLASS_UID);
    class.is_some_and(|class| class == uids::MEDIA_STORAGE_DIRECTORY_STORAGE)
}

fn check_one_series(files: &BTreeMap<String, Elements>) -> io::Result<()> {
    let mut series = BTreeMap::new();
    for (name, elements) in files {
        series.entry(elements.text(tags::SERIES_INSTANCE_UID).unwrap_or_default()).or_insert(name);
    }
    if series.len() > 1 {
        let examples =
            series.iter().take(5).map(|(uid, name)| format!("{} in {name:?}", quoted(uid)));
        let (count, examples) = (series.len(), examples.collect::<Vec<_>>().join(", "));
        refuse!("mixes {count} DICOM series ({examples}); give each its own folder");
    }
    Ok(())
}

fn check_alike(slices: &[Slice]) -> io::Result<()> {
    let first = &slices[0];
    for slice in &slices[1..] {
        let differs = |(&a, &b): (&Vector, &Vector)| length(difference(a, b)) > 1e-4 * length(a);
        let what = if slice.layout != first.layout {
            "size or pixel type"
        } else if first.steps.iter().zip(&slice.steps).any(differs) {
            "orientation or pixel spacing"
        } else {
            continue;
        };
        refuse!(
            "{:?} and {:?} differ in {what}, so they are not one volume",
            first.name,
            slice.name
        );
    }
    Ok(())
}

/// The step from each slice to the next, and perhaps a warning. Under a tilted gantry the step is
/// not along `normal`.
fn step_between(slices: &[Slice], normal: Vector) -> io::Result<(Vector, Option<String>)> {
    let (first, last) = match slices {
        [first, .., last] => (first, last),
        _ => return Ok((scaled(normal, slices[0].thickness), None)),
    };
    let step = scaled(difference(last.position, first.position), 1.0 / (slices.len() - 1) as f64);
    let gap = |pair: &[Slice]| dot(difference(pair[1].position, pair[0].position), normal);
    let mut pairs: Vec<_> = slices.windows(2).collect();
    pairs.sort_by(|a, b| gap(a).total_cmp(&gap(b)));
    let (closest, widest) = (pairs[0], pairs[pairs.len() - 1]);
    if gap(closest) <= UNEVENNESS_WARNED_OF * gap(widest).min(1.0) {
        let (a, b) = (&closest[0].name, &closest[1].name);
        refuse!("{a:?} and {b:?} lie at the same position; keep one time point, echo or copy");
    }

    let off_grid = slices.iter().enumerate().map(|(index, slice)| {
        length(difference(difference(slice.position, first.position), scaled(step, index as f64)))
    });
    let off_grid = off_grid.fold(0.0, f64::max);
    if off_grid > UNEVENNESS_REFUSED * length(step) {
        let (a, b, most, least) = (&widest[0].name, &widest[1].name, gap(widest), gap(closest));
        refuse!(
            "its slices are not evenly spaced: the gap between {a:?} and {b:?} is {most:.3} mm, and \
             the smallest {least:.3} mm; add any missing slices, or resample the series"
        );
    }
    let warning =
        format!("slices lie up to {off_grid:.3} mm off an even spacing, which is assumed");
    Ok((step, (off_grid > UNEVENNESS_WARNED_OF * length(step)).then_some(warning)))
}

/// Slices that share a rescale stay as stored. Otherwise each is scaled here, into `f64`.
fn stack(slices: &[Slice], grid: Grid) -> io::Result<Array> {
    let shared = slices.iter().all(|slice| slice.scale == slices[0].scale);
    let dtype = if shared { slices[0].layout.dtype } else { Dtype::F64 };
    let mut buffer = Buffer::zeroed(grid.len() * dtype.size())?;
    let slice_bytes = buffer.len() / slices.len();
    buffer.par_chunks_mut(slice_bytes).zip(slices).for_each(|(to, slice)| match dtype.size() {
        1 => slice.copy_to(to, |stored| (stored as u8).to_ne_bytes()),
        2 => slice.copy_to(to, |stored| (stored as u16).to_ne_bytes()),
        4 => slice.copy_to(to, |stored| (stored as u32).to_ne_bytes()),
        _ => {
            let (slope, intercept) = slice.scale.map_or((1.0, 0.0), |by| (by.slope, by.intercept));
            slice.copy_to(to, |stored| (stored as f64 * slope + intercept).to_ne_bytes());
        }
    });
    let mut array = Array::from_bytes(grid, Bytes::new(buffer), Encoding::native(dtype));
    array.scale = slices[0].scale.filter(|_| shared);
    Ok(array)
}
