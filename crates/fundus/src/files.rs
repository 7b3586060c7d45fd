//! Writing files so that a crash leaves the old content or the new, never a part.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The ending of a file that is still being written.
pub(crate) const UNFINISHED: &str = ".partial";

/// A file or folder that could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}", path.display())]
pub struct FileError {
    action: &'static str,
    path: PathBuf,
    cause: io::Error,
}

impl FileError {
    /// For `map_err`: `fs::read(path).map_err(FileError::on("read", path))`.
    pub fn on(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self { action, path: path.to_owned(), cause }
    }

    /// What the operating system reported.
    pub fn kind(&self) -> io::ErrorKind {
        self.cause.kind()
    }
}

/// Replaces `path` with `bytes` in one step, making its folder if need be.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    let mut file = Pending::create(path)?;
    file.write_all(bytes).map_err(FileError::on("write", path))?;
    file.finish()
}

/// Tells whether a path leads to the same file as `target`, which need not exist.
pub(crate) fn same_file_as(target: &Path) -> impl Fn(&Path) -> bool + use<> {
    let target = target.canonicalize().ok();
    move |path| target.is_some() && path.canonicalize().ok() == target
}

/// A file that takes its name only once it is whole, so that a run that fails or is stopped leaves
/// the earlier one.
pub(crate) struct Pending {
    path: PathBuf,
    file: BufWriter<File>,
    /// A pipe or a device has none: it is written as it is.
    temporary: Option<tempfile::TempPath>,
}

impl Pending {
    pub fn create(path: &Path) -> Result<Self, FileError> {
        let open = || {
            if path.exists() && !path.is_file() || path.is_symlink() {
                return Ok((File::create(path)?, None));
            }
            let whole = std::path::absolute(path)?;
            let folder = whole.parent().unwrap_or(&whole);
            fs::create_dir_all(folder)?;
            // It may hold patients' results, so what a killed run leaves is named for what it is.
            let made = tempfile::Builder::new()
                .prefix(&Path::new(whole.file_name().unwrap_or_default()).with_extension(""))
                .suffix(UNFINISHED)
                .make_in(folder, |name| File::create_new(name));
            made.map(NamedTempFile::into_parts).map(|(file, name)| (file, Some(name)))
        };
        let (file, temporary) = open().map_err(FileError::on("write", path))?;
        Ok(Self { path: path.to_owned(), file: BufWriter::new(file), temporary })
    }

    pub fn finish(mut self) -> Result<(), FileError> {
        let finish = || {
            self.file.flush()?;
            let Some(temporary) = self.temporary else { return Ok(()) };
            self.file.get_ref().sync_all()?;
            Ok(temporary.persist(&self.path)?)
        };
        finish().map_err(FileError::on("write", &self.path))
    }
}

impl Write for Pending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
