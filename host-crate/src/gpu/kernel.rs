//! Breakeven's own kernels: their names, their compiling and their launching.

use std::borrow::Cow;
use std::ffi::c_void;
use std::sync::Arc;
use std::time::SystemTime;

use super::Chunk;
use crate::codegen::{self, Library, Slice};
use crate::driver::{Kernel, Shape};
use crate::memory::{Device, Queue};
use crate::phase::Phase;
use crate::program::{Callee, MOST_WORDS, Program, Step};
use crate::{Error, Result};

/// Names a kernel, so that it can be compiled before it is needed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelId {
    library: Library,
    entry: Cow<'static, str>,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Form {
    /// A template, into which the stage's program is linked.
    Fused { threads: usize },
    /// The same for every program.
    Whole { registers: Option<usize> },
}

impl KernelId {
    /// A template with the stage's program linked in, for blocks of `threads` threads.
    pub fn fused(library: Library, entry: impl Into<Cow<'static, str>>, threads: usize) -> Self {
        Self { library, entry: entry.into(), form: Form::Fused { threads } }
    }

    /// A kernel that has no placeholders, with at most `registers` for each thread.
    pub fn whole(
        library: Library,
        entry: impl Into<Cow<'static, str>>,
        registers: Option<usize>,
    ) -> Self {
        Self { library, entry: entry.into(), form: Form::Whole { registers } }
    }

    /// What tells its code from that of every other kernel.
    pub fn key<'k>(&'k self, program: &'k Program) -> impl std::hash::Hash + 'k {
        (self, matches!(self.form, Form::Fused { .. }).then_some(program))
    }

    /// Whether [`compile`](Self::compile) would find it ready.
    pub fn is_compiled(&self, device: &Device, program: &Program) -> bool {
        device.kernel(self.key(program)).is_some()
    }

    /// See [`Library::compile_effort`].
    pub fn compile_effort(&self) -> usize {
        self.library.compile_effort()
    }

    /// The kernel, which is compiled the first time.
    pub fn compile(&self, queue: &Queue, program: &Program) -> Result<Compiled> {
        let Self { ref entry, form, .. } = *self;
        for step in &program.steps {
            if let Step::Apply(Callee::Custom(custom), _) = step {
                queue.device.context.suspect(&custom.signature.name.into());
            }
        }
        let ptx = || match queue.device.longest_launch() {
            Some(_) => codegen::sliced(&self.ptx(program)?, entry),
            None => self.ptx(program),
        };
        Ok(Compiled { kernel: queue.kernel(self.key(program), entry, ptx)?, form })
    }

    /// Compiles it as if no process ever had. The driver's cache on disk goes by a kernel's text, so this one is dated.
    pub fn compile_afresh(&self, queue: &Queue, program: &Program) -> Result<()> {
        let now = SystemTime::now();
        let dated = || Ok(format!("{}\n// {now:?}\n", self.ptx(program)?));
        queue.kernel(now, &self.entry, dated).map(drop)
    }

    fn ptx(&self, program: &Program) -> Result<String> {
        match self.form {
            Form::Fused { threads } => {
                self.check_operands(program)?;
                codegen::link(self.library, &self.entry, threads, program)
            }
            Form::Whole { registers } => codegen::extract(self.library, &self.entry, registers),
        }
    }

    fn check_operands(&self, program: &Program) -> Result<()> {
        let operands = program.words();
        if operands <= MOST_WORDS {
            return Ok(());
        }
        let cause = format!(
            "the job has {operands} distinct arrays and scalars, and the GPU takes {MOST_WORDS}; split it, make it a Tensor, or use the CPU"
        );
        Err(Error::Kernel { name: self.entry.to_string(), cause })
    }
}

/// A kernel that is ready to launch.
pub struct Compiled {
    kernel: Arc<Kernel>,
    form: Form,
}

impl Compiled {
    /// Queues `blocks` blocks of a fused kernel on `chunk`.
    ///
    /// # Safety
    /// The template's contract holds for `arguments`, and the chunk is of a pass with the program
    /// that was linked in. Its arrays stay valid until the kernel has run.
    pub unsafe fn launch_on<A: Copy>(
        &self,
        chunk: &Chunk<'_>,
        blocks: usize,
        arguments: &A,
    ) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.launch_with_shared(chunk, blocks, 0, arguments) }
    }

    /// The same, with `shared_bytes` of dynamic shared memory for each block.
    ///
    /// # Safety
    /// As for [`launch_on`](Self::launch_on).
    pub unsafe fn launch_with_shared<A: Copy>(
        &self,
        chunk: &Chunk<'_>,
        blocks: usize,
        shared_bytes: u32,
        arguments: &A,
    ) -> Result<()> {
        let Form::Fused { threads } = self.form else { panic!("the kernel takes no chunk") };
        let parameters: [*const c_void; 2] =
            [std::ptr::from_ref(arguments).cast(), chunk.operands().as_ptr().cast()];
        let shape = Shape::new(blocks, threads).with_shared_bytes(shared_bytes);
        // SAFETY: the caller's contract; these are the kernel's two parameters.
        unsafe { self.queue(chunk.queue, chunk.phase, shape, chunk.slices(), &parameters) }
    }

    /// Queues a whole kernel.
    ///
    /// # Safety
    /// Its contract holds for `arguments`, and every device array in them is claimed.
    pub unsafe fn launch<A: Copy>(&self, queue: &Queue, shape: Shape, arguments: &A) -> Result<()> {
        assert!(matches!(self.form, Form::Whole { .. }));
        let parameters = [std::ptr::from_ref(arguments).cast()];
        // SAFETY: the caller's contract; that is the kernel's one parameter.
        unsafe { self.queue(queue, Phase::Kernel, shape, queue.slices, &parameters) }
    }

    /// Queues a row of blocks in one launch or, if the device limits their time, in up to `slices`.
    ///
    /// # Safety
    /// As for [`Queue::launch_as`].
    unsafe fn queue(
        &self,
        queue: &Queue,
        phase: Phase,
        mut shape: Shape,
        slices: usize,
        parameters: &[*const c_void],
    ) -> Result<()> {
        if queue.device.longest_launch().is_none() {
            // SAFETY: the caller's contract.
            return unsafe { queue.launch_as(phase, &self.kernel, shape, parameters) };
        }
        let (name, blocks) = (self.kernel.name(), shape.grid[0]);
        let too_many = |_| Error::Kernel {
            name: name.to_string(),
            cause: format!("{blocks} blocks are too many"),
        };
        let all = i32::try_from(blocks).map_err(too_many)?.cast_unsigned();
        // A slice with fewer blocks than multiprocessors would be no shorter.
        let each = blocks.div_ceil(slices).next_multiple_of(queue.info().multiprocessors as usize);
        let _turn = queue.take_turn();
        for first in (0..blocks).step_by(each.max(1)) {
            let slice: Slice = [first as u32, all];
            let parameters = [parameters, &[slice.as_ptr().cast()]].concat();
            shape.grid[0] = each.min(blocks - first);
            // SAFETY: the caller's contract; the kernel takes a slice, and those cover the grid in order.
            let launched = unsafe { queue.launch_as(phase, &self.kernel, shape, &parameters) };
            launched.map_err(|error| {
                if first == 0 { error } else { queue.device.context.abandon(&error) }
            })?;
            if each < blocks {
                queue.stream().flush();
            }
        }
        Ok(())
    }
}
