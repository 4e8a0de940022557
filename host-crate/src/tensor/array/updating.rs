//! `x += y` and its like on memory at rest, which is quicker than making new elements.

use super::{Argument, CACHED_BYTES, NdArray, Runner, is_eager};
use crate::Op;
use crate::cpu::direct::Update;
use crate::memory::window::Window;
use crate::tensor::{AnyNumber, Ufunc};

impl NdArray {
    /// Replaces its elements by a sum, difference, product or quotient of them and `other`, and tells whether
    /// it has. It does so only if both are at rest and of one type, and nothing lazy still reads it. Otherwise
    /// [`apply`](Self::apply) and [`assign`](Self::assign) have to.
    ///
    /// ```
    /// # use breakeven::{Engine, Op, tensor::{NdArray, Ufunc}};
    /// let engine = Engine::new();
    /// let x = NdArray::arange_now(&engine, 0, 5, 1).unwrap();
    /// assert!(x.update_now(&engine, Ufunc::Plain(Op::Mul), 3.into()));
    /// assert_eq!(x.get(&engine, &[4])?.number(), 12.into());
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    pub fn update_now(&self, runner: &impl Runner, function: Ufunc, other: Argument<'_>) -> bool {
        let update = match function {
            Ufunc::Plain(op) => Update::find(op, self.dtype()),
            Ufunc::Divide => Update::find(Op::Div, self.dtype()),
            _ => None,
        };
        let (Some(update), Some(layout)) = (update, self.known_layout()) else { return false };
        let run = || self.update_at_rest(update, other).is_some();
        self.is_writable
            && (layout.is_contiguous() || !layout.may_repeat())
            && !self.is_on_gpu()
            && is_eager(runner)
            && match layout.len().saturating_mul(self.dtype().size()) {
                0 => false,
                1..=CACHED_BYTES => run(),
                _ => !runner.is_watching() && runner.run(|_| run()),
            }
    }

    fn update_at_rest(&self, update: Update, other: Argument<'_>) -> Option<()> {
        let (layout, dtype) = (self.known_layout()?, self.dtype());
        let word = match other {
            Argument::Number(number)
                if dtype.is_float() || matches!(number, AnyNumber::Integer(_)) =>
            {
                number.bits_as(dtype).ok()?
            }
            Argument::Scalar(scalar) if scalar.dtype() == dtype => scalar.bits(),
            Argument::Array(array) if array.dtype() == dtype && !array.is_on_gpu() => 0,
            _ => return None,
        };
        // Two views of one base cannot both have its lock.
        let mut own = self.base.state.try_lock()?;
        let mut its =
            other.array().map_or(Some(None), |array| array.base.state.try_lock().map(Some))?;
        let operand = match other.array().zip(its.as_mut()) {
            Some((array, state)) => {
                let its_layout = array.known_layout()?;
                its_layout.broadcast_to(layout.shape())?;
                state.rest()?.window(its_layout.place())?
            }
            None => Window::of_word(&word, dtype),
        };
        let mut target = own.for_writing()?.window_mut(layout.place())?;
        (!target.overlaps(&operand)).then(|| update.run(&mut target, &operand))
    }
}
