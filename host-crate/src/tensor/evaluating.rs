//! What an engine does with tensors.

use super::{Shape, Tensor};
use crate::exec::Destination;
use crate::graph::AnyExpr;
use crate::memory::{Array, DeviceVec, Target};
use crate::plan::Plan;
use crate::{Element, Engine, Error, Result};

/// Whole programs. Each of these plans all the stages behind its tensors together.
///
/// They fail if a tensor holds an error, if its data is bad for an operation, as an index out of
/// range is, if memory is short, or if the GPU is needed and fails.
impl Engine {
    /// Computes tensors, and leaves each where the plan puts it, for later programs to start from.
    /// Of a view it computes the whole array that is looked at.
    /// Work on the GPU may still be queued, and then its bad data is an error of whatever reads it.
    pub fn evaluate(&self, tensors: &[&Tensor<'_>]) -> Result<()> {
        let roots = tensors.iter().map(|tensor| Ok(tensor.valid()?.elements.get()));
        self.executor
            .keep(&roots.collect::<Result<Vec<_>>>()?, false)
            .inspect(|()| self.calibrate(0))
    }

    /// The elements in row-major order, in ordinary memory. `T` has to be their type.
    pub fn to_vec<T: Element>(&self, tensor: &Tensor<'_>) -> Result<Vec<T>> {
        self.executor.vec_of(self.deliver::<T>(tensor, Destination::Host)?)
    }

    /// The same in the GPU's memory.
    pub fn to_device<T: Element>(&self, tensor: &Tensor<'_>) -> Result<DeviceVec<T>> {
        self.executor.device_vec_of(self.deliver::<T>(tensor, Destination::Device)?)
    }

    /// Writes the elements in row-major order to an array of their number, wherever it lies.
    pub fn store<'a, T: Element>(
        &self,
        target: impl Into<Target<'a, T>>,
        tensor: &Tensor<'a>,
    ) -> Result<()> {
        self.deliver::<T>(tensor, Destination::Existing(target.into().array)).map(drop)
    }

    /// The only element of a tensor. It is remembered, so asking again costs nothing.
    pub fn item<T: Element>(&self, tensor: &Tensor<'_>) -> Result<T> {
        let valid = tensor.valid()?;
        if valid.shape.known().is_ok_and(|layout| layout.len() != 1) {
            return Err(Error::Invalid(format!(
                "an item needs one element, not the shape {}",
                valid.shape
            )));
        }
        tensor.check_type::<T>()?;
        // One element of a larger array is computed alone.
        if valid.shape == Shape::Counted || valid.elements.get().len().most() == 1 {
            self.evaluate(&[tensor])?;
        }
        let elements = valid.elements.get().as_word().map(|word| Ok(vec![T::from_word(word)]));
        match elements.unwrap_or_else(|| self.to_vec(tensor))?[..] {
            [element] => Ok(element),
            ref others => {
                Err(Error::Invalid(format!("an item needs one element, not {}", others.len())))
            }
        }
    }

    /// The length of each axis. If that depends on the data, the tensor is evaluated.
    pub fn shape(&self, tensor: &Tensor<'_>) -> Result<Vec<usize>> {
        if let Ok(layout) = tensor.valid()?.shape.known() {
            return Ok(layout.shape().to_vec());
        }
        self.evaluate(&[tensor])?;
        Ok(vec![self.item::<i64>(&tensor.size())? as usize])
    }

    /// Predicts how tensors would be computed and brought to the host, without running anything. For
    /// 2^24 elements or more it first measures the machine, if that has not been done.
    pub fn plan(&self, tensors: &[&Tensor<'_>]) -> Result<Plan> {
        let roots = tensors.iter().map(|tensor| in_order(tensor)).collect::<Result<Vec<_>>>()?;
        let stages = self.executor.plan(&roots)?.stages;
        self.calibrate(stages.iter().map(|stage| stage.len).max().unwrap_or(0));
        self.executor.plan(&roots)
    }

    fn deliver<'a, T: Element>(
        &self,
        tensor: &Tensor<'a>,
        destination: Destination<'a>,
    ) -> Result<Array<'a>> {
        tensor.check_type::<T>()?;
        let mut arrays = self.executor.deliver(&[in_order(tensor)?], [destination])?;
        self.calibrate(0);
        Ok(arrays.swap_remove(0))
    }
}

fn in_order<'a>(tensor: &Tensor<'a>) -> Result<AnyExpr<'a>> {
    let valid = tensor.valid()?;
    Ok(if tensor.ndim() == 0 { valid.arranged(&valid.shape) } else { valid.row_major() })
}

impl Tensor<'_> {
    pub(super) fn check_type<T: Element>(&self) -> Result<()> {
        match self.dtype()? {
            dtype if dtype == T::DTYPE => Ok(()),
            dtype => Err(Error::Invalid(format!(
                "the tensor holds {dtype}, not {}; `cast` converts it",
                T::NAME
            ))),
        }
    }
}
