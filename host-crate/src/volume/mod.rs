//! Arrays with a shape and a place in space.
//!
//! An [`Array`] is what [`io::read`](crate::io::read) gives: elements as the file stores them, on
//! a [`Grid`] that may have a [`Geometry`].

mod array;
pub(crate) mod buffer;
pub(crate) mod geometry;
mod grid;
pub(crate) mod reorder;

pub(crate) use array::Encoding;
pub use array::{Array, Scale};
pub use geometry::{Affine, Geometry};
pub use grid::{Grid, Order};

type Result<T> = std::io::Result<T>;

fn invalid(message: String) -> std::io::Error {
    std::io::Error::other(message)
}
