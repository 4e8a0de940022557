//! Three slices of a volume, with a mask over them.

use std::array::from_fn;

use super::{Array, Grid, Order, Threshold};
use crate::picture::Picture;
use crate::vector::unit;
use crate::{Dtype, Engine, Error, Placement, Result};

/// Pixels along each side of a slice's square.
const SIDE: usize = 400;
const MARGIN: usize = 8;
const BACKGROUND: [u8; 3] = [24, 26, 32];
const MASK_COLOUR: [f64; 3] = [255.0, 110.0, 0.0];
const MASK_OPACITY: f64 = 0.6;

/// An axis of the array, as it is drawn.
#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    stride: usize,
    spacing: f64,
    /// Whether indices fall from left to right, or from top to bottom.
    reversed: bool,
}

impl Axis {
    fn millimetres(self) -> f64 {
        self.len as f64 * self.spacing
    }

    /// The index that is drawn at `pixel` of a square.
    fn index_at(self, pixel: usize, millimetres_per_pixel: f64) -> Option<usize> {
        let from_middle = (pixel as f64 + 0.5 - SIDE as f64 / 2.0) * millimetres_per_pixel;
        let steps = if self.reversed { -from_middle } else { from_middle } / self.spacing;
        let index = self.len as f64 / 2.0 + steps;
        (0.0..self.len as f64).contains(&index).then_some(index as usize)
    }
}

struct Slice {
    across: Axis,
    down: Axis,
    values: Vec<f64>,
    mask: Vec<bool>,
}

impl Threshold {
    /// Draws the middle slice across each axis, to scale, with the values in this range in orange.
    ///
    /// A volume with an anatomical geometry is shown as axial, coronal and sagittal, the way that
    /// radiologists see it. An image with two axes is its own one slice.
    ///
    /// # Errors
    /// If the array is not one image or volume.
    pub fn preview(self, array: &Array) -> Result<Picture> {
        array.preview(array, self)
    }
}

impl Array {
    /// As [`Threshold::preview`], with the voxels in orange at which another array on the same grid is in the range.
    ///
    /// # Errors
    /// If this is not one image or volume, or the other's grid differs.
    pub fn preview(&self, mask: &Self, threshold: Threshold) -> Result<Picture> {
        self.grid().shared_with(mask.grid())?;
        let (array, mask) = (self, &mask.in_order(self.grid().order())?);
        let (grid, shape) = (array.grid(), array.grid().shape());
        if shape.len() < 2 || grid.frames() != 1 || grid.is_empty() {
            return Err(Error::Invalid(format!(
                "a preview needs an image or one frame of a volume, not the shape {shape:?}"
            )));
        }
        let [x, y, z] = axes(grid);
        let views: &[_] =
            if shape.len() == 2 { &[[x, y, z]] } else { &[[x, y, z], [x, z, y], [y, z, x]] };
        let slices = views
            .iter()
            .map(|&view| slice([array, mask], threshold, view))
            .collect::<Result<Vec<_>>>()?;

        let sides = slices.iter().flat_map(|slice| [slice.across, slice.down]);
        let scale = sides.map(Axis::millimetres).fold(0.0, f64::max) / (SIDE - 2 * MARGIN) as f64;
        let (black, white) = window(&slices);
        Ok(Picture::from_fn(SIDE * slices.len(), SIDE, |column, row| {
            let Slice { across, down, values, mask } = &slices[column / SIDE];
            let Some((i, j)) = across.index_at(column % SIDE, scale).zip(down.index_at(row, scale))
            else {
                return BACKGROUND;
            };
            let at = i + j * across.len;
            // `max` makes NaN black.
            let grey = (255.0 * (values[at] - black) / (white - black)).max(0.0);
            let (grey, opacity) = (grey.min(255.0), if mask[at] { MASK_OPACITY } else { 0.0 });
            MASK_COLOUR.map(|channel| (grey + (channel - grey) * opacity).round() as u8)
        }))
    }
}

fn slice(
    arrays: [&Array; 2],
    threshold: Threshold,
    [across, down, depth]: [Axis; 3],
) -> Result<Slice> {
    let grid = Grid::new(&[across.len, down.len], Order::Fortran)?;
    let [values, mask] = arrays.map(|array| {
        array.view(grid.clone(), depth.len / 2 * depth.stride, &[across.stride, down.stride])
    });
    let engine = Engine::new().on(Placement::Cpu);
    let mask = engine.eval(threshold.mask(&mask?.values()))?;
    let values = engine.eval(values?.values().cast(Dtype::F64).typed::<f64>()?)?;
    Ok(Slice { across, down, values, mask })
}

/// The axes that are drawn as x, y and z.
fn axes(grid: &Grid) -> [Axis; 3] {
    let strides = grid.strides();
    let axis = |axis: usize, reversed| Axis {
        len: grid.shape().get(axis).copied().unwrap_or(1),
        stride: strides.get(axis).copied().unwrap_or(0),
        spacing: grid.geometry().map_or(1.0, |geometry| geometry.spacing()[axis]),
        reversed,
    };
    let Some(geometry) = grid.geometry().filter(|it| it.is_anatomical() && strides.len() > 2)
    else {
        // NumPy's images are indexed by row and then column.
        let is_image = grid.geometry().is_none() && grid.order() == Order::C && strides.len() == 2;
        return if is_image { [1, 0, 2] } else { [0, 1, 2] }.map(|index| axis(index, false));
    };
    let directions = geometry.steps.map(unit);
    let fit = |order: &[usize; 3]| (0..3).map(|n| directions[order[n]][n].abs()).sum::<f64>();
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let order = orders.into_iter().fold(orders[0], |a, b| if fit(&b) > fit(&a) { b } else { a });
    // The patient's right, front and top each come first.
    from_fn(|n| axis(order[n], directions[order[n]][n] > 0.0))
}

/// The values that are drawn black and white: all but the hundredth at each end lie between.
fn window(slices: &[Slice]) -> (f64, f64) {
    let values = slices.iter().flat_map(|slice| &slice.values);
    let mut finite: Vec<f64> = values.copied().filter(|value| value.is_finite()).collect();
    finite.sort_unstable_by(f64::total_cmp);
    let without = |tail: usize| Some((*finite.get(tail)?, finite[finite.len() - 1 - tail]));
    let trimmed = without(finite.len() / 100).filter(|(black, white)| black < white);
    trimmed.or(without(0)).unwrap_or_default()
}
