//! Where the voxels of a volume lie.

use std::array::from_fn;

use crate::vector::{Vector, cross, difference, dot, length, scaled};
use crate::{Error, Result};

/// A matrix, row by row, that takes the index `[i, j, k, 1]` to a position `[x, y, z, 1]`.
pub type Affine = [[f64; 4]; 4];

/// The map from a volume's first three indices to positions in millimetres.
///
/// Positions are RAS: x grows to the patient's right, y to the front and z to the head. The
/// coordinates of a file that names no anatomical space are taken as LPS, as ITK takes them.
///
/// ```
/// use breakeven::volume::{Geometry, Grid, Order};
///
/// let geometry = Geometry::new([
///     [0.5, 0.0, 0.0, -128.0],
///     [0.0, 0.5, 0.0, -128.0],
///     [0.0, 0.0, 2.0, 0.0],
///     [0.0, 0.0, 0.0, 1.0],
/// ])?;
/// assert_eq!(geometry.spacing(), [0.5, 0.5, 2.0]);
/// let grid = Grid::new(&[512, 512, 100], Order::Fortran)?.with_geometry(geometry);
/// assert_eq!(grid.millilitres(4000), Some(2.0));
/// # Ok::<(), breakeven::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Geometry {
    /// The step that each index makes.
    pub(crate) steps: [Vector; 3],
    pub(crate) origin: Vector,
    pub(crate) anatomical: bool,
    pub(crate) frame_step: Option<FrameStep>,
    /// What a NIfTI file said, so that a NIfTI output can say the same.
    pub(crate) forms: Option<Box<Forms>>,
}

/// The fields of a NIfTI header that place its voxels in space and time, in the file's own units.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Forms {
    /// The handedness of the qform, known as qfac, and then the step along each axis.
    pub pixdim: [f64; 8],
    pub units: i64,
    pub time_offset: f64,
    pub qform_code: i64,
    /// The last three components. The first follows from them.
    pub quaternion: Vector,
    pub qform_origin: Vector,
    pub sform_code: i64,
    pub sform_rows: [f64; 12],
}

/// The time, as a rule, from each frame to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FrameStep {
    pub size: f64,
    /// A place in [`Self::UNITS`].
    pub unit: usize,
}

impl FrameStep {
    /// In the order of NIfTI's codes. The first is for an unknown unit.
    pub const UNITS: [&str; 7] = ["", "s", "ms", "us", "Hz", "ppm", "rad/s"];

    /// `None` for the sizes by which files say that they have no step.
    pub fn stated(size: f64, unit: &str) -> Option<Self> {
        let unit = unit.replace("sec", "s").replace('µ', "u");
        let unit = Self::UNITS.iter().position(|known| known.eq_ignore_ascii_case(&unit));
        let step = Self { size, unit: unit.unwrap_or_default() };
        (size.is_normal() && step != Self { size: 1.0, unit: 0 }).then_some(step)
    }
}

impl Geometry {
    /// The geometry with this map from indices to RAS millimetres. Its last row is not read.
    ///
    /// # Errors
    /// If the matrix is not finite, or its voxels have no volume.
    pub fn new(affine: Affine) -> Result<Self> {
        let column = |column: usize| from_fn(|row| affine[row][column]);
        Self::from_ras(from_fn(column), column(3))
            .ok_or_else(|| Error::Invalid(format!("the affine {affine:?} gives voxels no volume")))
    }

    pub(crate) fn from_ras(steps: [Vector; 3], origin: Vector) -> Option<Self> {
        let geometry = Self { steps, origin, anatomical: true, frame_step: None, forms: None };
        let usable = geometry.voxel_mm3().is_normal() && origin.iter().all(|x| x.is_finite());
        usable.then_some(geometry)
    }

    pub(crate) fn from_lps(steps: [Vector; 3], origin: Vector) -> Option<Self> {
        Self::from_ras(steps.map(swap_lps_and_ras), swap_lps_and_ras(origin))
    }

    /// The geometry of a file that gives only the size of its voxels.
    pub(crate) fn from_spacing(spacing: Vector) -> Option<Self> {
        Self::from_lps(diagonal(spacing), [0.0; 3]).map(|geometry| geometry.named(false))
    }

    pub(crate) fn named(self, anatomical: bool) -> Self {
        Self { anatomical, ..self }
    }

    /// The map from indices to RAS millimetres.
    pub fn affine(&self) -> Affine {
        let [i, j, k] = self.steps;
        // Adding zero turns -0, which mirroring leaves behind, into 0.
        let row = |row: usize| [i[row], j[row], k[row], self.origin[row]].map(|x| x + 0.0);
        [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]]
    }

    /// The geometry of a part of the volume whose first voxel has the index `start`. Each of its axes runs
    /// along one of the volume's, by a step of so many voxels.
    ///
    /// ```
    /// # use breakeven::volume::Geometry;
    /// let whole = Geometry::new([[1., 0., 0., 5.], [0., 1., 0., 0.], [0., 0., 1., 0.], [0.; 4]])?;
    /// let part = whole.subsampled([10, 0, 0], [(0, -2), (1, 1), (2, 1)])?; // x[10::-2]
    /// assert_eq!(part.affine()[0], [-2.0, 0.0, 0.0, 15.0]);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the axes are not 0, 1 and 2 in some order, or a step is 0.
    pub fn subsampled(&self, start: [i64; 3], axes: [(usize, i64); 3]) -> Result<Self> {
        if (start, axes) == ([0; 3], [(0, 1), (1, 1), (2, 1)]) {
            return Ok(self.clone());
        }
        let step = |(axis, count): (usize, i64)| {
            self.steps.get(axis).map_or([0.0; 3], |&step| scaled(step, count as f64))
        };
        let origin = (0..3)
            .fold(self.origin, |at, axis| difference(at, scaled(step((axis, start[axis])), -1.0)));
        // The forms of a NIfTI file describe its own voxels, and so are left out.
        let part = Self::from_ras(axes.map(step), origin)
            .ok_or_else(|| Error::Invalid(format!("the axes {axes:?} give voxels no volume")))?;
        Ok(Self { frame_step: self.frame_step, ..part.named(self.anatomical) })
    }

    /// The same for the frames from `start` on, `step` apart.
    #[must_use]
    pub fn with_frames(mut self, start: i64, step: i64) -> Self {
        let Some(frame_step) = &mut self.frame_step else { return self };
        frame_step.size *= step.unsigned_abs() as f64;
        if let Some(forms) = &mut self.forms {
            forms.time_offset += start as f64 * forms.pixdim[4];
            forms.pixdim[4] *= step.unsigned_abs() as f64;
        }
        self
    }

    /// Whether the file said how the patient lies, rather than just how large the voxels are.
    pub fn is_anatomical(&self) -> bool {
        self.anatomical
    }

    /// Millimetres between neighbours along each axis.
    pub fn spacing(&self) -> [f64; 3] {
        self.steps.map(length)
    }

    pub(crate) fn voxel_mm3(&self) -> f64 {
        determinant(self.steps).abs()
    }

    /// Whether the spacing says all that there is to say.
    pub(crate) fn is_only_spacing(&self) -> bool {
        !self.anatomical
            && self.origin == [0.0; 3]
            && self.steps.map(swap_lps_and_ras) == diagonal(self.spacing())
    }

    /// How far apart, in millimetres, the two put some voxel of `shape`, if that is more than a
    /// hundredth of a voxel. Less comes from rounding in headers.
    pub(crate) fn disagreement(&self, other: &Self, shape: &[usize]) -> Option<f64> {
        let gap_at = |corner: usize| {
            let moved = (0..3).filter(|axis| corner >> axis & 1 == 1);
            let gap = moved.fold(difference(self.origin, other.origin), |gap, axis| {
                let count = shape.get(axis).map_or(0, |len| len.saturating_sub(1).max(1)) as f64;
                difference(gap, scaled(difference(other.steps[axis], self.steps[axis]), count))
            });
            length(gap)
        };
        let gap = (0..8).map(gap_at).fold(0.0, f64::max);
        let voxel = self.spacing().into_iter().fold(f64::INFINITY, f64::min);
        (gap > voxel / 100.0).then_some(gap)
    }
}

pub(crate) fn swap_lps_and_ras([x, y, z]: Vector) -> Vector {
    [-x, -y, z]
}

pub(crate) fn diagonal(values: Vector) -> [Vector; 3] {
    from_fn(|axis| from_fn(|row| if row == axis { values[axis] } else { 0.0 }))
}

pub(crate) fn determinant([a, b, c]: [Vector; 3]) -> f64 {
    dot(cross(a, b), c)
}
