//! Writing arrays.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::atomic::Draft;
use super::error::{Result, about, bad, refuse};
use super::format::Format;
use super::{gzip, nifti, npy, nrrd};
use crate::memory::scratch::Buffer;
use crate::volume::buffer::{Room, bytes_of};
use crate::volume::{Grid, Order, reorder};
use crate::{Dtype, Element};

/// Writes `elements`, which lie in the grid's order, to a file that appears whole or not at all.
///
/// The name says which format: `.npy`, `.nii`, `.nii.gz` or `.nrrd`. All but the first keep the
/// geometry, and store bools as `u8`.
///
/// # Errors
/// If the elements do not fill the grid, the format cannot hold it, or the file cannot be written.
pub fn write<T: Element>(path: impl AsRef<Path>, grid: &Grid, elements: &[T]) -> Result<()> {
    let path = path.as_ref();
    about(path, || {
        grid.check_len(elements.len()).map_err(bad)?;
        Output::new(path, grid, T::DTYPE)?.write(bytes_of(elements))
    })
}

/// An array file whose elements are computed in place, however large it is.
///
/// Where the format allows, the elements are the pages of the file itself. Nothing appears under
/// its name until [`finish`](Self::finish). Formats are as for [`write()`].
///
/// ```
/// use breakeven::volume::{Grid, Order};
/// use breakeven::{Engine, index, io};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("squares.npy");
/// let mut file = io::Writer::<u64>::create(&path, &Grid::new(&[2, 2], Order::C)?)?;
/// Engine::new().eval_into(file.as_mut_slice(), index(4).square())?;
/// file.finish()?;
/// assert_eq!(io::read(&path)?.stored_slice::<u64>(), Some(&[0, 1, 4, 9][..]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "the file appears only when it is finished"]
pub struct Writer<T> {
    path: PathBuf,
    output: Output,
    elements: Room<T>,
}

impl<T: Element> Writer<T> {
    /// Starts a file of zeros.
    ///
    /// # Errors
    /// If the format cannot hold the grid, the file cannot be made, or the disk has no room for it.
    pub fn create(path: impl AsRef<Path>, grid: &Grid) -> Result<Self> {
        let path = path.as_ref();
        about(path, || {
            let output = Output::new(path, grid, T::DTYPE)?;
            let len = grid.len() * size_of::<T>();
            let buffer = if output.is_plain() {
                (&output.draft.file).write_all(&output.header)?;
                Buffer::in_file(&output.draft.file, output.header.len(), len)?
            } else {
                Buffer::zeroed(len)?
            };
            Ok(Self { path: path.to_owned(), output, elements: Room::new(buffer) })
        })
    }

    /// The elements, in the grid's order.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.elements.as_mut_slice()
    }

    /// Puts the file in its place.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn finish(self) -> Result<()> {
        let elements = self.elements.into_buffer();
        about(&self.path, || {
            if !self.output.is_plain() {
                return self.output.write(&elements);
            }
            drop(elements);
            self.output.draft.publish()
        })
    }
}

/// Which part of a file is gzipped.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Gzipped {
    Nothing,
    Elements,
    All,
}

#[derive(Debug)]
struct Output {
    draft: Draft,
    header: Vec<u8>,
    gzipped: Gzipped,
    width: usize,
    /// The grid in the file's order, and the strides of the elements that are given.
    grid: Grid,
    given_strides: Vec<usize>,
}

impl Output {
    fn new(path: &Path, grid: &Grid, dtype: Dtype) -> io::Result<Self> {
        let (header, gzipped, order) = match Format::of(path) {
            Some(Format::Npy) => (npy::header(grid, dtype), Gzipped::Nothing, grid.order()),
            Some(Format::Nifti) => (nifti::header(grid, dtype)?, Gzipped::Nothing, Order::Fortran),
            Some(Format::NiftiGz) => (nifti::header(grid, dtype)?, Gzipped::All, Order::Fortran),
            Some(Format::Nrrd) => (nrrd::header(grid, dtype)?, Gzipped::Elements, Order::Fortran),
            _ => refuse!("cannot be written: end its name in .npy, .nii, .nii.gz or .nrrd"),
        };
        let (given_strides, grid) = (grid.strides(), grid.clone().with_order(order));
        let (draft, width) = (Draft::new(path)?, dtype.size());
        Ok(Self { draft, header, gzipped, width, grid, given_strides })
    }

    /// Whether the file is just the header and the elements as they are given.
    fn is_plain(&self) -> bool {
        self.gzipped == Gzipped::Nothing && self.grid.has_strides(&self.given_strides)
    }

    fn write(self, given: &[u8]) -> io::Result<()> {
        let reordered = (!self.grid.has_strides(&self.given_strides))
            .then(|| reorder::gather(given, self.width, &self.given_strides, &self.grid))
            .transpose()?;
        let elements = reordered.as_deref().unwrap_or(given);
        self.draft.append(|file| match self.gzipped {
            Gzipped::Nothing => {
                file.write_all(&self.header).and_then(|()| file.write_all(elements))
            }
            Gzipped::Elements => {
                file.write_all(&self.header).and_then(|()| gzip::write(file, &[elements]))
            }
            Gzipped::All => gzip::write(file, &[&self.header, elements]),
        })?;
        self.draft.publish()
    }
}
