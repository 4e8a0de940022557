//! How the pixels of an image are stored.

use std::io;

use dicom_core::VR;

use super::attributes::*;
use super::codecs::Codec;
use super::dataset::Dataset;
use super::header::PixelData;
use super::sources::Source;
use super::stream::cut_short;
use crate::Dtype;
use crate::io::error::{not_scalar, quoted, refuse};
use crate::io::payload::MAX_DEFLATE_RATIO;

const MAX_FRAMES: usize = 100_000;

/// The most pixels in a frame. A codec holds several numbers for each while it works.
const MAX_PIXELS: usize = 1 << 28;
const MAX_COMPRESSED_PIXELS: usize = 1 << 26;

/// The most bytes of pixels for each byte of a file. A blank mammogram stays below it.
const MAX_EXPANSION: u64 = 1 << 16;

/// JPEG 2000 is decoded in `f32`, of whose 24 bits the wavelet may need four.
const EXACT_JPEG_2000_BITS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub struct Layout {
    pub columns: usize,
    pub rows: usize,
    pub frames: usize,
    pub dtype: Dtype,
    /// The bits that a pixel takes, how many of them are its value, and the highest of those.
    pub bits_allocated: usize,
    pub bits_stored: usize,
    pub high_bit: usize,
    pub codec: Option<Codec>,
}

impl Layout {
    /// The layout that `dataset` states, once it is seen that `source` can make it good.
    pub fn new(
        dataset: &Dataset,
        pixels: &PixelData,
        source: &Source,
        warnings: &mut Vec<String>,
    ) -> io::Result<Self> {
        check_is_grey(dataset)?;
        let signed = dataset.count(PIXEL_REPRESENTATION)?.unwrap_or(0) != 0;
        let bits_allocated = dataset.required_count(BITS_ALLOCATED)?;
        let dtype = match (pixels.element.tag, bits_allocated, signed) {
            (FLOAT_PIXEL_DATA, 32, _) => Dtype::F32,
            (DOUBLE_FLOAT_PIXEL_DATA, 64, _) => Dtype::F64,
            (PIXEL_DATA, 1, _) | (PIXEL_DATA, 8, false) => Dtype::U8,
            (PIXEL_DATA, 8, true) => Dtype::I8,
            (PIXEL_DATA, 16, false) => Dtype::U16,
            (PIXEL_DATA, 16, true) => Dtype::I16,
            (PIXEL_DATA, 32, false) => Dtype::U32,
            (PIXEL_DATA, 32, true) => Dtype::I32,
            (PIXEL_DATA, 64, false) => Dtype::U64,
            (PIXEL_DATA, 64, true) => Dtype::I64,
            (_, bits, _) => refuse!("pixels of {bits} bits are not supported"),
        };
        let stated = |tag| if dtype.is_float() { Ok(None) } else { dataset.count(tag) };
        let bits_stored = stated(BITS_STORED)?.unwrap_or(bits_allocated);
        let high_bit = stated(HIGH_BIT)?.unwrap_or(bits_stored.saturating_sub(1));
        if !(1..=high_bit + 1).contains(&bits_stored) || high_bit >= bits_allocated {
            refuse!("claims {bits_stored} bits up to bit {high_bit} in pixels of {dtype}");
        }
        let (columns, rows) = (dataset.required_count(COLUMNS)?, dataset.required_count(ROWS)?);
        let frame_bits = columns.saturating_mul(rows).saturating_mul(bits_allocated);
        let layout = Self {
            columns,
            rows,
            frames: frames(dataset, pixels, frame_bits, warnings)?,
            codec: Codec::named(&dataset.text(TRANSFER_SYNTAX_UID).unwrap_or_default())?,
            dtype,
            bits_allocated,
            bits_stored,
            high_bit,
        };
        layout.check_limits()?;
        layout.check_len(pixels, source, warnings)?;
        if pixels.big_endian && pixels.element.vr == VR::OW && bits_allocated > 16 {
            warnings.push(format!(
                "writers differ on how big-endian pixels of {bits_allocated} bits are swapped; \
                 each is taken as one number, as in pydicom"
            ));
        }
        let is_lossless_jpeg_2000 = layout.codec == Some(Codec::Jpeg2000 { lossy: false });
        if is_lossless_jpeg_2000 && bits_stored > EXACT_JPEG_2000_BITS {
            warnings.push(format!(
                "JPEG 2000 is decoded exactly only up to {EXACT_JPEG_2000_BITS} bits, so its \
                 numbers of {bits_stored} bits may be off by a few units"
            ));
        }
        Ok(layout)
    }

    pub fn pixels(self) -> usize {
        self.columns * self.rows
    }

    /// The bytes of one decoded frame.
    pub fn frame_len(self) -> usize {
        self.pixels() * self.dtype.size()
    }

    fn check_limits(self) -> io::Result<()> {
        let Self { columns, rows, frames, .. } = self;
        let most = if self.codec.is_some() { MAX_COMPRESSED_PIXELS } else { MAX_PIXELS };
        if !(1..=most).contains(&columns.saturating_mul(rows)) {
            refuse!("claims {columns} by {rows} pixels, outside the limit of 1 to {most} a frame");
        }
        if frames > MAX_FRAMES {
            refuse!("claims {frames} frames, over the limit of {MAX_FRAMES}");
        }
        Ok(())
    }

    fn check_len(
        self,
        pixels: &PixelData,
        source: &Source,
        warnings: &mut Vec<String>,
    ) -> io::Result<()> {
        let Self { columns, rows, frames, dtype, .. } = self;
        let what = match frames {
            1 => format!("{columns} by {rows} pixels of {dtype}"),
            _ => format!("a multi-frame image of {frames} times {columns} by {rows} {dtype}"),
        };
        match (pixels.element.len.get(), self.codec) {
            (Some(_), Some(codec)) => refuse!("says that it is {codec}, but has no fragments"),
            (None, None) => {
                refuse!("has compressed pixels, but its transfer syntax names no codec")
            }
            (None, Some(_)) => {}
            (Some(len), None) => {
                let ratio = if pixels.is_deflated { MAX_DEFLATE_RATIO as u64 } else { 1 };
                if pixels.stream.position + u64::from(len) > source.len.saturating_mul(ratio) {
                    return Err(cut_short(&pixels.element));
                }
                let needed = (frames * self.pixels() * self.bits_allocated).div_ceil(8);
                match (len as usize).checked_sub(needed) {
                    None => refuse!("has {len} bytes for {what}"),
                    // Values are padded to an even length.
                    Some(0 | 1) => {}
                    Some(extra) => {
                        warnings
                            .push(format!("{extra} bytes after the declared pixels are ignored"));
                    }
                }
            }
        }
        if (frames * self.frame_len()) as u64 / MAX_EXPANSION > source.stored_len {
            refuse!("claims {what}, over the limit of {MAX_EXPANSION} times the size of its file");
        }
        Ok(())
    }

    /// Writes pixels as little-endian numbers, from words whose value is the lowest `bits` bits.
    /// The other bits may hold anything.
    pub fn write(self, words: impl Iterator<Item = u64>, bits: usize, to: &mut [u8]) {
        fn fill<const WIDTH: usize>(to: &mut [u8], numbers: impl Iterator<Item = u64>) {
            for (to, number) in to.as_chunks_mut::<WIDTH>().0.iter_mut().zip(numbers) {
                to.copy_from_slice(&number.to_le_bytes()[..WIDTH]);
            }
        }
        let mask = u64::MAX >> (64 - bits);
        let sign = u64::from(self.dtype.is_signed()) << (bits - 1);
        let numbers = words.map(|word| ((word & mask) ^ sign).wrapping_sub(sign));
        match self.dtype.size() {
            1 => fill::<1>(to, numbers),
            2 => fill::<2>(to, numbers),
            4 => fill::<4>(to, numbers),
            _ => fill::<8>(to, numbers),
        }
    }

    /// As [`write`](Self::write), from uncompressed pixels that begin at bit `first` of `bytes`.
    pub fn unpack(self, bytes: &[u8], first: usize, to: &mut [u8]) {
        let (bits, whole) = (self.bits_stored, &bytes[first / 8..]);
        let lowered = |word: u64| word >> (self.high_bit + 1 - bits);
        match self.bits_allocated {
            1 => (first..).zip(to).for_each(|(at, to)| *to = bytes[at / 8] >> (at % 8) & 1),
            all if all == bits => to.copy_from_slice(&whole[..self.frame_len()]),
            8 => self.write(words::<1>(whole).map(lowered), bits, to),
            16 => self.write(words::<2>(whole).map(lowered), bits, to),
            32 => self.write(words::<4>(whole).map(lowered), bits, to),
            _ => self.write(words::<8>(whole).map(lowered), bits, to),
        }
    }
}

/// The little-endian words of `WIDTH` bytes in `bytes`.
pub fn words<const WIDTH: usize>(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks::<WIDTH>().0.iter().map(|bytes| {
        let mut word = [0; 8];
        word[..WIDTH].copy_from_slice(bytes);
        u64::from_le_bytes(word)
    })
}

/// The stated number of frames. If that is no number, uncompressed pixels may still tell.
fn frames(
    dataset: &Dataset,
    pixels: &PixelData,
    frame_bits: usize,
    warnings: &mut Vec<String>,
) -> io::Result<usize> {
    let bits = pixels.element.len.get().map_or(0, |len| 8 * len as usize);
    match dataset.count(NUMBER_OF_FRAMES) {
        Err(error) if bits > 0 && bits.is_multiple_of(frame_bits) => {
            warnings.push(format!("{error}; the frames are counted from the length of the pixels"));
            Ok(bits / frame_bits)
        }
        stated => Ok(stated?.unwrap_or(1).max(1)),
    }
}

fn check_is_grey(dataset: &Dataset) -> io::Result<()> {
    let colours = dataset.text(PHOTOMETRIC_INTERPRETATION).unwrap_or("MONOCHROME2".into());
    if !colours.to_ascii_uppercase().starts_with("MONOCHROME") {
        return Err(not_scalar(&format!("colour ({})", quoted(&colours))));
    }
    if let Some(samples @ 2..) = dataset.count(SAMPLES_PER_PIXEL)? {
        return Err(not_scalar(&format!("colour ({samples} samples a pixel)")));
    }
    if dataset.text(IMAGE_TYPE).is_some_and(|kind| kind.contains("MOSAIC")) {
        refuse!("is a mosaic of slices, which is not supported; convert it to NIfTI");
    }
    Ok(())
}
