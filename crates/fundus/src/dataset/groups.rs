//! Which photographs must stay together: a patient's, and those of anyone who shares a duplicate.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::LazyLock;

use fundus_image::{Fingerprint, FingerprintIndex};
use regex::Regex;

use super::Record;
use super::rule::value_key;

/// Disjoint sets of the numbers below a count.
#[derive(Clone)]
pub(super) struct Groups(Vec<usize>);

impl Groups {
    /// The photographs that show the same picture.
    pub fn of_duplicates(fingerprints: &[Option<Fingerprint>]) -> Self {
        let mut groups = Self((0..fingerprints.len()).collect());
        groups.join_equal(fingerprints.iter().copied());
        // Many copies of one file would make a number of pairs that is their square.
        let distinct = fingerprints.iter().enumerate().filter(|(at, _)| groups.0[*at] == *at);
        let (positions, distinct): (Vec<usize>, Vec<Fingerprint>) = distinct
            .filter_map(|(position, fingerprint)| Some((position, (*fingerprint)?)))
            .unzip();
        for (one, other) in FingerprintIndex::new(distinct).pairs() {
            groups.join(positions[one], positions[other]);
        }
        groups
    }

    /// Also joins each patient's photographs.
    pub fn with_patients(mut self, records: &[Record]) -> Self {
        self.join_equal(records.iter().map(|record| record.patient.as_deref().map(patient_key)));
        // Without an ID, `12_left` and `12_right` are taken to be one person. Joining two people
        // costs nothing; dividing one is a leak.
        let keys: Vec<_> =
            records.iter().map(|it| Some((&it.source, name_without_eye(it)?))).collect();
        let mut unnamed = HashMap::new();
        for (position, key) in keys.iter().enumerate() {
            if let (Some(key), None) = (key, &records[position].patient) {
                unnamed.entry(key).or_insert(position);
            }
        }
        for (position, key) in keys.iter().enumerate() {
            if let Some(&other) = key.as_ref().and_then(|key| unnamed.get(key)) {
                self.join(position, other);
            }
        }
        self
    }

    /// The group of a number, as its lowest member.
    pub fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.find(one), self.find(other));
        self.0[one.max(other)] = one.min(other);
    }

    fn join_equal<Key: Hash + Eq>(&mut self, keys: impl Iterator<Item = Option<Key>>) {
        let mut first = HashMap::new();
        for (position, key) in keys.enumerate() {
            if let Some(key) = key {
                self.join(*first.entry(key).or_insert(position), position);
            }
        }
    }
}

/// For each record, a number that it shares with its patient's others. No photograph is opened.
pub(crate) fn patient_groups(records: &[Record]) -> Vec<usize> {
    let mut groups = Groups((0..records.len()).collect()).with_patients(records);
    (0..records.len()).map(|position| groups.find(position)).collect()
}

/// What the spellings of one ID share: `P 07` and `p-07`, or `007` and `7.0`.
fn patient_key(id: &str) -> Vec<String> {
    id.split(':').map(value_key).collect()
}

/// For a file named after an eye, the part of its name that the other eye's would share.
fn name_without_eye(record: &Record) -> Option<String> {
    static EYE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(|.*?[\d _.-])(?:left|right|os|od|le|re|l|r)(|[\d _.(-].*)$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let stem = record.path.file_stem()?.to_string_lossy().to_lowercase();
    let (_, [before, after]) = EYE.captures(&stem)?.extract();
    // In `12_left_2` the patient is before the eye; in `img_left_12` it may be after.
    let is_numbered = before.contains(|it: char| it.is_ascii_digit());
    Some(if is_numbered { before.to_owned() } else { format!("{before}/{after}") })
}
