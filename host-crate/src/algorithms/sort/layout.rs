//! Where a sort keeps its data between passes, and how it is cut into launches.

use kernels::block::rank::DIGITS;
use kernels::sort::{LONG_RUN, Leftovers, LongRuns, Plan, SAMPLE, SweepKernel, WINDOW};

use crate::{DeviceInfo, Dtype};

/// Bytes in a row of the digits' starts.
pub const STARTS_ROW: usize = DIGITS * size_of::<u64>();
/// Two counters come first in the scratch block, and then the bits in which the keys vary.
pub const VARYING: usize = 8;
/// The plan.
pub const PLAN: usize = 16;
/// A row of starts for each byte.
pub const STARTS: usize = (PLAN + size_of::<Plan>()).next_multiple_of(256);
/// Two rows that launches of one pass hand on in turn.
pub const CARRIED: usize = STARTS + 8 * STARTS_ROW;
/// The table through which tiles learn their offsets.
pub const TABLE: usize = CARRIED + 2 * STARTS_ROW;

/// What moves with the keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    Nothing,
    /// Values of this many bytes.
    Values(usize),
    /// The keys' indices, which are the only output.
    Indices,
}

/// What may take the place of the passes over the low bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// For keys of 8 bytes. Its list is of the long runs, which their reports follow.
    Runs,
    /// For integers of 4. Its list is of the leftovers.
    Pieces,
}

/// The sizes at which a sort changes its ways. Tests lower them.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Keys in one launch, give or take a tile.
    pub launch: usize,
    /// Keys whose indices travel as `u32` until the last pass.
    pub narrow_indices: u64,
    /// Keys that are too few to keep a GPU busy with long tiles.
    pub short_tiles: usize,
    /// Keys that are too few to repay an [`Ending`].
    pub unplanned: usize,
}

impl Default for Limits {
    fn default() -> Self {
        // The table counts in 30 bits. One bit fewer keeps it within a tenth of the keys' size and
        // 16 MiB, even for keys of one byte.
        Self { launch: 1 << 29, narrow_indices: 1 << 32, short_tiles: 1 << 22, unplanned: 1 << 22 }
    }
}

/// The launches of a sort, and the offsets of its arrays in one scratch block.
///
/// Data goes back and forth between a `spare` array and a `home`, where the last pass leaves it.
/// The home is the output, unless an offset is given here. An argsort has no output for keys, so
/// they live in that of the indices, which are half as wide on their way as at its end.
pub struct Layout {
    pub len: usize,
    pub payload: Payload,
    pub kernel: SweepKernel,
    pub tiles: usize,
    /// Keys that the tiles of one launch span.
    pub span: usize,
    pub launches_per_pass: usize,
    /// Bytes in a value between passes.
    pub value_width: usize,
    /// Any ending, with the offset of its list.
    pub ending: Option<(Ending, usize)>,
    /// The block starts with this many bytes that have to be zero.
    pub zeroed: usize,
    pub spare_keys: usize,
    pub spare_values: usize,
    pub home_keys: Option<usize>,
    pub home_values: Option<usize>,
    pub bytes: usize,
}

impl Layout {
    /// Without a `device`, it is the layout that suits any, and takes the most memory.
    pub fn new(
        len: usize,
        keys: Dtype,
        payload: Payload,
        limits: Limits,
        device: Option<&DeviceInfo>,
    ) -> Self {
        let key_width = keys.size();
        let value_width = match payload {
            Payload::Nothing => 0,
            Payload::Values(width) => width,
            Payload::Indices if len as u64 <= limits.narrow_indices => 4,
            Payload::Indices => 8,
        };
        let shared_bytes = device.map_or(0, |device| device.shared_bytes_per_multiprocessor);
        let is_roomy = shared_bytes as usize >= SweepKernel::LONG_TILES_SHARED_BYTES;
        let long_tiles = len > limits.short_tiles && is_roomy;
        let kernel = SweepKernel::new(key_width, value_width, long_tiles);
        let launches_per_pass = len.div_ceil(limits.launch).max(1);
        let tiles = len.div_ceil(launches_per_pass).div_ceil(kernel.tile);
        let mut zeroed = TABLE + (WINDOW + tiles) * DIGITS * size_of::<u32>();
        let ending = match (keys, payload) {
            _ if len <= limits.unplanned.max(SAMPLE) => None,
            _ if key_width == size_of::<u64>() => Some(Ending::Runs),
            // More keys make runs that are longer than a piece.
            (Dtype::U32 | Dtype::I32, _) if len >= 1 << 30 => None,
            (Dtype::U32 | Dtype::I32, Payload::Nothing) => Some(Ending::Pieces),
            (Dtype::U32 | Dtype::I32, Payload::Values(4 | 8)) if is_roomy || device.is_none() => {
                Some(Ending::Pieces)
            }
            // A float's high bytes are mostly its exponent, which few data spread evenly.
            _ => None,
        };
        let list = zeroed;
        // Only the count of the leftovers has to be zero.
        let (zeros, rest) = match ending {
            None => (0, 0),
            Some(Ending::Runs) => {
                (size_of::<LongRuns>() + len.div_ceil(LONG_RUN) * size_of::<u32>(), 0)
            }
            Some(Ending::Pieces) => (size_of::<u32>(), size_of::<Leftovers>()),
        };
        zeroed += zeros.next_multiple_of(256);

        let mut bytes = zeroed + rest.next_multiple_of(256);
        let mut array = |width: usize| {
            let start = bytes;
            bytes = start.saturating_add(len.div_ceil(256).saturating_mul(256 * width));
            start
        };
        let (spare_keys, spare_values) = (array(key_width), array(value_width));
        let home_keys = (payload == Payload::Indices && value_width == 8).then(|| array(key_width));
        let home_values = (payload == Payload::Indices && value_width == 4).then(|| array(4));
        Self {
            len,
            payload,
            kernel,
            tiles,
            span: tiles * kernel.tile,
            launches_per_pass,
            value_width,
            ending: ending.map(|ending| (ending, list)),
            zeroed,
            spare_keys,
            spare_values,
            home_keys,
            home_values,
            bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scratch_is_at_most_a_tenth_more_than_the_data_and_16_mib() {
        let payloads = [1, 2, 4, 8].map(|width| (Payload::Values(width), width));
        let lens =
            (0..=32).flat_map(|power| [1 << power, (1 << power) / 4 * 3, (1 << power) / 2 + 1]);
        for len in lens {
            for keys in [Dtype::U8, Dtype::U16, Dtype::U32, Dtype::U64] {
                let key_width = keys.size();
                for (payload, width) in
                    payloads.into_iter().chain([(Payload::Nothing, 0), (Payload::Indices, 8)])
                {
                    let layout = Layout::new(len, keys, payload, Limits::default(), None);
                    let allowed = len * (key_width + width) * 11 / 10 + (16 << 20);
                    assert!(layout.bytes <= allowed, "{len} keys of {key_width} with {payload:?}");
                    assert!(layout.span * layout.launches_per_pass >= len && layout.span < 1 << 30);
                }
            }
        }
    }
}
