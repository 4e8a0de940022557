//! Isosurfaces of tensors.

use super::Tensor;
use super::selecting::counted;
use crate::{Error, Isosurface, Result};

/// Surfaces.
impl<'a> Tensor<'a> {
    /// The surface at `level` of a tensor of three axes, whose indices are the coordinates.
    /// [`Engine::surface`](crate::Engine::surface) plans it together with the program behind it.
    ///
    /// # Errors
    /// It holds an error, or has another number of axes.
    pub fn isosurface(&self, level: f64) -> Result<Isosurface<'a>> {
        let &[i, j, k] = self.shape()? else {
            return Err(Error::Invalid(format!(
                "a surface needs three axes, not the shape {:?}",
                self.shape()?
            )));
        };
        Ok(Isosurface::new(self.valid()?.row_major(), [k, j, i], level).reversed())
    }

    /// A surface's mesh, for a program to go on with: three `f32` coordinates for each vertex, and
    /// three `u32` corners for each triangle, each along one axis.
    pub fn mesh(surface: &Isosurface<'a>) -> (Self, Self) {
        counted(surface.mesh()).into()
    }
}
