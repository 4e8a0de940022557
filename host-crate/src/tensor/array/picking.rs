//! Indexing by masks and arrays of indices. A few elements of an array at rest are picked at once.

use kernels::ops::cast;
use smallvec::SmallVec;

use super::base::{Base, stored};
use super::eager::Locked;
use super::few::Few;
use super::writing::word_as;
use super::{Argument, NdArray, Runner, SMALL_BYTES, Sharing, is_eager, is_small, slowly};
use crate::algorithms::accumulate::exact_sum;
use crate::cpu::{runs, scatter};
use crate::memory::Mutable;
use crate::memory::window::{Strided, Window};
use crate::tensor::indexing::{Picked, place_along};
use crate::tensor::layout::{Dims, broadcast};
use crate::tensor::{Index, Layout, Tensor, Ufunc};
use crate::{Dtype, Element, Engine, Result, with_dtype};

/// With a longer mask or array of indices, the general way's vectors make up for its plan, unless each
/// index picks a whole run.
const LONGEST_KEY: usize = 4096;

/// One entry of an index into an [`NdArray`].
#[derive(Clone, Debug)]
pub enum Key<'k> {
    /// Anything that can index a tensor.
    Index(Index<'static>),
    /// Integers, or a mask.
    Array(&'k NdArray),
}

impl<'k> Key<'k> {
    fn array(&self) -> Option<&'k NdArray> {
        if let Self::Array(array) = *self { Some(array) } else { None }
    }
}

/// The entries for a tensor, given the tensor of each array among `keys`.
fn entries(keys: &[Key<'_>], tensors: &[Tensor<'static>]) -> Vec<Index<'static>> {
    let mut tensors = tensors.iter();
    let entry = |key: &Key<'_>| match key {
        Key::Index(index) => index.clone(),
        Key::Array(_) => tensors.next().expect("each array has a tensor").into(),
    };
    keys.iter().map(entry).collect()
}

/// For each axis that an array picks from: the indices' shape, the indices, and the length of a mask.
type Lists = SmallVec<[(Dims, SmallVec<[i64; 32]>, Option<usize>); 2]>;

/// Slices of an array that an index picks, and where each goes among the picked elements.
struct Slices {
    /// The slice at offset 0, and the offset of each.
    slice: Layout,
    offsets: SmallVec<[isize; 32]>,
    /// The shape of the result, whose axes from `place` on are the indices'.
    shape: Dims,
    place: usize,
    /// Whether each slice's elements are neighbours, in the array and in the result.
    are_runs: bool,
}

impl NdArray {
    /// NumPy's `x[...]` with arrays among the entries: a new array.
    pub fn pick(&self, runner: &impl Runner, keys: &[Key<'_>]) -> Result<Self> {
        if let [Key::Array(key)] = keys
            && let Some(picked) = self.pick_few(runner, key)
        {
            return Ok(picked);
        } else if let Some(picked) = is_eager(runner).then(|| self.pick_now(runner, keys)).flatten()
        {
            return Ok(picked);
        }
        let operands: Vec<_> =
            [self].into_iter().chain(keys.iter().filter_map(Key::array)).collect();
        if operands.iter().any(|operand| operand.dtype() == Dtype::Bool) {
            operands.iter().try_for_each(|operand| operand.layout(runner).map(drop))?;
        }
        let picked = Self::compute(runner, &operands, |tensors| {
            tensors[0].index(entries(keys, &tensors[1..]))
        })?;
        if !self.is_whole_mask(keys) {
            slowly(runner, picked.is_on_gpu(), |engine| picked.check_data(engine))?;
        }
        Ok(picked)
    }

    /// NumPy's `x[...] = values` with arrays among the entries. Where indices repeat, the last value stays.
    pub fn put(&self, runner: &impl Runner, keys: &[Key<'_>], values: Argument<'_>) -> Result<()> {
        self.check_writable()?;
        if matches!(keys, [Key::Array(key)] if self.put_few(runner, key, values).is_some())
            || matches!(keys, [Key::Array(key)] if self.put_in_place(runner, key, values).is_some())
            || is_eager(runner) && self.put_now(runner, keys, values).is_some()
        {
            return Ok(());
        }
        let is_choice =
            self.is_whole_mask(keys) && values.array().is_none_or(|array| array.ndim() == 0);
        self.update_at(runner, keys, values, !is_choice, |tensor, entries, values| {
            tensor.set(entries, values)
        })
    }

    /// NumPy's `np.add.at`; see [`Tensor::add_at`].
    pub fn add_at(
        &self,
        runner: &impl Runner,
        keys: &[Key<'_>],
        values: Argument<'_>,
    ) -> Result<()> {
        self.check_writable()?;
        if is_eager(runner) && self.add_now(runner, keys, values).is_some() {
            return Ok(());
        }
        self.update_at(runner, keys, values, true, |tensor, entries, values| {
            tensor.add_at(entries, values)
        })
    }

    fn update_at(
        &self,
        runner: &impl Runner,
        keys: &[Key<'_>],
        values: Argument<'_>,
        may_fail: bool,
        change: fn(&mut Tensor<'static>, &[Index<'static>], &Tensor<'static>),
    ) -> Result<()> {
        let values = Self::apply(runner, Ufunc::Cast(self.dtype()), &[values])?;
        let others: Vec<_> =
            [&values].into_iter().chain(keys.iter().filter_map(Key::array)).collect();
        others.iter().try_for_each(|other| other.layout(runner).map(drop))?;
        self.update(runner, &others, may_fail, |mut tensor, others| {
            change(&mut tensor, &entries(keys, &others[1..]), &others[0]);
            tensor
        })
    }

    /// Evaluates it now, so that an index out of range is an error of the call that it was given to.
    pub(super) fn check_data(&self, engine: &Engine) -> Result<()> {
        let (value, len) = {
            let state = self.base.state.lock();
            (state.value.clone(), state.len)
        };
        value.map_or(Ok(()), |value| stored(engine, &value, len, false)?.len().map(drop))
    }

    fn is_whole_mask(&self, keys: &[Key<'_>]) -> bool {
        matches!(keys, [Key::Array(mask)] if mask.dtype() == Dtype::Bool && mask.ndim() == self.ndim())
    }

    fn pick_now(&self, runner: &impl Runner, keys: &[Key<'_>]) -> Option<Self> {
        let slices = self.slices(keys)?;
        if is_small(slices.shape.iter().product(), self.dtype()) {
            self.copy_slices(&slices)
        } else {
            runner.run(|_| self.copy_slices(&slices))
        }
    }

    fn copy_slices(&self, slices: &Slices) -> Option<Self> {
        let layout = Layout::row_major(&slices.shape);
        let mut state = self.base.state.try_lock().filter(|_| !self.is_on_gpu())?;
        let memory = state.rest()?;
        let picked = if slices.slice.shape().is_empty() {
            memory.gather(&slices.offsets)
        } else if slices.are_runs {
            runs::gather(memory, &slices.offsets, slices.slice.len()).ok()?
        } else {
            let mut picked = Mutable::zeros(layout.len(), self.dtype()).ok()?;
            slices.for_each(&layout, |own, among| {
                picked.window_mut(among)?.copy_from(&memory.window(own)?);
                Some(())
            })?;
            picked
        };
        Some(Self::new(Base::of_memory(picked, Sharing::Owned), Some(layout)))
    }

    fn put_now(&self, runner: &impl Runner, keys: &[Key<'_>], values: Argument<'_>) -> Option<()> {
        let (slices, layout, values) = self.slices_and_values(runner, keys, values)?;
        let mut state = self.base.state.try_lock()?;
        let memory = state.for_writing()?;
        memory.window_mut(self.known_layout()?.place())?;
        slices.for_each(&layout, |own, among| {
            memory.window_mut(own)?.copy_from(&values.window(among)?);
            Some(())
        })
    }

    /// Adds to single elements where they lie, so that the time does not grow with the array.
    fn add_now(&self, runner: &impl Runner, keys: &[Key<'_>], values: Argument<'_>) -> Option<()> {
        let (slices, layout, values) = self
            .slices_and_values(runner, keys, values)
            .filter(|(slices, ..)| slices.slice.shape().is_empty())?;
        let mut terms = Few::new();
        values
            .window(layout.place())?
            .for_each_word(|word| terms.push((slices.offsets[terms.len()], word)));
        terms.sort_unstable();
        let mut state = self.base.state.try_lock()?;
        let memory = state.for_writing()?;
        memory.window_mut(self.known_layout()?.place())?;
        for run in terms.chunk_by(|a, b| a.0 == b.0) {
            let (mut element, words) =
                (memory.window_mut(Strided::element(run[0].0))?, run.iter().map(|term| term.1));
            element.set_word(with_dtype!(self.dtype(), T => added(T::from_word(element.word()), words.map(T::from_word)).to_word()));
        }
        Some(())
    }

    /// The slices that a small assignment picks, and a row-major copy of its values.
    fn slices_and_values(
        &self,
        runner: &impl Runner,
        keys: &[Key<'_>],
        values: Argument<'_>,
    ) -> Option<(Slices, Layout, Mutable)> {
        let (slices, mut holder) = (self.slices(keys).filter(|_| !self.is_on_gpu())?, None);
        let layout = Some(Layout::row_major(&slices.shape))
            .filter(|layout| is_small(layout.len(), self.dtype()))?;
        let values = match self.fitted(runner, values, &slices.shape, &mut holder).ok()? {
            Argument::Scalar(scalar) => {
                Mutable::copy_of(&Window::of_word(&scalar.bits(), self.dtype()), layout.place())
            }
            values => Mutable::copy_of(
                &Locked::at_rest(values.array().into_iter())?.window(values.array()?)?,
                layout.place(),
            ),
        };
        Some((slices, layout, values.ok()?))
    }

    /// `x[indices] = values` of vectors at rest. `None` if anything is wrong, or the general way is quicker.
    fn put_in_place(
        &self,
        runner: &impl Runner,
        indices: &Self,
        values: Argument<'_>,
    ) -> Option<()> {
        let (place, count) = (self.known_layout()?.place(), indices.known_layout()?.len());
        let is_usable = is_eager(runner)
            && !self.is_on_gpu()
            && scatter::repays(count, self.base.state.try_lock()?.len);
        (is_usable && self.ndim() == 1 && indices.ndim() == 1 && indices.dtype() != Dtype::Bool)
            .then_some(())?;
        let word = word_as(values, self.dtype());
        let put = || {
            let locked = Locked::at_rest([indices].into_iter().chain(values.array()))?;
            let values = match &word {
                Some(word) => Window::of_word(word, self.dtype()),
                None => locked.window(values.array()?)?,
            };
            let mut state = self.base.state.try_lock()?;
            scatter::write(
                state.for_writing()?.window_mut(place)?,
                &locked.window(indices)?,
                &values,
            )
        };
        if indices.is_small() { put() } else { runner.run(|_| put()) }
    }

    /// `None` unless the work is small or copies long runs, its indices are at rest, and nothing is wrong
    /// with them.
    fn slices(&self, keys: &[Key<'_>]) -> Option<Slices> {
        thread_local!(static ANY_INTEGER: Index<'static> = Tensor::scalar(0_i64).into());
        let (mut entries, mut shape) = (SmallVec::<[Index<'static>; 2]>::new(), Dims::new());
        let mut lists = Lists::new();
        let longest = match self.known_layout()?.shape().iter().skip(1).product() {
            row @ runs::SHORTEST.. if keys.len() == 1 => LONGEST_KEY.max(runs::MOST_ELEMENTS / row),
            _ => LONGEST_KEY,
        };
        for key in keys {
            match key {
                Key::Index(Index::Array(_)) => return None,
                Key::Index(index) => entries.push(index.clone()),
                Key::Array(array) => {
                    let before = lists.len();
                    array.push_indices(
                        &mut lists,
                        if array.ndim() == 1 { longest } else { LONGEST_KEY },
                    )?;
                    entries.extend((before..lists.len()).map(|_| ANY_INTEGER.with(Index::clone)));
                    shape = broadcast(&shape, &lists[before].0)?;
                }
            }
        }
        let picked = Picked::new(self.known_layout()?, &entries).ok()?;
        let others: Dims = (0..picked.layout.shape().len())
            .filter(|axis| picked.arrays.iter().all(|(its, _)| its != axis))
            .collect();
        let (slice, count) = (picked.layout.permuted(&others), Layout::checked(&shape).ok()?.len());
        // Each slice costs about as much as that many elements do.
        let weight = if others.is_empty() { 1 } else { slice.len().max(32) };
        let are_runs =
            picked.place == 0 && slice.strides() == Layout::row_major(slice.shape()).strides();
        let most = if are_runs && slice.len() >= runs::SHORTEST {
            runs::MOST_ELEMENTS
        } else {
            SMALL_BYTES / size_of::<u64>()
        };
        (count.checked_mul(weight)? <= most).then_some(())?;

        let mut offsets = SmallVec::from_elem(slice.offset(), count);
        for ((axis, _), (own, indices, masked)) in picked.arrays.iter().zip(&lists) {
            let (len, stride) = (picked.layout.shape()[*axis], picked.layout.strides()[*axis]);
            masked.is_none_or(|masked| masked == len).then_some(())?;
            let spread =
                (*own != shape).then(|| Layout::row_major(own).broadcast_to(&shape)).flatten();
            for (position, offset) in offsets.iter_mut().enumerate() {
                let position =
                    spread.as_ref().map_or(position, |spread| spread.offset_at(position) as usize);
                *offset += place_along(indices[position], len).ok()? as isize * stride;
            }
        }
        let (before, after) = slice.shape().split_at(picked.place);
        let shape = before.iter().chain(&shape).chain(after).copied().collect();
        Some(Slices { slice, offsets, shape, place: picked.place, are_runs })
    }

    /// Adds its indices along each axis that it picks from. A mask also gives the length that this must have.
    fn push_indices(&self, lists: &mut Lists, longest: usize) -> Option<()> {
        let shape = self.known_layout().filter(|layout| layout.len() <= longest)?.shape();
        let locked = Locked::at_rest([self].into_iter())?;
        let (window, mut indices) = (locked.window(self)?, SmallVec::new());
        match self.dtype() {
            Dtype::Bool if !shape.is_empty() => {
                indices.resize(window.len(), 0);
                let (found, mut count, mut position) = (&mut indices[..], 0, 0);
                // Every position is written and only some are counted, as a branch would be mispredicted.
                window.for_each_word(|word| {
                    found[count] = position;
                    (count, position) = (count + usize::from(word != 0), position + 1);
                });
                indices.truncate(count);
                for (len, stride) in Layout::row_major(shape).axes() {
                    let along = |position: &i64| position / stride as i64 % len as i64;
                    let along = if shape.len() == 1 {
                        indices.clone()
                    } else {
                        indices.iter().map(along).collect()
                    };
                    lists.push((Dims::from_slice(&[indices.len()]), along, Some(len)));
                }
            }
            dtype if dtype.is_float() || dtype == Dtype::Bool => return None,
            dtype => {
                let spare = if dtype.is_signed() { 64 - 8 * dtype.size() } else { 0 };
                let most = if dtype.is_signed() { u64::MAX } else { i64::MAX as u64 };
                window
                    .for_each_word(|word| indices.push((word.min(most) as i64) << spare >> spare));
                lists.push((shape.into(), indices, None));
            }
        }
        Some(())
    }
}

/// An element and some terms, added as [`Tensor::add_at`] does.
fn added<T: Element>(element: T, terms: impl Iterator<Item = T> + Clone) -> T {
    if !T::DTYPE.is_float() {
        return cast(terms.map(cast).fold(cast(element), i64::wrapping_add));
    }
    // Adding 0 would change -0.
    Some(exact_sum(terms.map(cast)))
        .filter(|&sum| sum != 0.0)
        .map_or(element, |sum| cast(cast::<T, f64>(element) + sum))
}

impl Slices {
    /// Calls `visit` with the place of each slice in the array, and in a `result` of this shape.
    fn for_each(
        &self,
        result: &Layout,
        mut visit: impl FnMut(Strided<'_>, Strided<'_>) -> Option<()>,
    ) -> Option<()> {
        let indexed = self.place..self.place + self.shape.len() - self.slice.shape().len();
        let among = result
            .permuted(&(0..indexed.start).chain(indexed.end..self.shape.len()).collect::<Dims>());
        let step = self.shape[indexed.end..].iter().product::<usize>() as isize;
        (0..).zip(&self.offsets).try_for_each(|(number, &offset)| {
            visit(
                Strided { offset, ..self.slice.place() },
                Strided { offset: number * step, ..among.place() },
            )
        })
    }
}
