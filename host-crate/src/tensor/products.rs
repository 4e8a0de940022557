//! Products of vectors, matrices and tensors.

use super::layout::{Dims, broadcast};
use super::{Axes, Layout, Shape, Tensor, Valid, promote};
use crate::algorithms::matmul::Matmul;
use crate::graph::{AnyExpr, Statistic};
use crate::{Dtype, Error, Result, s};

/// Products, in the type in which their factors meet. Integers wrap.
impl Tensor<'_> {
    /// NumPy's `@`: the product of the last two axes, with the others broadcast. A vector is a row on the
    /// left and a column on the right, and the result loses that axis.
    ///
    /// Each element is one chain of `fma`s, in the order of the inner axis. A product that would leave
    /// most of a tile empty, as one with a vector does, is a [`sum`](Self::sum) of `f64` products instead.
    pub fn matmul(&self, other: &Self) -> Self {
        self.named("matmul", &[other], || {
            if self.ndim() == 0 || other.ndim() == 0 {
                return Err(Error::Invalid(
                    "each needs an axis; `*` multiplies by a number".into(),
                ));
            }
            let left = if self.ndim() == 1 { self.expand_dims(0) } else { self.clone() };
            let right = if other.ndim() == 1 { other.expand_dims(1) } else { other.clone() };
            let product = left.multiply_matrices(&right)?;
            let product = if self.ndim() == 1 { product.squeeze(-2) } else { product };
            Ok(if other.ndim() == 1 { product.squeeze(-1) } else { product })
        })
    }

    /// The sum of the products of two tensors of one axis.
    pub fn dot(&self, other: &Self) -> Self {
        self.named("dot", &[other], || {
            let differ = self.shape().is_ok_and(|own| other.shape().is_ok_and(|its| own != its));
            if self.ndim() != 1 || other.ndim() != 1 || differ {
                return Err(Error::Invalid(
                    "it takes two vectors of one length; `matmul` takes others".into(),
                ));
            }
            let dtype = promote(self.dtype()?, other.dtype()?);
            // Unlike the operands of `*`, neither is broadcast.
            let factor = |vector: &Self| {
                let wide = vector.cast(Statistic::Sum.dtype(dtype)).valid().map(Valid::row_major);
                wide.map(|elements| Self::new(elements, Shape::Counted))
            };
            Ok((factor(self)? * factor(other)?).sum(..).cast(dtype))
        })
    }

    /// The product of each element with each of the other's, as a matrix.
    pub fn outer(&self, other: &Self) -> Self {
        self.ravel().expand_dims(1) * other.ravel()
    }

    /// The sums of products over these axes and as many of the other's. The result has this tensor's
    /// other axes, and then that one's.
    pub fn tensordot(
        &self,
        other: &Self,
        own_axes: impl Into<Axes>,
        its_axes: impl Into<Axes>,
    ) -> Self {
        self.named("tensordot", &[other], || {
            // A tensor as a matrix with a column for each term, and the lengths of both kinds of axis.
            let matrix = |tensor: &Self, axes: Axes| {
                let laid = tensor.laid()?;
                let summed = axes.resolve(laid.axes())?;
                let others: Dims = (0..laid.axes()).filter(|axis| !summed.contains(axis)).collect();
                let lens = [&others, &summed]
                    .map(|axes| axes.iter().map(|&axis| laid.shape()[axis]).collect::<Dims>());
                let shape = lens.each_ref().map(|lens| lens.iter().product());
                Ok::<_, Error>((
                    laid.seen_as(laid.layout.permuted(&[&others[..], &summed].concat()))
                        .reshape(shape),
                    lens,
                ))
            };
            let ((left, [rows, terms]), (right, [columns, its_terms])) =
                (matrix(self, own_axes.into())?, matrix(other, its_axes.into())?);
            if terms != its_terms {
                return Err(Error::Invalid(format!(
                    "axes of {terms:?} cannot meet axes of {its_terms:?}"
                )));
            }
            Ok(left.multiply_matrices(&right.t())?.reshape([&rows[..], &columns].concat()))
        })
    }

    fn multiply_matrices(&self, other: &Self) -> Result<Self> {
        let (left, right, dtype) =
            (self.laid()?, other.laid()?, promote(self.dtype()?, other.dtype()?));
        let (Some((own, &[m, k])), Some((its, &[depth, n]))) =
            (left.shape().split_last_chunk(), right.shape().split_last_chunk())
        else {
            unreachable!("each has two axes")
        };
        let batch = match broadcast(own, its) {
            _ if k != depth => {
                return Err(Error::Invalid(format!("rows of {k} cannot meet columns of {depth}")));
            }
            None => {
                return Err(Error::Invalid("the axes before the matrices do not broadcast".into()));
            }
            Some(batch) => batch,
        };
        let whole = |last: [usize; 2]| [&batch[..], &last].concat();
        let result = Layout::checked(&whole([m, n]))?;
        // One matrix on the right makes all the rows on the left one matrix.
        let (count, rows) = match (batch.iter().product(), its.iter().product()) {
            (count, 1) => (1, count * m),
            (count, _) => (count, m),
        };
        if rows.min(n) <= 2 || rows * n <= 256 || k <= 4 || count == 0 {
            let [left, right] = [left, right]
                .map(|factor| factor.tensor().cast(dtype).cast(Statistic::Sum.dtype(dtype)));
            return Ok((left.index(s![Ellipsis, NewAxis])
                * right.index(s![Ellipsis, NewAxis, .., ..]))
            .sum(-2)
            .cast(dtype));
        }
        let working = match dtype.size() {
            _ if dtype.is_float() => dtype,
            8 => Dtype::U64,
            _ if dtype == Dtype::Bool && k > u32::MAX as usize => Dtype::U64,
            _ => Dtype::U32,
        };
        let right =
            if count == 1 { right.tensor() } else { right.tensor().broadcast_to(whole([k, n])) };
        let [a, b] = [left.tensor().broadcast_to(whole([m, k])), right]
            .map(|factor| factor.valid().map(|valid| valid.row_major().cast(dtype).cast(working)));
        let product =
            AnyExpr::run(Matmul { batch: count, sizes: [rows, k, n] }, &[a?], Some(&b?), &[])?;
        Ok(Self::laid_out(product[0].cast(dtype), result))
    }
}
