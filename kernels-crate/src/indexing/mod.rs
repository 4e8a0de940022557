//! Work in which an expression says where to look in an array: gather, scatter and search.
//!
//! Indices arrive as `u64`, so a negative one is out of range like any that is too great.

use core::hint::select_unpredictable;

use crate::element::Element;
use crate::fused::{Extent, Rows};
use crate::simt::atomic;
use crate::simt::memory::{self, GROUP};
use crate::simt::status::StatusWord;
use crate::simt::thread::index_1d;

/// Threads in a block.
pub const THREADS: usize = 256;
/// Elements that a block handles.
pub const TILE: usize = THREADS * GROUP;

/// The arguments of every kernel here.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Lookup {
    /// The elements of the expression.
    pub extent: Extent,
    /// The array that is read, written or searched.
    pub array: *mut u8,
    /// Its length.
    pub array_len: usize,
    /// For [`gather`] and [`search`], a result for each element of the extent, aligned as the
    /// extent says. For [`claim`] and [`scatter`], the claim on each element of the array.
    pub output: *mut u8,
    /// Raised to `!position` by an index that is out of range, so that zero means none was.
    pub out_of_bounds: *mut u64,
}

/// A thread's group of the expression.
struct Group<'a> {
    arguments: &'a Lookup,
    rows: Rows<1>,
}

impl<'a> Group<'a> {
    /// # Safety
    /// The inputs hold the extent, and the pointers are as [`Lookup`] says.
    #[inline(always)]
    unsafe fn evaluate(arguments: &'a Lookup) -> Self {
        // SAFETY: the caller's contract.
        let rows = unsafe { Rows::evaluate(&arguments.extent, index_1d() * GROUP, TILE) };
        Self { arguments, rows }
    }

    #[inline(always)]
    fn exists(&self, lane: usize) -> bool {
        self.rows.index(0) + lane < self.arguments.extent.len
    }

    #[inline(always)]
    fn position(&self, lane: usize) -> u64 {
        (self.arguments.extent.position + self.rows.index(0) + lane) as u64
    }

    /// The indices that exist and are in range. Any that is out of range is reported.
    ///
    /// # Safety
    /// The expression's first result is a `u64`.
    #[inline(always)]
    unsafe fn indices(&self) -> [Option<usize>; GROUP] {
        // SAFETY: the caller's contract.
        let [indices] = unsafe { self.rows.values::<u64, 0>() };
        let in_range = |lane: usize| indices[lane] < self.arguments.array_len as u64;
        if let Some(lane) = (0..GROUP).find(|&lane| self.exists(lane) & !in_range(lane)) {
            // SAFETY: only atomic updates reach the word.
            unsafe {
                atomic::max(memory::global(self.arguments.out_of_bounds), !self.position(lane))
            };
        }
        core::array::from_fn(|lane| {
            (self.exists(lane) & in_range(lane)).then_some(indices[lane] as usize)
        })
    }

    /// # Safety
    /// The output holds a `T` for each element of the extent.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indexing keeps the array in registers")]
    unsafe fn store<T: Element>(&self, results: [T; GROUP]) {
        // SAFETY: the caller's contract; a whole group is aligned.
        unsafe {
            let first =
                memory::global(self.arguments.output).cast::<T>().wrapping_add(self.rows.index(0));
            if self.rows.is_whole() {
                memory::store_group(first, results);
            } else {
                for lane in 0..GROUP {
                    if self.exists(lane) {
                        first.add(lane).write(results[lane]);
                    }
                }
            }
        }
    }
}

/// Copies the array's element at each index to the output.
///
/// # Safety
/// The inputs hold the extent, the expression gives `u64`s, the array and the output hold `T`s,
/// the rest is as [`Lookup`] says, and there is a block for each [`TILE`] elements.
#[inline(always)]
pub unsafe fn gather<T: Element>(arguments: &Lookup) {
    // SAFETY: the caller's contract; only indices in range are used.
    unsafe {
        let (group, array) =
            (Group::evaluate(arguments), memory::global(arguments.array).cast::<T>());
        group.store(
            group
                .indices()
                .map(|index| index.map_or(T::default(), |index| array.add(index).read())),
        );
    }
}

/// The first pass of a scatter: the last position that names an element of the array claims it.
///
/// # Safety
/// As for [`gather`], with a `u64` in the output for each element of the array, at first zero.
#[inline(always)]
pub unsafe fn claim(arguments: &Lookup) {
    // SAFETY: the caller's contract; only indices in range are used.
    unsafe {
        let (group, claims) =
            (Group::evaluate(arguments), memory::global(arguments.output).cast::<u64>());
        for (lane, index) in group.indices().into_iter().enumerate() {
            if let Some(index) = index {
                atomic::max(claims.add(index), group.position(lane));
            }
        }
    }
}

/// The second pass: each position that holds a claim writes the expression's second result.
///
/// # Safety
/// As for [`claim`], which has seen every position, and that result is a `T`.
#[inline(always)]
pub unsafe fn scatter<T: Element>(arguments: &Lookup) {
    // SAFETY: the caller's contract; only indices in range are used, each by one thread.
    unsafe {
        let (group, claims) =
            (Group::evaluate(arguments), memory::global(arguments.output).cast::<u64>());
        let (indices, [values]) = (group.indices(), group.rows.values::<T, 1>());
        let owners = indices.map(|index| index.map_or(u64::MAX, |index| claims.add(index).read()));
        for lane in 0..GROUP {
            if let Some(index) = indices[lane].filter(|_| owners[lane] == group.position(lane)) {
                memory::global(arguments.array).cast::<T>().add(index).write(values[lane]);
            }
        }
    }
}

/// Raises the array's element at each index to at least the expression's second result.
///
/// # Safety
/// As for [`gather`], with no output. That result and the array's elements are `i64`s.
#[inline(always)]
pub unsafe fn raise(arguments: &Lookup) {
    // SAFETY: the caller's contract; only indices in range are used, and every access is atomic.
    unsafe {
        let (group, array) =
            (Group::evaluate(arguments), memory::global(arguments.array).cast::<i64>());
        let (indices, [values]) = (group.indices(), group.rows.values::<i64, 1>());
        // Few values are records, and loads of one word are served together.
        let known = indices.map(|index| {
            index.map_or(i64::MAX, |index| u64::load_relaxed(array.add(index).cast()) as i64)
        });
        for lane in 0..GROUP {
            if let Some(index) = indices[lane].filter(|_| values[lane] > known[lane]) {
                atomic::max(array.add(index), values[lane]);
            }
        }
    }
}

/// For each value, how many elements of `sorted` come before it: those that are less and, if
/// `AFTER_EQUALS`, those that are equal. NaNs are equal, and greater than any number.
///
/// The searches advance in step and take no branch, so their waits for memory overlap.
#[inline(always)]
pub fn ranks<T: Element, const AFTER_EQUALS: bool, const N: usize>(
    sorted: &[T],
    values: [T; N],
) -> [u64; N] {
    let less = |a: T, b: T| (a < b) | b.is_nan() & !a.is_nan();
    let (mut ranks, mut candidates) = ([0; N], sorted.len() + 1);
    while candidates > 1 {
        let half = candidates / 2;
        for (index, rank) in ranks.iter_mut().enumerate() {
            let value = values[index];
            // SAFETY: `rank + candidates` never grows, and starts at one more than the length.
            let element = unsafe { *sorted.get_unchecked(*rank + half - 1) };
            let before = if AFTER_EQUALS { !less(value, element) } else { less(element, value) };
            *rank = select_unpredictable(before, *rank + half, *rank);
        }
        candidates -= half;
    }
    ranks.map(|rank| rank as u64)
}

/// Writes the [`ranks`] of the expression's elements in the array to the output.
///
/// # Safety
/// As for [`gather`], except that the expression gives `T`s and the output holds `u64`s.
#[inline(always)]
pub unsafe fn search<T: Element, const AFTER_EQUALS: bool>(arguments: &Lookup) {
    // SAFETY: the caller's contract.
    unsafe {
        let (group, array) =
            (Group::evaluate(arguments), memory::global(arguments.array).cast::<T>());
        let sorted = core::slice::from_raw_parts(array, arguments.array_len);
        let [values] = group.rows.values::<T, 0>();
        group.store(ranks::<T, AFTER_EQUALS, GROUP>(sorted, values));
    }
}

entry_point!("indexing", "claim", Lookup, claim);
entry_point!("indexing", "raise", Lookup, raise);

macro_rules! for_each_size {
    ($($size:literal: $type:ty),*) => {$(
        entry_point!("indexing", concat!("gather_", $size), Lookup, gather::<$type>);
        entry_point!("indexing", concat!("scatter_", $size), Lookup, scatter::<$type>);
    )*};
}
for_each_size!(1: u8, 2: u16, 4: u32, 8: u64);

macro_rules! for_each_type {
    ($($type:ident)*) => {$(
        entry_point!("indexing", concat!("search_left_", stringify!($type)), Lookup, search::<$type, false>);
        entry_point!("indexing", concat!("search_right_", stringify!($type)), Lookup, search::<$type, true>);
    )*};
}
for_each_type!(bool u8 i8 u16 i16 u32 i32 u64 i64 f32 f64);
