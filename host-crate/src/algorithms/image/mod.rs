//! Filters, morphology, connected components, distances and resampling.
//!
//! Each reads one image, which is its table, and writes another. Those that look only so far from each
//! result have [`Access::Halo`](super::Access::Halo), and pass through the GPU in [`slabs`].

mod components;
mod dilation;
mod distance;
mod line;
mod network;
mod packing;
mod rank;
mod resampling;
mod rows;
mod slabs;
mod window;

use kernels::image::mask::{Mask, WORD};
use kernels::image::{Samples, THREADS};
use smallvec::smallvec;

pub use self::components::{ComponentOutput, Components, Criteria};
pub use self::dilation::Dilation;
pub use self::distance::Distance;
pub use self::line::LineFilter;
pub use self::packing::Packing;
pub use self::rank::RankFilter;
pub use self::resampling::Resampler;
pub use self::window::{Correlation, Neighbourhood};
use super::{Gpu, Inputs, Operands, Outputs};
use crate::codegen::Library;
use crate::driver::Shape;
use crate::gpu::KernelId;
use crate::memory::{Array, Extent};
use crate::program::Program;
use crate::{Dtype, Error, Result};

/// Elements that make it worth a thread's while to ask for work.
const CHUNK: usize = 1 << 15;

/// The type that a sum is computed in: `f32` only if that is the result's, and holds each sample exactly.
fn working_type(from: Dtype, to: Dtype) -> Dtype {
    if to == Dtype::F32 && fits_f32(from) { Dtype::F32 } else { Dtype::F64 }
}

fn fits_f32(dtype: Dtype) -> bool {
    dtype == Dtype::F32 || dtype.size() <= 2
}

/// The words of a mask of this shape.
fn words_in([planes, rows, columns]: [usize; 3]) -> usize {
    planes * rows * columns.div_ceil(WORD)
}

/// One `output`, if the inputs are just a table of that type and length, which is not zero.
fn image_to_image(
    inputs: &Inputs,
    table: (Dtype, usize),
    output: (Dtype, usize),
) -> Result<Outputs> {
    inputs.expect(&[])?;
    if inputs.table != Some(table) || table.1.min(output.1) == 0 {
        return Err(Error::Invalid(format!("{inputs:?} are not an image of {table:?}")));
    }
    Ok(smallvec![(output.0, Extent::Fixed(output.1))])
}

/// The table and the first output, on the host.
fn on_host(operands: &Operands<'_>) -> [Samples; 2] {
    [operands.table(), &operands.outputs[0]].map(|array| Samples {
        first: array.host_address().expect("an image is in one piece"),
        dtype: array.dtype,
    })
}

fn mask_of(words: Samples, shape: [usize; 3]) -> Mask {
    Mask { words: words.at(0), shape }
}

fn kernel(entry: impl Into<std::borrow::Cow<'static, str>>) -> KernelId {
    KernelId::whole(Library::Image, entry, None)
}

/// Queues the kernels of one run of an algorithm, and holds their scratch memory meanwhile.
struct Launcher<'l> {
    cx: &'l dyn Gpu,
    program: &'l Program,
    scratch: Vec<Array<'static>>,
}

impl<'l> Launcher<'l> {
    fn new(cx: &'l dyn Gpu, operands: &'l Operands<'_>) -> Self {
        Self { cx, program: &operands.pass.program, scratch: Vec::new() }
    }

    /// Queues at least so many threads.
    ///
    /// # Safety
    /// The kernel's contract holds, and every array in the arguments is claimed.
    unsafe fn launch<A: Copy>(
        &self,
        kernel: &KernelId,
        threads: usize,
        arguments: &A,
    ) -> Result<()> {
        let (queue, shape) =
            (self.cx.queue(), Shape::new(threads.div_ceil(THREADS).max(1), THREADS));
        // SAFETY: the caller's contract.
        unsafe { kernel.compile(queue, self.program)?.launch(queue, shape, arguments) }
    }

    /// The address of a device array, which is claimed.
    fn claim<T>(&self, array: &Array<'_>, writes: bool) -> Result<*mut T> {
        Ok(self.cx.queue().claim(array, writes)? as *mut T)
    }

    fn hold<T>(&mut self, array: Array<'static>, writes: bool) -> Result<*mut T> {
        let address = self.claim(&array, writes);
        self.scratch.push(array);
        address
    }

    /// Room for so many values, and for one at least, with no defined content.
    fn allocate<T>(&mut self, len: usize) -> Result<*mut T> {
        let bytes = len.max(1).saturating_mul(size_of::<T>());
        // SAFETY: only kernels reach it, whose contracts say what has been written.
        self.hold(unsafe { self.cx.queue().allocate_array(bytes, Dtype::U8) }?, true)
    }

    /// A device copy of some values, for kernels to read.
    ///
    /// # Safety
    /// They have no padding.
    unsafe fn table<T: Copy>(&mut self, values: &[T]) -> Result<*mut T> {
        // SAFETY: the caller's contract.
        let bytes =
            unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) };
        self.hold(self.cx.queue().constants(bytes)?, false)
    }
}
