//! Random programs with views, assignments and reductions give the same bits however they are cut and
//! placed.
//!
//! Each step is first run alone on the CPU and compared with plain loops. The whole program then has
//! to give those very bits. `BREAKEVEN_SEEDS=100..5000` tries other programs than the usual ones.

mod program;
pub mod step;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use breakeven::plan::Machine;
use breakeven::{Element, Engine, Placement, Tensor, batch, batch_mut, with_dtype};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use self::program::{Origin, Program, input};
use super::dense::Dense;
use crate::support::{needs_gpu, seeds};

on_every_placement!(short_axes, axes_around_each_tile, long_programs, several_chunks);

fn short_axes(engine: &Engine) {
    const LENS: [usize; 13] = [0, 1, 2, 3, 4, 5, 6, 8, 12, 16, 31, 64, 65];
    check_all(engine, seeds(engine, 0, 65), &LENS, 7);
}

fn axes_around_each_tile(engine: &Engine) {
    const LENS: [usize; 18] = [
        127, 128, 129, 511, 512, 513, 1023, 1024, 1025, 2047, 2048, 2049, 4095, 4096, 4097, 8191,
        8192, 8193,
    ];
    check_all(engine, seeds(engine, 10_000, 18), &LENS, 5);
}

/// These are cut into segments.
fn long_programs(engine: &Engine) {
    check_all(engine, seeds(engine, 20_000, 2), &[8, 13], 80);
}

/// A small host budget has these streamed in chunks, which the CPU and the GPU can share.
fn several_chunks(engine: &Engine) {
    static CRAMPED: LazyLock<Engine> =
        LazyLock::new(|| Engine::builder().machine(Machine::h100()).host_budget(100_000).build());
    check_all(&CRAMPED.on(engine.placement()), seeds(engine, 30_000, 3), &[20_000, 16_385], 4);
}

/// Runs each program in one piece, and then cut at random.
fn check_all(engine: &Engine, seeds: impl Iterator<Item = u64>, lens: &[usize], operations: usize) {
    let fails = |&seed: &u64| {
        let check = || {
            let program = Program::random(seed, lens[seed as usize % lens.len()], operations);
            for cuts in [0.0, 0.2] {
                let random = SmallRng::seed_from_u64(seed ^ f64::to_bits(cuts));
                Trial { engine, program: &program, random, log: Vec::new() }.run(cuts);
            }
        };
        catch_unwind(AssertUnwindSafe(check))
            .inspect_err(|_| eprintln!("seed {seed} fails"))
            .is_err()
    };
    let failed: Vec<_> = seeds.filter(fails).take(10).collect();
    assert!(failed.is_empty(), "the seeds {failed:?} fail");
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
    fn run(&mut self, cuts: f64) {
        let (program, mut held) = (self.program, Vec::<Option<Tensor>>::new());
        for (number, origin) in program.origins.iter().enumerate() {
            let (step, operands) = match origin {
                Origin::Step(step, operands) => (step, *operands),
                Origin::Input(order) => {
                    let store =
                        |value: &Dense| with_dtype!(value.dtype, T => self.store::<T>(value));
                    held.push(Some(input(&program.values[number], order, store)));
                    continue;
                }
            };
            let [a, b] = operands.map(|place| held[place].as_ref().unwrap());
            held.push(Some(self.engine.scope(|_| step.build(a, b))));
            if self.random.random_bool(cuts) {
                self.ask_for_some(&held);
            }
            for place in operands {
                let uses = |it: &Origin| matches!(it, Origin::Step(_, of) if of.contains(&place));
                if !program.origins[number + 1..].iter().any(uses) && self.random.random_bool(0.85)
                {
                    held[place] = None;
                }
            }
        }

        let mut roots = places(&held);
        roots.shuffle(&mut self.random);
        if self.random.random_bool(0.5) {
            self.evaluate(self.engine, &roots, &held);
        }
        roots.iter().for_each(|&root| self.compare(self.engine, root, &held));
    }

    /// An input's elements in a vector, in a batch of two slices, or in pinned or device memory.
    fn store<T: Element>(&mut self, input: &Dense) -> Tensor<'static> {
        let (elements, shape) = (input.elements::<T>(), &input.shape);
        let kinds = ["pageable", "pageable", "batched", "pinned", "device", "misaligned"];
        let kinds = &kinds[..if needs_gpu(self.engine) { 6 } else { 4 }];
        let kind = *kinds.choose(&mut self.random).unwrap();
        self.log.push(format!("an input in {kind} memory"));
        let tensor = match kind {
            "batched" => {
                let (first, second) = Vec::leak(elements).split_at(input.values.len() / 3);
                Tensor::from_slice(batch([first, second]), shape)
            }
            "pinned" => Tensor::from_slice(
                &*Box::leak(Box::new(self.engine.pin(&elements).unwrap())),
                shape,
            ),
            "misaligned" => {
                let longer = self.engine.upload(&[&[T::from_word(1)], &elements[..]].concat());
                Tensor::from_slice(Box::leak(Box::new(longer.unwrap())).slice(1..), shape)
            }
            "device" => Tensor::from_device_vec(self.engine.upload(&elements).unwrap(), shape),
            _ => Tensor::from_vec(elements, shape),
        };
        tensor.unwrap()
    }

    /// Evaluates or reads some of what is held, perhaps on another placement.
    fn ask_for_some(&mut self, held: &[Option<Tensor>]) {
        let placements = [self.engine.placement(), self.engine.placement(), Placement::Cpu];
        let engine = self.engine.on(*placements.choose(&mut self.random).unwrap());
        let count = self.random.random_range(1..=3);
        let some: Vec<_> = places(held).choose_multiple(&mut self.random, count).copied().collect();
        if self.random.random_bool(0.6) {
            self.evaluate(&engine, &some, held);
        } else {
            self.compare(&engine, some[0], held);
        }
    }

    fn evaluate(&mut self, engine: &Engine, roots: &[usize], held: &[Option<Tensor>]) {
        self.note(engine, format!("evaluate {roots:?}"), held);
        engine.evaluate(&roots.iter().flat_map(|&root| &held[root]).collect::<Vec<_>>()).unwrap();
    }

    fn compare(&mut self, engine: &Engine, place: usize, held: &[Option<Tensor>]) {
        let ways = &["vector", "vector", "slice", "batch", "device"];
        let way = *ways[..4 + usize::from(needs_gpu(engine))].choose(&mut self.random).unwrap();
        self.note(engine, format!("read v{place} into a {way}"), held);
        let (tensor, expected) = (held[place].as_ref().unwrap(), &self.program.values[place]);
        let found = match way {
            "vector" => Dense::read(engine, tensor),
            _ => with_dtype!(expected.dtype, T => stored::<T>(engine, tensor, way)),
        };
        if let Some(difference) = found.difference(expected, |_| 0.0) {
            panic!("{difference}");
        }
    }

    fn note(&mut self, engine: &Engine, action: String, held: &[Option<Tensor>]) {
        self.log.push(format!("holding {:?}, {action} on {}", places(held), engine.placement()));
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}at the end of this:\n  {}", self.program, self.log.join("\n  "));
        }
    }
}

/// What a tensor writes to a misaligned target of this kind.
fn stored<T: Element>(engine: &Engine, tensor: &Tensor<'_>, kind: &str) -> Dense {
    let shape = tensor.shape().unwrap();
    let len: usize = shape.iter().product();
    let mut elements = vec![T::from_word(1); 1 + len];
    match kind {
        "slice" => engine.store(&mut elements[1..], tensor).unwrap(),
        "batch" => {
            let (first, second) = elements[1..].split_at_mut(len / 3);
            engine.store(batch_mut([first, second]), tensor).unwrap();
        }
        _ => {
            let mut on_device = engine.upload(&elements).unwrap();
            engine.store(on_device.slice_mut(1..), tensor).unwrap();
            elements = engine.download(&on_device).unwrap();
        }
    }
    Dense::read(&engine.on(Placement::Cpu), &Tensor::from_slice(&elements[1..], shape).unwrap())
}

fn places(held: &[Option<Tensor>]) -> Vec<usize> {
    (0..held.len()).filter(|&place| held[place].is_some()).collect()
}
