//! Reduces the columns of a stencil as if its rows had not been cut short.
//!
//! The rows of `v[:, 1:-1]` have gaps between them, so each element needs its coordinates, and no load is
//! aligned. With the gaps put back as padding, each view is a plain shift. Their totals are then dropped.

use kernels::axis::columns::Pieces;

use super::{AnyExpr, Kind, Node};
use crate::algorithms::axis::Columns;
use crate::program::{Axis, Combiner, Mapping};

/// Rows of `len` elements that lie `before` elements into longer ones of `stride`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Gaps {
    len: usize,
    before: usize,
    stride: usize,
}

impl Gaps {
    /// Those that most views behind a node's arithmetic have, so that most loads are aligned.
    pub fn behind(node: &Node, inner: usize) -> Option<Self> {
        const MOST_VISITS: usize = 64;
        let (mut unseen, mut found) = (vec![node], Vec::new());
        for _ in 0..MOST_VISITS {
            match unseen.pop().map(|node| (&node.kind, node.operands())) {
                Some((Kind::Apply(_), operands)) => {
                    unseen.extend(operands.iter().map(|operand| &**operand))
                }
                Some((Kind::View(mapping), _)) => found.extend(Self::of(mapping, inner)),
                Some(_) => {}
                None => break,
            }
        }
        found.iter().copied().max_by_key(|gaps| found.iter().filter(|&other| other == gaps).count())
    }

    /// Those of a view, if they are narrow and its rows divide `inner`.
    fn of(mapping: &Mapping, inner: usize) -> Option<Self> {
        let [.., rows, row] = mapping.axes() else { return None };
        let (len, stride) = (row.len, usize::try_from(rows.stride).ok()?);
        let is_narrow = row.stride == 1 && (len + 1..=len + len / 8).contains(&stride);
        let before = mapping.offset.checked_rem_euclid(stride as isize)? as usize;
        (is_narrow && !mapping.is_padded() && inner.is_multiple_of(len) && before + len <= stride)
            .then_some(Self { len, before, stride })
    }

    /// The totals of the columns of `items`, each of which has the same terms in the same order as without gaps.
    pub fn totals<'a>(
        self,
        items: &AnyExpr<'a>,
        combiner: Combiner,
        pieces: Pieces,
    ) -> AnyExpr<'a> {
        let Self { len, before, stride } = self;
        let rows = |array: &AnyExpr<'_>, row: usize, stride: usize| {
            Axis::new(array.len().most() / row, stride as isize)
        };
        let row = Axis { len: stride, stride: 1, valid: before..before + len };
        let padded = items.view(Mapping::new(-(before as isize), [rows(items, len, len), row]));
        let [slab, piece, width] =
            [pieces.slab, pieces.piece, pieces.width].map(|all| all / len * stride);
        let totals = padded.columns(Columns {
            combiner,
            pieces: Pieces { slab, piece, width, ..pieces },
            is_running: false,
        });
        totals
            .view(Mapping::new(before as isize, [rows(&totals, stride, stride), Axis::new(len, 1)]))
    }
}
