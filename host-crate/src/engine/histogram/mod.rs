//! Histograms and quantiles.

mod bins;
mod counting;
mod quantiles;
mod radix;

use kernels::histogram::{Binning, Even, Intervals, Listed, Ruler};

pub use bins::Bins;
use counting::Counts;

use super::Engine;
use crate::expr::{AnyExpr, Float, IntoExpr, Job, Pass};
use crate::memory::DeviceVec;
use crate::plan::Work;
use crate::{Dtype, Element, Result};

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
        let Histogram { counts, edges } =
            self.count_into_bins(&values.into_expr().into(), bins, false)?;
        Ok(Histogram { counts: counts.on_host(self)?, edges })
    }

    /// As [`histogram`](Self::histogram), with the counts in the GPU's memory. For device data and
    /// [`Bins::Between`], the work is queued and the call returns at once.
    pub fn histogram_on_device<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        bins: Bins<'_>,
    ) -> Result<Histogram<DeviceVec<u64>>> {
        let Histogram { counts, edges } =
            self.count_into_bins(&values.into_expr().into(), bins, true)?;
        Ok(Histogram { counts: counts.on_device(self)?, edges })
    }

    fn count_into_bins(
        &self,
        values: &AnyExpr<'_>,
        bins: Bins<'_>,
        to_device: bool,
    ) -> Result<Histogram<Counts>> {
        let fits_f32 = values.dtype() == Dtype::F32 || values.dtype().size() <= 2;
        if fits_f32 {
            self.count_as::<f32>(values, bins, to_device)
        } else {
            self.count_as::<f64>(values, bins, to_device)
        }
    }

    fn count_as<V: Ruler + Float>(
        &self,
        values: &AnyExpr<'_>,
        bins: Bins<'_>,
        to_device: bool,
    ) -> Result<Histogram<Counts>> {
        let (dtype, values) = (values.dtype(), values.cast(V::DTYPE));
        let pass = Pass::of_values(&[&values])?;
        let extremes = || if pass.len == 0 { Ok(None) } else { self.extremes::<V>(&values) };
        let (edges, even) = bins.edges(dtype, extremes)?;
        let whole = !dtype.is_float();
        // SAFETY: the edges have been checked, and a cast leaves integers whole. Each table is the
        // one that its kind of edges asks for.
        let counts = unsafe {
            match even {
                Some(even) => self.place_count(
                    &pass,
                    Intervals::<V, Even>::new(even, &edges, whole),
                    &[],
                    to_device,
                ),
                None => {
                    let starts =
                        edges[..edges.len() - 1].iter().map(|&edge| V::least_from(edge, whole));
                    self.place_count(
                        &pass,
                        Intervals::new(Listed::default(), &edges, whole),
                        &starts.collect::<Vec<_>>(),
                        to_device,
                    )
                }
            }
        }?;
        Ok(Histogram { counts, edges })
    }

    /// The least and the greatest of some elements, if any is not NaN.
    fn extremes<V: Float>(&self, values: &AnyExpr<'_>) -> Result<Option<[f64; 2]>> {
        let values = values.typed::<V>()?;
        let with_nan_as =
            |infinity: f64| values.is_nan().select(kernels::ops::cast::<f64, V>(infinity), &values);
        let mut job = Job::new();
        let (least, greatest) = (
            job.reduce(with_nan_as(f64::INFINITY).min()),
            job.reduce(with_nan_as(f64::NEG_INFINITY).max()),
        );
        let answers = self.run(job)?;
        let [low, high] = [answers.get(least)?, answers.get(greatest)?].map(kernels::ops::cast);
        Ok((low <= high).then_some([low, high]))
    }

    /// # Safety
    /// As for [`count_at`](Self::count_at).
    unsafe fn place_count<B: Binning>(
        &self,
        pass: &Pass<'_>,
        binning: B,
        table: &[B::Value],
        to_device: bool,
    ) -> Result<Counts> {
        let mut work = Work {
            overlaps: true,
            splits: true,
            ..self.counting_work("histogram", pass, &binning, table.len())
        };
        let written = if to_device { &mut work.writes.device } else { &mut work.writes.ordinary };
        *written = f64::from(binning.bins()) * size_of::<u64>() as f64;
        // SAFETY: the caller's contract.
        self.place(&work, |site| unsafe { self.count_at(site, pass, &work, binning, table) })
    }
}
