//! Opens the driver's library on first use, so that one binary starts on machines with and without it, and
//! keeps what each failed call was.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

use cust::error::CudaResult;
use cust::sys::CUresult;
use libloading::Library;

use super::symbols::Table;
use crate::error::{Error, NoGpu, Result};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub const SUCCESS: u32 = 0;
pub const OUT_OF_MEMORY: u32 = 2;
pub const NO_DEVICE: u32 = 100;
pub const NOT_READY: u32 = 600;
const NOT_SUPPORTED: u32 = 801;
const UNKNOWN: u32 = 999;

thread_local! {
    /// This thread's latest failure, in full: cust keeps neither the call nor a code it does not know.
    static FAILURE: Cell<Option<Error>> = const { Cell::new(None) };
}

/// None if the driver's library is not installed.
static TABLE: OnceLock<Option<Table>> = OnceLock::new();

/// Has the whole process call the functions that `symbol` finds by name, in place of those in the
/// driver's library. Breakeven's integration tests bring their own driver this way.
///
/// # Panics
/// The driver has been used already.
///
/// # Safety
/// Each address is of a function with the driver's signature and contract, for ever.
pub unsafe fn replace_driver(symbol: fn(&str) -> Option<*const c_void>) {
    // SAFETY: the caller's contract.
    let table = unsafe { Table::of(symbol) };
    assert!(TABLE.set(Some(table)).is_ok(), "the driver has been used already");
}

pub(super) fn table() -> Result<&'static Table, NoGpu> {
    #[cfg(test)]
    if let Some(fake) = super::fake::current() {
        return fake_table(&fake.settings);
    }
    let open = || {
        // SAFETY: the driver's initialisers ask nothing of the program that loads it.
        let library: &Library = Box::leak(Box::new(unsafe { Library::new(LIBRARY) }.ok()?));
        // SAFETY: the functions are the driver's, and the library is never closed.
        Some(unsafe { Table::of(|name| library.get(name).ok().map(|found| *found)) })
    };
    TABLE.get_or_init(open).as_ref().ok_or(NoGpu::NoDriver(LIBRARY))
}

#[cfg(test)]
fn fake_table(settings: &super::fake::Settings) -> Result<&'static Table, NoGpu> {
    static TABLES: std::sync::LazyLock<[Table; 2]> = std::sync::LazyLock::new(|| {
        // SAFETY: the fake's functions behave as the driver's.
        let whole = || unsafe { Table::of(super::fake::symbol) };
        [whole(), Table { cuStreamCreate: None, ..whole() }]
    });
    let table = &TABLES[usize::from(settings.lacks_streams)];
    settings.installed.then_some(table).ok_or(NoGpu::NoDriver("the fake driver"))
}

pub(super) fn forward(call: &'static str, invoke: impl FnOnce(&Table) -> Option<u32>) -> u32 {
    let (failure, code) =
        match table().and_then(|table| invoke(table).ok_or(NoGpu::OldDriver(call))) {
            Ok(SUCCESS) => return SUCCESS,
            Ok(code) => (Error::Driver { call, code }, code),
            Err(missing @ NoGpu::NoDriver(_)) => (missing.into(), NO_DEVICE),
            Err(missing) => (missing.into(), NOT_SUPPORTED),
        };
    // While the thread ends, there is nobody left to ask.
    let _ = FAILURE.try_with(|latest| latest.set(Some(failure)));
    if is_known_to_cust(code) { code } else { UNKNOWN }
}

/// cust reads a code as an enum, so it must not see one that is newer than it.
fn is_known_to_cust(code: u32) -> bool {
    matches!(code, 1..=8 | 34 | 100..=102 | 200..=202 | 205..=224 | 300..=304 | 400 | 401 | 500 | 600)
        || matches!(code, 700..=705 | 708..=720 | 800..=809 | 900..=911)
}

/// What a call into cust returns.
pub trait Outcome {
    type Value;

    /// The value, or the failure that this thread has just met.
    fn checked(self) -> Result<Self::Value>;
}

impl<T> Outcome for CudaResult<T> {
    type Value = T;

    fn checked(self) -> Result<T> {
        self.map_err(|_| latest_failure())
    }
}

impl Outcome for CUresult {
    type Value = ();

    fn checked(self) -> Result<()> {
        if self == Self::CUDA_SUCCESS { Ok(()) } else { Err(latest_failure()) }
    }
}

fn latest_failure() -> Error {
    let latest = FAILURE.try_with(Cell::take).ok().flatten();
    latest.unwrap_or(Error::Driver { call: "library", code: UNKNOWN })
}
