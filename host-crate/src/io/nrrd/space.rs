//! The fields of an NRRD header that place its voxels.

use std::array::from_fn;
use std::io;

use crate::io::error::{bad, quoted, refuse};
use crate::io::text::{self, Fields};
use crate::mesh::vector::{Vector, cross, unit};
use crate::volume::geometry::swap_lps_and_ras;
use crate::volume::{Array, Geometry, Grid, Order};

pub struct Space {
    geometry: Geometry,
    /// The file's axes that are space: three at most, and not always its first.
    axes: Vec<usize>,
}

impl Space {
    /// `array` with this geometry, and its spatial axes first.
    pub fn apply(self, array: &Array) -> io::Result<Array> {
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

pub fn parse(fields: &Fields, axis_count: usize) -> io::Result<Option<Space>> {
    let Some(directions) = vectors(fields, "space directions", axis_count)? else {
        return parse_spacings(fields, axis_count);
    };
    let (axes, steps): (Vec<_>, Vec<_>) = directions
        .into_iter()
        .enumerate()
        .filter_map(|(axis, step)| Some((axis, step?)))
        .take(3)
        .unzip();
    let origin =
        vectors(fields, "space origin", 1)?.and_then(|origin| origin[0]).unwrap_or_default();

    let (to_lps, anatomical) = signs(fields.get("space"))?;
    let units = units(fields, "space units", &[0, 1, 2])?;
    let convert = |vector: Vector| from_fn(|axis| vector[axis] * to_lps[axis] * units[axis]);
    // Axes that the file lacks are a millimetre long, and at right angles to the others.
    let normal = |a, b| unit(cross(a, b));
    let steps = match steps.into_iter().map(convert).collect::<Vec<_>>()[..] {
        [] => return Ok(None),
        [i] => {
            let j = normal(if i[..2] == [0.0; 2] { [0.0, 1.0, 0.0] } else { [0.0, 0.0, 1.0] }, i);
            [i, j, normal(i, j)]
        }
        [i, j] => [i, j, normal(i, j)],
        [i, j, k, ..] => [i, j, k],
    };
    match Geometry::from_lps(steps, convert(origin)) {
        Some(geometry) => Ok(Some(Space { geometry: geometry.named(anatomical), axes })),
        None => refuse!("its `space directions` and `space origin` give voxels no volume"),
    }
}

/// The older way, which knows no orientation. An axis that is not space has a spacing of NaN.
fn parse_spacings(fields: &Fields, axis_count: usize) -> io::Result<Option<Space>> {
    let spacings = fields.numbers::<f64>("spacings", axis_count)?.unwrap_or_default();
    let kinds: Vec<_> =
        fields.get("kinds").unwrap_or_default().split_whitespace().take(axis_count).collect();
    let is_time =
        |axis: usize| kinds.get(axis).is_some_and(|kind| kind.eq_ignore_ascii_case("time"));
    let is_space = |&axis: &usize| !spacings[axis].is_nan() && !is_time(axis);
    let axes: Vec<_> = (0..spacings.len()).filter(is_space).take(3).collect();
    if axes.is_empty() {
        return Ok(None);
    }
    let units = units(fields, "units", &axes)?;
    let spacing = from_fn(|n| axes.get(n).map_or(1.0, |&axis| spacings[axis] * units[n]));
    match Geometry::from_spacing(spacing) {
        Some(geometry) => Ok(Some(Space { geometry, axes })),
        None => refuse!("its `spacings` give voxels no volume"),
    }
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
        let word = fields.get(name).and_then(|words| words.split_whitespace().nth(place));
        *factor = text::millimetres_per(word.unwrap_or_default().trim_matches('"'))?;
    }
    Ok(factors)
}

/// The first three components of each vector in a field such as `none (1,0,0) (0,1,0)`.
fn vectors(fields: &Fields, name: &str, count: usize) -> io::Result<Option<Vec<Option<Vector>>>> {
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

/// The lines that give `geometry` to an array with `axis_count` axes.
pub fn fields(geometry: &Geometry, axis_count: usize) -> String {
    let per_axis = |spatial: &dyn Fn(usize) -> String, other: &str| {
        let word = |axis| if axis < 3 { spatial(axis) } else { other.to_owned() };
        (0..axis_count).map(word).collect::<Vec<_>>().join(" ")
    };
    let kinds = per_axis(&|_| "domain".to_owned(), "list");
    if geometry.is_only_spacing() {
        let spacings = per_axis(&|axis| geometry.spacing()[axis].to_string(), "nan");
        return format!("kinds: {kinds}\nspacings: {spacings}\n");
    }
    let flat = axis_count == 2
        && geometry.origin[2] == 0.0
        && geometry.steps[..2].iter().all(|step| step[2] == 0.0);
    let (space, components) = match (geometry.anatomical, flat) {
        (true, _) => ("space: left-posterior-superior", 3),
        (false, true) => ("space dimension: 2", 2),
        (false, false) => ("space dimension: 3", 3),
    };
    let vector = |ras: Vector| {
        let lps = swap_lps_and_ras(ras).map(|x| (x + 0.0).to_string());
        format!("({})", lps[..components].join(","))
    };
    let directions = per_axis(&|axis| vector(geometry.steps[axis]), "none");
    let origin = vector(geometry.origin);
    format!("{space}\nspace directions: {directions}\nspace origin: {origin}\nkinds: {kinds}\n")
}
