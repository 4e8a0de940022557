//! Errors that name a file.

use std::io;
use std::path::{Path, PathBuf};

/// A file could not be read or written. The message names the file and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    cause: io::Error,
}

/// The result of reading or writing a file.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The file, as the caller named it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The kind of cause. A damaged or unsupported file is [`io::ErrorKind::InvalidData`].
    pub fn kind(&self) -> io::ErrorKind {
        self.cause.kind()
    }
}

impl From<Error> for crate::Error {
    fn from(error: Error) -> Self {
        Self::Io(error.to_string())
    }
}

/// Does `work`, and names `path` if it fails.
pub(super) fn about<T>(path: &Path, work: impl FnOnce() -> io::Result<T>) -> Result<T> {
    work().map_err(|cause| Error { path: path.to_owned(), cause })
}

/// The cause for which a file is refused.
pub(super) fn bad(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

/// Returns from the function with a formatted [`bad`].
macro_rules! refuse {
    ($($format:tt)*) => {
        return Err($crate::io::error::bad(format_args!($($format)*)))
    };
}
pub(super) use refuse;

/// The refusal of elements such as colours, which have no order.
pub(super) fn not_scalar(what: &str) -> io::Error {
    bad(format!("holds {what} data, but only real numbers are supported; save one component"))
}

/// Text from a file, made safe and short enough for a message.
pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
