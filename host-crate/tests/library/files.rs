//! File formats and volumes. The files are put together here, byte by byte, from the formats'
//! specifications.

mod damage;
mod dicom;
mod interchange;
mod limits;
mod masks;
mod metaimage;
mod nifti;
mod npy;
mod nrrd;
mod outputs;
mod studies;

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use breakeven::volume::{Affine, Array, Order};
use breakeven::{Dtype, Engine, Placement, io};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    #[track_caller]
    fn read(&self, name: &str) -> Array {
        io::read(self.path(name)).unwrap()
    }

    /// Checks that reading fails with a message that has the file's name and `cause` in it.
    #[track_caller]
    fn assert_refuses(&self, name: &str, cause: &str) {
        let message = io::read(self.path(name)).unwrap_err().to_string();
        assert!(message.contains(name) && message.contains(cause), "no {cause:?} in: {message}");
    }
}

#[track_caller]
fn read(name: &str, bytes: impl AsRef<[u8]>) -> Array {
    Folder::new().put(name, bytes).read(name)
}

#[track_caller]
fn assert_refused(name: &str, bytes: impl AsRef<[u8]>, cause: &str) {
    Folder::new().put(name, bytes).assert_refuses(name, cause);
}

fn cpu() -> Engine {
    crate::support::engine(Placement::Cpu)
}

/// The values, with the first index fastest.
fn values(array: &Array) -> Vec<f64> {
    let array = array.in_order(Order::Fortran).unwrap();
    cpu().eval(array.values().cast(Dtype::F64).typed::<f64>().unwrap()).unwrap()
}

#[track_caller]
fn assert_affine(array: &Array, rows: [[f64; 4]; 3]) {
    let affine: Affine = array.grid().geometry().unwrap().affine();
    let mut pairs = affine.as_flattened().iter().zip(rows.as_flattened());
    assert!(pairs.all(|(got, wanted)| (got - wanted).abs() < 1e-4), "{affine:?} is not {rows:?}");
}

/// `1, 2, ... len`, as values.
fn ramp(len: i16) -> Vec<f64> {
    (1..=len).map(f64::from).collect()
}

/// `1, 2, ... len`, as little-endian `i16`.
fn ramp_bytes(len: i16) -> Vec<u8> {
    (1..=len).flat_map(i16::to_le_bytes).collect()
}

fn big_endian_ramp_bytes(len: i16) -> Vec<u8> {
    (1..=len).flat_map(i16::to_be_bytes).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn join(header: &str, data: &[u8]) -> Vec<u8> {
    [header.as_bytes(), data].concat()
}
