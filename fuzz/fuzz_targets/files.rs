//! Reads each input as every format, so that ordinary files serve as seeds.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use breakeven::io;
use breakeven::volume::Order;
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut path = FOLDER.path().join("input");
    fs::write(&path, bytes).unwrap();
    // With a slash, a text header could name a data file outside the folder.
    let text: &[&str] = if bytes.contains(&b'/') { &[] } else { &["a.nrrd", "a.nhdr", "a.mha"] };
    // A file of no known ending is tried as a zip, a DICOMDIR and one DICOM file.
    for &name in ["a", "a.npy", "a.npz", "a.nii", "a.dcm"].iter().chain(text) {
        let renamed = FOLDER.path().join(name);
        fs::rename(&path, &renamed).unwrap();
        path = renamed;
        if let Ok(array) = io::read(if name == "a.dcm" { FOLDER.path() } else { &path }) {
            assert_eq!(array.in_order(Order::C).unwrap().grid().shape(), array.grid().shape());
            assert_eq!(array.frame(0).is_ok(), array.grid().frames() > 0);
        }
    }
    if let Ok(study) = io::study(&path) {
        assert!(study.to_string().lines().count() > study.series.len());
        for series in study.series.iter().take(4).filter(|series| !series.uid.is_empty()) {
            if let Ok(array) = io::read_series(&path, &series.uid) {
                assert!(study.series.iter().any(|it| it.grid.as_ref() == Ok(array.grid())));
            }
        }
    }
    fs::remove_file(path).unwrap();
});
