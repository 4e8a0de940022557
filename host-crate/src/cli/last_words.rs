//! Two failures that Rust cannot return: an ordinary allocation is refused, or a mapped file loses its end. Each would
//! kill the program with a signal. Here it gets a message and status 1. Outputs have no name until they are whole, so
//! there is nothing to clean up.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, io, mem, panic, ptr};

thread_local! {
    /// When this thread was last refused an allocation. Rust's report of that may make others, which succeed.
    static REFUSAL: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// A thread that has gone on for this long after a refusal has coped with it. Printing a backtrace takes less.
const COPED: Duration = Duration::from_secs(5);

/// The system's allocator. It cannot end the program itself, as many callers cope with a refusal.
struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

fn noted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        REFUSAL.set(Some(Instant::now()));
    }
    memory
}

// SAFETY: each call is passed on as it is, with its caller's promises.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        noted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        noted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        noted(unsafe { System.realloc(memory, layout, bytes) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// Installs the handlers.
pub fn prepare() {
    // Some libraries answer a refusal with a panic.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        exit_if_refused();
        report(panic);
    }));
    for (signal, handler) in [(libc::SIGABRT, on_abort as Handler), (libc::SIGBUS, on_bus_error)] {
        // SAFETY: zeros are an action with no flags, and the handler is of the kind that the flag names.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (handler as usize, libc::SA_SIGINFO);
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

extern "C" fn on_abort(signal: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
    exit_if_refused();
    pass_on(signal);
}

/// The C library's own allocations, and those that pass by the global allocator, leave only `errno` behind.
fn exit_if_refused() {
    let was_refused = REFUSAL.get().is_some_and(|refusal| refusal.elapsed() < COPED);
    if was_refused || io::Error::last_os_error().kind() == io::ErrorKind::OutOfMemory {
        exit_with(&["memory ran out: use less data, free some memory, or raise the limit"]);
    }
}

extern "C" fn on_bus_error(signal: c_int, fault: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the system gives a description, which has an address if it has this code.
    let address =
        unsafe { ((*fault).si_code == libc::BUS_ADRERR).then(|| (*fault).si_addr().addr()) };
    // The thread was reading an array, so it holds no lock of the allocator's.
    if let Some(file) = address.and_then(file_at) {
        exit_with(&[
            &file,
            ": was cut short, or became unreadable, while in use; run the command again once it is whole",
        ]);
    }
    pass_on(signal);
}

/// The path of the file that is mapped at an address.
fn file_at(address: usize) -> Option<String> {
    String::from_utf8_lossy(&fs::read("/proc/self/maps").ok()?).lines().find_map(|line| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range.contains(&address).then_some(line[line.find('/')?..].to_owned())
    })
}

/// Of the threads that come here, the first speaks for all.
fn exit_with(message: &[&str]) -> ! {
    static HAS_SPOKEN: AtomicBool = AtomicBool::new(false);
    // SAFETY: all three calls may be made in a handler, and each text is as long as is said.
    unsafe {
        while HAS_SPOKEN.swap(true, Relaxed) {
            libc::pause();
        }
        for text in ["error: "].iter().chain(message).chain(&["\n"]) {
            libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
        }
        libc::_exit(1)
    }
}

/// Lets a signal that has another cause do what it usually does.
fn pass_on(signal: c_int) {
    // SAFETY: both calls may be made in a handler.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
