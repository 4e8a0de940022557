//! The part of a pass that one launch works on.

use std::ops::Range;

use kernels::fused::Extent;
use kernels::simt::memory::{GROUP, group_alignment};
use smallvec::SmallVec;

use crate::Result;
use crate::memory::Queue;
use crate::parallel::Carry;
use crate::profile::Phase;
use crate::program::Pass;

/// A kernel made for one pass, which runs on any part of it.
pub trait Launch: Sync {
    /// How many words it writes to each chunk's [`summary`](Chunk::summary).
    fn summary_words(&self) -> usize {
        0
    }

    /// Queues the kernel on a chunk of at least one element.
    ///
    /// # Safety
    /// The chunk is of that pass. Its memory stays valid, and free of conflicting access, until
    /// the kernel has run.
    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()>;
}

/// Some neighbouring elements of a pass, at addresses that a kernel can reach.
pub struct Chunk<'c> {
    /// Where its work is queued.
    pub queue: &'c Queue,
    pub pass: &'c Pass<'c>,
    /// Its indices in the pass.
    pub range: Range<usize>,
    /// Where its part of each output starts, and how many elements have room there.
    pub outputs: SmallVec<[(u64, usize); 2]>,
    /// What the chunks before it have left, if the algorithm carries anything.
    pub carry: Carry,
    /// Where the kernel leaves its summary.
    pub summary: *mut u64,
    /// [`Phase::LinkAndKernel`] if some array is in pinned memory.
    pub phase: Phase,
    /// The address of each input and each stored output, then each scalar, then the views' words.
    operands: SmallVec<[u64; 8]>,
    aligned: bool,
}

impl<'c> Chunk<'c> {
    /// A chunk with no outputs, whose part of each input starts at these addresses, and whose
    /// viewed arrays lie at those.
    pub fn new(
        queue: &'c Queue,
        pass: &'c Pass<'c>,
        range: Range<usize>,
        inputs: impl IntoIterator<Item = u64>,
        viewed: &[u64],
    ) -> Self {
        let mut operands: SmallVec<[u64; 8]> = inputs.into_iter().collect();
        assert_eq!(operands.len(), pass.inputs.len());
        let aligned =
            (0..).zip(pass.inputs.iter().zip(&operands)).all(|(number, (input, &address))| {
                is_aligned(address, input.dtype.size()) || pass.program.shifted.contains(&number)
            });
        operands.resize(operands.len() + pass.program.stored, 0);
        let of_views =
            pass.program.view_words().into_iter().map(|word| pass.view_word(word, viewed));
        // The kernel's parameter has at least one word.
        operands.extend(pass.scalars.iter().copied().chain(of_views).chain([0]));
        let (outputs, carry, summary) = Default::default();
        Self {
            queue,
            pass,
            range,
            outputs,
            carry,
            summary,
            phase: Phase::Kernel,
            operands,
            aligned,
        }
    }

    /// Adds an output with `room`. If the kernel writes it a group at a time, that is of elements
    /// of `group_size` bytes.
    pub fn push_output(&mut self, address: u64, room: usize, group_size: Option<usize>) {
        if self.outputs.len() < self.pass.program.stored {
            self.operands[self.pass.inputs.len() + self.outputs.len()] = address;
        }
        self.aligned &= group_size.is_none_or(|size| is_aligned(address, size));
        self.outputs.push((address, room));
    }

    /// The launches into which its kernel is cut. One that loops over the elements needs blocks for each.
    pub fn slices(&self) -> usize {
        match self.queue.slices {
            1 => 1,
            all => (all as f64 * self.range.len() as f64 / self.pass.len as f64).ceil().max(1.0)
                as usize,
        }
    }

    /// The elements, as a template takes them.
    pub fn extent(&self) -> Extent {
        let len = self.range.len();
        Extent { len, position: self.range.start, aligned_len: if self.aligned { len } else { 0 } }
    }

    /// The same for a template whose groups start afresh with each row of `len` elements.
    pub fn extent_of_rows(&self, len: usize) -> Extent {
        if len.is_multiple_of(GROUP) {
            self.extent()
        } else {
            Extent { aligned_len: 0, ..self.extent() }
        }
    }

    pub(super) fn operands(&self) -> &[u64] {
        assert!(self.outputs.len() >= self.pass.program.stored);
        &self.operands
    }
}

fn is_aligned(address: u64, size: usize) -> bool {
    address.is_multiple_of(group_alignment(size) as u64)
}
