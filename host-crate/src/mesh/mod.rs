//! Triangle meshes, as [`Engine::surface`](crate::Engine::surface) makes them.
//!
//! A [`Mesh`] knows its area, its shells and the volume that it encloses, and can be smoothed and
//! decimated. With the feature `files` it can be drawn, and written as STL, PLY or OBJ.

mod branchless;
mod decimation;
mod fans;
mod measures;
mod shells;
mod smoothing;
#[cfg(feature = "files")]
mod space;
#[cfg(feature = "files")]
mod view;

use std::fmt;

#[cfg(feature = "files")]
pub use space::Space;

use crate::{Error, Result};

/// Triangles that share their vertices.
#[derive(Clone, Default, PartialEq)]
pub struct Mesh {
    coordinates: Vec<f32>,
    corners: Vec<u32>,
}

impl Mesh {
    /// The position of each vertex.
    pub fn vertices(&self) -> &[[f32; 3]] {
        self.coordinates.as_chunks().0
    }

    /// The indices of each triangle's vertices, anticlockwise as seen from outside.
    pub fn triangles(&self) -> &[[u32; 3]] {
        self.corners.as_chunks().0
    }

    /// The triangles of several meshes in one. No vertices are merged.
    ///
    /// # Errors
    /// They have 2^32 vertices or more.
    pub fn joined(meshes: &[Self]) -> Result<Self> {
        if u32::try_from(meshes.iter().map(|mesh| mesh.vertices().len()).sum::<usize>()).is_err() {
            return Err(Error::Invalid(format!("the meshes have more than {} vertices", u32::MAX)));
        }
        let mut all = Self::default();
        for mesh in meshes {
            let first = all.vertices().len() as u32;
            all.corners.extend(mesh.corners.iter().map(|corner| first + corner));
            all.coordinates.extend(&mesh.coordinates);
        }
        Ok(all)
    }

    pub(crate) fn new(coordinates: Vec<f32>, corners: Vec<u32>) -> Self {
        Self { coordinates, corners }
    }
}

impl fmt::Debug for Mesh {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Mesh").field("vertices", &self.vertices().len()))
            .field("triangles", &self.triangles().len())
            .finish()
    }
}
