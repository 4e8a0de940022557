//! Scans on the CPU, with the grouping that [`kernels::scan`] fixes.

use std::ops::Range;
use std::slice;

use kernels::block::look_back::Grouping;
use kernels::scan::{Operator, stretch, tile};
use kernels::with_operator;

use super::{Scanner, Tile};
use crate::algorithms::{Chunks, Cpu};
use crate::cpu::{Evaluator, vectorized};
use crate::memory::{Array, host};
use crate::parallel::{Carry, CarryChain};
use crate::program::Pass;
use crate::{Element, Result};

/// Writes `items` to `output` from `index` on, as far as there is room.
///
/// # Safety
/// `output` is on the host, may be written with elements like these, and nobody else has that part.
pub unsafe fn write<T: Element>(output: &Array<'_>, index: usize, items: &[T]) {
    let range = index.min(output.len)..output.len.min(index + items.len());
    if !range.is_empty() {
        // SAFETY: the caller's contract.
        unsafe {
            output.write_range(
                range,
                items.as_ptr().cast(),
                output.bytes() >= host::STREAMING_BYTES,
            )
        };
        host::end_streaming();
    }
}

impl Scanner {
    /// # Safety
    /// `output` is on the host, has the value's size and length, and may be written.
    pub(super) unsafe fn run_on_cpu(
        self,
        cx: &dyn Cpu,
        pass: &Pass<'_>,
        output: &Array<'_>,
    ) -> Result<()> {
        let is_alone = cx.threads().count == 1;
        cx.sweep(usize::MAX, &|chunks| {
            // SAFETY: the caller's contract.
            with_operator!(self.operator, self.dtype.size(), O => unsafe {
                self.work::<O>(chunks, cx.chain(), is_alone, pass, output)
            });
            Ok(())
        })
    }

    unsafe fn work<O: Operator>(
        self,
        chunks: Chunks<'_>,
        chain: &CarryChain,
        is_alone: bool,
        pass: &Pass<'_>,
        output: &Array<'_>,
    ) -> Option<()> {
        let plain = pass.program.plain_input(0).and_then(|input| pass.inputs[input].host_address());
        let direct = output.host_address().filter(|_| output.bytes() < host::STREAMING_BYTES);
        let (mut evaluator, mut buffer) = (Evaluator::new(pass), Vec::<O::Item>::new());
        for chunk in chunks {
            if plain.and(direct).is_none() {
                buffer.resize(chunk.len(), Default::default());
            }
            if plain.is_none() {
                evaluator.for_each_block(chunk.clone(), |block| {
                    buffer[block.range.start - chunk.start..][..block.range.len()]
                        .copy_from_slice(block.result(0));
                });
            }
            let spare = buffer.as_mut_ptr();
            let [from, to] = [plain, direct].map(|array| {
                array.map_or(spare, |first| first.cast::<O::Item>().wrapping_add(chunk.start))
            });
            // SAFETY: the caller's contract, and the chunk is this worker's. Both places hold it, and are the
            // same or do not overlap.
            unsafe {
                vectorized(
                    #[inline(always)]
                    || match O::GROUPING {
                        // No other thread waits for the total, so it needs no pass of its own.
                        Grouping::Any if is_alone || chunk.end == pass.len => {
                            let scan =
                                |before| self.scan_from::<O>(before, from, to, 0..chunk.len());
                            self.pass(chain, &chunk, scan).map(drop)
                        }
                        Grouping::Any => self.scan_whole::<O>(chain, &chunk, from, to),
                        Grouping::InOrder => self.scan_by_tiles::<O>(chain, &chunk, from, to),
                    },
                )?;
                if direct.is_none() {
                    write(output, chunk.start, &buffer);
                }
            }
        }
        Some(())
    }

    /// Waits for the total before `chunk`, hands on what `extend` makes of it, and returns it.
    #[inline(always)]
    fn pass<T: Element>(
        self,
        chain: &CarryChain,
        chunk: &Range<usize>,
        extend: impl FnOnce(T) -> T,
    ) -> Option<T> {
        let total = |carry| T::from_word(self.seed(chunk.start, carry));
        chain
            .pass(chunk, |carry| Carry { total: extend(total(carry)).to_word(), ..carry })
            .map(total)
    }

    /// # Safety
    /// The chunk's items may be read at `from`, and written at `to`, which may be the same place.
    #[inline(always)]
    unsafe fn scan_whole<O: Operator>(
        self,
        chain: &CarryChain,
        chunk: &Range<usize>,
        from: *const O::Item,
        to: *mut O::Item,
    ) -> Option<()> {
        // SAFETY: the caller's contract.
        unsafe {
            let total = self.total::<O>(slice::from_raw_parts(from, chunk.len()));
            let before = self.pass(chain, chunk, |before| O::merge(before, total))?;
            self.scan_from::<O>(before, from, to, 0..chunk.len());
        }
        Some(())
    }

    /// # Safety
    /// Likewise.
    #[inline(always)]
    unsafe fn scan_by_tiles<O: Operator>(
        self,
        chain: &CarryChain,
        chunk: &Range<usize>,
        from: *const O::Item,
        to: *mut O::Item,
    ) -> Option<()> {
        let (tile_len, stretch_len) = (tile(size_of::<O::Item>()), stretch(size_of::<O::Item>()));
        let mut tiles = Vec::new();
        // SAFETY: the caller's contract.
        for items in unsafe { slice::from_raw_parts(from, chunk.len()) }.chunks(tile_len) {
            tiles.push(Tile::new(
                items.chunks(stretch_len).map(|items| self.total::<O>(items)),
                O::merge,
            ));
        }
        let totals = tiles.iter().map(|tile| tile.total);
        let mut before = self.pass(chain, chunk, |before| totals.fold(before, O::merge))?;
        for (tile, first) in tiles.iter().zip((0..).step_by(tile_len)) {
            let starts = (first..chunk.len().min(first + tile_len)).step_by(stretch_len);
            for (stretch, start) in starts.enumerate() {
                let range = start..chunk.len().min(start + stretch_len);
                // SAFETY: the caller's contract.
                unsafe {
                    self.scan_from::<O>(tile.start(before, stretch, O::merge), from, to, range)
                };
            }
            before = O::merge(before, tile.total);
        }
        Some(())
    }

    #[inline(always)]
    fn total<O: Operator>(self, items: &[O::Item]) -> O::Total {
        items.iter().map(|&item| O::lift(item, self.order)).fold(O::Total::default(), O::merge)
    }

    /// Gives the total after the items in `range`.
    ///
    /// # Safety
    /// Likewise, for those.
    #[inline(always)]
    unsafe fn scan_from<O: Operator>(
        self,
        mut total: O::Total,
        from: *const O::Item,
        to: *mut O::Item,
        range: Range<usize>,
    ) -> O::Total {
        for index in range {
            let before = total;
            // SAFETY: the caller's contract.
            unsafe {
                total = O::merge(total, O::lift(from.add(index).read(), self.order));
                to.add(index)
                    .write(O::lower(if self.exclusive { before } else { total }, self.order));
            }
        }
        total
    }
}
