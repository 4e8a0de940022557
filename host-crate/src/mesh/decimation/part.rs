//! One thread's round: it collapses cheap edges among some neighbouring vertices, no two with an end in common.

use super::link::Link;
use super::triangle::Triangle;
use super::vertex::Vertex;
use crate::mesh::branchless::Branchless;
use crate::mesh::fans::Fans;
use crate::vector::{Vector, difference, narrowed, sum, widened};

/// The low bits of a cost, which the order of the edges ignores. Edges whose costs agree to about 5% stay in the
/// order of their vertices, which suits the cache and is quicker to sort.
const IGNORED_BITS: u32 = 19;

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
        let (mut removed, mut link) = (0, Link::default());
        for (_, [a, b]) in self.cheapest(self.free_edges(), limit) {
            if removed >= quota {
                break;
            } else if self.partner(a) == a && self.partner(b) == b {
                link.gather(self.fans, [a, b], |end| end.min(self.partner(end)));
                removed += self.collapse([a, b], &link).unwrap_or(0);
            }
        }
    }

    /// The edges whose ends have all their neighbours in this part. Another thread may move the vertices outside.
    fn free_edges(&self) -> Vec<[u32; 2]> {
        let count = self.vertices.len();
        let is_inside = |vertex: u32| vertex.wrapping_sub(self.first) < count as u32;
        let (mut edges, mut free) = (Vec::with_capacity(3 * count), Vec::with_capacity(count));
        for (vertex, a) in self.vertices.iter().zip(self.first..) {
            let (before, mut is_free) = (edges.len(), true);
            for &[b, c] in self.fans.at(a) {
                is_free &= is_inside(b) & is_inside(c);
                // Only a rim's edge is not also met from its other end.
                edges.push_if([a, b], (a < b) | vertex.is_on_rim);
            }
            if !is_free {
                edges.truncate(before);
            }
            free.push(is_free);
        }
        edges.sift(|[_, b]| free[self.place(b)]);
        edges
    }

    /// Those of the edges that cost at most `limit`, with their costs, the cheapest first.
    fn cheapest(&self, mut edges: Vec<[u32; 2]>, limit: f32) -> Vec<(f32, [u32; 2])> {
        edges.sift(|[a, b]| !self.vertex(a).is_too_far(self.vertex(b), limit));
        let with_cost = |[a, b]: [u32; 2]| (self.vertex(a).cost(self.vertex(b)), [a, b]);
        let mut priced: Vec<_> = edges.into_iter().map(with_cost).collect();
        priced.sift(|(cost, _)| cost <= limit);
        priced.sort_by_key(|(cost, _)| cost.to_bits() >> IGNORED_BITS);
        priced
    }

    /// How many triangles it has removed, unless that would have harmed the mesh.
    fn collapse(&mut self, [a, b]: [u32; 2], link: &Link) -> Option<usize> {
        let (own, other) = (self.vertex(a), self.vertex(b));
        link.keeps_topology([own.is_on_rim, other.is_on_rim]).then_some(())?;

        let mut merged = own.merged(other);
        // It is judged where an `f32` will put it.
        let rounded = widened(narrowed(sum(merged.position, self.origin)));
        merged.position = difference(rounded, self.origin);
        let can_move = |fan, hub: &Vertex| self.can_move(fan, hub.position, merged.position);
        (can_move(&link.fans[0], own) && can_move(&link.fans[1], other)).then_some(())?;

        let (a_place, b_place) = (self.place(a), self.place(b));
        (self.partners[a_place], self.partners[b_place]) = (b, a);
        self.vertices[a_place.min(b_place)] = merged;
        Some(link.opposite.len())
    }

    /// Whether no triangle of a fan would fold over, or become a sliver, if its hub moved.
    fn can_move(&self, fan: &[[u32; 2]], from: Vector, to: Vector) -> bool {
        fan.iter().all(|&[b, c]| {
            let (b, c) = (self.vertex(b).position, self.vertex(c).position);
            Triangle::of(to, b, c).may_replace(&Triangle::of(from, b, c))
        })
    }

    #[inline]
    fn place(&self, vertex: u32) -> usize {
        (vertex - self.first) as usize
    }

    #[inline]
    fn vertex(&self, vertex: u32) -> &Vertex {
        &self.vertices[self.place(vertex)]
    }

    #[inline]
    fn partner(&self, vertex: u32) -> u32 {
        self.partners[self.place(vertex)]
    }
}
