//! Which photographs a run uses, on which side, with which targets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Error, choice};
use crate::Progress;
use crate::classes::{Classes, Misfit, Task};
use crate::dataset::{Checked, Digest, Record, Split, SplitPlan};
use crate::recipe::Recipe;
use crate::sheet::key;

/// With fewer training photographs of a class than this, the user is warned.
const FEW: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Example {
    pub digest: Digest,
    pub split: Split,
    /// For each class, whether it is present, if that is known.
    pub truth: Vec<Option<bool>>,
    pub normal: bool,
    pub source: String,
    pub patient: usize,
}

impl Example {
    pub fn targets(&self) -> impl Iterator<Item = f32> {
        self.truth.iter().map(|known| known.map_or(f32::NAN, f32::from))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Plan {
    pub classes: Classes,
    /// In the order of their digests, which owes nothing to names or labels.
    pub examples: Vec<Example>,
    /// Each source's credit and terms, if it has any.
    pub credits: BTreeMap<String, Option<String>>,
    /// What was left out, and other warnings.
    pub notes: Vec<String>,
}

impl Plan {
    /// Splits the data, and returns the plan with the manifest of that split.
    pub fn make(
        recipe: &Recipe,
        mut checked: Checked,
        progress: &dyn Progress,
    ) -> Result<(Self, String), Error> {
        split(recipe, &mut checked)?;
        let mut notes = Vec::new();
        let mut note = |message: String| {
            progress.note(&message);
            notes.push(message);
        };
        checked.notes().into_iter().for_each(&mut note);

        let all: Vec<_> = checked.cases.iter().map(|case| &case.record.reference).collect();
        let training: Vec<_> =
            checked.side(Split::Train).map(|case| &case.record.reference).collect();
        let (classes, about_classes) = choice::choose(recipe, &training, &all)?;
        about_classes.into_iter().for_each(&mut note);

        let mut examples = Vec::new();
        let mut misfits = BTreeMap::<Misfit, usize>::new();
        for split in Split::ALL {
            for case in checked.side(split) {
                let reference = &case.record.reference;
                match classes.presences(reference) {
                    Ok(presences) => examples.push(Example {
                        digest: case.digest,
                        split,
                        truth: presences.into_iter().map(|presence| presence.known()).collect(),
                        normal: classes.is_normal(reference),
                        source: case.record.source.clone(),
                        patient: case.group,
                    }),
                    Err(misfit) => *misfits.entry(misfit).or_default() += 1,
                }
            }
        }
        examples.sort_by_key(|example| example.digest);
        for (misfit, count) in misfits {
            note(format!("Left out, as each {misfit}: {count}."));
        }

        let credits =
            checked.sources.iter().map(|source| (source.name.clone(), source.credit.clone()));
        let mut plan = Self { classes, examples, credits: credits.collect(), notes: Vec::new() };
        let rare: Vec<_> = (plan.classes.iter().enumerate())
            .filter(|&(class, _)| plan.count(Split::Train, class, true) < FEW)
            .map(|(_, class)| class.name.as_str())
            .collect();
        if !rare.is_empty() {
            note(format!(
                "Fewer than {FEW} training photographs, too few to rely on: {}.",
                rare.join(", ")
            ));
        }
        if plan.side(Split::Validation).next().is_none() {
            note(
                "There is no validation set, so the model's probabilities are not calibrated."
                    .into(),
            );
        }
        plan.notes = notes;
        Ok((plan, checked.manifest()))
    }

    pub fn side(&self, split: Split) -> impl Iterator<Item = &Example> {
        self.examples.iter().filter(move |example| example.split == split)
    }

    /// The examples that are scored during training.
    pub fn watched(&self, recipe: &Recipe) -> impl Iterator<Item = &Example> {
        let most = Some(recipe.log.validate_photographs).filter(|&most| most > 0);
        self.side(recipe.log.held_out.into()).take(most.unwrap_or(usize::MAX))
    }

    /// The examples that are not trained on, in the order of a member's stored logits.
    pub fn held_out(&self) -> impl Iterator<Item = &Example> {
        self.examples.iter().filter(|example| example.split != Split::Train)
    }

    /// How many examples of a side are known to have a class, or known to lack it.
    pub fn count(&self, split: Split, class: usize, present: bool) -> usize {
        self.side(split).filter(|example| example.truth[class] == Some(present)).count()
    }

    pub fn summary(&self) -> String {
        let [training, validation, test] = Split::ALL.map(|split| self.side(split).count());
        format!(
            "Classes: {}. Photographs: {training} for training, {validation} for validation, {test} for testing.",
            self.classes.names().join(", ")
        )
    }
}

fn split(recipe: &Recipe, checked: &mut Checked) -> Result<(), Error> {
    let mut balanced = None;
    if recipe.split.test_per_class.is_some() {
        keep_source_labels(checked, &recipe.source_labels)?;
        if recipe.task == Task::Exclusive {
            let all: Vec<_> = checked.cases.iter().map(|case| &case.record.reference).collect();
            balanced = Some(choice::choose(recipe, &all, &all)?.0);
        }
    }
    checked.split(&recipe.split, balanced.as_ref())?;
    if recipe.validation_seed != 0 {
        let cases = checked.cases.iter_mut().map(|case| &mut case.record);
        for record in cases.chain(checked.left_out.iter_mut().map(|left_out| &mut left_out.record))
        {
            record.split = record.split.filter(|&side| side == Split::Test).or(Some(Split::Train));
        }
        let again = SplitPlan {
            seed: recipe.validation_seed,
            test: 0.0,
            test_per_class: None,
            ..recipe.split
        };
        checked.split(&again, None)?;
    }
    // Filtered last, a patient is on one side whatever the filter, so that a run may start from
    // another that had a different one.
    keep_source_labels(checked, &recipe.source_labels)
}

fn keep_source_labels(checked: &mut Checked, wanted: &[String]) -> Result<(), Error> {
    if wanted.is_empty() {
        return Ok(());
    }
    let keys: Vec<_> = wanted.iter().map(|label| key(label)).collect();
    let is_wanted = |record: &Record| keys.contains(&key(&record.source_label));
    checked.cases.retain(|case| is_wanted(&case.record));
    checked.left_out.retain(|left_out| is_wanted(&left_out.record));
    let is_found =
        |label: &str| checked.cases.iter().any(|case| key(&case.record.source_label) == key(label));
    match wanted.iter().find(|label| !is_found(label)) {
        Some(label) => Err(Error::NoSuchSourceLabel(label.clone())),
        None => Ok(()),
    }
}
