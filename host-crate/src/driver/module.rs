//! Compiled PTX, and the launching of its kernels.

use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::Arc;

use cust::sys::{
    self, CUDA_KERNEL_NODE_PARAMS, CUfunction, CUfunction_attribute, CUjit_option, CUmodule,
    CUresult,
};
use parking_lot::Mutex;

use super::{Context, Stream};
use crate::{Error, Result};

/// Shared memory that a kernel may use without asking, static and dynamic together.
const FREE_SHARED_BYTES: u32 = 48 << 10;

/// How many threads a launch has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub(crate) grid: [usize; 3],
    pub(crate) block: [usize; 3],
    shared_bytes: u32,
}

impl Shape {
    /// A row of `blocks` blocks of `threads` threads each.
    pub fn new(blocks: usize, threads: usize) -> Self {
        Self::in_3d([blocks, 1, 1], [threads, 1, 1])
    }

    /// A `grid` of blocks, each a `block` of threads, as `[x, y, z]`.
    pub fn in_3d(grid: [usize; 3], block: [usize; 3]) -> Self {
        Self { grid, block, shared_bytes: 0 }
    }

    /// The same, with `bytes` of dynamic shared memory for each block.
    #[must_use]
    pub fn with_shared_bytes(self, bytes: u32) -> Self {
        Self { shared_bytes: bytes, ..self }
    }
}

/// PTX that the driver has compiled.
pub struct Module {
    context: Arc<Context>,
    raw: CUmodule,
}

// SAFETY: the driver lets any thread use a module.
unsafe impl Send for Module {}
// SAFETY: and several at once.
unsafe impl Sync for Module {}

/// Machine code, which lives as long as the linker that made it.
struct Linked<'c> {
    context: &'c Context,
    raw: sys::CUlinkState,
    image: *mut c_void,
}

impl<'c> Linked<'c> {
    fn new(context: &'c Context, ptx: &CStr) -> Result<Self> {
        let (mut raw, mut bytes, ptx) = (ptr::null_mut(), 0, ptx.to_bytes_with_nul());
        // SAFETY: the pointer is to a local, and there are no options.
        context.call(|| unsafe {
            sys::cuLinkCreate_v2(0, ptr::null_mut(), ptr::null_mut(), &mut raw)
        })?;
        let mut linked = Self { context, raw, image: ptr::null_mut() };
        let (kind, text) = (sys::CUjitInputType::CU_JIT_INPUT_PTX, ptx.as_ptr().cast_mut().cast());
        // SAFETY: the linker is alive, and only reads the text, which ends in a NUL.
        context.call(|| unsafe {
            sys::cuLinkAddData_v2(
                raw,
                kind,
                text,
                ptx.len(),
                ptr::null(),
                0,
                ptr::null_mut(),
                ptr::null_mut(),
            )
        })?;
        // SAFETY: the linker is alive, and both places may be written.
        context.call(|| unsafe { sys::cuLinkComplete(raw, &mut linked.image, &mut bytes) })?;
        Ok(linked)
    }
}

impl Drop for Linked<'_> {
    fn drop(&mut self) {
        // SAFETY: the last use.
        self.context.clean_up(|| unsafe { sys::cuLinkDestroy(self.raw) });
    }
}

impl Module {
    /// Compiles `ptx` and finds its kernel `name`.
    ///
    /// Loading PTX holds the driver's lock throughout, which stops other threads' compiles and launches.
    /// Its linker holds none, so a kernel that is compiled `aside` goes through that first.
    pub fn compile(context: &Arc<Context>, ptx: &str, name: &str, aside: bool) -> Result<Kernel> {
        let refused = |cause: String| Error::Kernel { name: name.to_owned(), cause };
        let text = |text| CString::new(text).map_err(|_| refused("its text holds a NUL".into()));
        let (ptx, symbol) = (text(ptx)?, text(name)?);

        let mut log = [0_u8; 2048];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let mut raw = ptr::null_mut();
        // What the linker refuses is refused again below, with a log.
        let linked = aside.then(|| Linked::new(context, &ptx).ok()).flatten();
        // SAFETY: the image is the linker's or a text that ends in a NUL, and each option has its value.
        let loaded = context.call(|| unsafe {
            sys::cuModuleLoadDataEx(
                &mut raw,
                linked.as_ref().map_or(ptx.as_ptr().cast(), |linked| linked.image),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        });
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        loaded.map_err(|error| blame(name, error, log.trim()))?;

        let module = Self { context: context.clone(), raw };
        let mut function = ptr::null_mut();
        // SAFETY: the module is alive, and the name ends in a NUL.
        let found = context
            .call(|| unsafe { sys::cuModuleGetFunction(&mut function, raw, symbol.as_ptr()) });
        found.map_err(|error| blame(name, error, ""))?;

        let (mut declared, of) = (0, CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
        // SAFETY: the function is alive, and the pointer is to a local.
        context.call(|| unsafe { sys::cuFuncGetAttribute(&mut declared, of, function) })?;
        let allowed_shared_bytes =
            FREE_SHARED_BYTES.saturating_sub(declared.cast_unsigned()).into();
        Ok(Kernel { module, function, name: name.into(), allowed_shared_bytes })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // Its kernel may still be queued. If the wait fails, the context is dead, and so is that.
        let _ = self.context.synchronize();
        // SAFETY: the last use.
        self.context.clean_up(|| unsafe { sys::cuModuleUnload(self.raw) });
    }
}

/// Puts a kernel's name on the driver's refusal.
fn blame(name: &str, error: Error, detail: &str) -> Error {
    let Error::Driver { .. } = error else { return error };
    Error::Kernel {
        name: name.to_owned(),
        cause: format!("{error}\n{detail}").trim_end().to_owned(),
    }
}

/// An entry point that is ready to launch.
pub struct Kernel {
    module: Module,
    function: CUfunction,
    name: Arc<str>,
    /// The dynamic shared memory that a launch may have. It only rises, as threads share the kernel.
    allowed_shared_bytes: Mutex<u32>,
}

// SAFETY: the driver lets any thread launch a function.
unsafe impl Send for Kernel {}
// SAFETY: and several at once.
unsafe impl Sync for Kernel {}

impl Kernel {
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.module.context
    }

    /// Queues a launch. The driver copies the parameters before this returns.
    ///
    /// # Safety
    /// There is a pointer to a value for each parameter, and the kernel's own contract holds
    /// until it has run.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        shape: Shape,
        parameters: &[*const c_void],
    ) -> Result<()> {
        // SAFETY: the caller's contract; the driver only reads the parameters.
        self.submit(shape, parameters, |launch| unsafe {
            sys::cuLaunchKernel(
                launch.func,
                launch.gridDimX,
                launch.gridDimY,
                launch.gridDimZ,
                launch.blockDimX,
                launch.blockDimY,
                launch.blockDimZ,
                launch.sharedMemBytes,
                stream.raw(),
                launch.kernelParams,
                launch.extra,
            )
        })
    }

    /// Describes a launch to the driver function that `call` calls, and names the kernel and the
    /// shape if that refuses it.
    pub(super) fn submit(
        &self,
        Shape { grid, block, shared_bytes }: Shape,
        parameters: &[*const c_void],
        call: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> CUresult,
    ) -> Result<()> {
        // The driver refuses a size that had to be cut down to this.
        let narrow = |size: usize| u32::try_from(size).unwrap_or(u32::MAX);
        let launch = CUDA_KERNEL_NODE_PARAMS {
            func: self.function,
            gridDimX: narrow(grid[0]),
            gridDimY: narrow(grid[1]),
            gridDimZ: narrow(grid[2]),
            blockDimX: narrow(block[0]),
            blockDimY: narrow(block[1]),
            blockDimZ: narrow(block[2]),
            sharedMemBytes: shared_bytes,
            kernelParams: parameters.as_ptr().cast_mut().cast(),
            extra: ptr::null_mut(),
        };
        self.allow_shared(shared_bytes).and_then(|()| self.context().call(|| call(&launch))).map_err(|error| {
            let detail = format!("The launch had {grid:?} blocks of {block:?} threads, and {shared_bytes} bytes of dynamic shared memory.");
            blame(&self.name, error, &detail)
        })
    }

    fn allow_shared(&self, bytes: u32) -> Result<()> {
        let mut allowed = self.allowed_shared_bytes.lock();
        if bytes > *allowed {
            let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function is alive.
            let raise =
                || unsafe { sys::cuFuncSetAttribute(self.function, limit, bytes.cast_signed()) };
            self.context().call(raise)?;
            *allowed = bytes;
        }
        Ok(())
    }
}
