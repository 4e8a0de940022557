//! The files of a study, in folders or in a zip.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use zip::{CompressionMethod, ZipArchive};

use crate::io::error::{bad, refuse};
use crate::io::payload::{Access, MAX_DEFLATE_RATIO, ordinary_file};
use crate::volume::buffer::Bytes;

const MAX_FILES: usize = 100_000;
const MAX_DEPTH: usize = 32;

/// One file, which may or may not be DICOM.
pub struct Source {
    /// Its path within the study, with slashes. A file that is read alone has none.
    pub name: String,
    /// The most bytes that it can give.
    pub len: u64,
    /// The bytes that it takes on the disk.
    pub stored_len: u64,
    place: Place,
}

enum Place {
    File(PathBuf),
    Member(ZipArchive<Cursor<Bytes>>, usize),
}

impl Source {
    pub fn file(path: PathBuf, name: String) -> Self {
        let len = path.metadata().map_or(0, |metadata| metadata.len());
        Self { name, len, stored_len: len, place: Place::File(path) }
    }

    /// Calls `read` with the file's bytes. A member of a zip is inflated only as far as it is read.
    pub fn open<T>(&self, read: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> io::Result<T> {
        match &self.place {
            Place::File(path) => read(&mut ordinary_file(path)?),
            Place::Member(archive, index) => {
                let mut archive = archive.clone();
                let member = archive.by_index(*index).map_err(unreadable)?;
                read(&mut Declared { member, left: self.len })
            }
        }
    }

    /// The name by which messages know this file. Its folders are often named after the patient.
    pub fn file_name(&self) -> &str {
        self.name.rsplit_once('/').map_or(&self.name, |(_, name)| name)
    }

    /// `error`, with this file's name.
    pub fn blame(&self, error: &io::Error) -> io::Error {
        let message = match self.file_name() {
            "" => error.to_string(),
            name => format!("{name:?}: {error}"),
        };
        io::Error::new(error.kind(), message)
    }

    pub fn folder(&self) -> &str {
        self.name.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub fn is_named_dicom(&self) -> bool {
        self.name.to_ascii_lowercase().ends_with(".dcm")
    }

    /// Whether the system or an archiver left this file, as macOS does beside each of the user's.
    pub fn is_hidden(&self) -> bool {
        self.name.split('/').any(is_hidden)
    }

    /// Whether this is a pipe, a device or a broken link.
    pub fn is_special(&self) -> bool {
        matches!(&self.place, Place::File(path) if !path.is_file())
    }
}

fn is_hidden(name: &str) -> bool {
    name.starts_with('.') && name != "." && name != ".." || name == "__MACOSX"
}

/// A member of a zip, which may not give more than the zip declares.
struct Declared<R> {
    member: R,
    left: u64,
}

impl<R: Read> Read for Declared<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.member.read(buffer)?;
        let left = self.left.checked_sub(count as u64);
        self.left = left.ok_or_else(|| bad("it runs past the size that the zip declares"))?;
        Ok(count)
    }
}

/// Every file in `root` and its folders, in the order of their names.
pub fn in_folder(root: &Path) -> io::Result<Vec<Source>> {
    let (mut sources, mut entries) = (Vec::new(), 0);
    let (mut folders, mut seen) = (vec![(root.to_owned(), String::new())], HashSet::new());
    while let Some((folder, prefix)) = folders.pop() {
        // Links can lead back to a folder.
        if !seen.insert(folder.canonicalize()?) {
            continue;
        }
        check_depth(&prefix)?;
        let listing = fs::read_dir(&folder).map_err(|error| match &*prefix {
            "" => error,
            _ => io::Error::new(error.kind(), format!("a folder in it cannot be read: {error}")),
        });
        for entry in listing? {
            let entry = entry?;
            entries += 1;
            check_count(entries)?;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            if !path.is_dir() {
                sources.push(Source::file(path, format!("{prefix}{name}")));
            } else if !is_hidden(&name) {
                folders.push((path, format!("{prefix}{name}/")));
            }
        }
    }
    sources.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(sources)
}

pub fn is_zip(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    ordinary_file(path)?.take(4).read_to_end(&mut start)?;
    Ok(matches!(&start[..], b"PK\x03\x04" | b"PK\x05\x06"))
}

/// Every file in the zip at `path`, in the order of their names.
pub fn in_zip(path: &Path, access: Access) -> io::Result<Vec<Source>> {
    let file = access.open(path)?;
    check_count(declared_members(&file))?;
    let mut archive = ZipArchive::new(Cursor::new(file.clone())).map_err(unreadable)?;
    check_count(archive.len())?;

    let (mut sources, mut room) = (Vec::new(), file.len() as u64);
    for index in 0..archive.len() {
        let place = Place::Member(archive.clone(), index);
        let member = archive.by_index_raw(index).map_err(unreadable)?;
        let (name, stored_len) = (member.name().replace('\\', "/"), member.compressed_size());
        check_depth(&name)?;
        // Members that overlap would let a small zip ask for endless work.
        room = room.checked_sub(stored_len).ok_or_else(|| bad("its members overlap"))?;
        let len = match member.compression() {
            CompressionMethod::Stored => member.size().min(stored_len),
            CompressionMethod::Deflated => member.size().min(stored_len * MAX_DEFLATE_RATIO as u64),
            _ => member.size(),
        };
        if !member.is_dir() {
            sources.push(Source { name, len, stored_len, place });
        }
    }
    sources.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(sources)
}

/// The count in a Zip64 record, to be checked before `ZipArchive` takes memory for each member.
/// A zip without that record has at most 65,535.
fn declared_members(file: &[u8]) -> usize {
    const RECORD: usize = 56;
    const LONGEST_END: usize = RECORD + 20 + 22 + u16::MAX as usize;
    let mut records =
        file[file.len().saturating_sub(LONGEST_END)..].array_windows::<{ RECORD + 4 }>();
    let record = records.rfind(|it| it.starts_with(b"PK\x06\x06") && it.ends_with(b"PK\x06\x07"));
    record
        .and_then(|it| it[32..].first_chunk())
        .map_or(0, |&count| u64::from_le_bytes(count) as usize)
}

fn unreadable(error: zip::result::ZipError) -> io::Error {
    bad(format!("cannot be unzipped ({error})"))
}

fn check_count(files: usize) -> io::Result<()> {
    if files > MAX_FILES {
        refuse!("holds more than the limit of {MAX_FILES} files and folders; name a part of it");
    }
    Ok(())
}

fn check_depth(name: &str) -> io::Result<()> {
    if name.matches('/').count() > MAX_DEPTH {
        refuse!("its folders are nested beyond the limit of {MAX_DEPTH} levels");
    }
    Ok(())
}
