//! Morphology, components, distances and statistics by label.

use breakeven::image::{Cleaning, Footprint, Morphology};
use breakeven::{Dtype, Engine, Placement, Tensor, s};
use rand::Rng;

use super::{Place, SHAPES, Volume, footprint, numbers, places, plus};
use crate::support::{assert_same, engine};

on_every_placement!(
    erosion_and_dilation,
    labels_and_holes,
    a_winding_path_is_one_component,
    cleaning,
    distances,
    statistics
);

fn mask(seed: usize, shape: [usize; 3], share: f64) -> Volume<bool> {
    Volume::random(seed as u64, shape, |random| random.random_bool(share))
}

/// The steps to the neighbours along up to so many axes at once.
fn neighbours(rank: usize) -> Vec<Place> {
    let steps = places([3; 3]).map(|place| plus(place, [-1; 3]));
    steps.filter(|step| step.iter().filter(|&&step| step != 0).count() <= rank).collect()
}

/// Labels by flooding from each voxel in turn.
fn flooded(mask: &Volume<bool>, steps: &[Place]) -> (Volume<i32>, i32) {
    let (mut labels, mut count) = (Volume::from_fn(mask.shape, |_| 0), 0);
    for seed in places(mask.shape) {
        let mut front = vec![seed];
        count += i32::from(mask.get(seed).unwrap() && labels.get(seed) == Some(0));
        while let Some(place) = front.pop() {
            if let Some(at) =
                mask.offset(place).filter(|&at| mask.values[at] && labels.values[at] == 0)
            {
                labels.values[at] = count;
                front.extend(steps.iter().map(|&step| plus(place, step)));
            }
        }
    }
    (labels, count)
}

/// The components that have no neighbour outside.
fn enclosed(mask: &Volume<bool>, steps: &[Place]) -> Volume<bool> {
    let (labels, _) = flooded(mask, steps);
    let at_edge = places(mask.shape)
        .filter(|&place| steps.iter().any(|&step| mask.get(plus(place, step)).is_none()));
    let open: Vec<_> = at_edge.map(|place| labels.get(place).unwrap()).chain([0]).collect();
    Volume::from_fn(mask.shape, |place| !open.contains(&labels.get(place).unwrap()))
}

fn erosion_and_dilation(engine: &Engine) {
    for (case, shape) in SHAPES.into_iter().chain([[2, 3, 200]]).enumerate() {
        let (size, share) = [([3, 3, 3], 0.4), ([1, 2, 150], 0.02), ([1, 1, 70], 1.0)][case % 3];
        let ((structure, steps), within) =
            (footprint(case as u64 * 37, size, share), mask(9, shape, 0.8));
        for (erodes, outside) in [(false, false), (false, true), (true, false), (true, true)] {
            let given = mask(case, shape, if erodes { 0.99 } else { 0.01 });
            let step = |from: Volume<bool>| {
                Volume::from_fn(shape, |place| {
                    let is_set = |step: Place| from.get(plus(place, step)).unwrap_or(outside);
                    match within.get(place).unwrap() {
                        true if erodes => steps.iter().all(|&step| is_set(step)),
                        true => steps.iter().any(|step| is_set(step.map(|step| -step))),
                        false => is_set([0; 3]),
                    }
                })
            };
            let how = Morphology::from(&structure)
                .iterations(2)
                .outside(outside)
                .within(&within.tensor());
            let found = if erodes {
                given.tensor().binary_erosion(how)
            } else {
                given.tensor().binary_dilation(how)
            };
            assert_same(&engine.to_vec(&found).unwrap(), &step(step(given.clone())).values);
        }
    }
}

fn labels_and_holes(engine: &Engine) {
    for (case, (shape, rank)) in
        SHAPES.iter().flat_map(|&shape| [1, 2, 3].map(|rank| (shape, rank))).enumerate()
    {
        let (given, steps) =
            (mask(case, shape, [0.45, 0.15, 0.8, 0.3][case % 4]), neighbours(rank));
        let (structure, (wanted, count)) =
            (Footprint::connectivity(3, rank).unwrap(), flooded(&given, &steps));
        let (labels, found) = given.tensor().label(&structure);
        engine.evaluate(&[&labels, &found]).unwrap();
        assert_same(&engine.to_vec(&labels).unwrap(), &wanted.values);
        assert_eq!(engine.item::<i64>(&found).unwrap(), i64::from(count));

        let holes = enclosed(&given, &steps);
        let filled: Vec<_> = given
            .values
            .iter()
            .zip(holes.values)
            .map(|(&is_open, is_hole)| !is_open || is_hole)
            .collect();
        assert_same(
            &engine.to_vec(&(!given.tensor()).binary_fill_holes(&structure)).unwrap(),
            &filled,
        );
    }
    let (labels, count) =
        Tensor::zeros([3, 70], Dtype::U8).label(&Footprint::connectivity(2, 1).unwrap());
    assert_eq!(
        (engine.to_vec::<i32>(&labels).unwrap(), engine.item::<i64>(&count).unwrap()),
        (vec![0; 210], 0)
    );
}

fn a_winding_path_is_one_component(engine: &Engine) {
    let (rows, columns) = (150, 141);
    let turn = |column: isize| if column % 4 == 1 { rows - 1 } else { 0 };
    let path = Volume::from_fn([1, rows as usize, columns], |[_, row, column]| {
        column % 2 == 0 || row == turn(column)
    });
    let (labels, _) = path.tensor().label(&Footprint::connectivity(3, 1).unwrap());
    assert_same(
        &engine.to_vec(&labels).unwrap(),
        &path.values.iter().map(|&it| i32::from(it)).collect::<Vec<_>>(),
    );
}

fn cleaning(engine: &Engine) {
    let (given, faces) = (mask(3, [9, 14, 70], 0.27), neighbours(1));
    let cleaned = |set: &dyn Fn(&mut Cleaning)| {
        let mut cleaning = Cleaning::default();
        set(&mut cleaning);
        engine.to_vec::<bool>(&given.tensor().cleaned(&cleaning, &[2.0, 1.0, 1.0])).unwrap()
    };
    let inner = enclosed(&given, &faces);
    let (labels, count) = flooded(&inner, &faces);
    let size = |label: i32| {
        if label == 0 { 0 } else { labels.values.iter().filter(|&&it| it == label).count() }
    };
    let largest = (1..=count).rev().max_by_key(|&label| size(label)).unwrap();
    let those = |is_kept: &dyn Fn(i32) -> bool| {
        labels.values.iter().map(|&label| is_kept(label)).collect::<Vec<_>>()
    };
    assert_same(&cleaned(&|it| it.clear_border = true), &inner.values);
    assert_same(
        &cleaned(&|it| (it.clear_border, it.least_voxels) = (true, 5)),
        &those(&|label| size(label) >= 5),
    );
    assert_same(
        &cleaned(&|it| (it.clear_border, it.largest) = (true, true)),
        &those(&|label| label == largest),
    );

    // A ball of this radius is a cross within a plane, and the background goes on outside.
    let cross: Vec<_> = faces.iter().filter(|step| step[0] == 0).collect();
    let is_near = |place| cross.iter().any(|&&step| given.get(plus(place, step)) == Some(true));
    let closed =
        Volume::from_fn(given.shape, |place| cross.iter().all(|&&step| is_near(plus(place, step))));
    assert_same(&cleaned(&|it| it.closing = 1.2), &closed.values);
}

fn distances(engine: &Engine) {
    for (case, shape) in SHAPES.into_iter().chain([[1, 2, 300]]).enumerate() {
        let (given, sampling) =
            (mask(case, shape, [0.99, 0.7][case % 2]), [[1.0; 3], [2.5, 0.75, 0.5]][case / 2 % 2]);
        let background: Vec<_> =
            places(shape).filter(|&place| !given.get(place).unwrap()).collect();
        let squared = |a: Place, b: Place| {
            (0..3).map(|axis| ((a[axis] - b[axis]) as f64 * sampling[axis]).powi(2)).sum::<f64>()
        };
        let nearest = |place| {
            background
                .iter()
                .map(|&other| squared(place, other))
                .fold(f64::INFINITY, f64::min)
                .sqrt()
        };
        let found = engine.to_vec(&given.tensor().distance_transform_edt(&sampling)).unwrap();
        assert_same(&found, &Volume::from_fn(shape, nearest).values);
    }
}

fn statistics(engine: &Engine) {
    for scale in [1, 1 << 40] {
        let (values, labels) = (
            numbers(1, [3, 20, 50]),
            Volume::random(2, [3, 20, 50], |random| random.random_range(-1..6_i64) * scale),
        );
        let (wanted, x) = ([4, -1, 9, 2, 4].map(|label| label * scale), values.tensor());
        let regions = x.cast(Dtype::F32).by_label(&labels.tensor(), &wanted);
        let found = [regions.count(), regions.mean(), regions.var(), regions.min(), regions.max()];
        let found =
            found.map(|statistic| engine.to_vec::<f64>(&statistic.cast(Dtype::F64)).unwrap());
        for (at, label) in wanted.into_iter().enumerate() {
            let own: Vec<_> = values
                .values
                .iter()
                .zip(&labels.values)
                .filter(|(_, its)| **its == label)
                .map(|(&it, _)| f64::from(it))
                .collect();
            let (count, extreme) =
                (own.len() as f64, |pick| own.iter().copied().reduce(pick).unwrap_or(0.0));
            let mean = own.iter().sum::<f64>() / count;
            let variance = own.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / count;
            let [least, greatest] = [f64::min, f64::max].map(extreme);
            assert_same(
                &[0, 1, 3, 4].map(|statistic| found[statistic][at]),
                &[count, mean, least, greatest],
            );
            assert!(
                (found[2][at] - variance).abs() < 1e-9 || own.is_empty() && found[2][at].is_nan()
            );
        }
    }
}

#[test]
#[ignore = "needs a GPU, and 24 GB on either side"]
fn labels_are_right_past_two_to_the_31_voxels() {
    // Pillars of 7 by 7 through the planes, cut by one of the last.
    let ([planes, rows, columns], cut) = ([2060, 1024, 1024], 2055);
    let has = |len: usize| (Tensor::arange(len) % 8).ne(0);
    let mask = Tensor::arange(planes).ne(cut).reshape([planes, 1, 1])
        & has(rows).reshape([rows, 1])
        & has(columns);
    for engine in [Placement::Cpu, Placement::Gpu].map(engine) {
        let (labels, count) = mask.label(&Footprint::connectivity(3, 1).unwrap());
        engine.evaluate(&[&labels, &count]).unwrap();
        assert_eq!(engine.item::<i64>(&count).unwrap(), 2 * 128 * 128);
        let last_corner =
            engine.to_vec::<i64>(&labels.index(s![cut - 1..cut + 2, -1, -1])).unwrap();
        assert_eq!(last_corner, [128 * 128, 0, 2 * 128 * 128]);
    }
}
