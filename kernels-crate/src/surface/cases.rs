//! The triangles of a cell for each of the 256 ways its corners can be inside, derived while
//! compiling.
//!
//! Bit `axis` of a corner's number says on which side of that axis it lies. On each face, the
//! surface cuts off every run of inside corners. That depends on the face alone, so the two cells
//! that share it agree, and there are no cracks. The cuts join into loops round the cell, and each
//! loop is filled with a fan of triangles.

/// Edges of a cell.
pub const EDGES: usize = 12;

/// The most triangles that one cell has.
pub const MOST_TRIANGLES: usize = 5;

/// The corner at which `edge` starts, and the axis along which it runs.
#[inline(always)]
pub const fn start_and_axis(edge: usize) -> (usize, usize) {
    let axis = edge / 4;
    ((edge & 1) << ((axis + 1) % 3) | (edge >> 1 & 1) << ((axis + 2) % 3), axis)
}

/// A cell's triangles: four bits for each edge that they name, and their number in the top four.
#[derive(Clone, Copy)]
pub struct Case(u64);

static CASES: [Case; 256] = {
    let mut cases = [Case(0); 256];
    let mut inside = 0;
    while inside < cases.len() {
        cases[inside] = Case::derive(inside);
        inside += 1;
    }
    cases
};

impl Case {
    /// The case whose inside corners are the bits of `inside`.
    #[inline(always)]
    pub fn of(inside: u8) -> Self {
        CASES[usize::from(inside)]
    }

    /// The number of triangles.
    #[inline(always)]
    pub const fn count(self) -> usize {
        (self.0 >> 60) as usize
    }

    /// The edges of a triangle's vertices, anticlockwise as seen from outside.
    #[inline(always)]
    pub fn triangle(self, index: usize) -> [usize; 3] {
        let edges = (self.0 >> (12 * index)) as usize;
        [edges & 15, edges >> 4 & 15, edges >> 8 & 15]
    }

    const fn derive(inside: usize) -> Self {
        let mut next = cuts(inside);
        let (mut case, mut first) = (Self(0), 0);
        while first < EDGES {
            let (mut ring, mut len, mut edge) = ([0; EDGES], 0, first);
            while let Some(following) = next[edge].take() {
                ring[len] = edge;
                (len, edge) = (len + 1, following);
            }
            if len > 0 {
                case.fill(ring.split_at(len).0);
            }
            first += 1;
        }
        case
    }

    const fn fill(&mut self, ring: &[usize]) {
        let (apex, mut step) = (best_apex(ring), 1);
        while step + 1 < ring.len() {
            assert!(self.count() < MOST_TRIANGLES);
            let second = ring[(apex + step) % ring.len()];
            let third = ring[(apex + step + 1) % ring.len()];
            self.0 |= ((ring[apex] | second << 4 | third << 8) as u64) << (12 * self.count());
            self.0 += 1 << 60;
            step += 1;
        }
    }
}

/// For each crossed edge, the edge at the other end of the cut that starts on it.
const fn cuts(inside: usize) -> [Option<usize>; EDGES] {
    let mut next = [None; EDGES];
    let mut side = 0;
    while side < 6 * 4 {
        let (face, entry) = (side / 4, side % 4);
        let (from, to) = (face_corner(face, entry), face_corner(face, entry + 1));
        if inside >> from & 1 == 0 && inside >> to & 1 == 1 {
            let mut exit = entry + 1;
            while inside >> face_corner(face, exit + 1) & 1 == 1 {
                exit += 1;
            }
            let leaves = edge_between(face_corner(face, exit), face_corner(face, exit + 1));
            next[edge_between(from, to)] = Some(leaves);
        }
        side += 1;
    }
    next
}

/// The corner that is `step` steps anticlockwise round `face`, as seen from outside the cell.
const fn face_corner(face: usize, step: usize) -> usize {
    let (axis, side) = (face / 2, face % 2);
    let (u, v) = [(0, 0), (1, 0), (1, 1), (0, 1)][step % 4];
    let (u, v) = if side == 1 { (u, v) } else { (v, u) };
    side << axis | u << ((axis + 1) % 3) | v << ((axis + 2) % 3)
}

const fn edge_between(a: usize, b: usize) -> usize {
    let axis = (a ^ b).trailing_zeros() as usize;
    4 * axis + (a >> ((axis + 1) % 3) & 1) + 2 * (a >> ((axis + 2) % 3) & 1)
}

/// The place in `ring` whose fan has the shortest diagonals, none of which lies in a face: the
/// cell behind that face could draw the same one, and four triangles would meet in an edge.
const fn best_apex(ring: &[usize]) -> usize {
    let (mut best, mut least, mut apex) = (None, usize::MAX, 0);
    while apex < ring.len() {
        let (mut total, mut step) = (0usize, 2);
        while step + 1 < ring.len() {
            total = total.saturating_add(diagonal(ring[apex], ring[(apex + step) % ring.len()]));
            step += 1;
        }
        if total < least {
            (best, least) = (Some(apex), total);
        }
        apex += 1;
    }
    best.expect("every loop has a fan that keeps off the faces")
}

/// The squared distance between two edges' middles, or the largest number if they share a face.
const fn diagonal(a: usize, b: usize) -> usize {
    let (mut squared, mut axis) = (0, 0);
    while axis < 3 {
        let (a, b) = (middle(a, axis), middle(b, axis));
        if a == b && a != 1 {
            return usize::MAX;
        }
        squared += a.abs_diff(b).pow(2);
        axis += 1;
    }
    squared
}

/// A coordinate of the middle of `edge`, in halves of the cell.
const fn middle(edge: usize, axis: usize) -> usize {
    let (start, along) = start_and_axis(edge);
    if axis == along { 1 } else { 2 * (start >> axis & 1) }
}
