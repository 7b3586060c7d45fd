//! `fundus cache`.

use fundus::cache::{Cache, Usage};

use crate::{Outcome, terminal};

#[derive(clap::Args)]
#[command(after_help = "FUNDUS_CACHE names the folder, and FUNDUS_CACHE_GB its bound.")]
pub struct Arguments {
    /// Remove every entry. Jobs that are running make again what they need
    #[arg(long)]
    clear: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let cache = Cache::open()?;
    if arguments.clear {
        cache.clear()?;
    }
    let Usage { entries, bytes } = cache.usage()?;
    let [size, limit] = [bytes, cache.limit()].map(indicatif::DecimalBytes);
    terminal::print(&format!(
        "{}\n{entries} entries, {size} of {limit}\n",
        cache.folder().display()
    ))?;
    Ok(Outcome::Done)
}
