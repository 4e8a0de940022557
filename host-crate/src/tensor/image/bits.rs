//! A mask with a bit for each voxel, on which morphology, components and distances work.

use kernels::image::mask::{WORD, low_bits};

use super::{Tensor, padded, run};
use crate::algorithms::Algorithm;
use crate::algorithms::image::Packing;
use crate::{Dtype, Result};

#[derive(Clone)]
pub(super) struct Bits<'a> {
    /// As [`kernels::image::mask`] lays them out.
    pub words: Tensor<'a>,
    pub shape: [usize; 3],
}

impl<'a> Bits<'a> {
    /// Whether each element is not zero, of an image that has some and up to three axes.
    pub fn of(image: &Tensor<'a>) -> Result<Self> {
        Self::shaped(image, padded(image.laid()?.shape(), 1)?)
    }

    /// The same, with its elements taken to have this shape.
    pub fn shaped(image: &Tensor<'a>, shape: [usize; 3]) -> Result<Self> {
        let words = shape[0] * shape[1] * shape[2].div_ceil(WORD);
        Ok(Self {
            words: run(Packing { shape, packs: true }, &image.cast(Dtype::Bool), &[words])?,
            shape,
        })
    }

    /// What an algorithm from masks to masks makes of it.
    pub fn then(&self, algorithm: impl Algorithm + 'static) -> Result<Self> {
        Ok(Self { words: run(algorithm, &self.words, self.words.shape()?)?, ..*self })
    }

    /// The other voxels.
    pub fn complement(&self) -> Self {
        let ([planes, rows, columns], pitch) = (self.shape, self.shape[2].div_ceil(WORD));
        let voxels = Tensor::arange(pitch)
            .eq(pitch as i64 - 1)
            .select(low_bits(columns - (pitch - 1) * WORD), Tensor::scalar(u64::MAX));
        Self { words: (self.words.reshape([planes * rows, pitch]) ^ voxels).ravel(), ..*self }
    }

    /// Its `bool`s, in a shape of as many.
    pub fn unpacked(&self, shape: &[usize]) -> Result<Tensor<'a>> {
        run(Packing { shape: self.shape, packs: false }, &self.words, shape)
    }
}
