//! A kernel as it is run: calls inlined, names resolved, and every operand a register.

use smallvec::SmallVec;

use crate::layout::Layout;
use crate::syntax::{Space, Type};

pub const WARP_SIZE: usize = 32;

/// One register of each lane. A reader ignores the bits above the width of its operand.
pub type Row = [u64; WARP_SIZE];

/// A bit for each lane.
pub type Mask = u32;

/// The index of a row.
pub type Register = u32;
pub type Registers = SmallVec<[Register; 5]>;

/// Arithmetic on all lanes, active or not, so it must be defined for any operands.
pub type Compute = fn([&Row; 3]) -> Row;

/// The new value of a word, from its old one and an atomic instruction's operands.
pub type Update = fn(u64, [u64; 2]) -> u64;

#[derive(Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    pub registers: usize,
    /// The registers that stand for literals, and for special registers.
    pub constants: Vec<(Register, u64)>,
    pub specials: Vec<(Register, Special)>,
    pub parameters: Layout,
    pub shared: Layout,
    /// The variables of each thread, among them the parameters of its calls.
    pub local: Layout,
}

pub struct Instruction {
    pub op: Op,
    /// A predicate, and the value for which a lane takes part.
    pub guard: Option<(Register, bool)>,
    pub results: Registers,
    pub operands: Registers,
    pub line: u32,
}

pub enum Op {
    Compute(Compute),
    /// The first operand of an access is its base address.
    Load(Access),
    Store(Access),
    Atomic(Access, Update),
    /// The last operand is the mask of the lanes that take part.
    Collective(Collective),
    ActiveMask,
    Barrier,
    Branch(usize),
    IndexedBranch(Vec<usize>),
    Exit,
    Trap,
}

#[derive(Clone, Copy)]
pub struct Access {
    /// None for a generic address.
    pub space: Option<Space>,
    pub element: Type,
    /// The size of all its elements.
    pub bytes: u32,
    pub base_bits: u32,
    pub offset: u64,
}

#[derive(Clone, Copy)]
pub enum Collective {
    Sync,
    Shuffle(Shuffle),
    Ballot,
    All,
    Any,
    /// Compares this many bits.
    MatchAny(u32),
    MatchAll(u32),
}

#[derive(Clone, Copy)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

/// A special register; the number is an axis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    LanesBelow,
    LanesFromHere,
}

/// The lanes of a mask, in order.
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % WARP_SIZE)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The lanes in which a predicate is true.
pub fn mask_of(predicate: &Row) -> Mask {
    (0..WARP_SIZE).fold(0, |mask, lane| mask | (predicate[lane] as Mask & 1) << lane)
}

/// A word with its low `bits` set.
pub fn low_bits(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}
