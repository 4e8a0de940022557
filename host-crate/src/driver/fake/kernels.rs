//! The fake driver's modules and launches, which are interpreted or left to a stand-in.

use std::ops::Range;
use std::sync::Arc;

use cust::sys::CUDA_KERNEL_NODE_PARAMS;
use ptx_interpreter::{FaultKind, Kernel, LoadError};

use super::card::Card;
use super::state::StandIn;

/// The limits that all cards share.
const FREE_SHARED_BYTES: usize = 48 << 10;
const MOST_THREADS: u64 = 1024;
const THREADS_WITH_ALL_REGISTERS: u64 = 256;
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

pub enum Module {
    Text(String),
    Decoded(ptx_interpreter::Module),
}

impl Module {
    pub fn load(ptx: &str, interprets: bool) -> Result<Self, LoadError> {
        Ok(match interprets {
            true => Self::Decoded(ptx_interpreter::Module::load(ptx)?),
            false => Self::Text(ptx.to_owned()),
        })
    }

    pub fn function(&self, name: &str) -> Option<Function> {
        let (parameter_sizes, kernel) = match self {
            Self::Text(ptx) => (array_parameter_sizes(ptx, name)?, None),
            Self::Decoded(module) => {
                let kernel = module.kernel(name)?;
                (kernel.parameter_sizes(), Some(kernel))
            }
        };
        Some(Function { name: name.into(), parameter_sizes, kernel, dynamic_shared_limit: None })
    }
}

/// The size of each array among the parameters of the entry point `name`.
fn array_parameter_sizes(ptx: &str, name: &str) -> Option<Vec<usize>> {
    let (_, rest) = ptx.split_once(&format!(".entry {name}("))?;
    let declarations = rest.split_once(')')?.0.split(',');
    Some(declarations.filter_map(|text| text.split(['[', ']']).nth(1)?.parse().ok()).collect())
}

pub struct Function {
    name: Arc<str>,
    parameter_sizes: Vec<usize>,
    kernel: Option<Arc<Kernel>>,
    dynamic_shared_limit: Option<usize>,
}

impl Function {
    /// Raises the limit on dynamic shared memory, unless the GPU has too little.
    pub fn allow_shared(&mut self, bytes: usize, card: Card) -> bool {
        let fits =
            self.static_shared_bytes().saturating_add(bytes) <= card.shared_bytes_per_block();
        if fits {
            self.dynamic_shared_limit = Some(bytes);
        }
        fits
    }

    pub fn static_shared_bytes(&self) -> usize {
        self.kernel.as_ref().map_or(0, |kernel| kernel.static_shared_bytes())
    }

    /// A launch with a copy of its parameters, unless the real driver would refuse its shape.
    ///
    /// # Safety
    /// There is a pointer to a value for each parameter.
    pub unsafe fn launch(
        &self,
        request: &CUDA_KERNEL_NODE_PARAMS,
        is_greedy: bool,
    ) -> Option<Launch> {
        let grid = [request.gridDimX, request.gridDimY, request.gridDimZ];
        let block = [request.blockDimX, request.blockDimY, request.blockDimZ];
        let threads = block.map(u64::from).into_iter().fold(1, u64::saturating_mul);
        let most_threads = self.kernel.as_ref().and_then(|kernel| kernel.max_threads());
        let most_threads = most_threads.or(is_greedy.then_some(THREADS_WITH_ALL_REGISTERS));
        let free_shared = FREE_SHARED_BYTES.checked_sub(self.static_shared_bytes())?;
        let fits = (1..=most_threads.unwrap_or(MOST_THREADS)).contains(&threads)
            && grid.iter().zip(LARGEST_GRID).all(|(size, most)| (1..=most).contains(size))
            && request.sharedMemBytes as usize <= self.dynamic_shared_limit.unwrap_or(free_shared);

        // SAFETY: the caller's contract.
        let copy = |(number, &bytes)| unsafe {
            std::slice::from_raw_parts(request.kernelParams.add(number).read().cast(), bytes)
                .to_vec()
        };
        let arguments = ptx_interpreter::Launch {
            grid,
            block,
            dynamic_shared_bytes: request.sharedMemBytes,
            parameters: self.parameter_sizes.iter().enumerate().map(copy).collect(),
        };
        fits.then(|| Launch { name: self.name.clone(), kernel: self.kernel.clone(), arguments })
    }
}

#[derive(Clone)]
pub struct Launch {
    name: Arc<str>,
    kernel: Option<Arc<Kernel>>,
    arguments: ptx_interpreter::Launch,
}

impl Launch {
    /// The 64-bit words of the parameters, each with the number of its parameter.
    pub fn words(&self) -> impl Iterator<Item = (usize, u64)> {
        self.arguments.parameters.iter().enumerate().flat_map(|(number, bytes)| {
            bytes.as_chunks().0.iter().map(move |&word| (number, u64::from_ne_bytes(word)))
        })
    }

    /// Runs the kernel, and gives the driver's code for a fault.
    ///
    /// # Safety
    /// `memory` is what is allocated or pinned, and the kernel's own contract holds.
    pub unsafe fn run(
        &self,
        stand_in: StandIn,
        memory: impl Iterator<Item = Range<usize>>,
    ) -> Result<(), u32> {
        let Some(kernel) = &self.kernel else {
            // SAFETY: the caller's contract.
            unsafe { stand_in(&self.name, &Vec::from_iter(self.words().map(|(_, word)| word))) };
            return Ok(());
        };
        // SAFETY: the caller's contract.
        unsafe { kernel.run(&self.arguments, memory) }.map_err(|fault| {
            super::complain(&fault);
            match fault.kind {
                FaultKind::IllegalAddress => 700,
                FaultKind::Deadlock => 702,
                FaultKind::IllegalInstruction => 715,
                FaultKind::MisalignedAddress => 716,
                FaultKind::Trap => 719,
            }
        })
    }
}
