//! Which photographs must stay together: a patient's, and those of anyone who shares a duplicate.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::PathBuf;
use std::sync::LazyLock;

use fundus_image::{Fingerprint, FingerprintIndex};
use regex::Regex;

use super::Record;
use super::rule::value_key;

/// More photographs than this are seldom one person's.
pub(super) const MANY_PHOTOGRAPHS: usize = 20;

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
        let keys = names_without_eye(records);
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
pub(super) fn patient_key(id: &str) -> Vec<String> {
    id.split(':').map(value_key).collect()
}

/// For each file named after an eye, its source and what the other eye's name would share.
fn names_without_eye(records: &[Record]) -> Vec<Option<(&str, PathBuf)>> {
    let names: Vec<Option<EyeName>> = records.iter().map(EyeName::of).collect();
    let mut sharers = HashMap::<_, Vec<&str>>::new();
    for (record, name) in records.iter().zip(&names) {
        if let Some(name) = name {
            sharers.entry((record.source.as_str(), name.person())).or_default().push(&name.stem);
        }
    }
    // A part that many files share, or a name that recurs in folder after folder, is no person's.
    sharers.retain(|(_, person), stems| {
        stems.sort_unstable();
        let recurs = stems.windows(3).any(|three| three[0] == three[2]);
        person.contains(char::is_alphanumeric) && stems.len() <= MANY_PHOTOGRAPHS && !recurs
    });
    let keys = records.iter().zip(&names).map(|(record, name)| {
        let (source, name) = (record.source.as_str(), name.as_ref()?);
        Some(if sharers.contains_key(&(source, name.person())) {
            (source, name.person().into())
        } else {
            (source, record.path.with_file_name(name.without_eye()))
        })
    });
    keys.collect()
}

/// A file's name, and the parts of it on either side of the eye.
struct EyeName {
    stem: String,
    before: String,
    after: String,
}

impl EyeName {
    fn of(record: &Record) -> Option<Self> {
        static EYE: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"^(|.*?[0-9 _.-])(?:left|right|os|od|le|re|l|r)(|[0-9 _.(-].*)$";
            Regex::new(pattern).expect("the pattern is valid")
        });
        let stem = record.path.file_stem()?.to_string_lossy().to_lowercase();
        let [before, after] = EYE.captures(&stem)?.extract().1.map(String::from);
        Some(Self { stem, before, after })
    }

    fn without_eye(&self) -> String {
        format!("{}*{}", self.before, self.after)
    }

    /// In `12_left_2` the person is before the eye; in `img_left_12` they may be after it.
    fn person(&self) -> String {
        let is_numbered = self.before.contains(|it: char| it.is_ascii_digit());
        if is_numbered { self.before.clone() } else { self.without_eye() }
    }
}
