//! A whole run of `fundus predict`.

use std::io::Write;
use std::path::{Path, PathBuf};

use fundus_nn::Device;

use super::journal::Journals;
use super::output::{refuse_overwriting, refuse_replacing};
use super::page::{Entries, Entry, page};
use super::{Error, Input, Options, Screener, heatmap, in_order, inputs};
use crate::files::Pending;
use crate::model::Model;
use crate::results::{Format, NamePattern, Patients, Row, Status, Writer};
use crate::train::Shard;
use crate::{FileError, Progress};

/// What a row of the output is about.
#[derive(Clone, Debug, Default)]
pub enum Grouping {
    /// A photograph.
    #[default]
    Photograph,
    /// A patient, named by a sheet, by DICOM tags, or else by this pattern or a usual file name.
    Patient(Option<NamePattern>),
}

/// What to diagnose, and what to write.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// Files, folders and sheets.
    pub paths: Vec<PathBuf>,
    /// How to decide.
    pub options: Options,
    /// The file for the results.
    pub output: Option<PathBuf>,
    /// Without it, the output's ending decides, and with no output it is a table.
    pub format: Option<Format>,
    /// What a row is about.
    pub grouping: Grouping,
    /// The folder for heat maps.
    pub heatmaps: Option<PathBuf>,
    /// The file for a printable page.
    pub report: Option<PathBuf>,
    /// This process's share of the files. With an `output`, its results wait beside that file for
    /// the same job without a shard.
    pub shard: Option<Shard>,
}

/// How many results a job gave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// All of them.
    pub rows: usize,
    /// Those that refer.
    pub referred: usize,
    /// Those with the status `error`.
    pub unread: usize,
}

impl Summary {
    pub(crate) fn count(&mut self, row: &Row) {
        self.rows += 1;
        self.referred += usize::from(row.refer == Some(true));
        self.unread += usize::from(row.status == Status::Error);
    }
}

impl Job {
    /// Does the job. Results that have no `output` go to `out`.
    pub fn run(
        &self,
        model: &Model,
        device: &Device,
        out: &mut dyn Write,
        progress: &dyn Progress,
    ) -> Result<Summary, Error> {
        let format = self.format()?;
        let all = inputs(&self.paths)?;
        self.check(model, &all)?;
        let is_own = |(at, _): &(usize, Input)| self.shard.is_none_or(|shard| shard.takes(*at));
        let inputs: Vec<Input> =
            all.into_iter().enumerate().filter(is_own).map(|it| it.1).collect();
        let settings = (env!("CARGO_PKG_VERSION"), model.digest(), &self.options, &self.heatmaps);
        let open = |output: &PathBuf| Journals::open(output, format!("{settings:?}"), self.shard);
        let run = Run {
            job: self,
            classes: model.classes().names(),
            screener: Screener::new(model, device, &self.options)?,
            journals: self.output.as_ref().map(open).transpose()?,
            inputs,
            progress,
        };
        if let Some(folder) = &self.heatmaps {
            std::fs::create_dir_all(folder).map_err(FileError::on("make", folder))?;
        }
        if let (Some(shard), Some(journals)) = (self.shard, &run.journals) {
            let summary = run.each(|_| Ok(()))?;
            progress.note(&format!(
                "Shard {shard} is in {}. The same command without --shard finishes the job.",
                journals.folder().display()
            ));
            return Ok(summary);
        }

        // Both are opened first, so that a wrong name shows before hours of work.
        let mut output = self.output.as_deref().map(Pending::create).transpose()?;
        let mut report = self.report.as_deref().map(Pending::create).transpose()?;
        let out = output.as_mut().map_or(out, |file| file);
        let summary = run.write(model, out, format, report.as_mut())?;
        output.into_iter().chain(report).try_for_each(Pending::finish)?;
        run.journals.map(Journals::remove).transpose()?;
        if let Some(path) = &self.output {
            let (Summary { rows, referred, unread }, path) = (summary, path.display());
            let unread =
                if unread > 0 { format!(", {unread} of them unread") } else { String::new() };
            progress.note(&format!("{path}: {referred} of {rows} photographs to refer{unread}."));
        }
        Ok(summary)
    }

    fn format(&self) -> Result<Format, Error> {
        match (self.format, &self.output) {
            (Some(format), _) => Ok(format),
            (None, None) => Ok(Format::Table),
            (None, Some(path)) if path.extension().is_none() => Ok(Format::Csv),
            (None, Some(path)) => {
                Format::of_path(path).ok_or_else(|| Error::UnknownFormat(path.clone()))
            }
        }
    }

    fn check(&self, model: &Model, inputs: &[Input]) -> Result<(), Error> {
        let needs_all = self.report.is_some() || matches!(self.grouping, Grouping::Patient(_));
        if self.shard.is_some() && self.output.is_none() && needs_all {
            return Err(Error::PartialShard);
        }
        for output in self.output.iter().chain(&self.report) {
            let named = self.paths.iter().chain(inputs.iter().map(|input| &input.path));
            refuse_overwriting(output, model, named.map(PathBuf::as_path))?;
            refuse_replacing(output)?;
        }
        let whole = |path: &Path| std::path::absolute(path).ok();
        match (&self.output, &self.report) {
            (Some(output), Some(report)) if whole(output) == whole(report) => {
                Err(Error::Overwrite { path: report.clone(), what: "the file for the results" })
            }
            _ => Ok(()),
        }
    }
}

/// A job under way.
struct Run<'a> {
    job: &'a Job,
    classes: Vec<String>,
    screener: Screener,
    inputs: Vec<Input>,
    journals: Option<Journals>,
    progress: &'a dyn Progress,
}

impl Run<'_> {
    fn write(
        &self,
        model: &Model,
        out: &mut dyn Write,
        format: Format,
        report: Option<&mut Pending>,
    ) -> Result<Summary, Error> {
        let (mut patients, writer) = match &self.job.grouping {
            Grouping::Photograph => {
                let names = self.inputs.iter().map(|it| it.path.to_string_lossy().chars().count());
                let writer = Writer::new(out, format, &model.columns()).map_err(Error::Write)?;
                (None, writer.with_name_width(names.max().unwrap_or(0)))
            }
            Grouping::Patient(pattern) => (
                Some(Patients::new(pattern.clone())),
                Writer::for_patients(out, format, &model.columns()).map_err(Error::Write)?,
            ),
        };
        let point = self.screener.judge().operating_point();
        let (mut writer, mut entries) =
            (writer.with_referrals(&point.refer_on), Entries::default());
        let summary = self.each(|entry| {
            match &mut patients {
                Some(patients) => patients.add(entry.row.clone()),
                None => writer.write(&entry.row).map_err(Error::Write)?,
            }
            if report.is_some() {
                entries.push(entry);
            }
            Ok(())
        })?;
        let patients = patients.map(Patients::finish);
        for patient in patients.iter().flatten() {
            writer = writer.with_name_width(patient.name().chars().count());
        }
        let mut each = patients.iter().flatten();
        each.try_for_each(|patient| writer.write_patient(patient)).map_err(Error::Write)?;
        writer.finish().map_err(Error::Write)?;
        if let Some(file) = report {
            let page = page(model, point, &entries, patients.as_deref())?;
            file.write_all(page.as_bytes()).map_err(Error::Write)?;
        }
        Ok(summary)
    }

    /// Diagnoses every input, and gives `take` the results in order.
    fn each(&self, mut take: impl FnMut(Entry) -> Result<(), Error>) -> Result<Summary, Error> {
        self.progress.begin("Diagnosing", self.inputs.len() as u64);
        let mut summary = Summary::default();
        let work = |input| {
            let key = self.journals.as_ref().and_then(|journals| journals.key(input));
            match key.as_ref().and_then(|key| self.recall(key)) {
                Some(entries) => Ok((None, entries)),
                None => self.diagnose(input).map(|entries| (key, entries)),
            }
        };
        in_order(&self.inputs, work, |done| {
            let (new_key, entries) = done?;
            let rows: Vec<&Row> = entries.iter().map(|entry| &entry.row).collect();
            // A file that could not be read is tried again: the fault may have been the disk's.
            if let Some((journals, key)) = self.journals.as_ref().zip(new_key)
                && rows.iter().all(|row| row.status != Status::Error)
            {
                journals.append(&key, &rows)?;
            }
            rows.into_iter().for_each(|row| summary.count(row));
            self.progress.advance(1);
            entries.into_iter().try_for_each(&mut take)
        })?;
        Ok(summary)
    }

    fn makes_report(&self) -> bool {
        self.job.report.is_some() && self.job.shard.is_none()
    }

    /// A shard's results for a file, unless the report must look at the photograph again.
    fn recall(&self, key: &str) -> Option<Vec<Entry>> {
        let rows = self.journals.as_ref()?.find(key)?;
        if self.makes_report() && rows.iter().any(Entry::needs_pictures) {
            return None;
        }
        Some(rows.into_iter().map(|row| Entry { row, pictures: Vec::new() }).collect())
    }

    fn diagnose(&self, input: &Input) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        for diagnosis in self.screener.input(input) {
            let wanted = match self.job.heatmaps {
                Some(_) => usize::MAX,
                None => usize::from(self.makes_report()),
            };
            let heatmaps: Vec<_> = diagnosis.heatmaps().take(wanted).collect();
            if let Some(folder) = &self.job.heatmaps {
                heatmap::save(&heatmaps, &self.classes, &input.path, diagnosis.row.frame, folder)?;
            }
            let pictures = match self.makes_report() {
                true => Entry::pictures(&diagnosis, heatmaps.first())?,
                false => Vec::new(),
            };
            entries.push(Entry { row: diagnosis.row, pictures });
        }
        Ok(entries)
    }
}
