//! From trained members to a model.

use std::collections::HashSet;

use fundus_image::{Fingerprint, FingerprintIndex};
use fundus_nn::{Arithmetic, Device, Weights, WeightsFile};

use super::folder::{damaged, read, read_json, write_json};
use super::origin::Heritage;
use super::plan::Example;
use super::scoring::{Logits, logits};
use super::{Error, Job, Reached, log, member, report};
use crate::dataset::Split;
use crate::model::{Case, Draft, Ensemble, Member, Model, Source};
use crate::write_atomically;

/// The [`logits`] of members as the model will hold them, rounding included, with a progress bar.
fn score(
    job: &Job,
    device: &Device,
    members: &[Member],
    examples: &[&Example],
    stage: &str,
) -> Result<Option<Vec<Logits>>, Error> {
    let files: Vec<_> =
        members.iter().map(|member| member.weights.to_safetensors(job.recipe.storage)).collect();
    let stored = members.iter().zip(&files).map(|(&Member { network, size, .. }, file)| {
        Ok(Member { network, size, weights: WeightsFile::open(file)? })
    });
    let stored = stored.collect::<Result<Vec<_>, Error>>()?;
    let ensemble = Ensemble::new(device, &stored, job.recipe.test_views)?;
    job.progress.begin(stage, examples.len() as u64);
    logits(job, &ensemble, examples, &|| job.progress.advance(1))
}

fn trained(job: &Job, member: usize) -> Result<(Member, Heritage), Error> {
    let folder = job.folder.member(member);
    let heritage: Heritage = read_json(&folder.heritage())?;
    let path = folder.weights();
    let weights = Weights::from_safetensors(&read(&path)?).map_err(damaged(&path))?;
    Ok((
        Member {
            network: member::network(job, member, heritage.normalisation),
            size: job.recipe.size,
            weights,
        },
        heritage,
    ))
}

/// Scores the held-out photographs with a trained member, unless that is done.
pub(super) fn store_logits(job: &Job, member: usize) -> Result<(), Error> {
    let path = job.folder.member(member).logits(job);
    if path.exists() {
        return Ok(());
    }
    let (members, stage) = ([trained(job, member)?.0], format!("Scoring member {}", member + 1));
    let examples: Vec<_> = job.plan.held_out().collect();
    let logits = score(job, job.options.device, &members, &examples, &stage)?;
    Ok(write_json(&path, &logits.ok_or(Error::NotFinite { member: member + 1 })?.concat())?)
}

/// The validation cases again in f32, if they were scored in bf16.
fn in_f32(job: &Job, members: &[Member], validation: &[Case]) -> Result<Vec<Case>, Error> {
    if job.options.device.arithmetic() == Arithmetic::F32 || validation.is_empty() {
        return Ok(Vec::new());
    }
    let device = job.options.device.held_to(Arithmetic::F32)?;
    let examples: Vec<_> = job.plan.side(Split::Validation).collect();
    let logits = score(job, &device, members, &examples, "Checking bf16 against f32")?;
    let again = validation.iter().zip(logits.unwrap_or_default());
    Ok(again.map(|(case, logits)| Case { logits, ..case.clone() }).collect())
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
        let path = folder.member(member).logits(job);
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
    let validation_in_f32 = in_f32(job, &members, &validation)?;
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
        validation_in_f32,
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
