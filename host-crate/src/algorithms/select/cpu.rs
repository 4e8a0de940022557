//! Selection on the CPU.

use std::slice;

use kernels::scan::Order;
use kernels::select::Rule;

use super::pack::pack;
use crate::algorithms::scan::write;
use crate::algorithms::{Chunks, Cpu, fill};
use crate::cpu::{BLOCK, Evaluator, convert, vectorized};
use crate::memory::Array;
use crate::parallel::{Carry, CarryChain};
use crate::program::{Pass, Step};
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
    let are_indices = pass.program.steps[pass.program.results[0].0.step()] == Step::Index;
    let work = match outputs[0].dtype.size() {
        _ if are_indices && rule == Rule::Filter => find,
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

/// A filter of the elements' own indices. They are packed as offsets in their chunk, which have half the bits.
unsafe fn find(
    chunks: Chunks<'_>,
    chain: &CarryChain,
    pass: &Pass<'_>,
    _: Rule,
    outputs: &[Array<'_>],
) -> Option<()> {
    let mask = pass.program.plain_input(1).and_then(|input| pass.inputs[input].host_address());
    let (output, mut evaluator) = (&outputs[0], Evaluator::new(pass));
    let (mut packed, mut offsets) = (Vec::new(), [0_u32; BLOCK]);
    for chunk in chunks {
        packed.clear();
        packed.reserve(chunk.len());
        let mut add = |start: usize, conditions: &[bool]| {
            let first = (start - chunk.start) as u32;
            vectorized(
                #[inline(always)]
                || {
                    offsets
                        .iter_mut()
                        .enumerate()
                        .for_each(|(at, offset)| *offset = first + at as u32)
                },
            );
            pack(&mut packed, &offsets[..conditions.len()], conditions, true);
        };
        if let Some(mask) = mask {
            // SAFETY: the input holds the chunk, and its elements are the conditions.
            let conditions =
                unsafe { slice::from_raw_parts(mask.add(chunk.start).cast(), chunk.len()) };
            let starts = chunk.clone().step_by(BLOCK);
            starts.zip(conditions.chunks(BLOCK)).for_each(|(start, block)| add(start, block));
        } else {
            evaluator
                .for_each_block(chunk.clone(), |block| add(block.range.start, block.result(1)));
        }
        let Carry { count, .. } =
            chain.pass(&chunk, |carry| carry.after([packed.len() as u64, 0, 0]))?;
        let room = count.min(output.len)..output.len.min(count + packed.len());
        let first = chunk.start as u64;
        let index = move |offset| first + u64::from(offset);
        // SAFETY: the caller's contract, and the counts give each chunk a part of its own.
        unsafe { fill(output, room, |indices| convert(&packed, indices, index)) };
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
