//! The fake driver's entry points.

use std::ffi::CStr;
use std::sync::LazyLock;

use super::super::binding::{NOT_READY, OUT_OF_MEMORY, SUCCESS, Table};
use super::state::{State, Work};

const INVALID_VALUE: u32 = 1;

/// The codes with which tests end a context.
const FAULTS: std::ops::RangeInclusive<u32> = 700..=719;

/// Counts a call, and makes it unless it is to fail. A release takes effect even then.
fn intercept(name: &'static str, call: impl FnOnce(&mut State) -> u32) -> u32 {
    let fake = super::current().expect("only a fake's table holds these functions");
    let state = &mut *fake.state();
    let failure =
        state.failure.filter(|(number, _)| *number == state.calls.len()).map(|(_, code)| code);
    state.calls.push(name);
    if failure.is_some_and(|code| FAULTS.contains(&code)) {
        state.fault = failure;
        state.drop_work();
    }
    let releases = ["Release", "Free", "Unregister", "Destroy", "Unload"]
        .iter()
        .any(|verb| name.contains(verb));
    match failure.or(state.fault) {
        Some(code) if !releases => code,
        failure => failure.unwrap_or(SUCCESS).max(call(state)),
    }
}

/// The size of each parameter of the entry point `name`.
fn parameter_sizes(ptx: &str, name: &str) -> Vec<usize> {
    let (_, rest) = ptx.split_once(&format!(".entry {name}(")).unwrap();
    let declarations = rest.split_once(')').unwrap().0.split(',');
    declarations.filter_map(|text| text.split(['[', ']']).nth(1)?.parse().ok()).collect()
}

pub fn table(lacks_streams: bool) -> &'static Table {
    static WHOLE: LazyLock<Table> = LazyLock::new(functions);
    static PARTIAL: LazyLock<Table> =
        LazyLock::new(|| Table { cuStreamCreate: None, ..functions() });
    if lacks_streams { &PARTIAL } else { &WHOLE }
}

macro_rules! functions {
    ($state:ident; $($name:ident($($argument:ident: $type:ty),*) $body:block)*) => {
        #[allow(clippy::useless_transmute, clippy::missing_transmute_annotations, reason = "the table has the types")]
        #[allow(unused_variables, unused_unsafe, unreachable_code, reason = "the bodies share one frame")]
        fn functions() -> Table {
            unsafe extern "C" fn succeed(_: cust::sys::CUcontext) -> u32 {
                SUCCESS
            }
            Table {
                cuCtxSetCurrent: Some(succeed),
                $($name: Some({
                    unsafe extern "C" fn fake($($argument: $type),*) -> u32 {
                        // SAFETY: callers uphold the contract of the driver's function.
                        intercept(stringify!($name), |$state| unsafe {
                            $body;
                            SUCCESS
                        })
                    }
                    // SAFETY: handles are pointers in the real signature, and words of that size here.
                    unsafe { std::mem::transmute::<unsafe extern "C" fn($($type),*) -> u32, _>(fake) }
                }),)*
            }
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
        *value = match attribute {
            75 => state.settings.capability.0,
            76 => state.settings.capability.1,
            16 => 4,
            _ => 1024,
        }
    }
    cuDevicePrimaryCtxRetain(context: *mut usize, device: i32) { *context = state.open() }
    cuDevicePrimaryCtxRelease_v2(device: i32) { state.close(1) }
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
        let mut memory = vec![0; bytes.div_ceil(16)];
        *address = memory.as_mut_ptr() as usize;
        state.device.insert(*address, memory);
        state.allocations.push(bytes);
        state.most_device_bytes = state.most_device_bytes.max(state.device_bytes());
    }
    cuMemFree_v2(address: usize) {
        let memory = state.device.remove(&address).unwrap();
        state.retire(address, size_of_val(&memory[..]));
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
        state.stream(stream).waiting.push_back(Work::Copy { to, from, bytes })
    }
    cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) {
        state.stream(stream).waiting.push_back(Work::Copy { to, from, bytes })
    }
    cuMemcpyDtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: usize) {
        state.stream(stream).waiting.push_back(Work::Copy { to, from, bytes })
    }
    cuMemsetD8Async(to: usize, byte: u8, bytes: usize, stream: usize) {
        state.stream(stream).waiting.push_back(Work::Zero { to, bytes })
    }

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
        *module = state.open();
        state.modules.insert(*module, CStr::from_ptr(image.cast()).to_string_lossy().into_owned());
    }
    cuModuleUnload(module: usize) { state.close(module) }
    cuModuleGetFunction(function: *mut usize, module: usize, name: *const u8) {
        let name = CStr::from_ptr(name.cast()).to_string_lossy().into_owned();
        let sizes = parameter_sizes(&state.modules[&module], &name);
        *function = state.functions.len();
        state.functions.push((name, sizes));
    }
    cuFuncSetAttribute(function: usize, attribute: u32, value: i32) {}
    cuLaunchKernel(
        function: usize, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32, shared: u32,
        stream: usize, parameters: *const *const u64, extra: usize
    ) {
        let Some(work) = state.launch(function, [x, y, z], parameters) else { return INVALID_VALUE };
        state.stream(stream).waiting.push_back(work)
    }

    cuGraphCreate(graph: *mut usize, flags: u32) { *graph = state.open() }
    cuGraphDestroy(graph: usize) { state.close(graph) }
    cuGraphAddKernelNode(
        node: *mut usize, graph: usize, after: *const usize, count: usize,
        launch: &cust::sys::CUDA_KERNEL_NODE_PARAMS
    ) {
        let block = [launch.blockDimX, launch.blockDimY, launch.blockDimZ];
        let work = state.launch(launch.func as usize, block, launch.kernelParams.cast());
        let Some(work) = work else { return INVALID_VALUE };
        let nodes = state.graphs.entry(graph).or_default();
        if nodes.len() != if count == 0 { 0 } else { *after } {
            state.misuses.push("a node does not wait for the one before it".into());
        }
        nodes.push(work);
        *node = nodes.len();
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
