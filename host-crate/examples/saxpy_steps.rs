//! One SAXPY, `c = 2a + b`, taken from naive to placed: the steps of `docs/why-is-my-gpu-slow.md`.
//!
//! `cargo run --release --example saxpy_steps`. Each step is checked before it is timed.

use breakeven::bench::{Case, Checked, Harness, Way};
use breakeven::{
    DeviceVec, Engine, Expr, PinnedVec, Placement, Result, Source, input, random, report,
};

const LEN: usize = 1 << 26;

fn saxpy<'a>(a: impl Into<Source<'a, f32>>, b: impl Into<Source<'a, f32>>) -> Expr<'a, f32> {
    2.0 * input(a) + input(b)
}

fn one_thread(a: &[f32], b: &[f32], c: &mut [f32]) {
    c.iter_mut().zip(a.iter().zip(b)).for_each(|(c, (a, b))| *c = 2.0 * a + b);
}

/// Uploads, computes and downloads, one after another.
fn in_turn(engine: &Engine, a: &[f32], b: &[f32], c: &mut [f32]) -> Result<()> {
    let (a, b) = (engine.upload(a)?, engine.upload(b)?);
    engine.copy(c, &engine.eval_on_device(saxpy(&a, &b))?)
}

fn main() -> Result<()> {
    let engine = Engine::new();
    let (cpu, gpu) = (engine.on(Placement::Cpu), engine.on(Placement::Gpu));
    let mut harness = Harness::new(&engine)?;
    let case = Case::new("saxpy", LEN).bytes_per_element(8, 4);

    let (a, b) = (cpu.eval(random(1, LEN))?, cpu.eval(random(2, LEN))?);
    let mut expected = vec![0.0; LEN];
    one_thread(&a, &b, &mut expected);
    let mut ordinary = checked(vec![0.0; LEN], &expected);
    let plain = Way::baseline("one-thread", |c: &mut Vec<f32>| one_thread(&a, &b, c));
    harness.measure(&case, &mut ordinary, plain)?;

    if let Some(why) = &harness.results().setup.no_gpu {
        println!("Steps 1 to 4 need a GPU: {why}.\n");
    } else {
        // Ordinary memory, and a plain driver call for each allocation and copy.
        let naive = Engine::builder().naive(true).build();
        let step =
            Way::new("1 naive", &naive, |engine, c: &mut Vec<f32>| in_turn(engine, &a, &b, c));
        harness.measure(&case, &mut ordinary, step)?;

        // The same calls on pinned memory, with device memory from a pool.
        let (a, b) = (engine.pin(&a)?, engine.pin(&b)?);
        let mut pinned = checked(engine.pinned(LEN)?, &expected);
        let step =
            Way::new("2 pinned", &gpu, |engine, c: &mut PinnedVec<f32>| in_turn(engine, &a, &b, c));
        harness.measure(&case, &mut pinned, step)?;

        // One call for the whole job, so that the link carries data both ways at once.
        let whole = |engine: &Engine, c: &mut PinnedVec<f32>| engine.eval_into(c, saxpy(&a, &b));
        harness.measure(&case, &mut pinned, Way::new("3 overlapped", &gpu, whole))?;

        // The arrays stay on the device.
        let (resident_a, resident_b) = (engine.upload(&a)?, engine.upload(&b)?);
        let mut resident = Checked::new(
            engine.upload(&a)?,
            |c| engine.update(c, |c| c * f32::NAN),
            |c| Ok(engine.download(&*c)? == expected),
        );
        let step = Way::new("4 resident", &gpu, |engine, c: &mut DeviceVec<f32>| {
            engine.eval_into(c, saxpy(&resident_a, &resident_b))
        });
        harness.measure(&case, &mut resident, step.queued(10))?;

        // The call of step 3, on an engine that is free to choose.
        harness.measure(&case, &mut pinned, Way::new("5 placed, pinned", &engine, whole))?;
    }
    let whole = |engine: &Engine, c: &mut Vec<f32>| engine.eval_into(c, saxpy(&a, &b));
    harness.measure(&case, &mut ordinary, Way::new("5 placed", &engine, whole))?;

    print!("{}", report::table(harness.results()));
    assert!(harness.results().measurements.iter().all(|step| step.verified), "a result is wrong");
    Ok(())
}

/// An output in host memory, which is right when it equals `expected`.
fn checked<C: AsMut<[f32]>>(output: C, expected: &[f32]) -> Checked<'_, C> {
    let poison = |c: &mut C| {
        c.as_mut().fill(f32::NAN);
        Ok(())
    };
    Checked::new(output, poison, move |c| Ok(c.as_mut() == expected))
}
