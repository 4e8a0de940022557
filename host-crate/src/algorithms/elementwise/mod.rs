//! Maps and reductions: a pass that stores all of its results, and folds some other values.

mod cpu;
mod fold;
mod gpu;
mod search;
mod tree;

use kernels::ops::fold::FoldKind;
use smallvec::SmallVec;

pub use self::cpu::run as run_on_cpu;
pub use self::gpu::{Launcher, kernel};
use self::tree::Tree;
use super::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::memory::{Extent, Words};
use crate::program::Program;
use crate::{DeviceInfo, Result};

/// Its summary is the final state of each fold.
#[derive(Default)]
pub struct Elementwise {
    /// Those of its program.
    pub folds: SmallVec<[FoldKind; 8]>,
    /// If it only counts truths, and only to learn whether some element is true, or false: which of the two.
    pub sought: Option<bool>,
}

impl Algorithm for Elementwise {
    fn name(&self) -> &'static str {
        if self.folds.is_empty() { "map" } else { "reduction" }
    }

    fn access(&self) -> Access {
        if self.folds.is_empty() { Access::Independent } else { Access::Merged }
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        Ok(inputs.values.iter().map(|&dtype| (dtype, Extent::PerElement)).collect())
    }

    fn cost(&self, _: &Inputs) -> Cost {
        Cost::default()
    }

    fn kernels(&self, _: &Inputs, program: &Program, _: Option<&DeviceInfo>) -> Kernels {
        [kernel(program)].into_iter().collect()
    }

    fn stores_values(&self) -> bool {
        true
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        if let Some(sought) = self.sought {
            return search::run(cx, &operands.pass, sought);
        }
        // SAFETY: the caller's contract.
        unsafe { cpu::run(cx, &operands.pass, &operands.outputs) }
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        // SAFETY: the kernel is made for this pass.
        unsafe { cx.sweep(&Launcher::compile(cx.queue(), &operands.pass.program)?) }
    }

    fn merge(&self, chunks: &[(usize, Words)]) -> Words {
        let total = |(number, &fold)| {
            let mut tree = Tree::new(fold);
            for (start, states) in chunks {
                tree.push(*start, states.as_chunks().0[number]);
            }
            tree.take()
        };
        self.folds
            .iter()
            .enumerate()
            .flat_map::<[u64; 3], _>(|pair: (usize, _)| total(pair))
            .collect()
    }
}
