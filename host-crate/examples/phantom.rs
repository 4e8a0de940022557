//! Makes a CT scan of a head, in Hounsfield units, for trying the commands without a download.
//!
//! `cargo run --release -p host --example phantom -- head.nii.gz`

use breakeven::io;
use breakeven::volume::{Geometry, Grid, Order};
use rayon::prelude::*;

const SHAPE: [usize; 3] = [208, 256, 176];
const SPACING: [f64; 3] = [0.9, 0.9, 1.25];
/// The position of the first voxel.
const ORIGIN: [f64; 3] = [-93.15, -109.75, -117.0];

const AIR: f64 = -1000.0;
const FLUID: f64 = 5.0;
const BRAIN: f64 = 35.0;
const FLESH: f64 = 50.0;
const LESION: f64 = 200.0;
const BONE: f64 = 1000.0;

/// Ellipsoids, each painted over those before it: centre, radii and value. Millimetres run to the
/// patient's right, front and top.
const PARTS: [([f64; 3], [f64; 3], f64); 21] = [
    // Scalp, face, neck, nose and ears.
    ([0.0, 0.0, 20.0], [76.0, 96.0, 76.0], FLESH),
    ([0.0, 38.0, -30.0], [58.0, 58.0, 68.0], FLESH),
    ([0.0, -12.0, -80.0], [48.0, 52.0, 90.0], FLESH),
    ([0.0, 95.0, -22.0], [12.0, 17.0, 24.0], FLESH),
    ([74.0, -4.0, -10.0], [8.0, 15.0, 26.0], FLESH),
    ([-74.0, -4.0, -10.0], [8.0, 15.0, 26.0], FLESH),
    // Jaw, hollowed from behind; bones of the face; spine; skull.
    ([0.0, 48.0, -68.0], [38.0, 34.0, 13.0], BONE),
    ([0.0, 32.0, -66.0], [31.0, 40.0, 19.0], FLESH),
    ([0.0, 46.0, -20.0], [49.0, 43.0, 38.0], BONE),
    ([0.0, -20.0, -80.0], [15.0, 15.0, 70.0], BONE),
    ([0.0, 0.0, 20.0], [71.0, 91.0, 71.0], BONE),
    // Brain, spinal cord, ventricles, and a lesion on the right.
    ([0.0, -5.0, 25.0], [64.0, 79.0, 60.0], BRAIN),
    ([0.0, -20.0, -75.0], [7.0, 7.0, 85.0], BRAIN),
    ([12.0, 0.0, 28.0], [7.0, 30.0, 12.0], FLUID),
    ([-12.0, 0.0, 28.0], [7.0, 30.0, 12.0], FLUID),
    ([36.0, 12.0, 8.0], [11.0, 13.0, 12.0], LESION),
    // Eyes in their sockets, and the nasal cavity.
    ([28.0, 76.0, -6.0], [17.0, 16.0, 15.0], FLESH),
    ([-28.0, 76.0, -6.0], [17.0, 16.0, 15.0], FLESH),
    ([28.0, 80.0, -6.0], [11.0, 11.0, 11.0], FLUID),
    ([-28.0, 80.0, -6.0], [11.0, 11.0, 11.0], FLUID),
    ([0.0, 78.0, -28.0], [8.0, 22.0, 13.0], AIR),
];

/// Edges fade over this many millimetres, as a scanner blurs them, so that surfaces are smooth.
const BLUR: f64 = 2.5;

fn value_at(position: [f64; 3]) -> f64 {
    PARTS.iter().fold(AIR, |beneath, (centre, radii, value)| {
        let relative = [0, 1, 2].map(|axis| (position[axis] - centre[axis]) / radii[axis]);
        let radius = length(relative);
        let steepness = length([0, 1, 2].map(|axis| relative[axis] / radii[axis])) / radius;
        // `min` also settles the very centre, where there is no direction and so no steepness.
        let share = (0.5 + (1.0 - radius) / steepness / BLUR).min(1.0);
        if share > 0.0 { beneath + (value - beneath) * share } else { beneath }
    })
}

fn length(vector: [f64; 3]) -> f64 {
    vector.iter().map(|x| x * x).sum::<f64>().sqrt()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).unwrap_or("head.nii.gz".into());
    let geometry = Geometry::new([
        [SPACING[0], 0.0, 0.0, ORIGIN[0]],
        [0.0, SPACING[1], 0.0, ORIGIN[1]],
        [0.0, 0.0, SPACING[2], ORIGIN[2]],
        [0.0, 0.0, 0.0, 1.0],
    ])?;
    let grid = Grid::new(&SHAPE, Order::Fortran)?.with_geometry(geometry);

    let voxel = |n: usize| {
        let index = [n % SHAPE[0], n / SHAPE[0] % SHAPE[1], n / (SHAPE[0] * SHAPE[1])];
        value_at([0, 1, 2].map(|axis| ORIGIN[axis] + index[axis] as f64 * SPACING[axis])).round()
            as i16
    };
    let voxels: Vec<i16> = (0..grid.len()).into_par_iter().map(voxel).collect();
    io::write(&path, &grid, &voxels)?;
    println!("wrote {path}");
    Ok(())
}
