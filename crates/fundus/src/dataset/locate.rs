//! From a name in a sheet to a file.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::layout::{Wildcards, with_slashes};
use crate::sheet::{self, Column, Row, Sheet};

const ENDINGS: [&str; 10] =
    ["jpg", "jpeg", "png", "tif", "tiff", "ppm", "bmp", "webp", "dcm", "dicom"];

/// Every photograph under a folder. What cannot be listed is kept, to be reported as unreadable.
pub(super) fn photographs(folder: &Path) -> Vec<PathBuf> {
    fundus_image::walk(folder).into_iter().map(|it| it.unwrap_or_else(|error| error.path)).collect()
}

/// A name without a picture's ending.
pub(crate) fn without_ending(name: &str) -> &str {
    let is_picture = |ending: &str| ENDINGS.iter().any(|it| ending.eq_ignore_ascii_case(it));
    name.rsplit_once('.').filter(|(_, ending)| is_picture(ending)).map_or(name, |(stem, _)| stem)
}

/// The parts of a path written on any system.
pub(crate) fn parts(path: &str) -> Vec<&str> {
    path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect()
}

/// What two spellings of a file's name share. A spreadsheet makes `007` into `7` or `7.0`.
pub(crate) fn name_key(path: &str) -> String {
    let stem = without_ending(parts(path).last().unwrap_or(&"")).trim();
    stem.trim_end_matches(".0")
        .parse::<u64>()
        .map_or_else(|_| stem.to_lowercase(), |number| number.to_string())
}

/// The files under each of their [`tails`], and under their whole path after a slash. The name alone
/// would not do: every patient's folder may hold a `left.jpg`.
type Index = HashMap<String, Vec<usize>>;

/// `a/b/c`, `b/c` and `c`, for `A/b/c.jpg`.
fn tails(path: &str) -> Vec<String> {
    let mut parts: Vec<String> = parts(path).into_iter().map(str::to_lowercase).collect();
    parts.pop();
    parts.push(name_key(path));
    (0..parts.len()).map(|start| parts[start..].join("/")).collect()
}

/// Where a row's photograph is, or would be.
pub(super) enum Located {
    Found(PathBuf),
    Missing(PathBuf),
}

/// Which files a sheet's names may mean.
pub(super) struct Scope<'a> {
    /// The sheet's own folder.
    folder: &'a Path,
    /// Among files of one name, those in the earliest of these folders are meant.
    preferred: &'a [Wildcards],
    admits: &'a dyn Fn(&Path) -> bool,
    /// The [`tails`] that rows naming different folders share. None of them identifies a file.
    contested: HashSet<String>,
}

impl<'a> Scope<'a> {
    /// The scope of the names in these `columns` of a sheet.
    pub fn new(
        sheet: &Sheet,
        columns: &[Column],
        folder: &'a Path,
        preferred: &'a [Wildcards],
        admits: &'a dyn Fn(&Path) -> bool,
    ) -> Self {
        let mut scope = Self { folder, preferred, admits, contested: HashSet::new() };
        let mut first = HashMap::new();
        for written in sheet.rows().flat_map(|row| columns.iter().map(move |&it| row.text(it))) {
            let tails = tails(&scope.name(written));
            for tail in &tails {
                if *first.entry(tail.clone()).or_insert_with(|| tails[0].clone()) != tails[0] {
                    scope.contested.insert(tail.clone());
                }
            }
        }
        scope
    }

    /// A cell as a path with slashes, which is relative if it lies in the sheet's folder.
    fn name(&self, written: &str) -> String {
        let name = written.trim_matches(['\'', '"']).replace('\\', "/");
        Path::new(&name).strip_prefix(self.folder).map_or(name.clone(), with_slashes)
    }

    /// Whether another row, which names another folder, fits `path` as well as `name` does.
    fn is_contested(&self, name: &str, path: &Path) -> bool {
        let inside = path.strip_prefix(self.folder).unwrap_or(path);
        let (written, actual) = (tails(name), tails(&inside.to_string_lossy()));
        let common = written.iter().find(|tail| actual.contains(tail));
        written != actual && common.is_some_and(|tail| self.contested.contains(tail))
    }
}

/// Finds files under one folder, which is walked only if a name is not an exact path.
pub(super) struct Locator {
    pub root: PathBuf,
    all: OnceCell<Vec<PathBuf>>,
    index: OnceCell<Index>,
    resolved_folders: RefCell<HashMap<PathBuf, PathBuf>>,
}

impl Locator {
    pub fn new(root: &Path) -> Self {
        let (all, index, resolved_folders) = Default::default();
        Self { root: root.to_owned(), all, index, resolved_folders }
    }

    pub fn all(&self) -> &[PathBuf] {
        self.all.get_or_init(|| photographs(&self.root))
    }

    /// The names of the folders between the root and a file.
    pub fn folders(&self, path: &Path) -> Vec<String> {
        let relative = path.parent().and_then(|it| it.strip_prefix(&self.root).ok());
        relative.into_iter().flatten().map(|name| name.to_string_lossy().into()).collect()
    }

    /// The file that a cell names. Several that fit equally well are an error.
    pub fn locate(&self, row: Row, column: Column, scope: &Scope) -> Result<Located, sheet::Error> {
        let written = row.text(column);
        let name = scope.name(written);
        let mut exact =
            [written, &name].into_iter().filter_map(|it| existing(scope.folder.join(it)));
        if let Some(path) = exact.next() {
            return Ok(Located::Found(self.resolve(&path)));
        }
        match self.best(&name, scope)[..] {
            [only] if !scope.is_contested(&name, only) => Ok(Located::Found(self.resolve(only))),
            [] | [_] => Ok(Located::Missing(scope.folder.join(&name))),
            [first, second, ..] => Err(row.error(
                column,
                format!(
                    "{written:?} may be {} or {}; write its folder and ending",
                    first.display(),
                    second.display()
                ),
            )),
        }
    }

    /// One spelling for each file. Only its folder is resolved, so that a link keeps its name.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return path.to_owned();
        };
        let mut folders = self.resolved_folders.borrow_mut();
        let resolve = || folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        folders.entry(folder.to_owned()).or_insert_with(resolve).join(name)
    }

    fn best(&self, name: &str, scope: &Scope) -> Vec<&Path> {
        let index = self.index.get_or_init(|| {
            let mut index = Index::new();
            for (position, path) in self.all().iter().enumerate() {
                let inside = path.strip_prefix(&self.root).unwrap_or(path);
                let tails = tails(&inside.to_string_lossy());
                index.entry(format!("/{}", tails[0])).or_default().push(position);
                tails.into_iter().for_each(|tail| index.entry(tail).or_default().push(position));
            }
            index
        });
        // Either the file's path ends with what was written, or the other way round.
        let tails = tails(name);
        let keys = tails.iter().map(|tail| format!("/{tail}")).chain([tails[0].clone()]);
        let candidates: BTreeSet<usize> =
            keys.filter_map(|it| index.get(&it)).flatten().copied().collect();
        let ranked: Vec<_> =
            (candidates.into_iter().map(|position| self.all()[position].as_path()))
                .filter(|path| (scope.admits)(path))
                .filter_map(|path| Some((self.rank(name, path, scope)?, path)))
                .collect();
        let best = ranked.iter().map(|(rank, _)| *rank).max();
        ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, path)| path).collect()
    }

    /// How well a file of the right name fits, unless it lies in another folder than was written.
    fn rank(&self, name: &str, path: &Path, scope: &Scope) -> Option<[usize; 5]> {
        let (lower_name, lower_path) = (name.to_lowercase(), path.to_string_lossy().to_lowercase());
        let (mut written, mut actual) = (parts(&lower_name), parts(&lower_path));
        let (written_file, actual_file) = (written.pop()?, actual.pop()?);
        let shared =
            written.iter().rev().zip(actual.iter().rev()).take_while(|(a, b)| a == b).count();
        let folders = self.folders(path);
        // An absolute path may be from the machine on which the sheet was made.
        let is_absolute = name.starts_with('/') || name.get(1..3) == Some(":/");
        if shared < if is_absolute { folders.len() } else { written.len() } {
            return None;
        }
        let is_inside = |wanted: &Wildcards| folders.iter().any(|folder| wanted.matches(folder));
        let preference = scope.preferred.iter().position(is_inside).map_or(0, |at| usize::MAX - at);
        let nearness = path.iter().zip(scope.folder).take_while(|(a, b)| a == b).count()
            + usize::from(path.parent() == Some(scope.folder));
        let same_stem = without_ending(written_file) == without_ending(actual_file);
        Some([shared, preference, nearness, same_stem.into(), (written_file == actual_file).into()])
    }
}

/// The file at `path`. A name that is not Unicode was written with replacement marks.
fn existing(path: PathBuf) -> Option<PathBuf> {
    if path.is_file() {
        return Some(path);
    }
    let name = path.file_name()?.to_str().filter(|name| name.contains('\u{fffd}'))?;
    let listing = path.parent()?.read_dir().ok()?.flatten();
    let mut alike = listing.filter(|entry| entry.file_name().to_string_lossy() == name);
    alike.next().filter(|_| alike.next().is_none()).map(|entry| entry.path())
}
