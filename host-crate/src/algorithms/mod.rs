//! The algorithms. Each is a description, a CPU loop and a GPU launcher, side by side.
//!
//! None knows where its data lives, how it is cut into chunks, or who else works on it. The
//! executor derives all that from its [`Access`], and lends it a [`Cpu`] or a [`Gpu`].

pub mod accumulate;
pub mod axis;
pub mod elementwise;
pub mod histogram;
pub mod image;
pub mod indexing;
pub mod matmul;
pub mod quantiles;
pub mod scan;
pub mod select;
pub mod sort;
pub mod surface;

mod context;

use smallvec::SmallVec;

pub use self::context::{Chunks, Context, Cpu, Gpu, Operands, fill};
use crate::gpu::KernelId;
use crate::memory::{Extent, Verdict, Words};
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Error, Result};

/// How an algorithm's work may be cut up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// One sweep, whose chunks run in any order on either device.
    Independent,
    /// The same, and their summaries are [merged](Algorithm::merge), or their counters added.
    Merged,
    /// One sweep, in which each chunk needs the [`Carry`](crate::parallel::Carry) of the one before.
    Carried,
    /// Several sweeps on one device, each of which depends on all of the one before.
    Repeated,
    /// Overlapping [windows](Gpu::window) of its table, and [others](Gpu::fill_window) of its output, on one device.
    Halo,
    /// One launch that reads its inputs in any order, on one device.
    Axis,
    /// All elements at once, on one device.
    Whole,
}

impl Access {
    /// Whether its copies overlap its kernels, and the CPU and the GPU can share it.
    pub fn is_one_sweep(self) -> bool {
        matches!(self, Self::Independent | Self::Merged | Self::Carried)
    }
}

/// The types and sizes of what an algorithm reads.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// The type of each result of its pass: the expressions that are fused into it.
    pub values: SmallVec<[Dtype; 2]>,
    /// Their length, or the most that it can be.
    pub len: usize,
    /// The type and the length of an array that it reaches into at will, if it has one.
    pub table: Option<(Dtype, usize)>,
}

impl Inputs {
    /// Refuses values that a kernel would misread.
    fn expect(&self, values: &[Dtype]) -> Result<()> {
        if self.values[..] == *values {
            return Ok(());
        }
        Err(Error::Invalid(format!("the operation takes {values:?}, not {:?}", self.values)))
    }

    fn table(&self) -> (Dtype, usize) {
        self.table.expect("the algorithm takes a table")
    }
}

/// The type and the extent of each output.
pub type Outputs = SmallVec<[(Dtype, Extent); 2]>;

pub type Kernels = SmallVec<[KernelId; 2]>;

/// An algorithm's work besides computing its values, and reading and writing each array once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// Arithmetic for each element on the CPU, in additions of `f32`.
    pub cpu: f64,
    /// The same on the GPU.
    pub gpu: f64,
    /// The instructions among those that work on `f64`.
    pub gpu_f64: f64,
    /// Further bytes that the CPU moves.
    pub cpu_bytes: f64,
    /// The same in device memory.
    pub gpu_bytes: f64,
    /// Further sweeps over the values.
    pub sweeps: u32,
    /// Launches and waits besides the first.
    pub launches: u32,
    /// Device memory that the launcher takes for itself.
    pub scratch_bytes: usize,
    /// Bytes that it is expected to append to its outputs.
    pub appended_bytes: f64,
    /// Tells uses that cost differently for each element, though their programs are the same.
    pub variant: u64,
}

/// So many instructions in `dtype`, as [`Cost::gpu_f64`] counts them.
fn in_f64(dtype: Dtype, instructions: f64) -> f64 {
    if dtype == Dtype::F64 { instructions } else { 0.0 }
}

/// An operation on whole arrays.
pub trait Algorithm: Send + Sync {
    /// What plans and profiles call it, such as `"sort"`.
    fn name(&self) -> &'static str;

    fn access(&self) -> Access;

    /// What it makes of these inputs. It refuses any that its loop or kernels cannot take.
    fn outputs(&self, inputs: &Inputs) -> Result<Outputs>;

    fn cost(&self, inputs: &Inputs) -> Cost;

    /// The kernels that [`gpu`](Self::gpu) launches on `device`, or on a recent GPU if there is none yet.
    fn kernels(&self, inputs: &Inputs, program: &Program, device: Option<&DeviceInfo>) -> Kernels;

    /// Whether its kernels store the values as they are, each in an array of its own.
    fn stores_values(&self) -> bool {
        self.access() == Access::Whole
    }

    /// Whether its kernels start every group of elements at a multiple of a group's length.
    fn keeps_groups_aligned(&self) -> bool {
        true
    }

    /// Does the share of the work that `cx` hands out.
    ///
    /// # Safety
    /// [`outputs`](Self::outputs) has accepted the operands, and the outputs are as it said and
    /// may be written. All are on the host: tables, and outputs that are not swept, in one piece.
    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()>;

    /// Queues the share of the work that `cx` hands out.
    ///
    /// # Safety
    /// As for [`cpu`](Self::cpu), but tables, and outputs that are not swept, are on the device.
    /// Everything else is reached through `cx`, as are the table and the output of [`Access::Halo`].
    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()>;

    /// Appends what comes from the parameters alone. It runs once, wherever the rest ran.
    fn finish(&self, _cx: &dyn Context, _operands: &Operands<'_>) -> Result<()> {
        Ok(())
    }

    /// The summary of a pass, from those of any number of its chunks, each with its start, in order.
    fn merge(&self, _chunks: &[(usize, Words)]) -> Words {
        Words::new()
    }

    /// What finds bad data in its summary, if it can meet any, given the length of its table.
    fn verdict(&self, _table_len: usize) -> Option<Verdict> {
        None
    }
}
