//! Taubin's smoothing, after which each closed shell gets its volume back.

mod position;
mod rings;
mod volumes;

use std::ops::Add;

use rayon::prelude::*;

use self::position::Position;
use self::rings::Rings;
use self::volumes::Volumes;
use super::Mesh;
use super::fans::{Fans, RUN};
use crate::parallel;

/// How far a step moves a vertex towards the mean of its neighbours. It then moves it as far away, and a little
/// more, which damps ripples and leaves the shape.
const PULL: f32 = 0.5;

/// That little, for up to so many steps. It magnifies long waves by its square in each, so more steps get less.
const OVERSHOOT: (f32, usize) = (0.03, 30);

/// Shells of a few voxels are all ripple, and would shrink out of reach between rarer corrections.
const STEPS_BETWEEN_CORRECTIONS: usize = 4;

/// A correction leaves an error of about its square. After one of this share, that is as small as an `f32`'s.
const SMALL_CORRECTION: f64 = 3e-4;

/// The shares of their way that vertices which have met go back, in turn, until they are apart.
const RETREATS: [f32; 6] = [0.001, 0.004, 0.016, 0.06, 0.25, 1.0];

impl Mesh {
    /// The mesh after `steps` of smoothing, of which 10 to 30 remove the terraces of a scan.
    ///
    /// Only vertices move. Each closed shell keeps its volume, and the rim of an open one stays where it is.
    /// The number of threads changes no bit.
    ///
    /// ```
    /// use breakeven::{Engine, Isosurface, input};
    ///
    /// let inside: Vec<bool> = (0..216).map(|voxel| voxel > 0).collect();
    /// let cube = Engine::new().surface(Isosurface::new(input(&inside), [6; 3], 0.5).closed(true))?;
    /// let rounded = cube.smoothed(20);
    /// assert!(rounded.area() < cube.area());
    /// assert!((rounded.volume().unwrap() / cube.volume().unwrap() - 1.0).abs() < 1e-3);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    #[must_use]
    pub fn smoothed(&self, steps: usize) -> Self {
        if steps == 0 {
            return self.clone();
        }
        parallel::in_pool(|| {
            let points = self.points_after(steps).into_par_iter().with_min_len(RUN);
            let vertices: Vec<_> = points.map(Position::coordinates).collect();
            let mut smooth = Self::new(vertices.into_flattened(), self.corners.clone());
            smooth.keep_apart(self);
            smooth
        })
    }

    fn points_after(&self, steps: usize) -> Vec<Position> {
        let (rings, (shells, count)) =
            rayon::join(|| Rings::of(Fans::of(self)), || self.shell_numbers());
        let copy = || self.vertices().par_iter().with_min_len(RUN).map(|&at| at.into()).collect();
        let (mut points, mut spare): (Vec<Position>, Vec<Position>) = (copy(), copy());
        let mut volumes = Volumes::of(&points, &rings, shells, count);
        let overshoot = OVERSHOOT.0 * (OVERSHOOT.1 as f32 / steps as f32).min(1.0).sqrt();
        for step in 1..=steps {
            pull(&rings, &points, &mut spare, PULL);
            pull(&rings, &spare, &mut points, -PULL - overshoot);
            if step % STEPS_BETWEEN_CORRECTIONS == 0 && step < steps {
                volumes.restore(&mut points);
            }
        }
        if volumes.restore(&mut points) > SMALL_CORRECTION {
            volumes.restore(&mut points);
        }
        points
    }

    /// A thin part contracts to a sheet or a thread. Where vertices have met there, or a triangle has lost its
    /// area, a program that merges vertices would see holes. So those go back a little towards where they `were`.
    fn keep_apart(&mut self, were: &Self) {
        for share in RETREATS {
            let flat =
                self.triangles().par_iter().filter(|&&triangle| self.normal(triangle) == [0.0; 3]);
            let mut crowded: Vec<u32> = flat.flatten_iter().copied().collect();
            crowded.extend(repeats(self.vertices()));
            if crowded.is_empty() {
                return;
            }
            for at in crowded
                .into_iter()
                .flat_map(|vertex| [0, 1, 2].map(|axis| 3 * vertex as usize + axis))
            {
                self.coordinates[at] += share * (were.coordinates[at] - self.coordinates[at]);
            }
        }
    }
}

/// Moves each vertex that is not on the rim by a `share` of the way to the mean of its neighbours.
fn pull(rings: &Rings, from: &[Position], to: &mut [Position], share: f32) {
    rings.fill(to, move |vertex, ring| {
        let hub = from[vertex as usize];
        let spokes = ring.iter().map(|&end| from[end as usize] - hub);
        hub + spokes.fold(Position::default(), Position::add) * (share / ring.len() as f32)
    });
}

/// The vertices that lie where an earlier one does.
fn repeats(vertices: &[[f32; 3]]) -> Vec<u32> {
    // One integer sorts faster than its fields would. Adding zero gives both zeros the same bits.
    let bits = |part: f32| u128::from((part + 0.0).to_bits());
    let key = |(vertex, &[x, y, z]): (usize, &[f32; 3])| {
        bits(x) << 96 | bits(y) << 64 | bits(z) << 32 | vertex as u128
    };
    let mut keys: Vec<_> = vertices.par_iter().enumerate().with_min_len(RUN).map(key).collect();
    keys.par_sort_unstable();
    keys.windows(2)
        .filter(|pair| pair[0] >> 32 == pair[1] >> 32)
        .map(|pair| pair[1] as u32)
        .collect()
}
