//! The photographs to score, and an account of the rest.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::{Error, Subject, predictions, unseen};
use crate::Progress;
use crate::classes::{Classes, Misfit, Reference};
use crate::dataset::{Dataset, Record, Source, Split};
use crate::report::{Figure, Table};
use crate::results::{Row, Status};

/// Why a row of the data is not scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Exclusion {
    /// Its file was not found.
    NoPhotograph,
    /// The model has seen it, or another photograph of its patient.
    Seen,
    /// It is not on the side of the split that is scored.
    OtherSplit,
    /// Its source says nothing of it.
    Unlabelled,
    /// A duplicate has other labels.
    Conflict,
    /// An earlier row names the same file.
    Repeated,
    /// The predictions do not name it.
    NoPrediction,
    /// No reader was asked about it.
    NoReader,
    /// It is not known to have, or to lack, any class.
    NoClass,
    /// It has several classes of an exclusive task.
    SeveralClasses,
    /// A reader or a run gave no answer.
    Unanswered,
}

impl From<Misfit> for Exclusion {
    fn from(misfit: Misfit) -> Self {
        match misfit {
            Misfit::None => Self::NoClass,
            Misfit::Several => Self::SeveralClasses,
        }
    }
}

impl fmt::Display for Exclusion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoPhotograph => "no photograph was found",
            Self::Seen => "the model has seen it, or its patient",
            Self::OtherSplit => "outside the split that is scored",
            Self::Unlabelled => "no label",
            Self::Conflict => "a duplicate has other labels",
            Self::Repeated => "a repeated row",
            Self::NoPrediction => "no prediction",
            Self::NoReader => "shown to no reader",
            Self::NoClass => "fits none of the classes",
            Self::SeveralClasses => "fits several classes",
            Self::Unanswered => "a reader or a run gave no answer",
        })
    }
}

/// What became of the data's rows.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Flow {
    /// How many there are.
    pub rows: usize,
    /// How many were left out, by reason.
    pub left_out: BTreeMap<Exclusion, usize>,
}

impl Flow {
    pub(crate) fn of(dataset: &Dataset) -> Self {
        Self { rows: dataset.records.len() + dataset.missing.len(), left_out: BTreeMap::new() }
    }

    /// Whether a row stays. One that does not is counted.
    pub(crate) fn keeps(&mut self, exclusion: Option<Exclusion>) -> bool {
        exclusion.inspect(|&reason| *self.left_out.entry(reason).or_default() += 1).is_none()
    }

    /// The rows, those left out, and then the `later` steps.
    pub(crate) fn table(&self, later: &[(&str, usize)]) -> Table {
        let mut table = Table::new("flow", "From the data to the figures", ["Step", "Count"]);
        table.push(["Rows in the data".into(), self.rows.into()]);
        for (reason, &count) in &self.left_out {
            table.push([format!("Left out: {reason}").into(), count.into()]);
        }
        table.with_rows(later.iter().map(|&(step, count)| [step.into(), count.into()]))
    }
}

impl fmt::Display for Flow {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "rows: {}", self.rows)?;
        self.left_out
            .iter()
            .try_for_each(|(reason, count)| write!(formatter, "; {reason}: {count}"))
    }
}

/// One photograph, or DICOM frame, with its reference and its result.
#[derive(Clone, Debug)]
pub struct Item {
    /// What its source says.
    pub record: Record,
    /// Shared by one patient's photographs.
    pub patient: usize,
    /// What the model or tool says.
    pub row: Row,
}

/// The photographs that an evaluation scores.
pub struct Cohort {
    /// What is told apart.
    pub classes: Classes,
    /// Each fits the classes. Ungradable and unreadable ones are among them.
    pub items: Vec<Item>,
    /// What was left out.
    pub flow: Flow,
    /// The sets that the photographs come from.
    pub sources: Vec<Source>,
    /// What the rows that were left out say, each with its patient.
    pub(super) left_out: Vec<(usize, Reference)>,
    pub(super) provenance: Provenance,
}

/// Where the results come from, for the report.
#[derive(Default)]
pub(super) struct Provenance {
    /// What was scored, and on which photographs, as a sentence.
    pub summary: String,
    pub facts: Vec<(&'static str, String)>,
    pub warnings: Vec<String>,
    /// As TOML.
    pub recipe: Option<String>,
    pub learning_curves: Vec<Figure>,
}

impl Cohort {
    /// Chooses the photographs and gets a result for each. With `split`, only that side's.
    pub fn gather(
        dataset: Dataset,
        subject: &Subject,
        split: Option<Split>,
        progress: &dyn Progress,
    ) -> Result<Self, Error> {
        let mut cohort = match *subject {
            Subject::Model { model, screener, cache } => {
                unseen::gather(dataset, model, screener, cache, split, progress)?
            }
            Subject::Predictions { path, classes, normal } => {
                predictions::gather(dataset, path, classes, normal, split)?
            }
        };
        if cohort.items.is_empty() {
            return Err(Error::NothingLeft(cohort.flow));
        }
        cohort
            .sources
            .retain(|source| cohort.items.iter().any(|it| it.record.source == source.name));
        cohort.provenance.warnings.iter().for_each(|warning| progress.note(warning));
        Ok(cohort)
    }

    /// What was scored, and on which photographs, as a sentence.
    pub fn summary(&self) -> &str {
        &self.provenance.summary
    }

    /// How many results have this status.
    pub fn count(&self, status: Status) -> usize {
        self.items.iter().filter(|item| item.row.status == status).count()
    }
}

/// Leaves out a record that is not on the side asked for.
pub(super) fn off_side(record: &Record, split: Option<Split>) -> Option<Exclusion> {
    (split.is_some() && record.split != split).then_some(Exclusion::OtherSplit)
}
