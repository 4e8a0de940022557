//! The elements that an array's views share.
//!
//! They are a lazy *value*, or *at rest* in memory, where small work reads and writes them directly. Large
//! work on memory reads a lease, and a large write makes them a value again.
//!
//! The lock is never held during an evaluation, which may run the caller's own code to look for an interrupt.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::sharing::Exported;
use super::{Sharing, is_small};
use crate::graph::{AnyExpr, Handle, Length};
use crate::memory::window::{Strided, Window};
use crate::memory::{Buffer, Lease, Mutable};
use crate::tensor::{Layout, Shape, Tensor};
use crate::{Dtype, Engine, Result};

/// So many uses of small parts of a value, with no use of most of it between them, bring it to rest. A
/// stencil's boundary updates stay below that, and a loop over rows or elements soon passes it.
pub(super) const PATIENCE: u32 = 16;

pub(super) struct Base {
    pub dtype: Dtype,
    /// Its memory, when it has any, is on the GPU.
    pub on_gpu: bool,
    /// If its length depends on the data, the layout of all of it, once that is known.
    pub counted: OnceLock<Layout>,
    /// Whether it is a [cached](super::CACHED_BYTES) result of one step, and nobody has asked for it yet.
    pub is_intermediate: AtomicBool,
    pub state: Mutex<State>,
}

pub(super) struct State {
    pub len: usize,
    /// All the elements, or a single value that stands for each. At rest it is only a snapshot, if it is there.
    pub value: Option<Handle<'static>>,
    pub memory: Option<Memory>,
    /// Counts the writes.
    pub version: u64,
    pub small_uses: u32,
}

pub(super) struct Memory {
    pub elements: Mutable,
    /// Only memory that is [lent](Sharing::Lent) is ever behind the value.
    pub is_current: bool,
    pub sharing: Sharing,
    pub exports: Weak<Exported>,
}

impl Memory {
    #[inline]
    fn new(elements: Mutable, sharing: Sharing) -> Self {
        Self { elements, is_current: true, sharing, exports: Weak::new() }
    }

    pub fn sharing(&self) -> Sharing {
        if self.exports.strong_count() > 0 { Sharing::Volatile } else { self.sharing }
    }
}

impl Base {
    #[inline]
    fn new(
        dtype: Dtype,
        on_gpu: bool,
        len: usize,
        value: Option<Handle<'static>>,
        memory: Option<Memory>,
    ) -> Self {
        let state = Mutex::new(State { len, value, memory, version: 0, small_uses: 0 });
        Self { dtype, on_gpu, counted: OnceLock::new(), is_intermediate: false.into(), state }
    }

    pub fn of_value(value: Handle<'static>, len: usize, on_gpu: bool) -> Self {
        Self::new(value.dtype(), on_gpu, len, Some(value), None)
    }

    #[inline]
    pub fn of_memory(elements: Mutable, sharing: Sharing) -> Self {
        let array = elements.array();
        Self::new(
            array.dtype,
            array.is_on_device(),
            array.len,
            None,
            Some(Memory::new(elements, sharing)),
        )
    }

    /// Finds a length that depends on the data, by the thread's engine.
    pub fn count(&self) -> Result<&Layout> {
        let value = self.state.lock().value();
        let laid = Tensor::of_handle(value, Shape::Counted).laid()?;
        let mut state = self.state.lock();
        Ok(self.counted.get_or_init(|| {
            (state.len, state.value) = (laid.layout.len(), Some(laid.elements));
            laid.layout
        }))
    }

    /// Brings the elements to rest. Another thread's write may end that at any time.
    pub fn settle(&self, engine: &Engine) -> Result<()> {
        let executor = &engine.executor;
        loop {
            let (value, len, version) = match &mut *self.state.lock() {
                state if state.is_at_rest() => return Ok(()),
                state => (state.value(), state.len, state.version),
            };
            let buffer = stored(engine, &value, len, !self.on_gpu)?;
            let mut state = self.state.lock();
            if state.version != version || state.is_at_rest() {
                continue;
            }
            let Some(memory) = &mut state.memory else {
                drop(state);
                let elements = executor.mutable(&buffer, self.dtype, self.on_gpu)?;
                let mut state = self.state.lock();
                if state.version == version && state.memory.is_none() {
                    state.memory = Some(Memory::new(elements, Sharing::Owned));
                }
                continue;
            };
            memory.is_current = executor.overwrite(&mut memory.elements, &buffer)?;
            let leases: Vec<_> = memory.elements.leases(0..len).cloned().collect();
            drop(state);
            leases.iter().try_for_each(|lease| executor.revoke(lease))?;
        }
    }
}

/// The buffer of a value that stands for `len` elements. The plan takes into account if it is `for_host`.
pub(super) fn stored(
    engine: &Engine,
    value: &Handle<'static>,
    len: usize,
    for_host: bool,
) -> Result<Arc<Buffer>> {
    let filled = (value.get().len() == Length::Single).then(|| Handle::new(value.get().fill(len)));
    let value = filled.as_ref().unwrap_or(value);
    if value.get().as_buffer().is_none() {
        engine.executor.keep_for_host(&[value.get()], for_host.into())?;
    }
    Ok(value.get().as_buffer().expect("it has been evaluated").clone())
}

impl State {
    pub fn is_at_rest(&self) -> bool {
        self.memory.as_ref().is_some_and(|memory| memory.is_current)
    }

    pub fn sharing(&self) -> Sharing {
        self.memory.as_ref().map_or(Sharing::Owned, Memory::sharing)
    }

    /// Its memory, if it is at rest or can be without any work. The base is not on the GPU.
    #[inline]
    pub fn rest(&mut self) -> Option<&mut Mutable> {
        if self.memory.is_none() {
            self.memory = Some(Memory::new(self.adopted()?, Sharing::Owned));
        }
        self.memory.as_mut().filter(|memory| memory.is_current).map(|memory| &mut memory.elements)
    }

    /// Some of its elements, if they are at rest on the host.
    #[inline]
    pub fn window<'w>(&'w self, place: Strided<'w>) -> Option<Window<'w>> {
        self.memory.as_ref().filter(|memory| memory.is_current)?.elements.window(place)
    }

    /// Memory for a value that has been evaluated on the host, or that is a small constant.
    #[inline(never)]
    fn adopted(&self) -> Option<Mutable> {
        let value = self.value.as_ref()?.get();
        if let Some(buffer) = value.as_buffer() {
            return Mutable::adopt(buffer, value.dtype(), false);
        }
        let word = value.as_word().filter(|_| is_small(self.len, value.dtype()))?;
        let (shape, strides) = (&[self.len], &[1]);
        Mutable::copy_of(
            &Window::of_word(&word, value.dtype()),
            Strided { offset: 0, shape, strides },
        )
        .ok()
    }

    /// Its present elements, whatever is written later. If others may write them, the caller has to end the
    /// lease before it returns to them.
    pub fn value_and_lease(&mut self) -> (Handle<'static>, Option<Lease>) {
        if let Some(value) = &self.value {
            return (value.clone(), None);
        }
        let memory = self.memory.as_mut().expect("elements are a value or in memory");
        let (buffer, lease) = memory.elements.lease(0..self.len);
        let value = Handle::new(AnyExpr::of_buffer(buffer));
        if memory.sharing() == Sharing::Volatile {
            return (value, Some(lease));
        }
        (self.value.insert(value).clone(), None)
    }

    /// The same, where nobody else can write them.
    pub fn value(&mut self) -> Handle<'static> {
        self.value_and_lease().0
    }

    /// Its memory, which is about to be written in place.
    #[inline]
    pub fn for_writing(&mut self) -> Option<&mut Mutable> {
        self.rest()?;
        (self.value, self.version) = (None, self.version + 1);
        self.memory.as_mut().map(|memory| &mut memory.elements)
    }

    /// Gives it new elements lazily. Nobody else can see its memory meanwhile.
    pub fn replace(&mut self, value: Handle<'static>) {
        self.memory.take_if(|memory| memory.sharing() == Sharing::Owned);
        self.memory.iter_mut().for_each(|memory| memory.is_current = false);
        (self.value, self.version) = (Some(value), self.version + 1);
    }

    /// Notes a use of `len` of its elements, and tells whether a value has had enough small ones.
    pub fn note_use(&mut self, len: usize) -> bool {
        self.small_uses = match len {
            _ if len > self.len / 2 => 0,
            // Each lazy write looks at all the elements, so few of these may pile up.
            _ if len > self.len / 64 => self.small_uses.saturating_add(PATIENCE / 4),
            _ => self.small_uses.saturating_add(1),
        };
        self.small_uses > PATIENCE
    }
}
