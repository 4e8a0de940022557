//! Reading and writing arrays and volumes.
//!
//! ```
//! use breakeven::io;
//! use breakeven::volume::{Grid, Order};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("ramp.nii.gz");
//! io::write(&path, &Grid::new(&[3, 2], Order::Fortran)?, &[1_i16, 2, 3, 4, 5, 6])?;
//! let array = io::read(&path)?;
//! assert_eq!(array.grid().shape(), [3, 2]);
//! assert_eq!(array.stored_slice::<i16>(), Some(&[1, 2, 3, 4, 5, 6][..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod atomic;
mod dicom;
mod error;
mod format;
mod gzip;
mod mesh;
mod metaimage;
mod nifti;
mod npy;
mod nrrd;
mod payload;
mod png;
mod text;
mod writer;

use std::path::Path;

pub use atomic::write_atomically;
pub use dicom::{Series, Study};
pub use error::{Error, Result};
use error::{about, bad, refuse};
use format::Format;
use payload::Access;
pub use writer::{Writer, write};

pub use crate::picture::Picture;
use crate::volume::Array;

/// Reads an array or a volume, in the format that its name stands for.
///
/// | Name | Format |
/// |---|---|
/// | `.npy`, `.npz`, `FILE.npz:NAME` | NumPy |
/// | `.nii`, `.hdr`, `.img`, each also with `.gz` | NIfTI-1 and NIfTI-2 |
/// | `.nrrd`, `.nhdr` | NRRD |
/// | `.mha`, `.mhd` | MetaImage |
/// | A folder, a zip, a DICOMDIR, or a DICOM file of any name | The one DICOM series in it |
/// | `STUDY:NUMBER`, `STUDY:UID` | That series |
/// | `FILE:TYPE`, such as `data.bin:f32` or `data.bin:i16be` | Raw binary, as one axis |
///
/// The array holds a copy of the data, in a scratch file if it is large. [`map`] saves that copy.
///
/// # Errors
/// If the file is missing, damaged or unsupported.
pub fn read(path: impl AsRef<Path>) -> Result<Array> {
    open(path.as_ref(), None, Access::COPY)
}

/// As [`read`], but uncompressed data stays in its file, which is mapped into memory.
///
/// # Safety
/// Nothing, in this program or another, may write into or shorten the file, or a data file that it
/// names, during the call or while the array or any made from it lives. Replacing the file, as
/// [`write()`] does, is harmless.
///
/// # Errors
/// If the file is missing, damaged or unsupported.
pub unsafe fn map(path: impl AsRef<Path>) -> Result<Array> {
    // SAFETY: the caller makes the same promise.
    open(path.as_ref(), None, unsafe { Access::mapping() })
}

/// As [`read`], but of a DICOM study takes the series whose number or UID is `series`, unless the
/// path names another. A file in any other format has no series, and is read as ever.
///
/// # Errors
/// As for [`read`], or if not exactly one series has that number or UID.
pub fn read_series(path: impl AsRef<Path>, series: &str) -> Result<Array> {
    open(path.as_ref(), Some(series), Access::COPY)
}

/// As [`read_series`], but maps the file as [`map`] does.
///
/// # Safety
/// As for [`map`].
///
/// # Errors
/// As for [`read_series`].
pub unsafe fn map_series(path: impl AsRef<Path>, series: &str) -> Result<Array> {
    // SAFETY: the caller makes the same promise.
    open(path.as_ref(), Some(series), unsafe { Access::mapping() })
}

/// Lists the DICOM series in a folder, a zip, a DICOMDIR or one file.
///
/// ```no_run
/// use breakeven::io;
///
/// for series in io::study("disc.zip")?.series.iter().filter(|series| series.modality == "CT") {
///     let scan = io::read_series("disc.zip", &series.uid)?;
///     println!("{}: {:?}", series.description, scan.grid().shape());
/// }
/// # Ok::<(), io::Error>(())
/// ```
///
/// # Errors
/// If there is no DICOM there, or it is over a limit.
pub fn study(path: impl AsRef<Path>) -> Result<Study> {
    about(path.as_ref(), || dicom::list(path.as_ref(), Access::COPY))
}

/// As [`study`], but a zip is mapped into memory rather than copied.
///
/// # Safety
/// Nothing may write into or shorten the zip during the call.
///
/// # Errors
/// As for [`study`].
pub unsafe fn map_study(path: impl AsRef<Path>) -> Result<Study> {
    // SAFETY: the caller makes the same promise.
    about(path.as_ref(), || dicom::list(path.as_ref(), unsafe { Access::mapping() }))
}

fn open(whole: &Path, series: Option<&str>, access: Access) -> Result<Array> {
    let (path, part) = split_off_part(whole);
    let study = |series| dicom::read(path, series, access)?.ok_or_else(unknown_format);
    let is_series = |part: &str| part.starts_with(|first: char| first.is_ascii_digit());
    about(whole, || match (Format::of(path).filter(|_| !path.is_dir()), part) {
        (Some(Format::Npz), name @ Some(_)) => npy::read_member(&access.open(path)?, name),
        (None, Some(part)) if is_series(part) => study(Some(part)),
        (None | Some(Format::NiftiImage), Some(dtype)) => npy::read_raw(access.open(path)?, dtype),
        (Some(_), Some(_)) => {
            refuse!("only .npz, raw and DICOM files take a name, type or series after a colon")
        }
        (None, None) => study(series),
        // Scanners give their files endings such as `.img`.
        (Some(format), None) => read_as(format, path, access)
            .or_else(|error| if dicom::is_signed(path) { study(series) } else { Err(error) }),
    })
}

fn read_as(format: Format, path: &Path, access: Access) -> std::io::Result<Array> {
    match format {
        Format::Npy => npy::read(access.open(path)?),
        Format::Npz => npy::read_member(&access.open(path)?, None),
        Format::Nifti | Format::NiftiGz | Format::NiftiHeader => nifti::read(path, access),
        Format::NiftiImage => nifti::read_image(path, access),
        Format::Nrrd | Format::NrrdHeader => nrrd::read(path, format == Format::NrrdHeader, access),
        Format::MetaImage => metaimage::read(path, access),
    }
}

fn unknown_format() -> std::io::Error {
    bad("is not in a known format (DICOM, .zip, .npy, .npz, .nii, .nii.gz, .hdr, .nrrd, .nhdr, \
         .mha, .mhd); for raw binary add the type, as in FILE:f32")
}

/// Splits `FILE:PART`, unless the colon belongs to a file's name.
fn split_off_part(path: &Path) -> (&Path, Option<&str>) {
    let text = path.to_str().filter(|_| !path.exists()).unwrap_or_default();
    (text.rmatch_indices(':'))
        .map(|(colon, _)| (Path::new(&text[..colon]), Some(&text[colon + 1..])))
        .find(|(file, _)| file.exists())
        .unwrap_or((path, None))
}
