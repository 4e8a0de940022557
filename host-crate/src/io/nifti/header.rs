//! The bytes of a NIfTI header. Both versions have the same fields, in other places and widths.

use std::array::from_fn;
use std::io;

use crate::io::error::refuse;
use crate::volume::geometry::Forms;

/// Bytes in a header of each version.
const SIZES: [usize; 2] = [348, 540];
pub const LONGEST: usize = SIZES[1];

/// Where the magic text lies in each version.
const MAGIC_AT: [usize; 2] = [344, 4];

/// `N` numbers in a row: their offset and the width of each, in NIfTI-1 and in NIfTI-2.
#[derive(Clone, Copy)]
pub struct Field<const N: usize>([(usize, usize); 2]);

const SIZE: Field<1> = Field([(0, 4), (0, 4)]);
pub const DIM: Field<8> = Field([(40, 2), (16, 8)]);
pub const INTENT: Field<1> = Field([(68, 2), (504, 4)]);
pub const DATATYPE: Field<1> = Field([(70, 2), (12, 2)]);
pub const BITS: Field<1> = Field([(72, 2), (14, 2)]);
const PIXDIM: Field<8> = Field([(76, 4), (104, 8)]);
/// A float in NIfTI-1 and an integer in NIfTI-2.
const DATA_OFFSET: Field<1> = Field([(108, 4), (168, 8)]);
pub const SCALE: Field<2> = Field([(112, 4), (176, 8)]);
const UNITS: Field<1> = Field([(123, 1), (500, 4)]);
const TIME_OFFSET: Field<1> = Field([(136, 4), (216, 8)]);
const FORM_CODES: Field<2> = Field([(252, 2), (344, 4)]);
const QUATERNION: Field<3> = Field([(256, 4), (352, 8)]);
const QFORM_ORIGIN: Field<3> = Field([(268, 4), (376, 8)]);
const SFORM_ROWS: Field<12> = Field([(280, 4), (400, 8)]);

pub struct Header {
    bytes: Vec<u8>,
    /// 0 for NIfTI-1 and 1 for NIfTI-2.
    version: usize,
    pub big_endian: bool,
    /// Whether the elements are in an `.img` file.
    pub detached: bool,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> io::Result<Self> {
        let version_if = |big_endian: bool| {
            let decode = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
            let size = decode(*bytes.first_chunk()?) as usize;
            Some((SIZES.iter().position(|&known| known == size)?, big_endian))
        };
        let Some((version, big_endian)) = version_if(false).or(version_if(true)) else {
            refuse!("is not a NIfTI file: it does not begin with a header size of 348 or 540");
        };
        if bytes.len() < SIZES[version] {
            refuse!("is cut short inside its NIfTI header");
        }
        let detached = match bytes[MAGIC_AT[version]..] {
            [b'n', b'+', b'1' | b'2', 0, ..] => false,
            [b'n', b'i', b'1' | b'2', 0, ..] => true,
            _ => refuse!("lacks NIfTI's signature; if it is Analyze 7.5, convert it to NIfTI"),
        };
        Ok(Self { bytes: bytes.to_vec(), version, big_endian, detached })
    }

    /// The header of a single file, with the four bytes which say that no extensions follow.
    pub fn blank(second_version: bool) -> Self {
        let (version, big_endian) = (usize::from(second_version), cfg!(target_endian = "big"));
        let len = SIZES[version] + 4;
        let mut header = Self { bytes: vec![0; len], version, big_endian, detached: false };
        let magic: &[u8] = if second_version { b"n+2\0\r\n\x1a\n" } else { b"n+1\0" };
        header.bytes[MAGIC_AT[version]..][..magic.len()].copy_from_slice(magic);
        header.set_integers(SIZE, [SIZES[version] as i64]);
        match second_version {
            true => header.set_integers(DATA_OFFSET, [len as i64]),
            false => header.set_floats(DATA_OFFSET, [len as f64]),
        }
        header
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    pub fn shape(&self) -> io::Result<Vec<usize>> {
        let [axes, lengths @ ..] = self.integers(DIM);
        if !(1..=7).contains(&axes) {
            refuse!("its header claims {axes} axes, where NIfTI allows 1 to 7");
        }
        let lengths = &lengths[..axes as usize];
        if lengths.iter().any(|&len| len < 1) {
            refuse!("its header claims the impossible shape {lengths:?}");
        }
        Ok(lengths.iter().map(|&len| len as usize).collect())
    }

    pub fn data_offset(&self) -> io::Result<usize> {
        let offset = match self.version {
            0 => self.floats(DATA_OFFSET)[0],
            _ => self.integers(DATA_OFFSET)[0] as f64,
        };
        if offset < 0.0 || !offset.is_finite() {
            refuse!("its header puts the data at the impossible offset {offset}");
        }
        // The standard reads an offset inside the header as the first place after it.
        Ok((offset as usize).max(if self.detached { 0 } else { SIZES[self.version] + 4 }))
    }

    pub fn forms(&self) -> Forms {
        let [qform_code, sform_code] = self.integers(FORM_CODES);
        Forms {
            pixdim: self.floats(PIXDIM),
            units: self.integers(UNITS)[0],
            time_offset: self.floats(TIME_OFFSET)[0],
            qform_code,
            quaternion: self.floats(QUATERNION),
            qform_origin: self.floats(QFORM_ORIGIN),
            sform_code,
            sform_rows: self.floats(SFORM_ROWS),
        }
    }

    pub fn set_forms(&mut self, forms: &Forms) {
        self.set_floats(PIXDIM, forms.pixdim);
        self.set_integers(UNITS, [forms.units]);
        self.set_floats(TIME_OFFSET, [forms.time_offset]);
        self.set_integers(FORM_CODES, [forms.qform_code, forms.sform_code]);
        self.set_floats(QUATERNION, forms.quaternion);
        self.set_floats(QFORM_ORIGIN, forms.qform_origin);
        self.set_floats(SFORM_ROWS, forms.sform_rows);
    }

    pub fn integers<const N: usize>(&self, field: Field<N>) -> [i64; N] {
        let (offset, width) = field.0[self.version];
        from_fn(|index| {
            // Filling the high bytes lets the shift extend the sign.
            let mut word = [0; 8];
            word[..width].copy_from_slice(&self.bytes[offset + index * width..][..width]);
            if !self.big_endian {
                word[..width].reverse();
            }
            i64::from_be_bytes(word) >> (64 - 8 * width)
        })
    }

    pub fn set_integers<const N: usize>(&mut self, field: Field<N>, values: [i64; N]) {
        let (offset, width) = field.0[self.version];
        for (bytes, value) in self.bytes[offset..].chunks_mut(width).zip(values) {
            bytes.copy_from_slice(&value.to_le_bytes()[..width]);
            if self.big_endian {
                bytes.reverse();
            }
        }
    }

    pub fn floats<const N: usize>(&self, field: Field<N>) -> [f64; N] {
        self.integers(field).map(|bits| match self.version {
            0 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits as u64),
        })
    }

    pub fn set_floats<const N: usize>(&mut self, field: Field<N>, values: [f64; N]) {
        let bits = values.map(|value| match self.version {
            0 => (value as f32).to_bits().into(),
            _ => value.to_bits() as i64,
        });
        self.set_integers(field, bits);
    }
}
