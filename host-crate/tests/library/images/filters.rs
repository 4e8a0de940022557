//! Filters.

use breakeven::image::{Border, Footprint};
use breakeven::{Dtype, Element, Engine, with_dtype};
use kernels::ops::cast;

use super::{BORDERS, Place, SHAPES, Volume, footprint, numbers, places, plus};
use crate::support::{assert_same, random_bits};

on_every_placement!(
    along_one_axis,
    over_a_footprint,
    ranks_of_every_type,
    a_gaussian_spreads_a_point_by_sigma
);

/// Sums of small whole numbers are exact in any order.
fn weighted(volume: &Volume<i16>, steps: &[Place], weights: &[f64], border: Border) -> Vec<f64> {
    let term = |place, (&step, weight): (&Place, &f64)| {
        f64::from(volume.extended(plus(place, step), border)) * weight
    };
    places(volume.shape)
        .map(|place| steps.iter().zip(weights).fold(0.0, |sum, member| sum + term(place, member)))
        .collect()
}

fn ranked<T: Element>(volume: &Volume<T>, steps: &[Place], rank: usize, border: Border) -> Vec<T> {
    let at = |place| {
        let mut neighbours: Vec<_> =
            steps.iter().map(|&step| volume.extended(plus(place, step), border)).collect();
        neighbours.sort_by_key(|value| value.to_key());
        neighbours[rank]
    };
    places(volume.shape).map(at).collect()
}

fn along_one_axis(engine: &Engine) {
    let long: Vec<_> = (0..99).map(|tap| f64::from(tap % 3)).collect();
    let kernels: [&[f64]; 6] =
        [&[2.0], &[1.0, 4.0, 1.0], &[1.0, 2.0, 0.0, -2.0, -1.0], &[3.0, -1.0], &long[..97], &long];
    for (case, (shape, axis)) in
        SHAPES.iter().flat_map(|&shape| [0, 1, 2].map(|axis| (shape, axis))).enumerate()
    {
        let (volume, border, weights) =
            (numbers(case as u64, shape), BORDERS[case % 5], kernels[(case + case / 6) % 6]);
        let (x, len, origin) = (
            volume.tensor(),
            weights.len() as isize,
            -isize::from(weights.len() > 1 && case % 2 == 0),
        );
        let steps: Vec<_> = (0..len)
            .map(|tap| {
                [0, 1, 2].map(|other| if other == axis { tap - len / 2 - origin } else { 0 })
            })
            .collect();
        let sums = weighted(&volume, &steps, weights, border);
        for dtype in [Dtype::F32, Dtype::I32] {
            let found = x.correlate1d(weights, axis, origin, border.to(dtype)).cast(Dtype::F64);
            assert_eq!(engine.to_vec::<f64>(&found).unwrap(), sums, "case {case}");
        }

        let along = |value: isize, other: isize| {
            [0, 1, 2].map(|its| if its == axis { value } else { other })
        };
        let line = Footprint::cuboid(along(len, 1).map(|len| len as usize))
            .unwrap()
            .with_origin(&along(origin, 0))
            .unwrap();
        let means: Vec<_> = weighted(&volume, &steps, &[1.0; 99], border)
            .iter()
            .map(|sum| (sum / len as f64) as i16)
            .collect();
        assert_same(&engine.to_vec(&x.uniform_filter(&line, border)).unwrap(), &means);
        assert_same(
            &engine.to_vec(&x.minimum_filter(&line, border)).unwrap(),
            &ranked(&volume, &steps, 0, border),
        );
        assert_same(
            &engine.to_vec(&x.maximum_filter(&line, border)).unwrap(),
            &ranked(&volume, &steps, steps.len() - 1, border),
        );
    }
}

fn over_a_footprint(engine: &Engine) {
    for (case, shape) in SHAPES.into_iter().enumerate() {
        let (volume, border) = (numbers(case as u64, shape), BORDERS[case % 5]);
        let (footprint, steps) = footprint(case as u64, [[2, 3, 4], [3, 5, 5]][case % 2], 0.6);
        let (x, weights) = (
            volume.tensor(),
            (0..steps.len()).map(|tap| (tap % 5) as f64 - 1.0).collect::<Vec<_>>(),
        );
        let sums = x.correlate(&weights, &footprint, border.to(Dtype::F32)).cast(Dtype::F64);
        assert_eq!(
            engine.to_vec::<f64>(&sums).unwrap(),
            weighted(&volume, &steps, &weights, border)
        );
        let mirrored: Vec<_> = steps.iter().map(|step| step.map(|step| -step)).collect();
        let sums = x.convolve(&weights, &footprint, border.to(Dtype::F64));
        assert_eq!(
            engine.to_vec::<f64>(&sums).unwrap(),
            weighted(&volume, &mirrored, &weights, border)
        );
        for rank in [0, 3, steps.len() / 2, steps.len() - 2, steps.len() - 1] {
            assert_same(
                &engine.to_vec(&x.rank_filter(rank, &footprint, border)).unwrap(),
                &ranked(&volume, &steps, rank, border),
            );
        }
    }
}

fn ranks_of_every_type(engine: &Engine) {
    for (case, &dtype) in Dtype::ALL.iter().enumerate() {
        let (shape, border) = ([[5, 6, 7], [2, 1, 40], [9, 9, 1]][case % 3], BORDERS[case % 5]);
        with_dtype!(dtype, T => {
            let mut volume = Volume::<T> { shape, values: random_bits(case as u64, shape.iter().product()) };
            volume.values[..3].copy_from_slice(&[f64::NAN, -0.0, -f64::NAN].map(cast));
            for size in [[3, 3, 3], [1, 3, 3], [1, 2, 3]] {
                let steps: Vec<_> = places(size).map(|place| plus(place, size.map(|len| -(len as isize / 2)))).collect();
                let medians = volume.tensor().median_filter(&Footprint::cuboid(size).unwrap(), border);
                assert_same(&engine.to_vec::<T>(&medians).unwrap(), &ranked(&volume, &steps, steps.len() / 2, border));
            }
        });
    }
}

fn a_gaussian_spreads_a_point_by_sigma(engine: &Engine) {
    let (centre, sigmas) = ([4, 12, 20], [0.0, 1.5, 3.0]);
    let point = Volume::from_fn([9, 25, 41], |place| u8::from(place == centre));
    let blurred = point.tensor().gaussian_filter(&sigmas, Border::Reflect.to(Dtype::F32));
    let blurred = engine.to_vec::<f32>(&blurred).unwrap();
    let moment = |axis: usize, power: i32| -> f64 {
        places(point.shape)
            .zip(&blurred)
            .map(|(place, &share)| {
                ((place[axis] - centre[axis]) as f64).powi(power) * f64::from(share)
            })
            .sum()
    };
    assert!((moment(0, 0) - 1.0).abs() < 1e-6);
    for (axis, sigma) in sigmas.into_iter().enumerate() {
        assert!(
            moment(axis, 1).abs() < 1e-6 && (moment(axis, 2).sqrt() - sigma).abs() <= 1e-3 * sigma,
            "{axis}"
        );
    }
}
