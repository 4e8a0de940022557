//! Taubin's smoothing, after which each closed shell gets its volume back.

use rayon::prelude::*;

use super::Mesh;
use super::fans::{Fans, RUN};
use crate::vector::{Vector, cross, difference, dot, length, sum};

/// How far a step moves a vertex towards the mean of its neighbours. It then moves it as far away, and a little
/// more, which damps ripples and leaves the shape.
const PULL: f32 = 0.5;

/// That little, for up to so many steps. It magnifies long waves by its square in each, so more steps get less.
const OVERSHOOT: (f32, usize) = (0.03, 30);

/// Shells of a few voxels are all ripple, and would shrink out of reach between rarer corrections.
const STEPS_BETWEEN_CORRECTIONS: usize = 4;

/// The shares of their way that vertices which have met go back, in turn, until they are apart.
const RETREATS: [f32; 6] = [0.001, 0.004, 0.016, 0.06, 0.25, 1.0];

type Point = [f32; 3];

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
        let (fans, (shells, count)) = rayon::join(|| Fans::of(self), || self.shell_numbers());
        let on_rim = each_vertex(self.vertices().len(), |vertex| fans.along_rim(vertex).is_some());
        let (mut points, mut spare) = (self.vertices().to_vec(), Vec::new());
        let volumes = Volumes::of(&points, &fans, shells, count, &on_rim);
        let overshoot = OVERSHOOT.0 * (OVERSHOOT.1 as f32 / steps as f32).min(1.0).sqrt();
        for step in 1..=steps {
            for pull in [PULL, -PULL - overshoot] {
                let moved = |(vertex, &point): (usize, &Point)| match on_rim[vertex] {
                    true => point,
                    false => pulled(point, fans.at(vertex as u32), &points, pull),
                };
                points
                    .par_iter()
                    .enumerate()
                    .with_min_len(RUN)
                    .map(moved)
                    .collect_into_vec(&mut spare);
                std::mem::swap(&mut points, &mut spare);
            }
            if step % STEPS_BETWEEN_CORRECTIONS == 0 || step == steps {
                volumes.restore(&mut points);
            }
        }
        volumes.restore(&mut points);
        let mut smooth = Self::new(points.into_flattened(), self.corners.clone());
        smooth.keep_apart(self);
        smooth
    }

    /// A thin part contracts to a sheet or a thread. Where vertices have met there, or a triangle has lost its
    /// area, a program that merges vertices would see holes. So those go back a little towards where they `were`.
    fn keep_apart(&mut self, were: &Self) {
        for share in RETREATS {
            let place =
                |vertex: u32| self.vertices()[vertex as usize].map(|part| (part + 0.0).to_bits());
            let mut places = each_vertex(self.vertices().len(), |vertex| (place(vertex), vertex));
            places.par_sort_unstable();
            let flat =
                self.triangles().par_iter().filter(|&&triangle| self.normal(triangle) == [0.0; 3]);
            let mut crowded: Vec<u32> = flat.flatten_iter().copied().collect();
            crowded.extend(
                places.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].1),
            );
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

fn each_vertex<T: Send>(count: usize, value: impl Fn(u32) -> T + Send + Sync) -> Vec<T> {
    (0..count as u32).into_par_iter().with_min_len(RUN).map(value).collect()
}

fn pulled(point: Point, fan: &[[u32; 2]], points: &[Point], pull: f32) -> Point {
    let mut total = [0.0; 3];
    for &[next, _] in fan {
        total = [0, 1, 2].map(|axis| total[axis] + (points[next as usize][axis] - point[axis]));
    }
    [0, 1, 2].map(|axis| point[axis] + total[axis] * (pull / fan.len() as f32))
}

/// The volume of each shell.
struct Volumes<'f> {
    fans: &'f Fans,
    /// Each vertex's shell.
    shells: Vec<u32>,
    /// A point of each shell, from which its tetrahedra are taken, and its volume unless it has a rim.
    wanted: Vec<(Vector, Option<f64>)>,
}

impl<'f> Volumes<'f> {
    fn of(
        points: &[Point],
        fans: &'f Fans,
        shells: Vec<u32>,
        count: usize,
        on_rim: &[bool],
    ) -> Self {
        let mut wanted = vec![([0.0; 3], None); count];
        shells
            .iter()
            .zip(points)
            .for_each(|(&shell, point)| wanted[shell as usize].0 = point.map(f64::from));
        let mut volumes = Self { fans, shells, wanted };
        let (_, measured) = volumes.measure(points);
        volumes
            .wanted
            .iter_mut()
            .zip(measured)
            .for_each(|(wanted, [volume, _])| wanted.1 = Some(volume));
        for (&shell, _) in volumes.shells.iter().zip(on_rim).filter(|(_, is_on_rim)| **is_on_rim) {
            volumes.wanted[shell as usize].1 = None;
        }
        volumes
    }

    /// The volume's gradient at each vertex. For each shell, its volume, and how fast that grows as its
    /// vertices move along their gradients at unit speed.
    fn measure(&self, points: &[Point]) -> (Vec<Vector>, Vec<[f64; 2]>) {
        let point = |vertex: u32| points[vertex as usize].map(f64::from);
        let gradients = each_vertex(points.len(), |vertex| {
            let normal = |edge: &[u32; 2]| {
                let [from, to] = edge.map(|end| difference(point(end), point(vertex)));
                cross(from, to)
            };
            self.fans.at(vertex).iter().map(normal).fold([0.0; 3], sum).map(|part| part / 6.0)
        });
        let mut totals = vec![[0.0; 2]; self.wanted.len()];
        for ((vertex, &shell), &gradient) in (0..).zip(&self.shells).zip(&gradients) {
            let ([volume, growth], (apex, _)) =
                (&mut totals[shell as usize], self.wanted[shell as usize]);
            *volume += dot(difference(point(vertex), apex), gradient) / 3.0;
            *growth += length(gradient);
        }
        (gradients, totals)
    }

    /// Moves each closed shell along its normals, by one step of Newton's method.
    fn restore(&self, points: &mut [Point]) {
        let (gradients, totals) = self.measure(points);
        let distance = |(&(_, wanted), [volume, growth]): (&(Vector, Option<f64>), [f64; 2])| {
            // A volume grows as the cube of a size, so a small shell overshoots far less this way.
            wanted.map(|wanted| 3.0 * volume * ((wanted / volume).cbrt() - 1.0) / growth).filter(
                |distance| {
                    distance.is_finite() && wanted.is_some_and(|wanted| wanted * volume > 0.0)
                },
            )
        };
        let distances: Vec<_> = self.wanted.iter().zip(totals).map(distance).collect();
        let vertices = points.par_iter_mut().zip(gradients).zip(&self.shells).with_min_len(RUN);
        vertices.for_each(|((point, gradient), &shell)| {
            if let Some(distance) = distances[shell as usize].filter(|_| length(gradient) > 0.0) {
                let scale = distance / length(gradient);
                *point = [0, 1, 2].map(|axis| point[axis] + (scale * gradient[axis]) as f32);
            }
        });
    }
}
