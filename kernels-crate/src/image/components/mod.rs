//! Connected components, by union-find over a mask's runs.
//!
//! The runs along the rows are numbered in memory order, so a voxel's run is the number of starts up to it. A root is
//! always the earliest run of its tree, whatever the order of the unions. So the roots' order is that of each
//! component's first voxel, which is how SciPy numbers them.

mod forest;
pub mod passes;

use core::ptr::null_mut;

pub use self::forest::Forest;
use super::counted::CountedBits;
use super::mask::{Mask, WORD, low_bits};
use crate::simt::memory::global;
use crate::simt::thread::keep_loop_rolled;
use crate::surface::ones;

/// Which of the 3 by 3 by 3 voxels round one it is connected to, as bits in row-major order. It is symmetric.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Connectivity(pub u32);

impl Connectivity {
    /// The three bits of a row of the cube. The first four rows are earlier than the middle one.
    #[inline(always)]
    fn row(self, row: u32) -> u32 {
        self.0 >> (3 * row) & 7
    }

    /// Whether voxels side by side in a row are connected. If not, each is a run.
    #[inline(always)]
    fn has_runs(self) -> bool {
        self.row(4) & 1 != 0
    }

    /// Whether it has a neighbour that is a step along each axis.
    #[inline(always)]
    fn moves(self) -> [bool; 3] {
        [0o777, 0o007_007_007, 0o111_111_111].map(|first_layer| self.0 & first_layer != 0)
    }
}

/// The arguments of every kernel here. Each pass fills the next field.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Labelling {
    /// The image.
    pub mask: Mask,
    /// What connects its voxels.
    pub connectivity: Connectivity,
    /// A bit for each of its bits, which is set where a run starts.
    pub starts: CountedBits,
    /// The number of runs.
    pub count: usize,
    /// A parent for each.
    pub forest: Forest,
    /// A bit for each, which is set for a root.
    pub roots: CountedBits,
    /// The number of each run's component, from 0.
    pub components: *mut u32,
    /// What the last pass writes, or reads, for each component.
    pub table: *mut u8,
    /// What it writes for each voxel, or word.
    pub output: *mut u8,
}

// SAFETY: every access is `unsafe`, and says what other threads may do.
unsafe impl Sync for Labelling {}

impl Labelling {
    /// The arguments before the first pass.
    pub fn of(mask: Mask, connectivity: Connectivity) -> Self {
        let none =
            CountedBits { words: null_mut(), len: 0, within: null_mut(), before: null_mut() };
        let (forest, components, table, output) =
            (Forest(null_mut()), null_mut(), null_mut(), null_mut());
        Self {
            mask,
            connectivity,
            starts: none,
            count: 0,
            forest,
            roots: none,
            components,
            table,
            output,
        }
    }
}

/// Each of these takes a word's number among all, with its plane, row and number in the row. It needs that word to
/// exist, and the passes before it to be complete.
impl Labelling {
    /// The bits of a word at which runs start.
    #[inline(always)]
    pub unsafe fn starts_in(&self, index: usize, [.., word]: [usize; 3]) -> u64 {
        // SAFETY: the contract.
        let [own, earlier] = unsafe { [self.mask.word(index), self.shifted(index, word, -1)] };
        if self.connectivity.has_runs() { own & !earlier } else { own }
    }

    /// For each bit of a word, the voxel that is `step` columns on, which is at most one.
    #[inline(always)]
    unsafe fn shifted(&self, index: usize, word: usize, step: isize) -> u64 {
        // SAFETY: the contract; the other word is in the same row.
        unsafe {
            let is_there = word.wrapping_add_signed(step) < self.mask.pitch();
            let other = if is_there { self.mask.word(index.wrapping_add_signed(step)) } else { 0 };
            match step {
                ..0 => self.mask.word(index) << 1 | other >> (WORD - 1),
                0 => other,
                _ => self.mask.word(index) >> 1 | other << (WORD - 1),
            }
        }
    }

    /// Unites the runs of a word with those of earlier rows that they touch.
    #[inline(always)]
    pub unsafe fn link(&self, index: usize, [plane, row, word]: [usize; 3]) {
        let (mask, connectivity) = (&self.mask, self.connectivity);
        // SAFETY: the contract; only rows of the image are read, and a voxel that is set has a run.
        unsafe {
            let own = mask.word(index);
            for number in (0..if own == 0 { 0 } else { 4 }).rev() {
                keep_loop_rolled();
                let (steps, up, across) =
                    (connectivity.row(number), number < 3, number as usize % 3);
                if steps == 0 || up && plane == 0 || (row + across).wrapping_sub(1) >= mask.shape[1]
                {
                    continue;
                }
                let other = index + across * mask.pitch()
                    - (usize::from(up) * mask.shape[1] + 1) * mask.pitch();
                for step in ones(steps.into()).map(|column| column as isize - 1) {
                    let mut pairs = own & self.shifted(other, word, step);
                    if connectivity.has_runs() {
                        if step != 0 && steps & 2 != 0 {
                            // The voxel straight across, or the next one's, already joins the same two runs.
                            pairs &= !mask.word(other) & !self.shifted(index, word, step);
                        }
                        let is_square =
                            (number, step) == (1, 0) && row > 0 && connectivity.row(3) & 2 != 0;
                        let joined_before = match is_square {
                            true => {
                                mask.word(index - mask.pitch()) & mask.word(other - mask.pitch())
                            }
                            false => 0,
                        };
                        pairs = ends_of_runs_without(pairs, joined_before);
                    }
                    for bit in ones(pairs) {
                        let theirs = (other * WORD + bit).wrapping_add_signed(step);
                        let [a, b] =
                            [index * WORD + bit, theirs].map(|at| self.starts.through(at) - 1);
                        self.forest.unite(a, b);
                    }
                }
            }
        }
    }

    /// The component of a run, once the roots have been counted.
    #[inline(always)]
    pub unsafe fn component_of(&self, run: usize) -> u32 {
        // SAFETY: the contract.
        unsafe { self.roots.through(self.forest.root(run as u32) as usize) - 1 }
    }

    /// Calls `visit` with the bits and the component of each run in a word.
    #[inline(always)]
    pub unsafe fn for_each_run(&self, index: usize, mut visit: impl FnMut(u64, usize)) {
        // SAFETY: the contract; a voxel that is set has a run.
        unsafe {
            let (mut left, starts) = (self.mask.word(index), self.starts.words.add(index).read());
            let Some(first) = ones(left).next() else { return };
            let mut run = self.starts.through(index * WORD + first) as usize - 1;
            let mut later = starts & !low_bits(first + 1);
            while left != 0 {
                let bits = left & later.wrapping_sub(1) & !later;
                visit(bits, self.components.add(run).read() as usize);
                (left, later, run) = (left ^ bits, later & later.wrapping_sub(1), run + 1);
            }
        }
    }

    /// Calls `visit` with the component of each run in a word that is connected to what lies outside the image.
    #[inline(always)]
    pub unsafe fn for_each_at_edge(
        &self,
        index: usize,
        place: [usize; 3],
        mut visit: impl FnMut(usize),
    ) {
        let edge = self.edge_of(place);
        if edge != 0 {
            // SAFETY: the contract.
            unsafe {
                self.for_each_run(index, |bits, component| {
                    if bits & edge != 0 {
                        visit(component)
                    }
                })
            };
        }
    }

    /// The bits of a word that have a neighbour there.
    #[inline(always)]
    fn edge_of(&self, [plane, row, word]: [usize; 3]) -> u64 {
        let ([planes, rows, columns], moves) = (self.mask.shape, self.connectivity.moves());
        let is_end = |at: usize, len: usize| (at == 0) | (at + 1 == len);
        let last = u64::from(word + 1 == self.mask.pitch()) << ((columns - 1) % WORD);
        match moves[0] & is_end(plane, planes) | moves[1] & is_end(row, rows) {
            true => u64::MAX,
            false if moves[2] => u64::from(word == 0) | last,
            false => 0,
        }
    }

    /// The bits of a word whose components are true in the table.
    #[inline(always)]
    pub unsafe fn kept_in(&self, index: usize) -> u64 {
        let mut kept = 0;
        // SAFETY: the contract.
        unsafe {
            self.for_each_run(index, |bits, component| {
                kept |= if self.table.add(component).read() != 0 { bits } else { 0 };
            });
        }
        kept
    }

    #[inline(always)]
    unsafe fn on_device(self) -> Self {
        // SAFETY: a kernel's arguments are on the device.
        unsafe {
            Self {
                mask: self.mask.on_device(),
                starts: self.starts.on_device(),
                forest: Forest(global(self.forest.0)),
                roots: self.roots.on_device(),
                components: global(self.components),
                table: global(self.table),
                output: global(self.output),
                ..self
            }
        }
    }
}

/// The last bit of each run of `bits` that has none of `excluded`.
#[inline(always)]
fn ends_of_runs_without(bits: u64, excluded: u64) -> u64 {
    // A carry from a run's first bit comes out at its other end, unless a gap stops it.
    let passable = bits & !excluded;
    let (sum, is_carried) = passable.overflowing_add(passable & !(bits << 1));
    (sum & !bits) >> 1 | u64::from(is_carried) << (WORD - 1)
}

#[test]
fn a_run_with_an_excluded_bit_has_no_end() {
    assert_eq!(ends_of_runs_without(0b0111_0110_1101, 0b0010_0000_0100), 0b0000_0100_0001);
    assert_eq!(ends_of_runs_without(u64::MAX, 0), 1 << 63);
    assert_eq!(ends_of_runs_without(u64::MAX, 1 << 63), 0);
}
