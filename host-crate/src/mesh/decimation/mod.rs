//! Quadric decimation, in rounds that all threads share.
//!
//! Vertices are numbered along a space-filling curve, so a range of them is a patch of the surface. In each round
//! a thread collapses edges within such a [part](Part), up to a cost that is the same for all. The seams between
//! the parts fall elsewhere in the next round, except where the curve itself separates neighbours. The mesh would
//! stay dense there, so from time to time the vertices are numbered along another curve.

mod link;
mod part;
mod quadric;
mod renumbering;
mod triangle;
mod vertex;

use rayon::prelude::*;

use self::part::Part;
use self::renumbering::Renumbering;
use self::vertex::Vertex;
use super::Mesh;
use super::fans::{Fans, RUN};
use crate::parallel;
use crate::vector::{Vector, difference, narrowed, sum, widened};

/// Vertices in a part. They fit a core's cache, and about a tenth of them lie on its seams.
const PART: usize = 1 << 13;

/// The factor by which the vertices become fewer before the curve is changed.
const THINNING_PER_CURVE: usize = 3;

/// The share of the edges, from the cheapest up, that a round tries. More is quicker, and less faithful.
const SHARE: f64 = 0.3;

/// Edges whose costs stand for those of all.
const SAMPLES: usize = 1 << 12;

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
        parallel::in_pool(|| self.collapsed_to(triangles))
    }

    fn collapsed_to(&self, triangles: usize) -> Self {
        let (mut surface, mut share, mut part) = (Surface::of(self), SHARE, PART);
        let (mut curve, mut numbered) = (0, surface.vertices.len());
        while let excess @ 1.. = surface.fans.triangles().saturating_sub(triangles) {
            let count = surface.vertices.len();
            if count > part && count <= numbered / THINNING_PER_CURVE {
                (curve, numbered) = (curve + 1, count);
                surface.renumber(curve);
            }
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
        Self::new(surface.places().into_flattened(), surface.fans.corners())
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
        let (fans, places) = {
            let (fans, order) =
                rayon::join(|| Fans::of(mesh), || Renumbering::along_curve(mesh.vertices(), 0));
            (order.fans(&fans), order.gathered(mesh.vertices()))
        };
        let origin = widened(places[places.len() / 2]);
        let point = |vertex: u32| difference(widened(places[vertex as usize]), origin);
        let numbers = (0..places.len() as u32).into_par_iter().with_min_len(RUN);
        let vertices = numbers.map(|vertex| Vertex::of(vertex, &fans, point)).collect();
        Self { origin, vertices, fans }
    }

    /// Where each vertex is in the mesh's coordinates.
    fn places(&self) -> Vec<[f32; 3]> {
        let place = |vertex: &Vertex| narrowed(sum(vertex.position, self.origin));
        self.vertices.par_iter().with_min_len(RUN).map(place).collect()
    }

    /// Numbers the vertices along this `curve`.
    fn renumber(&mut self, curve: usize) {
        let order = Renumbering::along_curve(&self.places(), curve);
        self.vertices = order.gathered(&self.vertices);
        self.fans = order.fans(&self.fans);
    }

    /// The cost within which this share of the edges lies.
    fn cost_at(&self, share: f64) -> f32 {
        let sampled = (0..self.vertices.len()).step_by(self.vertices.len().div_ceil(SAMPLES / 6));
        let costs_at = |a: usize| {
            self.fans
                .at(a as u32)
                .iter()
                .map(move |&[b, _]| self.vertices[a].cost(&self.vertices[b as usize]))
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

        let merged = Renumbering::of_partners(&partners);
        self.fans = rayon::join(|| merged.fans(fans), || merged.compact(&mut self.vertices)).0;
    }
}
