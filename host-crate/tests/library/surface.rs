//! Marching cubes, against a plain walk over the volume's edges.

use std::collections::HashSet;
use std::f64::consts::PI;

use breakeven::mesh::Mesh;
use breakeven::{Dtype, Element, Engine, Error, Isosurface, Placement, input, with_dtype};

use crate::support::{assert_same, engine, uniform};

type Affine = [[f64; 4]; 4];

const MIRRORED: Affine =
    [[0.0, 0.5, 0.0, 10.0], [2.0, 0.0, 0.25, -20.0], [0.0, 0.0, 3.0, 30.0], [0.0, 0.0, 0.0, 1.0]];

/// Rows shorter than, equal to and longer than a word; and more than one tile.
const SHAPES: [[usize; 3]; 9] = [
    [2, 2, 2],
    [2, 3, 70],
    [3, 90, 2],
    [61, 3, 3],
    [62, 2, 4],
    [63, 3, 2],
    [64, 4, 3],
    [130, 3, 3],
    [23, 19, 21],
];

fn indices([width, height, depth]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..depth).flat_map(move |k| (0..height).flat_map(move |j| (0..width).map(move |i| [i, j, k])))
}

fn noise(shape: [usize; 3]) -> Vec<f32> {
    let len = shape.iter().product();
    uniform(len as u64, len, -1.0..1.0)
}

/// The distance inside a ball of `radius` in the middle of a cube.
fn ball(side: usize, radius: f32) -> Vec<f32> {
    let square = |index: usize| (index as f32 - (side - 1) as f32 / 2.0).powi(2);
    indices([side; 3]).map(|at| radius - at.map(square).iter().sum::<f32>().sqrt()).collect()
}

/// A vertex on each edge with one end at or above `level`, by point and then axis.
fn expected_vertices(values: &[f64], shape: [usize; 3], level: f64, closed: bool) -> Vec<[f64; 3]> {
    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    let border = usize::from(closed);
    let value = |at: [usize; 3]| {
        let [i, j, k] = at.map(|index| index.wrapping_sub(border));
        let within = i < shape[0] && j < shape[1] && k < shape[2];
        if within { values[i + shape[0] * (j + shape[1] * k)] } else { least }
    };
    let padded = shape.map(|len| len + 2 * border);
    let mut vertices = Vec::new();
    for at in indices(padded) {
        for axis in (0..3).filter(|&axis| at[axis] + 1 < padded[axis]) {
            let mut next = at;
            next[axis] += 1;
            let (from, to) = (value(at), value(next));
            if (from >= level) != (to >= level) {
                let finite = from.is_finite() && to.is_finite();
                let mut vertex = at.map(|index| index as f64 - border as f64);
                vertex[axis] += if finite { (level - from) / (to - from) } else { 0.5 };
                vertices.push(vertex);
            }
        }
    }
    vertices
}

#[track_caller]
fn assert_vertices(mesh: &Mesh, expected: &[[f64; 3]]) {
    assert_eq!(mesh.vertices().len(), expected.len());
    for (got, expected) in mesh.vertices().iter().zip(expected) {
        let near = |axis: usize| (f64::from(got[axis]) - expected[axis]).abs() < 1e-4;
        assert!((0..3).all(near), "{got:?} is not {expected:?}");
    }
}

/// The edges that no other triangle runs back along. Checks that none runs the same way twice,
/// and that every vertex is used.
#[track_caller]
fn rim(mesh: &Mesh) -> Vec<[u32; 2]> {
    let mut edges = HashSet::new();
    for &[a, b, c] in mesh.triangles() {
        assert!([[a, b], [b, c], [c, a]].into_iter().all(|edge| edges.insert(edge)));
    }
    let used: HashSet<u32> = edges.iter().map(|edge| edge[0]).collect();
    assert_eq!(used, (0..mesh.vertices().len() as u32).collect());
    edges.iter().copied().filter(|&[a, b]| !edges.contains(&[b, a])).collect()
}

/// Positive if the triangles face outward.
fn signed_volume(mesh: &Mesh) -> f64 {
    let tetrahedron = |triangle: &[u32; 3]| {
        let [[a, b, c], [d, e, f], [g, h, i]] =
            triangle.map(|vertex| mesh.vertices()[vertex as usize].map(f64::from));
        a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    };
    mesh.triangles().iter().map(tetrahedron).sum::<f64>() / 6.0
}

/// The engine's mesh, which must have the bits of the CPU's.
#[track_caller]
fn extract(engine: &Engine, surface: Isosurface<'_>) -> Mesh {
    let mesh = engine.surface(surface.clone()).unwrap();
    assert_same_bits(&mesh, &engine.on(Placement::Cpu).surface(surface).unwrap());
    mesh
}

#[track_caller]
fn assert_same_bits(a: &Mesh, b: &Mesh) {
    assert_same(a.vertices().as_flattened(), b.vertices().as_flattened());
    assert_same(a.triangles().as_flattened(), b.triangles().as_flattened());
}

fn widened(samples: &[f32]) -> Vec<f64> {
    samples.iter().copied().map(f64::from).collect()
}

fn noise_has_a_vertex_on_each_crossed_edge_and_no_cracks(engine: &Engine) {
    for (shape, closed) in SHAPES.into_iter().flat_map(|shape| [(shape, false), (shape, true)]) {
        let samples = noise(shape);
        let mesh = extract(engine, Isosurface::new(input(&samples), shape, 0.125).closed(closed));
        assert_vertices(&mesh, &expected_vertices(&widened(&samples), shape, 0.125, closed));

        let coordinate = |vertex: u32, axis: usize| mesh.vertices()[vertex as usize][axis];
        for &[a, b, c] in mesh.triangles() {
            let in_one_cell = |axis| {
                let [a, b, c] = [a, b, c].map(|vertex| coordinate(vertex, axis));
                a.max(b).max(c) <= a.min(b).min(c).floor() + 1.0
            };
            assert!((0..3).all(in_one_cell));
        }
        let rim = rim(&mesh);
        let on_a_wall = |edge: &[u32; 2]| {
            (0..3).any(|axis| {
                let ends = edge.map(|vertex| coordinate(vertex, axis));
                ends == [0.0; 2] || ends == [(shape[axis] - 1) as f32; 2]
            })
        };
        assert!(rim.iter().all(on_a_wall), "{shape:?} has a crack");
        assert_eq!((rim.is_empty(), mesh.is_watertight()), (closed, closed), "{shape:?}");
        assert_eq!(mesh.volume().is_some(), closed);
    }
}

fn a_ball_has_its_area_and_volume_and_faces_outward(engine: &Engine) {
    let samples = ball(24, 10.0);
    let surface = Isosurface::new(input(&samples), [24; 3], 0.0);
    let (plain, mirrored) =
        (extract(engine, surface.clone()), extract(engine, surface.affine(MIRRORED)));
    let volume = 4.0 / 3.0 * PI * 1000.0;
    assert!((plain.area() / (400.0 * PI) - 1.0).abs() < 0.01, "{}", plain.area());
    for (mesh, volume) in [(&plain, volume), (&mirrored, 3.0 * volume)] {
        assert!((signed_volume(mesh) / volume - 1.0).abs() < 0.01);
        assert!((mesh.volume().unwrap() / signed_volume(mesh) - 1.0).abs() < 1e-9);
    }
    let moved = |&[i, j, k]: &[f32; 3]| {
        [0.5 * j + 10.0, 2.0 * i + 0.25 * k - 20.0, 3.0 * k + 30.0].map(f64::from)
    };
    assert_vertices(&mirrored, &plain.vertices().iter().map(moved).collect::<Vec<_>>());
}

fn every_type_is_scaled_as_if_in_f64(engine: &Engine) {
    let shape = [9, 5, 4];
    for &dtype in Dtype::ALL {
        let (low, high) = match dtype {
            Dtype::Bool => (0.0, 1.0),
            _ if dtype.is_signed() || dtype.is_float() => (-4.0, 4.0),
            _ => (120.0, 135.0),
        };
        let whole = |x: f64| (low + (high - low) * (x + 1.0) / 2.0).round();
        let numbers: Vec<f64> = widened(&noise(shape)).into_iter().map(whole).collect();
        let store = |&x: &f64| match dtype {
            Dtype::F32 => (x as f32).to_word(),
            Dtype::F64 => x.to_word(),
            _ => x as i64 as u64,
        };
        // Each level is the value of some samples, which count as inside.
        for (slope, intercept, met) in [(1.0, 0.0, high), (0.1, 0.7, high), (-0.3, 5.0, low)] {
            let values: Vec<f64> = numbers.iter().map(|x| x * slope + intercept).collect();
            let level = met * slope + intercept;
            let mesh = with_dtype!(dtype, T => {
                let stored: Vec<T> = numbers.iter().map(store).map(T::from_word).collect();
                let surface = Isosurface::new(input(&stored), shape, level);
                extract(engine, surface.scale(slope, intercept).closed(true))
            });
            assert_vertices(&mesh, &expected_vertices(&values, shape, level, true));
            assert!(!mesh.triangles().is_empty() && rim(&mesh).is_empty(), "{dtype} by {slope}");
        }
    }
}

fn a_level_is_compared_as_in_any_expression(engine: &Engine) {
    fn crosses<T: Element>(engine: &Engine, [corner, rest]: [T; 2], level: f64) -> bool {
        let mut samples = [rest; 8];
        samples[0] = corner;
        extract(engine, Isosurface::new(input(&samples[..]), [2; 3], level)).triangles().len() == 1
    }
    assert!(crosses(engine, [1_u8, 0], 0.5) && crosses(engine, [255_u8, 254], 255.0));
    assert!(!crosses(engine, [255_u8, 0], 256.0) && !crosses(engine, [255_u8, 0], -1.0));
    assert!(crosses(engine, [1_i64 << 60, (1 << 60) - 1], (1_i64 << 60) as f64));
    assert!(!crosses(engine, [u64::MAX, 0], u64::MAX as f64));
    assert!(crosses(engine, [0.7_f32, 0.0], 0.7) && crosses(engine, [-0.0_f32, -1.0], 0.0));
    assert!(crosses(engine, [f64::MAX, f64::MIN], 1e300));
}

fn nans_are_outside_and_no_vertex_is_lost_to_infinity(engine: &Engine) {
    let shape = [11, 7, 6];
    for odd in [&[f32::NAN][..], &[f32::NAN, f32::INFINITY, f32::NEG_INFINITY]] {
        let mut samples = noise(shape);
        samples.iter_mut().step_by(5).zip(odd.iter().cycle()).for_each(|(x, &odd)| *x = odd);
        let mesh = extract(engine, Isosurface::new(input(&samples), shape, 0.0).closed(true));
        assert_vertices(&mesh, &expected_vertices(&widened(&samples), shape, 0.0, true));
        assert!(rim(&mesh).is_empty() && signed_volume(&mesh) > 0.0);
    }
    // With no number below the level, the border is one more NaN.
    let masked = [f32::NAN, 5.0];
    let mesh = extract(engine, Isosurface::new(input(&masked[..]), [2, 1, 1], 0.0).closed(true));
    assert_eq!((mesh.triangles().len(), signed_volume(&mesh)), (8, 1.0 / 6.0));
}

fn a_surface_may_be_empty(engine: &Engine) {
    let (samples, nans) = (noise([4; 3]), vec![f32::NAN; 64]);
    for closed in [false, true] {
        for surface in [
            Isosurface::new(input(&samples), [4; 3], 2.0),
            Isosurface::new(input(&samples), [4; 3], -2.0),
            Isosurface::new(input(&nans), [4; 3], 0.0),
            Isosurface::new(input(&samples[..0]), [4, 0, 4], 0.0),
        ] {
            let mesh = extract(engine, surface.closed(closed));
            assert_eq!(mesh, Mesh::default());
            assert_eq!((mesh.area(), mesh.volume()), (0.0, Some(0.0)));
        }
    }
}

fn one_slice_has_a_surface_only_when_closed(engine: &Engine) {
    for shape in [[1, 9, 8], [9, 1, 8], [9, 8, 1], [1, 1, 72]] {
        let samples = noise(shape);
        let surface = Isosurface::new(input(&samples), shape, 0.0);
        assert_eq!(extract(engine, surface.clone()), Mesh::default());
        let mesh = extract(engine, surface.closed(true));
        assert_vertices(&mesh, &expected_vertices(&widened(&samples), shape, 0.0, true));
        assert!(rim(&mesh).is_empty() && signed_volume(&mesh) > 0.0);
    }
}

fn samples_may_be_computed_pinned_or_misaligned(engine: &Engine) {
    let shape = [13, 6, 5];
    let samples = noise(shape);
    let of = |samples| extract(engine, Isosurface::new(samples, shape, 0.25).closed(true));
    let halves: Vec<f32> = samples.iter().map(|x| x / 2.0).collect();
    let shifted = [&[0.0][..], &samples].concat();
    let pinned = engine.pin(&samples).unwrap();
    for same in [input(&halves) * 2.0, input(&shifted[1..]), input(&pinned)] {
        assert_same_bits(&of(same), &of(input(&samples)));
    }
}

on_every_placement! {
    noise_has_a_vertex_on_each_crossed_edge_and_no_cracks,
    a_ball_has_its_area_and_volume_and_faces_outward,
    every_type_is_scaled_as_if_in_f64,
    a_level_is_compared_as_in_any_expression,
    nans_are_outside_and_no_vertex_is_lost_to_infinity,
    a_surface_may_be_empty,
    one_slice_has_a_surface_only_when_closed,
    samples_may_be_computed_pinned_or_misaligned,
}

/// Whatever two cells hold, they agree on the face between them.
#[test]
fn every_pair_of_cells_closes() {
    let engine = engine(Placement::Cpu);
    for axis in 0..3 {
        let mut pair = [2; 3];
        pair[axis] = 3;
        // All 4096 pairs stand side by side, with a gap between them.
        let shape = [4 * 64, 4 * 64, 3];
        let inside = |[i, j, k]: [usize; 3]| {
            let corner = indices(pair).position(|at| at == [i % 4, j % 4, k]);
            corner.is_some_and(|corner| (i / 4 + j / 4 * 64) >> corner & 1 == 1)
        };
        let mask: Vec<bool> = indices(shape).map(inside).collect();
        let mesh = engine.surface(Isosurface::new(input(&mask), shape, 0.5).closed(true)).unwrap();
        assert!(rim(&mesh).is_empty() && signed_volume(&mesh) > 0.0);
    }
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let shape = [70, 60, 50];
    let samples = noise(shape);
    let [one, many] = [1, 5].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let surface = Isosurface::new(input(&samples), shape, 0.75).closed(true);
            let mesh = engine(Placement::Cpu).surface(surface).unwrap();
            (mesh.area(), mesh.volume(), mesh)
        })
    });
    assert_eq!(one, many);
    assert_vertices(&many.2, &expected_vertices(&widened(&samples), shape, 0.75, true));
}

#[test]
fn wrong_arguments_are_named() {
    let samples = noise([2; 3]);
    let cube = |level| Isosurface::new(input(&samples), [2; 3], level);
    for (surface, cause) in [
        (Isosurface::new(input(&samples), [2, 2, 3], 0.0), "shape"),
        (Isosurface::new(input(&samples), [usize::MAX, 2, 3], 0.0), "shape"),
        (cube(f64::NAN), "level"),
        (cube(f64::INFINITY), "level"),
        (cube(0.0).scale(0.0, 1.0), "slope"),
        (cube(0.0).scale(1.0, f64::NAN), "intercept"),
        (cube(0.0).affine([[1.0; 4]; 4]), "affine"),
        (cube(0.0).affine(MIRRORED.map(|row| row.map(|x| x * 1e38))), "affine"),
    ] {
        let refusal = engine(Placement::Auto).surface(surface).unwrap_err();
        assert!(matches!(&refusal, Error::Invalid(text) if text.contains(cause)), "{refusal}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn slabs_of_any_size_give_the_same_mesh() {
    let shape = [41, 37, 330];
    // Noise in one part fills the device with triangles long before it is full of samples.
    let mut samples: Vec<f64> =
        indices(shape).map(|[i, j, k]| ((i + k) as f64 / 30.0).sin() * 20.0 + j as f64).collect();
    samples[200_000..].iter_mut().zip(noise([30_000, 1, 1])).for_each(|(x, noise)| {
        *x = 30.0 + f64::from(noise);
    });
    for (budget, closed) in [(2 << 20, false), (2 << 20, true), (3 << 20, true)] {
        assert!(size_of_val(&samples[..]) > budget);
        let engine = Engine::builder().device_budget(budget).build().on(Placement::Gpu);
        let mesh = extract(&engine, Isosurface::new(input(&samples), shape, 30.0).closed(closed));
        assert_vertices(&mesh, &expected_vertices(&samples, shape, 30.0, closed));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn samples_may_be_on_the_device() {
    let (engine, shape) = (engine(Placement::Auto), [23, 19, 21]);
    let samples = noise([23, 19, 22]);
    let (resident, from) = (engine.upload(&samples).unwrap(), 23 * 19);
    let of = |samples| engine.surface(Isosurface::new(samples, shape, 0.5).closed(true)).unwrap();
    let slice = resident.slice(from..);
    assert_same_bits(&of(input(slice)), &of(input(&samples[from..])));
    assert_same_bits(&of(-input(slice)), &of(-input(&samples[from..])));
}
