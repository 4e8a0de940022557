//! Zooms and affine maps.

use breakeven::image::Interpolation::{Linear, Nearest};
use breakeven::image::{Alignment, Border};
use breakeven::{Dtype, Engine, Tensor};

use super::{BORDERS, SHAPES, Volume, numbers, places, plus};
use crate::support::assert_same;

on_every_placement!(maps_of_quarters, the_modes_differ_between_the_last_sample_and_the_next, zooms);

fn interpolated(volume: &Volume<i16>, at: [f64; 3], border: Border) -> f64 {
    let first = at.map(|at| at.floor() as isize);
    let corner = |corner| {
        let place = plus(first, corner);
        let weight: f64 = (0..3).map(|axis| 1.0 - (at[axis] - place[axis] as f64).abs()).product();
        weight * f64::from(volume.extended(place, border))
    };
    places([2; 3]).map(corner).sum::<f64>() + 0.0
}

/// With factors that are multiples of a quarter, every sum is exact.
fn maps_of_quarters(engine: &Engine) {
    let (stretch, turn) = (
        [0.5, 0.0, 0.0, 0.0, -1.25, 0.0, 0.0, 0.0, 2.25],
        [0.75, -0.5, 0.0, 0.5, 0.75, 0.25, 0.0, -2.0, 3.0],
    );
    for (case, (shape, matrix)) in
        SHAPES.iter().flat_map(|&shape| [(shape, stretch), (shape, turn)]).enumerate()
    {
        let (volume, border, to, offset) =
            (numbers(case as u64, shape), BORDERS[case % 5], [5, 11, 37], [-1.125, 6.125, -9.125]);
        let at = |place: [isize; 3]| {
            [0, 1, 2].map(|row| {
                offset[row]
                    + (0..3).map(|axis| matrix[3 * row + axis] * place[axis] as f64).sum::<f64>()
            })
        };
        let moved = |interpolation, dtype| {
            volume.tensor().affine_transform(&matrix, &offset, to, interpolation, border.to(dtype))
        };
        let exact = Volume::from_fn(to, |place| interpolated(&volume, at(place), border)).values;
        assert_eq!(
            engine.to_vec::<f64>(&moved(Linear, Dtype::F32).cast(Dtype::F64)).unwrap(),
            exact,
            "case {case}"
        );
        assert_same(
            &engine.to_vec(&moved(Linear, Dtype::U8)).unwrap(),
            &exact.iter().map(|it| it.round() as u8).collect::<Vec<_>>(),
        );
        let nearest = Volume::from_fn(to, |place| {
            volume.extended(at(place).map(|at| at.round() as isize), border)
        });
        assert_same(&engine.to_vec(&moved(Nearest, Dtype::I16)).unwrap(), &nearest.values);
    }
}

fn the_modes_differ_between_the_last_sample_and_the_next(engine: &Engine) {
    let x = Tensor::from_vec(vec![4.0_f64, 8.0], [2]).unwrap();
    let beyond = |border| {
        engine.to_vec::<f64>(&x.affine_transform(&[0.25], &[1.0], [4], Linear, border)).unwrap()
    };
    assert_eq!(beyond(Border::Constant(-4.0)), [8.0, -4.0, -4.0, -4.0]);
    assert_eq!(beyond(Border::GridConstant(-4.0)), [8.0, 5.0, 2.0, -1.0]);
    assert_eq!(beyond(Border::HalfVoxel(-4.0)), [8.0, 8.0, -4.0, -4.0]);
    assert_eq!(beyond(Border::Wrap), [8.0, 5.0, 6.0, 7.0]);
    assert_eq!(beyond(Border::GridWrap), [8.0, 7.0, 6.0, 5.0]);
}

fn zooms(engine: &Engine) {
    let x = Tensor::from_vec(vec![0.0_f32, 8.0, f32::NAN, f32::NAN], [2, 2]).unwrap();
    let zoomed = |len, alignment| {
        engine.to_vec::<f32>(&x.zoom([2, len], alignment, Linear, Border::Nearest)).unwrap()[..len]
            .to_vec()
    };
    assert_eq!(zoomed(5, Alignment::Centres), [0.0, 2.0, 4.0, 6.0, 8.0]);
    assert_eq!(zoomed(4, Alignment::Edges), [0.0, 2.0, 6.0, 8.0]);
}
