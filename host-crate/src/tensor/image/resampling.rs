//! An image on another grid.

use kernels::image::resampling::Map;

use super::{Layout, Options, Tensor, one_for_each, padded, run};
use crate::algorithms::image::Resampler;
use crate::{Error, Result};

/// How a place between samples gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// From the nearest sample, or the later of two: SciPy's order 0.
    Nearest,
    /// Linearly along each axis: its order 1.
    Linear,
}

/// What a zoom keeps in place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Alignment {
    /// The centres of the first voxel and the last.
    #[default]
    Centres,
    /// Their outer edges: SciPy's `grid_mode`.
    Edges,
}

/// Resampling, on up to three axes.
impl Tensor<'_> {
    /// The image stretched to a new shape.
    pub fn zoom(
        &self,
        shape: impl AsRef<[usize]>,
        alignment: Alignment,
        interpolation: Interpolation,
        options: impl Into<Options>,
    ) -> Self {
        self.named("zoom", &[], || {
            let (shape, by_edges) = (shape.as_ref(), alignment == Alignment::Edges);
            one_for_each(self.ndim(), shape, "a length")?;
            let (from, to, centre) = (
                padded(self.laid()?.shape(), 1)?,
                padded(shape, 1)?,
                if by_edges { 0.5 } else { 0.0 },
            );
            let rows = [0, 1, 2].map(|axis| {
                let [from, to] = [from, to].map(|shape| shape[axis] as f64 - f64::from(!by_edges));
                let mut row = [0.0, 0.0, 0.0, -centre];
                row[axis] = if to > 0.0 { from / to } else { 1.0 };
                row
            });
            self.resampled(rows, centre, shape, interpolation, options.into())
        })
    }

    /// An image of `shape`, whose voxel at each index is this one at `matrix` times that index, plus `offset`. The
    /// matrix is square and row-major.
    pub fn affine_transform(
        &self,
        matrix: &[f64],
        offset: &[f64],
        shape: impl AsRef<[usize]>,
        interpolation: Interpolation,
        options: impl Into<Options>,
    ) -> Self {
        self.named("affine_transform", &[], || {
            let (shape, axes) = (shape.as_ref(), self.ndim());
            one_for_each(axes, shape, "a length")?;
            one_for_each(axes, offset, "an offset")?;
            if matrix.len() != axes * axes
                || !matrix.iter().chain(offset).all(|number| number.is_finite())
            {
                return Err(Error::Invalid(format!(
                    "it takes a {axes} by {axes} matrix and an offset, all finite"
                )));
            }
            let row = |(factors, &shift): (&[f64], &f64)| {
                padded(factors, 0.0).map(|[a, b, c]| [a, b, c, shift])
            };
            let rows =
                matrix.chunks(axes.max(1)).zip(offset).map(row).collect::<Result<Vec<_>>>()?;
            self.resampled(padded(&rows, [0.0; 4])?, 0.0, shape, interpolation, options.into())
        })
    }

    fn resampled(
        &self,
        rows: [[f64; 4]; 3],
        centre: f64,
        shape: &[usize],
        interpolation: Interpolation,
        options: Options,
    ) -> Result<Self> {
        let (laid, dtypes) = (self.laid()?, [self.dtype()?, self.output(options)?]);
        if Layout::checked_len(shape)? == 0 {
            return Ok(Self::zeros(shape, dtypes[1]));
        } else if laid.is_empty() {
            return Err(Error::Invalid("an empty image has nothing to sample".into()));
        }
        let (from, to, border) =
            (padded(laid.shape(), 1)?, padded(shape, 1)?, options.border.for_kernels());
        let map = Map { rows, from, to, border, is_linear: interpolation == Interpolation::Linear };
        run(Resampler::new(map, centre, dtypes), self, shape)
    }
}
