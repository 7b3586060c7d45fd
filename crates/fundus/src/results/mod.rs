//! A result, and its table, CSV and JSON forms.

mod names;
mod patients;
mod read;
mod row;
mod table;
#[cfg(test)]
mod tests;
pub mod words;
mod write;

pub use names::NamePattern;
pub use patients::{Patient, Patients};
pub use read::read;
pub use row::{Row, Status, Urgency};
pub use write::{Columns, Format, Writer, to_bytes};

use std::path::PathBuf;

/// Results that cannot be read, or a pattern that cannot name patients.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be read.
    #[error(transparent)]
    File(#[from] crate::FileError),
    /// The sheet cannot be read, or one of its cells is wrong.
    #[error(transparent)]
    Sheet(#[from] crate::sheet::Error),
    /// The file does not hold results.
    #[error("{}: {problem}", path.display())]
    Content {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where.
        problem: String,
    },
    /// The file-name pattern is not a regular expression.
    #[error(transparent)]
    Pattern(#[from] regex::Error),
    /// The file-name pattern does not say which part is the patient.
    #[error(r"the pattern needs a group named `patient`, as in '(?<patient>\d+)_(?<eye>[LR])'")]
    NoPatientGroup,
}
