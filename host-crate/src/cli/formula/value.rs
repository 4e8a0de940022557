//! What a part of a formula comes to.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use breakeven::volume::{AnyNumber, Grid};
use breakeven::{AnyExpr, Dtype, Element, Engine, Op, Placement, index, with_dtype};

use super::elementwise::common_type;
use super::promotion::integer_range;

#[derive(Clone)]
pub enum Value<'a> {
    /// A number as it was typed, which takes its type from what it meets.
    Number(AnyNumber),
    Scalar(Scalar),
    /// Not yet computed.
    Array(AnyExpr<'a>, Rc<Layout>),
}

/// One element of a type known at run time.
#[derive(Clone, Copy)]
pub struct Scalar {
    pub dtype: Dtype,
    pub word: u64,
    /// Whether this is an `f64` where NumPy has an `f32`, as the mean of `f32` data is. It keeps
    /// its precision until it meets an array, so that `x - mean(x)` has the type of `x`.
    pub widened: bool,
}

pub struct Layout {
    pub grid: Grid,
    /// The name or function that the grid came from.
    pub origin: String,
}

impl Scalar {
    pub fn new<T: Element>(element: T) -> Self {
        Self { dtype: T::DTYPE, word: element.to_word(), widened: false }
    }

    /// A statistic of `data`, which NumPy would give as an `f32` if the data is.
    pub fn statistic<T: Element>(element: T, data: Dtype) -> Self {
        Self { widened: (data, T::DTYPE) == (Dtype::F32, Dtype::F64), ..Self::new(element) }
    }

    /// Computes an expression that has one value, so that no pass repeats it for every element.
    pub fn of(expr: AnyExpr) -> Result<Self> {
        let (engine, expr) = (Engine::new().on(Placement::Cpu), one_element(expr)?);
        with_dtype!(expr.dtype(), T => Ok(Self::new(engine.eval(expr.typed::<T>()?)?[0])))
    }

    fn expr(self) -> AnyExpr<'static> {
        with_dtype!(self.dtype, T => AnyExpr::scalar(T::from_word(self.word)))
    }
}

/// Gives an expression of scalars a length.
fn one_element(expr: AnyExpr) -> Result<AnyExpr> {
    let mask = AnyExpr::from(index(1)).cast(Dtype::Bool);
    Ok(AnyExpr::apply(Op::Select, &[mask, expr.clone(), expr])?)
}

impl<'a> Value<'a> {
    pub fn array(expr: AnyExpr<'a>, grid: Grid, origin: &str) -> Result<Self> {
        if grid.shape().is_empty() {
            return Scalar::of(expr).map(Self::Scalar);
        }
        Ok(Self::Array(expr, Rc::new(Layout { grid, origin: origin.to_owned() })))
    }

    /// `None` for a plain number.
    pub fn dtype(&self) -> Option<Dtype> {
        match self {
            Self::Number(_) => None,
            Self::Scalar(scalar) => Some(scalar.dtype),
            Self::Array(expr, _) => Some(expr.dtype()),
        }
    }

    pub fn layout(&self) -> Option<&Rc<Layout>> {
        if let Self::Array(_, layout) = self { Some(layout) } else { None }
    }

    /// The value as `dtype`. A typed value wraps, but a whole number that does not fit is refused.
    pub fn to(&self, dtype: Dtype) -> Result<AnyExpr<'a>> {
        let expr = match *self {
            Self::Number(AnyNumber::Integer(whole)) => match integer_range(dtype) {
                Some(range) => {
                    ensure!(
                        range.contains(&whole),
                        "{whole} does not fit in {dtype}; cast the other operand to a wider type, \
                         or write {whole}.0"
                    );
                    return Ok(Scalar { dtype, word: whole as u64, widened: false }.expr());
                }
                None => AnyExpr::scalar(whole as f64),
            },
            Self::Number(AnyNumber::Float(real)) => AnyExpr::scalar(real),
            Self::Scalar(scalar) => scalar.expr(),
            Self::Array(ref expr, _) => return Ok(expr.cast(dtype)),
        };
        if expr.dtype() == dtype { Ok(expr) } else { Ok(Scalar::of(expr.cast(dtype))?.expr()) }
    }

    /// The value in its own type, which for a plain number has 64 bits.
    pub fn expr(&self) -> Result<AnyExpr<'a>> {
        self.to(common_type(std::slice::from_ref(self)))
    }

    /// The elements and their number. Anything but an array has one.
    pub fn elements(&self) -> Result<(AnyExpr<'a>, usize)> {
        match self {
            Self::Array(expr, layout) => Ok((expr.clone(), layout.grid.len())),
            _ => Ok((one_element(self.expr()?)?, 1)),
        }
    }

    /// The value in the type that NumPy has for it.
    pub fn narrowed(&self) -> Self {
        match *self {
            Self::Scalar(Scalar { word, widened: true, .. }) => {
                Self::Scalar(Scalar::new(f64::from_word(word) as f32))
            }
            _ => self.clone(),
        }
    }

    /// `None` for an array.
    pub fn number(&self) -> Option<AnyNumber> {
        match *self {
            Self::Number(number) => Some(number),
            Self::Scalar(Scalar { dtype, word, .. }) => {
                Some(with_dtype!(dtype, T => T::from_word(word).into()))
            }
            Self::Array(..) => None,
        }
    }

    /// `None` for an array.
    pub fn as_f64(&self) -> Option<f64> {
        self.number().map(AnyNumber::to_f64)
    }

    /// A whole number from 0 up, which may be written `1e6`.
    pub fn as_u64(&self) -> Option<u64> {
        match self.number()? {
            AnyNumber::Integer(whole) => whole.try_into().ok(),
            AnyNumber::Float(real) => {
                (real as i128).try_into().ok().filter(|_| real.fract() == 0.0)
            }
        }
    }
}

/// The layout of a result that is computed element by element. `None` if no operand is an array.
pub fn shared_layout(operands: &[Value]) -> Result<Option<Rc<Layout>>> {
    let mut layouts = operands.iter().filter_map(Value::layout);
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
