//! Whether a collapse keeps the surface's topology.

use crate::mesh::branchless::Branchless;
use crate::mesh::fans::Fans;

/// What surrounds an edge.
#[derive(Default)]
pub(super) struct Link {
    /// For each end, the far edges of the triangles that a collapse would leave.
    pub fans: [Vec<[u32; 2]>; 2],
    /// The third corners of those that it would remove.
    pub opposite: Vec<u32>,
}

impl Link {
    /// Becomes the link of an edge, in the memory that it has. `present` gives the vertex that now stands for one.
    #[inline]
    pub fn gather(&mut self, fans: &Fans, [a, b]: [u32; 2], present: impl Fn(u32) -> u32) {
        for (fan, [hub, other]) in self.fans.iter_mut().zip([[a, b], [b, a]]) {
            fan.clear();
            // Both ends find the same ones.
            self.opposite.clear();
            for &[from, to] in fans.at(hub) {
                let (from, to) = (present(from), present(to));
                let is_on_edge = (from == other) | (to == other);
                fan.push_if([from, to], (from != to) & !is_on_edge);
                self.opposite.push_if(from ^ to ^ other, is_on_edge);
            }
        }
    }

    /// Whether a collapse would neither pinch the surface nor flatten a shell, given which ends are on the rim.
    pub fn keeps_topology(&self, on_rim: [bool; 2]) -> bool {
        let [own, other] = &self.fans;
        // The link condition: any further neighbour that the ends have in common would pinch the surface.
        let is_further = |end| !self.opposite.contains(end) && other.as_flattened().contains(end);
        let is_pinched = own.as_flattened().iter().any(is_further)
            || self.opposite.len() == 2 && on_rim == [true; 2];
        let fewest = if on_rim == [false; 2] { 3 } else { 1 };
        !is_pinched && own.len() + other.len() >= fewest
    }
}
