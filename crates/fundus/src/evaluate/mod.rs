//! Scoring a model, or any tool's predictions, against labels.
//!
//! A [`Cohort`] is the photographs to score, each with its result, and an account of those that
//! were left out. An [`Evaluation`] holds its [`Metrics`] and writes them as a report.

mod cohort;
mod figures;
mod matching;
mod metrics;
mod page;
mod predictions;
mod subgroups;
mod tables;
mod unit;
mod unseen;
mod vocabulary;

use std::path::{Path, PathBuf};

pub use cohort::{Cohort, Exclusion, Flow, Item};
pub use metrics::{ByClass, ClassMetrics, Metrics, Population, Reliability};
pub use subgroups::Subgroup;
pub use vocabulary::parse_class;

pub(crate) use matching::{Matcher, pair, usable_records};
pub(crate) use predictions::{Predictions, blurring, check_answerable};
pub(crate) use vocabulary::{Vocabulary, describe, is_bare};

use crate::classes::{Class, NormalRule};
use crate::dataset::{Dataset, Split};
use crate::model::Model;
use crate::predict::Screener;
use crate::report::{Folder, ReportError};
use crate::{Progress, cache, classes, dataset, results, train};
use metrics::Depth;
use unit::Unit;

const METRICS_FILE: &str = "metrics.json";
const PREDICTIONS_FILE: &str = "predictions.csv";

/// An evaluation that cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The data cannot be read.
    #[error(transparent)]
    Data(#[from] dataset::Error),
    /// The predictions cannot be read.
    #[error(transparent)]
    Results(#[from] results::Error),
    /// The classes make no sense.
    #[error(transparent)]
    Classes(#[from] classes::Error),
    /// The run's log cannot be read.
    #[error(transparent)]
    Run(#[from] train::Error),
    /// The report cannot be written.
    #[error(transparent)]
    Report(#[from] ReportError),
    /// The predictions do not fit the data.
    #[error("{}: {problem}", path.display())]
    Predictions {
        /// The file.
        path: PathBuf,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// Every photograph was left out.
    #[error("no photograph is left to score ({0})")]
    NothingLeft(Flow),
    /// The results cannot be divided by this column.
    #[error("cannot give results by {column:?}: {problem}")]
    Column {
        /// As it was asked for.
        column: String,
        /// What is wrong.
        problem: String,
    },
}

/// What is scored.
pub enum Subject<'a> {
    /// A model, which is run on the photographs that it has not seen.
    Model {
        /// The model.
        model: &'a Model,
        /// The same, ready to diagnose.
        screener: &'a Screener,
        /// Remembers the photographs' fingerprints.
        cache: &'a cache::Cache,
    },
    /// A file of results. No photograph need be at hand.
    Predictions {
        /// The file.
        path: &'a Path,
        /// The classes; those that the file names if this is empty.
        classes: &'a [Class],
        /// Whether "no DR" is normal; if `None`, only where that rules out every class.
        normal: Option<NormalRule>,
    },
}

/// What to score, and how to divide it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Only the rows that the data put on this side.
    pub split: Option<Split>,
    /// Columns to give results by, beside the source.
    pub by: Vec<String>,
    /// Seeds the resampling of patients.
    pub seed: u64,
}

/// Scores `subject` on `dataset` and writes the report into the folder `out`.
pub fn evaluate(
    dataset: Dataset,
    subject: &Subject,
    options: &Options,
    out: &Path,
    progress: &dyn Progress,
) -> Result<Evaluation, Error> {
    // Whatever can be refused is refused before the model runs.
    subgroups::check_columns(&dataset, &options.by)?;
    let copy = out.join(PREDICTIONS_FILE);
    dataset.refuse_overwriting(&copy)?;
    if let Subject::Predictions { path, .. } = subject
        && copy.canonicalize().is_ok_and(|copy| path.canonicalize().is_ok_and(|path| path == copy))
    {
        let problem = "the report would replace this file; choose another --out".to_owned();
        return Err(Error::Predictions { path: path.into(), problem });
    }
    let folder = Folder::claim(out, METRICS_FILE)?;
    folder.check_free(PREDICTIONS_FILE)?;

    let cohort = Cohort::gather(dataset, subject, options.split, progress)?;
    let evaluation = Evaluation::new(cohort, options)?;
    page::write(&evaluation, folder)?;
    Ok(evaluation)
}

/// A cohort and its figures.
pub struct Evaluation {
    /// What was scored.
    pub cohort: Cohort,
    /// The figures by photograph.
    pub metrics: Metrics,
    /// The figures by patient: a patient has whatever either eye has.
    pub by_patient: Metrics,
    /// The figures by photograph for each source, and each value of the columns asked for.
    pub subgroups: Vec<Subgroup>,
    units: Vec<Unit>,
    seed: u64,
}

impl Evaluation {
    /// Scores a cohort, and writes nothing.
    pub fn new(cohort: Cohort, options: &Options) -> Result<Self, Error> {
        let Cohort { classes, items, .. } = &cohort;
        let units: Vec<Unit> =
            items.iter().map(|item| Unit::of_photograph(item, classes)).collect();
        let score = |units: &[&Unit], depth| Metrics::of(units, classes, depth, options.seed);
        let metrics = score(&Vec::from_iter(&units), Depth::Full);
        let by_patient = score(&Vec::from_iter(&Unit::of_patients(&units, &cohort)), Depth::Brief);
        let subgroups = subgroups::divide(items, &options.by, |members| {
            if members.len() == units.len() {
                return metrics.clone();
            }
            score(&Vec::from_iter(members.iter().map(|&member| &units[member])), Depth::Brief)
        })?;
        Ok(Self { cohort, metrics, by_patient, subgroups, units, seed: options.seed })
    }
}
