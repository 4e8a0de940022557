//! Where the lanes of a divergent warp are, and which of them run next.
//!
//! The lanes that are earliest in the code run first, and join others on reaching them. So lanes
//! mostly reconverge where a GPU's would, and always at a warp-wide instruction.

use crate::code::Mask;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Status {
    Ready,
    /// In a long loop, perhaps waiting for other lanes, which therefore go first.
    Yielded,
    /// At a warp-wide instruction that other lanes have yet to reach.
    AwaitingLanes,
    /// Just past the block's barrier, which has not opened.
    AwaitingBlock,
}

/// Lanes with the same next instruction.
#[derive(Clone, Copy, Hash)]
pub struct Path {
    pub next: usize,
    pub lanes: Mask,
    pub status: Status,
}

/// The lanes that are not running.
#[derive(Default, Hash)]
pub struct Paths(Vec<Path>);

impl Paths {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn park(&mut self, next: usize, lanes: Mask, status: Status) {
        if lanes != 0 {
            self.0.push(Path { next, lanes, status });
        }
    }

    pub fn wake(&mut self, status: Status) {
        let woken = self.0.iter_mut().filter(|path| path.status == status);
        woken.for_each(|path| path.status = Status::Ready);
    }

    pub fn earliest(&self, status: Status) -> Option<Path> {
        self.0.iter().filter(|path| path.status == status).min_by_key(|path| path.next).copied()
    }

    /// Takes the lanes that run next. With them comes the instruction at which others wait.
    pub fn take_next(&mut self) -> Option<(Path, usize)> {
        let mut taken = self.earliest(Status::Ready).or_else(|| {
            self.wake(Status::Yielded);
            self.earliest(Status::Ready)
        })?;
        let mut meeting = usize::MAX;
        self.0.retain(|path| {
            if path.status == Status::AwaitingBlock || path.next < taken.next {
                true
            } else if path.next == taken.next {
                taken.lanes |= path.lanes;
                false
            } else {
                meeting = meeting.min(path.next);
                true
            }
        });
        Some((taken, meeting))
    }
}
