//! Stable sorts on all cores.
//!
//! One pass over memory deals the rows into buckets that fit in a core's cache, and each is then
//! sorted there. A bucket that comes out too large is dealt again.

mod counting;
mod partition;
mod radix;
mod rows;
mod words;

use std::marker::PhantomData;

use bytemuck::Pod;
use kernels::sort::Coding;
use rayon::prelude::*;

use crate::cpu::has_vectors;
use crate::cpu::quicksort::Word;
use crate::memory::host::zeros;
use crate::{Result, parallel};
use partition::{Bins, SMALL_BUCKET};
pub use rows::Rows;
use rows::{Keys, with_width};

/// Up to this many rows, waking other cores costs more than they save.
const SERIAL: usize = 1 << 15;

/// Sorts `from` into `to`, or `to` in place if there is no `from`.
///
/// If `to` has values but no keys, it gets the `u64` indices that put the keys of `from` in order.
pub fn sort(coding: Coding, from: Option<Rows<&[u8]>>, to: Rows<&mut [u8]>) -> Result<()> {
    let (width, indexed) =
        from.map_or((to.key_width(), &[][..]), |from| (from.key_width(), from.keys));
    let keys = Keys { coding, width, indexed };
    match width {
        0 => Ok(()),
        _ if to.values.is_empty() && counting::suits(width, to.len) => {
            let sort = if width == 1 { counting::sort::<1> } else { counting::sort::<2> };
            sort(coding, from.map(|from| from.keys), to.keys);
            Ok(())
        }
        8 => Sorter::<u64>::new(keys, &to).sort(from, to),
        _ => Sorter::<u32>::new(keys, &to).sort(from, to),
    }
}

struct Sorter<'a, C> {
    keys: Keys<'a>,
    /// The most rows that are sorted without being dealt.
    leaf: usize,
    /// Whether those are sorted as [`words`], and not by their digits.
    are_words: bool,
    code: PhantomData<C>,
}

impl<'a, C: Word + Pod + Into<u64>> Sorter<'a, C> {
    fn new(keys: Keys<'a>, rows: &Rows<&mut [u8]>) -> Self {
        if rows.values.is_empty() && keys.width == size_of::<C>() && has_vectors() {
            // The first levels of a quicksort have work for only a few cores.
            let leaf = if parallel::threads() <= 4 { usize::MAX } else { 1 << 20 };
            return Self { keys, leaf, are_words: true, code: PhantomData };
        }
        // Between them, the cores' work spaces may take 6 MiB and a twentieth of the data.
        let allowed = (6 << 20) + (rows.keys.len() + rows.values.len()) / 20;
        let for_each_row = match rows.value_width() {
            0 => 2 * size_of::<C>(),
            width => 2 * size_of::<(C, u32)>() + width,
        };
        let leaf = if rows.len <= SERIAL {
            SERIAL
        } else {
            let cores = parallel::threads();
            (allowed / for_each_row).min(rows.len.max(cores * SERIAL)) / cores
        };
        Self { keys, leaf: leaf.clamp(SMALL_BUCKET, 1 << 19), are_words: false, code: PhantomData }
    }

    fn sort(&self, from: Option<Rows<&[u8]>>, mut to: Rows<&mut [u8]>) -> Result<()> {
        let Some(from) = from else { return self.sort_in_place(to, None) };
        if self.are_words && to.len <= self.leaf {
            words::sort::<C>(self.keys.coding, Some(from.keys), to.keys);
            return Ok(());
        }
        if let Some(bins) =
            (to.len > self.leaf).then(|| Bins::<C>::covering(self.keys, from)).flatten()
        {
            let lens = bins.partition(from, to.all_mut());
            return self.sort_buckets(&lens, to, None);
        }
        if to.keys.is_empty() {
            let indices = to.values.as_chunks_mut().0.iter_mut();
            indices.zip(0u64..).for_each(|(bytes, index)| *bytes = index.to_le_bytes());
        } else {
            copy(from, to.all_mut());
        }
        // Any more rows than this have been found to be in order.
        if to.len <= self.leaf {
            self.sort_leaf(to);
        }
        Ok(())
    }

    /// `spare` is scratch space of the same size, if an outer call has made some.
    fn sort_in_place(
        &self,
        mut rows: Rows<&mut [u8]>,
        spare: Option<Rows<&mut [u8]>>,
    ) -> Result<()> {
        if rows.len <= self.leaf {
            self.sort_leaf(rows);
            return Ok(());
        }
        let Some(bins) = Bins::<C>::covering(self.keys, rows.all()) else { return Ok(()) };
        let mut made;
        let mut spare = match spare {
            Some(spare) => spare,
            None => {
                let (keys, values) = (zeros::<u8>(rows.keys.len())?, zeros(rows.values.len())?);
                made = Rows { keys, values, len: rows.len };
                made.all_mut()
            }
        };
        copy(rows.all(), spare.all_mut());
        let lens = bins.partition(spare.all(), rows.all_mut());
        self.sort_buckets(&lens, rows, Some(spare))
    }

    fn sort_buckets(
        &self,
        lens: &[usize],
        rows: Rows<&mut [u8]>,
        spare: Option<Rows<&mut [u8]>>,
    ) -> Result<()> {
        let mut spares = spare.into_iter().flat_map(|spare| spare.split(lens));
        let buckets: Vec<_> = rows.split(lens).map(|bucket| (bucket, spares.next())).collect();
        buckets.into_par_iter().try_for_each(|(bucket, spare)| self.sort_in_place(bucket, spare))
    }

    fn sort_leaf(&self, rows: Rows<&mut [u8]>) {
        let (coding, value_width) = (self.keys.coding, rows.value_width());
        if self.are_words {
            return words::sort::<C>(coding, None, rows.keys);
        } else if value_width == 0 {
            let mut codes = Vec::new();
            self.keys.read(rows.all(), &mut codes, |code: C, _| code);
            let mut spare = codes.clone();
            radix::sort(&mut codes, &mut spare, move |&code| coding.clamp(code));
            return self.keys.write(rows.keys, codes.into_iter());
        }
        let mut records = Vec::new();
        self.keys.read(rows.all(), &mut records, |code: C, row| (code, row as u32));
        let mut spare = records.clone();
        radix::sort(&mut records, &mut spare, move |&(code, _)| coding.clamp(code));
        self.keys.write(rows.keys, records.iter().map(|&(code, _)| code));
        with_width!(value_width, WIDTH => {
            let values = rows.values.as_chunks_mut::<WIDTH>().0;
            let unsorted = values.to_vec();
            for (value, &(_, row)) in values.iter_mut().zip(&records) {
                *value = unsorted[row as usize];
            }
        });
    }
}

fn copy(from: Rows<&[u8]>, to: Rows<&mut [u8]>) {
    const PIECE: usize = 1 << 18;
    for (from, to) in [(from.keys, to.keys), (from.values, to.values)] {
        if from.len() <= PIECE {
            to.copy_from_slice(from);
        } else {
            let pieces = to.par_chunks_mut(PIECE).zip(from.par_chunks(PIECE));
            pieces.for_each(|(to, from)| to.copy_from_slice(from));
        }
    }
}
