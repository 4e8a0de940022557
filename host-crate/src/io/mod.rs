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
pub use error::{Error, Result};
use error::{about, refuse};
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
/// | A folder | One DICOM series |
/// | `FILE:TYPE`, such as `data.bin:f32` or `data.bin:i16be` | Raw binary, as one axis |
///
/// The array holds a copy of the data, in a scratch file if it is large. [`map`] saves that copy.
///
/// # Errors
/// If the file is missing, damaged or unsupported.
pub fn read(path: impl AsRef<Path>) -> Result<Array> {
    open(path.as_ref(), Access::COPY)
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
    open(path.as_ref(), unsafe { Access::mapping() })
}

fn open(whole: &Path, access: Access) -> Result<Array> {
    let (path, part) = split_off_part(whole);
    about(whole, || match (Format::of(path), part) {
        (Some(Format::Npz), name) => npy::read_member(&access.open(path)?, name),
        (None | Some(Format::NiftiImage), Some(dtype)) => npy::read_raw(access.open(path)?, dtype),
        (Some(_), Some(_)) => refuse!("only .npz and raw files take a name or type after a colon"),
        _ if path.metadata()?.is_dir() => dicom::read(path, access),
        (Some(Format::Npy), _) => npy::read(access.open(path)?),
        (Some(Format::Nifti | Format::NiftiGz | Format::NiftiHeader), _) => {
            nifti::read(path, access)
        }
        (Some(Format::NiftiImage), _) => nifti::read_image(path, access),
        (Some(format @ (Format::Nrrd | Format::NrrdHeader)), _) => {
            nrrd::read(path, format == Format::NrrdHeader, access)
        }
        (Some(Format::MetaImage), _) => metaimage::read(path, access),
        (None, None) => refuse!(
            "is not in a known format (.npy, .npz, .nii, .nii.gz, .hdr, .nrrd, .nhdr, .mha, .mhd); \
             for DICOM name the series' folder, and for raw binary add the type, as in FILE:f32"
        ),
    })
}

/// Splits `FILE:PART`, unless the colon belongs to a file's name.
fn split_off_part(path: &Path) -> (&Path, Option<&str>) {
    let text = path.to_str().filter(|_| !path.exists()).unwrap_or_default();
    (text.rmatch_indices(':'))
        .map(|(colon, _)| (Path::new(&text[..colon]), Some(&text[colon + 1..])))
        .find(|(file, _)| file.exists())
        .unwrap_or((path, None))
}
