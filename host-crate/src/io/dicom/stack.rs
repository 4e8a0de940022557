//! Putting the slices of a series on a grid.

use std::collections::HashSet;
use std::io;

use super::image::Image;
use super::moment::Moment;
use super::plane::{NO_SLICE_SPACING, Plane};
use super::slice::{Identity, Slice};
use crate::io::error::{bad, refuse};
use crate::vector::{Vector, difference, dot, length, scaled};
use crate::volume::{Geometry, Grid, Order};

/// How far a slice may lie from an even spacing, as a share of that spacing. Positions are decimal
/// text, and some scanners give few digits; a missing slice moves another by at least a quarter.
const UNEVENNESS_REFUSED: f64 = 0.1;
const UNEVENNESS_WARNED_OF: f64 = 0.01;

/// How far rounding to one decimal can move a slice against the two at the ends. Thin slices are
/// allowed this, up to twice the share above.
const ROUNDING_MM: f64 = 0.1;

/// Slices that are closer than this share of a voxel's shortest side lie at the same position.
const SAME_POSITION: f64 = 0.1;

pub struct Stack<'a> {
    pub grid: Grid,
    /// In the grid's order: by position, and then by frame.
    pub slices: Vec<Slice<'a>>,
    /// How many files only repeat others.
    pub copies: usize,
    pub warnings: Vec<String>,
}

impl<'a> Stack<'a> {
    /// `images` must not be empty.
    pub fn new(images: &[&'a Image]) -> io::Result<Self> {
        let slices = Slice::all_of(images);
        check_alike(&slices)?;
        let (plane, layout) = (slices[0].frame().plane, images[0].layout);
        let mut seen = HashSet::new();
        let stated = images.iter().flat_map(|image| &image.warnings);
        let mut warnings: Vec<_> =
            stated.filter(|&warning| seen.insert(warning)).cloned().collect();

        let mut positions = by_position(slices, plane);
        Identity::Uid.drop_copies(&mut positions)?;
        // Time points may share their instance numbers, and their slices of air are not copies.
        let even = is_even(&positions).then(|| positions.clone());
        Identity::InstanceNumber.drop_copies(&mut positions)?;
        if let Some(even) = even.filter(|_| !is_even(&positions)) {
            positions = even;
        }
        if plane.origin.is_none() {
            positions = in_numbered_order(positions, plane, &mut warnings)?;
        } else if !is_even(&positions) {
            Identity::Any.drop_copies(&mut positions)?;
        }
        let frames = count_frames(&positions, &mut warnings)?;

        let step = step_between(&positions, plane, &mut warnings)?;
        let geometry = geometry(plane, step, &positions[0], &mut warnings)?;
        let shape = [layout.columns, layout.rows, positions.len(), frames];
        let grid =
            Grid::new(&shape[..if frames > 1 { 4 } else { 3 }], Order::Fortran).map_err(bad)?;
        let slices: Vec<_> =
            (0..frames).flat_map(|frame| positions.iter().map(move |at| at[frame])).collect();
        let copies = images.len() - slices.iter().map(|it| it.file).collect::<HashSet<_>>().len();
        Ok(Self { grid: grid.with_geometry(geometry), slices, copies, warnings })
    }
}

fn check_alike(slices: &[Slice]) -> io::Result<()> {
    let size = |slice: &Slice| (slice.image.layout.columns, slice.image.layout.rows);
    let (first, plane) = (&slices[0], slices[0].frame().plane);
    for slice in &slices[1..] {
        let what = if size(slice) != size(first) {
            "size"
        } else if !plane.is_like(&slice.frame().plane) {
            "orientation or pixel spacing"
        } else if plane.origin.is_some() != slice.frame().plane.origin.is_some() {
            "whether they have an ImagePositionPatient"
        } else {
            continue;
        };
        refuse!("{first} and {slice} differ in {what}, so they are not one volume");
    }
    Ok(())
}

/// Whether every position has the same number of slices.
fn is_even(positions: &[Vec<Slice>]) -> bool {
    positions.iter().all(|slices| slices.len() == positions[0].len())
}

fn shortest_side(plane: Plane) -> f64 {
    plane.steps().map(length).into_iter().chain(plane.thickness).fold(f64::INFINITY, f64::min)
}

/// The slices at each position along the normal, each in the order of time.
fn by_position(mut slices: Vec<Slice>, plane: Plane) -> Vec<Vec<Slice>> {
    let (normal, tolerance) = (plane.normal(), SAME_POSITION * shortest_side(plane));
    let height = |slice: &Slice| dot(slice.position, normal);
    slices.sort_by(|a, b| height(a).total_cmp(&height(b)));
    let runs = slices.chunk_by(|a, b| height(b) - height(a) <= tolerance);
    let mut positions: Vec<_> = runs.map(<[_]>::to_vec).collect();
    positions.iter_mut().for_each(|slices| slices.sort_by(Slice::order));
    positions
}

/// Gives places to files that state none.
fn in_numbered_order<'a>(
    positions: Vec<Vec<Slice<'a>>>,
    plane: Plane,
    warnings: &mut Vec<String>,
) -> io::Result<Vec<Vec<Slice<'a>>>> {
    let mut slices = positions.concat();
    if slices.iter().all(|slice| slice.file == slices[0].file) {
        return Ok(positions);
    }
    if let Some(slice) = slices.iter().find(|slice| slice.image.frames.len() > 1) {
        let name = slice.image.source.file_name();
        refuse!("{name:?} has frames but no position, so it joins no other file; name one file");
    }
    let number = |slice: &Slice| slice.image.instance.unwrap_or(f64::INFINITY);
    slices.sort_by(|a, b| number(a).total_cmp(&number(b)).then(a.file.cmp(&b.file)));
    warnings
        .push("its images have no positions, and are stacked by InstanceNumber and name".into());
    if plane.thickness.is_none() && plane.spacing.is_some() {
        warnings.push(NO_SLICE_SPACING.into());
    }
    let step = scaled(plane.normal(), plane.between.or(plane.thickness).unwrap_or(1.0));
    let placed = |(index, slice)| vec![Slice { position: scaled(step, index as f64), ..slice }];
    Ok(slices.into_iter().enumerate().map(placed).collect())
}

/// How many slices lie at each position, once it is seen that they make whole frames.
fn count_frames(positions: &[Vec<Slice>], warnings: &mut Vec<String>) -> io::Result<usize> {
    let fullest = positions.iter().max_by_key(|slices| slices.len()).expect("there is a slice");
    let frames @ 2.. = fullest.len() else { return Ok(1) };
    for slices in positions {
        if let Some([a, b]) = slices.array_windows().find(|[a, b]| a.order(b).is_eq()) {
            refuse!(
                "{a} and {b} lie at the same position and differ, but no time or number tells \
                 which comes first; keep one"
            );
        }
    }
    let part = |slice: &Slice| slice.frame().moment.segment_and_echo;
    let is_whole = |slices: &&Vec<Slice>| slices.iter().map(part).eq(fullest.iter().map(part));
    if let Some(other) = positions.iter().find(|slices| !is_whole(slices)) {
        refuse!(
            "{} and {} lie at the same position, which has {frames} images, but that of {} has {} \
             that do not match them; add what is missing, or keep one time point, echo or segment",
            fullest[0],
            fullest[1],
            other[0],
            other.len()
        );
    }
    let contrast = |slice: &Slice| (part(slice), slice.frame().moment.weighting);
    let is_alike = |it: &Slice| {
        contrast(it) == contrast(&fullest[0]) && it.image.kind == fullest[0].image.kind
    };
    if !fullest.iter().all(is_alike) {
        warnings
            .push(format!("its {frames} frames differ in segment, echo, b-value or image type"));
    }
    Ok(frames)
}

/// The step from each position to the next. Under a tilted gantry it is not along the normal.
fn step_between(
    positions: &[Vec<Slice>],
    plane: Plane,
    warnings: &mut Vec<String>,
) -> io::Result<Vector> {
    let (first, last) = (positions[0][0], positions[positions.len() - 1][0]);
    let step = match positions.len() - 1 {
        0 => scaled(plane.normal(), plane.thickness.unwrap_or(1.0)),
        steps => scaled(difference(last.position, first.position), 1.0 / steps as f64),
    };
    let distances = positions.iter().enumerate().flat_map(|(index, slices)| {
        let from_first = move |slice: &Slice| difference(slice.position, first.position);
        slices
            .iter()
            .map(move |it| (length(difference(from_first(it), scaled(step, index as f64))), it))
    });
    let (off_grid, stray) = distances.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a slice");
    let allowed = UNEVENNESS_REFUSED * length(step);
    if off_grid > allowed.max(ROUNDING_MM).min(2.0 * allowed) {
        check_gaps(positions, plane.normal())?;
        refuse!(
            "{stray} lies {off_grid:.3} mm out of line with the other slices; resample the series"
        );
    }
    if off_grid > UNEVENNESS_WARNED_OF * length(step) {
        warnings.push(format!(
            "slices lie up to {off_grid:.3} mm off an even spacing, which is assumed"
        ));
    }
    Ok(step)
}

fn check_gaps(positions: &[Vec<Slice>], normal: Vector) -> io::Result<()> {
    let gap = |[a, b]: &[Vec<Slice>; 2]| dot(difference(b[0].position, a[0].position), normal);
    let least = positions.array_windows().map(gap).fold(f64::INFINITY, f64::min);
    let widest = positions.array_windows().max_by(|a, b| gap(a).total_cmp(&gap(b)));
    if let Some(pair @ [a, b]) =
        widest.filter(|pair| gap(pair) > least * (1.0 + UNEVENNESS_WARNED_OF))
    {
        let (a, b, most) = (a[0], b[0], gap(pair));
        let [from, to] = [a, b].map(|slice| dot(slice.position, normal));
        refuse!(
            "its slices are not evenly spaced: the gap between {a} and {b} is {most:.3} mm, from \
             {from:.3} to {to:.3} mm along their normal, and the smallest {least:.3} mm; add any \
             missing slices, or resample the series"
        );
    }
    Ok(())
}

/// The geometry of a stack whose first position holds `first`, if its files state any.
fn geometry(
    plane: Plane,
    step: Vector,
    first: &[Slice],
    warnings: &mut Vec<String>,
) -> io::Result<Option<Geometry>> {
    if plane.spacing.is_none() {
        if plane.origin.is_none() {
            return Ok(None);
        }
        warnings.push("states no pixel spacing; 1 mm is assumed".into());
    }
    let [across, down] = plane.steps();
    let Some(geometry) = Geometry::from_lps([across, down, step], first[0].position) else {
        refuse!("the orientation and spacing of its slices give voxels no volume");
    };
    let moments: Vec<_> = first.iter().map(|slice| slice.frame().moment).collect();
    let geometry = geometry.named(plane.directions.is_some() && plane.origin.is_some());
    Ok(Some(Geometry { frame_step: Moment::step(&moments), ..geometry }))
}
