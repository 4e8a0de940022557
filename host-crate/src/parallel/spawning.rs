//! Starts as many threads as rayon would like and the system allows. Rayon itself takes all or none, and its global
//! pool panics for good after one refusal.

use std::sync::mpsc::{self, SendError, Sender};
use std::{env, io, thread};

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::limits;

/// The addresses that a thread takes: its stack, and the arena that glibc's allocator sets aside for it.
const BYTES_PER_THREAD: usize = 66 << 20;

/// Idle threads look in each other's queues, so thousands of them on a few cores do nothing else.
const MOST_FOR_EACH_CORE: usize = 8;

/// Threads that have started, each of which waits to be given to a pool, and ends if it is not.
pub(super) struct Started(Vec<Sender<ThreadBuilder>>);

impl Started {
    /// None if no thread can be had. They leave half of the address space to the data.
    pub fn new() -> Option<Self> {
        let asked = env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        let useful = |count: usize| count.min((MOST_FOR_EACH_CORE * cores()).max(64));
        let wanted = asked.filter(|&count| count > 0).map_or_else(cores, useful);
        let wanted = wanted
            .min(rayon::max_num_threads())
            .min(limits::address_space() / 2 / BYTES_PER_THREAD);
        let start = |_| {
            let (sender, task) = mpsc::channel();
            let started = thread::Builder::new().spawn(move || task.recv().map(ThreadBuilder::run));
            started.ok().map(|_| sender)
        };
        let mut started: Vec<_> = (0..wanted).map_while(start).collect();
        if started.len() < wanted {
            // The driver and the rest of the program need threads too.
            started.truncate(cores().min(started.len() / 2));
        }
        (!started.is_empty()).then_some(Self(started))
    }

    /// Makes them rayon's global threads, unless the program has built those already.
    pub fn become_global(self) {
        let _ = ThreadPoolBuilder::new()
            .num_threads(self.0.len())
            .spawn_handler(|task| self.give(task))
            .build_global();
    }

    pub fn into_pool(self) -> Option<ThreadPool> {
        ThreadPoolBuilder::new()
            .num_threads(self.0.len())
            .spawn_handler(|task| self.give(task))
            .build()
            .ok()
    }

    fn give(&self, task: ThreadBuilder) -> io::Result<()> {
        self.0[task.index()].send(task).map_err(|SendError(_)| io::ErrorKind::BrokenPipe.into())
    }
}

/// Makes this thread a pool of one, for good, so that it does itself all the work that it gives to rayon.
pub(super) fn work_alone() {
    std::mem::forget(ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
}
