//! Outputs that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use super::error::{Result, about, refuse};

/// Writes a file that appears whole or not at all.
///
/// `write` fills a file that has no name, and only when it has succeeded does that take the place
/// of `path`. So an error, a full disk or a kill leaves nothing behind and an existing file as it
/// was, and `path` may be a file that is still being read. A file that is replaced keeps its
/// permissions, and a symbolic link keeps pointing at it.
///
/// The whole file has a hidden name for an instant, just before it is renamed. Where a file with no
/// name cannot be given one, as on NFS or outside Linux, it is copied to that name, so a kill at
/// that stage can leave a hidden `.tmp` file beside `path`.
///
/// # Errors
/// If `write` or the file system fails, or `path` is read-only or not an ordinary file.
pub fn write_atomically(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let path = path.as_ref();
    about(path, || {
        let draft = Draft::new(path)?;
        draft.append(write)?;
        draft.publish()
    })
}

/// A file with no name yet, in the folder where it will get one.
#[derive(Debug)]
pub(super) struct Draft {
    pub file: File,
    target: PathBuf,
}

impl Draft {
    pub fn new(path: &Path) -> io::Result<Self> {
        let target = match fs::metadata(path) {
            Ok(old) if !old.is_file() => refuse!("is not an ordinary file; name another output"),
            Ok(old) if old.permissions().readonly() => refuse!("is read-only; name another output"),
            Ok(_) => path.canonicalize()?,
            Err(_) => std::path::absolute(path)?,
        };
        let folder = folder_of(&target);
        if !folder.is_dir() {
            refuse!("there is no folder {}; create it first", folder.display());
        }
        Ok(Self { file: tempfile::tempfile_in(folder)?, target })
    }

    pub fn append(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let mut writer = BufWriter::with_capacity(1 << 20, &self.file);
        write(&mut writer)?;
        writer.flush()
    }

    pub fn publish(mut self) -> io::Result<()> {
        // Some file systems report a full disk only now.
        self.file.sync_all()?;
        let named = self.link().or_else(|_| self.copy())?;
        if let Ok(old) = fs::metadata(&self.target) {
            fs::set_permissions(&named, old.permissions())?;
        }
        Ok(named.persist(&self.target)?)
    }

    /// Gives the file a temporary name. A link cannot replace the target, but a rename can.
    #[cfg(target_os = "linux")]
    fn link(&self) -> io::Result<TempPath> {
        use std::ffi::CString;
        use std::os::{fd::AsRawFd, unix::ffi::OsStrExt};

        let from = CString::new(format!("/proc/self/fd/{}", self.file.as_raw_fd()))?;
        let named = Builder::new().make_in(folder_of(&self.target), |name| {
            let (to, here) = (CString::new(name.as_os_str().as_bytes())?, libc::AT_FDCWD);
            // SAFETY: both strings end in a zero and outlive the call.
            match unsafe {
                libc::linkat(here, from.as_ptr(), here, to.as_ptr(), libc::AT_SYMLINK_FOLLOW)
            } {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        })?;
        Ok(named.into_temp_path())
    }

    #[cfg(not(target_os = "linux"))]
    fn link(&self) -> io::Result<TempPath> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// For systems that cannot give a name to a file that has none.
    fn copy(&mut self) -> io::Result<TempPath> {
        let mut named =
            Builder::new().make_in(folder_of(&self.target), |name| File::create_new(name))?;
        self.file.rewind()?;
        io::copy(&mut self.file, named.as_file_mut())?;
        named.as_file().sync_all()?;
        Ok(named.into_temp_path())
    }
}

fn folder_of(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}
