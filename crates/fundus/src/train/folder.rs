//! A run's folder: what lies where, whose it is, and who may write in it.

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::photographs::Identity;
use super::plan::Plan;
use super::{Error, Job};
use crate::files::UNFINISHED;
use crate::recipe::{Difference, Recipe};
use crate::{FileError, write_atomically};

const VERSION: u32 = 1;
const RUN: &str = "run.json";
const LOCK: &str = ".lock";
/// No member's training depends on these, so they may change until the model is written.
const MODEL_KEYS: [&str; 5] = ["name", "members", "storage", "test_views", "normal_referred"];

/// `run.json`. The split is kept, not made again, so that a later release resumes the same run.
#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    version: u32,
    recipe: Recipe,
    data: Identity,
    pub plan: Plan,
}

/// Held until it is dropped or the process dies.
pub(super) struct Lock {
    _file: File,
}

pub(super) struct RunFolder(PathBuf);

impl RunFolder {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn model(&self) -> PathBuf {
        self.0.join("model")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log.jsonl")
    }

    pub fn report(&self) -> PathBuf {
        self.0.join("report.html")
    }

    pub fn member(&self, member: usize) -> MemberFolder {
        MemberFolder(self.0.join("members").join((member + 1).to_string()))
    }

    pub fn is_finished(&self) -> bool {
        self.model().join("model.json").exists()
    }

    /// Waits until no other process is writing the files that all members share.
    pub fn lock(&self) -> Result<Lock, FileError> {
        let file = open_lock(&self.0)?;
        file.lock().map_err(FileError::on("lock", &self.0))?;
        Ok(Lock { _file: file })
    }

    /// The run of this recipe that the folder holds. Anything else in it is refused.
    pub fn stored(&self, recipe: &Recipe) -> Result<Option<Stored>, Error> {
        let names = file_names(&self.0)?;
        if !names.iter().any(|name| name == RUN) {
            let is_litter =
                |name: &str| [LOCK, ".DS_Store"].contains(&name) || name.ends_with(UNFINISHED);
            return match names.into_iter().filter(|name| !is_litter(name)).min() {
                Some(name) => Err(Error::Occupied { folder: self.0.clone(), name }),
                None => Ok(None),
            };
        }

        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = self.0.join(RUN);
        let unreadable = |error| match error {
            Error::Damaged { problem, .. } => {
                self.other_run(format!("its {RUN} cannot be read ({problem})"))
            }
            other => other,
        };
        let Versioned { version } = read_json(&path).map_err(unreadable)?;
        if version > VERSION {
            return Err(Error::Newer { path, version });
        }
        let stored: Stored = read_json(&path).map_err(unreadable)?;

        let differences = stored.recipe.differences(recipe);
        let only_the_model = differences.iter().all(|each| MODEL_KEYS.contains(&each.key.as_str()));
        if differences.is_empty() || (only_the_model && !self.is_finished()) {
            return Ok(Some(stored));
        }
        let mut difference = differences.iter().map(describe).collect::<Vec<_>>().join("; ");
        if only_the_model {
            difference +=
                " (to keep its members and make the model again, delete its `model` folder)";
        }
        Err(self.other_run(difference))
    }

    /// The plan of the run in the folder or, if there is none, the one that `make` gives with its
    /// manifest.
    pub fn join(
        &self,
        recipe: &Recipe,
        data: &Identity,
        make: impl FnOnce() -> Result<(Plan, String), Error>,
    ) -> Result<Plan, Error> {
        let split = self.0.join("split.csv");
        // Made before anything is written, so that data which is refused leaves no folder behind.
        let made = if self.0.join(RUN).exists() && split.exists() { None } else { Some(make()?) };
        let _lock = self.lock()?;
        let (made_plan, manifest) = made.unzip();
        let (plan, is_current) = match self.stored(recipe)? {
            Some(stored) => {
                self.check_data(&stored, data)?;
                (stored.plan, stored.recipe == *recipe)
            }
            None => {
                (made_plan.ok_or_else(|| self.other_run(format!("its {RUN} has gone")))?, false)
            }
        };
        let stored = Stored { version: VERSION, recipe: recipe.clone(), data: data.clone(), plan };
        if !is_current {
            write_json(&self.0.join(RUN), &stored)?;
        }
        if let Some(manifest) = manifest.filter(|_| !split.exists()) {
            write_atomically(&split, manifest.as_bytes())?;
        }
        Ok(stored.plan)
    }

    pub fn check_data(&self, stored: &Stored, data: &Identity) -> Result<(), Error> {
        stored.data.difference(data).map_or(Ok(()), |difference| Err(self.other_run(difference)))
    }

    fn other_run(&self, difference: String) -> Error {
        Error::OtherRun { folder: self.0.clone(), difference }
    }
}

fn describe(Difference { key, before, after }: &Difference) -> String {
    let [before, after] =
        [before, after].map(|value| if value.is_empty() { "unset" } else { value });
    format!("`{key}` is {before} there and {after} here")
}

pub(super) struct MemberFolder(PathBuf);

impl MemberFolder {
    /// What the member took from its starting weights, besides the weights.
    pub fn heritage(&self) -> PathBuf {
        self.0.join("start.json")
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.0.join("checkpoint.bin")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log.jsonl")
    }

    /// The trained weights, in f32.
    pub fn weights(&self) -> PathBuf {
        self.0.join("weights.safetensors")
    }

    /// The held-out photographs' logits, which depend on how the model stores and runs the weights.
    pub fn logits(&self, Job { recipe, options, .. }: &Job) -> PathBuf {
        let (storage, views) = (recipe.storage, recipe.test_views);
        let name = format!("logits-{storage:?}-{views:?}-{:?}.json", options.device.arithmetic());
        self.0.join(name.to_lowercase())
    }

    /// Whether the member no longer needs its starting weights.
    pub fn has_begun(&self) -> bool {
        // In this order, since the weights are written before the checkpoint is removed.
        self.checkpoint().exists() || self.weights().exists()
    }

    /// The sole right to write here, unless another process has it.
    pub fn try_lock(&self) -> Result<Option<Lock>, FileError> {
        let file = open_lock(&self.0)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(cause)) => return Err(FileError::on("lock", &self.0)(cause)),
        }
        // A kill in the middle of a checkpoint leaves a large file.
        for name in file_names(&self.0)?.iter().filter(|name| name.ends_with(UNFINISHED)) {
            remove(&self.0.join(name))?;
        }
        Ok(Some(Lock { _file: file }))
    }
}

fn open_lock(folder: &Path) -> Result<File, FileError> {
    fs::create_dir_all(folder).map_err(FileError::on("make", folder))?;
    let path = folder.join(LOCK);
    File::options().create(true).append(true).open(&path).map_err(FileError::on("write", &path))
}

fn file_names(folder: &Path) -> Result<Vec<String>, FileError> {
    let names = fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    });
    or_absent(names).map_err(FileError::on("list", folder))
}

/// Takes a file that is not there for an empty one.
pub(super) fn or_absent<T: Default>(result: std::io::Result<T>) -> std::io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        other => other,
    }
}

pub(super) fn remove(path: &Path) -> Result<(), FileError> {
    or_absent(fs::remove_file(path)).map_err(FileError::on("remove", path))
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, FileError> {
    fs::read(path).map_err(FileError::on("read", path))
}

/// For `map_err`, on what was read from `path`.
pub(super) fn damaged<E: Display>(path: &Path) -> impl FnOnce(E) -> Error {
    move |problem| Error::Damaged { path: path.to_owned(), problem: problem.to_string() }
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    serde_json::from_slice(&read(path)?).map_err(damaged(path))
}

pub(super) fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("a run's records have only text as keys");
    line.push(b'\n');
    line
}

pub(super) fn write_json(path: &Path, value: &impl Serialize) -> Result<(), FileError> {
    write_atomically(path, &json_line(value))
}
