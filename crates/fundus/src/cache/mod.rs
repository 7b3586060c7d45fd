//! What was learnt by decoding each photograph, kept on disk so that it is decoded once.
//!
//! An entry is only ever a short cut: one that is missing, evicted or damaged is made again from
//! the photograph, so no other process can break a running job.

mod store;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};

use fundus_image::{
    Eye, Fingerprint, PREPARATION_VERSION, Photograph, Preparation, Prepared, ReadError, Region,
    Survey, Ungradable,
};
use serde::{Deserialize, Serialize};
use store::{Key, Store};

use crate::FileError;

/// The bound in gigabytes, unless `FUNDUS_CACHE_GB` gives another.
pub const DEFAULT_GIGABYTES: f64 = 20.0;
/// The side at which a photograph is decoded when no pixels are wanted.
const SURVEY_SIDE: usize = 224;

/// The cache cannot be used, or cannot give what was asked for.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The cache's folder cannot be used.
    #[error("{0}; free some space, or set FUNDUS_CACHE to another folder")]
    Folder(FileError),
    /// The user has no cache folder.
    #[error("there is no home folder for the cache; set FUNDUS_CACHE to a folder")]
    NoFolder,
    /// The bound is not a number.
    #[error("FUNDUS_CACHE_GB is {0:?}; set it to a number of gigabytes, such as 20")]
    Limit(String),
    /// A photograph is no longer the one that was checked.
    #[error("{} has changed or gone since it was checked; put it back, or start again", .0.display())]
    Changed(PathBuf),
}

/// Identifies a file by its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    /// The BLAKE3 hash of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// The hash's bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    fn key(&self, kind: impl Serialize) -> Key {
        let kind = serde_json::json!([env!("CARGO_PKG_VERSION"), PREPARATION_VERSION, kind]);
        blake3::keyed_hash(&self.0, kind.to_string().as_bytes())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from_bytes(self.0).fmt(formatter)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = blake3::HexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(blake3::Hash::from_hex(text)?.into()))
    }
}

/// What decoding a photograph shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    /// Its fingerprint and whether its quality is poor, or why it can never be used.
    pub survey: Result<(Fingerprint, Option<Ungradable>), Ungradable>,
    pub patient: Option<String>,
    pub eye: Option<Eye>,
}

/// How much the cache holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Files.
    pub entries: usize,
    /// Their size on disk.
    pub bytes: u64,
}

/// Prepared photographs on disk, keyed by content and preparation, and private to the user.
pub struct Cache(Store);

impl Cache {
    /// The cache in `FUNDUS_CACHE`, or else in the user's cache folder.
    pub fn open() -> Result<Self, Error> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let folder = variable("FUNDUS_CACHE").map(PathBuf::from);
        let folder = folder.or_else(|| Some(dirs::cache_dir()?.join("fundus")));
        let gigabytes = variable("FUNDUS_CACHE_GB").map_or(Ok(DEFAULT_GIGABYTES), |text| {
            let text = text.to_string_lossy();
            text.parse().ok().filter(|it| *it >= 0.0).ok_or_else(|| Error::Limit(text.into()))
        })?;
        Ok(Self::bounded(&folder.ok_or(Error::NoFolder)?, (gigabytes * 1e9) as u64))
    }

    /// The cache in `folder`, which is made when it is first written to.
    pub fn at(folder: impl AsRef<Path>) -> Self {
        Self::bounded(folder.as_ref(), (DEFAULT_GIGABYTES * 1e9) as u64)
    }

    fn bounded(folder: &Path, limit: u64) -> Self {
        Self(Store::new(folder.join("prepared"), limit))
    }

    /// Where the entries lie.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// The file for a card's timings. Clearing leaves it, since it holds nothing of any photograph.
    pub fn timings(&self) -> PathBuf {
        self.0.folder.with_file_name("cuda-timings.tsv")
    }

    /// The bound, in bytes.
    pub fn limit(&self) -> u64 {
        self.0.limit
    }

    /// How much it holds now.
    pub fn usage(&self) -> Result<Usage, Error> {
        let entries = self.0.entries().map_err(Error::Folder)?;
        Ok(Usage { entries: entries.len(), bytes: entries.iter().map(|entry| entry.bytes).sum() })
    }

    /// Removes every entry, and nothing else.
    pub fn clear(&self) -> Result<(), Error> {
        self.0.clear().map_err(Error::Folder)
    }

    /// The prepared square of the checked photograph at `path`, whose bytes have `digest`.
    pub fn prepared(
        &self,
        path: &Path,
        digest: Digest,
        preparation: &Preparation,
    ) -> Result<Prepared, Error> {
        let entry = self.0.get(&digest.key(preparation));
        if let Some(prepared) = entry.and_then(|bytes| unpack(bytes, preparation.size)) {
            return Ok(prepared);
        }
        let bytes = fundus_image::read_bytes(path).ok().filter(|it| Digest::of(it) == digest);
        let prepared = bytes
            .and_then(|bytes| first_frame(&bytes, preparation.size).ok())
            .and_then(|photograph| fundus_image::prepare(&photograph, preparation).ok())
            .ok_or_else(|| Error::Changed(path.to_owned()))?;
        self.put(digest.key(preparation), &pack(&prepared))?;
        Ok(prepared)
    }

    /// Decodes a file unless that was done before, and keeps its square if one is asked for.
    pub(crate) fn examine(
        &self,
        path: &Path,
        preparation: Option<&Preparation>,
    ) -> Result<Result<(Digest, Facts), ReadError>, Error> {
        let bytes = match fundus_image::read_bytes(path) {
            Ok(bytes) => bytes,
            Err(error) => return Ok(Err(error)),
        };
        let digest = Digest::of(&bytes);
        // The side sets the scale of decoding. With it in the key, no result depends on which
        // job filled the cache.
        let side = preparation.map_or(SURVEY_SIDE, |preparation| preparation.size);
        let key = digest.key(("facts", side));
        if let Some(facts) =
            self.0.get(&key).and_then(|it| serde_json::from_slice::<Facts>(&it).ok())
            && (facts.survey.is_err() || preparation.is_none_or(|it| self.0.touch(&digest.key(it))))
        {
            self.0.touch(&key);
            return Ok(Ok((digest, facts)));
        }
        let photograph = match first_frame(&bytes, side) {
            Ok(photograph) => photograph,
            Err(error) => return Ok(Err(error)),
        };
        let survey = Survey::new(&photograph);
        if let (Ok(survey), Some(preparation)) = (&survey, preparation) {
            self.put(digest.key(preparation), &pack(&survey.prepare(preparation)))?;
        }
        let facts = Facts {
            survey: survey.map(|survey| (survey.fingerprint(), survey.quality().err())),
            patient: photograph.patient.clone(),
            eye: photograph.eye,
        };
        self.put(key, &serde_json::to_vec(&facts).expect("facts are plain data"))?;
        Ok(Ok((digest, facts)))
    }

    fn put(&self, key: Key, content: &[u8]) -> Result<(), Error> {
        self.0.put(&key, content).map_err(Error::Folder)
    }
}

fn first_frame(bytes: &[u8], side: usize) -> Result<Photograph, ReadError> {
    Ok(fundus_image::decode(bytes, side)?.swap_remove(0))
}

/// The pixels, then the region's four numbers.
fn pack(prepared: &Prepared) -> Vec<u8> {
    let Region { left, top, width, height } = prepared.region();
    [prepared.pixels(), [left, top, width, height].map(f32::to_le_bytes).as_flattened()].concat()
}

fn unpack(mut bytes: Vec<u8>, size: usize) -> Option<Prepared> {
    let tail = bytes.split_off(bytes.len().checked_sub(4 * size_of::<f32>())?);
    let numbers: [[u8; 4]; 4] = tail.as_chunks().0.try_into().ok()?;
    let [left, top, width, height] = numbers.map(f32::from_le_bytes);
    Prepared::from_parts(size, bytes, Region { left, top, width, height })
}
