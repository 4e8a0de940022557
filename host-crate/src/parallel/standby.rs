//! Helpers that stay awake for a moment after a job, since the next one of a loop comes sooner than they
//! could be woken.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::helpers::Job;
use super::pool;
use crate::fork;

/// How long a helper spins before it goes back to rayon: a few times what waking it would take.
const STAY: Duration = Duration::from_micros(100);

/// It takes no further job after this long in all. Rayon may have given it the first while it waited in the
/// middle of other work, which cannot go on until it returns.
const LONGEST_SERVICE: Duration = Duration::from_millis(2);

/// A helper waits in the seat of its number, so that a loop's jobs find the same threads and caches. A seat
/// is null, [`TAKEN`], or holds a job that its helper has yet to see.
#[repr(align(128))]
struct Seat(AtomicPtr<Job>);

const TAKEN: *mut Job = ptr::dangling_mut();

static SEATS: [Seat; 64] = [const { Seat(AtomicPtr::new(ptr::null_mut())) }; _];

/// Rises whenever rayon needs its threads back.
static DISMISSALS: AtomicUsize = AtomicUsize::new(0);

/// Whether this thread's jobs go to the pool that the seated helpers are from.
pub(super) fn is_served() -> bool {
    rayon::current_thread_index().is_none() && fork::count() == 0
}

/// Hands a job to the helper with this number, or gives it back if that is not waiting.
pub(super) fn offer(helper: usize, job: Arc<Job>) -> Result<(), Arc<Job>> {
    let Some(Seat(seat)) = SEATS.get(helper) else { return Err(job) };
    let job = Arc::into_raw(job).cast_mut();
    let offered = seat.compare_exchange(TAKEN, job, Ordering::Release, Ordering::Relaxed);
    // SAFETY: nobody else has seen the pointer.
    offered.map(drop).map_err(|_| unsafe { Arc::from_raw(job) })
}

/// Does the jobs that are offered to this number, until none has come for a while.
pub(super) fn serve(helper: usize) {
    let (since, dismissals) = (Instant::now(), DISMISSALS.load(Ordering::Relaxed));
    let may_stay =
        || DISMISSALS.load(Ordering::Relaxed) == dismissals && since.elapsed() < LONGEST_SERVICE;
    while let Some(job) = SEATS.get(helper).and_then(|seat| wait_in(seat, may_stay)) {
        job.help(helper);
    }
}

fn wait_in(Seat(seat): &Seat, may_stay: impl Fn() -> bool) -> Option<Arc<Job>> {
    may_stay().then_some(())?;
    seat.compare_exchange(ptr::null_mut(), TAKEN, Ordering::Relaxed, Ordering::Relaxed).ok()?;
    let since = Instant::now();
    while seat.load(Ordering::Relaxed) == TAKEN && since.elapsed() < STAY && may_stay() {
        std::hint::spin_loop();
    }
    let job = seat.swap(ptr::null_mut(), Ordering::Acquire);
    // SAFETY: `offer` has put it there, and the swap has taken it out.
    (job != TAKEN).then(|| unsafe { Arc::from_raw(job) })
}

/// Sends the seated helpers back to rayon.
pub(super) fn dismiss() {
    DISMISSALS.fetch_add(1, Ordering::Relaxed);
}

/// How many threads can start on a job at once, this one included and up to `wanted`. It is for jobs too short
/// to wake a thread. When those follow each other closely, it has more helpers stand by for the later ones.
pub fn awake_threads(wanted: usize) -> usize {
    thread_local!(static LATEST: Cell<Option<Instant>> = const { Cell::new(None) });

    if wanted <= 1 || !is_served() {
        return 1;
    }
    let is_waiting = |Seat(seat): &&Seat| seat.load(Ordering::Relaxed) == TAKEN;
    let awake = 1 + SEATS[1..].iter().take(wanted - 1).take_while(is_waiting).count();
    let now = Instant::now();
    let is_in_loop = LATEST.replace(Some(now)).is_some_and(|latest| now - latest < STAY);
    if is_in_loop && awake < wanted.min(pool::threads()).min(SEATS.len()) {
        pool::spawn(move || serve(awake));
        // It needs some time to arrive.
        LATEST.set(None);
    }
    awake
}
