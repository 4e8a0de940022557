//! What a sort does only for very many keys, on few.

use super::Rig;
use crate::algorithms::sort::Sort;
use crate::{AnyExpr, Dtype, Engine, Order, Placement, Tensor, input};

/// Sorts in several launches a pass, with wide indices, and with long tiles.
fn assert_every_way_gives_the_same_order(engine: &Engine, len: i32, launches: [usize; 3]) {
    let keys: Vec<i32> = (0..len).map(|index| (index % 9973).wrapping_mul(0x2545_f491)).collect();
    let mut expected: Vec<u64> = (0..keys.len() as u64).collect();
    expected.sort_by_key(|&index| keys[index as usize]);

    let (wide, narrow) = (0, 1 << 32);
    let ways = [(narrow, usize::MAX), (wide, usize::MAX), (narrow, 0)];
    for (launch, (narrow_indices, short_tiles)) in launches.into_iter().zip(ways) {
        let sort = Sort::of_indices(Dtype::I32, Order::Ascending);
        let sort = sort.with_limits(launch, narrow_indices, short_tiles);
        let indices = AnyExpr::run(sort, &[input(&keys).into()], None, &[]).unwrap().swap_remove(0);
        let indices = engine.to_vec::<u64>(&Tensor::from(indices)).unwrap();
        assert!(indices == expected, "{launch} keys a launch");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_ways_of_large_sorts_give_the_same_order() {
    let engine = Engine::new().on(Placement::Gpu);
    assert_every_way_gives_the_same_order(&engine, 50_000, [9000, 17_000, 20_000]);
}

#[test]
fn the_ways_of_large_sorts_give_the_same_order_when_interpreted() {
    let rig = Rig::interpreted(Engine::builder());
    assert_every_way_gives_the_same_order(&rig.gpu, 25_000, [9000, 17_000, 20_000]);
    rig.finish();
}
