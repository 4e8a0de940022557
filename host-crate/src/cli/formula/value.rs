//! What a part of a formula comes to.

use std::rc::Rc;

use anyhow::{Context, Result};
use breakeven::tensor::{AnyNumber, Operand};
use breakeven::volume::Grid;
use breakeven::{Dtype, Engine, Tensor, with_dtype};

#[derive(Clone)]
pub struct Value<'a> {
    /// An array has one axis here, and its elements in the order of its grid.
    pub operand: Operand<'a>,
    /// `None` for a single value.
    pub layout: Option<Rc<Layout>>,
    /// Whether this is an `f64` where NumPy has an `f32`, as the mean of `f32` data is. It keeps
    /// its precision until it meets an array, so that `x - mean(x)` has the type of `x`.
    pub widened: bool,
}

pub struct Layout {
    pub grid: Grid,
    /// The name or function that the grid came from.
    pub origin: String,
}

impl<'a> Value<'a> {
    pub fn single(operand: impl Into<Operand<'a>>) -> Self {
        Self { operand: operand.into(), layout: None, widened: false }
    }

    pub fn array(elements: Tensor<'a>, grid: Grid, origin: &str) -> Result<Self> {
        if grid.shape().is_empty() {
            return Ok(Self::single(elements.reshape([]).checked()?));
        }
        let layout = Some(Rc::new(Layout { grid, origin: origin.to_owned() }));
        Ok(Self { layout, ..Self::single(elements.checked()?) })
    }

    /// A plain number has 64 bits.
    pub fn tensor(&self) -> Tensor<'a> {
        self.operand.clone().into()
    }

    /// The value in the type that NumPy has for it.
    pub fn narrowed(&self) -> Operand<'a> {
        if self.widened { self.tensor().cast(Dtype::F32).into() } else { self.operand.clone() }
    }

    /// The same value, computed now unless it is an array.
    pub fn known(&self, engine: &Engine) -> Result<Self> {
        let (Operand::Tensor(tensor), None) = (&self.operand, &self.layout) else {
            return Ok(self.clone());
        };
        let constant = with_dtype!(tensor.dtype()?, T => Tensor::scalar(engine.item::<T>(tensor)?));
        Ok(Self { operand: constant.into(), ..self.clone() })
    }

    /// `None` for an array.
    pub fn number(&self, engine: &Engine) -> Result<Option<AnyNumber>> {
        Ok(self.known(engine)?.operand.constant())
    }

    /// A whole number from 0 up, which may be written `1e6`.
    pub fn count(&self, engine: &Engine) -> Result<Option<u64>> {
        Ok(self.number(engine)?.and_then(|number| match number {
            AnyNumber::Integer(whole) => whole.try_into().ok(),
            AnyNumber::Float(real) => {
                (real as i128).try_into().ok().filter(|_| real.fract() == 0.0)
            }
        }))
    }
}

/// The layout of a result that is computed element by element. `None` if no operand is an array.
pub fn shared_layout(operands: &[Value]) -> Result<Option<Rc<Layout>>> {
    let mut layouts = operands.iter().filter_map(|operand| operand.layout.as_ref());
    let Some(mut shared) = layouts.next() else { return Ok(None) };
    for other in layouts {
        let grid = (shared.grid.shared_with(&other.grid))
            .with_context(|| format!("`{}` and `{}` cannot meet", shared.origin, other.origin))?;
        if grid != shared.grid {
            shared = other;
        }
    }
    Ok(Some(shared.clone()))
}
