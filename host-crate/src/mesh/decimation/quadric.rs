//! Garland and Heckbert's measure of how far a point is from the surface that it stands for.

use std::ops::Add;

use crate::vector::{Vector, cross, difference, dot, sum};

/// How firmly a new vertex is held to the middle of its edge, beside how firmly it is held to its planes.
/// Where those are parallel, they would leave it free to slide.
const ANCHOR: f64 = 1e-3;

/// A weighted sum of squared distances from planes: `p·Ap + 2 b·p + c`.
#[derive(Clone, Copy, Default)]
pub(super) struct Quadric {
    /// Of `A`: xx, yy and zz; and yz, zx and xy.
    diagonal: Vector,
    mixed: Vector,
    b: Vector,
    c: f64,
}

impl Quadric {
    /// That of the plane through `point`, whose weight is the length of its `normal`.
    pub fn of_plane(point: Vector, normal: Vector) -> Self {
        let weight = dot(normal, normal).sqrt();
        let [x, y, z] = normal.map(|part| if weight > 0.0 { part / weight.sqrt() } else { 0.0 });
        let offset = -dot([x, y, z], point);
        Self {
            diagonal: [x * x, y * y, z * z],
            mixed: [y * z, z * x, x * y],
            b: [x, y, z].map(|part| part * offset),
            c: offset * offset,
        }
    }

    /// The planes' weights together.
    pub fn weight(&self) -> f64 {
        self.diagonal.iter().sum()
    }

    pub fn at(&self, point: Vector) -> f64 {
        let image = self.rows(0.0).map(|row| dot(row, point));
        (dot(point, image) + 2.0 * dot(self.b, point) + self.c).max(0.0)
    }

    /// The point near `anchor` where it is least.
    pub fn least_near(&self, anchor: Vector) -> Vector {
        let slope = sum(self.rows(0.0).map(|row| dot(row, anchor)), self.b);
        let [x, y, z] = self.rows(ANCHOR * self.weight());
        // Cramer's rule.
        let cofactors = [cross(y, z), cross(z, x), cross(x, y)];
        match 1.0 / dot(x, cofactors[0]) {
            scale if scale.is_finite() => {
                difference(anchor, cofactors.map(|row| dot(row, slope) * scale))
            }
            _ => anchor,
        }
    }

    fn rows(&self, added: f64) -> [Vector; 3] {
        let ([xx, yy, zz], [yz, zx, xy]) = (self.diagonal.map(|part| part + added), self.mixed);
        [[xx, xy, zx], [xy, yy, yz], [zx, yz, zz]]
    }
}

impl Add for Quadric {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            diagonal: sum(self.diagonal, other.diagonal),
            mixed: sum(self.mixed, other.mixed),
            b: sum(self.b, other.b),
            c: self.c + other.c,
        }
    }
}
