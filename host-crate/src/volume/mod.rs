//! Arrays with a shape and a place in space, and masks of them.
//!
//! An [`Array`] is what [`io::read`](crate::io::read) gives: elements as the file stores them, on
//! a [`Grid`] that may have a [`Geometry`].
//!
//! ```
//! use breakeven::Engine;
//! use breakeven::volume::{Array, Grid, Order, Threshold, otsu};
//!
//! let engine = Engine::new();
//! let scan = Array::new(Grid::new(&[2, 2], Order::Fortran)?, vec![10_i16, 12, 90, 95])?;
//! let bright = Threshold::Above(otsu(&engine, &scan.values())?).mask(&scan.values());
//! assert_eq!(engine.eval(bright)?, [false, false, true, true]);
//! # Ok::<(), breakeven::Error>(())
//! ```

mod align;
mod array;
pub(crate) mod buffer;
pub(crate) mod geometry;
mod grid;
mod image;
mod isosurface;
mod otsu;
mod preview;
pub(crate) mod reorder;
mod resampling;
mod threshold;

pub(crate) use array::Encoding;
pub use array::{Array, Scale};
pub use geometry::{Affine, Geometry};
pub(crate) use grid::MAX_AXES;
pub use grid::{Grid, Order};
pub use image::Voxels;
pub use otsu::otsu;
pub use threshold::Threshold;

pub use crate::tensor::number::{AnyNumber, compare};
