//! The description of a surface.

use kernels::surface::Field;

use crate::{AnyExpr, Dtype, Error, Result};

/// The surface on which a volume's values equal a level, for [`Engine::surface`] to extract.
///
/// [`Engine::surface`]: crate::Engine::surface
#[derive(Clone, Debug)]
#[must_use = "a surface does nothing until an engine extracts it"]
pub struct Isosurface<'a> {
    samples: AnyExpr<'a>,
    shape: [usize; 3],
    closed: bool,
    /// The values whose least closes it, if they are not the samples.
    closing: Option<AnyExpr<'a>>,
    field: Field,
    /// Whether the affine takes the indices in the reverse order of the shape.
    is_reversed: bool,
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
            closing: None,
            field,
            is_reversed: false,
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

    /// The same surface, whose affine takes the index of the shape's last axis first.
    pub(crate) fn reversed(self) -> Self {
        Self { is_reversed: true, ..self }
    }

    /// The same surface, which if it is closed has a layer of the least of `values`. They have the samples' type.
    pub(crate) fn closed_by_least_of(self, values: AnyExpr<'a>) -> Self {
        Self { closing: Some(values), ..self }
    }

    /// The coordinates of its vertices, and the corners of its triangles.
    pub(crate) fn mesh(&self) -> Result<[AnyExpr<'a>; 2]> {
        let closing = self.closed.then(|| self.closing.as_ref().unwrap_or(&self.samples));
        self.samples.marching_cubes(self.shape, closing, self.checked_field()?)
    }

    /// The meaning of the samples, once all that was given is checked.
    fn checked_field(&self) -> Result<Field> {
        let (len, shape, mut field) = (self.samples.array_len()?.most(), self.shape, self.field);
        if self.is_reversed {
            field.affine.iter_mut().for_each(|row| row.swap(0, 2));
        }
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
