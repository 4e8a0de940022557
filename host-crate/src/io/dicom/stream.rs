//! The bytes of one DICOM file, read once from start to end.

use std::io::{self, BufReader, Read};

use dicom_core::{DataElementHeader, VR};
use dicom_encoding::decode::Decode;
use dicom_encoding::decode::explicit_be::ExplicitVRBigEndianDecoder;
use dicom_encoding::decode::explicit_le::ExplicitVRLittleEndianDecoder;
use dicom_encoding::decode::implicit_le::ImplicitVRLittleEndianDecoder;
use flate2::read::DeflateDecoder;

use super::dataset::name;
use crate::io::error::{bad, refuse};
use crate::io::payload::damaged;

const LONGEST_HEADER: usize = 12;

/// How the tag, the type and the length of an element are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Implicit,
    Explicit,
    BigEndian,
}

impl Syntax {
    /// The syntax of the first element of a data set. Files state theirs, but not always truly.
    pub fn of(element: &[u8]) -> Self {
        match *element {
            [low, high, _, _, a, b, ..] if VR::from_binary([a, b]).is_some() => {
                // The first group has a small number.
                if low < high { Self::BigEndian } else { Self::Explicit }
            }
            _ => Self::Implicit,
        }
    }

    pub fn decode(self, mut bytes: &[u8]) -> io::Result<(DataElementHeader, usize)> {
        let header = match self {
            Self::Implicit => ImplicitVRLittleEndianDecoder::new().decode_header(&mut bytes),
            Self::Explicit => ExplicitVRLittleEndianDecoder::default().decode_header(&mut bytes),
            Self::BigEndian => ExplicitVRBigEndianDecoder::default().decode_header(&mut bytes),
        };
        header.map_err(|_| bad("is cut short inside a DICOM element"))
    }
}

pub struct Stream<'a> {
    reader: BufReader<Box<dyn Read + 'a>>,
    /// Bytes that have been looked at, but not yet taken.
    ahead: Vec<u8>,
    /// How many bytes have been taken.
    pub position: u64,
}

impl<'a> Stream<'a> {
    pub fn new(reader: impl Read + 'a) -> Self {
        Self { reader: BufReader::new(Box::new(reader)), ahead: Vec::new(), position: 0 }
    }

    /// What the rest of this stream inflates to.
    pub fn inflated(self) -> Self {
        Self::new(DeflateDecoder::new(self))
    }

    /// The next `len` bytes, or as many as there are.
    pub fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        let missing = len.saturating_sub(self.ahead.len()) as u64;
        self.reader.by_ref().take(missing).read_to_end(&mut self.ahead).map_err(explained)?;
        Ok(&self.ahead[..len.min(self.ahead.len())])
    }

    pub fn header(&mut self, syntax: Syntax) -> io::Result<DataElementHeader> {
        let (header, len) = syntax.decode(self.peek(LONGEST_HEADER)?)?;
        self.ahead.drain(..len);
        self.position += len as u64;
        Ok(header)
    }

    /// Adds `len` bytes of the value of `element` to `bytes`. A false length takes little memory.
    pub fn append(
        &mut self,
        element: &DataElementHeader,
        len: usize,
        bytes: &mut Vec<u8>,
    ) -> io::Result<()> {
        bytes.reserve(len.min(1 << 20));
        match self.take(len as u64).read_to_end(bytes).map_err(explained)? {
            count if count < len => Err(cut_short(element)),
            _ => Ok(()),
        }
    }

    /// Passes over `most` bytes or up to the end, and counts them.
    pub fn skip(&mut self, most: u64) -> io::Result<u64> {
        io::copy(&mut self.take(most), &mut io::sink()).map_err(explained)
    }

    pub fn skip_value(&mut self, element: &DataElementHeader) -> io::Result<()> {
        let len = element.len.0.into();
        if self.skip(len)? < len { Err(cut_short(element)) } else { Ok(()) }
    }

    /// Reads on to the end, which is what tests a checksum.
    pub fn finish(mut self, most: u64) -> io::Result<()> {
        if self.skip(most + 1)? > most {
            refuse!("runs past the pixels that it declares, by over {} MiB", most >> 20);
        }
        Ok(())
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = if self.ahead.is_empty() {
            self.reader.read(buffer)?
        } else {
            let count = self.ahead.as_slice().read(buffer)?;
            self.ahead.drain(..count).len()
        };
        self.position += count as u64;
        Ok(count)
    }
}

/// Only a decompressor makes errors that are not the system's.
fn explained(error: io::Error) -> io::Error {
    if error.raw_os_error().is_some() { error } else { damaged(bad(error)) }
}

pub fn cut_short(element: &DataElementHeader) -> io::Error {
    bad(format!("is cut short: {} claims {} bytes", name(element.tag), element.len.0))
}
