//! Where the time went: spans of work, recorded only while a profile is being taken.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::plan::Explanation;

/// A kind of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// Starting the driver and the GPU, or measuring the machine.
    StartUp,
    /// Compiling a kernel.
    Compile,
    /// Getting memory from the driver or the system, or giving it back.
    Allocate,
    /// Copying between ordinary and pinned memory.
    Stage,
    /// Copying to the GPU.
    Upload,
    /// A kernel, or a copy, on device memory.
    Kernel,
    /// A kernel that reads or writes pinned memory in place, over the link.
    LinkAndKernel,
    /// Copying from the GPU.
    Download,
    /// Computing on the CPU.
    Cpu,
}

impl Phase {
    /// The phase's name for people, such as `"link + kernel"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::StartUp => "start-up",
            Self::Compile => "compile",
            Self::Allocate => "allocate",
            Self::Stage => "stage",
            Self::Upload => "upload",
            Self::Kernel => "kernel",
            Self::LinkAndKernel => "link + kernel",
            Self::Download => "download",
            Self::Cpu => "cpu",
        }
    }
}

/// Who did some work. Spans of different tracks may overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Track {
    /// A thread of the host.
    Thread(u32),
    /// A stream of the GPU.
    Stream(u32),
}

impl Track {
    fn this_thread() -> Self {
        static THREADS: AtomicU32 = AtomicU32::new(0);
        thread_local!(static NUMBER: u32 = THREADS.fetch_add(1, Ordering::Relaxed));
        Self::Thread(NUMBER.with(|number| *number))
    }
}

/// One stretch of work on one track.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Span {
    /// The kind of work.
    pub phase: Phase,
    /// Who did it.
    pub track: Track,
    /// Seconds from the start of the profile. The GPU's own clock times a stream's spans.
    pub start: f64,
    /// When it ended, likewise.
    pub end: f64,
    /// Bytes moved or allocated.
    pub bytes: usize,
    /// What it was, such as a kernel's name.
    pub label: String,
}

/// A host array that one call moved over the link, in however many chunks.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transfer {
    /// [`Phase::Upload`] or [`Phase::Download`].
    pub direction: Phase,
    /// Where the host array starts, which tells one array from another.
    pub address: usize,
    /// Its size.
    pub bytes: usize,
    /// Whether it is pinned.
    pub pinned: bool,
    /// When the call began, in seconds from the start of the profile.
    pub start: f64,
}

/// What [`Engine::profile`](crate::Engine::profile) recorded.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// Wall time, until all queued work had finished.
    pub seconds: f64,
    /// The work, in order of its start.
    pub spans: Vec<Span>,
    /// The host arrays that crossed the link, in order.
    pub transfers: Vec<Transfer>,
    /// How each job was placed, in order.
    pub decisions: Vec<Explanation>,
}

/// Completes a span once the work that it times has run.
type Pending = Box<dyn FnOnce() -> Result<Span> + Send>;

/// Collects a [`Profile`] from many threads.
pub(crate) struct Recorder {
    began: Instant,
    profile: Mutex<Profile>,
    pending: Mutex<Vec<Pending>>,
}

impl Recorder {
    pub fn new() -> Self {
        Self { began: Instant::now(), profile: Mutex::default(), pending: Mutex::default() }
    }

    /// Seconds since recording began.
    pub fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    pub fn defer(&self, span: impl FnOnce() -> Result<Span> + Send + 'static) {
        self.pending.lock().push(Box::new(span));
    }

    pub fn transfer(&self, direction: Phase, address: usize, bytes: usize, pinned: bool) {
        let transfer = Transfer { direction, address, bytes, pinned, start: self.now() };
        self.profile.lock().transfers.push(transfer);
    }

    pub fn decide(&self, decision: Explanation) {
        self.profile.lock().decisions.push(decision);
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
    let started = recorder.map(|recorder| (recorder, recorder.now()));
    let result = work();
    if let Some((recorder, start)) = started {
        let (track, end, label) = (Track::this_thread(), recorder.now(), label.to_owned());
        recorder.profile.lock().spans.push(Span { phase, track, start, end, bytes, label });
    }
    result
}
