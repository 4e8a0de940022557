//! Gather, scatter and sorted search on the GPU.

use std::ops::Range;

use kernels::indexing::{Lookup, THREADS, TILE};
use kernels::ops::fold::Partial;

use super::{Fused, Launch, Operands, fuse};
use crate::codegen::Library;
use crate::expr::{Pass, Program};
use crate::memory::{Array, Device, DeviceVec, Queue};
use crate::{Dtype, Result};

/// What a kernel does with the array that its expression points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Takes `u64` indices, and writes elements to the pass's output.
    Gather,
    /// Takes `u64` indices, and writes claims.
    Claim,
    /// Takes `u64` indices and elements, and writes those that hold a claim to the array.
    Scatter,
    /// Takes elements, and writes their `u64` ranks to the pass's output.
    Search { after_equals: bool },
}

impl Action {
    fn entry(self, dtype: Dtype) -> String {
        match self {
            Self::Gather => format!("gather_{}", dtype.size()),
            Self::Claim => "claim".into(),
            Self::Scatter => format!("scatter_{}", dtype.size()),
            Self::Search { after_equals: false } => format!("search_left_{dtype}"),
            Self::Search { after_equals: true } => format!("search_right_{dtype}"),
        }
    }

    /// Whether its kernel for an array of `dtype` is ready.
    pub fn is_compiled(self, device: &Device, dtype: Dtype, program: &Program) -> bool {
        super::is_compiled(device, &self.entry(dtype), program)
    }
}

/// Cleared device memory for an operation's kernels: a word that tells of the first index out of
/// range, then any claims.
pub struct Scratch {
    words: DeviceVec<u64>,
    address: u64,
}

impl Scratch {
    pub fn new(queue: &Queue, claims: usize) -> Result<Self> {
        // SAFETY: they are cleared next.
        let mut words = unsafe { queue.allocate(1 + claims) }?;
        queue.zero(&mut words)?;
        Ok(Self { address: queue.write(&mut words)? as u64, words })
    }

    /// Waits for the position of the first index that was out of range, if any was.
    pub fn first_stray(&self, queue: &Queue) -> Result<Option<usize>> {
        let word = queue.download(self.words.slice(..1))?[0];
        Ok((word != 0).then_some(!word as usize))
    }
}

/// A kernel, ready to run on any part of its pass.
pub struct Kernel<'k> {
    fused: Fused,
    /// Its address, which is claimed, and its length.
    array: (u64, usize),
    /// The output's place among the pass's arrays, if it has one.
    output: Option<usize>,
    scratch: &'k Scratch,
}

impl<'k> Kernel<'k> {
    /// # Safety
    /// The pass is as `action` says, and `array` is on the device. To claim or scatter, `array` is
    /// a target's and the scratch has a claim for each element; to scatter, all claims are made.
    pub unsafe fn prepare(
        queue: &Queue,
        action: Action,
        pass: &Pass<'_>,
        array: &'k Array<'_>,
        scratch: &'k Scratch,
    ) -> Result<Self> {
        Ok(Self {
            fused: fuse(queue, Library::Indexing, &action.entry(array.dtype), THREADS, pass)?,
            array: (queue.claim(array, action == Action::Scatter)?, array.len),
            output: (!pass.outputs.is_empty()).then_some(pass.inputs.len()),
            scratch,
        })
    }
}

impl Launch for Kernel<'_> {
    unsafe fn launch(
        &self,
        queue: &Queue,
        operands: &Operands,
        elements: Range<usize>,
        _: *mut Partial,
    ) -> Result<()> {
        let claims = self.scratch.address + size_of::<u64>() as u64;
        let arguments = Lookup {
            extent: operands.extent(elements.start, elements.len()),
            array: self.array.0 as *mut u8,
            array_len: self.array.1,
            output: self.output.map_or(claims, |output| operands.address(output)) as *mut u8,
            out_of_bounds: self.scratch.address as *mut u64,
        };
        // SAFETY: the caller's contract and that of `prepare`; the blocks cover the extent.
        unsafe { self.fused.launch(queue, elements.len().div_ceil(TILE), &arguments, operands) }
    }
}
