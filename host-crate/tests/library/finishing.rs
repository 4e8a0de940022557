//! Shells, smoothing and decimation, against plain counts of edges and the shapes' own formulas.

use std::collections::{HashMap, HashSet};

use breakeven::mesh::Mesh;
use breakeven::{Isosurface, Placement, input};

use crate::support::{engine, uniform};

fn surface(side: usize, closed: bool, origin: f64, value: impl Fn([f32; 3]) -> f32) -> Mesh {
    let centred = |index: usize| (index % side) as f32 - (side - 1) as f32 / 2.0;
    let point = |index: usize| [index, index / side, index / side / side].map(centred);
    let samples: Vec<f32> = (0..side.pow(3)).map(point).map(value).collect();
    let offset = origin - (side - 1) as f64 / 2.0;
    let affine =
        [[1.0, 0.0, 0.0, offset], [0.0, 1.0, 0.0, offset], [0.0, 0.0, 1.0, offset], [0.0; 4]];
    let surface = Isosurface::new(input(&samples), [side; 3], 0.0).affine(affine);
    engine(Placement::Cpu).surface(surface.closed(closed)).unwrap()
}

/// Positive inside a ring of radius 24 and thickness 18.
fn torus([x, y, z]: [f32; 3]) -> f32 {
    9.0 - (x.hypot(y) - 24.0).hypot(z)
}

fn ball(radius: f32) -> impl Fn([f32; 3]) -> f32 {
    move |[x, y, z]| radius - x.hypot(y).hypot(z)
}

/// Many shells, handles and cavities, with samples that equal the level.
fn sponge(closed: bool, origin: f64) -> Mesh {
    let values = std::cell::RefCell::new(uniform(7, 24_usize.pow(3), -6.0..3.0_f32));
    surface(24, closed, origin, |_| values.borrow_mut().pop().unwrap().round())
}

/// Euler's number, the shells and the loops of the rim, which together fix an oriented surface's shape. It
/// checks that the mesh is one, also for a program that merges vertices by their position.
#[track_caller]
fn topology(mesh: &Mesh) -> (i64, usize, usize) {
    let mut third = HashMap::new();
    for &[a, b, c] in mesh.triangles() {
        for (edge, corner) in [([a, b], c), ([b, c], a), ([c, a], b)] {
            assert!(edge[0] != edge[1] && third.insert(edge, corner).is_none(), "{edge:?} repeats");
        }
        let [p, q, r] = [a, b, c].map(|vertex| mesh.vertices()[vertex as usize].map(f64::from));
        let spans =
            |m: usize, n: usize| (q[m] - p[m]) * (r[n] - p[n]) != (q[n] - p[n]) * (r[m] - p[m]);
        assert!(spans(0, 1) || spans(1, 2) || spans(2, 0), "{p:?} {q:?} {r:?} has no area");
    }
    let places: HashSet<_> = mesh.vertices().iter().map(|point| point.map(f32::to_bits)).collect();
    assert_eq!(places.len(), mesh.vertices().len());

    let rim: Vec<_> =
        third.keys().copied().filter(|&[a, b]| !third.contains_key(&[b, a])).collect();
    // The triangles round each vertex hang together.
    let round = third.iter().map(|(&[hub, from], &to)| [(hub, from), (hub, to)]);
    assert_eq!(pieces(round), mesh.vertices().len());
    let shells = pieces(third.keys().copied());
    assert_eq!((mesh.shells(), mesh.is_watertight()), (shells, rim.is_empty()));
    let edges = (third.len() + rim.len()) / 2;
    (
        (mesh.vertices().len() + mesh.triangles().len()) as i64 - edges as i64,
        shells,
        pieces(rim.into_iter()),
    )
}

/// The connected pieces of a graph.
fn pieces<T: Copy + Eq + std::hash::Hash>(edges: impl Iterator<Item = [T; 2]>) -> usize {
    let mut neighbours = HashMap::<T, Vec<T>>::new();
    for [a, b] in edges.flat_map(|[a, b]| [[a, b], [b, a]]) {
        neighbours.entry(a).or_default().push(b);
    }
    let nodes: Vec<T> = neighbours.keys().copied().collect();
    let flood = |start: &T| {
        let mut next = neighbours.remove(start)?;
        while let Some(node) = next.pop() {
            next.extend(neighbours.remove(&node).into_iter().flatten());
        }
        Some(())
    };
    nodes.iter().filter_map(flood).count()
}

fn furthest(mesh: &Mesh, distance: impl Fn([f32; 3]) -> f32) -> f32 {
    mesh.vertices().iter().map(|&point| distance(point).abs()).fold(0.0, f32::max)
}

fn growth(from: &Mesh, to: &Mesh) -> f64 {
    to.volume().unwrap() / from.volume().unwrap() - 1.0
}

#[test]
fn a_cavity_is_a_shell_of_its_own() {
    let hollow = surface(20, false, 0.0, |point| ball(8.0)(point).min(-ball(4.0)(point)));
    assert_eq!(topology(&hollow), (4, 2, 0));
    assert_eq!(topology(&surface(70, false, 0.0, torus)), (0, 1, 0));
    assert_eq!(Mesh::default().shells(), 0);
}

#[test]
fn smoothing_removes_terraces_and_no_volume() {
    let terraced = surface(40, false, 0.0, |point| ball(16.0)(point).signum());
    let smooth = terraced.smoothed(30);
    let excess = |mesh: &Mesh| mesh.area() / (4.0 * std::f64::consts::PI * 256.0) - 1.0;
    assert!(excess(&terraced) > 0.07 && excess(&smooth).abs() < 0.01, "{}", excess(&smooth));
    assert!(furthest(&smooth, ball(16.0)) < 0.7 * furthest(&terraced, ball(16.0)));
    assert!(growth(&terraced, &smooth).abs() < 1e-5);
    assert_eq!(smooth.triangles(), terraced.triangles());
    assert_eq!(terraced.smoothed(0), terraced);
}

#[test]
fn long_smoothing_spares_specks_and_threads() {
    let speck = surface(3, false, 1000.0, |point| ball(0.5)(point).signum());
    assert!(growth(&speck, &speck.smoothed(500)).abs() < 0.01);
    for origin in [0.0, 1000.0] {
        let sponge = sponge(true, origin);
        let smooth = sponge.smoothed(100);
        assert_eq!(topology(&smooth), topology(&sponge));
        assert!(growth(&sponge, &smooth).abs() < 0.01, "{}", growth(&sponge, &smooth));
    }
}

#[test]
fn a_rim_stays_where_it_is() {
    let waves = surface(40, false, 0.0, |[x, y, z]| z + 3.0 * (x / 5.0).sin() * (y / 7.0).cos());
    let is_on_wall = |point: &[f32; 3]| point[0].abs().max(point[1].abs()) == 19.5;
    let smooth = waves.smoothed(10);
    let pairs = || waves.vertices().iter().zip(smooth.vertices());
    assert!(pairs().all(|(old, new)| !is_on_wall(old) || old == new) && smooth != waves);

    let coarse = waves.decimated(150);
    assert_eq!(topology(&coarse), (1, 1, 1));
    assert!((149..=150).contains(&coarse.triangles().len()));
    assert!((coarse.area() / waves.area() - 1.0).abs() < 0.01);
}

#[test]
fn decimation_keeps_the_shape_at_any_distance_from_the_origin() {
    for origin in [0.0, 1000.0] {
        let fine = surface(70, false, origin, torus);
        for (triangles, tolerance) in [(fine.triangles().len() - 1, 0.03), (5000, 0.1), (501, 0.6)]
        {
            let coarse = fine.decimated(triangles);
            assert_eq!(coarse.triangles().len(), triangles / 2 * 2);
            assert_eq!(topology(&coarse), (0, 1, 0));
            let error = furthest(&coarse, |point| torus(point.map(|part| part - origin as f32)));
            assert!(error < tolerance, "{error} with {triangles}");
            assert!(growth(&fine, &coarse).abs() < 0.03);
        }
        assert_eq!(fine.decimated(usize::MAX), fine);
    }
}

#[test]
fn decimation_stops_short_rather_than_lose_a_shell_or_a_handle() {
    for (closed, origin) in [(true, 0.0), (false, 0.0), (true, -1000.0)] {
        let sponge = sponge(closed, origin);
        let least = sponge.decimated(0);
        assert_eq!(topology(&least), topology(&sponge));
        assert!(least.triangles().len() < sponge.triangles().len() / 2);
    }
    assert_eq!(surface(20, false, 0.0, ball(8.0)).decimated(1).triangles().len(), 4);
    assert_eq!(Mesh::default().smoothed(3).decimated(0), Mesh::default());
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let mesh = surface(70, false, 0.0, |point| torus(point).signum());
    let [one, many] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| mesh.smoothed(5).decimated(3000))
    });
    assert_eq!(one, many);
}
