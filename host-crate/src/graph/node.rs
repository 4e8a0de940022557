//! The nodes of a graph. None ever changes, but each can remember its value.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::Statistic;
use crate::Dtype;
use crate::algorithms::axis::Columns;
use crate::algorithms::{Algorithm, Inputs};
use crate::memory::{Buffer, Detached};
use crate::program::{Callee, Combiner, Mapping};

#[cfg(test)]
thread_local! {
    /// The nodes that this thread has made, less those that it has dropped.
    pub(crate) static LIVE_NODES: Cell<isize> = const { Cell::new(0) };
}

/// A chain of work that grows past this many steps is evaluated, which frees its nodes.
pub(crate) const MOST_BACKLOG: u32 = 1 << 14;

/// So is one that has grown through this many [epochs](next_epoch). A solver's answer is never asked for until
/// the end, and would keep alive the arrays of every turn whose residual has been tested.
const MOST_EPOCHS: u32 = 4;
/// Elements in a pass that takes a GPU about as long as the host takes to build it.
const LONG_PASS: usize = 1 << 22;

thread_local! {
    static CLOCK: Cell<u64> = const { Cell::new(0) };
    static EPOCH: Cell<u32> = const { Cell::new(0) };
}

/// Notes that this thread has been asked for the result of some large work.
pub(crate) fn next_epoch() {
    EPOCH.set(EPOCH.get().wrapping_add(1));
}

/// A number between the serials of the nodes that this thread has made, and those that it will.
pub(crate) fn tick() -> u64 {
    CLOCK.set(CLOCK.get() + 1);
    CLOCK.get()
}

/// Where a node's value is remembered, as a leaf.
pub(crate) type Cache = OnceLock<Arc<Node>>;

/// Whatever holds a node carries the lifetime of its inputs. Were it here, dropping an expression
/// would count as using them.
pub(crate) struct Node {
    pub kind: Kind,
    pub dtype: Dtype,
    pub len: Length,
    pub(super) operands: Operands,
    /// Orders nodes as the program made them, and so each after its operands.
    pub(super) serial: u64,
    /// That in which it was made.
    epoch: u32,
    /// The longest chain of work behind it, in which a large array that it keeps alive counts as
    /// several steps. A leaf hands its own to its first user.
    pub(super) backlog: AtomicU32,
    /// Whether some array behind it was on the device when it was made.
    pub(super) reads_device: bool,
    /// How many long passes down columns, each of which needs the one before, are still to run for it.
    pub(super) descents: u8,
    /// How many eighths of its elements views have shown so far.
    pub(super) shown: AtomicU32,
    /// How many [`Handle`](super::Handle)s it has.
    pub(super) handles: AtomicU32,
    /// Whether an evaluation has computed it, perhaps without storing it.
    pub(super) was_computed: AtomicBool,
    pub(super) cache: Cache,
}

pub(crate) enum Kind {
    /// An expression's input.
    Array(Detached),
    /// A tensor's elements.
    Buffer(Arc<Buffer>),
    /// What the target of the update with this number holds beforehand. It names no memory, so it
    /// is harmless if it leaves that update's job.
    Old(u64),
    /// The bits of a single value.
    Scalar(u64),
    /// Each element's index.
    Index,
    /// Its operand, a single value, for each element.
    Fill,
    Apply(Callee),
    /// Its operand's elements at these offsets. What padding holds is arbitrary.
    View(Box<Mapping>),
    /// Whether the element is padding in none of the views through which this is seen.
    Valid,
    /// The total of each line of this many of its operand's elements.
    Lines(Combiner, usize),
    /// The totals of its operand's columns, within each piece.
    Columns(Box<Columns>),
    /// A statistic of its operand, which is that statistic's [`words`](Statistic::words).
    Reduce(Statistic),
    Peek(Peek),
    /// An algorithm on its operands: the values, then any table, then the parameters.
    Call(Box<Call>),
    /// One output of its operand, a call.
    Output(usize),
}

/// A single value that is read off an array.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) enum Peek {
    /// Its only element.
    Element,
    /// Its length, as an `i64`.
    Len,
}

pub(crate) struct Call {
    pub algorithm: Arc<dyn Algorithm>,
    pub inputs: Inputs,
    /// The type and the length of each.
    pub outputs: SmallVec<[(Dtype, Length); 2]>,
    pub(super) caches: SmallVec<[Cache; 2]>,
}

/// How many elements a node has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Length {
    /// It is one value, which stands for every element of whatever it meets.
    Single,
    Known(usize),
    /// It depends on the data. Lengths with the same `source` are equal.
    AtMost {
        most: usize,
        source: u64,
    },
}

impl Length {
    /// The length of a result with operands of these two. That they agree is checked elsewhere.
    pub fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Single, _) | (Self::AtMost { .. }, Self::Known(_)) => other,
            _ => self,
        }
    }

    pub fn most(self) -> usize {
        match self {
            Self::Single => 1,
            Self::Known(most) | Self::AtMost { most, .. } => most,
        }
    }

    /// Nobody knows how much will be selected, and half is never far off.
    pub fn expected(self) -> usize {
        if let Self::AtMost { most, .. } = self { most.div_ceil(2) } else { self.most() }
    }
}

pub(super) struct Operands(pub SmallVec<[Arc<Node>; 3]>);

impl Drop for Operands {
    /// Letting each operand drop its own would overflow the stack on a long chain.
    fn drop(&mut self) {
        #[cfg(test)]
        LIVE_NODES.set(LIVE_NODES.get() - 1);
        const SHORT_CHAIN: u32 = 32;
        while let Some(orphan) = self.0.pop() {
            if orphan.backlog.load(Relaxed) > SHORT_CHAIN
                && let Some(node) = &mut Arc::into_inner(orphan)
            {
                self.0.append(&mut node.operands.0);
            }
        }
    }
}

impl Node {
    pub(super) fn new(
        kind: Kind,
        dtype: Dtype,
        len: Length,
        operands: SmallVec<[Arc<Node>; 3]>,
    ) -> Arc<Self> {
        let (mut serial, mut longest, mut kept) = (CLOCK.get(), 0, 0);
        let epoch = EPOCH.get();
        for operand in &operands {
            let is_older = operand.epoch != epoch && !operand.operands().is_empty();
            serial = serial.max(operand.serial);
            match operand.kind {
                Kind::Buffer(_) => kept += operand.backlog.swap(0, Relaxed),
                _ => {
                    longest = longest.max(
                        operand
                            .backlog()
                            .saturating_add(u32::from(is_older) * MOST_BACKLOG / MOST_EPOCHS),
                    )
                }
            }
        }
        CLOCK.set(serial + 1);
        #[cfg(test)]
        LIVE_NODES.set(LIVE_NODES.get() + 1);
        let backlog = match &kind {
            Kind::Buffer(buffer) => (buffer.room.saturating_mul(dtype.size()) >> 16).min(64) as u32,
            _ => longest.saturating_add(kept + u32::from(!operands.is_empty())),
        };
        let reads_device = match &kind {
            Kind::Array(array) => array.is_on_device(),
            Kind::Buffer(buffer) => buffer.copies()[1].is_some(),
            _ => operands.iter().any(|operand| operand.reads_device),
        };
        let pending = operands
            .iter()
            .filter(|operand| operand.descents > 0 && operand.cache().get().is_none());
        let is_descent = matches!(kind, Kind::Columns(_)) && operands[0].len.most() >= LONG_PASS;
        let descents = pending
            .map(|operand| operand.descents)
            .max()
            .unwrap_or(0)
            .saturating_add(is_descent.into());
        Arc::new(Self {
            reads_device,
            descents,
            epoch,
            shown: 0.into(),
            kind,
            dtype,
            len,
            operands: Operands(operands),
            serial: serial + 1,
            backlog: backlog.into(),
            handles: 0.into(),
            was_computed: false.into(),
            cache: Cache::new(),
        })
    }

    /// A leaf to remember a value by.
    pub fn leaf(kind: Kind, dtype: Dtype, len: Length) -> Arc<Self> {
        Self::new(kind, dtype, len, SmallVec::new())
    }

    pub(super) fn backlog(&self) -> u32 {
        self.backlog.load(Relaxed)
    }

    pub(super) fn operands(&self) -> &[Arc<Node>] {
        &self.operands.0
    }

    /// Where its value is remembered. A call remembers those of all its outputs, so that asking
    /// for one after the other runs it once.
    pub(super) fn cache(&self) -> &Cache {
        match (&self.kind, self.operands().first().map(|call| &call.kind)) {
            (Kind::Output(number), Some(Kind::Call(call))) => &call.caches[*number],
            _ => &self.cache,
        }
    }

    /// Whether it is computed for each element, inside whichever stage uses it.
    pub(super) fn is_fusable(&self) -> bool {
        use Kind::*;
        self.len != Length::Single
            && matches!(self.kind, Apply(_) | Index | Fill | View(_) | Valid | Lines(..))
    }

    /// The most memory that it would take.
    pub(super) fn bytes(&self) -> usize {
        self.len.most().saturating_mul(self.dtype.size())
    }
}
