//! Walking a file as far as its pixels.
//!
//! `dicom-object` would allocate whatever length an element claims, and recurse into sequences of
//! any depth, so this walks the file with the decoders beneath it.

use std::io::{self, Read};

use dicom_core::{DataElementHeader, Tag, VR};

use super::attributes::*;
use super::dataset::{Dataset, Value, name, standard_vr};
use super::stream::{Stream, Syntax};
use crate::io::error::refuse;
use crate::io::payload::{MAX_FIELDS, too_many_fields};

const PREAMBLE: usize = 128;
const SIGNATURE: &[u8] = b"DICM";

/// How the group that describes the file begins. It is always little-endian, and never deflated.
const META_GROUP: &[u8] = &[2, 0];
const DEFLATED: &str = "1.2.840.10008.1.2.1.99";

pub const ITEM: Tag = Tag(0xFFFE, 0xE000);
const END_OF_ITEM: Tag = Tag(0xFFFE, 0xE00D);
pub const END_OF_SEQUENCE: Tag = Tag(0xFFFE, 0xE0DD);

/// The most bytes before the pixels, and the most memory that their attributes may take.
const MAX_LEN: u64 = 256 << 20;
const MAX_KEPT: usize = 128 << 20;

/// The longest value that is read: a number for each of the most frames that a file may have.
const MAX_VALUE: usize = 2 << 20;
const MAX_NESTING: usize = 64;

pub struct Header<'a> {
    /// The attributes up to the pixels, or up to the damage.
    pub dataset: Dataset,
    /// Whether the file says that it is DICOM, rather than just looking so.
    pub is_signed: bool,
    pub pixels: io::Result<Option<PixelData<'a>>>,
}

/// The element that holds the pixels, and the stream at the start of its value.
pub struct PixelData<'a> {
    pub element: DataElementHeader,
    pub big_endian: bool,
    pub is_deflated: bool,
    pub stream: Stream<'a>,
}

impl<'a> Header<'a> {
    /// `None` if this is not a DICOM file.
    pub fn read(file: impl Read + 'a) -> io::Result<Option<Self>> {
        let mut stream = Stream::new(file);
        let start = stream.peek(PREAMBLE + SIGNATURE.len())?;
        let is_signed_at =
            |&at: &usize| start.get(at..).is_some_and(|it| it.starts_with(SIGNATURE));
        let signature = [PREAMBLE, 0].into_iter().find(is_signed_at);
        match signature {
            Some(at) => _ = stream.skip((at + SIGNATURE.len()) as u64)?,
            None if begins_a_dataset(start) => {}
            None => return Ok(None),
        }
        let mut dataset = Dataset::default();
        let pixels = Walker { stream, kept: 0 }.file(&mut dataset);
        Ok(Some(Self { dataset, is_signed: signature.is_some(), pixels }))
    }
}

/// Whether a file with no signature begins as a data set does: with a short, early element.
fn begins_a_dataset(start: &[u8]) -> bool {
    Syntax::of(start).decode(start).is_ok_and(|(element, _)| {
        matches!(element.tag, Tag(2 | 8, ..0x100)) && element.len.0 < 0x400
    })
}

struct Walker<'a> {
    stream: Stream<'a>,
    /// Bytes of memory that the attributes have taken.
    kept: usize,
}

impl<'a> Walker<'a> {
    fn file(mut self, dataset: &mut Dataset) -> io::Result<Option<PixelData<'a>>> {
        let syntax = Syntax::of(self.stream.peek(6)?);
        while self.stream.peek(2)? == META_GROUP {
            let element = self.next(syntax)?;
            self.element(element, syntax, 0, Some(dataset))?;
        }
        let is_deflated = dataset.text(TRANSFER_SYNTAX_UID).is_some_and(|uid| uid == DEFLATED);
        if is_deflated {
            self.stream = self.stream.inflated();
        }

        let (syntax, mut public) = (Syntax::of(self.stream.peek(6)?), 0);
        while !self.stream.peek(1)?.is_empty() {
            let element = self.next(syntax)?;
            if [PIXEL_DATA, FLOAT_PIXEL_DATA, DOUBLE_FLOAT_PIXEL_DATA].contains(&element.tag) {
                let big_endian = syntax == Syntax::BigEndian;
                return Ok(Some(PixelData {
                    element,
                    big_endian,
                    is_deflated,
                    stream: self.stream,
                }));
            }
            // What is not an image may be long, and nothing further in it matters.
            if element.tag > BITS_ALLOCATED && !dataset.has(BITS_ALLOCATED) {
                break;
            }
            // Odd groups are private, and most of a header.
            public += usize::from(element.tag.group().is_multiple_of(2));
            if public > MAX_FIELDS {
                return Err(too_many_fields());
            }
            self.element(element, syntax, 0, Some(dataset))?;
        }
        Ok(None)
    }

    fn next(&mut self, syntax: Syntax) -> io::Result<DataElementHeader> {
        self.check_len(0)?;
        self.stream.header(syntax)
    }

    /// Reads the value of `element` into `dataset`, or passes over it.
    fn element(
        &mut self,
        element: DataElementHeader,
        syntax: Syntax,
        depth: usize,
        dataset: Option<&mut Dataset>,
    ) -> io::Result<()> {
        // A value whose type its writer did not know is implicit, whatever the file's syntax.
        let (syntax, vr) = match element.vr {
            VR::UN => (Syntax::Implicit, standard_vr(element.tag)),
            vr => (syntax, vr),
        };
        let place = dataset.and_then(|dataset| Some((usual_tag(element.tag, dataset)?, dataset)));
        match (place, element.len.get()) {
            (Some((tag, dataset)), _) if is_read_as_sequence(tag) => {
                let items = self.items(&element, syntax, depth + 1, true)?;
                dataset.insert(tag, Value::Items(items));
            }
            (_, None) => _ = self.items(&element, syntax, depth + 1, false)?,
            (Some((tag, dataset)), Some(len)) if is_read_as_value(tag) => {
                let (len, mut bytes) = (len as usize, Vec::new());
                if len > MAX_VALUE {
                    let name = name(tag);
                    refuse!("{name} claims {len} bytes, over the limit of {} MiB", MAX_VALUE >> 20);
                }
                self.keep(len)?;
                self.stream.append(&element, len, &mut bytes)?;
                let big_endian = syntax == Syntax::BigEndian;
                dataset.insert(tag, Value::Bytes { bytes, vr, big_endian });
            }
            _ => self.skip(&element)?,
        }
        Ok(())
    }

    /// The items of a sequence, or none if they are not `wanted`.
    fn items(
        &mut self,
        sequence: &DataElementHeader,
        syntax: Syntax,
        depth: usize,
        wanted: bool,
    ) -> io::Result<Vec<Dataset>> {
        if depth > MAX_NESTING {
            refuse!("its sequences are nested beyond the limit of {MAX_NESTING} levels");
        }
        let (end, mut items) = (self.end_of(sequence), Vec::new());
        self.keep(0)?;
        while let Some(item) = self.next_before(end, END_OF_SEQUENCE, syntax)? {
            if item.tag != ITEM {
                refuse!("is damaged inside {}", name(sequence.tag));
            }
            if !wanted && item.len.is_defined() {
                self.skip(&item)?;
                continue;
            }
            let (end, mut dataset) = (self.end_of(&item), wanted.then(Dataset::default));
            while let Some(element) = self.next_before(end, END_OF_ITEM, syntax)? {
                self.element(element, syntax, depth, dataset.as_mut())?;
            }
            if let Some(dataset) = dataset {
                self.keep(0)?;
                items.push(dataset);
            }
        }
        Ok(items)
    }

    /// Where the value that begins here ends. Sequences and items may end in a marker instead.
    fn end_of(&self, element: &DataElementHeader) -> Option<u64> {
        element.len.get().map(|len| self.stream.position + u64::from(len))
    }

    fn next_before(
        &mut self,
        end: Option<u64>,
        marker: Tag,
        syntax: Syntax,
    ) -> io::Result<Option<DataElementHeader>> {
        if end.is_some_and(|end| self.stream.position >= end) {
            return Ok(None);
        }
        Ok(Some(self.next(syntax)?).filter(|element| element.tag != marker))
    }

    fn skip(&mut self, element: &DataElementHeader) -> io::Result<()> {
        self.check_len(element.len.0.into())?;
        self.stream.skip_value(element)
    }

    fn check_len(&self, more: u64) -> io::Result<()> {
        if self.stream.position + more > MAX_LEN {
            refuse!("its header claims more than the limit of {} MiB", MAX_LEN >> 20);
        }
        Ok(())
    }

    /// Counts one more value or item, with `len` bytes of its own.
    fn keep(&mut self, len: usize) -> io::Result<()> {
        const OVERHEAD: usize = 96;
        self.kept += OVERHEAD + len;
        if self.kept > MAX_KEPT {
            refuse!("its attributes need more than the limit of {} MiB", MAX_KEPT >> 20);
        }
        Ok(())
    }
}
