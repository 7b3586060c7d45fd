//! `fundus train`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use fundus::Progress;
use fundus::cache::Cache;
use fundus::dataset::Dataset;
use fundus::nn::Device;
use fundus::recipe::Recipe;
use fundus::train::{Options, Reached, Shard, train};

use crate::Outcome;
use crate::compute::Compute;
use crate::terminal::{Terminal, print};

#[derive(clap::Args)]
pub struct Arguments {
    /// Public sets as downloaded, folders of class folders, or sheets
    #[arg(required_unless_present = "print_recipe")]
    data: Vec<PathBuf>,
    /// The run's folder: a new one, or that of the same run to resume
    #[arg(long, short, value_name = "DIR", required_unless_present = "print_recipe")]
    out: Option<PathBuf>,
    /// screening, quick, inception-ensemble, resnet-single, or a TOML file
    #[arg(long, value_name = "NAME|FILE", default_value = Recipe::built_in_names()[0])]
    recipe: String,
    /// Change one of the recipe's keys, as in epochs=10 or augmentation.rotation=15
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,
    /// Print the recipe with every key, and train nothing
    #[arg(long)]
    print_recipe: bool,
    #[command(flatten)]
    running: Running,
}

/// How a training runs, in `train` and in `study`.
#[derive(clap::Args)]
pub struct Running {
    /// Train only share I of N of the networks; the command without it finishes the job
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// The longest time between two checkpoints
    #[arg(long, value_name = "SECONDS", default_value_t = Options::CHECKPOINT_SECONDS)]
    checkpoint_every: u64,
    /// Members to train at the same time [default: one on the CPU, all that fit on a card]
    #[arg(long, value_name = "N")]
    at_once: Option<NonZeroUsize>,
    #[command(flatten)]
    pub compute: Compute,
}

impl Running {
    pub fn options<'a>(&self, device: &'a Device, cache: &'a Cache) -> Options<'a> {
        let checkpoint_every = Duration::from_secs(self.checkpoint_every);
        Options { device, cache, shard: self.shard, checkpoint_every, at_once: self.at_once }
    }
}

pub const SHARD_DONE: &str =
    "This shard is done. The same command without --shard finishes the job.";

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let recipe = Recipe::load(&arguments.recipe, &arguments.settings)?;
    let Some(out) = arguments.out.filter(|_| !arguments.print_recipe) else {
        print(&recipe.to_toml())?;
        return Ok(Outcome::Done);
    };
    let (device, cache) = (arguments.running.compute.open()?, Cache::open()?);
    let options = arguments.running.options(&device, &cache);
    let dataset = Dataset::read(&arguments.data)?;
    let terminal = Terminal::with_graceful_stop()?;
    let trained = train(dataset, &out, &recipe, &options, &terminal)?;
    let [model, report] = ["model", "report.html"].map(|name| out.join(name).display().to_string());
    terminal.note(&match trained.reached {
        Reached::Finished => format!("The model is in {model}, and the report in {report}."),
        Reached::AlreadyFinished => {
            format!("This run is already finished. The model is in {model}.")
        }
        Reached::ShardFinished => SHARD_DONE.into(),
    });
    Ok(if trained.has_unreadable { Outcome::SomeFilesUnread } else { Outcome::Done })
}
