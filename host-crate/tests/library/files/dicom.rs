use std::collections::BTreeMap;

use super::*;

const IMPLICIT: &str = "1.2.840.10008.1.2";
const EXPLICIT: &str = "1.2.840.10008.1.2.1";
const BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";

const SERIES: u32 = 0x0020_000e;
const POSITION: u32 = 0x0020_0032;
const ORIENTATION: u32 = 0x0020_0037;
const INTERCEPT: u32 = 0x0028_1052;
const SLOPE: u32 = 0x0028_1053;
const PIXELS: u32 = 0x7fe0_0010;

/// A sagittal slice of 3 columns and 2 rows, to be altered element by element.
pub struct Slice {
    syntax: &'static str,
    elements: BTreeMap<u32, (&'static str, Vec<u8>)>,
}

impl Slice {
    /// Slice `index` of a series whose values count up from 1.
    pub fn new(syntax: &'static str, index: u16) -> Self {
        Self { syntax, elements: BTreeMap::new() }
            .text(SERIES, "UI", "1.2.3")
            .text(POSITION, "DS", &format!("{}\\20\\30", 10 - 4 * i32::from(index)))
            .text(ORIENTATION, "DS", "0\\1\\0\\0\\0\\-1")
            .text(0x0028_0004, "CS", "MONOCHROME2")
            .text(0x0028_0030, "DS", "3\\2")
            .words(0x0028_0010, "US", &[2])
            .words(0x0028_0011, "US", &[3])
            .bits(16, 1)
            .words(PIXELS, "OW", &[1, 2, 3, 4, 5, 6].map(|x| x + 6 * index))
    }

    pub fn explicit() -> Self {
        Self::new(EXPLICIT, 0)
    }

    fn bits(self, stored: u16, signed: u16) -> Self {
        let values = (0x0028_0100..).zip([16, stored, stored - 1, signed]);
        values.fold(self, |slice, (tag, value)| slice.words(tag, "US", &[value]))
    }

    fn text(mut self, tag: u32, kind: &'static str, text: &str) -> Self {
        let width = text.len().next_multiple_of(2);
        self.elements.insert(tag, (kind, format!("{text:width$}").into_bytes()));
        self
    }

    fn words(mut self, tag: u32, kind: &'static str, words: &[u16]) -> Self {
        let encode = if self.syntax == BIG_ENDIAN { u16::to_be_bytes } else { u16::to_le_bytes };
        self.elements.insert(tag, (kind, words.iter().copied().flat_map(encode).collect()));
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut file = [&[0; 128][..], b"DICM"].concat();
        let mut put = |syntax: &str, tag: u32, kind: &str, value: Option<&[u8]>| {
            let number = |value: u32, width: usize| match syntax {
                BIG_ENDIAN => value.to_be_bytes()[4 - width..].to_vec(),
                _ => value.to_le_bytes()[..width].to_vec(),
            };
            let len = value.map_or(u32::MAX, |value| value.len() as u32);
            file.extend([number(tag >> 16, 2), number(tag, 2)].concat());
            file.extend(match kind {
                _ if syntax == IMPLICIT || kind.is_empty() => number(len, 4),
                "OW" | "SQ" => join(&format!("{kind}\0\0"), &number(len, 4)),
                _ => join(kind, &number(len, 2)),
            });
            file.extend(value.unwrap_or_default());
        };
        put(EXPLICIT, 0x0002_0010, "UI", Some(format!("{}\0", self.syntax).as_bytes()));
        // A sequence of no stated length, with pixels in it that are not the image's.
        put(self.syntax, 0x0008_1140, "SQ", None);
        put(self.syntax, 0xfffe_e000, "", None);
        put(self.syntax, PIXELS, "OW", Some(&[9; 12]));
        put(self.syntax, 0xfffe_e00d, "", Some(&[]));
        put(self.syntax, 0xfffe_e0dd, "", Some(&[]));
        for (&tag, (kind, value)) in &self.elements {
            put(self.syntax, tag, kind, Some(value));
        }
        file
    }
}

/// Three slices, whose names are not in the order of their positions.
fn series(syntax: &'static str, alter: impl Fn(Slice, u16) -> Slice) -> Folder {
    let folder = Folder::new();
    for (index, name) in (0..).zip(["b", "c.dcm", "a"]) {
        folder.put(name, alter(Slice::new(syntax, index), index).bytes());
    }
    folder.put("README", "three slices");
    folder
}

#[test]
fn slices_are_ordered_by_position() {
    for syntax in [IMPLICIT, EXPLICIT, BIG_ENDIAN] {
        let array = series(syntax, |slice, _| slice).read("");
        assert_eq!((array.grid().shape(), values(&array)), (&[3, 2, 3][..], ramp(18)));
        assert_affine(
            &array,
            [[0.0, 0.0, 4.0, -10.0], [-2.0, 0.0, 0.0, -20.0], [0.0, -3.0, 0.0, 30.0]],
        );
    }
}

#[test]
fn each_slice_has_its_own_rescale() {
    let shared = series(EXPLICIT, |slice, _| slice.text(INTERCEPT, "DS", "-1024")).read("");
    assert_eq!((shared.stored_dtype(), values(&shared)[17]), (Dtype::I16, -1006.0));

    let own = series(EXPLICIT, |slice, index| slice.text(SLOPE, "DS", &format!("{}", index + 1)));
    let wanted: Vec<_> = (0..18).map(|n| f64::from((n + 1) * (n / 6 + 1))).collect();
    assert_eq!(values(&own.read("")), wanted);
}

#[test]
fn only_the_stored_bits_count() {
    let pixels = [0x0fff, 0xf001, 0x0800, 0, 0, 0];
    for (signed, wanted) in [(0, [4095.0, 1.0, 2048.0]), (1, [-1.0, 1.0, -2048.0])] {
        let folder =
            series(EXPLICIT, |slice, _| slice.bits(12, signed).words(PIXELS, "OW", &pixels));
        assert_eq!(values(&folder.read(""))[..3], wanted);
    }
}

#[test]
fn a_tilted_gantry_shears_the_grid() {
    let position = |index: u16| format!("{}\\{index}\\0", -4 * i32::from(index));
    let array =
        series(EXPLICIT, |slice, index| slice.text(POSITION, "DS", &position(index))).read("");
    assert_affine(&array, [[0.0, 0.0, 4.0, 0.0], [-2.0, 0.0, -1.0, 0.0], [0.0, -3.0, 0.0, 0.0]]);
}

#[test]
fn what_is_not_one_volume_is_named() {
    let cases = [
        (SERIES, "UI", "1.2.4", "mixes 2 DICOM series"),
        (POSITION, "DS", "-2\\20\\30", "between \"c.dcm\" and \"a\" is 8.000 mm"),
        (POSITION, "DS", "6\\20\\30", "same position"),
        (ORIENTATION, "DS", "1\\0\\0\\0\\1\\0", "orientation"),
        (0x0028_0004, "CS", "RGB", "colour"),
        (0x0028_0008, "IS", "2", "multi-frame"),
    ];
    for (tag, kind, text, cause) in cases {
        let alter_last =
            |slice: Slice, index| if index == 2 { slice.text(tag, kind, text) } else { slice };
        series(EXPLICIT, alter_last).assert_refuses("", cause);
    }
    series("1.2.840.10008.1.2.4.90", |slice, _| slice).assert_refuses("", "JPEG 2000");
    Folder::new().assert_refuses("", "no DICOM files");

    let (folder, first) = (series(EXPLICIT, |slice, _| slice), Slice::explicit().bytes());
    folder.put("b", &first[..first.len() - 2]).assert_refuses("", "\"b\": is cut short");
}

#[test]
fn false_claims_and_too_many_elements_are_refused() {
    let assert_refused = |bytes: &[u8], cause| {
        Folder::new().put("a.dcm", bytes).assert_refuses("", cause);
    };
    let huge = Slice::explicit().words(0x0028_0010, "US", &[u16::MAX]);
    assert_refused(&huge.bytes(), "12 bytes for 3 by 65535 pixels");

    let mut bytes = Slice::explicit().bytes();
    let length_of_pixels = bytes.len() - 16;
    bytes[length_of_pixels + 3] = 0xf0;
    assert_refused(&bytes, "claims 4026531852 bytes");

    let tags = (0x0100_0000..0x0100_c400).chain(0x0102_0000..0x0102_c400);
    let crowded = tags.fold(Slice::explicit(), |slice, tag| slice.words(tag, "US", &[0]));
    assert_refused(&crowded.bytes(), "limit of 100000 fields");
}
