//! A buffer's copy on the device, which another thread makes before any program has asked for it.

use std::mem;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Buffer, Detached, Queue};
use crate::{fork, parallel};

/// Whoever makes the copy holds the lock meanwhile. So nobody waits for a thread that has yet to begin.
#[derive(Default)]
pub(crate) struct EarlyCopy(Mutex<State>);

#[derive(Default)]
enum State {
    #[default]
    Unasked,
    /// A write in place waits for all who hold the buffer, so that is not held until the copying begins.
    Due(Weak<Buffer>, Queue),
    Made(Detached, Queue),
    Asked,
}

impl EarlyCopy {
    /// Lets the next [`make`](Self::make) copy `buffer`, whose early copy this is.
    pub fn order(&self, buffer: &Arc<Buffer>, queue: &Queue) {
        *self.0.lock() = State::Due(Arc::downgrade(buffer), queue.clone());
    }

    /// A failure is met again, and reported, by the program that needs the copy.
    pub fn make(&self) {
        // A child would wait for ever for the lock, and for the buffer.
        let Some(_no_fork) = fork::hold_off() else { return };
        let state = &mut *self.0.lock();
        let State::Due(buffer, queue) = state else { return };
        let Some([Some(on_host), None]) = buffer.upgrade().map(|buffer| buffer.copies()) else {
            return;
        };
        // An upload waits for what is queued, and so would a fork or the end of the call.
        if queue.stream().is_idle() == Ok(true)
            && let Ok(copy) = queue.upload_beside_caller(&on_host.0)
        {
            *state = State::Made(copy.detach(), queue.clone());
        }
    }

    /// The copy and the queue that made it, unless that has yet to begin. In that case it never does.
    pub fn take(&self) -> Option<(Detached, Queue)> {
        match mem::replace(&mut *parallel::lock_briefly(&self.0), State::Asked) {
            State::Made(copy, queue) => Some((copy, queue)),
            _ => None,
        }
    }

    /// Gives up the copy, and tells whether anybody has tried to [`take`](Self::take) it.
    pub fn end(&self) -> bool {
        matches!(mem::take(&mut *self.0.lock()), State::Asked)
    }
}
