//! Training an ensemble into a run's folder.
//!
//! A member's weights follow from the recipe, the photographs and its own number alone. That is
//! what lets a run resume exactly, and lets several machines share one.

mod augment;
mod checkpoint;
mod choice;
mod crew;
mod error;
mod finish;
mod folder;
mod log;
mod member;
mod objective;
mod origin;
mod outlook;
mod photographs;
mod plan;
mod report;
mod resident;
mod sampling;
mod scores;
mod scoring;
mod shard;
mod shifts;

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use fundus_nn::Device;

pub use error::Error;
pub use log::{Entry, Period, learning_curves, read_log};
pub use scores::HeldOutScores;
pub use shard::{Shard, ShardError};

use crate::Progress;
use crate::cache::Cache;
use crate::dataset::Dataset;
use crate::recipe::Recipe;
use folder::RunFolder;
use origin::Origins;
pub(crate) use origin::check_weights;
pub(crate) use outlook::{Outlook, Pace};
use photographs::Photographs;
use plan::Plan;
use resident::Resident;

/// Where and how a training runs. Only the kind of device changes its result.
pub struct Options<'a> {
    /// Where the networks run.
    pub device: &'a Device,
    /// Where prepared photographs are kept.
    pub cache: &'a Cache,
    /// Train only this share of the members, and leave the model to a later call without one.
    pub shard: Option<Shard>,
    /// The most work that a kill can lose.
    pub checkpoint_every: Duration,
    /// The members that train at the same time. Unset: one on the CPU, and on a card all that fit.
    pub at_once: Option<NonZeroUsize>,
}

impl<'a> Options<'a> {
    /// The usual `checkpoint_every`, in seconds.
    pub const CHECKPOINT_SECONDS: u64 = 120;

    /// The whole job.
    pub fn new(device: &'a Device, cache: &'a Cache) -> Self {
        let checkpoint_every = Duration::from_secs(Self::CHECKPOINT_SECONDS);
        Self { device, cache, shard: None, checkpoint_every, at_once: None }
    }
}

/// How far a call to [`train`] took the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reached {
    /// The model is written.
    Finished,
    /// The model was there before, and nothing was changed.
    AlreadyFinished,
    /// The shard's members are trained.
    ShardFinished,
}

/// The result of [`train`].
#[derive(Clone, Copy, Debug)]
pub struct Trained {
    /// How far the run is.
    pub reached: Reached,
    /// Whether some files could not be read, and were left out.
    pub has_unreadable: bool,
}

/// What every part of a training works from.
struct Job<'a> {
    recipe: &'a Recipe,
    plan: &'a Plan,
    photographs: &'a Photographs<'a>,
    resident: &'a Resident<'a>,
    folder: &'a RunFolder,
    options: &'a Options<'a>,
    progress: &'a dyn Progress,
}

impl Job<'_> {
    /// Fails if the user has asked to stop.
    fn go_on(&self) -> Result<(), Error> {
        if self.progress.should_stop() { Err(Error::Stopped) } else { Ok(()) }
    }
}

/// Trains `recipe` on `dataset` in the folder `out`, or resumes the same run there.
pub fn train(
    dataset: Dataset,
    out: &Path,
    recipe: &Recipe,
    options: &Options,
    progress: &dyn Progress,
) -> Result<Trained, Error> {
    recipe.check()?;
    let folder = RunFolder::new(out);
    // Whatever can be refused without opening a photograph is refused first.
    folder.stored(recipe)?;
    let share: Vec<usize> = (0..recipe.members)
        .filter(|&member| options.shard.is_none_or(|shard| shard.takes(member)))
        .collect();
    let unstarted = share.iter().copied().filter(|&member| !folder.member(member).has_begun());
    let origins = Origins::fetch(recipe, unstarted, progress)?;

    // Pixels are cached in the same pass only if all of them will be wanted.
    let wants_all = recipe.source_labels.is_empty() && !folder.is_finished();
    let preparation = recipe.preparation();
    let checked = dataset.check(options.cache, wants_all.then_some(&preparation), progress)?;
    let has_unreadable = checked.has_unreadable();
    let photographs = Photographs::of(&checked, options.cache, preparation);
    let plan =
        folder.join(recipe, photographs.identity(), || Plan::make(recipe, checked, progress))?;
    if folder.is_finished() {
        return Ok(Trained { reached: Reached::AlreadyFinished, has_unreadable });
    }

    progress.note(&format!("{} Running on {}.", plan.summary(), options.device));
    let (plan, photographs, folder) = (&plan, &photographs, &folder);
    let resident = &Resident::new(photographs, options.device)?;
    let job = Job { recipe, plan, photographs, resident, folder, options, progress };
    crew::train(&job, &origins, share)?;
    let reached = match options.shard {
        Some(_) => Reached::ShardFinished,
        None => finish::write_model(&job)?,
    };
    Ok(Trained { reached, has_unreadable })
}

#[cfg(test)]
mod tests;
