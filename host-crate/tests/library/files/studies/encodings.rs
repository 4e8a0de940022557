use super::streams::*;
use super::*;

pub const RLE: &str = "1.2.840.10008.1.2.5";

pub fn jpeg(number: u8) -> String {
    format!("1.2.840.10008.1.2.4.{number}")
}

/// A frame of 24 pixels of 16 bits: a run of 1 in the high bytes, and 0 to 23 in the low ones.
pub fn rle() -> Vec<u8> {
    let table = [2, 64, 68].into_iter().chain([0; 13]).flat_map(u32::to_le_bytes);
    table.chain([128, 233, 1, 0]).chain([23]).chain(0..24).collect()
}

/// A file in each codec, its values, and how far off they may be.
pub fn compressed() -> Vec<(Vec<u8>, Vec<f64>, f64)> {
    let squares = |less: i32| (0..24).map(|n| f64::from(7 * n * n - less)).collect::<Vec<_>>();
    let tens = (0..24).map(|n| f64::from(10 * n)).collect();
    let cases = [
        (LOSSLESS_JPEG, 70, (16, 16, false), squares(0), 0.0),
        (LOSSLESS_JPEG_SIGNED, 57, (16, 12, true), squares(2000), 0.0),
        (BASELINE_JPEG, 50, (8, 8, false), tens, 1.0),
        (EXTENDED_JPEG, 51, (16, 12, false), squares(0), 1.0),
        (JPEG_LS_SIGNED, 80, (16, 16, true), squares(2000), 0.0),
        (JPEG_LS_NEAR, 81, (16, 12, false), squares(0), 2.0),
        (JPEG_2000_SIGNED, 90, (16, 16, true), squares(2000), 0.0),
        (JPEG_2000_UNMARKED, 90, (16, 12, true), squares(2000), 0.0),
        (JP2, 90, (16, 16, false), squares(0), 0.0),
        (JPEG_2000_LOSSY, 91, (16, 16, false), squares(0), 1.0),
    ];
    let files = cases.into_iter().map(|(stream, syntax, (all, stored, signed), values, error)| {
        // Two frames, of which the first lies in two fragments.
        let stream = bytes(stream);
        let fragments = [&stream[..20], &stream[20..], &stream].map(<[u8]>::to_vec);
        let file = frames(2).bits(all, stored, signed).fragments(fragments).file(&jpeg(syntax));
        (file, values.repeat(2), error)
    });
    let runs = (256..280).map(f64::from).collect::<Vec<_>>().repeat(2);
    files.chain([(frames(2).fragments([rle(), rle()]).file(RLE), runs, 0.0)]).collect()
}

#[test]
fn every_codec_gives_its_values() {
    for (case, (file, wanted, error)) in compressed().into_iter().enumerate() {
        let got = values(&read("a", file));
        assert_eq!(got.len(), wanted.len());
        assert!(got.iter().zip(&wanted).all(|(a, b)| (a - b).abs() <= error), "{case}: {got:?}");
    }
}

#[test]
fn every_syntax_is_read_with_or_without_its_preamble() {
    for syntax in [IMPLICIT, EXPLICIT, BIG_ENDIAN, DEFLATED] {
        let file = slice(0).file(syntax);
        for file in [&file[..], &file[128..], &file[132..], &slice(0).bare(syntax)] {
            assert_ramp(&read("IM1", file), &[6, 4, 1]);
        }
    }
    let meta = &item().file(EXPLICIT);
    assert_ramp(&read("lies", [&meta[..], &slice(0).bare(IMPLICIT)].concat()), &[6, 4, 1]);
}

#[test]
fn a_frame_may_be_a_plain_or_a_deflated_fragment() {
    let fragment = |bytes: Vec<u8>| slice(0).fragments([bytes]);
    let plain = fragment(ramp_bytes(24)).file("1.2.840.10008.1.2.1.98");
    let deflated = fragment(deflate(&ramp_bytes(24))).file("1.2.840.10008.1.2.8.1");
    for file in [plain, deflated] {
        assert_ramp(&read("a", file), &[6, 4, 1]);
    }
}

#[test]
fn small_pixels_run_on_from_frame_to_frame() {
    let three_by_three = frames(3).numbers(SLICE_THICKNESS, 1).words(ROWS, [3]).words(COLUMNS, [3]);
    for (syntax, vr, width) in [(EXPLICIT, "OB", 1), (BIG_ENDIAN, "OB", 1), (BIG_ENDIAN, "OW", 2)] {
        let of = |bits, bytes| {
            let image = three_by_three.clone().bits(bits, bits, false);
            read("a", image.plain(PIXEL_DATA, vr, width, bytes).file(syntax))
        };
        assert_ramp(&of(8, (1..=28).collect()), &[3, 3, 3]);
        let bits = 0b101_0011_1000_1111_0000_1100_1011_u32;
        let wanted: Vec<_> = (0..27).map(|at| f64::from(bits >> at & 1)).collect();
        assert_eq!(values(&of(1, bits.to_le_bytes().into())), wanted, "{syntax} {vr}");
    }
}

#[test]
fn floats_and_wide_integers_keep_their_type() {
    let floats = (1..=24).flat_map(|n| (n as f32).to_le_bytes()).collect();
    let doubles = (1..=24).flat_map(|n| f64::from(n).to_le_bytes()).collect();
    let integers = (1..=24).flat_map(i32::to_le_bytes).collect();
    let empty = || slice(0).without(&[PIXEL_DATA]);
    let cases = [
        (empty().bits(32, 32, false).plain(FLOAT_PIXEL_DATA, "OF", 4, floats), Dtype::F32),
        (empty().bits(64, 64, false).plain(DOUBLE_FLOAT_PIXEL_DATA, "OD", 8, doubles), Dtype::F64),
        (empty().bits(32, 32, true).plain(PIXEL_DATA, "OW", 4, integers), Dtype::I32),
    ];
    for (image, dtype) in cases {
        for syntax in [IMPLICIT, BIG_ENDIAN] {
            let array = read("a", image.file(syntax));
            assert_eq!((array.dtype(), values(&array)), (dtype, ramp(24)));
        }
    }
}

#[test]
fn numbers_are_read_as_scanners_write_them() {
    for slope in ["+2.5", " 2.50E+00", "2,5", "25D-1", r"2.5\2.5", r"2.5\", "2.5\0\0\0"] {
        let array = read("a", slice(0).numbers(RESCALE_SLOPE, slope).bytes());
        assert_eq!(values(&array)[1], 5.0, "{slope:?}");
    }
    let unknown = slice(0).plain(RESCALE_SLOPE, "UN", 1, b"2.5 ".into());
    let binary = slice(0).plain(RESCALE_SLOPE, "FD", 8, 2.5_f64.to_le_bytes().into());
    for image in [unknown, binary] {
        assert_eq!(values(&read("a", image.file(BIG_ENDIAN)))[1], 5.0);
    }
    let blank = slice(0).numbers(RESCALE_SLOPE, "  ").numbers(SLICE_THICKNESS, "n/a");
    assert_ramp(&read("a", blank.numbers(NUMBER_OF_FRAMES, "1.0").bytes()), &[6, 4, 1]);

    let counted = frames(2).numbers(NUMBER_OF_FRAMES, "1A").numbers(SLICE_THICKNESS, 1);
    let counted = read("a", counted.bytes());
    assert_eq!(values(&counted), ramp(48));
    assert_warns(&counted, "NumberOfFrames");
    for slope in ["two", "nan", r"1\2", "1,000.5"] {
        assert_refused("a", slice(0).numbers(RESCALE_SLOPE, slope).bytes(), "RescaleSlope");
    }
}

#[test]
fn spare_bytes_after_the_pixels_get_a_warning() {
    let array = read("a", slice(0).pixels(1..=30).bytes());
    assert_eq!(values(&array), ramp(24));
    assert_warns(&array, "12 bytes after");
}

#[test]
fn colour_and_unknown_codecs_are_refused_by_name() {
    for colours in ["RGB", "PALETTE COLOR", "YBR_FULL_422"] {
        assert_refused("a", slice(0).text(PHOTOMETRIC_INTERPRETATION, colours).bytes(), colours);
    }
    assert_refused("a", slice(0).words(SAMPLES_PER_PIXEL, [3]).bytes(), "colour");
    for (syntax, name) in [(201, "high-throughput"), (110, "JPEG XL"), (102, "video")] {
        assert_refused("a", slice(0).fragments([vec![0; 4]]).file(&jpeg(syntax)), name);
    }
}

#[test]
fn each_number_of_a_list_may_be_padded() {
    for spacing in ["0.5\0\\0.75", "0.5\r\n\\\t0.75", "\x000.5\\0.75\0"] {
        assert_affine(&series_of(|it, _| it.numbers(PIXEL_SPACING, spacing)).read(""), AXIAL);
    }
    let array = read("a", slice(0).numbers(RESCALE_INTERCEPT, "\0-1024").bytes());
    assert_eq!(values(&array)[0], -1023.0);
}

#[test]
fn jpeg_2000_of_more_bits_than_are_decoded_exactly_gets_a_warning() {
    let image = slice(0).fragments([bytes(JPEG_2000_SIGNED)]);
    let stored_in = |bits: u16| read("a", image.clone().bits(32, bits, true).file(&jpeg(90)));
    assert_eq!(values(&stored_in(20))[..2], [-2000.0, -1993.0]);
    assert!(stored_in(20).warnings().is_empty());
    assert_warns(&stored_in(24), "exactly only up to 20 bits");
}
