//! What scans and selections share: each part of the job waits for the total of those before it.

use super::Engine;
use super::stand_ins::Reach;
use crate::cpu::Crew;
use crate::expr::Pass;
use crate::memory::Array;
use crate::plan::{Traffic, Work};
use crate::{Result, gpu};

impl Engine {
    /// The work of a job that the skeleton `entry` runs on the GPU, and in which each element costs
    /// the CPU `cost` more than its expression.
    pub(super) fn chained_work(
        &self,
        name: &'static str,
        pass: &Pass<'_>,
        outputs: &[Array<'_>],
        entry: &str,
        cost: f64,
    ) -> Work {
        let work = self.work_of(name, pass);
        let writes = Traffic::of(outputs, self.ordinal());
        Work {
            writes,
            cpu_cost: work.cpu_cost + cost,
            overlaps: work.reads.ordinary + writes.ordinary == 0.0,
            needs_compile: self
                .needs_compile(|device| gpu::is_compiled(device, entry, &pass.program)),
            ..work
        }
    }

    /// Calls `run` with host arrays. It says how far it has filled each output, and only that much
    /// of one on the device is overwritten.
    ///
    /// # Safety
    /// `outputs` are targets' arrays.
    pub(super) unsafe fn run_chained_on_cpu(
        &self,
        work: &Work,
        pass: &Pass<'_>,
        outputs: &[Array<'_>],
        run: impl FnOnce(Crew<'_>, &Pass<'_>, &[Array<'_>]) -> Result<[usize; 2]>,
    ) -> Result<[usize; 2]> {
        // SAFETY: the room is on the host.
        let room = |output| unsafe { self.room_for(output, Reach::Host) };
        let on_host = outputs.iter().map(room).collect::<Result<Vec<_>>>()?;
        let filled = self.with_host_arrays(pass, |pass| run(self.crew(work), pass, &on_host))?;
        for ((output, stand_in), filled) in outputs.iter().zip(&on_host).zip(filled) {
            // SAFETY: the caller's contract.
            unsafe { self.mirror(output, stand_in, filled.min(output.len)) }?;
        }
        Ok(filled)
    }
}
