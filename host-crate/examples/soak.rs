//! Sixteen threads share one engine on mixed jobs, check every result, and watch the memory.
//!
//! `cargo run --release --example soak -- SECONDS` needs a GPU. To run it under pressure, let
//! another process hold most of the device's memory meanwhile.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use breakeven::{Bins, Combine, Engine, Order, Placement, Result, Scan, input, random};
use sysinfo::{ProcessesToUpdate, System};

const THREADS: u64 = 16;

/// Runs the job that `number` picks, and holds its result against a plain loop's.
fn job(engine: &Engine, number: u64) -> Result<()> {
    let len = 1 + (number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (42 + number % 11)) as usize;
    let data = engine.on(Placement::Cpu).eval(random::<u32>(number, len))?;
    let engine = engine.on([Placement::Auto, Placement::Gpu, Placement::Both][number as usize % 3]);
    let (x, each) = (input(&data), data.iter().copied());
    let right = match number % 7 {
        0 => engine.eval(&x ^ 5)?.into_iter().eq(each.map(|x| x ^ 5)),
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
        _ => {
            let low = each.filter(|&x| x < 1 << 31).count() as u64;
            let edges = [0.0, 2_f64.powi(31), 2_f64.powi(32)];
            engine.histogram(&x, Bins::Edges(&edges))?.counts == [low, len as u64 - low]
        }
    };
    assert!(right, "job {number} on {len} elements is wrong");
    Ok(())
}

fn resident_mib() -> Option<u64> {
    let (mut system, this) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_processes(ProcessesToUpdate::Some(&[this]), false);
    Some(system.process(this)?.memory() >> 20)
}

fn main() -> Result<()> {
    let seconds = std::env::args()
        .nth(1)
        .map_or(300, |text| text.parse().expect("SECONDS is a whole number"));
    let (engine, jobs, began) = (Engine::new(), &AtomicU64::new(0), Instant::now());
    let running = move || began.elapsed().as_secs() < seconds;
    std::thread::scope(|scope| {
        let mut workers = Vec::new();
        for thread in 0..THREADS {
            let engine = if thread % 2 == 0 { engine.clone() } else { engine.with_new_stream()? };
            workers.push(scope.spawn(move || -> Result<()> {
                while running() {
                    job(&engine, jobs.fetch_add(1, Ordering::Relaxed))?;
                }
                Ok(())
            }));
        }
        while running() {
            std::thread::sleep(Duration::from_secs(seconds) / 10);
            let (elapsed, jobs) = (began.elapsed().as_secs(), jobs.load(Ordering::Relaxed));
            println!("{elapsed:4} s: {jobs} jobs, {} MiB resident", resident_mib().unwrap_or(0));
        }
        workers.into_iter().try_for_each(|worker| worker.join().expect("every result is right"))
    })
}
