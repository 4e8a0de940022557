//! A sequence of launches, captured once and replayed as a CUDA graph.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::argument::{Arguments, Parameters, Passed};
use super::kernel::{Kernel, check_gpu};
use crate::driver::{self, DeviceBlock, Shape};
use crate::profile::Phase;
use crate::record;
use crate::{Engine, Result};

/// Launches that run in order, and cost the host one call. [`Engine::capture`] makes one.
///
/// It keeps its kernels and the memory of its arrays alive. Each replay has the scalars that were
/// captured, and whatever the arrays hold by then.
pub struct Graph {
    executable: driver::Graph,
    /// The memory of each array, and whether some launch writes it.
    blocks: Vec<(Arc<DeviceBlock>, bool)>,
    /// The names of its kernels.
    names: Arc<str>,
    ordinal: u32,
}

/// A [`Graph`] in the making.
pub struct Capture<'e> {
    engine: &'e Engine,
    chain: driver::Chain,
    /// As in the graph, by the block's address.
    blocks: BTreeMap<usize, (Arc<DeviceBlock>, bool)>,
    names: BTreeSet<Arc<str>>,
}

impl Engine {
    /// A graph of the launches that `launches` adds. None of them runs yet.
    ///
    /// # Errors
    /// `launches` fails, or there is no usable GPU.
    pub fn capture(&self, launches: impl FnOnce(&mut Capture<'_>) -> Result<()>) -> Result<Graph> {
        let queue = self.queue()?;
        let chain = driver::Chain::new(&queue.device.context)?;
        let mut capture =
            Capture { engine: self, chain, blocks: BTreeMap::new(), names: BTreeSet::new() };
        launches(&mut capture)?;
        let Capture { chain, blocks, names, .. } = capture;
        Ok(Graph {
            executable: record::timed(queue.recorder(), Phase::Compile, "graph", 0, || {
                chain.finish()
            })?,
            blocks: blocks.into_values().collect(),
            names: Vec::from_iter(names).join(", ").into(),
            ordinal: queue.info().ordinal,
        })
    }
}

impl Capture<'_> {
    /// Adds a launch, which will start when the one before it has ended.
    ///
    /// # Errors
    /// The GPU cannot run this shape.
    pub fn launch<P: Parameters>(
        &mut self,
        kernel: &Kernel<P>,
        shape: Shape,
        arguments: impl Arguments<P>,
    ) -> Result<()> {
        let (kernel, passed) =
            (kernel.on(self.engine.queue()?)?, Passed::of(arguments, self.engine)?);
        // SAFETY: there is a value of the right size for each parameter.
        unsafe { self.chain.push(kernel, shape, &passed.pointers()) }?;
        self.names.insert(kernel.name().clone());
        for (block, writes) in passed.blocks {
            self.blocks.entry(Arc::as_ptr(&block).addr()).or_insert((block, false)).1 |= writes;
        }
        Ok(())
    }
}

impl Graph {
    /// Queues all of the launches on `engine`'s stream, after the conflicting work on their arrays.
    ///
    /// # Errors
    /// As for [`Kernel::launch`].
    ///
    /// # Safety
    /// The contract of [`Kernel::launch`] holds for each launch. The graph does not borrow its
    /// arrays, so during this call no other thread uses one that it writes, or writes one that it
    /// reads.
    pub unsafe fn replay(&mut self, engine: &Engine) -> Result<()> {
        let queue = engine.queue()?;
        check_gpu(&self.names, self.ordinal, queue)?;
        let stream = queue.stream();
        for (block, writes) in &self.blocks {
            if *writes { block.write_on(stream) } else { block.read_on(stream) }?;
        }
        queue.device.context.suspect(&self.names);
        // SAFETY: the caller's contract; the arrays are claimed.
        queue.timed(Phase::Kernel, &self.names, 0, || unsafe { self.executable.launch(stream) })
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Graph").field(&self.names).finish()
    }
}

impl fmt::Debug for Capture<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Capture").field(&self.names).finish()
    }
}
