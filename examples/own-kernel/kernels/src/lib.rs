//! The example's code for the GPU. The host links it too, for the CPU twins and the constants.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

pub mod functions;
pub mod stencil;
