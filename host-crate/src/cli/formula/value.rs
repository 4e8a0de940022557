//! What a part of a formula comes to.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use breakeven::tensor::{AnyNumber, Operand, Slice};
use breakeven::{Dtype, Engine, Tensor, with_dtype};

use super::array::Array;
use super::sequence::{MAX_ITEMS, Sequence};

/// The most elements of an array that stands for a list of numbers, such as a histogram's edges.
const MAX_LISTED: usize = (1 << 24) + 1;

#[derive(Clone)]
pub enum Value<'a> {
    /// One of Python's, which has no type of its own.
    Number(AnyNumber),
    /// A whole number past 128 bits. It is rounded, so it may be used only as a float.
    Huge(f64),
    /// Also a single value that has a type.
    Array(Array<'a>),
    Sequence(Rc<Sequence<'a>>),
    Slice(Slice),
    Word(Rc<str>),
    Type(Dtype),
    /// The seed of the next draw.
    Generator(Rc<Cell<u64>>),
    Ellipsis,
    None,
    /// The position of a name that is assigned to.
    NameTarget(usize),
    /// An array and an index that are assigned to.
    ItemTarget(Rc<[Value<'a>; 2]>),
}

impl<'a> From<Array<'a>> for Value<'a> {
    fn from(array: Array<'a>) -> Self {
        Self::Array(array)
    }
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Number((count as u64).into())
    }
}

impl<'a> Value<'a> {
    /// A new array with no geometry.
    pub fn new(tensor: Tensor<'a>) -> Result<Self> {
        Array::new(tensor).map(Self::Array)
    }

    /// The number that a name is given on the command line.
    pub fn parse_number(text: &str) -> Option<Self> {
        let is_whole =
            text.trim_start_matches(['+', '-']).bytes().all(|byte| byte.is_ascii_digit());
        Some(match text.parse().ok()? {
            AnyNumber::Float(rounded) if is_whole => Self::Huge(rounded),
            number => Self::Number(number),
        })
    }

    /// A plain number has 64 bits.
    pub fn array(&self) -> Result<Array<'a>> {
        match self {
            Self::Array(array) => Ok(array.clone()),
            Self::Number(number) => Array::new(Operand::Number(*number).into()),
            Self::Sequence(sequence) => sequence.array(None),
            other => Err(other.unfit("an array or a number")),
        }
    }

    /// The value in the type that NumPy has for it.
    pub fn tensor(&self) -> Result<Tensor<'a>> {
        Ok(self.array()?.narrowed())
    }

    /// The same, but a plain number stays one.
    pub fn operand(&self) -> Result<Operand<'a>> {
        match self {
            Self::Number(number) => Ok((*number).into()),
            other => other.tensor().map(Operand::from),
        }
    }

    /// The error for this in the place of what is `wanted`.
    pub fn unfit(&self, wanted: &str) -> anyhow::Error {
        let found = match self {
            Self::Huge(_) => {
                return anyhow!(
                    "a whole number may have at most 128 bits; for a float, write a point, as in 2.0**200"
                );
            }
            Self::Number(number) => number.to_string(),
            Self::Array(array) if array.ndim() == 0 => "this single value".into(),
            Self::Array(_) => "an array".into(),
            Self::Sequence(sequence) if sequence.is_list => "a list".into(),
            Self::Sequence(_) => "a tuple".into(),
            Self::Slice(_) => "a slice".into(),
            Self::Word(word) => format!("'{word}'"),
            Self::Type(dtype) => format!("the type {dtype}"),
            Self::Generator(_) => "a generator".into(),
            Self::Ellipsis => "`...`".into(),
            Self::None | Self::NameTarget(_) | Self::ItemTarget(_) => "None".into(),
        };
        anyhow!("expected {wanted}, not {found}")
    }

    /// A single value, which is computed now. `None` for anything else.
    pub fn number(&self, engine: &Engine) -> Result<Option<AnyNumber>> {
        Ok(match self {
            Self::Number(number) => Some(*number),
            Self::Array(array) if array.ndim() == 0 => {
                Operand::from(array.known(engine)?.tensor()).constant()
            }
            _ => None,
        })
    }

    pub fn real(&self, engine: &Engine) -> Result<f64> {
        Ok(self.number(engine)?.ok_or_else(|| self.unfit("one number"))?.to_f64())
    }

    /// One that is too large for any axis is as good as the largest `i64`.
    pub fn integer(&self, engine: &Engine) -> Result<i64> {
        match self.number(engine)? {
            Some(AnyNumber::Integer(whole)) => {
                Ok(whole.clamp((-i64::MAX).into(), i64::MAX.into()) as i64)
            }
            _ => Err(self.unfit("a whole number")),
        }
    }

    /// A whole number from 0 up, which may be written `1e6`.
    pub fn count(&self, engine: &Engine) -> Result<usize> {
        let whole = match self.number(engine)? {
            Some(AnyNumber::Integer(whole)) => whole,
            Some(AnyNumber::Float(real)) if real.fract() == 0.0 => real as i128,
            _ => -1,
        };
        whole.try_into().ok().with_context(|| self.unfit("a whole number from 0 up"))
    }

    /// The items of a tuple or a list, or the slices of an array along its first axis.
    pub fn items(&self, engine: &Engine) -> Result<Vec<Self>> {
        match self {
            Self::Sequence(sequence) => Ok(sequence.items.clone()),
            Self::Array(array) if array.ndim() > 0 => {
                let len = array.shape(engine)?[0];
                ensure!(
                    len <= MAX_ITEMS,
                    "an array may be taken apart into at most {MAX_ITEMS} items"
                );
                (0..len).map(|place| self.subscript(engine, &place.into())).collect()
            }
            other => Err(other.unfit("a tuple, a list or an array")),
        }
    }

    /// Those, or the value alone if it has none.
    pub fn one_or_more(&self, engine: &Engine) -> Result<Vec<Self>> {
        if self.is_single() { Ok(vec![self.clone()]) } else { self.items(engine) }
    }

    pub fn is_single(&self) -> bool {
        match self {
            Self::Array(array) => array.ndim() == 0,
            other => !matches!(other, Self::Sequence(_)),
        }
    }

    /// All the elements, which are computed now.
    pub fn reals(&self, engine: &Engine) -> Result<Vec<f64>> {
        let array = self.array()?;
        if array.shape(engine)?.iter().product::<usize>() > MAX_LISTED {
            bail!("this may have at most {MAX_LISTED} elements");
        }
        Ok(engine.to_vec(&array.tensor().cast(Dtype::F64))?)
    }
}

impl Array<'_> {
    /// The same single value, computed now.
    pub fn known(&self, engine: &Engine) -> Result<Self> {
        let tensor = self.tensor();
        if Operand::from(&tensor).constant().is_some() {
            return Ok(self.clone());
        }
        self.like(with_dtype!(tensor.dtype()?, T => Tensor::scalar(engine.item::<T>(&tensor)?)))
    }
}
