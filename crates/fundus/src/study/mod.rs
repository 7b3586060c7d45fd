//! Running whole experiments: repeats, sweeps, and one run starting from another.
//!
//! A study keeps no state of its own. Each run is a folder that [`train`] resumes, with its
//! evaluation inside, and the report is made afresh from those.

mod description;
mod design;
mod page;
mod readers;
mod result;
mod survey;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use description::Study;

use crate::dataset::{self, Dataset};
use crate::evaluate::{self, Subject};
use crate::model::{self, Model};
use crate::predict::{self, QualityCheck, Screener};
use crate::recipe::Recipe;
use crate::report::{Folder, ReportError, Table};
use crate::train::{self, Options, Outlook};
use crate::{FileError, Progress};
use design::{Design, Run, Setting, SplitBy, Variant};

const SUMMARY: &str = "study.json";

/// Why a study did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The name is neither a built-in study nor a file.
    #[error("`{0}` is neither a file nor a built-in study ({names})", names = Study::built_in_names().join(", "))]
    Unknown(String),
    /// The description is wrong.
    #[error("{study}: {problem}")]
    Invalid {
        /// Its name or file.
        study: String,
        /// What is wrong.
        problem: String,
    },
    /// Not one run can be made, or could be finished.
    #[error("no run of the study can be made. The first: {0}")]
    NothingToRun(String),
    /// A run's `metrics.json` makes no sense.
    #[error("{} is damaged ({problem}); delete its folder and run the command again", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The data cannot be checked.
    #[error(transparent)]
    Dataset(#[from] dataset::Error),
    /// A training failed or was stopped.
    #[error(transparent)]
    Train(#[from] train::Error),
    /// A model cannot be opened.
    #[error(transparent)]
    Model(#[from] model::Error),
    /// A model cannot be run.
    #[error(transparent)]
    Predict(#[from] predict::Error),
    /// An evaluation failed.
    #[error(transparent)]
    Evaluate(#[from] evaluate::Error),
    /// The runs cannot be compared with the readers.
    #[error("the study's report is written, but not the comparison with the readers: {0}")]
    Compare(Box<crate::compare::Error>),
    /// The report cannot be written.
    #[error(transparent)]
    Report(#[from] ReportError),
    /// A file cannot be read or written.
    #[error(transparent)]
    File(#[from] FileError),
}

/// What the user changes in a study as it is written.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// Takes the place of every experiment's recipe.
    pub recipe: Option<Recipe>,
    /// `KEY=VALUE` for every run, except where the key is swept.
    pub settings: Vec<String>,
    /// Takes the place of every experiment's repeats.
    pub repeats: Option<usize>,
    /// If not empty, only these experiments are run, with the runs that they start from.
    pub only: Vec<String>,
    /// Files of readers' answers. Each variant's runs are compared with them.
    pub readers: Vec<PathBuf>,
}

/// Where a run stands.
#[derive(Clone, Debug)]
enum Standing {
    /// It can be made, or is made.
    Possible(Outlook),
    /// It is not asked for, and is not there.
    Passed,
    /// It cannot be made, for this reason.
    Impossible(String),
}

/// A study that has been checked against its data and its folder, and has written nothing yet.
pub struct Prepared<'a> {
    study: &'a Study,
    readers: &'a [PathBuf],
    out: PathBuf,
    design: Design,
    datasets: HashMap<SplitBy, Dataset>,
    standings: Vec<Standing>,
    has_unreadable: bool,
    options: &'a Options<'a>,
    progress: &'a dyn Progress,
}

impl<'a> Prepared<'a> {
    /// Spells the study out, checks the photographs and fetches the starting weights.
    pub fn new(
        study: &'a Study,
        changes: &'a Changes,
        dataset: Dataset,
        out: &Path,
        options: &'a Options<'a>,
        progress: &'a dyn Progress,
    ) -> Result<Self, Error> {
        for path in &changes.readers {
            std::fs::File::open(path).map_err(FileError::on("read", path))?;
        }
        let out = std::path::absolute(out).map_err(FileError::on("find", out))?;
        let design = Design::of(&Setting { study, changes, dataset: &dataset, out: out.clone() })?;
        let mut by_photograph = dataset.clone();
        for (position, record) in by_photograph.records.iter_mut().enumerate() {
            record.patient = Some(format!("photograph {position}"));
        }
        let datasets =
            HashMap::from([(SplitBy::Patient, dataset), (SplitBy::Photograph, by_photograph)]);
        let mut prepared = Self {
            study,
            readers: &changes.readers,
            out,
            design,
            datasets,
            standings: Vec::new(),
            has_unreadable: false,
            options,
            progress,
        };
        prepared.survey(&changes.only)?;
        Ok(prepared)
    }

    /// Whether some files could not be read, and are left out.
    pub fn has_unreadable(&self) -> bool {
        self.has_unreadable
    }

    /// Trains and scores what is left, writes the report, and returns its tables. A shard only
    /// trains, and returns none.
    pub fn run(mut self) -> Result<Vec<Table>, Error> {
        let folder = Folder::claim(&self.out, SUMMARY)?;
        for (position, options) in self.shares() {
            let run = &self.design.runs[position];
            if let Some(reason) = self.blocked(run) {
                self.standings[position] = Standing::Impossible(reason);
                continue;
            }
            match self.complete(run, &self.standings[position], &options) {
                // In a sweep of learning rates, that one diverges is a result.
                Err(Error::Train(error @ train::Error::NotFinite { .. })) => {
                    self.progress.note(&format!("{}: {error}", run.name));
                    self.standings[position] = Standing::Impossible(error.to_string());
                }
                other => other?,
            }
        }
        if self.options.shard.is_some() {
            return Ok(Vec::new());
        }
        self.check_any_possible()?;
        let (compared, failure) = self.compare();
        let tables = page::write(&self, &compared, folder)?;
        failure.map_or(Ok(tables), |error| Err(Error::Compare(error.into())))
    }

    /// The possible runs that this process has a part in, each with the options that give it.
    ///
    /// Shards divide the members of all runs that start from no other. Every such run counts,
    /// possible or not, so that the shards agree whatever each can download.
    fn shares(&self) -> Vec<(usize, Options<'a>)> {
        let mut before = 0;
        let mut shares = Vec::new();
        for (position, run) in self.design.runs.iter().enumerate() {
            let shard = self.options.shard.map(|shard| shard.after(before));
            let members = if run.from.is_none() { run.recipe.members } else { 0 };
            before += members;
            let has_part = shard.is_none_or(|shard| (0..members).any(|member| shard.takes(member)));
            if has_part && matches!(self.standings[position], Standing::Possible(_)) {
                shares.push((position, Options { shard, ..*self.options }));
            }
        }
        shares
    }

    fn complete(&self, run: &Run, standing: &Standing, options: &Options) -> Result<(), Error> {
        let (folder, evaluation) = (self.out.join(&run.name), self.out.join(self.evaluation(run)));
        let dataset = || self.datasets[&run.split_by].clone();
        if !matches!(standing, Standing::Possible(Outlook { is_finished: true, .. })) {
            self.progress.note(&format!("Training {}.", run.name));
            train::train(dataset(), &folder, &run.recipe, options, self.progress)?;
        }
        // An evaluation's page is the last file that it writes.
        let time = |path: PathBuf| path.metadata().and_then(|file| file.modified()).ok();
        if options.shard.is_some()
            || time(evaluation.join("report.html")) >= time(folder.join("model/model.json"))
        {
            return Ok(());
        }
        let model = Model::open(&folder)?;
        let quality = if self.study.quality_check { QualityCheck::On } else { QualityCheck::Off };
        let screener = Screener::new(
            &model,
            options.device,
            &predict::Options { quality, ..Default::default() },
        )?;
        let subject = Subject::Model { model: &model, screener: &screener, cache: options.cache };
        evaluate::evaluate(
            dataset(),
            &subject,
            &evaluate::Options::default(),
            &evaluation,
            self.progress,
        )?;
        Ok(())
    }

    /// Those of a variant's runs that can be made.
    fn possible(&self, variant: &Variant) -> Vec<usize> {
        let runs = variant.runs.iter().copied();
        runs.filter(|&run| matches!(self.standings[run], Standing::Possible(_))).collect()
    }

    /// The folder of a run's evaluation, within the study's.
    fn evaluation(&self, run: &Run) -> String {
        let name = if self.study.quality_check { "evaluation-of-gradable" } else { "evaluation" };
        format!("{}/{name}", run.name)
    }
}

#[cfg(test)]
mod tests;
