//! Marching cubes.

mod inside;
mod isosurface;
#[cfg(feature = "files")]
mod volume;

use kernels::surface::{Contour, Field, Inside, Lattice};

pub use self::isosurface::Isosurface;
use super::{Engine, Site};
use crate::expr::Pass;
use crate::mesh::Mesh;
use crate::plan::Work;
use crate::profile::Phase;
use crate::record;
use crate::{Element, Expr, Placement, Result, cpu, gpu, input, with_dtype};

impl Engine {
    /// Extracts a surface by marching cubes. The mesh has the same bits on every placement.
    ///
    /// It has one vertex on each edge between a sample at or above the level and one that is not,
    /// and no cracks. Its triangles face away from the former. NaNs count as below the level.
    ///
    /// ```
    /// use breakeven::{Engine, Isosurface, input};
    ///
    /// let one_voxel = Isosurface::new(input(&[0_u8, 1]), [2, 1, 1], 0.5).closed(true);
    /// let octahedron = Engine::new().surface(one_voxel)?;
    /// assert_eq!((octahedron.vertices().len(), octahedron.triangles().len()), (6, 8));
    /// assert_eq!(octahedron.volume(), Some(1.0 / 6.0));
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    ///
    /// # Errors
    /// The samples do not fill the shape, a number is not finite, the mesh would have 2^32 vertices
    /// or more, memory is short, or the GPU is needed and fails.
    pub fn surface(&self, surface: Isosurface<'_>) -> Result<Mesh> {
        #[cfg(feature = "files")]
        if let Some(array) = surface.array {
            return self.surface(surface.with(array.decoded()?.stored_values()));
        }
        let pass = Pass::of_values(&[&surface.samples])?;
        let field = surface.checked_field(pass.len)?;
        let on_device = pass.inputs.iter().any(|array| array.is_on_device());
        let contour = with_dtype!(surface.samples.dtype(), T => {
            let samples = surface.samples.typed::<T>()?;
            if pass.plain_input(0).is_some_and(|array| array.batch_lens().is_none()) {
                self.contour(&samples, on_device, &surface, field)?
            } else if on_device {
                return self.surface(surface.with(input(&self.eval_on_device(samples)?).into()));
            } else {
                return self.surface(surface.with(input(&self.eval(samples)?).into()));
            }
        });

        self.place(&self.surface_work(&pass), |site| match (site, &contour) {
            (_, None) => Ok(Mesh::default()),
            (Site::Cpu, Some(contour)) => self.with_host_arrays(&pass, |pass| {
                let march = || cpu::surface::surface(contour, &pass.inputs[0]);
                record::timed(self.recorder(), Phase::Cpu, "surface", 0, march)
            }),
            (Site::Gpu(queue) | Site::Both(queue), Some(contour)) => {
                gpu::surface::surface(queue, contour, &pass.inputs[0])
            }
        })
    }

    /// What the back ends need to know, unless the mesh is plainly empty.
    fn contour<T: Element>(
        &self,
        samples: &Expr<'_, T>,
        on_device: bool,
        &Isosurface { shape, closed, .. }: &Isosurface<'_>,
        field: Field,
    ) -> Result<Option<Contour>> {
        let has_cells = shape.iter().all(|&len| len > usize::from(!closed));
        let Some(inside) = inside::stored_range::<T>(&field).filter(|_| has_cells) else {
            return Ok(None);
        };
        let border = match (closed, on_device) {
            (false, _) => Some(f64::NAN),
            (true, true) => self.on(Placement::Gpu).border(samples, &field, inside)?,
            // The host finds a minimum sooner than it could send the samples a second time. That
            // is a step of this job, not one with a placement of its own.
            (true, false) => record::timed(self.recorder(), Phase::Cpu, "minimum", 0, || {
                Self { recording: None, ..self.on(Placement::Cpu) }.border(samples, &field, inside)
            })?,
        };
        Ok(border.map(|border| Contour {
            lattice: Lattice::new(shape, closed),
            dtype: T::DTYPE,
            inside,
            field: Field { border, ..field },
        }))
    }

    /// The value of the layer that closes a surface: the least that is outside, a number if there
    /// is one. With every sample inside there is none, and no surface.
    fn border<T: Element>(
        &self,
        samples: &Expr<'_, T>,
        field: &Field,
        inside: Inside,
    ) -> Result<Option<f64>> {
        let lowest = |of: &Expr<'_, T>| if field.slope > 0.0 { self.min(of) } else { self.max(of) };
        let if_outside = |stored: T| (!inside.holds(stored)).then(|| field.value(stored));
        let least = lowest(samples)?;
        if !least.is_nan() {
            return Ok(if_outside(least));
        }
        let numbers = samples.eq(samples).select(samples, T::from_word(inside.least));
        Ok(if_outside(lowest(&numbers)?).or(Some(f64::NAN)))
    }

    /// The mesh's size is not known beforehand. These figures are for one vertex to every forty
    /// samples, about as many as the bones in a CT scan have.
    fn surface_work(&self, pass: &Pass<'_>) -> Work {
        let mut work = self.work_of("surface", pass);
        work.writes.ordinary = pass.len as f64;
        Work {
            cpu_cost: 30.0,
            gpu_cost: 30.0,
            extra_launches: 5,
            needs_compile: self.needs_compile(gpu::surface::is_compiled),
            ..work
        }
    }
}
