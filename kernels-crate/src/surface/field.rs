//! The surface's geometry: what the samples mean, and where they put each vertex.

use super::Edge;
use crate::element::{Dtype, Element};
use crate::with_dtype;

/// The stored values that count as inside: those from one element to another, both included.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Inside {
    /// The least, as a [word](Element::to_word).
    pub least: u64,
    /// The greatest.
    pub greatest: u64,
}

impl Inside {
    /// Whether `sample` is inside, which a NaN never is.
    #[inline(always)]
    pub fn holds<T: Element>(&self, sample: T) -> bool {
        (T::from_word(self.least) <= sample) & (sample <= T::from_word(self.greatest))
    }
}

/// What turns stored samples into vertices.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Field {
    /// The value on the surface.
    pub level: f64,
    /// What a stored sample is multiplied by.
    pub slope: f64,
    /// What is then added.
    pub intercept: f64,
    /// The value of the lattice's border, which is never inside.
    pub border: f64,
    /// The rows of the matrix that takes `[i, j, k, 1]` to the world.
    pub affine: [[f64; 4]; 3],
}

impl Field {
    /// Whether a value differs from its stored sample.
    pub fn is_scaled(&self) -> bool {
        (self.slope, self.intercept) != (1.0, 0.0)
    }

    /// The value that `stored` stands for.
    #[inline(always)]
    pub fn value<T: Element>(&self, stored: T) -> f64 {
        let word = stored.to_word();
        let stored = match T::DTYPE {
            Dtype::F32 => f64::from(f32::from_word(word)),
            Dtype::F64 => f64::from_word(word),
            Dtype::I8 => f64::from(word as i8),
            Dtype::I16 => f64::from(word as i16),
            Dtype::I32 => f64::from(word as i32),
            Dtype::I64 => word as i64 as f64,
            _ => word as f64,
        };
        stored * self.slope + self.intercept
    }

    /// The value of element `index` of an array whose type is known only at run time.
    ///
    /// # Safety
    /// That element is readable, aligned, and of type `dtype`.
    #[inline(always)]
    pub unsafe fn read(&self, dtype: Dtype, samples: *const u8, index: usize) -> f64 {
        // SAFETY: the caller's contract.
        with_dtype!(dtype, T => self.value(unsafe { samples.cast::<T>().add(index).read() }))
    }

    /// The determinant of the affine: negative if it mirrors.
    #[inline(always)]
    pub fn determinant(&self) -> f64 {
        let [[a, b, c, _], [d, e, f, _], [g, h, i, _]] = self.affine;
        a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    }

    /// The vertex on `edge`, given the values at its ends.
    #[inline(always)]
    pub fn vertex(&self, edge: Edge, [from, to]: [f64; 2]) -> [f32; 3] {
        let margin = self.margin(edge);
        let fraction = self.fraction(from, to).max(margin).min(1.0 - margin);
        let index = |axis| edge.start[axis] as f64 + fraction * f64::from(edge.axis == axis);
        let [i, j, k] = [index(0), index(1), index(2)];
        let world = |[a, b, c, offset]: [f64; 4]| (a * i + b * j + c * k + offset) as f32;
        [world(self.affine[0]), world(self.affine[1]), world(self.affine[2])]
    }

    /// The share of `edge` that its vertex keeps clear of each end. Where a sample equals the level,
    /// the vertices round it would otherwise coincide, and their triangles have no area.
    #[inline(always)]
    fn margin(&self, edge: Edge) -> f64 {
        /// Enough for programs that merge close vertices, and too little to see.
        const LEAST: f64 = 1.0 / 16384.0;
        /// Two to four steps of an `f32`, as a share of its size. Rounding closes no such gap.
        const ROUNDING: f64 = 2.0 * f32::EPSILON as f64;

        let [i, j, k] = [edge.start[0] as f64, edge.start[1] as f64, edge.start[2] as f64];
        let [x, y, z] = self.affine;
        let size = |[a, b, c, offset]: [f64; 4]| (a * i + b * j + c * k + offset).abs();
        let step = |[a, b, c, _]: [f64; 4]| match edge.axis {
            0 => a.abs(),
            1 => b.abs(),
            _ => c.abs(),
        };
        let steps_from_origin =
            size(x).max(size(y)).max(size(z)) / step(x).max(step(y)).max(step(z));
        (ROUNDING * steps_from_origin).clamp(LEAST, 0.5)
    }

    /// How far along an edge the level is met: halfway, if an end is NaN or infinite.
    #[inline(always)]
    fn fraction(&self, from: f64, to: f64) -> f64 {
        // Halves, so that the difference of two finite values is finite.
        let rise = to * 0.5 - from * 0.5;
        let fraction = (self.level * 0.5 - from * 0.5) / rise;
        if rise.is_finite() & (0.0..=1.0).contains(&fraction) { fraction } else { 0.5 }
    }
}
