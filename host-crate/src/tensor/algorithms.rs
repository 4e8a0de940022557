//! Scans, selections, sorts and their kin, as nodes.

use kernels::select::Rule;
use smallvec::SmallVec;

use super::operand::{common_shape, terms};
use super::promotion::sum_of;
use super::{Axes, Operand, Shape, Tensor};
use crate::algorithms::Algorithm;
use crate::algorithms::indexing::Indexing;
use crate::algorithms::scan::Scanner;
use crate::algorithms::select::Selection;
use crate::algorithms::sort::Sort;
use crate::graph::AnyExpr;
use crate::{Bins, Combine, Dtype, Error, Isosurface, Order, Result, Scan, Side};

/// Algorithms. Each reads the elements in row-major order, and has the arithmetic before it fused in.
///
/// The length of a selection stays where it was computed until something needs it. Unlike
/// [`Engine`](crate::Engine)'s own algorithms, these take -0 and +0 as equal, as NumPy does.
impl<'a> Tensor<'a> {
    /// The running sum, in the type of a [`sum`](Self::sum).
    pub fn cumsum(&self, axes: impl Into<Axes>) -> Self {
        Self::attempt(|| {
            Ok(self.cast(sum_of(self.dtype()?)).scan(Scan::Inclusive(Combine::Sum), axes))
        })
    }

    /// The running sum, minimum or maximum, in the elements' own type.
    pub fn scan(&self, scan: Scan, axes: impl Into<Axes>) -> Self {
        self.along(axes.into())
            .for_each(|elements| first(Scanner::new(scan, elements.dtype())?, &[elements]))
    }

    /// The elements in ascending order, with NaNs last. Of the zeros, which are equal, -0 is first.
    pub fn sort(&self, axes: impl Into<Axes>) -> Self {
        self.sort_in(Order::Ascending, axes)
    }

    /// The same in either direction.
    pub fn sort_in(&self, order: Order, axes: impl Into<Axes>) -> Self {
        self.along(axes.into())
            .for_each(|keys| first(Sort::new(keys.dtype(), None, order), &[keys]))
    }

    /// The `i64` indices that would sort it. Equal elements stay in their order.
    pub fn argsort(&self, axes: impl Into<Axes>) -> Self {
        self.argsort_in(Order::Ascending, axes)
    }

    /// The same in either direction.
    pub fn argsort_in(&self, order: Order, axes: impl Into<Axes>) -> Self {
        let keys = self.along(axes.into()).with_one_zero();
        keys.for_each(|keys| {
            Ok(first(Sort::of_indices(keys.dtype(), order), &[keys])?.cast(Dtype::I64))
        })
    }

    /// The elements in the order of their keys. Those of equal keys stay in their order.
    pub fn sort_by_key(&self, keys: &Self, order: Order) -> Self {
        Self::attempt(|| {
            let (shape, [keys, values]) = side_by_side([keys.with_one_zero().into(), self.into()])?;
            let sort = Sort::new(keys.dtype(), Some(values.dtype()), order);
            Ok(Self::new(
                AnyExpr::run(sort, &[keys, values], None, &[])?.swap_remove(1),
                shape.flat(),
            ))
        })
    }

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
            let mask = valid.row_major()?.cast(Dtype::Bool);
            let indices = AnyExpr::index(mask.len()).cast(Dtype::I64);
            AnyExpr::run(Selection(Rule::Filter), &[indices, mask], None, &[])
        }));
        indices
    }

    /// One element of each run of equal neighbours. All NaNs are equal.
    pub fn dedup(&self) -> Self {
        let elements = self.with_one_zero().0.and_then(|valid| valid.row_major());
        let [firsts] =
            counted(elements.and_then(|elements| {
                AnyExpr::run(Selection(Rule::Unique), &[elements], None, &[])
            }));
        firsts
    }

    /// Each distinct element once, in ascending order.
    pub fn unique(&self) -> Self {
        self.sort(..).dedup()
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

    /// The elements at `indices`, in their shape. A negative index counts from the end, and one
    /// out of range is an error.
    #[doc(alias = "gather")]
    pub fn take(&self, indices: &Self) -> Self {
        self.look_up(Indexing::Gather, &self.positions(indices))
    }

    /// A tensor like this one, with `values` at `indices`. Where indices repeat, the last value stays.
    #[doc(alias = "scatter")]
    pub fn put(&self, indices: &Self, values: impl Into<Operand<'a>>) -> Self {
        Self::attempt(|| {
            let values = Self::apply(super::Ufunc::Cast(self.dtype()?), &[values.into()]);
            let (valid, (_, operands)) =
                (self.valid()?, side_by_side([self.positions(indices).into(), values.into()])?);
            let mut outputs =
                AnyExpr::run(Indexing::Scatter, &operands, Some(&valid.row_major()?), &[])?;
            Ok(Self::shaped(outputs.swap_remove(0), valid.shape.row_major()))
        })
    }

    /// For each of `values`, the `i64` index at which it could join these ascending elements.
    pub fn searchsorted(&self, values: impl Into<Operand<'a>>, side: Side) -> Self {
        Self::attempt(|| {
            let values = Self::from(values.into());
            let dtype = super::promote(self.dtype()?, values.dtype()?);
            Ok(self
                .cast(dtype)
                .look_up(Indexing::Search(side), &values.cast(dtype))
                .cast(Dtype::I64))
        })
    }

    /// The `i64` counts and the `f64` edges of [`Engine::histogram`](crate::Engine::histogram).
    pub fn histogram(&self, bins: Bins<'_>) -> (Self, Self) {
        match self.valid().and_then(|valid| valid.elements.get().as_array().histogram(bins)) {
            Ok([counts, edges]) => (Self::flat(counts.cast(Dtype::I64)), Self::flat(edges)),
            Err(error) => (Self(Err(error.clone())), Self(Err(error))),
        }
    }

    /// The surface at `level` of a tensor of three axes, whose indices are the coordinates.
    /// [`Engine::surface`](crate::Engine::surface) plans it together with the program behind it.
    ///
    /// # Errors
    /// It holds an error, or has another number of axes.
    pub fn isosurface(&self, level: f64) -> Result<Isosurface<'a>> {
        let &[i, j, k] = self.shape()? else {
            return Err(Error::Invalid(format!(
                "a surface needs three axes, not the shape {:?}",
                self.shape()?
            )));
        };
        Ok(Isosurface::new(self.valid()?.row_major()?, [k, j, i], level).reversed())
    }

    /// A surface's mesh, for a program to go on with: three `f32` coordinates for each vertex, and
    /// three `u32` corners for each triangle, each along one axis.
    pub fn mesh(surface: &Isosurface<'a>) -> (Self, Self) {
        counted(surface.mesh()).into()
    }

    /// The elements along `axes`, as a tensor of one axis.
    pub(super) fn along(&self, axes: Axes) -> Self {
        Self::attempt(|| axes.check_whole(self.valid()?.shape.axes()).map(|()| self.ravel()))
    }

    /// With +0 in place of -0.
    pub(super) fn with_one_zero(&self) -> Self {
        if self.dtype().is_ok_and(Dtype::is_float) { self + 0.0 } else { self.clone() }
    }

    /// The tensor of one axis that `algorithm` makes of this one.
    fn for_each(&self, algorithm: impl FnOnce(AnyExpr<'a>) -> Result<AnyExpr<'a>>) -> Self {
        Self::attempt(|| {
            let valid = self.valid()?;
            Ok(Self::new(algorithm(valid.row_major()?)?, valid.shape.flat()))
        })
    }

    fn by_condition(
        &self,
        rule: Rule,
        condition: Operand<'a>,
    ) -> Result<SmallVec<[AnyExpr<'a>; 2]>> {
        let (_, [values, condition]) = side_by_side([self.into(), condition])?;
        AnyExpr::run(Selection(rule), &[values, condition.cast(Dtype::Bool)], None, &[])
    }

    /// Indices into this tensor as `u64`, counted from its start.
    fn positions(&self, indices: &Self) -> Self {
        Self::attempt(|| match indices.dtype()? {
            dtype if dtype.is_float() || dtype == Dtype::Bool => {
                Err(Error::Invalid(format!("indices are integers, not {dtype}")))
            }
            dtype if dtype.is_signed() => {
                Ok(indices.lt(0).select(indices + self.size(), indices).cast(Dtype::U64))
            }
            _ => Ok(indices.cast(Dtype::U64)),
        })
    }

    /// What `indexing` finds in this tensor for each of `values`, in their shape.
    fn look_up(&self, indexing: Indexing, values: &Self) -> Self {
        Self::attempt(|| {
            let (table, values) = (self.valid()?.row_major()?, values.valid()?);
            let found =
                AnyExpr::run(indexing, &[values.elements.get().as_array()], Some(&table), &[])?
                    .swap_remove(0);
            Ok(Self::shaped(found, values.shape.clone()))
        })
    }
}

fn first<'a>(algorithm: impl Algorithm + 'static, values: &[AnyExpr<'a>]) -> Result<AnyExpr<'a>> {
    Ok(AnyExpr::run(algorithm, values, None, &[])?.swap_remove(0))
}

/// The shape to which two operands broadcast, and the elements of each in its row-major order. At
/// least one is an array.
fn side_by_side<'a>(operands: [Operand<'a>; 2]) -> Result<(Shape, [AnyExpr<'a>; 2])> {
    let shape = common_shape(&operands)?.row_major();
    let terms = terms(&operands, &shape)?;
    let [first, second] = [terms[0].elements()?, terms[1].elements()?];
    Ok((shape.clone(), [if shape.axes() == 0 { first.as_array() } else { first }, second]))
}

/// The outputs of an algorithm, whose lengths depend on the data.
fn counted<'a, const N: usize>(outputs: Result<impl AsRef<[AnyExpr<'a>]>>) -> [Tensor<'a>; N] {
    std::array::from_fn(|number| match &outputs {
        Ok(outputs) => Tensor::new(outputs.as_ref()[number].clone(), Shape::Counted),
        Err(error) => Tensor(Err(error.clone())),
    })
}
