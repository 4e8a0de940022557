//! Gives a stage packed copies of the small strided views that it reads again and again.
//!
//! A column of a table of points, broadcast against all the others, would otherwise be gathered once for
//! each of them. Packed, it is one wide load on the GPU, and is read where it lies on the CPU.

use std::ops::Range;

use super::{Length, Wiring};
use crate::program::{Axis, Mapping, Source, Spacing, Step, Value, View};

/// A view is worth packing if it shows each element so many times, and has so many in all.
const LEAST_REPEATS: usize = 16;
const LEAST_LEN: usize = 1 << 18;

/// The maps that have to run before `stage`, which from then on reads their outputs. `declare` makes a variable.
pub(super) fn pack_views(
    stage: &mut Wiring,
    groups_are_aligned: bool,
    mut declare: impl FnMut(crate::Dtype, usize) -> usize,
) -> Vec<Wiring> {
    let mut packers = Vec::<Wiring>::new();
    for number in 0..stage.mappings.len() {
        let (view, mapping) = (stage.program.views[number], &stage.mappings[number]);
        let (Source::Array(array, dtype), Spacing::Strided) = (view.source, view.spacing) else {
            continue;
        };
        let distinct = Mapping::new(
            mapping.offset,
            mapping.axes().iter().filter(|axis| axis.stride != 0).cloned(),
        );
        let (len, source) = (distinct.len(), &stage.viewed[usize::from(array)]);
        // Padding may have offsets that are no element's, which a load takes as zero in either stage.
        if mapping.len() < LEAST_LEN
            || mapping.len() / len < LEAST_REPEATS
            || stage.program.has_wide_offsets
        {
            continue;
        }
        let place = packers
            .iter()
            .position(|packer| packer.len == Length::Known(len) && packer.outputs.len() < 32);
        let place = place
            .unwrap_or_else(|| (packers.len(), packers.push(Wiring::empty(Length::Known(len)))).0);
        let packed = declare(dtype, len);
        packers[place].push_copy(source, dtype, distinct, packed);

        let mut stride = len;
        let dense = |axis: &Axis| {
            stride /= if axis.stride == 0 { 1 } else { axis.len };
            Axis { stride: if axis.stride == 0 { 0 } else { stride as isize }, ..axis.clone() }
        };
        let mapping = mapping.with_axes(0, dense);
        let source = Source::Array(stage.viewed.len() as u16, dtype);
        stage.viewed.push((packed, 0..len));
        // It keeps its axes, and so the coordinates that it shares with other views.
        stage.program.views[number] =
            View { like: view.like, ..View::new(source, &mapping, &[], groups_are_aligned) };
        stage.mappings[number] = mapping;
    }
    packers
}

impl Wiring {
    /// Has a map also write what `mapping` shows of a part of an array to `output`.
    fn push_copy(
        &mut self,
        source: &(usize, Range<usize>),
        dtype: crate::Dtype,
        mapping: Mapping,
        output: usize,
    ) {
        let array = self.viewed.iter().position(|known| known == source);
        let array =
            array.unwrap_or_else(|| (self.viewed.len(), self.viewed.push(source.clone())).0);
        let (program, number) = (&mut self.program, self.mappings.len());
        program.views.push(View::new(
            Source::Array(array as u16, dtype),
            &mapping,
            &self.mappings,
            true,
        ));
        program.steps.push(Step::View(number as u16, dtype));
        program.results.push((Value::new(number, 0), dtype));
        program.stored += 1;
        self.mappings.push(mapping);
        self.outputs.push(output);
    }
}
