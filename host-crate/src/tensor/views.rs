//! Other ways to look at the same elements.

use super::layout::Dims;
use super::{Axes, Layout, Tensor};
use crate::{Error, Result};

/// Views. None copies: each is pushed down to the loads of whatever uses it. [`index`](Self::index)
/// makes slices.
impl Tensor<'_> {
    /// The same elements, in row-major order, in another shape.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Self {
        self.named("reshape", &[], || {
            let (laid, layout) = (self.laid()?, Layout::checked(shape.as_ref())?);
            if laid.layout.len() != layout.len() {
                return Err(Error::Invalid(format!(
                    "{} elements do not fill the shape {:?}",
                    laid.layout.len(),
                    layout.shape()
                )));
            }
            Ok(match laid.layout.reshaped(layout.shape()) {
                Some(layout) => laid.seen_as(layout),
                None => Self::laid_out(laid.tensor().valid()?.row_major(), layout),
            })
        })
    }

    /// The same elements, in row-major order, along one axis.
    #[doc(alias = "flatten")]
    pub fn ravel(&self) -> Self {
        self.shape().map_or_else(|_| self.clone(), |shape| self.reshape([shape.iter().product()]))
    }

    /// The same values, which lie in row-major order once they are computed.
    #[doc(alias = "ascontiguousarray")]
    pub fn contiguous(&self) -> Self {
        Self::attempt(|| {
            let valid = self.valid()?;
            Ok(if self.ndim() == 0 {
                self.clone()
            } else {
                Self::new(valid.row_major(), valid.shape.row_major())
            })
        })
    }

    /// With the axes reversed.
    pub fn t(&self) -> Self {
        if self.ndim() < 2 {
            return self.clone();
        }
        self.transpose(&(0..self.ndim()).rev().collect::<Dims>()[..])
    }

    /// With its axes in this order.
    #[doc(alias = "permute_dims")]
    pub fn transpose(&self, order: impl Into<Axes>) -> Self {
        self.view("transpose", |layout| match order.into().resolve(layout.shape().len())? {
            order if order.len() == layout.shape().len() => Ok(layout.permuted(&order)),
            order => Err(Error::Invalid(format!("the order {order:?} leaves out an axis"))),
        })
    }

    /// With two axes exchanged.
    pub fn swapaxes(&self, first: impl Into<Axes>, second: impl Into<Axes>) -> Self {
        self.view("swapaxes", |layout| {
            let mut order: Dims = (0..self.ndim()).collect();
            order.swap(first.into().one(self.ndim())?, second.into().one(self.ndim())?);
            Ok(layout.permuted(&order))
        })
    }

    /// With one axis moved to another place, and the rest in their order.
    pub fn moveaxis(&self, from: impl Into<Axes>, to: impl Into<Axes>) -> Self {
        self.view("moveaxis", |layout| {
            let mut order: Dims = (0..self.ndim()).collect();
            let moved = order.remove(from.into().one(self.ndim())?);
            order.insert(to.into().one(self.ndim())?, moved);
            Ok(layout.permuted(&order))
        })
    }

    /// With these axes running the other way.
    pub fn flip(&self, axes: impl Into<Axes>) -> Self {
        self.view("flip", |layout| {
            Ok(axes.into().resolve(self.ndim())?.into_iter().fold(layout, Layout::flipped))
        })
    }

    /// Without these axes, each of length 1. `..` takes all that have that length.
    pub fn squeeze(&self, axes: impl Into<Axes>) -> Self {
        self.view("squeeze", |layout| {
            let (axes, is_long) = (axes.into(), |axis: &usize| layout.shape()[*axis] != 1);
            let named = axes.resolve(self.ndim())?;
            if let Some(axis) = named.iter().copied().find(is_long).filter(|_| !axes.is_all()) {
                return Err(Error::Invalid(format!("the length of axis {axis} is not 1")));
            }
            Ok(layout.permuted(
                &(0..self.ndim())
                    .filter(|axis| is_long(axis) || !named.contains(axis))
                    .collect::<Dims>(),
            ))
        })
    }

    /// With an axis of length 1 at this place of the result.
    #[doc(alias = "unsqueeze", alias = "newaxis")]
    pub fn expand_dims(&self, axis: impl Into<Axes>) -> Self {
        self.view(
            "expand_dims",
            |layout| Ok(layout.with_axis(axis.into().one(self.ndim() + 1)?, 1)),
        )
    }

    /// The same elements, repeated along new axes and those of length 1.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Self {
        let refusal = || Error::Invalid(format!("it does not broadcast to {:?}", shape.as_ref()));
        self.view("broadcast_to", |layout| layout.broadcast_to(shape.as_ref()).ok_or_else(refusal))
    }

    /// The elements whose index along the second of two axes is `offset` more than along the first.
    /// They make the last axis of the result.
    pub fn diagonal(&self, offset: isize, axes: impl Into<Axes>) -> Self {
        self.view("diagonal", |layout| {
            let [first, second] = axes.into().resolve(self.ndim())?[..] else {
                return Err(Error::Invalid("it takes two axes".into()));
            };
            let [down, across] = [offset.min(0), offset.max(0)].map(isize::unsigned_abs);
            let len = layout.shape()[first]
                .saturating_sub(down)
                .min(layout.shape()[second].saturating_sub(across));
            let square = layout.sliced(first, down, len, 1).sliced(second, across, len, 1);
            let others =
                square.axes().enumerate().filter(|(axis, _)| ![first, second].contains(axis));
            let diagonal = (len, square.strides()[first] + square.strides()[second]);
            Ok(Layout::strided(square.offset(), others.map(|(_, axis)| axis).chain([diagonal])))
        })
    }

    pub(super) fn view(
        &self,
        operation: &str,
        change: impl FnOnce(Layout) -> Result<Layout>,
    ) -> Self {
        self.named(operation, &[], || {
            let laid = self.laid()?;
            let layout = change(laid.layout.clone())?;
            Layout::checked(layout.shape()).map(|_| laid.seen_as(layout))
        })
    }
}
