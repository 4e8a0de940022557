//! Tuples and lists, and the arrays that they spell.

use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use breakeven::tensor::{AnyNumber, Operand, Ufunc, promote};
use breakeven::{Dtype, Element, Engine, Tensor, with_dtype};

use super::array::Array;
use super::syntax::{MAX_DEPTH, MAX_LENGTH};
use super::value::Value;

/// The most items in a sequence and all those within it: more than a formula can spell out, so that only
/// `t = t, t` and its like come near.
pub const MAX_ITEMS: usize = MAX_LENGTH;

pub struct Sequence<'a> {
    pub items: Vec<Value<'a>>,
    pub is_list: bool,
    /// Of items, with those of the sequences within it.
    count: usize,
    depth: usize,
}

impl<'a> Value<'a> {
    pub fn sequence(items: Vec<Self>, is_list: bool) -> Result<Self> {
        let (mut count, mut depth) = (items.len(), 1);
        for item in &items {
            if let Self::Sequence(inner) = item {
                (count, depth) = (count + inner.count, depth.max(inner.depth + 1));
            }
        }
        ensure!(count <= MAX_ITEMS, "a tuple or a list may hold at most {MAX_ITEMS} items");
        ensure!(depth <= MAX_DEPTH, "tuples and lists may be nested at most {MAX_DEPTH} deep");
        Ok(Self::Sequence(Rc::new(Sequence { items, is_list, count, depth })))
    }

    /// How many arrays it holds, if it is a sequence.
    pub fn arrays_within(&self) -> usize {
        let Self::Sequence(sequence) = self else { return 0 };
        let count = |item: &Self| {
            if let Self::Array(array) = item { array.ndim().min(1) } else { item.arrays_within() }
        };
        sequence.items.iter().map(count).sum()
    }

    /// A tuple of new arrays.
    pub fn tuple(tensors: impl IntoIterator<Item = Tensor<'a>>) -> Result<Self> {
        Self::sequence(tensors.into_iter().map(Self::new).collect::<Result<_>>()?, false)
    }
}

impl<'a> Sequence<'a> {
    /// NumPy's `array(sequence, dtype)`.
    pub fn array(&self, dtype: Option<Dtype>) -> Result<Array<'a>> {
        let (mut shape, mut leaves) = (vec![self.items.len()], Vec::new());
        let mut first = self.items.first();
        while let Some(Value::Sequence(inner)) = first {
            shape.push(inner.items.len());
            first = inner.items.first();
        }
        let typed = |leaf: &Value<'a>| {
            let function = dtype.map_or(Ufunc::Identity, Ufunc::Cast);
            Ok(Tensor::apply(function, &[leaf.operand()?]).checked()?)
        };
        if self.collect(&shape, &mut leaves) {
            let leaves = leaves.into_iter().map(typed).collect::<Result<Vec<_>>>()?;
            let common = leaves.iter().filter_map(|leaf| leaf.dtype().ok()).reduce(promote);
            let dtype = common.or(dtype).unwrap_or(Dtype::F64);
            let numbers = leaves.iter().map(|leaf| Operand::from(leaf.cast(dtype)).constant());
            if let Some(numbers) = numbers.collect::<Option<Vec<_>>>() {
                return Array::new(with_dtype!(dtype, T => {
                    Tensor::from_vec(numbers.into_iter().map(element::<T>).collect(), shape)?
                }));
            }
        }
        let parts = self.items.iter().map(|item| match item {
            Value::Sequence(inner) => Ok(inner.array(dtype)?.tensor()),
            other => typed(other),
        });
        Array::new(Tensor::stack(&parts.collect::<Result<Vec<_>>>()?.iter().collect::<Vec<_>>(), 0))
    }

    /// Gathers what is not a sequence, and tells whether that fills `shape`.
    fn collect<'s>(&'s self, shape: &[usize], leaves: &mut Vec<&'s Value<'a>>) -> bool {
        shape.first() == Some(&self.items.len())
            && self.items.iter().all(|item| match item {
                Value::Sequence(inner) => inner.collect(&shape[1..], leaves),
                leaf => {
                    leaves.push(leaf);
                    shape.len() == 1
                }
            })
    }

    pub fn subscript(&self, engine: &Engine, index: &Value<'a>) -> Result<Value<'a>> {
        let len = self.items.len();
        if let Value::Slice(slice) = index {
            let places = engine.to_vec::<i64>(&Tensor::arange(len).index([(*slice).into()]))?;
            let items = places.into_iter().map(|place| self.items[place as usize].clone());
            return Value::sequence(items.collect(), self.is_list);
        }
        match index.integer(engine)? {
            place if (-(len as i64)..len as i64).contains(&place) => {
                Ok(self.items[place.rem_euclid(len as i64) as usize].clone())
            }
            place => bail!("the index {place} is out of range for {len} items"),
        }
    }
}

/// Python's `+` and `*`, which join and repeat, where neither operand is an array.
pub fn operate<'a>(symbol: &str, operands: &[Value<'a>]) -> Result<Value<'a>> {
    use Value::{Number, Sequence};
    match (symbol, operands) {
        ("+", [Sequence(left), Sequence(right)]) => {
            Value::sequence([&left.items[..], &right.items].concat(), left.is_list)
        }
        (
            "*",
            [Sequence(one), Number(AnyNumber::Integer(times))]
            | [Number(AnyNumber::Integer(times)), Sequence(one)],
        ) => {
            let len = times.saturating_mul(one.items.len() as i128).clamp(0, MAX_ITEMS as i128 + 1);
            Value::sequence(
                one.items.iter().cycle().take(len as usize).cloned().collect(),
                one.is_list,
            )
        }
        _ => bail!(
            "`{symbol}` does not work on a tuple or a list; np.array(...) makes an array of it"
        ),
    }
}

/// The element that `number` was read from.
fn element<T: Element>(number: AnyNumber) -> T {
    T::from_word(match number {
        AnyNumber::Integer(whole) => whole as u64,
        AnyNumber::Float(real) if T::DTYPE == Dtype::F32 => (real as f32).to_word(),
        AnyNumber::Float(real) => real.to_word(),
    })
}
