//! Where an element is in row-major order, found while the elements are read in the order in which they lie.

use super::Tensor;
use super::layout::Dims;
use crate::graph::Statistic;
use crate::{Dtype, Result};

/// Fewer elements stay in a cache, in whichever order they are read.
const LEAST_LEN: usize = 1 << 14;
/// Short axes are taken together, with a table of up to this many indices.
const MOST_IN_TABLE: usize = 1 << 12;

impl<'a> Tensor<'a> {
    /// Whether reading its elements in row-major order would jump about in memory.
    pub(super) fn is_permuted(&self) -> bool {
        let layout = self.valid().and_then(|valid| valid.shape.known());
        layout.is_ok_and(|layout| layout.len() >= LEAST_LEN && !layout.order().is_sorted())
    }

    /// The `i64` row-major index of the first element that passes a `test`, or -1. The test is given the
    /// elements in another shape.
    pub(super) fn first_that(&self, test: impl FnOnce(&Self) -> Self) -> Result<Self> {
        let laid = self.laid()?;
        let (shape, order, len) = (laid.shape(), laid.layout.order(), laid.layout.len());
        let dtype = if i32::try_from(len).is_ok() { Dtype::I32 } else { Dtype::I64 };
        let weight = |axis: usize| shape[axis + 1..].iter().product::<usize>();

        // An index is a sum with a term for each group of axes, the fastest first.
        let (mut lens, mut places, mut rest) = (Dims::new(), Self::zeros([], dtype), &order[..]);
        while let Some((&fastest, slower)) = rest.split_last() {
            let (mut group_len, mut others) = (shape[fastest], slower);
            while let [slower @ .., next] = others
                && group_len * shape[*next] <= MOST_IN_TABLE
            {
                (group_len, others) = (group_len * shape[*next], slower);
            }
            let term = if group_len > MOST_IN_TABLE {
                Self::arange(group_len).cast(dtype) * weight(fastest) as u64
            } else {
                let table = rest[others.len()..].iter().fold(vec![0], |table, &axis| {
                    let steps =
                        |first| (0..shape[axis]).map(move |step| first + step * weight(axis));
                    table.into_iter().flat_map(steps).collect()
                });
                match dtype {
                    Dtype::I32 => {
                        Self::from_vec(table.iter().map(|&it| it as i32).collect(), [group_len])
                    }
                    _ => Self::from_vec(table.iter().map(|&it| it as i64).collect(), [group_len]),
                }?
            };
            let mut alone = Dims::from_elem(1, lens.len());
            alone.insert(0, group_len);
            lens.insert(0, group_len);
            (places, rest) = (term.reshape(alone) + places, others);
        }
        let elements = Self::flat(laid.array(&order)).reshape(lens);
        let first = test(&elements).select(places, len as u64).min(..);
        Ok(first.lt(len as u64).select(&first, -1).cast(Dtype::I64))
    }

    /// The result of `ArgMin` or `ArgMax`. The zeros differ if `has_two_zeros`.
    pub(super) fn first_extreme(&self, statistic: Statistic, has_two_zeros: bool) -> Result<Self> {
        let extreme = &if statistic == Statistic::ArgMin { self.min(..) } else { self.max(..) };
        let is_float = self.dtype()?.is_float();
        self.first_that(|x| match (is_float, has_two_zeros) {
            (false, _) => x.eq(extreme),
            (true, false) => x.eq(extreme) | x.is_nan(),
            (true, true) => x.eq(extreme) & x.signbit().eq(extreme.signbit()) | x.is_nan(),
        })
    }
}
