//! The registers that values pass through, each with its width.

use std::fmt;

use crate::program::ViewWord;

/// The width of a register. It prints as PTX's type of that many bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    B32,
    B64,
}

impl fmt::Display for Width {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::B32 => "b32",
            Self::B64 => "b64",
        })
    }
}

/// A register that rustc named, in a template or a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub width: Width,
    number: u32,
}

impl Register {
    pub fn parse(name: &str) -> Option<Self> {
        let (width, number) = match name.strip_prefix("%rd") {
            Some(number) => (Width::B64, number),
            None => (Width::B32, name.strip_prefix("%r")?),
        };
        Some(Self { width, number: number.parse().ok()? })
    }
}

impl fmt::Display for Register {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.width {
            Width::B32 => write!(formatter, "%r{}", self.number),
            Width::B64 => write!(formatter, "%rd{}", self.number),
        }
    }
}

/// What the linker passes to a function, or receives a result in.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    /// A register of the template.
    Template(Register),
    /// The address of an array: the inputs come first, then the outputs.
    Array(usize),
    Scalar(u16, Width),
    /// One of a thread's elements of the value with this index.
    Value {
        index: usize,
        element: usize,
        width: Width,
    },
    /// A word of a fold's state.
    State {
        fold: usize,
        word: usize,
    },
    /// How many elements of this row exist.
    Present(usize),
    View(ViewWord, Width),
    /// An element's coordinate along an axis of a view.
    Coordinate {
        view: u16,
        axis: u8,
        lane: usize,
        width: Width,
    },
    /// An element's offset in the view that is being read.
    Offset(usize, Width),
    Immediate(usize, Width),
    /// Takes a result that nothing reads.
    Unused(Width),
}

impl Operand {
    pub fn width(&self) -> Width {
        match *self {
            Self::Template(Register { width, .. })
            | Self::Scalar(_, width)
            | Self::Value { width, .. }
            | Self::View(_, width)
            | Self::Coordinate { width, .. }
            | Self::Offset(_, width)
            | Self::Immediate(_, width)
            | Self::Unused(width) => width,
            Self::Array(_) | Self::State { .. } => Width::B64,
            Self::Present(_) => Width::B32,
        }
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Template(register) => register.fmt(formatter),
            Self::Array(array) => write!(formatter, "%array{array}"),
            Self::Scalar(scalar, _) => write!(formatter, "%scalar{scalar}"),
            Self::Value { index, element, .. } => write!(formatter, "%value{index}_{element}"),
            Self::State { fold, word } => write!(formatter, "%state{fold}_{word}"),
            Self::Present(row) => write!(formatter, "%present{row}"),
            Self::View(word, _) => word.fmt(formatter),
            Self::Coordinate { view, axis, lane, .. } => {
                write!(formatter, "%coordinate{view}_{axis}_{lane}")
            }
            Self::Offset(lane, _) => write!(formatter, "%offset{lane}"),
            Self::Immediate(number, _) => number.fmt(formatter),
            Self::Unused(width) => write!(formatter, "%unused_{width}"),
        }
    }
}
