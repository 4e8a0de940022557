//! The PTX linker: makes the text of a kernel from a kernel template and a [`Program`].
//!
//! rustc compiles templates and operations ahead of time, and marks the places where they meet with
//! placeholders (`simt/placeholder.rs` in the kernel crate). The linker inlines each step's
//! function there, as ptxas never inlines a call. It does no arithmetic of its own, and knows
//! nothing of devices, queues or arrays.

mod element;
mod function;
mod library;
mod linker;
mod placeholder;
mod ptx;
mod register;
mod slicing;
mod template;
#[cfg(test)]
mod tests;

pub use library::Library;
pub use slicing::{Slice, sliced};

use crate::program::{Callee, Program, Signature, Step, Value};
use crate::{Error, Result};

/// A kernel template with `program` linked in, for blocks of `threads` threads.
///
/// The kernel gains a last parameter: a word for each input, then for each stored result, then for
/// each scalar, then the program's [view words](Program::view_words). It has at least one word.
pub fn link(library: Library, entry: &str, threads: usize, program: &Program) -> Result<String> {
    linker::link(library.module().template(entry)?, threads, program)
}

/// A kernel with no placeholders, with at most `registers` for each thread if given. Rust has no
/// way to put that limit on an entry point.
pub fn extract(library: Library, entry: &str, registers: Option<usize>) -> Result<String> {
    let ptx = &library.module().ptx;
    if ptx.definition(entry)?.contains(placeholder::MARKER) {
        return Err(error(entry, "it is a template, and needs a program linked in"));
    }
    ptx.extract(entry, registers)
}

/// What is wrong with the function or entry point `name`.
fn error(name: &str, cause: impl Into<String>) -> Error {
    Error::Kernel { name: name.to_owned(), cause: cause.into() }
}
