//! Filters, morphology, connected components, distances and resampling of a [`Tensor`].
//!
//! The operations are methods of the tensor, with the names of `scipy.ndimage` and its results. This module has
//! their arguments. They are lazy like any other, and give the same bits on the CPU and on the GPU.
//!
//! ```
//! use breakeven::image::{Border, Footprint};
//! use breakeven::{Engine, Tensor};
//!
//! let engine = Engine::new();
//! let scan = Tensor::from_slice(&[9_i16, 9, 9, 0, 0, 7, 0, 0, 8, 8], [1, 10])?;
//! let smooth = scan.median_filter(&Footprint::cuboid([1, 3])?, Border::Reflect);
//! let (labels, count) = smooth.gt(5).label(&Footprint::connectivity(2, 1)?);
//! assert_eq!(engine.to_vec::<i32>(&labels)?, [1, 1, 1, 0, 0, 0, 0, 0, 2, 2]);
//! assert_eq!(engine.item::<i64>(&count)?, 2);
//! assert_eq!(engine.to_vec::<f64>(&scan.by_label(&labels, &[1, 2]).mean())?, [9.0, 8.0]);
//! # Ok::<(), breakeven::Error>(())
//! ```

mod bits;
mod border;
mod cleaning;
mod components;
mod filters;
mod footprint;
mod morphology;
mod ordering;
mod regions;
mod resampling;

pub use self::border::{Border, Options};
pub use self::cleaning::Cleaning;
pub use self::footprint::Footprint;
pub use self::morphology::Morphology;
pub use self::regions::Regions;
pub use self::resampling::{Alignment, Interpolation};
use super::{Laid, Layout, Tensor};
use crate::algorithms::Algorithm;
use crate::graph::AnyExpr;
use crate::{Error, Result};

/// The last of three values, after as many of `first` as are missing.
fn padded<T: Copy>(values: &[T], first: T) -> Result<[T; 3]> {
    let missing = 3_usize.checked_sub(values.len());
    let missing = missing
        .ok_or_else(|| Error::Invalid(format!("it takes up to 3 axes, not {}", values.len())))?;
    Ok(std::array::from_fn(|axis| axis.checked_sub(missing).map_or(first, |axis| values[axis])))
}

/// Refuses a list that has not one entry for each of the `axes`.
fn one_for_each<T>(axes: usize, list: &[T], what: &str) -> Result<()> {
    match list.len() {
        len if len == axes => Ok(()),
        len => {
            Err(Error::Invalid(format!("it takes {what} for each of the {axes} axes, not {len}")))
        }
    }
}

/// The image of this shape that an algorithm makes of another.
fn run<'a>(
    algorithm: impl Algorithm + 'static,
    image: &Tensor<'a>,
    shape: &[usize],
) -> Result<Tensor<'a>> {
    let mut outputs = AnyExpr::run(algorithm, &[], Some(&image.valid()?.row_major()), &[])?;
    Ok(Tensor::laid_out(outputs.swap_remove(0), Layout::row_major(shape)))
}

impl Laid<'_> {
    fn is_empty(&self) -> bool {
        self.layout.len() == 0
    }
}
