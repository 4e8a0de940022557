//! Garland and Heckbert's measure of how far a point is from the surface that it stands for.

use std::ops::Add;

use crate::vector::{Vector, cross, difference, dot, length, scaled, sum};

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
    /// That of planes through `point`, whose weights are the lengths of their `normals`.
    #[inline]
    pub fn of_planes(point: Vector, normals: impl Iterator<Item = Vector>) -> Self {
        let mut quadric = Self::default();
        for normal @ [x, y, z] in normals {
            let [u, v, w] = scaled(normal, 1.0 / length(normal).max(f64::MIN_POSITIVE));
            quadric.diagonal = sum(quadric.diagonal, [x * u, y * v, z * w]);
            quadric.mixed = sum(quadric.mixed, [y * w, z * u, x * v]);
        }
        let image = product(quadric.rows(quadric.diagonal), point);
        Self { b: scaled(image, -1.0), c: dot(point, image), ..quadric }
    }

    /// The planes' weights together.
    #[inline]
    pub fn weight(&self) -> f64 {
        let [xx, yy, zz] = self.diagonal;
        xx + yy + zz
    }

    #[inline]
    pub fn at(&self, point: Vector) -> f64 {
        let image = product(self.rows(self.diagonal), point);
        (dot(point, image) + 2.0 * dot(self.b, point) + self.c).max(0.0)
    }

    /// The point near `anchor` where it is least.
    #[inline]
    pub fn least_near(&self, anchor: Vector) -> Vector {
        let slope = sum(product(self.rows(self.diagonal), anchor), self.b);
        let [x, y, z] = self.rows(sum(self.diagonal, [ANCHOR * self.weight(); 3]));
        // Cramer's rule.
        let cofactors = [cross(y, z), cross(z, x), cross(x, y)];
        match 1.0 / dot(x, cofactors[0]) {
            scale if scale.is_finite() => {
                difference(anchor, scaled(product(cofactors, slope), scale))
            }
            _ => anchor,
        }
    }

    /// Those of `A`, with this diagonal.
    #[inline]
    fn rows(&self, [xx, yy, zz]: Vector) -> [Vector; 3] {
        let [yz, zx, xy] = self.mixed;
        [[xx, xy, zx], [xy, yy, yz], [zx, yz, zz]]
    }
}

impl Add for Quadric {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            diagonal: sum(self.diagonal, other.diagonal),
            mixed: sum(self.mixed, other.mixed),
            b: sum(self.b, other.b),
            c: self.c + other.c,
        }
    }
}

#[inline]
fn product([x, y, z]: [Vector; 3], column: Vector) -> Vector {
    [dot(x, column), dot(y, column), dot(z, column)]
}
