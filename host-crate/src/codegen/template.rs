//! A kernel template: an entry point with placeholders where a program loads, computes and stores.

use kernels::simt::memory::GROUP;

use super::error;
use super::placeholder::{self, Arguments, Parsed, Piece, placeholders};
use super::ptx::{self, Ptx};
use super::register::Register;
use super::register::Width::{B32, B64};
use crate::Result;

/// A place where a template needs code. A *row* is one of a thread's groups of elements.
#[derive(Clone, Copy, Debug)]
pub enum Placeholder {
    /// States how many registers a thread needs with a short program.
    Registers(usize),
    /// Loads every input.
    Load(Span),
    /// Starts bringing every input's group at `index + ahead` into the cache.
    Prefetch {
        row: usize,
        index: Register,
        ahead: Register,
    },
    /// Gives the indices and the views' elements of a row whose first element is at `position` in the
    /// whole array.
    Locate {
        row: usize,
        position: Register,
        /// How many steps of a walk have led there, if that is known.
        steps: Option<Register>,
    },
    /// Does what is needed only once for all steps of `stride` from `top`.
    BeginWalk {
        top: Register,
        stride: Register,
    },
    /// Runs every other step on a row.
    Compute {
        row: usize,
    },
    /// The same on all rows, a step at a time, where a line has `2^threads_log2` threads.
    ComputeLines {
        threads_log2: Register,
    },
    /// The same in three parts, of which the second is in a loop over row 0.
    BeginLines,
    AbsorbLines,
    EndLines {
        threads_log2: Register,
    },
    /// Hands one of the program's results to the template.
    Values {
        row: usize,
        result: usize,
        into: [Register; GROUP],
    },
    /// Stores every result that has an output.
    Store(Span),
    /// The same for the results that have one element for each line.
    StoreLine(Span),
    /// Adds a row to this thread's state of every fold.
    Absorb(Span),
    /// Merges every fold's states across the launch.
    Finish {
        trees: Register,
        results: Register,
    },
}

/// The elements of a row.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub row: usize,
    pub start: Register,
    /// How many of them exist, in a row that may be partial or misaligned.
    pub count: Option<Register>,
}

impl Span {
    fn whole(arguments: &mut Arguments<'_>) -> Parsed<Self> {
        Ok(Self { row: arguments.number()?, start: arguments.register(B64)?, count: None })
    }

    fn partial(arguments: &mut Arguments<'_>) -> Parsed<Self> {
        let whole = Self::whole(arguments)?;
        Ok(Self { count: Some(arguments.register(B32)?), ..whole })
    }
}

impl Placeholder {
    fn parse(name: &str, arguments: &mut Arguments<'_>) -> Parsed<Self> {
        Ok(match name {
            "registers" => Self::Registers(arguments.number()?),
            "load" => Self::Load(Span::whole(arguments)?),
            "load_partial" => Self::Load(Span::partial(arguments)?),
            "store" => Self::Store(Span::whole(arguments)?),
            "store_partial" => Self::Store(Span::partial(arguments)?),
            "absorb" => Self::Absorb(Span::whole(arguments)?),
            "absorb_partial" => Self::Absorb(Span::partial(arguments)?),
            "prefetch" => Self::Prefetch {
                row: arguments.number()?,
                index: arguments.register(B64)?,
                ahead: arguments.register(B32)?,
            },
            "locate" | "locate_on_walk" => Self::Locate {
                row: arguments.number()?,
                position: arguments.register(B64)?,
                steps: (name != "locate").then(|| arguments.register(B64)).transpose()?,
            },
            "begin_walk" => {
                Self::BeginWalk { top: arguments.register(B64)?, stride: arguments.register(B64)? }
            }
            "compute" => Self::Compute { row: arguments.number()? },
            "compute_lines" => Self::ComputeLines { threads_log2: arguments.register(B32)? },
            "begin_lines" => Self::BeginLines,
            "absorb_lines" => Self::AbsorbLines,
            "end_lines" => Self::EndLines { threads_log2: arguments.register(B32)? },
            "store_line" => Self::StoreLine(Span::partial(arguments)?),
            "values" => Self::Values {
                row: arguments.number()?,
                result: arguments.number()?,
                into: arguments.group()?,
            },
            "finish" => {
                Self::Finish { trees: arguments.register(B64)?, results: arguments.register(B64)? }
            }
            _ => return Err(format!("`{name}` is not one that a template can have")),
        })
    }

    fn row(&self) -> Option<usize> {
        match *self {
            Self::Load(span) | Self::Store(span) | Self::StoreLine(span) | Self::Absorb(span) => {
                Some(span.row)
            }
            Self::Prefetch { row, .. }
            | Self::Locate { row, .. }
            | Self::Compute { row }
            | Self::Values { row, .. } => Some(row),
            _ => None,
        }
    }
}

/// A template, parsed.
pub struct Template {
    pub name: String,
    /// The module's header, and the items that the template refers to.
    pub prelude: String,
    /// The entry point's declaration, up to the end of its last parameter.
    pub head: String,
    pub body: Vec<Piece<Placeholder>>,
    /// Rows that each thread has.
    pub rows: usize,
}

impl Template {
    /// The registers that it says a thread needs with a short program.
    pub fn registers(&self) -> Option<usize> {
        placeholders(&self.body).find_map(|placeholder| match *placeholder {
            Placeholder::Registers(count) => Some(count),
            _ => None,
        })
    }

    /// Whether its threads walk down columns.
    pub fn walks(&self) -> bool {
        placeholders(&self.body)
            .any(|placeholder| matches!(placeholder, Placeholder::BeginWalk { .. }))
    }

    pub fn parse(ptx: &Ptx<'_>, name: &str) -> Result<Self> {
        let definition = ptx.definition(name)?;
        let body = placeholder::split(name, ptx::body(definition), Placeholder::parse)?;
        let last_row = placeholders(&body).filter_map(Placeholder::row).max();
        let last_row = last_row.ok_or_else(|| error(name, "it has no placeholder to link into"))?;
        let (head, _) =
            definition.split_once("\n)").ok_or_else(|| error(name, "it has no parameters"))?;
        let prelude = ptx.header.clone() + &ptx.text_of(&ptx.reached_by(name)?, "");
        Ok(Self { name: name.to_owned(), prelude, head: head.to_owned(), body, rows: last_row + 1 })
    }
}
