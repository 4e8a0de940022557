//! The case `surface`, which has no plain baseline.

use std::array;

use breakeven::bench::{Checked, Way};
use breakeven::mesh::Mesh;
use breakeven::{Isosurface, input};
use rayon::prelude::*;

use super::array::{Array, Memory};
use super::data::{self, scramble};
use super::session::Trial;

const LEVEL: f64 = 0.1;
/// How far from the level the field may be at a vertex, whose coordinates are rounded to f32.
const TOLERANCE: f64 = 1e-4;

pub fn measure(trial: &mut Trial) -> anyhow::Result<()> {
    let cube = Cube::gyroid(trial.case.n);
    let crossed_edges = cube.crossed_edges();
    let mut output = Checked::new(
        Mesh::default(),
        |mesh| {
            *mesh = Mesh::default();
            Ok(())
        },
        |mesh| Ok(mesh.vertices().len() == crossed_edges && cube.has_surface(mesh)),
    );
    for ways in trial.ways.clone().chunk_by(|a, b| a.memory() == b.memory()) {
        let memory = ways[0].memory();
        let copy = (memory != Memory::Ordinary)
            .then(|| Array::copy_of(&trial.engines.tuned, memory, &cube.samples));
        let copy = copy.transpose()?;
        let samples = copy.as_ref().map_or(&cube.samples[..], Array::on_host);
        for &way in ways {
            let measured = Way::new(way.to_string(), &trial.engine(way), |engine, mesh| {
                let uploaded = way.copies_whole().then(|| engine.upload(samples)).transpose()?;
                let samples = uploaded.as_ref().map_or_else(|| input(samples), input);
                *mesh = engine.surface(Isosurface::new(samples, [cube.side; 3], LEVEL))?;
                Ok(())
            });
            trial.measure(way, &mut output, measured)?;
        }
    }
    Ok(())
}

struct Cube {
    side: usize,
    samples: Vec<f32>,
}

impl Cube {
    /// The largest cube of up to `n` samples, sixteen to the radian; at least one cell.
    fn gyroid(n: usize) -> Self {
        let side = (2..).take_while(|side: &usize| side.pow(3) <= n).last().unwrap_or(2);
        let waves: Vec<_> = (0..side).map(|step| (step as f32 / 16.0).sin_cos()).collect();
        let mut samples = vec![0.0; side.pow(3)];
        samples.par_chunks_mut(side).enumerate().for_each(|(number, row)| {
            let (x, y) = (waves[number / side], waves[number % side]);
            row.iter_mut()
                .zip(&waves)
                .for_each(|(sample, z)| *sample = x.0 * y.1 + y.0 * z.1 + z.0 * x.1);
        });
        Self { side, samples }
    }

    fn at(&self, [i, j, k]: [usize; 3]) -> f64 {
        self.samples[(k * self.side + j) * self.side + i].into()
    }

    fn crossed_edges(&self) -> usize {
        let crossings = |samples: &[f32], stride: usize| {
            let is_above = |&sample: &f32| f64::from(sample) > LEVEL;
            samples
                .iter()
                .zip(&samples[stride..])
                .filter(|(a, b)| is_above(a) != is_above(b))
                .count()
        };
        let (row, slice) = (self.side, self.side * self.side);
        let of_slice = |k: usize| {
            let onward = &self.samples[k * slice..];
            let in_rows: usize = onward[..slice].chunks(row).map(|row| crossings(row, 1)).sum();
            in_rows
                + crossings(&onward[..slice], row)
                + crossings(&onward[..onward.len().min(2 * slice)], slice)
        };
        (0..self.side).into_par_iter().map(of_slice).sum()
    }

    /// Whether every vertex is at the level, and the triangles join them without a crack.
    fn has_surface(&self, mesh: &Mesh) -> bool {
        let (vertices, triangles) = (mesh.vertices(), mesh.triangles());
        let is_known = |&corner: &u32| (corner as usize) < vertices.len();
        // Each vertex is the corner of at least one triangle.
        3 * triangles.len() >= vertices.len()
            && data::all(vertices.len(), |index| self.is_at_level(vertices[index]))
            && triangles.as_flattened().par_iter().all(is_known)
            && self.is_sealed(mesh)
    }

    fn is_at_level(&self, vertex: [f32; 3]) -> bool {
        if !vertex.iter().all(|coordinate| (0.0..=(self.side - 1) as f32).contains(coordinate)) {
            return false;
        }
        let [from, to] =
            [f32::floor, f32::ceil].map(|round| self.at(vertex.map(|x| round(x) as usize)));
        let along: f32 = vertex.iter().map(|x| x.fract()).sum();
        (from + (to - from) * f64::from(along) - LEVEL).abs() <= TOLERANCE
    }

    /// Away from the cube's faces, each edge is walked as often one way as the other.
    fn is_sealed(&self, mesh: &Mesh) -> bool {
        let last = (self.side - 1) as f32;
        let imbalance = |[from, to]: [u32; 2]| {
            let [a, b] = [from, to].map(|corner| mesh.vertices()[corner as usize]);
            let on_face =
                (0..3).any(|axis| a[axis] == b[axis] && (a[axis] == 0.0 || a[axis] == last));
            let walk = |from, to| scramble(u64::from(from) << 32 | u64::from(to));
            if on_face { 0 } else { walk(from, to).wrapping_sub(walk(to, from)) }
        };
        let edges = |corners: &[u32; 3]| {
            array::from_fn::<_, 3, _>(|edge| [corners[edge], corners[(edge + 1) % 3]])
        };
        mesh.triangles()
            .par_iter()
            .flat_map_iter(edges)
            .map(imbalance)
            .reduce(|| 0, u64::wrapping_add)
            == 0
    }
}
