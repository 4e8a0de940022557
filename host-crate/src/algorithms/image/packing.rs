//! From `bool`s to the bits of a [mask](kernels::image::mask), and back.

use std::slice;

use kernels::image::mask::{self, PART, WORD, pack_eight, unpack_eight};
use smallvec::smallvec;

use super::slabs::Planes;
use super::{CHUNK, Launcher, image_to_image, kernel, on_host, words_in};
use crate::algorithms::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::cpu::vectorized;
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Result};

pub struct Packing {
    pub shape: [usize; 3],
    /// Whether it makes the bits, and not the `bool`s.
    pub packs: bool,
}

impl Packing {
    /// Something of the `bool`s and the same of the words, as that of the input and that of the output.
    fn ordered<T>(&self, bools: T, words: T) -> [T; 2] {
        if self.packs { [bools, words] } else { [words, bools] }
    }
}

#[inline(always)]
fn pack_row(bools: &[u8], words: &mut [u64]) {
    words[words.len() - 1] = 0;
    let ((eights, rest), bytes) = (bools.as_chunks(), bytemuck::cast_slice_mut::<_, u8>(words));
    for (byte, &eight) in bytes.iter_mut().zip(eights) {
        *byte = pack_eight(u64::from_le_bytes(eight));
    }
    for (bit, &voxel) in rest.iter().enumerate() {
        bytes[eights.len()] |= voxel << bit;
    }
}

#[inline(always)]
fn unpack_row(words: &[u64], bools: &mut [u8]) {
    let ((eights, rest), bytes) = (bools.as_chunks_mut(), bytemuck::cast_slice::<_, u8>(words));
    for (eight, &byte) in eights.iter_mut().zip(bytes) {
        *eight = unpack_eight(byte).to_le_bytes();
    }
    for (bit, voxel) in rest.iter_mut().enumerate() {
        *voxel = bytes[eights.len()] >> bit & 1;
    }
}

impl Algorithm for Packing {
    fn name(&self) -> &'static str {
        if self.packs { "pack" } else { "unpack" }
    }

    fn access(&self) -> Access {
        Access::Halo
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let [from, to] = self.ordered(
            (Dtype::Bool, self.shape.iter().product()),
            (Dtype::U64, words_in(self.shape)),
        );
        image_to_image(inputs, from, to)
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let voxels = if self.packs { 1.0 } else { WORD as f64 };
        Cost { cpu: 0.7 * voxels, gpu: 3.0 * voxels, ..Cost::default() }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        smallvec![kernel(self.name())]
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        let ([from, to], [planes, rows, columns]) = (on_host(operands), self.shape);
        let [bools, words] = self.ordered(from, to);
        let (pitch, together) = (columns.div_ceil(WORD), (8 * CHUNK).div_ceil(columns));
        cx.threads().share((planes * rows).div_ceil(together), &|units| {
            for unit in units {
                vectorized(
                    #[inline(always)]
                    || {
                        for row in (unit * together..planes * rows).take(together) {
                            let (bools, words) = (
                                bools.at((row * columns) as isize),
                                words.at((row * pitch) as isize),
                            );
                            // SAFETY: the caller's contract, and the row is this thread's.
                            unsafe {
                                match self.packs {
                                    true => pack_row(
                                        slice::from_raw_parts(bools, columns),
                                        slice::from_raw_parts_mut(words, pitch),
                                    ),
                                    false => unpack_row(
                                        slice::from_raw_parts(words, pitch),
                                        slice::from_raw_parts_mut(bools, columns),
                                    ),
                                }
                            }
                        }
                    },
                );
            }
        })
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let (launcher, [planes, rows, columns]) = (Launcher::new(cx, operands), self.shape);
        let pitch = columns.div_ceil(WORD);
        let rows =
            Planes { count: planes * rows, lens: self.ordered(columns, pitch), halo: &|rows| rows };
        // SAFETY: the caller's contract.
        unsafe {
            launcher.for_each_slab(operands, rows, |slab| {
                let threads = (slab.end - slab.start) * pitch * (WORD / PART);
                launcher.launch(&kernel(self.name()), threads, &mask::Packing { slab, columns })
            })
        }
    }
}
