//! Sorting networks that find one rank.

/// Pairs of places whose items are put in order, one pair after another, so that the place `rank` of `len` gets the
/// item that sorting would leave there. They are those of Batcher's odd-even merge sort that it depends on.
pub fn selecting(len: usize, rank: usize) -> Vec<[u32; 2]> {
    let mut exchanges = Vec::new();
    for half in (0..len.next_power_of_two().ilog2()).map(|level| 1_usize << level) {
        for gap in (0..=half.ilog2()).map(|level| half >> level) {
            let is_due = |&low: &usize| {
                low & gap == gap % half && low / (2 * half) == (low + gap) / (2 * half)
            };
            exchanges
                .extend((0..len - gap).filter(is_due).map(|low| [low as u32, (low + gap) as u32]));
        }
    }
    let mut matters = vec![false; len];
    matters[rank] = true;
    exchanges.reverse();
    exchanges.retain(|pair| {
        let is_needed = pair.iter().any(|&place| matters[place as usize]);
        pair.iter().for_each(|&place| matters[place as usize] = is_needed);
        is_needed
    });
    exchanges.reverse();
    exchanges
}

/// A network that is right for all rows of zeros and ones is right for anything.
#[test]
fn every_rank_of_every_row_of_bits_is_found() {
    for (len, rank) in (1..=11).flat_map(|len| (0..len).map(move |rank| (len, rank))) {
        let exchanges = selecting(len, rank);
        for bits in 0..1_u32 << len {
            let mut items: Vec<_> = (0..len).map(|place| bits >> place & 1).collect();
            for [low, high] in exchanges.iter().map(|pair| pair.map(|place| place as usize)) {
                (items[low], items[high]) = (items[low] & items[high], items[low] | items[high]);
            }
            assert_eq!(items[rank], u32::from(rank >= len - bits.count_ones() as usize));
        }
    }
}
