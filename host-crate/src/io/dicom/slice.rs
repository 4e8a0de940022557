//! One image of a series.

use std::io;

use dicom_dictionary_std::tags;

use super::elements::Elements;
use crate::Dtype;
use crate::io::error::{not_scalar, quoted, refuse};
use crate::vector::Vector;
use crate::volume::Scale;
use crate::volume::buffer::Bytes;
use crate::volume::geometry::scaled;

/// What all slices of a volume must have in common.
#[derive(Clone, Copy, PartialEq)]
pub struct Layout {
    pub columns: usize,
    pub rows: usize,
    pub dtype: Dtype,
}

pub struct Slice {
    pub name: String,
    pub layout: Layout,
    /// The LPS steps to the next column and to the next row.
    pub steps: [Vector; 2],
    pub position: Vector,
    /// The step to the next slice, had there been one.
    pub thickness: f64,
    pub scale: Option<Scale>,
    pixels: Bytes,
    big_endian: bool,
    /// How many of each pixel's bits are its value, and the highest of them.
    bits: usize,
    high_bit: usize,
}

impl Slice {
    pub fn new(name: &str, elements: &Elements) -> io::Result<Self> {
        let pixels = elements.bytes(tags::PIXEL_DATA)?;
        check_is_one_grey_image(elements)?;
        let (columns, rows) = (elements.count(tags::COLUMNS)?, elements.count(tags::ROWS)?);
        let dtype = dtype(elements)?;
        // Values are padded to an even length.
        let len = columns * rows * dtype.size();
        if len == 0 || !(len..=len + 1).contains(&pixels.len()) {
            refuse!("has {} bytes for {columns} by {rows} pixels of {dtype}", pixels.len());
        }
        let (bits, high_bit) =
            (elements.count(tags::BITS_STORED)?, elements.count(tags::HIGH_BIT)?);
        if !(1..=high_bit + 1).contains(&bits) || high_bit >= 8 * dtype.size() {
            refuse!("claims {bits} bits up to bit {high_bit} in pixels of {dtype}");
        }

        let [x0, y0, z0, x1, y1, z1] = elements.numbers(tags::IMAGE_ORIENTATION_PATIENT)?;
        let [between_rows, between_columns] = elements.numbers(tags::PIXEL_SPACING)?;
        let thickness = elements.number_or(tags::SLICE_THICKNESS, 1.0).ok();
        Ok(Self {
            name: name.to_owned(),
            layout: Layout { columns, rows, dtype },
            steps: [scaled([x0, y0, z0], between_columns), scaled([x1, y1, z1], between_rows)],
            position: elements.numbers(tags::IMAGE_POSITION_PATIENT)?,
            thickness: thickness.filter(|&thickness| thickness > 0.0).unwrap_or(1.0),
            scale: Scale::stated(
                elements.number_or(tags::RESCALE_SLOPE, 1.0)?,
                elements.number_or(tags::RESCALE_INTERCEPT, 0.0)?,
            ),
            pixels: pixels.slice(0..len),
            big_endian: elements.big_endian,
            bits,
            high_bit,
        })
    }

    /// Writes `encode` of each stored number. A pixel's unused bits may hold anything.
    pub fn copy_to<const WIDTH: usize>(&self, to: &mut [u8], encode: impl Fn(i64) -> [u8; WIDTH]) {
        let signed = self.layout.dtype.is_signed();
        let write = |(word, to): (u32, &mut [u8; WIDTH])| {
            let (at_top, unused) = (word << (31 - self.high_bit), 32 - self.bits);
            *to = encode(match signed {
                true => (at_top.cast_signed() >> unused).into(),
                false => (at_top >> unused).into(),
            });
        };
        let to = to.as_chunks_mut().0;
        let (pairs, quads) = (self.pixels.as_chunks().0.iter(), self.pixels.as_chunks().0.iter());
        match (self.layout.dtype.size(), self.big_endian) {
            (1, _) => self.pixels.iter().map(|&byte| byte.into()).zip(to).for_each(write),
            (2, false) => pairs.map(|&x| u16::from_le_bytes(x).into()).zip(to).for_each(write),
            (2, true) => pairs.map(|&x| u16::from_be_bytes(x).into()).zip(to).for_each(write),
            _ => quads.map(|&x| u32::from_le_bytes(x)).zip(to).for_each(write),
        }
    }
}

fn check_is_one_grey_image(elements: &Elements) -> io::Result<()> {
    let colours = elements.text(tags::PHOTOMETRIC_INTERPRETATION).unwrap_or("MONOCHROME2".into());
    if !colours.starts_with("MONOCHROME") {
        return Err(not_scalar(&format!("colour ({})", quoted(&colours))));
    }
    let is_mosaic = elements.text(tags::IMAGE_TYPE).is_some_and(|kind| kind.contains("MOSAIC"));
    if is_mosaic || elements.number_or(tags::NUMBER_OF_FRAMES, 1.0)? > 1.0 {
        refuse!("is multi-frame or mosaic DICOM, which is not supported; convert it to NIfTI");
    }
    if elements.bytes(tags::MODALITY_LUT_SEQUENCE).is_ok() && !elements.has(tags::RESCALE_SLOPE) {
        refuse!("maps its values through a modality table, which is not supported");
    }
    Ok(())
}

fn dtype(elements: &Elements) -> io::Result<Dtype> {
    let signed = elements.count(tags::PIXEL_REPRESENTATION)? != 0;
    Ok(match (elements.count(tags::BITS_ALLOCATED)?, signed) {
        (16, false) => Dtype::U16,
        (16, true) => Dtype::I16,
        // Writers disagree on how other widths are swapped.
        (bits, _) if elements.big_endian => refuse!("big-endian {bits}-bit DICOM is not supported"),
        (8, false) => Dtype::U8,
        (8, true) => Dtype::I8,
        (32, false) => Dtype::U32,
        (32, true) => Dtype::I32,
        (bits, _) => refuse!("pixels of {bits} bits are not supported"),
    })
}
