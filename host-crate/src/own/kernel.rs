//! A user's whole kernel.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::argument::{Arguments, Parameters, Passed};
use super::entry;
use crate::driver::{self, Shape};
use crate::memory::Queue;
use crate::profile::Phase;
use crate::{Engine, Error, Result};

/// A compiled kernel of your own, whose parameters are the tuple `P`: see
/// [`Parameter`](crate::own::Parameter).
///
/// ```no_run
/// # use breakeven::own::{Kernel, Shape};
/// # use breakeven::Engine;
/// # let (engine, ptx) = (Engine::new(), "");
/// let double: Kernel<(&[f32], *mut f32)> = engine.load_kernel(ptx, "double")?;
/// let from = engine.upload(&[1.0, 2.0, 3.0])?;
/// let mut to = engine.upload(&[0.0; 3])?;
/// // SAFETY: `to` is as long as `from`.
/// unsafe { double.launch(&engine, Shape::new(1, 32), (&from, &mut to)) }?;
/// assert_eq!(engine.download(&to)?, [2.0, 4.0, 6.0]);
/// # Ok::<(), breakeven::Error>(())
/// ```
pub struct Kernel<P> {
    compiled: Arc<driver::Kernel>,
    parameters: PhantomData<fn(P)>,
}

impl Engine {
    /// Compiles `ptx`, which any compiler may have written, and finds its entry point `name`.
    ///
    /// # Errors
    /// The entry point is missing, its parameters differ from `P` in number or size, the driver
    /// refuses the PTX, or there is no usable GPU.
    pub fn load_kernel<P: Parameters>(&self, ptx: &str, name: &str) -> Result<Kernel<P>> {
        check_parameters(ptx, name, P::SIZES)
            .map_err(|cause| Error::Kernel { name: name.to_owned(), cause })?;
        let compiled = self.queue()?.kernel(("own", name, ptx), name, || Ok(ptx.to_owned()))?;
        Ok(Kernel { compiled, parameters: PhantomData })
    }
}

fn check_parameters(ptx: &str, name: &str, given: &[usize]) -> Result<(), String> {
    let wanted = entry::parameter_sizes(ptx, name)?;
    if wanted == given {
        return Ok(());
    }
    Err(format!(
        "it takes {} parameters, of {wanted:?} bytes, and the handle's type lists {}, of {given:?} bytes",
        wanted.len(),
        given.len()
    ))
}

impl<P: Parameters> Kernel<P> {
    /// Queues a launch on `engine`'s stream, after the conflicting work on its arrays. They may be
    /// used or dropped at once: whatever comes next waits for the kernel.
    ///
    /// # Errors
    /// The GPU cannot run this shape. A fault or panic in the kernel is [`Error::GpuLost`], from
    /// the next call that waits.
    ///
    /// # Safety
    /// With this shape and these arguments, the kernel stays inside its arrays, writes only through
    /// `*mut` parameters, leaves valid elements there, and has no data race. Each barrier, shuffle and
    /// collective is reached by all the threads that it waits for.
    pub unsafe fn launch(
        &self,
        engine: &Engine,
        shape: Shape,
        arguments: impl Arguments<P>,
    ) -> Result<()> {
        let queue = engine.queue()?;
        let (kernel, passed) = (self.on(queue)?, Passed::of(arguments, engine)?);
        queue.device.context.suspect(kernel.name());
        // SAFETY: the caller's contract; the arrays are claimed, and the sizes have been checked.
        unsafe { queue.launch_as(Phase::Kernel, kernel, shape, &passed.pointers()) }
    }

    /// The compiled kernel, if `queue` can run it.
    pub(super) fn on(&self, queue: &Queue) -> Result<&Arc<driver::Kernel>> {
        check_gpu(self.compiled.name(), self.compiled.context().info().ordinal, queue)?;
        Ok(&self.compiled)
    }
}

/// Refuses a kernel that was loaded on another GPU than `queue`'s.
pub(super) fn check_gpu(name: &str, there: u32, queue: &Queue) -> Result<()> {
    let here = queue.info().ordinal;
    if there == here {
        return Ok(());
    }
    let cause = format!("it was loaded on GPU {there}, and this engine uses GPU {here}");
    Err(Error::Kernel { name: name.to_owned(), cause })
}

impl<P> Clone for Kernel<P> {
    fn clone(&self) -> Self {
        Self { compiled: self.compiled.clone(), parameters: PhantomData }
    }
}

impl<P> fmt::Debug for Kernel<P> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Kernel").field(self.compiled.name()).finish()
    }
}
