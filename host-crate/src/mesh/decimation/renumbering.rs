//! New numbers for the vertices, after collapses or to bring neighbours together.

use std::array;

use rayon::prelude::*;

use crate::mesh::branchless::Branchless;
use crate::mesh::fans::{Fans, RUN};

/// Cells along each axis of the cube that a curve fills.
const SIDE: usize = 1 << 10;

pub(super) struct Renumbering {
    /// For each new vertex, the two old ones that it stands for, or one of them twice.
    groups: Vec<[u32; 2]>,
    /// For each old vertex, the new one.
    numbers: Vec<u32>,
}

impl Renumbering {
    /// One number for each vertex and its partner, in the old order.
    pub fn of_partners(partners: &[u32]) -> Self {
        let mut groups = Vec::with_capacity(partners.len());
        for (&partner, vertex) in partners.iter().zip(0..) {
            groups.push_if([vertex, partner], vertex <= partner);
        }
        Self::of_groups(groups, partners.len())
    }

    /// Morton's order. Each `curve` is shifted by a third of the cube from the one before, so that at no scale do
    /// the walls of their cells coincide.
    pub fn along_curve(places: &[[f32; 3]], curve: usize) -> Self {
        let (low, size) = bounding_cube(places);
        let scale = (SIDE - 1) as f32 / size;
        let codes: [u64; SIDE] = array::from_fn(|cell| spread((cell + curve * (SIDE / 3)) % SIDE));
        let key = |(vertex, place): (usize, &[f32; 3])| {
            let code = |axis: usize| codes[((place[axis] - low[axis]) * scale) as usize % SIDE];
            (code(0) | code(1) << 1 | code(2) << 2) << 32 | vertex as u64
        };
        let mut keys: Vec<u64> = places.par_iter().enumerate().with_min_len(RUN).map(key).collect();
        keys.par_sort_unstable();
        Self::of_groups(keys.into_iter().map(|key| [key as u32; 2]).collect(), places.len())
    }

    fn of_groups(groups: Vec<[u32; 2]>, old_count: usize) -> Self {
        let mut numbers = vec![0; old_count];
        for (&[first, second], new) in groups.iter().zip(0..) {
            (numbers[first as usize], numbers[second as usize]) = (new, new);
        }
        Self { groups, numbers }
    }

    pub fn fans(&self, old: &Fans) -> Fans {
        old.regrouped(&self.groups, &self.numbers)
    }

    /// The value of each group's first vertex.
    pub fn gathered<T: Copy + Send + Sync>(&self, old: &[T]) -> Vec<T> {
        self.groups.par_iter().with_min_len(RUN).map(|&[first, _]| old[first as usize]).collect()
    }

    /// The same in place, for a numbering [that keeps the order](Self::of_partners).
    pub fn compact<T: Copy>(&self, values: &mut Vec<T>) {
        for (new, &[first, _]) in self.groups.iter().enumerate() {
            values[new] = values[first as usize];
        }
        values.truncate(self.groups.len());
        values.shrink_to_fit();
    }
}

/// Its lowest corner, and the length of its side.
fn bounding_cube(places: &[[f32; 3]]) -> ([f32; 3], f32) {
    let (mut low, mut high) = ([f32::INFINITY; 3], [f32::NEG_INFINITY; 3]);
    for place in places {
        for axis in 0..3 {
            (low[axis], high[axis]) = (low[axis].min(place[axis]), high[axis].max(place[axis]));
        }
    }
    (low, (0..3).map(|axis| high[axis] - low[axis]).fold(0.0, f32::max))
}

/// A cell's number, with its bits three places apart.
fn spread(cell: usize) -> u64 {
    (0..SIDE.ilog2()).map(|bit| (cell as u64 >> bit & 1) << (3 * bit)).sum()
}
