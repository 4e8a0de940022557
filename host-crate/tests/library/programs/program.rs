//! Makes up a program, a step at a time, and checks each step against plain loops.

use std::fmt;

use breakeven::tensor::AnyNumber;
use breakeven::{Dtype, Element, Engine, Placement, Result, Side, Tensor, with_dtype};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::step::Step;
use crate::support::engine;

const DTYPES: [Dtype; 9] = {
    use Dtype::*;
    [F32, F32, F64, U8, I16, I32, U32, I64, Bool]
};

/// No number is larger, so an `f64` holds every integer and every sum of them exactly.
const GREATEST: f64 = u32::MAX as f64;

/// An input, or a result of a step.
#[derive(Clone)]
pub struct Value {
    pub dtype: Dtype,
    pub is_single: bool,
    /// All NaNs have the same bits here.
    pub elements: Vec<f64>,
}

impl Value {
    pub fn of(engine: &Engine, tensor: &Tensor) -> Result<Self> {
        let dtype = tensor.dtype()?;
        Ok(with_dtype!(dtype, T => {
            Self::new(&engine.to_vec::<T>(tensor)?, tensor.shape().is_ok_and(<[_]>::is_empty))
        }))
    }

    pub fn new<T: Element>(elements: &[T], is_single: bool) -> Self {
        let number = |&x: &T| if x.is_nan() { f64::NAN } else { AnyNumber::from(x).to_f64() };
        Self { dtype: T::DTYPE, is_single, elements: elements.iter().map(number).collect() }
    }

    pub fn typed<T: Element>(&self) -> Vec<T> {
        let word = |&element: &f64| match T::DTYPE {
            Dtype::F32 => (element as f32).to_bits().into(),
            Dtype::F64 => element.to_bits(),
            _ => element as i64 as u64,
        };
        self.elements.iter().map(word).map(T::from_word).collect()
    }

    pub fn tensor(&self) -> Tensor<'static> {
        let shape = &[self.elements.len()][usize::from(self.is_single)..];
        with_dtype!(self.dtype, T => Tensor::from_vec(self.typed::<T>(), shape).unwrap())
    }

    fn random(random: &mut SmallRng, len: usize) -> Self {
        let dtype = *DTYPES.choose(random).unwrap();
        let specials = &[0.0, -0.0, f64::NAN][..if random.random_bool(0.2) { 3 } else { 2 }];
        let mut element = || match dtype {
            Dtype::Bool => f64::from(random.random_bool(0.5)),
            _ if dtype.is_float() && random.random_bool(0.02) => *specials.choose(random).unwrap(),
            Dtype::F32 => random.random_range(-100.0..100.0_f32).into(),
            Dtype::F64 => random.random_range(-100.0..100.0),
            _ => random.random_range(if dtype.is_signed() { -999..999 } else { 0..256 }).into(),
        };
        Self { dtype, is_single: false, elements: (0..len).map(|_| element()).collect() }
    }
}

pub struct Program {
    seed: u64,
    pub inputs: usize,
    /// Each with the places of its operands among the values.
    pub steps: Vec<(Step, [usize; 2])>,
    /// The inputs, then the results of the steps when each is run alone on the CPU.
    pub values: Vec<Value>,
}

impl Program {
    /// If it `streams`, no step needs a whole array in the GPU's memory.
    pub fn random(seed: u64, len: usize, streams: bool) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        let inputs = random.random_range(1..=3);
        let values = (0..inputs).map(|_| Value::random(&mut random, len)).collect();
        let mut program = Self { seed, inputs, steps: Vec::new(), values };
        let steps = random.random_range(4..=12);
        while program.steps.len() < steps {
            // Later values are likelier, which makes for long chains.
            let mut place = || (0..2).map(|_| random.random_range(0..program.values.len())).max();
            let operands = [place().unwrap(), place().unwrap()];
            let step = choose_step(&mut random, &program.values[operands[1]], streams);
            program.try_step(step, operands);
        }
        program
    }

    /// Adds a step, if it takes these operands and its results stay in range.
    fn try_step(&mut self, step: Step, operands: [usize; 2]) {
        let [a, b] = operands.map(|place| &self.values[place]);
        let Some(elements) = side_by_side(step, a, b) else { return };
        let results = step.build(&a.tensor(), &b.tensor());
        let dtype = results[results.len() - 1].dtype().unwrap();
        let expected = step.reference([&elements[0], &elements[1]], [a.dtype, b.dtype], dtype);
        if expected.iter().flatten().any(|(exact, _)| exact.abs() > GREATEST) {
            return;
        }
        self.steps.push((step, operands));
        for (result, expected) in results.iter().zip(expected) {
            let found = Value::of(&engine(Placement::Cpu), result)
                .unwrap_or_else(|error| panic!("the last step fails: {error}\n{self}"));
            assert_eq!(found.elements.len(), expected.len(), "in the last step of {self}");
            for (at, (&found, (exact, slack))) in found.elements.iter().zip(expected).enumerate() {
                let agrees = found.to_bits() == exact.to_bits()
                    || (found.is_nan() && exact.is_nan())
                    || (found - exact).abs() < slack;
                assert!(agrees, "element {at} is {found:?}, not {exact:?}, in the last of {self}");
            }
            self.values.push(found);
        }
    }
}

fn choose_step(random: &mut SmallRng, b: &Value, streams: bool) -> Step {
    use Step::*;
    let bound = b.elements.choose(random).copied().unwrap_or(0.0);
    let cast = Cast(*DTYPES.choose(random).unwrap());
    let side = *[Side::Left, Side::Right].choose(random).unwrap();
    let maps = [Add, Subtract, Multiply, Maximum, Greater, Affine, Residue, cast, Select(bound)];
    let reductions = [Sum, Mean, Max, ArgMin, Size];
    let selections = [Filter(bound), Partition(bound), IndicesAbove(bound), Dedup, SumByKey];
    let others = [Cumsum, Cumsum, RunningMax, Histogram, Quantiles];
    let whole = [Sort, Argsort, SortByKey, Take, Put, Search(side)];
    let kinds: [&[Step]; 7] = [&maps, &maps, &reductions, &selections, &others, &whole, &whole];
    *kinds[..if streams { 5 } else { 7 }].choose(random).unwrap().choose(random).unwrap()
}

/// The elements of the operands, with single values repeated, if the step takes them.
fn side_by_side(step: Step, a: &Value, b: &Value) -> Option<[Vec<f64>; 2]> {
    use Step::*;
    let lens = [a, b].map(|value| value.elements.len());
    let are_arrays = !a.is_single && !b.is_single;
    let takes_them = match step {
        Subtract if a.dtype == Dtype::Bool && b.dtype == Dtype::Bool => false,
        Add | Subtract | Multiply | Maximum | Greater | Select(_) if !are_arrays => {
            let len = lens[usize::from(a.is_single)];
            let repeated =
                |value: &Value| value.elements.iter().copied().cycle().take(len).collect();
            return Some([a, b].map(repeated));
        }
        Add | Subtract | Multiply | Maximum | Greater | Select(_) => lens[0] == lens[1],
        Affine | Residue | Cast(_) => true,
        SumByKey if a.dtype == Dtype::Bool => false,
        Filter(_) | Partition(_) | SumByKey | SortByKey => are_arrays && lens[0] == lens[1],
        IndicesAbove(_) => !b.is_single,
        Max | ArgMin | Quantiles | Take | Put => !a.is_single && lens[0] > 0,
        _ => !a.is_single,
    };
    takes_them.then(|| [a.elements.clone(), b.elements.clone()])
}

impl fmt::Display for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "the program of seed {}:", self.seed)?;
        let inputs = (0..self.inputs).map(|_| "input".to_string());
        let results = self.steps.iter().flat_map(|(step, [a, b])| {
            let results = if matches!(step, Step::Partition(_) | Step::SumByKey) { 2 } else { 1 };
            vec![format!("{step:?} of v{a}, v{b}"); results]
        });
        for (place, origin) in inputs.chain(results).enumerate() {
            let value = self.values.get(place).map(|value| (value.dtype, value.elements.len()));
            let value = value.map_or(String::new(), |(dtype, len)| format!(": {len} of {dtype}"));
            writeln!(formatter, "  v{place} = {origin}{value}")?;
        }
        Ok(())
    }
}
