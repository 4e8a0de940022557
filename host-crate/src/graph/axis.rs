//! Reductions and scans along an axis, from lines and columns. Their order depends on the shape alone.

use kernels::axis::columns::Pieces;
use kernels::axis::lines::LONGEST;
use kernels::ops::Op;
use kernels::ops::monoid::MonoidKind;

use super::gaps::Gaps;
use super::{AnyExpr, Kind, Length, Node};
use crate::Result;
use crate::algorithms::axis::{Columns, NarrowScan};
use crate::program::{Axis, Callee, Combiner, Mapping};

/// An axis up to this long is reduced by arithmetic on its slices, which fuses with anything.
const UNROLLED: usize = 4;

/// So is a line up to this long, of which there are many, if it is made of broadcasts.
const UNROLLED_PAIRS: usize = 16;
const MANY: usize = 1 << 14;

/// Each of up to [`UNROLLED`] columns is a line of its own, if it has at least so many rows. Its views then
/// have a long fastest axis, and what the columns have in common is computed once.
const LONG_COLUMN: usize = 64;

/// Columns are cut into pieces until there are this many totals, which keeps a GPU busy, but a piece
/// keeps at least so many rows.
const TOTALS: usize = 1 << 20;
const LEAST_ROWS: usize = 32;

/// Narrower rows are put side by side, up to this width.
const WIDTH: usize = 512;

/// But only while that leaves no more than so many totals, which have to be stored where the
/// elements of a broadcast need not be.
const MOST_TOTALS: usize = 1 << 26;

/// Each round of pieces is a launch in which a few threads wait for one load after another. So once a round
/// on so many elements has left so few totals, each column's are a line.
const LARGE: usize = 1 << 18;
const FEW_TOTALS: usize = 1 << 16;

/// The lengths of the axes before one, together; of that axis; and of those after it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Along {
    pub outer: usize,
    pub len: usize,
    pub inner: usize,
}

enum Method {
    InTurn,
    Lines,
    Columns,
}

impl Along {
    fn method(self) -> Method {
        match (self.len, self.inner) {
            (..=UNROLLED, _) => Method::InTurn,
            (..=LONGEST, 1) | (LONG_COLUMN..=LONGEST, ..=UNROLLED) => Method::Lines,
            _ => Method::Columns,
        }
    }

    /// Whether a reduction has to read its elements again for each total that depends on another.
    pub fn is_read_again(self) -> bool {
        matches!(self.method(), Method::Columns)
    }

    /// Whether it is reduced as lines.
    pub fn is_lines(self) -> bool {
        matches!(self.method(), Method::Lines)
    }

    /// How its columns are cut up, and what that leaves to reduce.
    fn round(self) -> (Pieces, Self) {
        let width = WIDTH.min(1 << (MOST_TOTALS / self.outer).max(1).ilog2());
        let abreast = Some(width / self.inner.next_power_of_two())
            .filter(|&rows| rows >= 4 && self.len >= 16 * rows)
            .unwrap_or(1);
        let pieces = self.pieces(abreast);
        (pieces, Self { len: pieces.count * abreast, ..self })
    }

    /// The pieces of each round, if it is reduced by columns alone.
    pub fn rounds(mut self) -> Option<Vec<Pieces>> {
        let is_small = self.outer * self.len * self.inner < LARGE;
        (is_small && self.len.min(self.inner) > UNROLLED).then_some(())?;
        // A last few totals are added in turn, as the rows of one piece are.
        let mut rounds = Vec::new();
        while self.len > 1 {
            let (pieces, rest) = self.round();
            rounds.push(pieces);
            self = rest;
        }
        Some(rounds)
    }

    /// Whether the totals of a large reduction's pieces are few enough to be taken as lines.
    fn is_last_round(self) -> bool {
        (UNROLLED + 1..=LONGEST).contains(&self.len)
            && self.outer * self.len * self.inner <= FEW_TOTALS
    }

    /// The elements with the axis last.
    fn transposed(self) -> Mapping {
        let Self { outer, len, inner } = self;
        Mapping::new(
            0,
            [
                Axis::new(outer, (len * inner) as isize),
                Axis::new(inner, 1),
                Axis::new(len, inner as isize),
            ],
        )
    }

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
            return Ok(identity.fill(outer * inner));
        }
        if let Some(radicand) = self.radicand(kind) {
            return Self::apply(Op::Sqrt, &[radicand.fold_along(kind, along)?]);
        }
        let merge = |a, b| Self::apply(op(kind), &[a, b]);
        let slice = |number: usize| {
            let axes = [Axis::new(outer, (len * inner) as isize), Axis::new(inner, 1)];
            let slice = self.view(Mapping::new((number * inner) as isize, axes));
            slice.cast(combiner.item).cast(combiner.total())
        };
        match along.method() {
            Method::InTurn => (1..len).map(slice).try_fold(slice(0), merge),
            // The same order as a line's, but it fuses with what follows, and each thread has whole totals.
            Method::Lines
                if inner == 1
                    && len <= UNROLLED_PAIRS
                    && outer >= MANY
                    && is_broadcast(self.node(), 8) =>
            {
                let mut totals: Vec<_> = (0..len).map(slice).collect();
                while totals.len() > 1 {
                    let pairs = totals
                        .chunks(2)
                        .map(|pair| pair[1..].iter().cloned().try_fold(pair[0].clone(), merge));
                    totals = pairs.collect::<Result<_>>()?;
                }
                merge(totals.swap_remove(0), identity)
            }
            Method::Lines => {
                let totals = |column: usize| {
                    items
                        .view(Mapping::new(
                            column as isize,
                            [Axis::new(outer * len, inner as isize)],
                        ))
                        .lines(combiner, len)
                };
                let place = |column| {
                    [Axis::new(outer, 1), Axis { len: inner, stride: 0, valid: column..column + 1 }]
                };
                let spread = Mapping::new(0, [Axis::new(outer, 1), Axis::new(inner, 0)]);
                (1..inner).try_fold(totals(0).view(spread.clone()), |others, column| {
                    let is_its = Self::valid(&Mapping::new(0, place(column)));
                    Self::apply(Op::Select, &[is_its, totals(column).view(spread.clone()), others])
                })
            }
            Method::Columns => {
                let (pieces, rest) = along.round();
                let totals = match (pieces.width == inner)
                    .then(|| Gaps::behind(self.node(), inner))
                    .flatten()
                {
                    Some(gaps) => gaps.totals(&items, combiner, pieces),
                    None => items.columns(Columns { combiner, pieces, is_running: false }),
                };
                match outer * len * inner >= LARGE && rest.is_last_round() {
                    true => Ok(totals
                        .view(rest.transposed())
                        .lines(Combiner::new(kind, totals.dtype), rest.len)),
                    false => totals.fold_along(kind, rest),
                }
            }
        }
    }

    /// What it is the square root of, if its extreme of this kind is the root of that one's. The root is
    /// correctly rounded, so the bits are the same, and only a negative operand could be overlooked.
    fn radicand(&self, kind: MonoidKind) -> Option<Self> {
        let (Kind::Apply(Callee::Builtin(Op::Sqrt, dtype)), [node]) =
            (&self.node.kind, self.node.operands())
        else {
            return None;
        };
        let commutes = kind == MonoidKind::Least
            || kind == MonoidKind::Greatest && is_never_negative(node, 12);
        (commutes && *dtype == self.dtype && self.node.cache().get().is_none())
            .then(|| Self { node: node.clone(), ..self.clone() })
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
        let pass = |is_running, earlier: Option<&Self>| {
            let columns = Columns { combiner, pieces, is_running };
            let outputs = match pieces.width {
                ..=NarrowScan::WIDEST => Self::run(NarrowScan(columns), &items, earlier, &[]),
                _ if is_running => Self::run(columns, &items, earlier, &[]),
                _ => return Ok(items[0].columns(columns)),
            };
            outputs.map(|mut outputs| outputs.swap_remove(0))
        };
        let earlier = (pieces.count > 1)
            .then(|| pass(false, None)?.scan_along(kind, Along { len: pieces.count, ..along }));
        pass(true, earlier.transpose()?.as_ref())
    }
}

fn op(kind: MonoidKind) -> Op {
    match kind {
        MonoidKind::Sum => Op::Add,
        MonoidKind::Product => Op::Mul,
        MonoidKind::Least => Op::Min,
        MonoidKind::Greatest => Op::Max,
    }
}

/// Whether a node is at most `depth` steps of arithmetic on views that each repeat their elements many times.
fn is_broadcast(node: &Node, depth: u32) -> bool {
    match &node.kind {
        _ if node.len == Length::Single => true,
        Kind::View(mapping) => mapping.len() / 8 >= node.operands()[0].len.most(),
        Kind::Apply(_) if depth > 0 => {
            node.operands().iter().all(|operand| is_broadcast(operand, depth - 1))
        }
        _ => false,
    }
}

/// Whether floats are sums of squares, as far as `depth` steps tell.
fn is_never_negative(node: &Node, depth: u32) -> bool {
    let operands = node.operands();
    match node.kind {
        _ if !node.dtype.is_float() => false,
        Kind::Apply(Callee::Builtin(Op::Mul, _)) => {
            std::sync::Arc::ptr_eq(&operands[0], &operands[1])
        }
        Kind::Apply(Callee::Builtin(Op::Add, _) | Callee::Cast { .. })
        | Kind::View(_)
        | Kind::Lines(..) => {
            depth > 0 && operands.iter().all(|operand| is_never_negative(operand, depth - 1))
        }
        _ => false,
    }
}
