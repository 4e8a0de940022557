//! Jobs as plain data.

use std::fmt;

use breakeven::Dtype;
use rand::prelude::*;

use super::reference::{self, Number, Signature, edge_values, signatures};

pub struct Case {
    pub name: String,
    pub len: usize,
    /// Each comes after its operands.
    pub nodes: Vec<Node>,
    pub stores: Vec<Store>,
    pub reductions: Vec<(Reduction, usize)>,
}

#[derive(Debug)]
pub struct Node {
    pub dtype: Dtype,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Input(Input),
    Scalar(Number),
    Index,
    Random { seed: u64 },
    Cast(usize),
    Apply(Signature, Vec<usize>),
}

pub struct Input {
    pub values: Vec<Number>,
    /// Elements before the array in its buffer, which misalign it.
    pub offset: usize,
}

impl fmt::Debug for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "at offset {}", self.offset)
    }
}

#[derive(Debug)]
pub struct Store {
    pub node: usize,
    pub offset: usize,
    /// Whether it replaces node 0, an input. Only a case's first store may.
    pub in_place: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    Sum,
    Mean,
    Variance,
    Min,
    Max,
    Argmin,
    Argmax,
    Count,
    Any,
    All,
}

impl Reduction {
    const EVERY: [Self; 10] = {
        use Reduction::*;
        [Sum, Mean, Variance, Min, Max, Argmin, Argmax, Count, Any, All]
    };
}

impl Case {
    fn new(name: String, len: usize) -> Self {
        Self { name, len, nodes: Vec::new(), stores: Vec::new(), reductions: Vec::new() }
    }

    /// Every operation on `dtype` and every cast from it, on every pair of its edge values.
    pub fn exhaustive(dtype: Dtype) -> Self {
        let edges = edge_values(dtype);
        let (count, len) = (edges.len(), edges.len().pow(2));
        let mut case = Self::new(format!("every operation on {dtype}"), len);
        let patterns: [fn(usize, usize) -> usize; 3] = [|a, _| a, |_, b| b, |a, b| a + 3 * b];
        for pattern in patterns {
            let values = (0..len).map(|i| edges[pattern(i % count, i / count) % count]).collect();
            case.push(dtype, Kind::Input(Input { values, offset: 0 }));
        }
        let mask = case.push(Dtype::Bool, Kind::Cast(2));
        for signature in signatures(dtype) {
            let operands = signature.operands.iter().enumerate();
            let operands =
                operands.map(|(i, &taken)| if taken == dtype { i } else { mask }).collect();
            case.push(signature.result, Kind::Apply(signature, operands));
        }
        for &to in Dtype::ALL {
            case.push(to, Kind::Cast(0));
        }
        let results = mask + 1..case.nodes.len();
        case.stores = results.map(|node| Store { node, offset: 0, in_place: false }).collect();
        case
    }

    pub fn random(seed: usize, len: usize) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed as u64);
        let mut case = Self::new(format!("seed {seed}"), len);
        for _ in 0..rng.random_range(1..=3) {
            let dtype = any_dtype(rng);
            let input = Input { values: any_values(rng, dtype, len), offset: any_offset(rng) };
            case.push(dtype, Kind::Input(input));
        }
        for _ in 0..rng.random_range(1..=12) {
            case.grow(rng);
        }
        let last = case.nodes.len() - 1;
        if rng.random_bool(0.3) {
            let node = case.converted(last, case.nodes[0].dtype);
            case.stores.push(Store { node, offset: 0, in_place: true });
        }
        for _ in 0..rng.random_range(0..=2) {
            let (node, offset) = (case.any_node(rng), any_offset(rng));
            case.stores.push(Store { node, offset, in_place: false });
        }
        for _ in 0..rng.random_range(usize::from(case.stores.is_empty())..=3) {
            case.reductions.push((*Reduction::EVERY.choose(rng).unwrap(), case.any_node(rng)));
        }
        case
    }

    fn grow(&mut self, rng: &mut StdRng) {
        let (node, dtype) = (self.any_node(rng), any_dtype(rng));
        match rng.random_range(0..20) {
            0 => self.push(Dtype::U64, Kind::Index),
            1 => self.push(dtype, Kind::Random { seed: rng.random() }),
            2..5 => self.push(dtype, Kind::Cast(node)),
            _ => {
                let signature = signatures(self.nodes[node].dtype).choose(rng).unwrap().clone();
                let mut operands: Vec<_> =
                    signature.operands.iter().map(|&dtype| self.any_operand(rng, dtype)).collect();
                // One operand is always an array, so that every result has a length.
                let position = rng.random_range(0..operands.len());
                operands[position] = self.converted(node, signature.operands[position]);
                self.push(signature.result, Kind::Apply(signature, operands))
            }
        };
    }

    fn any_operand(&mut self, rng: &mut StdRng, dtype: Dtype) -> usize {
        if rng.random_bool(0.3) {
            return self.push(dtype, Kind::Scalar(any_values(rng, dtype, 1)[0]));
        }
        self.converted(self.any_node(rng), dtype)
    }

    /// An array, and more likely a late one, so that expressions grow deep.
    fn any_node(&self, rng: &mut StdRng) -> usize {
        let is_array = |&node: &usize| !matches!(self.nodes[node].kind, Kind::Scalar(_));
        let arrays: Vec<_> = (0..self.nodes.len()).filter(is_array).collect();
        *arrays.choose_weighted(rng, |node| 1 + node * node).unwrap()
    }

    fn converted(&mut self, node: usize, dtype: Dtype) -> usize {
        if self.nodes[node].dtype == dtype { node } else { self.push(dtype, Kind::Cast(node)) }
    }

    fn push(&mut self, dtype: Dtype, kind: Kind) -> usize {
        self.nodes.push(Node { dtype, kind });
        self.nodes.len() - 1
    }
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}, {} elements", self.name, self.len)?;
        for (position, Node { dtype, kind }) in self.nodes.iter().enumerate() {
            writeln!(formatter, "{position}: {dtype} = {kind:?}")?;
        }
        write!(formatter, "{:?}\n{:?}", self.stores, self.reductions)
    }
}

/// A float half of the time, as floats have the most operations.
fn any_dtype(rng: &mut StdRng) -> Dtype {
    *Dtype::ALL.choose_weighted(rng, |dtype| if dtype.is_float() { 9 } else { 2 }).unwrap()
}

fn any_offset(rng: &mut StdRng) -> usize {
    if rng.random() { 0 } else { rng.random_range(1..16) }
}

/// Half of the arrays are tame, as one NaN hides whatever else a reduction does.
fn any_values(rng: &mut StdRng, dtype: Dtype, len: usize) -> Vec<Number> {
    let (edges, wild) = (edge_values(dtype), rng.random_bool(0.5));
    let value = |_| match rng.random_range(0..if wild { 4 } else { 2 }) {
        3 => *edges.choose(rng).unwrap(),
        2 => Number::from_word(dtype, rng.random()),
        _ if dtype.is_float() => reference::cast(Number::Float(rng.random_range(-9.0..9.0)), dtype),
        _ => Number::from_word(dtype, rng.random_range(-20..100_i64) as u64),
    };
    (0..len).map(value).collect()
}
