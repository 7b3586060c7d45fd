//! What a training has left to do, found without doing any of it.

use std::collections::HashMap;
use std::path::Path;
use std::time::Instant;

use fundus_nn::{
    Architecture, Batch, Device, Loss, Network, Normalisation, Picture, Trainer, Training,
};

use super::Error;
use super::folder::RunFolder;
use super::photographs::Photographs;
use super::plan::Plan;
use crate::Silent;
use crate::cache::Cache;
use crate::dataset::{Checked, Split};
use crate::recipe::Recipe;

/// A step goes forward and twice backward, so scoring a photograph costs a third of training on it.
const SCORING: f64 = 1.0 / 3.0;
/// On the CPU, a timed step has at most this many pixels, or two photographs.
const TIMED_PIXELS: usize = 4 * 512 * 512;

/// The work that is left in a run. A member that has a checkpoint counts in full.
#[derive(Clone, Debug)]
pub struct Outlook {
    /// Whether the model is written.
    pub is_finished: bool,
    /// The size of the training set.
    pub training: usize,
    /// The size of the test set.
    pub test: usize,
    /// The members, counted from 0, that are not yet trained.
    pub members: Vec<usize>,
    /// The photographs that each of them scores, during its training and after.
    scored: usize,
}

impl Outlook {
    /// Fails where [`train`](super::train) would refuse the folder or the data.
    pub fn of(
        checked: &Checked,
        out: &Path,
        recipe: &Recipe,
        cache: &Cache,
    ) -> Result<Self, Error> {
        let folder = RunFolder::new(out);
        let plan = match folder.stored(recipe)? {
            Some(stored) => {
                folder.check_data(
                    &stored,
                    Photographs::of(checked, cache, recipe.preparation()).identity(),
                )?;
                stored.plan
            }
            None => Plan::make(recipe, checked.clone(), &Silent)?.0,
        };
        let training = plan.side(Split::Train).count();
        let steps = recipe.epochs * training.div_ceil(recipe.batch);
        let validations = recipe.epochs.checked_div(recipe.log.validate_epochs).unwrap_or(0)
            + steps.checked_div(recipe.log.validate_steps).unwrap_or(0);
        Ok(Self {
            is_finished: folder.is_finished(),
            training,
            test: plan.side(Split::Test).count(),
            members: (0..recipe.members)
                .filter(|&member| !folder.member(member).weights().exists())
                .collect(),
            scored: validations * plan.watched(recipe).count() + plan.held_out().count(),
        })
    }

    /// About how many seconds one member takes.
    pub fn seconds(&self, recipe: &Recipe, member: usize, pace: &mut Pace) -> Result<f64, Error> {
        let areas = (0..recipe.epochs)
            .map(|epoch| (recipe.size_in(member, epoch) as f64 / recipe.size as f64).powi(2));
        let photographs = self.training as f64 * areas.sum::<f64>() + self.scored as f64 * SCORING;
        Ok(photographs * pace.of(*recipe.network.of(member), recipe)?)
    }
}

/// The speed of a device, measured once for each shape of step.
pub struct Pace<'a> {
    device: &'a Device,
    seconds: HashMap<(Architecture, usize, usize), f64>,
}

impl<'a> Pace<'a> {
    /// Nothing is measured yet.
    pub fn new(device: &'a Device) -> Self {
        Self { device, seconds: HashMap::new() }
    }

    /// The seconds that training on one photograph takes at the recipe's full size.
    fn of(&mut self, architecture: Architecture, recipe: &Recipe) -> Result<f64, Error> {
        let most = if self.device.is_card() { usize::MAX } else { TIMED_PIXELS };
        let (size, batch) = (recipe.size, (most / recipe.size.pow(2)).clamp(2, recipe.batch));
        if let Some(&seconds) = self.seconds.get(&(architecture, size, batch)) {
            return Ok(seconds);
        }
        let network = Network { architecture, outputs: 1, normalisation: Normalisation::IMAGENET };
        let loss = Loss::Sigmoid { positive_weights: vec![1.0] };
        let optimiser = recipe.optimiser;
        let training = Training {
            size,
            batch,
            optimiser,
            weight_decay: 0.0,
            loss,
            frozen_stages: 0,
            averaging: None,
        };
        let mut trainer =
            Trainer::new(self.device, &network, &network.random_weights(0), &training)?;
        let pixels: Vec<u8> = (0..=u8::MAX).cycle().take(3 * size * size).collect();
        let (pictures, zeros) = (vec![Picture::plain(&pixels, size); batch], vec![0.0; batch]);
        let mut step = || {
            let began = Instant::now();
            trainer.step(Batch { pictures: &pictures, targets: &zeros, shifts: &zeros }, 0.0)?;
            Ok::<_, Error>(began.elapsed().as_secs_f64() / batch as f64)
        };
        // The first step also pays for fresh memory.
        let seconds = step()?.min(step()?);
        self.seconds.insert((architecture, size, batch), seconds);
        Ok(seconds)
    }
}
