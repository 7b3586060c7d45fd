//! Why a training did not finish.

use std::path::PathBuf;

use fundus_nn::Architecture;

use crate::report::ReportError;
use crate::{FileError, cache, classes, dataset, model, recipe};

/// Why a training did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It was asked to stop.
    #[error("stopped; the same command again resumes")]
    Stopped,
    /// The loss or a logit became infinite or undefined.
    #[error(
        "member {member} diverged: its loss is not finite. Lower `learning_rate` and train into a \
         new folder"
    )]
    NotFinite {
        /// Counted from 1.
        member: usize,
    },
    /// The folder holds files that are not a run's.
    #[error("{} is not a run's folder, and holds {name:?}; name a new or empty folder", folder.display())]
    Occupied {
        /// The folder.
        folder: PathBuf,
        /// One thing in it.
        name: String,
    },
    /// The folder holds a run of another recipe or other data.
    #[error("{} holds another run: {difference}. Name a new folder for this one", folder.display())]
    OtherRun {
        /// The folder.
        folder: PathBuf,
        /// What differs.
        difference: String,
    },
    /// The run was started by a later release.
    #[error("{} has format version {version}, which needs a newer release of fundus", path.display())]
    Newer {
        /// Its `run.json`.
        path: PathBuf,
        /// The version found.
        version: u32,
    },
    /// A file of the run makes no sense.
    #[error("{} is damaged ({problem}); delete it and run the command again", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The starting weights cannot be had.
    #[error(
        "cannot get the weights {name}: {problem}. `weights` takes a hub name, a safetensors \
         file, an earlier model, or `none` for a random start"
    )]
    NoWeights {
        /// The hub name or the path.
        name: String,
        /// Why not.
        problem: String,
    },
    /// The starting weights belong to another network.
    #[error(
        "the weights {name} are not those of a {network}: {problem}. Set `network` and `weights` to match"
    )]
    WrongWeights {
        /// The hub name or the path.
        name: String,
        /// The recipe's network.
        network: Architecture,
        /// What does not fit.
        problem: String,
    },
    /// One of `source_labels` matches nothing.
    #[error("no usable photograph has the source label {0:?}; `fundus data -o` lists the labels")]
    NoSuchSourceLabel(String),
    /// The recipe is wrong.
    #[error(transparent)]
    Recipe(#[from] recipe::Error),
    /// The data cannot teach the classes.
    #[error(transparent)]
    Classes(#[from] classes::Error),
    /// The data cannot be checked or split.
    #[error(transparent)]
    Dataset(#[from] dataset::Error),
    /// A photograph cannot be had.
    #[error(transparent)]
    Cache(#[from] cache::Error),
    /// The engine failed.
    #[error(transparent)]
    Engine(#[from] fundus_nn::Error),
    /// The model cannot be fitted or written.
    #[error(transparent)]
    Model(#[from] model::Error),
    /// The report cannot be drawn.
    #[error(transparent)]
    Report(#[from] ReportError),
    /// A file cannot be read or written.
    #[error(transparent)]
    File(#[from] FileError),
}
