//! Whether an ID in one set names the same patient as in another.
//!
//! A public set numbers its own patients. The user's sets may well share a clinic's numbers.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::groups::patient_key;
use super::layout::BUILT_IN;
use super::{Dataset, Record, Source, Split};

fn is_public(source: &str) -> bool {
    BUILT_IN.iter().any(|layout| layout.name == source)
}

/// An ID as its own sheet has it, without the name that merging `sources` put before it.
fn unqualified<'a>(id: &'a str, sources: &[Source]) -> &'a str {
    let rest = |source: &Source| id.strip_prefix(&source.name)?.strip_prefix(':');
    sources.iter().find_map(rest).unwrap_or(id)
}

/// Whether a record's ID, qualified or not, is a spelling of a file's own.
pub(crate) fn is_same_patient(id: &str, tagged: &str) -> bool {
    patient_key(id).ends_with(&patient_key(tagged))
}

/// Each ID that several of the user's merged sets have, as each of them spells it.
pub(super) fn shared_ids<'a>(
    records: impl Iterator<Item = &'a Record>,
    sources: &[Source],
) -> Vec<Vec<&'a str>> {
    let mut holders = BTreeMap::<_, BTreeMap<usize, &str>>::new();
    for record in records.filter(|record| !is_public(&record.source)) {
        if let Some(id) = &record.patient {
            let key = patient_key(unqualified(id, sources));
            holders.entry(key).or_default().insert(record.origin.set, id);
        }
    }
    let shared = holders.into_values().filter(|sets| sets.len() > 1);
    shared.map(|sets| sets.into_values().collect()).collect()
}

/// What IDs say of whether a run learnt from a patient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Acquaintance {
    Known,
    New,
    /// The photograph, or some that the run learnt from, has no ID.
    Untold,
}

/// The patients whom a run trained or validated on.
#[derive(Default)]
pub(crate) struct Roll {
    /// The sources that have each ID.
    holders: HashMap<Vec<String>, HashSet<String>>,
    sources: HashSet<String>,
    /// The sources whose IDs the run kept apart from the others'.
    merged: HashSet<String>,
    /// The sources with photographs that have no ID.
    anonymous: HashSet<String>,
}

impl Roll {
    /// `split` is the run's manifest.
    pub fn of(split: &Dataset) -> Self {
        let mut roll = Self::default();
        let rows = split.records.iter().chain(&split.missing);
        for Record { patient, source, .. } in rows.filter(|it| it.split != Some(Split::Test)) {
            roll.sources.insert(source.clone());
            let Some(id) = patient else {
                roll.anonymous.insert(source.clone());
                continue;
            };
            let own = unqualified(id, &split.sources);
            roll.merged.extend((own != id).then(|| source.clone()));
            roll.holders.entry(patient_key(own)).or_default().insert(source.clone());
        }
        roll
    }

    /// Looks up a record of a set with these `sources`.
    pub fn find(&self, record: &Record, sources: &[Source]) -> Acquaintance {
        let stands_alone = is_public(&record.source) || self.merged.contains(&record.source);
        let any_comparable = |theirs: &HashSet<String>| match stands_alone {
            true => theirs.contains(&record.source),
            false => theirs.iter().any(|source| !is_public(source)),
        };
        let key = record.patient.as_ref().map(|id| patient_key(unqualified(id, sources)));
        match key {
            Some(key) if self.holders.get(&key).is_some_and(any_comparable) => Acquaintance::Known,
            Some(_) if any_comparable(&self.anonymous) => Acquaintance::Untold,
            None if any_comparable(&self.sources) => Acquaintance::Untold,
            _ => Acquaintance::New,
        }
    }
}
