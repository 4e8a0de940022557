//! NumPy's kind of array over tensors: views alias their base, and writes happen in place.
//!
//! | Module | Job |
//! |---|---|
//! | [`base`] | The elements that views share: a lazy value, memory, or both |
//! | [`eager`] | Functions on small arrays, computed at once |
//! | [`few`], [`lines`] | Picks, searches, reductions and sorts of a few elements, by plain loops |
//! | [`whole`], [`cached`], [`updating`] | Reductions of a cached array; `x += y` on memory |
//! | [`making`] | Zeros, copies and joins |
//! | [`lazy`] | Everything else, as tensors |
//! | [`views`], [`picking`], [`writing`] | Slices; masks and arrays of indices; assignment |
//! | [`sharing`] | Memory that other libraries have too |
//! | [`prefetching`] | Uploads that begin while a function builds its program |

mod base;
mod cached;
mod chaining;
mod eager;
mod few;
mod lazy;
mod lines;
mod making;
mod picking;
mod prefetching;
mod scalar;
mod sharing;
mod updating;
mod views;
mod whole;
mod writing;

use std::fmt;
use std::sync::Arc;

use self::base::Base;
pub use self::lines::{Computed, LineOp};
pub use self::picking::Key;
pub use self::prefetching::Prefetch;
pub use self::scalar::{Argument, Scalar};
pub use self::sharing::{Export, RawArray, Sharing};
use super::{Layout, Tensor};
use crate::{Dtype, Engine, Placement, Result};

/// Work on no more bytes than this is done at once: it takes less time than being lazy about it.
const SMALL_BYTES: usize = 128 << 10;
/// Up to this size, so is a single light step, which takes no longer than a schedule would. What follows it is
/// lazy, since there is then something to fuse.
const CACHED_BYTES: usize = 512 << 10;

/// An array that behaves as NumPy's do. It is what Python's `breakeven.Array` holds.
///
/// A clone or a view has the same elements, so a write through one shows in all. Large work is lazy, and is
/// planned and fused as a [`Tensor`]'s is. Small work is done at once, in well under a microsecond. Both
/// give the same bits, and laziness never shows: a write leaves earlier results with the old values.
///
/// ```
/// use breakeven::tensor::{NdArray, Ufunc};
/// use breakeven::{Engine, Op, Tensor, s};
///
/// let engine = Engine::new();
/// let x = NdArray::try_from(Tensor::arange(5))?;
/// let doubled = NdArray::apply(&engine, Ufunc::Plain(Op::Mul), &[(&x).into(), 2.into()])?;
/// x.view(&engine, &s![1..])?.assign(&engine, (&x.view(&engine, &s![..-1])?).into())?;
/// assert_eq!(engine.to_vec::<i64>(&x.to_tensor(&engine)?)?, [0, 0, 1, 2, 3]);
/// assert_eq!(doubled.get(&engine, &[-1])?.number(), 8.into());
/// # Ok::<(), breakeven::Error>(())
/// ```
///
/// Each method fails at once if it is given the wrong types, shapes or indices, and then changes nothing.
/// One that computes can also fail as [`Engine::evaluate`] does.
#[derive(Clone)]
pub struct NdArray {
    base: Arc<Base>,
    /// `None` if it is all of a base whose length depends on the data.
    layout: Option<Layout>,
    is_writable: bool,
}

/// Lends an [`NdArray`] an engine for whatever is not done at once. An [`Engine`] is one itself, and a
/// binding's can release its interpreter's lock meanwhile.
pub trait Runner {
    /// That of its engine.
    fn placement(&self) -> Placement;

    /// Whether it wants to [`run`](Self::run) even the building of a lazy step, as a profile by line does.
    fn is_watching(&self) -> bool {
        false
    }

    /// Runs `work`, which may take long.
    fn run<R: Send>(&self, work: impl FnOnce(&Engine) -> R + Send) -> R;
}

impl Runner for Engine {
    fn placement(&self) -> Placement {
        self.placement()
    }

    fn run<R: Send>(&self, work: impl FnOnce(&Engine) -> R + Send) -> R {
        work(self)
    }
}

/// Whether small work may be done at once, on the CPU.
#[inline]
fn is_eager(runner: &impl Runner) -> bool {
    matches!(runner.placement(), Placement::Auto | Placement::Cpu)
}

/// Runs `work` in the scope of the runner's engine. Arrays that the user has put on the GPU keep it there.
fn slowly<R: Send>(
    runner: &impl Runner,
    on_gpu: bool,
    work: impl FnOnce(&Engine) -> R + Send,
) -> R {
    runner.run(|engine| {
        engine.executor.mark_now();
        match engine.placement() {
            Placement::Auto if on_gpu => engine.on(Placement::Gpu).scope(work),
            _ => engine.scope(work),
        }
    })
}

impl NdArray {
    #[inline]
    fn new(base: Base, layout: Option<Layout>) -> Self {
        Self { base: Arc::new(base), layout, is_writable: true }
    }

    /// Another view of its base.
    #[inline]
    fn seen_as(&self, layout: Layout) -> Self {
        Self { base: self.base.clone(), layout: Some(layout), is_writable: self.is_writable }
    }

    #[inline]
    fn known_layout(&self) -> Option<&Layout> {
        self.layout.as_ref().or_else(|| self.base.counted.get())
    }

    /// Its layout, for which it is evaluated if its length depends on the data.
    #[inline]
    fn layout(&self, runner: &impl Runner) -> Result<&Layout> {
        match self.known_layout() {
            Some(layout) => Ok(layout),
            None => slowly(runner, self.is_on_gpu(), |_| self.base.count()),
        }
    }

    #[inline]
    fn is_small(&self) -> bool {
        self.known_layout().is_some_and(|layout| is_small(layout.len(), self.dtype()))
    }

    /// The type of its elements.
    #[inline]
    pub fn dtype(&self) -> Dtype {
        self.base.dtype
    }

    /// The number of axes.
    #[inline]
    pub fn ndim(&self) -> usize {
        self.layout.as_ref().map_or(1, |layout| layout.shape().len())
    }

    /// The length of each axis. If that depends on the data, the array is evaluated.
    #[inline]
    pub fn shape(&self, runner: &impl Runner) -> Result<&[usize]> {
        self.layout(runner).map(Layout::shape)
    }

    /// For each axis, how many elements apart its neighbours lie.
    pub fn strides(&self) -> &[isize] {
        self.layout.as_ref().map_or(&[1], Layout::strides)
    }

    /// Whether it has been put [on the GPU](Self::to_device), or comes from one that has. Any other
    /// counts as being on the host, wherever the planner has left its elements.
    #[inline]
    pub fn is_on_gpu(&self) -> bool {
        self.base.on_gpu
    }

    /// Whether it may be written. A broadcast may not.
    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// The same view, which may not be written.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { is_writable: false, ..self }
    }

    /// Whether both are views of one base.
    pub fn is_view_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.base, &other.base)
    }
}

#[inline]
fn is_small(len: usize, dtype: Dtype) -> bool {
    len.saturating_mul(dtype.size()) <= SMALL_BYTES
}

/// A new array with a tensor's values, which is as lazy as that.
impl TryFrom<Tensor<'static>> for NdArray {
    type Error = crate::Error;

    fn try_from(tensor: Tensor<'static>) -> Result<Self> {
        Self::of_tensor(&tensor, false)
    }
}

impl fmt::Debug for NdArray {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.known_layout() {
            Some(layout) => write!(formatter, "NdArray<{}>{:?}", self.dtype(), layout.shape()),
            None => write!(formatter, "NdArray<{}>[?]", self.dtype()),
        }
    }
}
