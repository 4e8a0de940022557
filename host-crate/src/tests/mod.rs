//! The engine on the fake driver: what it asks of a driver, and how it copes with refusals.

mod arrays;
mod axes;
mod background;
mod cards;
mod cuts;
mod faults;
#[cfg(unix)]
mod forks;
mod large_sorts;
mod loops;
mod machines;
mod ordering;
mod own;
mod placement;
mod plans;
mod pools;
mod prefetching;
mod program_faults;
mod residence;
mod staging;

use std::sync::Arc;

use parking_lot::Mutex;

use crate::driver::fake::{Card, Fake, Settings};
use crate::plan::Machine;
use crate::{Engine, EngineBuilder, Placement, Tensor};

/// Stands in for the one map that these tests run on the fake GPU: `u32`s plus a scalar.
unsafe fn add_scalar(name: &str, words: &[u64]) {
    if let (true, &[len, _, _, input, output, scalar]) = (name.starts_with("map"), words) {
        for index in 0..len as usize {
            // SAFETY: the engine launches a map only on arrays of its extent.
            unsafe {
                *(output as *mut u32).add(index) = *(input as *const u32).add(index) + scalar as u32
            };
        }
    }
}

fn settings() -> Settings {
    Settings { kernels: add_scalar, ..Settings::default() }
}

/// A fake driver, an engine on it, and that engine's warnings.
struct Rig {
    fake: Arc<Fake>,
    auto: Engine,
    gpu: Engine,
    warnings: Arc<Mutex<Vec<String>>>,
}

impl Rig {
    fn new() -> Self {
        Self::with(settings(), Engine::builder())
    }

    /// One whose kernels really run.
    fn interpreted(builder: EngineBuilder) -> Self {
        Self::with(Settings::interpreted(), builder)
    }

    /// The same with the limits of another card.
    fn on_card(card: Card, builder: EngineBuilder) -> Self {
        Self::with(Settings { card, has_greedy_compiler: true, ..Settings::interpreted() }, builder)
    }

    /// Unless the builder says otherwise later, `auto` takes the CPU for hopeless.
    fn with(settings: Settings, builder: EngineBuilder) -> Self {
        let mut machine = Machine::h100();
        (machine.cpu.operations_per_second, machine.gpu.as_mut().unwrap().name) =
            (1e3, "Fake GPU".into());
        Self::on(machine, settings, builder)
    }

    fn on(machine: Machine, settings: Settings, builder: EngineBuilder) -> Self {
        let warnings = Arc::<Mutex<Vec<String>>>::default();
        let heard = warnings.clone();
        let auto = builder
            .machine(machine)
            .on_warning(move |warning| heard.lock().push(warning.into()))
            .build();
        Self { fake: Fake::install(settings), gpu: auto.on(Placement::Gpu), auto, warnings }
    }

    fn launches(&self) -> usize {
        self.fake.state().count("cuLaunchKernel")
    }

    fn compiles(&self) -> usize {
        self.fake.state().count("cuModuleLoad")
    }

    /// Drops the engine, and checks that it gave everything back, and nothing too soon.
    fn finish(self) {
        let Self { fake, auto, gpu, .. } = self;
        auto.executor.wait_for_background();
        drop((auto, gpu));
        let state = fake.state();
        assert_eq!(state.misuses, [""; 0]);
        assert!(state.holds_nothing(), "something leaked, with failure {:?}", state.failure);
    }
}

/// `first, first + 1, …`
fn counting(first: u32, len: usize) -> Vec<u32> {
    (first..).take(len).collect()
}

/// Floats in `[0, 1)`, in no order.
fn samples(len: usize) -> Vec<f32> {
    (1..=len as u32)
        .map(|index| (index.wrapping_mul(0x9e37_79b9) >> 8) as f32 / 16_777_216.0)
        .collect()
}

fn tensor(elements: &[f32]) -> Tensor<'_> {
    Tensor::from_slice(elements, [elements.len()]).unwrap()
}

/// Keeps about half of `x`, sorts that, and takes the mean of its running sum.
fn pipeline<'a>(x: &Tensor<'a>) -> Tensor<'a> {
    x.filter(x.gt(0.5)).sort(0).cumsum(0).mean(..)
}
