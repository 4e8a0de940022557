//! Why a module does not load, and why a launch stops.

/// PTX that is not valid, or that the interpreter does not implement.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct LoadError {
    line: u32,
    cause: String,
}

impl LoadError {
    pub(crate) fn new(line: u32, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }

    pub(crate) fn quoting(self, source: &str) -> Self {
        Self { cause: format!("{}, in `{}`", self.cause, quote(source, self.line)), ..self }
    }
}

/// What stopped a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An access outside every allocation and variable of its state space.
    IllegalAddress,
    /// An address that is not a multiple of the size of the access.
    MisalignedAddress,
    /// Operands for which the instruction is undefined.
    IllegalInstruction,
    /// A `trap`, which is how a kernel panics.
    Trap,
    /// Threads that wait, or loop, for ever.
    Deadlock,
}

/// The end of a launch that went wrong. It names the kernel, the thread and the instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Fault {
    /// What stopped it.
    pub kind: FaultKind,
    cause: String,
    line: u32,
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, cause: String) -> Self {
        Self { kind, cause, line: 0 }
    }

    pub(crate) fn at_line(self, line: u32) -> Self {
        Self { line, ..self }
    }

    pub(crate) fn in_block(self, block: [u32; 3]) -> Self {
        Self { cause: format!("block {block:?}: {}", self.cause), ..self }
    }

    pub(crate) fn within(self, kernel: &str, source: &str) -> Self {
        let (line, text) = (self.line, quote(source, self.line));
        Self { cause: format!("`{kernel}`, {}, at line {line}: `{text}`", self.cause), ..self }
    }
}

fn quote(source: &str, line: u32) -> String {
    let text = source.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default();
    text.split_whitespace().take(24).collect::<Vec<_>>().join(" ")
}
