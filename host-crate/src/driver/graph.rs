//! CUDA graphs of kernels that run one after another.
//!
//! They are built node by node. Capturing a stream instead would make any other thread's wait for
//! the whole context an error meanwhile.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cust::sys::{self, CUgraph, CUgraphExec, CUgraphNode};

use super::{Context, Kernel, Shape, Stream};
use crate::Result;

/// A graph that is still being built.
pub struct Chain {
    context: Arc<Context>,
    raw: CUgraph,
    last: Option<CUgraphNode>,
    kernels: Vec<Arc<Kernel>>,
}

impl Chain {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        context.call(|| unsafe { sys::cuGraphCreate(&mut raw, 0) })?;
        Ok(Self { context: context.clone(), raw, last: None, kernels: Vec::new() })
    }

    /// Adds a launch after the last. The driver copies the parameters before this returns.
    ///
    /// # Safety
    /// There is a pointer to a value for each parameter.
    pub unsafe fn push(
        &mut self,
        kernel: &Arc<Kernel>,
        shape: Shape,
        parameters: &[*const c_void],
    ) -> Result<()> {
        let mut node = ptr::null_mut();
        let (after, count) = self.last.as_ref().map_or((ptr::null(), 0), |last| (last, 1));
        // SAFETY: the caller's contract; the graph and its last node are alive.
        kernel.submit(shape, parameters, |launch| unsafe {
            sys::cuGraphAddKernelNode(&mut node, self.raw, after, count, launch)
        })?;
        self.last = Some(node);
        self.kernels.push(kernel.clone());
        Ok(())
    }

    pub fn finish(mut self) -> Result<Graph> {
        let mut raw = ptr::null_mut();
        // SAFETY: the graph is alive, and the pointer is to a local.
        self.context.call(|| unsafe { sys::cuGraphInstantiateWithFlags(&mut raw, self.raw, 0) })?;
        Ok(Graph {
            context: self.context.clone(),
            raw,
            _kernels: std::mem::take(&mut self.kernels),
        })
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        // SAFETY: the last use; what was made from it does not need it.
        self.context.clean_up(|| unsafe { sys::cuGraphDestroy(self.raw) });
    }
}

/// A graph that is ready to launch.
pub struct Graph {
    context: Arc<Context>,
    raw: CUgraphExec,
    _kernels: Vec<Arc<Kernel>>,
}

// SAFETY: the driver lets any thread use a graph, one at a time.
unsafe impl Send for Graph {}
// SAFETY: every use takes `&mut self`.
unsafe impl Sync for Graph {}

impl Graph {
    /// Queues its launches.
    ///
    /// # Safety
    /// Each kernel's own contract holds until it has run.
    pub unsafe fn launch(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's contract.
        self.context.call(|| unsafe { sys::cuGraphLaunch(self.raw, stream.raw()) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the last use; the driver lets queued launches finish.
        self.context.clean_up(|| unsafe { sys::cuGraphExecDestroy(self.raw) });
    }
}
