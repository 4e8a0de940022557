//! Assignment: in place where it is small or others can see the memory, and otherwise lazily.

use parking_lot::MutexGuard;

use super::base::State;
use super::lazy::Reading;
use super::{Argument, CACHED_BYTES, NdArray, Runner, Sharing, is_eager, is_small, slowly};
use crate::graph::Handle;
use crate::memory::Lease;
use crate::memory::window::{Strided, Window};
use crate::tensor::{Laid, Layout, Tensor, Ufunc};
use crate::{Dtype, Engine, Error, Result};

/// What became of a write in place.
enum Outcome {
    Written,
    /// The target or the values are not at rest.
    Unsettled,
    /// They are the same memory.
    Overlapping,
    Leased(Vec<Lease>),
    /// Another thread has written since the values were worked out.
    Overtaken,
}

impl NdArray {
    /// Gives each element a new value. The values are cast and broadcast, and are as if computed first.
    pub fn assign(&self, runner: &impl Runner, values: Argument<'_>) -> Result<()> {
        self.check_writable()?;
        let (layout, mut holder) = (self.layout(runner)?, None);
        let values = self.fitted(runner, values, layout.shape(), &mut holder)?;
        let is_cached = layout.len() <= CACHED_BYTES / self.dtype().size();
        if (self.is_small() || is_cached && is_eager(runner)) && !self.is_on_gpu() {
            let outcome = match self.write_in_place(values, None) {
                Outcome::Overlapping => values
                    .array()
                    .and_then(Self::copy_now)
                    .map_or(Outcome::Overlapping, |copy| self.write_in_place((&copy).into(), None)),
                outcome => outcome,
            };
            if let Outcome::Written = outcome {
                return Ok(());
            }
        }
        slowly(runner, self.is_on_gpu(), |engine| self.write(engine, values, None).map(drop))
    }

    /// The same for the element at an index along each axis.
    #[inline]
    pub fn set(&self, runner: &impl Runner, index: &[i64], value: Argument<'_>) -> Result<()> {
        let offset = self.offset_of(runner, index)?;
        if let Some(word) =
            word_as(value, self.dtype()).filter(|_| self.is_writable && !self.is_on_gpu())
            && let Some(mut state) = self.base.state.try_lock()
            && let Some(mut window) =
                state.for_writing().and_then(|memory| memory.window_mut(Strided::element(offset)))
        {
            window.set_word(word);
            return Ok(());
        }
        self.seen_as(Layout::strided(offset, [])).assign(runner, value)
    }

    /// Gives it what `change` makes of the tensors of itself and of `others`. If that `may_fail` on bad data,
    /// it is evaluated first.
    pub(super) fn update(
        &self,
        runner: &impl Runner,
        others: &[&Self],
        may_fail: bool,
        change: impl Fn(Tensor<'static>, &[Tensor<'static>]) -> Tensor<'static> + Sync,
    ) -> Result<()> {
        self.check_writable()?;
        self.layout(runner)?;
        let operands = [&[self], others].concat();
        slowly(runner, self.is_on_gpu(), |engine| {
            loop {
                let version = self.base.state.lock().version;
                let new = Self::compute(engine, &operands, |tensors| {
                    change(tensors[0].clone(), &tensors[1..])
                })?;
                if may_fail {
                    new.check_data(engine)?;
                }
                if self.write(engine, (&new).into(), Some(version))? {
                    return Ok(());
                }
            }
        })
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        self.is_writable
            .then_some(())
            .ok_or_else(|| Error::Invalid("the array is read-only".into()))
    }

    /// Values in its type, which broadcast to `shape`. A new array goes in the `holder`.
    pub(super) fn fitted<'v>(
        &self,
        runner: &impl Runner,
        values: Argument<'v>,
        shape: &[usize],
        holder: &'v mut Option<Self>,
    ) -> Result<Argument<'v>> {
        if let Argument::Array(array) = values {
            let own = array.shape(runner)?;
            let target = shape.iter().rev().chain(std::iter::repeat(&1));
            if own.iter().rev().zip(target).any(|(own, target)| *own != 1 && own != target) {
                return Err(Error::Invalid(format!(
                    "values of {own:?} do not broadcast to {shape:?}"
                )));
            }
        }
        Ok(match word_as(values, self.dtype()) {
            Some(word) => Argument::Scalar(super::Scalar::from_bits(self.dtype(), word)),
            None if values.dtype() == Some(self.dtype()) => values,
            None => Argument::Array(holder.insert(Self::apply(
                runner,
                Ufunc::Cast(self.dtype()),
                &[values],
            )?)),
        })
    }

    /// Writes [fitted](Self::fitted) values, unless the base has left the `version` that they are for.
    fn write(&self, engine: &Engine, values: Argument<'_>, version: Option<u64>) -> Result<bool> {
        let len = self.layout(engine)?.len();
        loop {
            let mut state = self.base.state.lock();
            let is_due = state.note_use(len);
            let is_seen = matches!(state.sharing(), Sharing::Borrowed | Sharing::Volatile);
            let is_in_place = !self.is_on_gpu()
                && (is_seen
                    || is_eager(engine) && (is_due || self.is_cheap_in_place(&mut state, values)));
            drop(state);
            let is_written = match is_in_place {
                _ if len == 0 => true,
                true => self.write_now(engine, values, version)?,
                false => self.write_lazily(engine, values, version)?,
            };
            if is_written || version.is_some() {
                return Ok(is_written);
            }
        }
    }

    /// Whether a write in place costs less than a new value of the whole base.
    fn is_cheap_in_place(&self, state: &mut State, values: Argument<'_>) -> bool {
        let (layout, whole) = (self.known_layout().expect("it has been counted"), state.len);
        let is_ready = |array: &Self| {
            array.base.state.try_lock().is_some_and(|state| state.is_at_rest() || state.is_light())
        };
        if is_small(whole, self.dtype()) {
            // Lazy values that replace all of a small array are a loop's state, which should stay lazy.
            return layout.len() < whole
                || values.array().is_none_or(|array| array.is_view_of(self) || is_ready(array));
        }
        // A copy from another array's memory has no arithmetic to fuse with what follows.
        let is_copy = |array: &Self| !array.is_on_gpu() && !array.is_small() && is_ready(array);
        (layout.len() <= whole / 2 || layout.len() < whole && values.array().is_some_and(is_copy))
            && state.rest().is_some()
    }

    fn write_now(
        &self,
        engine: &Engine,
        values: Argument<'_>,
        version: Option<u64>,
    ) -> Result<bool> {
        let mut copy = None;
        loop {
            let values = copy.as_ref().map_or(values, Argument::Array);
            match (self.write_in_place(values, version), values.array()) {
                (Outcome::Written, _) => return Ok(true),
                (Outcome::Overtaken, _) => return Ok(false),
                (Outcome::Leased(leases), _) => {
                    leases.iter().try_for_each(|lease| engine.executor.revoke(lease))?
                }
                (Outcome::Overlapping, Some(array)) => copy = Some(array.to_device(engine, false)?),
                (_, Some(array)) if array.is_on_gpu() => {
                    copy = Some(array.to_device(engine, false)?)
                }
                // The values come first: they may be all that still reads the target.
                (_, array) => array
                    .into_iter()
                    .chain([self])
                    .try_for_each(|array| array.base.settle(engine))?,
            }
        }
    }

    #[inline]
    fn write_in_place(&self, values: Argument<'_>, version: Option<u64>) -> Outcome {
        let place = self.known_layout().expect("it has been counted").place();
        let write = |state: &mut State, from: Window<'_>| {
            if version.is_some_and(|version| version != state.version) {
                return Outcome::Overtaken;
            }
            let before = state.version;
            let Some(memory) = state.for_writing() else { return Outcome::Unsettled };
            let refusal = match memory.window_mut(place) {
                Some(to) if to.overlaps(&from) => Outcome::Overlapping,
                Some(mut to) => return (to.copy_from(&from), Outcome::Written).1,
                None => Outcome::Leased(memory.leases(place.reach()).cloned().collect()),
            };
            state.version = before;
            refusal
        };
        match values {
            Argument::Scalar(scalar) => {
                write(&mut self.base.state.lock(), Window::of_word(&scalar.bits(), self.dtype()))
            }
            Argument::Array(array) if array.is_view_of(self) && array.layout == self.layout => {
                Outcome::Written
            }
            Argument::Array(array) if array.is_view_of(self) => Outcome::Overlapping,
            Argument::Array(array) if !array.is_on_gpu() => {
                let (mut own, mut its) = self.lock_with(array);
                let from = array.known_layout().expect("it has been counted").place();
                its.rest()
                    .and_then(|memory| memory.window(from))
                    .map_or(Outcome::Unsettled, |from| write(&mut own, from))
            }
            _ => Outcome::Unsettled,
        }
    }

    /// The locks of two bases, which are always taken in the same order.
    pub(super) fn lock_with<'a>(
        &'a self,
        other: &'a Self,
    ) -> (MutexGuard<'a, State>, MutexGuard<'a, State>) {
        if std::sync::Arc::as_ptr(&self.base) < std::sync::Arc::as_ptr(&other.base) {
            (self.base.state.lock(), other.base.state.lock())
        } else {
            let its = other.base.state.lock();
            (self.base.state.lock(), its)
        }
    }

    /// It fails only if another thread writes meanwhile.
    fn write_lazily(
        &self,
        engine: &Engine,
        values: Argument<'_>,
        version: Option<u64>,
    ) -> Result<bool> {
        let mut reading = Reading::new(engine);
        let values = match values {
            Argument::Array(array) if array.is_view_of(self) && array.layout == self.layout => {
                return Ok(true);
            }
            Argument::Array(array) => reading.tensor(array)?,
            Argument::Scalar(scalar) => scalar.into(),
            Argument::Number(_) => unreachable!("the values have been fitted"),
        };
        let (old, len, version) = {
            let mut state = self.base.state.lock();
            (state.value(), state.len, version.unwrap_or(state.version))
        };
        let old = Laid { elements: old, layout: Layout::row_major(&[len]) }.packed();
        let new: Handle<'static> =
            old.with_view_set(self.layout(engine)?.clone(), &values)?.laid()?.elements;
        drop((old, values));
        reading.end()?;

        let mut state = self.base.state.lock();
        let is_seen = matches!(state.sharing(), Sharing::Borrowed | Sharing::Volatile);
        if state.version != version || is_seen && !self.is_on_gpu() {
            return Ok(false);
        }
        state.replace(new);
        drop(state);
        if is_seen {
            // Another library's device memory is written as a whole, between two waits for its work.
            engine.executor.wait_for_all()?;
            self.base.settle(engine)?;
            self.base.state.lock().value = None;
            engine.wait()?;
        }
        Ok(true)
    }
}

/// The bits of a number or an element as `dtype`, if they are quick to find.
#[inline]
pub(super) fn word_as(value: Argument<'_>, dtype: Dtype) -> Option<u64> {
    match value {
        Argument::Scalar(scalar) if scalar.dtype() == dtype => Some(scalar.bits()),
        Argument::Scalar(scalar) if scalar.dtype().is_float() || dtype != Dtype::F32 => {
            scalar.number().bits_as(dtype).ok()
        }
        Argument::Number(number) => number.bits_as(dtype).ok(),
        _ => None,
    }
}
