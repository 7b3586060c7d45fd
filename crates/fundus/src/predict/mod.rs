//! Photographs to results.
//!
//! A [`Screener`] diagnoses files, bytes or prepared squares. A [`Job`] is all of `fundus predict`.
//!
//! ```no_run
#![doc = include_str!("../../examples/predict.rs")]
//! ```

mod heatmap;
mod inputs;
mod job;
mod journal;
mod ordered;
mod output;
mod page;
mod screener;
#[cfg(test)]
mod tests;

use std::io;
use std::path::PathBuf;

pub use heatmap::{Heatmap, is_heatmap, jpeg};
pub use inputs::inputs;
pub use job::{Grouping, Job, Summary};
pub(crate) use ordered::in_order;
pub(crate) use output::{derived_name, refuse_overwriting};
pub use screener::{Diagnosis, Options, QualityCheck, Screener};

pub use crate::dataset::Named as Input;

/// Why nothing could be predicted. A file that cannot be read is not an error, but a row.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The model cannot be used as asked.
    #[error(transparent)]
    Model(#[from] crate::model::Error),
    /// A sheet of photographs cannot be read.
    #[error(transparent)]
    Sheet(#[from] crate::dataset::Error),
    /// A file cannot be written.
    #[error(transparent)]
    File(#[from] crate::FileError),
    /// The report cannot be made.
    #[error(transparent)]
    Report(#[from] crate::report::ReportError),
    /// The results cannot be written.
    #[error("cannot write the results: {0}")]
    Write(io::Error),
    /// There is nothing to diagnose.
    #[error("there is no photograph in {0}")]
    NoPhotographs(String),
    /// Writing an output would destroy something.
    #[error("will not write to {}, which is {what}: choose another name", path.display())]
    Overwrite {
        /// The output.
        path: PathBuf,
        /// What it is already.
        what: &'static str,
    },
    /// The output's ending names no format.
    #[error("cannot tell a format from {}: end it in .csv, .jsonl, .json or .txt", .0.display())]
    UnknownFormat(PathBuf),
    /// One shard has too little to say of a patient or of the whole job.
    #[error(
        "a shard sees only part of the job: for patients or a report, give every shard the same \
         -o FILE, and then run the command without --shard"
    )]
    PartialShard,
}
