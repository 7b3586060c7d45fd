//! Writing files so that a crash leaves the old content or the new, never a part.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The ending of a file that is still being written.
pub(crate) const UNFINISHED: &str = ".partial";

/// As many links in a row as Linux follows.
const MOST_LINKS: usize = 40;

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

/// The regular file, present or not, to which `path` leads. `None` for a pipe or a device, and for
/// a name of an open file such as `/dev/stdout`, whose holder would not see a replacement.
fn replaceable(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let folder = path.with_file_name("").canonicalize().unwrap_or_default();
        if folder.starts_with("/proc") || folder.starts_with("/dev/fd") {
            break;
        }
        if !path.is_symlink() {
            return Ok((path.is_file() || !path.exists()).then_some(path));
        }
        path = folder.join(path.read_link()?);
    }
    Ok(None)
}

/// A file that takes its name only once it is whole, so that a run that fails or is stopped leaves
/// the earlier one.
pub(crate) struct Pending {
    path: PathBuf,
    file: BufWriter<File>,
    /// With the file that it will replace. A pipe or a device has none: it is written as it is.
    temporary: Option<(tempfile::TempPath, PathBuf)>,
}

impl Pending {
    pub fn create(path: &Path) -> Result<Self, FileError> {
        let open = || {
            let Some(whole) = replaceable(path)? else { return Ok((File::create(path)?, None)) };
            let folder = whole.parent().unwrap_or(&whole);
            fs::create_dir_all(folder)?;
            // It may hold patients' results, so what a killed run leaves is named for what it is.
            let made = tempfile::Builder::new()
                .prefix(&Path::new(whole.file_name().unwrap_or_default()).with_extension(""))
                .suffix(UNFINISHED)
                .make_in(folder, |name| File::create_new(name));
            let (file, name) = made.map(NamedTempFile::into_parts)?;
            // A private file stays private, on file systems that have permissions.
            _ = whole.metadata().and_then(|earlier| file.set_permissions(earlier.permissions()));
            io::Result::Ok((file, Some((name, whole))))
        };
        let (file, temporary) = open().map_err(FileError::on("write", path))?;
        Ok(Self { path: path.to_owned(), file: BufWriter::new(file), temporary })
    }

    pub fn finish(mut self) -> Result<(), FileError> {
        let finish = || {
            self.file.flush()?;
            let Some((temporary, target)) = self.temporary else { return Ok(()) };
            self.file.get_ref().sync_all()?;
            Ok(temporary.persist(target)?)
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

#[cfg(all(test, unix))]
mod tests {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_file_behind_a_link_is_replaced_whole_or_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        let (link, file) = (folder.path().join("latest"), folder.path().join("runs/1"));
        symlink("runs/1", &link).unwrap();
        write_atomically(&link, b"earlier").unwrap();
        fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
        Pending::create(&link).unwrap().write_all(b"failed").unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"earlier");
        write_atomically(&link, b"later").unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"later");
        assert_eq!((link.is_symlink(), file.metadata().unwrap().mode() & 0o777), (true, 0o600));
    }

    #[test]
    fn an_open_file_is_written_as_it_is() {
        let open = NamedTempFile::new().unwrap();
        write_atomically(format!("/dev/fd/{}", open.as_raw_fd()).as_ref(), b"results").unwrap();
        assert_eq!(open.as_file().metadata().unwrap().len(), 7);
    }
}
