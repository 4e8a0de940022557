//! Everything about an array but its elements.

use super::Geometry;
use crate::{Error, Result};

/// The most axes that an array may have, as in NumPy.
pub(crate) const MAX_AXES: usize = 64;

/// Which index varies fastest in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last, as in C and by default in NumPy.
    C,
    /// The first, as in Fortran and in every medical format.
    Fortran,
}

/// A shape, the order of its elements in memory and, for a volume, their place in space.
///
/// The first three axes are space. Any further ones count frames.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    shape: Vec<usize>,
    order: Order,
    geometry: Option<Geometry>,
}

impl Grid {
    /// A grid with no geometry.
    ///
    /// # Errors
    /// If there are more than 64 axes, or more elements than an address can count.
    pub fn new(shape: &[usize], order: Order) -> Result<Self> {
        if shape.len() > MAX_AXES {
            return Err(Error::Invalid(format!("the shape is over the limit of {MAX_AXES} axes")));
        }
        // Counting bytes of the widest type, and past empty axes, keeps every later product safe.
        let bytes =
            shape.iter().try_fold(size_of::<f64>(), |all, &len| all.checked_mul(len.max(1)));
        if bytes.is_none_or(|bytes| bytes > isize::MAX as usize) {
            return Err(Error::Invalid(format!(
                "the shape {shape:?} has too many elements to address"
            )));
        }
        Ok(Self { shape: shape.to_vec(), order, geometry: None })
    }

    /// The same grid, with this geometry or none.
    #[must_use]
    pub fn with_geometry(self, geometry: impl Into<Option<Geometry>>) -> Self {
        Self { geometry: geometry.into(), ..self }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The order of the elements in memory.
    pub fn order(&self) -> Order {
        self.order
    }

    /// Where the voxels lie, if that is known.
    pub fn geometry(&self) -> Option<&Geometry> {
        self.geometry.as_ref()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether some axis has length 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of volumes: 1 unless there are more than three axes.
    pub fn frames(&self) -> usize {
        self.shape.iter().skip(3).product()
    }

    /// The volume of `voxels` voxels, if this is one three-dimensional frame with a geometry.
    pub fn millilitres(&self, voxels: u64) -> Option<f64> {
        let geometry = self.geometry().filter(|_| self.shape.len() >= 3 && self.frames() == 1)?;
        Some(voxels as f64 * geometry.voxel_mm3() / 1000.0)
    }

    /// The grid of a result that is computed, element by element, from arrays on both grids. It has
    /// the geometry and order of the first that has a geometry, or else of `self`. Where there is a
    /// geometry, trailing axes of length 1 do not count.
    ///
    /// # Errors
    /// If the shapes differ, or both have a geometry and these differ.
    pub fn shared_with(&self, other: &Self) -> Result<Self> {
        if !self.has_shape_of(other) {
            let (ours, theirs) = (&self.shape, &other.shape);
            return Err(Error::Invalid(format!("the shapes {ours:?} and {theirs:?} differ")));
        }
        let shape = &self.shape[..self.shape.len().min(other.shape.len())];
        match (self.geometry(), other.geometry()) {
            (Some(ours), Some(theirs)) => match ours.disagreement(theirs, shape) {
                Some(gap) => Err(Error::Invalid(format!(
                    "the volumes lie on different grids, with voxels of the same index up to \
                     {gap:.3} mm apart; resample one onto the other first"
                ))),
                None => Ok(self.clone()),
            },
            (None, Some(_)) => Ok(other.clone()),
            (_, None) => Ok(self.clone()),
        }
    }

    /// Without a geometry `[3]` is not `[3, 1]`, which NumPy would broadcast to `[3, 3]`.
    pub(super) fn has_shape_of(&self, other: &Self) -> bool {
        let is_volume = self.geometry.is_some() || other.geometry.is_some();
        let len = |grid: &Self, axis| grid.shape.get(axis).copied().or(is_volume.then_some(1));
        let (ours, theirs) = (self.shape.len(), other.shape.len());
        // A single value has no axes to add to.
        (ours == 0) == (theirs == 0)
            && (0..ours.max(theirs)).all(|axis| len(self, axis) == len(other, axis))
    }

    /// The first three lengths, with 1 for an axis that is missing.
    pub(super) fn spatial_shape(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.shape.get(axis).copied().unwrap_or(1))
    }

    pub(crate) fn check_len(&self, len: usize) -> Result<()> {
        if len != self.len() {
            return Err(Error::Invalid(format!(
                "{len} elements do not fill the shape {:?}",
                self.shape
            )));
        }
        Ok(())
    }

    /// Whether elements that lie `strides` apart are in this grid's order, with no gaps.
    pub(crate) fn has_strides(&self, strides: &[usize]) -> bool {
        let mut axes = self.shape.iter().zip(self.strides()).zip(strides);
        axes.all(|((&len, ours), &theirs)| len == 1 || ours == theirs)
    }

    pub(crate) fn with_order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Elements between neighbours along each axis.
    pub(crate) fn strides(&self) -> Vec<usize> {
        let stride = |axis: usize| match self.order {
            Order::C => self.shape[axis + 1..].iter().product(),
            Order::Fortran => self.shape[..axis].iter().product(),
        };
        (0..self.shape.len()).map(stride).collect()
    }
}
