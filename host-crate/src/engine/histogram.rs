//! Histograms.

use super::Engine;
use super::output::{Call, Output, erased};
use crate::algorithms::histogram::{Bins, Counting};
use crate::expr::{AnyExpr, IntoExpr};
use crate::memory::DeviceVec;
use crate::{Element, Result};

/// How many elements fell into each of some bins.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Histogram<Counts = Vec<u64>> {
    /// `counts[i]` elements are at least `edges[i]` and below `edges[i + 1]`. The last bin holds
    /// its upper edge too.
    pub counts: Counts,
    /// One more than there are bins.
    pub edges: Vec<f64>,
}

/// Histograms.
impl Engine {
    /// Counts the elements in each bin, as `numpy.histogram` does, and leaves out NaNs and elements
    /// outside the edges.
    ///
    /// The counts agree exactly with the edges that are returned. As in NumPy, even edges for `f32`
    /// data are rounded to `f32`, and 64-bit integers are rounded to `f64`. Data on the host is
    /// streamed, so it may be larger than the GPU's memory.
    ///
    /// ```
    /// # use breakeven::{Bins, Engine, input};
    /// let histogram = Engine::new().histogram(input(&[0.0, 1.0, 1.5, f64::NAN, 2.0]), Bins::Even(2))?;
    /// assert_eq!((histogram.counts, histogram.edges), (vec![1, 3], vec![0.0, 1.0, 2.0]));
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    ///
    /// # Errors
    /// There are no bins or more than [`Bins::MAX_COUNT`], the edges do not ascend, or the range of
    /// even bins is not finite.
    pub fn histogram<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        bins: Bins<'_>,
    ) -> Result<Histogram> {
        self.count_into_bins(&erased(values), bins)
    }

    /// As [`histogram`](Self::histogram), with the counts in the GPU's memory. For device data and
    /// [`Bins::Between`], the work is queued and the call returns at once.
    pub fn histogram_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        bins: Bins<'_>,
    ) -> Result<Histogram<DeviceVec<u64>>> {
        self.count_into_bins(&erased(values), bins)
    }

    fn count_into_bins<O: Output>(
        &self,
        values: &AnyExpr<'_>,
        bins: Bins<'_>,
    ) -> Result<Histogram<O>> {
        let counting = Counting::new(values.dtype(), bins)?;
        let operand = values.cast(counting.reads());
        let call = Call(counting, [operand], None);
        let (counts, edges) = match bins {
            // Finding the range is a stage of its own.
            Bins::Even(_) => call.task().and_then(|_| self.two_of_graph(values.histogram(bins)?)),
            _ => self.two(call),
        }?;
        Ok(Histogram { counts, edges })
    }
}
