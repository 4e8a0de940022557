//! Products of matrices, in the order that [`kernels::matmul`] fixes.

mod cpu;

use kernels::matmul::{Product, THREADS, TILES};
use kernels::simt::memory::{GROUP, group_alignment};
use smallvec::smallvec;

use super::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs, elementwise};
use crate::codegen::Library;
use crate::driver::Shape;
use crate::gpu::KernelId;
use crate::memory::Extent;
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Error, Result};

/// Its value is a batch of row-major matrices of `m` by `k`, and its table as many of `k` by `n`.
#[derive(Clone, Copy, Debug)]
pub struct Matmul {
    pub batch: usize,
    /// `m`, `k` and `n`, none of which is zero.
    pub sizes: [usize; 3],
}

impl Matmul {
    /// The tiles down a product, and across it.
    fn tiles(self, side: usize) -> [usize; 2] {
        [self.sizes[0], self.sizes[2]].map(|len| len.div_ceil(side))
    }

    /// The side of a tile. A large one does the work of four small ones in the time of three, but may lie more
    /// outside the product, or leave multiprocessors idle.
    fn side(self, dtype: Dtype, device: Option<&DeviceInfo>) -> usize {
        let multiprocessors = device.map_or(128, |device| device.multiprocessors as usize);
        let turns = |side| {
            (self.batch * self.tiles(side).iter().product::<usize>()).div_ceil(multiprocessors)
        };
        let [small, large] = TILES;
        if dtype.size() == 4 && 3 * turns(large) < turns(small) { large } else { small }
    }

    /// The kernel for matrices that start at these addresses.
    fn kernel(self, dtype: Dtype, side: usize, addresses: [u64; 3]) -> KernelId {
        let is_aligned = (self.sizes[1] | self.sizes[2]).is_multiple_of(GROUP)
            && addresses
                .iter()
                .all(|address| address.is_multiple_of(group_alignment(dtype.size()) as u64));
        let entry = format!("multiply{}_{side}_{dtype}", if is_aligned { "_aligned" } else { "" });
        // Two blocks then fit a multiprocessor, and each computes while the other waits at a barrier.
        KernelId::whole(Library::Matmul, entry, Some(128))
    }
}

impl Algorithm for Matmul {
    fn name(&self) -> &'static str {
        "matmul"
    }

    fn access(&self) -> Access {
        Access::Whole
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let (Self { batch, sizes: [m, k, n] }, (dtype, len)) = (*self, inputs.table());
        inputs.expect(&[dtype])?;
        let is_factor = matches!(dtype, Dtype::F32 | Dtype::F64 | Dtype::U32 | Dtype::U64);
        if !is_factor || (inputs.len, len) != (batch * m * k, batch * k * n) {
            return Err(Error::Invalid(format!("{inputs:?} do not fit {self:?}")));
        }
        Ok(smallvec![(dtype, Extent::Fixed(batch * m * n))])
    }

    /// Tiles in registers do several multiply-adds in the time of one step of a program.
    fn cost(&self, inputs: &Inputs) -> Cost {
        let (size, [_, k, n]) = (inputs.table().0.size(), self.sizes);
        let steps = (n * size / 4) as f64;
        let (variant, scratch_bytes) =
            (u64::from(k.ilog2() << 8 | n.ilog2()), inputs.len.saturating_mul(size));
        let gpu_f64 = super::in_f64(inputs.table().0, n as f64);
        Cost {
            cpu: steps / 6.0,
            gpu: steps / 2.0,
            gpu_f64,
            variant,
            scratch_bytes,
            ..Cost::default()
        }
    }

    fn kernels(&self, inputs: &Inputs, program: &Program, device: Option<&DeviceInfo>) -> Kernels {
        let computing = program.plain_input(0).is_none().then(|| elementwise::kernel(program));
        let dtype = inputs.table().0;
        computing
            .into_iter()
            .chain([self.kernel(dtype, self.side(dtype, device), [0; 3])])
            .collect()
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe {
            match operands.table().dtype {
                Dtype::F32 => cpu::run::<f32, 16, 64>(*self, cx, operands),
                Dtype::U32 => cpu::run::<u32, 16, 64>(*self, cx, operands),
                Dtype::F64 => cpu::run::<f64, 8, 32>(*self, cx, operands),
                _ => cpu::run::<u64, 8, 32>(*self, cx, operands),
            }
        }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let (queue, pass, b) = (cx.queue(), &operands.pass, operands.table());
        let side = self.side(b.dtype, Some(queue.info()));
        let tiles = self.tiles(side);
        // SAFETY: the caller's contract; `a` is filled before it is read, the arrays are claimed, and a
        // launch of more blocks than 32 bits count is refused.
        unsafe {
            let a = match pass.plain_inputs().filter(|inputs| inputs[0].is_on_device()) {
                Some(inputs) => inputs,
                None => cx.values_in(&[queue.allocate_array(pass.len, b.dtype)?])?,
            };
            let addresses = [
                queue.claim(&a[0], false)?,
                queue.claim(b, false)?,
                queue.claim(&operands.outputs[0], true)?,
            ];
            let kernel = self.kernel(b.dtype, side, addresses).compile(queue, &pass.program)?;
            let [a, b, c] = addresses.map(|address| address as *mut u8);
            let arguments =
                Product { a, b, c, sizes: self.sizes, tiles: tiles.map(|count| count as u32) };
            kernel.launch(queue, Shape::new(self.batch * tiles[0] * tiles[1], THREADS), &arguments)
        }
    }
}
