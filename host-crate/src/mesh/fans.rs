//! The triangles round each vertex.

use rayon::prelude::*;

use super::Mesh;
use super::branchless::Branchless;

/// Vertices that a thread takes at once.
pub(super) const RUN: usize = 1 << 12;

/// For each vertex, the far edge of each of its triangles, anticlockwise as seen from outside.
pub(super) struct Fans {
    runs: Vec<FanRun>,
}

/// The fans of [`RUN`] vertices. A thread can build them without knowing how long the others are.
pub(super) struct FanRun {
    /// Where each vertex's edges start, and where the last one's end.
    starts: Vec<u32>,
    edges: Vec<[u32; 2]>,
}

impl FanRun {
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn at(&self, place: usize) -> &[[u32; 2]] {
        &self.edges[self.starts[place] as usize..self.starts[place + 1] as usize]
    }
}

impl Fans {
    pub fn of(mesh: &Mesh) -> Self {
        let mut lens = vec![0; mesh.vertices().len()];
        mesh.corners.iter().for_each(|&vertex| lens[vertex as usize] += 1);
        // Until the edges are in, a fan's end is at its start.
        let empty = |lens: &[u32]| {
            let (mut starts, mut total) = (vec![0; lens.len() + 1], 0);
            for (end, len) in starts[1..].iter_mut().zip(lens) {
                (*end, total) = (total, total + len);
            }
            FanRun { starts, edges: vec![[0; 2]; total as usize] }
        };
        let mut runs: Vec<_> = lens.par_chunks(RUN).map(empty).collect();
        let mut push = |vertex: u32, edge| {
            let run = &mut runs[vertex as usize / RUN];
            let end = &mut run.starts[vertex as usize % RUN + 1];
            run.edges[*end as usize] = edge;
            *end += 1;
        };
        for &[a, b, c] in mesh.triangles() {
            push(a, [b, c]);
            push(b, [c, a]);
            push(c, [a, b]);
        }
        Self { runs }
    }

    /// The fans of vertices that each stand for one or two of these, which `numbers` gives their new numbers.
    /// A triangle that is left with two corners is gone.
    pub fn regrouped(&self, groups: &[[u32; 2]], numbers: &[u32]) -> Self {
        let of_run = |groups: &[[u32; 2]]| {
            // The mean valence is six.
            let (mut starts, mut edges) =
                (vec![0; groups.len() + 1], Vec::with_capacity(7 * groups.len()));
            for (&[first, second], end) in groups.iter().zip(&mut starts[1..]) {
                let own = numbers[first as usize];
                for &old in &[first, second][..1 + usize::from(first != second)] {
                    for &[from, to] in self.at(old) {
                        let (from, to) = (numbers[from as usize], numbers[to as usize]);
                        edges.push_if([from, to], (from != to) & (from != own) & (to != own));
                    }
                }
                *end = edges.len() as u32;
            }
            FanRun { starts, edges }
        };
        Self { runs: groups.par_chunks(RUN).map(of_run).collect() }
    }

    #[inline]
    pub fn at(&self, vertex: u32) -> &[[u32; 2]] {
        self.runs[vertex as usize / RUN].at(vertex as usize % RUN)
    }

    pub fn into_runs(self) -> Vec<FanRun> {
        self.runs
    }

    pub fn triangles(&self) -> usize {
        self.runs.iter().map(|run| run.edges.len()).sum::<usize>() / 3
    }

    /// The corners of every triangle.
    pub fn corners(&self) -> Vec<u32> {
        let count: usize = self.runs.iter().map(FanRun::len).sum();
        let vertices = (0..count as u32).into_par_iter().with_min_len(RUN);
        let of_least = |vertex: u32| {
            let own = self.at(vertex).iter().filter(move |&&[from, to]| vertex < from.min(to));
            own.flat_map(move |&[from, to]| [vertex, from, to])
        };
        vertices.flat_map_iter(of_least).collect()
    }
}

/// The neighbours before and after a fan's hub along the surface's rim, if it lies on that.
#[inline]
pub(super) fn along_rim(fan: &[[u32; 2]]) -> Option<[u32; 2]> {
    // Inside, each neighbour starts one edge and ends another.
    let unpaired = fan.iter().fold(0, |unpaired, [from, to]| unpaired ^ from ^ to);
    (unpaired != 0).then_some(())?;
    let [after, _] = *fan.iter().find(|[from, _]| fan.iter().all(|[_, to]| to != from))?;
    Some([unpaired ^ after, after])
}
