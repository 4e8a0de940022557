//! The text headers of NRRD and MetaImage, and data that is written out as text.

use std::collections::BTreeMap;
use std::io;
use std::str::FromStr;

use super::error::{bad, quoted, refuse};
use super::payload::{MAX_FIELDS, MAX_HEADER, header_too_long, too_many_fields};
use crate::memory::scratch::Buffer;
use crate::volume::buffer::Bytes;
use crate::volume::{Array, Encoding, Grid, MAX_AXES};
use crate::{Dtype, Element, with_dtype};

/// More numbers than any field needs: a matrix for the most axes that an array may have.
const MAX_NUMBERS: usize = MAX_AXES * MAX_AXES;

/// The most bytes in the name of a data file, as in a path on Linux.
const MAX_PATH: usize = 4096;

pub(super) const PIXELS_AS_MILLIMETRES: &str =
    "its lengths are in pixels, each of which is taken as 1 mm";

/// The lines at the start of a file.
pub(super) struct Lines<'a> {
    file: &'a [u8],
    /// Where the next line starts.
    pub offset: usize,
    ending: u8,
}

impl<'a> Lines<'a> {
    pub fn new(file: &'a [u8]) -> io::Result<Self> {
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = file {
            refuse!("its header is UTF-16 text; save it as UTF-8");
        }
        let byte_order_mark = "\u{feff}".as_bytes();
        let offset = if file.starts_with(byte_order_mark) { byte_order_mark.len() } else { 0 };
        // Binary data may follow a line, so the first line settles how they all end.
        let mut from_first_end = file.iter().take(MAX_HEADER).skip_while(|c| !b"\r\n".contains(c));
        let lone_return =
            from_first_end.next() == Some(&b'\r') && from_first_end.next() != Some(&b'\n');
        Ok(Self { file, offset, ending: if lone_return { b'\r' } else { b'\n' } })
    }

    /// The next line, trimmed.
    pub fn next(&mut self) -> io::Result<Option<String>> {
        let allowed = &self.file[self.offset..self.file.len().min(MAX_HEADER + 1)];
        let Some(line) = allowed.split_inclusive(|&byte| byte == self.ending).next() else {
            return Ok(None);
        };
        self.offset += line.len();
        if self.offset > MAX_HEADER {
            return Err(header_too_long());
        }
        Ok(Some(String::from_utf8_lossy(line).trim().to_owned()))
    }
}

/// A header's fields, found by name whatever its case and spaces.
#[derive(Default)]
pub(super) struct Fields(BTreeMap<String, String>);

/// `name` without what does not tell names apart.
pub(super) fn plain(name: &str) -> String {
    name.chars().filter(|c| !c.is_whitespace()).map(|c| c.to_ascii_lowercase()).collect()
}

impl Fields {
    pub fn insert(&mut self, name: &str, value: &str) -> io::Result<()> {
        let (key, value) = (plain(name), value.trim());
        if self.0.len() == MAX_FIELDS {
            return Err(too_many_fields());
        }
        match self.0.insert(key, value.to_owned()) {
            Some(old) if old != value && !name.trim().eq_ignore_ascii_case("comment") => {
                refuse!("its header gives {} twice, with different values", quoted(name.trim()))
            }
            _ => Ok(()),
        }
    }

    /// Adds a line to the value of a field.
    pub fn continue_value(&mut self, name: &str, line: &str) {
        if let Some(value) = self.0.get_mut(&plain(name)) {
            value.extend([" ", line]);
        }
    }

    /// The [`plain`] name of each field.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(&plain(name)).map(String::as_str)
    }

    pub fn require(&self, name: &str) -> io::Result<&str> {
        self.get(name).ok_or_else(|| missing(name))
    }

    /// The field's numbers, of which there must be `count`.
    pub fn numbers<T: FromStr>(&self, name: &str, count: usize) -> io::Result<Option<Vec<T>>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        match numbers(value.split_whitespace()) {
            Some(numbers) if numbers.len() == count => Ok(Some(numbers)),
            _ => refuse!("`{name}` should be {count} plain number(s), not {}", quoted(value)),
        }
    }

    pub fn number<T: FromStr>(&self, name: &str) -> io::Result<Option<T>> {
        Ok(self.numbers(name, 1)?.and_then(|mut numbers| numbers.pop()))
    }

    /// The lengths in the field `lengths`, as many as the field `axes` says.
    pub fn shape(&self, axes: &str, lengths: &str) -> io::Result<Vec<usize>> {
        let count = self.number(axes)?.ok_or_else(|| missing(axes))?;
        let shape = self.numbers(lengths, count)?.ok_or_else(|| missing(lengths))?;
        if shape.is_empty() || shape.contains(&0) {
            refuse!("its header claims the impossible shape {}", quoted(self.require(lengths)?));
        }
        Ok(shape)
    }
}

fn missing(name: &str) -> io::Error {
    bad(format!("its header has no `{name}` field"))
}

pub(super) fn numbers<'a, T: FromStr>(words: impl Iterator<Item = &'a str>) -> Option<Vec<T>> {
    words.take(MAX_NUMBERS + 1).map(|word| word.trim().parse().ok()).collect()
}

/// Whether `unit` counts samples, as an uncalibrated microscope's does, and so is no length.
pub(super) fn is_pixels(unit: &str) -> bool {
    matches!(unit.to_lowercase().trim_end_matches('s'), "pixel" | "px" | "voxel")
}

pub(super) fn millimetres_per(unit: &str) -> io::Result<f64> {
    Ok(match unit.to_lowercase().trim_end_matches('s') {
        _ if is_pixels(unit) => 1.0,
        "" | "?" | "mm" | "millimeter" | "millimetre" => 1.0,
        "m" | "meter" | "metre" => 1e3,
        "cm" | "centimeter" | "centimetre" => 10.0,
        "um" | "µm" | "μm" | "micron" | "micrometer" | "micrometre" => 1e-3,
        "nm" | "nanometer" | "nanometre" => 1e-6,
        _ => refuse!("the unit of length {} is unknown; use m, cm, mm, um or nm", quoted(unit)),
    })
}

/// Refuses what is not one file's name, such as the ways of naming a file for each slice.
pub(super) fn check_one_data_file(name: &str) -> io::Result<()> {
    if !(1..=MAX_PATH).contains(&name.trim().len()) || name.contains('\0') {
        refuse!("its header names the impossible data file {}", quoted(name.trim()));
    }
    let words: Vec<_> = name.split_whitespace().take(4).collect();
    let numbered = matches!(words[..], [pattern, _, _, _] if pattern.contains('%'));
    if numbered || words.first() == Some(&"LIST") {
        refuse!("its data is spread over a list of files, which is not supported; join them");
    }
    Ok(())
}

/// The array whose elements are written out in `text`.
pub(super) fn parse_elements(text: &[u8], grid: Grid, dtype: Dtype) -> io::Result<Array> {
    let words = || {
        let words = text.split(|byte| byte.is_ascii_whitespace() || b",;\x0b".contains(byte));
        words.filter(|word| !word.is_empty())
    };
    let (found, wanted) = (words().count(), grid.len());
    if found != wanted {
        refuse!("its header declares {wanted} values, but the text holds {found}");
    }
    let mut buffer = Buffer::zeroed(wanted * dtype.size())?;
    for (index, (bytes, word)) in buffer.chunks_mut(dtype.size()).zip(words()).enumerate() {
        let word = String::from_utf8_lossy(word);
        let Some(bits) = parse_bits(&word, dtype) else {
            refuse!("value {} of the text, {}, is not a valid {dtype}", index + 1, quoted(&word));
        };
        bytes.copy_from_slice(&bits.to_le_bytes()[..dtype.size()]);
    }
    Ok(Array::from_bytes(grid, Bytes::new(buffer), Encoding::new(dtype, false)))
}

fn parse_bits(word: &str, dtype: Dtype) -> Option<u64> {
    with_dtype!(dtype, T => word.parse::<T>().ok().map(T::to_word))
}
