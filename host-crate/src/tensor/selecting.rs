//! Selections and runs, whose lengths depend on the data.

use kernels::select::Rule;
use smallvec::SmallVec;

use super::operand::side_by_side;
use super::{Operand, Shape, Tensor};
use crate::algorithms::select::Selection;
use crate::graph::AnyExpr;
use crate::{Combine, Dtype, Result};

/// Selections. Each reads the elements in row-major order, and takes -0 and +0 as equal. Its length stays
/// where it was computed until something needs it.
impl<'a> Tensor<'a> {
    /// The elements where the condition is other than zero. The two are broadcast to one shape.
    #[doc(alias = "compress")]
    pub fn filter(&self, condition: impl Into<Operand<'a>>) -> Self {
        let [kept] = counted(self.by_condition(Rule::Filter, condition.into()));
        kept
    }

    /// Those elements, and the others.
    pub fn partition(&self, condition: impl Into<Operand<'a>>) -> (Self, Self) {
        counted(self.by_condition(Rule::Partition, condition.into())).into()
    }

    /// The `i64` indices of the elements that are other than zero.
    #[doc(alias = "indices_where")]
    pub fn flatnonzero(&self) -> Self {
        let [indices] = counted(self.valid().and_then(|valid| {
            let mask = valid.row_major().cast(Dtype::Bool);
            let indices = AnyExpr::index(mask.len()).cast(Dtype::I64);
            AnyExpr::run(Selection(Rule::Filter), &[indices, mask], None, &[])
        }));
        indices
    }

    /// One element of each run of equal neighbours. All NaNs are equal.
    pub fn dedup(&self) -> Self {
        let elements = self.with_one_zero().0.map(|valid| valid.row_major());
        let [firsts] =
            counted(elements.and_then(|elements| {
                AnyExpr::run(Selection(Rule::Unique), &[elements], None, &[])
            }));
        firsts
    }

    /// The key of each run of equal neighbouring keys, and its elements combined.
    pub fn reduce_by_key(&self, keys: &Self, combine: Combine) -> (Self, Self) {
        let outputs = side_by_side([keys.with_one_zero().into(), self.into()]).and_then(
            |(_, [keys, values])| {
                let (runs, operands) = keys.runs(&values, combine)?;
                AnyExpr::run(runs, &operands, None, &[])
            },
        );
        counted(outputs).into()
    }

    /// The element and the `i64` length of each run of equal neighbours.
    pub fn run_lengths(&self) -> (Self, Self) {
        Self::scalar(1_i64).reduce_by_key(self, Combine::Sum)
    }

    fn by_condition(
        &self,
        rule: Rule,
        condition: Operand<'a>,
    ) -> Result<SmallVec<[AnyExpr<'a>; 2]>> {
        let (_, [values, condition]) = side_by_side([self.into(), condition])?;
        AnyExpr::run(Selection(rule), &[values, condition.cast(Dtype::Bool)], None, &[])
    }
}

/// The outputs of an algorithm, whose lengths depend on the data.
pub(super) fn counted<'a, const N: usize>(
    outputs: Result<impl AsRef<[AnyExpr<'a>]>>,
) -> [Tensor<'a>; N] {
    std::array::from_fn(|number| match &outputs {
        Ok(outputs) => Tensor::new(outputs.as_ref()[number].clone(), Shape::Counted),
        Err(error) => Tensor(Err(error.clone())),
    })
}
