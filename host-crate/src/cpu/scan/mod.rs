//! Scans on the CPU, with the grouping that [`kernels::scan`] fixes.

mod relay;
mod tile;

use std::ops::Range;

use kernels::block::look_back::Grouping;
use kernels::scan::{Operator, OperatorKind, Order, stretch, tile};
use kernels::with_operator;
pub(super) use relay::Relay;
pub(super) use tile::Tile;

use super::{Crew, Evaluator, vectorized};
use crate::expr::Pass;
use crate::memory::{Array, host};
use crate::{Element, Result};

/// Scans the pass's result into `output`.
///
/// # Safety
/// `output` is a target's array on the host, of the result's size.
pub unsafe fn scan(
    crew: Crew<'_>,
    pass: &Pass<'_>,
    (operator, order): (OperatorKind, Order),
    exclusive: bool,
    output: &Array<'_>,
) -> Result<()> {
    let seed = operator.seed(order);
    // SAFETY: the caller's contract.
    with_operator!(operator, output.dtype.size(), O => unsafe {
        Scanner { order, exclusive }.run::<O>(crew, pass, Element::from_word(seed), output)
    })
}

/// Writes `items` to `output` from `index` on, as far as there is room.
///
/// # Safety
/// `output` is a target's array on the host, of elements like these, and nobody else has that part.
pub(super) unsafe fn write<T: Element>(output: &Array<'_>, index: usize, items: &[T]) {
    let range = index.min(output.len)..output.len.min(index + items.len());
    if !range.is_empty() {
        // SAFETY: the caller's contract.
        unsafe {
            output.scatter(range, items.as_ptr().cast(), output.bytes() >= host::STREAMING_BYTES)
        };
        host::end_streaming();
    }
}

#[derive(Clone, Copy)]
struct Scanner {
    order: Order,
    exclusive: bool,
}

impl Scanner {
    unsafe fn run<O: Operator>(
        self,
        crew: Crew<'_>,
        pass: &Pass<'_>,
        seed: O::Total,
        output: &Array<'_>,
    ) -> Result<()> {
        let worker = |relay: &Relay<O::Total>| {
            let mut evaluator = Evaluator::new(pass);
            let mut items = Vec::with_capacity(relay.longest_piece());
            while let Some(piece) = relay.take() {
                items.clear();
                evaluator.for_each_block(piece.clone(), |block| {
                    items.extend_from_slice(block.result(0))
                });
                vectorized(
                    #[inline(always)]
                    || match O::GROUPING {
                        Grouping::Any => self.scan_whole::<O>(relay, &piece, &mut items),
                        Grouping::InOrder => self.scan_by_tiles::<O>(relay, &piece, &mut items),
                    },
                );
                // SAFETY: the caller's contract, and the piece is this thread's.
                unsafe { write(output, piece.start, &items) };
            }
        };
        Relay::run(crew, pass.len, seed, worker).map(drop)
    }

    #[inline(always)]
    fn scan_whole<O: Operator>(
        self,
        relay: &Relay<O::Total>,
        piece: &Range<usize>,
        items: &mut [O::Item],
    ) {
        let total = self.total::<O>(items);
        self.scan_from::<O>(relay.pass(piece, |before| O::merge(before, total)), items);
    }

    #[inline(always)]
    fn scan_by_tiles<O: Operator>(
        self,
        relay: &Relay<O::Total>,
        piece: &Range<usize>,
        items: &mut [O::Item],
    ) {
        let (tile_len, stretch_len) = (tile(size_of::<O::Item>()), stretch(size_of::<O::Item>()));
        let mut tiles = Vec::new();
        for items in items.chunks(tile_len) {
            tiles.push(Tile::new(
                items.chunks(stretch_len).map(|items| self.total::<O>(items)),
                O::merge,
            ));
        }
        let totals = tiles.iter().map(|tile| tile.total);
        let mut before = relay.pass(piece, |before| totals.fold(before, O::merge));
        for (tile, items) in tiles.iter().zip(items.chunks_mut(tile_len)) {
            for (stretch, items) in items.chunks_mut(stretch_len).enumerate() {
                self.scan_from::<O>(tile.start(before, stretch, O::merge), items);
            }
            before = O::merge(before, tile.total);
        }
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
