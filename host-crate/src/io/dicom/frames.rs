//! Cutting the pixels of a file into frames, which are decoded in parallel.

use std::io;

use dicom_core::{DataElementHeader, VR};
use rayon::prelude::*;

use super::header::{END_OF_SEQUENCE, ITEM, PixelData};
use super::layout::Layout;
use super::stream::Syntax;
use crate::io::error::{bad, refuse};
use crate::io::payload::MAX_HEADER;

/// The decoded bytes of the frames of one file that are worked on together.
const BATCH: usize = 16 << 20;

/// What `visit` gives for each frame.
pub fn visit<T: Send>(
    pixels: PixelData,
    layout: Layout,
    visit: impl Fn(Encoded) -> io::Result<T> + Sync,
) -> io::Result<Vec<T>> {
    let mut cutter = Cutter::new(pixels, layout)?;
    let (mut results, at_once) = (Vec::new(), (BATCH / layout.frame_len()).max(1));
    let in_frame = |index: usize| {
        move |error: io::Error| match layout.frames {
            1 => error,
            _ => io::Error::new(error.kind(), format!("frame {index}: {error}")),
        }
    };
    for first in (0..layout.frames).step_by(at_once) {
        let indices = first..layout.frames.min(first + at_once);
        let batch = indices.clone().map(|index| cutter.frame(index).map_err(in_frame(index)));
        let batch = batch.collect::<io::Result<Vec<_>>>()?;
        for (index, result) in indices.zip(batch.into_par_iter().map(&visit).collect::<Vec<_>>()) {
            results.push(result.map_err(in_frame(index))?);
        }
    }
    cutter.finish()?;
    Ok(results)
}

/// One frame, as its file holds it.
pub struct Encoded {
    pub index: usize,
    layout: Layout,
    bytes: Vec<u8>,
    /// Frames of small pixels need not begin on a byte, or on a word that is swapped.
    first_bit: usize,
}

impl Encoded {
    /// Writes the pixels as little-endian numbers.
    pub fn decode_into(self, to: &mut [u8]) -> io::Result<()> {
        match self.layout.codec {
            Some(codec) => codec.decode(&self.bytes, self.layout, to)?,
            None => self.layout.unpack(&self.bytes, self.first_bit, to),
        }
        Ok(())
    }

    pub fn decode(self) -> io::Result<Vec<u8>> {
        let mut pixels = vec![0; self.layout.frame_len()];
        self.decode_into(&mut pixels)?;
        Ok(pixels)
    }
}

struct Cutter<'a> {
    pixels: PixelData<'a>,
    layout: Layout,
    /// The last word of uncompressed pixels, which the next frame may share.
    last_word: Vec<u8>,
    /// The fragment whose bytes come next in the stream.
    fragment: Option<DataElementHeader>,
}

impl<'a> Cutter<'a> {
    fn new(pixels: PixelData<'a>, layout: Layout) -> io::Result<Self> {
        let mut cutter = Self { pixels, layout, last_word: Vec::new(), fragment: None };
        if layout.codec.is_some() {
            // The first item is a table of offsets, which is often empty and sometimes wrong.
            cutter.advance()?;
            let table = cutter.fragment.filter(|table| table.len.0 as usize <= MAX_HEADER);
            cutter.pixels.stream.skip_value(&table.ok_or_else(damaged_fragments)?)?;
            cutter.advance()?;
        }
        Ok(cutter)
    }

    fn frame(&mut self, index: usize) -> io::Result<Encoded> {
        match self.layout.codec {
            Some(codec) => {
                let bytes = self.fragments(codec.signature_len())?;
                Ok(Encoded { index, layout: self.layout, bytes, first_bit: 0 })
            }
            None => self.uncompressed(index),
        }
    }

    fn uncompressed(&mut self, index: usize) -> io::Result<Encoded> {
        let PixelData { element, big_endian, stream, .. } = &mut self.pixels;
        let word = match self.layout.bits_allocated / 8 {
            0 | 1 if *big_endian && element.vr == VR::OW => 2,
            width => width.max(1),
        };
        let bits = self.layout.pixels() * self.layout.bits_allocated;
        let [start, end] = [index, index + 1].map(|frames| (frames * bits).div_ceil(8 * word));
        let first_bit = index * bits % (8 * word);

        let mut bytes = if first_bit > 0 { self.last_word.clone() } else { Vec::new() };
        let shared = bytes.len();
        stream.append(element, (end - start) * word, &mut bytes)?;
        if *big_endian {
            bytes[shared..].chunks_exact_mut(word).for_each(<[u8]>::reverse);
        }
        self.last_word = bytes[bytes.len() - word..].to_vec();
        Ok(Encoded { index, layout: self.layout, bytes, first_bit })
    }

    /// The fragments up to the next that begins with the same `signature_len` bytes as the first.
    fn fragments(&mut self, signature_len: usize) -> io::Result<Vec<u8>> {
        // No codec does much worse than to store the pixels as they are.
        let (most, mut bytes) = (4 * self.layout.frame_len() + (1 << 20), Vec::new());
        let mut count = 0;
        while let Some(fragment) = self.fragment {
            let len = fragment.len.0 as usize;
            let start = self.pixels.stream.peek(signature_len)?;
            if !bytes.is_empty() && len > 0 && bytes.starts_with(start) {
                break;
            }
            count += 1;
            if bytes.len() + len + count > most {
                refuse!("has far more compressed data than the pixels that it declares can need");
            }
            self.pixels.stream.append(&fragment, len, &mut bytes)?;
            self.advance()?;
        }
        if bytes.is_empty() {
            refuse!(
                "is cut short: it holds less than the {} frame(s) that it declares",
                self.layout.frames
            );
        }
        Ok(bytes)
    }

    fn advance(&mut self) -> io::Result<()> {
        let item = self.pixels.stream.header(Syntax::Implicit)?;
        self.fragment = match item.tag {
            ITEM if item.len.is_defined() => Some(item),
            END_OF_SEQUENCE => None,
            _ => return Err(damaged_fragments()),
        };
        Ok(())
    }

    fn finish(self) -> io::Result<()> {
        if self.fragment.is_some() {
            refuse!("holds more than the {} frame(s) that it declares", self.layout.frames);
        }
        self.pixels.stream.finish(MAX_HEADER as u64)
    }
}

fn damaged_fragments() -> io::Error {
    bad("its list of compressed fragments is damaged")
}
