//! ITK's MetaImage: `.mha` and `.mhd`.

use std::array::from_fn;
use std::io;
use std::path::Path;

use super::error::{bad, not_scalar, quoted, refuse};
use super::payload::{Access, Compression, Payload, Start};
use super::text::{self, Fields, Lines};
use crate::Dtype;
use crate::vector::scaled;
use crate::volume::geometry::FrameStep;
use crate::volume::{Array, Encoding, Geometry, Grid, Order, Scale};

const DATA_FILE: &str = "ElementDataFile";

/// The fields that are read. Any other is a note, whose text may be anything.
const FIELD_NAMES: &str = "NDims DimSize ElementType ElementNumberOfChannels ElementSpacing \
    ElementSize Offset Position Origin TransformMatrix Rotation Orientation DistanceUnits \
    HeaderSize BinaryData BinaryDataByteOrderMSB ElementByteOrderMSB CompressedData \
    ElementToIntensityFunctionSlope ElementToIntensityFunctionOffset ElementDataFile";

pub(super) fn read(path: &Path, access: Access) -> io::Result<Array> {
    let file = access.open(path)?;
    let (fields, header_len) = parse_header(&file)?;
    let dtype = dtype(&fields)?;
    let shape = fields.shape("NDims", "DimSize")?;
    let grid = Grid::new(&shape, Order::Fortran).map_err(bad)?;
    let spacings = fields.numbers("ElementSpacing", shape.len())?.unwrap_or_default();
    let frame_step = spacings.get(3).and_then(|&size| FrameStep::stated(size, ""));
    let geometry = geometry(&fields, shape.len())?;
    let grid = grid.with_geometry(Geometry { frame_step, ..geometry });

    let name = fields.require(DATA_FILE)?;
    text::check_one_data_file(name)?;
    let (data, header_len) = match name.eq_ignore_ascii_case("LOCAL") {
        true => (file, header_len),
        false => (access.open_beside(path, name)?, 0),
    };
    // HeaderSize counts from the start of the file, and before any decompression.
    let (bytes, start) = match Start::from_skip(fields.number("HeaderSize")?.unwrap_or(0))? {
        Start::After(skip) => (data.skip(skip.max(header_len)), Start::After(0)),
        Start::AtEnd => (data.skip(header_len), Start::AtEnd),
    };

    let mut array = if flag(&fields, &["BinaryData"])?.unwrap_or(true) {
        let big_endian = flag(&fields, &["BinaryDataByteOrderMSB", "ElementByteOrderMSB"])?;
        let compression = match flag(&fields, &["CompressedData"])? {
            Some(true) => Compression::gzip_or(Compression::Zlib, &bytes),
            _ => Compression::None,
        };
        let encoding = Encoding::new(dtype, big_endian.unwrap_or(false));
        Payload { bytes, compression, start }.load(grid, encoding)?
    } else {
        text::parse_elements(&bytes, grid, dtype)?
    };
    array.scale = Scale::stated(
        fields.number("ElementToIntensityFunctionSlope")?.unwrap_or(1.0),
        fields.number("ElementToIntensityFunctionOffset")?.unwrap_or(0.0),
    );
    if fields.get("DistanceUnits").is_some_and(text::is_pixels) {
        array.warnings.push(text::PIXELS_AS_MILLIMETRES.into());
    }
    Ok(array)
}

/// The fields, and the length of the header.
fn parse_header(file: &[u8]) -> io::Result<(Fields, usize)> {
    let (mut lines, mut fields) = (Lines::new(file)?, Fields::default());
    let mut last = String::new();
    while let Some(line) = lines.next()? {
        if line.is_empty() || line.starts_with('#') || line.starts_with("//") {
            continue;
        }
        let Some((name, value)) = line.split_once(['=', ':']) else {
            // ITK writes the line breaks of a DICOM comment as they are.
            if !continues(&last, &line) {
                refuse!(
                    "the header line {} is not of MetaImage's form `Name = value`",
                    quoted(&line)
                );
            }
            if is_read(&last) {
                fields.continue_value(&last, &line);
            }
            continue;
        };
        fields.insert(name, if is_read(name) { value } else { "" })?;
        last = if is_read(name) { text::plain(name) } else { "note".into() };
        // Data may follow this field at once, but only if it names no other file.
        if name.trim().eq_ignore_ascii_case(DATA_FILE) {
            text::check_one_data_file(value)?;
            if value.trim().eq_ignore_ascii_case("LOCAL") {
                break;
            }
        }
    }
    Ok((fields, lines.offset))
}

fn is_read(name: &str) -> bool {
    let name = text::plain(name);
    FIELD_NAMES.split(' ').any(|known| known.eq_ignore_ascii_case(&name))
}

/// Whether `line` is more of the field `last`, rather than a field that has lost its `=`.
fn continues(last: &str, line: &str) -> bool {
    let is_number = |word: &str| word.parse::<f64>().is_ok();
    let mut words = line.split_whitespace();
    if is_read(last) {
        return !last.eq_ignore_ascii_case(DATA_FILE) && words.all(is_number);
    }
    let is_value = |word: &str| is_number(word) || word.to_lowercase().parse::<bool>().is_ok();
    let is_field = words.next().is_some_and(is_read) && words.all(is_value);
    !last.is_empty() && !is_field
}

fn dtype(fields: &Fields) -> io::Result<Dtype> {
    if let Some(channels @ 2..) = fields.number::<usize>("ElementNumberOfChannels")? {
        return Err(not_scalar(&format!("colour or vector ({channels}-channel)")));
    }
    let name = fields.require("ElementType")?;
    Ok(match name.to_ascii_uppercase().trim_end_matches("_ARRAY") {
        "MET_UCHAR" => Dtype::U8,
        "MET_CHAR" => Dtype::I8,
        "MET_USHORT" => Dtype::U16,
        "MET_SHORT" => Dtype::I16,
        "MET_UINT" | "MET_ULONG" => Dtype::U32,
        "MET_INT" | "MET_LONG" => Dtype::I32,
        "MET_ULONG_LONG" => Dtype::U64,
        "MET_LONG_LONG" => Dtype::I64,
        "MET_FLOAT" => Dtype::F32,
        "MET_DOUBLE" => Dtype::F64,
        _ => refuse!(
            "the ElementType {} is not a scalar such as MET_SHORT or MET_FLOAT",
            quoted(name)
        ),
    })
}

/// The first of `names` that the header has, as a truth value.
fn flag(fields: &Fields, names: &[&str]) -> io::Result<Option<bool>> {
    let Some((name, value)) = names.iter().find_map(|name| Some((name, fields.get(name)?))) else {
        return Ok(None);
    };
    match &*value.to_ascii_lowercase() {
        "true" | "t" | "1" => Ok(Some(true)),
        "false" | "f" | "0" => Ok(Some(false)),
        _ => refuse!("`{name}` should be True or False, not {}", quoted(value)),
    }
}

fn geometry(fields: &Fields, axes: usize) -> io::Result<Geometry> {
    let first_of = |names: &[&str], count: usize| {
        let found = names.iter().find_map(|name| fields.numbers::<f64>(name, count).transpose());
        found.transpose().map(Option::unwrap_or_default)
    };
    let spacing = first_of(&["ElementSpacing", "ElementSize"], axes)?;
    let origin = first_of(&["Offset", "Position", "Origin"], axes)?;
    let directions = first_of(&["TransformMatrix", "Rotation", "Orientation"], axes * axes)?;
    let unit = text::millimetres_per(fields.get("DistanceUnits").unwrap_or_default())?;

    // Each row of the matrix is the direction of one axis.
    let steps = from_fn(|axis| {
        let direction = from_fn(|row| match directions.get(axis * axes + row) {
            Some(&component) if row < axes => component,
            _ => f64::from(row == axis),
        });
        scaled(direction, spacing.get(axis).unwrap_or(&1.0) * unit)
    });
    let origin = from_fn(|axis| origin.get(axis).unwrap_or(&0.0) * unit);
    match Geometry::from_lps(steps, origin) {
        Some(geometry) => Ok(geometry.named(axes >= 3)),
        None => refuse!("its ElementSpacing, TransformMatrix and Offset give voxels no volume"),
    }
}
