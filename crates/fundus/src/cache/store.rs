//! Checksummed files in one private folder, within a bound.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use crate::FileError;

/// Only files with this ending are ever counted or removed.
const ENDING: &str = "fundus-cache";
/// What a file takes on disk is a whole number of blocks.
const BLOCK: u64 = 4096;

pub(super) type Key = blake3::Hash;

pub(super) struct Entry {
    path: PathBuf,
    pub bytes: u64,
    used: SystemTime,
}

/// What the folder held at this process's first write, and what has been done to it since.
struct Ledger {
    bytes: u64,
    /// The most recently used first.
    entries: Vec<Entry>,
}

pub(super) struct Store {
    pub folder: PathBuf,
    pub limit: u64,
    opened: SystemTime,
    ledger: Mutex<Option<Ledger>>,
}

impl Store {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, opened: SystemTime::now(), ledger: Mutex::new(None) }
    }

    /// The content, unless it is missing or damaged.
    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.path(key)).ok()?;
        let length = bytes.len().checked_sub(blake3::OUT_LEN)?;
        let intact = checksum(key, &bytes[..length]) == bytes[length..];
        bytes.truncate(length);
        intact.then_some(bytes)
    }

    /// Marks an entry as in use, and says whether it is there.
    pub fn touch(&self, key: &Key) -> bool {
        let file = File::options().write(true).open(self.path(key));
        file.and_then(|file| file.set_modified(SystemTime::now())).is_ok()
    }

    /// Keeps `content` if there is room. Nothing is synced, since a torn entry fails its checksum.
    pub fn put(&self, key: &Key, content: &[u8]) -> Result<(), FileError> {
        if !self.reserve(((content.len() + blake3::OUT_LEN) as u64).next_multiple_of(BLOCK))? {
            return Ok(());
        }
        let write = || {
            private_folder().create(&self.folder)?;
            let ending = format!(".{ENDING}");
            let mut file = tempfile::Builder::new().suffix(&ending).tempfile_in(&self.folder)?;
            file.write_all(content)?;
            file.write_all(checksum(key, content).as_bytes())?;
            file.as_file().set_modified(SystemTime::now())?;
            file.persist(self.path(key))?;
            Ok(())
        };
        ignoring_removal(write()).map_err(FileError::on("write to", &self.folder))
    }

    pub fn entries(&self) -> Result<Vec<Entry>, FileError> {
        let listing = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            other => other.map_err(FileError::on("list", &self.folder))?,
        };
        let entry = |path: PathBuf| {
            let about = path.metadata().ok()?;
            let bytes = about.len().next_multiple_of(BLOCK);
            Some(Entry { path, bytes, used: about.modified().ok()? })
        };
        let paths = listing.flatten().map(|found| found.path());
        Ok(paths.filter(|it| it.extension() == Some(ENDING.as_ref())).filter_map(entry).collect())
    }

    pub fn clear(&self) -> Result<(), FileError> {
        self.entries()?.iter().try_for_each(|entry| remove(&entry.path))
    }

    /// Makes room by removing the least recently used entries. Those used since this process began
    /// stay: a job larger than the bound would otherwise evict each entry just before needing it.
    fn reserve(&self, bytes: u64) -> Result<bool, FileError> {
        let mut ledger = self.ledger.lock().expect("nothing panics while holding the ledger");
        let ledger = match &mut *ledger {
            Some(ledger) => ledger,
            unread => {
                let mut entries = self.entries()?;
                entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
                unread.insert(Ledger { bytes: entries.iter().map(|it| it.bytes).sum(), entries })
            }
        };
        while ledger.bytes + bytes > self.limit {
            let Some(oldest) = ledger.entries.pop() else { return Ok(false) };
            let used = oldest.path.metadata().and_then(|about| about.modified());
            if !used.is_ok_and(|used| used >= self.opened) {
                remove(&oldest.path)?;
                ledger.bytes -= oldest.bytes;
            }
        }
        ledger.bytes += bytes;
        Ok(true)
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{}.{ENDING}", &key.to_hex()[..32]))
    }
}

/// The key is part of the checksum, so an entry under another's name is damaged too.
fn checksum(key: &Key, content: &[u8]) -> blake3::Hash {
    blake3::keyed_hash(key.as_bytes(), content)
}

fn private_folder() -> fs::DirBuilder {
    let mut builder = fs::DirBuilder::new();
    builder.recursive(true);
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
}

fn remove(path: &Path) -> Result<(), FileError> {
    ignoring_removal(fs::remove_file(path)).map_err(FileError::on("remove", path))
}

/// Another process may clear the cache at any moment.
fn ignoring_removal(result: io::Result<()>) -> io::Result<()> {
    result
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
