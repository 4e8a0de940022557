//! The length of a selection, which need not be known yet.

use std::fmt;

use smallvec::SmallVec;

use crate::exec::Outcome;
use crate::memory::{Extent, Summary};
use crate::{Error, Result};

/// How many elements or runs a selection has written. After one on device data alone it is still
/// on the device, and [`get`](Self::get) waits for it.
#[must_use = "only this many elements of the target have been written"]
pub struct Count {
    summary: Summary,
    /// The length of the input.
    len: usize,
    rooms: SmallVec<[(Extent, usize); 2]>,
}

impl Count {
    pub(super) fn of(outcome: Outcome<'_>) -> Self {
        Self { rooms: outcome.rooms().collect(), len: outcome.len, summary: outcome.summary }
    }

    /// The count.
    ///
    /// # Errors
    /// A target was too short, and holds only the first of its elements; or the GPU failed.
    pub fn get(&self) -> Result<usize> {
        let count = self.summary.get()?[0] as usize;
        let mut outputs =
            self.rooms.iter().map(|&(extent, room)| (extent.after(self.len, count), room));
        match outputs.find(|(needed, room)| needed > room) {
            Some((needed, room)) => Err(Error::Invalid(format!(
                "the selection gives {needed} elements, and its target has room for {room}: use a longer one"
            ))),
            None => Ok(count),
        }
    }
}

impl fmt::Debug for Count {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Count").finish_non_exhaustive()
    }
}
