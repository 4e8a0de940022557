//! Makes random programs, and checks each step alone against the reference.

use std::fmt;

use breakeven::{Dtype, Placement, Tensor};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use super::step::{Binary, Entry, Fold, Pick, Step};
use crate::axes::dense::{Dense, broadcast};
use crate::support::engine;

const DTYPES: [Dtype; 8] =
    [Dtype::F32, Dtype::F32, Dtype::F32, Dtype::F64, Dtype::U8, Dtype::I16, Dtype::I32, Dtype::I64];

/// Where a value comes from.
#[derive(Debug)]
pub enum Origin {
    /// Its axes lie in this order.
    Input(Vec<usize>),
    Step(Step, [usize; 2]),
}

pub struct Program {
    seed: u64,
    pub origins: Vec<Origin>,
    /// What each step gives when those before it have been evaluated.
    pub values: Vec<Dense>,
}

impl fmt::Display for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "in the program of seed {}:", self.seed)?;
        for (place, (origin, value)) in self.origins.iter().zip(&self.values).enumerate() {
            writeln!(formatter, "  v{place}: {}{:?} = {origin:?}", value.dtype, value.shape)?;
        }
        Ok(())
    }
}

/// An input whose axes lie in this order, in what `store` makes of an array.
pub fn input<'a>(
    value: &Dense,
    order: &[usize],
    store: impl FnOnce(&Dense) -> Tensor<'a>,
) -> Tensor<'a> {
    let mut back: Vec<_> = (0..order.len()).collect();
    back.sort_by_key(|&axis| order[axis]);
    store(&value.transposed(order)).transpose(&back[..])
}

impl Program {
    /// So many operations, on an input with an axis of `len` and a few short ones.
    pub fn random(seed: u64, len: usize, operations: usize) -> Self {
        let program = Self { seed, origins: Vec::new(), values: Vec::new() };
        let (random, most) = (SmallRng::seed_from_u64(seed), (5 * len).max(3000));
        let mut maker = Maker { program, tensors: Vec::new(), random, most };
        let mut shape = vec![len];
        for _ in 0..maker.random.random_range(1..4) {
            let other = maker.one_of(&[1, 2, 3, 4, 4, 5, 6, 8, 12, 33]);
            shape
                .extend((shape.iter().product::<usize>() * other <= most * 3 / 4).then_some(other));
        }
        shape.shuffle(&mut maker.random);
        let dtype = maker.one_of(&DTYPES);
        maker.input(dtype, &shape);
        for _ in 0..operations {
            maker.operation();
        }
        maker.program
    }
}

struct Maker {
    program: Program,
    /// Each value, evaluated on the CPU.
    tensors: Vec<Tensor<'static>>,
    random: SmallRng,
    /// The most elements in a value.
    most: usize,
}

impl Maker {
    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    fn below(&mut self, end: usize) -> usize {
        self.random.random_range(0..end.max(1))
    }

    fn shape(&self, value: usize) -> Vec<usize> {
        self.program.values[value].shape.clone()
    }

    fn input(&mut self, dtype: Dtype, shape: &[usize]) -> usize {
        let value = Dense::random(self.random.random(), dtype, shape);
        let mut order: Vec<_> = (0..shape.len()).collect();
        if self.random.random_bool(0.3) {
            order.reverse();
        }
        self.tensors.push(input(&value, &order, Dense::tensor));
        self.program.origins.push(Origin::Input(order));
        self.program.values.push(value);
        self.tensors.len() - 1
    }

    /// Adds a step, unless its result would be too large or beyond the reference's range.
    fn push(&mut self, step: Step, operands: [usize; 2]) -> Option<usize> {
        let [a, b] = operands.map(|place| &self.program.values[place]);
        let (expected, slack) = (step.expect(a, b), step.slack(a));
        let least = if expected.dtype == Dtype::U64 { 0.0 } else { -6e7 };
        let is_in_range = |value: &f64| (least..6e7).contains(value);
        if expected.values.len() > self.most || !expected.values.iter().all(is_in_range) {
            return None;
        }
        let engine = engine(Placement::Cpu);
        let [a, b] = operands.map(|place| &self.tensors[place]);
        let tensor = engine.scope(|_| step.build(a, b));
        self.program.origins.push(Origin::Step(step, operands));
        self.program.values.push(expected.clone());
        engine.evaluate(&[&tensor]).unwrap_or_else(|error| panic!("{error}\n{}", self.program));
        let found = Dense::read(&engine, &tensor);
        let slack = |at: usize| slack.as_ref().map_or(0.0, |slack| slack.values[at].max(1e-30));
        if let Some(difference) = found.difference(&expected, slack) {
            panic!("{difference}, at the last step {}", self.program);
        }
        *self.program.values.last_mut().unwrap() = found;
        self.tensors.push(tensor);
        Some(self.tensors.len() - 1)
    }

    fn unary(&mut self, step: Step, a: usize) -> Option<usize> {
        self.push(step, [a, a])
    }

    fn pick(&mut self, pick: Pick, a: usize) -> Option<usize> {
        self.unary(Step::Pick(pick), a)
    }

    /// The value in this type. No float becomes an integer.
    fn cast(&mut self, a: usize, dtype: Dtype) -> Option<usize> {
        match self.program.values[a].dtype {
            own if own == dtype => Some(a),
            own if own.is_float() && !dtype.is_float() => None,
            _ => self.unary(Step::Cast(dtype), a),
        }
    }

    fn binary(&mut self, a: usize, b: usize) -> Option<usize> {
        let [own, its] = [a, b].map(|place| self.program.values[place].dtype);
        let dtype = if own.is_float() || !its.is_float() { own } else { its };
        let mut operands = [self.cast(a, dtype)?, self.cast(b, dtype)?];
        operands.shuffle(&mut self.random);
        let op = self.one_of(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::Max, Binary::Select]);
        self.push(Step::Binary(op), operands)
    }

    /// Mostly a recent value, and seldom one that has lost most elements.
    fn some_value(&mut self) -> usize {
        loop {
            let (count, reach) = (self.tensors.len(), self.one_of(&[1, 1, 2, 4, usize::MAX]));
            let value = count - 1 - self.below(reach.min(count));
            let [own, first] = [value, 0].map(|place| self.program.values[place].values.len());
            if own * 4 >= first || self.random.random_bool(0.2) {
                return value;
            }
        }
    }

    /// `count` of `len` places, evenly spaced.
    fn every(&mut self, len: usize, count: usize) -> Entry {
        let step = self.one_of(&[1, 1, 1, 2, 3, 7]);
        let step = if count > 0 && (count - 1) * step < len { step } else { 1 };
        let span = count.saturating_sub(1) * step;
        let first = self.below(len - span);
        match self.random.random_bool(0.25) {
            true => Entry::Every(first + span, count, -(step as i64)),
            false => Entry::Every(first, count, step as i64),
        }
    }

    /// A value of exactly this shape: a part of one that exists, if any is large enough.
    fn shaped(&mut self, dtype: Dtype, shape: &[usize]) -> Option<usize> {
        let (from, len) = (self.some_value(), shape.iter().product());
        let (own, own_len) = (self.shape(from), self.program.values[from].values.len());
        let Some(from) = self.cast(from, dtype).filter(|_| own_len >= len) else {
            return (len <= self.most).then(|| self.input(dtype, shape));
        };
        if own.len() == shape.len() && own.iter().zip(shape).all(|(own, len)| own >= len) {
            let entries = own.iter().zip(shape).map(|(&own, &len)| self.every(own, len)).collect();
            return self.pick(Pick::Index(entries), from);
        }
        let (flat, part) =
            (self.pick(Pick::Reshape(vec![own_len]), from)?, self.every(own_len, len));
        let part = self.pick(Pick::Index(vec![part]), flat)?;
        self.pick(Pick::Reshape(shape.to_vec()), part)
    }

    /// A value that broadcasts to this shape.
    fn fitting(&mut self, dtype: Dtype, shape: &[usize]) -> Option<usize> {
        let mut shape = shape.to_vec();
        if self.random.random_bool(0.4) {
            shape.iter_mut().for_each(|len| *len = self.one_of(&[1, *len]));
            shape.drain(..self.one_of(&[0, 0, 1, 9]).min(shape.len()));
        }
        self.shaped(dtype, &shape)
    }

    fn some_pick(&mut self, shape: &[usize]) -> Pick {
        let axis = self.below(shape.len());
        match self.below(12) {
            0 | 1 => {
                let (mut left, mut parts) = (shape.iter().product::<usize>(), Vec::new());
                for _ in 0..self.below(4) {
                    let divisors: Vec<_> = (1..=40).filter(|part| left % part == 0).collect();
                    parts.push(self.one_of(&divisors));
                    left /= parts[parts.len() - 1];
                }
                parts.insert(self.below(parts.len() + 1), left);
                Pick::Reshape(parts)
            }
            2 | 3 => {
                let mut order: Vec<_> = (0..shape.len()).collect();
                order.shuffle(&mut self.random);
                Pick::Transpose(order)
            }
            4 if !shape.is_empty() => Pick::Flip(axis),
            5 if shape.contains(&1) => Pick::Squeeze,
            6 if shape.len() > 1 => Pick::Diagonal(self.one_of(&[0, 0, 1, -2, 5])),
            7 if shape.get(axis) > Some(&0) => {
                Pick::Take(axis, (0..self.below(7)).map(|_| self.below(shape[axis])).collect())
            }
            _ => {
                let mut entries = Vec::new();
                for &len in shape {
                    entries.extend(self.random.random_bool(0.08).then_some(Entry::NewAxis));
                    entries.push(match self.below(40) {
                        0 => self.every(len, 0),
                        1..4 if len > 0 => Entry::At(self.below(len)),
                        4..10 => self.every(len, len.div_ceil(2)),
                        10..24 if len > 2 => {
                            let fewer = self.one_of(&[1, 2]);
                            self.every(len, len - fewer)
                        }
                        _ => Entry::Every(0, len, 1),
                    });
                }
                Pick::Index(entries)
            }
        }
    }

    /// Adds an operation, and the steps that make its operands.
    fn operation(&mut self) -> Option<usize> {
        let a = self.some_value();
        let (mut shape, dtype) = (self.shape(a), self.program.values[a].dtype);
        let axis = self.below(shape.len());
        match self.below(26) {
            0..4 => {
                let pick = self.some_pick(&shape);
                self.pick(pick, a)
            }
            4 => {
                shape.insert(0, 1);
                shape.iter_mut().filter(|len| **len == 1).for_each(|len| *len += self.below(4));
                self.pick(Pick::Broadcast(shape), a)
            }
            5 => {
                let dtype = self.one_of(&DTYPES);
                self.cast(a, dtype)
            }
            6 => self.unary(Step::Affine, a),
            7 => self.unary(Step::SetMasked, a),
            8 | 9 => {
                let meets = |&b: &usize| {
                    broadcast(&shape, &self.shape(b))
                        .is_some_and(|both| both.iter().product::<usize>() <= self.most)
                };
                let others: Vec<_> = (0..self.tensors.len()).filter(meets).collect();
                let b = *others.choose(&mut self.random)?;
                self.binary(a, b)
            }
            10 | 11 => {
                let b = self.fitting(dtype, &shape)?;
                self.binary(a, b)
            }
            12..15 => {
                let (mut picks, mut picked) = (Vec::new(), self.program.values[a].clone());
                for _ in 0..self.one_of(&[1, 1, 2, 3]) {
                    picks.push(self.some_pick(&picked.shape));
                    picked = picks[picks.len() - 1].expect(&picked);
                }
                let b = self.fitting(dtype, &picked.shape)?;
                self.push(Step::Set(picks), [a, b])
            }
            15 if !shape.is_empty() => {
                shape[axis] = self.one_of(&[0, 1, 3, shape[axis] / 2]);
                let mut operands = [a, self.shaped(dtype, &shape)?];
                operands.shuffle(&mut self.random);
                self.push(Step::Concat(axis), operands)
            }
            16 if self.random.random_bool(0.5) => {
                let widths = shape.iter().map(|_| [(); 2].map(|()| self.one_of(&[0, 0, 1, 2])));
                let step = Step::Pad(widths.collect());
                self.unary(step, a)
            }
            16 if !shape.is_empty() => {
                let shift = self.one_of(&[1, -1, 4, -130]);
                self.unary(Step::Roll(axis, shift), a)
            }
            17 if !shape.is_empty() => {
                let fold = self.one_of(&[Fold::Sum, Fold::Sum, Fold::Min, Fold::Max]);
                self.unary(Step::Scan(fold, axis), a)
            }
            18 if !shape.is_empty() => {
                let step = self.one_of(&[Step::Sort(axis), Step::Filter, Step::Dedup]);
                self.unary(step, a)
            }
            _ => self.reductions(a),
        }
    }

    /// Reduces a value, and perhaps uses the result and reduces that, as a softmax does.
    fn reductions(&mut self, mut a: usize) -> Option<usize> {
        use Fold::*;
        let shape = self.shape(a);
        let axes: Vec<_> = match (self.below(3), self.below(shape.len())) {
            (0, _) => (0..shape.len()).filter(|_| self.random.random()).collect(),
            (1, axis) => (axis..shape.len()).take(1).collect(),
            _ => (0..shape.len()).rev().take(1).collect(),
        };
        loop {
            let is_empty = axes.iter().any(|&axis| shape[axis] == 0);
            let fold = self.one_of(&[Sum, Sum, Mean, Var, Min, Max, Max, ArgMax, Count]);
            let keeps = self.random.random_bool(0.75);
            let step = Step::Reduce(if is_empty { Sum } else { fold }, axes.clone(), keeps);
            let mut total = self.unary(step, a).filter(|_| keeps)?;
            if self.random.random_bool(0.3) {
                total = self.unary(Step::Affine, total)?;
            }
            a = self.binary(a, total).filter(|_| self.random.random())?;
        }
    }
}
