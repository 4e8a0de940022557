//! Starts the GPU and compiles kernels on other threads, so that the CPU can work meanwhile.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::{Arc, Once, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxBuildHasher;

use super::{Executor, LazyGpu};
use crate::algorithms::Kernels;
use crate::gpu::KernelId;
use crate::parallel::interrupt;
use crate::program::Program;
use crate::record::Recorder;

/// Read while the driver is at work in the background. The exit of the process takes it for good.
static IN_DRIVER: RwLock<()> = RwLock::new(());

/// Tells when the GPU has started and some kernels are compiled, or that has failed. A failure is
/// met again, and reported, by whoever uses them.
pub(super) struct Ticket(Vec<Done>);

type Done = Arc<OnceLock<()>>;

impl Ticket {
    pub fn is_done(&self) -> bool {
        self.0.iter().all(|done| done.get().is_some())
    }

    pub fn wait(&self) {
        self.0.iter().for_each(|done| *done.wait());
    }

    /// Waits for all of these, and tells whether they came in time.
    pub fn wait_for_all(tickets: &[Self], most: Duration) -> bool {
        let (since, are_done) = (Instant::now(), || tickets.iter().all(Self::is_done));
        while !are_done() && since.elapsed() < most && interrupt::check().is_ok() {
            thread::sleep(Duration::from_micros(200));
        }
        are_done()
    }
}

/// Starts the GPU, and compiles any one kernel. So those of a sort are compiled side by side.
struct Job {
    key: u64,
    kernel: Option<KernelId>,
    program: Program,
    recorder: Option<Arc<Recorder>>,
    done: Done,
}

impl Drop for Job {
    fn drop(&mut self) {
        let _ = self.done.set(());
    }
}

/// Kernels that a long-lived process compiles at once. Any other has one thread for that.
const MOST_THREADS: usize = 4;

/// A thread lives only while there are jobs for it.
#[derive(Default)]
struct Jobs {
    begun: Vec<Arc<Job>>,
    waiting: VecDeque<Arc<Job>>,
}

#[derive(Default)]
pub(super) struct Background {
    jobs: Arc<Mutex<Jobs>>,
    /// The latest thread is always among them.
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Executor {
    /// Has the GPU started and `kernels` compiled for `program`, unless that is under way.
    pub(super) fn prepare_in_background(&self, kernels: Kernels, program: &Program) -> Ticket {
        let jobs = kernels.iter().map(Some).chain(kernels.is_empty().then_some(None));
        Ticket(jobs.map(|kernel| self.queue_job(kernel, program)).collect())
    }

    fn queue_job(&self, kernel: Option<&KernelId>, program: &Program) -> Done {
        let background = &self.shared.background;
        let key = FxBuildHasher.hash_one(kernel.map(|kernel| kernel.key(program)));
        let (mut threads, mut jobs) = (background.threads.lock(), background.jobs.lock());
        if let Some(job) = jobs.begun.iter().chain(&jobs.waiting).find(|job| job.key == key) {
            return job.done.clone();
        }
        let (done, kernel, program) = (Done::default(), kernel.cloned(), program.clone());
        let recorder = self.recording.as_ref().map(|recording| recording.recorder.clone());
        let job = Arc::new(Job { key, kernel, program, recorder, done: done.clone() });
        if jobs.begun.len() >= if self.shared.options.is_long_lived { MOST_THREADS } else { 1 } {
            jobs.waiting.push_back(job);
            return done;
        }
        wait_at_exit();
        let (gpu, all, first) = (self.shared.gpu.clone(), background.jobs.clone(), job.clone());
        #[cfg(test)]
        let fake = crate::driver::fake::current();
        let spawned = thread::Builder::new().name("breakeven-compile".into()).spawn(move || {
            #[cfg(test)]
            crate::driver::fake::install(fake);
            work(&gpu, &all, first);
            // The engine may be gone, and then this gives the GPU back.
            let _in_driver = IN_DRIVER.read();
            drop((all, gpu));
        });
        // With no thread to be had, the ticket is done at once, and its holders do the work.
        if let Ok(thread) = spawned {
            threads.retain(|thread| !thread.is_finished());
            threads.push(thread);
            jobs.begun.push(job);
        }
        done
    }

    /// Waits until all that it has been asked to prepare is ready.
    #[cfg(test)]
    pub fn wait_for_background(&self) {
        while !self.shared.background.threads.lock().iter().all(JoinHandle::is_finished) {
            thread::yield_now();
        }
    }

    /// The threads that are starting the GPU or compiling. A forked child has none of them.
    pub(super) fn background_threads(&self) -> usize {
        if crate::fork::count() > 0 { 0 } else { self.shared.background.jobs.lock().begun.len() }
    }

    /// Whether it has ever been asked to prepare anything.
    pub(super) fn has_prepared_in_background(&self) -> bool {
        !self.shared.background.threads.lock().is_empty()
    }
}

fn work(gpu: &LazyGpu, jobs: &Mutex<Jobs>, first: Arc<Job>) {
    let mut next = Some(first);
    while let Some(job) = next {
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.run(gpu)));
        let mut jobs = jobs.lock();
        jobs.begun.retain(|other| !Arc::ptr_eq(other, &job));
        next = jobs.waiting.pop_front();
        jobs.begun.extend(next.clone());
    }
}

impl Job {
    fn run(&self, gpu: &LazyGpu) -> Option<()> {
        let queue = (IN_DRIVER.read(), gpu.start(self.recorder.as_deref())).1.ok()?;
        let queue =
            self.recorder.as_ref().map_or(queue.clone(), |recorder| queue.recording_to(recorder));
        let _in_driver = IN_DRIVER.read();
        self.kernel.as_ref()?.compile(&queue, &self.program).ok().map(drop)
    }
}

impl Drop for Background {
    /// The threads finish the jobs that they have begun, and nobody waits for that.
    fn drop(&mut self) {
        self.jobs.lock().waiting.clear();
    }
}

/// Makes the exit of the process wait for the driver call in progress, and keeps any other from
/// beginning. Otherwise the driver's libraries would be torn down under it.
fn wait_at_exit() {
    extern "C" fn stop() {
        static STOPPED: Once = Once::new();
        // In a forked child, the thread that holds the lock does not exist.
        if crate::fork::count() == 0 {
            STOPPED.call_once(|| std::mem::forget(IN_DRIVER.write()));
        }
    }
    /// The driver registers exit handlers of its own, which would run before an older one of ours.
    /// The destructors of the exiting thread run before them all.
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            if is_main_thread() {
                stop();
            }
        }
    }
    thread_local!(static GUARD: Guard = const { Guard });
    let _ = GUARD.try_with(|_| ());

    #[cfg(unix)]
    {
        static REGISTERED: Once = Once::new();
        // SAFETY: the handler takes no arguments, and does not unwind.
        REGISTERED.call_once(|| _ = unsafe { libc::atexit(stop) });
    }
}

/// Elsewhere than on Linux, only the exit handler waits.
fn is_main_thread() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: neither call takes an argument, or can fail.
    return unsafe { libc::gettid() == libc::getpid() };
    #[cfg(not(target_os = "linux"))]
    false
}
