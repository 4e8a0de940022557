//! The length of a selection, which need not be known yet.

use std::fmt;

use crate::gpu::select::{Selected, Selection};
use crate::{Error, Result};

/// How many elements or runs a selection has written. After one on device data alone it is still
/// on the device, and [`get`](Self::get) waits for it.
#[must_use = "only this many elements of the target have been written"]
pub struct Count {
    pub(super) selected: Selected,
    pub(super) selection: Selection,
    /// The length of the input, and of each output that there is.
    pub(super) len: usize,
    pub(super) rooms: [usize; 2],
}

impl Count {
    /// The count.
    ///
    /// # Errors
    /// A target was too short, and holds only the first of its elements; or the GPU failed.
    pub fn get(&self) -> Result<usize> {
        let count = self.selected.get()?;
        let mut outputs = self.selection.filled(count, self.len).into_iter().zip(self.rooms);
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
