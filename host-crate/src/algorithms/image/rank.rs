//! The neighbour of a rank, such as the median.
//!
//! The CPU sorts whole stretches of neighbours against each other, by a network. The GPU has nowhere to keep many, and
//! keeps a few or bisects instead. Both have a shorter way for the smallest medians.

use std::slice;

use kernels::image::median::{median_of_slices, sorted_slice};
use kernels::image::window::{KEPT, Key, OWN};
use kernels::image::{Samples, Slab};
use kernels::ops::cast;
use smallvec::smallvec;

use super::{Neighbourhood, image_to_image, kernel, network, on_host};
use crate::algorithms::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::cpu::{Aligned, unrolled, vectorized};
use crate::gpu::KernelId;
use crate::memory::host::LINE;
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Element, Error, Result};

/// The neighbours of a stretch should fit a core's first cache.
const CACHE_BYTES: usize = 30 << 10;

/// The medians that a thread finds at once from sorted slices, and the room for a row of those: whole vectors.
const SLICED: usize = 512;
const PITCH: usize = SLICED + LINE;

enum Method {
    /// The median of 3 by 3.
    Square,
    /// That of 3 by 3 by 3.
    Cube,
    /// On the GPU, a rank near either end.
    Insertion,
    Bisection,
}

pub struct RankFilter {
    pub neighbourhood: Neighbourhood,
    /// How many neighbours are before the result in ascending order.
    pub rank: usize,
    /// One of [`DTYPES`](Self::DTYPES).
    pub dtype: Dtype,
    /// What a constant border holds, which is a value of that type.
    pub outside: i64,
}

impl RankFilter {
    /// The types that it orders. Any other has to be mapped to one of these.
    pub const DTYPES: [Dtype; 5] = [Dtype::U8, Dtype::U16, Dtype::I16, Dtype::I32, Dtype::I64];

    fn count(&self) -> usize {
        self.neighbourhood.neighbours.len()
    }

    fn is_extreme(&self) -> bool {
        self.rank == 0 || self.rank + 1 == self.count()
    }

    fn method(&self) -> Method {
        match (self.neighbourhood.reach, self.count(), self.rank) {
            ([0, 1, 1], 9, 4) => Method::Square,
            ([1, 1, 1], 27, 13) => Method::Cube,
            (_, count, rank) if !self.is_extreme() && rank.min(count - 1 - rank) < KEPT => {
                Method::Insertion
            }
            _ => Method::Bisection,
        }
    }

    fn kernel(&self) -> KernelId {
        let entry = match self.method() {
            Method::Square => "median_square",
            Method::Cube => "median_cube",
            Method::Insertion => "rank_by_insertion",
            Method::Bisection => "rank",
        };
        kernel(format!("{entry}_{}", self.dtype))
    }

    /// # Safety
    /// As for [`Algorithm::cpu`], on images of `T`s.
    unsafe fn run_on_cpu<T: Key>(&self, cx: &dyn Cpu, images: [Samples; 2]) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe {
            match self.method() {
                Method::Square => self.by_slices::<T, 3>(cx, images),
                Method::Cube => self.by_slices::<T, 9>(cx, images),
                _ => self.by_network::<T>(cx, images),
            }
        }
    }

    /// Sorts each column of the footprint's rows once, for the three medians that it is a slice of.
    ///
    /// # Safety
    /// As for [`run_on_cpu`](Self::run_on_cpu), and the footprint is `SLICE` rows of three.
    unsafe fn by_slices<T: Key, const SLICE: usize>(
        &self,
        cx: &dyn Cpu,
        [from, to]: [Samples; 2],
    ) -> Result<()> {
        let (around, outside) = (&self.neighbourhood, cast::<i64, T>(self.outside));
        around.share(cx, SLICED, |stretches| {
            let [mut rows, mut sorted] = [SliceRows([[outside; PITCH]; SLICE]); 2];
            for (row, columns) in stretches {
                let (position, border) =
                    (columns.start as isize - 1, (around.border.mode, outside));
                for (copy, first) in rows.0.iter_mut().zip(around.neighbours.iter().step_by(3)) {
                    // SAFETY: the caller's contract.
                    unsafe {
                        around.row_of(row, first).read(
                            from,
                            position,
                            border,
                            &mut copy[..columns.len() + 2],
                        )
                    };
                }
                let first = to.at((row * around.shape[2] + columns.start) as isize);
                // SAFETY: the caller's contract, and the stretch is this thread's.
                let medians = unsafe { slice::from_raw_parts_mut(first, columns.len()) };
                let (rows, sorted) = (&rows, &mut sorted);
                vectorized(
                    #[inline(always)]
                    move || rows.medians(sorted, medians),
                );
            }
        })
    }

    /// # Safety
    /// As for [`run_on_cpu`](Self::run_on_cpu).
    unsafe fn by_network<T: Key>(&self, cx: &dyn Cpu, [from, to]: [Samples; 2]) -> Result<()> {
        let around = &self.neighbourhood;
        // An extreme is kept in the first of two stretches, as the others pass through the second.
        let (kept, exchanges) = match self.is_extreme() {
            true => (2, Vec::new()),
            false => (self.count(), network::selecting(self.count(), self.rank)),
        };
        let band = (CACHE_BYTES / kept / LINE).clamp(4, 64) * LINE / size_of::<T>();
        around.share(cx, band, |stretches| {
            let mut buffer = Aligned::<T>::default();
            for (row, columns) in stretches {
                let pitch = columns.len().next_multiple_of(LINE / size_of::<T>());
                let buffer = buffer.first(kept * pitch);
                for (number, neighbour) in around.neighbours.iter().enumerate() {
                    let stretch = &mut buffer[number.min(kept - 1) * pitch..][..columns.len()];
                    let (position, border) = (
                        columns.start as isize + neighbour.step[2],
                        (around.border.mode, cast(self.outside)),
                    );
                    // SAFETY: the caller's contract.
                    unsafe { around.row_of(row, neighbour).read(from, position, border, stretch) };
                    if self.is_extreme() && number > 0 {
                        put_in_order(
                            buffer,
                            pitch,
                            &[if self.rank == 0 { [0, 1] } else { [1, 0] }],
                        );
                    }
                }
                put_in_order(buffer, pitch, &exchanges);
                let found = &buffer[if self.is_extreme() { 0 } else { self.rank * pitch }..]
                    [..columns.len()];
                let first = to.at((row * around.shape[2] + columns.start) as isize);
                // SAFETY: the caller's contract, and the stretch is this thread's.
                unsafe { slice::from_raw_parts_mut(first, found.len()) }.copy_from_slice(found);
            }
        })
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct SliceRows<T, const SLICE: usize>([[T; PITCH]; SLICE]);

impl<T: Key, const SLICE: usize> SliceRows<T, SLICE> {
    /// Finds the median of each three neighbouring columns.
    #[inline(always)]
    fn medians(&self, sorted: &mut Self, medians: &mut [T]) {
        let count = medians.len().min(SLICED);
        for column in 0..(count + 2).next_multiple_of(LINE).min(PITCH) {
            let slice: [T; SLICE] = sorted_slice(unrolled(
                #[inline(always)]
                |row| self.0[row][column],
            ));
            for (row, key) in sorted.0.iter_mut().zip(slice) {
                row[column] = key;
            }
        }
        for (column, median) in medians[..count].iter_mut().enumerate() {
            let slice = |step: usize| {
                unrolled(
                    #[inline(always)]
                    |row| sorted.0[row][column + step],
                )
            };
            *median = median_of_slices::<T, SLICE>([slice(0), slice(1), slice(2)]);
        }
    }
}

/// For each pair of stretches, which are whole cache lines, leaves the lesser elements in the first.
fn put_in_order<T: Element + Ord>(stretches: &mut [T], pitch: usize, exchanges: &[[u32; 2]]) {
    #[inline(always)]
    fn exchange<T: Element + Ord>(lows: &mut [T], highs: &mut [T]) {
        let lanes = LINE / size_of::<T>();
        for (lows, highs) in lows.chunks_exact_mut(lanes).zip(highs.chunks_exact_mut(lanes)) {
            for (low, high) in lows.iter_mut().zip(highs) {
                (*low, *high) = ((*low).min(*high), (*low).max(*high));
            }
        }
    }
    vectorized(
        #[inline(always)]
        move || {
            for pair in exchanges {
                let [low, high] = pair.map(|place| place as usize * pitch);
                let [lows, highs] = stretches
                    .get_disjoint_mut([low..low + pitch, high..high + pitch])
                    .expect("they differ");
                exchange(lows, highs);
            }
        },
    );
}

impl Algorithm for RankFilter {
    fn name(&self) -> &'static str {
        "rank filter"
    }

    fn access(&self) -> Access {
        Access::Halo
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        if self.rank >= self.count() || !Self::DTYPES.contains(&self.dtype) {
            return Err(Error::Invalid(format!(
                "{} neighbours have no rank {}",
                self.count(),
                self.rank
            )));
        }
        let image = (self.dtype, self.neighbourhood.voxels());
        image_to_image(inputs, image, image)
    }

    fn cost(&self, _: &Inputs) -> Cost {
        let (count, size) = (self.count() as f64, self.dtype.size() as f64);
        let rounds = if self.is_extreme() { 1.0 } else { count.log2() + 1.0 };
        let by_network = count * size * (4.0 + rounds * rounds / 4.0) / 6.0;
        let (cpu, gpu) = match self.method() {
            Method::Square | Method::Cube => (count * size, 6.0 * count),
            Method::Insertion => (by_network, 25.0 * count),
            Method::Bisection => (by_network, 15.0 * count * rounds),
        };
        Cost { cpu, gpu, launches: 1, variant: (count * rounds) as u64, ..Cost::default() }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        smallvec![self.kernel()]
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        let run = match self.dtype {
            Dtype::U8 => Self::run_on_cpu::<u8>,
            Dtype::U16 => Self::run_on_cpu::<u16>,
            Dtype::I16 => Self::run_on_cpu::<i16>,
            Dtype::I32 => Self::run_on_cpu::<i32>,
            _ => Self::run_on_cpu::<i64>,
        };
        // SAFETY: the caller's contract.
        unsafe { run(self, cx, on_host(operands)) }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let (around, [_, rows, columns]) = (&self.neighbourhood, self.neighbourhood.shape);
        let threads = |slab: Slab| match (self.method(), slab.end - slab.start) {
            (Method::Cube, planes) => planes.div_ceil(OWN) * rows * columns,
            _ => around.threads(slab),
        };
        // SAFETY: the caller's contract.
        unsafe { around.launch(cx, operands, (self.kernel(), threads), (self.outside, self.rank)) }
    }
}
