//! Decoding the slices of a stack, in parallel, into one array.

use std::collections::BTreeMap;
use std::io;

use kernels::ops::cast;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::frames::Encoded;
use super::image::Image;
use super::layout::words;
use super::slice::Slice;
use super::stack::Stack;
use super::values::Mapping;
use crate::memory::scratch::Buffer;
use crate::volume::buffer::Bytes;
use crate::volume::{Array, Encoding, Scale};
use crate::{Dtype, Element, with_dtype};

/// What the elements of the array are.
#[derive(Clone, Copy)]
enum Elements {
    /// The slices share a type and a rescale, and so stay as they are stored.
    Stored(Dtype, Option<Scale>),
    /// The `u16` entries of modality LUTs.
    Entries,
    /// Each slice's own values, as `f64`.
    Values,
}

impl Stack<'_> {
    pub fn load(&self) -> io::Result<Array> {
        let elements = Elements::of(&self.slices);
        let mut buffer = Buffer::zeroed(self.grid.len() * elements.dtype().size())?;
        let slice_len = buffer.len() / self.slices.len();

        let mut files = BTreeMap::new();
        for (slice, place) in self.slices.iter().zip(buffer.chunks_mut(slice_len)) {
            let (_, places) = files.entry(slice.file).or_insert((slice.image, BTreeMap::new()));
            places.insert(slice.index, Mutex::new(place));
        }
        let files = Vec::from_iter(files.into_values());
        let failure = files.par_iter().find_map_first(|(image, places)| {
            let put = |frame: Encoded| match places.get(&frame.index) {
                Some(place) => elements.write(image, frame, &mut place.lock()),
                None => Ok(()),
            };
            image.visit(put).err()
        });
        failure.map_or(Ok(()), Err)?;

        let encoding = Encoding::new(elements.dtype(), false);
        let mut array = Array::from_bytes(self.grid.clone(), Bytes::new(buffer), encoding);
        array.warnings.clone_from(&self.warnings);
        if let Elements::Stored(_, scale) = elements {
            array.scale = scale;
        }
        match elements.padding(&self.slices) {
            Some(padding) => array.padding = padding,
            None => array.warnings.push(
                "the padding that its slices declare has no one value, and counts as image".into(),
            ),
        }
        Ok(array)
    }
}

impl Elements {
    fn of(slices: &[Slice]) -> Self {
        let (dtype, mapping) = (slices[0].image.layout.dtype, &slices[0].frame().mapping);
        let is_like_first =
            |it: &Slice| it.image.layout.dtype == dtype && it.frame().mapping == *mapping;
        let has_table = |slice: &Slice| matches!(slice.frame().mapping, Mapping::Table(_));
        match *mapping {
            Mapping::Linear(scale) if slices.iter().all(is_like_first) => {
                Self::Stored(dtype, scale)
            }
            _ if slices.iter().all(has_table) => Self::Entries,
            _ => Self::Values,
        }
    }

    fn dtype(self) -> Dtype {
        match self {
            Self::Stored(dtype, _) => dtype,
            Self::Entries => Dtype::U16,
            Self::Values => Dtype::F64,
        }
    }

    fn write(self, image: &Image, frame: Encoded, to: &mut [u8]) -> io::Result<()> {
        if let Self::Stored(..) = self {
            return frame.decode_into(to);
        }
        let (mapping, pixels) = (&image.frames[frame.index].mapping, frame.decode()?);
        with_dtype!(image.layout.dtype, T => {
            let stored = words::<{ size_of::<T>() }>(&pixels).map(T::from_word);
            let values = stored.map(|stored| mapping.value(cast::<T, f64>(stored)));
            match self {
                Self::Entries => fill(to, values.map(|value| (value as u16).to_le_bytes())),
                _ => fill(to, values.map(f64::to_le_bytes)),
            }
        });
        Ok(())
    }

    /// The range of elements that is padding, if any. `None` if no one range says it.
    fn padding(self, slices: &[Slice]) -> Option<Option<[f64; 2]>> {
        let mut ranges = slices.iter().filter_map(|slice| {
            let (stored, mapping) = (slice.image.padding?, &slice.frame().mapping);
            let [a, b] = stored.map(|end| mapping.value(end));
            Some(match (self, mapping) {
                (Self::Stored(..), _) => Some(stored),
                // A table may give the same entry to padding and to the image.
                (_, Mapping::Table(_)) => None,
                (_, Mapping::Linear(_)) => Some([a.min(b), a.max(b)]),
            })
        });
        let Some(first) = ranges.next() else { return Some(None) };
        (first.is_some() && ranges.all(|range| range == first)).then_some(first)
    }
}

fn fill<const WIDTH: usize>(to: &mut [u8], elements: impl Iterator<Item = [u8; WIDTH]>) {
    to.as_chunks_mut().0.iter_mut().zip(elements).for_each(|(to, element)| *to = element);
}
