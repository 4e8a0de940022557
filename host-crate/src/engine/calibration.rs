//! Measures a machine's ceilings, by timing the engine's own operations.

use std::time::Instant;

use super::Engine;
use crate::algorithms::elementwise;
use crate::exec::{Executor, cpu_name};
use crate::expr::{AnyExpr, Expr, Float, input};
use crate::graph::{Fusion, Statistic};
use crate::memory::{Queue, host};
use crate::plan::{CpuProfile, GpuProfile, Machine, Placement};
use crate::program::Program;
use crate::{Error, Result, limits, parallel};

/// Elements in each of three arrays: together they are well past the largest caches, yet a
/// program that measures on its way stays under 512 MiB.
const LARGE: usize = 1 << 25;
/// Elements that stay in the second cache.
const CACHED: usize = 1 << 14;
/// Runs of each large measurement.
const SAMPLES: usize = 7;

pub fn measure(executor: Executor) -> Result<Machine> {
    let engine = Engine { executor }.on(Placement::Cpu);
    let most = (limits::available_memory() / 100).min(elements_in_time(&engine)?);
    let len = parallel::floor_power_of_two(most).clamp(CACHED, LARGE);

    let mut arrays = [host::zeros::<f32>(len)?, host::zeros(len)?, host::zeros(len)?];
    arrays.iter_mut().try_for_each(|array| engine.eval_into(array, 1.0))?;
    let cpu = measure_cpu(&engine, &mut arrays)?;
    let gpu = match engine.queue() {
        Ok(_) => Some(measure_gpu(&engine.on(Placement::Gpu), arrays)?),
        Err(Error::NoGpu(_)) => None,
        Err(error) => return Err(error),
    };
    // The arrays were for measuring alone, so the pools need not keep them.
    engine.trim();
    Ok(Machine::new(engine.executor.hardware(), cpu, gpu))
}

/// How many elements the arithmetic gets through in a quarter of a second. Only in an unoptimised
/// build is that far below [`LARGE`], which would then take minutes.
fn elements_in_time(engine: &Engine) -> Result<usize> {
    let zeros = host::zeros::<f32>(4 * CACHED)?;
    let (mixed, _) = arithmetic(input(&zeros), 1)?;
    Ok((0.25 * zeros.len() as f64 / seconds(3, || engine.sum(&mixed))?) as usize)
}

/// The median time of `samples` runs of `work`.
fn seconds<R>(samples: usize, mut work: impl FnMut() -> Result<R>) -> Result<f64> {
    let time = |_| {
        let began = Instant::now();
        work().map(|_| began.elapsed().as_secs_f64().max(1e-9))
    };
    let mut times = (0..samples).map(time).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[samples / 2])
}

/// Mixed arithmetic, `rounds` deep, and the program that sums it.
fn arithmetic<T: Float>(x: Expr<'_, T>, rounds: usize) -> Result<(Expr<'_, T>, Program)> {
    let mixed = (0..rounds).fold(x, |x, _| x.sin().square() + x.cos().square());
    let (words, mut fusion) =
        (Statistic::Sum.words(&AnyExpr::from(mixed.clone())), Fusion::whole());
    fusion.fold(words.node(), Statistic::Sum.fold(words.dtype()))?;
    Ok((mixed, fusion.finish(false).program))
}

/// The time to compile a sum of two arrays.
fn compile_seconds(queue: &Queue) -> Result<f64> {
    let terms = [0_f32; 2];
    let sum = AnyExpr::from(input(&terms[..1]) + input(&terms[1..]));
    let mut fusion = Fusion::whole();
    fusion.result(sum.node(), sum.dtype())?;
    let program = fusion.finish(true).program;
    // The first may have to load the compiler, if every kernel so far came from the driver's cache.
    seconds(3, || elementwise::kernel(&program).compile_afresh(queue, &program))
}

fn measure_cpu(engine: &Engine, [a, b, c]: &mut [Vec<f32>; 3]) -> Result<CpuProfile> {
    let (bytes, threads) = (size_of_val(&a[..]) as f64, parallel::threads());
    let (mixed, program) = arithmetic(input(&a[..a.len() / 2]), 2)?;
    let operations = (program.cost() * (a.len() / 2)) as f64 / threads as f64;
    let operations_per_second = operations / seconds(SAMPLES, || engine.sum(&mixed))?;
    let cached = || engine.eval_into(&mut c[..CACHED], input(&a[..CACHED]) + input(&b[..CACHED]));
    let cache_bandwidth = 12.0 * CACHED as f64 / seconds(51, cached)?;
    Ok(CpuProfile {
        name: cpu_name(),
        threads,
        read_bandwidth: 3.0 * bytes
            / seconds(SAMPLES, || {
                [&*a, &*b, &*c].into_iter().try_for_each(|array| engine.sum(input(array)).map(drop))
            })?,
        copy_bandwidth: 4.0 * bytes
            / seconds(SAMPLES, || {
                engine.copy(&mut *c, &*a).and_then(|()| engine.copy(&mut *a, &*b))
            })?,
        cache_bandwidth,
        operations_per_second,
        wake_seconds: seconds(51, || parallel::workers(threads.max(2), |_| Ok(())))?,
    })
}

fn measure_gpu(engine: &Engine, arrays: [Vec<f32>; 3]) -> Result<GpuProfile> {
    let queue = engine.queue()?;
    let len = arrays[0]
        .len()
        .min(parallel::floor_power_of_two(engine.executor.available_device_bytes()? / 8))
        .max(CACHED);
    let rate =
        |arrays: usize, seconds: Result<f64>| Ok::<_, Error>((arrays * len * 4) as f64 / seconds?);
    let (mut on_device, mut other) =
        (engine.upload(&arrays[0][..len])?, engine.upload(&arrays[1][..len])?);

    let (mixed, program) = arithmetic(input(&on_device), 2)?;
    let operations_per_second =
        (program.cost() * len) as f64 / seconds(SAMPLES, || engine.sum(&mixed))?;
    let (mixed, program) = arithmetic(input(&on_device).cast::<f64>(), 2)?;
    let in_f64 = (program.f64_cost() * len) as f64 / seconds(SAMPLES, || engine.sum(&mixed))?;
    let launch = || {
        engine.eval_into(
            other.slice_mut(..1),
            input(on_device.slice(..1)) + input(on_device.slice(1..2)),
        )?;
        engine.wait()
    };
    // The first launch compiles, which leaves the median as it is.
    let (compile_seconds, launch_seconds) = (compile_seconds(queue)?, seconds(21, launch)?);
    let ten_copies = || {
        (0..10).try_for_each(|_| engine.copy(&mut other, &on_device)).and_then(|()| engine.wait())
    };
    let memory_bandwidth = rate(20, seconds(SAMPLES, ten_copies))?;

    let add = |engine: &Engine, [a, b, c]: &mut [&mut [f32]; 3]| {
        rate(3, seconds(SAMPLES, || engine.eval_into(&mut **c, input(&**a) + input(&**b))))
    };
    let mut link = |arrays: &mut [&mut [f32]; 3]| {
        let copied = rate(1, seconds(SAMPLES, || engine.copy(&mut on_device, &*arrays[0])))?;
        let in_place = rate(
            3,
            seconds(SAMPLES, || {
                engine.sum(input(&*arrays[0]) + input(&*arrays[1]) + input(&*arrays[2]))
            }),
        )?;
        let down = rate(1, seconds(SAMPLES, || engine.copy(&mut *arrays[2], &on_device)))?;
        Ok::<_, Error>((copied.max(in_place), down, add(engine, arrays)?))
    };
    // The ordinary arrays are freed before the pinned ones are made.
    let (staged_upload_bandwidth, staged_download_bandwidth, staged_duplex_bandwidth) =
        link(&mut { arrays }.each_mut().map(|array| &mut array[..len]))?;
    let mut pinned = [engine.pinned(len)?, engine.pinned(len)?, engine.pinned(len)?];
    let mut pinned = pinned.each_mut().map(|array| &mut array[..]);
    let (upload_bandwidth, download_bandwidth, duplex_bandwidth) = link(&mut pinned)?;

    Ok(GpuProfile {
        name: queue.info().name.clone(),
        memory_bytes: queue.info().memory_bytes,
        start_up_seconds: engine.executor.start_up_seconds(),
        compile_seconds,
        launch_seconds,
        memory_bandwidth,
        operations_per_second,
        f64_operations_per_second: Some(in_f64),
        upload_bandwidth,
        download_bandwidth,
        duplex_bandwidth,
        staged_upload_bandwidth,
        staged_download_bandwidth,
        staged_duplex_bandwidth,
        shared_bandwidth: add(&engine.on(Placement::Both), &mut pinned)?,
    })
}
