//! `fundus predict`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use fundus::model::{Adjustment, Model};
use fundus::predict::{Error, Grouping, Job, Options, QualityCheck, Summary};
use fundus::results::{Format, NamePattern};
use fundus::train::Shard;
use fundus::{Progress, Silent};

use crate::Outcome;
use crate::compute::Compute;
use crate::terminal::Terminal;

/// The options that choose a model and how it decides.
#[derive(clap::Args)]
pub struct Deciding {
    /// A model's folder, or a run's [default: the built-in model]
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// The findings that refer, joined by commas [default: the model's]
    #[arg(long, value_name = "CLASSES", value_delimiter = ',')]
    refer_on: Option<Vec<String>>,
    /// Set the thresholds to refer this share of normal eyes, such as 0.1 or 10% [default: the model's]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    normal_referred: Option<f64>,
    /// For an exclusive task, how often `possible` should hold the truth [default: 90%]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    coverage: Option<f64>,
    /// Diagnose photographs that are too dark, bright or blurred as well
    #[arg(long)]
    no_quality_check: bool,
}

impl Deciding {
    /// Opens the model, and warns if these options make it miss more.
    pub fn open_model(&self) -> anyhow::Result<Model> {
        let model = Model::open_or_builtin(self.model.as_deref())?;
        if let Some(warning) = model.raised_thresholds(&self.options().adjustment)? {
            Terminal::new().note(&warning);
        }
        Ok(model)
    }

    pub fn options(&self) -> Options {
        Options {
            adjustment: Adjustment {
                refer_on: self.refer_on.clone(),
                normal_referred: self.normal_referred,
                coverage: self.coverage,
            },
            quality: if self.no_quality_check { QualityCheck::Off } else { QualityCheck::On },
        }
    }
}

fn share(text: &str) -> Result<f64, std::num::ParseFloatError> {
    match text.strip_suffix('%') {
        Some(percent) => Ok(percent.parse::<f64>()? / 100.0),
        None => text.parse(),
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Photographs, folders of them, or sheets that name them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write the results to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// table, csv, jsonl or json [default: by the file's ending, or a table]
    #[arg(long)]
    format: Option<Format>,
    /// Draw where each finding comes from, into this folder
    #[arg(long, value_name = "DIR")]
    heatmaps: Option<PathBuf>,
    /// Write a printable HTML page, most urgent first
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Give one result a patient, joined by a sheet, DICOM tags or names like 17_left.jpg
    #[arg(long)]
    by_patient: bool,
    /// How to read other names: a regular expression with the groups `patient` and `eye`
    #[arg(long, value_name = "REGEX", requires = "by_patient")]
    pattern: Option<NamePattern>,
    /// Do only this share of the files; with -o, the command without it finishes the job
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    deciding: Deciding,
    #[command(flatten)]
    compute: Compute,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let Arguments { paths, output, format, heatmaps, report, shard, deciding, .. } = arguments;
    let device = arguments.compute.open()?;
    let model = deciding.open_model()?;
    let grouping = match arguments.by_patient {
        true => Grouping::Patient(arguments.pattern),
        false => Grouping::Photograph,
    };
    // Rows that scroll by on the terminal are their own progress bar, and would tear a real one.
    let rows_show = output.is_none() && !arguments.by_patient && io::stdout().is_terminal();
    let terminal = Terminal::new();
    let progress: &dyn Progress = if rows_show { &Silent } else { &terminal };
    let options = deciding.options();
    let job = Job { paths, options, output, format, grouping, heatmaps, report, shard };
    match job.run(&model, &device, &mut io::stdout(), progress) {
        // One share's files say nothing of the job, which the other shards may yet do.
        Ok(summary) if job.shard.is_some() && summary.unread > 0 => Ok(Outcome::SomeFilesUnread),
        Ok(summary) => outcome(summary),
        Err(Error::Write(error))
            if error.kind() == io::ErrorKind::BrokenPipe && job.report.is_none() =>
        {
            Ok(Outcome::Done)
        }
        Err(error) => Err(error.into()),
    }
}

pub fn outcome(summary: Summary) -> anyhow::Result<Outcome> {
    match summary.unread {
        0 => Ok(Outcome::Done),
        unread if unread < summary.rows => Ok(Outcome::SomeFilesUnread),
        _ => anyhow::bail!("no file could be read"),
    }
}
