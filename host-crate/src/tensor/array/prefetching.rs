//! Uploads that begin before the program that needs them is known.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::base::Base;
use super::{NdArray, Runner, Sharing};
use crate::exec::{Call, MOST_PREFETCHED_BYTES};
use crate::memory::{Buffer, DIRECT_BYTES};

/// Spans one call of a function that builds and evaluates a program. The inputs that its last call took to the GPU
/// are uploaded on other threads, while this one is still building.
///
/// It changes no result. Dropping it waits for an upload that is under way, and frees the copies that went unused.
///
/// ```
/// use breakeven::tensor::{NdArray, Prefetch};
/// use breakeven::{Engine, Result, Tensor};
///
/// fn spread(engine: &Engine, x: &NdArray) -> Result<f64> {
///     let _prefetch = Prefetch::begin(engine, spread as *const () as usize, &[x]);
///     let x = x.to_tensor(engine)?;
///     let sorted = x.sort(0);
///     engine.item(&(sorted.max(..) - sorted.min(..)))
/// }
///
/// let x = NdArray::try_from(Tensor::from_vec(vec![3.0, 1.0, 2.0], [3])?)?;
/// assert_eq!(spread(&Engine::new(), &x)?, 2.0);
/// # Ok::<(), breakeven::Error>(())
/// ```
#[must_use = "it is of use until it is dropped"]
pub struct Prefetch(Option<Call>);

impl Prefetch {
    /// `function` is any number that tells it from others, such as its address. Only inputs of over 256 KiB in host
    /// memory are uploaded early, and at most 64 MiB of them.
    pub fn begin(runner: &impl Runner, function: usize, inputs: &[&NdArray]) -> Self {
        let is_suited = |base: &&Base| {
            let bytes = base.state.lock().len.saturating_mul(base.dtype.size());
            !base.on_gpu && (DIRECT_BYTES + 1..=MOST_PREFETCHED_BYTES).contains(&bytes)
        };
        let bases: SmallVec<[_; 4]> =
            inputs.iter().map(|input| &*input.base).filter(is_suited).collect();
        if bases.is_empty() || runner.is_watching() {
            return Self(None);
        }
        let buffers = || bases.iter().filter_map(|base| snapshot(base)).collect();
        Self(runner.run(|engine| engine.executor.begin_call(function, buffers)))
    }
}

/// What programs will read for its elements until those are written, if nobody else may do that.
fn snapshot(base: &Base) -> Option<Arc<Buffer>> {
    let mut state = base.state.lock();
    let value = (state.sharing() != Sharing::Volatile).then(|| state.value())?;
    value.get().as_buffer().filter(|buffer| !buffer.may_change()).cloned()
}

impl fmt::Debug for Prefetch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Prefetch").field("is_active", &self.0.is_some()).finish()
    }
}
