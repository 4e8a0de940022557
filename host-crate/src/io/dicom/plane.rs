//! Where each frame of a file lies.

use std::io;

use dicom_core::Tag;

use super::attributes::*;
use super::dataset::{Dataset, name};
use super::groups::Groups;
use crate::io::error::refuse;
use crate::vector::{Vector, cross, difference, length, scaled, unit};

const AXIAL: [Vector; 2] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];

/// The group of the attributes by which nuclear medicine numbers its frames.
const NUCLEAR_MEDICINE: u16 = 0x0054;

/// What a file says of one frame's place, in LPS millimetres.
#[derive(Clone, Copy)]
pub struct Plane {
    /// Towards the next column, and the next row.
    pub directions: Option<[Vector; 2]>,
    pub spacing: Option<[f64; 2]>,
    /// The middle of the first pixel, before `depth` is added.
    pub origin: Option<Vector>,
    /// How far along the normal this frame lies from the origin that it shares with others.
    pub depth: f64,
    /// The step to the next slice, had there been one.
    pub thickness: Option<f64>,
    /// The stated step between slices, which may overlap or lie apart.
    pub between: Option<f64>,
}

impl Plane {
    /// The plane of each of a file's frames.
    pub fn of_frames(frames: &[Groups], warn: &mut impl FnMut(&str)) -> io::Result<Vec<Self>> {
        let mut planes = frames.iter().copied().map(Self::new).collect::<io::Result<Vec<_>>>()?;
        let is_enhanced = frames[0].group(PLANE_POSITION_SEQUENCE, &[IMAGE_POSITION_PATIENT]);
        if frames.len() > 1 && is_enhanced.is_none() {
            let depths = depths(frames, planes[0], warn)?;
            planes.iter_mut().zip(depths).for_each(|(plane, depth)| plane.depth = depth);
        }
        Ok(planes)
    }

    fn new(groups: Groups) -> io::Result<Self> {
        let holder = |group, tag| {
            let detector = || groups.group(DETECTOR_INFORMATION_SEQUENCE, &[tag]);
            let top = Some(groups.top).filter(|top| top.has(tag));
            groups.group(group, &[tag]).or(top).or_else(detector).unwrap_or(groups.top)
        };
        let cosines = holder(PLANE_ORIENTATION_SEQUENCE, IMAGE_ORIENTATION_PATIENT)
            .array(IMAGE_ORIENTATION_PATIENT)?;
        // Zeros stand for an orientation that is not known.
        let directions = cosines.filter(|cosines| *cosines != [0.0; 6]);
        let measure = |tag| groups.hint(PIXEL_MEASURES_SEQUENCE, tag).filter(|it| it.is_normal());
        let between = measure(SPACING_BETWEEN_SLICES).map(f64::abs);
        Ok(Self {
            directions: directions.map(|[a, b, c, x, y, z]| [[a, b, c], [x, y, z]].map(unit)),
            spacing: spacing(groups)?,
            origin: holder(PLANE_POSITION_SEQUENCE, IMAGE_POSITION_PATIENT)
                .array(IMAGE_POSITION_PATIENT)?,
            depth: 0.0,
            thickness: measure(SLICE_THICKNESS).filter(|&thickness| thickness > 0.0).or(between),
            between,
        })
    }

    /// The steps to the next column and to the next row.
    pub fn steps(&self) -> [Vector; 2] {
        let (directions, spacing) = (self.directions.unwrap_or(AXIAL), self.spacing);
        [0, 1].map(|axis| scaled(directions[axis], spacing.map_or(1.0, |spacing| spacing[axis])))
    }

    pub fn normal(&self) -> Vector {
        let [across, down] = self.directions.unwrap_or(AXIAL);
        unit(cross(across, down))
    }

    pub fn position(&self) -> Vector {
        difference(self.origin.unwrap_or_default(), scaled(self.normal(), -self.depth))
    }

    /// Whether the two have the same orientation and spacing, but for rounding to three decimals.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_near = |(a, b)| length(difference(a, b)) <= 1.5e-3 * length(a);
        self.steps().into_iter().zip(other.steps()).all(is_near)
    }
}

/// Millimetres between columns and between rows. The attributes give them the other way round.
fn spacing(groups: Groups) -> io::Result<Option<[f64; 2]>> {
    for (group, tag) in [
        (PIXEL_MEASURES_SEQUENCE, PIXEL_SPACING),
        (FRAME_PIXEL_DATA_PROPERTIES_SEQUENCE, IMAGER_PIXEL_SPACING),
        (PIXEL_MEASURES_SEQUENCE, IMAGE_PLANE_PIXEL_SPACING),
        (PIXEL_MEASURES_SEQUENCE, NOMINAL_SCANNED_PIXEL_SPACING),
    ] {
        let spacing = match groups.find(group, &[tag]).numbers(tag)?[..] {
            [] => continue,
            [both] => [both; 2],
            [between_rows, between_columns] => [between_columns, between_rows],
            ref more => refuse!("{} should be 2 numbers, not {}", name(tag), more.len()),
        };
        if !spacing.contains(&0.0) {
            return Ok(Some(spacing));
        }
    }
    Ok(None)
}

/// How far each frame of a classic multi-frame image lies from the first. Frames that follow each
/// other in time all lie at 0.
fn depths(frames: &[Groups], first: Plane, warn: &mut impl FnMut(&str)) -> io::Result<Vec<f64>> {
    let (top, count) = (frames[0].top, frames.len());
    let vector = |tag| match top.numbers(tag)? {
        numbers if numbers.is_empty() => Ok(None),
        numbers if numbers.len() >= count => Ok(Some(numbers)),
        numbers => refuse!("{} has {} numbers for {count} frames", name(tag), numbers.len()),
    };
    let from_first = |places: Vec<f64>, step: f64| {
        Ok(places.iter().map(|place| (place - places[0]) * step).collect())
    };
    // A dose's offsets begin either at 0 or at the first frame's z.
    for tag in [GRID_FRAME_OFFSET_VECTOR, SLICE_LOCATION_VECTOR] {
        if let Some(places) = vector(tag)? {
            return from_first(places, 1.0);
        }
    }
    let between = frames[0].hint(PIXEL_MEASURES_SEQUENCE, SPACING_BETWEEN_SLICES);
    let (between, slices) = (between.filter(|step| step.is_normal()), vector(SLICE_VECTOR)?);
    let is_in_time = |&tag: &Tag| match tag {
        FRAME_TIME | FRAME_TIME_VECTOR => between.is_none(),
        _ => tag.group() == NUCLEAR_MEDICINE,
    };
    if slices.is_none() && increments(top).iter().any(is_in_time) {
        return Ok(vec![0.0; count]);
    }
    let step = between.or(first.thickness);
    if step.is_none() && first.spacing.is_some() {
        warn(NO_SLICE_SPACING);
    }
    let slices = slices.unwrap_or_else(|| (0..count).map(|index| index as f64).collect());
    from_first(slices, step.unwrap_or(1.0))
}

pub const NO_SLICE_SPACING: &str = "does not say how far apart its slices are; 1 mm is assumed";

/// The attributes that say what changes from frame to frame.
fn increments(dataset: &Dataset) -> Vec<Tag> {
    let words = dataset.words(FRAME_INCREMENT_POINTER);
    words.as_chunks().0.iter().map(|&[group, element]| Tag(group, element)).collect()
}
