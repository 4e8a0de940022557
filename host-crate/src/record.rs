//! The taking of a profile. Without a recorder, nothing is timed.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

use crate::Result;
use crate::plan::{Explanation, Plan};
use crate::profile::{Phase, Profile, Span, Track, Transfer};

/// Completes a span once the work that it times has run.
type Pending = Box<dyn FnOnce() -> Result<Span> + Send>;

/// Collects a [`Profile`] from many threads.
pub(crate) struct Recorder {
    began: Instant,
    profile: Mutex<Profile>,
    pending: Mutex<Vec<Pending>>,
    mark: AtomicU64,
}

impl Recorder {
    pub fn new() -> Self {
        Self {
            began: Instant::now(),
            profile: Mutex::default(),
            pending: Mutex::default(),
            mark: 0.into(),
        }
    }

    /// The [mark](crate::profile::mark) of what is being recorded.
    pub fn mark(&self) -> u64 {
        self.mark.load(Ordering::Relaxed)
    }

    pub fn set_mark(&self, mark: u64) {
        self.mark.store(mark, Ordering::Relaxed);
    }

    /// Seconds since recording began.
    pub fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    pub fn defer(&self, span: impl FnOnce() -> Result<Span> + Send + 'static) {
        self.pending.lock().push(Box::new(span));
    }

    pub fn transfer(&self, direction: Phase, address: usize, bytes: usize, pinned: bool) {
        let transfer =
            Transfer { direction, address, bytes, pinned, start: self.now(), mark: self.mark() };
        self.profile.lock().transfers.push(transfer);
    }

    pub fn decide(&self, mut decision: Explanation) {
        decision.mark = self.mark();
        self.profile.lock().decisions.push(decision);
    }

    pub fn plan(&self, next: Plan) {
        match &mut self.profile.lock().plan {
            Some(plan) => plan.append(next),
            none => *none = Some(next),
        }
    }

    /// Waits for the recorded work, and hands over the profile.
    pub fn finish(&self) -> Result<Profile> {
        let seconds = self.now();
        let mut profile = std::mem::take(&mut *self.profile.lock());
        for span in std::mem::take(&mut *self.pending.lock()) {
            profile.spans.push(span()?);
        }
        profile.spans.sort_by(|a, b| a.start.total_cmp(&b.start));
        profile.seconds = profile.spans.iter().map(|span| span.end).fold(seconds, f64::max);
        Ok(profile)
    }
}

/// Runs `work` on this thread, as a span if there is a recorder.
pub(crate) fn timed<R>(
    recorder: Option<&Recorder>,
    phase: Phase,
    label: &str,
    bytes: usize,
    work: impl FnOnce() -> R,
) -> R {
    let started = recorder.map(|recorder| (recorder, recorder.now(), recorder.mark()));
    let result = work();
    if let Some((recorder, start, mark)) = started {
        let (track, end, label) = (this_thread(), recorder.now(), label.to_owned());
        recorder.profile.lock().spans.push(Span { phase, track, start, end, bytes, label, mark });
    }
    result
}

fn this_thread() -> Track {
    static THREADS: AtomicU32 = AtomicU32::new(0);
    thread_local!(static NUMBER: u32 = THREADS.fetch_add(1, Ordering::Relaxed));
    Track::Thread(NUMBER.with(|number| *number))
}
