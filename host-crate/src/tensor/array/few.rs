//! Work on so few elements that a plain loop is over before a plan would be made.
//!
//! Each method gives `None` unless its arrays are that small and at rest, and nothing is wrong. The caller
//! then goes the general way, which gives the same bits. The loops work in the type of a sum, so there are
//! only three of each.

use kernels::ops::cast;
use smallvec::SmallVec;

use super::base::Base;
use super::{Argument, NdArray, Runner, Scalar, Sharing, is_eager, is_small};
use crate::algorithms::accumulate::exact_sum;
use crate::memory::window::Strided;
use crate::memory::{Array, Mutable};
use crate::tensor::Layout;
use crate::tensor::indexing::place_along;
use crate::{Dtype, Element, Side, with_dtype};

/// With more elements than this, the general way's vectors make up for its plan.
pub(super) const FEW: usize = 512;

pub(super) type Few<T> = SmallVec<[T; 32]>;

/// Evaluates `$body` with `$W` naming the type of a sum of `$dtype`, which holds each of its values.
macro_rules! with_wide {
    ($dtype:expr, $W:ident => $body:expr) => {
        match $dtype {
            Dtype::F32 | Dtype::F64 => {
                type $W = f64;
                $body
            }
            Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => {
                type $W = i64;
                $body
            }
            _ => {
                type $W = u64;
                $body
            }
        }
    };
}
pub(super) use with_wide;

impl NdArray {
    /// The `i64`s from `start` in steps of `step`, short of `stop`, if they are few.
    pub fn arange_now(runner: &impl Runner, start: i64, stop: i64, step: i64) -> Option<Self> {
        let span = stop.checked_sub(start)?.checked_mul(step.signum())?.max(0) as usize;
        let len = (step != 0).then(|| span.div_ceil(step.unsigned_abs() as usize))?;
        // A longer one stays a formula, which a kernel has no need to load.
        (len <= 16 && is_eager(runner))
            .then(|| Self::vector((0..len as i64).map(|index| start + index * step).collect()))
    }

    /// Its elements in row-major order and cast to `T`, if they are few and at rest.
    pub fn to_vec_now<T: Element>(&self, runner: &impl Runner) -> Option<Vec<T>> {
        let mut elements = Few::new();
        self.read_few(runner, &mut elements).map(|()| elements.into_vec())
    }

    /// [`Tensor::flatnonzero`](crate::Tensor::flatnonzero) of a few elements at rest.
    pub fn flatnonzero_now(&self, runner: &impl Runner) -> Option<Self> {
        let mut truths = Few::<bool>::new();
        self.read_few(runner, &mut truths)?;
        let mut positions = Vec::with_capacity(truths.len());
        positions.extend((0_i64..).zip(&truths).filter(|(_, holds)| **holds).map(|(at, _)| at));
        Some(Self::vector(positions))
    }

    /// [`Tensor::bincount`](crate::Tensor::bincount) of a few elements at rest, if the result is small.
    pub fn bincount_now(&self, runner: &impl Runner, least_len: usize) -> Option<Self> {
        let mut bins = Few::new();
        let mut counts = vec![0_i64; self.read_bins(runner, least_len, &mut bins)?];
        bins.iter().for_each(|&bin| counts[bin as usize] += 1);
        Some(Self::vector(counts))
    }

    /// [`Tensor::bincount_weighted`](crate::Tensor::bincount_weighted), likewise.
    pub fn bincount_weighted_now(
        &self,
        runner: &impl Runner,
        weights: &Self,
        least_len: usize,
    ) -> Option<Self> {
        let (mut bins, mut terms) = (Few::new(), Few::<f64>::new());
        (self.known_layout()?.shape() == weights.known_layout()?.shape()).then_some(())?;
        let len = self.read_bins(runner, least_len, &mut bins)?;
        weights.read_few(runner, &mut terms)?;
        let mut pairs: Few<_> = bins.iter().copied().zip(terms).collect();
        pairs.sort_unstable_by_key(|&(bin, _)| bin);
        let mut sums = vec![0.0; len];
        for run in pairs.chunk_by(|a, b| a.0 == b.0) {
            sums[run[0].0 as usize] = match run {
                // One term comes back whole, but for the sign of a zero.
                [(_, term)] => term + 0.0,
                _ => exact_sum(run.iter().map(|&(_, term)| term)),
            };
        }
        Some(Self::vector(sums))
    }

    /// Puts its integers in the empty `bins`, and gives the number of bins if their sums are small.
    fn read_bins(
        &self,
        runner: &impl Runner,
        least_len: usize,
        bins: &mut Few<u64>,
    ) -> Option<usize> {
        self.read_few(runner, bins).filter(|()| !self.dtype().is_float())?;
        let len = usize::try_from(*bins.iter().max()?).ok()?.checked_add(1)?.max(least_len);
        is_small(len, Dtype::I64).then_some(len)
    }

    /// [`Tensor::unique`](crate::Tensor::unique) of a few elements at rest.
    pub fn unique_now(&self, runner: &impl Runner) -> Option<Self> {
        with_wide!(self.dtype(), W => {
            let mut elements = Few::<W>::new();
            self.read_few(runner, &mut elements)?;
            let mut keys: Few<_> = elements.iter().map(|&element| (element + W::default()).to_key()).collect();
            keys.sort_unstable();
            keys.dedup();
            let distinct: Few<_> = keys.into_iter().map(W::from_key).collect();
            Some(Self::of_few(&distinct, self.dtype(), Layout::row_major(&[distinct.len()])))
        })
    }

    /// [`Tensor::searchsorted`](crate::Tensor::searchsorted) of two short vectors of one type at rest.
    pub fn searchsorted_now(
        &self,
        runner: &impl Runner,
        values: &Self,
        side: Side,
    ) -> Option<Self> {
        (self.dtype() == values.dtype() && self.ndim() == 1 && values.ndim() == 1).then_some(())?;
        with_wide!(self.dtype(), W => {
            let (mut table, mut sought) = (Few::<W>::new(), Few::<W>::new());
            self.read_few(runner, &mut table).and(values.read_few(runner, &mut sought))?;
            let key = |element: &W| (*element + W::default()).to_key();
            // Where a search of any other ends depends on how it is done.
            table.is_sorted_by_key(key).then_some(())?;
            let place = |sought: u64| match side {
                Side::Left => table.partition_point(|element| key(element) < sought),
                Side::Right => table.partition_point(|element| key(element) <= sought),
            };
            Some(Self::vector(sought.iter().map(|value| place(key(value)) as i64).collect()))
        })
    }

    /// Each element so many times, in row-major order, if that makes a few and it is at rest.
    pub fn repeat_now(&self, runner: &impl Runner, times: usize) -> Option<Self> {
        with_wide!(self.dtype(), W => {
            let (mut elements, mut repeated) = (Few::<W>::new(), Few::<W>::new());
            self.read_few(runner, &mut elements)?;
            let len = elements.len().checked_mul(times).filter(|&len| len <= FEW)?;
            repeated.resize(len, W::default());
            repeated.chunks_mut(times.max(1)).zip(elements).for_each(|(run, element)| run.fill(element));
            Some(Self::of_few(&repeated, self.dtype(), Layout::row_major(&[len])))
        })
    }

    /// `x[key]` of a vector at rest, by a short vector of indices or a mask.
    pub(super) fn pick_few(&self, runner: &impl Runner, key: &Self) -> Option<Self> {
        let mut offsets = Few::new();
        self.find_few(runner, key, &mut offsets)?;
        let picked = self.base.state.try_lock()?.rest()?.gather(&offsets);
        let layout = Layout::row_major(&[offsets.len()]);
        Some(Self::new(Base::of_memory(picked, Sharing::Owned), Some(layout)))
    }

    /// `x[key] = values`, likewise.
    pub(super) fn put_few(
        &self,
        runner: &impl Runner,
        key: &Self,
        values: Argument<'_>,
    ) -> Option<()> {
        let (mut offsets, mut words) = (Few::new(), Few::new());
        self.find_few(runner, key, &mut offsets)?;
        match values {
            Argument::Array(array) if array.dtype() == self.dtype() => {
                let layout =
                    array.known_layout().filter(|layout| layout.shape() == [offsets.len()])?;
                let mut state = array.base.state.try_lock().filter(|_| !array.is_on_gpu())?;
                let window = state.rest()?.window(layout.place())?;
                with_dtype!(self.dtype(), T => window.read(&mut words, T::to_word));
            }
            single => words.resize(offsets.len(), super::writing::word_as(single, self.dtype())?),
        }
        let place = self.known_layout()?.place();
        self.base.state.try_lock()?.for_writing()?.scatter(place, &offsets, &words)
    }

    /// Where the elements that `key` picks lie in the base.
    #[inline]
    fn find_few(&self, runner: &impl Runner, key: &Self, offsets: &mut Few<isize>) -> Option<()> {
        let mut indices = Few::<i64>::new();
        let Strided { offset, shape: &[len], strides: &[stride] } = self.known_layout()?.place()
        else {
            return None;
        };
        let is_usable = !self.is_on_gpu() && key.ndim() == 1 && !key.dtype().is_float();
        is_usable.then(|| key.read_few(runner, &mut indices))??;
        let at = |place: usize| offset + place as isize * stride;
        *offsets = Few::from_elem(0, indices.len());
        if key.dtype() == Dtype::Bool {
            let (found, mut count) = ((indices.len() == len).then_some(&mut offsets[..])?, 0);
            for (place, &is_marked) in indices.iter().enumerate() {
                (found[count], count) = (at(place), count + is_marked as usize);
            }
            offsets.truncate(count);
        } else {
            let is_signed = key.dtype().is_signed();
            for (found, &index) in offsets.iter_mut().zip(&indices) {
                *found = at(place_along(index, len).ok().filter(|_| is_signed || index >= 0)?);
            }
        }
        Some(())
    }

    /// Puts its elements in the empty `few`, in row-major order and cast to `W`.
    #[inline]
    pub(super) fn read_few<W: Element>(
        &self,
        runner: &impl Runner,
        few: &mut Few<W>,
    ) -> Option<()> {
        is_eager(runner).then(|| self.read_at_rest(few))?
    }

    fn read_at_rest<W: Element>(&self, few: &mut Few<W>) -> Option<()> {
        let layout =
            self.known_layout().filter(|layout| layout.len() <= FEW && !self.is_on_gpu())?;
        let mut state = self.base.state.try_lock()?;
        let window = state.rest()?.window(layout.place())?;
        with_dtype!(self.dtype(), T => window.read(few, cast::<T, W>));
        Some(())
    }

    /// A new array of these elements, cast to `dtype`.
    pub(super) fn of_few<W: Element>(elements: &[W], dtype: Dtype, layout: Layout) -> Self {
        let array = with_dtype!(dtype, T => Array::from_vec(elements.iter().copied().map(cast::<W, T>).collect()));
        Self::new(Base::of_memory(Mutable::of(array), Sharing::Owned), Some(layout))
    }

    fn vector<T: Element>(elements: Vec<T>) -> Self {
        let layout = Layout::row_major(&[elements.len()]);
        Self::new(
            Base::of_memory(Mutable::of(Array::from_vec(elements)), Sharing::Owned),
            Some(layout),
        )
    }
}

impl Scalar {
    /// An element cast to `dtype`.
    pub(super) fn of<W: Element>(element: W, dtype: Dtype) -> Self {
        Self::from_bits(dtype, with_dtype!(dtype, T => cast::<W, T>(element).to_word()))
    }
}
