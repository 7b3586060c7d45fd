//! `fundus data`.

use std::path::PathBuf;

use anyhow::ensure;
use fundus::cache::Cache;
use fundus::dataset::{Dataset, SplitPlan, Summary, check_manifest_output};
use fundus::write_atomically;

use crate::Outcome;
use crate::compute::Threads;
use crate::terminal::{self, Terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// A public set as downloaded, a folder of class folders, a sheet or a layout file
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Write the usable photographs, with their split, as a manifest
    #[arg(short, long, value_name = "FILE.csv")]
    output: Option<PathBuf>,
    /// Write a page with every problem and thumbnails
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// The seed of the split
    #[arg(long, default_value_t = SplitPlan::default().seed)]
    seed: u64,
    /// The share of patients for validation
    #[arg(long, value_name = "SHARE", default_value_t = SplitPlan::default().validation)]
    validation: f64,
    /// The share of patients for the test
    #[arg(long, value_name = "SHARE", default_value_t = SplitPlan::default().test)]
    test: f64,
    /// Draw a balanced test set of N photographs a class, each of another patient
    #[arg(long, value_name = "N", conflicts_with = "test")]
    test_per_class: Option<usize>,
    #[command(flatten)]
    threads: Threads,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let Arguments { data, output, report, seed, validation, test, test_per_class, threads } =
        arguments;
    threads.apply()?;
    let set = Dataset::read(&data)?;
    for (path, ending) in [(&output, "csv"), (&report, "html")] {
        let Some(path) = path else { continue };
        set.refuse_overwriting(path)?;
        ensure!(
            path.extension().is_some_and(|found| found.eq_ignore_ascii_case(ending)),
            "{} should end in .{ending}: -o writes a manifest, and --report a page",
            path.display()
        );
    }
    output.as_deref().map(check_manifest_output).transpose()?;
    let plan = SplitPlan { seed, validation, test, test_per_class };
    let summary = Summary::of(set, &plan, &Cache::open()?, &Terminal::new())?;
    let tables = summary.tables().map(|table| crate::table::text(&table)).join("\n");
    terminal::print(&(tables + &summary.problems()))?;
    if let Some(path) = report {
        write_atomically(&path, summary.page()?.as_bytes())?;
    }
    if let Some(refusal) = summary.refusal {
        return Err(refusal.into());
    }
    if let Some(path) = output {
        write_atomically(&path, summary.checked.manifest().as_bytes())?;
    }
    Ok(if summary.checked.has_unreadable() { Outcome::SomeFilesUnread } else { Outcome::Done })
}
