//! A vertex with the planes that it stands for, and what it costs to merge two.

use super::quadric::Quadric;
use crate::mesh::fans::{Fans, along_rim};
use crate::vector::{Vector, cross, difference, dot, length, scaled, sum};

/// What an edge's length adds to its cost, so that a flat region loses its shortest edges first.
const LENGTH_COST: f64 = 1e-4;

/// How much more it counts to leave a rim's line than a triangle's plane.
const RIM_WEIGHT: f64 = 10.0;

#[derive(Clone, Copy)]
pub(super) struct Vertex {
    pub position: Vector,
    quadric: Quadric,
    pub is_on_rim: bool,
}

impl Vertex {
    /// A vertex of the original mesh, where `point` gives the position of each.
    pub fn of(vertex: u32, fans: &Fans, point: impl Fn(u32) -> Vector) -> Self {
        let (position, fan) = (point(vertex), fans.at(vertex));
        let side = |end| difference(point(end), position);
        let normal = |&[from, to]: &[u32; 2]| cross(side(from), side(to));
        let quadric = Quadric::of_planes(position, fan.iter().map(normal));
        let Some(rim) = along_rim(fan) else {
            return Self { position, quadric, is_on_rim: false };
        };
        // A rim's edge has a plane of its own, upright on its triangle.
        let upright = |end: u32| {
            let (side, normal) = (side(end), normal(fan.iter().find(|edge| edge.contains(&end))?));
            let scale = RIM_WEIGHT * length(side) / length(normal).max(f64::MIN_POSITIVE);
            Some(scaled(cross(side, normal), scale))
        };
        let walls = Quadric::of_planes(position, rim.into_iter().filter_map(upright));
        Self { position, quadric: quadric + walls, is_on_rim: true }
    }

    /// The vertex that would stand for both.
    #[inline(always)]
    pub fn merged(&self, other: &Self) -> Self {
        let quadric = self.quadric + other.quadric;
        let position = match (self.is_on_rim, other.is_on_rim) {
            (true, false) => self.position,
            (false, true) => other.position,
            _ => quadric.least_near(scaled(sum(self.position, other.position), 0.5)),
        };
        Self { position, quadric, is_on_rim: self.is_on_rim || other.is_on_rim }
    }

    /// What merging them costs. It is a fourth root, and so a length, which fits an `f32` as the coordinates do.
    #[inline]
    pub fn cost(&self, other: &Self) -> f32 {
        let Self { position, quadric, .. } = self.merged(other);
        (quadric.at(position) + self.length_cost(other, quadric.weight())).sqrt().sqrt() as f32
    }

    /// Whether their distance alone makes the [cost](Self::cost) exceed `limit`, which is far quicker to tell.
    #[inline]
    pub fn is_too_far(&self, other: &Self, limit: f32) -> bool {
        let weight = self.quadric.weight() + other.quadric.weight();
        self.length_cost(other, weight) > f64::from(limit.next_up()).powi(4)
    }

    #[inline]
    fn length_cost(&self, other: &Self, weight: f64) -> f64 {
        let edge = difference(self.position, other.position);
        LENGTH_COST * weight * dot(edge, edge)
    }
}
