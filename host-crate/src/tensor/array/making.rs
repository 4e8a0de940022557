//! New arrays whose small forms need no tensor: zeros, copies and joins.

use super::base::Base;
use super::eager::Locked;
use super::{CACHED_BYTES, NdArray, Runner, Sharing, is_eager, is_small};
use crate::graph::{AnyExpr, Handle};
use crate::memory::Mutable;
use crate::tensor::layout::Dims;
use crate::tensor::{Axes, Layout, Tensor};
use crate::{Dtype, Result};

impl NdArray {
    /// Zeros in row-major order. They take no memory until some are written in place.
    pub fn zeros(shape: &[usize], dtype: Dtype) -> Result<Self> {
        Layout::checked(shape).map(|layout| Self::zeros_in(layout, dtype, false))
    }

    /// Zeros of its shape, with the axes in the same order, that count as being on the same device.
    pub fn zeros_like(&self, runner: &impl Runner, dtype: Dtype) -> Result<Self> {
        Ok(Self::zeros_in(self.layout(runner)?.packed(), dtype, self.is_on_gpu()))
    }

    #[inline]
    fn zeros_in(layout: Layout, dtype: Dtype, on_gpu: bool) -> Self {
        Self::new(
            Base::of_value(Handle::new(AnyExpr::word(0, dtype)), layout.len(), on_gpu),
            Some(layout),
        )
    }

    /// A copy in row-major order. A large one is not made until either array is written.
    pub fn contiguous(&self, runner: &impl Runner) -> Result<Self> {
        let lazily = || Self::compute(runner, &[self], |tensors| tensors[0].contiguous());
        is_eager(runner).then(|| self.copy_now()).flatten().map_or_else(lazily, Ok)
    }

    /// `None` unless it is small and at rest.
    pub(super) fn copy_now(&self) -> Option<Self> {
        let own = self.known_layout().filter(|_| self.is_small() && !self.is_on_gpu())?;
        let (layout, mut state) = (Layout::row_major(own.shape()), self.base.state.try_lock()?);
        let copy = Mutable::copy_of(&state.rest()?.window(own.place())?, layout.place()).ok()?;
        Some(Self::new(Base::of_memory(copy, Sharing::Owned), Some(layout)))
    }

    /// See [`Tensor::concat`].
    pub fn concat(runner: &impl Runner, parts: &[&Self], axis: i64) -> Result<Self> {
        let lazily = || {
            Self::compute(runner, parts, |parts| {
                Tensor::concat(&parts.iter().collect::<Vec<_>>(), axis)
            })
        };
        is_eager(runner).then(|| Self::concat_now(parts, axis)).flatten().map_or_else(lazily, Ok)
    }

    /// See [`Tensor::roll`].
    pub fn roll(&self, runner: &impl Runner, shift: isize, axis: i64) -> Result<Self> {
        let (layout, along) = (self.layout(runner)?, Axes::from(axis).one(self.ndim())?);
        let len = layout.shape()[along];
        let moved = shift.checked_rem_euclid(len as isize).unwrap_or(0) as usize;
        let [last, first] = [(len - moved, moved), (0, len - moved)]
            .map(|(start, len)| self.seen_as(layout.clone().sliced(along, start, len, 1)));
        let lazily = || Self::compute(runner, &[self], |tensors| tensors[0].roll(shift, axis));
        is_eager(runner)
            .then(|| Self::concat_now(&[&last, &first], axis))
            .flatten()
            .map_or_else(lazily, Ok)
    }

    /// `None` unless the parts are of one type, small and at rest, and nothing is wrong with them.
    fn concat_now(parts: &[&Self], axis: i64) -> Option<Self> {
        let (first, mut total) = (parts.first()?, 0_usize);
        let (axis, mut shape) = (
            Axes::from(axis).one(first.ndim()).ok()?,
            Dims::from_slice(first.known_layout()?.shape()),
        );
        for part in parts {
            let own = part.known_layout()?.shape();
            let is_alike = own.len() == shape.len()
                && (0..own.len()).all(|at| at == axis || own[at] == shape[at]);
            total = total.checked_add(
                *own.get(axis).filter(|_| is_alike && part.dtype() == first.dtype())?,
            )?;
        }
        shape[axis] = total;
        let layout = Layout::checked(&shape).ok()?;
        if !is_small(layout.len(), first.dtype()) {
            let are_in_turn = shape[..axis].iter().all(|&len| len == 1);
            return are_in_turn.then(|| Self::concat_cached(parts, layout))?;
        }
        let (mut joined, mut start) = (Mutable::zeros(layout.len(), first.dtype()).ok()?, 0);
        for &part in parts {
            let len = part.known_layout()?.shape()[axis];
            let place = layout.clone().sliced(axis, start, len, 1);
            joined
                .window_mut(place.place())?
                .copy_from(&Locked::at_rest([part].into_iter())?.window(part)?);
            start += len;
        }
        Some(Self::new(Base::of_memory(joined, Sharing::Owned), Some(layout)))
    }

    /// The same for parts that follow each other whole, and are no more than two cached arrays.
    fn concat_cached(parts: &[&Self], layout: Layout) -> Option<Self> {
        let most = CACHED_BYTES / parts[0].dtype().size();
        let is_cached = |part: &&Self| {
            part.known_layout().is_some_and(|own| own.len() <= most && own.is_contiguous())
        };
        (layout.len() <= 2 * most && parts.iter().all(is_cached)).then_some(())?;
        let locked = Locked::at_rest(parts.iter().copied())?;
        let windows = parts.iter().map(|part| locked.window(part)).collect::<Option<Vec<_>>>()?;
        Some(Self::new(Base::of_memory(Mutable::joining(&windows)?, Sharing::Owned), Some(layout)))
    }
}
