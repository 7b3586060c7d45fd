//! A reader study: people classify photographs, blind to everything but the pixels.
//!
//! [`Plan::new`] chooses the photographs, [`Study::open`] keeps them in a folder with the readers
//! and their answers, and a [`Reader`] is all that one person may see of it.

mod answers;
mod picture;
mod plan;
mod protocol;
mod study;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use answers::Answer;
pub use plan::{Plan, Selection};
pub use study::{Reader, Study};

pub(crate) use study::unions_beside;

/// A study that cannot be set up, or an answer that cannot be kept.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be read or written.
    #[error(transparent)]
    File(#[from] crate::FileError),
    /// The classes make no sense.
    #[error(transparent)]
    Classes(#[from] crate::classes::Error),
    /// A class is made of a name that means nothing.
    #[error("{0}")]
    UnknownClass(String),
    /// The study's folder, or a photograph, is not as it should be.
    #[error("{}: {problem}", path.display())]
    Content {
        /// The folder or file.
        path: PathBuf,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// There is nothing to show.
    #[error("no photograph has exactly one of the classes ({0}); check --classes and --split")]
    NoPhotographs(String),
    /// The text cannot name a reader.
    #[error("{0:?} cannot be a reader's name: it is empty, or too like another's")]
    Name(String),
    /// The reader has no such photograph, or has not come to it yet.
    #[error("there is no such photograph")]
    NoSuchPhotograph,
    /// The answer is not one of the classes.
    #[error("there is no such class")]
    NoSuchClass,
    /// The user asked the setting up to stop.
    #[error("stopped while preparing the pictures; the same command carries on")]
    Stopped,
}

impl Error {
    fn at(path: &Path, problem: impl ToString) -> Self {
        Self::Content { path: path.to_owned(), problem: problem.to_string() }
    }
}
