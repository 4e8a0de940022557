//! DICOM as hospitals send it.

mod builder;
mod encodings;
mod geometry;
mod guards;
mod meaning;
mod series;
mod streams;

use builder::*;

use super::*;

const AXIAL: [[f64; 4]; 3] = [[-0.75, 0.0, 0.0, 0.0], [0.0, -0.5, 0.0, 0.0], [0.0, 0.0, 2.5, 0.0]];

/// Three slices, whose names are not in the order of their positions.
fn series_of(alter: impl Fn(Dataset, u16) -> Dataset) -> Folder {
    let folder = Folder::new();
    for (index, name) in (0..).zip(["b", "c", "a"]) {
        folder.put(name, alter(slice(index), index).bytes());
    }
    folder
}

fn plain_series() -> Folder {
    series_of(|slice, _| slice)
}

/// A file of `count` frames, whose values count up from 1.
fn frames(count: u16) -> Dataset {
    slice(0).numbers(NUMBER_OF_FRAMES, count).pixels(1..=24 * count)
}

#[track_caller]
fn assert_warns(array: &Array, words: &str) {
    let warnings = array.warnings();
    assert!(matches!(warnings, [warning] if warning.contains(words)), "{warnings:?}");
}

/// Checks that `array` has `shape`, counts up from 1, and gave no warning.
#[track_caller]
fn assert_ramp(array: &Array, shape: &[usize]) {
    assert_eq!((array.grid().shape(), array.warnings()), (shape, &[][..]));
    assert_eq!(values(array), ramp(array.grid().len() as i16));
}
