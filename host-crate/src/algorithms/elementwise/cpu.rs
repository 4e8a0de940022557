//! Maps and reductions on the CPU.

use super::fold::Reducer;
use crate::Result;
use crate::algorithms::Cpu;
use crate::cpu::Evaluator;
use crate::memory::Array;
use crate::program::Pass;

/// Stores the pass's results in `outputs`, and reports each chunk's folds.
///
/// # Safety
/// The outputs are on the host, have the results' sizes and the pass's length, and may be written.
pub unsafe fn run(cx: &dyn Cpu, pass: &Pass<'_>, outputs: &[Array<'_>]) -> Result<()> {
    cx.sweep(usize::MAX, &|chunks| {
        let mut evaluator = Evaluator::storing(pass, outputs, 1);
        let folds = evaluator.folds().iter().enumerate();
        let mut reducers: Vec<_> = folds.map(|(number, fold)| Reducer::new(number, fold)).collect();
        for chunk in chunks {
            // SAFETY: the caller's contract, and the chunk is this worker's alone.
            unsafe {
                evaluator.run(chunk.clone(), |block| {
                    reducers.iter_mut().for_each(|reducer| reducer.absorb(block));
                });
            }
            if !reducers.is_empty() {
                cx.report(chunk.start, reducers.iter_mut().flat_map(Reducer::take).collect());
            }
        }
        Ok(())
    })
}
