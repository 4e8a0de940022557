//! A thread's place in the launch, and the barriers of its block.

macro_rules! special_registers {
    ($($(#[$doc:meta])* $name:ident = $register:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name() -> u32 {
            let value;
            // SAFETY: reads a register that is constant for the thread.
            unsafe {
                ptx!(
                    concat!("mov.u32 {}, %", $register, ";"),
                    out(reg32) value,
                    options(pure, nomem, nostack),
                )
            };
            value
        }
    )*};
}
pub(super) use special_registers;

special_registers! {
    /// The thread's index in its block, along x.
    thread_idx_x = "tid.x";
    /// The thread's index in its block, along y.
    thread_idx_y = "tid.y";
    /// The thread's index in its block, along z.
    thread_idx_z = "tid.z";
    /// The block's index in the grid, along x.
    block_idx_x = "ctaid.x";
    /// The block's index in the grid, along y.
    block_idx_y = "ctaid.y";
    /// The block's index in the grid, along z.
    block_idx_z = "ctaid.z";
    /// Threads in the block, along x.
    block_dim_x = "ntid.x";
    /// Threads in the block, along y.
    block_dim_y = "ntid.y";
    /// Threads in the block, along z.
    block_dim_z = "ntid.z";
    /// Blocks in the grid, along x.
    grid_dim_x = "nctaid.x";
    /// Blocks in the grid, along y.
    grid_dim_y = "nctaid.y";
    /// Blocks in the grid, along z.
    grid_dim_z = "nctaid.z";
}

/// The thread's index among all threads of a one-dimensional launch.
#[inline(always)]
pub fn index_1d() -> usize {
    block_idx_x() as usize * block_dim_x() as usize + thread_idx_x() as usize
}

/// Waits for the other threads of the block, and makes their earlier writes visible.
///
/// Every thread of the block that has not returned must reach the same call.
#[inline(always)]
pub fn sync_threads() {
    // SAFETY: a barrier touches no memory.
    unsafe { ptx!("bar.sync 0;", options(nostack)) }
}

/// Orders this thread's memory accesses before the call ahead of those after it, as every other
/// thread of the device sees them.
#[inline(always)]
pub fn device_fence() {
    // SAFETY: a fence touches no memory.
    unsafe { ptx!("fence.acq_rel.gpu;", options(nostack)) }
}

/// At the top of a loop's body, keeps the assembler from unrolling it. Kernels are assembled at
/// run time, so a loop that is seldom run is not worth the wait. On the host it does nothing.
#[inline(always)]
pub(crate) fn keep_loop_rolled() {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: a hint touches no memory.
    unsafe {
        ptx!(".pragma \"nounroll\";", options(nomem, nostack))
    }
}
