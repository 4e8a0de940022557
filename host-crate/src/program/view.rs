//! The steps of a program that read through a view, and the numbers that a kernel takes for them.

use std::fmt;

use kernels::simt::memory::GROUP;
use kernels::view::Divisor;
use smallvec::SmallVec;

use super::{Mapping, Pass, Program};
use crate::Dtype;

/// What a view shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    /// The elements of this one of the pass's viewed arrays. Where there is none, zero.
    Array(u16, Dtype),
    /// Its own offsets, as `u64`s.
    Offsets,
    /// Whether each element is no padding.
    Valid,
}

impl Source {
    pub fn dtype(self) -> Dtype {
        match self {
            Self::Array(_, dtype) => dtype,
            Self::Offsets => Dtype::U64,
            Self::Valid => Dtype::Bool,
        }
    }
}

/// How the elements of a group lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Spacing {
    /// Side by side, from a multiple of their number.
    Aligned,
    /// Side by side.
    Run,
    /// All at one place.
    Same,
    /// Evenly, in one line.
    Strided,
    /// Perhaps in different lines.
    Anywhere,
}

/// What a kernel is compiled for of a view. Lengths, strides and offsets are its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View {
    pub source: Source,
    pub axes: u8,
    /// The first view of the same shape, whose coordinates it shares.
    pub like: u16,
    pub spacing: Spacing,
    /// A bit for each axis along which it repeats, from the slowest on.
    pub repeating: u8,
    /// How many of its fastest axes a step down a column passes over whole, if the kernel takes such steps.
    pub within_stride: u8,
}

impl View {
    /// The view that follows the `earlier` ones. If `groups_are_aligned`, the kernel starts each group
    /// at a multiple of its length.
    pub fn new(
        source: Source,
        mapping: &Mapping,
        earlier: &[Mapping],
        groups_are_aligned: bool,
    ) -> Self {
        let lens =
            |mapping: &'_ Mapping| mapping.axes().iter().map(|axis| axis.len).collect::<Vec<_>>();
        let like =
            earlier.iter().position(|other| lens(other) == lens(mapping)).unwrap_or(earlier.len());
        let (axes, fastest) = (mapping.axes().len(), mapping.fastest());
        let slower = mapping.axes()[..axes - 1].iter().map(|axis| axis.stride);
        let spacing = match fastest.stride {
            _ if axes > 1 && !(groups_are_aligned && fastest.len.is_multiple_of(GROUP)) => {
                Spacing::Anywhere
            }
            1 if groups_are_aligned
                && slower.chain([mapping.offset]).all(|by| by % GROUP as isize == 0) =>
            {
                Spacing::Aligned
            }
            1 => Spacing::Run,
            0 => Spacing::Same,
            _ => Spacing::Strided,
        };
        let bits = mapping
            .axes()
            .iter()
            .zip(0..u8::BITS)
            .map(|(axis, bit)| u8::from(axis.stride == 0) << bit);
        Self {
            source,
            axes: axes as u8,
            like: like as u16,
            spacing,
            repeating: bits.sum(),
            within_stride: 0,
        }
    }

    /// Notes that its kernel walks in steps of `stride`.
    pub fn walk_by(&mut self, stride: usize, mapping: &Mapping) {
        let lens =
            mapping.axes()[1..].iter().rev().scan(1, |len, axis| Some((*len *= axis.len, *len).1));
        self.within_stride = lens.take_while(|&len| stride.is_multiple_of(len)).count() as u8;
    }

    /// The stride of an axis, if the kernel is compiled for it.
    pub fn known_stride(self, axis: u8) -> Option<usize> {
        let is_run =
            axis + 1 == self.axes && matches!(self.spacing, Spacing::Aligned | Spacing::Run);
        (is_run || self.repeating.unbounded_shr(axis.into()) & 1 == 1).then_some(is_run.into())
    }
}

/// A number that a kernel takes for a view, or for an axis of one. It prints as its register's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ViewWord {
    /// Of a viewed array.
    Address(u16),
    Room(u16),
    Offset(u16),
    Stride(u16, u8),
    /// An axis's length, and its [`Divisor`].
    Len(u16, u8),
    Factor(u16, u8),
    Shift(u16, u8),
    /// The coordinates that are no padding.
    Start(u16, u8),
    Count(u16, u8),
}

impl fmt::Display for ViewWord {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = format!("{self:?}").replace(", ", "_").replace(['(', ')'], "");
        write!(formatter, "%view{name}")
    }
}

impl Program {
    /// What a kernel takes after its inputs, outputs and scalars, in order.
    pub fn view_words(&self) -> Vec<ViewWord> {
        let (mut words, mut arrays) =
            (Vec::with_capacity(8 * self.views.len()), SmallVec::<[u16; 8]>::new());
        for (number, view) in (0..).zip(&self.views) {
            if let Source::Array(array, _) = view.source
                && !arrays.contains(&array)
            {
                arrays.push(array);
                words.extend([ViewWord::Address(array), ViewWord::Room(array)]);
            }
            let mut for_each_axis = |first, kinds: &[fn(u16, u8) -> ViewWord]| {
                words.extend(
                    (first..view.axes)
                        .flat_map(|axis| kinds.iter().map(move |kind| kind(number, axis))),
                );
            };
            if view.like == number {
                for_each_axis(1, &[ViewWord::Len, ViewWord::Factor, ViewWord::Shift]);
            }
            if view.source == Source::Valid {
                for_each_axis(0, &[ViewWord::Start, ViewWord::Count]);
            } else {
                for_each_axis(0, &[ViewWord::Stride]);
                words.push(ViewWord::Offset(number));
            }
        }
        words
    }
}

impl Pass<'_> {
    /// The value of a word, given the address of each viewed array.
    pub fn view_word(&self, word: ViewWord, addresses: &[u64]) -> u64 {
        let axis =
            |view: u16, axis: u8| &self.mappings[usize::from(view)].axes()[usize::from(axis)];
        let bits = if self.program.has_wide_offsets { 64 } else { 32 };
        let divisor = |view, number| Divisor::new(axis(view, number).len as u64, bits);
        match word {
            ViewWord::Address(array) => addresses[usize::from(array)],
            ViewWord::Room(array) => self.viewed[usize::from(array)].len as u64,
            ViewWord::Offset(view) => self.mappings[usize::from(view)].offset as u64,
            ViewWord::Stride(view, number) => axis(view, number).stride as u64,
            ViewWord::Len(view, number) => axis(view, number).len as u64,
            ViewWord::Factor(view, number) => divisor(view, number).factor,
            ViewWord::Shift(view, number) => divisor(view, number).shift.into(),
            ViewWord::Start(view, number) => axis(view, number).valid.start as u64,
            ViewWord::Count(view, number) => axis(view, number).valid.len() as u64,
        }
    }
}
