//! Binary erosion and dilation, and what is made of them.

use super::bits::Bits;
use super::{Footprint, Tensor};
use crate::algorithms::image::Dilation;
use crate::{Dtype, Engine, Error, Result};

/// After so many iterations, a further run of as many is made only if the last changed something.
const UNCHECKED: usize = 64;

/// A structuring element, and how it is applied. A [`Footprint`] alone is applied once, with nothing set outside.
#[derive(Clone, Debug)]
#[must_use]
pub struct Morphology<'a> {
    structure: Footprint,
    iterations: usize,
    outside: bool,
    mask: Option<Tensor<'a>>,
}

impl From<&Footprint> for Morphology<'_> {
    fn from(structure: &Footprint) -> Self {
        Self { structure: structure.clone(), iterations: 1, outside: false, mask: None }
    }
}

impl<'a> Morphology<'a> {
    /// Applies it so many times, or with `usize::MAX` until nothing changes. For more than 64, the
    /// [thread's engine](Engine::scope) computes the result at once, to see when it can stop.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    /// Whether the voxels outside the image are set.
    pub fn outside(self, outside: bool) -> Self {
        Self { outside, ..self }
    }

    /// Changes only the voxels where `mask`, which has the image's shape, is not zero.
    pub fn within(self, mask: &Tensor<'a>) -> Self {
        Self { mask: Some(mask.clone()), ..self }
    }

    /// Erodes for each of the steps that is true, and dilates for each other.
    fn apply(&self, image: &Tensor<'a>, erodes: &[bool]) -> Result<Tensor<'a>> {
        let laid = image.laid()?;
        if let Some(its) = self
            .mask
            .as_ref()
            .map(Tensor::laid)
            .transpose()?
            .filter(|it| it.shape() != laid.shape())
        {
            return Err(Error::Invalid(format!("the mask has the shape {:?}", its.shape())));
        }
        self.structure.check_axes(laid.axes())?;
        if laid.is_empty() {
            return Ok(image.cast(Dtype::Bool));
        }
        let (mut bits, mask) = (Bits::of(image)?, self.mask.as_ref().map(Bits::of).transpose()?);
        for &erodes in erodes {
            let structure = if erodes { &self.structure } else { &self.structure.mirrored() };
            let step =
                Dilation::new(bits.shape, structure.steps(laid.axes())?, erodes, self.outside);
            for iteration in 1..=self.iterations {
                let (earlier, next) = (bits.words.clone(), bits.then(step.clone())?.words);
                bits.words = mask
                    .as_ref()
                    .map_or(next.clone(), |mask| &earlier ^ (&earlier ^ &next) & &mask.words);
                if iteration % UNCHECKED == 0 && iteration < self.iterations {
                    let (engine, changes) = (Engine::current(), bits.words.ne(&earlier).any(..));
                    engine.evaluate(&[&bits.words, &changes])?;
                    if !engine.item::<bool>(&changes)? {
                        break;
                    }
                }
            }
        }
        bits.unpacked(laid.shape())
    }
}

/// Binary morphology, on up to three axes. An element is set if it is not zero, and a result is `bool`.
impl<'a> Tensor<'a> {
    /// Keeps the voxels at which every member of the structure is set.
    pub fn binary_erosion(&self, how: impl Into<Morphology<'a>>) -> Self {
        self.named("binary_erosion", &[], || how.into().apply(self, &[true]))
    }

    /// Sets every member of the structure round each voxel that is set.
    pub fn binary_dilation(&self, how: impl Into<Morphology<'a>>) -> Self {
        self.named("binary_dilation", &[], || how.into().apply(self, &[false]))
    }

    /// Erodes and then dilates, which removes what the structure does not fit into.
    pub fn binary_opening(&self, how: impl Into<Morphology<'a>>) -> Self {
        self.named("binary_opening", &[], || how.into().apply(self, &[true, false]))
    }

    /// Dilates and then erodes, which fills the gaps that the structure does not fit into.
    pub fn binary_closing(&self, how: impl Into<Morphology<'a>>) -> Self {
        self.named("binary_closing", &[], || how.into().apply(self, &[false, true]))
    }
}
