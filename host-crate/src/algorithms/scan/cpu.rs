//! Scans on the CPU, with the grouping that [`kernels::scan`] fixes.

use std::ops::Range;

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
        cx.sweep(usize::MAX, &|chunks| {
            // SAFETY: the caller's contract.
            with_operator!(self.operator, self.dtype.size(), O => unsafe {
                self.work::<O>(chunks, cx.chain(), pass, output)
            });
            Ok(())
        })
    }

    unsafe fn work<O: Operator>(
        self,
        chunks: Chunks<'_>,
        chain: &CarryChain,
        pass: &Pass<'_>,
        output: &Array<'_>,
    ) -> Option<()> {
        let (mut evaluator, mut items) = (Evaluator::new(pass), Vec::new());
        for chunk in chunks {
            items.clear();
            items.reserve(chunk.len());
            evaluator
                .for_each_block(chunk.clone(), |block| items.extend_from_slice(block.result(0)));
            vectorized(
                #[inline(always)]
                || match O::GROUPING {
                    Grouping::Any => self.scan_whole::<O>(chain, &chunk, &mut items),
                    Grouping::InOrder => self.scan_by_tiles::<O>(chain, &chunk, &mut items),
                },
            )?;
            // SAFETY: the caller's contract, and the chunk is this worker's.
            unsafe { write(output, chunk.start, &items) };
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

    #[inline(always)]
    fn scan_whole<O: Operator>(
        self,
        chain: &CarryChain,
        chunk: &Range<usize>,
        items: &mut [O::Item],
    ) -> Option<()> {
        let total = self.total::<O>(items);
        self.scan_from::<O>(self.pass(chain, chunk, |before| O::merge(before, total))?, items);
        Some(())
    }

    #[inline(always)]
    fn scan_by_tiles<O: Operator>(
        self,
        chain: &CarryChain,
        chunk: &Range<usize>,
        items: &mut [O::Item],
    ) -> Option<()> {
        let (tile_len, stretch_len) = (tile(size_of::<O::Item>()), stretch(size_of::<O::Item>()));
        let mut tiles = Vec::new();
        for items in items.chunks(tile_len) {
            tiles.push(Tile::new(
                items.chunks(stretch_len).map(|items| self.total::<O>(items)),
                O::merge,
            ));
        }
        let totals = tiles.iter().map(|tile| tile.total);
        let mut before = self.pass(chain, chunk, |before| totals.fold(before, O::merge))?;
        for (tile, items) in tiles.iter().zip(items.chunks_mut(tile_len)) {
            for (stretch, items) in items.chunks_mut(stretch_len).enumerate() {
                self.scan_from::<O>(tile.start(before, stretch, O::merge), items);
            }
            before = O::merge(before, tile.total);
        }
        Some(())
    }

    #[inline(always)]
    fn total<O: Operator>(self, items: &[O::Item]) -> O::Total {
        items.iter().map(|&item| O::lift(item, self.order)).fold(O::Total::default(), O::merge)
    }

    #[inline(always)]
    fn scan_from<O: Operator>(self, mut total: O::Total, items: &mut [O::Item]) {
        for item in items {
            let before = total;
            total = O::merge(total, O::lift(*item, self.order));
            *item = O::lower(if self.exclusive { before } else { total }, self.order);
        }
    }
}
