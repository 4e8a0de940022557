//! Whatever is done to a file, reading it gives an array or an error that names it.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;

fn samples() -> Vec<(&'static str, Vec<u8>)> {
    let nrrd =
        |fields: &str, data: &[u8]| join(&nrrd::header(&(nrrd::PLACED.to_owned() + fields)), data);
    let packed =
        metaimage::header(&format!("{}CompressedData = True\n", metaimage::PLACED), "LOCAL");
    let nifti = nifti::Nifti::new(false).with_qform().bytes;
    vec![
        ("a.npy", npy::npy("'<i2'", "False", "(2, 3, 4)", &ramp_bytes(24))),
        ("a.npz", npy::npz(zip::CompressionMethod::Deflated, &[("x", 24)])),
        ("a.nii.gz", gzip(&nifti)),
        ("a.nii", nifti),
        ("a.nii", nifti::second_version()),
        ("a.nrrd", nrrd(nrrd::RAW, &ramp_bytes(24))),
        ("a.nrrd", nrrd("endian: big\nencoding: bzip2\n", &nrrd::bzip2(&ramp_bytes(24)))),
        ("a.mha", join(&packed, &metaimage::zlib(&ramp_bytes(24)))),
        ("a.dcm", dicom::Slice::explicit().bytes()),
    ]
}

fn try_read(folder: &Folder, name: &str, bytes: &[u8]) -> io::Result<Array> {
    folder.put(name, bytes);
    let result = io::read(folder.path(if name == "a.dcm" { "" } else { name }));
    // Writing over the file next time would make some systems wait for the disk.
    fs::remove_file(folder.path(name)).unwrap();
    result
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for (name, bytes) in samples() {
        let folder = Folder::new();
        try_read(&folder, name, &bytes).unwrap();
        for len in 0..bytes.len() {
            let result = try_read(&folder, name, &bytes[..len]);
            assert!(result.is_err_and(|error| error.to_string().contains(name)), "{name} at {len}");
        }
    }
}

#[test]
fn damage_never_panics() {
    let pieces: [&[u8]; 9] = [
        b"\xff\xff\xff\xff",
        b"\0\0\0\0",
        b"\xff\x7f",
        b"-1",
        b"99999999999",
        b"nan",
        b"\n",
        b"(",
        b" ",
    ];
    let mut random = StdRng::seed_from_u64(5);
    for (name, sample) in samples() {
        let folder = Folder::new();
        for _ in 0..400 {
            let mut bytes = sample.clone();
            for _ in 0..random.random_range(1..4) {
                let (at, piece) =
                    (random.random_range(0..bytes.len()), *pieces.choose(&mut random).unwrap());
                match random.random_range(0..3) {
                    0 => bytes[at] = random.random(),
                    1 => _ = bytes.splice(at..at, piece.iter().copied()),
                    _ => bytes[at..].iter_mut().zip(piece).for_each(|(old, new)| *old = *new),
                }
            }
            match try_read(&folder, name, &bytes) {
                Ok(array) => assert_eq!(values(&array).len(), array.grid().len()),
                Err(error) => assert_eq!(error.kind(), std::io::ErrorKind::InvalidData, "{error}"),
            }
        }
    }
}
