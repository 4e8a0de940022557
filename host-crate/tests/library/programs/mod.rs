//! Random programs of several algorithms give the same bits however they are cut and placed.
//!
//! Each step is first run alone on the CPU and compared with plain loops. The whole program then has
//! to give those very bits. `BREAKEVEN_SEEDS=100..5000` tries other programs than the usual ones.

mod program;
mod step;

use std::any::Any;
use std::sync::LazyLock;

use breakeven::plan::Machine;
use breakeven::{DeviceVec, Element, Engine, PinnedVec, Placement, Result, Tensor, with_dtype};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use self::program::{Program, Value};
use crate::support::{engine, needs_gpu, seeds};

on_every_placement!(short_programs, programs_under_small_budgets);

fn short_programs(engine: &Engine) {
    const LENS: [usize; 11] = [0, 1, 2, 33, 300, 2047, 2048, 2049, 4096, 4097, 8193];
    for seed in seeds(engine, 0, 22) {
        check(engine, &Program::random(seed, LENS[seed as usize % LENS.len()], false), seed);
    }
}

fn programs_under_small_budgets(engine: &Engine) {
    static ENGINES: LazyLock<[Engine; 2]> = LazyLock::new(|| {
        let budgets = |device, host| {
            Engine::builder()
                .machine(Machine::h100())
                .device_budget(device)
                .host_budget(host)
                .build()
        };
        // The first streams every array, and the second has just the room to sort one.
        [budgets(300_000, 10_000), budgets(1_500_000, 100_000)]
    });
    for seed in seeds(engine, 10_000, 8) {
        let streams = seed % 2 == 0;
        let cramped = ENGINES[usize::from(!streams)].on(engine.placement());
        check(
            &cramped,
            &Program::random(seed, if streams { 40_001 } else { 20_001 }, streams),
            seed,
        );
    }
}

fn long_programs(engine: &Engine, count: u64) {
    for seed in seeds(engine, 20_000, count) {
        check(
            engine,
            &Program::random(seed, [32_769, 65_536, 100_003][seed as usize % 3], false),
            seed,
        );
    }
}

#[test]
fn long_programs_on_the_cpu() {
    long_programs(&engine(Placement::Cpu), 1);
}

#[test]
#[ignore = "needs a GPU"]
fn long_programs_with_a_gpu() {
    for placement in [Placement::Gpu, Placement::Both, Placement::Auto] {
        long_programs(&engine(placement), if placement == Placement::Auto { 1 } else { 9 });
    }
}

/// Runs a program in one piece, and then cut at random.
fn check(engine: &Engine, program: &Program, seed: u64) {
    for cuts in [0.0, 0.2, 0.5] {
        let random = SmallRng::seed_from_u64(seed ^ f64::to_bits(cuts));
        let mut trial = Trial { engine, program, random, log: Vec::new() };
        if let Err(error) = trial.run(cuts) {
            panic!("{error}\n{}", trial.describe());
        }
    }
}

/// One way to run a program.
struct Trial<'t> {
    engine: &'t Engine,
    program: &'t Program,
    random: SmallRng,
    /// What has been done so far.
    log: Vec<String>,
}

impl Trial<'_> {
    /// After each step, it asks for something with the probability `cuts`.
    fn run(&mut self, cuts: f64) -> Result<()> {
        let program = self.program;
        let inputs = &program.values[..program.inputs];
        let stores =
            inputs.iter().map(|input| with_dtype!(input.dtype, T => self.store::<T>(input)));
        let stores = stores.collect::<Result<Vec<_>>>()?;
        let borrow =
            |(input, store): (&Value, _)| with_dtype!(input.dtype, T => borrow::<T>(input, store));
        let mut held: Vec<_> =
            inputs.iter().zip(stores.iter().map(|it| &**it)).map(borrow).map(Some).collect();

        for (number, &(step, operands)) in program.steps.iter().enumerate() {
            let [a, b] = operands.map(|place| held[place].as_ref().unwrap());
            held.extend(step.build(a, b).into_iter().map(Some));
            while self.random.random_bool(cuts) {
                self.ask_for_some(&held)?;
            }
            for place in operands {
                let is_needed = program.steps[number + 1..].iter().any(|it| it.1.contains(&place));
                if !is_needed && self.random.random_bool(0.7) {
                    self.log.push(format!("drop v{place}"));
                    held[place] = None;
                }
            }
        }

        let mut roots = places(&held);
        roots.shuffle(&mut self.random);
        if self.random.random_bool(0.5) {
            self.evaluate(self.engine, &roots, &held)?;
        }
        roots.iter().try_for_each(|&root| self.compare(self.engine, root, &held))
    }

    /// An input's elements in pageable, pinned or device memory.
    fn store<T: Element>(&mut self, input: &Value) -> Result<Box<dyn Any>> {
        let elements = input.typed::<T>();
        let kinds = &["pageable", "pinned", "device"][..if needs_gpu(self.engine) { 3 } else { 2 }];
        let kind = *kinds.choose(&mut self.random).unwrap();
        self.log.push(format!("an input in {kind} memory"));
        Ok(match kind {
            "pinned" => Box::new(self.engine.pin(&elements)?),
            "device" => Box::new(self.engine.upload(&elements)?),
            _ => Box::new(elements),
        })
    }

    /// Evaluates or reads some of what is held, perhaps on another placement.
    fn ask_for_some(&mut self, held: &[Option<Tensor>]) -> Result<()> {
        let placements =
            [self.engine.placement(), self.engine.placement(), Placement::Cpu, Placement::Auto];
        let engine = self.engine.on(*placements.choose(&mut self.random).unwrap());
        let count = self.random.random_range(1..=3);
        let some: Vec<_> = places(held).choose_multiple(&mut self.random, count).copied().collect();
        if self.random.random_bool(0.6) {
            self.evaluate(&engine, &some, held)
        } else {
            self.compare(&engine, some[0], held)
        }
    }

    fn evaluate(
        &mut self,
        engine: &Engine,
        roots: &[usize],
        held: &[Option<Tensor>],
    ) -> Result<()> {
        self.log.push(format!(
            "with {} values, evaluate {roots:?} on {}",
            held.len(),
            engine.placement()
        ));
        engine.evaluate(&roots.iter().flat_map(|&root| &held[root]).collect::<Vec<_>>())
    }

    /// Reads a value in one of the ways that there are.
    fn compare(&mut self, engine: &Engine, place: usize, held: &[Option<Tensor>]) -> Result<()> {
        let (tensor, expected) = (held[place].as_ref().unwrap(), &self.program.values[place]);
        let ways =
            &["to_vec", "to_vec", "store", "to_device"][..3 + usize::from(needs_gpu(engine))];
        let way = *ways.choose(&mut self.random).unwrap();
        self.log.push(format!(
            "with {} values, {way} v{place} on {}",
            held.len(),
            engine.placement()
        ));
        let found = with_dtype!(expected.dtype, T => {
            let mut elements = vec![T::from_word(1); expected.elements.len()];
            match way {
                "store" => engine.store(&mut elements, tensor)?,
                "to_device" => elements = engine.download(&engine.to_device::<T>(tensor)?)?,
                _ => elements = engine.to_vec(tensor)?,
            }
            Value::new(&elements, expected.is_single)
        });
        assert_eq!(found.elements.len(), expected.elements.len(), "{}", self.describe());
        for (at, (found, expected)) in found.elements.iter().zip(&expected.elements).enumerate() {
            let is_same = found.to_bits() == expected.to_bits();
            assert!(is_same, "element {at} is {found:?}, not {expected:?}\n{}", self.describe());
        }
        Ok(())
    }

    fn describe(&self) -> String {
        format!("{}at the end of this:\n  {}", self.program, self.log.join("\n  "))
    }
}

fn borrow<'a, T: Element>(input: &Value, store: &'a dyn Any) -> Tensor<'a> {
    let shape = [input.elements.len()];
    let tensor = match (store.downcast_ref::<PinnedVec<T>>(), store.downcast_ref::<DeviceVec<T>>())
    {
        (Some(pinned), _) => Tensor::from_slice(pinned, shape),
        (_, Some(on_device)) => Tensor::from_slice(on_device, shape),
        _ => Tensor::from_slice(store.downcast_ref::<Vec<T>>().unwrap(), shape),
    };
    tensor.unwrap()
}

fn places(held: &[Option<Tensor>]) -> Vec<usize> {
    (0..held.len()).filter(|&place| held[place].is_some()).collect()
}
