//! The few words that a stage leaves beside its arrays, and the lengths that follow from them.

use std::sync::OnceLock;

use smallvec::SmallVec;

use super::{Array, Queue};
use crate::Result;

pub(crate) type Words = SmallVec<[u64; 3]>;

/// Finds in a summary whether its stage met bad data.
pub(crate) type Verdict = Box<dyn Fn(&[u64]) -> Result<()> + Send + Sync>;

/// How many elements an output has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// One for each element of the pass.
    PerElement,
    /// As many as the summary's first word says, which is at most one for each element.
    Selected,
    /// One for each element that is not selected.
    Rejected,
    /// This many, which are all written.
    Fixed(usize),
    /// This many `u64`s, which start at zero and to which every chunk adds.
    Counters(usize),
    /// Those of the first table, of which it starts as a copy.
    Table,
    /// As many as the algorithm appends, on the host.
    Appended(Amount),
}

/// What is known of a length beforehand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Amount {
    Exactly(usize),
    AtMost(usize),
}

impl Extent {
    /// Whether its length is in the summary.
    pub fn is_counted(self) -> bool {
        matches!(self, Self::Selected | Self::Rejected)
    }

    /// The length that the first `len` elements of the pass give it, if `count` of them are selected.
    pub fn after(self, len: usize, count: usize) -> usize {
        match self {
            Self::Selected => count,
            Self::Rejected => len - count,
            _ => len,
        }
    }
}

/// A count, the states of reductions, or the position of a bad index. After a stage on device data
/// alone they stay on the device until somebody asks.
pub(crate) struct Summary {
    words: OnceLock<Words>,
    queued: Option<(Queue, Array<'static>)>,
    verdict: Option<Verdict>,
}

impl Summary {
    pub fn known(words: Words) -> Self {
        Self { words: words.into(), queued: None, verdict: None }
    }

    /// The `u64`s that work on `queue` leaves in a device array.
    pub fn queued(queue: &Queue, words: Array<'static>) -> Self {
        Self { words: OnceLock::new(), queued: Some((queue.clone(), words)), verdict: None }
    }

    pub fn judged_by(self, verdict: Option<Verdict>) -> Self {
        Self { verdict, ..self }
    }

    /// Whether [`get`](Self::get) would not wait.
    pub fn is_known(&self) -> bool {
        self.words.get().is_some()
    }

    /// Waits for the words. It fails if they tell of bad data.
    pub fn get(&self) -> Result<&[u64]> {
        if let Some((queue, words)) = self.queued.as_ref().filter(|_| !self.is_known()) {
            let _ = self.words.set(queue.download_array(words)?.into());
        }
        let words = self.words.wait();
        self.verdict.as_ref().map_or(Ok(()), |verdict| verdict(words)).map(|()| &words[..])
    }

    /// Fails if the stage met bad data. It waits only if the stage could have.
    pub fn check(&self) -> Result<()> {
        self.verdict.as_ref().map_or(Ok(()), |_| self.get().map(drop))
    }

    /// How much of an output with `room` is filled, after a pass over `len` elements. It waits only
    /// if it has to, and may be more than the room.
    pub fn filled(&self, extent: Extent, len: usize, room: usize) -> Result<usize> {
        self.check()?;
        Ok(if extent.is_counted() { extent.after(len, self.get()?[0] as usize) } else { room })
    }
}
