//! The passes as kernels.

use core::array::from_fn;

use super::Labelling;
use crate::element::Element;
use crate::image::counted::TILE;
use crate::image::mask::WORD;
use crate::ops::cast;
use crate::simt::atomic;
use crate::simt::memory::{GROUP, global, group_alignment, store_group, store_some};
use crate::simt::thread::index_1d;
use crate::simt::warp::{WARP_SIZE, lane_id, warp_vote_ballot};

/// Defines kernels that have a thread for each word of the mask.
macro_rules! for_each_word {
    ($($(#[$doc:meta])* fn $name:ident($runs:ident, $index:ident, $place:pat) $body:block)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// The passes before it are complete, what it writes has room, and there is a thread for each word.
        #[inline(always)]
        pub unsafe fn $name(runs: &Labelling) {
            let Some(($index, $place)) = runs.mask.word_of_thread() else { return };
            // SAFETY: the caller's contract.
            unsafe {
                let $runs = runs.on_device();
                $body
            }
        }
        entry_point!("image", stringify!($name), Labelling, $name);
    )*};
}

for_each_word! {
    /// Sets the bits of the starts.
    fn mark_starts(runs, index, place) {
        runs.starts.words.add(index).write(runs.starts_in(index, place));
    }

    /// Builds the forest.
    fn link_runs(runs, index, place) {
        runs.link(index, place);
    }

    /// Adds each component's voxels to its `u64` in the table.
    fn count_voxels(runs, index, _) {
        runs.for_each_run(index, |bits, component| {
            atomic::add(runs.table.cast::<u64>().add(component), bits.count_ones().into());
        });
    }

    /// Sets the `bool` in the table of each component that is connected to the outside.
    fn find_edges(runs, index, place) {
        runs.for_each_at_edge(index, place, |component| runs.table.add(component).write_volatile(1));
    }

    /// Writes the mask of the components that are true in the table.
    fn keep_components(runs, index, _) {
        runs.output.cast::<u64>().add(index).write(runs.kept_in(index));
    }
}

/// Makes a run a tree of its own.
///
/// # Safety
/// The passes before it are complete, what it writes has room, and there is a thread for each run.
#[inline(always)]
pub unsafe fn make_sets(runs: &Labelling) {
    if index_1d() < runs.count {
        // SAFETY: the caller's contract.
        unsafe { global(runs.forest.0).add(index_1d()).write(index_1d() as u32) };
    }
}

/// Sets the bits of the roots.
///
/// # Safety
/// As for [`make_sets`].
#[inline(always)]
pub unsafe fn mark_roots(runs: &Labelling) {
    let run = index_1d();
    // SAFETY: the caller's contract; a block has whole words, and the forest has room for one run at least.
    unsafe {
        let parent = global(runs.forest.0).add(run.min(runs.count.saturating_sub(1))).read();
        let roots = warp_vote_ballot((parent == run as u32) & (run < runs.count));
        if lane_id() == 0 && run / WORD < runs.roots.len {
            global(runs.roots.words).cast::<u32>().add(run / WARP_SIZE).write(roots);
        }
    }
}

/// Finds a run's component.
///
/// # Safety
/// As for [`make_sets`].
#[inline(always)]
pub unsafe fn number_runs(runs: &Labelling) {
    if index_1d() < runs.count {
        // SAFETY: the caller's contract.
        unsafe {
            let runs = runs.on_device();
            runs.components.add(index_1d()).write(runs.component_of(index_1d()));
        }
    }
}

/// Writes the labels of a group of voxels, and in the table the number of components as an `i64`.
///
/// # Safety
/// As for [`make_sets`], with a thread for each group of each row.
#[inline(always)]
pub unsafe fn write_labels<T: Element>(runs: &Labelling) {
    let [planes, rows, columns] = runs.mask.shape;
    let groups = columns.div_ceil(GROUP);
    let row = index_1d() / groups.max(1);
    let column = (index_1d() - row * groups) * GROUP;
    if row >= planes * rows {
        return;
    }
    // SAFETY: the caller's contract; a voxel that is set has a run, and a wide store is whole and aligned.
    unsafe {
        let (runs, first) = (runs.on_device(), row * runs.mask.pitch() * WORD + column);
        if index_1d() == 0 {
            let total = runs.roots.before.add(runs.roots.len.div_ceil(TILE));
            runs.table.cast::<u64>().write(total.read());
        }
        let bits = (runs.mask.word(first / WORD) >> (first % WORD)) as u32;
        let starts = (runs.starts.words.add(first / WORD).read() >> (first % WORD)) as u32 >> 1;
        let through_first = runs.starts.through(first);
        let labels: [T; GROUP] = from_fn(|lane| {
            let through = through_first + (starts & ((1 << lane) - 1)).count_ones();
            let is_set = bits >> lane & 1 != 0;
            cast(if is_set { runs.components.add(through as usize - 1).read() + 1 } else { 0 })
        });
        let to = runs.output.cast::<T>().add(row * columns + column);
        match (column + GROUP <= columns)
            & to.addr().is_multiple_of(group_alignment(size_of::<T>()))
        {
            true => store_group(to, labels),
            false => store_some(to, labels, columns - column),
        }
    }
}

entry_point!("image", "make_sets", Labelling, make_sets);
entry_point!("image", "mark_roots", Labelling, mark_roots);
entry_point!("image", "number_runs", Labelling, number_runs);
entry_point!("image", "write_labels_i32", Labelling, write_labels::<i32>);
entry_point!("image", "write_labels_i64", Labelling, write_labels::<i64>);
