//! Damage, false claims and limits.

use dicom_core::Tag;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::encodings::{RLE, compressed, jpeg, rle};
use super::streams::*;
use super::*;

fn samples() -> Vec<Vec<u8>> {
    let zipped = zip((0..2).map(|index| (format!("A/{index}"), slice(index).bytes())));
    let files = compressed().into_iter().map(|(file, ..)| file);
    files.chain([slice(0).file(DEFLATED), zipped]).collect()
}

fn try_read(folder: &Folder, bytes: &[u8]) -> io::Result<Array> {
    let result = io::read(folder.put("a", bytes).path("a"));
    fs::remove_file(folder.path("a")).unwrap();
    result
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let folder = Folder::new();
    for (case, file) in samples().iter().enumerate() {
        for len in (0..file.len()).rev().step_by(3) {
            assert!(try_read(&folder, &file[..len]).is_err(), "{case} at {len}");
        }
    }
}

#[test]
fn damage_gives_an_array_or_an_error_and_never_the_patients_name() {
    let (folder, mut random) = (Folder::new(), StdRng::seed_from_u64(16));
    for sample in samples() {
        for _ in 0..300 {
            let mut bytes = sample.clone();
            bytes[random.random_range(0..sample.len())] = random.random();
            let said = match try_read(&folder, &bytes) {
                Ok(array) => array.warnings().concat(),
                Err(error) => {
                    assert_eq!(error.kind(), std::io::ErrorKind::InvalidData, "{error}");
                    error.to_string()
                }
            };
            assert!(!said.contains("Jane") && !said.contains("ID-4711"), "{said}");
        }
    }
}

#[test]
fn a_frame_that_is_cut_short_names_its_file() {
    let streams = [(LOSSLESS_JPEG, 70), (BASELINE_JPEG, 50), (EXTENDED_JPEG, 51)];
    for (stream, syntax) in streams.into_iter().chain([(JPEG_LS_NEAR, 81), (JPEG_2000_SIGNED, 90)])
    {
        let whole = bytes(stream);
        let cut = &whole[..whole.len() - 12];
        for cut in [cut.to_vec(), [cut, b"\xff\xd9"].concat()] {
            let file = slice(1).fragments([cut]).file(&jpeg(syntax));
            plain_series().put("c", file).assert_refuses("", "\"c\": its JPEG");
        }
    }
    let file = frames(2).fragments([rle(), rle()[..80].to_vec()]).file(RLE);
    assert_refused("a", file, "frame 1: its RLE data");
    assert_refused("a", frames(3).fragments([rle(), rle()]).file(RLE), "less than the 3 frame");
    assert_refused("a", slice(0).fragments([rle(), rle()]).file(RLE), "more than the 1 frame");
}

#[test]
fn a_codec_may_not_give_more_than_the_file_declares() {
    for (stream, syntax) in [(LOSSLESS_JPEG, 70), (JPEG_LS_NEAR, 81), (JP2, 90)] {
        let file = slice(0).words(ROWS, [2]).fragments([bytes(stream)]).file(&jpeg(syntax));
        assert_refused("a", file, "6 by 4 pixels of 1 component(s), where 6 by 2 are declared");
    }
    let endless = [rle(), [129, 0].repeat(100_000)].concat();
    assert_refused("a", slice(0).fragments([endless]).file(RLE), "runs past");
    assert_refused("a", slice(0).fragments([vec![0; 2 << 20]]).file(RLE), "far more");
    let padded = slice(0).plain(DATA_SET_TRAILING_PADDING, "OB", 1, vec![0; 17 << 20]);
    assert_refused("a", padded.file(DEFLATED), "runs past");
}

#[test]
fn sizes_are_limited() {
    let square = |side| slice(0).words(ROWS, [side]).words(COLUMNS, [side]);
    for (image, cause) in [
        (square(8193), "limit of 1 to 67108864"),
        (square(8192), "limit of 65536 times"),
        (square(1).numbers(NUMBER_OF_FRAMES, 100_001), "limit of 100000"),
    ] {
        assert_refused("a", image.fragments([rle()]).file(RLE), cause);
    }
    assert_refused("a", square(16385).bytes(), "limit of 1 to 268435456");
    let long = slice(0).plain(SLICE_VECTOR, "UN", 1, vec![0; (2 << 20) + 2]);
    assert_refused("a", long.bytes(), "limit of 2 MiB");

    let mut file = slice(0).plain(Tag(0x0021, 0x1000), "OB", 1, b"mark".into()).bytes();
    let at = file.windows(4).position(|it| it == b"mark").unwrap();
    file[at - 1] = 0x10;
    assert_refused("a", file, "limit of 256 MiB");
}

#[test]
fn nesting_is_limited() {
    let nested = |levels| {
        let inner = (1..levels).fold(item(), |inner, _| item().items(CONTENT_SEQUENCE, [inner]));
        slice(0).items(CONTENT_SEQUENCE, [inner]).bytes()
    };
    assert_ramp(&read("a", nested(64)), &[6, 4, 1]);
    assert_refused("a", nested(65), "limit of 64 levels");

    let deep = |levels| "d/".repeat(levels) + "a";
    assert_ramp(&read("a.zip", zip([(deep(32), slice(0).bytes())])), &[6, 4, 1]);
    assert_refused("a.zip", zip([(deep(33), slice(0).bytes())]), "limit of 32 levels");
    let folder = plain_series();
    fs::create_dir_all(folder.path(&deep(31))).unwrap();
    assert_ramp(&folder.read(""), &[6, 4, 3]);
    fs::create_dir_all(folder.path(&deep(32))).unwrap();
    folder.assert_refuses("", "limit of 32 levels");
}

#[test]
fn the_files_of_a_zip_are_limited() {
    let files = (0..100_001).map(|number: u32| (number.to_string(), Vec::new()));
    assert_refused("a.zip", zip(files), "limit of 100000 files");
}

#[test]
fn a_member_of_a_zip_must_be_what_the_zip_declares() {
    let file = [slice(0).bytes(), vec![0; 100_000]].concat();
    let whole = zip([("IM1".into(), file)]);
    let entry = whole.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    // The checksum, the packed size and the unpacked size.
    for (field, value, cause) in [
        (16, 1_u32, "\"IM1\": the compressed data is damaged"),
        (20, 1 << 20, "overlap"),
        (24, 1000, "runs past the size that the zip declares"),
    ] {
        let mut bytes = whole.clone();
        bytes[entry + field..][..4].copy_from_slice(&value.to_le_bytes());
        assert_refused("a.zip", bytes, cause);
    }
}

#[test]
fn a_jpeg_that_ends_in_zeros_is_refused_but_one_that_is_padded_is_not() {
    for (stream, syntax) in [(LOSSLESS_JPEG, 70), (BASELINE_JPEG, 50), (EXTENDED_JPEG, 51)] {
        let whole = bytes(stream);
        let file = |len: usize| {
            slice(0).fragments([[&whole[..len], &[0; 200][..]].concat()]).file(&jpeg(syntax))
        };
        assert_refused("a", file(whole.len() - 12), "zeros in place of its end");
        let unpadded = slice(0).fragments([whole.clone()]).file(&jpeg(syntax));
        assert_eq!(values(&read("a", file(whole.len()))), values(&read("a", unpadded)));
    }
}

#[test]
fn the_code_blocks_of_jpeg_2000_are_limited() {
    let mut whole = bytes(JPEG_2000_SIGNED);
    // The sides of the image and of its one tile.
    for at in [8, 12, 24, 28] {
        whole[at..at + 4].copy_from_slice(&4096_u32.to_be_bytes());
    }
    let (main_header, tile_header) = (59, 77);
    // Blocks of 4 by 4 pixels, and precincts of one pixel for the image and for its component.
    for (style, at) in [
        ("ff52000c00000001000000000001", main_header),
        ("ff52000d0100000100000404000100", tile_header),
        ("ff53000a0001000404000100", main_header),
    ] {
        let stream = [&whole[..at], &bytes(style)[..], &whole[at..]].concat();
        let image = slice(0).words(ROWS, [4096]).words(COLUMNS, [4096]);
        let image = image.text(IMAGE_COMMENTS, "x".repeat(1000)).fragments([stream]);
        assert_refused("a", image.file(&jpeg(90)), "over 262144 code-blocks");
    }
}
