//! How a tile learns, for one digit, how many keys the tiles before it hold.
//!
//! Each tile has a row with a word for each digit. It publishes its own count there at once, and
//! the count up to and including itself when it knows that. A later tile adds up words backwards
//! until it meets one of the second kind.

use crate::block::rank::DIGITS;
use crate::simt::memory::global;
use crate::simt::status::StatusWord;

/// Rows that are read at once. The table starts with this many spare ones.
pub const WINDOW: usize = 8;

const OWN: u32 = 1 << 30;
const RUNNING: u32 = 1 << 31;
const COUNT: u32 = OWN - 1;

/// One tile's word for one digit.
#[derive(Clone, Copy)]
pub(super) struct TileStatus {
    word: *mut u32,
    /// A launch leaves every word marked `RUNNING`. The next one turns the meaning of that bit
    /// round, and so finds the table empty without clearing it.
    inverted: u32,
    is_first: bool,
}

impl TileStatus {
    /// # Safety
    /// `table` is as [`Sweep`](super::Sweep) describes, and no other thread has this word.
    #[inline(always)]
    pub unsafe fn new(table: *mut u32, launch: u32, tile: u32, digit: usize) -> Self {
        // SAFETY: the caller's contract.
        let word = unsafe { global(table).add((WINDOW + tile as usize) * DIGITS + digit) };
        Self { word, inverted: launch % 2 * RUNNING, is_first: tile == 0 }
    }

    /// Tells later tiles this tile's count.
    #[inline(always)]
    pub fn publish(self, count: u32) {
        self.write(count | if self.is_first { RUNNING } else { OWN });
    }

    /// Waits for the count of all earlier tiles, and passes it on with this tile's added.
    #[inline(always)]
    pub fn resolve(self, count: u32) -> u32 {
        let (mut earlier, mut cursor, mut done) = (0, self.word, self.is_first);
        while !done {
            // SAFETY: the cursor never passes the first tile, and spare rows lie before that.
            let words: [u32; WINDOW] = core::array::from_fn(|back| unsafe {
                u32::load_relaxed(cursor.sub((back + 1) * DIGITS)) ^ self.inverted
            });
            // Words count up to the first that is missing, or that is a running count.
            let mut open = true;
            for word in words {
                open &= word >= OWN;
                if open {
                    earlier = word.wrapping_add(earlier);
                    cursor = cursor.wrapping_sub(DIGITS);
                    done = word >= RUNNING;
                }
                open &= word < RUNNING;
            }
        }
        let earlier = earlier & COUNT;
        self.write((earlier + count) | RUNNING);
        earlier
    }

    #[inline(always)]
    fn write(self, word: u32) {
        // SAFETY: the word is this thread's alone.
        unsafe { u32::store_relaxed(self.word, word ^ self.inverted) }
    }
}
