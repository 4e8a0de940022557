//! The addresses of variables.

use std::sync::atomic::AtomicU8;

use crate::syntax::{Space, Unit, Variable};

/// Unused addresses on both sides of each variable, so that an overrun reaches no other.
const GAP: u64 = 1 << 16;

/// The address of every `.extern .shared` array.
pub const DYNAMIC_SHARED: u64 = 1 << 30;

/// The generic addresses of a window differ in this many bits. No host address lies in one.
pub const WINDOW_BITS: u32 = 56;

/// Where the variables of modules lie in global memory.
const MODULE_VARIABLES: u64 = 4 << WINDOW_BITS;

/// The generic address of a state space's address zero.
pub fn window(space: Space) -> u64 {
    match space {
        Space::Global => 0,
        Space::Shared => 1 << WINDOW_BITS,
        Space::Local => 2 << WINDOW_BITS,
        Space::Param => 3 << WINDOW_BITS,
    }
}

pub struct Placed {
    pub address: u64,
    pub bytes: usize,
    /// Where its bytes are kept, without the gaps.
    pub offset: usize,
}

/// The variables of one state space.
#[derive(Default)]
pub struct Layout {
    pub variables: Vec<Placed>,
    pub bytes: usize,
}

impl Layout {
    /// Gives a variable an address that is no better aligned than it asks.
    pub fn place(&mut self, variable: &Variable<'_>) -> u64 {
        let end = self.variables.last().map_or(0, |last| last.address + last.bytes as u64);
        let address = (end + GAP).next_multiple_of(GAP) + variable.alignment;
        self.variables.push(Placed { address, bytes: variable.bytes, offset: self.bytes });
        self.bytes += variable.bytes;
        address
    }
}

/// A module's `.global` and `.const` variables, which outlive a launch.
pub struct Globals {
    pub layout: Layout,
    pub bytes: Vec<AtomicU8>,
}

impl Globals {
    pub fn of(unit: &Unit<'_>) -> Self {
        let (mut layout, mut bytes) = (Layout::default(), Vec::new());
        for variable in unit.variables_in(Space::Global) {
            layout.place(variable);
            bytes.extend(variable.initial.iter().copied().map(AtomicU8::new));
            bytes.resize_with(layout.bytes, AtomicU8::default);
        }
        layout.variables.iter_mut().for_each(|variable| variable.address += MODULE_VARIABLES);
        Self { layout, bytes }
    }
}
