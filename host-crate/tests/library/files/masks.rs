use breakeven::Element;
use breakeven::volume::{AnyNumber, Geometry, Grid, Threshold, otsu};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;

fn array<T: Element>(elements: &[T]) -> Array {
    Array::new(Grid::new(&[elements.len()], Order::C).unwrap(), elements.to_vec()).unwrap()
}

fn kept(engine: &Engine, threshold: Threshold, array: &Array) -> Vec<usize> {
    let mask = engine.eval(threshold.mask(&array.values())).unwrap();
    (0..mask.len()).filter(|&index| mask[index]).collect()
}

fn number(text: &str) -> AnyNumber {
    text.parse().unwrap()
}

fn levels_mean_what_they_say(engine: &Engine) {
    use Threshold::{Above, Below, Between};

    let bytes = array(&[0_u8, 1, 2, 255]);
    assert_eq!(kept(engine, Below(number("256")), &bytes), [0, 1, 2, 3]);
    assert_eq!(kept(engine, Above(number("1")), &bytes), [2, 3]);
    assert_eq!(kept(engine, Between(number("0.5"), number("2")), &bytes), [1, 2]);

    let longs = array(&[i64::MIN, 1 << 53, (1 << 53) + 1]);
    assert_eq!(kept(engine, Below(number("9007199254740993")), &longs), [0, 1]);
    assert_eq!(kept(engine, Above(number("-9223372036854775809")), &longs), [0, 1, 2]);

    let floats = array(&[0.1_f32, f32::NAN, 0.2]);
    assert_eq!(kept(engine, Above(number("0.1")), &floats), [2]);
    assert_eq!(kept(engine, Between(number("-inf"), number("inf")), &floats), [0, 2]);
}

fn a_negative_slope_turns_comparisons_round(engine: &Engine) {
    let scan = nifti::Nifti::new(true).floats(112, &[-2.0, 50.0]).read();
    assert_eq!(kept(engine, Threshold::Below(8.into()), &scan), [21, 22, 23]);
}

/// The value that leaves the least variance within the two classes, tried one by one.
fn plain_otsu(values: &[i16]) -> i16 {
    let spread = |keep: &dyn Fn(i16) -> bool| {
        let class: Vec<f64> = values.iter().filter(|&&x| keep(x)).map(|&x| x.into()).collect();
        let mean = class.iter().sum::<f64>() / class.len() as f64;
        class.iter().map(|x| (x - mean).powi(2)).sum::<f64>()
    };
    let within = |level: i16| spread(&|x| x <= level) + spread(&|x| x > level);
    values.iter().copied().min_by(|&a, &b| within(a).total_cmp(&within(b))).unwrap()
}

fn otsu_finds_the_best_cut(engine: &Engine) {
    let level = |array: Array| otsu(engine, &array.values());
    let mut random = StdRng::seed_from_u64(3);
    for reach in [3, 300, i16::MAX] {
        let values: Vec<i16> = (0..200).map(|_| random.random_range(-reach - 1..=reach)).collect();
        let wanted = plain_otsu(&values);
        assert_eq!(level(array(&values)), Ok(wanted.into()));
        let far = |x: i16| i64::from(x) - (1 << 60);
        assert_eq!(
            level(array(&values.into_iter().map(far).collect::<Vec<_>>())),
            Ok(far(wanted).into())
        );
    }
    // Bins are 1 wide, so the level is the middle of the one that holds 10.
    let floats = [0.0, 10.25, f32::NAN, 250.0, 256.0, f32::INFINITY];
    assert_eq!(level(array(&floats)), Ok(AnyNumber::Float(10.5)));
    assert_eq!(level(array(&[0_u32, 10_000, 250_000, 256_000])), Ok(AnyNumber::Float(10_500.0)));
    assert_eq!(level(array(&[7_u8; 5])), Ok(7.into()));
    assert_eq!(level(array(&[2.5, f64::NAN])), Ok(2.5.into()));
    assert_eq!(level(array(&[false, true])), Ok(0.into()));
    assert!(level(array(&[f32::NAN])).is_err());
}

on_every_placement!(
    levels_mean_what_they_say,
    a_negative_slope_turns_comparisons_round,
    otsu_finds_the_best_cut
);

#[test]
fn a_preview_is_the_same_however_the_volume_is_stored() {
    // The voxels at the patient's right, front and top are kept.
    let value =
        |[x, y, z]: [usize; 3]| u8::from(x >= 2 && y >= 2 && z >= 2) * 100 + (x + y + z) as u8;
    let preview = |rows: [[f64; 4]; 3], position: fn(usize, usize, usize) -> [usize; 3]| {
        let geometry = Geometry::new([rows[0], rows[1], rows[2], [0.0, 0.0, 0.0, 1.0]]).unwrap();
        let grid = Grid::new(&[5; 3], Order::Fortran).unwrap().with_geometry(geometry);
        let elements = (0..125).map(|n| value(position(n % 5, n / 5 % 5, n / 25))).collect();
        Threshold::Above(50.into()).preview(&Array::new(grid, elements).unwrap()).unwrap()
    };
    let upright = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
    let turned = [[0.0, -1.0, 0.0, 4.0], [0.0, 0.0, 1.0, 0.0], [-1.0, 0.0, 0.0, 4.0]];
    let picture = preview(upright, |i, j, k| [i, j, k]);
    assert!(picture == preview(turned, |i, j, k| [4 - j, k, 4 - i]));

    let (width, side) = picture.size();
    assert_eq!(width, 3 * side);
    for panel in 0..3 {
        let is_orange = |(column, row): (usize, usize)| {
            let [red, _, blue] =
                picture.pixels()[row * side / 4 * width + panel * side + column * side / 4];
            red > blue
        };
        assert_eq!([(1, 1), (3, 1), (1, 3), (3, 3)].map(is_orange), [true, false, false, false]);
    }
}
