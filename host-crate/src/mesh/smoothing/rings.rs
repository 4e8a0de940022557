//! The neighbours of each vertex, laid out for many passes over all of them.

use std::hint::select_unpredictable;

use rayon::prelude::*;

use crate::mesh::fans::{FanRun, Fans, RUN, along_rim};

/// Vertices that are sorted together. In a longer stretch their order would defeat the cache's prefetcher.
const WINDOW: usize = 1 << 8;

/// For each vertex that is not on the rim, its neighbours in turn, anticlockwise as seen from outside.
///
/// A loop over a handful of neighbours costs less than mispredicting where it ends. So nearby vertices are visited
/// in the order of their valence.
pub(super) struct Rings {
    /// For each [`RUN`] of vertices, records of a vertex, its valence and its neighbours.
    runs: Vec<Vec<u32>>,
    /// The vertices that have no ring.
    pub rim: Vec<u32>,
}

impl Rings {
    /// It frees the fans run by run, so that the rings can have their memory.
    pub fn of(fans: Fans) -> Self {
        let of_run = |(number, run): (usize, FanRun)| {
            let vertex = |place: usize| (number * RUN + place) as u32;
            let (mut inner, rim): (Vec<_>, Vec<_>) =
                (0..run.len()).partition(|&place| along_rim(run.at(place)).is_none());
            for window in inner.chunks_mut(WINDOW) {
                window.sort_by_cached_key(|&place| run.at(place).len());
            }
            let len = inner.iter().map(|&place| 2 + run.at(place).len()).sum();
            let mut records = Vec::with_capacity(len);
            for place in inner {
                records.extend([vertex(place), run.at(place).len() as u32]);
                records.extend(walk_round(run.at(place)));
            }
            (records, rim.into_iter().map(vertex).collect::<Vec<_>>())
        };
        let (runs, rims): (_, Vec<_>) =
            fans.into_runs().into_par_iter().enumerate().map(of_run).unzip();
        Self { runs, rim: rims.concat() }
    }

    /// Sets the value of each vertex that has a ring to a function of the two.
    pub fn fill<T: Send>(&self, values: &mut [T], value: impl Fn(u32, &[u32]) -> T + Sync) {
        values.par_chunks_mut(RUN).zip(&self.runs).for_each(|(values, records)| {
            let mut records = &records[..];
            while let &[vertex, valence, ref rest @ ..] = records {
                let ring;
                (ring, records) = rest.split_at(valence as usize);
                values[vertex as usize % RUN] = value(vertex, ring);
            }
        });
    }
}

/// The corners of a closed fan, found by joining its edges end to end.
fn walk_round(fan: &[[u32; 2]]) -> impl Iterator<Item = u32> {
    // Just one edge starts at a corner. A search that stopped there would be mispredicted.
    let after = |corner| {
        fan.iter().fold(corner, |next, &[from, to]| select_unpredictable(from == corner, to, next))
    };
    let mut here = fan.first().map_or(0, |&[from, _]| from);
    (0..fan.len()).map(move |_| {
        here = after(here);
        here
    })
}
