//! Labelled photographs: reading them, checking them and splitting them by patient.
//!
//! [`Dataset::read`] opens no photograph, [`Dataset::check`] decodes each once, and
//! [`Checked::split`] gives each its side.

mod check;
mod counts;
mod described;
mod discover;
mod folders;
mod groups;
mod identity;
mod layout;
mod locate;
mod manifest;
mod problems;
mod record;
mod replace;
mod rule;
mod split;
mod summary;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

pub use check::{Case, Checked, Duplicates, LeftOut, Reason};
pub(crate) use groups::patient_groups;
pub(crate) use identity::{Acquaintance, Roll, is_same_patient};
use locate::Located;
pub(crate) use locate::{name_key, parts, without_ending};
pub use manifest::{Named, named_photographs};
pub use record::{Origin, Record, Split};
pub use replace::check_manifest_output;
pub(crate) use replace::occupant;
pub use split::SplitPlan;
pub use summary::Summary;

pub use crate::cache::Digest;
use crate::{FileError, cache, classes, sheet};

/// Data that cannot be read, checked or split.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or folder could not be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// A sheet could not be understood.
    #[error(transparent)]
    Sheet(#[from] sheet::Error),
    /// The labels make no sense.
    #[error(transparent)]
    Classes(#[from] classes::Error),
    /// The cache could not be used.
    #[error(transparent)]
    Cache(#[from] cache::Error),
    /// A path does not hold data that can be used.
    #[error("{}: {problem}", path.display())]
    Data {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// The user's split has a patient on two sides.
    #[error(
        "the split leaks: {patients} patient(s) are on two sides. Move each to one side, or give \
         no split and let patients be divided for you.\n{rows}"
    )]
    Leak {
        /// How many.
        patients: usize,
        /// The first few, with their rows.
        rows: String,
    },
    /// The split that was asked for cannot be made.
    #[error("cannot split the data: {0}")]
    Plan(String),
    /// The user asked the check to stop.
    #[error("stopped while checking the photographs")]
    Stopped,
}

impl Error {
    fn at(path: &Path, problem: impl ToString) -> Self {
        Self::Data { path: path.to_owned(), problem: problem.to_string() }
    }
}

/// A set that records come from.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// What its records call it.
    pub name: String,
    /// Whose work a public set is, and its terms.
    pub credit: Option<String>,
    /// How it was read, such as "class folders".
    pub read_as: String,
}

/// What one or more sources say, before any photograph is opened.
#[derive(Clone, Debug, Default)]
pub struct Dataset {
    /// The rows whose photograph was found.
    pub records: Vec<Record>,
    /// The rows whose photograph was not.
    pub missing: Vec<Record>,
    /// The photographs that no row names.
    pub unlisted: Vec<PathBuf>,
    /// Each source and value that its layout does not list, with a photograph that has it.
    pub unknown: BTreeMap<(String, String), String>,
    /// The sets.
    pub sources: Vec<Source>,
    /// The sheets and layouts that were read.
    files: Vec<PathBuf>,
}

impl Dataset {
    /// Reads and merges public sets, folders of class folders, sheets and layout files.
    pub fn read(data: &[PathBuf]) -> Result<Self, Error> {
        let mut seen = HashSet::new();
        let mut paths =
            data.iter().map(|path| Ok(absolute(path)?.1)).collect::<Result<Vec<_>, Error>>()?;
        paths.retain(|path| seen.insert(path.clone()));
        let sides = discover::sides(&paths);
        let mut merged = Self::default();
        for (position, path) in paths.iter().enumerate() {
            let mut set = discover::read(path)?;
            if set.records.is_empty() && set.missing.is_empty() {
                return Err(Error::at(path, "it lists no photograph"));
            }
            match &sides {
                Some(sides) => set.join_as(sides[position], path),
                None if paths.len() > 1 => set.qualify(position, &merged.sources),
                None => {}
            }
            merged.append(set);
        }
        let unlisted = std::mem::take(&mut merged.unlisted);
        merged.note_unlisted(unlisted);
        Ok(merged)
    }

    /// Every row of the data, whether or not its photograph is there.
    pub fn labels(data: &[PathBuf]) -> Result<Vec<Record>, Error> {
        Self::read(data).map(Self::into_rows)
    }

    /// Refuses a `path` to write to that is one of the set's own files.
    pub fn refuse_overwriting(&self, path: &Path) -> Result<(), Error> {
        let is_target = crate::files::same_file_as(path);
        let photographs = self.records.iter().map(|record| &record.path).chain(&self.unlisted);
        let mut inputs = self.files.iter().chain(photographs);
        if inputs.any(|input| is_target(input)) {
            return Err(Error::at(path, "this is part of the data; write to another file"));
        }
        Ok(())
    }

    fn into_rows(mut self) -> Vec<Record> {
        self.records.append(&mut self.missing);
        self.records.sort_by_cached_key(|it| (it.origin.set, it.origin.row.clone(), it.eye));
        self.records
    }

    fn rows(&mut self) -> impl Iterator<Item = &mut Record> {
        self.records.iter_mut().chain(&mut self.missing)
    }

    fn push(&mut self, record: Record, located: Located) {
        match located {
            Located::Found(path) => self.records.push(Record { path, ..record }),
            Located::Missing(path) => self.missing.push(Record { path, ..record }),
        }
    }

    fn append(&mut self, mut other: Self) {
        self.records.append(&mut other.records);
        self.missing.append(&mut other.missing);
        self.unlisted.append(&mut other.unlisted);
        self.files.append(&mut other.files);
        self.unknown.append(&mut other.unknown);
        other.sources.retain(|source| self.sources.iter().all(|ours| ours.name != source.name));
        self.sources.append(&mut other.sources);
    }

    fn note_unlisted(&mut self, photographs: impl IntoIterator<Item = PathBuf>) {
        let listed: HashSet<&PathBuf> = self.records.iter().map(|record| &record.path).collect();
        let unlisted = photographs.into_iter().filter(|path| !listed.contains(path));
        self.unlisted = unlisted.collect::<BTreeSet<_>>().into_iter().collect();
    }

    /// Lists the records' sources. A public set keeps its credit when a manifest names it.
    fn describe(&mut self, read_as: &str, credit: Option<&str>) {
        let names: BTreeSet<String> = self.rows().map(|record| record.source.clone()).collect();
        let source = |name: String| {
            let public = layout::BUILT_IN.iter().find(|layout| layout.name == name);
            let credit = credit.map(String::from).or_else(|| public?.credit.clone());
            Source { name, credit, read_as: read_as.to_owned() }
        };
        self.sources = names.into_iter().map(source).collect();
    }

    fn default_split(&mut self, side: Option<Split>) {
        self.rows().for_each(|record| record.split = record.split.or(side));
    }

    /// Makes this one side of a set that was given as `train.csv test.csv`, with one set of IDs.
    fn join_as(&mut self, side: Split, path: &Path) {
        self.default_split(Some(side));
        let whole = discover::name_of(path.parent().unwrap_or(path));
        self.rename(&discover::name_of(path), &whole);
    }

    /// Keeps this set's sources and patients apart from those merged before it.
    fn qualify(&mut self, position: usize, earlier: &[Source]) {
        for Source { name, credit, .. } in self.sources.clone() {
            // Two parts of one public set share their patients.
            if credit.is_none() && earlier.iter().any(|source| source.name == name) {
                self.rename(&name, &format!("{name}-{}", position + 1));
            }
        }
        // One sheet has one series of IDs, whatever its `source` column says.
        let prefix = self.sources.first().map_or(String::new(), |it| format!("{}:", it.name));
        for record in self.rows() {
            record.origin.set = position;
            record.origin.prefix.clone_from(&prefix);
            record.patient =
                record.patient.take().map(|id| record.origin.qualified(&id, &record.source));
        }
    }

    fn rename(&mut self, from: &str, to: &str) {
        let records = self.records.iter_mut().chain(&mut self.missing).map(|it| &mut it.source);
        let names = records.chain(self.sources.iter_mut().map(|source| &mut source.name));
        names.filter(|name| *name == from).for_each(|name| *name = to.to_owned());
    }
}

/// The folder that a path is or lies in, and the path, both absolute.
fn absolute(path: &Path) -> Result<(PathBuf, PathBuf), FileError> {
    let resolve = |path: &Path| path.canonicalize().map_err(FileError::on("read", path));
    let whole = resolve(path)?;
    match (path.parent(), path.file_name()) {
        // A linked sheet's paths are relative to where the user sees it.
        (Some(folder), Some(name)) if !whole.is_dir() => {
            let folder = resolve(&Path::new(".").join(folder))?;
            Ok((folder.clone(), folder.join(name)))
        }
        _ => Ok((whole.clone(), whole)),
    }
}
