//! NumPy's `.npy` and `.npz`, and raw binary, whose types are named in NumPy's way too.
//!
//! The header is parsed here because `npyz` allocates whatever length it claims, parses it as
//! Python of any depth, and multiplies its shape unchecked.

use std::io::{self, Cursor, Read};

use super::error::{bad, not_scalar, quoted, refuse};
use super::payload::{self, Compression, MAX_HEADER, Payload, Start};
use crate::Dtype;
use crate::volume::buffer::Bytes;
use crate::volume::{Array, Encoding, Grid, MAX_AXES, Order};

const MAGIC: &[u8; 6] = b"\x93NUMPY";

pub(super) fn read(file: Bytes) -> io::Result<Array> {
    let mut rest = &file[..];
    let (grid, encoding) = read_header(&mut rest)?;
    let start = Start::After(file.len() - rest.len());
    Payload { bytes: file, compression: Compression::None, start }.load(grid, encoding)
}

/// Reads the array called `name` from an `.npz` file, or else its only one.
pub(super) fn read_member(file: &[u8], name: Option<&str>) -> io::Result<Array> {
    let unreadable = |error| bad(format!("is not a readable .npz file ({error})"));
    let mut archive = zip::ZipArchive::new(Cursor::new(file)).map_err(unreadable)?;
    let names: Vec<_> = archive.file_names().filter_map(|name| name.strip_suffix(".npy")).collect();
    let listed = || names.iter().take(20).map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    let name = match (name, &names[..]) {
        (_, []) => refuse!("holds no arrays"),
        (None, &[only]) => only,
        (None, _) => refuse!("holds several arrays; name one as FILE.npz:NAME, from {}", listed()),
        (Some(name), _) if names.contains(&name) => name,
        (Some(name), _) => refuse!("has no array {name:?}, only {}", listed()),
    };
    let name = format!("{name}.npy");
    let mut member = archive.by_name(&name).map_err(unreadable)?;
    let (grid, encoding) = read_header(&mut member)?;
    payload::check_deflated_size(file.len(), grid.len() * encoding.width())?;
    payload::from_stream(&mut member, grid, encoding)
}

/// Reads a file that is nothing but elements.
pub(super) fn read_raw(file: Bytes, type_name: &str) -> io::Result<Array> {
    let name = type_name.to_ascii_lowercase();
    let (name, big_endian) = name.strip_suffix("be").map_or((&*name, false), |name| (name, true));
    let name = name.replace("float", "f").replace("uint", "u").replace("int", "i");
    let encoding = match Dtype::ALL.iter().copied().find(|dtype| dtype.name() == name) {
        Some(dtype) => Encoding::new(dtype, big_endian),
        None if name == "f16" => half(big_endian),
        None => refuse!(
            "{type_name:?} is not a type for raw data; use bool, u8 to u64, i8 to i64, f16, f32 or \
             f64, followed by `be` if it is big-endian"
        ),
    };
    let (len, width) = (file.len(), encoding.width());
    if !len.is_multiple_of(width) {
        refuse!("its {len} bytes are not a whole number of {type_name} elements");
    }
    Ok(Array::from_bytes(Grid::new(&[len / width], Order::C).map_err(bad)?, file, encoding))
}

fn half(big_endian: bool) -> Encoding {
    Encoding { half: true, ..Encoding::new(Dtype::F32, big_endian) }
}

fn read_header(source: &mut dyn Read) -> io::Result<(Grid, Encoding)> {
    let mut take = |len: usize| {
        let mut bytes = Vec::new();
        source.take(len as u64).read_to_end(&mut bytes).map_err(payload::damaged)?;
        if bytes.len() < len { refuse!("is cut short inside its .npy header") } else { Ok(bytes) }
    };
    let length_bytes = match take(8)?.strip_prefix(MAGIC) {
        Some([1, 0]) => 2,
        Some([2 | 3, 0]) => 4,
        Some(version) => refuse!(".npy version {}.{} is not supported", version[0], version[1]),
        None => refuse!("is not a .npy file: it does not begin with \\x93NUMPY"),
    };
    let len = take(length_bytes)?.iter().rfold(0, |len, &byte| len << 8 | usize::from(byte));
    if len > MAX_HEADER {
        return Err(payload::header_too_long());
    }
    parse_header(&String::from_utf8_lossy(&take(len)?))
}

/// Parses text such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
fn parse_header(text: &str) -> io::Result<(Grid, Encoding)> {
    let text = text.replace('"', "'").replace(char::is_whitespace, "");
    let broken = |key: &str| bad(format!("its .npy header has no valid '{key}'"));
    let after = |key: &str| Some(text.split_once(&format!("'{key}':"))?.1);
    let between = |key: &str, open: char, close: char| {
        let inside = after(key).and_then(|value| value.strip_prefix(open)?.split_once(close));
        inside.map(|(inside, _)| inside).ok_or_else(|| broken(key))
    };

    if after("descr").is_some_and(|value| value.starts_with('[')) {
        return Err(not_scalar("structured"));
    }
    let encoding = parse_type(between("descr", '\'', '\'')?)?;
    let order = match after("fortran_order") {
        Some(value) if value.starts_with("True") => Order::Fortran,
        Some(value) if value.starts_with("False") => Order::C,
        _ => return Err(broken("fortran_order")),
    };
    // Python 2 wrote long integers with an L.
    let lengths = between("shape", '(', ')')?.split_terminator(',').take(MAX_AXES + 1);
    let shape: Result<Vec<usize>, _> =
        lengths.map(|len| len.trim_end_matches('L').parse()).collect();
    Ok((Grid::new(&shape.map_err(|_| broken("shape"))?, order).map_err(bad)?, encoding))
}

fn parse_type(descr: &str) -> io::Result<Encoding> {
    let big_endian = descr.starts_with('>');
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    match Dtype::ALL.iter().copied().find(|&dtype| type_code(dtype) == code) {
        Some(dtype) => Ok(Encoding::new(dtype, big_endian)),
        None if code == "f2" => Ok(half(big_endian)),
        None if code.starts_with('c') => Err(not_scalar("complex")),
        None if code.starts_with(['S', 'U']) => Err(not_scalar("text")),
        None if code.starts_with('O') => Err(not_scalar("pickled Python")),
        None => refuse!("the element type {} is not supported; save it as float64", quoted(descr)),
    }
}

fn type_code(dtype: Dtype) -> String {
    format!("{}{}", &dtype.name()[..1], dtype.size())
}

pub(super) fn header(grid: &Grid, dtype: Dtype) -> Vec<u8> {
    let byte_order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let descr = format!("{}{}", if dtype.size() == 1 { '|' } else { byte_order }, type_code(dtype));
    let fortran = if grid.order() == Order::Fortran { "True" } else { "False" };
    let lengths: Vec<_> = grid.shape().iter().map(usize::to_string).collect();
    let shape = lengths.join(", ") + if lengths.len() == 1 { "," } else { "" };
    let text = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}");
    // Ten bytes come before the text, and a newline ends it. The elements start on a cache line.
    let padded = (text.len() + 11).next_multiple_of(64) - 11;
    let text = format!("{text:padded$}\n");
    [MAGIC, &[1, 0][..], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
}
