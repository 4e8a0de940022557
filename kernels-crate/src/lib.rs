//! Everything of Breakeven that runs on the GPU.
//!
//! The layers mirror the hardware, and each knows only those before it:
//!
//! | Layer | Job |
//! |---|---|
//! | [`simt`] | Thread indices, barriers, shuffles, shared memory, wide loads: the only inline PTX |
//! | [`element`], [`ops`] | Arithmetic on one element, compiled for the CPU too |
//! | [`warp`], [`block`] | Collectives |
//! | the rest | One module for each algorithm: entry points, arguments and tuning constants |
//!
//! The whole crate also builds for the host, which shares its arithmetic, argument types and
//! constants. There, whatever needs a GPU thread panics. Entry points exist only under
//! `--cfg ptx_module="NAME"`, so they never enter the PTX of a crate that depends on this one.

#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(abi_ptx, abi_unadjusted, asm_experimental_arch, core_float_math, link_llvm_intrinsics),
    allow(internal_features, reason = "only an intrinsic can name a kind of memory"),
    allow(unused_features, reason = "each PTX module uses some of them")
)]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

#[macro_use]
pub mod simt;

pub mod element;
pub mod ops;

pub mod block;
pub mod fused;
pub mod warp;

pub mod elementwise;
pub mod histogram;
pub mod keyed;
pub mod scan;
pub mod select;
pub mod sort;
pub mod surface;
