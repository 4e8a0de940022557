//! The three passes as kernels. Each has one block of [`TILE_GROUPS`] threads for each tile.

use core::slice;

use super::cases::EDGES;
use super::{Field, Inside, Lattice, Numbering, Signs, TILE_GROUPS, TILE_WORDS};
use crate::element::Dtype;
use crate::simt::memory::global;
use crate::simt::thread::{block_idx_x, index_1d, thread_idx_x};
use crate::simt::warp::{WARP_SIZE, lane_id, warp_vote_ballot};
use crate::{block, shared_array, with_dtype};

const WARPS: usize = TILE_GROUPS / WARP_SIZE;

/// The part of a volume that is on the device, and its tables. Addresses are the device's.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slab {
    /// The whole volume's points.
    pub lattice: Lattice,
    /// The tile with which each table starts.
    pub first_tile: usize,
    /// The samples of the classified tiles.
    pub samples: u64,
    /// The index in the volume of the first of them.
    pub first_sample: usize,
    /// Their type.
    pub dtype: Dtype,
    /// The number of tiles that have signs.
    pub classified: usize,
    /// [`Signs::words`].
    pub signs: u64,
    /// The number of tiles that are counted.
    pub counted: usize,
    /// Each tile's counts, until the host replaces them by [`Numbering::tiles`].
    pub tiles: u64,
    /// [`Numbering::groups`].
    pub groups: u64,
}

/// The argument of [`classify`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Classify {
    /// The samples, and the place for their signs.
    pub slab: Slab,
    /// The stored values that are inside.
    pub inside: Inside,
}

/// The argument of [`emit`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Emit {
    /// The samples, their signs and the numbering.
    pub slab: Slab,
    /// What the samples mean.
    pub field: Field,
    /// The tile of the first block.
    pub first_tile: usize,
    /// The place for the vertices, from the first of that tile on.
    pub vertices: u64,
    /// The place for the triangles, likewise.
    pub triangles: u64,
}

/// # Safety
/// `address` is in device memory.
#[inline(always)]
unsafe fn at<T>(address: u64) -> *mut T {
    // SAFETY: the caller's contract.
    unsafe { global(address as *mut T) }
}

impl Slab {
    /// # Safety
    /// [`classify`] has run.
    #[inline(always)]
    unsafe fn signs(&self) -> Signs<'_> {
        // SAFETY: the caller's contract.
        let words = unsafe { slice::from_raw_parts(at(self.signs), self.classified * TILE_WORDS) };
        Signs { lattice: self.lattice, first_tile: self.first_tile, words }
    }

    /// # Safety
    /// [`count`] has run.
    #[inline(always)]
    unsafe fn numbering(&self) -> Numbering<'_> {
        // SAFETY: the caller's contract.
        unsafe {
            Numbering {
                first_tile: self.first_tile,
                tiles: slice::from_raw_parts(at(self.tiles), self.counted),
                groups: slice::from_raw_parts(at(self.groups), self.counted * TILE_GROUPS),
            }
        }
    }
}

/// Writes the signs. A warp reads a word's samples side by side, and votes.
///
/// # Safety
/// There is a block for each classified tile, and the slab's addresses hold what it says.
#[inline(always)]
pub unsafe fn classify(&Classify { slab, inside }: &Classify) {
    // SAFETY: the caller's contract.
    let (samples, signs) = unsafe { (at::<u8>(slab.samples), at::<u64>(slab.signs)) };
    let tile = block_idx_x() as usize;
    for word in
        (tile * TILE_WORDS..(tile + 1) * TILE_WORDS).skip(block::warp_index()).step_by(WARPS)
    {
        let packed = slab.lattice.pack_word(slab.first_tile * TILE_WORDS + word, |run| {
            let holds = |sample: usize| {
                sample < run.end
                    // SAFETY: the run's samples belong to this tile.
                    && with_dtype!(slab.dtype, T => inside.holds(unsafe {
                        samples.cast::<T>().add(sample - slab.first_sample).read()
                    }))
            };
            let mine = run.start + lane_id() as usize;
            let (low, high) = (holds(mine), holds(mine + WARP_SIZE));
            u64::from(warp_vote_ballot(low)) | u64::from(warp_vote_ballot(high)) << WARP_SIZE
        });
        if lane_id() == 0 {
            // SAFETY: one lane writes each of the tile's words.
            unsafe { signs.add(word).write(packed) };
        }
    }
}

/// Writes each group's start in its tile, and each tile's counts.
///
/// # Safety
/// There is a block for each counted tile, and [`classify`] has run.
#[inline(always)]
pub unsafe fn count(slab: &Slab) {
    // Neither half of a word overflows, so one scan serves both counts.
    let halves = |word: u32| [word as u16, (word >> 16) as u16];
    // SAFETY: the caller's contract; each thread writes its own group, and one the tile.
    unsafe {
        let [vertices, triangles] = slab.signs().count(slab.first_tile * TILE_GROUPS + index_1d());
        let both = u32::from(vertices) | u32::from(triangles) << 16;
        let (before, total) =
            block::exclusive_scan(both, 0, shared_array![u32; WARPS], |a, b| a + b);
        at::<[u16; 2]>(slab.groups).add(index_1d()).write(halves(before));
        if thread_idx_x() == 0 {
            let counts = halves(total).map(u64::from);
            at::<[u64; 2]>(slab.tiles).add(block_idx_x() as usize).write(counts);
        }
    }
}

/// Writes the vertices and the triangles.
///
/// # Safety
/// The numbering is complete for the blocks' tiles and those that they [reach](Lattice::reach),
/// and the outputs have room for what it counts.
#[inline(always)]
pub unsafe fn emit(&Emit { slab, field, first_tile, vertices, triangles }: &Emit) {
    // An odd length gives each lane's scratch a bank of its own.
    let scratch = shared_array![[u32; EDGES + 1]; TILE_GROUPS];
    let group = first_tile * TILE_GROUPS + index_1d();
    // SAFETY: the caller's contract. The numbering gives each group its own part of the outputs,
    // and each thread has its own scratch.
    unsafe {
        let (signs, numbering, samples) = (slab.signs(), slab.numbering(), at(slab.samples));
        let (base, start) =
            (numbering.start_of(first_tile * TILE_GROUPS), numbering.start_of(group));

        let read = |sample| field.read(slab.dtype, samples, sample - slab.first_sample);
        let mut append = appender(vertices, start[0] - base[0]);
        signs.edges(group, |edge| {
            let [from, to] = slab.lattice.ends(edge);
            append(
                field
                    .vertex(edge, [from.map_or(field.border, read), to.map_or(field.border, read)]),
            );
        });

        let vertex_on = scratch.as_ptr().add(thread_idx_x() as usize).cast::<[u32; EDGES]>();
        vertex_on.write([0; EDGES]);
        let append = appender(triangles, start[1] - base[1]);
        signs.triangles(group, &numbering, field.determinant() < 0.0, &mut *vertex_on, append);
    }
}

/// Writes what it is given to the array at `address`, from index `first` on.
///
/// # Safety
/// As many places as it is called for are this thread's to write.
#[inline(always)]
unsafe fn appender<T>(address: u64, first: u64) -> impl FnMut(T) {
    // SAFETY: the caller's contract.
    let mut next = unsafe { at::<T>(address).add(first as usize) };
    // SAFETY: likewise.
    move |item| unsafe {
        next.write(item);
        next = next.add(1);
    }
}

entry_point!("surface", "surface_classify", Classify, classify);
entry_point!("surface", "surface_count", Slab, count);
entry_point!("surface", "surface_emit", Emit, emit);
