//! The triangles round each vertex.

use rayon::prelude::*;

use super::Mesh;

/// Vertices that a thread takes at once.
pub(super) const RUN: usize = 1 << 12;

/// For each vertex, the far edge of each of its triangles, anticlockwise as seen from outside.
pub(super) struct Fans {
    /// Where each vertex's edges start, and where the last one's end.
    starts: Vec<usize>,
    edges: Vec<[u32; 2]>,
}

impl Fans {
    pub fn of(mesh: &Mesh) -> Self {
        let mut starts = vec![0; mesh.vertices().len() + 2];
        mesh.corners.iter().for_each(|&vertex| starts[vertex as usize + 2] += 1);
        (1..starts.len()).for_each(|vertex| starts[vertex] += starts[vertex - 1]);
        let mut edges = vec![[0; 2]; mesh.corners.len()];
        for &[a, b, c] in mesh.triangles() {
            for (vertex, edge) in [(a, [b, c]), (b, [c, a]), (c, [a, b])] {
                let next = &mut starts[vertex as usize + 1];
                edges[*next] = edge;
                *next += 1;
            }
        }
        starts.pop();
        Self { starts, edges }
    }

    /// The fans of vertices that each stand for one or two of these, which `numbers` gives their new numbers.
    /// A triangle that is left with two corners is gone.
    pub fn regrouped(&self, groups: &[[u32; 2]], numbers: &[u32]) -> Self {
        let of_run = |groups: &[[u32; 2]]| {
            let (mut lens, mut edges) = (Vec::with_capacity(groups.len()), Vec::new());
            for group @ &[first, second] in groups {
                let (own, before) = (numbers[first as usize], edges.len());
                let old =
                    group[..1 + usize::from(first != second)].iter().flat_map(|&old| self.at(old));
                let renumbered = old.map(|edge| edge.map(|end| numbers[end as usize]));
                edges.extend(
                    renumbered.filter(|&[from, to]| from != to && from != own && to != own),
                );
                lens.push(edges.len() - before);
            }
            (lens, edges)
        };
        let (lens, runs): (Vec<_>, Vec<_>) = groups.par_chunks(RUN).map(of_run).unzip();
        let ends =
            lens.iter().flatten().scan(0, |end, len| Some(*end + len).inspect(|&next| *end = next));
        let starts: Vec<_> = [0].into_iter().chain(ends).collect();
        let mut edges = vec![[0; 2]; starts[groups.len()]];
        let mut rest = &mut edges[..];
        let places: Vec<_> =
            runs.iter().filter_map(|run| rest.split_off_mut(..run.len())).collect();
        places.into_par_iter().zip(runs).for_each(|(place, run)| place.copy_from_slice(&run));
        Self { starts, edges }
    }

    pub fn at(&self, vertex: u32) -> &[[u32; 2]] {
        &self.edges[self.starts[vertex as usize]..self.starts[vertex as usize + 1]]
    }

    /// The neighbours before and after a vertex along the surface's rim, if it lies on that.
    pub fn along_rim(&self, vertex: u32) -> Option<[u32; 2]> {
        let fan = self.at(vertex);
        // Inside, each neighbour starts one edge and ends another.
        let unpaired = fan.iter().fold(0, |unpaired, [from, to]| unpaired ^ from ^ to);
        (unpaired != 0).then_some(())?;
        let [after, _] = *fan.iter().find(|[from, _]| fan.iter().all(|[_, to]| to != from))?;
        Some([unpaired ^ after, after])
    }

    pub fn triangles(&self) -> usize {
        self.edges.len() / 3
    }

    /// The corners of every triangle.
    pub fn corners(&self) -> Vec<u32> {
        let vertices = (0..self.starts.len() as u32 - 1).into_par_iter().with_min_len(RUN);
        let of_least = |vertex: u32| {
            let own = self.at(vertex).iter().filter(move |&&[from, to]| vertex < from.min(to));
            own.flat_map(move |&[from, to]| [vertex, from, to])
        };
        vertices.flat_map_iter(of_least).collect()
    }
}
