//! Triangle meshes, as [`Engine::surface`](crate::Engine::surface) makes them.
//!
//! A [`Mesh`] knows its area and the volume that it encloses. With the feature `files` it can be
//! drawn, and written as STL, PLY or OBJ.

mod measures;
#[cfg(feature = "files")]
mod space;
#[cfg(feature = "files")]
mod view;

use std::fmt;

use rayon::iter::{IndexedParallelIterator, ParallelExtend, repeat_n};

#[cfg(feature = "files")]
pub use space::Space;

use crate::memory::host;
use crate::{Element, Error, Result};

/// Triangles that share their vertices.
#[derive(Clone, Default, PartialEq)]
pub struct Mesh {
    coordinates: Vec<f32>,
    corners: Vec<u32>,
}

type Room<'a> = (&'a mut [[f32; 3]], &'a mut [[u32; 3]]);

impl Mesh {
    /// The position of each vertex.
    pub fn vertices(&self) -> &[[f32; 3]] {
        self.coordinates.as_chunks().0
    }

    /// The indices of each triangle's vertices, anticlockwise as seen from outside.
    pub fn triangles(&self) -> &[[u32; 3]] {
        self.corners.as_chunks().0
    }

    /// The numbers of vertices and of triangles.
    pub(crate) fn counts(&self) -> [u64; 2] {
        [self.vertices().len() as u64, self.triangles().len() as u64]
    }

    /// Adds this many vertices and triangles, and gives them to be filled in.
    pub(crate) fn grow(&mut self, [vertices, triangles]: [usize; 2]) -> Result<Room<'_>> {
        Ok((lengthen(&mut self.coordinates, vertices)?, lengthen(&mut self.corners, triangles)?))
    }

    /// Refuses more vertices than a triangle can name.
    pub(crate) fn check_size(vertices: u64) -> Result<()> {
        u32::try_from(vertices).map(drop).map_err(|_| {
            Error::Invalid(format!(
                "the surface has more than {} vertices; crop or smooth the volume",
                u32::MAX
            ))
        })
    }
}

/// Adds `triples` of zeros, in such a way that all threads share the page faults.
fn lengthen<T: Element>(items: &mut Vec<T>, triples: usize) -> Result<&mut [[T; 3]]> {
    let (old, more) = (items.len(), 3 * triples);
    if old == 0 {
        *items = host::zeros(more)?;
    } else {
        let bytes = (old + more) * size_of::<T>();
        items.try_reserve(more).map_err(|_| Error::OutOfHostMemory(bytes))?;
        items.par_extend(repeat_n(T::default(), more).with_min_len(1 << 18));
    }
    Ok(items[old..].as_chunks_mut().0)
}

impl fmt::Debug for Mesh {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Mesh").field("vertices", &self.vertices().len()))
            .field("triangles", &self.triangles().len())
            .finish()
    }
}
