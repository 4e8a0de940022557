//! Binary images with one bit for each voxel. Each row starts a new word, and bits past its end are zero.

use super::{Slab, place_of};
use crate::simt::memory::{global, load_group, store_group};
use crate::simt::thread::{index_1d, keep_loop_rolled};
pub use crate::surface::{WORD, low_bits};

/// Voxels that a thread packs or unpacks.
pub const PART: usize = u16::BITS as usize;

/// Eight `bool`s, as they lie in memory, as the bits of a byte.
#[inline(always)]
pub fn pack_eight(bools: u64) -> u8 {
    // The factor shifts each byte's bit to its place in the top byte, and no two partial products meet.
    (bools.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
}

/// The inverse.
#[inline(always)]
pub fn unpack_eight(bits: u8) -> u64 {
    const ONES: u64 = u64::MAX / 255;
    let own_bits = (u64::from(bits) * ONES) & 0x8040_2010_0804_0201;
    (own_bits + 127 * ONES) >> 7 & ONES
}

/// A binary image.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Mask {
    /// Its rows.
    pub words: *mut u64,
    /// Its shape in voxels.
    pub shape: [usize; 3],
}

// SAFETY: every access is `unsafe`, and says what other threads may do.
unsafe impl Sync for Mask {}

impl Mask {
    /// Words in a row.
    #[inline(always)]
    pub fn pitch(&self) -> usize {
        self.shape[2].div_ceil(WORD)
    }

    /// Words in all.
    #[inline(always)]
    pub fn word_count(&self) -> usize {
        self.shape[0] * self.shape[1] * self.pitch()
    }

    /// The bits of a row's word that are voxels: none if it is past the end.
    #[inline(always)]
    pub fn voxels_of(&self, word: usize) -> u64 {
        let (whole, last) = (self.shape[2] / WORD, low_bits(self.shape[2] % WORD));
        if word < whole {
            u64::MAX
        } else if word == whole {
            last
        } else {
            0
        }
    }

    /// The word with this number among all.
    ///
    /// # Safety
    /// It exists, and nobody writes it.
    #[inline(always)]
    pub unsafe fn word(&self, index: usize) -> u64 {
        // SAFETY: the caller's contract.
        unsafe { self.words.add(index).read() }
    }

    /// This thread's word among all, with its plane, its row and its number in that, if there is one.
    #[inline(always)]
    pub(super) fn word_of_thread(&self) -> Option<(usize, [usize; 3])> {
        let index = index_1d();
        (index < self.word_count()).then(|| (index, place_of(index, [self.shape[1], self.pitch()])))
    }

    /// The same, with its pointer marked as [`global`].
    ///
    /// # Safety
    /// It is on the device.
    #[inline(always)]
    pub(super) unsafe fn on_device(self) -> Self {
        // SAFETY: the caller's contract.
        Self { words: unsafe { global(self.words) }, ..self }
    }
}

/// The arguments of [`convert`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Packing {
    /// The `bool`s and the words, in the order of the conversion. Its `start` and `end` count rows.
    pub slab: Slab,
    /// Voxels in a row.
    pub columns: usize,
}

/// Converts [`PART`] voxels from `bool`s to bits if it `PACKS`, and else back.
///
/// # Safety
/// The arguments are as [`Packing`] says, and there is a thread for each part of each word.
#[inline(always)]
pub unsafe fn convert<const PACKS: bool>(&Packing { slab, columns }: &Packing) {
    let parts = columns.div_ceil(WORD) * (WORD / PART);
    let index = slab.start * parts + index_1d();
    let row = index / parts.max(1);
    let column = (index - row * parts) * PART;
    if row >= slab.end {
        return;
    }
    // SAFETY: the caller's contract; a wide access is whole and aligned.
    unsafe {
        let Slab { from, to, .. } = slab.on_device();
        let (bools, bits) = if PACKS { (from, to) } else { (to, from) };
        let bools = bools.at::<u8>((row * columns + column) as isize);
        let (bits, count) =
            (bits.at::<u16>(index as isize), columns.saturating_sub(column).min(PART) as u32);
        let is_whole = (count == PART as u32) & bools.addr().is_multiple_of(PART);
        match (PACKS, is_whole) {
            (true, true) => {
                let [a, b, c, d] = load_group::<u32>(bools.cast()).map(u64::from);
                bits.write(u16::from_le_bytes([a | b << 32, c | d << 32].map(pack_eight)));
            }
            (true, false) => {
                bits.write(
                    (0..count).fold(0, |all, n| all | u16::from(*bools.add(n as usize)) << n),
                );
            }
            (false, true) => {
                let [low, high] = bits.read().to_le_bytes().map(unpack_eight);
                store_group(
                    bools.cast(),
                    [low, low >> 32, high, high >> 32].map(|four| four as u32),
                );
            }
            (false, false) => {
                for n in 0..count {
                    keep_loop_rolled();
                    bools.add(n as usize).write((bits.read() >> n & 1) as u8);
                }
            }
        }
    }
}

entry_point!("image", "pack", Packing, convert::<true>);
entry_point!("image", "unpack", Packing, convert::<false>);

#[test]
fn every_byte_is_unpacked_and_packed_again() {
    for bits in 0..=u8::MAX {
        assert_eq!(unpack_eight(bits).to_le_bytes(), core::array::from_fn(|n| bits >> n & 1));
        assert_eq!(pack_eight(unpack_eight(bits)), bits);
    }
}
