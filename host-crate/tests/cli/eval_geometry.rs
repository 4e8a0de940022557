//! Where the result of `eval` lies in space.

use breakeven::io;
use breakeven::volume::{Geometry, Grid, Order};

use crate::support::Sandbox;

/// The first three rows of an affine.
type Rows = [[f64; 4]; 3];

const WHOLE: Rows = [[2., 0., 0., 10.], [0., 3., 0., 20.], [0., 0., 4., 30.]];

/// The geometry of what a formula makes of a volume `v` and a series `s`.
fn rows(formula: &str) -> Option<Rows> {
    let sandbox = Sandbox::new();
    let geometry = Geometry::new([WHOLE[0], WHOLE[1], WHOLE[2], [0., 0., 0., 1.]]).unwrap();
    for (name, shape) in [("v.nii", &[4, 3, 2][..]), ("s.nii", &[4, 3, 2, 5])] {
        let grid = Grid::new(shape, Order::Fortran).unwrap().with_geometry(geometry.clone());
        io::write(sandbox.path(name), &grid, &Vec::from_iter(0..grid.len() as i16)).unwrap();
    }
    let run = sandbox.run(&["eval", formula, "v=v.nii", "s=s.nii", "-o", "out.nii"]);
    run.success();
    let result = io::read(sandbox.path("out.nii")).unwrap();
    let geometry = result.grid().geometry().filter(|geometry| geometry.is_anatomical());
    assert_eq!(run.stderr.contains("no geometry"), geometry.is_none(), "{formula}");
    geometry.map(|geometry| std::array::from_fn(|row| geometry.affine()[row]))
}

#[test]
fn work_that_moves_no_voxel_keeps_the_geometry() {
    for formula in [
        "[1, 2] * v",
        "v - v.mean(axis=0)",
        "v - v[:, :, 1:]",
        "s * v[..., None]",
        "s.mean(axis=3) - v",
        "s - np.median(s, axis=-1, keepdims=True)",
        "s.argmax(-1)",
        "s[..., 2]",
        "s[..., [3, 1]]",
        "s[..., 1:] - s[..., :-1]",
        "np.cumsum(v, axis=1)",
        "np.stack([v, -v], axis=-1)",
        "v.T.T[::-1][::-1]",
        "v[v > 3] = 0; v",
        "np.zeros_like(v)",
    ] {
        assert_eq!(rows(formula), Some(WHOLE), "{formula}");
    }
}

#[test]
fn views_move_the_origin_and_change_the_steps() {
    for (formula, expected) in [
        ("v[1::2, 1:]", [[4., 0., 0., 12.], [0., 3., 0., 23.], WHOLE[2]]),
        ("np.flip(v, 0) + 1", [[-2., 0., 0., 16.], WHOLE[1], WHOLE[2]]),
        ("v[:, :, 1]", [WHOLE[0], WHOLE[1], [0., 0., 4., 34.]]),
        ("v[2]", [[0., 0., 2., 14.], [3., 0., 0., 20.], [0., 4., 0., 30.]]),
        ("v.T", [[0., 0., 2., 10.], WHOLE[1], [4., 0., 0., 30.]]),
        ("s[1:].max(axis=3)", [[2., 0., 0., 12.], WHOLE[1], WHOLE[2]]),
        ("np.pad(v, 1)", [[2., 0., 0., 8.], [0., 3., 0., 17.], [0., 0., 4., 26.]]),
    ] {
        assert_eq!(rows(formula), Some(expected), "{formula}");
    }
}

#[test]
fn other_results_have_none() {
    for formula in [
        "v.max(axis=2)",
        "v[1:] - v[:-1]",
        "v.reshape(2, 6, 2)",
        "v[v > 3]",
        "np.sort(v)",
        "s.T",
        "v[None]",
        "s[0]",
    ] {
        assert_eq!(rows(formula), None, "{formula}");
    }
}
