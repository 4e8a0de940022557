//! Strided elements of a host array, checked once against its bounds, and copies between such.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, Range};

use smallvec::SmallVec;

use super::Array;
use crate::{Dtype, Element, parallel};

/// Where some elements lie in an array.
#[derive(Clone, Copy)]
pub(crate) struct Strided<'s> {
    pub offset: isize,
    pub shape: &'s [usize],
    pub strides: &'s [isize],
}

impl Strided<'_> {
    pub const fn element(offset: isize) -> Self {
        Self { offset, shape: &[], strides: &[] }
    }

    /// From the least offset of an element to just after the greatest.
    #[inline]
    pub fn reach(self) -> Range<usize> {
        let (mut least, mut greatest) = (self.offset, self.offset);
        for (&len, &stride) in self.shape.iter().zip(self.strides) {
            let Some(steps) = len.checked_sub(1) else { return 0..0 };
            let by = steps as isize * stride;
            (least, greatest) = (least + by.min(0), greatest + by.max(0));
        }
        least as usize..greatest as usize + 1
    }
}

/// Elements that may be read. They are reached through pointers, since another library may have them too.
#[derive(Clone, Copy)]
pub(crate) struct Window<'w> {
    pub dtype: Dtype,
    first: *mut u8,
    shape: &'w [usize],
    strides: &'w [isize],
    borrow: PhantomData<&'w [u8]>,
}

// SAFETY: it stands for a shared borrow of elements.
unsafe impl Sync for Window<'_> {}

/// Elements that may be written.
pub(crate) struct WindowMut<'w>(Window<'w>);

/// An axis, with its stride in bytes in each of several windows.
pub(crate) type Axis<const N: usize> = (usize, [isize; N]);

impl<'w> Window<'w> {
    /// `None` if the array is on the device.
    #[inline(always)]
    pub(super) fn new(array: &'w Array<'_>, place: Strided<'w>) -> Option<Self> {
        let (reach, dtype) = (place.reach(), array.dtype);
        assert!(reach.start <= reach.end && reach.end <= array.len);
        let first = array.host_address()?.wrapping_offset(place.offset * dtype.size() as isize);
        Some(Self { dtype, first, shape: place.shape, strides: place.strides, borrow: PhantomData })
    }

    /// The one element that starts a word.
    pub fn of_word(word: &'w u64, dtype: Dtype) -> Self {
        let first = std::ptr::from_ref(word).cast_mut().cast();
        Self { dtype, first, shape: &[], strides: &[], borrow: PhantomData }
    }

    #[inline]
    pub fn first(&self) -> *mut u8 {
        self.first
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The bits of its first element.
    #[inline]
    pub fn word(&self) -> u64 {
        assert!(self.len() > 0);
        // SAFETY: the element exists, and has this size.
        unsafe {
            match self.dtype.size() {
                1 => self.first.read().into(),
                2 => self.first.cast::<u16>().read().into(),
                4 => self.first.cast::<u32>().read().into(),
                _ => self.first.cast::<u64>().read(),
            }
        }
    }

    /// Calls `visit` with the bits of each element, in row-major order.
    #[inline]
    pub fn for_each_word(&self, mut visit: impl FnMut(u64)) {
        let steps = self.strides.iter().map(|stride| [stride * self.dtype.size() as isize]);
        let axes: SmallVec<[_; 4]> = self.shape.iter().copied().zip(steps).rev().collect();
        for_each_place(&axes, [self.first], |[first]| {
            visit(Self { first, shape: &[], ..*self }.word())
        });
    }

    /// Adds what `convert` makes of each element to `list`, in row-major order.
    #[inline]
    pub fn read<T: Element, R: Copy>(
        &self,
        list: &mut SmallVec<[R; 32]>,
        convert: impl Fn(T) -> R,
    ) {
        assert_eq!(self.dtype, T::DTYPE);
        let at = |first| {
            convert(T::from_word(Self { first, dtype: T::DTYPE, shape: &[], ..*self }.word()))
        };
        match self.line() {
            Some((len, step)) => list.extend(
                (0..len as isize).map(|index| at(self.first.wrapping_offset(index * step))),
            ),
            None => self.for_each_word(|word| list.push(convert(T::from_word(word)))),
        }
    }

    /// The number of its elements and the bytes from each to the next in row-major order, if that is constant.
    #[inline]
    fn line(&self) -> Option<(usize, isize)> {
        let (stride, mut len) = (self.strides.last().copied().unwrap_or(0), 1);
        for (&own_len, &own) in self.shape.iter().zip(self.strides).rev() {
            len *= (own == stride * len as isize).then_some(own_len)?;
        }
        Some((len, stride * self.dtype.size() as isize))
    }

    /// Whether it has the other's shape, and its elements lie side by side in row-major order.
    #[inline]
    pub fn is_run_like(&self, other: &Window<'_>) -> bool {
        self.shape.iter().eq(other.shape)
            && self.line().is_some_and(|(_, step)| step == self.dtype.size() as isize)
    }

    /// Its stride in bytes along an axis of `len`, counted from the last, of a shape that it broadcasts to.
    #[inline(always)]
    fn step(&self, back: usize, len: usize) -> isize {
        match self.shape.len().checked_sub(back + 1).filter(|&axis| self.shape[axis] != 1) {
            Some(axis) => {
                assert_eq!(self.shape[axis], len);
                self.strides[axis] * self.dtype.size() as isize
            }
            None => 0,
        }
    }

    /// The axis of windows that are vectors of one length or single elements, as most are.
    #[inline]
    pub fn one_axis<const N: usize>(windows: [&Window<'_>; N]) -> Option<Axis<N>> {
        let (&[len], mut steps) = (windows[0].shape, [0; N]) else { return None };
        for (step, window) in steps.iter_mut().zip(windows) {
            *step = match (window.shape, window.strides) {
                ([], _) => 0,
                (&[own], &[stride]) if own == len => stride * window.dtype.size() as isize,
                _ => return None,
            };
        }
        Some((len, steps))
    }

    /// The fewest axes that cover windows which broadcast to the first, the fastest in that one first.
    /// There is at least one.
    #[inline]
    pub fn axes<const N: usize>(windows: [&Window<'_>; N]) -> SmallVec<[Axis<N>; 4]> {
        let (shape, mut axes) = (windows[0].shape, SmallVec::<[Axis<N>; 4]>::new());
        if let Some(axis) = Self::one_axis(windows).filter(|&(len, _)| len > 1) {
            axes.push(axis);
            return axes;
        }
        let extra =
            |window: &&Window<'_>| window.shape.iter().rev().skip(shape.len()).all(|&len| len == 1);
        assert!(windows.iter().all(extra));
        for (back, &len) in shape.iter().rev().enumerate() {
            let steps = windows.map(|window| window.step(back, len));
            if len != 1 {
                axes.push((len, steps));
            }
        }
        if axes.len() > 1 {
            if !axes.is_sorted_by_key(|(_, steps)| steps[0].abs()) {
                axes.sort_unstable_by_key(|(_, steps)| steps[0].abs());
            }
            axes.dedup_by(|(outer_len, outer), (len, inner)| {
                let merges = *outer == inner.map(|step| step * *len as isize);
                *len *= if merges { *outer_len } else { 1 };
                merges
            });
        } else if axes.is_empty() {
            axes.push((1, [0; N]));
        }
        axes
    }
}

/// On every other call, turns all axes but the first around, and tells so. Work that is a few times the size
/// of the first cache then starts where the last ended, on what is still there.
#[inline]
pub(crate) fn zigzag<const N: usize>(axes: &mut [Axis<N>], first: &mut [*mut u8; N]) -> bool {
    thread_local!(static IS_BACKWARDS: Cell<bool> = const { Cell::new(false) });
    let len: usize = axes.iter().map(|(len, _)| len).product();
    let is_backwards = len > 1024 && IS_BACKWARDS.with(|turn| turn.replace(!turn.get()));
    for (len, steps) in axes.iter_mut().skip(1).filter(|_| is_backwards) {
        for (first, step) in first.iter_mut().zip(steps) {
            (*first, *step) = (first.wrapping_offset((*len as isize - 1) * *step), -*step);
        }
    }
    is_backwards
}

/// Calls `visit` with the places of each combination of indices along `axes`, of which the first is the fastest.
#[inline(always)]
pub(crate) fn for_each_place<const N: usize>(
    axes: &[Axis<N>],
    first: [*mut u8; N],
    mut visit: impl FnMut([*mut u8; N]),
) {
    let advance = |places: [*mut u8; N], steps: &[isize; N], by: isize| {
        std::array::from_fn(|number| places[number].wrapping_offset(by * steps[number]))
    };
    let Some(((len, steps), slower)) = axes.split_first() else { return visit(first) };
    for mut line in 0..slower.iter().map(|(len, _)| len).product() {
        let mut places = first;
        for (len, steps) in slower {
            (places, line) = (advance(places, steps, (line % len) as isize), line / len);
        }
        for _ in 0..*len {
            visit(places);
            places = advance(places, steps, 1);
        }
    }
}

impl<'w> Deref for WindowMut<'w> {
    type Target = Window<'w>;

    fn deref(&self) -> &Window<'w> {
        &self.0
    }
}

impl<'w> WindowMut<'w> {
    /// # Safety
    /// Nobody else uses these elements throughout `'w`.
    pub(super) unsafe fn new(window: Window<'w>) -> Self {
        Self(window)
    }

    /// Gives its first element these bits, which are those of an element of its type.
    #[inline]
    pub fn set_word(&mut self, word: u64) {
        assert!(self.len() > 0 && (self.dtype != Dtype::Bool || word <= 1));
        // SAFETY: the element exists, has this size, and may be written.
        unsafe {
            match self.dtype.size() {
                1 => self.first.write(word as u8),
                2 => self.first.cast::<u16>().write(word as u16),
                4 => self.first.cast::<u32>().write(word as u32),
                _ => self.first.cast::<u64>().write(word),
            }
        }
    }

    /// Copies elements of its type that broadcast to its shape.
    pub fn copy_from(&mut self, from: &Window<'_>) {
        /// Bytes that are worth a thread.
        const PIECE: usize = 1 << 20;
        assert_eq!(self.dtype, from.dtype);
        let (to, size) = (&self.0, self.dtype.size());
        let copy = [copy::<u8>, copy::<u16>, copy::<u32>, copy::<u64>][size.ilog2() as usize];
        if let Some(line) = Window::one_axis([to, from]).filter(|(len, _)| len * size <= PIECE) {
            // SAFETY: both windows hold this axis, and the borrows keep them apart.
            return unsafe { copy(&[line], [to.first, from.first]) };
        }
        let mut axes = Window::axes([to, from]);
        let (slowest, steps) = axes[axes.len() - 1];
        let pieces = (to.len() * size / PIECE).min(slowest);
        // Elements that repeat, as another library's may, would be written by several threads at once.
        if pieces <= 1 || axes[0].1[0] == 0 {
            let mut first = [to.first, from.first];
            if axes[0].1[0] != 0 {
                zigzag(&mut axes, &mut first);
            }
            // SAFETY: both windows hold these axes, and the borrows keep them apart.
            return unsafe { copy(&axes, first) };
        }
        let pieces = pieces.min(parallel::threads());
        let _ = parallel::workers(pieces, |piece| {
            let ([start, end], mut axes) =
                ([piece, piece + 1].map(|end| slowest * end / pieces), axes.clone());
            axes.last_mut().expect("there is an axis").0 = end - start;
            let first = |window: &Window<'_>, step: isize| {
                window.first.wrapping_offset(start as isize * step)
            };
            // SAFETY: likewise, and each piece is one thread's.
            unsafe { copy(&axes, [first(to, steps[0]), first(from, steps[1])]) };
            Ok(())
        });
    }

    /// Whether any of its memory is among another's, as two imports of one array are.
    pub fn overlaps(&self, other: &Window<'_>) -> bool {
        let [own, its] = [&self.0, other].map(|window| {
            let Window { shape, strides, .. } = *window;
            let (reach, size) =
                (Strided { offset: 0, shape, strides }.reach(), window.dtype.size());
            [reach.start, reach.end]
                .map(|end| window.first.addr().wrapping_add(end.wrapping_mul(size)))
        });
        own[0] < its[1] && its[0] < own[1]
    }
}

/// # Safety
/// The first places may be written along the axes, and the second read.
unsafe fn copy<T: Copy>(axes: &[Axis<2>], first: [*mut u8; 2]) {
    let ((len, steps), size) = (axes[0], size_of::<T>() as isize);
    // SAFETY: the caller's contract.
    for_each_place(&axes[1..], first, |[to, from]| unsafe {
        let (to, from) = (to.cast::<T>(), from.cast::<T>());
        match steps {
            _ if len == 0 => {}
            _ if steps == [size; 2] && len >= 8 => to.copy_from(from, len),
            [step, 0] if step == size => {
                let element = from.read();
                (0..len).for_each(|index| to.add(index).write(element));
            }
            [to_step, from_step] => (0..len as isize).for_each(|index| {
                to.byte_offset(index * to_step).write(from.byte_offset(index * from_step).read())
            }),
        }
    });
}
