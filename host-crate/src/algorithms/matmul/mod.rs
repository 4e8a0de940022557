//! Products of matrices, in the order that [`kernels::matmul`] fixes.

mod cpu;

use kernels::matmul::{Product, THREADS, tile};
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

fn kernel(dtype: Dtype) -> Option<KernelId> {
    let entry = match dtype {
        Dtype::F32 => "multiply_f32",
        Dtype::F64 => "multiply_f64",
        Dtype::U32 => "multiply_u32",
        Dtype::U64 => "multiply_u64",
        _ => return None,
    };
    // Two blocks then fit a multiprocessor, and each computes while the other waits at a barrier.
    Some(KernelId::whole(Library::Matmul, entry, Some(128)))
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
        if kernel(dtype).is_none() || (inputs.len, len) != (batch * m * k, batch * k * n) {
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
        Cost { cpu: steps / 6.0, gpu: steps / 2.0, variant, scratch_bytes, ..Cost::default() }
    }

    fn kernels(&self, inputs: &Inputs, program: &Program, _: Option<&DeviceInfo>) -> Kernels {
        let computing = program.plain_input(0).is_none().then(|| elementwise::kernel(program));
        computing.into_iter().chain(kernel(inputs.table().0)).collect()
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
        let kernel =
            kernel(b.dtype).expect("the type has been accepted").compile(queue, &pass.program)?;
        let ([m, _, n], side) = (self.sizes, tile(b.dtype.size()));
        let tiles = [m, n].map(|len| len.div_ceil(side));
        // SAFETY: the caller's contract; `a` is filled before it is read, the arrays are claimed, and a
        // launch of more blocks than 32 bits count is refused.
        unsafe {
            let a = match pass.plain_inputs().filter(|inputs| inputs[0].is_on_device()) {
                Some(inputs) => inputs,
                None => cx.values_in(&[queue.allocate_array(pass.len, b.dtype)?])?,
            };
            let arguments = Product {
                a: queue.claim(&a[0], false)? as *mut u8,
                b: queue.claim(b, false)? as *mut u8,
                c: queue.claim(&operands.outputs[0], true)? as *mut u8,
                sizes: self.sizes,
                tiles: tiles.map(|count| count as u32),
            };
            kernel.launch(queue, Shape::new(self.batch * tiles[0] * tiles[1], THREADS), &arguments)
        }
    }
}
