//! DICOM studies: one file, nested folders, a DICOMDIR or a zip.
//!
//! A study is read in two passes. The first reads only headers, and the second decodes the files of
//! the one series that is wanted.
//!
//! | Step | Modules |
//! |---|---|
//! | Find the files | `sources` |
//! | Read a header | `stream`, `header`, `attributes`, `dataset`, `groups` |
//! | Make sense of it | `survey`, `image`, `layout`, `values`, `plane`, `moment` |
//! | Choose a series | `study`, `listing` |
//! | Put its slices on a grid | `slice`, `stack` |
//! | Decode them | `load`, `frames`, `codecs` |

mod attributes;
mod codecs;
mod dataset;
mod frames;
mod groups;
mod header;
mod image;
mod layout;
mod listing;
mod load;
mod moment;
mod plane;
mod slice;
mod sources;
mod stack;
mod stream;
mod study;
mod survey;
mod values;

use std::io;
use std::path::Path;

use header::Header;
pub use listing::{Series, Study};
use study::Contents;

use super::error::bad;
use super::payload::{Access, ordinary_file};
use crate::volume::Array;

/// The series whose number or UID is `choice`, or else the only one. `None` if `path` is a file
/// that is neither DICOM nor a zip.
pub(super) fn read(path: &Path, choice: Option<&str>, access: Access) -> io::Result<Option<Array>> {
    Contents::of(path, access)?.map(|contents| contents.read(choice)).transpose()
}

pub(super) fn list(path: &Path, access: Access) -> io::Result<Study> {
    Contents::of(path, access)?.ok_or_else(|| bad("is not DICOM, a folder or a zip"))?.list()
}

/// Whether the file says that it is DICOM, whatever its name says.
pub(super) fn is_signed(path: &Path) -> bool {
    ordinary_file(path).and_then(Header::read).is_ok_and(|it| it.is_some_and(|it| it.is_signed))
}
