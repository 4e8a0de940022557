//! An array that is written in place, though graphs read it as if it never changed.
//!
//! A graph gets a *lease*: a [`Buffer`] that looks at some of the elements. Nothing is written where a
//! lease is alive. The writer first moves that buffer to a copy, so its readers keep the old values.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Weak};

use super::host_block::HostBlock;
use super::window::{Strided, Window, WindowMut};
use super::{Array, Buffer, host};
use crate::driver::DeviceBlock;
use crate::{Dtype, Element, Error, Result, with_dtype};

/// Keeps another library's memory alive.
pub type Owner = Box<dyn Any + Send + Sync>;

pub(crate) struct Mutable {
    array: Array<'static>,
    leases: Vec<Lease>,
    /// Whether another library may write it while no program reads it.
    pub may_change: bool,
}

#[derive(Clone)]
pub(crate) struct Lease {
    buffer: Weak<Buffer>,
    /// Alive for as long as the buffer, or a program that is running, looks at the elements.
    readers: Weak<HostBlock>,
    range: Range<usize>,
    on_device: bool,
}

impl Mutable {
    /// `len` zeros on the host.
    pub fn zeros(len: usize, dtype: Dtype) -> Result<Self> {
        with_dtype!(dtype, T => Ok(Self::of(Array::from_vec(host::zeros::<T>(len)?))))
    }

    /// Room on the host. Unless it is tiny it starts a cache line, so that no wide store straddles two.
    ///
    /// # Safety
    /// Every element is written before any is read.
    #[inline]
    pub unsafe fn uninit(len: usize, dtype: Dtype) -> Result<Self> {
        const TINY_BYTES: usize = 512;
        let bytes = len * dtype.size();
        let spare = if bytes <= TINY_BYTES { 0 } else { host::LINE };
        let mut words = Vec::<u64>::new();
        let refused = |_| Error::OutOfHostMemory(bytes);
        words.try_reserve_exact((bytes + spare).div_ceil(size_of::<u64>())).map_err(refused)?;
        let block = HostBlock::from_vec(words);
        let skipped = block.start().align_offset(spare.max(1));
        Ok(Self::of(Array::owning(block, len, dtype).shifted_by(skipped)))
    }

    /// A copy of elements that broadcast to `place`, which has no gaps.
    pub fn copy_of(elements: &Window<'_>, place: Strided<'_>) -> Result<Self> {
        let len = place.shape.iter().product();
        assert_eq!(place.reach(), 0..len);
        // SAFETY: the copy fills it.
        let mut copy = unsafe { Self::uninit(len, elements.dtype) }?;
        copy.window_mut(place).expect("it is new").copy_from(elements);
        Ok(copy)
    }

    /// The elements of one part after another, if all are of one type and each lies side by side.
    pub fn joining(parts: &[Window<'_>]) -> Option<Self> {
        let dtype = parts.first()?.dtype;
        parts.iter().all(|part| part.dtype == dtype && part.is_run_like(part)).then_some(())?;
        // SAFETY: the parts lie side by side, and fill the new array.
        unsafe {
            let joined = Self::uninit(parts.iter().map(Window::len).sum(), dtype).ok()?;
            let mut to = joined.array().host_address()?;
            for part in parts {
                to.copy_from_nonoverlapping(part.first(), part.len() * dtype.size());
                to = to.add(part.len() * dtype.size());
            }
            Some(joined)
        }
    }

    /// # Safety
    /// While `owner` lives, `start` points to `len` aligned elements on the host.
    pub unsafe fn foreign(start: *mut u8, len: usize, dtype: Dtype, owner: Owner) -> Self {
        Self::of(Array::owning(HostBlock::Foreign { start, _owner: owner }, len, dtype))
    }

    /// # Safety
    /// The block holds `len` elements, and no buffer has it.
    pub unsafe fn on_device(block: &Arc<DeviceBlock>, len: usize, dtype: Dtype) -> Self {
        // SAFETY: the caller's contract.
        Self::of(unsafe { Array::on_device(block, 0, len, dtype) })
    }

    /// Takes over an array that has just been made, and that nobody else has.
    #[inline]
    pub fn of(array: Array<'static>) -> Self {
        Self { array, leases: Vec::new(), may_change: false }
    }

    /// Takes over a buffer's copy on one side, if nothing else has that. The buffer becomes a lease.
    pub fn adopt(buffer: &Arc<Buffer>, dtype: Dtype, on_device: bool) -> Option<Self> {
        let (len, mut readers) = (buffer.known_len()?, Weak::new());
        let array = buffer.disown(on_device, |array| {
            let lent;
            (lent, readers) = array.lent();
            lent
        })?;
        let lease = Lease { buffer: Arc::downgrade(buffer), readers, range: 0..len, on_device };
        Some(Self { leases: vec![lease], ..Self::of(array.truncated(len).reinterpret(dtype)) })
    }

    /// Its elements. Writing them is `unsafe`, and has to wait until there are no [leases](Self::leases).
    pub fn array(&self) -> &Array<'static> {
        &self.array
    }

    /// A buffer with the present values of a range.
    pub fn lease(&mut self, range: Range<usize>) -> (Arc<Buffer>, Lease) {
        let (array, readers) = self.array.part(range.clone()).lent();
        let buffer = Arc::new(if self.may_change { Buffer::of_changing } else { Buffer::of }(
            array.detach(),
        ));
        let on_device = self.array.is_on_device();
        let lease = Lease { buffer: Arc::downgrade(&buffer), readers, range, on_device };
        if self.leases.len() == self.leases.capacity() {
            self.leases.retain(Lease::is_alive);
        }
        self.leases.push(lease.clone());
        (buffer, lease)
    }

    /// Those that stand in the way of writing a range.
    pub fn leases(&mut self, range: Range<usize>) -> impl Iterator<Item = &Lease> {
        self.leases.retain(Lease::is_alive);
        let overlaps = move |lease: &&Lease| {
            lease.range.start.max(range.start) < lease.range.end.min(range.end)
        };
        self.leases.iter().filter(overlaps)
    }

    /// A copy of the elements at `offsets`. It is on the host.
    pub fn gather(&self, offsets: &[isize]) -> Self {
        with_dtype!(self.array.dtype, T => {
            // SAFETY: it is borrowed, so nothing of ours writes it.
            let from = unsafe { &*self.array.elements::<T>() };
            Self::of(Array::from_vec(offsets.iter().map(|&offset| from[offset as usize]).collect()))
        })
    }

    /// Gives the elements at `offsets`, which are among those of `place`, these bits, unless a lease stands
    /// in the way.
    pub fn scatter(&mut self, place: Strided<'_>, offsets: &[isize], words: &[u64]) -> Option<()> {
        let (reach, _) = (place.reach(), self.window_mut(place)?);
        with_dtype!(self.array.dtype, T => {
            // SAFETY: it is borrowed mutably, and no buffer looks at these elements.
            let to = unsafe { &mut *self.array.part(reach.clone()).elements::<T>() };
            for (&offset, &word) in offsets.iter().zip(words) {
                to[offset as usize - reach.start] = T::from_word(word);
            }
        });
        Some(())
    }

    /// Some of its elements, if it is on the host.
    #[inline]
    pub fn window<'w>(&'w self, place: Strided<'w>) -> Option<Window<'w>> {
        Window::new(&self.array, place)
    }

    /// The same to write, unless a lease stands in the way.
    #[inline]
    pub fn window_mut<'w>(&'w mut self, place: Strided<'w>) -> Option<WindowMut<'w>> {
        if !self.leases.is_empty() && self.leases(place.reach()).next().is_some() {
            return None;
        }
        // SAFETY: the array is borrowed mutably, and no buffer looks at these elements.
        self.window(place).map(|window| unsafe { WindowMut::new(window) })
    }
}

impl Lease {
    fn is_alive(&self) -> bool {
        self.readers.strong_count() > 0
    }

    pub fn is_on_device(&self) -> bool {
        self.on_device
    }

    /// Moves the buffer, if anything still needs it, to what `copy` makes of its elements. It then
    /// waits for other threads' programs that were reading them, so its caller holds no lock.
    pub fn revoke(
        &self,
        copy: impl FnOnce(&Array<'static>) -> Result<Array<'static>>,
    ) -> Result<()> {
        if let Some(buffer) = self.buffer.upgrade().filter(|_| self.is_alive()) {
            buffer.relocate(self.on_device, self.range.len(), copy)?;
        }
        while self.is_alive() {
            std::thread::yield_now();
        }
        Ok(())
    }
}
