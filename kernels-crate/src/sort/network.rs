//! A sorting network, for items in registers.

/// Items that it sorts.
pub const WIDTH: usize = 10;

/// The fewest exchanges that do so.
#[rustfmt::skip]
pub const EXCHANGES: [(usize, usize); 29] = [
    (0, 8), (1, 9), (2, 7), (3, 5), (4, 6),
    (0, 2), (1, 4), (5, 8), (7, 9),
    (0, 3), (2, 4), (5, 7), (6, 9),
    (0, 1), (3, 6), (8, 9),
    (1, 5), (2, 3), (4, 8), (6, 7),
    (1, 2), (3, 5), (4, 6), (7, 8),
    (2, 3), (4, 5), (6, 7),
    (3, 4), (5, 6),
];

/// The items in ascending order, given a way to put two `in_order`.
#[inline(always)]
pub fn sorted<T: Copy>(mut items: [T; WIDTH], in_order: impl Fn(T, T) -> (T, T)) -> [T; WIDTH] {
    for &(low, high) in &EXCHANGES {
        (items[low], items[high]) = in_order(items[low], items[high]);
    }
    items
}

/// A network that sorts all rows of zeros and ones sorts anything.
#[test]
fn every_row_of_bits_is_sorted() {
    for bits in 0..1_u32 << WIDTH {
        let zeros = WIDTH - bits.count_ones() as usize;
        let expected = core::array::from_fn(|place| u32::from(place >= zeros));
        assert_eq!(
            sorted(core::array::from_fn(|place| bits >> place & 1), |a, b| (a & b, a | b)),
            expected
        );
    }
}
