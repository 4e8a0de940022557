//! The usual steps from a threshold to one solid part, and the samples whose surface is that part's.

use super::{Footprint, Tensor, one_for_each};
use crate::algorithms::image::Criteria;
use crate::tensor::{Index, Pad, Slice};
use crate::{Dtype, Error, Isosurface, Result};

/// What [`Tensor::cleaned`] does to a mask, in this order. The default is nothing.
///
/// What lies outside the image is background, and pieces are connected through faces.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Cleaning {
    /// Removes what a ball of this radius does not fit into.
    pub opening: f64,
    /// Fills the gaps that a ball of this radius does not fit into.
    pub closing: f64,
    /// Removes the pieces that touch the image's edge.
    pub clear_border: bool,
    /// Removes the pieces of fewer voxels.
    pub least_voxels: u64,
    /// Keeps only the largest piece, or the first of several.
    pub largest: bool,
    /// Fills the background that is not connected to the image's edge.
    pub fill_holes: bool,
}

/// Cleaning masks.
impl<'a> Tensor<'a> {
    /// A mask of up to three axes after some cleaning. Radii are in the unit of the voxels' `spacing`. An axis of
    /// length 1 does not count, so one slice is cleaned as a picture.
    pub fn cleaned(&self, cleaning: &Cleaning, spacing: &[f64]) -> Self {
        self.named("cleaned", &[], || {
            let laid = self.laid()?;
            one_for_each(laid.axes(), spacing, "a spacing")?;
            let (shape, spacing): (Vec<_>, Vec<_>) =
                laid.shape().iter().zip(spacing).filter(|(len, _)| **len != 1).unzip();
            let (opening, closing) = (
                Footprint::ball(cleaning.opening, &spacing)?,
                Footprint::ball(cleaning.closing, &spacing)?,
            );
            let mut mask = self.cast(Dtype::Bool).reshape(&shape);
            if opening.count() > 1 {
                mask = mask.binary_opening(&opening);
            }
            if closing.count() > 1 {
                // The dilation needs room, or the erosion would eat into whatever is near the edge.
                let margins: Vec<_> = closing.shape().iter().map(|len| [len / 2; 2]).collect();
                let inside = |(&[margin, _], len): (&[usize; 2], &usize)| {
                    Index::Slice(Slice {
                        start: Some(margin as i64),
                        stop: Some((margin + len) as i64),
                        step: 1,
                    })
                };
                let closed = mask.pad(&margins, Pad::Constant(0.into())).binary_closing(&closing);
                mask = closed.index(margins.iter().zip(&shape).map(inside).collect::<Vec<_>>());
            }
            let &Cleaning {
                clear_border: clears_border, least_voxels, largest: keeps_largest, ..
            } = cleaning;
            if (clears_border || least_voxels > 1 || keeps_largest) && !laid.is_empty() {
                mask = mask.kept(Criteria { clears_border, least_voxels, keeps_largest })?;
            }
            if cleaning.fill_holes {
                mask = mask.binary_fill_holes(&Footprint::connectivity(shape.len(), 1)?);
            }
            Ok(mask.reshape(laid.shape()))
        })
    }

    /// The surface of a `mask` of three axes, which was made from where these values reach `level`.
    ///
    /// Values that the mask puts on the other side of the level are reflected in it, and the rest stay. So each vertex
    /// between two of those is just where that of [`isosurface`](Self::isosurface) is.
    ///
    /// # Errors
    /// Either holds an error, or their shapes differ or have not three axes.
    pub fn isosurface_of_mask(&self, level: f64, mask: &Self) -> Result<Isosurface<'a>> {
        let (level, just_below) = match self.dtype()? {
            Dtype::F32 => (f64::from(level as f32), f64::from((level as f32).next_down())),
            Dtype::F64 => (level, level.next_down()),
            _ => return self.cast(Dtype::F64).isosurface_of_mask(level, mask),
        };
        if self.shape()? != mask.shape()? {
            return Err(Error::Invalid(format!(
                "a mask of {:?} does not fit values of {:?}",
                mask.shape()?,
                self.shape()?
            )));
        }
        let (reflected, is_inside) = (level + (level - self), self.ge(level));
        let moved = is_inside.select(reflected.fmin(just_below), reflected.fmax(level));
        Ok(is_inside
            .eq(mask.cast(Dtype::Bool))
            .select(self, moved)
            .isosurface(level)?
            .closed_by_least_of(self.valid()?.row_major()))
    }
}
