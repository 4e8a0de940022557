//! The attributes of a file, or of an item in a sequence.

use std::io;

use dicom_core::dictionary::{DataDictionary, DataDictionaryEntry};
use dicom_core::{Tag, VR};
use dicom_dictionary_std::StandardDataDictionary;
use dicom_encoding::text::{SpecificCharacterSet, TextCodec};

use super::attributes::{SPECIFIC_CHARACTER_SET, is_read_as_sequence, is_read_as_value};
use crate::io::error::{bad, quoted, refuse};

pub enum Value {
    Bytes { bytes: Vec<u8>, vr: VR, big_endian: bool },
    Items(Vec<Dataset>),
}

#[derive(Default)]
pub struct Dataset(Vec<(Tag, Value)>);

impl Dataset {
    pub fn insert(&mut self, tag: Tag, value: Value) {
        self.0.retain(|(old, _)| *old != tag);
        self.0.push((tag, value));
    }

    fn get(&self, tag: Tag) -> Option<&Value> {
        debug_assert!(is_read_as_value(tag) || is_read_as_sequence(tag), "{tag} is never read");
        self.0.iter().find(|(known, _)| *known == tag).map(|(_, value)| value)
    }

    pub fn items(&self, tag: Tag) -> &[Self] {
        if let Some(Value::Items(items)) = self.get(tag) { items } else { &[] }
    }

    fn bytes(&self, tag: Tag) -> &[u8] {
        if let Some(Value::Bytes { bytes, .. }) = self.get(tag) { bytes } else { &[] }
    }

    /// Whether the attribute is there, and is not left blank.
    pub fn has(&self, tag: Tag) -> bool {
        match self.get(tag) {
            Some(Value::Bytes { bytes, vr: VR::DS | VR::IS, .. }) => {
                bytes.iter().any(|byte| !b" \0\\".contains(byte))
            }
            _ => !self.bytes(tag).is_empty(),
        }
    }

    /// A code, a UID or other text that is ASCII in every character set.
    pub fn text(&self, tag: Tag) -> Option<String> {
        printable(&String::from_utf8_lossy(self.bytes(tag)))
    }

    /// Text in the file's own character set.
    pub fn prose(&self, tag: Tag) -> Option<String> {
        let codes = self.text(SPECIFIC_CHARACTER_SET).unwrap_or_default();
        let set = codes.rsplit('\\').find_map(SpecificCharacterSet::from_code).unwrap_or_default();
        printable(&set.decode(self.bytes(tag)).ok()?)
    }

    /// The value in pieces of `N` bytes, each little-endian.
    fn pieces<const N: usize>(&self, tag: Tag) -> impl Iterator<Item = [u8; N]> {
        let swapped = matches!(self.get(tag), Some(Value::Bytes { big_endian: true, .. }));
        self.bytes(tag).as_chunks().0.iter().copied().map(move |mut piece| {
            if swapped {
                piece.reverse();
            }
            piece
        })
    }

    /// A value of 16-bit numbers whose sign, if any, another attribute settles.
    pub fn words(&self, tag: Tag) -> Vec<u16> {
        self.pieces(tag).map(u16::from_le_bytes).collect()
    }

    /// Every number in a value, whether they are text or binary.
    pub fn numbers(&self, tag: Tag) -> io::Result<Vec<f64>> {
        let Some(Value::Bytes { vr, .. }) = self.get(tag) else { return Ok(Vec::new()) };
        let numbers: Vec<f64> = match vr {
            VR::US => self.pieces(tag).map(|x| u16::from_le_bytes(x).into()).collect(),
            VR::SS => self.pieces(tag).map(|x| i16::from_le_bytes(x).into()).collect(),
            VR::UL => self.pieces(tag).map(|x| u32::from_le_bytes(x).into()).collect(),
            VR::SL => self.pieces(tag).map(|x| i32::from_le_bytes(x).into()).collect(),
            VR::FL => self.pieces(tag).map(|x| f32::from_le_bytes(x).into()).collect(),
            VR::FD => self.pieces(tag).map(f64::from_le_bytes).collect(),
            _ => {
                let text = String::from_utf8_lossy(self.bytes(tag));
                let list = text.trim_end_matches(|c: char| c == '\\' || is_padding(c));
                list.split_terminator('\\').map(decimal).collect()
            }
        };
        if !numbers.iter().all(|number| number.is_finite()) {
            return Err(self.malformed(tag, "numbers"));
        }
        Ok(numbers)
    }

    /// A value of `N` numbers, if it is not blank.
    pub fn array<const N: usize>(&self, tag: Tag) -> io::Result<Option<[f64; N]>> {
        match self.numbers(tag)? {
            numbers if numbers.is_empty() => Ok(None),
            numbers => match numbers.try_into() {
                Ok(numbers) => Ok(Some(numbers)),
                Err(_) => Err(self.malformed(tag, &format!("{N} numbers"))),
            },
        }
    }

    /// A value of one number, which some writers repeat.
    pub fn number(&self, tag: Tag) -> io::Result<Option<f64>> {
        match &self.numbers(tag)?[..] {
            [] => Ok(None),
            [first, rest @ ..] if rest.iter().all(|other| other == first) => Ok(Some(*first)),
            _ => Err(self.malformed(tag, "one number")),
        }
    }

    /// A number that an image can do without, and so is not refused for.
    pub fn hint(&self, tag: Tag) -> Option<f64> {
        self.numbers(tag).ok()?.first().copied()
    }

    pub fn count(&self, tag: Tag) -> io::Result<Option<usize>> {
        match self.number(tag)? {
            Some(number) if number as u32 as f64 != number => Err(self.malformed(tag, "a count")),
            number => Ok(number.map(|number| number as usize)),
        }
    }

    pub fn required_count(&self, tag: Tag) -> io::Result<usize> {
        let Some(count) = self.count(tag)? else { refuse!("has no {}", name(tag)) };
        Ok(count)
    }

    fn malformed(&self, tag: Tag, wanted: &str) -> io::Error {
        // A damaged length makes a value run on into others, the patient's among them.
        let text = self.text(tag).unwrap_or_default();
        let is_numeric = |c: char| c.is_ascii_digit() || "+-.,eE\\ ".contains(c);
        let is_shown = text.len() <= 4 || text.chars().all(is_numeric);
        let found = if is_shown { format!(", not {}", quoted(&text)) } else { String::new() };
        bad(format!("{} should be {wanted}{found}", name(tag)))
    }
}

/// The text up to any control character, without its padding.
fn printable(text: &str) -> Option<String> {
    let text = text.trim_start().split(char::is_control).next()?.trim_end();
    (!text.is_empty()).then(|| text.to_owned())
}

fn is_padding(c: char) -> bool {
    c == '\0' || c.is_whitespace()
}

/// A number, or else NaN. Some consoles write their locale's comma or Fortran's exponent, or pad
/// each number of a list.
fn decimal(word: &str) -> f64 {
    let word = word.trim_start_matches(is_padding).split(char::is_control).next().unwrap_or("");
    word.trim().replace(',', ".").replace(['D', 'd'], "e").parse().unwrap_or(f64::NAN)
}

/// The type that the standard gives an attribute.
pub fn standard_vr(tag: Tag) -> VR {
    StandardDataDictionary.by_tag(tag).map_or(VR::UN, |entry| entry.vr().relaxed())
}

pub fn name(tag: Tag) -> String {
    let entry = StandardDataDictionary.by_tag(tag);
    format!("{} {tag}", entry.map_or("element", |entry| entry.alias()))
}
