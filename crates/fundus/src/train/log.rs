//! `log.jsonl`: one for each member, and the run's, which is theirs end to end.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::folder::{RunFolder, damaged, json_line, or_absent};
use super::{Error, HeldOutScores, Job};
use crate::report::{Axis, Figure, Series};
use crate::{FileError, write_atomically};

/// What a line's training loss and F1 are taken over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    /// The steps since the last such line.
    Steps,
    /// The epoch that has just ended.
    Epoch,
}

/// A line of the log. It has no time in it, so that equal runs have equal logs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Counted from 1.
    pub member: usize,
    /// Counted from 1.
    pub epoch: usize,
    /// The steps that the member has taken.
    pub step: usize,
    /// What `loss` and `f1` are taken over.
    pub period: Period,
    /// The side of the photographs in this epoch.
    pub size: usize,
    /// Of the last step.
    pub learning_rate: f32,
    /// The mean training loss.
    pub loss: f64,
    /// The mean over the classes, on the training batches.
    pub f1: Option<f64>,
    /// Where the recipe asks for them.
    #[serde(flatten)]
    pub validation: Option<HeldOutScores>,
}

pub(super) fn append(job: &Job, member: usize, entry: &Entry) -> Result<(), FileError> {
    let _lock = job.folder.lock()?;
    [job.folder.member(member).log(), job.folder.log()].iter().try_for_each(|path| {
        let file = File::options().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(&json_line(entry)))
            .map_err(FileError::on("write", path))
    })
}

/// Makes `entries` a member's whole log. That drops what a killed process wrote after its last
/// checkpoint.
pub(super) fn replace(job: &Job, member: usize, entries: &[Entry]) -> Result<(), FileError> {
    let _lock = job.folder.lock()?;
    let lines: Vec<u8> = entries.iter().flat_map(json_line).collect();
    write_atomically(&job.folder.member(member).log(), &lines)?;
    gather(job)
}

/// Writes the run's log from the members'. The caller holds the run's lock.
pub(super) fn gather(job: &Job) -> Result<(), FileError> {
    let mut lines = Vec::new();
    for member in 0..job.recipe.members {
        let path = job.folder.member(member).log();
        lines.extend(or_absent(fs::read(&path)).map_err(FileError::on("read", &path))?);
    }
    if fs::read(job.folder.log()).is_ok_and(|present| present == lines) {
        // Replacing the file would cut off `tail -f`.
        return Ok(());
    }
    write_atomically(&job.folder.log(), &lines)
}

/// The log of the run in `folder`. It is empty if there is none, as in a model's own folder.
pub fn read_log(folder: &Path) -> Result<Vec<Entry>, Error> {
    let path = RunFolder::new(folder).log();
    let text = or_absent(fs::read_to_string(&path)).map_err(FileError::on("read", &path))?;
    text.lines().map(serde_json::from_str).collect::<Result<_, _>>().map_err(damaged(&path))
}

/// A figure for each measure that the log has, with a line for each member.
pub fn learning_curves(log: &[Entry]) -> Result<Vec<Figure>, Error> {
    type Measure = fn(&Entry) -> Option<f64>;
    let side = log.iter().find_map(|entry| Some(entry.validation.as_ref()?.held_out.to_string()));
    let side = side.unwrap_or_default();
    let measures: [(&str, &str, Measure); 5] = [
        ("training", "Loss", |entry| (entry.period == Period::Steps).then_some(entry.loss)),
        ("training", "F1", |entry| entry.f1.filter(|_| entry.period == Period::Steps)),
        (&side, "Loss", |entry| Some(entry.validation.as_ref()?.loss)),
        (&side, "F1", |entry| entry.validation.as_ref()?.f1),
        (&side, "AUROC", |entry| entry.validation.as_ref()?.auroc),
    ];
    let mut figures = Vec::new();
    for (side, name, measure) in measures {
        let mut members = BTreeMap::<usize, Vec<_>>::new();
        for entry in log {
            if let Some(value) = measure(entry) {
                members.entry(entry.member).or_default().push((entry.step as f64, value));
            }
        }
        let series: Vec<_> = (members.into_iter())
            .map(|(member, points)| Series { name: format!("Member {member}"), points })
            .collect();
        if !series.is_empty() {
            let file = format!("{side}-{}", name.to_lowercase());
            let caption = format!("{name} on the {side} photographs");
            figures.push(Figure::lines(
                &file,
                &caption,
                Axis::fitted("Step"),
                Axis::fitted(name),
                &series,
            )?);
        }
    }
    Ok(figures)
}
