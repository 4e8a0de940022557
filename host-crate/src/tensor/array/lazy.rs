//! Arrays as tensors, and tensors as arrays.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::base::Base;
use super::{NdArray, Runner, Sharing, is_eager, is_small, slowly};
use crate::graph::{AnyExpr, Handle, Length};
use crate::memory::{Lease, Mutable};
use crate::tensor::{Laid, Layout, Shape, Tensor};
use crate::{Engine, Result};

/// The reading of some arrays by one operation.
pub(super) struct Reading<'e> {
    engine: &'e Engine,
    /// Of memory that others may write as soon as the operation returns, and its size.
    volatile: Vec<Lease>,
    volatile_bytes: usize,
    /// Whether all that is read is small, and costs next to nothing to have.
    is_small: bool,
}

impl<'e> Reading<'e> {
    pub fn new(engine: &'e Engine) -> Self {
        Self { engine, volatile: Vec::new(), volatile_bytes: 0, is_small: is_eager(engine) }
    }

    /// An array's present elements.
    pub fn tensor(&mut self, array: &NdArray) -> Result<Tensor<'static>> {
        let (base, executor) = (&*array.base, &self.engine.executor);
        let mut state = base.state.lock();
        let Some(layout) = array.known_layout() else {
            self.is_small = false;
            return Ok(Tensor::of_handle(state.value(), Shape::Counted));
        };
        let (len, reach) = (layout.len(), layout.place().reach());
        let is_due = state.note_use(len) && is_eager(self.engine) && !base.on_gpu;
        if is_due && state.rest().is_none() {
            parking_lot::MutexGuard::unlocked(&mut state, || base.settle(self.engine))?;
        }
        self.is_small &=
            is_small(len, base.dtype) && !base.on_gpu && (state.is_at_rest() || state.is_light());

        let (is_volatile, is_part) =
            (state.sharing() == Sharing::Volatile, reach.len() < state.len / 2);
        if let Some(window) = state.window(layout.place()) {
            // A copy of a few elements costs less than a lease would cost the next write.
            let is_sparse = len < reach.len() / 8 && len < state.len / 2;
            if len == 1 {
                return Ok(Tensor::laid_out(
                    AnyExpr::word(window.word(), base.dtype),
                    layout.packed(),
                ));
            } else if is_small(len, base.dtype)
                && (is_volatile || is_sparse)
                && !layout.is_broadcast()
            {
                let (packed, mut copy) =
                    (layout.packed(), Mutable::copy_of(&window, layout.packed().place())?);
                return Ok(Tensor::laid_out(AnyExpr::of_buffer(copy.lease(0..len).0), packed));
            }
        }
        let (tensor, lease) = match &mut state.memory {
            Some(memory) if memory.is_current && is_part && !base.on_gpu => {
                let (buffer, lease) = memory.elements.lease(reach.clone());
                let layout = Layout::strided(layout.offset() - reach.start as isize, layout.axes());
                (Tensor::laid_out(AnyExpr::of_buffer(buffer), layout), is_volatile.then_some(lease))
            }
            _ => {
                let (value, lease) = state.value_and_lease();
                (Tensor::of_handle(value, Shape::Known(layout.clone())), lease)
            }
        };
        drop(state);
        if let Some(lease) = lease {
            self.volatile.push(lease);
            self.volatile_bytes += reach.len() * base.dtype.size();
            if base.on_gpu {
                executor.wait_for_all()?;
            }
        }
        Ok(tensor)
    }

    /// Evaluates `results` if that is quick, or if it saves copying what others may write.
    pub fn conclude(&self, results: &[&NdArray]) -> Result<()> {
        let mut bytes = 0_usize;
        for result in results {
            bytes = bytes
                .saturating_add(result.base.state.lock().len.saturating_mul(result.dtype().size()));
        }
        if self.is_small && bytes <= super::SMALL_BYTES || self.volatile_bytes > bytes / 4 {
            NdArray::evaluate(self.engine, results)?;
            results.iter().try_for_each(|result| result.layout(self.engine).map(drop))?;
        }
        Ok(())
    }

    /// Ends the leases on what others may write. The tensors have been dropped, or they get copies.
    pub fn end(self) -> Result<()> {
        self.volatile.iter().try_for_each(|lease| self.engine.executor.revoke(lease))?;
        if self.volatile.iter().any(Lease::is_on_device) { self.engine.wait() } else { Ok(()) }
    }
}

impl super::base::State {
    /// Whether its value has been evaluated, or is a small one that reads no array, as a range is.
    pub(super) fn is_light(&self) -> bool {
        self.value.as_ref().map(Handle::get).is_some_and(|value| match value.as_buffer() {
            Some(buffer) => buffer.copies()[0].is_some(),
            None => is_small(self.len, value.dtype()) && value.is_formula(),
        })
    }
}

impl NdArray {
    pub(super) fn of_tensor(tensor: &Tensor<'static>, on_gpu: bool) -> Result<Self> {
        let valid = tensor.valid()?;
        let (value, Shape::Known(layout)) = (valid.elements.get(), &valid.shape) else {
            let most = valid.elements.get().len().most();
            return Ok(Self::new(Base::of_value(valid.elements.clone(), most, on_gpu), None));
        };
        let packed = layout.packed();
        let is_whole = value.len() == Length::Single
            || value.len() == Length::Known(layout.len()) && packed == *layout;
        let value = match is_whole {
            true => valid.elements.clone(),
            false => {
                Laid { elements: valid.elements.clone(), layout: layout.clone() }.packed().elements
            }
        };
        Ok(Self::new(Base::of_value(value, packed.len(), on_gpu), Some(packed)))
    }

    /// Its present elements, which no later write changes.
    pub fn to_tensor(&self, runner: &impl Runner) -> Result<Tensor<'static>> {
        slowly(runner, self.is_on_gpu(), |engine| {
            let mut reading = Reading::new(engine);
            let tensor = reading.tensor(self)?;
            reading.end().map(|()| tensor)
        })
    }

    /// A new array from any operation on tensors, which `make` gets for the `operands`.
    ///
    /// ```
    /// # use breakeven::{Engine, Tensor, tensor::NdArray};
    /// let (engine, x) = (Engine::new(), NdArray::try_from(Tensor::arange(4))?);
    /// let total = NdArray::compute(&engine, &[&x], |tensors| tensors[0].sum(..))?;
    /// assert_eq!(total.get(&engine, &[])?.number(), 6.into());
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    pub fn compute(
        runner: &impl Runner,
        operands: &[&Self],
        make: impl FnOnce(&[Tensor<'static>]) -> Tensor<'static> + Send,
    ) -> Result<Self> {
        Self::compute_all(runner, operands, |tensors| [make(tensors)]).map(|[result]| result)
    }

    /// The same for an operation with several results.
    pub fn compute_all<const N: usize>(
        runner: &impl Runner,
        operands: &[&Self],
        make: impl FnOnce(&[Tensor<'static>]) -> [Tensor<'static>; N] + Send,
    ) -> Result<[Self; N]> {
        let on_gpu = operands.iter().any(|operand| operand.is_on_gpu());
        slowly(runner, on_gpu, |engine| {
            let mut reading = Reading::new(engine);
            let tensors = operands.iter().map(|operand| reading.tensor(operand));
            let made = make(&tensors.collect::<Result<SmallVec<[_; 3]>>>()?);
            let results = made.map(|tensor| Self::of_tensor(&tensor, on_gpu));
            results
                .iter()
                .try_for_each(|result| result.as_ref().map(drop).map_err(Clone::clone))?;
            let results = results.map(|result| result.expect("none is an error"));
            reading.conclude(&results.each_ref())?;
            if reading.is_small {
                // A range that small work reads once is likely to be read again.
                let formulas =
                    operands.iter().filter(|operand| operand.base.state.lock().rest().is_none());
                formulas
                    .filter(|operand| is_small(operand.base.state.lock().len, operand.dtype()))
                    .filter(|_| results.iter().all(Self::is_small))
                    .try_for_each(|operand| operand.base.settle(engine))?;
            }
            reading.end().map(|()| results)
        })
    }

    /// Computes arrays together, and leaves each where the plan puts it; see [`Engine::evaluate`].
    pub fn evaluate(runner: &impl Runner, arrays: &[&Self]) -> Result<()> {
        Self::evaluate_for_host(runner, arrays, 0)
    }

    /// The same, with a plan that brings the first `wanted` to the host.
    pub fn evaluate_for_host(runner: &impl Runner, arrays: &[&Self], wanted: usize) -> Result<()> {
        let pending = |array: &&Self| {
            array.base.is_intermediate.store(false, Relaxed);
            let value = array.base.state.lock().value.clone()?;
            Some(value).filter(|value| {
                value.get().as_buffer().is_none() && value.get().as_word().is_none()
            })
        };
        let mut values: SmallVec<[_; 2]> = arrays[..wanted].iter().filter_map(pending).collect();
        let wanted_values = values.len();
        values.extend(arrays[wanted..].iter().filter_map(pending));
        if values.is_empty() {
            return Ok(());
        }
        slowly(runner, arrays.iter().any(|array| array.is_on_gpu()), |engine| {
            let roots: SmallVec<[_; 2]> = values.iter().map(Handle::get).collect();
            engine.executor.keep_for_host(&roots, wanted_values)?;
            drop(roots);
            // Each lets go of what it was computed from.
            values.iter().for_each(|value| drop(value.get()));
            Ok(())
        })
    }

    /// A copy on the GPU, or on the host, which is made now.
    pub fn to_device(&self, runner: &impl Runner, on_gpu: bool) -> Result<Self> {
        self.layout(runner)?;
        slowly(runner, self.is_on_gpu(), |engine| {
            let mut reading = Reading::new(engine);
            let copy = Self::of_tensor(&reading.tensor(self)?, on_gpu)?;
            copy.base.settle(engine)?;
            copy.base.state.lock().value = None;
            reading.end().map(|()| copy)
        })
    }
}
