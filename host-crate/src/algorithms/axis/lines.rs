//! A map whose program reduces lines, and may use their totals.

use kernels::axis::{THREADS, lines};
use kernels::simt::memory::GROUP;
use smallvec::{SmallVec, smallvec};

use crate::algorithms::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::codegen::Library;
use crate::cpu::Evaluator;
use crate::gpu::{Chunk, Compiled, KernelId, Launch};
use crate::memory::Extent;
use crate::program::{Program, Step};
use crate::{DeviceInfo, Result};

/// The most elements that a thread of the CPU takes at once.
const CHUNK: usize = 1 << 17;

/// The [cost](Program::cost) past which a program hides the wait for its loads.
const HEAVY: usize = 32;

pub struct Lines {
    /// Elements in a line, up to [`lines::LONGEST`].
    pub line: usize,
    /// For each result, whether it has one element for each line.
    pub per_line: SmallVec<[bool; 8]>,
}

impl Lines {
    fn kernel(&self, program: &Program) -> KernelId {
        let rows = self.line.div_ceil(GROUP * lines::threads(self.line)).next_power_of_two();
        let spreads = program.steps.iter().any(|step| matches!(step, Step::Spread(..)));
        if rows > 1 && !spreads && program.cost() > HEAVY {
            return KernelId::fused(Library::Axis, "lines_in_loop", THREADS);
        }
        KernelId::fused(Library::Axis, format!("lines_{rows}"), THREADS)
    }
}

impl Algorithm for Lines {
    fn name(&self) -> &'static str {
        "rows"
    }

    fn access(&self) -> Access {
        Access::Axis
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let extent = |&per_line: &bool| {
            if per_line { Extent::Fixed(inputs.len / self.line) } else { Extent::PerElement }
        };
        Ok(inputs.values.iter().copied().zip(self.per_line.iter().map(extent)).collect())
    }

    fn cost(&self, _: &Inputs) -> Cost {
        Cost { variant: self.line.ilog2().into(), ..Cost::default() }
    }

    fn kernels(&self, _: &Inputs, program: &Program, _: Option<&DeviceInfo>) -> Kernels {
        smallvec![self.kernel(program)]
    }

    fn stores_values(&self) -> bool {
        true
    }

    unsafe fn cpu(
        &self,
        cx: &dyn Cpu,
        Operands { pass, outputs, .. }: &Operands<'_>,
    ) -> Result<()> {
        let threads = cx.threads();
        let chunk = (pass.len / (4 * threads.count)).clamp(1, CHUNK).next_multiple_of(self.line);
        threads.share(pass.len.div_ceil(chunk), &|chunks| {
            let mut evaluator = Evaluator::storing(pass, outputs, self.line);
            // SAFETY: the caller's contract, and each chunk has whole lines and is one thread's.
            chunks.for_each(|number| unsafe {
                evaluator.run(number * chunk..pass.len.min((number + 1) * chunk), |_| ())
            });
        })
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let program = &operands.pass.program;
        let kernel = self.kernel(program).compile(cx.queue(), program)?;
        // SAFETY: the kernel is made for this pass.
        unsafe { cx.sweep(&Launcher { kernel, line: self.line }) }
    }
}

struct Launcher {
    kernel: Compiled,
    line: usize,
}

impl Launch for Launcher {
    unsafe fn launch(&self, chunk: &Chunk<'_>) -> Result<()> {
        let (extent, threads) = (chunk.extent_of_rows(self.line), lines::threads(self.line));
        let arguments =
            lines::Lines { extent, len: self.line as u32, threads_log2: threads.ilog2() };
        // SAFETY: the caller's contract; the chunk is the whole pass, and each line has its threads.
        unsafe {
            self.kernel.launch_on(
                chunk,
                (extent.len / self.line * threads).div_ceil(THREADS),
                &arguments,
            )
        }
    }
}
