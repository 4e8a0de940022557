//! The neighbours that a filter looks at.

use super::{one_for_each, padded};
use crate::{Error, Result};

/// The most cells in a footprint that is not taken an axis at a time, and along any axis of one that is.
const MOST_CELLS: usize = 1 << 24;

/// Some cells of a box, one of which lies on the result: a filter's footprint, or a structuring element.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footprint {
    shape: Vec<usize>,
    /// In row-major order, unless all cells are.
    members: Option<Vec<bool>>,
    centre: Vec<usize>,
}

impl Footprint {
    /// A whole box. Its centre is the cell at half of each length, rounded down.
    ///
    /// # Errors
    /// A length is not from 1 to 2^24.
    pub fn cuboid(shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref().to_vec();
        if !shape.iter().all(|len| (1..=MOST_CELLS).contains(len)) {
            return Err(Error::Invalid(format!(
                "a footprint's lengths are from 1 to {MOST_CELLS}, not {shape:?}"
            )));
        }
        Ok(Self { centre: shape.iter().map(|len| len / 2).collect(), shape, members: None })
    }

    /// The cells of a box that are true, in row-major order.
    ///
    /// # Errors
    /// They do not fill the shape, or are none or more than 2^24.
    pub fn new(shape: impl AsRef<[usize]>, members: Vec<bool>) -> Result<Self> {
        let whole = Self::cuboid(shape)?;
        if whole.cells()? != members.len() {
            return Err(Error::Invalid(format!(
                "{} cells do not fill the shape {:?}",
                members.len(),
                whole.shape
            )));
        }
        Ok(Self { members: members.contains(&false).then_some(members), ..whole })
    }

    /// The centre and its neighbours along up to `rank` of the `axes` at once. Rank 1 connects through faces.
    ///
    /// # Errors
    /// There are more than 15 axes.
    pub fn connectivity(axes: usize, rank: usize) -> Result<Self> {
        let whole = Self::cuboid(vec![3; axes.min(64)])?;
        whole.with_members(|step| step.iter().filter(|&&step| step != 0).count() <= rank.max(1))
    }

    /// The cells whose centres are within `radius` of the middle one's, where those along each axis are `spacing` apart.
    ///
    /// # Errors
    /// The radius is negative, a spacing is not positive, or the ball's box has more than 2^24 cells.
    pub fn ball(radius: f64, spacing: &[f64]) -> Result<Self> {
        if radius.is_nan() || radius < 0.0 || !spacing.iter().all(|&step| step > 0.0) {
            return Err(Error::Invalid(format!(
                "there is no ball of radius {radius} at the spacing {spacing:?}"
            )));
        }
        // A spacing from a file's header is often an `f32`, and a radius is often a multiple of it.
        let generous = radius * (1.0 + 1e-6);
        let reach = |step: &f64| ((generous / step) as usize).min(MOST_CELLS / 2 - 1);
        let whole =
            Self::cuboid(spacing.iter().map(|step| 2 * reach(step) + 1).collect::<Vec<_>>())?;
        let too_large = |_| {
            Error::Invalid(format!("a ball of radius {radius} spans more than {MOST_CELLS} voxels"))
        };
        let is_within = |step: &[isize]| {
            let moves = step.iter().zip(spacing).filter(|(count, _)| **count != 0);
            moves.map(|(&count, spacing)| (count as f64 * spacing).powi(2)).sum::<f64>()
                <= generous * generous
        };
        whole.with_members(is_within).map_err(too_large)
    }

    /// The same with its centre moved by so many cells along each axis, as by SciPy's `origin`.
    ///
    /// # Errors
    /// That is outside the box.
    pub fn with_origin(self, origin: &[isize]) -> Result<Self> {
        one_for_each(self.shape.len(), origin, "an origin")?;
        let moved = |(&len, &origin): (&usize, &isize)| {
            (len / 2).checked_add_signed(origin).filter(|&at| at < len)
        };
        match self.shape.iter().zip(origin).map(moved).collect() {
            Some(centre) => Ok(Self { centre, ..self }),
            None => Err(Error::Invalid(format!(
                "the origin {origin:?} is outside a footprint of {:?}",
                self.shape
            ))),
        }
    }

    /// The length of its box along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of its members.
    pub fn count(&self) -> usize {
        match &self.members {
            Some(members) => members.iter().filter(|&&is_member| is_member).count(),
            None => self.shape.iter().fold(1, |all, &len| all.saturating_mul(len)),
        }
    }

    /// Its reflection in its centre.
    pub(super) fn mirrored(&self) -> Self {
        let centre = self.shape.iter().zip(&self.centre).map(|(len, at)| len - 1 - at).collect();
        let members = self.members.as_ref().map(|members| members.iter().rev().copied().collect());
        Self { shape: self.shape.clone(), members, centre }
    }

    /// If it is a whole box, each axis that is longer than 1, with its length and the centre's place.
    pub(super) fn separated(&self) -> Option<impl Iterator<Item = (usize, usize, usize)>> {
        let axes = (0..self.shape.len()).map(|axis| (axis, self.shape[axis], self.centre[axis]));
        self.members.is_none().then(|| axes.filter(|&(_, len, _)| len > 1))
    }

    /// The step from the centre to each member in row-major order, on an image of `axes` with three.
    pub(super) fn steps(&self, axes: usize) -> Result<impl Iterator<Item = [isize; 3]> + Clone> {
        self.check_axes(axes)?;
        let ([_, rows, columns], centre) = (padded(&self.shape, 1)?, padded(&self.centre, 0)?);
        let cells = (0..self.cells()?)
            .filter(|&cell| self.members.as_ref().is_none_or(|members| members[cell]));
        Ok(cells.map(move |cell| {
            let place = kernels::image::place_of(cell, [rows, columns]);
            [0, 1, 2].map(|axis| place[axis] as isize - centre[axis] as isize)
        }))
    }

    pub(super) fn check_axes(&self, axes: usize) -> Result<()> {
        one_for_each(axes, &self.shape, "a footprint with a length")
    }

    fn cells(&self) -> Result<usize> {
        let cells = self.shape.iter().try_fold(1, |all: usize, &len| all.checked_mul(len));
        cells.filter(|&cells| cells <= MOST_CELLS).ok_or_else(|| {
            Error::Invalid(format!(
                "a footprint of {:?} is over the limit of {MOST_CELLS} cells",
                self.shape
            ))
        })
    }

    /// The cells of its box that pass a test of their step from the centre.
    fn with_members(self, is_member: impl Fn(&[isize]) -> bool) -> Result<Self> {
        let mut step = vec![0; self.shape.len()];
        let member = |mut cell: usize| {
            for axis in (0..step.len()).rev() {
                step[axis] = (cell % self.shape[axis]) as isize - self.centre[axis] as isize;
                cell /= self.shape[axis];
            }
            is_member(&step)
        };
        Self::new(&self.shape, (0..self.cells()?).map(member).collect())
    }
}
