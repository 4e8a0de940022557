//! Reading `x[index]`, and assigning to it.

use anyhow::{Result, bail, ensure};
use breakeven::tensor::{Index, Slice};
use breakeven::{Dtype, Engine, Tensor};

use super::array::Array;
use super::elementwise::operate;
use super::value::Value;

impl<'a> Value<'a> {
    /// `start:stop:step`.
    pub fn slice(engine: &Engine, parts: &[Self]) -> Result<Self> {
        let part = |position: usize| match &parts[position] {
            Self::None => Ok(None),
            part => part.integer(engine).map(Some),
        };
        Ok(Self::Slice(Slice { start: part(0)?, stop: part(1)?, step: part(2)?.unwrap_or(1) }))
    }

    pub fn subscript(&self, engine: &Engine, index: &Self) -> Result<Self> {
        let array = match self {
            Self::Sequence(sequence) => return sequence.subscript(engine, index),
            Self::Array(array) => array,
            other => return Err(other.unfit("an array, a tuple or a list before `[`")),
        };
        let entries = index.entries(engine)?;
        let is_array = |entry: &Index| matches!(entry, Index::Array(_));
        if let Some(axis) = entries.iter().position(is_array) {
            // Picking frames leaves a volume where it is.
            let is_whole = |entry: &Index| {
                matches!(
                    entry,
                    Index::Ellipsis | Index::Slice(Slice { start: None, stop: None, step: 1 })
                )
            };
            let picked = Array::new(array.narrowed().index(&entries))?;
            let picks_last = axis + 1 == entries.len()
                && entries[..axis].iter().all(is_whole)
                && picked.ndim() == array.ndim()
                && (axis + 1 == array.ndim()
                    || entries.iter().any(|it| matches!(it, Index::Ellipsis)));
            let place = array.place.as_ref().filter(|_| picks_last);
            return Ok(picked
                .at(place.and_then(|it| it.reduced(&[array.ndim() - 1], true)))
                .into());
        }
        let viewed = array.view(move |tensor| tensor.index(&entries))?;
        // One element is a number, which later assignments leave alone.
        Ok(if viewed.ndim() == 0 { viewed.copy()? } else { viewed }.into())
    }

    pub fn set(&self, engine: &Engine, index: &Self, values: &Self) -> Result<()> {
        let (array, entries) = (self.writable()?, index.entries(engine)?);
        let values = match values {
            Self::Sequence(sequence) => {
                sequence.array(Some(array.tensor().dtype()?))?.tensor().into()
            }
            other => other.operand()?,
        };
        array.update(|tensor| tensor.set(entries, values))
    }

    pub fn writable(&self) -> Result<&Array<'a>> {
        match self {
            Self::Array(array) if array.ndim() > 0 => Ok(array),
            other => Err(other.unfit("an array to assign to")),
        }
    }

    /// What `self symbol= other` makes of it. An array keeps its shape and its type.
    pub fn updated(&self, engine: &Engine, symbol: &str, other: Self) -> Result<Self> {
        let result = operate(engine, symbol, vec![self.clone(), other])?;
        let Ok(array) = self.writable() else { return Ok(result) };
        let (result, dtype) = (result.tensor()?, array.tensor().dtype()?);
        let kind = |dtype: Dtype| (dtype.is_float(), dtype.is_signed(), dtype != Dtype::Bool);
        if kind(result.dtype()?) > kind(dtype) {
            bail!(
                "`{symbol}=` gives {}, which an array of {dtype} cannot take; write x = x {symbol} y",
                result.dtype()?
            );
        }
        let (shape, wider) = (array.shape(engine)?, engine.shape(&result)?);
        ensure!(
            shape == wider,
            "`{symbol}=` gives the shape {wider:?}, which does not fit {shape:?}"
        );
        Self::new(result.cast(dtype))
    }

    /// This as an index.
    pub fn entries(&self, engine: &Engine) -> Result<Vec<Index<'a>>> {
        let entry = |item: &Self| {
            Ok(match item {
                Self::Slice(slice) => Index::Slice(*slice),
                Self::None => Index::NewAxis,
                Self::Ellipsis => Index::Ellipsis,
                Self::Array(array) if array.tensor().dtype()? == Dtype::Bool => {
                    array.tensor().into()
                }
                single if single.is_single() => Index::At(single.integer(engine)?),
                several => several.indices()?.into(),
            })
        };
        match self {
            Self::Sequence(tuple) if !tuple.is_list => tuple.items.iter().map(entry).collect(),
            only => Ok(vec![entry(only)?]),
        }
    }

    /// An empty list counts as integers.
    pub fn indices(&self) -> Result<Tensor<'a>> {
        let tensor = self.tensor()?;
        let is_empty = matches!(self, Self::Sequence(_)) && tensor.shape()?.contains(&0);
        Ok(if is_empty { tensor.cast(Dtype::I64) } else { tensor })
    }
}
