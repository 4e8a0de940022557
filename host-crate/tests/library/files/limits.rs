//! False claims in a header, and the limits on what it may hold, in every format.

use zip::CompressionMethod::{Deflated, Stored};

use super::*;

const MAX_HEADER: usize = 16 << 20;

/// Makes a file whose header claims a shape of `i16`, from the bytes of its elements.
type Make = fn(&[u64], &[u8]) -> Vec<u8>;

const PLAIN: [(&str, Make); 5] = [
    ("a.npy", npy),
    ("a.npz", |shape, data| npy::archive(Stored, [("x", npy(shape, data))])),
    ("a.nii", nifti),
    ("a.nrrd", |shape, data| join(&nrrd(shape, "encoding: raw"), data)),
    ("a.mha", |shape, data| join(&metaimage(shape, ""), data)),
];

const COMPRESSED: [(&str, Make); 5] = [
    ("a.npz", |shape, data| npy::archive(Deflated, [("x", npy(shape, data))])),
    ("a.nii.gz", |shape, data| gzip(&nifti(shape, data))),
    ("a.nrrd", |shape, data| join(&nrrd(shape, "encoding: gzip"), &gzip(data))),
    ("a.nrrd", |shape, data| join(&nrrd(shape, "encoding: bzip2"), &nrrd::bzip2(data))),
    ("a.mha", |shape, data| {
        join(&metaimage(shape, "CompressedData = True\n"), &metaimage::zlib(data))
    }),
];

fn list(shape: &[u64], separator: &str) -> String {
    shape.iter().map(|len| format!("{len}{separator}")).collect()
}

fn npy(shape: &[u64], data: &[u8]) -> Vec<u8> {
    npy::npy("'<i2'", "False", &format!("({})", list(shape, ",")), data)
}

/// NIfTI-2, whose axes may be of any length.
fn nifti(shape: &[u64], data: &[u8]) -> Vec<u8> {
    let mut header = b"\x1c\x02\0\0n+2\0\r\n\x1a\n\x04\0\x10\0".to_vec();
    header.extend([shape.len() as u64].iter().chain(shape).flat_map(|len| len.to_le_bytes()));
    header.resize(544, 0);
    [&header, data].concat()
}

fn nrrd(shape: &[u64], more: &str) -> String {
    let (axes, sizes) = (shape.len(), list(shape, " "));
    format!("NRRD0004\ntype: short\nendian: little\ndimension: {axes}\nsizes: {sizes}\n{more}\n\n")
}

fn metaimage(shape: &[u64], more: &str) -> String {
    let (axes, sizes) = (shape.len(), list(shape, " "));
    format!(
        "NDims = {axes}\nDimSize = {sizes}\nElementType = MET_SHORT\n{more}ElementDataFile = LOCAL\n"
    )
}

#[test]
fn a_shape_that_the_data_does_not_fill_or_that_overflows_is_refused() {
    for (name, make) in PLAIN.into_iter().chain(COMPRESSED) {
        assert_eq!(values(&read(name, make(&[4], &ramp_bytes(4)))), ramp(4), "{name}");
        for (shape, cause) in [
            (&[5][..], "cut short"),
            (&[10_000; 3], "cut short"),
            (&[(1 << 60) - 1], "cut short"),
            (&[1 << 60], "too many elements"),
            (&[1 << 32, 1 << 32, 4], "too many elements"),
        ] {
            assert_refused(name, make(shape, &ramp_bytes(4)), cause);
        }
    }
}

#[test]
fn a_stream_that_runs_past_its_declared_size_is_refused() {
    for (name, make) in COMPRESSED {
        for len in [9, 100_000] {
            assert_refused(name, make(&[4], &vec![0; len]), "runs past");
        }
    }
}

#[test]
fn a_bad_checksum_is_refused() {
    // How far a byte of the checksum lies from the end. An archive's is in its list of members.
    for ((name, make), from_end) in COMPRESSED.into_iter().zip([57, 8, 8, 2, 1]) {
        let mut bytes = make(&[4], &ramp_bytes(4));
        *bytes.iter_mut().nth_back(from_end - 1).unwrap() ^= 1;
        assert_refused(name, bytes, "the compressed data is damaged");
    }
}

#[test]
fn axes_are_limited() {
    for ((name, make), most) in PLAIN.into_iter().zip([64, 64, 7, 16, 64]) {
        let with_axes = |axes| make(&vec![1; axes], &ramp_bytes(1));
        assert_eq!(read(name, with_axes(most)).grid().shape().len(), most, "{name}");
        assert_refused(name, with_axes(most + 1), &format!(" {most}"));
    }
}

#[test]
fn the_length_of_a_header_is_limited() {
    fn padded(len: usize, header: impl Fn(&str) -> String) -> Vec<u8> {
        join(&header(&" ".repeat(len - header("").len())), &ramp_bytes(1))
    }
    type WithHeaderOf = fn(usize) -> Vec<u8>;
    let cases: [(&str, WithHeaderOf); 4] = [
        ("a.nrrd", |len| padded(len, |spaces| nrrd(&[1], &format!("encoding: raw\n#{spaces}")))),
        ("a.mha", |len| padded(len, |spaces| metaimage(&[1], &format!("#{spaces}\n")))),
        ("a.npy", |len| {
            let text = "{'descr': '<i2', 'fortran_order': False, 'shape': (1,)}";
            let rest = padded(len, |spaces| format!("{text}{spaces}"));
            [b"\x93NUMPY\x02\x00", &(len as u32).to_le_bytes()[..], &rest].concat()
        }),
        ("a.nii.gz", |len| {
            let mut bytes = nifti(&[1], &[vec![0; len - 544], ramp_bytes(1)].concat());
            bytes[168..176].copy_from_slice(&(len as u64).to_le_bytes());
            gzip(&bytes)
        }),
    ];
    for (name, with_header_of) in cases {
        assert_eq!(values(&read(name, with_header_of(MAX_HEADER))), [1.0], "{name}");
        assert_refused(name, with_header_of(MAX_HEADER + 1), "limit of 16 MiB");
    }
}

#[test]
fn the_fields_of_a_header_are_limited() {
    let with_fields = |count: usize| {
        let more: String = (4..count).map(|number| format!("Note{number} = 1\n")).collect();
        join(&metaimage(&[1], &more), &ramp_bytes(1))
    };
    assert_eq!(values(&read("a.mha", with_fields(100_000))), [1.0]);
    assert_refused("a.mha", with_fields(100_001), "limit of 100000 fields");
}

#[test]
fn an_impossible_name_for_the_data_is_refused() {
    for name in ["", "a\0b", &"x".repeat(5000)] {
        assert_refused("a.nhdr", nrrd(&[1], &format!("data file: {name}")), "impossible data file");
        assert_refused("a.mhd", metaimage::header("", name), "impossible data file");
    }
}

#[test]
#[cfg(unix)]
fn data_that_is_a_pipe_or_a_device_is_refused() {
    let (pipes, devices) = (Folder::new(), Folder::new());
    let mut detached = nifti(&[1], &[]);
    detached[5] = b'i';
    for name in ["a.img", "a.dcm"] {
        let made = std::process::Command::new("mkfifo").arg(pipes.path(name)).status();
        assert!(made.unwrap().success());
        std::os::unix::fs::symlink("/dev/zero", devices.path(name)).unwrap();
    }
    for folder in [pipes, devices] {
        folder.put("a.nhdr", nrrd(&[1], "encoding: raw\ndata file: a.img"));
        folder.put("a.mhd", metaimage::header("", "a.img")).put("a.hdr", &detached);
        for name in ["a.nhdr", "a.mhd", "a.hdr", "a.img:u8", ""] {
            folder.assert_refuses(name, "a device, a pipe");
        }
    }
}
