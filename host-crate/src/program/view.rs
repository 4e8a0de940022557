//! The steps of a program that read through a view, and the numbers that a kernel takes for them.

use std::fmt;

use kernels::simt::memory::GROUP;
use kernels::view::Divisor;
use rustc_hash::FxHashMap;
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
    /// Whether a map should read it in tiles. See [`Mapping::as_transposed`].
    pub is_transposed: bool,
    pub field: Option<Field>,
}

/// A view's part in *records*: aligned groups of an array, from each of which several views show an element, as the
/// columns of a table do. One wide load serves them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    /// The first of those views.
    pub leader: u16,
    /// The element of each record that this one shows.
    pub place: u8,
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
            is_transposed: matches!(source, Source::Array(_, dtype) if mapping.as_transposed(dtype).is_some()),
            field: None,
        }
    }

    /// Notes that its kernel walks in steps of `stride`.
    pub fn walk_by(&mut self, stride: usize, mapping: &Mapping) {
        let lens =
            mapping.axes()[1..].iter().rev().scan(1, |len, axis| Some((*len *= axis.len, *len).1));
        self.within_stride = lens.take_while(|&len| stride.is_multiple_of(len)).count() as u8;
    }

    /// Whether it shows the same elements at every step of a walk.
    pub fn is_fixed_on_walk(self) -> bool {
        self.source != Source::Valid
            && self.within_stride > 0
            && (0..self.axes - self.within_stride).all(|axis| self.known_stride(axis) == Some(0))
    }

    /// The stride of an axis, if the kernel is compiled for it.
    pub fn known_stride(self, axis: u8) -> Option<usize> {
        let is_run =
            axis + 1 == self.axes && matches!(self.spacing, Spacing::Aligned | Spacing::Run);
        (is_run || self.repeating.unbounded_shr(axis.into()) & 1 == 1).then_some(is_run.into())
    }
}

impl Mapping {
    /// The rows and the width of its matrices, if it has many elements that lie nearer to those of the next row than
    /// to their neighbours. Read in order, it would use a fraction of each sector of memory.
    pub fn as_transposed(&self, dtype: Dtype) -> Option<[usize; 2]> {
        const SECTOR: usize = 32;
        /// Narrower rows are so many to a warp that it has a tile anyway.
        const LEAST_WIDTH: usize = 32;
        /// Fewer elements are not worth another kernel.
        const LEAST_LEN: usize = 1 << 16;
        let (fastest, slower) = self.axes().split_last()?;
        let near = 1..fastest.stride.unsigned_abs().min(SECTOR / dtype.size());
        let down = slower.iter().rposition(|axis| near.contains(&axis.stride.unsigned_abs()))?;
        let width = self.axes()[down + 1..].iter().map(|axis| axis.len).product();
        (width >= LEAST_WIDTH && self.len() >= LEAST_LEN).then_some([slower[down].len, width])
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
    /// Notes which of its views are [fields](Field) of the same records.
    pub fn find_records(&mut self, mappings: &[Mapping]) {
        let mut records = FxHashMap::<_, [Option<usize>; GROUP]>::default();
        for (number, (view, mapping)) in self.views.iter().zip(mappings).enumerate() {
            if let Source::Array(array, _) = view.source
                && mapping.axes().iter().all(|axis| axis.stride % GROUP as isize == 0)
            {
                let (record, place) = (
                    mapping.offset.div_euclid(GROUP as isize),
                    mapping.offset.rem_euclid(GROUP as isize),
                );
                records.entry((array, record, mapping.axes())).or_default()[place as usize]
                    .get_or_insert(number);
            }
        }
        for fields in records.values().filter(|fields| fields.iter().flatten().count() > 1) {
            let leader = fields.iter().flatten().min().map_or(0, |&first| first as u16);
            for (place, number) in (0..).zip(fields) {
                number.inspect(|&number| self.views[number].field = Some(Field { leader, place }));
            }
        }
    }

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
            ViewWord::Offset(view) => {
                // That of a field is its record's.
                let place =
                    self.program.views[usize::from(view)].field.map_or(0, |field| field.place);
                (self.mappings[usize::from(view)].offset as u64).wrapping_sub(place.into())
            }
            ViewWord::Stride(view, number) => axis(view, number).stride as u64,
            ViewWord::Len(view, number) => axis(view, number).len as u64,
            ViewWord::Factor(view, number) => divisor(view, number).factor,
            ViewWord::Shift(view, number) => divisor(view, number).shift.into(),
            ViewWord::Start(view, number) => axis(view, number).valid.start as u64,
            ViewWord::Count(view, number) => axis(view, number).valid.len() as u64,
        }
    }
}
