//! Many small jobs, each `c += a + b` on its own three vectors.

use std::hint::black_box;
use std::thread;

use breakeven::bench::{Checked, Way};
use breakeven::{DeviceVec, Engine, Result, batch, batch_mut, input};
use rayon::prelude::*;

use super::data::bits;
use super::session::Trial;
use super::ways::WayName;

const JOB: usize = 1024;
const THREADS: usize = 8;

/// One vector for each job.
type Vectors = Vec<Vec<i32>>;

pub fn measure(trial: &mut Trial) -> anyhow::Result<()> {
    let [a, b, start] = &[1, 2, 3].map(|seed| vectors(seed, trial.case.n));
    let is_right = |job: usize, c: &[i32]| {
        let expected = |index: usize| start[job][index] + a[job][index] + b[job][index];
        c.iter().copied().eq((0..c.len()).map(expected))
    };
    // The job adds to its output, so here the poison is the starting value.
    let mut output = Checked::new(
        start.clone(),
        |c| {
            c.par_iter_mut().zip(start).for_each(|(c, start)| c.copy_from_slice(start));
            Ok(())
        },
        |c| Ok(c.par_iter().enumerate().all(|(job, c)| is_right(job, c))),
    );

    for way in trial.ways.clone() {
        let (engine, name) = (&trial.engine(way), way.to_string());
        let measured = match way {
            WayName::OneThread => Way::baseline(name, |c: &mut Vectors| {
                c.iter_mut().zip(black_box(a)).zip(black_box(b)).for_each(plain);
            }),
            WayName::Rayon => Way::baseline(name, |c: &mut Vectors| {
                c.par_iter_mut().zip(black_box(a)).zip(black_box(b)).for_each(plain);
            }),
            WayName::NaiveGpu => {
                let mut buffers = Buffers::new(engine)?;
                Way::new(name, engine, move |engine, c: &mut Vectors| buffers.run(engine, a, b, c))
            }
            WayName::DefaultStream | WayName::Streams => {
                let mut buffers =
                    (0..THREADS).map(|_| Buffers::new(engine)).collect::<Result<Vec<_>>>()?;
                Way::new(name, engine, move |engine, c: &mut Vectors| {
                    on_threads(engine, way == WayName::Streams, &mut buffers, [a, b], c)
                })
            }
            _ => Way::new(name, engine, |engine, c: &mut Vectors| {
                engine.update(batch_mut(c), |c| c + (input(batch(a)) + input(batch(b))))
            }),
        };
        trial.measure(way, &mut output, measured)?;
    }
    Ok(())
}

/// `n` small numbers, in vectors of which only the last may be short.
fn vectors(seed: u64, n: usize) -> Vectors {
    let vector = |start: usize| {
        (start..n.min(start + JOB)).map(|index| (bits(seed, index) >> 16) as i32).collect()
    };
    (0..n).into_par_iter().step_by(JOB).map(vector).collect()
}

fn plain(((c, a), b): ((&mut Vec<i32>, &Vec<i32>), &Vec<i32>)) {
    c.iter_mut().zip(a).zip(b).for_each(|((c, a), b)| *c = c.wrapping_add(a + b));
}

/// Room on the device for one job.
struct Buffers([DeviceVec<i32>; 3]);

impl Buffers {
    fn new(engine: &Engine) -> Result<Self> {
        let buffer = || engine.upload(&[0; JOB]);
        Ok(Self([buffer()?, buffer()?, buffer()?]))
    }

    /// One job after another: three uploads, a launch and a download.
    fn run(
        &mut self,
        engine: &Engine,
        a: &[Vec<i32>],
        b: &[Vec<i32>],
        c: &mut [Vec<i32>],
    ) -> Result<()> {
        let [device_a, device_b, device_c] = &mut self.0;
        for ((a, b), c) in a.iter().zip(b).zip(c) {
            let used = ..c.len();
            engine.copy(device_a.slice_mut(used), a)?;
            engine.copy(device_b.slice_mut(used), b)?;
            engine.copy(device_c.slice_mut(used), &*c)?;
            let sum = input(device_a.slice(used)) + input(device_b.slice(used));
            engine.update(device_c.slice_mut(used), |c| c + sum)?;
            engine.copy(c, device_c.slice(used))?;
        }
        Ok(())
    }
}

/// Shares the jobs among a thread for each of `buffers`.
fn on_threads(
    engine: &Engine,
    own_streams: bool,
    buffers: &mut [Buffers],
    [a, b]: [&Vectors; 2],
    c: &mut Vectors,
) -> Result<()> {
    let share = c.len().div_ceil(buffers.len());
    let shares =
        buffers.iter_mut().zip(a.chunks(share).zip(b.chunks(share)).zip(c.chunks_mut(share)));
    thread::scope(|scope| {
        let workers: Vec<_> = shares
            .map(|(buffers, ((a, b), c))| {
                thread::Builder::new().spawn_scoped(scope, move || match own_streams {
                    true => buffers.run(&engine.with_new_stream()?, a, b, c),
                    false => buffers.run(engine, a, b, c),
                })
            })
            .collect::<Result<_, _>>()
            .map_err(|error| {
                breakeven::Error::Io(format!("a thread could not be started: {error}"))
            })?;
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })
}
