//! `fundus compare`.

use std::path::PathBuf;

use fundus::classes::Class;
use fundus::compare::{Sides, compare};
use fundus::dataset::Dataset;
use fundus::evaluate::parse_class;

use crate::Outcome;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// A public set as downloaded, a folder of class folders, a sheet or a layout file
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// A file of results for each run of the model, such as evaluate's predictions.csv
    #[arg(long, required = true, num_args = 1.., value_name = "FILE")]
    runs: Vec<PathBuf>,
    /// Readers' answers: sheets of reader,path,answer, Google Forms exports or Drishti-GS's workbook
    #[arg(long, required = true, num_args = 1.., value_name = "FILE")]
    readers: Vec<PathBuf>,
    /// The folder for comparison.json and report.html
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// The classes: labels or NAME=LABEL+LABEL, joined by commas [default: those that are answered]
    #[arg(long, value_delimiter = ',', value_parser = parse_class)]
    classes: Vec<Class>,
}

pub fn run(Arguments { data, runs, readers, out, classes }: Arguments) -> anyhow::Result<Outcome> {
    let sides = Sides { runs, readers, classes };
    let comparison = compare(Dataset::read(&data)?, &sides, &out, &Terminal::new())?;
    crate::table::print_report(&comparison.lead(), &comparison.summary(), &out)?;
    Ok(Outcome::Done)
}
