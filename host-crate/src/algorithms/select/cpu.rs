//! Selection on the CPU.

use kernels::scan::Order;
use kernels::select::Rule;

use super::pack::pack;
use crate::algorithms::scan::write;
use crate::algorithms::{Chunks, Cpu};
use crate::cpu::{BLOCK, Evaluator, vectorized};
use crate::memory::Array;
use crate::parallel::{Carry, CarryChain};
use crate::program::Pass;
use crate::{Element, Result};

/// Selects from the pass's first result.
///
/// # Safety
/// `outputs` are on the host, of that result's type, and may be written: one, or two for a partition.
pub unsafe fn select(
    cx: &dyn Cpu,
    pass: &Pass<'_>,
    rule: Rule,
    outputs: &[Array<'_>],
) -> Result<()> {
    let work = match outputs[0].dtype.size() {
        1 => work::<u8>,
        2 => work::<u16>,
        4 => work::<u32>,
        _ => work::<u64>,
    };
    cx.sweep(usize::MAX, &|chunks| {
        // SAFETY: the caller's contract.
        unsafe { work(chunks, cx.chain(), pass, rule, outputs) };
        Ok(())
    })
}

unsafe fn work<T: Element>(
    chunks: Chunks<'_>,
    chain: &CarryChain,
    pass: &Pass<'_>,
    rule: Rule,
    outputs: &[Array<'_>],
) -> Option<()> {
    let order = Order::ascending(outputs[0].dtype);
    let mut evaluator = Evaluator::new(pass);
    let (mut packed, mut differs) = (vec![Vec::<T>::new(); outputs.len()], [false; BLOCK]);
    for chunk in chunks {
        for packed in &mut packed {
            packed.clear();
            packed.reserve(chunk.len());
        }
        let mut last =
            if rule == Rule::Unique { element_before(&mut evaluator, chunk.start) } else { None };
        evaluator.for_each_block(chunk.clone(), |block| {
            let items = block.result::<T>(0);
            let conditions = match rule {
                Rule::Filter | Rule::Partition => block.result(1),
                Rule::Unique => differ_from_previous(items, &mut last, order, &mut differs),
            };
            for (packed, wanted) in packed.iter_mut().zip([true, false]) {
                pack(packed, items, conditions, wanted);
            }
        });
        let summary = [packed[0].len() as u64, last.map_or(0, T::to_word), 0];
        let Carry { count: kept, .. } = chain.pass(&chunk, |carry| carry.after(summary))?;
        for ((output, packed), index) in outputs.iter().zip(&packed).zip([kept, chunk.start - kept])
        {
            // SAFETY: the caller's contract, and the counts give each chunk a part of its own.
            unsafe { write(output, index, packed) };
        }
    }
    Some(())
}

/// The element of the pass's first result before `index`, if there is one.
pub fn element_before<T: Element>(evaluator: &mut Evaluator<'_>, index: usize) -> Option<T> {
    let mut element = None;
    evaluator
        .for_each_block(index.saturating_sub(1)..index, |block| element = Some(block.result(0)[0]));
    element
}

/// Which of some items do not tie with the one before. `last` is before them, and becomes their last.
pub fn differ_from_previous<'a, T: Element>(
    items: &[T],
    last: &mut Option<T>,
    order: Order,
    differs: &'a mut [bool],
) -> &'a [bool] {
    differs[0] = !last.is_some_and(|last| order.ties(last, items[0]));
    let pairs = items.iter().zip(&items[1..]).zip(&mut differs[1..]);
    vectorized(
        #[inline(always)]
        || pairs.for_each(|((&previous, &item), differs)| *differs = !order.ties(previous, item)),
    );
    *last = items.last().copied();
    &differs[..items.len()]
}
