//! Holds the engine's claims against the clock: what it predicts for each placement, what a new
//! kernel costs, and what a device budget costs.
//!
//! `CUDA_CACHE_DISABLE=1 cargo run --release --example planner_check` needs a GPU and 16 GiB.

use std::time::Instant;

use breakeven::profile::Phase;
use breakeven::{Engine, Expr, Job, Placement, Result, index, input, random};

/// A named job on two inputs and an output.
type Recipe = (&'static str, for<'a> fn(Expr<'a, f32>, Expr<'a, f32>, &'a mut [f32]) -> Job<'a>);

const RECIPES: [Recipe; 4] = [
    ("saxpy", |a, b, c| map(c, 2.0 * a + b)),
    ("sum", |a, _, _| sum(a)),
    ("trig-sum", |a, _, _| sum(a.sin().square() + a.cos().square())),
    ("exp-log", |a, b, c| map(c, a.exp() * (b + 1.0).log())),
];

fn map<'a>(output: &'a mut [f32], values: Expr<'a, f32>) -> Job<'a> {
    let mut job = Job::new();
    job.store(output, values);
    job
}

fn sum(values: Expr<'_, f32>) -> Job<'_> {
    let mut job = Job::new();
    let _ = job.reduce(values.sum());
    job
}

fn median_seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut time = || {
        let began = Instant::now();
        work().map(|()| began.elapsed().as_secs_f64())
    };
    time()?;
    let mut times = [time()?, time()?, time()?, time()?, time()?];
    times.sort_by(f64::total_cmp);
    Ok(times[2])
}

fn compile_times(engine: &Engine) -> Result<()> {
    for (name, recipe) in RECIPES {
        let run = |engine: &Engine| engine.run(recipe(input(&[1.0]), input(&[2.0]), &mut [0.0]));
        let (answers, profile) = engine.on(Placement::Gpu).profile(run)?;
        answers?;
        let compiling = profile.spans.iter().filter(|span| span.phase == Phase::Compile);
        println!(
            "{name:<9} compiles in {:.1} ms",
            1e3 * compiling.map(|span| span.end - span.start).sum::<f64>()
        );
    }
    Ok(())
}

fn predictions(engine: &Engine, memory: &str, [a, b, c]: [&mut [f32]; 3]) -> Result<()> {
    engine.eval_into(&mut *a, random(1, c.len()))?;
    engine.eval_into(&mut *b, random(2, c.len()))?;
    for (len, (name, recipe)) in
        [1 << 24, 1 << 28].into_iter().flat_map(|len| RECIPES.map(|recipe| (len, recipe)))
    {
        print!("{name:<9} 2^{} {memory:<9}", usize::ilog2(len));
        let (a, b, c) = (input(&a[..len]), input(&b[..len]), &mut c[..len]);
        for prediction in engine.explain(&recipe(a.clone(), b.clone(), c))?.predictions {
            let engine = engine.on(prediction.placement);
            let measured =
                median_seconds(|| engine.run(recipe(a.clone(), b.clone(), c)).map(drop))?;
            let error = 100.0 * (prediction.seconds / measured - 1.0);
            print!("  {:>4} {:6.2} ms {error:+4.0}%", prediction.placement, 1e3 * measured);
        }
        println!();
    }
    Ok(())
}

fn budget(engine: &Engine) -> Result<()> {
    const LEN: usize = 1 << 31;
    let data = engine.on(Placement::Cpu).eval(index(LEN).cast::<u32>())?;
    let limited = Engine::builder().device_budget(256 << 20).build();
    for (name, engine) in [("no budget", engine), ("256 MiB", &limited)] {
        let sum = || engine.on(Placement::Gpu).sum(input(&data));
        assert_eq!(sum()?, (LEN * (LEN - 1) / 2) as u64);
        println!(
            "sum of 8 GiB on the GPU, {name}: {:.1} ms",
            1e3 * median_seconds(|| sum().map(drop))?
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    const LEN: usize = 1 << 28;
    let engine = Engine::new();
    engine.start_gpu()?;
    compile_times(&engine)?;
    engine.machine()?;

    println!("Measured time, and the error of the prediction made beforehand:");
    let cpu = engine.on(Placement::Cpu);
    predictions(&cpu, "ordinary", [&mut vec![0.0; LEN], &mut vec![0.0; LEN], &mut vec![0.0; LEN]])?;
    predictions(
        &cpu,
        "pinned",
        [&mut engine.pinned(LEN)?, &mut engine.pinned(LEN)?, &mut engine.pinned(LEN)?],
    )?;
    engine.trim();
    budget(&engine)
}
