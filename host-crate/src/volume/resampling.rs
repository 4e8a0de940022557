//! A volume on another grid.

use std::array::from_fn;

use super::geometry::determinant;
use super::{Affine, Geometry, Grid, Order, Voxels};
use crate::image::{Border, Interpolation};
use crate::vector::{Vector, cross, difference, dot, length, scaled};
use crate::{Error, Result, Tensor};

/// A part of a voxel that comes from rounding in headers.
const ROUNDING: f64 = 1e-5;

impl Grid {
    /// One frame with voxels of another size in millimetres, which covers the same space as nearly as whole voxels can. Its
    /// middle and its directions stay, as does any axis of length 1.
    ///
    /// # Errors
    /// It has no geometry, a spacing is not positive, or the result is too large to address.
    pub fn with_spacing(&self, spacing: [f64; 3]) -> Result<Self> {
        let (old, mut shape) = (self.placed()?, self.spatial_shape());
        let (mut steps, mut origin) = (old.steps, old.origin);
        for axis in 0..3 {
            let (len, ratio) = (shape[axis] as f64, spacing[axis] / old.spacing()[axis]);
            if !(ratio.is_finite() && ratio > 0.0) {
                return Err(Error::Invalid(format!(
                    "a spacing is a positive number, not {}",
                    spacing[axis]
                )));
            } else if len > 1.0 {
                shape[axis] = ((len / ratio).round() as usize).max(1);
                let to_origin = (len - 1.0 - (shape[axis] - 1) as f64 * ratio) / 2.0;
                origin = difference(origin, scaled(steps[axis], -to_origin));
                steps[axis] = scaled(steps[axis], ratio);
            }
        }
        let geometry =
            Geometry::from_ras(steps, origin).map(|geometry| geometry.named(old.anatomical));
        let geometry = geometry.ok_or_else(|| {
            Error::Invalid(format!("the spacing {spacing:?} gives voxels no volume"))
        })?;
        Ok(Self::new(&shape[..self.shape().len().min(3)], self.order())?.with_geometry(geometry))
    }

    /// Its voxels with the frames of `source`, one whole frame after another.
    ///
    /// # Errors
    /// It has no geometry, or the result is too large to address.
    pub fn with_frames_of(&self, source: &Self) -> Result<Self> {
        let (mut geometry, frames) =
            (self.placed()?.clone(), source.shape().get(3..).unwrap_or_default());
        let axes = if frames.is_empty() { self.shape().len().min(3) } else { 3 };
        let frame_step = source.geometry().and_then(|geometry| geometry.frame_step);
        if frame_step != geometry.frame_step {
            (geometry.frame_step, geometry.forms) = (frame_step, None);
        }
        Ok(Self::new(&[&self.spatial_shape()[..axes], frames].concat(), Order::Fortran)?
            .with_geometry(geometry))
    }

    fn placed(&self) -> Result<&Geometry> {
        self.geometry().ok_or_else(|| {
            Error::Invalid("it does not say where its voxels lie, or how large they are".into())
        })
    }

    /// An [image](super::Array::image) on this grid, at the voxels of one frame of `target`. They are matched by their places in
    /// the world.
    ///
    /// As in ITK, a place more than half a voxel outside the image gets 0. Integers are rounded to the nearest.
    pub fn resample<'a>(
        &self,
        image: &Tensor<'a>,
        target: &Self,
        interpolation: Interpolation,
    ) -> Tensor<'a> {
        Tensor::attempt(|| {
            let frame = Self::new(&target.spatial_shape(), target.order())?
                .with_geometry(target.placed()?.clone());
            let (own, theirs) = (self.placed().and(self.voxels())?, frame.voxels()?);
            if !(overlaps(&own, &theirs) && overlaps(&theirs, &own)) {
                let apart = length(difference(middle(&own), middle(&theirs)));
                return Err(Error::Invalid(format!(
                    "the grids do not meet: their middles are {apart:.1} mm apart"
                )));
            }
            let rows = between(&own, &theirs);
            let (matrix, offset) = (rows.map(|[a, b, c, _]| [a, b, c]), rows.map(|row| row[3]));
            Ok(image.affine_transform(
                matrix.as_flattened(),
                &offset,
                theirs.shape,
                interpolation,
                Border::HalfVoxel(0.0),
            ))
        })
    }
}

fn column(affine: &Affine, column: usize) -> Vector {
    from_fn(|row| affine[row][column])
}

fn middle(voxels: &Voxels) -> Vector {
    from_fn(|row| {
        dot(
            from_fn(|axis| voxels.affine[row][axis]),
            voxels.shape.map(|len| (len as f64 - 1.0) / 2.0),
        ) + voxels.affine[row][3]
    })
}

/// The rows of the map from the indices of `theirs` to those of `own`. What is a whole number but for rounding becomes one,
/// so that grids which share their voxels or their directions are seen to.
fn between(own: &Voxels, theirs: &Voxels) -> [[f64; 4]; 3] {
    let steps = from_fn(|axis| column(&own.affine, axis));
    from_fn(|row| {
        let inverse =
            scaled(cross(steps[(row + 1) % 3], steps[(row + 2) % 3]), 1.0 / determinant(steps));
        from_fn(|axis| {
            let (moved, times) = match theirs.shape.get(axis) {
                Some(&len) => (column(&theirs.affine, axis), len),
                None => (difference(column(&theirs.affine, 3), column(&own.affine, 3)), 1),
            };
            let factor = dot(inverse, moved);
            if (factor - factor.round()).abs() * (times as f64) < ROUNDING {
                factor.round()
            } else {
                factor
            }
        })
    })
}

/// Whether the box of `theirs` reaches that of `own` along each axis of that.
fn overlaps(own: &Voxels, theirs: &Voxels) -> bool {
    between(own, theirs).iter().zip(own.shape).all(|(&[a, b, c, shift], len)| {
        let lens = theirs.shape.map(|len| len as f64);
        let (middle, half) = (
            shift + dot([a, b, c], lens.map(|len| (len - 1.0) / 2.0)),
            dot([a, b, c].map(f64::abs), lens) / 2.0,
        );
        (middle - (len as f64 - 1.0) / 2.0).abs() < half + len as f64 / 2.0
    })
}
