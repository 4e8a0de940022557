//! Writing gzip on all cores.

use std::io::{self, Write};

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use rayon::prelude::*;

const PIECE: usize = 1 << 20;
const PIECES_AT_ONCE: usize = 64;

/// Writes `parts`, one after the other, as one gzip member: many readers stop after the first.
///
/// Each piece is compressed alone and ends on a byte boundary, so the pieces can simply be joined.
pub(super) fn write(file: &mut dyn Write, parts: &[&[u8]]) -> io::Result<()> {
    const DEFLATE_WITH_NO_NAME_OR_DATE: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
    const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];

    file.write_all(&DEFLATE_WITH_NO_NAME_OR_DATE)?;
    let mut checksum = Crc::new();
    for round in parts.iter().flat_map(|part| part.chunks(PIECE * PIECES_AT_ONCE)) {
        let pieces: io::Result<Vec<_>> =
            crate::parallel::in_pool(|| round.par_chunks(PIECE).map(compress).collect());
        for (piece, its_checksum) in pieces? {
            file.write_all(&piece)?;
            checksum.combine(&its_checksum);
        }
    }
    let len: usize = parts.iter().map(|part| part.len()).sum();
    file.write_all(&EMPTY_LAST_BLOCK)?;
    file.write_all(&checksum.sum().to_le_bytes())?;
    file.write_all(&(len as u32).to_le_bytes())
}

fn compress(piece: &[u8]) -> io::Result<(Vec<u8>, Crc)> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(piece)?;
    let mut checksum = Crc::new();
    checksum.update(piece);
    Ok((encoder.flush_finish()?, checksum))
}
