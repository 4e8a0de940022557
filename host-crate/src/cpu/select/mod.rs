//! Selection on the CPU.

mod pack;
mod runs;

use kernels::scan::Order;
use kernels::select::Rule;
use pack::pack;
pub use runs::reduce_runs;

use super::Crew;
use super::scan::{Relay, write};
use super::{BLOCK, Evaluator, vectorized};
use crate::expr::Pass;
use crate::memory::Array;
use crate::{Element, Result};

/// Selects from the pass's first result, and returns how many it kept, with or without room.
///
/// # Safety
/// `outputs` are targets' arrays on the host, of that result's type: one, or two for a partition.
pub unsafe fn select(
    crew: Crew<'_>,
    pass: &Pass<'_>,
    rule: Rule,
    outputs: &[Array<'_>],
) -> Result<usize> {
    let select = match outputs[0].dtype.size() {
        1 => select_as::<u8>,
        2 => select_as::<u16>,
        4 => select_as::<u32>,
        _ => select_as::<u64>,
    };
    // SAFETY: the caller's contract.
    unsafe { select(crew, pass, rule, outputs) }
}

unsafe fn select_as<T: Element>(
    crew: Crew<'_>,
    pass: &Pass<'_>,
    rule: Rule,
    outputs: &[Array<'_>],
) -> Result<usize> {
    let order = Order::ascending(outputs[0].dtype);
    Relay::run(crew, pass.len, 0, |relay| {
        let mut evaluator = Evaluator::new(pass);
        let mut packed: Vec<_> =
            outputs.iter().map(|_| Vec::<T>::with_capacity(relay.longest_piece())).collect();
        let mut differs = [false; BLOCK];
        while let Some(piece) = relay.take() {
            packed.iter_mut().for_each(Vec::clear);
            let mut last = if rule == Rule::Unique {
                element_before(&mut evaluator, piece.start)
            } else {
                None
            };
            evaluator.for_each_block(piece.clone(), |block| {
                let items = block.result::<T>(0);
                let conditions = match rule {
                    Rule::Filter | Rule::Partition => block.result(1),
                    Rule::Unique => differ_from_previous(items, &mut last, order, &mut differs),
                };
                for (packed, wanted) in packed.iter_mut().zip([true, false]) {
                    pack(packed, items, conditions, wanted);
                }
            });
            let kept = relay.pass(&piece, |kept| kept + packed[0].len());
            for ((output, packed), index) in
                outputs.iter().zip(&packed).zip([kept, piece.start - kept])
            {
                // SAFETY: the caller's contract, and the counts give each piece a part of its own.
                unsafe { write(output, index, packed) };
            }
        }
    })
}

/// The element of the pass's first result before `index`, if there is one.
fn element_before<T: Element>(evaluator: &mut Evaluator<'_>, index: usize) -> Option<T> {
    let mut element = None;
    evaluator
        .for_each_block(index.saturating_sub(1)..index, |block| element = Some(block.result(0)[0]));
    element
}

/// Which of some items do not tie with the one before. `last` is before them, and becomes their last.
fn differ_from_previous<'a, T: Element>(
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
