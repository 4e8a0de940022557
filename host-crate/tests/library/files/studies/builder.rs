//! DICOM files and zips, put together element by element.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use dicom_core::Tag;
pub use dicom_dictionary_std::tags::*;
use flate2::write::DeflateEncoder;

pub const IMPLICIT: &str = "1.2.840.10008.1.2";
pub const EXPLICIT: &str = "1.2.840.10008.1.2.1";
pub const BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";
pub const DEFLATED: &str = "1.2.840.10008.1.2.1.99";

const ITEM: Tag = Tag(0xFFFE, 0xE000);

#[derive(Clone)]
enum Value {
    /// Little-endian numbers of some width, or text.
    Plain(&'static str, usize, Vec<u8>),
    Items(Vec<Dataset>),
    Fragments(Vec<Vec<u8>>),
}

#[derive(Clone, Default)]
pub struct Dataset(BTreeMap<Tag, Value>);

pub fn item() -> Dataset {
    Dataset::default()
}

/// Slice `index` of axial CT series 2: 6 by 4 voxels of 0.75 by 0.5 by 2.5 mm, which count up from
/// 1 through the series.
pub fn slice(index: u16) -> Dataset {
    (item().text(SOP_CLASS_UID, "1.2.840.10008.5.1.4.1.1.2"))
        .text(SOP_INSTANCE_UID, format!("2.25.100{index}"))
        .text(MODALITY, "CT")
        .text(PATIENT_NAME, "Doe^Jane")
        .text(PATIENT_ID, "ID-4711")
        .in_series(2)
        .numbers(INSTANCE_NUMBER, index + 1)
        .at(2.5 * f64::from(index))
        .numbers(IMAGE_ORIENTATION_PATIENT, r"1\0\0\0\1\0")
        .numbers(PIXEL_SPACING, r"0.5\0.75")
        .text(PHOTOMETRIC_INTERPRETATION, "MONOCHROME2")
        .words(ROWS, [4])
        .words(COLUMNS, [6])
        .bits(16, 16, false)
        .pixels((1..=24).map(|n| n + 24 * index))
}

impl Dataset {
    pub fn plain(mut self, tag: Tag, vr: &'static str, width: usize, bytes: Vec<u8>) -> Self {
        self.0.insert(tag, Value::Plain(vr, width, bytes));
        self
    }

    pub fn text(self, tag: Tag, text: impl ToString) -> Self {
        self.plain(tag, "LO", 1, text.to_string().into_bytes())
    }

    pub fn numbers(self, tag: Tag, text: impl ToString) -> Self {
        self.plain(tag, "DS", 1, text.to_string().into_bytes())
    }

    pub fn words(self, tag: Tag, words: impl IntoIterator<Item = u16>) -> Self {
        self.plain(tag, "US", 2, words.into_iter().flat_map(u16::to_le_bytes).collect())
    }

    pub fn items(mut self, tag: Tag, items: impl IntoIterator<Item = Self>) -> Self {
        self.0.insert(tag, Value::Items(items.into_iter().collect()));
        self
    }

    pub fn without(mut self, tags: &[Tag]) -> Self {
        self.0.retain(|tag, _| !tags.contains(tag));
        self
    }

    pub fn in_series(self, number: u32) -> Self {
        (self.text(SERIES_INSTANCE_UID, format!("2.25.{number}")))
            .numbers(SERIES_NUMBER, number)
            .text(SERIES_DESCRIPTION, format!("Series {number}"))
    }

    pub fn at(self, z: f64) -> Self {
        self.numbers(IMAGE_POSITION_PATIENT, format!(r"0\0\{z}"))
    }

    pub fn bits(self, allocated: u16, stored: u16, signed: bool) -> Self {
        (self.words(BITS_ALLOCATED, [allocated]).words(BITS_STORED, [stored]))
            .words(HIGH_BIT, [stored - 1])
            .words(PIXEL_REPRESENTATION, [signed.into()])
    }

    pub fn pixels(self, words: impl IntoIterator<Item = u16>) -> Self {
        self.plain(PIXEL_DATA, "OW", 2, words.into_iter().flat_map(u16::to_le_bytes).collect())
    }

    pub fn fragments(mut self, fragments: impl IntoIterator<Item = Vec<u8>>) -> Self {
        self.0.insert(PIXEL_DATA, Value::Fragments(fragments.into_iter().collect()));
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.file(EXPLICIT)
    }

    pub fn file(&self, syntax: &str) -> Vec<u8> {
        let meta = item().text(TRANSFER_SYNTAX_UID, syntax).bare(EXPLICIT);
        let body = if syntax == DEFLATED { deflate(&self.bare(syntax)) } else { self.bare(syntax) };
        [&[0; 128][..], b"DICM", &meta, &body].concat()
    }

    /// The elements alone. Sequences state their length in the implicit syntax, and else end in a
    /// marker.
    pub fn bare(&self, syntax: &str) -> Vec<u8> {
        let element = |tag, vr, value: &[u8]| element(syntax, tag, vr, Some(value));
        let open = |tag, vr, value: Vec<u8>, end| match syntax {
            IMPLICIT => element(tag, vr, &value),
            _ => [self::element(syntax, tag, vr, None), value, element(end, "", &[])].concat(),
        };
        let (end_of_item, end_of_sequence) = (Tag(0xFFFE, 0xE00D), Tag(0xFFFE, 0xE0DD));
        let encode = |(&tag, value): (&Tag, &Value)| match value.clone() {
            Value::Plain(vr, width, mut bytes) => {
                if syntax == BIG_ENDIAN {
                    bytes.chunks_mut(width).for_each(<[u8]>::reverse);
                }
                element(tag, vr, &bytes)
            }
            Value::Items(items) => {
                let items =
                    items.iter().flat_map(|it| open(ITEM, "", it.bare(syntax), end_of_item));
                open(tag, "SQ", items.collect(), end_of_sequence)
            }
            Value::Fragments(fragments) => {
                let with_table = [vec![]].into_iter().chain(fragments);
                let items = with_table.flat_map(|fragment| element(ITEM, "", &fragment));
                open(tag, "OB", items.collect(), end_of_sequence)
            }
        };
        self.0.iter().flat_map(encode).collect()
    }
}

fn element(syntax: &str, Tag(group, number): Tag, vr: &str, value: Option<&[u8]>) -> Vec<u8> {
    let encode = |value: u32, width: usize| match syntax {
        BIG_ENDIAN => value.to_be_bytes()[4 - width..].to_vec(),
        _ => value.to_le_bytes()[..width].to_vec(),
    };
    let padding = vec![0; value.map_or(0, |value| value.len() % 2)];
    let len = value.map_or(u32::MAX, |value| (value.len() + padding.len()) as u32);
    let rest = match vr {
        _ if syntax == IMPLICIT || vr.is_empty() => encode(len, 4),
        "OB" | "OD" | "OF" | "OW" | "SQ" | "UN" => {
            [vr.as_bytes(), &[0; 2], &encode(len, 4)].concat()
        }
        _ => [vr.as_bytes(), &encode(len, 2)].concat(),
    };
    let tag = [encode(group.into(), 2), encode(number.into(), 2)].concat();
    [&tag[..], &rest, value.unwrap_or_default(), &padding].concat()
}

pub fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zip(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        let method = match bytes.len() {
            0 => zip::CompressionMethod::Stored,
            _ => zip::CompressionMethod::Deflated,
        };
        let options = zip::write::SimpleFileOptions::default().compression_method(method);
        archive.start_file(name, options).unwrap();
        archive.write_all(&bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
