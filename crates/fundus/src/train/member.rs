//! The training of one member.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fundus_image::Prepared;
use fundus_nn::{Batch, Network, Normalisation, Picture, Storage, Trainer, Training, Weights};
use rand::RngExt;
use rayon::prelude::*;

use super::checkpoint::{self, Position};
use super::folder::{read_json, remove, write_json};
use super::origin::{Heritage, Origins};
use super::plan::Example;
use super::sampling::{Purpose, Sampler, generator};
use super::scores::Tally;
use super::shifts::Shifts;
use super::{Entry, Error, HeldOutScores, Job, Period, augment, finish, log, objective, scoring};
use crate::dataset::Split;
use crate::model::Member;
use crate::write_atomically;

/// An epoch's end is saved only if that takes under one part in this many of the time.
const SAVING_SHARE: u32 = 20;

/// Takes a member from wherever it is to its weights and logits. The caller holds its lock.
pub(super) fn complete(job: &Job, member: usize, origins: &Origins) -> Result<(), Error> {
    let folder = job.folder.member(member);
    if !folder.weights().exists() {
        remove(&folder.logits(job))?;
        let weights = Learner::train(job, member, origins)?;
        write_atomically(&folder.weights(), &weights.to_safetensors(Storage::F32))?;
    }
    remove(&folder.checkpoint())?;
    finish::store_logits(job, member)
}

pub(super) fn network(job: &Job, member: usize, normalisation: Normalisation) -> Network {
    Network {
        architecture: *job.recipe.network.of(member),
        outputs: job.plan.classes.len(),
        normalisation,
    }
}

fn training(Job { recipe, plan, .. }: &Job, size: usize, batch: usize) -> Training {
    Training {
        size,
        batch,
        optimiser: recipe.optimiser,
        weight_decay: recipe.weight_decay as f32,
        loss: objective::loss(recipe.balance, plan),
        frozen_stages: recipe.frozen_stages,
        averaging: (recipe.averaging > 0.0).then_some(recipe.averaging as f32),
    }
}

/// How many members like this one the device can train at once.
pub(super) fn room(job: &Job, member: usize) -> Result<usize, Error> {
    let network = network(job, member, Normalisation::IMAGENET);
    Ok(job.options.device.room_for(&network, &training(job, job.recipe.size, job.recipe.batch))?)
}

struct Learner<'a> {
    job: &'a Job<'a>,
    member: usize,
    network: Network,
    sampler: Sampler<'a>,
    shifts: Shifts<'a>,
    position: Position,
    saved_at: Instant,
    saving_took: Duration,
}

impl<'a> Learner<'a> {
    fn train(job: &'a Job<'a>, member: usize, origins: &Origins) -> Result<Weights, Error> {
        let Job { recipe, plan, options, .. } = job;
        let folder = job.folder.member(member);
        let learner = |heritage: &Heritage, position| Self {
            job,
            member,
            network: network(job, member, heritage.normalisation),
            sampler: Sampler::new(recipe, member, plan.side(Split::Train).collect()),
            shifts: Shifts::new(recipe, plan),
            position,
            saved_at: Instant::now(),
            saving_took: Duration::ZERO,
        };
        let (learner, trainer) = if folder.checkpoint().exists() {
            let (position, state) = checkpoint::load(&folder.checkpoint())?;
            job.progress.note(&format!(
                "Resuming member {} after step {}.",
                member + 1,
                position.step
            ));
            let learner = learner(&read_json(&folder.heritage())?, position);
            let training = learner.training(learner.epoch());
            let trainer = Trainer::new(options.device, &learner.network, &state, &training)?;
            (learner, trainer)
        } else {
            let origin = match origins.of(member) {
                Some(origin) => origin,
                None => {
                    return Self::train(
                        job,
                        member,
                        &Origins::fetch(recipe, member..member + 1, job.progress)?,
                    );
                }
            };
            write_json(&folder.heritage(), &origin.heritage)?;
            let learner = learner(&origin.heritage, Position::default());
            let seed = generator(recipe, member, Purpose::Weights).random();
            let mut weights = origin.starting_weights(&learner.network, seed)?;
            if let (Some(bias), Some(values)) =
                (weights.get_mut("fc.bias"), objective::starting_biases(recipe.balance, plan))
            {
                bias.values = values;
            }
            let trainer =
                Trainer::new(options.device, &learner.network, &weights, &learner.training(0))?;
            (learner, trainer)
        };
        learner.run(trainer)
    }

    fn steps(&self) -> usize {
        self.job.recipe.epochs * self.sampler.steps_per_epoch
    }

    /// The first epoch that is not wholly in the log, or the last.
    fn epoch(&self) -> usize {
        (self.position.logged / self.sampler.steps_per_epoch).min(self.job.recipe.epochs - 1)
    }

    fn size_in(&self, epoch: usize) -> usize {
        self.job.recipe.size_in(self.member, epoch)
    }

    fn training(&self, epoch: usize) -> Training {
        training(self.job, self.size_in(epoch), self.sampler.batch)
    }

    fn run(mut self, mut trainer: Trainer) -> Result<Weights, Error> {
        let Job { recipe, options, progress, .. } = *self.job;
        log::replace(self.job, self.member, &self.position.log)?;
        let photographs = (self.steps() - self.position.step) * self.sampler.batch;
        progress.begin(
            &format!("Member {} of {}", self.member + 1, recipe.members),
            photographs as u64,
        );
        while self.position.logged < self.steps() {
            let epoch = self.epoch();
            let outcome = self.run_epoch(epoch, &mut trainer);
            let is_last = epoch + 1 == recipe.epochs;
            match outcome {
                Err(Error::Stopped) => self.save(&trainer)?,
                Ok(())
                    if !is_last && self.saved_at.elapsed() >= self.saving_took * SAVING_SHARE =>
                {
                    self.save(&trainer)?
                }
                _ => {}
            }
            outcome?;
            if !is_last && self.size_in(epoch + 1) != self.size_in(epoch) {
                let state = trainer.state();
                drop(trainer);
                trainer =
                    Trainer::new(options.device, &self.network, &state, &self.training(epoch + 1))?;
            }
        }
        // Appended lines may not be on the disk yet, and the weights will say that they are.
        log::replace(self.job, self.member, &self.position.log)?;
        Ok(trainer.weights())
    }

    fn run_epoch(&mut self, epoch: usize, trainer: &mut Trainer) -> Result<(), Error> {
        let Job { recipe, resident, options, progress, .. } = *self.job;
        let (began, first_step) = (Instant::now(), self.position.step);
        self.log_step(epoch, trainer)?;

        let order = self.sampler.epoch(epoch);
        let done = self.position.step - epoch * self.sampler.steps_per_epoch;
        let (member, batch) = (self.member, self.sampler.batch);
        // Shrinking would wipe out what compression leaves.
        let recompressed = recipe.augmentation.recompressed;
        let share = if self.size_in(epoch) == recipe.size { recompressed } else { 0.0 };
        let load = |(example, position): (&&Example, usize)| {
            let mut random = generator(recipe, member, Purpose::Compression { epoch, position });
            Ok(augment::recompress(share, resident.prepared(example.digest)?, &mut random))
        };
        let mut batches = order.chunks(batch).enumerate().skip(done).map(|(step, examples)| {
            let placed = examples.par_iter().zip(step * batch..(step + 1) * batch);
            (examples, placed.map(load).collect::<Result<Vec<_>, Error>>())
        });
        let mut next = batches.next();
        while let Some((examples, prepared)) = next.take() {
            self.job.go_on()?;
            if self.saved_at.elapsed() >= options.checkpoint_every {
                self.save(trainer)?;
            }
            // The next batch is read meanwhile, which is what keeps a graphics card busy.
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| next = batches.next());
                self.step(epoch, trainer, examples, &prepared?)
            })?;
            progress.advance(examples.len() as u64);
            self.log_step(epoch, trainer)?;
        }
        progress.note(&self.epoch_line(epoch, self.position.step - first_step, began.elapsed()));
        Ok(())
    }

    fn step(
        &mut self,
        epoch: usize,
        trainer: &mut Trainer,
        examples: &[&Example],
        prepared: &[Arc<Prepared>],
    ) -> Result<(), Error> {
        let Job { recipe, plan, .. } = self.job;
        let first = self.position.step % self.sampler.steps_per_epoch * self.sampler.batch;
        let pictures: Vec<_> = (prepared.iter().zip(first..))
            .map(|(prepared, position)| {
                let mut random =
                    generator(recipe, self.member, Purpose::Augmentation { epoch, position });
                Picture {
                    pixels: prepared.pixels(),
                    side: prepared.size(),
                    warp: augment::warp(&recipe.augmentation, &mut random),
                    colour: augment::colour_map(
                        &recipe.augmentation,
                        prepared.pixels(),
                        &mut random,
                    ),
                }
            })
            .collect();
        let targets: Vec<f32> = examples.iter().flat_map(|example| example.targets()).collect();
        let shifts: Vec<f32> = examples.iter().flat_map(|it| self.shifts.of(it)).copied().collect();
        let rate = objective::learning_rate(recipe, self.position.step, self.steps());
        self.position.step += 1;
        let batch = Batch { pictures: &pictures, targets: &targets, shifts: &shifts };
        let step = match trainer.step(batch, rate) {
            Err(fundus_nn::Error::NotFinite) => {
                return Err(Error::NotFinite { member: self.member + 1 });
            }
            other => other?,
        };
        for (example, logits) in examples.iter().zip(step.logits.chunks(plan.classes.len())) {
            for tally in [&mut self.position.since_last_line, &mut self.position.this_epoch] {
                tally.add(plan.classes.task(), example, logits, step.loss.into());
            }
        }
        Ok(())
    }

    /// Writes the lines that are due after the last step: all of them, or none if it is stopped.
    fn log_step(&mut self, epoch: usize, trainer: &Trainer) -> Result<(), Error> {
        let (recipe, step) = (self.job.recipe, self.position.step);
        if self.position.logged == step {
            return Ok(());
        }
        let ends_epoch = step.is_multiple_of(self.sampler.steps_per_epoch);
        let by_epoch = ends_epoch
            && recipe.log.validate_epochs > 0
            && ((epoch + 1).is_multiple_of(recipe.log.validate_epochs) || step == self.steps());
        let by_step = step.is_multiple_of(recipe.log.validate_steps);
        let mut validation =
            if by_epoch || by_step { self.validate(epoch, trainer)? } else { None };

        let mut lines = Vec::new();
        if ends_epoch || by_step || step.is_multiple_of(recipe.log.steps) {
            let tally = std::mem::take(&mut self.position.since_last_line);
            lines.push((Period::Steps, tally, validation.take_if(|_| !ends_epoch)));
        }
        if ends_epoch {
            lines.push((Period::Epoch, std::mem::take(&mut self.position.this_epoch), validation));
        }
        for (period, tally, validation) in lines {
            let entry = self.entry(epoch, period, &tally, validation);
            log::append(self.job, self.member, &entry)?;
            self.position.log.push(entry);
        }
        self.position.logged = step;
        Ok(())
    }

    fn entry(
        &self,
        epoch: usize,
        period: Period,
        tally: &Tally,
        validation: Option<HeldOutScores>,
    ) -> Entry {
        Entry {
            member: self.member + 1,
            epoch: epoch + 1,
            step: self.position.step,
            period,
            size: self.size_in(epoch),
            learning_rate: objective::learning_rate(
                self.job.recipe,
                self.position.step - 1,
                self.steps(),
            ),
            loss: tally.mean_loss(),
            f1: tally.macro_f1(),
            validation,
        }
    }

    fn validate(&self, epoch: usize, trainer: &Trainer) -> Result<Option<HeldOutScores>, Error> {
        let Job { recipe, plan, .. } = self.job;
        let examples: Vec<_> = plan.watched(recipe).collect();
        if examples.is_empty() {
            return Ok(None);
        }
        let member =
            Member { network: self.network, size: self.size_in(epoch), weights: trainer.weights() };
        let logits = scoring::for_curves(self.job, member, &examples)?;
        let logits = logits.ok_or(Error::NotFinite { member: self.member + 1 })?;
        Ok(Some(HeldOutScores::of(&plan.classes, &examples, &logits)))
    }

    fn save(&mut self, trainer: &Trainer) -> Result<(), Error> {
        let began = Instant::now();
        checkpoint::save(
            &self.job.folder.member(self.member).checkpoint(),
            &self.position,
            &trainer.state(),
        )?;
        (self.saved_at, self.saving_took) = (Instant::now(), began.elapsed());
        Ok(())
    }

    /// What the user is told of an epoch, of which `steps` steps took `took`.
    fn epoch_line(&self, epoch: usize, steps: usize, took: Duration) -> String {
        let recipe = self.job.recipe;
        let score =
            |value: Option<f64>| value.map_or("undefined".into(), |value| format!("{value:.3}"));
        let mut line = format!(
            "Member {}/{}, epoch {}/{}",
            self.member + 1,
            recipe.members,
            epoch + 1,
            recipe.epochs
        );
        if let Some(entry) = self.position.log.last() {
            line += &format!(": loss {:.4}, F1 {}", entry.loss, score(entry.f1));
            if let Some(HeldOutScores { held_out, loss, f1, auroc, .. }) = entry.validation {
                line += &format!(
                    "; {held_out} loss {loss:.4}, F1 {}, AUROC {}",
                    score(f1),
                    score(auroc)
                );
            }
        }
        if steps > 0 {
            let step_takes = took.as_secs_f64() / steps as f64;
            line += &format!("; {:.1} images/s", self.sampler.batch as f64 / step_takes);
            // A step's cost goes with the photographs' area.
            let area = |epoch| self.size_in(epoch).pow(2) as f64;
            let epochs_left = (epoch + 1..recipe.epochs).map(area).sum::<f64>() / area(epoch);
            let minutes = epochs_left * self.sampler.steps_per_epoch as f64 * step_takes / 60.0;
            if minutes >= 1.0 {
                line += &format!(", about {minutes:.0} min left for this member");
            }
        }
        line
    }
}
