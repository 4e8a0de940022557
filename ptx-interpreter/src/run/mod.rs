//! Runs a grid: its blocks in index order, and the warps of a block in turn.

mod collective;
mod memory;
mod paths;
mod warp;

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashSet, FxHasher};

use crate::code::{Code, WARP_SIZE};
use crate::{Fault, FaultKind, Launch};
pub use memory::Memory;
use warp::{Pause, Warp};

/// Rounds of time slices after which a block counts as endless, though it never repeats itself.
const MOST_ROUNDS: usize = 1 << 14;

pub fn grid(code: &Code, launch: &Launch, mut memory: Memory) -> Result<(), Fault> {
    let threads = launch.block.iter().product::<u32>() as usize;
    let mut warps: Vec<_> =
        (0..threads).step_by(WARP_SIZE).map(|first| Warp::new(code, first..threads)).collect();
    let [width, height, depth] = launch.grid;
    for (z, y) in (0..depth).flat_map(|z| (0..height).map(move |y| (z, y))) {
        for index in (0..width).map(|x| [x, y, z]) {
            memory.start_block();
            warps.iter_mut().for_each(|warp| warp.start_block(launch, index));
            block(&mut warps, &mut memory).map_err(|fault| fault.in_block(index))?;
        }
    }
    Ok(())
}

fn block(warps: &mut [Warp<'_>], memory: &mut Memory) -> Result<(), Fault> {
    let mut seen = FxHashSet::default();
    loop {
        let (mut looping, mut is_at_barrier) = (None, false);
        for warp in &mut *warps {
            match warp.run(memory)? {
                Pause::Exited => {}
                Pause::AtBarrier => is_at_barrier = true,
                Pause::OutOfTime { thread, line } => looping = Some((thread, line)),
            }
        }
        if let Some((thread, line)) = looping {
            // Running is deterministic, so a block that has been here before will never leave.
            let mut state = FxHasher::default();
            (&*warps, memory.changes()).hash(&mut state);
            if !seen.insert(state.finish()) || seen.len() > MOST_ROUNDS {
                let cause = format!("thread {thread} loops without end");
                return Err(Fault::new(FaultKind::Deadlock, cause).at_line(line));
            }
        } else if is_at_barrier {
            warps.iter_mut().for_each(Warp::pass_barrier);
        } else {
            return Ok(());
        }
    }
}
