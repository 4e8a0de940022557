//! Selection, and the reduction of runs, on the GPU.

use kernels::scan::{OperatorKind, Order};
use kernels::select::{Outcome, Output, Rule, Select, runs, tile};

use super::fuse;
use super::scan::{Feed, THREADS};
use crate::Result;
use crate::codegen::Library;
use crate::expr::Pass;
use crate::memory::{Array, DeviceVec, Queue};

/// What a selection makes of a pass's results.
#[derive(Clone, Copy)]
pub enum Selection {
    Elements(Rule),
    Runs(OperatorKind, Order),
}

impl Selection {
    /// Its skeleton.
    pub fn entry(self, pass: &Pass<'_>) -> String {
        let size = |result: usize| pass.program.results[result].1.size();
        match self {
            Self::Elements(rule) => format!("{}_{}", rule.name(), size(0)),
            Self::Runs(operator, _) => format!("runs_{}_{}", operator.name(), size(1)),
        }
    }

    /// How many outputs it has.
    pub fn outputs(self) -> usize {
        if matches!(self, Self::Elements(Rule::Filter | Rule::Unique)) { 1 } else { 2 }
    }

    /// How far each output is filled once `count` of `len` elements have been selected.
    pub fn filled(self, count: usize, len: usize) -> [usize; 2] {
        [count, if matches!(self, Self::Elements(Rule::Partition)) { len - count } else { count }]
    }
}

/// How many elements or runs were selected, with or without room.
pub enum Selected {
    Known(usize),
    /// In the [`Outcome`] of a launch that may still be queued.
    Queued(Queue, DeviceVec<u64>),
}

impl Selected {
    pub fn get(&self) -> Result<usize> {
        match self {
            Self::Known(count) => Ok(*count),
            Self::Queued(queue, outcome) => Ok(read(queue, outcome)?.count as usize),
        }
    }
}

fn read(queue: &Queue, outcome: &DeviceVec<u64>) -> Result<Outcome> {
    let words = queue.download(outcome)?;
    Ok(Outcome { count: words[0], last: words[1], total: words[2] })
}

/// Runs a selection on a pass that is not empty. On device data it only queues that.
///
/// # Safety
/// The pass has the results that the skeleton reads, and `outputs` are targets' arrays for all
/// that it writes.
pub unsafe fn select(
    queue: &Queue,
    pass: &Pass<'_>,
    selection: Selection,
    outputs: &[Array<'_>],
) -> Result<Selected> {
    let kernel = fuse(queue, Library::Select, &selection.entry(pass), THREADS, pass)?;
    let feed = Feed::new(queue, pass, outputs)?;
    // SAFETY: each launch writes it before it is read.
    let mut latest = unsafe { queue.allocate::<u64>(size_of::<Outcome>() / 8) }?;
    let (mut count, mut previous) = (0, Outcome::default());
    for chunk in feed.chunks() {
        let before = selection.filled(count, chunk.start);
        let output = |number: usize| -> Result<Output> {
            let Array { len, dtype, .. } = outputs[number];
            let order = match selection {
                Selection::Runs(_, order) if number == 1 => order,
                _ => Order::ascending(dtype),
            };
            let (start, room) =
                (feed.output(number, before[number])?, len.saturating_sub(before[number]));
            Ok(Output { start, room, size: dtype.size(), order })
        };
        let blocks = match selection {
            Selection::Elements(_) => chunk.len().div_ceil(tile(outputs[0].dtype.size())),
            Selection::Runs(..) => {
                (chunk.len() + usize::from(chunk.end == pass.len)).div_ceil(runs::TILE)
            }
        };
        let operands = feed.inputs(&chunk)?;
        let (extent, ahead) = (operands.extent(chunk.start, chunk.len()), feed.ahead());
        let (places, outcome) =
            ([output(0)?, output(outputs.len() - 1)?], queue.write(&mut latest)?.cast());
        feed.with_chain(blocks, |chain| {
            let arguments = Select { extent, ahead, outputs: places, chain, previous, outcome };
            // SAFETY: the feed's arrays hold the chunk and what it selects, and outlast the launch.
            unsafe { kernel.launch(queue, blocks, &arguments, &operands) }
        })?;
        if feed.is_resident() {
            return Ok(Selected::Queued(queue.clone(), latest));
        }

        previous = read(queue, &latest)?;
        count += previous.count as usize;
        let after = selection.filled(count, chunk.end);
        for number in 0..outputs.len() {
            // SAFETY: the caller's contract, and the launch has written this much.
            unsafe { feed.collect(number, before[number]..after[number]) }?;
        }
    }
    feed.finish().map(|()| Selected::Known(count))
}
