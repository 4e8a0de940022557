//! The commonest lazy step, taken with nothing but its node: a function of whole arrays that lie alike.
//!
//! A loop builds thousands of these while the GPU waits for its first kernel.

use smallvec::SmallVec;

use super::base::Base;
use super::{Argument, NdArray, Sharing};
use crate::graph::{AnyExpr, Handle, Length};
use crate::tensor::operand::Term;
use crate::tensor::{Layout, MOST_BACKLOG, Ufunc};

impl NdArray {
    /// `None` unless the arrays are values, one of them is large and has the result's layout, and nothing is
    /// wrong or due to be evaluated. Any other is whole too, and is laid out alike or is small.
    pub(super) fn chain(function: Ufunc, operands: &[Argument<'_>]) -> Option<Self> {
        let first = operands.iter().filter_map(Argument::array).find(|first| !first.is_small())?;
        let (layout, mut on_gpu) = (first.layout.as_ref()?, false);
        let (len, mut terms) = (layout.len(), SmallVec::<[Term<'static>; 3]>::new());
        let packed = Some(layout.packed()).filter(|packed| packed == layout)?;
        for operand in operands {
            terms.push(match *operand {
                Argument::Array(array) => {
                    let (own, mut state) = (array.layout.as_ref()?, array.base.state.try_lock()?);
                    let is_whole = state.len == own.len() && state.sharing() != Sharing::Volatile;
                    let value = state.value.as_ref().filter(|_| is_whole)?.get();
                    state.note_use(own.len());
                    on_gpu |= array.is_on_gpu();
                    Term::Typed(
                        if own == layout {
                            value
                        } else {
                            spread(value, own, layout).filter(|_| array.is_small())?
                        },
                        None,
                    )
                }
                Argument::Scalar(scalar) => {
                    Term::Typed(AnyExpr::word(scalar.bits(), scalar.dtype()), Some(scalar.number()))
                }
                Argument::Number(number) => Term::Number(number),
            });
        }
        let value = function.apply(&terms).ok().filter(|value| value.backlog() <= MOST_BACKLOG)?;
        (value.len() == Length::Known(len))
            .then(|| Self::new(Base::of_value(Handle::new(value), len, on_gpu), Some(packed)))
    }
}

/// Several elements that lie as `own` says, repeated to fill a larger layout in row-major order.
fn spread(elements: AnyExpr<'static>, own: &Layout, layout: &Layout) -> Option<AnyExpr<'static>> {
    let is_plain = elements.len() != Length::Single && own.len() > 1 && own.len() < layout.len();
    let is_row_major = layout.strides().is_sorted_by(|slower, faster| slower >= faster);
    own.broadcast_to(layout.shape())
        .filter(|_| is_plain && is_row_major)
        .map(|own| elements.view(own.mapping()))
}
