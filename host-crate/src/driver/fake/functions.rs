//! The fake driver's entry points.

use std::cell::Cell;
use std::ffi::{CStr, c_void};

use cust::sys::CUDA_KERNEL_NODE_PARAMS;

use super::Fake;
use super::kernels::Module;
use super::memory::Allocation;
use super::state::{State, Work};

const SUCCESS: u32 = 0;
const INVALID_VALUE: u32 = 1;
const OUT_OF_MEMORY: u32 = 2;
const INVALID_PTX: u32 = 218;
const NOT_FOUND: u32 = 500;
const NOT_READY: u32 = 600;

/// The codes with which tests end a context.
const FAULTS: std::ops::RangeInclusive<u32> = 700..=719;

thread_local!(static CURRENT_CONTEXT: Cell<usize> = const { Cell::new(0) });

unsafe extern "C" fn get_current(context: *mut usize) -> u32 {
    // SAFETY: callers uphold the contract of the driver's function.
    unsafe { *context = CURRENT_CONTEXT.get() };
    SUCCESS
}

extern "C" fn set_current(context: usize) -> u32 {
    CURRENT_CONTEXT.set(context);
    SUCCESS
}

/// Counts a call, and makes it unless it is to fail. A release takes effect even then.
fn intercept(name: &'static str, call: impl FnOnce(&mut State) -> u32) -> u32 {
    let fake = Fake::called();
    let is_let_through = fake.gate.pass(name);
    let state = &mut *fake.state();
    if !is_let_through {
        state.misuse(format!("something waited for {name}, which was held back"));
    }
    let failure =
        state.failure.filter(|(number, _)| *number == state.calls.len()).map(|(_, code)| code);
    state.calls.push(name);
    if let Some(code) = failure.filter(|code| FAULTS.contains(code)) {
        state.end_with(code);
    }
    let releases = ["Release", "Free", "Unregister", "Destroy", "Unload"]
        .iter()
        .any(|verb| name.contains(verb));
    match failure.or(state.fault) {
        Some(code) if !releases => code,
        // A wait reports the fault of a kernel that it has run.
        failure => call(state).max(failure.or(state.fault).unwrap_or(SUCCESS)),
    }
}

macro_rules! functions {
    ($state:ident; $($name:ident($($argument:ident: $type:ty),*) $body:block)*) => {
        /// The address of the function `name`, as the driver's library would give it. Handles are
        /// pointers in the real signature, and words of that size here.
        #[allow(unused_variables, unused_unsafe, unreachable_code, reason = "the bodies share one frame")]
        pub fn symbol(name: &str) -> Option<*const c_void> {
            Some(match name {
                "cuCtxGetCurrent" => get_current as *const c_void,
                "cuCtxSetCurrent" => set_current as *const c_void,
                $(stringify!($name) => {
                    unsafe extern "C" fn fake($($argument: $type),*) -> u32 {
                        // SAFETY: callers uphold the contract of the driver's function.
                        intercept(stringify!($name), |$state| unsafe {
                            $body;
                            SUCCESS
                        })
                    }
                    fake as *const c_void
                })*
                _ => return None,
            })
        }
    };
}

/// Returns `INVALID_VALUE` unless the condition holds.
macro_rules! require {
    ($condition:expr) => {
        if !$condition {
            return INVALID_VALUE;
        }
    };
}

functions! { state;
    cuInit(flags: u32) {}
    cuDriverGetVersion(version: *mut i32) { *version = state.settings.cuda_version }
    cuDeviceGetCount(count: *mut i32) { *count = state.settings.devices }
    cuDeviceGet(device: *mut i32, ordinal: i32) { *device = ordinal }
    cuDeviceGetName(name: *mut u8, len: i32, device: i32) { name.copy_from(c"Fake GPU".as_ptr().cast(), 9) }
    cuDeviceTotalMem_v2(bytes: *mut usize, device: i32) { *bytes = state.settings.memory }
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32) {
        *value = state.settings.card.attribute(attribute)
    }
    cuDevicePrimaryCtxRetain(context: *mut usize, device: i32) {
        *context = state.open();
        state.contexts.push(*context)
    }
    cuDevicePrimaryCtxRelease_v2(device: i32) {
        let context = state.contexts.pop().unwrap_or_default();
        state.close(context)
    }
    // Its machine code is the PTX itself.
    cuLinkCreate_v2(count: u32, options: usize, values: usize, link: *mut *mut Vec<u8>) { *link = Box::into_raw(Box::default()) }
    cuLinkAddData_v2(link: *mut Vec<u8>, kind: u32, data: *const u8, bytes: usize, name: usize, count: u32, options: usize, values: usize) {
        (*link).extend_from_slice(std::slice::from_raw_parts(data, bytes))
    }
    cuLinkComplete(link: *mut Vec<u8>, image: *mut *const u8, bytes: *mut usize) { (*image, *bytes) = ((*link).as_ptr(), (*link).len()) }
    cuLinkDestroy(link: *mut Vec<u8>) { drop(Box::from_raw(link)) }
    cuCtxSynchronize() {
        for stream in state.streams.keys().copied().collect::<Vec<_>>() {
            state.run(stream, usize::MAX);
        }
    }

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize) {
        (*free, *total) = (state.settings.memory.saturating_sub(state.device_bytes()), state.settings.memory)
    }
    cuMemAlloc_v2(address: *mut usize, bytes: usize) {
        if bytes > state.settings.memory.saturating_sub(state.device_bytes()) {
            return OUT_OF_MEMORY;
        }
        // Where kernels do nothing, zeros pass for their results.
        let byte = if state.settings.interprets { ptx_interpreter::GARBAGE } else { 0 };
        let Some(memory) = Allocation::new(bytes, byte) else { return OUT_OF_MEMORY };
        *address = memory.addresses().start;
        state.device.insert(*address, memory);
        state.allocations.push(bytes);
        state.most_device_bytes = state.most_device_bytes.max(state.device_bytes());
    }
    cuMemFree_v2(address: usize) {
        let memory = state.device.remove(&address).unwrap();
        state.retire(address, memory.addresses().len());
    }
    cuMemHostRegister_v2(host: usize, bytes: usize, flags: u32) {
        state.pinned.insert(host, bytes);
        state.most_pinned_bytes = state.most_pinned_bytes.max(state.pinned_bytes());
    }
    cuMemHostUnregister(host: usize) {
        let bytes = state.pinned.remove(&host).unwrap();
        state.retire(host, bytes);
    }
    cuMemHostGetDevicePointer_v2(address: *mut usize, host: usize, flags: u32) { *address = host }

    cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) {
        require!(state.enqueue(stream, Work::Copy { to, from, bytes }, &[to], bytes))
    }
    cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) {
        require!(state.enqueue(stream, Work::Copy { to, from, bytes }, &[from], bytes))
    }
    cuMemcpyDtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) {
        require!(state.enqueue(stream, Work::Copy { to, from, bytes }, &[to, from], bytes))
    }
    cuMemsetD8Async(to: usize, byte: u8, bytes: usize, stream: usize) {
        require!(state.enqueue(stream, Work::Fill { to, byte, bytes }, &[to], bytes))
    }

    // These four are for a program that uses cust too.
    cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32) {}
    cuMemcpyHtoD_v2(to: *mut u8, from: *const u8, bytes: usize) { to.copy_from(from, bytes) }
    cuMemcpyDtoH_v2(to: *mut u8, from: *const u8, bytes: usize) { to.copy_from(from, bytes) }
    cuStreamCreateWithPriority(stream: *mut usize, flags: u32, priority: i32) { *stream = state.open() }

    cuStreamCreate(stream: *mut usize, flags: u32) { *stream = state.open() }
    cuStreamDestroy_v2(stream: usize) { state.close(stream) }
    cuStreamSynchronize(stream: usize) { state.run(stream, usize::MAX) }
    cuStreamQuery(stream: usize) {
        if !state.stream(stream).waiting.is_empty() {
            return NOT_READY;
        }
    }
    cuStreamWaitEvent(waiter: usize, event: usize, flags: u32) {
        let (stream, count) = state.events[&event];
        state.stream(waiter).waiting.push_back(Work::Wait { stream, count })
    }
    cuEventCreate(event: *mut usize, flags: u32) { *event = state.open() }
    cuEventDestroy_v2(event: usize) { state.close(event) }
    cuEventRecord(event: usize, stream: usize) {
        let count = state.stream(stream).done + state.stream(stream).waiting.len();
        state.events.insert(event, (stream, count));
    }
    cuEventSynchronize(event: usize) {
        let (stream, count) = state.events[&event];
        state.run(stream, count)
    }
    cuEventElapsedTime(milliseconds: *mut f32, start: usize, end: usize) { *milliseconds = 0.0 }

    cuModuleLoadDataEx(module: *mut usize, image: *const u8, count: u32, options: usize, values: usize) {
        let ptx = CStr::from_ptr(image.cast()).to_string_lossy();
        let loaded = Module::load(&ptx, state.settings.interprets).inspect_err(|error| super::complain(error));
        let Ok(loaded) = loaded else { return INVALID_PTX };
        state.compiled.push(ptx.into_owned());
        *module = state.open();
        state.modules.insert(*module, loaded);
    }
    cuModuleUnload(module: usize) { state.close(module) }
    cuModuleGetFunction(function: *mut usize, module: usize, name: *const u8) {
        let name = CStr::from_ptr(name.cast()).to_string_lossy();
        let Some(found) = state.modules[&module].function(&name) else { return NOT_FOUND };
        *function = state.functions.len();
        state.functions.push(found);
    }
    cuFuncGetAttribute(value: *mut i32, attribute: u32, function: usize) {
        require!(attribute == 1);
        *value = state.functions[function].static_shared_bytes() as i32
    }
    cuFuncSetAttribute(function: usize, attribute: u32, value: i32) {
        require!(attribute != 8 || state.functions[function].allow_shared(value as usize, state.settings.card))
    }
    cuLaunchKernel(
        function: usize, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32, shared: u32,
        stream: usize, parameters: *mut *mut c_void, extra: *mut *mut c_void
    ) {
        let request = CUDA_KERNEL_NODE_PARAMS {
            func: function as _,
            gridDimX: grid_x, gridDimY: grid_y, gridDimZ: grid_z,
            blockDimX: x, blockDimY: y, blockDimZ: z,
            sharedMemBytes: shared,
            kernelParams: parameters,
            extra,
        };
        let Some(work) = state.launch(&request) else { return INVALID_VALUE };
        state.grids.push(grid_x);
        state.stream(stream).waiting.push_back(work)
    }

    cuGraphCreate(graph: *mut usize, flags: u32) { *graph = state.open() }
    cuGraphDestroy(graph: usize) { state.close(graph) }
    cuGraphAddKernelNode(
        node: *mut usize, graph: usize, after: *const usize, count: usize,
        request: &CUDA_KERNEL_NODE_PARAMS
    ) {
        let Some(work) = state.launch(request) else { return INVALID_VALUE };
        let nodes = state.graphs.entry(graph).or_default();
        let follows = nodes.len() == if count == 0 { 0 } else { *after };
        nodes.push(work);
        *node = nodes.len();
        if !follows {
            state.misuse("a node does not wait for the one before it".into());
        }
    }
    cuGraphInstantiateWithFlags(executable: *mut usize, graph: usize, flags: u64) {
        *executable = state.open();
        let nodes = state.graphs.entry(graph).or_default().clone();
        state.graphs.insert(*executable, nodes);
    }
    cuGraphExecDestroy(executable: usize) { state.close(executable) }
    cuGraphLaunch(executable: usize, stream: usize) {
        let nodes = state.graphs[&executable].clone();
        state.stream(stream).waiting.extend(nodes)
    }
}
