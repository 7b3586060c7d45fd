//! The journal: every answer ever given, a line each, on disk before anyone is told so.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Error;
use crate::FileError;

/// What a reader says of a photograph.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// The name of one of the study's classes.
    pub class: String,
    /// Whether they are sure of it.
    pub confident: bool,
}

/// A line. A later one for the same reader and position is a change of mind.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub reader: String,
    /// In the reader's own order, from 0.
    pub position: usize,
    #[serde(flatten)]
    pub answer: Answer,
    /// Seconds since 1970.
    pub time: u64,
}

/// Holds the study's lock for as long as it is open.
pub(super) struct Journal {
    path: PathBuf,
    file: File,
    /// Where the last whole line ends.
    length: u64,
}

impl Journal {
    /// Opens or starts the journal, and gives its entries.
    pub fn open(path: &Path) -> Result<(Self, Vec<Entry>), Error> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
        let mut file = file.map_err(FileError::on("open", path))?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::at(path, "the study is being served already"),
            TryLockError::Error(cause) => FileError::on("lock", path)(cause).into(),
        })?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(FileError::on("read", path))?;
        // A line without its end was cut off by a crash, and so was never acknowledged.
        let length = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let entries = serde_json::Deserializer::from_slice(&bytes[..length]).into_iter();
        let entries = entries.collect::<Result<_, _>>().map_err(|cause| {
            Error::at(path, format!("it is damaged ({cause}); mend that line, or restore a copy"))
        })?;
        Ok((Self { path: path.to_owned(), file, length: length as u64 }, entries))
    }

    /// Returns once the entry would survive a power cut.
    pub fn append(&mut self, entry: &Entry) -> Result<(), FileError> {
        let mut append = || -> io::Result<()> {
            let mut line = serde_json::to_vec(entry)?;
            line.push(b'\n');
            // Drops whatever a crash or a full disk left of an earlier line.
            self.file.set_len(self.length)?;
            self.file.seek(SeekFrom::Start(self.length))?;
            self.file.write_all(&line)?;
            self.file.sync_all()?;
            self.length += line.len() as u64;
            Ok(())
        };
        append().map_err(FileError::on("write", &self.path))
    }
}
