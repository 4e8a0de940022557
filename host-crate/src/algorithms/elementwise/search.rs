//! `any` and `all` on the CPU, which stop at the first element that settles them.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::algorithms::Cpu;
use crate::cpu::{BLOCK, Evaluator, vectorized};
use crate::program::Pass;
use crate::{Dtype, Element, Result};

/// Elements between two looks at whether the search is over.
const STRETCH: usize = 1 << 15;

/// Reports for each chunk a count of truths. Once some element is `sought`, that is only a count that says so.
pub fn run(cx: &dyn Cpu, pass: &Pass<'_>, sought: bool) -> Result<()> {
    // Most searches that succeed do so at once, and need no other thread.
    let is_found = AtomicBool::new(has(&mut Evaluator::new(pass), 0..pass.len.min(BLOCK), sought));
    let threads = if is_found.load(Relaxed) { 1 } else { usize::MAX };
    cx.sweep(threads, &|chunks| {
        let mut evaluator = None;
        for chunk in chunks {
            for start in chunk.clone().step_by(STRETCH).take_while(|_| !is_found.load(Relaxed)) {
                let evaluator = evaluator.get_or_insert_with(|| Evaluator::storing(pass, &[], 1));
                if has(evaluator, start..chunk.end.min(start + STRETCH), sought) {
                    is_found.store(true, Relaxed);
                }
            }
            let count = if is_found.load(Relaxed) == sought { chunk.len() } else { 0 };
            cx.report(chunk.start, [count as u64, 0, 0][..].into());
        }
        Ok(())
    })
}

fn has(evaluator: &mut Evaluator<'_>, range: Range<usize>, sought: bool) -> bool {
    let (dtype, mut is_found) = (evaluator.folds()[0].dtype, false);
    evaluator.for_each_block(range, |block| {
        is_found |= match dtype {
            Dtype::Bool => contains(block.folded::<bool>(0)[0], sought),
            _ => contains(block.folded::<u64>(0)[0], sought),
        };
    });
    is_found
}

/// Each item is 0 or 1.
fn contains<T: Element>(items: &[T], sought: bool) -> bool {
    vectorized(
        #[inline(always)]
        || {
            let bytes = items.iter().map(|item| item.to_word() as u8);
            if sought { bytes.fold(0, |a, b| a | b) == 1 } else { bytes.fold(1, |a, b| a & b) == 0 }
        },
    )
}
