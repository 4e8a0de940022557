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
mod metaimage;
pub(crate) mod nifti;
mod npy;
mod nrrd;
mod payload;
mod png;
mod text;
mod writer;

use std::path::Path;

pub use self::png::Picture;
pub use atomic::write_atomically;
pub use error::{Error, Result};
use error::{about, refuse};
use format::Format;
pub use writer::{Writer, write};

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
/// Uncompressed data is mapped rather than read, so no other program may change the file while
/// the array lives.
///
/// # Errors
/// If the file is missing, damaged or unsupported.
pub fn read(path: impl AsRef<Path>) -> Result<Array> {
    let whole = path.as_ref();
    let (path, part) = split_off_part(whole);
    about(whole, || match (Format::of(path), part) {
        (Some(Format::Npz), name) => npy::read_member(&payload::map(path)?, name),
        (None | Some(Format::NiftiImage), Some(dtype)) => npy::read_raw(payload::map(path)?, dtype),
        (Some(_), Some(_)) => refuse!("only .npz and raw files take a name or type after a colon"),
        _ if path.metadata()?.is_dir() => dicom::read(path),
        (Some(Format::Npy), _) => npy::read(payload::map(path)?),
        (Some(Format::Nifti | Format::NiftiGz | Format::NiftiHeader), _) => nifti::read(path),
        (Some(Format::NiftiImage), _) => nifti::read_image(path),
        (Some(format @ (Format::Nrrd | Format::NrrdHeader)), _) => {
            nrrd::read(path, format == Format::NrrdHeader)
        }
        (Some(Format::MetaImage), _) => metaimage::read(path),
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
        .find(|(file, _)| file.is_file())
        .unwrap_or((path, None))
}
