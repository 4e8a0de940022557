//! Connected components, and distances to the background.

use kernels::image::components::Connectivity;

use super::bits::Bits;
use super::{Footprint, Layout, Morphology, Tensor, one_for_each, run};
use crate::algorithms::image::{ComponentOutput, Components, Criteria, Distance};
use crate::graph::AnyExpr;
use crate::{Dtype, Error, Result};

/// From so many voxels on, SciPy's labels have 64 bits.
const WIDE_LABELS: usize = i32::MAX as usize - 1;

/// What a structure connects on an image of so many axes, if it is symmetric and reaches one voxel at most.
fn connectivity(structure: &Footprint, axes: usize) -> Result<Option<Connectivity>> {
    let bit = |step: [isize; 3]| {
        step.iter()
            .all(|step| step.abs() <= 1)
            .then(|| 1_u32 << (13 + 9 * step[0] + 3 * step[1] + step[2]))
    };
    let bits: Option<u32> = structure.steps(axes)?.map(bit).sum();
    Ok(bits.filter(|&bits| bits.reverse_bits() >> 5 == bits).map(Connectivity))
}

/// Components and distances. An element is set if it is not zero.
impl<'a> Tensor<'a> {
    /// Numbers the connected components from 1, in the order of their first voxels, and counts them as an `i64`.
    ///
    /// The `structure` is symmetric and reaches one voxel, as a [`Footprint::connectivity`] does, along up to three
    /// axes. The labels are `i32`, or `i64` from 2^31 - 2 voxels on.
    pub fn label(&self, structure: &Footprint) -> (Self, Self) {
        let mut count = None;
        let labels = self.named("label", &[], || {
            let laid = self.laid()?;
            let connectivity = connectivity(structure, laid.axes())?.ok_or_else(|| {
                Error::Invalid(
                    "the structure must be symmetric, and reach one voxel at most".into(),
                )
            })?;
            let dtype = if laid.layout.len() < WIDE_LABELS { Dtype::I32 } else { Dtype::I64 };
            if laid.is_empty() {
                count = Some(Self::scalar(0_i64));
                return Ok(self.cast(dtype));
            }
            let Bits { words, shape } = Bits::of(self)?;
            let algorithm =
                Components { shape, connectivity, output: ComponentOutput::Labels(dtype) };
            let outputs = AnyExpr::run(algorithm, &[], Some(&words.valid()?.row_major()), &[])?;
            count = Some(Self::laid_out(outputs[1].clone(), Layout::row_major(&[])));
            Ok(Self::laid_out(outputs[0].clone(), Layout::row_major(laid.shape())))
        });
        (labels.clone(), count.unwrap_or(labels))
    }

    /// Also sets the background that cannot be reached from outside the image by the steps of `structure`.
    ///
    /// With a structure that [`label`](Self::label) takes, the time does not depend on the length of the way in. Any
    /// other is applied until nothing changes, by the [thread's engine](crate::Engine::scope).
    pub fn binary_fill_holes(&self, structure: &Footprint) -> Self {
        self.named("binary_fill_holes", &[], || {
            let (laid, background) = (self.laid()?, self.logical_not());
            let Some(connectivity) = connectivity(structure, laid.axes())?
                .filter(|it| it.0 & 1 << 13 != 0 && !laid.is_empty())
            else {
                let flood = Morphology::from(structure)
                    .iterations(usize::MAX)
                    .outside(true)
                    .within(&background);
                return Ok(self.zeros_like(Dtype::Bool).binary_dilation(flood).logical_not());
            };
            let (bits, output) = (
                Bits::of(self)?,
                ComponentOutput::Keep(Criteria { clears_border: true, ..Criteria::default() }),
            );
            let holes =
                bits.complement().then(Components { shape: bits.shape, connectivity, output })?;
            Bits { words: bits.words | holes.words, ..holes }.unpacked(laid.shape())
        })
    }

    /// The components, connected through faces, that meet some criteria.
    pub(super) fn kept(&self, criteria: Criteria) -> Result<Self> {
        let (laid, bits) = (self.laid()?, Bits::of(self)?);
        let connectivity = connectivity(&Footprint::connectivity(laid.axes(), 1)?, laid.axes())?;
        let components = Components {
            shape: bits.shape,
            connectivity: connectivity.expect("it is one"),
            output: ComponentOutput::Keep(criteria),
        };
        bits.then(components)?.unpacked(laid.shape())
    }

    /// The exact distance from each voxel to the nearest that is not set, as `f64`, along any number of axes. The voxels
    /// of each axis are `sampling` apart. If all are set, every distance is infinite.
    pub fn distance_transform_edt(&self, sampling: &[f64]) -> Self {
        self.named("distance_transform_edt", &[], || {
            let laid = self.laid()?;
            one_for_each(laid.axes(), sampling, "a sampling")?;
            if let Some(step) = sampling.iter().find(|step| !(1e-100..=1e100).contains(*step)) {
                return Err(Error::Invalid(format!(
                    "a sampling is from 1e-100 to 1e100, not {step}"
                )));
            }
            if laid.is_empty() {
                return Ok(self.cast(Dtype::F64));
            }
            let mut axes: Vec<_> =
                laid.shape().iter().copied().zip(sampling.iter().copied()).collect();
            axes.retain(|&(len, _)| len > 1);
            axes.resize(axes.len().max(1), (1, 1.0));
            let columns = axes[axes.len() - 1].0;
            let bits = Bits::shaped(self, [1, laid.layout.len() / columns, columns])?;
            run(Distance { axes }, &bits.words, laid.shape())
        })
    }
}
