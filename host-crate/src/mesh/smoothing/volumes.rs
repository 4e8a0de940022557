//! Giving each closed shell its volume back.

use rayon::prelude::*;

use super::Position;
use super::rings::Rings;
use crate::mesh::fans::RUN;
use crate::vector::{Vector, cross, difference, dot, length, narrowed, scaled, sum};

/// The volume that each shell had at first.
pub(super) struct Volumes<'r> {
    rings: &'r Rings,
    /// Each vertex's shell.
    numbers: Vec<u32>,
    shells: Vec<Shell>,
    /// At each vertex, the gradient of its shell's volume when that was last measured.
    gradients: Vec<Vector>,
}

#[derive(Clone, Default)]
struct Shell {
    /// A point of it, from which its tetrahedra are taken.
    apex: Vector,
    /// Its volume at first, unless it has a rim.
    wanted: Option<f64>,
    volume: f64,
    /// How fast that grows as its vertices move along their gradients at unit speed.
    growth: f64,
}

impl Shell {
    /// The volume that it should have over the one that it has, unless it is open or inside out.
    fn ratio(&self) -> Option<f64> {
        Some(self.wanted? / self.volume).filter(|ratio| ratio.is_finite() && *ratio > 0.0)
    }

    /// How far its vertices have to move along their gradients.
    fn distance(&self) -> Option<f64> {
        // A volume grows as the cube of a size, so a small shell overshoots far less this way.
        let distance = 3.0 * self.volume * (self.ratio()?.cbrt() - 1.0) / self.growth;
        distance.is_finite().then_some(distance)
    }
}

impl<'r> Volumes<'r> {
    /// Those of `count` shells, to which `numbers` assigns the points.
    pub fn of(points: &[Position], rings: &'r Rings, numbers: Vec<u32>, count: usize) -> Self {
        let mut shells = vec![Shell::default(); count];
        for (&number, point) in numbers.iter().zip(points) {
            shells[number as usize].apex = point.widened();
        }
        let mut volumes = Self { rings, numbers, shells, gradients: vec![[0.0; 3]; points.len()] };
        volumes.measure(points);
        volumes.shells.iter_mut().for_each(|shell| shell.wanted = Some(shell.volume));
        for &vertex in &rings.rim {
            volumes.shells[volumes.numbers[vertex as usize] as usize].wanted = None;
        }
        volumes
    }

    /// Moves each closed shell along its normals, by one step of Newton's method. Gives the greatest share by
    /// which a volume had to change.
    pub fn restore(&mut self, points: &mut [Position]) -> f64 {
        self.measure(points);
        let distances: Vec<_> = self.shells.iter().map(Shell::distance).collect();
        let vertices = points.par_iter_mut().zip(&self.gradients).zip(&self.numbers);
        vertices.with_min_len(RUN).for_each(|((point, &gradient), &number)| {
            if let Some(distance) = distances[number as usize].filter(|_| length(gradient) > 0.0) {
                *point = *point + narrowed(scaled(gradient, distance / length(gradient))).into();
            }
        });
        self.shells
            .iter()
            .filter_map(Shell::ratio)
            .map(|ratio| (ratio - 1.0).abs())
            .fold(0.0, f64::max)
    }

    fn measure(&mut self, points: &[Position]) {
        self.rings.fill(&mut self.gradients, |vertex, ring| gradient(points, vertex, ring));
        self.shells.iter_mut().for_each(|shell| (shell.volume, shell.growth) = (0.0, 0.0));
        for ((&number, point), &gradient) in self.numbers.iter().zip(points).zip(&self.gradients) {
            let shell = &mut self.shells[number as usize];
            shell.volume += dot(difference(point.widened(), shell.apex), gradient) / 3.0;
            shell.growth += length(gradient);
        }
    }
}

/// The gradient of the enclosed volume as a vertex moves.
#[inline]
fn gradient(points: &[Position], vertex: u32, ring: &[u32]) -> Vector {
    let hub = points[vertex as usize].widened();
    let spoke = |&end: &u32| difference(points[end as usize].widened(), hub);
    let (mut total, mut before) = ([0.0; 3], ring.last().map_or([0.0; 3], spoke));
    for next in ring.iter().map(spoke) {
        (total, before) = (sum(total, cross(before, next)), next);
    }
    scaled(total, 1.0 / 6.0)
}
