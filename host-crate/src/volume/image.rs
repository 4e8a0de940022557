//! A volume as a tensor, for the operations of [`image`](crate::image).

use super::{Affine, Array, Geometry, Grid, Order};
use crate::image::Border;
use crate::{Dtype, Error, Result, Tensor};

const INDICES_AS_LPS: Affine =
    [[-1.0, 0.0, 0.0, 0.0], [0.0, -1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];

/// The three axes of one frame, in the order in which they lie in memory: the last varies fastest.
///
/// Missing axes have length 1. A grid with no geometry has voxels of 1 mm in LPS.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Voxels {
    /// The length of each.
    pub shape: [usize; 3],
    /// Millimetres between neighbours along each.
    pub spacing: [f64; 3],
    /// The map from their indices to RAS millimetres.
    pub affine: Affine,
}

impl Grid {
    /// Its axes as those of [`Array::image`].
    ///
    /// # Errors
    /// It has several [frames](Array::frame).
    pub fn voxels(&self) -> Result<Voxels> {
        if let frames @ (0 | 2..) = self.frames() {
            return Err(Error::Invalid(format!("an image is one frame, not {frames}")));
        }
        let mut voxels = Voxels {
            shape: self.spatial_shape(),
            spacing: self.geometry().map_or([1.0; 3], Geometry::spacing),
            affine: self.geometry().map_or(INDICES_AS_LPS, Geometry::affine),
        };
        if self.order() == Order::Fortran {
            voxels.shape.reverse();
            voxels.spacing.reverse();
            voxels.affine.iter_mut().for_each(|row| row.swap(0, 2));
        }
        Ok(voxels)
    }
}

impl Array {
    /// Its values as a tensor with the axes of its [`Voxels`], which moves none of them. A result of that shape
    /// is in the grid's order.
    ///
    /// ```
    /// use breakeven::volume::{Array, Grid, Order};
    ///
    /// let scan = Array::new(Grid::new(&[3, 2], Order::Fortran)?, vec![0_u8; 6])?;
    /// assert_eq!(scan.image().shape()?, [1, 2, 3]);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    pub fn image(&self) -> Tensor<'_> {
        Tensor::attempt(|| Ok(Tensor::from(self.values()).reshape(self.grid().voxels()?.shape)))
    }

    /// That image as floats, [blurred](Voxels::blur) by so many millimetres, which may be 0. They are `f32`, unless that
    /// cannot hold every stored number. A NaN stays where it is, and its neighbours are blurred among themselves.
    pub fn blurred(&self, millimetres: f64) -> Tensor<'_> {
        Tensor::attempt(|| {
            let (voxels, stored) = (self.grid().voxels()?, self.stored_dtype());
            let dtype =
                if stored == Dtype::F32 || stored.size() <= 2 { Dtype::F32 } else { Dtype::F64 };
            let image =
                if self.scale().is_some() { self.image().cast(dtype) } else { self.image() };
            let blur = |image| voxels.blur(&image, millimetres, dtype);
            if !stored.is_float() || millimetres == 0.0 {
                return Ok(blur(image));
            }
            let is_nan = image.is_nan();
            Ok(is_nan.select(&image, blur(is_nan.select(0, &image)) / blur(!&is_nan)))
        })
    }
}

impl Voxels {
    /// An image on some or all of them, blurred by a Gaussian whose standard deviation is so many millimetres. It is
    /// reflected in its edges.
    pub fn blur<'a>(&self, image: &Tensor<'a>, millimetres: f64, dtype: Dtype) -> Tensor<'a> {
        let sigmas = [0, 1, 2]
            .map(|axis| if self.shape[axis] > 1 { millimetres / self.spacing[axis] } else { 0.0 });
        image.gaussian_filter(&sigmas, Border::Reflect.to(dtype))
    }
}
