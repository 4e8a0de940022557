//! The totals of a tile's parts, grouped as a block of the GPU groups them.

use kernels::scan::WARPS;
use kernels::simt::warp::WARP_SIZE;

/// What comes before each stretch of a tile, within that tile.
pub struct Tile<T> {
    before_warp: [T; WARPS],
    before_lane: [[T; WARP_SIZE]; WARPS],
    /// The total of the whole tile.
    pub total: T,
}

impl<T: Copy + Default> Tile<T> {
    /// Scans the totals of the tile's stretches. Those that a last tile lacks count as nothing.
    #[inline(always)]
    pub fn new(mut stretches: impl Iterator<Item = T>, merge: impl Fn(T, T) -> T) -> Self {
        let nothing = T::default();
        let (before_warp, before_lane) = ([nothing; WARPS], [[nothing; WARP_SIZE]; WARPS]);
        let mut tile = Self { before_warp, before_lane, total: nothing };
        for warp in 0..WARPS {
            let mut lanes = [nothing; WARP_SIZE];
            lanes.iter_mut().zip(&mut stretches).for_each(|(lane, total)| *lane = total);
            for distance in (0..WARP_SIZE.ilog2()).map(|level| 1 << level) {
                for lane in (distance..WARP_SIZE).rev() {
                    lanes[lane] = merge(lanes[lane - distance], lanes[lane]);
                }
            }
            tile.before_lane[warp][1..].copy_from_slice(&lanes[..WARP_SIZE - 1]);
            tile.before_warp[warp] = tile.total;
            tile.total = merge(tile.total, lanes[WARP_SIZE - 1]);
        }
        tile
    }

    /// The total that a stretch starts from, given that of all earlier tiles.
    #[inline(always)]
    pub fn start(&self, earlier_tiles: T, stretch: usize, merge: impl Fn(T, T) -> T) -> T {
        let (warp, lane) = (stretch / WARP_SIZE, stretch % WARP_SIZE);
        merge(merge(earlier_tiles, self.before_warp[warp]), self.before_lane[warp][lane])
    }
}
