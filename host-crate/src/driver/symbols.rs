//! Defines every `cu*` symbol that cust links against. Each forwards to the [`Table`] of the driver's own.

use std::ffi::{c_char, c_void};
use std::mem::transmute;

use cust::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUcontext, CUdevice, CUdeviceptr, CUevent, CUfunction, CUgraph,
    CUgraphExec, CUgraphNode, CUlinkState, CUmodule, CUstream,
};

use super::binding::{SUCCESS, forward, table};

/// A handle, or the address of a structure or a function.
type Opaque = *mut c_void;

type Describe = unsafe extern "C" fn(code: u32, text: *mut *const c_char) -> u32;

macro_rules! driver_functions {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {
        /// The driver's functions, each returning a `CUresult`. An old driver lacks some.
        #[expect(non_snake_case, reason = "the driver's own names")]
        pub struct Table {
            $(pub $name: Option<unsafe extern "C" fn($($type),*) -> u32>,)*
            pub cuGetErrorString: Option<Describe>,
        }

        impl Table {
            /// # Safety
            /// Each address is of a function with the driver's signature and contract, for ever.
            pub unsafe fn of(symbol: impl Fn(&str) -> Option<*const c_void>) -> Self {
                // SAFETY: the caller's contract.
                unsafe {
                    Self {
                        cuGetErrorString: symbol("cuGetErrorString")
                            .map(|address| transmute::<*const c_void, Describe>(address)),
                    $(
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
    fn cuFuncGetAttribute(value: *mut i32, attribute: u32, function: CUfunction);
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

    // The rest is for programs that use cust themselves. What is only passed on is typed by its size.
    fn cuCtxCreate_v2(context: *mut CUcontext, flags: u32, device: CUdevice);
    fn cuCtxDestroy_v2(context: CUcontext);
    fn cuCtxPushCurrent_v2(context: CUcontext);
    fn cuCtxPopCurrent_v2(context: *mut CUcontext);
    fn cuCtxGetApiVersion(context: CUcontext, version: *mut u32);
    fn cuCtxGetDevice(device: *mut CUdevice);
    fn cuCtxGetFlags(flags: *mut u32);
    fn cuCtxGetLimit(value: *mut usize, limit: u32);
    fn cuCtxSetLimit(limit: u32, value: usize);
    fn cuCtxGetCacheConfig(choice: *mut u32);
    fn cuCtxSetCacheConfig(choice: u32);
    fn cuCtxGetSharedMemConfig(choice: *mut u32);
    fn cuCtxSetSharedMemConfig(choice: u32);
    fn cuCtxGetStreamPriorityRange(least: *mut i32, greatest: *mut i32);
    fn cuDevicePrimaryCtxReset_v2(device: CUdevice);
    fn cuDevicePrimaryCtxSetFlags_v2(device: CUdevice, flags: u32);
    fn cuStreamCreateWithPriority(stream: *mut CUstream, flags: u32, priority: i32);
    fn cuStreamGetFlags(stream: CUstream, flags: *mut u32);
    fn cuStreamGetPriority(stream: CUstream, priority: *mut i32);
    fn cuEventQuery(event: CUevent);
    fn cuLaunchHostFunc(stream: CUstream, function: Opaque, argument: Opaque);
    fn cuMemAllocAsync(address: *mut CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuMemFreeAsync(address: CUdeviceptr, stream: CUstream);
    fn cuMemAllocHost_v2(host: *mut *mut c_void, bytes: usize);
    fn cuMemFreeHost(host: *mut c_void);
    fn cuMemAllocManaged(address: *mut CUdeviceptr, bytes: usize, flags: u32);
    fn cuMemAdvise(address: CUdeviceptr, bytes: usize, advice: u32, device: CUdevice);
    fn cuMemPrefetchAsync(address: CUdeviceptr, bytes: usize, to: CUdevice, stream: CUstream);
    fn cuMemcpyHtoD_v2(to: CUdeviceptr, from: *const c_void, bytes: usize);
    fn cuMemcpyDtoH_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize);
    fn cuMemcpyDtoD_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize);
    fn cuMemcpyHtoA_v2(to: Opaque, offset: usize, from: *const c_void, bytes: usize);
    fn cuMemcpyAtoH_v2(to: *mut c_void, from: Opaque, offset: usize, bytes: usize);
    fn cuMemcpy2D_v2(copy: Opaque);
    fn cuMemsetD8_v2(to: CUdeviceptr, value: u8, len: usize);
    fn cuMemsetD16_v2(to: CUdeviceptr, value: u16, len: usize);
    fn cuMemsetD32_v2(to: CUdeviceptr, value: u32, len: usize);
    fn cuMemsetD16Async(to: CUdeviceptr, value: u16, len: usize, stream: CUstream);
    fn cuMemsetD32Async(to: CUdeviceptr, value: u32, len: usize, stream: CUstream);
    fn cuArray3DCreate_v2(array: Opaque, description: Opaque);
    fn cuArray3DGetDescriptor_v2(description: Opaque, array: Opaque);
    fn cuArrayDestroy(array: Opaque);
    fn cuImportExternalMemory(memory: Opaque, description: Opaque);
    fn cuExternalMemoryGetMappedBuffer(address: *mut CUdeviceptr, memory: Opaque, description: Opaque);
    fn cuDestroyExternalMemory(memory: Opaque);
    fn cuSurfObjectCreate(surface: *mut u64, resource: Opaque);
    fn cuSurfObjectGetResourceDesc(resource: Opaque, surface: u64);
    fn cuSurfObjectDestroy(surface: u64);
    fn cuTexObjectCreate(texture: *mut u64, resource: Opaque, sampling: Opaque, view: Opaque);
    fn cuTexObjectGetResourceDesc(resource: Opaque, texture: u64);
    fn cuTexObjectGetResourceViewDesc(view: Opaque, texture: u64);
    fn cuTexObjectDestroy(texture: u64);
    fn cuModuleLoad(module: *mut CUmodule, path: *const c_char);
    fn cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    fn cuModuleGetGlobal_v2(address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char);
    fn cuFuncSetCacheConfig(function: CUfunction, choice: u32);
    fn cuFuncSetSharedMemConfig(function: CUfunction, choice: u32);
    fn cuOccupancyAvailableDynamicSMemPerBlock(bytes: *mut usize, function: CUfunction, blocks: i32, threads: i32);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, function: CUfunction, threads: i32, bytes: usize);
    fn cuOccupancyMaxPotentialBlockSize(
        blocks: *mut i32, threads: *mut i32, function: CUfunction, bytes_for: Opaque, bytes: usize,
        most_threads: i32
    );
    fn cuGraphGetNodes(graph: CUgraph, nodes: *mut CUgraphNode, count: *mut usize);
    fn cuGraphGetEdges(graph: CUgraph, from: *mut CUgraphNode, to: *mut CUgraphNode, count: *mut usize);
    fn cuGraphNodeGetType(node: CUgraphNode, kind: *mut u32);
    fn cuGraphKernelNodeGetParams(node: CUgraphNode, launch: *mut CUDA_KERNEL_NODE_PARAMS);
    fn cuGraphDebugDotPrint(graph: CUgraph, path: *const c_char, flags: u32);
}

/// cust asks for this whenever it prints an error, and fails if it gets no answer.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorString(code: u32, text: *mut *const c_char) -> u32 {
    // SAFETY: the caller upholds the contract of the driver's function.
    unsafe {
        let Some(ask) = table().ok().and_then(|table| table.cuGetErrorString) else {
            text.write(c"the NVIDIA driver is not installed".as_ptr());
            return SUCCESS;
        };
        ask(code, text)
    }
}
