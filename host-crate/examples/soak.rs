//! Sixteen threads share one engine on mixed jobs and tensor programs, while another process holds all but 2 GiB of the
//! GPU's memory. It checks every result, and prints how much memory is in use.
//!
//! `cargo run --release --example soak -- SECONDS` needs a GPU, and `nvidia-smi` on the path.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use breakeven::{
    Bins, Combine, Engine, Error, Isosurface, Order, Placement, Result, Scan, Tensor, index, input,
    random,
};
use rayon::prelude::*;
use sysinfo::{ProcessesToUpdate, System};

const THREADS: u64 = 16;
const PLACEMENTS: [Placement; 3] = [Placement::Auto, Placement::Gpu, Placement::Both];

/// The argument that makes this program the other process.
const HOLD: &str = "hold";

type Outcome<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Whether the tensor program that `number` picks agrees with a plain loop over `data`.
fn program(engine: &Engine, number: u64, data: &[u32]) -> Result<bool> {
    let width = data.len().min(1 + number as usize % 1000);
    let data = &data[..data.len() / width * width];
    let (x, rows) = (Tensor::from_slice(data, [data.len() / width, width])?, data.chunks(width));
    let least = |row: &[u32]| row.iter().copied().fold(u32::MAX, u32::min);
    Ok(match number / 2 % 4 {
        0 => {
            let lowered = rows.flat_map(|row| {
                let least = least(row);
                row.iter().map(move |x| x - least)
            });
            engine
                .to_vec::<u32>(&(&x - x.min(1).reshape([data.len() / width, 1])))?
                .into_iter()
                .eq(lowered)
        }
        1 => {
            let column =
                |first| data.iter().skip(first).step_by(width).map(|&x| u64::from(x)).sum::<u64>();
            engine.to_vec::<u64>(&x.sum(0))?.into_iter().eq((0..width).map(column))
        }
        2 => {
            let mut kept: Vec<u64> =
                data.iter().map(|&x| x.into()).filter(|&x| x < 1 << 30).collect();
            kept.sort_unstable();
            (1..kept.len()).for_each(|index| kept[index] += kept[index - 1]);
            engine.to_vec::<u64>(&x.filter(x.lt(1 << 30)).sort(0).cumsum(0))? == kept
        }
        _ => {
            // A loop whose values stay where they fall, and may be pushed out by other threads' work.
            let mut value = x;
            for _ in 0..5 {
                value = &value ^ (&value >> 3);
                engine.evaluate(&[&value])?;
            }
            let stepped = data.iter().map(|&x| (0..5).fold(x, |x, _| x ^ x >> 3));
            engine.to_vec::<u32>(&value)?.into_iter().eq(stepped)
        }
    })
}

/// Runs the job that `number` picks, on up to 2^24 elements, and holds it against a plain loop.
fn job(engine: &Engine, number: u64) -> Result<()> {
    let len = 1 + (number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (40 + number % 13)) as usize;
    let data = engine.on(Placement::Cpu).eval(random::<u32>(number, len))?;
    let (x, each) = (input(&data), data.iter().copied());
    let right = match number / 2 % 10 {
        _ if number % 2 == 1 => program(engine, number, &data)?,
        0 => engine.eval(&x ^ 5)?.into_iter().eq(each.map(|x| x ^ 5)),
        1 if engine.placement() == Placement::Auto => engine.max(&x)? == each.fold(0, u32::max),
        1 => engine.sum(input(&engine.upload(&data)?))? == each.map(u64::from).sum::<u64>(),
        2 => {
            let mut pinned = engine.pin(&data)?;
            engine.update(&mut pinned, |x| x >> 1)?;
            pinned.iter().copied().eq(each.map(|x| x >> 1))
        }
        3 => {
            let mut sorted = data.clone();
            sorted.sort_unstable();
            engine.sort(&x, Order::Ascending)? == sorted
        }
        4 => {
            let sums = each.scan(0_u32, |sum, x| {
                *sum = sum.wrapping_add(x);
                Some(*sum)
            });
            engine.scan(&x, Scan::Inclusive(Combine::Sum))?.into_iter().eq(sums)
        }
        5 => engine.filter(&x, x.lt(1 << 30))?.into_iter().eq(each.filter(|&x| x < 1 << 30)),
        6 => {
            let low = each.filter(|&x| x < 1 << 31).count() as u64;
            let edges = [0.0, 2_f64.powi(31), 2_f64.powi(32)];
            engine.histogram(&x, Bins::Edges(&edges))?.counts == [low, len as u64 - low]
        }
        7 => engine.gather(&data, len as u64 - 1 - index(len))?.into_iter().eq(each.rev()),
        8 => {
            // A closed line of samples has four vertices about each that is inside, and one at each
            // end of a run of them.
            let inside: Vec<bool> =
                each.take(1 << 16).map(|x| x < 1 << 28).chain([false]).collect();
            let runs = inside.chunk_by(bool::eq).filter(|run| run[0]);
            let line = Isosurface::new(input(&inside), [inside.len(), 1, 1], 0.5).closed(true);
            engine.surface(line)?.vertices().len()
                == runs.map(|run| 4 * run.len() + 2).sum::<usize>()
        }
        _ => {
            let from_rayon = data.par_chunks(len.div_ceil(8)).map(|part| engine.sum(input(part)));
            from_rayon.sum::<Result<u64>>()? == each.map(u64::from).sum::<u64>()
        }
    };
    assert!(right, "job {number} on {len} elements is wrong");
    Ok(())
}

/// Fills the GPU, frees 2 GiB, says so, and keeps the rest until its input closes.
fn hold() -> Outcome {
    let engine = Engine::builder().naive(true).build();
    let mut held: Vec<_> =
        std::iter::from_fn(|| engine.eval_on_device(index(1 << 25)).ok()).collect();
    held.truncate(held.len().saturating_sub(8));
    engine.wait()?;
    println!();
    Ok(std::io::stdin().read_to_end(&mut Vec::new()).map(drop)?)
}

fn start_holder() -> Outcome<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    let mut holder = command.arg(HOLD).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    holder.stdout.take().ok_or("no pipe")?.read_exact(&mut [0])?;
    Ok(holder)
}

fn memory_in_use() -> Outcome<String> {
    let (mut system, this) = (System::new()?, sysinfo::get_current_pid()?);
    system.refresh_processes(ProcessesToUpdate::Some(&[this]), false);
    let resident = system.process(this).ok_or("no such process")?.memory() >> 20;
    let query = ["--id=0", "--query-gpu=memory.free", "--format=csv,noheader"];
    let free = String::from_utf8(Command::new("nvidia-smi").args(query).output()?.stdout)?;
    Ok(format!("{resident} MiB resident, {} free on the GPU", free.trim()))
}

fn main() -> Outcome {
    let seconds = match std::env::args().nth(1) {
        Some(argument) if argument == HOLD => return hold(),
        argument => argument.map_or(Ok(300), |text| text.parse())?,
    };
    let mut holder = start_holder()?;
    let (engine, began) = (Engine::new(), Instant::now());
    let (jobs, refused) = (AtomicU64::new(0), AtomicU64::new(0));
    let running = || began.elapsed().as_secs() < seconds;
    let work = |engine: Engine| {
        while running() {
            let number = jobs.fetch_add(1, Relaxed);
            let placement = PLACEMENTS[number as usize % PLACEMENTS.len()];
            match job(&engine.on(placement), number) {
                Err(Error::OutOfDeviceMemory { .. }) if placement != Placement::Auto => {
                    refused.fetch_add(1, Relaxed);
                }
                outcome => outcome?,
            }
        }
        Ok::<_, Error>(())
    };
    std::thread::scope(|scope| -> Outcome {
        let mut workers = Vec::new();
        for thread in 0..THREADS {
            let engine = if thread % 2 == 0 { engine.clone() } else { engine.with_new_stream()? };
            workers.push(scope.spawn(|| work(engine)));
        }
        while running() {
            std::thread::sleep(Duration::from_secs(seconds) / 15);
            let (elapsed, memory) = (began.elapsed().as_secs(), memory_in_use()?);
            let (jobs, refused) = (jobs.load(Relaxed), refused.load(Relaxed));
            println!("{elapsed:4} s: {jobs} jobs, {refused} refused for lack of memory; {memory}");
        }
        Ok(workers.into_iter().try_for_each(|worker| worker.join().expect("results are right"))?)
    })?;
    // Waiting closes its input.
    Ok(holder.wait().map(drop)?)
}
