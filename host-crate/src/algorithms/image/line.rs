//! A filter along one axis.

use kernels::image::line::{Combination, Filter, LINES, MOST_TAPS, moves_along_lines, tile_len};
use kernels::image::{Border, Rounding, THREADS};
use kernels::ops::cast;
use kernels::ops::math::Float;
use kernels::with_combination;
use smallvec::smallvec;

use super::rows::{Band, Writer};
use super::slabs::{Planes, widened};
use super::{CHUNK, Launcher, fits_f32, image_to_image, on_host, working_type};
use crate::algorithms::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::codegen::Library;
use crate::cpu::{Aligned, unrolled, vectorized};
use crate::gpu::KernelId;
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Result};

/// The most lines that a thread of the CPU works on at once.
const BAND: usize = 512;

/// Results that it computes before it stores them.
const STRETCH: usize = 2048;

pub struct LineFilter {
    /// `[outer, len, inner]`.
    pub shape: [usize; 3],
    pub combination: Combination,
    /// One for each tap, of which there is at least one.
    pub weights: Vec<f64>,
    /// The taps before a result's own position.
    pub before: usize,
    pub border: Border,
    /// The types of the input and of the output.
    pub dtypes: [Dtype; 2],
}

impl LineFilter {
    fn working_type(&self) -> Dtype {
        let ([from, to], outside) = (self.dtypes, self.border.value);
        match self.combination {
            Combination::Least | Combination::Greatest
                if fits_f32(from) && f64::from(outside as f32) == outside =>
            {
                Dtype::F32
            }
            Combination::Least | Combination::Greatest => Dtype::F64,
            // A long sum would drift.
            _ if self.weights.len() > MOST_TAPS => Dtype::F64,
            _ => working_type(from, to),
        }
    }

    fn is_tiled(&self) -> bool {
        self.weights.len() <= MOST_TAPS && self.shape[0] * self.shape[2] >= LINES / 4
    }

    fn kernel(&self) -> KernelId {
        let method = match self.is_tiled() {
            true if moves_along_lines(self.shape[2]) => "rows",
            true => "columns",
            false => "directly",
        };
        // Four blocks then fit a multiprocessor, and some load while others compute.
        KernelId::whole(
            Library::Image,
            format!("filter_{method}_{}", self.working_type()),
            Some(64),
        )
    }

    /// A thread takes a tile of a band at a time, and its taps are then a whole number of rows apart in that.
    ///
    /// # Safety
    /// As for [`Algorithm::cpu`].
    unsafe fn run_on_cpu<W: Float, const LANES: usize>(
        &self,
        cx: &dyn Cpu,
        operands: &Operands<'_>,
    ) -> Result<()> {
        let ([from, to], [outer, len, inner], taps) =
            (on_host(operands), self.shape, self.weights.len());
        let weights: Vec<W> = self.weights.iter().copied().map(cast).collect();
        let border = (self.border.mode, cast(self.border.value));
        let most_width = inner.min((CHUNK / taps).clamp(16, BAND));
        let most_rows = len.min((2 * CHUNK / most_width).max(4 * taps));
        let (bands, tiles) = (inner.div_ceil(most_width), len.div_ceil(most_rows));
        let together = CHUNK.div_ceil(most_rows * most_width);
        cx.threads().share(outer.div_ceil(together) * tiles * bands, &|units| {
            let (mut tile, mut results) = (Aligned::<W>::default(), Aligned::<W>::default());
            let tile = tile.first((most_rows + taps - 1) * most_width + LANES);
            let writer = Writer::new(to, outer * len * inner, Rounding::Truncate);
            let results = results.first(STRETCH + LANES);
            for unit in units {
                let (left, top) = (unit % bands * most_width, unit / bands % tiles * most_rows);
                let (width, rows) = (most_width.min(inner - left), most_rows.min(len - top));
                let rows_at_once = if width == inner { STRETCH / width } else { 1 };
                for slab in (unit / bands / tiles * together..outer).take(together) {
                    let start = slab * len * inner + left;
                    let band = Band { start: start as isize, width, len, stride: inner };
                    let filled = &mut tile[..(rows + taps - 1) * width];
                    // SAFETY: the caller's contract.
                    unsafe { band.read(from, top as isize - self.before as isize, border, filled) };
                    for row in (0..rows).step_by(rows_at_once) {
                        let count = rows_at_once.min(rows - row) * width;
                        let whole = results[..count.next_multiple_of(LANES)].as_chunks_mut().0;
                        filter::<W, LANES>(
                            self.combination,
                            &weights,
                            &tile[row * width..],
                            width,
                            whole,
                        );
                        // SAFETY: the caller's contract, and the tile is this thread's.
                        unsafe { writer.write(start + (top + row) * inner, &results[..count]) };
                    }
                }
            }
        })
    }
}

/// Computes each result from the taps that start at its own place in `tile`, `stride` apart.
fn filter<W: Float, const LANES: usize>(
    combination: Combination,
    weights: &[W],
    tile: &[W],
    stride: usize,
    results: &mut [[W; LANES]],
) {
    let taps = weights.len();
    with_combination!(combination, COMBINATION => vectorized(#[inline(always)] move || {
        let steps = COMBINATION.steps(taps);
        for (number, results) in results.iter_mut().enumerate() {
            let tap = |tap: usize| -> &[W; LANES] {
                tile[number * LANES + tap * stride..].first_chunk().expect("the tile has lanes to spare")
            };
            let first = tap(steps);
            let mut totals: [W; LANES] = unrolled(#[inline(always)] |lane| COMBINATION.start(first[lane], weights[steps]));
            for (step, &weight) in weights[..steps].iter().enumerate() {
                let (near, far) = (tap(step), tap(taps - 1 - step));
                totals = unrolled(#[inline(always)] |lane| COMBINATION.step(totals[lane], [near[lane], far[lane]], weight));
            }
            *results = unrolled(#[inline(always)] |lane| COMBINATION.finish(totals[lane], taps));
        }
    }));
}

impl Algorithm for LineFilter {
    fn name(&self) -> &'static str {
        "line filter"
    }

    fn access(&self) -> Access {
        Access::Halo
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let len = self.shape.iter().product();
        image_to_image(inputs, (self.dtypes[0], len), (self.dtypes[1], len))
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let (taps, size) = (self.weights.len() as f64, self.working_type().size() as f64);
        let gpu = if self.is_tiled() { 20.0 + taps * size / 4.0 } else { 30.0 * taps };
        Cost {
            cpu: size * (2.0 + taps / 4.0),
            gpu,
            gpu_f64: crate::algorithms::in_f64(self.working_type(), 2.0 + 1.5 * taps),
            launches: 1,
            variant: taps as u64,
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
                Dtype::F32 => self.run_on_cpu::<f32, 64>(cx, operands),
                _ => self.run_on_cpu::<f64, 32>(cx, operands),
            }
        }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let Self { shape: [outer, len, inner], combination, before, border, .. } = *self;
        let (mut launcher, taps) = (Launcher::new(cx, operands), self.weights.len());
        // The planes of a first axis are its positions.
        let planes = match outer {
            1 => Planes {
                count: len,
                lens: [inner; 2],
                halo: &|planes| widened(planes, [before, taps - 1 - before], len, border.mode),
            },
            _ => Planes { count: outer, lens: [len * inner; 2], halo: &|planes| planes },
        };
        // SAFETY: the caller's contract; the slab has all that its lines and positions reach.
        unsafe {
            let weights = launcher.table(&self.weights)?;
            launcher.for_each_slab(operands, planes, |mut slab| {
                let mut lines = [0, inner];
                if outer > 1 {
                    (lines, slab.start, slab.end) =
                        ([slab.start * inner, slab.end * inner], 0, len);
                }
                let (across, down) = (lines[1] - lines[0], slab.end - slab.start);
                let tiles =
                    across.div_ceil(LINES) * down.div_ceil(tile_len(self.working_type().size()));
                let threads = if self.is_tiled() { tiles * THREADS } else { across * down };
                let filter =
                    Filter { slab, lines, len, inner, weights, taps, before, combination, border };
                launcher.launch(&self.kernel(), threads, &filter)
            })
        }
    }
}
