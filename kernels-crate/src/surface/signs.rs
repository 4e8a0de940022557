//! The surface's connectivity, which follows from one bit for each point.

use super::cases::{Case, EDGES, start_and_axis};
use super::{Edge, GROUP, Lattice, TILE_GROUPS, TILE_WORDS, WORD, low_bits, ones};

/// `array::map`, written out: with constant indices the arrays stay in registers.
macro_rules! unrolled {
    ([$($value:literal),*], |$index:ident| $body:expr) => {
        [$({ let $index: usize = $value; $body }),*]
    };
}

/// Which points are inside, for the tiles from `first_tile` on. Points past `words` are not.
#[derive(Clone, Copy)]
pub struct Signs<'a> {
    /// The points.
    pub lattice: Lattice,
    /// The tile with which `words` starts.
    pub first_tile: usize,
    /// A bit for each point, lowest first.
    pub words: &'a [u64],
}

/// Where each group's `[vertices, triangles]` start, for the tiles from `first_tile` on.
#[derive(Clone, Copy)]
pub struct Numbering<'a> {
    /// The tile with which both slices start.
    pub first_tile: usize,
    /// Each tile's start in the mesh.
    pub tiles: &'a [[u64; 2]],
    /// Each group's start in its tile.
    pub groups: &'a [[u16; 2]],
}

impl Numbering<'_> {
    /// Turns each tile's counts into its start, given the start of the first.
    pub fn accumulate(tiles: &mut [[u64; 2]], mut start: [u64; 2]) {
        for tile in tiles {
            let [vertices, triangles] = core::mem::replace(tile, start);
            start = [start[0] + vertices, start[1] + triangles];
        }
    }

    /// The index of the first vertex and of the first triangle of `group`.
    #[inline(always)]
    pub fn start_of(&self, group: usize) -> [u64; 2] {
        let group = group - self.first_tile * TILE_GROUPS;
        let (tile, in_tile) = (self.tiles[group / TILE_GROUPS], self.groups[group]);
        [tile[0] + u64::from(in_tile[0]), tile[1] + u64::from(in_tile[1])]
    }
}

/// For each axis, which of some consecutive points start an edge that the surface crosses.
#[derive(Clone, Copy)]
struct Crossings([u64; 3]);

impl Crossings {
    /// The points that start any.
    #[inline(always)]
    fn points(self) -> u64 {
        self.0[0] | self.0[1] | self.0[2]
    }

    /// A bit for each axis along which `point` starts one.
    #[inline(always)]
    fn axes(self, point: usize) -> u64 {
        let [x, y, z] = self.0;
        (x >> point & 1) | (y >> point & 1) << 1 | (z >> point & 1) << 2
    }

    /// How many start before `point`.
    #[inline(always)]
    fn before(self, point: usize) -> u32 {
        let ([x, y, z], earlier) = (self.0, (1 << point) - 1);
        (x & earlier).count_ones() + (y & earlier).count_ones() + (z & earlier).count_ones()
    }
}

/// Consecutive points whose vertices' indices are known.
#[derive(Clone, Copy)]
struct Row {
    first_vertex: u32,
    crossings: Crossings,
}

impl Row {
    /// For `point` and the next, the vertex on the edge along each axis, if that is crossed.
    #[inline(always)]
    fn vertices_at(self, point: usize) -> [[u32; 3]; 2] {
        let mut next = self.first_vertex + self.crossings.before(point);
        let mut number = |corner: usize, axis: usize| {
            let crossed = (self.crossings.0[axis] >> point) as u32 >> corner & 1;
            let vertex = next;
            next += crossed;
            vertex
        };
        [[number(0, 0), number(0, 1), number(0, 2)], [number(1, 0), number(1, 1), number(1, 2)]]
    }
}

/// The cells of a group: the signs of the four rows of points that hold their corners.
#[derive(Clone, Copy)]
struct Cells([u64; 4]);

impl Cells {
    /// The cells that have corners on both sides, with those that wrap round the lattice.
    #[inline(always)]
    fn mixed(self) -> u64 {
        let [a, b, c, d] = self.0;
        let (any, all) = (a | b | c | d, a & b & c & d);
        (any | any >> 1) & !(all & all >> 1) & low_bits(GROUP)
    }

    #[inline(always)]
    fn case(self, cell: usize) -> Case {
        let mut inside = 0;
        for row in 0..4 {
            inside |= (self.0[row] >> cell & 3) << (2 * row);
        }
        Case::of(inside as u8)
    }
}

impl Signs<'_> {
    /// The numbers of vertices and of triangles in `group`.
    #[inline(always)]
    pub fn count(&self, group: usize) -> [u16; 2] {
        let first = group * GROUP;
        let cells = self.cells(first);
        if cells.mixed() == 0 {
            return [0, 0];
        }
        let vertices = self.crossings(first).before(GROUP);
        let triangles: usize =
            ones(self.crossed(first, cells)).map(|cell| cells.case(cell).count()).sum();
        [vertices as u16, triangles as u16]
    }

    /// Passes each crossed edge of `group` to `emit`, in the order of their vertices.
    #[inline(always)]
    pub fn edges(&self, group: usize, mut emit: impl FnMut(Edge)) {
        let first = group * GROUP;
        let crossings = self.crossings(first);
        let indices = self.lattice.locate(first);
        for point in ones(crossings.points() & low_bits(GROUP)) {
            let start = self.lattice.locate_after(first, indices, point);
            for axis in ones(crossings.axes(point)) {
                emit(Edge { start, axis });
            }
        }
    }

    /// Passes each triangle of `group` to `emit`, turned over if `mirrored`.
    ///
    /// `vertex_on` is scratch. The caller provides it because it is indexed at run time, which a
    /// GPU's registers cannot be.
    #[inline(always)]
    pub fn triangles(
        &self,
        group: usize,
        numbering: &Numbering<'_>,
        mirrored: bool,
        vertex_on: &mut [u32; EDGES],
        mut emit: impl FnMut([u32; 3]),
    ) {
        let first = group * GROUP;
        let cells = self.cells(first);
        let crossed = self.crossed(first, cells);
        if crossed == 0 {
            return;
        }
        let rows = unrolled!([0, 1, 2, 3], |row| self.row(first, row, numbering));
        for cell in ones(crossed) {
            let corners = unrolled!([0, 1, 2, 3], |row| rows[row].vertices_at(cell));
            *vertex_on = unrolled!([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11], |edge| {
                let (corner, axis) = start_and_axis(edge);
                corners[corner / 2][corner % 2][axis]
            });
            let case = cells.case(cell);
            for triangle in 0..case.count() {
                let [a, b, c] = case.triangle(triangle);
                let (b, c) = if mirrored { (c, b) } else { (b, c) };
                emit([vertex_on[a], vertex_on[b], vertex_on[c]]);
            }
        }
    }

    /// The crossed edges of the points from `first` on, right for one more than a [`GROUP`].
    #[inline(always)]
    fn crossings(&self, first: usize) -> Crossings {
        self.crossings_like(first, [first, first])
    }

    /// The same, given points that lie as `first` does in its row and in its plane. Rows that
    /// name the same points share the divisions that find the lattice's ends.
    #[inline(always)]
    fn crossings_like(&self, first: usize, [in_row, in_plane]: [usize; 2]) -> Crossings {
        let (lattice, here) = (&self.lattice, self.window(first));
        Crossings([
            (here ^ here >> 1) & lattice.have_next(in_row, 0),
            (here ^ self.window(first + lattice.stride(1))) & lattice.have_next(in_plane, 1),
            (here ^ self.window(first + lattice.stride(2))) & lattice.have_next(first, 2),
        ])
    }

    /// One of the four rows of the cells from `first` on.
    #[inline(always)]
    fn row(&self, first: usize, row: usize, numbering: &Numbering<'_>) -> Row {
        let start = self.row_start(first, row);
        let crossings = self.crossings_like(start, [first, self.row_start(first, row % 2)]);
        let next_group = start.div_ceil(GROUP);
        let [next_vertex, _] = numbering.start_of(next_group);
        let first_vertex = next_vertex as u32 - crossings.before(next_group * GROUP - start);
        Row { first_vertex, crossings }
    }

    #[inline(always)]
    fn row_start(&self, first: usize, row: usize) -> usize {
        first + row % 2 * self.lattice.stride(1) + row / 2 * self.lattice.stride(2)
    }

    #[inline(always)]
    fn cells(&self, first: usize) -> Cells {
        Cells(unrolled!([0, 1, 2, 3], |row| self.window(self.row_start(first, row))))
    }

    /// Those of `cells` that have triangles.
    #[inline(always)]
    fn crossed(&self, first: usize, cells: Cells) -> u64 {
        (0..3).fold(cells.mixed(), |crossed, axis| crossed & self.lattice.have_next(first, axis))
    }

    /// The signs of the [`WORD`] points from `first` on.
    #[inline(always)]
    fn window(&self, first: usize) -> u64 {
        let (index, shift) = (first / WORD - self.first_tile * TILE_WORDS, first % WORD);
        let word = |index| self.words.get(index).copied().unwrap_or(0);
        word(index) >> shift | word(index + 1) << 1 << (WORD - 1 - shift)
    }
}
