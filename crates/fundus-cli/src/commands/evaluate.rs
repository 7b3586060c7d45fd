//! `fundus evaluate`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use fundus::cache::Cache;
use fundus::classes::{Class, NormalRule};
use fundus::dataset::{Dataset, Split};
use fundus::evaluate::{Options, Subject, evaluate, parse_class};
use fundus::predict::{Screener, Summary};
use fundus::results::Status;

use super::predict::{Deciding, outcome};
use crate::Outcome;
use crate::compute::Compute;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// A public set as downloaded, a folder of class folders, a sheet or a layout file
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The folder for metrics.json, predictions.csv and report.html
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// Score this file of results, from any tool, instead of a model
    #[arg(long, value_name = "FILE", conflicts_with = "Deciding")]
    predictions: Option<PathBuf>,
    /// The predictions' classes: labels or NAME=LABEL+LABEL, joined by commas [default: the file's]
    #[arg(long, value_delimiter = ',', value_parser = parse_class, requires = "predictions", conflicts_with = "Deciding")]
    classes: Vec<Class>,
    /// For predictions, whether "no DR" is normal (no-finding) or only what a source calls normal
    #[arg(long, value_name = "RULE", value_parser = normal_rule(), requires = "predictions", conflicts_with = "Deciding")]
    normal: Option<NormalRule>,
    /// Score only the rows that the data put on this side, such as test
    #[arg(long, value_name = "SIDE")]
    split: Option<Split>,
    /// Also give results by these columns of the sheet, such as sex or camera
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    by: Vec<String>,
    /// The seed of the intervals
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    deciding: Deciding,
    #[command(flatten)]
    compute: Compute,
}

fn normal_rule() -> impl TypedValueParser<Value = NormalRule> {
    PossibleValuesParser::new(["stated", "no-finding"])
        .map(|name| if name == "stated" { NormalRule::Stated } else { NormalRule::NoFinding })
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let Arguments { data, out, predictions, classes, normal, split, by, seed, deciding, compute } =
        arguments;
    let device = compute.open()?;
    let dataset = Dataset::read(&data)?;
    let (model, screener, cache);
    let subject = match &predictions {
        Some(path) => Subject::Predictions { path, classes: &classes, normal },
        None => {
            model = deciding.open_model()?;
            screener = Screener::new(&model, &device, &deciding.options())?;
            cache = Cache::open()?;
            Subject::Model { model: &model, screener: &screener, cache: &cache }
        }
    };
    let evaluation =
        evaluate(dataset, &subject, &Options { split, by, seed }, &out, &Terminal::new())?;
    crate::table::print_report(evaluation.cohort.summary(), &evaluation.summary(), &out)?;
    // Another tool's `error` rows are files that it could not read, not ours.
    let unread = if predictions.is_none() { evaluation.cohort.count(Status::Error) } else { 0 };
    outcome(Summary { rows: evaluation.cohort.items.len(), unread, ..Summary::default() })
}
