//! Kernels made at run time from a skeleton and a program, and their launching.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use kernels::fused::Extent;
use kernels::ops::fold::Partial;
use kernels::simt::memory::group_alignment;
use smallvec::SmallVec;

use crate::codegen::{self, Library};
use crate::driver::{Kernel, Shape};
use crate::expr::{Callee, Pass, Program, Step};
use crate::memory::{Device, Queue};
use crate::profile::Phase;
use crate::{Error, Result};

/// Arrays and scalars in one kernel: its parameters hold at most 4 KiB.
const MOST_OPERANDS: usize = 480;

/// A skeleton with a program in its holes.
pub struct Fused {
    kernel: Arc<Kernel>,
    threads: usize,
}

/// A kernel made for one pass, which runs on any part of it.
pub trait Launch: Sync {
    /// Queues the kernel on the job's `elements`, of which there is at least one.
    ///
    /// # Safety
    /// `operands` are the pass's, at those elements, and `results` has room for each reduction's.
    /// Both stay valid, and free of conflicting access, until the kernel has run.
    unsafe fn launch(
        &self,
        queue: &Queue,
        operands: &Operands,
        elements: Range<usize>,
        results: *mut Partial,
    ) -> Result<()>;
}

/// Links the pass's program into `entry`, for blocks of `threads` threads, and compiles it once.
pub fn fuse(
    queue: &Queue,
    library: Library,
    entry: &str,
    threads: usize,
    pass: &Pass<'_>,
) -> Result<Fused> {
    let operands = pass.inputs.len() + pass.outputs.len() + pass.scalars.len();
    if operands > MOST_OPERANDS {
        let cause = format!(
            "the job has {operands} distinct arrays and scalars, and the GPU takes {MOST_OPERANDS}; split it, or use the CPU"
        );
        return Err(Error::Kernel { name: entry.to_owned(), cause });
    }
    for step in &pass.program.steps {
        if let Step::Apply(Callee::Custom(custom), _) = step {
            queue.device.context.suspect(&custom.signature.name.into());
        }
    }
    let ptx = || codegen::link(library, entry, threads, &pass.program);
    Ok(Fused { kernel: queue.kernel(("fused", entry, &pass.program), entry, ptx)?, threads })
}

/// Whether [`fuse`] would find its kernel ready.
pub fn is_compiled(device: &Device, entry: &str, program: &Program) -> bool {
    device.kernel(("fused", entry, program)).is_some()
}

/// What a fused kernel's expression runs on in one launch.
pub struct Operands {
    /// The address of each input and output, then each scalar.
    words: SmallVec<[u64; 8]>,
    aligned: bool,
    /// [`Phase::LinkAndKernel`] if some array is in pinned memory.
    pub phase: Phase,
}

impl Operands {
    /// `addresses` are where the launch's part of each of [`Pass::arrays`] starts.
    pub fn at(pass: &Pass<'_>, addresses: impl IntoIterator<Item = u64>) -> Self {
        let words: SmallVec<[u64; 8]> =
            addresses.into_iter().chain(pass.scalars.iter().copied()).collect();
        assert_eq!(words.len(), pass.inputs.len() + pass.outputs.len() + pass.scalars.len());
        let aligned = pass.arrays().zip(&words).all(|((array, _), address)| {
            address.is_multiple_of(group_alignment(array.dtype.size()) as u64)
        });
        Self { words, aligned, phase: Phase::Kernel }
    }

    /// Those of a pass whose arrays are all on the device, claimed for `queue`.
    pub fn claim(queue: &Queue, pass: &Pass<'_>) -> Result<Self> {
        let addresses = pass.arrays().map(|(array, writes)| queue.claim(array, writes));
        Ok(Self::at(pass, addresses.collect::<Result<SmallVec<[u64; 8]>>>()?))
    }

    /// The address of one of [`Pass::arrays`].
    pub fn address(&self, array: usize) -> u64 {
        self.words[array]
    }

    /// The extent of a launch on the job's elements `position..position + len`.
    pub fn extent(&self, position: usize, len: usize) -> Extent {
        Extent { len, position, aligned_len: if self.aligned { len } else { 0 } }
    }
}

impl Fused {
    /// Queues a launch of `blocks` blocks.
    ///
    /// # Safety
    /// The skeleton's contract holds for `arguments`, and `operands` are those of a pass with the
    /// program that was fused. They stay valid until the kernel has run.
    pub unsafe fn launch<A: Copy>(
        &self,
        queue: &Queue,
        blocks: usize,
        arguments: &A,
        operands: &Operands,
    ) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.launch_with_shared(queue, (blocks, 0), arguments, operands) }
    }

    /// As [`launch`](Self::launch), with dynamic shared memory.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn launch_with_shared<A: Copy>(
        &self,
        queue: &Queue,
        (blocks, shared_bytes): (usize, u32),
        arguments: &A,
        operands: &Operands,
    ) -> Result<()> {
        // The parameter has at least one word.
        let words = if operands.words.is_empty() { &[0] } else { &operands.words[..] };
        let parameters: [*const c_void; 2] =
            [std::ptr::from_ref(arguments).cast(), words.as_ptr().cast()];
        let shape = Shape::new(blocks, self.threads).with_shared_bytes(shared_bytes);
        // SAFETY: the caller's contract; these are the kernel's two parameters.
        unsafe { queue.launch_as(operands.phase, &self.kernel, shape, &parameters) }
    }
}

#[cfg(test)]
mod tests {
    use crate::expr::{Job, Pass, input};

    #[test]
    fn a_scalar_is_no_part_of_the_program() {
        let saxpy = |factor: f32| {
            let (mut output, mut job) = ([0.0], Job::new());
            job.store(&mut output, factor * input(&[1.0]) + input(&[2.0]));
            Pass::of_job(&job).unwrap().program
        };
        assert_eq!(saxpy(2.0), saxpy(3.5));
    }

    #[test]
    fn a_sine_and_a_cosine_share_their_step() {
        let (x, mut job) = (input(&[1.0_f32]), Job::new());
        let _ = job.reduce((x.sin() + x.sin() * x.cos()).sum());
        let steps = Pass::of_job(&job).unwrap().program.steps;
        assert_eq!(steps.len(), ["input", "sine and cosine", "product", "sum", "cast"].len());
    }
}
