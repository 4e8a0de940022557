//! Finding and unpacking the elements that a header describes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use bzip2::bufread::BzDecoder;
use flate2::bufread::{GzDecoder, ZlibDecoder};

use super::error::{bad, refuse};
use crate::memory::scratch::Buffer;
use crate::volume::buffer::Bytes;
use crate::volume::{Array, Encoding, Grid};

/// The longest header, and the most that may be skipped in a compressed stream.
pub(super) const MAX_HEADER: usize = 16 << 20;

/// The most fields in a header.
pub(super) const MAX_FIELDS: usize = 100_000;

/// The most that deflate can expand: at best two bits stand for 258 bytes.
pub(super) const MAX_DEFLATE_RATIO: usize = 1032;

pub(super) fn header_too_long() -> io::Error {
    bad(format!("its header is over the limit of {} MiB", MAX_HEADER >> 20))
}

pub(super) fn too_many_fields() -> io::Error {
    bad(format!("its header is over the limit of {MAX_FIELDS} fields"))
}

/// Opens an ordinary file. Anything else might never end, or block when it is opened.
pub(super) fn ordinary_file(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        refuse!("is a device, a pipe or a folder, where an ordinary file is needed");
    }
    File::open(path)
}

/// How the bytes of a file are had.
#[derive(Clone, Copy)]
pub(super) struct Access {
    maps: bool,
}

impl Access {
    pub const COPY: Self = Self { maps: false };

    /// # Safety
    /// Nothing may change a file that this opens while its bytes live.
    pub unsafe fn mapping() -> Self {
        Self { maps: true }
    }

    pub fn open(self, path: &Path) -> io::Result<Bytes> {
        let mut file = ordinary_file(path)?;
        if self.maps {
            // SAFETY: whoever called `mapping` promised this.
            return unsafe { Bytes::map(&file) };
        }
        let len = file.metadata()?.len();
        let copy = Buffer::read(&mut file, len as usize)?;
        copy.map(Bytes::new).ok_or_else(|| bad("became shorter while it was read"))
    }

    /// Opens the file that goes with `header`, and lies beside it unless `name` is absolute.
    pub fn open_beside(self, header: &Path, name: impl AsRef<Path>) -> io::Result<Bytes> {
        let path = header.with_file_name("").join(name);
        (self.open(&path))
            .map_err(|error| io::Error::new(error.kind(), format!("needs {path:?}: {error}")))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    None,
    Gzip,
    Zlib,
    Bzip2,
}

impl Compression {
    pub fn unpack<'a>(self, packed: &'a [u8]) -> Box<dyn Read + 'a> {
        match self {
            Self::None => Box::new(packed),
            Self::Gzip => Members::boxed(packed, GzDecoder::new, |it| *it.get_ref()),
            Self::Zlib => Box::new(ZlibDecoder::new(packed)),
            Self::Bzip2 => Members::boxed(packed, BzDecoder::new, |it| *it.get_ref()),
        }
    }

    /// `Gzip` if `file` begins as gzip does, and otherwise `plain`.
    pub fn gzip_or(plain: Self, file: &[u8]) -> Self {
        if file.starts_with(&[0x1f, 0x8b]) { Self::Gzip } else { plain }
    }
}

/// Compressed streams, one after another. Tapes and some copiers fill the last block with zeros,
/// which the decoders' own readers of many members take for damage.
struct Members<'a, D> {
    decoder: D,
    start: fn(&'a [u8]) -> D,
    unread: fn(&D) -> &'a [u8],
}

impl<'a, D: Read + 'a> Members<'a, D> {
    fn boxed(
        packed: &'a [u8],
        start: fn(&'a [u8]) -> D,
        unread: fn(&D) -> &'a [u8],
    ) -> Box<dyn Read + 'a> {
        Box::new(Self { decoder: start(packed), start, unread })
    }
}

impl<D: Read> Read for Members<'_, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let rest = (self.unread)(&self.decoder);
            let Some(next) = rest.iter().position(|&byte| byte != 0) else { return Ok(0) };
            self.decoder = (self.start)(&rest[next..]);
        }
    }
}

/// Where the elements start, once unpacked.
#[derive(Clone, Copy)]
pub(super) enum Start {
    After(usize),
    /// As late as they can.
    AtEnd,
}

impl Start {
    /// Text headers give -1 for data that lies at the end.
    pub fn from_skip(skip: i64) -> io::Result<Self> {
        match usize::try_from(skip) {
            Ok(skip) => Ok(Self::After(skip)),
            Err(_) if skip == -1 => Ok(Self::AtEnd),
            Err(_) => refuse!("cannot skip {skip} bytes"),
        }
    }
}

/// Bytes that hold an array's elements.
pub(super) struct Payload {
    pub bytes: Bytes,
    pub compression: Compression,
    pub start: Start,
}

impl Payload {
    pub fn load(self, grid: Grid, encoding: Encoding) -> io::Result<Array> {
        let Self { bytes, compression, start } = self;
        let len = grid.len() * encoding.width();
        if compression == Compression::None {
            let skip = match start {
                Start::After(skip) => skip,
                Start::AtEnd => bytes.len().saturating_sub(len),
            };
            return in_place(&bytes.skip(skip), grid, encoding);
        }
        if compression != Compression::Bzip2 {
            check_deflated_size(bytes.len(), len)?;
        }
        let discard = |stream: &mut dyn Read, most: usize| {
            io::copy(&mut stream.take(most as u64), &mut io::sink()).map_err(damaged)
        };
        let skip = match start {
            Start::After(skip) => skip,
            Start::AtEnd => {
                let all = discard(&mut compression.unpack(&bytes), len + MAX_HEADER + 1)?;
                (all as usize).saturating_sub(len)
            }
        };
        if skip > MAX_HEADER {
            return Err(header_too_long());
        }
        let mut stream = compression.unpack(&bytes);
        discard(&mut stream, skip)?;
        from_stream(&mut stream, grid, encoding)
    }
}

/// Refuses a claim of `len` bytes that no deflate stream of `packed` bytes could make good.
pub(super) fn check_deflated_size(packed: usize, len: usize) -> io::Result<()> {
    if len / MAX_DEFLATE_RATIO > packed { Err(cut_short(len)) } else { Ok(()) }
}

/// The array whose elements are the rest of `stream`.
pub(super) fn from_stream(
    stream: &mut dyn Read,
    grid: Grid,
    encoding: Encoding,
) -> io::Result<Array> {
    let len = grid.len() * encoding.width();
    let buffer = Buffer::read(stream, len).map_err(damaged)?.ok_or_else(|| cut_short(len))?;
    // Reading on to the end is also what tests the checksum.
    if stream.read(&mut [0]).map_err(damaged)? > 0 {
        refuse!("the compressed data runs past the {len} bytes that the header declares");
    }
    Ok(Array::from_bytes(grid, Bytes::new(buffer), encoding))
}

fn in_place(bytes: &Bytes, grid: Grid, encoding: Encoding) -> io::Result<Array> {
    let (len, held) = (grid.len() * encoding.width(), bytes.len());
    if held < len {
        refuse!("is cut short: the header declares {len} bytes of data, and there are {held}");
    }
    let mut array = if bytes.as_ptr().addr().is_multiple_of(encoding.width()) {
        Array::from_bytes(grid, bytes.slice(0..len), encoding)
    } else {
        from_stream(&mut &bytes[..len], grid, encoding)?
    };
    if held > len {
        let extra = held - len;
        array.warnings.push(format!("{extra} bytes after the declared data are ignored"));
    }
    Ok(array)
}

fn cut_short(len: usize) -> io::Error {
    bad(format!("is cut short: it holds less than the {len} bytes of data that it declares"))
}

/// Explains a decompressor's error, and lets the system's own through.
pub(super) fn damaged(error: io::Error) -> io::Error {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    match error.kind() {
        InvalidData | InvalidInput | UnexpectedEof => {
            bad(format!("the compressed data is damaged ({error})"))
        }
        _ => error,
    }
}
