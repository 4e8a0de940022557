//! An array in whichever memory a way works on.

use std::borrow::Cow;

use breakeven::{
    DeviceVec, Element, Engine, Expr, PinnedVec, Result, Source, Target, Tensor, index, input,
};
use rayon::prelude::*;

use super::data::BLOCK;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Ordinary,
    Pinned,
    Device,
}

pub enum Array<T> {
    Ordinary(Vec<T>),
    Pinned(PinnedVec<T>),
    Device(DeviceVec<T>),
}

/// Where a call puts one of its outputs.
pub enum Destination<'a, T> {
    Existing(Target<'a, T>),
    /// A new array on the device, whose allocation is part of the call.
    New(&'a mut Option<DeviceVec<T>>),
    /// The same in ordinary memory.
    Fresh(&'a mut Vec<T>),
}

impl<T: Element> Array<T> {
    pub fn copy_of(engine: &Engine, memory: Memory, elements: &[T]) -> Result<Self> {
        Ok(match memory {
            Memory::Ordinary => Self::Ordinary(elements.par_iter().copied().collect()),
            Memory::Pinned => Self::Pinned(engine.pin(elements)?),
            Memory::Device => Self::Device(engine.upload(elements)?),
        })
    }

    pub fn output(engine: &Engine, memory: Memory, len: usize) -> Result<Self> {
        Ok(match memory {
            Memory::Ordinary => Self::Ordinary(vec![T::default(); len]),
            Memory::Pinned => Self::Pinned(engine.pinned(len)?),
            Memory::Device => Self::Device(engine.eval_on_device(index(len).cast())?),
        })
    }

    pub fn poison(&mut self, engine: &Engine) -> Result<()> {
        // All ones are NaN as a float.
        let poison = T::from_word(u64::MAX);
        match self {
            Self::Device(elements) => engine.update(elements, |_| poison)?,
            _ => self.on_host_mut().par_chunks_mut(BLOCK).for_each(|block| block.fill(poison)),
        }
        Ok(())
    }

    pub fn source(&self) -> Source<'_, T> {
        match self {
            Self::Device(elements) => elements.into(),
            _ => self.on_host().into(),
        }
    }

    pub fn input(&self) -> Expr<'_, T> {
        input(self.source())
    }

    pub fn len(&self) -> usize {
        if let Self::Device(elements) = self { elements.len() } else { self.on_host().len() }
    }

    /// Its elements in rows of `columns`.
    pub fn matrix(&self, columns: usize) -> Result<Tensor<'_>> {
        Tensor::from_slice(self.source(), [self.len() / columns, columns])
    }

    pub fn target(&mut self) -> Target<'_, T> {
        match self {
            Self::Device(elements) => elements.into(),
            _ => self.on_host_mut().into(),
        }
    }

    /// Frees the elements, and gives the empty vector that is left.
    pub fn freed(&mut self) -> &mut Vec<T> {
        *self = Self::Ordinary(Vec::new());
        let Self::Ordinary(elements) = self else { unreachable!("it has just been set") };
        elements
    }

    /// The elements, downloaded if need be.
    pub fn read(&self, engine: &Engine) -> Result<Cow<'_, [T]>> {
        Ok(match self {
            Self::Device(elements) => engine.download(elements)?.into(),
            _ => self.on_host().into(),
        })
    }

    pub fn on_host(&self) -> &[T] {
        match self {
            Self::Ordinary(elements) => elements,
            Self::Pinned(elements) => elements,
            Self::Device(_) => unreachable!("only ways on host memory ask"),
        }
    }

    pub fn on_host_mut(&mut self) -> &mut [T] {
        match self {
            Self::Ordinary(elements) => elements,
            Self::Pinned(elements) => elements,
            Self::Device(_) => unreachable!("only ways on host memory ask"),
        }
    }
}

impl<T: Element> Destination<'_, T> {
    pub fn store(self, engine: &Engine, values: Expr<T>) -> Result<()> {
        match self {
            Self::Existing(target) => engine.eval_into(target, values),
            Self::New(slot) => engine.eval_on_device(values).map(|made| *slot = Some(made)),
            Self::Fresh(slot) => engine.eval(values).map(|made| *slot = made),
        }
    }

    pub fn store_tensor(self, engine: &Engine, values: &Tensor) -> Result<()> {
        match self {
            Self::Existing(target) => engine.store(target, values),
            Self::New(slot) => engine.to_device(values).map(|made| *slot = Some(made)),
            Self::Fresh(slot) => engine.to_vec(values).map(|made| *slot = made),
        }
    }
}
