//! A model's runs against human readers, after Pandey et al. (2024).

mod analysis;
mod cases;
mod forms;
mod page;
mod panel;
mod readers;
mod runs;
mod tables;

use std::path::{Path, PathBuf};

pub use analysis::{Analysis, Contrast, Measures};

use crate::classes::{self, Class};
use crate::dataset::Dataset;
use crate::evaluate::{self, Exclusion, Flow};
use crate::report::{Folder, ReportError};
use crate::{Progress, sheet};
use panel::{Gathered, Panel};

const SUMMARY_FILE: &str = "comparison.json";

/// A comparison that cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A reader's sheet cannot be read.
    #[error(transparent)]
    Sheet(#[from] sheet::Error),
    /// A run's results cannot be read, or do not fit the data.
    #[error(transparent)]
    Run(#[from] evaluate::Error),
    /// The reader study beside a sheet cannot be read.
    #[error(transparent)]
    Study(#[from] crate::grading::Error),
    /// The classes make no sense.
    #[error(transparent)]
    Classes(#[from] classes::Error),
    /// The report cannot be written.
    #[error(transparent)]
    Report(#[from] ReportError),
    /// A file does not hold what it should.
    #[error("{}: {problem}", path.display())]
    Content {
        /// The file.
        path: PathBuf,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// Runs and readers have no photograph in common.
    #[error("no photograph has an answer from every run and every reader ({flow}){hint}")]
    NothingInCommon {
        /// What became of the data's rows.
        flow: Flow,
        /// Who answered least.
        hint: String,
    },
}

impl Error {
    fn in_file(path: &Path, problem: impl ToString) -> Self {
        Self::Content { path: path.to_owned(), problem: problem.to_string() }
    }
}

/// Who is compared.
#[derive(Clone, Debug, Default)]
pub struct Sides {
    /// A file of results for each run.
    pub runs: Vec<PathBuf>,
    /// Files of readers' answers.
    pub readers: Vec<PathBuf>,
    /// The classes to choose among; those that readers and runs give if this is empty.
    pub classes: Vec<Class>,
}

/// Compares runs with readers on `dataset`, and writes the report into the folder `out`.
pub fn compare(
    dataset: Dataset,
    sides: &Sides,
    out: &Path,
    progress: &dyn Progress,
) -> Result<Comparison, Error> {
    let comparison = Comparison::new(dataset, sides)?;
    comparison.warnings.iter().for_each(|warning| progress.note(warning));
    page::write(&comparison, Folder::claim(out, SUMMARY_FILE)?)?;
    Ok(comparison)
}

/// Runs and readers, scored alike.
pub struct Comparison {
    /// On the photographs that every run and every reader answered.
    pub main: Analysis,
    /// Without those on which all readers agree against the reference.
    pub undisputed: Analysis,
    /// On every photograph that was shown, each run and reader scored on their own answers.
    pub every_answer: Analysis,
    /// What became of the data's rows.
    pub flow: Flow,
    /// What a reader of the figures should know.
    pub warnings: Vec<String>,
    shown: Panel,
    common: Panel,
    credits: Vec<String>,
}

impl Comparison {
    /// Reads the answers and scores them, and writes nothing.
    pub fn new(dataset: Dataset, sides: &Sides) -> Result<Self, Error> {
        let credits =
            dataset.sources.iter().map(|it| it.credit.clone().unwrap_or(it.name.clone())).collect();
        let Gathered { panel: shown, mut flow, mut warnings } = panel::gather(dataset, sides)?;
        let common = shown.only(|photograph| {
            let is_complete = shown.raters().all(|rater| rater.answers[photograph].is_some());
            flow.keeps((!is_complete).then_some(Exclusion::Unanswered))
        });
        let (answered, asked) = (common.photographs.len(), shown.photographs.len());
        let least =
            shown.raters().min_by_key(|rater| rater.answered()).filter(|_| answered < asked);
        let hint =
            least.map(|it| format!("{:?} answered only {} of {asked}", it.name, it.answered()));
        if answered == 0 {
            let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
            return Err(Error::NothingInCommon { flow, hint });
        }
        warnings.extend(hint.filter(|_| 5 * answered < 4 * asked).map(|hint| {
            format!("Only {answered} photographs have an answer from everyone: {hint}.")
        }));
        warnings.extend(cases::about_the_reference(&shown));
        let undisputed = common.only(|photograph| !cases::is_disputed(&common, photograph));
        Ok(Self {
            main: Analysis::of(&common),
            undisputed: Analysis::of(&undisputed),
            every_answer: Analysis::of(&shown),
            flow,
            warnings,
            shown,
            common,
            credits,
        })
    }
}
