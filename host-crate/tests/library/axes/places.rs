//! The index of an extreme among all the elements of a tensor whose axes are permuted.

use breakeven::tensor::keepdims;
use breakeven::{Engine, Tensor, s};

use crate::support::uniform;

on_every_placement!(the_first_in_row_major_order_is_found);

fn the_first_in_row_major_order_is_found(engine: &Engine) {
    let len = 1 << 15;
    let tied: Vec<_> = uniform(1, len, -50.0..50.0).into_iter().map(f32::round).collect();
    let with = |rare: f32| tied.iter().map(|&x| if x == 7.0 { rare } else { x }).collect();
    let zeros = tied.iter().map(|&x| if x == 7.0 { 0.0 } else { -0.0 }).collect();
    for (elements, shape) in [
        (tied.clone(), &[2; 15][..]),
        (with(f32::NAN), &[8, 1, 64, 64]),
        (zeros, &[2, len / 2]),
        (with(f32::INFINITY), &[len / 4, 2, 2]),
    ] {
        let x = Tensor::from_vec(elements, shape).unwrap().t().index(s![..;-1]);
        let in_order = engine.to_vec::<f32>(&x).unwrap();
        let first_nan = in_order.iter().position(|x| x.is_nan());
        let numbers = || in_order.iter().copied().filter(|x| !x.is_nan());
        let least = numbers().min_by(f32::total_cmp).unwrap();
        let greatest = numbers().max_by(f32::total_cmp).unwrap();
        let equal = |extreme| in_order.iter().position(|&x| x == extreme);
        let same = |extreme: f32| in_order.iter().position(|x| x.to_bits() == extreme.to_bits());
        assert_eq!(x.argmax(keepdims(..)).shape().unwrap(), vec![1; shape.len()]);
        for (found, expected) in [
            (x.argmax(..), first_nan.or(equal(greatest))),
            (x.position_of_max(), first_nan.or(same(greatest))),
            (x.position_of_min(), first_nan.or(same(least))),
            (x.nanargmin(..), equal(least)),
        ] {
            assert_eq!(engine.item::<i64>(&found).ok(), expected.map(|it| it as i64), "{shape:?}");
        }
    }
}
