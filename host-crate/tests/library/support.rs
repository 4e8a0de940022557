//! What the tests share: engines on each placement, and seeded data.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use breakeven::plan::Machine;
use breakeven::{Element, Engine, Placement};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// An engine on `placement`. All share one GPU and its kernels, and none touches the user's cache.
pub fn engine(placement: Placement) -> Engine {
    static ENGINE: LazyLock<Engine> =
        LazyLock::new(|| Engine::builder().machine(Machine::h100()).build());
    ENGINE.on(placement)
}

/// An engine on the GPU that cuts each kernel into as many launches as it can.
pub fn slicing_engine() -> Engine {
    let builder = || Engine::builder().machine(Machine::h100()).longest_launch(Duration::ZERO);
    static ENGINE: OnceLock<Engine> = OnceLock::new();
    ENGINE.get_or_init(|| builder().build()).on(Placement::Gpu)
}

/// Makes a test for each placement out of each `fn(&Engine)` named. Those that need a GPU also
/// run on the interpreter, and one of them with the limits of the smallest card.
macro_rules! on_every_placement {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use breakeven::Placement;

            #[test]
            fn cpu() {
                super::$case(&$crate::support::engine(Placement::Cpu));
            }

            #[test]
            fn auto() {
                super::$case(&$crate::support::engine(Placement::Auto));
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() {
                super::$case(&$crate::support::engine(Placement::Gpu));
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn both() {
                super::$case(&$crate::support::engine(Placement::Both));
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn sliced() {
                super::$case(&$crate::support::slicing_engine());
            }

            #[test]
            fn sliced_interpreted() {
                $crate::interpreted::run_on_t4(module_path!(), "sliced");
            }

            #[test]
            fn gpu_interpreted() {
                $crate::interpreted::run(module_path!(), "gpu");
            }

            #[test]
            fn both_interpreted() {
                $crate::interpreted::run(module_path!(), "both");
            }
        }
    )*};
}

/// The seeds of random programs, unless `BREAKEVEN_SEEDS` names others. Where no kernel has to be
/// compiled, there is time for more.
pub fn seeds(engine: &Engine, first: u64, count: u64) -> Range<u64> {
    let Ok(range) = std::env::var("BREAKEVEN_SEEDS") else {
        return first..first + count * if needs_gpu(engine) { 1 } else { 8 };
    };
    let (start, end) = range.split_once("..").expect("seeds are given as in 100..200");
    start.parse().unwrap()..end.parse().unwrap()
}

pub fn needs_gpu(engine: &Engine) -> bool {
    matches!(engine.placement(), Placement::Gpu | Placement::Both)
}

/// Elements with random bits: among floats, every magnitude and some NaNs.
pub fn random_bits<T: Element>(seed: u64, len: usize) -> Vec<T> {
    let mut random = SmallRng::seed_from_u64(seed);
    (0..len).map(|_| T::from_word(random.random())).collect()
}

/// Floats uniform in `range`.
pub fn uniform(seed: u64, len: usize, range: Range<f32>) -> Vec<f32> {
    let mut random = SmallRng::seed_from_u64(seed);
    (0..len).map(|_| random.random_range(range.clone())).collect()
}

/// Asserts that two arrays have the same bits, the payloads of NaNs aside.
#[track_caller]
pub fn assert_same<T: Element>(found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len(), "lengths differ");
    let same = |(a, b): (&T, &T)| a.to_word() == b.to_word() || (a.is_nan() && b.is_nan());
    if let Some(at) = found.iter().zip(expected).position(|pair| !same(pair)) {
        panic!("element {at} of {} is {:?}, not {:?}", found.len(), found[at], expected[at]);
    }
}
