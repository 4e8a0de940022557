//! Volumes that hold the same voxels in another order.

use std::array::from_fn;

use super::{Array, Geometry, Grid};
use crate::Result;
use crate::vector::{difference, dot, scaled, unit};

impl Array {
    /// The same voxels, indexed as `target` indexes them.
    ///
    /// Axes are reversed and exchanged, in a copy, to run as those of `target` do, if that gives its
    /// shape. Trailing axes of length 1 are added or dropped. No voxel moves in space, so
    /// [`Grid::shared_with`] still refuses an array that lies elsewhere.
    ///
    /// ```
    /// use breakeven::volume::{Array, Geometry, Grid, Order};
    ///
    /// let along_x = |first: f64, step: f64| -> breakeven::Result<Grid> {
    ///     let affine = [[step, 0., 0., first], [0., 1., 0., 0.], [0., 0., 1., 0.], [0.; 4]];
    ///     Ok(Grid::new(&[3, 1, 1], Order::Fortran)?.with_geometry(Geometry::new(affine)?))
    /// };
    /// let mask = Array::new(along_x(2.0, -1.0)?, vec![1_u8, 0, 0])?;
    /// let mask = mask.aligned_with(&along_x(0.0, 1.0)?)?;
    /// assert_eq!(mask.stored_slice::<u8>(), Some(&[0, 0, 1][..]));
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no room for the copy.
    pub fn aligned_with(&self, target: &Grid) -> Result<Self> {
        let array = match Turn::between(self.grid(), target) {
            Some(turn) => turn.apply(self)?,
            None => self.clone(),
        };
        let grid = array.grid();
        if !grid.has_shape_of(target) {
            return Ok(array);
        }
        let reshaped = Grid::new(target.shape(), grid.order())?;
        let strides = reshaped.strides();
        array.view(reshaped.with_geometry(grid.geometry().cloned()), 0, &strides)
    }
}

/// How the axes of one grid become those of another.
struct Turn {
    /// For each new axis, the old one.
    axes: [usize; 3],
    reversed: [bool; 3],
    geometry: Geometry,
}

impl Turn {
    /// `None` if no turn is needed, or none would do.
    fn between(from: &Grid, to: &Grid) -> Option<Self> {
        let (old, new) = (from.geometry()?, to.geometry()?);
        let cosine = |old_axis: usize, axis: usize| dot(unit(old.steps[old_axis]), new.steps[axis]);
        let axes: [usize; 3] = from_fn(|axis| {
            let is_nearer = |a, b| cosine(a, axis).abs() > cosine(b, axis).abs();
            (1..3).fold(0, |best, next| if is_nearer(next, best) { next } else { best })
        });
        let reversed = from_fn(|axis| cosine(axes[axis], axis) < 0.0);
        let shape = axes.map(|axis| from.spatial_shape()[axis]);
        let fits = (0..3).all(|axis| axes.contains(&axis)) && shape == to.spatial_shape();
        if !fits || (axes, reversed) == ([0, 1, 2], [false; 3]) || from.is_empty() {
            return None;
        }

        let mut turned = Geometry { steps: axes.map(|axis| old.steps[axis]), ..old.clone() };
        for axis in (0..3).filter(|&axis| reversed[axis]) {
            turned.steps[axis] = scaled(turned.steps[axis], -1.0);
            let from_far_end = scaled(turned.steps[axis], (shape[axis] - 1) as f64);
            turned.origin = difference(turned.origin, from_far_end);
        }
        // The forms of a NIfTI file describe its own order of axes.
        Some(Self { axes, reversed, geometry: Geometry { forms: None, ..turned } })
    }

    fn apply(self, array: &Array) -> Result<Array> {
        let (shape, strides) = (array.grid().shape(), array.grid().strides());
        let axes = self.axes.into_iter().chain(3..shape.len());
        let (shape, strides): (Vec<_>, Vec<_>) =
            axes.map(|axis| shape.get(axis).map_or((1, 0), |&len| (len, strides[axis]))).unzip();
        let grid = Grid::new(&shape, array.grid().order())?.with_geometry(self.geometry);
        array.mirrored_view(grid, &strides, self.reversed)
    }
}
