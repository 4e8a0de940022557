//! What the fake driver holds, and the work that waits in its streams.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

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
    pub capability: (i32, i32),
    pub memory: usize,
    pub kernels: StandIn,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            installed: true,
            lacks_streams: false,
            cuda_version: 13_000,
            devices: 1,
            capability: (9, 0),
            memory: 1 << 30,
            kernels: |_, _| {},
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
    Zero {
        to: usize,
        bytes: usize,
    },
    Kernel {
        name: String,
        words: Vec<u64>,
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
            Self::Zero { to, .. } => vec![*to],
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
    pub(super) device: BTreeMap<usize, Vec<u128>>,
    pub(super) pinned: BTreeMap<usize, usize>,
    /// The contexts, streams, events and modules that have not been released.
    pub(super) handles: BTreeSet<usize>,
    pub(super) streams: BTreeMap<usize, Stream>,
    /// Each recorded event's stream, and how much work came before it there.
    pub(super) events: BTreeMap<usize, (usize, usize)>,
    /// Each module's text, and each function's name with its parameters' sizes.
    pub(super) modules: BTreeMap<usize, String>,
    pub(super) functions: Vec<(String, Vec<usize>)>,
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
        self.device.values().map(|memory| size_of_val(&memory[..])).sum()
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
        let on_device = |&address: &usize| self.is_on_device(address);
        let copies_on_host = |work: &Work| {
            matches!(work, Work::Copy { .. }) && !work.addresses().iter().all(on_device)
        };
        self.waiting().any(copies_on_host)
            || self.pinned.iter().any(|(&start, &bytes)| self.is_using(start, bytes))
    }

    fn is_on_device(&self, address: usize) -> bool {
        let below = self.device.range(..=address).next_back();
        below.is_some_and(|(start, memory)| address - start < size_of_val(&memory[..]))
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
            self.misuses.push(format!("{bytes} bytes were freed under work in flight"));
            self.drop_work();
        }
    }

    pub(super) fn drop_work(&mut self) {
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
            self.misuses.push(format!("handle {handle} was released twice"));
        }
    }

    pub(super) fn stream(&mut self, handle: usize) -> &mut Stream {
        self.streams.entry(handle).or_default()
    }

    /// A launch of `function`, unless its block is too large.
    ///
    /// # Safety
    /// There is a pointer to a value for each parameter.
    pub(super) unsafe fn launch(
        &self,
        function: usize,
        block: [u32; 3],
        parameters: *const *const u64,
    ) -> Option<Work> {
        let (name, sizes) = self.functions[function].clone();
        let words_of = |(number, bytes): (usize, usize)| {
            // SAFETY: the caller's contract.
            (0..bytes / 8)
                .map(move |word| unsafe { (*parameters.add(number)).add(word).read_unaligned() })
        };
        let first = sizes.first().map_or(0, |bytes| bytes / 8);
        let words: Vec<u64> = sizes.into_iter().enumerate().flat_map(words_of).collect();
        // The first parameter is a struct, whose padding may hold any stale host address.
        let is_address =
            |&(number, word): &(usize, usize)| number >= first || self.is_on_device(word);
        let numbered = words.iter().map(|&word| word as usize).enumerate();
        let addresses = numbered.filter(is_address).map(|(_, word)| word).collect();
        (block.iter().product::<u32>() <= 1024).then_some(Work::Kernel { name, words, addresses })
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
                    Work::Zero { to, bytes } => (to as *mut u8).write_bytes(0, bytes),
                    Work::Kernel { name, words, .. } => (self.settings.kernels)(&name, &words),
                    Work::Wait { stream, count } => self.run(stream, count),
                }
            }
        }
    }
}
