//! From trained members to a model.

use std::collections::HashSet;

use fundus_image::{Fingerprint, FingerprintIndex};
use fundus_nn::Weights;
use rayon::prelude::*;

use super::folder::{damaged, read, read_json, write_json};
use super::origin::Heritage;
use super::plan::Example;
use super::{Error, Job, Reached, log, member, report};
use crate::dataset::Split;
use crate::model::{Case, Draft, Ensemble, Member, Model, Source, Views};
use crate::write_atomically;

/// For each photograph, a logit for each class.
pub(super) type Logits = Vec<Vec<f32>>;

/// A member's logits, by the code that `predict` runs. `None` if any is not finite.
pub(super) fn logits(
    job: &Job,
    member: Member,
    views: Views,
    examples: &[&Example],
    after_each: &(dyn Fn() + Sync),
) -> Result<Option<Logits>, Error> {
    let ensemble = Ensemble::new(job.options.device, &[member], views)?;
    let Job { photographs, progress, .. } = job;
    let of_example = |example: &&Example| {
        if progress.should_stop() {
            return Err(Error::Stopped);
        }
        let logits = ensemble.logits(&photographs.prepared(example.digest)?)?;
        after_each();
        Ok(logits.concat())
    };
    let logits: Logits = examples.par_iter().map(of_example).collect::<Result<_, _>>()?;
    Ok(logits.iter().flatten().all(|logit| logit.is_finite()).then_some(logits))
}

fn trained(job: &Job, member: usize) -> Result<(Member, Heritage), Error> {
    let folder = job.folder.member(member);
    let heritage = read_json(&folder.heritage())?;
    let path = folder.weights();
    let weights = Weights::from_safetensors(&read(&path)?).map_err(damaged(&path))?;
    Ok((
        Member { network: member::network(job, member, &heritage), size: job.recipe.size, weights },
        heritage,
    ))
}

/// Scores the held-out photographs with a trained member, unless that is done.
pub(super) fn store_logits(job: &Job, member: usize) -> Result<(), Error> {
    let path = job.folder.member(member).logits(job.recipe);
    if path.exists() {
        return Ok(());
    }
    let (mut stored, _) = trained(job, member)?;
    // Calibration must be fitted to the weights as the model will hold them, rounding included.
    stored.weights = Weights::from_safetensors(&stored.weights.to_safetensors(job.recipe.storage))?;
    let examples: Vec<_> = job.plan.held_out().collect();
    job.progress.begin(&format!("Scoring member {}", member + 1), examples.len() as u64);
    let logits =
        logits(job, stored, job.recipe.test_views, &examples, &|| job.progress.advance(1))?;
    Ok(write_json(&path, &logits.ok_or(Error::NotFinite { member: member + 1 })?)?)
}

/// Writes the log, the report and, last, the model, which marks the run as finished.
pub(super) fn write_model(job: &Job) -> Result<Reached, Error> {
    let Job { recipe, plan, photographs, folder, progress, .. } = job;
    let _lock = folder.lock()?;
    if folder.is_finished() {
        return Ok(Reached::Finished);
    }
    let held_out: Vec<_> = plan.held_out().collect();
    let (mut members, mut inherited, mut logits) = (Vec::new(), Vec::new(), Vec::new());
    for member in 0..recipe.members {
        let (trained, heritage) = trained(job, member)?;
        members.push(trained);
        inherited.extend(heritage.seen);
        let path = folder.member(member).logits(recipe);
        let stored: Logits = read_json(&path)?;
        if stored.len() != held_out.len()
            || stored.iter().any(|row| row.len() != plan.classes.len())
        {
            return Err(damaged(&path)("it is not of this run's photographs"));
        }
        logits.push(stored);
    }

    let not_new = patients_seen(job, &inherited);
    let cases = |split: Split, left_out: &HashSet<usize>| -> Vec<Case> {
        (held_out.iter().enumerate())
            .filter(|(_, example)| example.split == split && !left_out.contains(&example.patient))
            .map(|(position, example)| Case {
                logits: logits.iter().map(|member| member[position].clone()).collect(),
                targets: example.targets().collect(),
                normal: example.normal,
                source: example.source.clone(),
                patient: example.patient,
            })
            .collect()
    };
    if !not_new.is_empty() {
        progress.note(&format!(
            "The starting model had seen {} of the test patients, so results leave them out.",
            not_new.len()
        ));
    }
    let validation = cases(Split::Validation, &HashSet::new());
    let own = plan.examples.iter().filter(|example| example.split != Split::Test);
    let own = own.filter_map(|example| photographs.fingerprint(example.digest));

    log::gather(job)?;
    write_atomically(&folder.report(), report::page(job, &validation)?.as_bytes())?;
    let public = recipe.public();
    let model = Model::fit(Draft {
        classes: plan.classes.clone(),
        preparation: recipe.preparation(),
        views: recipe.test_views,
        members,
        storage: recipe.storage,
        normal_referred: recipe.normal_referred,
        recipe: serde_json::to_value(&public).expect("a recipe has only text as keys"),
        command: public
            .as_options()
            .map(|options| format!("fundus train DATA... {options} --out run")),
        sources: sources(job),
        seen: own.chain(inherited).collect(),
        validation,
        test: cases(Split::Test, &not_new),
    })?;
    model.save(&folder.model())?;
    Ok(Reached::Finished)
}

/// The test patients who have a photograph among `seen`.
fn patients_seen(job: &Job, seen: &[Fingerprint]) -> HashSet<usize> {
    let index = FingerprintIndex::new(seen.to_vec());
    (job.plan.side(Split::Test))
        .filter(|example| {
            job.photographs.fingerprint(example.digest).is_some_and(|each| index.contains(&each))
        })
        .map(|example| example.patient)
        .collect()
}

fn sources(job: &Job) -> Vec<Source> {
    let source = |(name, credit): (&String, &Option<String>)| {
        let count = |split| job.plan.side(split).filter(|example| example.source == *name).count();
        Source {
            name: name.clone(),
            credit: credit.clone(),
            training: count(Split::Train),
            validation: count(Split::Validation),
        }
    };
    job.plan.credits.iter().map(source).collect()
}
