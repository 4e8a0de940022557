//! Everything of Breakeven that runs on the GPU, and what your own GPU code is written with.
//!
//! | To write | Start from |
//! |---|---|
//! | A function on elements, as a step in an expression | [`element_function!`] |
//! | A whole kernel | [`kernel!`] |
//!
//! The layers mirror the hardware, and each knows only those before it:
//!
//! | Layer | Job |
//! |---|---|
//! | [`element`] | The types that arrays hold |
//! | [`simt`] | Thread indices, barriers, shuffles, shared memory, atomics, wide loads |
//! | [`ops`] | Arithmetic on one element, with the same bits on the CPU |
//! | [`warp`], [`block`] | Collectives: reductions and scans |
//!
//! The whole crate also builds for the host, where whatever needs a GPU thread panics. On the GPU
//! it supplies the panic handler, which stops the launch.
//!
//! # Stability
//!
//! The interface is what these pages show. Breakeven's own kernels, with their arguments and tuning
//! constants, are `#[doc(hidden)]`: they are public only so that the host crate can import them,
//! and any release may change them. Their entry points never enter your PTX.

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
pub mod warp;

#[doc(hidden)]
pub mod fused;
#[doc(hidden)]
pub mod view;

// One module for each algorithm. Its entry points exist only under `--cfg ptx_module="NAME"`.
#[doc(hidden)]
pub mod accumulate;
#[doc(hidden)]
pub mod axis;
#[doc(hidden)]
pub mod elementwise;
#[doc(hidden)]
pub mod histogram;
#[doc(hidden)]
pub mod image;
#[doc(hidden)]
pub mod indexing;
#[doc(hidden)]
pub mod matmul;
#[doc(hidden)]
pub mod scan;
#[doc(hidden)]
pub mod select;
#[doc(hidden)]
pub mod sort;
#[doc(hidden)]
pub mod surface;

// The name by which the host's tests of the released interface import its tile size.
#[doc(hidden)]
pub use indexing as keyed;
