//! Your own Rust on the GPU, at both levels: `cargo run --release`.
//!
//! With no GPU it runs the function on elements on the CPU, and says why it stops there. With
//! `--panic` it shows what a panic in a kernel looks like.

mod mandelbrot;
mod stencil;

use std::process::ExitCode;

use breakeven::bench::Harness;
use breakeven::{Engine, Result, report};

fn main() -> ExitCode {
    let engine = Engine::new();
    let outcome = match std::env::args().nth(1).as_deref() {
        None => tour(&engine),
        Some("--panic") => stencil::panic_in_a_kernel(&engine),
        Some(other) => {
            Err(breakeven::Error::Invalid(format!("{other}: the one option is --panic")))
        }
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn tour(engine: &Engine) -> Result<()> {
    mandelbrot::draw(engine)?;
    if let Err(why) = Engine::devices() {
        println!("Stopping here: {why}.");
        return Ok(());
    }
    let mut harness = Harness::new(engine)?;
    stencil::show(engine)?;
    mandelbrot::measure_divergence(engine, &mut harness)?;
    stencil::measure_graph(engine, &mut harness)?;
    print!("\n{}", report::table(harness.results()));
    assert!(harness.results().measurements.iter().all(|way| way.verified), "a result is wrong");
    Ok(())
}
