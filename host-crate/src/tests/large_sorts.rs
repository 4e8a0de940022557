//! What a sort does only for very many keys, on few.

use std::time::Duration;

use super::Rig;
use crate::algorithms::sort::Sort;
use crate::driver::fake::Card;
use crate::{AnyExpr, Dtype, Element, Engine, Order, Placement, Tensor, input};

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

/// Bits that look random, and differ for each `index`.
fn scrambled(index: u64) -> u64 {
    let mix = |word: u64, odd: u64| (word ^ word >> 31).wrapping_mul(odd);
    [0x9e37_79b9_7f4a_7c15, 0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb]
        .into_iter()
        .fold(index + 1, mix)
}

/// Makes a key from its index and some random bits.
type Distribution = fn(u64, u64) -> u64;

/// Keys for each way that a plan can go, when there are about 10,000.
const DISTRIBUTIONS: [(&str, Distribution); 9] = [
    ("short runs", |_, bits| bits),
    ("short runs with ties", |index, _| scrambled(index % 4001) & 0x3_ffff_ffff_ffff),
    ("one key", |_, _| 0x1234_5678_9abc_def0),
    ("few keys, in long runs that are in order", |_, bits| scrambled(bits % 3)),
    ("bytes that agree", |_, bits| bits & 0x00ff_0000_ff00_00ff),
    ("bytes that repeat the sign", |_, bits| (bits as i64 >> 52) as u64),
    ("a long run", |index, bits| if index % 14 == 0 { 0x5a << 56 | bits & 0xffff } else { bits }),
    (
        "too long a run",
        |index, bits| if index % 7 == 0 { 0x5a << 56 | bits & 0xffff } else { bits },
    ),
    ("every magnitude", |index, bits| bits >> (index % 64)),
];

fn run<T: Element>(engine: &Engine, sort: Sort, inputs: &[AnyExpr<'_>], output: usize) -> Vec<T> {
    let outputs = AnyExpr::run(sort.planned(), inputs, None, &[]).unwrap();
    engine.to_vec(&Tensor::from(outputs[output].clone())).unwrap()
}

/// Sorts indices, and in turn keys alone, pairs, and wide indices in several launches.
fn assert_every_plan_gives_the_same_order(engine: &Engine, len: u64) {
    for (turn, (name, key)) in DISTRIBUTIONS.into_iter().enumerate() {
        let keys: Vec<i64> = (0..len).map(|index| key(index, scrambled(index)) as i64).collect();
        let mut order: Vec<u64> = (0..len).collect();
        order.sort_by_key(|&index| keys[index as usize]);
        let (inputs, indices) =
            ([input(&keys).into()], Sort::of_indices(Dtype::I64, Order::Ascending));
        assert!(run::<u64>(engine, indices, &inputs, 0) == order, "{name}");

        if turn % 3 == 0 {
            let sorted =
                run::<i64>(engine, Sort::new(Dtype::I64, None, Order::Ascending), &inputs, 0);
            assert!(
                sorted.into_iter().eq(order.iter().map(|&index| keys[index as usize])),
                "{name}"
            );
        } else if turn % 3 == 1 {
            let indices = indices.with_limits(len as usize / 2, 0, 0);
            assert!(
                run::<u64>(engine, indices, &inputs, 0) == order,
                "{name}, in several launches"
            );
        } else {
            let values: Vec<u16> = (0..len).map(|index| index as u16).collect();
            let sort = Sort::new(Dtype::I64, Some(Dtype::U16), Order::Ascending);
            let sorted = run::<u16>(engine, sort, &[input(&keys).into(), input(&values).into()], 1);
            assert!(sorted.into_iter().eq(order.iter().map(|&index| index as u16)), "{name}");
        }
    }
}

/// NaNs keep their order and their bits, though they are a long run that differs in its low bytes.
fn assert_a_plan_leaves_nans_last(engine: &Engine, len: u64) {
    let key = |index| match scrambled(index) {
        bits if index % 5 == 0 => f64::from_bits(bits | 0x7ff8 << 48),
        bits => (bits as i64) as f64,
    };
    let keys: Vec<f64> = (0..len).map(key).collect();
    let (nans, mut expected): (Vec<f64>, Vec<f64>) = keys.iter().partition(|key| key.is_nan());
    expected.sort_by(|a, b| b.total_cmp(a));
    expected.extend(nans);
    let sort = Sort::new(Dtype::F64, None, Order::Descending);
    let sorted = run::<f64>(engine, sort, &[input(&keys).into()], 0);
    assert!(sorted.into_iter().map(f64::to_bits).eq(expected.into_iter().map(f64::to_bits)));
}

#[test]
#[ignore = "needs a GPU"]
fn every_plan_gives_the_same_order() {
    let engine = Engine::new().on(Placement::Gpu);
    for len in [4097, 2 * 3584, 3584 + 4096, 10_001, 3_000_001] {
        assert_every_plan_gives_the_same_order(&engine, len);
        assert_a_plan_leaves_nans_last(&engine, len);
    }
}

#[test]
fn every_plan_gives_the_same_order_when_interpreted() {
    let rig = Rig::interpreted(Engine::builder());
    assert_every_plan_gives_the_same_order(&rig.gpu, 10_001);
    // The fake GPU has fewer blocks than this has tiles.
    assert_a_plan_leaves_nans_last(&rig.gpu, 90_000);
    rig.finish();
}

/// Keys whose digits are spread evenly, so that only the high two get a pass.
const EVEN_DISTRIBUTIONS: [(&str, Distribution); 6] = [
    ("random keys", |_, bits| bits),
    ("ties", |index, _| scrambled(index / 3)),
    ("both extremes", |index, bits| {
        [0x8000_0000, 0x7fff_ffff].get(index as usize).map_or(bits, |&key| key)
    }),
    ("empty pieces", |_, bits| bits & 0x03ff_ffff),
    ("few, long runs", |_, bits| bits & 0xff00_ffff | bits >> 8 & 0xff_0000),
    ("crowded bins", |index, _| (index / 250).wrapping_mul(0x0101_0101) + index / 64_000),
];

/// Sorts keys alone, and with values of 4 and of 8 bytes.
fn assert_pieces_give_the_same_order(engine: &Engine, len: u64) {
    for (turn, (name, key)) in EVEN_DISTRIBUTIONS.into_iter().enumerate() {
        let keys: Vec<i32> = (0..len).map(|index| key(index, scrambled(index)) as i32).collect();
        let (order, flip) = [(Order::Ascending, 0), (Order::Descending, -1)][turn % 2];
        let (values, mut indices): (Vec<u64>, Vec<u64>) =
            (0..len).map(|index| (index, index)).unzip();
        indices.sort_by_key(|&index| keys[index as usize] ^ flip);
        let sort = |values| Sort::new(Dtype::I32, values, order);

        let sorted = run::<i32>(engine, sort(None), &[input(&keys).into()], 0);
        assert!(sorted.into_iter().eq(indices.iter().map(|&index| keys[index as usize])), "{name}");
        let wide = [input(&keys).into(), input(&values).into()];
        assert!(run::<u64>(engine, sort(Some(Dtype::U64)), &wide, 1) == indices, "{name}");
        let narrow = [input(&keys).into(), input(&values).cast::<u32>().into()];
        let moved = run::<u32>(engine, sort(Some(Dtype::U32)), &narrow, 1);
        assert!(moved.into_iter().map(u64::from).eq(indices), "{name}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn pieces_give_the_same_order() {
    let engine = Engine::new().on(Placement::Gpu);
    for len in [4097, 64_000, 3_008_001] {
        assert_pieces_give_the_same_order(&engine, len);
    }
}

#[test]
fn pieces_give_the_same_order_when_interpreted() {
    let rig = Rig::interpreted(Engine::builder());
    assert_pieces_give_the_same_order(&rig.gpu, 64_000);
    rig.finish();
}

#[test]
fn every_way_keeps_to_the_limits_of_smaller_cards() {
    for card in [Card::V100, Card::T4, Card::RTX_4060] {
        let rig = Rig::on_card(card, Engine::builder().longest_launch(Duration::ZERO));
        assert_every_way_gives_the_same_order(&rig.gpu, 25_000, [9000, 17_000, 20_000]);
        assert_a_plan_leaves_nans_last(&rig.gpu, 10_001);
        assert_pieces_give_the_same_order(&rig.gpu, 4097);
        rig.finish();
    }
}
