//! The sizes that fit in this machine's memory.

use std::hint::black_box;

use breakeven::bench::Setup;
use breakeven::limits;

use super::array::Memory;
use super::cases::Definition;
use super::ways::WayName;

/// The largest n for which `ways` take no more than `share` of the host memory that is free.
pub fn on_host(definition: &Definition, ways: &[WayName], share: f64) -> usize {
    // Pinned copies come on top of the ordinary arrays.
    let copies = 1 + usize::from(ways.iter().any(|way| way.memory() == Memory::Pinned));
    let each = copies * (definition.reads + definition.writes) + definition.scratch;
    (free_on_host() as f64 * share) as usize / each
}

/// The bytes of host memory that this process can still take.
pub fn free_on_host() -> usize {
    grantable(limits::available_memory())
}

/// About as much of `bytes` as this process is allowed, which `ulimit -v` can make less than is
/// free. Memory that is only reserved costs nothing.
fn grantable(mut bytes: usize) -> usize {
    while black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_err() {
        bytes -= bytes.div_ceil(16);
    }
    bytes
}

/// The largest n for which those of `ways` that hold whole arrays on the device fit there.
pub fn on_device(definition: &Definition, ways: &[WayName], setup: &Setup) -> usize {
    let holds_whole = ways.iter().any(|way| way.copies_whole() || way.memory() == Memory::Device);
    let each = definition.reads + definition.writes + definition.scratch;
    // A quarter is left for the context, the display and other programs.
    let gpu = setup.gpu.as_ref().filter(|_| holds_whole);
    gpu.map_or(usize::MAX, |gpu| (gpu.memory / 4 * 3) as usize / each)
}
