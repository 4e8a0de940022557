//! Images, beside references that visit one voxel at a time.

mod filters;
mod masks;
mod resampling;

use breakeven::image::{Border, Footprint};
use breakeven::plan::Machine;
use breakeven::{Element, Engine, Placement, Tensor};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

type Place = [isize; 3];

/// Thin along each axis in turn, and past a word, a warp and a tile.
const SHAPES: [[usize; 3]; 6] =
    [[1, 1, 1], [1, 9, 131], [7, 1, 64], [5, 35, 2], [130, 3, 3], [6, 7, 65]];

const BORDERS: [Border; 5] =
    [Border::Reflect, Border::Mirror, Border::Nearest, Border::GridWrap, Border::GridConstant(7.0)];

#[derive(Clone)]
struct Volume<T> {
    shape: [usize; 3],
    values: Vec<T>,
}

fn places([planes, rows, columns]: [usize; 3]) -> impl Iterator<Item = Place> {
    (0..planes * rows * columns).map(move |at| {
        [at / columns / rows, at / columns % rows, at % columns].map(|it| it as isize)
    })
}

fn plus(place: Place, step: Place) -> Place {
    [0, 1, 2].map(|axis| place[axis] + step[axis])
}

impl<T: Element> Volume<T> {
    fn from_fn(shape: [usize; 3], value: impl FnMut(Place) -> T) -> Self {
        Self { shape, values: places(shape).map(value).collect() }
    }

    fn random(seed: u64, shape: [usize; 3], mut value: impl FnMut(&mut SmallRng) -> T) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        Self::from_fn(shape, |_| value(&mut random))
    }

    fn tensor(&self) -> Tensor<'_> {
        Tensor::from_slice(&self.values, self.shape).unwrap()
    }

    fn offset(&self, place: Place) -> Option<usize> {
        (0..3).try_fold(0, |offset, axis| {
            (0..self.shape[axis] as isize)
                .contains(&place[axis])
                .then(|| offset * self.shape[axis] + place[axis] as usize)
        })
    }

    fn get(&self, place: Place) -> Option<T> {
        self.offset(place).map(|offset| self.values[offset])
    }

    /// The value anywhere, found by folding once at a time. The constant is 7.
    fn extended(&self, mut place: Place, border: Border) -> T {
        for (at, last) in place.iter_mut().zip(self.shape.map(|len| len as isize - 1)) {
            while !(0..=last).contains(at) {
                *at = match (border, *at < 0) {
                    (Border::GridConstant(_), _) => return kernels::ops::cast(7_u8),
                    _ if last == 0 => 0,
                    (Border::Reflect, true) => -1 - *at,
                    (Border::Reflect, false) => 2 * last + 1 - *at,
                    (Border::Mirror, true) => -*at,
                    (Border::Mirror, false) => 2 * last - *at,
                    (Border::Nearest, _) => (*at).clamp(0, last),
                    _ => at.rem_euclid(last + 1),
                };
            }
        }
        self.get(place).unwrap()
    }
}

fn numbers(seed: u64, shape: [usize; 3]) -> Volume<i16> {
    Volume::random(seed, shape, |random| random.random_range(-100..100))
}

/// A footprint with a random origin, of which about this share are members, and the step to each.
fn footprint(seed: u64, shape: [usize; 3], share: f64) -> (Footprint, Vec<Place>) {
    let mut members = Volume::random(seed, shape, |random| random.random_bool(share));
    members.values[0] = true;
    let centre = shape.map(|len| (seed as usize % len) as isize);
    let steps = places(shape)
        .filter(|&place| members.get(place).unwrap())
        .map(|place| plus(place, centre.map(|at| -at)))
        .collect();
    let origin = [0, 1, 2].map(|axis| centre[axis] - shape[axis] as isize / 2);
    (Footprint::new(shape, members.values).unwrap().with_origin(&origin).unwrap(), steps)
}

#[test]
#[ignore = "needs a GPU"]
fn a_volume_beyond_the_budget_goes_through_in_slabs() {
    use breakeven::image::{Alignment, Interpolation::Linear};

    let volume = numbers(1, [60, 24, 33]);
    let budget = volume.values.len();
    let tight =
        Engine::builder().machine(Machine::h100()).device_budget(budget).build().on(Placement::Gpu);
    let (x, cube) = (volume.tensor(), Footprint::cuboid([3; 3]).unwrap());
    let (tilt, shift) = ([0.9, 0.1, -0.1, 0.0, 1.0, 0.2, 0.1, 0.0, 1.0], [2.0, -1.0, 0.5]);
    let results = [
        x.gaussian_filter(&[1.0, 0.7, 0.5], Border::Reflect),
        x.correlate1d(&[1.0, 2.0, 3.0, 4.0], 0, 1, Border::Mirror),
        x.median_filter(&cube, Border::Nearest),
        x.correlate(&[0.5; 27], &cube, Border::Constant(3.0)),
        x.zoom([100, 20, 40], Alignment::Edges, Linear, Border::Nearest),
        x.affine_transform(&tilt, &shift, [60, 24, 33], Linear, Border::HalfVoxel(0.0)),
        x.gt(20).binary_closing(&cube).cast(breakeven::Dtype::I16),
    ];
    for (number, result) in results.iter().enumerate() {
        let streamed = tight.to_vec::<i16>(result).unwrap();
        assert!(
            streamed == crate::support::engine(Placement::Cpu).to_vec::<i16>(result).unwrap(),
            "{number}"
        );
    }
}

#[test]
fn wrong_arguments_are_named() {
    let (x, line) = (Tensor::zeros([4, 5], breakeven::Dtype::U8), Footprint::cuboid([3]).unwrap());
    let lopsided = Footprint::new([1, 3], vec![true, true, false]).unwrap();
    let cases = [
        (
            x.gaussian_filter(&[1.0], Border::Reflect),
            "gaussian_filter of [4, 5]: it takes a sigma for each of the 2 axes",
        ),
        (x.gaussian_filter(&[1.0, -1.0], Border::Reflect), "a sigma is from 0"),
        (x.median_filter(&line, Border::Reflect), "for each of the 2 axes, not 1"),
        (x.rank_filter(2, &lopsided, Border::Reflect), "2 members has no rank 2"),
        (
            x.median_filter(&Footprint::cuboid([999, 999]).unwrap(), Border::Reflect),
            "the limit is 65536",
        ),
        (x.correlate(&[1.0], &lopsided, Border::Reflect), "1 weights do not fit"),
        (x.label(&lopsided).1, "must be symmetric"),
        (x.distance_transform_edt(&[1.0, 0.0]), "a sampling is from"),
        (
            x.reshape([1, 1, 4, 5]).binary_erosion(&Footprint::connectivity(4, 1).unwrap()),
            "up to 3 axes",
        ),
        (x.by_label(&x.t(), &[1]).mean(), "each element needs a label"),
    ];
    for (tensor, cause) in cases {
        let message = tensor.checked().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(Footprint::ball(-1.0, &[1.0]).is_err() && Footprint::ball(1e9, &[1.0; 3]).is_err());
    assert!(line.with_origin(&[2]).is_err());
}
