//! Defines the `cu*` symbols that cust links against, and forwards them to the driver's library,
//! opened on first use. So one binary starts on machines with and without a driver.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::mem::transmute;
use std::sync::OnceLock;

use cust::error::CudaResult;
use cust::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUcontext, CUdevice, CUdeviceptr, CUevent, CUfunction, CUgraph,
    CUgraphExec, CUgraphNode, CUlinkState, CUmodule, CUresult, CUstream,
};
use libloading::Library;

use crate::error::{Error, NoGpu, Result, meaning};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub const SUCCESS: u32 = 0;
pub const OUT_OF_MEMORY: u32 = 2;
pub const NO_DEVICE: u32 = 100;
pub const NOT_READY: u32 = 600;
const UNKNOWN: u32 = 999;

thread_local! {
    /// This thread's latest failure, in full: cust keeps neither the call nor a code it does not know.
    static FAILURE: Cell<Option<Error>> = const { Cell::new(None) };
}

macro_rules! driver_functions {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {
        /// The driver's functions, each returning a `CUresult`. An old driver lacks some.
        #[expect(non_snake_case, reason = "the driver's own names")]
        struct Table {
            $($name: Option<unsafe extern "C" fn($($type),*) -> u32>,)*
        }

        impl Table {
            /// # Safety
            /// Each address is of a function with the driver's signature and contract, for ever.
            unsafe fn of(symbol: impl Fn(&str) -> Option<*const c_void>) -> Self {
                // SAFETY: the caller's contract.
                unsafe {
                    Self {$(
                        $name: symbol(stringify!($name)).map(|address| {
                            transmute::<*const c_void, unsafe extern "C" fn($($type),*) -> u32>(address)
                        }),
                    )*}
                }
            }
        }

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
                // SAFETY: the caller upholds the contract of the driver's function.
                forward(stringify!($name), |table| Some(unsafe { table.$name?($($argument),*) }))
            }
        )*
    };
}

driver_functions! {
    fn cuInit(flags: u32);
    fn cuDriverGetVersion(version: *mut i32);
    fn cuDeviceGetCount(count: *mut i32);
    fn cuDeviceGet(device: *mut CUdevice, ordinal: i32);
    fn cuDeviceGetName(name: *mut c_char, len: i32, device: CUdevice);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    fn cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: CUdevice);
    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    fn cuCtxGetCurrent(context: *mut CUcontext);
    fn cuCtxSetCurrent(context: CUcontext);
    fn cuCtxSynchronize();
    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    fn cuMemFree_v2(address: CUdeviceptr);
    fn cuMemHostRegister_v2(host: *mut c_void, bytes: usize, flags: u32);
    fn cuMemHostUnregister(host: *mut c_void);
    fn cuMemHostGetDevicePointer_v2(address: *mut CUdeviceptr, host: *mut c_void, flags: u32);
    fn cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuMemsetD8Async(to: CUdeviceptr, byte: u8, bytes: usize, stream: CUstream);
    fn cuStreamCreate(stream: *mut CUstream, flags: u32);
    fn cuStreamDestroy_v2(stream: CUstream);
    fn cuStreamSynchronize(stream: CUstream);
    fn cuStreamQuery(stream: CUstream);
    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
    fn cuEventCreate(event: *mut CUevent, flags: u32);
    fn cuEventDestroy_v2(event: CUevent);
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventSynchronize(event: CUevent);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    fn cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, count: u32, options: *mut u32,
        values: *mut *mut c_void
    );
    fn cuLinkCreate_v2(count: u32, options: *mut u32, values: *mut *mut c_void, link: *mut CUlinkState);
    fn cuLinkAddData_v2(
        link: CUlinkState, kind: u32, data: *mut c_void, bytes: usize, name: *const c_char, count: u32,
        options: *mut u32, values: *mut *mut c_void
    );
    fn cuLinkComplete(link: CUlinkState, image: *mut *mut c_void, bytes: *mut usize);
    fn cuLinkDestroy(link: CUlinkState);
    fn cuModuleUnload(module: CUmodule);
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn cuFuncSetAttribute(function: CUfunction, attribute: u32, value: i32);
    fn cuLaunchKernel(
        function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32,
        block_z: u32, shared_bytes: u32, stream: CUstream, parameters: *mut *mut c_void,
        extra: *mut *mut c_void
    );
    fn cuGraphCreate(graph: *mut CUgraph, flags: u32);
    fn cuGraphDestroy(graph: CUgraph);
    fn cuGraphAddKernelNode(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
        launch: *const CUDA_KERNEL_NODE_PARAMS
    );
    fn cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    fn cuGraphExecDestroy(executable: CUgraphExec);
    fn cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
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

fn table() -> Result<&'static Table, NoGpu> {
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

fn forward(call: &'static str, invoke: impl FnOnce(&Table) -> Option<u32>) -> u32 {
    let (failure, code) =
        match table().and_then(|table| invoke(table).ok_or(NoGpu::OldDriver(call))) {
            Ok(SUCCESS) => return SUCCESS,
            Ok(code) => (Error::Driver { call, code }, code),
            Err(missing) => (missing.into(), UNKNOWN),
        };
    // While the thread ends, there is nobody left to ask.
    let _ = FAILURE.try_with(|latest| latest.set(Some(failure)));
    // cust reads the code as an enum, so it must not see one that is newer than it.
    if meaning(code).is_some() { code } else { UNKNOWN }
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
