//! NIfTI's two ways of placing a volume: the sform, a matrix, and the qform, a rotation.

use std::array::from_fn;

use crate::vector::{Vector, cross, difference, dot, length, scaled, unit};
use crate::volume::Geometry;
use crate::volume::geometry::{Forms, FrameStep, determinant};

const METRES: i64 = 1;
const MILLIMETRES: i64 = 2;
const MICROMETRES: i64 = 3;

/// The unit of time lies above that of length.
const TIME_UNIT_SHIFT: u32 = 3;

/// The code of a form that gives the scanner's coordinates.
const SCANNER: i64 = 1;

/// Axes whose cosines are smaller are near enough to right angles for ITK.
const RIGHT_ANGLE: f64 = 5e-5;

/// How far rounding to `f32` can move the square of a quaternion's first component.
const SQUARE_ERROR: f64 = 4e-7;

impl Forms {
    /// The sform if there is one, else the qform, else just the spacing.
    pub fn geometry(self, shape: &[usize], warnings: &mut Vec<String>) -> Option<Geometry> {
        let mut stated = |name: &str, code: i64, form: Option<Geometry>| {
            if code > 0 && form.is_none() {
                warnings.push(format!("the {name} gives voxels no volume, and is ignored"));
            }
            form.filter(|_| code > 0)
        };
        let sform = stated("sform", self.sform_code, self.sform());
        let qform = stated("qform", self.qform_code, self.qform());
        if let (Some(sform), Some(qform)) = (&sform, &qform)
            && let Some(gap) = sform.disagreement(qform, shape)
            && !self.is_as_near_as_it_can_be(qform, sform)
        {
            warnings
                .push(format!("sform and qform disagree by up to {gap:.3} mm; using the sform"));
        }
        let spacing = from_fn(|axis| match axis < shape.len() {
            true => self.pixdim[axis + 1].abs() * self.millimetres_per_unit(),
            false => 1.0,
        });
        let geometry = sform.or(qform).or_else(|| Geometry::from_spacing(spacing))?;
        let unit = FrameStep::UNITS.get((self.units >> TIME_UNIT_SHIFT & 7) as usize);
        let frame_step =
            FrameStep::stated(self.pixdim[4], unit.unwrap_or(&"")).filter(|_| shape.len() > 3);
        Some(Geometry { frame_step, forms: Some(Box::new(self)), ..geometry })
    }

    /// Whether the qform differs from the sform only by what a qform cannot say: a shear, or the
    /// last thousandth of a radian of a half turn.
    fn is_as_near_as_it_can_be(&self, qform: &Geometry, sform: &Geometry) -> bool {
        let first = (1.0 - dot(self.quaternion, self.quaternion)).max(SQUARE_ERROR).sqrt();
        let angle = 2.0 * SQUARE_ERROR / first + 1.5 * shear(sform.steps);
        let is_near = |(&a, &b)| length(difference(a, b)) <= angle * length(a);
        sform.disagreement(qform, &[]).is_none()
            && sform.steps.iter().zip(&qform.steps).all(is_near)
    }

    fn millimetres_per_unit(&self) -> f64 {
        match self.units & 7 {
            METRES => 1e3,
            MICROMETRES => 1e-3,
            _ => 1.0,
        }
    }

    fn in_millimetres(&self, steps: [Vector; 3], origin: Vector) -> Option<Geometry> {
        let convert = |vector| scaled(vector, self.millimetres_per_unit());
        Geometry::from_ras(steps.map(convert), convert(origin))
    }

    fn sform(&self) -> Option<Geometry> {
        self.in_millimetres(from_fn(|axis| self.sform_column(axis)), self.sform_column(3))
    }

    fn sform_column(&self, column: usize) -> Vector {
        from_fn(|row| self.sform_rows[4 * row + column])
    }

    fn qform(&self) -> Option<Geometry> {
        // Near a half turn, the rounding of the stored components would swamp the first.
        let (a, [b, c, d]) = match 1.0 - dot(self.quaternion, self.quaternion) {
            rest if rest < 1e-7 => (0.0, unit(self.quaternion)),
            rest => (rest.sqrt(), self.quaternion),
        };
        let directions = [
            [a * a + b * b - c * c - d * d, 2.0 * (b * c + a * d), 2.0 * (b * d - a * c)],
            [2.0 * (b * c - a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d + a * b)],
            [2.0 * (b * d + a * c), 2.0 * (c * d - a * b), a * a + d * d - b * b - c * c],
        ];
        let [qfac, i, j, k, ..] = self.pixdim;
        let [i, j, k] = [i, j, k].map(|step| if step == 0.0 { 1.0 } else { step.abs() });
        let spacing = [i, j, if qfac < 0.0 { -k } else { k }];
        let steps = from_fn(|axis| scaled(directions[axis], spacing[axis]));
        self.in_millimetres(steps, self.qform_origin)
    }

    /// The forms that `geometry` was read from, or else new ones that say the same. A sheared sform
    /// always gets a qform.
    pub fn describing(geometry: Option<&Geometry>) -> Self {
        let mut forms = Self { pixdim: [1.0; 8], ..Self::default() };
        let Some(geometry) = geometry else { return forms };
        if let Some(original) = &geometry.forms {
            let mut forms = Self::clone(original);
            let is_sheared = forms.sform_code > 0 && shear(geometry.steps) > RIGHT_ANGLE;
            if is_sheared && forms.qform_code <= 0 {
                forms.derive_qform();
            }
            return forms;
        }
        forms.units = MILLIMETRES;
        if let Some(FrameStep { size, unit }) = geometry.frame_step {
            forms.pixdim[4] = size;
            forms.units |= (unit as i64) << TIME_UNIT_SHIFT;
        }
        forms.pixdim[1..4].copy_from_slice(&geometry.spacing());
        if geometry.is_only_spacing() {
            return forms;
        }
        forms.sform_code = SCANNER;
        forms.sform_rows.copy_from_slice(geometry.affine()[..3].as_flattened());
        forms.derive_qform();
        forms
    }

    /// Makes the qform say what the sform does. A qform cannot be sheared, as the axes of a tilted
    /// gantry are, and ITK opens a sheared file only by its qform. So that keeps the plane of the
    /// slices and stacks them squarely, as ITK does when it reads their series.
    fn derive_qform(&mut self) {
        let steps: [Vector; 3] = from_fn(|axis| self.sform_column(axis));
        let (i, k) = (unit(steps[0]), unit(cross(steps[0], steps[1])));
        self.pixdim[0] = determinant(steps).signum();
        self.pixdim[1..4].copy_from_slice(&steps.map(length));
        self.qform_code = self.sform_code;
        self.quaternion = quaternion([i, cross(k, i), k]);
        self.qform_origin = self.sform_column(3);
    }
}

/// The greatest cosine between two axes.
fn shear(steps: [Vector; 3]) -> f64 {
    let [i, j, k] = steps.map(unit);
    [dot(i, j), dot(j, k), dot(k, i)].into_iter().map(f64::abs).fold(0.0, f64::max)
}

/// The last three components of the quaternion that turns the axes to `i`, `j` and `k`.
fn quaternion([i, j, k]: [Vector; 3]) -> Vector {
    // Row n is the quaternion times four times its nth component. The longest is the most exact.
    let rows = [
        [1.0 + i[0] + j[1] + k[2], j[2] - k[1], k[0] - i[2], i[1] - j[0]],
        [j[2] - k[1], 1.0 + i[0] - j[1] - k[2], i[1] + j[0], k[0] + i[2]],
        [k[0] - i[2], i[1] + j[0], 1.0 - i[0] + j[1] - k[2], j[2] + k[1]],
        [i[1] - j[0], k[0] + i[2], j[2] + k[1], 1.0 - i[0] - j[1] + k[2]],
    ];
    let longest = (1..4).fold(0, |best, n| if rows[n][n] > rows[best][best] { n } else { best });
    let [a, rest @ ..] = rows[longest];
    // Readers take the first component to be positive.
    scaled(rest, a.signum() / (a * a + dot(rest, rest)).sqrt())
}
