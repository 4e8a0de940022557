//! NIfTI-1 and NIfTI-2, as one file or as a `.hdr` with an `.img`, gzipped or not.
//!
//! The `nifti` crate lacks NIfTI-2 and reads only the first member of a gzip file.

mod forms;
mod header;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use header::Header;

use super::error::{bad, not_scalar, refuse};
use super::payload::{self, Access, Compression, Payload, Start};
use crate::Dtype;
use crate::volume::buffer::Bytes;
use crate::volume::geometry::Forms;
use crate::volume::{Array, Encoding, Grid, Order, Scale};

const TYPE_CODES: [(Dtype, i64); 10] = [
    (Dtype::U8, 2),
    (Dtype::I16, 4),
    (Dtype::I32, 8),
    (Dtype::F32, 16),
    (Dtype::F64, 64),
    (Dtype::I8, 256),
    (Dtype::U16, 512),
    (Dtype::U32, 768),
    (Dtype::I64, 1024),
    (Dtype::U64, 1280),
];

/// The intent of a file whose fifth axis holds red, green and blue, and perhaps alpha.
const COLOUR_INTENTS: [i64; 2] = [2003, 2004];

/// Reads a `.nii` or a `.hdr`.
pub(super) fn read(path: &Path, access: Access) -> io::Result<Array> {
    read_with_header(path, access.open(path)?, access)
}

/// Reads an `.img`.
pub(super) fn read_image(path: &Path, access: Access) -> io::Result<Array> {
    path.metadata()?;
    read_with_header(path, access.open_beside(path, partner(path, "hdr"))?, access)
}

fn read_with_header(path: &Path, file: Bytes, access: Access) -> io::Result<Array> {
    let compression = Compression::gzip_or(Compression::None, &file);
    let mut start = Vec::new();
    let mut stream = compression.unpack(&file).take(header::LONGEST as u64);
    stream.read_to_end(&mut start).map_err(payload::damaged)?;
    drop(stream);
    let header = Header::parse(&start)?;

    let encoding = Encoding::new(dtype(&header)?, header.big_endian);
    let shape = header.shape()?;
    let mut warnings = Vec::new();
    let geometry = header.forms().geometry(&shape, &mut warnings);
    let grid = Grid::new(&shape, Order::Fortran).map_err(bad)?.with_geometry(geometry);

    let start = Start::After(header.data_offset()?);
    let payload = if header.detached {
        // Voxels may begin with gzip's signature by chance, so here the name decides.
        let name = partner(path, "img");
        let compression = if is_gzip_name(&name) { Compression::Gzip } else { Compression::None };
        Payload { bytes: access.open_beside(path, name)?, compression, start }
    } else {
        Payload { bytes: file, compression, start }
    };
    let mut array = payload.load(grid, encoding)?;
    let [slope, intercept] = header.floats(header::SCALE);
    array.scale = Scale::stated(slope, intercept);
    array.warnings.extend(warnings);
    Ok(array)
}

fn dtype(header: &Header) -> io::Result<Dtype> {
    let ([code], [intent]) = (header.integers(header::DATATYPE), header.integers(header::INTENT));
    if matches!(code, 128 | 2304) || COLOUR_INTENTS.contains(&intent) {
        return Err(not_scalar("RGB colour"));
    }
    match TYPE_CODES.iter().find(|(_, known)| *known == code) {
        Some(&(dtype, _)) => Ok(dtype),
        None if matches!(code, 32 | 1792 | 2048) => Err(not_scalar("complex")),
        None => refuse!("NIfTI datatype {code} is not supported"),
    }
}

fn is_gzip_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// The name of the other file of a pair, which may be gzipped whether or not `path` is.
fn partner(path: &Path, extension: &str) -> PathBuf {
    let name = if is_gzip_name(path) { path.file_stem() } else { path.file_name() };
    let name = Path::new(name.unwrap_or_default());
    let endings = [extension.to_owned(), format!("{extension}.gz")];
    let endings = endings.iter().flat_map(|ending| [ending.clone(), ending.to_uppercase()]);
    (endings.map(|ending| name.with_extension(ending)))
        .find(|name| path.with_file_name(name).exists())
        .unwrap_or_else(|| name.with_extension(extension))
}

/// What comes before the elements in a `.nii`. It is NIfTI-2 only if an axis is too long for
/// NIfTI-1, which more programs read.
pub(super) fn header(grid: &Grid, dtype: Dtype) -> io::Result<Vec<u8>> {
    let shape = if grid.shape().is_empty() { &[1] } else { grid.shape() };
    if shape.len() > 7 || grid.is_empty() {
        refuse!("NIfTI cannot hold the shape {shape:?}; write a .npy file");
    }
    let mut dim = [1; 8];
    dim[0] = shape.len() as i64;
    dim[1..].iter_mut().zip(shape).for_each(|(dim, &len)| *dim = len as i64);
    // Bools are written as the first type, u8.
    let (_, code) = TYPE_CODES.iter().find(|(known, _)| *known == dtype).unwrap_or(&TYPE_CODES[0]);

    let mut header = Header::blank(dim.iter().any(|&len| len > i16::MAX.into()));
    header.set_integers(header::DIM, dim);
    header.set_integers(header::DATATYPE, [*code]);
    header.set_integers(header::BITS, [8 * dtype.size() as i64]);
    header.set_floats(header::SCALE, [1.0, 0.0]);
    header.set_forms(&Forms::describing(grid.geometry()));
    Ok(header.into_bytes())
}
