//! Copies runs of neighbouring elements, such as some rows of a matrix. A gather would work out each
//! element's place.

use parking_lot::Mutex;

use crate::memory::Mutable;
use crate::memory::window::Strided;
use crate::{Result, parallel};

/// A run of fewer elements costs more to find than a gather takes.
pub const SHORTEST: usize = 16;

/// More elements than this are worth a plan, and memory from the pool.
pub const MOST_ELEMENTS: usize = 1 << 21;

/// Bytes that are worth a thread.
const PIECE: usize = 1 << 18;

/// The `len` elements at each of the offsets, one run after another. The array is on the host.
pub fn gather(array: &Mutable, offsets: &[isize], len: usize) -> Result<Mutable> {
    let dtype = array.array().dtype;
    let bytes = len * dtype.size();
    // SAFETY: the runs fill it.
    let runs = unsafe { Mutable::uninit(offsets.len() * len, dtype) }?;
    let in_piece = PIECE.div_ceil(bytes.max(1));
    let pieces = Mutex::new(offsets.chunks(in_piece).enumerate());
    let next = || pieces.lock().next();
    let threads = match offsets.len() / in_piece {
        0 | 1 => 1,
        several => several.min(parallel::threads()),
    };
    parallel::with_helpers(threads, |_| {
        let first = runs.array().host_address().expect("it is on the host");
        for (piece, offsets) in std::iter::from_fn(next) {
            for (number, &offset) in (piece * in_piece..).zip(offsets) {
                let run = array
                    .window(Strided { offset, shape: &[len], strides: &[1] })
                    .map(|run| run.first());
                // SAFETY: a window's elements exist, and each run's place is one thread's.
                unsafe {
                    first
                        .add(number * bytes)
                        .copy_from_nonoverlapping(run.expect("it is on the host"), bytes)
                };
            }
        }
        Ok(())
    })?;
    Ok(runs)
}
