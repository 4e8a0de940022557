//! Host memory that spills into scratch files.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::{MmapMut, MmapOptions};

use crate::driver::advise_huge_pages;
use crate::limits;

/// Bytes that all buffers together may still take of ordinary memory. Beyond that they lie in
/// scratch files, whose pages the system can drop.
static MEMORY_LEFT: LazyLock<AtomicUsize> =
    LazyLock::new(|| (limits::total_memory() / 4).min(256 << 20).into());

/// Writable bytes, aligned for any element.
#[derive(Debug)]
pub(crate) struct Buffer {
    map: MmapMut,
    /// What this has taken from [`MEMORY_LEFT`].
    charged: usize,
}

impl Buffer {
    pub fn zeroed(len: usize) -> io::Result<Self> {
        Self::in_memory(len).unwrap_or_else(|| {
            tempfile::tempfile().and_then(|file| Self::in_file(&file, 0, len)).map_err(in_scratch)
        })
    }

    /// The next `len` bytes of `source`, or `None` if it ends sooner. Space is taken only as bytes
    /// arrive, so a false `len` costs nothing.
    pub fn read(source: &mut dyn Read, len: usize) -> io::Result<Option<Self>> {
        let mut source = source.take(len as u64);
        if let Some(buffer) = Self::in_memory(len) {
            let mut buffer = buffer?;
            return match source.read_exact(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
                result => result.map(|()| Some(buffer)),
            };
        }
        let file = tempfile::tempfile().map_err(in_scratch)?;
        let mut writer = BufWriter::with_capacity(1 << 20, &file);
        match io::copy(&mut source, &mut writer).and_then(|_| writer.flush()) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
            Err(error) if error.raw_os_error().is_some() => Err(in_scratch(error)),
            Err(error) => Err(error),
            Ok(()) if source.limit() > 0 => Ok(None),
            Ok(()) => Self::in_file(&file, 0, len).map(Some),
        }
    }

    /// The `len` bytes from `start` on of a file that has no name, which grows to hold them.
    pub fn in_file(file: &File, start: usize, len: usize) -> io::Result<Self> {
        reserve(file, (start + len) as u64)?;
        // SAFETY: a file with no name cannot be opened, so nothing else changes it.
        let map = unsafe { MmapOptions::new().offset(start as u64).len(len).map_mut(file) }?;
        Ok(Self { map, charged: 0 })
    }

    fn in_memory(len: usize) -> Option<io::Result<Self>> {
        MEMORY_LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(len)).ok()?;
        let map = MmapMut::map_anon(len).inspect_err(|_| _ = MEMORY_LEFT.fetch_add(len, Relaxed));
        Some(map.map(|mut map| {
            advise_huge_pages(map.as_mut_ptr(), len);
            Self { map, charged: len }
        }))
    }
}

/// A scratch file that is written from start to end, and takes no memory meanwhile.
pub(crate) struct Scratch {
    file: File,
    len: usize,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile().map_err(in_scratch)?, len: 0 })
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.len += bytes.len();
        self.file.write_all(bytes).map_err(in_scratch)
    }

    pub fn into_buffer(self) -> io::Result<Buffer> {
        Buffer::in_file(&self.file, 0, self.len).map_err(in_scratch)
    }
}

fn in_scratch(error: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    let advice = "set TMPDIR to a folder with room";
    io::Error::new(error.kind(), format!("no scratch space in {folder:?}: {error}; {advice}"))
}

/// Claims the disk space now: a write through a mapping can report a full disk only by a signal.
#[cfg(target_os = "linux")]
fn reserve(file: &File, len: u64) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    // A claim that is bound to fail would first take all that is free, from other programs too.
    let needed = len.saturating_sub(file.metadata()?.len());
    if let Some(free) = free_bytes(file).filter(|&free| free < needed) {
        let [needed, free] = [needed, free].map(crate::units::Bytes);
        let cause = format!("it needs {needed} of disk space, and {free} is free");
        return Err(io::Error::new(io::ErrorKind::StorageFull, cause));
    }
    let len = len.try_into().map_err(|_| io::ErrorKind::FileTooLarge)?;
    // SAFETY: the descriptor is open, and no memory is passed.
    match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, len) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

/// The free space on the disk that holds `file`, if its file system tells.
#[cfg(target_os = "linux")]
fn free_bytes(file: &File) -> Option<u64> {
    use std::os::fd::AsRawFd;

    let mut disk = std::mem::MaybeUninit::uninit();
    // SAFETY: the descriptor is open, and a call that succeeds has filled `disk`.
    let disk = unsafe {
        (libc::fstatvfs(file.as_raw_fd(), disk.as_mut_ptr()) == 0).then(|| disk.assume_init())
    }?;
    let free = u128::from(disk.f_bfree) * u128::from(disk.f_frsize);
    free.try_into().ok().filter(|_| disk.f_blocks > 0)
}

#[cfg(not(target_os = "linux"))]
fn reserve(file: &File, len: u64) -> io::Result<()> {
    file.set_len(len)
}

impl Drop for Buffer {
    fn drop(&mut self) {
        MEMORY_LEFT.fetch_add(self.charged, Relaxed);
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.map
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.map
    }
}
