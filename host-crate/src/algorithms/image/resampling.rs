//! An image sampled at the places that an affine map gives.

use std::ops::Range;

use kernels::image::resampling::{Axis, Entry, Map, OWN, Resampling, Tap, add_corner};
use kernels::image::{Mode, Rounding, Samples};
use kernels::ops::cast;
use kernels::ops::math::Float;
use smallvec::smallvec;

use super::rows::{self, Writer};
use super::slabs::Planes;
use super::{CHUNK, Launcher, image_to_image, kernel, on_host, working_type};
use crate::algorithms::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::cpu::vectorized;
use crate::gpu::KernelId;
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Result};

/// The longest axis that gets a table of taps.
const LONGEST: usize = 1 << 20;

pub struct Resampler {
    map: Map,
    dtypes: [Dtype; 2],
    /// The taps of each index of each axis, if the map takes each axis to itself. Their offsets are indices.
    taps: Option<[Vec<[Tap; 2]>; 3]>,
}

impl Resampler {
    /// The map applies to each index plus `centre`. The types are the input's and the output's.
    pub fn new(mut map: Map, centre: f64, dtypes: [Dtype; 2]) -> Self {
        let is_diagonal = (0..9).all(|cell| cell % 4 == 0 || map.rows[cell / 3][cell % 3] == 0.0);
        let table = |axis: usize| {
            let (scale, shift) = (map.rows[axis][axis], map.rows[axis][3]);
            let (line, mut taps) = (line(&map, axis), Vec::with_capacity(map.to[axis]));
            // The GPU waits for this table, and without AVX2 each `floor` is a call.
            vectorized(
                #[inline(always)]
                || {
                    for index in 0..map.to[axis] as u32 {
                        taps.push(line.taps(shift + (f64::from(index) + centre) * scale));
                    }
                },
            );
            taps
        };
        let is_short = map.to.iter().chain(&map.from).all(|&len| len <= LONGEST);
        let taps = (is_diagonal && is_short).then(|| [0, 1, 2].map(table));
        map.rows.iter_mut().for_each(|[a, b, c, shift]| *shift += centre * (*a + *b + *c));
        Self { map, dtypes, taps }
    }

    fn working_type(&self) -> Dtype {
        working_type(self.dtypes[0], self.dtypes[1])
    }

    /// How many of each axis's two taps are ever used.
    fn used(&self) -> [u32; 3] {
        let used = |taps: &Vec<[Tap; 2]>| {
            1 + u32::from(taps.iter().any(|[_, second]| second.weight != 0.0))
        };
        self.taps.as_ref().map_or([2; 3], |taps| taps.each_ref().map(used))
    }

    fn kernel(&self) -> KernelId {
        if self.taps.is_some() {
            kernel(format!("stretch_{}", self.working_type()))
        } else {
            kernel("transform")
        }
    }

    /// The taps as a kernel takes them. Rows that only fill a thread's share repeat the last.
    fn entries<W: Float>(&self, taps: &[Vec<[Tap; 2]>; 3]) -> Vec<[Entry<W>; 2]> {
        let mut entries = Vec::with_capacity(taps.iter().map(Vec::len).sum::<usize>() + OWN);
        for (axis, taps) in taps.iter().enumerate() {
            let entry = |tap| Entry::of(tap, line(&self.map, axis));
            entries.extend(taps.iter().map(|&[first, second]| [entry(first), entry(second)]));
            if axis == 1 {
                let len = self.map.to[0] + taps.len().next_multiple_of(OWN);
                entries.resize(len, entries[entries.len() - 1]);
            }
        }
        entries
    }

    /// The input's planes that some of the output's depend on.
    fn halo(&self, planes: Range<usize>) -> Range<usize> {
        let Map { from: [count, ..], to, border, .. } = self.map;
        let (mut least, mut greatest) = (f64::INFINITY, f64::NEG_INFINITY);
        let mut include = |at: f64| (least, greatest) = (least.min(at), greatest.max(at));
        if let Some([taps, ..]) = &self.taps {
            let read = taps[planes].as_flattened().iter().filter(|tap| tap.offset >= 0);
            read.for_each(|tap| include(tap.offset as f64));
        } else {
            // Each step of a coordinate's sum keeps the order of the indices, so the corners have its extremes.
            let ends = [[planes.start, planes.end - 1], [0, to[1] - 1], [0, to[2] - 1]];
            for corner in 0..8 {
                let [at, ..] =
                    self.map.coordinates([0, 1, 2].map(|axis| ends[axis][corner >> axis & 1]));
                let is_folded = matches!(
                    border.mode,
                    Mode::Reflect | Mode::Mirror | Mode::Wrap | Mode::GridWrap
                );
                if !at.is_finite() || is_folded && !(0.0..=(count - 1) as f64).contains(&at) {
                    return 0..count;
                }
                include(at);
            }
        }
        let first = (least as usize).min(count - 1);
        first..(greatest.ceil() as usize).clamp(first, count - 1) + 1
    }

    /// Takes a row of the input at a time, with the constant after its end.
    ///
    /// # Safety
    /// As for [`Algorithm::cpu`].
    unsafe fn stretch<W: Float>(
        &self,
        cx: &dyn Cpu,
        [from, to]: [Samples; 2],
        [zs, ys, xs]: &[Vec<[Tap; 2]>; 3],
    ) -> Result<()> {
        let (width, outside) = (self.map.from[2], cast::<f64, W>(self.map.border.value));
        let of_tap = |number: usize| {
            let index = |tap: Tap| if tap.offset < 0 { width as u32 } else { tap.offset as u32 };
            xs.iter().map(|taps| (index(taps[number]), cast::<f64, W>(taps[number].weight))).unzip()
        };
        let columns: Vec<(Vec<u32>, Vec<W>)> = (0..self.used()[2] as usize).map(of_tap).collect();
        let keeps_columns =
            matches!(&columns[..], [(indices, _)] if indices.iter().copied().eq(0..width as u32));
        let beyond: Vec<_> = (0..xs.len()).filter(|&column| xs[column][0].weight == 0.0).collect();
        let (count, together) = (zs.len() * ys.len(), CHUNK.div_ceil(xs.len()));
        cx.threads().share(count.div_ceil(together), &|units| {
            let writer = Writer::new(to, count * xs.len(), Rounding::Nearest);
            let (mut source, mut totals) = (vec![outside; width + 1], vec![outside; xs.len()]);
            for row in units.flat_map(|unit| (unit * together..count).take(together)) {
                let (z, y) = (zs[row / ys.len()], ys[row % ys.len()]);
                let is_beyond = z[0].weight == 0.0 || y[0].weight == 0.0;
                totals.fill(if is_beyond { outside } else { W::default() });
                let pairs = z.into_iter().flat_map(|z| y.map(|y| (z, y)));
                for (z, y) in pairs.filter(|(z, y)| z.weight != 0.0 && y.weight != 0.0) {
                    if z.offset < 0 || y.offset < 0 {
                        source.fill(outside);
                    } else {
                        let row = z.offset * self.map.from[1] as isize + y.offset;
                        // SAFETY: the caller's contract, and taps lie within their axes.
                        unsafe { rows::read(from, row * width as isize, &mut source[..width]) };
                    }
                    for (indices, weights) in &columns {
                        let indices = (!keeps_columns).then_some(&indices[..]);
                        add_corners(
                            &mut totals,
                            &source,
                            indices,
                            weights,
                            [z.weight, y.weight].map(cast),
                        );
                    }
                }
                beyond.iter().for_each(|&column| totals[column] = outside);
                // SAFETY: the caller's contract, and the row is this thread's.
                unsafe { writer.write(row * xs.len(), &totals) };
            }
        })
    }

    /// # Safety
    /// As for [`Algorithm::cpu`].
    unsafe fn transform(&self, cx: &dyn Cpu, [from, to]: [Samples; 2]) -> Result<()> {
        const BAND: usize = 1024;
        let [planes, rows, columns] = self.map.to;
        let (bands, together) = (columns.div_ceil(BAND), CHUNK / columns.min(BAND));
        cx.threads().share((planes * rows * bands).div_ceil(together), &|units| {
            let (writer, mut results) =
                (Writer::new(to, planes * rows * columns, Rounding::Nearest), [0.0; BAND]);
            for band in
                units.flat_map(|unit| (unit * together..planes * rows * bands).take(together))
            {
                let (row, left) = (band / bands, band % bands * BAND);
                let results = &mut results[..BAND.min(columns - left)];
                // SAFETY: the caller's contract, and the band is this thread's.
                unsafe {
                    vectorized(
                        #[inline(always)]
                        || {
                            for (column, result) in (left..).zip(&mut *results) {
                                *result = self.map.sample(from, [row / rows, row % rows, column]);
                            }
                        },
                    );
                    writer.write(row * columns + left, results);
                }
            }
        })
    }
}

/// An axis of the input on its own.
fn line(map: &Map, axis: usize) -> Axis {
    Axis { stride: 1, ..map.axis(axis) }
}

/// Adds a corner to each total, from the source's element at its index, or else at its own place.
fn add_corners<W: Float>(
    totals: &mut [W],
    source: &[W],
    indices: Option<&[u32]>,
    weights: &[W],
    [z, y]: [W; 2],
) {
    #[inline(always)]
    fn add<W: Float>(
        totals: &mut [W],
        values: impl Iterator<Item = W>,
        weights: &[W],
        [z, y]: [W; 2],
    ) {
        for ((total, value), &x) in totals.iter_mut().zip(values).zip(weights) {
            *total = add_corner(*total, value, [z, y, x]);
        }
    }
    vectorized(
        #[inline(always)]
        move || match (indices, source.len().checked_sub(1)) {
            (Some(indices), Some(last)) => add(
                totals,
                indices.iter().map(|&at| source[last.min(at as usize)]),
                weights,
                [z, y],
            ),
            _ => add(totals, source.iter().copied(), weights, [z, y]),
        },
    );
}

impl Algorithm for Resampler {
    fn name(&self) -> &'static str {
        "resample"
    }

    fn access(&self) -> Access {
        Access::Halo
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let [from, to] = [self.map.from, self.map.to].map(|shape| shape.iter().product());
        image_to_image(inputs, (self.dtypes[0], from), (self.dtypes[1], to))
    }

    fn cost(&self, inputs: &Inputs) -> Cost {
        let results = self.map.to.iter().product::<usize>() as f64 / inputs.len as f64;
        let corners = f64::from(self.used().iter().product::<u32>());
        let [cpu, gpu, gpu_f64] = if self.taps.is_some() {
            [
                3.0 * corners,
                10.0 + 6.0 * corners,
                crate::algorithms::in_f64(self.working_type(), 3.0 * corners),
            ]
        } else {
            [250.0, 150.0, 70.0]
        };
        Cost {
            cpu: cpu * results,
            gpu: gpu * results,
            gpu_f64: gpu_f64 * results,
            launches: 1,
            variant: (cpu * results) as u64,
            ..Cost::default()
        }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        smallvec![self.kernel()]
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe {
            match (&self.taps, self.working_type()) {
                (None, _) => self.transform(cx, on_host(operands)),
                (Some(taps), Dtype::F32) => self.stretch::<f32>(cx, on_host(operands), taps),
                (Some(taps), _) => self.stretch::<f64>(cx, on_host(operands), taps),
            }
        }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let (mut launcher, map @ Map { from, to, .. }) = (Launcher::new(cx, operands), self.map);
        let planes = Planes {
            count: to[0],
            lens: [from[1] * from[2], to[1] * to[2]],
            halo: &|planes| self.halo(planes),
        };
        // SAFETY: the caller's contract; the slab has every plane that a tap of its results lies in.
        unsafe {
            let (entries, rows) = match (&self.taps, self.working_type()) {
                (None, _) => (std::ptr::null_mut(), to[1]),
                (Some(taps), Dtype::F32) => {
                    (launcher.table(&self.entries::<f32>(taps))?.cast(), to[1].div_ceil(OWN))
                }
                (Some(taps), _) => {
                    (launcher.table(&self.entries::<f64>(taps))?.cast(), to[1].div_ceil(OWN))
                }
            };
            launcher.for_each_slab(operands, planes, |slab| {
                let arguments = Resampling { slab, map, entries, used: self.used() };
                launcher.launch(&self.kernel(), (slab.end - slab.start) * rows * to[2], &arguments)
            })
        }
    }
}
