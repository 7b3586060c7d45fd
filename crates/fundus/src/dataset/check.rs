//! Opening every photograph, and leaving out what cannot be trusted.

use std::collections::{BTreeMap, HashSet};

use fundus_image::{Fingerprint, FingerprintIndex, Preparation, Ungradable};
use rayon::prelude::*;

use super::groups::Groups;
use super::{Dataset, Digest, Error, Record, Source, Split, manifest};
use crate::Progress;
use crate::cache::Cache;
use crate::classes::Reference;

/// A photograph that can be used.
#[derive(Clone, Debug)]
pub struct Case {
    /// What its source says.
    pub record: Record,
    /// Identifies the file's bytes.
    pub digest: Digest,
    /// Identifies the picture, also when it is resized or saved again.
    pub fingerprint: Fingerprint,
    /// What the quality check holds against it. It is kept, since disease makes pictures poor.
    pub poor_quality: Option<Ungradable>,
    /// Shared by one patient's photographs, and by those of anyone with a duplicate of one.
    pub group: usize,
}

/// Why a photograph is not used.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// The file cannot be decoded, for this cause.
    Unreadable(String),
    /// It shows no fundus.
    Ungradable(Ungradable),
    /// Its source says nothing of it.
    Unlabelled,
    /// A duplicate has other labels.
    Conflict,
    /// An official split also has its patient on a later side.
    Leak,
    /// An earlier row names the same file.
    Repeated,
    /// The model has seen it, or another photograph of its patient.
    Seen,
    /// A balanced test set has another photograph of its patient.
    TestPatient,
}

/// A photograph that is not used.
#[derive(Clone, Debug)]
pub struct LeftOut {
    /// What its source says.
    pub record: Record,
    /// As [`Case::group`].
    pub group: usize,
    /// Why.
    pub reason: Reason,
    pub(super) fingerprint: Option<Fingerprint>,
}

/// Rows that show the same picture.
#[derive(Clone, Debug)]
pub struct Duplicates {
    /// Two or more.
    pub records: Vec<Record>,
    /// Whether one finds what another rules out.
    pub conflict: bool,
}

/// A data set whose photographs have been opened.
#[derive(Clone, Debug, Default)]
pub struct Checked {
    /// The photographs that can be used, in the data's order.
    pub cases: Vec<Case>,
    /// The rest.
    pub left_out: Vec<LeftOut>,
    /// The duplicates among both.
    pub duplicates: Vec<Duplicates>,
    /// The sets.
    pub sources: Vec<Source>,
    /// What reading found, without the records and sources.
    pub(super) read: Dataset,
}

type Usable = (Digest, Fingerprint, Option<Ungradable>);

impl Dataset {
    /// Decodes each photograph that the cache does not know, in parallel, and finds duplicates.
    /// With a `preparation`, the cache is left holding each prepared square.
    pub fn check(
        mut self,
        cache: &Cache,
        preparation: Option<&Preparation>,
        progress: &dyn Progress,
    ) -> Result<Checked, Error> {
        self.require_photographs()?;
        progress.begin("checking", self.records.len() as u64);
        let examine = |record: &mut Record| {
            if progress.should_stop() {
                return Err(Error::Stopped);
            }
            let examined = cache.examine(&record.path, preparation)?;
            progress.advance(1);
            Ok(examined.map_err(|error| Reason::Unreadable(error.to_string())).and_then(
                |(digest, facts)| {
                    let tagged =
                        facts.patient.map(|id| record.origin.qualified(&id, &record.source));
                    record.patient = record.patient.take().or(tagged);
                    record.eye = record.eye.or(facts.eye);
                    let (fingerprint, poor_quality) = facts.survey.map_err(Reason::Ungradable)?;
                    Ok((digest, fingerprint, poor_quality))
                },
            ))
        };
        let outcomes = self.records.par_iter_mut().map(examine).collect::<Result<_, _>>()?;
        Ok(self.sort_out(outcomes))
    }

    pub(super) fn require_photographs(&self) -> Result<(), Error> {
        if let ([], [first, ..]) = (&self.records[..], &self.missing[..]) {
            let sheet = first.origin.row.as_ref().map_or(&*first.path, |(sheet, _)| sheet);
            let problem = format!(
                "none of the {} photographs that it lists ({}) was found, such as {}; put them in \
                 or under the sheet's folder",
                self.missing.len(),
                first.source,
                first.path.display()
            );
            return Err(Error::at(sheet, problem));
        }
        Ok(())
    }

    /// Divides the records, given what opening each one's photograph showed.
    pub(super) fn sort_out(mut self, outcomes: Vec<Result<Usable, Reason>>) -> Checked {
        let records = std::mem::take(&mut self.records);
        let fingerprints: Vec<_> = outcomes.iter().map(|it| Some(it.as_ref().ok()?.1)).collect();
        let mut pictures = Groups::of_duplicates(&fingerprints);
        let mut patients = pictures.clone().with_patients(&records);
        let (duplicates, conflicted) = duplicates(&records, &mut pictures);
        let sources = std::mem::take(&mut self.sources);
        let mut checked = Checked { duplicates, sources, read: self, ..Checked::default() };
        let mut paths = HashSet::new();
        for (position, (record, outcome)) in records.into_iter().zip(outcomes).enumerate() {
            let group = patients.find(position);
            let is_official_test = record.origin.official && record.split == Some(Split::Test);
            let outcome = outcome.and_then(|usable| {
                if !record.reference.is_known() {
                    Err(Reason::Unlabelled)
                } else if conflicted.contains(&position) && !is_official_test {
                    Err(Reason::Conflict)
                } else if !paths.insert((record.path.clone(), record.reference.clone())) {
                    Err(Reason::Repeated)
                } else {
                    Ok(usable)
                }
            });
            match outcome {
                Ok((digest, fingerprint, poor_quality)) => {
                    checked.cases.push(Case { record, digest, fingerprint, poor_quality, group });
                }
                Err(reason) => {
                    let fingerprint = fingerprints[position];
                    checked.left_out.push(LeftOut { record, group, reason, fingerprint });
                }
            }
        }
        checked
    }
}

/// The sets of duplicates, and the positions of the records in those that conflict.
fn duplicates(records: &[Record], pictures: &mut Groups) -> (Vec<Duplicates>, HashSet<usize>) {
    let mut members = BTreeMap::<usize, Vec<usize>>::new();
    (0..records.len()).for_each(|at| members.entry(pictures.find(at)).or_default().push(at));
    let (mut all, mut conflicted) = (Vec::new(), HashSet::new());
    for members in members.into_values().filter(|members| members.len() > 1) {
        let references: HashSet<&Reference> =
            members.iter().map(|&at| &records[at].reference).collect();
        let conflict = references.iter().any(|a| references.iter().any(|b| a.conflicts_with(b)));
        all.push(Duplicates {
            records: members.iter().map(|&at| records[at].clone()).collect(),
            conflict,
        });
        if conflict {
            conflicted.extend(members);
        }
    }
    (all, conflicted)
}

impl Checked {
    /// The cases on one side of the split.
    pub fn side(&self, split: Split) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(move |case| case.record.split == Some(split))
    }

    /// Whether some file could not be decoded.
    pub fn has_unreadable(&self) -> bool {
        self.left_out.iter().any(|left| matches!(left.reason, Reason::Unreadable(_)))
    }

    /// The cases as a manifest with absolute paths, which [`Dataset::read`] takes back.
    pub fn manifest(&self) -> String {
        manifest::write(&self.cases.iter().map(|case| &case.record).collect::<Vec<_>>())
    }

    /// Leaves out the photographs that a model has `seen`, with their patients' other photographs.
    /// Returns how many cases went.
    pub fn leave_out_seen(&mut self, seen: &[Fingerprint]) -> usize {
        let index = FingerprintIndex::new(seen.to_vec());
        let cases = self.cases.iter().map(|case| (case.group, case.fingerprint));
        let others = self.left_out.iter().filter_map(|left| Some((left.group, left.fingerprint?)));
        let groups: HashSet<usize> = cases
            .chain(others)
            .filter(|(_, it)| index.contains(it))
            .map(|(group, _)| group)
            .collect();
        // Nor may a known patient's blank frame count towards the share that is ungradable.
        for left in self.left_out.iter_mut().filter(|left| groups.contains(&left.group)) {
            if matches!(left.reason, Reason::Ungradable(_)) {
                left.reason = Reason::Seen;
            }
        }
        self.leave_out(&Reason::Seen, |case| groups.contains(&case.group))
    }

    pub(super) fn leave_out(&mut self, reason: &Reason, goes: impl Fn(&Case) -> bool) -> usize {
        let before = self.cases.len();
        self.left_out.extend(self.cases.extract_if(.., |case| goes(case)).map(|case| LeftOut {
            record: case.record,
            group: case.group,
            reason: reason.clone(),
            fingerprint: Some(case.fingerprint),
        }));
        before - self.cases.len()
    }
}
