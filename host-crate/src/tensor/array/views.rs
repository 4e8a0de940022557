//! Other ways to look at an array's elements, and single ones of them.

use super::base::stored;
use super::lazy::Reading;
use super::{NdArray, Runner, Scalar, slowly};
use crate::graph::{AnyExpr, Handle, Length};
use crate::memory::window::Strided;
use crate::tensor::indexing::{Picked, place_along};
use crate::tensor::layout::Dims;
use crate::tensor::{Index, Layout, Shape, Tensor};
use crate::{Error, Result};

thread_local! {
    /// Stands for the elements of any base, while a tensor's methods work out a layout.
    static ANY_BASE: Handle<'static> = Handle::new(AnyExpr::index(Length::Known(isize::MAX as usize)));
}

impl NdArray {
    /// NumPy's `x[...]` with no tensor among the entries.
    #[inline]
    pub fn view(&self, runner: &impl Runner, entries: &[Index<'static>]) -> Result<Self> {
        let (layout, mut view) = (self.layout(runner)?, self.seen_as(Layout::default()));
        if view.layout.as_mut().and_then(|view| slice(layout, entries, view)).is_some() {
            return Ok(view);
        }
        match Picked::new(layout, entries)? {
            picked if picked.arrays.is_empty() => Ok(self.seen_as(picked.layout)),
            _ => Err(Error::Invalid(
                "a view has no array among its indices; `pick` takes those".into(),
            )),
        }
    }

    /// A view with the axes reversed.
    #[inline]
    pub fn t(&self, runner: &impl Runner) -> Result<Self> {
        let layout = self.layout(runner)?;
        Ok(self.seen_as(Layout::strided(layout.offset(), layout.axes().rev())))
    }

    /// A view with two axes exchanged.
    #[inline]
    pub fn swapaxes(&self, runner: &impl Runner, axes: [i64; 2]) -> Result<Self> {
        let (layout, mut order) = (self.layout(runner)?, (0..self.ndim()).collect::<Dims>());
        order.swap(place_along(axes[0], self.ndim())?, place_along(axes[1], self.ndim())?);
        Ok(self.seen_as(layout.permuted(&order)))
    }

    /// A view of the same elements in row-major order in another shape, unless strides cannot describe that.
    #[inline]
    pub fn reshape(&self, runner: &impl Runner, shape: &[usize]) -> Result<Option<Self>> {
        let layout = self.layout(runner)?;
        if Layout::checked_len(shape)? != layout.len() {
            return Err(Error::Invalid(format!("{:?} cannot become {shape:?}", layout.shape())));
        }
        Ok(layout.reshaped(shape).map(|layout| self.seen_as(layout)))
    }

    /// Whether its elements lie side by side in row-major order.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.layout.as_ref().is_none_or(Layout::is_contiguous)
    }

    /// The view that `change` makes with a [`Tensor`]'s methods, unless strides cannot describe that, as
    /// with some reshapes. One that repeats elements may not be written.
    ///
    /// ```
    /// # use breakeven::{Engine, Tensor, tensor::NdArray};
    /// let (engine, x) = (Engine::new(), NdArray::try_from(Tensor::full([2, 3], 0.0))?);
    /// let transposed = x.view_with(&engine, Tensor::t)?.unwrap();
    /// assert!(transposed.is_view_of(&x));
    /// assert!(transposed.view_with(&engine, Tensor::ravel)?.is_none());
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    pub fn view_with(
        &self,
        runner: &impl Runner,
        change: impl FnOnce(&Tensor<'static>) -> Tensor<'static>,
    ) -> Result<Option<Self>> {
        let whole = Tensor::of_handle(
            ANY_BASE.with(Handle::clone),
            Shape::Known(self.layout(runner)?.clone()),
        );
        let view = change(&whole).checked()?;
        let Some(Shape::Known(layout)) = view.is_view_of(&whole).then_some(view.0?.shape) else {
            return Ok(None);
        };
        let is_writable = self.is_writable && !layout.is_broadcast();
        Ok(Some(Self { is_writable, ..self.seen_as(layout) }))
    }

    /// The element at an index along each axis. A negative one counts from the end.
    #[inline]
    pub fn get(&self, runner: &impl Runner, index: &[i64]) -> Result<Scalar> {
        let offset = self.offset_of(runner, index)?;
        if let Some(mut state) = self.base.state.try_lock().filter(|_| !self.is_on_gpu())
            && let Some(window) =
                state.rest().and_then(|memory| memory.window(Strided::element(offset)))
        {
            return Ok(Scalar::from_bits(self.dtype(), window.word()));
        }
        slowly(runner, self.is_on_gpu(), |engine| {
            let mut reading = Reading::new(engine);
            let element = reading.tensor(&self.seen_as(Layout::strided(offset, [])))?.laid()?;
            let word = match element.elements.get().len() {
                Length::Single => {
                    engine.executor.keep(&[element.elements.get()], false)?;
                    element.elements.get().as_word().expect("it has been evaluated")
                }
                len => {
                    let buffer = stored(engine, &element.elements, len.most(), false)?;
                    engine.executor.word_at(&buffer, element.layout.offset() as usize)?
                }
            };
            drop(element);
            reading.end().map(|()| Scalar::from_bits(self.dtype(), word))
        })
    }

    /// Where an element lies in the base.
    #[inline]
    pub(super) fn offset_of(&self, runner: &impl Runner, index: &[i64]) -> Result<isize> {
        let layout = self.layout(runner)?;
        if index.len() != layout.shape().len() {
            return Err(Error::Invalid(format!(
                "{} axes are indexed, of {}",
                index.len(),
                self.ndim()
            )));
        }
        layout.axes().zip(index).try_fold(layout.offset(), |offset, ((len, stride), &place)| {
            Ok(offset + place_along(place, len)? as isize * stride)
        })
    }
}

/// Gives the empty `view` what `entries` pick of a layout, if they are of the usual kinds and none is wrong.
#[inline]
fn slice(layout: &Layout, entries: &[Index<'_>], view: &mut Layout) -> Option<()> {
    let mut axes = layout.axes();
    view.shift(layout.offset());
    for entry in entries {
        match *entry {
            Index::NewAxis => view.push(1, 0),
            Index::Ellipsis if entries.len() == 1 => {}
            Index::At(place) => {
                let (len, stride) = axes.next()?;
                view.shift(place_along(place, len).ok()? as isize * stride);
            }
            Index::Slice(slice) if slice.step != 0 => {
                let (len, stride) = axes.next()?;
                let (start, len) = slice.places(len);
                view.shift(if len > 0 { start as isize * stride } else { 0 });
                view.push(len, if len > 1 { stride * slice.step as isize } else { stride });
            }
            _ => return None,
        }
    }
    axes.for_each(|(len, stride)| view.push(len, stride));
    Some(())
}
