//! Finding the photographs in a folder.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::decode::{Format, SIGNATURE_BYTES};

/// Endings that promise a photograph. Such a file is listed whatever it holds, so that one that is
/// damaged, or in a format that cannot be read, is reported instead of missed.
const ENDINGS: &[&str] = &[
    "avif", "bmp", "cr2", "cr3", "dcm", "dicom", "dng", "gif", "heic", "heif", "j2k", "jfif",
    "jp2", "jpe", "jpeg", "jpg", "jxl", "nef", "pgm", "png", "pnm", "ppm", "tif", "tiff", "webp",
];
/// What operating systems, archivers and DICOM exports leave beside photographs.
const SYSTEM_NAMES: &[&str] = &[
    "$recycle.bin",
    "@eadir",
    "__macosx",
    "desktop.ini",
    "dicomdir",
    "ehthumbs.db",
    "system volume information",
    "thumbs.db",
];

/// A folder that cannot be listed, or a link that leads nowhere.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {source}", path.display())]
pub struct WalkError {
    /// The folder or link.
    pub path: PathBuf,
    /// What the system said.
    pub source: io::Error,
}

/// Every file under `folder` that may be a photograph, by its ending or its content, sorted by name.
///
/// Links are followed, except into a loop. Hidden and system files are passed over.
pub fn walk(folder: &Path) -> Vec<Result<PathBuf, WalkError>> {
    let mut found: Vec<_> = WalkDir::new(folder)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !is_system(entry.file_name()))
        .filter_map(|entry| match entry {
            Ok(entry) => (entry.file_type().is_file() && may_be_photograph(entry.path()))
                .then(|| Ok(entry.into_path())),
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                // A loop has no I/O error, and all that it leads to is listed already.
                Some(Err(WalkError { path, source: error.into_io_error()? }))
            }
        })
        .collect();
    found.sort_by_cached_key(|entry| entry.as_ref().unwrap_or_else(|error| &error.path).clone());
    found
}

/// Whether [`walk`] would list the file at `relative` in a folder, whose first [`SIGNATURE_BYTES`]
/// bytes are `start`.
pub fn is_listed(relative: &Path, start: &[u8]) -> bool {
    !relative.iter().any(is_system) && (has_ending(relative) || Format::of(start).is_some())
}

fn is_system(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    name.starts_with('.') || SYSTEM_NAMES.contains(&name.as_str())
}

fn has_ending(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

fn may_be_photograph(path: &Path) -> bool {
    if has_ending(path) {
        return true;
    }
    let mut start = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(SIGNATURE_BYTES as u64).read_to_end(&mut start));
    // A file that cannot be opened may be a photograph, and reading it will give the reason.
    read.is_err() || Format::of(&start).is_some()
}
