//! Maps and reductions on the CPU.

use std::ops::Range;

use super::Evaluator;
use super::fold::Reducer;
use crate::expr::Pass;
use crate::profile::Phase;
use crate::record::{self, Recorder};
use crate::totals::Totals;

/// One worker: computes the chunks that `next` gives, and adds their reductions to `totals`.
///
/// # Safety
/// No chunk goes to anybody else too.
pub unsafe fn work(
    pass: &Pass<'_>,
    mut next: impl FnMut() -> Option<Range<usize>>,
    totals: &Totals,
    recorder: Option<&Recorder>,
) {
    let Some(first) = next() else { return };
    record::timed(recorder, Phase::Cpu, "elementwise", 0, || {
        let mut evaluator = Evaluator::new(pass);
        let mut reducers: Vec<_> =
            pass.program.folds.iter().map(|&(_, fold)| Reducer::new(fold)).collect();
        for chunk in std::iter::once(first).chain(std::iter::from_fn(next)) {
            // SAFETY: the caller's contract.
            unsafe {
                evaluator.run(chunk.clone(), |block| {
                    for (number, reducer) in reducers.iter_mut().enumerate() {
                        reducer.absorb(block.range.start, block.words(number));
                    }
                });
            }
            totals.add(chunk.start, reducers.iter_mut().map(Reducer::take).collect());
        }
    });
}
