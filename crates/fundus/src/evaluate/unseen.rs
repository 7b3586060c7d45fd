//! Running a model on the photographs that it has not seen.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::cohort::{Provenance, off_side};
use super::{Cohort, Error, Exclusion, Flow, Item};
use crate::cache::Cache;
use crate::classes::Reference;
use crate::dataset::{Acquaintance, Dataset, Named, Reason, Record, Roll, Source, Split};
use crate::model::Model;
use crate::predict::Screener;
use crate::report::Style;
use crate::{Progress, train};

const SPLIT_FILE: &str = "split.csv";

fn is_run(folder: &Path) -> bool {
    [SPLIT_FILE, "run.json"].iter().all(|name| folder.join(name).is_file())
}

/// A row of the data, and what the check holds against it.
struct Candidate {
    record: Record,
    patient: usize,
    fault: Option<Reason>,
}

/// The split of the run that made a model, as far as it concerns the data at hand.
struct RunSplit {
    photographs: HashMap<PathBuf, Split>,
    patients: HashMap<usize, Split>,
    /// The sources from which the run took only some labels.
    selected_sources: HashSet<String>,
}

impl RunSplit {
    /// `None` unless the data hold some of the run's test photographs.
    fn of(listed: Dataset, model: &Model, candidates: &[Candidate]) -> Option<Self> {
        let listed = listed.records.into_iter().chain(listed.missing);
        let photographs: HashMap<_, _> =
            listed.filter_map(|record| Some((record.path, record.split?))).collect();
        let is_selective =
            model.recipe()["source_labels"].as_array().is_some_and(|it| !it.is_empty());
        let (mut patients, mut selected_sources) = (HashMap::new(), HashSet::new());
        for Candidate { record, patient, .. } in candidates {
            if let Some(&side) = photographs.get(&record.path) {
                patients.insert(*patient, side);
                selected_sources.extend(is_selective.then(|| record.source.clone()));
            }
        }
        let is_tested = patients.values().any(|side| *side == Split::Test);
        is_tested.then_some(Self { photographs, patients, selected_sources })
    }

    /// Whether a photograph is of the test side, or is new to the run.
    fn admits(&self, Candidate { record, patient, fault }: &Candidate) -> bool {
        if let Some(side) = self.photographs.get(&record.path) {
            return *side == Split::Test;
        }
        if self.selected_sources.contains(&record.source) {
            return false;
        }
        // A run lists only usable photographs. The others count too, unless they lie elsewhere.
        let is_unusable = matches!(fault, Some(Reason::Unreadable(_) | Reason::Ungradable(_)));
        match self.patients.get(patient) {
            Some(side) => is_unusable && *side == Split::Test,
            None => !is_unusable || record.split.is_none_or(|side| side == Split::Test),
        }
    }
}

/// What IDs say of the patients of whom a model knows no photograph.
#[derive(Default)]
struct ById {
    known: HashSet<usize>,
    untold: HashSet<usize>,
}

impl ById {
    fn look_up<'a>(
        strangers: impl Iterator<Item = &'a Candidate>,
        roll: Option<&Roll>,
        sources: &[Source],
    ) -> Self {
        let mut found = Self::default();
        for Candidate { record, patient, .. } in strangers {
            match roll.map_or(Acquaintance::Untold, |roll| roll.find(record, sources)) {
                Acquaintance::Known => found.known.insert(*patient),
                Acquaintance::Untold => found.untold.insert(*patient),
                Acquaintance::New => continue,
            };
        }
        found
    }

    fn warnings(&self, scored: &[Candidate], run: Option<&Path>) -> Vec<String> {
        let mut warnings = Vec::new();
        if !self.known.is_empty() {
            warnings.push(format!(
                "Patients left out because the run learnt from a patient with the same ID: {}. If \
                 they are other people, give them other IDs.",
                self.known.len()
            ));
        }
        let is_untold = |it: &&Candidate| it.fault.is_none() && self.untold.contains(&it.patient);
        let untold = scored.iter().filter(is_untold).count();
        if untold > 0 {
            let cause = match run {
                Some(_) => "they or the run's photographs have no patient ID",
                None => "the model is not in its run's folder, which holds the patient IDs",
            };
            warnings.push(format!(
                "Photographs that are new to the model, but whose patients may not be, since \
                 {cause}: {untold}."
            ));
        }
        warnings
    }
}

pub(super) fn gather(
    dataset: Dataset,
    model: &Model,
    screener: &Screener,
    cache: &Cache,
    split: Option<Split>,
    progress: &dyn Progress,
) -> Result<Cohort, Error> {
    let mut flow = Flow::of(&dataset);
    flow.left_out.extend(
        (!dataset.missing.is_empty()).then_some((Exclusion::NoPhotograph, dataset.missing.len())),
    );
    let unlisted = dataset.unlisted.len();
    let missing = dataset.missing.clone();
    // Reversed, so that a file that is named twice keeps its first place.
    let places: HashMap<PathBuf, usize> =
        dataset.records.iter().enumerate().rev().map(|(at, it)| (it.path.clone(), at)).collect();
    let mut checked = dataset.check(cache, None, progress)?;
    checked.leave_out_seen(&model.seen());
    let seen = checked.left_out.iter().filter(|left| left.reason == Reason::Seen);
    let mut seen: HashSet<usize> = seen.map(|left| left.group).collect();

    let usable = checked.cases.into_iter().map(|case| (case.record, case.group, None));
    let others =
        checked.left_out.into_iter().map(|left| (left.record, left.group, Some(left.reason)));
    let mut candidates: Vec<_> = usable
        .chain(others)
        .map(|(record, patient, fault)| Candidate { record, patient, fault })
        .collect();
    candidates.sort_by_cached_key(|candidate| places.get(&candidate.record.path));
    let mut left_out = references_by_patient(&missing, &candidates);

    let folder = model.folder().and_then(|folder| folder.canonicalize().ok());
    let run = folder.as_deref().and_then(Path::parent).filter(|run| is_run(run));
    let listed = run.map(|run| Dataset::read(&[run.join(SPLIT_FILE)])).transpose()?;
    let roll = listed.as_ref().map(Roll::of);
    let run_split = listed.and_then(|listed| RunSplit::of(listed, model, &candidates));
    let is_placed =
        |patient| run_split.as_ref().is_some_and(|it| it.patients.contains_key(patient));
    let strangers =
        candidates.iter().filter(|it| !seen.contains(&it.patient) && !is_placed(&it.patient));
    let by_id = ById::look_up(strangers, roll.as_ref(), &checked.sources);
    seen.extend(&by_id.known);
    let classes = model.classes();
    candidates.retain(|candidate| {
        let Candidate { record, patient, fault } = candidate;
        let is_admitted = run_split.as_ref().is_none_or(|split| split.admits(candidate));
        let is_kept = flow.keeps(match fault {
            _ if seen.contains(patient) => Some(Exclusion::Seen),
            Some(Reason::Unlabelled) => Some(Exclusion::Unlabelled),
            Some(Reason::Conflict) => Some(Exclusion::Conflict),
            Some(Reason::Repeated) => Some(Exclusion::Repeated),
            _ if !is_admitted => Some(Exclusion::OtherSplit),
            _ => off_side(record, split)
                .or(classes.presences(&record.reference).err().map(Into::into)),
        });
        left_out.extend((!is_kept).then(|| (*patient, record.reference.clone())));
        is_kept
    });

    let mut provenance = provenance(model, screener, run)?;
    let is_listed = |split: &RunSplit| {
        let mut usable = candidates.iter().filter(|candidate| candidate.fault.is_none());
        usable.all(|candidate| split.photographs.contains_key(&candidate.record.path))
    };
    let scope = match run_split {
        Some(split) if is_listed(&split) => "its run's test split",
        Some(_) => "its run's test split and the photographs that are new to it",
        None => "the photographs that it has not seen",
    };
    provenance.summary = format!("The model {} was scored on {scope}.", model.id());
    provenance.warnings.extend(by_id.warnings(&candidates, run));
    provenance.warnings.extend((unlisted > 0).then(|| {
        format!("Photographs that no row of the data names, and that were not scored: {unlisted}.")
    }));
    let items = diagnose(&candidates, screener, progress);
    Ok(Cohort {
        classes: classes.clone(),
        items,
        flow,
        sources: checked.sources,
        left_out,
        provenance,
    })
}

/// What the rows without a photograph say of the candidates' patients.
fn references_by_patient(missing: &[Record], candidates: &[Candidate]) -> Vec<(usize, Reference)> {
    let patients: HashMap<_, _> = candidates
        .iter()
        .filter_map(|it| Some((it.record.patient.as_ref()?, it.patient)))
        .collect();
    let placed = |record: &Record| {
        Some((*patients.get(record.patient.as_ref()?)?, record.reference.clone()))
    };
    missing.iter().filter_map(placed).collect()
}

/// Each file goes the way it would in `predict`, so that the figures are those of that command.
fn diagnose(candidates: &[Candidate], screener: &Screener, progress: &dyn Progress) -> Vec<Item> {
    progress.begin("scoring", candidates.len() as u64);
    let frames = |Candidate { record, patient, .. }: &Candidate| {
        let named =
            Named { path: record.path.clone(), patient: record.patient.clone(), eye: record.eye };
        let diagnoses = screener.input(&named).into_iter();
        progress.advance(1);
        Vec::from_iter(diagnoses.map(|it| Item {
            record: record.clone(),
            patient: *patient,
            row: it.row,
        }))
    };
    candidates.par_iter().flat_map_iter(frames).collect()
}

fn provenance(model: &Model, screener: &Screener, run: Option<&Path>) -> Result<Provenance, Error> {
    let point = screener.judge().operating_point();
    let thresholds = point.thresholds.iter().map(|(class, from)| format!("{class} {from:.3}"));
    let sources = model.sources().iter().map(|source| source.name.as_str());
    let mut recipe = model.recipe().clone();
    drop_nulls(&mut recipe);
    Ok(Provenance {
        facts: vec![
            ("Model", model.id().to_owned()),
            ("Trained on", Vec::from_iter(sources).join(", ")),
            ("Refers on", point.refer_on.join(", ")),
            ("Thresholds", Vec::from_iter(thresholds).join(", ")),
            (
                "Set to refer",
                format!("{} of normal eyes", Style::Percent.show(point.normal_referred)),
            ),
        ],
        recipe: toml::to_string(&recipe).ok(),
        learning_curves: match run {
            Some(run) => train::learning_curves(&train::read_log(run)?)?,
            None => Vec::new(),
        },
        ..Provenance::default()
    })
}

/// TOML has no null.
fn drop_nulls(value: &mut serde_json::Value) {
    if let Some(keys) = value.as_object_mut() {
        keys.retain(|_, value| !value.is_null());
        keys.values_mut().for_each(drop_nulls);
    }
}
