//! Area, watertightness and volume.

use std::num::Wrapping;

use rayon::prelude::*;

use super::Mesh;
use crate::parallel;
use crate::vector::{cross, difference, dot, length, widened};

/// Triangles whose terms are added in order, so that the number of threads changes no sum.
const RUN: usize = 1 << 14;

impl Mesh {
    /// The area, in the square of the coordinates' unit.
    pub fn area(&self) -> f64 {
        parallel::in_pool(|| self.sum(|triangle| length(self.normal(triangle)))) / 2.0
    }

    /// Whether the surface has no rim: every edge of a triangle is also, the other way round, an
    /// edge of another. An empty mesh has none.
    pub fn is_watertight(&self) -> bool {
        // Opposite edges cancel in a sum of hashes, which needs no table of edges. A rim goes
        // unseen only if its hashes add up to zero: one chance in 2^64.
        let hash = |from: u32, to: u32| scramble(u64::from(from) << 32 | u64::from(to));
        let edge = |from, to| Wrapping(hash(from, to).wrapping_sub(hash(to, from)));
        let triangles = self.triangles().par_iter().with_min_len(RUN);
        let rim: Wrapping<u64> = parallel::in_pool(|| {
            triangles.map(|&[a, b, c]| edge(a, b) + edge(b, c) + edge(c, a)).sum()
        });
        rim.0 == 0
    }

    /// The volume enclosed, less any cavities, in the cube of the coordinates' unit. Only a
    /// [watertight](Self::is_watertight) mesh has one.
    pub fn volume(&self) -> Option<f64> {
        // Tetrahedra from a point of the mesh, as those from a distant origin would mostly cancel.
        let tetrahedron = |triangle: [u32; 3]| {
            dot(difference(self.point(triangle[0]), self.point(0)), self.normal(triangle))
        };
        self.is_watertight().then(|| parallel::in_pool(|| self.sum(tetrahedron)).abs() / 6.0)
    }

    #[inline]
    pub(super) fn point(&self, vertex: u32) -> [f64; 3] {
        widened(self.vertices()[vertex as usize])
    }

    /// The direction that `triangle` faces, with twice its area as length.
    #[inline]
    pub(crate) fn normal(&self, [a, b, c]: [u32; 3]) -> [f64; 3] {
        let from_first = |vertex| difference(self.point(vertex), self.point(a));
        cross(from_first(b), from_first(c))
    }

    fn sum(&self, term: impl Fn([u32; 3]) -> f64 + Sync) -> f64 {
        let runs: Vec<f64> = self
            .triangles()
            .par_chunks(RUN)
            .map(|run| run.iter().copied().map(&term).sum())
            .collect();
        runs.iter().fold(0.0, |total, run| total + run)
    }
}

/// The finaliser of SplitMix64.
fn scramble(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
