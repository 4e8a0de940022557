//! Surfaces at a level that some samples equal, as any whole level on a CT scan is.

use std::collections::HashSet;

use breakeven::{Engine, Isosurface, input};

use crate::support::uniform;

fn no_vertices_coincide_and_every_triangle_has_an_area(engine: &Engine) {
    let shape = [14, 13, 12];
    let whole: Vec<f32> =
        uniform(3, shape.iter().product(), 298.0..302.0_f32).into_iter().map(f32::round).collect();
    // A sample may also miss the level by less than a coordinate can show.
    let nearly: Vec<f32> =
        whole.iter().map(|&x| if x == 300.0 { x.next_down() } else { 1e3 * x - 299.7e3 }).collect();
    let upright = [[0.3, 0.0, 0.0], [0.0, 0.3, 0.0], [0.0, 0.0, 5.0]];
    let oblique = [[0.48, -0.36, 0.9], [0.36, 0.48, -0.5], [0.05, 0.1, 1.25]];
    for (samples, axes) in
        [&whole, &nearly].into_iter().flat_map(|it| [(it, upright), (it, oblique)])
    {
        for origin in [0.0, 1023.0, -1000.0, 3e4] {
            let [x, y, z] = axes.map(|[a, b, c]| [a, b, c, origin]);
            let surface = Isosurface::new(input(samples), shape, 300.0).affine([x, y, z, [0.0; 4]]);
            let mesh = engine.surface(surface.closed(true)).unwrap();
            assert!(mesh.is_watertight() && mesh.triangles().len() > 1000);

            let places: HashSet<_> =
                mesh.vertices().iter().map(|it| it.map(f32::to_bits)).collect();
            assert_eq!(places.len(), mesh.vertices().len(), "{axes:?} at {origin}");
            for triangle in mesh.triangles() {
                let [a, b, c] = triangle.map(|vertex| mesh.vertices()[vertex as usize]);
                let [u, v] = [b, c].map(|end| [0, 1, 2].map(|axis| end[axis] - a[axis]));
                let spans = |(m, n): (usize, usize)| u[m] * v[n] != u[n] * v[m];
                assert!([(0, 1), (1, 2), (2, 0)].into_iter().any(spans), "{a:?} {b:?} {c:?}");
            }
        }
    }
}

on_every_placement! {
    no_vertices_coincide_and_every_triangle_has_an_area,
}
