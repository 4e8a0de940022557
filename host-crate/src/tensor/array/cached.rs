//! Reductions along an axis of a cached array, and its products with vectors, by loops that need no schedule.

use kernels::ops::monoid::MonoidKind;

use super::base::Base;
use super::eager::Locked;
use super::{CACHED_BYTES, Computed, LineOp, NdArray, Runner, Scalar, Sharing, is_eager};
use crate::Dtype;
use crate::cpu::direct::{Totals, dot};
use crate::graph::Along;
use crate::tensor::promotion::sum_of;
use crate::tensor::{Axes, Layout};

/// The extremes of shorter lines are quicker to find many at a time.
const SHORT_LINE: usize = 16;

/// A product with a vector reads each element once and leaves little, so a schedule has nothing to save. The
/// threads' caches hold a factor of this size, and read it in about the time of a trip to the GPU.
const FACTOR_BYTES: usize = 8 << 20;

impl NdArray {
    /// What a [`Tensor`](crate::Tensor)'s reduction along one axis or all gives, if there is a loop for it.
    pub(super) fn along_cached(
        &self,
        runner: &impl Runner,
        op: LineOp,
        axes: &Axes,
    ) -> Option<Computed> {
        let (shape, own) = (self.shape_within(runner, CACHED_BYTES)?, self.dtype());
        let (along, left) = super::lines::around(shape, axes)?;
        let Along { outer, len, inner } = along;
        let (kind, dtype) = match op {
            LineOp::Sum => (MonoidKind::Sum, sum_of(own)),
            LineOp::Mean if own.is_float() => (MonoidKind::Sum, own),
            LineOp::Min => (MonoidKind::Least, own),
            LineOp::Max => (MonoidKind::Greatest, own),
            // A search of a whole mask can stop early.
            _ if own == Dtype::Bool && outer * inner == 1 => return None,
            LineOp::All if own == Dtype::Bool => (MonoidKind::Least, own),
            LineOp::Any if own == Dtype::Bool => (MonoidKind::Greatest, own),
            LineOp::ArgMin if inner == 1 => (MonoidKind::Least, Dtype::I64),
            LineOp::ArgMax if inner == 1 => (MonoidKind::Greatest, Dtype::I64),
            _ => return None,
        };
        let locked = Locked::at_rest([self].into_iter())?;
        let items = locked.window(self)?;
        let totals = match (kind, inner) {
            (MonoidKind::Sum, 1) if outer > 1 && along.is_lines() => Totals::sums(&items, len),
            (MonoidKind::Least | MonoidKind::Greatest, 1) if len >= SHORT_LINE => {
                let gives_place = matches!(op, LineOp::ArgMin | LineOp::ArgMax);
                Totals::extremes(&items, len, kind == MonoidKind::Greatest, gives_place)
            }
            _ => Totals::columns(&items, kind, &along.rounds()?),
        }?;
        Self::of_totals(if op == LineOp::Mean { totals.means(len) } else { totals }, dtype, &left)
    }

    /// [`Tensor::matmul`](crate::Tensor::matmul) of floats of one type, one or both of which are vectors.
    pub(super) fn matmul_cached(&self, runner: &impl Runner, other: &Self) -> Option<Computed> {
        let shapes =
            (self.shape_within(runner, FACTOR_BYTES)?, other.shape_within(runner, FACTOR_BYTES)?);
        let dtype =
            Some(self.dtype()).filter(|&dtype| dtype.is_float() && dtype == other.dtype())?;
        let locked = Locked::at_rest([self, other].into_iter())?;
        let (own, its) = (locked.window(self)?, locked.window(other)?);
        let (along, is_left) = match shapes {
            (&[len], &[its_len]) if len == its_len => {
                return Some(Computed::Scalar(Scalar::of(dot(&own, &its)?, dtype)));
            }
            (&[outer, len], &[its_len]) if len == its_len && outer > 1 => {
                (Along { outer, len, inner: 1 }, true)
            }
            (&[len], &[its_len, inner]) if len == its_len => {
                (Along { outer: 1, len, inner }, false)
            }
            _ => return None,
        };
        let totals = match is_left {
            true => along.is_lines().then(|| Totals::dots(&own, &its))?,
            false => Totals::weighted(&its, &own, &along.rounds()?),
        };
        Self::of_totals(totals?, dtype, &[along.outer * along.inner])
    }

    /// Its shape, if it has at most so many bytes, and its elements lie side by side in row-major order.
    fn shape_within(&self, runner: &impl Runner, bytes: usize) -> Option<&[usize]> {
        let layout = self.known_layout().filter(|layout| layout.is_contiguous())?;
        let is_cached = (1..=bytes / self.dtype().size()).contains(&layout.len());
        (is_cached && !self.is_on_gpu() && is_eager(runner)).then(|| layout.shape())
    }

    fn of_totals(totals: Totals, dtype: Dtype, shape: &[usize]) -> Option<Computed> {
        let (elements, layout) = (totals.into_array(dtype)?, Layout::row_major(shape));
        Some(match shape {
            [] => {
                Computed::Scalar(Scalar::from_bits(dtype, elements.window(layout.place())?.word()))
            }
            _ => {
                Computed::Array(Self::new(Base::of_memory(elements, Sharing::Owned), Some(layout)))
            }
        })
    }
}
