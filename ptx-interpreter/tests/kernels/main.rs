//! Small kernels, whose results follow from the PTX ISA.

mod arithmetic;
mod control;
mod loading;
mod memory;
mod warps;

use ptx_interpreter::{Fault, FaultKind, Launch, Module};

/// A module with `items` and the kernel `test`. When `body` starts, `%t` is the thread's index in
/// the grid and `%own` the address of its word; when it ends, `%r0` is stored there.
fn module(items: &str, body: &str) -> String {
    format!(
        ".version 6.3\n.target sm_75\n.address_size 64\n{items}
        .visible .entry test(.param .u64 words) {{
            .reg .pred %p<4>; .reg .b16 %rs<4>; .reg .b32 %r<4>, %t; .reg .b64 %rd<4>, %all, %own;
            ld.param.u64 %all, [words];
            mad.lo.u32 %t, %ctaid.x, %ntid.x, %tid.x;
            mad.wide.u32 %own, %t, 4, %all;
            mov.b32 %r0, 0;
            {body}
            st.global.b32 [%own], %r0;
        }}"
    )
}

/// Each thread's word after a launch with 64 bytes of dynamic shared memory.
fn launch(ptx: &str, blocks: u32, threads: u32) -> Result<Vec<u32>, Fault> {
    let kernel = Module::load(ptx).unwrap().kernel("test").unwrap();
    let mut words = vec![0_u32; (blocks * threads) as usize];
    let start = words.as_mut_ptr().expose_provenance();
    let launch = Launch {
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        dynamic_shared_bytes: 64,
        parameters: vec![start.to_le_bytes().to_vec()],
    };
    // SAFETY: the range is the vector's, which nothing else uses meanwhile.
    unsafe { kernel.run(&launch, std::iter::once(start..start + 4 * words.len())) }.map(|()| words)
}

/// Asserts what each thread of one block leaves in `%r0`.
#[track_caller]
fn assert_gives(threads: u32, body: &str, expected: impl Fn(u32) -> u32) {
    let expected = (0..threads).map(expected).collect();
    assert_eq!(launch(&module("", body), 1, threads), Ok(expected), "{body}");
}

#[track_caller]
fn assert_faults(threads: u32, body: &str, kind: FaultKind, cause: &str) {
    let fault = launch(&module("", body), 1, threads).unwrap_err();
    assert!(fault.kind == kind && fault.to_string().contains(cause), "{:?}: {fault}", fault.kind);
}
