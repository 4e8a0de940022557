//! NRRD: `.nrrd`, and `.nhdr` with its data in another file.

mod space;

use std::io;
use std::path::Path;

use super::error::{bad, not_scalar, quoted, refuse};
use super::payload::{Access, Compression, Payload, Start};
use super::text::{self, Fields, Lines};
use crate::Dtype;
use crate::volume::buffer::Bytes;
use crate::volume::{Array, Encoding, Grid, Order};

const MAX_AXES: usize = 16;

/// The names of each type, without spaces or a final `_t`. The first is the one that is written.
const TYPE_NAMES: [(Dtype, &[&str]); 10] = [
    (Dtype::U8, &["uint8", "uchar", "unsignedchar"]),
    (Dtype::I8, &["int8", "signedchar"]),
    (Dtype::U16, &["uint16", "ushort", "unsignedshort", "unsignedshortint"]),
    (Dtype::I16, &["int16", "short", "shortint", "signedshort", "signedshortint"]),
    (Dtype::U32, &["uint32", "uint", "unsignedint"]),
    (Dtype::I32, &["int32", "int", "signedint"]),
    (Dtype::U64, &["uint64", "ulonglong", "unsignedlonglong", "unsignedlonglongint"]),
    (Dtype::I64, &["int64", "longlong", "longlongint", "signedlonglong", "signedlonglongint"]),
    (Dtype::F32, &["float"]),
    (Dtype::F64, &["double"]),
];

/// All of NRRD's fields, without their spaces. Any other is probably one of these, mistyped.
const FIELD_NAMES: &str = "dimension type blocksize encoding endian content min max oldmin oldmax \
    datafile lineskip byteskip number sampleunits sizes spacings thicknesses axismins axismaxs \
    centers centerings labels units kinds space spacedimension spaceunits spaceorigin \
    spacedirections measurementframe";

pub(super) fn read(path: &Path, only_header: bool, access: Access) -> io::Result<Array> {
    let file = access.open(path)?;
    let (fields, header_len) = parse_header(&file, only_header)?;
    let shape = fields.shape("dimension", "sizes")?;
    if shape.len() > MAX_AXES {
        refuse!("its header claims {} axes, where NRRD allows {MAX_AXES}", shape.len());
    }
    check_kinds(&fields, &shape)?;
    let space = space::parse(&fields, &shape)?;

    let data = match fields.get("data file") {
        Some(name) => access.open_beside(path, name)?,
        None if only_header => refuse!("its header has no `data file` field"),
        None => file.skip(header_len),
    };
    let mut array = load(&fields, &data, Grid::new(&shape, Order::Fortran).map_err(bad)?)?;
    array.warnings.extend(unknown_fields(&fields));
    let units = ["space units", "units"].into_iter().filter_map(|name| fields.get(name));
    if units.flat_map(|units| units.split([' ', '"'])).any(text::is_pixels) {
        array.warnings.push(text::PIXELS_AS_MILLIMETRES.into());
    }
    space.apply(&array)
}

/// A warning that names the first few, if there are any.
fn unknown_fields(fields: &Fields) -> Option<String> {
    let is_unknown = |name: &&str| !FIELD_NAMES.split(' ').any(|known| known == *name);
    let names: Vec<_> = fields.names().filter(is_unknown).take(5).map(quoted).collect();
    (!names.is_empty())
        .then(|| format!("NRRD has no field {}, so it is ignored", names.join(" or ")))
}

/// The fields, and the length of the header.
fn parse_header(file: &[u8], mut detached: bool) -> io::Result<(Fields, usize)> {
    let (mut lines, mut fields) = (Lines::new(file)?, Fields::default());
    if !lines.next()?.is_some_and(|line| line.to_ascii_uppercase().starts_with("NRRD00")) {
        refuse!("is not an NRRD file: its first line is not NRRD0001 to NRRD0005");
    }
    while let Some(line) = lines.next()? {
        match line.split_once(':') {
            None if line.is_empty() && !detached => break,
            _ if line.is_empty() || line.starts_with('#') || is_key_and_value(&line) => {}
            Some((name, value)) => {
                let name = name.replace(['_', '-'], " ");
                fields.insert(&name, value)?;
                if text::plain(&name) == "datafile" {
                    text::check_one_data_file(value)?;
                    detached = true;
                }
            }
            None => {
                refuse!("the header line {} is not of NRRD's form `name: value`", quoted(&line))
            }
        }
    }
    Ok((fields, lines.offset))
}

/// Whether this is `key:=value`, which is for the user's own notes. A key may hold a colon.
fn is_key_and_value(line: &str) -> bool {
    line.split_once(":=").is_some_and(|(key, _)| !key.contains(": "))
}

fn check_kinds(fields: &Fields, shape: &[usize]) -> io::Result<()> {
    let kinds = fields.get("kinds").unwrap_or_default().split_whitespace();
    for (kind, _) in kinds.zip(shape).filter(|&(_, &len)| len > 1) {
        match &*kind.to_ascii_lowercase() {
            "domain" | "space" | "time" | "list" | "none" | "???" => {}
            name if name.ends_with("color") => {
                return Err(not_scalar(&format!("colour ({})", quoted(kind))));
            }
            _ => return Err(not_scalar(&quoted(kind))),
        }
    }
    Ok(())
}

fn load(fields: &Fields, data: &Bytes, grid: Grid) -> io::Result<Array> {
    let type_name = fields.require("type")?;
    let plain_name = text::plain(type_name);
    let plain_name = plain_name.trim_end_matches("_t");
    let Some(&(dtype, _)) = TYPE_NAMES.iter().find(|(_, names)| names.contains(&plain_name)) else {
        refuse!(
            "the type {} is not int8 to int64, uint8 to uint64, float or double",
            quoted(type_name)
        );
    };

    // Lines are skipped before any decompression, and bytes after it.
    let lines = data.split_inclusive(|&byte| byte == b'\n');
    let bytes =
        data.skip(lines.take(fields.number("line skip")?.unwrap_or(0)).map(<[_]>::len).sum());
    let start = Start::from_skip(fields.number("byte skip")?.unwrap_or(0))?;

    let encoding = fields.require("encoding")?;
    let compression = match (&*encoding.to_ascii_lowercase(), start) {
        ("raw", _) => Compression::None,
        ("gzip" | "gz", _) => Compression::Gzip,
        ("bzip2" | "bz2", _) => Compression::Bzip2,
        ("text" | "txt" | "ascii", Start::After(skip)) => {
            return text::parse_elements(&bytes.skip(skip), grid, dtype);
        }
        ("text" | "txt" | "ascii", Start::AtEnd) => refuse!("text cannot have `byte skip: -1`"),
        _ => refuse!("the encoding {} is not raw, gzip, bzip2 or text", quoted(encoding)),
    };
    let endian = if dtype.size() == 1 { "little" } else { fields.require("endian")? };
    let big_endian = match &*endian.to_ascii_lowercase() {
        "big" => true,
        "little" => false,
        _ => refuse!("`endian` should be little or big, not {}", quoted(endian)),
    };
    Payload { bytes, compression, start }.load(grid, Encoding::new(dtype, big_endian))
}

/// The header of a file whose elements follow it, gzipped.
pub(super) fn header(grid: &Grid, dtype: Dtype) -> io::Result<Vec<u8>> {
    let shape = if grid.shape().is_empty() { &[1] } else { grid.shape() };
    if shape.len() > MAX_AXES || grid.is_empty() {
        refuse!("NRRD cannot hold the shape {shape:?}; write a .npy file");
    }
    // Bools are written as the first type, u8.
    let (_, names) = TYPE_NAMES.iter().find(|(known, _)| *known == dtype).unwrap_or(&TYPE_NAMES[0]);
    let axes = grid.geometry().map_or(shape.len(), |it| space::axes_to_write(it, shape.len()));
    let sizes: Vec<_> = (0..axes).map(|axis| shape.get(axis).unwrap_or(&1).to_string()).collect();
    let (name, sizes) = (names[0], sizes.join(" "));
    let space = grid.geometry().map(|geometry| space::fields(geometry, axes)).unwrap_or_default();
    let endian = if cfg!(target_endian = "big") { "big" } else { "little" };
    let text = format!(
        "NRRD0004\ntype: {name}\ndimension: {axes}\nsizes: {sizes}\n\
         {space}endian: {endian}\nencoding: gzip\n\n"
    );
    Ok(text.into_bytes())
}
