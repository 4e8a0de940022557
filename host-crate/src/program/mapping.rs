//! Where each element of a view lies in the array behind it, and views of views.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

/// One axis of a [`Mapping`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis {
    pub len: usize,
    pub stride: isize,
    /// The coordinates that are not padding.
    pub valid: Range<usize>,
}

impl Axis {
    pub fn new(len: usize, stride: isize) -> Self {
        Self { len, stride, valid: 0..len }
    }

    pub fn is_padded(&self) -> bool {
        self.valid != (0..self.len)
    }
}

/// Takes the row-major position of an element to `offset + Σ coordinate × stride`. Padding has no
/// element, and its offset may be anything.
///
/// It has at least one axis, and no more than it needs, so that equal mappings compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mapping {
    pub offset: isize,
    axes: SmallVec<[Axis; 2]>,
}

impl Mapping {
    pub fn new(offset: isize, given: impl IntoIterator<Item = Axis>) -> Self {
        let (mut axes, mut len, mut is_all_padding) =
            (SmallVec::<[Axis; 2]>::new(), 1_usize, false);
        for axis in given {
            (len, is_all_padding) =
                (len.wrapping_mul(axis.len), is_all_padding || axis.valid.is_empty());
            match axes.last_mut() {
                _ if axis.len == 1 || is_all_padding => {}
                Some(outer)
                    if !axis.is_padded()
                        && outer.stride == axis.stride.wrapping_mul(axis.len as isize) =>
                {
                    let valid = outer.valid.start * axis.len..outer.valid.end * axis.len;
                    *outer = Axis { len: outer.len * axis.len, stride: axis.stride, valid };
                }
                _ => axes.push(axis),
            }
        }
        if is_all_padding {
            return Self { offset: 0, axes: smallvec![Axis { len, stride: 0, valid: 0..0 }] };
        } else if axes.is_empty() {
            axes.push(Axis::new(1, 1));
        }
        Self { offset, axes }
    }

    /// The same axes, none of which is merged with another, with other strides and another offset.
    pub fn with_axes(&self, offset: isize, change: impl FnMut(&Axis) -> Axis) -> Self {
        Self { offset, axes: self.axes.iter().map(change).collect() }
    }

    /// `len` neighbours from `start` on.
    pub fn run(start: usize, len: usize) -> Self {
        Self::new(start as isize, [Axis::new(len, 1)])
    }

    /// From the slowest to the fastest.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn fastest(&self) -> &Axis {
        &self.axes[self.axes.len() - 1]
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// How many elements are not padding.
    pub fn valid_len(&self) -> usize {
        self.axes.iter().map(|axis| axis.valid.len()).product()
    }

    pub fn is_padded(&self) -> bool {
        self.axes.iter().any(Axis::is_padded)
    }

    /// Its elements, if they are neighbours in order with no padding.
    pub fn as_run(&self) -> Option<Range<usize>> {
        let start = usize::try_from(self.offset).ok()?;
        let [axis] = &self.axes[..] else { return None };
        let is_run = if axis.len == 0 { start == 0 } else { axis.stride == 1 && !axis.is_padded() };
        is_run.then(|| start..start + axis.len)
    }

    /// The length of a line, if it repeats each of an array's elements along one, in order.
    pub fn as_spread(&self) -> Option<usize> {
        let line = self.fastest().len;
        (line > 0 && *self == Self::new(0, [Axis::new(self.len() / line, 1), Axis::new(line, 0)]))
            .then_some(line)
    }

    /// The same offsets, which padding has too. More axes may merge.
    pub fn unpadded(&self) -> Self {
        Self::new(self.offset, self.axes.iter().map(|axis| Axis::new(axis.len, axis.stride)))
    }

    /// The same padding, and every offset zero. More axes may merge.
    pub fn padding(&self) -> Self {
        Self::new(0, self.axes.iter().map(|axis| Axis { stride: 0, ..axis.clone() }))
    }

    /// From the least offset of an element to just after the greatest.
    pub fn reach(&self) -> Range<usize> {
        if self.valid_len() == 0 {
            return 0..0;
        }
        let first = self.first_valid();
        let moves = self.axes.iter().map(|axis| (axis.valid.len() - 1) as isize * axis.stride);
        let (least, greatest) =
            moves.fold((first, first), |(low, high), by| (low + by.min(0), high + by.max(0)));
        least as usize..greatest as usize + 1
    }

    fn first_valid(&self) -> isize {
        let step = |offset: isize, axis: &Axis| {
            offset.wrapping_add(axis.stride.wrapping_mul(axis.valid.start as isize))
        };
        self.axes.iter().fold(self.offset, step)
    }

    /// The one mapping that looks its own offsets up in `inner`, if strides can say that.
    ///
    /// They can if a step along each axis always moves `inner`'s coordinates by the same amounts, and
    /// if what is padding in either still leaves a box.
    pub fn then(&self, inner: &Self) -> Option<Self> {
        let nothing = || Self::new(0, [Axis { len: self.len(), stride: 0, valid: 0..0 }]);
        if self.valid_len() == 0 || inner.valid_len() == 0 {
            return Some(nothing());
        }
        let (mut axes, first) = (self.cut_at_lines_of(inner), self.first_valid());
        let origin = inner.coordinates(first);
        let step = |axis: &Axis| {
            let next =
                inner.coordinates(first + if axis.valid.len() > 1 { axis.stride } else { 0 });
            next.iter().zip(&origin).map(|(next, origin)| next - origin).collect()
        };
        let steps: SmallVec<[Coordinates; 4]> = axes.iter().map(step).collect();
        let given: SmallVec<[_; 4]> = axes.iter().map(|axis| axis.valid.clone()).collect();

        let stays_within = |number: usize, range: &Range<usize>| {
            let moves = steps
                .iter()
                .zip(&given)
                .map(|(step, valid)| step[number] as i128 * (valid.len() - 1) as i128);
            let start = origin[number] as i128;
            let (least, greatest) =
                moves.fold((start, start), |(low, high), by| (low + by.min(0), high + by.max(0)));
            least >= range.start as i128 && greatest < range.end as i128
        };
        // A coordinate that passes its axis's end moves the slower ones, so the steps would not hold.
        if !inner.axes.iter().enumerate().all(|(number, axis)| stays_within(number, &(0..axis.len)))
        {
            return None;
        }
        for (number, (of_inner, &start)) in inner.axes.iter().zip(&origin).enumerate() {
            if stays_within(number, &of_inner.valid) {
                continue;
            }
            let mut movers = (0..axes.len()).filter(|&axis| steps[axis][number] != 0);
            match (movers.next(), movers.next()) {
                (None, _) => return Some(nothing()),
                (Some(mover), None) => {
                    let taken = steps_within(start, steps[mover][number], &of_inner.valid);
                    let (valid, from) = (&mut axes[mover].valid, given[mover].start);
                    *valid = valid.start.max(from + taken.start)..valid.end.min(from + taken.end);
                }
                _ => return None,
            }
        }

        let mut offset = inner.offset.wrapping_add(inner.distance(&origin));
        for ((axis, step), valid) in axes.iter_mut().zip(&steps).zip(&given) {
            axis.stride = inner.distance(step);
            offset = offset.wrapping_sub(axis.stride.wrapping_mul(valid.start as isize));
        }
        Some(Self::new(offset, axes))
    }

    /// Its axes, with each that runs across whole lines of `inner` cut in two there.
    fn cut_at_lines_of(&self, inner: &Self) -> SmallVec<[Axis; 4]> {
        let mut axes = SmallVec::new();
        for mut axis in self.axes.iter().cloned() {
            let mut line = inner.len();
            for of_inner in &inner.axes[..inner.axes.len() - 1] {
                line /= of_inner.len;
                let part = line
                    .checked_div(axis.stride.unsigned_abs())
                    .filter(|part| (2..axis.len).contains(part));
                let Some(part) = part.filter(|part| part * axis.stride.unsigned_abs() == line)
                else {
                    continue;
                };
                if [axis.len, axis.valid.start, axis.valid.end]
                    .iter()
                    .all(|end| end.is_multiple_of(part))
                {
                    let valid = axis.valid.start / part..axis.valid.end / part;
                    axes.push(Axis {
                        len: axis.len / part,
                        stride: axis.stride * part as isize,
                        valid,
                    });
                    axis = Axis::new(part, axis.stride);
                }
            }
            axes.push(axis);
        }
        axes
    }

    fn coordinates(&self, mut position: isize) -> Coordinates {
        let mut coordinates: Coordinates = smallvec![0; self.axes.len()];
        for (coordinate, axis) in coordinates.iter_mut().zip(&self.axes).rev() {
            (*coordinate, position) = (position % axis.len as isize, position / axis.len as isize);
        }
        coordinates
    }

    fn distance(&self, coordinates: &[isize]) -> isize {
        let each =
            coordinates.iter().zip(&self.axes).map(|(steps, axis)| steps.wrapping_mul(axis.stride));
        each.fold(0, isize::wrapping_add)
    }
}

type Coordinates = SmallVec<[isize; 4]>;

/// The numbers of steps from `start` that end in `range`, which is not empty.
fn steps_within(start: isize, step: isize, range: &Range<usize>) -> Range<usize> {
    let (first, last) = (range.start as isize - start, range.end as isize - 1 - start);
    let (near, far) = if step > 0 { (first, last) } else { (-last, -first) };
    let steps_to = |distance: isize| (distance.max(0) as usize).div_ceil(step.unsigned_abs());
    steps_to(near)..steps_to(far + 1)
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::seq::SliceRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Each element's offset, or `None` for padding.
    fn offsets(mapping: &Mapping) -> Vec<Option<isize>> {
        mapping.axes.iter().fold(vec![Some(mapping.offset)], |offsets, axis| {
            let along = |offset: Option<isize>| {
                (0..axis.len).map(move |at| {
                    Some(offset.filter(|_| axis.valid.contains(&at))? + at as isize * axis.stride)
                })
            };
            offsets.into_iter().flat_map(along).collect()
        })
    }

    /// An array of `len` elements, reshaped, sliced, flipped, padded, broadcast and transposed.
    fn random_view(rng: &mut SmallRng, mut len: usize) -> Mapping {
        let (mut offset, mut axes, mut stride) = (0, Vec::new(), 1);
        while len > 1 {
            let whole = (rng.random_range(2..=len.min(7))..=len)
                .find(|part| len.is_multiple_of(*part))
                .unwrap();
            let mut axis = Axis::new(whole, stride);
            match rng.random_range(0..8) {
                0 => (offset, axis) = (offset + stride, Axis::new(whole - 1, stride)),
                1 => axis = Axis::new(whole.div_ceil(2), 2 * stride),
                2 => (offset, axis.stride) = (offset + stride * (whole as isize - 1), -stride),
                3 => {
                    (offset, axis.len, axis.valid) = (offset - 2 * stride, whole + 3, 2..whole + 2)
                }
                4 => axes.push(Axis::new(2, 0)),
                _ => {}
            }
            axes.push(axis);
            (len, stride) = (len / whole, stride * whole as isize);
        }
        axes.reverse();
        if rng.random_bool(0.3) {
            axes.shuffle(rng);
        }
        Mapping::new(offset, axes)
    }

    #[test]
    fn a_view_of_a_view_has_the_offsets_of_one_after_the_other() {
        let (mut rng, mut composed) = (SmallRng::seed_from_u64(1), 0);
        for _ in 0..20_000 {
            let len = [12, 24, 36, 60][rng.random_range(0..4)];
            let inner = random_view(&mut rng, len);
            let outer = random_view(&mut rng, inner.len());
            let Some(both) = outer.then(&inner) else { continue };
            let table = offsets(&inner);
            let expected: Vec<_> =
                offsets(&outer).into_iter().map(|at| table[at? as usize]).collect();
            assert_eq!(offsets(&both), expected, "{outer:?} of {inner:?}");
            let valid = || expected.iter().flatten().map(|&offset| offset as usize);
            assert_eq!(
                both.reach(),
                valid().min().unwrap_or(0)..valid().max().map_or(0, |last| last + 1)
            );
            composed += 1;
        }
        assert!(composed > 5_000, "{composed}");
    }

    #[test]
    fn a_padded_slice_of_a_matrix_is_the_matrix_shifted() {
        let slice = Mapping::new(1, [Axis::new(6, 8), Axis::new(6, 1)]);
        let padded = Mapping::new(-7, [6, 1].map(|stride| Axis { len: 8, stride, valid: 1..7 }));
        assert_eq!(padded.then(&slice).unwrap().unpadded(), Mapping::new(-8, [Axis::new(64, 1)]));
    }
}
