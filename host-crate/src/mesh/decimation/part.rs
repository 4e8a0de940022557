//! One thread's round: it collapses cheap edges among some neighbouring vertices, no two with an end in common.

use smallvec::SmallVec;

use super::Vertex;
use crate::mesh::fans::Fans;
use crate::vector::{Vector, cross, difference, dot, sum};

/// The cosine of the greatest angle by which a collapse may turn a triangle.
const LEAST_COSINE: f64 = 0.2;

/// A triangle whose height is less than this share of its length is made only from one that is thinner still.
const THINNEST: f64 = 0.02;

type Fan = SmallVec<[[u32; 2]; 16]>;

pub(super) struct Part<'p> {
    pub fans: &'p Fans,
    /// What the vertices' positions are measured from.
    pub origin: Vector,
    /// The number of its first vertex.
    pub first: u32,
    pub vertices: &'p mut [Vertex],
    /// For each, the vertex that it has merged with, or itself. The lower of the two stands for both.
    pub partners: &'p mut [u32],
}

impl Part<'_> {
    /// Collapses edges that cost at most `limit`, the cheapest first, until `quota` triangles are gone.
    pub fn thin(&mut self, limit: f32, quota: usize) {
        let numbers = self.first..self.first + self.vertices.len() as u32;
        // Another thread may move the vertices outside.
        let is_free =
            |vertex| self.fans.at(vertex).as_flattened().iter().all(|end| numbers.contains(end));
        let free: Vec<_> = numbers.clone().map(is_free).collect();
        let mut edges = Vec::new();
        for a in numbers.clone().filter(|&a| free[self.place(a)]) {
            for &[b, _] in self.fans.at(a) {
                let (own, other) = (self.vertex(a), self.vertex(b));
                // Only a rim's edge is not also met from its other end.
                if free[self.place(b)] && (a < b || own.is_on_rim && other.is_on_rim) {
                    let (_, cost) = own.merged(other);
                    edges.extend((cost <= limit).then_some((cost.to_bits(), a, b)));
                }
            }
        }
        edges.sort_unstable();
        let mut removed = 0;
        for (_, a, b) in edges {
            if removed >= quota {
                break;
            } else if self.partners[self.place(a)] == a && self.partners[self.place(b)] == b {
                removed += self.collapse(a, b).unwrap_or(0);
            }
        }
    }

    /// How many triangles it has removed, unless that would have harmed the mesh.
    fn collapse(&mut self, a: u32, b: u32) -> Option<usize> {
        let (own, other) = (self.vertex(a), self.vertex(b));
        let ([(own_fan, shared), (other_fan, _)], ends) =
            ([self.fan(a, b), self.fan(b, a)], [own, other]);
        let [own_ring, other_ring] = [&own_fan, &other_fan].map(|fan| fan.as_flattened());
        // The link condition: any further neighbour that they have in common would pinch the surface.
        let is_pinched =
            own_ring.iter().any(|end| other_ring.contains(end) && !shared.contains(end))
                || shared.len() == 2 && own.is_on_rim && other.is_on_rim;
        let fewest = if own.is_on_rim || other.is_on_rim { 1 } else { 3 };
        (!is_pinched && own_fan.len() + other_fan.len() >= fewest).then_some(())?;

        let (mut merged, _) = own.merged(other);
        // It is judged where an `f32` will put it.
        let rounded = sum(merged.position, self.origin).map(|part| f64::from(part as f32));
        merged.position = difference(rounded, self.origin);
        let is_sound =
            |(fan, end): (&Fan, &Vertex)| self.can_move(fan, end.position, merged.position);
        [&own_fan, &other_fan].into_iter().zip(ends).all(is_sound).then_some(())?;
        let [a_place, b_place] = [a, b].map(|vertex| self.place(vertex));
        (self.partners[a_place], self.partners[b_place]) = (b, a);
        self.vertices[a_place.min(b_place)] = merged;
        Some(shared.len())
    }

    /// The far edges of a vertex's present triangles that `other` is no corner of, and the third corners of those
    /// that it is.
    fn fan(&self, vertex: u32, other: u32) -> (Fan, SmallVec<[u32; 2]>) {
        let (mut fan, mut shared) = (Fan::new(), SmallVec::new());
        for edge in self.fans.at(vertex) {
            match edge.map(|end| end.min(self.partners[self.place(end)])) {
                [from, to] if from == to => {}
                [from, to] if from == other || to == other => shared.push(from ^ to ^ other),
                edge => fan.push(edge),
            }
        }
        (fan, shared)
    }

    /// Whether no triangle of a fan would fold over, or become a sliver, if its hub moved.
    fn can_move(&self, fan: &Fan, from: Vector, to: Vector) -> bool {
        fan.iter().all(|edge| {
            let [b, c] = edge.map(|end| self.vertex(end).position);
            // Its normal, and the square of its height over its length.
            let [(old, old_shape), (new, new_shape)] = [from, to].map(|a| {
                let sides = [difference(b, a), difference(c, a), difference(c, b)];
                let (normal, [x, y, z]) =
                    (cross(sides[0], sides[1]), sides.map(|side| dot(side, side)));
                (normal, dot(normal, normal) / x.max(y).max(z).powi(2))
            });
            let along = dot(old, new);
            let is_upright =
                along > 0.0 && along * along > LEAST_COSINE.powi(2) * dot(old, old) * dot(new, new);
            // A needle's normal says nothing of the surface.
            let was_needle = old_shape < (THINNEST / 10.0).powi(2);
            (is_upright || was_needle)
                && new_shape > 0.0
                && new_shape >= (0.5 * old_shape).min(THINNEST.powi(2))
        })
    }

    fn place(&self, vertex: u32) -> usize {
        (vertex - self.first) as usize
    }

    fn vertex(&self, vertex: u32) -> &Vertex {
        &self.vertices[self.place(vertex)]
    }
}
