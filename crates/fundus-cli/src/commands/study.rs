//! `fundus study`.

use std::path::PathBuf;

use fundus::Progress;
use fundus::cache::Cache;
use fundus::dataset::Dataset;
use fundus::recipe::Recipe;
use fundus::study::{Changes, Prepared, Study};

use super::train::{Running, SHARD_DONE};
use crate::terminal::{Terminal, print};
use crate::{Outcome, table};

#[derive(clap::Args)]
pub struct Arguments {
    /// inception-ensemble, seven-diseases, or a TOML file
    #[arg(value_name = "NAME|FILE")]
    study: String,
    /// Public sets as downloaded, folders of class folders, or sheets
    #[arg(required_unless_present = "print_study")]
    data: Vec<PathBuf>,
    /// The study's folder: a new one, or that of the same study to resume
    #[arg(long, short, value_name = "DIR", required_unless_present = "print_study")]
    out: Option<PathBuf>,
    /// Run the same tasks with another recipe
    #[arg(long, value_name = "NAME|FILE")]
    recipe: Option<String>,
    /// Change a recipe key in every run, except where it is swept
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,
    /// Repeat every experiment so many times
    #[arg(long, value_name = "N")]
    repeats: Option<usize>,
    /// Run only these experiments, and the runs that they start from
    #[arg(long, value_name = "EXPERIMENTS", value_delimiter = ',')]
    only: Vec<String>,
    /// Readers' answers on the test photographs, to compare the runs with
    #[arg(long, value_name = "FILE", num_args = 1..)]
    readers: Vec<PathBuf>,
    /// Say what the study will cost, and train nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the study's TOML, and do nothing else
    #[arg(long)]
    print_study: bool,
    #[command(flatten)]
    running: Running,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let Arguments {
        study,
        data,
        out,
        recipe,
        settings,
        repeats,
        only,
        readers,
        dry_run,
        print_study,
        running,
    } = arguments;
    let Some(out) = out.filter(|_| !print_study) else {
        print(&Study::text(&study)?)?;
        return Ok(Outcome::Done);
    };
    let study = Study::load(&study)?;
    let recipe = recipe.map(|name| Recipe::load(&name, &[])).transpose()?;
    let changes = Changes { recipe, settings, repeats, only, readers };
    let (device, cache) = (running.compute.open()?, Cache::open()?);
    let options = running.options(&device, &cache);
    let dataset = Dataset::read(&data)?;
    let terminal = Terminal::with_graceful_stop()?;

    let prepared = Prepared::new(&study, &changes, dataset, &out, &options, &terminal)?;
    let outcome = if prepared.has_unreadable() { Outcome::SomeFilesUnread } else { Outcome::Done };
    let cost = table::text(&prepared.cost()?);
    if dry_run {
        print(&cost)?;
        return Ok(outcome);
    }
    cost.lines().for_each(|line| terminal.note(line));
    let tables = prepared.run()?;
    match options.shard {
        Some(_) => terminal.note(SHARD_DONE),
        None => table::print_report(study.title(), &tables, &out)?,
    }
    Ok(outcome)
}
