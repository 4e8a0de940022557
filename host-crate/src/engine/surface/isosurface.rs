//! The description of a surface.

use kernels::surface::Field;

use crate::{AnyExpr, Dtype, Error, Result};

/// The surface on which a volume's values equal a level, for [`Engine::surface`] to extract.
///
/// [`Engine::surface`]: crate::Engine::surface
#[derive(Clone, Debug)]
#[must_use = "a surface does nothing until an engine extracts it"]
pub struct Isosurface<'a> {
    pub(super) samples: AnyExpr<'a>,
    pub(super) shape: [usize; 3],
    pub(super) closed: bool,
    field: Field,
    /// The array whose stored values the samples are.
    #[cfg(feature = "files")]
    pub(super) array: Option<&'a crate::volume::Array>,
}

impl<'a> Isosurface<'a> {
    /// The surface at `level` of `samples`, which fill `shape` with the first axis fastest.
    ///
    /// A plain [`input`](crate::input) is used where it lies. Anything else is written out first.
    pub fn new(samples: impl Into<AnyExpr<'a>>, shape: [usize; 3], level: f64) -> Self {
        let affine = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
        let field = Field { level, slope: 1.0, intercept: 0.0, border: f64::NAN, affine };
        Self {
            samples: samples.into(),
            shape,
            closed: false,
            field,
            #[cfg(feature = "files")]
            array: None,
        }
    }

    /// Makes each sample stand for `sample * slope + intercept`, in `f64`. The samples are still
    /// moved and compared as they are stored.
    pub fn scale(self, slope: f64, intercept: f64) -> Self {
        Self { field: Field { slope, intercept, ..self.field }, ..self }
    }

    /// Places the vertices by this matrix, given row by row, which takes the index `[i, j, k, 1]`
    /// to `[x, y, z, 1]`. Its last row is not read. Without it, the coordinates are the indices.
    pub fn affine(self, [x, y, z, _]: [[f64; 4]; 4]) -> Self {
        Self { field: Field { affine: [x, y, z], ..self.field }, ..self }
    }

    /// Whether to add a layer of the least value all round, which makes the surface watertight.
    pub fn closed(self, closed: bool) -> Self {
        Self { closed, ..self }
    }

    /// The same surface of other samples.
    pub(super) fn with<'b>(&self, samples: AnyExpr<'b>) -> Isosurface<'b> {
        Isosurface {
            closed: self.closed,
            field: self.field,
            ..Isosurface::new(samples, self.shape, 0.0)
        }
    }

    /// The meaning of the samples, of which there are `len`, once all that was given is checked.
    pub(super) fn checked_field(&self, len: usize) -> Result<Field> {
        let (shape, field) = (self.shape, self.field);
        let Field { level, slope, intercept, affine, .. } = field;
        let fits_f32 = |row: &[f64; 4]| {
            let spans = row.iter().zip(shape).map(|(step, len)| step.abs() * len as f64);
            spans.sum::<f64>() + row[3].abs() <= f32::MAX.into()
        };
        Err(Error::Invalid(if shape.into_iter().try_fold(1, usize::checked_mul) != Some(len) {
            format!("{len} samples do not fill the shape {shape:?}")
        } else if !level.is_finite() {
            format!("the level must be a finite number, not {level}")
        } else if !slope.is_finite() || slope == 0.0 {
            format!("the slope must be finite and not 0, but is {slope}")
        } else if !intercept.is_finite() {
            format!("the intercept must be finite, not {intercept}")
        } else if !affine.iter().all(fits_f32) {
            format!("the affine {affine:?} takes the volume beyond the range of f32")
        } else if field.determinant() == 0.0 {
            format!("the affine {affine:?} gives voxels no volume")
        } else if self.samples.dtype() == Dtype::F32 && !field.is_scaled() {
            return Ok(Field { level: (level as f32).into(), ..field });
        } else {
            return Ok(field);
        }))
    }
}
