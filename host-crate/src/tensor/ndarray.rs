//! To and from the arrays of the `ndarray` crate.

use ndarray::{
    Array, ArrayD, ArrayView, ArrayViewD, ArrayViewMut, Axis, Dimension, IxDyn, ShapeBuilder,
};

use super::{Layout, Tensor};
use crate::exec::Destination;
use crate::memory::HostSlice;
use crate::{Element, Engine, Error, Result, batch};

/// Borrows the view's elements, in any order of axes and with any direction or broadcast.
///
/// Other memory may lie in a view's gaps, and is never read. So a view with gaps is borrowed row by row
/// if its rows are contiguous, and is copied if they are not.
impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for Tensor<'a> {
    fn from(view: ArrayView<'a, T, D>) -> Self {
        let (shape, mut view) = (view.shape().to_vec(), view.into_dyn());
        for axis in (0..view.ndim()).map(Axis) {
            if view.stride_of(axis) == 0 && view.len_of(axis) > 1 {
                view.collapse_axis(axis, 0);
            }
        }
        let layout =
            Layout::strided(0, view.shape().iter().copied().zip(view.strides().iter().copied()));
        let own = Self::attempt(|| match view.to_slice_memory_order() {
            Some(elements) => {
                let before = layout
                    .axes()
                    .map(|(len, stride)| len.saturating_sub(1) as isize * stride.min(0));
                Ok(Self::from_slice(elements, [elements.len()])?
                    .laid()?
                    .seen_as(Layout::strided(-before.sum::<isize>(), layout.axes())))
            }
            None if layout.strides().last() == Some(&1) && layout.shape().last() > Some(&16) => {
                let mut rows = Vec::new();
                collect_rows(view, &mut rows);
                Self::from_slice(batch(rows), layout.shape())
            }
            None => Self::from_vec(view.iter().copied().collect(), layout.shape()),
        });
        if layout.shape() == shape { own } else { own.broadcast_to(shape) }
    }
}

fn collect_rows<'a, T>(view: ArrayViewD<'a, T>, rows: &mut Vec<&'a [T]>) {
    match view.to_slice() {
        Some(row) => rows.push(row),
        None => view.into_outer_iter().for_each(|part| collect_rows(part, rows)),
    }
}

/// Takes the array's memory over.
impl<T: Element, D: Dimension> From<Array<T, D>> for Tensor<'_> {
    fn from(array: Array<T, D>) -> Self {
        let axes: Vec<_> =
            array.shape().iter().copied().zip(array.strides().iter().copied()).collect();
        let (elements, first) = array.into_raw_vec_and_offset();
        let (len, layout) = (elements.len(), Layout::strided(first.unwrap_or(0) as isize, axes));
        Self::attempt(|| {
            Layout::checked(layout.shape())
                .and(Self::from_vec(elements, [len])?.laid())
                .map(|laid| laid.seen_as(layout))
        })
    }
}

/// A tensor's elements on the host, which it shares with the tensor.
#[derive(Debug)]
pub struct OnHost<'a, T> {
    elements: HostSlice<'a, T>,
    layout: Layout,
}

impl<T: Element> OnHost<'_, T> {
    /// The elements where they lie, with the tensor's shape and strides.
    pub fn view(&self) -> ArrayViewD<'_, T> {
        let layout = &self.layout;
        let strides: Vec<_> = layout
            .strides()
            .iter()
            .map(|&stride| if layout.len() == 0 { 0 } else { stride as usize })
            .collect();
        let shape = IxDyn(layout.shape()).strides(IxDyn(&strides));
        ArrayView::from_shape(shape, &self.elements[layout.mapping().reach()])
            .expect("a layout lies within its array")
    }
}

/// With the feature `ndarray`.
impl Engine {
    /// A tensor's elements in a new array, which they are computed straight into.
    pub fn to_ndarray<T: Element>(&self, tensor: &Tensor<'_>) -> Result<ArrayD<T>> {
        let shape = self.shape(tensor)?;
        Ok(ArrayD::from_shape_vec(shape, self.to_vec(tensor)?).expect("a tensor fills its shape"))
    }

    /// Evaluates a tensor, and lends out its elements. Those that are on the host are not copied.
    pub fn on_host<'a, T: Element>(&self, tensor: &Tensor<'a>) -> Result<OnHost<'a, T>> {
        tensor.check_type::<T>()?;
        self.evaluate(&[tensor])?;
        let laid = self.scope(|_| tensor.laid())?;
        let array =
            self.executor.deliver(&[laid.elements.get()], [Destination::Host])?.swap_remove(0);
        let layout = match array.len {
            1 => Layout::strided(0, laid.layout.axes().map(|(len, _)| (len, 0))),
            _ => laid.layout,
        };
        let elements = HostSlice::new(array)
            .or_else(|batch| self.executor.vec_of(batch).map(HostSlice::from_vec))?;
        Ok(OnHost { elements, layout })
    }

    /// Writes a tensor to a view of its shape: straight into it, unless that has gaps.
    pub fn store_in_view<T: Element, D: Dimension>(
        &self,
        view: ArrayViewMut<'_, T, D>,
        tensor: &Tensor<'_>,
    ) -> Result<()> {
        let (mut view, shape) = (view.into_dyn(), self.shape(tensor)?);
        if view.shape() != shape {
            return Err(Error::Invalid(format!(
                "a tensor of {shape:?} does not fill a view of {:?}",
                view.shape()
            )));
        }
        let layout = Layout::strided(0, shape.iter().copied().zip(view.strides().iter().copied()));
        let backwards: Vec<_> =
            (0..shape.len()).filter(|&axis| layout.strides()[axis] < 0).collect();
        match view.as_slice_memory_order_mut() {
            Some(elements) => self.store(
                elements,
                &self.scope(|_| tensor.flip(&backwards[..]).transpose(&layout.order()[..])),
            ),
            None => self.to_ndarray(tensor).map(|elements| view.assign(&elements)),
        }
    }
}
