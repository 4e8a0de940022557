//! Keys and values as bytes, so that one copy of the sort serves every pair of types.

use std::mem;
use std::ops::Range;

use kernels::sort::{Code, Coding};

/// Evaluates `$body` with the constant `$WIDTH` equal to `$width`, which is 1, 2, 4 or 8.
macro_rules! with_width {
    ($width:expr, $WIDTH:ident => $body:expr) => {
        with_width!(@each $width, $WIDTH, $body; 1, 2, 4, 8)
    };
    (@each $width:expr, $WIDTH:ident, $body:expr; $($bytes:literal),*) => {
        match $width {
            $($bytes => {
                const $WIDTH: usize = $bytes;
                $body
            })*
            other => unreachable!("no element has {other} bytes"),
        }
    };
}
pub(super) use with_width;

/// Keys and the values that go with them. Either may be absent, and is then empty.
#[derive(Clone, Copy)]
pub struct Rows<B> {
    /// The bytes of the keys.
    pub keys: B,
    /// The bytes of the values.
    pub values: B,
    /// How many rows there are.
    pub len: usize,
}

impl<B: AsRef<[u8]>> Rows<B> {
    pub(super) fn key_width(&self) -> usize {
        self.keys.as_ref().len().checked_div(self.len).unwrap_or(0)
    }

    pub(super) fn value_width(&self) -> usize {
        self.values.as_ref().len().checked_div(self.len).unwrap_or(0)
    }

    pub(super) fn slice(&self, range: Range<usize>) -> Rows<&[u8]> {
        let bytes = |width| range.start * width..range.end * width;
        Rows {
            keys: &self.keys.as_ref()[bytes(self.key_width())],
            values: &self.values.as_ref()[bytes(self.value_width())],
            len: range.len(),
        }
    }

    pub(super) fn all(&self) -> Rows<&[u8]> {
        self.slice(0..self.len)
    }
}

impl<B: AsMut<[u8]>> Rows<B> {
    pub(super) fn all_mut(&mut self) -> Rows<&mut [u8]> {
        Rows { keys: self.keys.as_mut(), values: self.values.as_mut(), len: self.len }
    }
}

impl Rows<&mut [u8]> {
    /// Cuts the rows into pieces of the given lengths.
    pub(super) fn split(mut self, lens: &[usize]) -> impl Iterator<Item = Self> {
        let (key_width, value_width) = (self.key_width(), self.value_width());
        lens.iter().map(move |&len| Rows {
            keys: take_front(&mut self.keys, len * key_width),
            values: take_front(&mut self.values, len * value_width),
            len,
        })
    }
}

#[inline]
pub(super) fn take_front<'a>(bytes: &mut &'a mut [u8], len: usize) -> &'a mut [u8] {
    let (front, rest) = mem::take(bytes).split_at_mut(len);
    *bytes = rest;
    front
}

/// How the rows' keys are read and compared.
#[derive(Clone, Copy)]
pub(super) struct Keys<'a> {
    pub coding: Coding,
    pub width: usize,
    /// The keys of an argsort. Its rows hold only indices into these, to keep its scratch small.
    pub indexed: &'a [u8],
}

impl Keys<'_> {
    /// Appends what `record` makes of each row's code and number.
    pub fn read<C: Code, R>(
        &self,
        rows: Rows<&[u8]>,
        records: &mut Vec<R>,
        record: impl Fn(C, usize) -> R,
    ) {
        let coding = self.coding;
        with_width!(self.width, WIDTH => if const { WIDTH <= size_of::<C>() } {
            let record = |(row, key): (usize, &[u8; WIDTH])| {
                let mut word = [0; 8];
                word[..WIDTH].copy_from_slice(key);
                record(coding.encode(C::from_word(u64::from_le_bytes(word))), row)
            };
            if rows.keys.is_empty() {
                let (keys, indices) = (self.indexed.as_chunks().0, rows.values.as_chunks().0);
                let keys = indices.iter().map(|&index| &keys[u64::from_le_bytes(index) as usize]);
                records.extend(keys.enumerate().map(record));
            } else {
                records.extend(rows.keys.as_chunks().0.iter().enumerate().map(record));
            }
        })
    }

    /// Fills `keys` with the keys that have these codes.
    pub fn write<C: Code>(&self, keys: &mut [u8], codes: impl Iterator<Item = C>) {
        let coding = self.coding;
        with_width!(self.width, WIDTH => if const { WIDTH <= size_of::<C>() } {
            for (key, code) in keys.as_chunks_mut::<WIDTH>().0.iter_mut().zip(codes) {
                key.copy_from_slice(&coding.decode(code).to_word().to_le_bytes()[..WIDTH]);
            }
        })
    }
}
