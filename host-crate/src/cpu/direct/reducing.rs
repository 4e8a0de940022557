//! Reductions along an axis of an array whose elements lie side by side.

use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use kernels::axis::columns::Pieces;
use kernels::ops::cast;
use kernels::ops::monoid::{Monoid, MonoidKind};
use kernels::with_monoid;

use crate::cpu::evaluator::lines;
use crate::cpu::{Aligned, loops, unrolled, vectorized, with_short};
use crate::memory::Mutable;
use crate::memory::window::Window;
use crate::parallel::{self, Stretches};
use crate::program::{Callee, Combiner, Width};
use crate::{Dtype, Element};

/// The results of a reduction.
pub struct Totals {
    words: Aligned<u64>,
    len: usize,
    dtype: Dtype,
}

/// Each of these gives `None` for elements that do not lie side by side, or that it has no loop for.
impl Totals {
    fn new(len: usize, dtype: Dtype) -> Self {
        let mut words = Aligned::default();
        words.first((len * dtype.size()).div_ceil(8));
        Self { words, len, dtype }
    }

    fn first(&mut self) -> *mut u8 {
        self.words.as_mut_ptr().cast()
    }

    /// The least or greatest element of each line of `len`, or the index of the first such.
    pub fn extremes(
        items: &Window<'_>,
        len: usize,
        is_greatest: bool,
        gives_place: bool,
    ) -> Option<Self> {
        let run = lines::find_extreme(items.dtype, is_greatest, gives_place);
        let dtype = if gives_place { Dtype::I32 } else { MonoidKind::Least.item(items.dtype) };
        // SAFETY: the step takes such elements, and gives that type.
        unsafe { Self::of_lines(run, (items, items.first()), len, dtype) }
    }

    /// The sum of each line of `len`.
    pub fn sums(items: &Window<'_>, len: usize) -> Option<Self> {
        let combiner = combiner(MonoidKind::Sum, items.dtype)?;
        let run = lines::reduce(combiner, len);
        // SAFETY: the elements have the bits of the monoid's items.
        unsafe { Self::of_lines(run, (items, items.first()), len, combiner.total()) }
    }

    /// The sum of the products of each line of floats with a row of the same type.
    pub fn dots(items: &Window<'_>, row: &Window<'_>) -> Option<Self> {
        (items.dtype.is_float() && items.dtype == row.dtype).then_some(())?;
        let len = row.len();
        // SAFETY: the row has so many floats, and the step takes such lines and their rows.
        unsafe {
            let mut rows = lines::rows_from(side_by_side(row)?, row.dtype.size(), len);
            let run = lines::find_dot(items.dtype, true, len);
            Self::of_lines(run, (items, rows.as_mut_ptr().cast()), len, Dtype::F64)
        }
    }

    /// # Safety
    /// The step takes lines of `len` of these items, and that other operand, and gives a `dtype` for each.
    unsafe fn of_lines(
        run: lines::LinesFn,
        (items, other): (&Window<'_>, *mut u8),
        len: usize,
        dtype: Dtype,
    ) -> Option<Self> {
        let (mut totals, line_bytes) =
            (Self::new(items.len() / len, dtype), len * items.dtype.size());
        let places = [side_by_side(items)?, other, totals.first()].map(AtomicPtr::new);
        share(totals.len, line_bytes, |lines| {
            let [from, other, to] = places.each_ref().map(|place| place.load(Relaxed));
            // SAFETY: the caller's contract, and these lines' totals are this thread's.
            unsafe {
                let (from, to) =
                    (from.add(lines.start * line_bytes), to.add(lines.start * dtype.size()));
                run([from, other], to, [lines.len(), len], &mut Aligned::default());
            }
        });
        Some(totals)
    }

    /// The totals of columns. Each round has the totals of the one before as its items, in whole slabs.
    pub fn columns(items: &Window<'_>, kind: MonoidKind, rounds: &[Pieces]) -> Option<Self> {
        let (&first, later) = rounds.split_first()?;
        // SAFETY: the window has these elements.
        unsafe { Self::round(side_by_side(items)?, items.len(), (kind, items.dtype), first) }?
            .after(kind, later)
    }

    /// The same for the sums of floats, each line of which has a weight of the same type.
    pub fn weighted(items: &Window<'_>, weights: &Window<'_>, rounds: &[Pieces]) -> Option<Self> {
        let (&first, later) = rounds.split_first()?;
        let totals = match items.dtype {
            Dtype::F32 => Self::weighted_round::<f32>(as_slice(items)?, as_slice(weights)?, first),
            _ => Self::weighted_round::<f64>(as_slice(items)?, as_slice(weights)?, first),
        };
        totals.after(MonoidKind::Sum, later)
    }

    fn after(self, kind: MonoidKind, rounds: &[Pieces]) -> Option<Self> {
        rounds.iter().try_fold(self, |mut totals, &pieces| {
            // SAFETY: it has these totals.
            unsafe { Self::round(totals.first(), totals.len, (kind, totals.dtype), pieces) }
        })
    }

    /// # Safety
    /// There are `len` elements of that type there.
    unsafe fn round(
        items: *const u8,
        len: usize,
        (kind, dtype): (MonoidKind, Dtype),
        pieces: Pieces,
    ) -> Option<Self> {
        // SAFETY: the caller's contract, and the elements have the bits of the monoid's items.
        unsafe {
            with_short!((kind, dtype), M => Self::round_of::<M>(items, len, pieces)).or_else(|| {
                let item = combiner(kind, dtype)?.item;
                Some(with_monoid!((kind, item), M => Self::round_of::<M>(items, len, pieces)))
            })
        }
    }

    /// # Safety
    /// There are `len` of the monoid's items there.
    unsafe fn round_of<M: Monoid>(items: *const u8, len: usize, pieces: Pieces) -> Self {
        let mut totals =
            Self::new(len / pieces.slab * pieces.count * pieces.width, M::Total::DTYPE);
        // SAFETY: the caller's contract, and the totals have that type.
        unsafe {
            let to = slice::from_raw_parts_mut(totals.first().cast(), totals.len);
            absorb::<M>(slice::from_raw_parts(items.cast(), len), to, pieces);
        }
        totals
    }

    fn weighted_round<T: Element>(items: &[T], weights: &[T], pieces: Pieces) -> Self {
        let mut totals = Self::new(pieces.count * pieces.width, Dtype::F64);
        let (line, all) =
            (items.len() / weights.len(), AtomicPtr::new(totals.floats().as_mut_ptr()));
        share(pieces.count, pieces.piece * size_of::<T>(), |numbers| {
            let of_pieces = items.chunks(pieces.piece).zip(weights.chunks(pieces.piece / line));
            for (number, (items, weights)) in numbers.clone().zip(of_pieces.skip(numbers.start)) {
                // SAFETY: this piece's totals are this thread's.
                let totals = unsafe {
                    slice::from_raw_parts_mut(
                        all.load(Relaxed).add(number * pieces.width),
                        pieces.width,
                    )
                };
                add_weighted(items, weights, totals);
            }
        });
        totals
    }

    fn floats(&mut self) -> &mut [f64] {
        assert!(self.dtype == Dtype::F64);
        bytemuck::cast_slice_mut(self.words.first(self.len))
    }

    /// Sums of floats over their number.
    pub fn means(mut self, count: usize) -> Self {
        self.floats().iter_mut().for_each(|sum| *sum /= count as f64);
        self
    }

    /// An array of them, cast to `dtype`.
    pub fn into_array(mut self, dtype: Dtype) -> Option<Mutable> {
        // SAFETY: every element is written, by a loop that takes and gives those types.
        unsafe {
            let array = Mutable::uninit(self.len, dtype).ok()?;
            let (from, to) = (self.first().cast_const(), array.array().host_address()?);
            let run = loops::find(Callee::Cast { from: self.dtype, to: dtype });
            run([from; 4], [to; 2], self.len, Width::Widest);
            Some(array)
        }
    }
}

/// The index of the first of some `bool`s that is `sought`, if they lie side by side and one is.
pub fn first_truth(truths: &Window<'_>, sought: bool) -> Option<usize> {
    let bytes = bytemuck::cast_slice(as_slice::<bool>(truths)?);
    memchr::memchr(sought.into(), bytes)
}

/// Shares `count` parts of this size among the threads that are awake, or are worth waking.
pub(super) fn share(count: usize, bytes_each: usize, work: impl Fn(Range<usize>) + Sync) {
    const LEAST_BYTES: usize = 128 << 10;
    const WORTH_WAKING_BYTES: usize = 2 << 20;
    let wanted = count.min(count * bytes_each / LEAST_BYTES);
    let threads = match count * bytes_each {
        WORTH_WAKING_BYTES.. => wanted.min(parallel::threads()),
        _ => parallel::awake_threads(wanted),
    };
    if threads == 1 {
        return work(0..count);
    }
    // A thread that comes late leaves some of its share to the others.
    let units = threads * (wanted / 2 / threads).clamp(1, 8);
    let stretches = Stretches::new(units, threads);
    let _ = parallel::with_helpers(threads, |thread| {
        stretches
            .of(thread)
            .for_each(|unit| work(count * unit / units..count * (unit + 1) / units));
        Ok(())
    });
}

/// Adds lines, each times its weight, to rows of totals that hold one line or several.
fn add_weighted<T: Element>(items: &[T], weights: &[T], totals: &mut [f64]) {
    /// Rows that a total absorbs while it is in a register.
    const BAND: usize = 4;
    let (line, width) = (items.len() / weights.len(), totals.len());
    let (abreast, banded) = (width / line, items.len() / (BAND * width) * BAND * width / line);
    let line_at =
        move |number: usize| (&items[number * line..][..line], cast::<T, f64>(weights[number]));
    vectorized(
        #[inline(always)]
        move || {
            for band in (0..banded).step_by(BAND * abreast) {
                for (first, totals) in (band..).zip(totals.chunks_exact_mut(line)) {
                    let rows: [_; BAND] = unrolled(
                        #[inline(always)]
                        |row| line_at(first + row * abreast),
                    );
                    for (at, total) in totals[..line].iter_mut().enumerate() {
                        for (items, weight) in rows {
                            *total += cast::<T, f64>(items[at]) * weight;
                        }
                    }
                }
            }
            for number in banded..weights.len() {
                let (items, weight) = line_at(number);
                for (total, &item) in totals[number % abreast * line..].iter_mut().zip(items) {
                    *total += cast::<T, f64>(item) * weight;
                }
            }
        },
    );
}

/// The monoid that takes elements of this type as they are.
fn combiner(kind: MonoidKind, dtype: Dtype) -> Option<Combiner> {
    Some(Combiner::new(kind, dtype)).filter(|combiner| combiner.item.size() == dtype.size())
}

fn side_by_side(window: &Window<'_>) -> Option<*mut u8> {
    window.is_run_like(window).then(|| window.first())
}

pub(super) fn as_slice<'w, T: Element>(window: &Window<'w>) -> Option<&'w [T]> {
    let first = side_by_side(window).filter(|_| window.dtype == T::DTYPE)?;
    // SAFETY: the window borrows them.
    Some(unsafe { slice::from_raw_parts(first.cast(), window.len()) })
}

fn absorb<M: Monoid>(items: &[M::Item], totals: &mut [M::Total], pieces: Pieces) {
    vectorized(
        #[inline(always)]
        move || {
            totals.fill(M::IDENTITY);
            let all = items.chunks_exact(pieces.slab).flat_map(|slab| slab.chunks(pieces.piece));
            for (piece, totals) in all.zip(totals.chunks_exact_mut(pieces.width)) {
                for row in piece.chunks(pieces.width) {
                    for (total, &item) in totals.iter_mut().zip(row) {
                        *total = M::absorb(*total, item);
                    }
                }
            }
        },
    );
}
