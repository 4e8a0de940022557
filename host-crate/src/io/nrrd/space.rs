//! The fields of an NRRD header that place its voxels.

use std::array::from_fn;
use std::io;

use crate::io::error::{bad, quoted, refuse};
use crate::io::text::{self, Fields};
use crate::vector::{Vector, cross, unit};
use crate::volume::geometry::{FrameStep, diagonal, swap_lps_and_ras};
use crate::volume::{Array, Geometry, Grid, Order};

/// Three components in space, and one in time that is 0 if the file has none.
type SpaceTime = [f64; 4];

pub struct Space {
    geometry: Option<Geometry>,
    /// The file's axes that are space: three at most, and not always its first.
    axes: Vec<usize>,
}

impl Space {
    /// `array` with this geometry, and its spatial axes first.
    pub fn apply(self, array: &Array) -> io::Result<Array> {
        if self.axes.is_empty() {
            return Ok(array.clone());
        }
        let (shape, strides) = (array.grid().shape(), array.grid().strides());
        let axis = |axis: usize| (shape[axis], strides[axis]);
        let mut axes: Vec<_> = self.axes.iter().copied().map(axis).collect();
        if axes.len() < shape.len() {
            axes.resize(3, (1, 0));
            axes.extend((0..shape.len()).filter(|axis| !self.axes.contains(axis)).map(axis));
        }
        let (shape, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        let grid = Grid::new(&shape, Order::Fortran).map_err(bad)?.with_geometry(self.geometry);
        array.view(grid, 0, &strides).map_err(bad)
    }
}

pub fn parse(fields: &Fields, shape: &[usize]) -> io::Result<Space> {
    let directions = vectors(fields, "space directions", shape.len())?;
    let spacings = spacings(fields, shape)?;
    let is_kind = |axis, kind: &str| word(fields, "kinds", axis).eq_ignore_ascii_case(kind);
    let may_be_space =
        |axis| ["", "domain", "space", "none", "???"].iter().any(|kind| is_kind(axis, kind));
    let has_step = |axis: usize| match &directions {
        Some(directions) => directions[axis].is_some(),
        None => !spacings[axis].is_nan(),
    };
    // Where some of these axes have a step, those that have none are not space after all.
    let mut axes: Vec<_> = (0..shape.len()).filter(|&axis| may_be_space(axis)).collect();
    let is_placed = axes.iter().any(|&axis| has_step(axis));
    axes.retain(|&axis| has_step(axis) || !is_placed);
    if axes.iter().filter(|&&axis| is_kind(axis, "space")).count() == 3 {
        axes.retain(|&axis| is_kind(axis, "space"));
    }
    axes.truncate(3);
    if !is_placed {
        return Ok(Space { geometry: None, axes });
    }

    let geometry = match &directions {
        Some(all) => from_directions(fields, axes.iter().filter_map(|&axis| all[axis]))?,
        None => from_spacings(fields, &spacings, &axes)?,
    };
    let frame_step = (0..shape.len()).find(|axis| !axes.contains(axis)).and_then(|axis| {
        match directions.as_ref().and_then(|all| all[axis]) {
            Some([.., time]) => FrameStep::stated(time, word(fields, "space units", 3)),
            None => FrameStep::stated(spacings[axis], word(fields, "units", axis)),
        }
    });
    Ok(Space { geometry: Some(Geometry { frame_step, ..geometry }), axes })
}

fn from_directions(
    fields: &Fields,
    steps: impl Iterator<Item = SpaceTime>,
) -> io::Result<Geometry> {
    let origin =
        vectors(fields, "space origin", 1)?.and_then(|origin| origin[0]).unwrap_or_default();
    let (to_lps, anatomical) = signs(fields.get("space"))?;
    let units = units(fields, "space units", &[0, 1, 2])?;
    let convert = |vector: SpaceTime| from_fn(|axis| vector[axis] * to_lps[axis] * units[axis]);
    // Axes that the file lacks are a millimetre long, and at right angles to the others.
    let normal = |a, b| unit(cross(a, b));
    let steps = match steps.map(convert).collect::<Vec<_>>()[..] {
        [] => diagonal([1.0; 3]),
        [i] => {
            let j = normal(if i[..2] == [0.0; 2] { [0.0, 1.0, 0.0] } else { [0.0, 0.0, 1.0] }, i);
            [i, j, normal(i, j)]
        }
        [i, j] => [i, j, normal(i, j)],
        [i, j, k, ..] => [i, j, k],
    };
    match Geometry::from_lps(steps, convert(origin)) {
        Some(geometry) => Ok(geometry.named(anatomical)),
        None => refuse!("its `space directions` and `space origin` give voxels no volume"),
    }
}

/// The older way, which knows no orientation.
fn from_spacings(fields: &Fields, spacings: &[f64], axes: &[usize]) -> io::Result<Geometry> {
    let (units, mins) =
        (units(fields, "units", axes)?, per_axis(fields, "axis mins", spacings.len())?);
    let (mut spacing, mut origin) = ([1.0; 3], [0.0; 3]);
    for (place, &axis) in axes.iter().enumerate() {
        spacing[place] = spacings[axis] * units[place];
        if !mins[axis].is_nan() {
            let margin = if is_on_nodes(fields, axis) { 0.0 } else { spacing[place] / 2.0 };
            origin[place] = mins[axis] * units[place] + margin;
        }
    }
    match Geometry::from_lps(diagonal(spacing), origin) {
        Some(geometry) => Ok(geometry.named(false)),
        None => refuse!("its `spacings` and `axis mins` give voxels no volume"),
    }
}

/// The step along each axis, as it is stated or follows from the axis's ends, and otherwise NaN.
fn spacings(fields: &Fields, shape: &[usize]) -> io::Result<Vec<f64>> {
    let numbers = |name| per_axis(fields, name, shape.len());
    let (stated, mins, maxs) = (numbers("spacings")?, numbers("axis mins")?, numbers("axis maxs")?);
    let spacing = |axis: usize| {
        let steps = shape[axis] - usize::from(is_on_nodes(fields, axis));
        let from_ends = (maxs[axis] - mins[axis]) / steps as f64;
        if stated[axis].is_nan() { from_ends } else { stated[axis] }
    };
    Ok((0..shape.len()).map(spacing).collect())
}

fn per_axis(fields: &Fields, name: &str, axis_count: usize) -> io::Result<Vec<f64>> {
    Ok(fields.numbers(name, axis_count)?.unwrap_or_else(|| vec![f64::NAN; axis_count]))
}

/// Whether the outer samples lie at an axis's ends, rather than half a step within them.
fn is_on_nodes(fields: &Fields, axis: usize) -> bool {
    ["centers", "centerings"]
        .iter()
        .any(|name| word(fields, name, axis).eq_ignore_ascii_case("node"))
}

/// The signs that turn the space's coordinates into LPS, and whether it is anatomical.
fn signs(space: Option<&str>) -> io::Result<(Vector, bool)> {
    let name = text::plain(space.unwrap_or_default()).replace(['-', '_'], "");
    Ok(match name.trim_end_matches("time") {
        "leftposteriorsuperior" | "lps" | "lpst" => ([1.0, 1.0, 1.0], true),
        "rightanteriorsuperior" | "ras" | "rast" => ([-1.0, -1.0, 1.0], true),
        "leftanteriorsuperior" | "las" | "last" => ([1.0, -1.0, 1.0], true),
        "" | "scannerxyz" | "3drighthanded" | "3dlefthanded" => ([1.0; 3], false),
        _ => refuse!("the space {} is not one of NRRD's", quoted(space.unwrap_or_default())),
    })
}

/// Millimetres in the units at `places` of a field such as `"mm" "mm" "mm"`.
fn units(fields: &Fields, name: &str, places: &[usize]) -> io::Result<Vector> {
    let mut factors = [1.0; 3];
    for (factor, &place) in factors.iter_mut().zip(places) {
        *factor = text::millimetres_per(word(fields, name, place))?;
    }
    Ok(factors)
}

/// The word at `place` in a field, without its quotes. It is empty if there is none.
fn word<'a>(fields: &'a Fields, name: &str, place: usize) -> &'a str {
    let word = fields.get(name).and_then(|words| words.split_whitespace().nth(place));
    word.unwrap_or_default().trim_matches('"')
}

/// The vectors in a field such as `none (1,0,0) (0,1,0)`.
fn vectors(
    fields: &Fields,
    name: &str,
    count: usize,
) -> io::Result<Option<Vec<Option<SpaceTime>>>> {
    let Some(value) = fields.get(name) else { return Ok(None) };
    let marked = text::plain(value).replace("none", "(nan)");
    let parse = |vector: &str| {
        let components: Vec<f64> = text::numbers(vector.strip_prefix('(')?.split(','))?;
        let vector = from_fn(|axis| components.get(axis).copied().unwrap_or_default());
        let is_none = components.iter().all(|component| component.is_nan());
        (components.len() <= 4).then_some((!is_none).then_some(vector))
    };
    match marked.split_terminator(')').take(count + 1).map(parse).collect::<Option<Vec<_>>>() {
        Some(vectors) if vectors.len() == count => Ok(Some(vectors)),
        _ => refuse!("`{name}` should be {count} vector(s) like (1,0,0), not {}", quoted(value)),
    }
}

/// How many axes to write for an array that has `axis_count`. ITK opens a file only if it has an
/// axis for each dimension of its space, so a slice that is placed in three gets a third.
pub fn axes_to_write(geometry: &Geometry, axis_count: usize) -> usize {
    let is_flat = axis_count == 2
        && !geometry.anatomical
        && geometry.origin[2] == 0.0
        && geometry.steps[..2].iter().all(|step| step[2] == 0.0);
    if is_flat || geometry.is_only_spacing() { axis_count } else { axis_count.max(3) }
}

/// The lines that give `geometry` to an array with [`axes_to_write`] axes.
pub fn fields(geometry: &Geometry, axis_count: usize) -> String {
    let list = |spatial: &dyn Fn(usize) -> String, fourth: &str, other: &str| {
        let word = |axis| match axis {
            0..3 => spatial(axis),
            3 => fourth.to_owned(),
            _ => other.to_owned(),
        };
        (0..axis_count).map(word).collect::<Vec<_>>().join(" ")
    };
    // ITK would count an axis of the kind `time` among those of the space.
    let mut lines = format!("kinds: {}\n", list(&|_| "domain".into(), "list", "list"));
    let (only_spacing, frame_step) =
        (geometry.is_only_spacing(), geometry.frame_step.filter(|_| axis_count > 3));
    if only_spacing || frame_step.is_some() {
        let spacing = |axis: usize| {
            if only_spacing { geometry.spacing()[axis].to_string() } else { "nan".into() }
        };
        let step = frame_step.map_or("nan".into(), |step| step.size.to_string());
        lines += &format!("spacings: {}\n", list(&spacing, &step, "nan"));
    }
    if let Some(step) = frame_step {
        let (unit, none) = (format!("{:?}", FrameStep::UNITS[step.unit]), "\"\"");
        lines += &format!("units: {}\n", list(&|_| none.into(), &unit, none));
    }
    if only_spacing {
        return lines;
    }
    let components = axis_count.min(3);
    let space = match geometry.anatomical {
        true => "space: left-posterior-superior".into(),
        false => format!("space dimension: {components}"),
    };
    let vector = |ras: Vector| {
        let lps = swap_lps_and_ras(ras).map(|x| (x + 0.0).to_string());
        format!("({})", lps[..components].join(","))
    };
    let directions = list(&|axis| vector(geometry.steps[axis]), "none", "none");
    let origin = vector(geometry.origin);
    format!("{space}\nspace directions: {directions}\nspace origin: {origin}\n{lines}")
}
