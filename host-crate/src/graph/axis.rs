//! Reductions and scans along an axis, from lines and columns. Their order depends on the shape alone.

use kernels::axis::columns::Pieces;
use kernels::axis::lines::LONGEST;
use kernels::ops::Op;
use kernels::ops::monoid::MonoidKind;

use super::AnyExpr;
use crate::Result;
use crate::algorithms::axis::Columns;
use crate::program::{Axis, Combiner, Mapping};

/// An axis up to this long is reduced by arithmetic on its slices, which fuses with anything.
const UNROLLED: usize = 4;

/// Columns are cut into pieces until there are this many totals, which keeps a GPU busy, but a piece
/// keeps at least so many rows.
const TOTALS: usize = 1 << 20;
const LEAST_ROWS: usize = 32;

/// Narrower rows are put side by side, up to this width.
const WIDTH: usize = 512;

/// But only while that leaves no more than so many totals, which have to be stored where the
/// elements of a broadcast need not be.
const MOST_TOTALS: usize = 1 << 26;

/// The lengths of the axes before one, together; of that axis; and of those after it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Along {
    pub outer: usize,
    pub len: usize,
    pub inner: usize,
}

impl Along {
    /// How it is cut up if `abreast` rows are taken as one.
    fn pieces(self, abreast: usize) -> Pieces {
        let (rows, width) = (self.len.div_ceil(abreast), self.inner * abreast);
        let each = rows.div_ceil((TOTALS / self.outer / width).min(rows / LEAST_ROWS).max(1));
        Pieces {
            slab: self.len * self.inner,
            piece: each * width,
            width,
            count: rows.div_ceil(each),
        }
    }
}

impl AnyExpr<'_> {
    /// The totals along an axis, in the type of the monoid's. Integers are [cast](MonoidKind::item) first.
    pub(crate) fn fold_along(&self, kind: MonoidKind, along: Along) -> Result<Self> {
        let (combiner, Along { outer, len, inner }) = (Combiner::new(kind, self.dtype), along);
        let (items, identity) =
            (self.cast(combiner.item), Self::word(combiner.identity(), combiner.total()));
        if outer * len * inner == 0 {
            Ok(identity.fill(outer * inner))
        } else if len <= UNROLLED {
            let op = match kind {
                MonoidKind::Sum => Op::Add,
                MonoidKind::Product => Op::Mul,
                MonoidKind::Least => Op::Min,
                MonoidKind::Greatest => Op::Max,
            };
            let axes = [Axis::new(outer, (len * inner) as isize), Axis::new(inner, 1)];
            let slice =
                |number: usize| self.view(Mapping::new((number * inner) as isize, axes.clone()));
            let total = |number| slice(number).cast(combiner.item).cast(combiner.total());
            (1..len).try_fold(total(0), |sum, number| Self::apply(op, &[sum, total(number)]))
        } else if inner == 1 && len <= LONGEST {
            Ok(items.lines(combiner, len))
        } else {
            let width = WIDTH.min(1 << (MOST_TOTALS / outer).max(1).ilog2());
            let abreast = Some(width / inner.next_power_of_two())
                .filter(|&rows| rows >= 4 && len >= 16 * rows)
                .unwrap_or(1);
            let pieces = along.pieces(abreast);
            let totals =
                Self::run(Columns { combiner, pieces, is_running: false }, &[items], None, &[])?
                    .swap_remove(0);
            totals.fold_along(kind, Along { len: pieces.count * abreast, ..along })
        }
    }

    /// The running totals along an axis, in the type of the monoid's items.
    pub(crate) fn scan_along(&self, kind: MonoidKind, along: Along) -> Result<Self> {
        let combiner = Combiner::new(kind, self.dtype);
        let items = [self.cast(combiner.item)];
        if along.len <= 1 || along.outer * along.inner == 0 {
            return Ok(items[0].clone());
        }
        // Pieces cost a second pass, so columns that are nearly enough stay whole.
        let is_enough = along.outer * along.inner >= TOTALS / 16;
        let pieces =
            Along { outer: if is_enough { TOTALS } else { along.outer }, ..along }.pieces(1);
        let totals =
            || Self::run(Columns { combiner, pieces, is_running: false }, &items, None, &[]);
        let earlier = (pieces.count > 1)
            .then(|| totals()?[0].scan_along(kind, Along { len: pieces.count, ..along }));
        let earlier = earlier.transpose()?;
        Ok(Self::run(
            Columns { combiner, pieces, is_running: true },
            &items,
            earlier.as_ref(),
            &[],
        )?
        .swap_remove(0))
    }
}
