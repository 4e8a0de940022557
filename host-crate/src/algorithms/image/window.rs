//! Footprints as kernels take them, and weighted sums over one.

use std::ops::Range;

use kernels::image::window::{Neighbour, OWN, Stencil};
use kernels::image::{Border, Rounding, Slab};
use kernels::ops::cast;
use kernels::ops::math::Float;
use smallvec::smallvec;

use super::rows::{Band, Writer};
use super::slabs::{Planes, widened};
use super::{CHUNK, Launcher, image_to_image, kernel, on_host, working_type};
use crate::algorithms::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::cpu::vectorized;
use crate::gpu::KernelId;
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Result};

/// A footprint on an image.
pub struct Neighbourhood {
    pub(super) shape: [usize; 3],
    /// In row-major order.
    pub(super) neighbours: Vec<Neighbour>,
    pub(super) reach: [usize; 3],
    pub(super) border: Border,
}

impl Neighbourhood {
    /// The `members` are steps and weights, in row-major order.
    pub fn new(
        shape: [usize; 3],
        members: impl Iterator<Item = ([isize; 3], f64)>,
        border: Border,
    ) -> Self {
        let neighbours: Vec<_> = members.map(|(step, weight)| Neighbour { step, weight }).collect();
        let reach = |axis: usize| neighbours.iter().map(|it| it.step[axis].unsigned_abs()).max();
        Self { shape, reach: [0, 1, 2].map(|axis| reach(axis).unwrap_or(0)), neighbours, border }
    }

    pub(super) fn voxels(&self) -> usize {
        self.shape.iter().product()
    }

    /// Has each thread call `work` with some stretches of at most `band` results: a row among all, and its columns.
    pub(super) fn share(
        &self,
        cx: &dyn Cpu,
        band: usize,
        work: impl Fn(&mut dyn Iterator<Item = (usize, Range<usize>)>) + Sync,
    ) -> Result<()> {
        let [planes, rows, columns] = self.shape;
        let (bands, each) =
            (columns.div_ceil(band), band.min(columns) * self.neighbours.len().max(8));
        let (stretches, together) = (planes * rows * bands, (8 * CHUNK).div_ceil(each));
        cx.threads().share(stretches.div_ceil(together), &|units| {
            let numbers = units.flat_map(|unit| (unit * together..stretches).take(together));
            work(&mut numbers.map(|number| {
                let left = number % bands * band;
                (number / bands, left..columns.min(left + band))
            }));
        })
    }

    /// The row that a neighbour of a row's results lies in.
    pub(super) fn row_of(&self, row: usize, neighbour: &Neighbour) -> Band {
        let ([planes, rows, columns], mode) = (self.shape, self.border.mode);
        let start = mode.offset((row / rows) as isize + neighbour.step[0], planes, rows * columns)
            + mode.offset((row % rows) as isize + neighbour.step[1], rows, columns);
        Band::row(start, columns)
    }

    /// Runs a kernel on each slab, with the number of `threads` for that, and these last two arguments.
    ///
    /// # Safety
    /// As for [`Algorithm::gpu`], and the kernel is one for a [`Stencil`] on these operands.
    pub(super) unsafe fn launch(
        &self,
        cx: &dyn Gpu,
        operands: &Operands<'_>,
        (kernel, threads): (KernelId, impl Fn(Slab) -> usize),
        (outside, rank): (i64, usize),
    ) -> Result<()> {
        let (Self { shape, reach, border, .. }, mut launcher) = (self, Launcher::new(cx, operands));
        let (shape, reach, border, count) = (*shape, *reach, *border, self.neighbours.len());
        let halo = &|planes| widened(planes, [reach[0]; 2], shape[0], border.mode);
        let planes = Planes { count: shape[0], lens: [shape[1] * shape[2]; 2], halo };
        // SAFETY: the caller's contract; the slab has all that the footprint reaches.
        unsafe {
            let neighbours = launcher.table(&self.neighbours)?;
            launcher.for_each_slab(operands, planes, |slab| {
                let window = Stencil {
                    slab,
                    shape,
                    neighbours,
                    count,
                    reach: reach[1],
                    border,
                    outside,
                    rank,
                };
                launcher.launch(&kernel, threads(slab), &window)
            })
        }
    }

    /// The threads of a kernel in which each has some rows.
    pub(super) fn threads(&self, slab: Slab) -> usize {
        (slab.end - slab.start) * self.shape[1].div_ceil(OWN) * self.shape[2]
    }
}

/// The sum of each neighbour times its weight.
pub struct Correlation {
    pub neighbourhood: Neighbourhood,
    /// The types of the input and of the output.
    pub dtypes: [Dtype; 2],
}

impl Correlation {
    fn working_type(&self) -> Dtype {
        /// A longer sum would drift in `f32`.
        const MOST_TERMS: usize = 32;
        match self.neighbourhood.neighbours.len() {
            ..=MOST_TERMS => working_type(self.dtypes[0], self.dtypes[1]),
            _ => Dtype::F64,
        }
    }

    fn kernel(&self) -> KernelId {
        kernel(format!("correlate_{}", self.working_type()))
    }

    /// # Safety
    /// As for [`Algorithm::cpu`].
    unsafe fn run_on_cpu<W: Float>(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        const BAND: usize = 1024;
        let ([from, to], around) = (on_host(operands), &self.neighbourhood);
        let border = (around.border.mode, cast(around.border.value));
        around.share(cx, BAND, |stretches| {
            let (mut totals, mut source) = ([W::default(); BAND], Vec::new());
            let writer = Writer::new(to, around.voxels(), Rounding::Truncate);
            for (row, columns) in stretches {
                let totals = &mut totals[..columns.len()];
                totals.fill(W::default());
                for alike in around.neighbours.chunk_by(|a, b| a.step[..2] == b.step[..2]) {
                    let [first, last] = [alike[0], alike[alike.len() - 1]].map(|it| it.step[2]);
                    source.resize(columns.len() + (last - first) as usize, W::default());
                    let position = columns.start as isize + first;
                    // SAFETY: the caller's contract.
                    unsafe {
                        around.row_of(row, &alike[0]).read(from, position, border, &mut source)
                    };
                    for neighbour in alike {
                        add_multiple(
                            totals,
                            &source[(neighbour.step[2] - first) as usize..],
                            cast(neighbour.weight),
                        );
                    }
                }
                // SAFETY: the caller's contract, and the stretch is this thread's.
                unsafe { writer.write(row * around.shape[2] + columns.start, totals) };
            }
        })
    }
}

fn add_multiple<W: Float>(totals: &mut [W], values: &[W], weight: W) {
    vectorized(
        #[inline(always)]
        move || {
            for (total, &value) in totals.iter_mut().zip(values) {
                *total = *total + value * weight;
            }
        },
    );
}

impl Algorithm for Correlation {
    fn name(&self) -> &'static str {
        "correlate"
    }

    fn access(&self) -> Access {
        Access::Halo
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let len = self.neighbourhood.voxels();
        image_to_image(inputs, (self.dtypes[0], len), (self.dtypes[1], len))
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let terms = self.neighbourhood.neighbours.len() as f64;
        let cpu = 4.0 + terms * self.working_type().size() as f64 / 4.0;
        let gpu_f64 = crate::algorithms::in_f64(self.working_type(), 3.0 * terms);
        Cost {
            cpu,
            gpu: 30.0 + 6.0 * terms,
            gpu_f64,
            launches: 1,
            variant: terms as u64,
            ..Cost::default()
        }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        smallvec![self.kernel()]
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe {
            match self.working_type() {
                Dtype::F32 => self.run_on_cpu::<f32>(cx, operands),
                _ => self.run_on_cpu::<f64>(cx, operands),
            }
        }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let around = &self.neighbourhood;
        // SAFETY: the caller's contract.
        unsafe { around.launch(cx, operands, (self.kernel(), |slab| around.threads(slab)), (0, 0)) }
    }
}
