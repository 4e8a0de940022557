//! Quadric decimation, in rounds that all threads share.
//!
//! Vertices are numbered along a space-filling curve, so a range of them is a patch of the surface. In each round
//! a thread collapses edges within such a [part](Part), up to a cost that is the same for all. The seams between
//! the parts fall elsewhere in the next round.

mod part;
mod quadric;

use rayon::prelude::*;

use self::part::Part;
use self::quadric::Quadric;
use super::Mesh;
use super::fans::{Fans, RUN};
use crate::vector::{Vector, cross, difference, dot, length, sum};

/// Vertices in a part. They fit a core's cache, and about a tenth of them lie on its seams.
const PART: usize = 1 << 13;

/// The share of the edges, from the cheapest up, that a round tries. More is quicker, and less faithful.
const SHARE: f64 = 0.3;

/// Edges whose costs stand for those of all.
const SAMPLES: usize = 1 << 12;

/// What an edge's length adds to its cost, so that a flat region loses its shortest edges first.
const LENGTH_COST: f64 = 1e-4;

/// How much more it counts to leave a rim's line than a triangle's plane.
const RIM_WEIGHT: f64 = 10.0;

impl Mesh {
    /// The mesh with at most `triangles` triangles, or with more if no edge that is left may be collapsed.
    ///
    /// The edges whose loss moves the surface least are collapsed. The mesh stays manifold and oriented, keeps its
    /// shells, holes and handles, and so stays watertight if it was. Each closed shell needs at least four
    /// triangles, and each handle about ten. The number of threads changes no bit.
    ///
    /// ```
    /// use breakeven::{Engine, Isosurface, input};
    ///
    /// let inside: Vec<bool> = (0..8000).map(|voxel| voxel > 0).collect();
    /// let cube = Engine::new().surface(Isosurface::new(input(&inside), [20; 3], 0.5).closed(true))?;
    /// let coarse = cube.decimated(100);
    /// assert!(coarse.triangles().len() == 100 && coarse.is_watertight());
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    #[must_use]
    pub fn decimated(&self, triangles: usize) -> Self {
        if self.triangles().len() <= triangles {
            return self.clone();
        }
        let (mut surface, mut share, mut part) = (Surface::of(self), SHARE, PART);
        while let excess @ 1.. = surface.fans.triangles().saturating_sub(triangles) {
            let before = surface.fans.triangles();
            // Near the end only the very cheapest edges are needed.
            let wanted = (share * (8.0 * excess as f64 / before as f64).clamp(0.25, 1.0)).min(1.0);
            surface.thin(surface.cost_at(wanted), excess, part);
            let removed = before - surface.fans.triangles();
            if (removed as f64) < (wanted * before as f64 / 8.0).min(excess as f64 / 2.0) {
                // Edges that may not go have filled the share, or those that may lie on the seams.
                match wanted {
                    ..1.0 => share *= 2.0,
                    _ if removed > 0 => {}
                    _ if part < surface.vertices.len() => part *= 4,
                    _ => break,
                }
            }
        }
        let place = |vertex: &Vertex| sum(vertex.position, surface.origin).map(|part| part as f32);
        Self::new(
            surface.vertices.par_iter().flat_map_iter(place).collect(),
            surface.fans.corners(),
        )
    }
}

#[derive(Clone, Copy)]
struct Vertex {
    position: Vector,
    quadric: Quadric,
    is_on_rim: bool,
}

impl Vertex {
    /// The vertex that would stand for both, and what that costs.
    fn merged(&self, other: &Self) -> (Self, f32) {
        let (quadric, edge) =
            (self.quadric + other.quadric, difference(self.position, other.position));
        let position = match (self.is_on_rim, other.is_on_rim) {
            (true, false) => self.position,
            (false, true) => other.position,
            _ => quadric.least_near(sum(self.position, other.position).map(|part| part / 2.0)),
        };
        let cost = quadric.at(position) + LENGTH_COST * quadric.weight() * dot(edge, edge);
        // The fourth root is a length, which fits an `f32` as the coordinates do.
        (
            Self { position, quadric, is_on_rim: self.is_on_rim || other.is_on_rim },
            cost.sqrt().sqrt() as f32,
        )
    }
}

struct Surface {
    /// What positions are measured from, since a quadric far from its origin loses digits.
    origin: Vector,
    vertices: Vec<Vertex>,
    fans: Fans,
}

impl Surface {
    fn of(mesh: &Mesh) -> Self {
        let (fans, order) = rayon::join(|| Fans::of(mesh), || along_curve(mesh));
        let (origin, mut numbers) = (mesh.point(order[order.len() / 2][0]), vec![0; order.len()]);
        (0..).zip(&order).for_each(|(new, &[old, _])| numbers[old as usize] = new);
        let point = |vertex| difference(mesh.point(vertex), origin);
        let vertex = |&[old, _]: &[u32; 2]| {
            let (position, rim) = (point(old), fans.along_rim(old));
            let mut quadric = Quadric::default();
            for edge in fans.at(old) {
                let sides = edge.map(|end| difference(point(end), position));
                let normal = cross(sides[0], sides[1]);
                quadric = quadric + Quadric::of_plane(position, normal);
                // A rim's edge has a plane of its own, upright on its triangle.
                for (side, _) in sides
                    .iter()
                    .zip(edge)
                    .filter(|(_, end)| rim.is_some_and(|rim| rim.contains(end)))
                {
                    let scale = RIM_WEIGHT * length(*side) / length(normal).max(f64::MIN_POSITIVE);
                    quadric = quadric
                        + Quadric::of_plane(
                            position,
                            cross(*side, normal).map(|part| part * scale),
                        );
                }
            }
            Vertex { position, quadric, is_on_rim: rim.is_some() }
        };
        let vertices = order.par_iter().with_min_len(RUN).map(vertex).collect();
        Self { origin, vertices, fans: fans.regrouped(&order, &numbers) }
    }

    /// The cost within which this share of the edges lies.
    fn cost_at(&self, share: f64) -> f32 {
        let sampled = (0..self.vertices.len()).step_by(self.vertices.len().div_ceil(SAMPLES / 6));
        let costs_at = |a: usize| {
            self.fans
                .at(a as u32)
                .iter()
                .map(move |&[b, _]| self.vertices[a].merged(&self.vertices[b as usize]).1)
        };
        let mut costs: Vec<_> = sampled.flat_map(costs_at).collect();
        costs.sort_unstable_by(f32::total_cmp);
        costs.get((share * costs.len() as f64) as usize).copied().unwrap_or(f32::INFINITY)
    }

    /// A round that removes at most about `excess` triangles, by edges that cost at most `limit`.
    fn thin(&mut self, limit: f32, excess: usize, part: usize) {
        let (count, fans, origin) = (self.vertices.len(), &self.fans, self.origin);
        let mut partners: Vec<u32> = (0..count as u32).collect();
        // Quotas are even, as a collapse inside removes two triangles, and they add up to the excess.
        let quota_before = |vertex: usize| {
            2 * (excess.div_ceil(2) as u128 * vertex as u128 / count as u128) as usize
        };
        let parts = self.vertices.par_chunks_mut(part).zip(partners.par_chunks_mut(part));
        parts.enumerate().for_each(|(number, (vertices, partners))| {
            let (first, end) = (number * part, number * part + vertices.len());
            let quota = (quota_before(end) - quota_before(first)).min(excess);
            Part { fans, origin, first: first as u32, vertices, partners }.thin(limit, quota);
        });

        let (mut groups, mut numbers) = (Vec::with_capacity(count), vec![0; count]);
        for (vertex, partner) in (0..).zip(partners).filter(|(vertex, partner)| vertex <= partner) {
            [vertex, partner].iter().for_each(|&old| numbers[old as usize] = groups.len() as u32);
            groups.push([vertex, partner]);
        }
        let vertices = &mut self.vertices;
        let compact = || {
            groups
                .iter()
                .enumerate()
                .for_each(|(new, &[old, _])| vertices[new] = vertices[old as usize]);
            vertices.truncate(groups.len());
        };
        self.fans = rayon::join(|| fans.regrouped(&groups, &numbers), compact).0;
    }
}

/// The vertices in Morton's order, each as a group of its own.
fn along_curve(mesh: &Mesh) -> Vec<[u32; 2]> {
    const BITS: u32 = 10;
    let (mut low, mut high) = ([f32::INFINITY; 3], [f32::NEG_INFINITY; 3]);
    for point in mesh.vertices() {
        (low, high) = (
            [0, 1, 2].map(|at| low[at].min(point[at])),
            [0, 1, 2].map(|at| high[at].max(point[at])),
        );
    }
    let scale = ((1 << BITS) - 1) as f32 / (0..3).map(|at| high[at] - low[at]).fold(0.0, f32::max);
    let key = |(vertex, point): (usize, &[f32; 3])| {
        let cell = [0, 1, 2].map(|at| ((point[at] - low[at]) * scale) as u64);
        let code = (0..3 * BITS)
            .fold(0, |code, bit| code | (cell[bit as usize % 3] >> (bit / 3) & 1) << bit);
        code << 32 | vertex as u64
    };
    let mut keys: Vec<u64> =
        mesh.vertices().par_iter().enumerate().with_min_len(RUN).map(key).collect();
    keys.par_sort_unstable();
    keys.into_iter().map(|key| [key as u32; 2]).collect()
}
