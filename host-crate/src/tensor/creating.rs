//! Making tensors.

use super::indexing::coordinates;
use super::{AnyNumber, Laid, Layout, Shape, Tensor, Valid};
use crate::graph::{AnyExpr, Length};
use crate::memory::{Array, DeviceVec, Source};
use crate::{Dtype, Element, Error, Expr, Result};

/// Making tensors. A shape is row-major: its last axis is the fastest.
impl<'a> Tensor<'a> {
    /// Borrows an array, on the host or on the device.
    ///
    /// # Errors
    /// The elements do not fill the shape.
    pub fn from_slice<T: Element>(
        elements: impl Into<Source<'a, T>>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        Self::flat(AnyExpr::buffer(elements.into().array)).reshape(shape).checked()
    }

    /// Takes a vector over.
    ///
    /// # Errors
    /// The elements do not fill the shape.
    pub fn from_vec<T: Element>(elements: Vec<T>, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::flat(AnyExpr::buffer(Array::from_vec(elements))).reshape(shape).checked()
    }

    /// Takes an array on the device over, such as one that a kernel of your own has filled.
    ///
    /// # Errors
    /// The elements do not fill the shape.
    pub fn from_device_vec<T: Element>(
        elements: DeviceVec<T>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        Self::flat(AnyExpr::buffer(elements.into_array())).reshape(shape).checked()
    }

    /// A tensor with no axes. Unlike a plain number, it has a type of its own.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self::unevaluated(AnyExpr::scalar(value))
    }

    /// One value everywhere, which no memory holds.
    pub fn full<T: Element>(shape: impl AsRef<[usize]>, value: T) -> Self {
        Self::scalar(value).broadcast_to(shape)
    }

    /// Zeros, likewise.
    pub fn zeros(shape: impl AsRef<[usize]>, dtype: Dtype) -> Self {
        Self::scalar(false).cast(dtype).broadcast_to(shape)
    }

    /// Ones, likewise.
    pub fn ones(shape: impl AsRef<[usize]>, dtype: Dtype) -> Self {
        Self::scalar(true).cast(dtype).broadcast_to(shape)
    }

    /// Zeros of its shape, whose axes lie in the same order, so that the two are read and written in step.
    pub fn zeros_like(&self, dtype: Dtype) -> Self {
        Self::attempt(|| {
            let zero = Self::scalar(false).cast(dtype).laid()?;
            Ok(zero.seen_as(self.laid()?.layout.packed()))
        })
    }

    /// Ones on the diagonal that is `offset` above the main one, and zeros elsewhere.
    #[doc(alias = "identity")]
    pub fn eye(shape: [usize; 2], offset: isize, dtype: Dtype) -> Self {
        (coordinates(&shape, 1) - coordinates(&shape, 0)).eq(offset as i64).cast(dtype)
    }

    /// From `start` in steps of `step`, short of `stop`: `i64` if all three are integers, and else `f64`.
    pub fn arange_by(
        start: impl Into<AnyNumber>,
        stop: impl Into<AnyNumber>,
        step: impl Into<AnyNumber>,
    ) -> Self {
        use AnyNumber::{Float, Integer};
        let numbers @ [start, stop, step] = [start.into(), stop.into(), step.into()];
        let refusal = || {
            Self(Err(Error::Invalid(format!(
                "arange: there is no range from {start} to {stop} in steps of {step}"
            ))))
        };
        let (len, start, step) = match (numbers, numbers.map(AnyNumber::to_f64)) {
            (_, [.., 0.0]) => return refusal(),
            ([Integer(start), Integer(stop), Integer(_)], _)
                if i64::try_from(start).is_err() || !(-1 - (1 << 63)..=1 << 63).contains(&stop) =>
            {
                return refusal();
            }
            ([Integer(start), Integer(stop), Integer(step)], _) => {
                let span = if (stop > start) == (step > 0) { stop.abs_diff(start) } else { 0 };
                (
                    span.div_ceil(step.unsigned_abs()).try_into().unwrap_or(usize::MAX),
                    Integer(start),
                    Integer(step),
                )
            }
            (_, [start, stop, step]) if ((stop - start) / step).is_nan() => return refusal(),
            // NumPy repeats the step that the first addition really takes.
            (_, [start, stop, step]) => (
                ((stop - start) / step).ceil() as usize,
                Float(start),
                Float((start + step) - start),
            ),
        };
        match (start, step) {
            (Integer(0), Integer(1)) => Self::arange(len),
            _ => Self::arange(len) * step + start,
        }
    }

    /// `len` evenly spaced `f64`s, from exactly `start` to exactly `stop`.
    pub fn linspace(start: f64, stop: f64, len: usize) -> Self {
        let (places, last) = (Self::arange(len), len.saturating_sub(1).max(1));
        places.eq(last as u64).select(stop, &places * ((stop - start) / last as f64) + start)
    }

    /// Each vector along an axis of its own, and repeated along the others'. NumPy calls that `indexing="ij"`;
    /// its default exchanges the first two axes.
    ///
    /// # Errors
    /// One holds an error.
    pub fn meshgrid(vectors: &[&Self]) -> Result<Vec<Self>> {
        let vectors =
            vectors.iter().map(|vector| vector.ravel().laid()).collect::<Result<Vec<_>>>()?;
        let shape: Vec<_> = vectors.iter().map(|vector| vector.layout.len()).collect();
        let spread = |(axis, vector): (usize, &Laid<'a>)| {
            (axis + 1..shape.len())
                .fold(vector.tensor(), |vector, _| vector.expand_dims(-1))
                .broadcast_to(&shape)
                .checked()
        };
        vectors.iter().enumerate().map(spread).collect()
    }

    /// `0, 1, … len - 1` as `i64`, which no memory holds.
    pub fn arange(len: usize) -> Self {
        Self::attempt(|| {
            let indices = AnyExpr::index(Length::Known(len)).cast(Dtype::I64);
            Ok(Self::new(indices, Shape::Known(Layout::checked(&[len])?)))
        })
    }

    /// A flat tensor of an expression in which nothing has been evaluated.
    pub(super) fn unevaluated(value: AnyExpr<'a>) -> Self {
        let constant = value.as_word();
        Self(Self::flat(value).0.map(|valid| Valid { constant, ..valid }))
    }
}

/// A tensor of one axis, or of none if the expression holds only scalars.
impl<'a> From<AnyExpr<'a>> for Tensor<'a> {
    fn from(expr: AnyExpr<'a>) -> Self {
        Self::unevaluated(expr)
    }
}

/// Likewise.
impl<'a, T> From<Expr<'a, T>> for Tensor<'a> {
    fn from(expr: Expr<'a, T>) -> Self {
        AnyExpr::from(expr).into()
    }
}
