//! Connected components on the GPU. The host waits for the number of runs, and judges the components by any criteria.

use kernels::image::components::{Forest, Labelling};
use kernels::image::counted::{CountedBits, TILE};
use kernels::image::mask::{Mask, WORD};
use kernels::simt::memory::GROUP;

use super::{ComponentOutput, Components, Criteria, checked_runs};
use crate::algorithms::image::{Launcher, kernel};
use crate::algorithms::{Gpu, Kernels, Operands};
use crate::memory::Array;
use crate::{Dtype, Result};

impl Components {
    pub(super) fn gpu_kernels(&self) -> Kernels {
        let passes = [
            "mark_starts",
            "count_bits",
            "add_up_bits",
            "make_sets",
            "link_runs",
            "mark_roots",
            "number_runs",
        ];
        let mut kernels: Kernels = passes.into_iter().map(kernel).collect();
        match self.output {
            ComponentOutput::Labels(dtype) => kernels.push(kernel(format!("write_labels_{dtype}"))),
            ComponentOutput::Keep(criteria) => {
                kernels.extend(criteria.clears_border.then(|| kernel("find_edges")));
                kernels.extend(criteria.needs_sizes().then(|| kernel("count_voxels")));
                kernels.push(kernel("keep_components"));
            }
        }
        kernels
    }

    /// # Safety
    /// As for [`Algorithm::gpu`](crate::algorithms::Algorithm::gpu).
    pub(super) unsafe fn run_on_gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        let (mut launcher, words) = (Launcher::new(cx, operands), operands.table().len);
        let mask = Mask { words: launcher.claim(operands.table(), false)?, shape: self.shape };
        let mut runs = Labelling::of(mask, self.connectivity);
        // SAFETY: the caller's contract. Each pass follows the last, and is given room for what it writes.
        unsafe {
            let (starts, count) = launcher.ranks(words)?;
            runs.starts = starts;
            launcher.launch(&kernel("mark_starts"), words, &runs)?;
            launcher.count(&starts)?;
            runs.count = checked_runs(cx.queue().download_array(&count)?[0])?;

            (runs.forest, runs.components) =
                (Forest(launcher.allocate(runs.count)?), launcher.allocate(runs.count)?);
            launcher.launch(&kernel("make_sets"), runs.count, &runs)?;
            launcher.launch(&kernel("link_runs"), words, &runs)?;
            let (roots, components) = launcher.ranks(runs.count.div_ceil(WORD))?;
            runs.roots = roots;
            launcher.launch(&kernel("mark_roots"), runs.count, &runs)?;
            launcher.count(&roots)?;
            launcher.launch(&kernel("number_runs"), runs.count, &runs)?;

            runs.output = launcher.claim(&operands.outputs[0], true)?;
            match self.output {
                ComponentOutput::Labels(dtype) => {
                    let [planes, rows, columns] = self.shape;
                    runs.table = launcher.claim(&operands.outputs[1], true)?;
                    launcher.launch(
                        &kernel(format!("write_labels_{dtype}")),
                        planes * rows * columns.div_ceil(GROUP),
                        &runs,
                    )
                }
                ComponentOutput::Keep(criteria) => {
                    let count = cx.queue().download_array::<u64>(&components)?[0] as usize;
                    launcher.keep(runs, count, criteria)
                }
            }
        }
    }
}

impl Launcher<'_> {
    /// Room for so many words and their counts, and where the count of all will be.
    fn ranks(&mut self, len: usize) -> Result<(CountedBits, Array<'static>)> {
        let tiles = len.div_ceil(TILE);
        // SAFETY: it is read only after `count`.
        let before = unsafe { self.cx.queue().allocate_array(tiles + 1, Dtype::U64) }?;
        let total = before.part(tiles..tiles + 1);
        Ok((
            CountedBits {
                words: self.allocate(len)?,
                len,
                within: self.allocate(len)?,
                before: self.hold(before, true)?,
            },
            total,
        ))
    }

    /// # Safety
    /// The ranks are this launcher's, and their bits have been queued.
    unsafe fn count(&self, ranks: &CountedBits) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe {
            self.launch(&kernel("count_bits"), ranks.len, ranks)?;
            self.launch(&kernel("add_up_bits"), 1, ranks)
        }
    }

    /// # Safety
    /// The runs have their components, of which there are `count`, and their output is a mask.
    unsafe fn keep(&mut self, runs: Labelling, count: usize, criteria: Criteria) -> Result<()> {
        let (queue, words) = (self.cx.queue(), runs.mask.word_count());
        // SAFETY: the caller's contract, and the table has an entry of the kernel's type for each component.
        let tally = |entry: &'static str, size: usize| unsafe {
            let table = queue.zeros((count * size).div_ceil(size_of::<u64>()).max(1))?;
            self.launch(
                &kernel(entry),
                words,
                &Labelling { table: self.claim(&table, true)?, ..runs },
            )?;
            queue.download_array::<u64>(&table)
        };
        let mut table = match criteria.clears_border {
            true => bytemuck::cast_slice(&tally("find_edges", 1)?)[..count].to_vec(),
            false => vec![0_u8; count],
        };
        let sizes = if criteria.needs_sizes() { tally("count_voxels", 8)? } else { Vec::new() };
        criteria.apply(&mut table, &sizes);
        // SAFETY: the caller's contract.
        unsafe {
            let table = self.table(&table)?;
            self.launch(&kernel("keep_components"), words, &Labelling { table, ..runs })
        }
    }
}
