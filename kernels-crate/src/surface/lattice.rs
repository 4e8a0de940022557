//! Where the samples lie.

use core::ops::Range;

use super::{GROUP, TILE, WORD, low_bits};

/// The line from a point to the next along an axis.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The first point's indices in the volume.
    pub(super) start: [isize; 3],
    pub(super) axis: usize,
}

/// The points of a volume, and of the border round it if it has one. The first axis is fastest.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lattice {
    /// Points along each axis.
    size: [usize; 3],
    /// Layers of points without a sample on each side: 0 or 1.
    border: usize,
}

impl Lattice {
    /// The lattice of a volume with `shape` samples along its axes.
    pub fn new(shape: [usize; 3], bordered: bool) -> Self {
        let border = usize::from(bordered);
        Self { size: shape.map(|samples| samples + 2 * border), border }
    }

    /// The number of tiles. They hold a group that starts past the last point, as vertices are
    /// numbered backward from the start of the next group.
    pub fn tiles(&self) -> usize {
        (self.points() + GROUP).div_ceil(TILE)
    }

    /// How many tiles past its own the cells of a tile reach. Edges reach no further.
    pub fn reach(&self) -> usize {
        (self.stride(2) + self.stride(1) + WORD).div_ceil(TILE)
    }

    /// The samples of the planes that `tiles` touch.
    pub fn samples_of(&self, tiles: Range<usize>) -> Range<usize> {
        let [width, height, depth] = self.shape();
        let before = |plane: usize| plane.saturating_sub(self.border).min(depth) * width * height;
        let plane = self.stride(2);
        before(tiles.start * TILE / plane)..before((tiles.end * TILE).div_ceil(plane))
    }

    /// Word `index` of the signs. `pack` gives the signs of a run of at most [`WORD`] samples.
    #[inline(always)]
    pub fn pack_word(&self, index: usize, pack: impl Fn(Range<usize>) -> u64) -> u64 {
        let (first, end) = (index * WORD, self.points().min((index + 1) * WORD));
        if self.border == 0 {
            return if first < end { pack(first..end) } else { 0 };
        }
        let (mut word, mut point) = (0, first);
        while point < end {
            let [i, j, k] = self.locate(point);
            let (width, room) = (self.shape()[0] as isize, (end - point) as isize);
            let (from, to) = (i.max(0), width.min(i + room));
            if let Some(sample) = self.sample_at([from, j, k]) {
                let run = sample..sample + (to - from) as usize;
                word |= pack(run).unbounded_shl((point - first) as u32 + (from - i) as u32);
            }
            point += (width + 1 - i) as usize;
        }
        word
    }

    /// The samples at the ends of `edge`. An end on the border has none.
    #[inline(always)]
    pub fn ends(&self, edge: Edge) -> [Option<usize>; 2] {
        let ([i, j, k], step) = (edge.start, |axis| isize::from(edge.axis == axis));
        [self.sample_at([i, j, k]), self.sample_at([i + step(0), j + step(1), k + step(2)])]
    }

    #[inline(always)]
    fn shape(&self) -> [usize; 3] {
        let ([width, height, depth], both_sides) = (self.size, 2 * self.border);
        [width - both_sides, height - both_sides, depth - both_sides]
    }

    #[inline(always)]
    fn points(&self) -> usize {
        self.stride(2) * self.size[2]
    }

    /// How far apart neighbours along `axis` are numbered.
    #[inline(always)]
    pub(super) fn stride(&self, axis: usize) -> usize {
        [1, self.size[0], self.size[0] * self.size[1]][axis]
    }

    /// The indices of `point` in the volume. The near border has index -1.
    #[inline(always)]
    pub(super) fn locate(&self, point: usize) -> [isize; 3] {
        let (row, index) = (point / self.size[0], |place| place as isize - self.border as isize);
        [index(point % self.size[0]), index(row % self.size[1]), index(row / self.size[1])]
    }

    /// The same for the point `ahead` after `first`, whose indices are known: mostly no division.
    #[inline(always)]
    pub(super) fn locate_after(
        &self,
        first: usize,
        [i, j, k]: [isize; 3],
        ahead: usize,
    ) -> [isize; 3] {
        let i = i + ahead as isize;
        if i < (self.size[0] - self.border) as isize {
            [i, j, k]
        } else {
            self.locate(first + ahead)
        }
    }

    /// The sample with these indices, unless they are on the border.
    #[inline(always)]
    fn sample_at(&self, [i, j, k]: [isize; 3]) -> Option<usize> {
        let ([width, height, depth], i, j, k) = (self.shape(), i as usize, j as usize, k as usize);
        (i < width && j < height && k < depth).then(|| i + width * (j + height * k))
    }

    /// Which of the [`WORD`] points from `first` on have a next point along `axis`.
    #[inline(always)]
    pub(super) fn have_next(&self, first: usize, axis: usize) -> u64 {
        let stride = self.stride(axis);
        let period = stride * self.size[axis];
        if axis == 2 {
            return low_bits(period.saturating_sub(first + stride));
        }
        let (mut last, mut wrap) = (0, period - first % period);
        while wrap < WORD + stride {
            last |= low_bits(wrap) & !low_bits(wrap.saturating_sub(stride));
            wrap += period;
        }
        !last
    }
}
