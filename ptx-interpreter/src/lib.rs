//! Runs the PTX that Breakeven emits on the CPU, so that its kernels are tested without a GPU.
//!
//! A module is parsed and decoded once, and an instruction that is not implemented is an error
//! then. A launch runs its blocks in index order, and each warp until it has to wait, an
//! instruction at a time on all of its active lanes. Every access is checked for bounds and
//! alignment, and registers, shared memory and local memory start out as garbage.
//!
//! That is one legal schedule of many: a race that needs another goes unnoticed, and a block that
//! waits for a later one is a deadlock.
//!
//! ```
//! use ptx_interpreter::{Launch, Module};
//!
//! let module = Module::load(
//!     ".version 6.3
//!      .target sm_75
//!      .address_size 64
//!      .entry count(.param .u64 counter) {
//!          .reg .b64 %address;
//!          ld.param.u64 %address, [counter];
//!          red.global.add.u32 [%address], 1;
//!      }",
//! )?;
//! let mut counter = 0_u32;
//! let address = (&raw mut counter).expose_provenance();
//! let launch = Launch {
//!     grid: [3, 1, 1],
//!     block: [40, 1, 1],
//!     dynamic_shared_bytes: 0,
//!     parameters: vec![address.to_le_bytes().to_vec()],
//! };
//! // SAFETY: the range is the counter, which nothing else uses meanwhile.
//! unsafe { module.kernel("count").unwrap().run(&launch, [address..address + 4]) }?;
//! assert_eq!(counter, 120);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod alu;
mod code;
mod decode;
mod error;
mod layout;
mod run;
mod syntax;

use std::ops::Range;
use std::sync::Arc;

use code::Code;
pub use error::{Fault, FaultKind, LoadError};
use layout::Globals;

/// What fills memory and registers that nothing has written.
pub const GARBAGE: u8 = 0xcd;

/// The kernels of one PTX text.
pub struct Module {
    kernels: Vec<Arc<Kernel>>,
}

impl Module {
    /// Parses and decodes every function of `ptx`.
    ///
    /// # Errors
    /// It is not valid, or uses something that the interpreter does not implement.
    pub fn load(ptx: &str) -> Result<Self, LoadError> {
        Self::decode(ptx).map_err(|error| error.quoting(ptx))
    }

    fn decode(ptx: &str) -> Result<Self, LoadError> {
        let unit = syntax::parse(ptx)?;
        let (globals, source) = (Arc::new(Globals::of(&unit)), Arc::<str>::from(ptx));
        let mut kernels = Vec::new();
        for function in &unit.functions {
            let code = decode::function(&unit, &globals, function)?;
            if function.is_entry {
                kernels.push(Arc::new(Kernel {
                    name: function.name.to_owned(),
                    max_threads: function.max_threads,
                    code,
                    globals: globals.clone(),
                    source: source.clone(),
                }));
            }
        }
        Ok(Self { kernels })
    }

    /// The entry point of this name.
    pub fn kernel(&self, name: &str) -> Option<Arc<Kernel>> {
        self.kernels.iter().find(|kernel| kernel.name == name).cloned()
    }
}

/// A decoded entry point.
pub struct Kernel {
    name: String,
    max_threads: Option<u64>,
    code: Code,
    globals: Arc<Globals>,
    source: Arc<str>,
}

/// The shape and the arguments of a launch.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// The size of the `.extern .shared` array.
    pub dynamic_shared_bytes: u32,
    /// The bytes of each parameter.
    pub parameters: Vec<Vec<u8>>,
}

impl Kernel {
    /// The size of each parameter.
    pub fn parameter_sizes(&self) -> Vec<usize> {
        self.code.parameters.variables.iter().map(|variable| variable.bytes).collect()
    }

    /// The most threads that its `.maxntid` or `.maxnreg` allows in a block.
    pub fn max_threads(&self) -> Option<u64> {
        self.max_threads
    }

    /// The shared memory that it declares.
    pub fn static_shared_bytes(&self) -> usize {
        self.code.shared.bytes
    }

    /// Runs a launch to its end, with the host addresses in `memory` as its global memory.
    ///
    /// # Errors
    /// The first fault of any thread. What was written before it stays written.
    ///
    /// # Panics
    /// The parameters do not have the kernel's [sizes](Self::parameter_sizes).
    ///
    /// # Safety
    /// The ranges are disjoint, exposed, and valid for reads and writes. Nothing else uses the
    /// bytes that the kernel writes, or writes those that it reads, its module's variables included.
    pub unsafe fn run(
        &self,
        launch: &Launch,
        memory: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<(), Fault> {
        let sizes: Vec<_> = launch.parameters.iter().map(Vec::len).collect();
        assert_eq!(sizes, self.parameter_sizes(), "the parameters of `{}`", self.name);
        // SAFETY: the caller's contract.
        let memory = unsafe { run::Memory::new(&self.code, &self.globals, launch, memory) };
        run::grid(&self.code, launch, memory)
            .map_err(|fault| fault.within(&self.name, &self.source))
    }
}
