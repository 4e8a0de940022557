//! The reference: an array of any shape, with every operation a plain loop over indices.

use breakeven::{Dtype, Element, Engine, Tensor, with_dtype};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// Elements in row-major order. Integers stay small enough for an `f64` to hold them.
#[derive(Clone, Debug)]
pub struct Dense {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

/// Calls `visit` on each index of a shape, in row-major order.
pub fn for_each_index(shape: &[usize], mut visit: impl FnMut(&[usize])) {
    let mut index = vec![0; shape.len()];
    for _ in 0..shape.iter().product() {
        visit(&index);
        for (at, &len) in index.iter_mut().zip(shape).rev() {
            *at = if *at + 1 < len { *at + 1 } else { 0 };
            if *at > 0 {
                break;
            }
        }
    }
}

/// The shape to which two broadcast.
pub fn broadcast(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let (mut long, short) = if a.len() > b.len() { (a.to_vec(), b) } else { (b.to_vec(), a) };
    for (len, &other) in long.iter_mut().rev().zip(short.iter().rev()) {
        if *len == 1 {
            *len = other;
        } else if other != 1 && other != *len {
            return None;
        }
    }
    Some(long)
}

/// A value as a type holds it: a float is rounded, and a short integer wraps.
pub fn narrow(value: f64, dtype: Dtype) -> f64 {
    match dtype {
        Dtype::F64 => value,
        Dtype::F32 => f64::from(value as f32),
        Dtype::Bool => f64::from(value != 0.0),
        Dtype::U8 => f64::from(value as i64 as u8),
        Dtype::I8 => f64::from(value as i64 as i8),
        Dtype::U16 => f64::from(value as i64 as u16),
        Dtype::I16 => f64::from(value as i64 as i16),
        Dtype::U32 => f64::from(value as i64 as u32),
        Dtype::I32 => f64::from(value as i64 as i32),
        _ => value.trunc() + 0.0,
    }
}

impl Dense {
    pub fn from_fn(dtype: Dtype, shape: &[usize], mut value: impl FnMut(&[usize]) -> f64) -> Self {
        let mut values = Vec::new();
        for_each_index(shape, |index| values.push(narrow(value(index), dtype)));
        Self { dtype, shape: shape.to_vec(), values }
    }

    /// Values up to 50 in magnitude. Floats have all their digits, so their sums depend on the order.
    pub fn random(seed: u64, dtype: Dtype, shape: &[usize]) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        let least = if dtype.is_float() || dtype.is_signed() { -50.0 } else { 0.0 };
        Self::from_fn(dtype, shape, |_| match dtype {
            Dtype::Bool => random.random_bool(0.3).into(),
            _ => random.random_range(least..50.0),
        })
    }

    /// What an engine makes of a tensor.
    #[track_caller]
    pub fn read(engine: &Engine, tensor: &Tensor<'_>) -> Self {
        let (dtype, shape) = (tensor.dtype().unwrap(), engine.shape(tensor).unwrap());
        let words = with_dtype!(dtype, T => words::<T>(engine, tensor)).unwrap();
        let value = |word: u64| match dtype {
            Dtype::F64 => f64::from_bits(word),
            Dtype::F32 => f32::from_bits(word as u32).into(),
            Dtype::U64 => word as f64,
            _ => narrow(word as i64 as f64, dtype),
        };
        Self { dtype, shape, values: words.into_iter().map(value).collect() }
    }

    pub fn elements<T: Element>(&self) -> Vec<T> {
        let word = |&value: &f64| match self.dtype {
            Dtype::F64 => value.to_bits(),
            Dtype::F32 => (value as f32).to_bits().into(),
            _ => value as i64 as u64,
        };
        self.values.iter().map(word).map(T::from_word).collect()
    }

    pub fn tensor(&self) -> Tensor<'static> {
        with_dtype!(self.dtype, T => Tensor::from_vec(self.elements::<T>(), &self.shape)).unwrap()
    }

    /// The place of an index among the values, with broadcasting.
    pub fn position(&self, index: &[usize]) -> usize {
        let own = self.shape.iter().zip(&index[index.len() - self.shape.len()..]);
        own.fold(0, |position, (&len, &at)| position * len + if len == 1 { 0 } else { at })
    }

    pub fn at(&self, index: &[usize]) -> f64 {
        self.values[self.position(index)]
    }

    pub fn map(&self, dtype: Dtype, change: impl Fn(f64) -> f64) -> Self {
        Self::from_fn(dtype, &self.shape, |index| change(self.at(index)))
    }

    /// Each element's own position.
    pub fn positions(&self) -> Self {
        Self::from_fn(Dtype::I64, &self.shape, |index| self.position(index) as f64)
    }

    /// The slices at these places along an axis.
    pub fn take(&self, axis: usize, places: &[usize]) -> Self {
        let (mut shape, mut from) = (self.shape.clone(), self.shape.clone());
        shape[axis] = places.len();
        Self::from_fn(self.dtype, &shape, |index| {
            from.copy_from_slice(index);
            from[axis] = places[index[axis]];
            self.at(&from)
        })
    }

    pub fn transposed(&self, order: &[usize]) -> Self {
        let shape: Vec<_> = order.iter().map(|&axis| self.shape[axis]).collect();
        let mut from = shape.clone();
        Self::from_fn(self.dtype, &shape, |index| {
            order.iter().zip(index).for_each(|(&axis, &at)| from[axis] = at);
            self.at(&from)
        })
    }

    pub fn reshaped(&self, shape: &[usize]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), self.values.len());
        Self { shape: shape.to_vec(), ..self.clone() }
    }

    pub fn concat(&self, other: &Self, axis: usize) -> Self {
        let (mut shape, mut from) = (self.shape.clone(), self.shape.clone());
        shape[axis] += other.shape[axis];
        Self::from_fn(self.dtype, &shape, |index| {
            let Some(beyond) = index[axis].checked_sub(self.shape[axis]) else {
                return self.at(index);
            };
            from.copy_from_slice(index);
            from[axis] = beyond;
            other.at(&from)
        })
    }

    /// What `fold` makes of the elements along some axes, in their row-major order. It keeps the axes.
    pub fn reduce(&self, axes: &[usize], dtype: Dtype, fold: impl Fn(&[f64]) -> f64) -> Self {
        let mut shape = self.shape.clone();
        axes.iter().for_each(|&axis| shape[axis] = 1);
        let mut result = Self::from_fn(dtype, &shape, |_| 0.0);
        let mut lines = vec![Vec::new(); result.values.len()];
        for_each_index(&self.shape, |index| lines[result.position(index)].push(self.at(index)));
        result.values = lines.iter().map(|line| narrow(fold(line), dtype)).collect();
        result
    }

    /// Without these axes, each of length 1.
    pub fn without(&self, axes: &[usize]) -> Self {
        let others = (0..self.shape.len()).filter(|axis| !axes.contains(axis));
        self.reshaped(&others.map(|axis| self.shape[axis]).collect::<Vec<_>>())
    }

    /// With each line along an axis changed in place.
    pub fn change_lines(&self, axis: usize, dtype: Dtype, change: impl Fn(&mut [f64])) -> Self {
        let (mut values, len) = (self.values.clone(), self.shape[axis]);
        let step: usize = self.shape[axis + 1..].iter().product();
        for first in (0..values.len()).filter(|first| (first / step).is_multiple_of(len)) {
            let mut line: Vec<_> = (0..len).map(|at| values[first + at * step]).collect();
            change(&mut line);
            (0..len).for_each(|at| values[first + at * step] = narrow(line[at], dtype));
        }
        Self { dtype, shape: self.shape.clone(), values }
    }

    /// How it differs from what is expected, by more than `slack` of each position. With no slack, the
    /// bits have to be the same, but for those of NaNs.
    pub fn difference(&self, expected: &Self, slack: impl Fn(usize) -> f64) -> Option<String> {
        let [own, its] = [self, expected].map(|it| format!("{}{:?}", it.dtype, it.shape));
        if own != its || self.values.len() != expected.values.len() {
            return Some(format!("it is {own} with {} elements, not {its}", self.values.len()));
        }
        let mut pairs = self.values.iter().zip(&expected.values).enumerate();
        let (at, (found, expected)) = pairs.find(|&(at, (a, b))| {
            !(a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan() || (a - b).abs() < slack(at))
        })?;
        Some(format!("element {at} of {own} is {found:?}, not {expected:?}"))
    }
}

fn words<T: Element>(engine: &Engine, tensor: &Tensor<'_>) -> breakeven::Result<Vec<u64>> {
    Ok(engine.to_vec::<T>(tensor)?.into_iter().map(T::to_word).collect())
}

/// Asserts that a tensor has the type, the shape and the bits of a reference.
#[track_caller]
pub fn assert_is(engine: &Engine, tensor: &Tensor<'_>, expected: &Dense) {
    assert_near(engine, tensor, expected, 0.0);
}

/// The same, but that elements may differ by less than `slack`.
#[track_caller]
pub fn assert_near(engine: &Engine, tensor: &Tensor<'_>, expected: &Dense, slack: f64) {
    if let Some(difference) = Dense::read(engine, tensor).difference(expected, |_| slack) {
        panic!("{difference}");
    }
}
