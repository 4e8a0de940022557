//! What the fake driver holds, and the work that waits in its streams.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use cust::sys::CUDA_KERNEL_NODE_PARAMS;

use super::card::Card;
use super::kernels::{Function, Launch, Module};
use super::memory::Allocation;

/// Does what the kernel of this name would, given the 64-bit words of its parameters.
pub type StandIn = unsafe fn(name: &str, words: &[u64]);

/// How a fake driver behaves.
#[derive(Clone, Copy)]
pub struct Settings {
    pub installed: bool,
    /// Whether its library lacks a symbol.
    pub lacks_streams: bool,
    pub cuda_version: i32,
    pub devices: i32,
    pub card: Card,
    pub memory: usize,
    pub kernels: StandIn,
    /// Whether kernels are run by the interpreter, and not by the stand-in.
    pub interprets: bool,
    /// Whether an interpreted kernel takes 255 registers a thread unless its text forbids that, as it may on any card.
    pub has_greedy_compiler: bool,
}

impl Settings {
    /// A driver that really runs its kernels, and whose fresh device memory holds garbage.
    pub fn interpreted() -> Self {
        Self { interprets: true, ..Self::default() }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            installed: true,
            lacks_streams: false,
            cuda_version: 13_000,
            devices: 1,
            card: Card::H100,
            memory: 1 << 30,
            kernels: |_, _| {},
            interprets: false,
            has_greedy_compiler: false,
        }
    }
}

#[derive(Clone)]
pub(super) enum Work {
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    Fill {
        to: usize,
        byte: u8,
        bytes: usize,
    },
    Kernel {
        launch: Launch,
        addresses: Vec<usize>,
    },
    /// Another stream must first have run this much of its work.
    Wait {
        stream: usize,
        count: usize,
    },
}

impl Work {
    fn addresses(&self) -> Vec<usize> {
        match self {
            Self::Copy { to, from, .. } => vec![*to, *from],
            Self::Fill { to, .. } => vec![*to],
            Self::Kernel { addresses, .. } => addresses.clone(),
            Self::Wait { .. } => Vec::new(),
        }
    }
}

#[derive(Default)]
pub(super) struct Stream {
    pub waiting: VecDeque<Work>,
    pub done: usize,
}

#[derive(Default)]
pub struct State {
    pub settings: Settings,
    /// The name of each call so far, but for those that only set the context.
    pub calls: Vec<&'static str>,
    /// Which call fails, and with what code.
    pub failure: Option<(usize, u32)>,
    /// The fault that has ended the context.
    pub fault: Option<u32>,
    /// What the real driver would have punished, or let corrupt memory.
    pub misuses: Vec<String>,
    pub most_device_bytes: usize,
    pub most_pinned_bytes: usize,
    /// The size of each device allocation so far.
    pub allocations: Vec<usize>,
    /// Where the engines on this driver keep the machine's profile, if anywhere.
    pub cache_folder: Option<std::path::PathBuf>,
    /// The blocks of each launch so far.
    pub grids: Vec<u32>,
    /// The text of each module that was loaded.
    pub compiled: Vec<String>,
    pub(super) device: BTreeMap<usize, Allocation>,
    pub(super) pinned: BTreeMap<usize, usize>,
    /// The contexts, streams, events and modules that have not been released.
    pub(super) handles: BTreeSet<usize>,
    pub(super) contexts: Vec<usize>,
    pub(super) streams: BTreeMap<usize, Stream>,
    /// Each recorded event's stream, and how much work came before it there.
    pub(super) events: BTreeMap<usize, (usize, usize)>,
    pub(super) modules: BTreeMap<usize, Module>,
    pub(super) functions: Vec<Function>,
    /// The launches of each graph.
    pub(super) graphs: BTreeMap<usize, Vec<Work>>,
    last_handle: usize,
}

impl State {
    pub(super) fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    pub fn count(&self, call: &str) -> usize {
        self.calls.iter().filter(|name| name.starts_with(call)).count()
    }

    pub fn device_bytes(&self) -> usize {
        self.device.values().map(|memory| memory.addresses().len()).sum()
    }

    pub fn pinned_bytes(&self) -> usize {
        self.pinned.values().sum()
    }

    pub fn holds_nothing(&self) -> bool {
        self.handles.is_empty() && self.device.is_empty() && self.pinned.is_empty()
    }

    /// Whether some work has yet to run.
    pub fn is_busy(&self) -> bool {
        self.waiting().next().is_some()
    }

    /// Whether work that has yet to run reaches host memory.
    pub fn is_using_host_memory(&self) -> bool {
        let on_device = |&address: &usize| self.is_on_device(address, 1);
        let copies_on_host = |work: &Work| {
            matches!(work, Work::Copy { .. }) && !work.addresses().iter().all(on_device)
        };
        self.waiting().any(copies_on_host)
            || self.pinned.iter().any(|(&start, &bytes)| self.is_using(start, bytes))
    }

    fn is_on_device(&self, address: usize, bytes: usize) -> bool {
        let below = self.device.range(..=address).next_back();
        below.is_some_and(|(_, memory)| address.saturating_add(bytes) <= memory.addresses().end)
    }

    pub(super) fn misuse(&mut self, cause: String) {
        super::complain(&cause);
        self.misuses.push(cause);
    }

    /// Queues a copy or a fill, unless `bytes` from one of the `device` addresses are not allocated.
    pub(super) fn enqueue(
        &mut self,
        stream: usize,
        work: Work,
        device: &[usize],
        bytes: usize,
    ) -> bool {
        let is_valid = |&address: &usize| {
            let pinned = self.pinned.range(..=address).next_back();
            self.is_on_device(address, bytes)
                || pinned.is_some_and(|(start, len)| address.saturating_add(bytes) <= start + len)
        };
        let fits = bytes == 0 || device.iter().all(is_valid);
        if fits {
            self.stream(stream).waiting.push_back(work);
        } else {
            self.misuse(format!("a copy or fill of {bytes} bytes leaves its allocation"));
        }
        fits
    }

    fn waiting(&self) -> impl Iterator<Item = &Work> {
        self.streams.values().flat_map(|stream| &stream.waiting)
    }

    fn is_using(&self, start: usize, bytes: usize) -> bool {
        self.waiting()
            .flat_map(Work::addresses)
            .any(|address| (start..start + bytes).contains(&address))
    }

    /// Notes that memory is about to go. Work that still needs it is dropped rather than run.
    pub(super) fn retire(&mut self, start: usize, bytes: usize) {
        if self.is_using(start, bytes) {
            self.misuse(format!("{bytes} bytes were freed under work in flight"));
            self.drop_work();
        }
    }

    /// Ends the context: nothing more runs, and every later call gives `code`.
    pub(super) fn end_with(&mut self, code: u32) {
        self.fault = Some(code);
        self.drop_work();
    }

    fn drop_work(&mut self) {
        self.streams
            .values_mut()
            .for_each(|stream| stream.done += stream.waiting.drain(..).count());
    }

    pub(super) fn open(&mut self) -> usize {
        self.last_handle += 1;
        self.handles.insert(self.last_handle);
        self.last_handle
    }

    pub(super) fn close(&mut self, handle: usize) {
        if !self.handles.remove(&handle) {
            self.misuse(format!("handle {handle} was released twice"));
        }
    }

    pub(super) fn stream(&mut self, handle: usize) -> &mut Stream {
        self.streams.entry(handle).or_default()
    }

    /// The work of a launch, unless its shape is refused.
    ///
    /// # Safety
    /// There is a pointer to a value for each parameter.
    pub(super) unsafe fn launch(&self, request: &CUDA_KERNEL_NODE_PARAMS) -> Option<Work> {
        // SAFETY: the caller's contract.
        let launch = unsafe {
            self.functions[request.func as usize].launch(request, self.settings.has_greedy_compiler)
        }?;
        // The first parameter is a struct, whose padding may hold any stale host address.
        let words = launch.words().map(|(parameter, word)| (parameter, word as usize));
        let addresses = words
            .filter(|&(parameter, word)| parameter > 0 || self.is_on_device(word, 1))
            .map(|(_, word)| word)
            .collect();
        Some(Work::Kernel { launch, addresses })
    }

    /// Runs a stream's work until `count` pieces of it have run.
    pub(super) fn run(&mut self, stream: usize, count: usize) {
        while self.stream(stream).done < count
            && let Some(work) = self.stream(stream).waiting.pop_front()
        {
            self.stream(stream).done += 1;
            // SAFETY: whoever queued the work keeps its memory valid; `retire` checks that they do.
            unsafe {
                match work {
                    Work::Copy { to, from, bytes } => {
                        (to as *mut u8).copy_from(from as *const u8, bytes)
                    }
                    Work::Fill { to, byte, bytes } => (to as *mut u8).write_bytes(byte, bytes),
                    Work::Kernel { launch, .. } => {
                        let pinned = self.pinned.iter().map(|(&start, bytes)| start..start + bytes);
                        let memory = self.device.values().map(Allocation::addresses).chain(pinned);
                        if let Err(code) = launch.run(self.settings.kernels, memory) {
                            self.end_with(code);
                        }
                    }
                    Work::Wait { stream, count } => self.run(stream, count),
                }
            }
        }
    }
}
