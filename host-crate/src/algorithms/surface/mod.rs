//! Marching cubes.

mod cpu;
mod gpu;
mod inside;
mod samples;
mod slab;

use kernels::surface::{Contour, Field, Inside, Lattice};
use smallvec::smallvec;

use super::{Access, Algorithm, Cost, Cpu, Gpu, Inputs, Kernels, Operands, Outputs};
use crate::memory::{Amount, Extent};
use crate::program::Program;
use crate::{DeviceInfo, Dtype, Element, Error, Result, with_dtype};

/// Extracts a surface from the samples in its table. Its outputs are the vertices' coordinates and
/// the triangles' corners.
///
/// A closed surface takes the sample of the lowest value as a parameter. Of floats it takes a
/// second: the same with [`some_inside`](Self::some_inside) in place of each NaN.
#[derive(Clone, Copy)]
pub struct MarchingCubes {
    dtype: Dtype,
    shape: [usize; 3],
    closed: bool,
    field: Field,
    /// The samples that are inside, unless the mesh is plainly empty.
    inside: Option<Inside>,
}

impl MarchingCubes {
    pub fn new(dtype: Dtype, shape: [usize; 3], closed: bool, field: Field) -> Self {
        let has_cells = shape.iter().all(|&len| len > usize::from(!closed));
        let inside =
            with_dtype!(dtype, T => inside::stored_range::<T>(&field)).filter(|_| has_cells);
        Self { dtype, shape, closed, field, inside }
    }

    /// The bits of a sample that would be inside, unless the mesh is plainly empty.
    pub fn some_inside(&self) -> Option<u64> {
        self.inside.map(|inside| inside.least)
    }

    fn contour(&self, parameters: &[u64]) -> Option<Contour> {
        let (Self { dtype, shape, closed, field, .. }, inside) = (*self, self.inside?);
        let border = match closed {
            true => with_dtype!(dtype, T => self.border::<T>(inside, parameters))?,
            false => f64::NAN,
        };
        let (lattice, field) = (Lattice::new(shape, closed), Field { border, ..field });
        Some(Contour { lattice, dtype, inside, field })
    }

    /// The value of the layer that closes a surface: the least that is outside, a number if there
    /// is one. With every sample inside there is none, and no surface.
    fn border<T: Element>(&self, inside: Inside, lowest: &[u64]) -> Option<f64> {
        let if_outside = |stored: T| (!inside.holds(stored)).then(|| self.field.value(stored));
        match T::from_word(lowest[0]) {
            least if least.is_nan() => if_outside(T::from_word(lowest[1])).or(Some(f64::NAN)),
            least => if_outside(least),
        }
    }
}

impl Algorithm for MarchingCubes {
    fn name(&self) -> &'static str {
        "surface"
    }

    fn access(&self) -> Access {
        Access::Halo
    }

    fn outputs(&self, inputs: &Inputs) -> Result<Outputs> {
        let ((dtype, len), shape) = (inputs.table(), self.shape);
        if dtype != self.dtype || shape.into_iter().try_fold(1, usize::checked_mul) != Some(len) {
            return Err(Error::Invalid(format!("{len} samples do not fill the shape {shape:?}")));
        }
        // A point of the closed lattice has three edges, and a cell of at most five triangles.
        let points =
            shape.into_iter().fold(1, |all: usize, len| all.saturating_mul(len.saturating_add(2)));
        let each = |most: usize| Extent::Appended(Amount::AtMost(points.saturating_mul(3 * most)));
        Ok(smallvec![(Dtype::F32, each(3)), (Dtype::U32, each(5))])
    }

    /// The mesh's size is not known beforehand. These figures are for one vertex to every forty
    /// samples, about as many as the bones in a CT scan have.
    fn cost(&self, inputs: &Inputs) -> Cost {
        let appended_bytes = inputs.table().1 as f64;
        Cost { cpu: 30.0, gpu: 30.0, launches: 5, appended_bytes, ..Cost::default() }
    }

    fn kernels(&self, _: &Inputs, _: &Program, _: Option<&DeviceInfo>) -> Kernels {
        slab::kernels().into_iter().collect()
    }

    unsafe fn cpu(&self, cx: &dyn Cpu, operands: &Operands<'_>) -> Result<()> {
        let Some(contour) = self.contour(&operands.parameters) else { return Ok(()) };
        cx.threads().timed(|| cpu::extract(cx, &contour, operands.table()))
    }

    unsafe fn gpu(&self, cx: &dyn Gpu, operands: &Operands<'_>) -> Result<()> {
        self.contour(&operands.parameters).map_or(Ok(()), |contour| gpu::extract(cx, &contour))
    }
}

/// Refuses more vertices than a triangle can name.
fn check_size(vertices: u64) -> Result<()> {
    u32::try_from(vertices).map(drop).map_err(|_| {
        Error::Invalid(format!(
            "the surface has more than {} vertices; crop or smooth the volume",
            u32::MAX
        ))
    })
}
