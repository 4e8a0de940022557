//! The surface of an array from a file.

use super::{Array, Scale, Voxels};
use crate::{Error, Isosurface, Result};

impl<'a> Isosurface<'a> {
    /// The surface at `level` of a file's values, in RAS millimetres.
    ///
    /// Missing axes have length 1. An array with no geometry has voxels of 1 mm in LPS, so that
    /// its mesh, written in that space, has the indices as coordinates.
    ///
    /// # Errors
    /// The array has several [frames](Array::frame).
    pub fn of(array: &'a Array, level: f64) -> Result<Self> {
        let grid = array.grid();
        if let frames @ 2.. = grid.frames() {
            return Err(Error::Invalid(format!("a surface needs one frame of the {frames}")));
        }
        // The samples stay where they are, and the axes are renamed.
        let Voxels { shape: [i, j, k], mut affine, .. } = grid.voxels()?;
        affine.iter_mut().for_each(|row| row.swap(0, 2));
        let surface = Self::new(array.stored_values(), [k, j, i], level).affine(affine);
        Ok(match array.scale() {
            Some(Scale { slope, intercept }) => surface.scale(slope, intercept),
            None => surface,
        })
    }
}
