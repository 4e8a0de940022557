//! Gather, scatter and sorted search: a value says where to look in a table.
//!
//! The summary of a gather is `!position` of the first index that is out of range, or zero.

mod cpu;
mod gpu;
mod searching;

use std::sync::Arc;

use smallvec::smallvec;

pub(super) use self::cpu::Bounds;
use super::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::memory::{Extent, Verdict, Words, host};
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Error, Result};

/// Tables up to this size stay in the caches, on either device, however they are read.
const CACHED_BYTES: usize = 2 << 20;

/// Where a search puts a value that the sorted array already holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Side {
    /// Before its equals: Thrust's `lower_bound`.
    #[default]
    Left,
    /// After them: Thrust's `upper_bound`.
    Right,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indexing {
    /// Takes `u64` indices, and gives the table's elements there.
    Gather,
    /// Takes `u64` indices and elements, and gives the table with those in place. The last stays.
    Scatter,
    /// Takes `u64` indices and `i64`s, and gives the table with each element at least the greatest that names it.
    Raise,
    /// Takes elements, and gives their `u64` ranks in the table.
    Search(Side),
}

impl Indexing {
    pub fn algorithm(self) -> Indexer {
        Indexer { indexing: self, subject: Subject::default() }
    }
}

/// What an error about an index begins with, such as the operation and the shapes.
#[derive(Clone, Default)]
pub struct Subject {
    pub text: Option<Arc<str>>,
    /// How many neighbouring elements of the pass share an index, and how many indices there are,
    /// unless each element has its own.
    pub sharing: Option<[usize; 2]>,
}

impl Subject {
    /// Refuses the summary of a pass that met an index of `len` or more.
    pub(super) fn check_bounds(&self, summary: &[u64], len: usize) -> Result<()> {
        let position = match (!summary[0], self.sharing) {
            (u64::MAX, _) => return Ok(()),
            (element, Some([each, count])) => element / each as u64 % count as u64,
            (element, None) => element,
        };
        Err(Error::Invalid(match &self.text {
            Some(subject) => format!("{subject}: the index at position {position} is out of range"),
            None => {
                format!(
                    "the index at position {position} is out of range: it must be at least 0 and below {len}"
                )
            }
        }))
    }
}

pub struct Indexer {
    pub indexing: Indexing,
    pub subject: Subject,
}

impl Algorithm for Indexer {
    fn name(&self) -> &'static str {
        match self.indexing {
            Indexing::Gather => "gather",
            Indexing::Scatter => "scatter",
            Indexing::Raise => "scattered max",
            Indexing::Search(_) => "search",
        }
    }

    fn access(&self) -> Access {
        match self.indexing {
            Indexing::Gather => Access::Merged,
            Indexing::Scatter | Indexing::Raise => Access::Repeated,
            Indexing::Search(_) => Access::Independent,
        }
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let (dtype, _) = inputs.table();
        let (values, output) = match self.indexing {
            Indexing::Gather => (&[Dtype::U64][..], (dtype, Extent::PerElement)),
            Indexing::Scatter => (&[Dtype::U64, dtype][..], (dtype, Extent::Table)),
            Indexing::Raise if dtype != Dtype::I64 => {
                return Err(Error::Invalid(format!("the table holds {dtype}, not i64")));
            }
            Indexing::Raise => (&[Dtype::U64, dtype][..], (dtype, Extent::Table)),
            Indexing::Search(_) => (&[dtype][..], (Dtype::U64, Extent::PerElement)),
        };
        inputs.expect(values).map(|()| smallvec![output])
    }

    fn cost(&self, inputs: &Inputs) -> Cost {
        let (dtype, len) = inputs.table();
        let (accesses, claims) = match self.indexing {
            Indexing::Gather | Indexing::Raise => (1, 0),
            Indexing::Scatter => (2, len),
            Indexing::Search(_) => (len.max(1).ilog2() + 1, 0),
        };
        // Only a search's last steps leave the part of the table that every search passes through.
        let bytes = len.saturating_mul(dtype.size());
        let misses = accesses.min((bytes / CACHED_BYTES).checked_ilog2().map_or(0, |log| log + 1));
        let missed_bytes = f64::from(misses) * inputs.len as f64 * host::LINE as f64;
        Cost {
            cpu: 8.0 * f64::from(accesses),
            gpu: 16.0 * f64::from(accesses),
            cpu_bytes: missed_bytes,
            gpu_bytes: missed_bytes,
            launches: 3,
            scratch_bytes: claims.saturating_mul(size_of::<u64>()),
            variant: bytes.max(1).ilog2().into(),
            ..Cost::default()
        }
    }

    fn kernels(&self, inputs: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        gpu::kernels(self.indexing, inputs.table().0)
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { cpu::run(self, cx, operands) }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { gpu::run(self, cx, operands) }
    }

    fn merge(&self, chunks: &[(usize, Words)]) -> Words {
        smallvec![chunks.iter().map(|(_, summary)| summary[0]).max().unwrap_or(0)]
    }

    fn verdict(&self, table_len: usize) -> Option<Verdict> {
        let subject = self.subject.clone();
        let check = move |summary: &[u64]| subject.check_bounds(summary, table_len);
        (self.indexing == Indexing::Gather).then(|| Box::new(check) as Verdict)
    }
}
