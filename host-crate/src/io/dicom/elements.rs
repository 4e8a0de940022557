//! The top-level elements of one DICOM file, found without copying them.
//!
//! `dicom-object` would allocate whatever length an element claims, and recurse into sequences of
//! any depth, so this walks the file with the decoders beneath it.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use dicom_core::dictionary::{DataDictionary, DataDictionaryEntry};
use dicom_core::{DataElementHeader, Tag, VR};
use dicom_dictionary_std::{StandardDataDictionary, tags, uids};
use dicom_encoding::decode::Decode;
use dicom_encoding::decode::explicit_be::ExplicitVRBigEndianDecoder;
use dicom_encoding::decode::explicit_le::ExplicitVRLittleEndianDecoder;
use dicom_encoding::decode::implicit_le::ImplicitVRLittleEndianDecoder;

use crate::io::error::{bad, quoted, refuse};
use crate::io::payload::{MAX_FIELDS, too_many_fields};
use crate::io::text;
use crate::volume::buffer::Bytes;

const PREAMBLE: usize = 128;
const MAGIC: &[u8] = b"DICM";

/// How the first group of elements begins. It is always explicit and little-endian.
const META_GROUP: &[u8] = &[2, 0];
const END_OF_ITEM: Tag = Tag(0xFFFE, 0xE00D);
const END_OF_SEQUENCE: Tag = Tag(0xFFFE, 0xE0DD);

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Implicit,
    Explicit,
    BigEndian,
}

impl Syntax {
    fn named(uid: &str) -> io::Result<Self> {
        let compression = match uid.strip_prefix(uids::IMPLICIT_VR_LITTLE_ENDIAN) {
            Some("") => return Ok(Self::Implicit),
            Some(".1") => return Ok(Self::Explicit),
            Some(".2") => return Ok(Self::BigEndian),
            Some(".1.99") => "deflate",
            Some(".4.50" | ".4.51") => "JPEG",
            Some(".4.57" | ".4.70") => "lossless JPEG",
            Some(".4.80" | ".4.81") => "JPEG-LS",
            Some(".4.90" | ".4.91" | ".4.201" | ".4.202" | ".4.203") => "JPEG 2000",
            Some(".5") => "RLE",
            _ => "unknown",
        };
        refuse!(
            "uses {compression} compression (transfer syntax {}), which is not supported; \
             decompress the series first, for example with `gdcmconv --raw`",
            quoted(uid)
        )
    }

    fn decode(self, mut bytes: &[u8]) -> io::Result<(DataElementHeader, usize)> {
        let header = match self {
            Self::Implicit => ImplicitVRLittleEndianDecoder::new().decode_header(&mut bytes),
            Self::Explicit => ExplicitVRLittleEndianDecoder::default().decode_header(&mut bytes),
            Self::BigEndian => ExplicitVRBigEndianDecoder::default().decode_header(&mut bytes),
        };
        header.map_err(|_| bad("is cut short inside a DICOM element"))
    }
}

pub struct Elements {
    file: Bytes,
    values: HashMap<Tag, Range<usize>>,
    pub big_endian: bool,
}

impl Elements {
    /// `None` if this is not a DICOM file.
    pub fn parse(file: Bytes) -> io::Result<Option<Self>> {
        if !file.skip(PREAMBLE).starts_with(MAGIC) {
            return Ok(None);
        }
        let mut elements = Self { file, values: HashMap::new(), big_endian: false };
        let mut offset = PREAMBLE + MAGIC.len();
        while elements.file[offset..].starts_with(META_GROUP) {
            offset = elements.note_element(offset, Syntax::Explicit)?;
        }
        let syntax = Syntax::named(&elements.text(tags::TRANSFER_SYNTAX_UID).unwrap_or_default())?;
        elements.big_endian = syntax == Syntax::BigEndian;
        while offset < elements.file.len() && !elements.has(tags::PIXEL_DATA) {
            offset = elements.note_element(offset, syntax)?;
        }
        Ok(Some(elements))
    }

    /// Notes where the value of the element at `offset` lies, and returns where it ends.
    fn note_element(&mut self, offset: usize, syntax: Syntax) -> io::Result<usize> {
        let (header, mut value) = self.element_at(offset, syntax)?;
        // Sequences and their items may have no length, and end in a marker instead. A sequence
        // whose type its writer did not know is implicit inside, whatever the file's syntax.
        let is_open = |header: &DataElementHeader| header.len.is_undefined();
        let inside = |header: &DataElementHeader, outside| match header.vr {
            VR::UN if header.tag.group() != END_OF_ITEM.group() => Syntax::Implicit,
            _ => outside,
        };
        let mut open = Vec::from_iter(is_open(&header).then(|| inside(&header, syntax)));
        while let Some(&syntax) = open.last() {
            let (nested, nested_value) = self.element_at(value.end, syntax)?;
            value.end = nested_value.end;
            if is_open(&nested) {
                open.push(inside(&nested, syntax));
            } else if [END_OF_ITEM, END_OF_SEQUENCE].contains(&nested.tag) {
                open.pop();
            }
        }
        // Odd groups are private, and most of a header.
        if header.tag.group().is_multiple_of(2) {
            self.values.insert(header.tag, value.clone());
        }
        if self.values.len() > MAX_FIELDS {
            return Err(too_many_fields());
        }
        Ok(value.end)
    }

    fn element_at(
        &self,
        offset: usize,
        syntax: Syntax,
    ) -> io::Result<(DataElementHeader, Range<usize>)> {
        let (header, header_len) = syntax.decode(&self.file[offset..])?;
        let (start, len) = (offset + header_len, header.len.get().unwrap_or(0) as usize);
        if len > self.file.len() - start {
            refuse!("is cut short: {} claims {len} bytes", name(header.tag));
        }
        Ok((header, start..start + len))
    }

    pub fn has(&self, tag: Tag) -> bool {
        self.values.get(&tag).is_some_and(|value| !value.is_empty())
    }

    pub fn bytes(&self, tag: Tag) -> io::Result<Bytes> {
        let value = self.values.get(&tag).ok_or_else(|| missing(tag))?;
        Ok(self.file.slice(value.clone()))
    }

    pub fn text(&self, tag: Tag) -> Option<String> {
        let text = String::from_utf8_lossy(&self.file[self.values.get(&tag)?.clone()]);
        Some(text.trim_matches([' ', '\0']).to_owned()).filter(|text| !text.is_empty())
    }

    /// The value of an element that holds one 16-bit number.
    pub fn count(&self, tag: Tag) -> io::Result<usize> {
        let decode = if self.big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        Ok(decode(*self.bytes(tag)?.first_chunk().ok_or_else(|| missing(tag))?).into())
    }

    /// The value of an element that holds `N` numbers as text.
    pub fn numbers<const N: usize>(&self, tag: Tag) -> io::Result<[f64; N]> {
        let value = self.text(tag).ok_or_else(|| missing(tag))?;
        let numbers = text::numbers::<f64>(value.split('\\'));
        let numbers = numbers.filter(|numbers| numbers.iter().all(|number| number.is_finite()));
        match numbers.and_then(|numbers| numbers.try_into().ok()) {
            Some(numbers) => Ok(numbers),
            None => refuse!("{} should be {N} number(s), not {}", name(tag), quoted(&value)),
        }
    }

    pub fn number_or(&self, tag: Tag, default: f64) -> io::Result<f64> {
        self.text(tag).map_or(Ok(default), |_| self.numbers(tag).map(|[number]| number))
    }
}

fn missing(tag: Tag) -> io::Error {
    bad(format!("has no {}", name(tag)))
}

fn name(tag: Tag) -> String {
    let entry = StandardDataDictionary.by_tag(tag);
    format!("{} {tag}", entry.map_or("element", |entry| entry.alias()))
}
