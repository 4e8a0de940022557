//! A tensor whose shape is known, and the reading of its elements in another order.

use super::{Layout, Shape, Tensor, Valid};
use crate::graph::{AnyExpr, Handle, Length, Peek};
use crate::program::Mapping;
use crate::{Engine, Placement, Result};

#[derive(Clone)]
pub(super) struct Laid<'a> {
    /// An array, or a single value that stands for every element.
    pub elements: Handle<'a>,
    pub layout: Layout,
}

impl<'a> Tensor<'a> {
    /// Its elements and their layout. If its length depends on the data, the thread's engine finds that.
    pub(super) fn laid(&self) -> Result<Laid<'a>> {
        let Valid { elements, shape, .. } = self.valid()?;
        if let Shape::Known(layout) = shape {
            return Ok(Laid { elements: elements.clone(), layout: layout.clone() });
        }
        let len = Engine::current().shape(self)?[0];
        Ok(Laid {
            elements: Handle::new(elements.get().view(Mapping::run(0, len))),
            layout: Layout::row_major(&[len]),
        })
    }

    /// Elements that lie as `layout` says.
    pub(super) fn laid_out(elements: AnyExpr<'a>, layout: Layout) -> Self {
        Self::new(elements, Shape::Known(layout))
    }
}

impl<'a> Laid<'a> {
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    pub fn axes(&self) -> usize {
        self.shape().len()
    }

    /// Another view of the same elements.
    pub fn seen_as(&self, layout: Layout) -> Tensor<'a> {
        Tensor::of_handle(self.elements.clone(), Shape::Known(layout))
    }

    pub fn tensor(&self) -> Tensor<'a> {
        self.seen_as(self.layout.clone())
    }

    /// `len` elements of an axis from `start` on, which exist.
    pub fn part(&self, axis: usize, start: usize, len: usize) -> Tensor<'a> {
        self.seen_as(self.layout.clone().sliced(axis, start, len, 1))
    }

    /// Its elements as an array, with the axes in this order.
    pub fn array(&self, order: &[usize]) -> AnyExpr<'a> {
        array_of(self.elements.get(), &self.layout.permuted(order))
    }

    /// The same values in an array of their own, with no gaps.
    pub fn packed(&self) -> Self {
        Self {
            elements: Handle::new(self.array(&self.layout.order())),
            layout: self.layout.packed(),
        }
    }
}

/// Has the engine of the thread's scope queue some work. Should that fail, it does so again when it is needed.
fn start(elements: &AnyExpr<'_>) {
    if let Some(Engine { executor }) =
        Engine::in_scope().filter(|engine| engine.placement() != Placement::Cpu)
        && elements.len().most() * elements.dtype().size() <= executor.most_stored_bytes()
    {
        let _ = executor.keep(std::slice::from_ref(elements), false);
    }
}

/// Elements in the row-major order of a layout.
fn array_of<'a>(elements: AnyExpr<'a>, layout: &Layout) -> AnyExpr<'a> {
    if elements.len() == Length::Single {
        elements.fill(layout.len())
    } else {
        elements.view(layout.mapping())
    }
}

impl<'a> Valid<'a> {
    /// Its elements as an array in row-major order.
    pub(super) fn row_major(&self) -> AnyExpr<'a> {
        match &self.shape {
            Shape::Known(layout) => array_of(self.elements.get(), layout),
            Shape::Counted => self.elements.get(),
        }
    }

    /// Notes that an operation in this shape is about to read it, and starts its work if that is now due. All
    /// operands do so before any is read, so that none keeps the nodes behind a value alive.
    pub(super) fn announce(&self, shape: &Shape) {
        let (Shape::Known(own), Shape::Known(wanted)) = (&self.shape, shape) else { return };
        let elements = self.elements.get();
        let is_whole = own == wanted && elements.len() == Length::Known(own.len());
        if own.len() > 1 && !is_whole && elements.is_due_after_view(own.len()) {
            start(&elements);
        }
    }

    /// Its elements as they lie in a shape that it broadcasts to, and that has no gaps. One element
    /// that meets several becomes a single value.
    pub(super) fn arranged(&self, shape: &Shape) -> AnyExpr<'a> {
        let elements = self.elements.get();
        let Shape::Known(own) = &self.shape else { return elements };
        match shape {
            // A counted length has to be checked against this one.
            Shape::Counted if own.len() != 1 => array_of(elements, own),
            _ if elements.len() == Length::Single => elements,
            Shape::Known(wanted)
                if own == wanted && own.len() > 1 && elements.len() == Length::Known(own.len()) =>
            {
                elements
            }
            Shape::Known(wanted)
                if own.len() != 1 || wanted.len() == 1 && !own.shape().is_empty() =>
            {
                let own = own.broadcast_to(wanted.shape()).expect("the shapes broadcast");
                array_of(elements, &own.permuted(&wanted.order()))
            }
            _ => array_of(elements, own).peek(Peek::Element),
        }
    }
}
