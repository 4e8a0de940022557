//! Decompressing one frame. Each codec's own header is held against the file's before it is let
//! take any memory.

use std::fmt::{self, Display};
use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use hayro_jpeg2000::{DecodeSettings, DecoderContext};
use libjpeg_turbo_rs::{PixelFormat, precision};

use super::layout::Layout;
use crate::io::error::{bad, quoted, refuse};

#[derive(Clone, Copy, PartialEq)]
pub enum Codec {
    /// Each frame is a fragment, as it is.
    Encapsulated,
    Deflate,
    Rle,
    Jpeg,
    JpegLs {
        lossy: bool,
    },
    Jpeg2000 {
        lossy: bool,
    },
}

impl Codec {
    /// The codec of a transfer syntax, if it has one.
    pub fn named(uid: &str) -> io::Result<Option<Self>> {
        let Some(ending) = uid.strip_prefix("1.2.840.10008.1.2") else {
            return match uid {
                "" => Ok(None),
                _ => Err(unsupported("a private encoding", uid)),
            };
        };
        Ok(Some(match ending {
            "" | ".1" | ".2" | ".1.99" => return Ok(None),
            ".1.98" => Self::Encapsulated,
            ".8.1" => Self::Deflate,
            ".5" => Self::Rle,
            ".4.50" | ".4.51" | ".4.53" | ".4.55" | ".4.57" | ".4.70" => Self::Jpeg,
            ".4.80" | ".4.81" => Self::JpegLs { lossy: ending == ".4.81" },
            ".4.90" | ".4.91" => Self::Jpeg2000 { lossy: ending == ".4.91" },
            ".4.201" | ".4.202" | ".4.203" => {
                return Err(unsupported("high-throughput JPEG 2000", uid));
            }
            ".4.110" | ".4.111" | ".4.112" => return Err(unsupported("JPEG XL", uid)),
            _ if ending.starts_with(".4.10") => return Err(unsupported("video compression", uid)),
            _ => return Err(unsupported("an unknown compression", uid)),
        }))
    }

    /// How many bytes are the same at the start of every frame, and never at the start of its
    /// other fragments. With none, each fragment is a frame.
    pub fn signature_len(self) -> usize {
        match self {
            Self::Encapsulated | Self::Deflate | Self::Rle => 0,
            Self::Jpeg | Self::JpegLs { .. } => 2,
            Self::Jpeg2000 { .. } => 4,
        }
    }

    /// Writes the pixels of a frame, as little-endian numbers.
    pub fn decode(self, data: &[u8], layout: Layout, to: &mut [u8]) -> io::Result<()> {
        let decode = || match self {
            Self::Encapsulated => uncompressed(data, layout, to),
            Self::Deflate => inflate(data, layout, to),
            Self::Rle => rle(data, layout, to),
            Self::Jpeg => jpeg(data, layout, to),
            Self::JpegLs { lossy } => jpeg_ls(data, layout, lossy, to),
            Self::Jpeg2000 { lossy } => jpeg_2000(data, layout, lossy, to),
        };
        // One damaged file must not end a run over many.
        let decoded =
            catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(bad("the codec failed")));
        decoded.map_err(|error| bad(format!("its {self} data is damaged or unsupported ({error})")))
    }
}

impl Display for Codec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Encapsulated => "encapsulated",
            Self::Deflate => "deflated",
            Self::Rle => "RLE",
            Self::Jpeg => "JPEG",
            Self::JpegLs { .. } => "JPEG-LS",
            Self::Jpeg2000 { .. } => "JPEG 2000",
        })
    }
}

fn unsupported(what: &str, uid: &str) -> io::Error {
    bad(format!(
        "uses {what} (transfer syntax {}), which is not supported; decompress the series first, \
         for example with `gdcmconv --raw`",
        quoted(uid)
    ))
}

fn packed_len(layout: Layout) -> usize {
    (layout.pixels() * layout.bits_allocated).div_ceil(8)
}

fn uncompressed(data: &[u8], layout: Layout, to: &mut [u8]) -> io::Result<()> {
    let len = packed_len(layout);
    if !(len..=len + 1).contains(&data.len()) {
        refuse!("it does not hold the {len} bytes that are declared");
    }
    layout.unpack(data, 0, to);
    Ok(())
}

fn inflate(data: &[u8], layout: Layout, to: &mut [u8]) -> io::Result<()> {
    let (stream, mut bytes) = (flate2::bufread::DeflateDecoder::new(data), Vec::new());
    stream.take(packed_len(layout) as u64 + 2).read_to_end(&mut bytes)?;
    uncompressed(&bytes, layout, to)
}

/// A table of 16 numbers, and then a segment in PackBits for each byte of a pixel, highest first.
fn rle(data: &[u8], layout: Layout, to: &mut [u8]) -> io::Result<()> {
    let Some(table) = data.first_chunk::<64>() else { refuse!("it is cut short") };
    let entry = |index: usize| u32::from_le_bytes(table.as_chunks().0[index]) as usize;
    let width = layout.dtype.size();
    if entry(0) != width {
        refuse!("it has {} segments for pixels of {width} bytes", entry(0));
    }
    let (len, mut bytes) = (packed_len(layout) / width, vec![0; packed_len(layout)]);
    for index in 1..=width {
        let end = if index < width { entry(index + 1) } else { data.len() };
        let Some(segment) = data.get(entry(index).max(table.len())..end) else {
            refuse!("a segment lies outside it");
        };
        let plane = unpack_bits(segment, len)?;
        bytes.chunks_exact_mut(width).zip(plane).for_each(|(to, byte)| to[width - index] = byte);
    }
    layout.unpack(&bytes, 0, to);
    Ok(())
}

fn unpack_bits(mut segment: &[u8], len: usize) -> io::Result<Vec<u8>> {
    let mut plane = Vec::with_capacity(len + 128);
    // A segment may end in a byte of padding, and may have been padded before it was packed.
    while let [header, rest @ ..] = segment
        && !rest.is_empty()
        && plane.len() <= len + 1
    {
        let count = usize::from(header.cast_signed().unsigned_abs()) + 1;
        let used = match header {
            ..128 => count.min(rest.len()),
            128 => 0,
            _ => 1,
        };
        match header {
            ..=128 => plane.extend_from_slice(&rest[..used]),
            _ => plane.resize(plane.len() + count, rest[0]),
        }
        segment = &rest[used..];
    }
    match plane.len().checked_sub(len) {
        None => refuse!("a segment is cut short"),
        Some(0 | 1) => Ok(plane),
        Some(_) => refuse!("a segment runs past the {len} bytes that are declared"),
    }
}

/// Refuses a stream that is not the one grey image that the file declares.
fn check_size(layout: Layout, [columns, rows, components, bits]: [usize; 4]) -> io::Result<()> {
    if [columns, rows, components] != [layout.columns, layout.rows, 1] {
        refuse!(
            "it holds {columns} by {rows} pixels of {components} component(s), where {} by {} are \
             declared",
            layout.columns,
            layout.rows
        );
    }
    // The samples of JPEG 2000 come as `f32`.
    if !(1..=24.min(8 * layout.dtype.size())).contains(&bits) || layout.dtype.is_float() {
        refuse!("it holds samples of {bits} bits for pixels of {}", layout.dtype);
    }
    Ok(())
}

/// How many low bits of a sample are its value. A lossy codec may overshoot the bits that are
/// stored, and to drop the excess would turn white into black.
fn value_bits(layout: Layout, precision: usize, lossy: bool) -> usize {
    if lossy && !layout.dtype.is_signed() { precision } else { precision.min(layout.bits_stored) }
}

fn jpeg(data: &[u8], layout: Layout, to: &mut [u8]) -> io::Result<()> {
    // An interrupted copy ends in zeros, which would decode as pixels.
    if data.ends_with(&[0; 4]) && !data.windows(2).any(|pair| pair == b"\xFF\xD9") {
        refuse!("it has zeros in place of its end");
    }
    let header = libjpeg_turbo_rs::probe(data).map_err(bad)?;
    let precision = header.precision.into();
    check_size(layout, [header.width, header.height, header.components, precision])?;
    // JPEG knows no sign, and its precision may be just what the samples need.
    let bits = value_bits(layout, precision.max(layout.bits_stored), !header.lossless);
    if header.lossless {
        let image = precision::decompress_lossless_arbitrary(data).map_err(bad)?;
        layout.write(image.data.into_iter().map(u64::from), bits, to);
    } else if precision == 12 {
        let image = precision::decompress_12bit(data).map_err(bad)?;
        layout.write(image.data.into_iter().map(|sample| sample as u64), bits, to);
    } else {
        let decoder = libjpeg_turbo_rs::Decoder::new(data).map_err(bad)?;
        let decoder = decoder.with_output_format(PixelFormat::Grayscale).with_stop_on_warning(true);
        let samples = decoder.decode_image().map_err(bad)?.into_vec();
        layout.write(samples.into_iter().map(u64::from), bits, to);
    }
    Ok(())
}

fn jpeg_ls(data: &[u8], layout: Layout, lossy: bool, to: &mut [u8]) -> io::Result<()> {
    const START_OF_FRAME: u8 = 0xF7;
    let word = |high, low| usize::from(u16::from_be_bytes([high, low]));
    let mut segments = data.get(2..).unwrap_or_default();
    let size @ [.., precision] = loop {
        match *segments {
            [0xFF, START_OF_FRAME, _, _, bits, y1, y0, x1, x0, components, ..] => {
                break [word(x1, x0), word(y1, y0), components.into(), bits.into()];
            }
            [0xFF, _, high, low, ..] if let Some(rest) = segments.get(2 + word(high, low)..) => {
                segments = rest;
            }
            _ => refuse!("it has no frame header"),
        }
    };
    check_size(layout, size)?;
    let (samples, ..) =
        jpegls::decode(data, layout.columns as u32, layout.rows as u32).map_err(bad)?;
    let bits = value_bits(layout, precision, lossy);
    layout.write(samples.into_iter().map(u64::from), bits, to);
    Ok(())
}

fn jpeg_2000(data: &[u8], layout: Layout, lossy: bool, to: &mut [u8]) -> io::Result<()> {
    const START_AND_SIZE: &[u8; 4] = b"\xFF\x4F\xFF\x51";
    const MAX_TILES: u64 = u16::MAX as u64;
    // Some writers wrap the codestream in a JP2 file, against the standard.
    let start = data.array_windows().position(|window| window == START_AND_SIZE);
    let stream = &data[start.unwrap_or(data.len())..];
    let Some(size) = stream.first_chunk::<45>() else { refuse!("it has no codestream") };
    let [right, bottom, left, top, tile_width, tile_height, ..] =
        std::array::from_fn::<_, 8, _>(|at| u32::from_be_bytes(size[8..].as_chunks().0[at]));
    let [.., high, low, depth, step_across, step_down] = *size;
    let (precision, is_signed) = (usize::from(depth & 0x7F) + 1, depth >= 0x80);
    let (columns, rows) = (right.saturating_sub(left), bottom.saturating_sub(top));
    let components = u16::from_be_bytes([high, low]).into();
    check_size(layout, [columns as usize, rows as usize, components, precision])?;
    let tiles = |len: u32, tile: u32| u64::from(len.div_ceil(tile.max(1)));
    if tiles(right, tile_width) * tiles(bottom, tile_height) > MAX_TILES {
        refuse!("it has over {MAX_TILES} tiles");
    }
    if [step_across, step_down] != [1, 1] {
        refuse!("it is subsampled");
    }
    check_blocks(stream, layout.pixels())?;

    let settings = DecodeSettings { strict: true, ..DecodeSettings::default() };
    let image = hayro_jpeg2000::Image::new(stream, &settings).map_err(bad)?;
    let mut context = DecoderContext::default();
    let decoded = image.decode(&mut context).map_err(bad)?;
    // The decoder shifts signed samples up, as if they were unsigned.
    let (greatest, shift) = ((1 << precision) - 1, i32::from(is_signed) << (precision - 1));
    let samples = decoded.components()[0].samples().iter();
    let words = samples.map(|sample| (nearest(*sample).clamp(0, greatest) - shift) as u64);
    let bits = match is_signed && layout.dtype.is_signed() && lossy {
        true => precision,
        false => value_bits(layout, precision, lossy),
    };
    layout.write(words, bits, to);
    Ok(())
}

/// Refuses a codestream that is cut too finely, whether its main header or a tile's says so. The
/// decoder takes some hundred bytes for each code-block, and a block may be one pixel.
fn check_blocks(mut stream: &[u8], pixels: usize) -> io::Result<()> {
    const MAX_BLOCKS: usize = 1 << 18;
    const START: u8 = 0x4F;
    const STYLE: u8 = 0x52;
    const COMPONENT_STYLE: u8 = 0x53;
    const START_OF_TILE: u8 = 0x90;
    const START_OF_DATA: u8 = 0x93;
    let mut next_tile: &[u8] = &[];
    loop {
        let blocks = match *stream {
            [0xFF, STYLE, _, _, flags, _, _, _, _, ref style @ ..]
            | [0xFF, COMPONENT_STYLE, _, _, _, flags, ref style @ ..] => {
                count_blocks(style, flags & 1 == 1, pixels)
            }
            _ => 0,
        };
        if blocks > MAX_BLOCKS {
            refuse!("it has over {MAX_BLOCKS} code-blocks");
        }
        if let [0xFF, START_OF_TILE, _, _, _, _, a, b, c, d, ..] = *stream {
            next_tile = stream.get(u32::from_be_bytes([a, b, c, d]) as usize..).unwrap_or_default();
        }
        let len = match *stream {
            [0xFF, START | 0x30..=0x3F, ..] => 2,
            [0xFF, START_OF_DATA, ..] if next_tile.len() < stream.len() => {
                stream.len() - next_tile.len()
            }
            [0xFF, marker, high, low, ..] if marker != START_OF_DATA => {
                2 + usize::from(u16::from_be_bytes([high, low]))
            }
            _ => return Ok(()),
        };
        stream = stream.get(len..).unwrap_or_default();
    }
}

/// About how many code-blocks a coding style makes of `pixels`. Sizes are powers of two, and a
/// block ends where its precinct does.
fn count_blocks(style: &[u8], has_precincts: bool, pixels: usize) -> usize {
    let [levels, width, height, _, _, ref precincts @ ..] = *style else { return 0 };
    let in_resolution = |resolution: u8| {
        let stated = precincts.get(usize::from(resolution)).filter(|_| has_precincts);
        let precinct = stated.copied().unwrap_or(0xFF);
        let side = |block: u8, most: u8| {
            u32::from(block.saturating_add(2).min(most.saturating_sub(u8::from(resolution > 0))))
        };
        let area = side(width, precinct & 0xF) + side(height, precinct >> 4);
        pixels.checked_shr(area + 2 * u32::from(levels - resolution)).unwrap_or(0)
    };
    (0..=levels).map(in_resolution).sum()
}

/// `round_ties_even`, which without SSE4.1 would be a call for each sample. The sum has no room for
/// a fraction, and so holds the integer in its low bits.
fn nearest(sample: f32) -> i32 {
    (f64::from(sample) + (3_u64 << 51) as f64).to_bits() as i32
}
