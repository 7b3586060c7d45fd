//! Makes a model from trained members.

use std::collections::BTreeMap;

use fundus_image::{Fingerprint, PREPARATION_VERSION, Preparation};
use fundus_nn::{Arithmetic, Storage};
use serde::{Deserialize, Serialize};

use super::arithmetic::Cost;
use super::description::{FORMAT, StoredMember};
use super::{
    Adjustment, COVERAGE, Calibration, Description, Error, Member, Model, Nesting, OperatingPoint,
    StoredFile, Views, card, clinical, validation,
};
use crate::classes::Classes;

/// A labelled photograph that the members were not trained on, and what they made of it.
#[derive(Clone, Debug)]
pub struct Case {
    /// Each member's logit for each class, from an [`Ensemble`](super::Ensemble).
    pub logits: Vec<Vec<f32>>,
    /// For each class: 1, 0, or NaN if it was not assessed.
    pub targets: Vec<f32>,
    /// Whether it is labelled a normal eye.
    pub normal: bool,
    /// The name of its data set.
    pub source: String,
    /// A number that one patient's cases share. It is not stored.
    pub patient: usize,
}

impl Case {
    pub(super) fn has(&self, class: usize) -> Option<bool> {
        let target = self.targets[class];
        (!target.is_nan()).then_some(target > 0.5)
    }
}

/// A data set that a model learnt from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// Its name, which must not be a path.
    pub name: String,
    /// Who made it, and on what terms it may be used.
    pub credit: Option<String>,
    /// How many of its photographs were trained on.
    pub training: usize,
    /// How many set the calibration and thresholds.
    pub validation: usize,
}

/// Everything that a model is made from.
pub struct Draft {
    /// What the members tell apart.
    pub classes: Classes,
    /// How photographs were prepared.
    pub preparation: Preparation,
    /// The views that the cases' logits were averaged over.
    pub views: Views,
    /// The trained networks.
    pub members: Vec<Member>,
    /// How their weights are to be stored.
    pub storage: Storage,
    /// The share of normal eyes to refer, usually [`NORMAL_REFERRED`](super::NORMAL_REFERRED).
    pub normal_referred: f64,
    /// The recipe, with no path in it.
    pub recipe: serde_json::Value,
    /// The command that trains the model again, with no path in it.
    pub command: Option<String>,
    /// The data.
    pub sources: Vec<Source>,
    /// Every photograph that was trained, validated or calibrated on.
    pub seen: Vec<Fingerprint>,
    /// What sets the calibration and thresholds. It may be empty.
    pub validation: Vec<Case>,
    /// If the cases' logits were computed in bf16, the validation cases again in f32. Without
    /// them, the model runs in f32.
    pub validation_in_f32: Vec<Case>,
    /// What the model card reports on. It decides nothing, and may be empty.
    pub test: Vec<Case>,
}

impl Draft {
    fn check(&self) -> Result<(), Error> {
        let count = self.classes.len();
        let is_whole =
            |logits: &Vec<f32>| logits.len() == count && logits.iter().all(|it| it.is_finite());
        let fits = |case: &Case| {
            case.targets.len() == count
                && !case.logits.is_empty()
                && case.logits.iter().all(is_whole)
        };
        if self.members.iter().any(|member| member.network.outputs != count) {
            return Err(Error::Draft(format!("every member needs {count} outputs")));
        }
        if !self.validation.iter().chain(&self.validation_in_f32).chain(&self.test).all(fits) {
            return Err(Error::Draft(format!(
                "every case needs {count} targets and finite logits"
            )));
        }
        Ok(())
    }
}

impl Model {
    /// Fits the calibration and thresholds to the validation cases, and writes the model card.
    pub fn fit(draft: Draft) -> Result<Self, Error> {
        draft.check()?;
        let classes = &draft.classes;
        let calibration = Calibration::fit(classes, &draft.validation);
        let samples = validation::samples(&calibration, &Nesting::of(classes), &draft.validation);
        let refer_on = clinical::usual_referrals(classes);
        let operating_point =
            OperatingPoint::fit(classes, &samples, &refer_on, draft.normal_referred, COVERAGE)?;

        let mut files = BTreeMap::new();
        let mut store = |name: &str, bytes: Vec<u8>| {
            let stored = StoredFile::of(name, &bytes);
            files.insert(name.to_owned(), bytes.into());
            stored
        };
        let members = draft.members.iter().zip(1..).map(|(member, number)| StoredMember {
            network: member.network.architecture,
            size: member.size,
            normalisation: member.network.normalisation,
            weights: store(
                &format!("member-{number}.safetensors"),
                member.weights.to_safetensors(draft.storage),
            ),
        });
        let members = members.collect();
        // Sorted, so that their order says nothing of whose they are.
        let mut seen: Vec<_> = draft.seen.iter().map(Fingerprint::to_bytes).collect();
        seen.sort_unstable();
        seen.dedup();
        let description = Description {
            format: FORMAT,
            preparation_version: PREPARATION_VERSION,
            classes: classes.clone(),
            preparation: draft.preparation,
            views: draft.views,
            arithmetic: Arithmetic::F32,
            members,
            calibration,
            operating_point,
            validation: store(
                "validation.json",
                serde_json::to_vec(&samples).expect("samples are plain numbers"),
            ),
            fingerprints: store("fingerprints.bin", seen.concat()),
            sources: draft.sources.clone(),
            recipe: draft.recipe.clone(),
        };
        description.check().map_err(Error::Draft)?;
        let mut model = Self { id: description.id(), description, files, card: None, folder: None };
        let judge = model.judge(&Adjustment::default())?;
        let cost = Cost::of(&judge, &draft.validation, &draft.validation_in_f32);
        if cost.is_some_and(Cost::is_negligible) {
            model.description.arithmetic = Arithmetic::Bf16;
        }
        Ok(Self { card: Some(card::write(&model, &judge, &draft, cost)?), ..model })
    }
}
