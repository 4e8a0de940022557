//! Linear filters, and those that take a neighbour of some rank.

use kernels::image::line::Combination;

use super::ordering::{key_of, key_type};
use super::{Footprint, Options, Tensor, one_for_each, padded, run};
use crate::algorithms::image::{Correlation, LineFilter, Neighbourhood, RankFilter};
use crate::tensor::Axes;
use crate::{Dtype, Error, Result};

/// A Gaussian is cut off after so many standard deviations.
const TRUNCATION: f64 = 4.0;

/// The most members of a footprint whose neighbours are visited one by one, and of one in which they are ranked.
const MOST_NEIGHBOURS: usize = 1 << 20;
const MOST_RANKED: usize = 1 << 16;

/// Filters. The separable ones take any number of axes, and the others up to three.
impl Tensor<'_> {
    /// Blurs each axis by a Gaussian whose standard deviation is so many samples, cut off at four of those.
    pub fn gaussian_filter(&self, sigmas: &[f64], options: impl Into<Options>) -> Self {
        self.named("gaussian_filter", &[], || {
            one_for_each(self.ndim(), sigmas, "a sigma")?;
            if let Some(sigma) = sigmas.iter().find(|sigma| !(0.0..=1e6).contains(*sigma)) {
                return Err(Error::Invalid(format!(
                    "a sigma is from 0 to a million samples, not {sigma:e}"
                )));
            }
            let bell = |(axis, sigma): (usize, &f64)| {
                let radius = (TRUNCATION * sigma + 0.5) as isize;
                let height = |step: isize| (-0.5 / (sigma * sigma) * (step * step) as f64).exp();
                let total: f64 = (-radius..=radius).map(height).sum();
                let weights = (-radius..=radius).map(|step| height(step) / total).collect();
                (radius > 0).then_some((axis, Combination::Even, weights, radius as usize))
            };
            self.filter_each(sigmas.iter().enumerate().filter_map(bell), options.into())
        })
    }

    /// The sum of the neighbours along one axis, each times its weight. The middle weight, or the later of two, is
    /// for the result's own sample, or else the one that is `origin` further on.
    pub fn correlate1d(
        &self,
        weights: &[f64],
        axis: impl Into<Axes>,
        origin: isize,
        options: impl Into<Options>,
    ) -> Self {
        self.named("correlate1d", &[], || {
            Footprint::cuboid([weights.len()])?.with_origin(&[origin])?;
            let has_symmetry = |sign: f64| {
                let mut pairs = weights.iter().zip(weights.iter().rev()).take(weights.len() / 2);
                weights.len() % 2 == 1 && pairs.all(|(near, far)| *near == sign * far)
            };
            let combination = [(Combination::Even, 1.0), (Combination::Odd, -1.0)]
                .into_iter()
                .find(|&(_, sign)| has_symmetry(sign));
            let (combination, before) = (
                combination.map_or(Combination::Weighted, |(combination, _)| combination),
                (weights.len() / 2).wrapping_add_signed(origin),
            );
            self.filter_each(
                [(axis.into().one(self.ndim())?, combination, weights.to_vec(), before)],
                options.into(),
            )
        })
    }

    /// The sum of a footprint's members, each times its weight. The weights are in row-major order.
    pub fn correlate(
        &self,
        weights: &[f64],
        footprint: &Footprint,
        options: impl Into<Options>,
    ) -> Self {
        self.named("correlate", &[], || {
            if weights.len() != footprint.count() {
                let (weights, members) = (weights.len(), footprint.count());
                return Err(Error::Invalid(format!(
                    "{weights} weights do not fit a footprint of {members} members"
                )));
            }
            let (laid, options) = (self.laid()?, options.into());
            let dtypes = [self.dtype()?, self.output(options)?];
            // As in SciPy, a NaN under a weight of zero does not spread.
            let members = footprint
                .steps(laid.axes())?
                .zip(weights.iter().copied())
                .filter(|&(_, weight)| weight != 0.0);
            check_count(members.clone().count(), MOST_NEIGHBOURS)?;
            let neighbourhood =
                Neighbourhood::new(padded(laid.shape(), 1)?, members, options.border.for_kernels());
            match laid.is_empty() {
                true => Ok(self.cast(dtypes[1])),
                false => run(Correlation { neighbourhood, dtypes }, self, laid.shape()),
            }
        })
    }

    /// The same with the footprint and the weights reflected in the centre.
    pub fn convolve(
        &self,
        weights: &[f64],
        footprint: &Footprint,
        options: impl Into<Options>,
    ) -> Self {
        let mirrored: Vec<_> = weights.iter().rev().copied().collect();
        self.named("convolve", &[], || {
            Ok(self.correlate(&mirrored, &footprint.mirrored(), options))
        })
    }

    /// The mean over a footprint.
    pub fn uniform_filter(&self, footprint: &Footprint, options: impl Into<Options>) -> Self {
        let (count, options) = (footprint.count(), options.into());
        self.named("uniform_filter", &[], || {
            self.separably(Combination::Mean, footprint, options).unwrap_or_else(|| {
                check_count(count.max(1), MOST_NEIGHBOURS)?;
                Ok(self.correlate(&vec![1.0 / count as f64; count], footprint, options))
            })
        })
    }

    /// The least in a footprint. Here and in the next three, NaN is greater than any number.
    pub fn minimum_filter(&self, footprint: &Footprint, options: impl Into<Options>) -> Self {
        self.named("minimum_filter", &[], || self.ranked(0, footprint, options.into()))
    }

    /// The greatest in a footprint.
    pub fn maximum_filter(&self, footprint: &Footprint, options: impl Into<Options>) -> Self {
        let last = footprint.count().saturating_sub(1);
        self.named("maximum_filter", &[], || self.ranked(last, footprint, options.into()))
    }

    /// The middle one in a footprint, or the greater of two.
    pub fn median_filter(&self, footprint: &Footprint, options: impl Into<Options>) -> Self {
        self.named("median_filter", &[], || {
            self.ranked(footprint.count() / 2, footprint, options.into())
        })
    }

    /// The one in a footprint that has `rank` others before it in ascending order.
    pub fn rank_filter(
        &self,
        rank: usize,
        footprint: &Footprint,
        options: impl Into<Options>,
    ) -> Self {
        self.named("rank_filter", &[], || self.ranked(rank, footprint, options.into()))
    }

    fn ranked(&self, rank: usize, footprint: &Footprint, options: Options) -> Result<Self> {
        let (laid, dtype, count) = (self.laid()?, self.dtype()?, footprint.count());
        if rank >= count {
            return Err(Error::Invalid(format!(
                "a footprint of {count} members has no rank {rank}"
            )));
        }
        let extreme = [(Combination::Least, 0), (Combination::Greatest, count - 1)]
            .into_iter()
            .find(|&(_, its)| its == rank);
        if let Some(filtered) =
            extreme.and_then(|(combination, _)| self.separably(combination, footprint, options))
        {
            return filtered;
        }
        check_count(count, if extreme.is_some() { MOST_NEIGHBOURS } else { MOST_RANKED })?;
        let (members, border) =
            (footprint.steps(laid.axes())?.map(|step| (step, 1.0)), options.border.for_kernels());
        let neighbourhood = Neighbourhood::new(padded(laid.shape(), 1)?, members, border);
        let filter = RankFilter {
            neighbourhood,
            rank,
            dtype: key_type(dtype),
            outside: key_of(border.value, dtype),
        };
        let found = if laid.is_empty() {
            self.clone()
        } else {
            run(filter, &self.order_keys()?, laid.shape())?.unkeyed(dtype)?
        };
        let output = self.output(options)?;
        // An integer wraps, where a float alone would saturate.
        let wraps = dtype.is_float() && !output.is_float() && output != Dtype::U64;
        Ok(if wraps { found.cast(Dtype::I64) } else { found }.cast(output))
    }

    /// A combination without weights along each axis in turn, if the footprint is a whole box.
    fn separably(
        &self,
        combination: Combination,
        footprint: &Footprint,
        options: Options,
    ) -> Option<Result<Self>> {
        let passes = footprint
            .separated()?
            .map(|(axis, len, before)| (axis, combination, vec![1.0; len], before));
        Some(footprint.check_axes(self.ndim()).and_then(|()| self.filter_each(passes, options)))
    }

    /// Applies a line filter for each axis, combination, weights and number of taps before the result.
    fn filter_each(
        &self,
        passes: impl IntoIterator<Item = (usize, Combination, Vec<f64>, usize)>,
        options: Options,
    ) -> Result<Self> {
        let (laid, output, mut image) = (self.laid()?, self.output(options)?, self.clone());
        let (whole, border) = (laid.shape(), options.border.for_kernels());
        for (axis, combination, weights, before) in passes.into_iter().filter(|_| !laid.is_empty())
        {
            let shape =
                [whole[..axis].iter().product(), whole[axis], whole[axis + 1..].iter().product()];
            image = run(
                LineFilter {
                    shape,
                    combination,
                    weights,
                    before,
                    border,
                    dtypes: [image.dtype()?, output],
                },
                &image,
                whole,
            )?;
        }
        Ok(image.cast(output))
    }

    pub(super) fn output(&self, options: Options) -> Result<Dtype> {
        Ok(options.output.unwrap_or(self.dtype()?))
    }
}

fn check_count(members: usize, most: usize) -> Result<()> {
    match members <= most {
        true => Ok(()),
        false => Err(Error::Invalid(format!(
            "the footprint has {members} members, and the limit is {most}"
        ))),
    }
}
