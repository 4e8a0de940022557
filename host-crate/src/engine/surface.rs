//! Marching cubes.

use super::Engine;
use crate::mesh::Mesh;
use crate::{Isosurface, Result};

impl Engine {
    /// Extracts a surface by marching cubes. The mesh has the same bits on every placement.
    ///
    /// It has one vertex on each edge between a sample at or above the level and one that is not,
    /// and no cracks. Its triangles face away from the former. NaNs count as below the level.
    ///
    /// ```
    /// use breakeven::{Engine, Isosurface, input};
    ///
    /// let one_voxel = Isosurface::new(input(&[0_u8, 1]), [2, 1, 1], 0.5).closed(true);
    /// let octahedron = Engine::new().surface(one_voxel)?;
    /// assert_eq!((octahedron.vertices().len(), octahedron.triangles().len()), (6, 8));
    /// assert_eq!(octahedron.volume(), Some(1.0 / 6.0));
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    ///
    /// # Errors
    /// The samples do not fill the shape, a number is not finite, the mesh would have 2^32 vertices
    /// or more, memory is short, or the GPU is needed and fails.
    pub fn surface(&self, surface: Isosurface<'_>) -> Result<Mesh> {
        let (coordinates, corners) = self.two_of_graph(surface.mesh()?)?;
        Ok(Mesh::new(coordinates, corners))
    }
}
