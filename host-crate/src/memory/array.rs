//! A borrowed array, wherever it lies.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::sync::{Arc, Weak};

use super::batch::Batch;
use super::host_block::HostBlock;
use super::{HostPool, host};
use crate::driver::{DeviceBlock, pinned_address};
use crate::{Dtype, Element, Result};

/// A borrowed or shared array with its type known at run time. Only the executor writes to one: a
/// new one, or that of an [`ArrayMut`].
#[derive(Clone)]
pub(crate) struct Array<'a> {
    storage: Storage,
    pub len: usize,
    pub dtype: Dtype,
    /// Its host memory, unless that is borrowed.
    owned: Option<Arc<HostBlock>>,
    borrow: PhantomData<&'a ()>,
}

/// The right to write an array, which cannot be cloned.
#[derive(Debug)]
pub(crate) struct ArrayMut<'a>(pub(super) Array<'a>);

impl<'a> Deref for ArrayMut<'a> {
    type Target = Array<'a>;

    fn deref(&self) -> &Array<'a> {
        &self.0
    }
}

/// An array without its lifetime, for a graph whose handles carry that. Its elements are out of
/// reach until it is [attached](Self::attach) again.
#[derive(Clone)]
pub(crate) struct Detached(pub(super) Array<'static>);

impl Detached {
    pub fn len(&self) -> usize {
        self.0.len
    }

    pub fn dtype(&self) -> Dtype {
        self.0.dtype
    }

    pub fn identity(&self) -> (usize, usize, Dtype) {
        self.0.identity()
    }

    pub fn is_on_device(&self) -> bool {
        self.0.is_on_device()
    }

    pub fn residence(&self, ordinal: u32) -> Residence {
        self.0.residence(ordinal)
    }

    /// # Safety
    /// What the array borrowed stays borrowed throughout `'a`.
    pub unsafe fn attach<'a>(&self) -> Array<'a> {
        self.0.clone()
    }
}

#[derive(Clone)]
enum Storage {
    Host(*mut u8),
    Batch(Arc<Batch>),
    Device { block: Arc<DeviceBlock>, offset: usize },
}

// SAFETY: the pointers stand for borrowed slices of elements, which are `Send` and `Sync`.
unsafe impl Send for Array<'_> {}
// SAFETY: as above; writing is `unsafe`.
unsafe impl Sync for Array<'_> {}

/// How a GPU reaches an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Residence {
    /// Only through a copy in pinned memory.
    Pageable,
    /// Over PCIe, at this device address.
    Pinned(u64),
    /// Directly.
    Device,
}

impl<'a> Array<'a> {
    fn new(storage: Storage, len: usize, dtype: Dtype) -> Self {
        Self { storage, len, dtype, owned: None, borrow: PhantomData }
    }

    /// The elements of `block`, which lives as long as any clone or part of the array.
    pub(super) fn owning(block: HostBlock, len: usize, dtype: Dtype) -> Self {
        let storage = Storage::Host(block.start());
        Self { owned: Some(Arc::new(block)), ..Self::new(storage, len, dtype) }
    }

    /// As many elements, which start so many bytes further into its block. There is room for that.
    pub(super) fn shifted_by(self, bytes: usize) -> Self {
        let Storage::Host(start) = self.storage else { unreachable!("it is a block on the host") };
        Self { storage: Storage::Host(start.wrapping_add(bytes)), ..self }
    }

    /// The same elements, and a count of the result's clones and parts.
    pub(super) fn lent(&self) -> (Self, Weak<HostBlock>) {
        let start = self.host_address().unwrap_or_default();
        let block = Arc::new(HostBlock::Foreign { start, _owner: Box::new(self.owned.clone()) });
        let (readers, owned) = (Arc::downgrade(&block), Some(block));
        (Self { owned, ..Self::new(self.storage.clone(), self.len, self.dtype) }, readers)
    }

    /// Whether its memory is its own, and no other array's.
    pub(super) fn is_sole_owner(&self) -> bool {
        match (&self.storage, &self.owned) {
            (Storage::Device { block, .. }, _) => Arc::strong_count(block) == 1,
            (_, Some(block)) => Arc::strong_count(block) == 1 && block.holds().is_some(),
            _ => false,
        }
    }

    /// Has the memory of a new array, all of which holds elements, go to `pool` when it is dropped.
    pub(super) fn return_to(&mut self, pool: Weak<HostPool>) {
        if let Some(HostBlock::Heap { pool: home, .. }) = self.owned.as_mut().and_then(Arc::get_mut)
        {
            *home = pool;
        }
    }

    pub fn from_vec<T: Element>(elements: Vec<T>) -> Self {
        let len = elements.len();
        Self::owning(HostBlock::from_vec(elements), len, T::DTYPE)
    }

    /// As many elements as a vector has room for.
    ///
    /// # Safety
    /// Nothing reads one that has not been written.
    pub unsafe fn in_room_of<T: Element>(vector: Vec<T>) -> Self {
        let len = vector.capacity();
        Self::owning(HostBlock::from_vec(vector), len, T::DTYPE)
    }

    /// `len` zeros in a scratch file, whose pages the system can drop.
    pub fn in_scratch_file(len: usize, dtype: Dtype) -> Result<Self> {
        Ok(Self::owning(HostBlock::in_scratch_file(len.saturating_mul(dtype.size()))?, len, dtype))
    }

    /// The `Vec` that holds it, if it is the start of one that nothing else shares.
    pub fn into_vec<T: Element>(mut self) -> Result<Vec<T>, Self> {
        assert_eq!(self.dtype, T::DTYPE);
        let (start, len) = (self.host_address(), self.len);
        let block = self.owned.as_mut().and_then(Arc::get_mut);
        let block = block.filter(|block| Some(block.start()) == start);
        // SAFETY: the block starts with this array's elements, which are `T`s.
        block.and_then(|block| unsafe { block.take_vec(len) }).ok_or(self)
    }

    pub fn detach(self) -> Detached {
        let Self { storage, len, dtype, owned, .. } = self;
        Detached(Array { storage, len, dtype, owned, borrow: PhantomData })
    }

    /// The same bits as another type of their size. Only `bool`s can be read as `bool`s.
    pub fn reinterpret(self, dtype: Dtype) -> Self {
        assert!(dtype == self.dtype || (dtype.size() == self.dtype.size() && dtype != Dtype::Bool));
        Self { dtype, ..self }
    }

    /// Its first `len` elements, or all that it has.
    pub fn truncated(self, len: usize) -> Self {
        match self.storage {
            Storage::Batch(_) if len < self.len => self.part(0..len),
            _ => Self { len: len.min(self.len), ..self },
        }
    }

    /// # Safety
    /// From byte `offset` on, `block` holds `len` elements, or room for them if it is only written.
    pub unsafe fn on_device(
        block: &Arc<DeviceBlock>,
        offset: usize,
        len: usize,
        dtype: Dtype,
    ) -> Self {
        Self::new(Storage::Device { block: block.clone(), offset }, len, dtype)
    }

    /// # Safety
    /// `slice` stays borrowed throughout `'a`.
    pub unsafe fn of_slice<T: Element>(slice: *mut [T]) -> Self {
        Self::new(Storage::Host(slice.cast()), slice.len(), T::DTYPE)
    }

    /// # Safety
    /// As for [`of_slice`](Self::of_slice), for each.
    pub(super) unsafe fn batch<T: Element>(slices: impl Iterator<Item = *mut [T]>) -> Self {
        let batch = Batch::new(slices.map(|slice| (slice.cast(), slice.len())));
        let len = batch.len();
        Self::new(Storage::Batch(batch.into()), len, T::DTYPE)
    }

    pub fn bytes(&self) -> usize {
        self.len.saturating_mul(self.dtype.size())
    }

    /// The elements in `range`.
    pub fn part(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        let size = self.dtype.size();
        let storage = match &self.storage {
            Storage::Host(address) => Storage::Host(address.wrapping_add(range.start * size)),
            Storage::Batch(_) => {
                let mut pieces = Vec::new();
                self.for_each_run(range.clone(), |address, _, bytes| {
                    pieces.push((address, bytes / size))
                });
                Storage::Batch(Batch::new(pieces.into_iter()).into())
            }
            Storage::Device { block, offset } => {
                Storage::Device { block: block.clone(), offset: offset + range.start * size }
            }
        };
        Self { owned: self.owned.clone(), ..Self::new(storage, range.len(), self.dtype) }
    }

    /// Its first element, if it is one run of host memory.
    pub fn host_address(&self) -> Option<*mut u8> {
        match self.storage {
            Storage::Host(address) => Some(address),
            _ => None,
        }
    }

    /// Its elements.
    ///
    /// # Panics
    /// They are not `T`s in one run of host memory.
    pub fn elements<T: Element>(&self) -> *mut [T] {
        let start = self.host_address().filter(|_| self.dtype == T::DTYPE);
        std::ptr::slice_from_raw_parts_mut(start.expect("a slice of this type").cast(), self.len)
    }

    /// Its block and its offset there in bytes, if it is on the device.
    pub fn device_block(&self) -> Option<(&Arc<DeviceBlock>, usize)> {
        match &self.storage {
            Storage::Device { block, offset } => Some((block, *offset)),
            _ => None,
        }
    }

    pub fn is_on_device(&self) -> bool {
        self.device_block().is_some()
    }

    pub fn residence(&self, ordinal: u32) -> Residence {
        match self.storage {
            Storage::Host(address) => pinned_address(address, self.bytes(), ordinal)
                .map_or(Residence::Pageable, Residence::Pinned),
            Storage::Batch(_) => Residence::Pageable,
            Storage::Device { .. } => Residence::Device,
        }
    }

    /// Equal for two borrows of the same elements, as long as both last.
    pub fn identity(&self) -> (usize, usize, Dtype) {
        match &self.storage {
            Storage::Host(address) => (address.addr(), usize::MAX, self.dtype),
            Storage::Batch(batch) => (Arc::as_ptr(batch).addr(), usize::MAX - 1, self.dtype),
            Storage::Device { block, offset } => (Arc::as_ptr(block).addr(), *offset, self.dtype),
        }
    }

    /// The length of each of its arrays, if it is a batch.
    pub fn batch_lens(&self) -> Option<impl ExactSizeIterator<Item = usize>> {
        let Storage::Batch(batch) = &self.storage else { return None };
        Some(batch.pieces().map(|(_, elements)| elements.len()))
    }

    /// Whether both are batches whose arrays are known to have the same lengths.
    pub fn is_cut_like(&self, other: &Self) -> bool {
        matches!((&self.storage, &other.storage), (Storage::Batch(own), Storage::Batch(its)) if own.is_cut_like(its))
    }

    /// The address of element `index` of a host array, and where its run of memory ends. `piece`
    /// remembers the run, so that walking through a batch needs no search.
    #[inline]
    pub fn run_at(&self, index: usize, piece: &mut usize) -> (*mut u8, usize) {
        let (address, elements) = match &self.storage {
            &Storage::Host(address) => (address, 0..self.len),
            Storage::Batch(batch) => {
                *piece = batch.find(index, *piece);
                batch.piece(*piece)
            }
            Storage::Device { .. } => unreachable!("the host cannot reach device memory"),
        };
        (address.wrapping_add((index - elements.start) * self.dtype.size()), elements.end)
    }

    /// Calls `visit(address, bytes before, bytes)` for each run of host memory in `range`.
    fn for_each_run(&self, range: Range<usize>, mut visit: impl FnMut(*mut u8, usize, usize)) {
        assert!(range.end <= self.len);
        let size = self.dtype.size();
        let (mut start, mut piece) = (range.start, 0);
        while start < range.end {
            let (address, end) = self.run_at(start, &mut piece);
            visit(address, (start - range.start) * size, (end.min(range.end) - start) * size);
            start = end;
        }
    }

    /// Copies `range` of a host array to `to`.
    ///
    /// # Safety
    /// `to` has room, and nobody writes that range meanwhile.
    pub unsafe fn read_range(&self, range: Range<usize>, to: *mut u8) {
        // SAFETY: the caller's contract; the runs are borrowed.
        self.for_each_run(range, |run, before, bytes| unsafe {
            to.add(before).copy_from_nonoverlapping(run, bytes);
        });
    }

    /// The same, past the caches. [`host::end_streaming`] must follow.
    ///
    /// # Safety
    /// As for [`read_range`](Self::read_range).
    pub unsafe fn stream_range(&self, range: Range<usize>, to: *mut u8) {
        // SAFETY: the caller's contract; the runs are borrowed.
        self.for_each_run(range, |run, before, bytes| unsafe {
            host::stream(to.add(before), run, bytes);
        });
    }

    /// Copies `from` to `range` of a host array. If `streaming`, it goes past the caches, and
    /// [`host::end_streaming`] must follow.
    ///
    /// # Safety
    /// The array may be written, `from` holds the elements, and nobody else uses that range.
    pub unsafe fn write_range(&self, range: Range<usize>, from: *const u8, streaming: bool) {
        // SAFETY: the caller's contract; the runs are borrowed mutably.
        self.for_each_run(range, |run, before, bytes| unsafe {
            if streaming {
                host::stream(run, from.add(before), bytes);
            } else {
                run.copy_from_nonoverlapping(from.add(before), bytes);
            }
        });
    }
}

impl fmt::Debug for Array<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.is_on_device() { "device" } else { "host" };
        write!(formatter, "{} {} on the {place}", self.len, self.dtype)
    }
}
