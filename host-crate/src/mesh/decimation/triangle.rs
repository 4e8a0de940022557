//! Whether a collapse leaves a triangle sound.

use crate::vector::{Vector, cross, difference, dot};

/// The cosine of the greatest angle by which a collapse may turn a triangle.
const LEAST_COSINE: f64 = 0.2;

/// A triangle whose height is less than this share of its length is made only from one that is thinner still.
const THINNEST: f64 = 0.02;

pub(super) struct Triangle {
    sides: [Vector; 3],
    normal: Vector,
}

impl Triangle {
    #[inline]
    pub fn of(a: Vector, b: Vector, c: Vector) -> Self {
        let sides = [difference(b, a), difference(c, a), difference(c, b)];
        Self { sides, normal: cross(sides[0], sides[1]) }
    }

    /// Whether it is neither `old` folded over, nor a new sliver.
    #[inline]
    pub fn may_replace(&self, old: &Self) -> bool {
        // A needle's normal says nothing of the surface.
        let was_needle = || old.shape() < (THINNEST / 10.0).powi(2);
        let shape = self.shape();
        (self.faces_as(old) || was_needle())
            && (shape >= THINNEST.powi(2) || shape > 0.0 && shape >= 0.5 * old.shape())
    }

    #[inline]
    fn faces_as(&self, other: &Self) -> bool {
        let (own, other) = (self.normal, other.normal);
        let along = dot(own, other);
        along > 0.0 && along * along > LEAST_COSINE.powi(2) * dot(own, own) * dot(other, other)
    }

    /// The square of its height over its length.
    #[inline]
    fn shape(&self) -> f64 {
        let [x, y, z] = self.sides;
        dot(self.normal, self.normal) / dot(x, x).max(dot(y, y)).max(dot(z, z)).powi(2)
    }
}
