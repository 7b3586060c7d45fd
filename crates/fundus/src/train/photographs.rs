//! The data's files by their content, so that a run does not depend on where they lie.

use std::collections::HashMap;
use std::path::PathBuf;

use fundus_image::{Fingerprint, Preparation, Prepared, Survey};
use serde::{Deserialize, Serialize};

use super::Error;
use crate::cache::Cache;
use crate::dataset::{Checked, Digest, Record};

/// Enough to tell whether the data is what a run began with, and if not, in what way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    count: usize,
    files: Digest,
    labels: Digest,
    patients_and_splits: Digest,
}

impl Identity {
    fn of(records: &[(Digest, &Record)]) -> Self {
        let summary = |describe: &dyn Fn(&Record) -> serde_json::Value| {
            let mut lines: Vec<_> = records
                .iter()
                .map(|(digest, record)| format!("{digest} {}", describe(record)))
                .collect();
            lines.sort_unstable();
            Digest::of(lines.join("\n").as_bytes())
        };
        Self {
            count: records.len(),
            files: summary(&|_| serde_json::Value::Null),
            labels: summary(&|Record { reference, source_label, .. }| {
                serde_json::json!([reference.labels(), reference.assessed(), source_label])
            }),
            patients_and_splits: summary(&|record| {
                serde_json::json!([record.patient, record.split])
            }),
        }
    }

    pub fn difference(&self, now: &Self) -> Option<String> {
        if self.count != now.count {
            return Some(format!(
                "its data had {} photographs, and this has {}",
                self.count, now.count
            ));
        }
        [
            (self.files != now.files, "photographs"),
            (self.labels != now.labels, "labels"),
            (self.patients_and_splits != now.patients_and_splits, "patients or splits"),
        ]
        .into_iter()
        .find_map(|(differs, what)| differs.then(|| format!("its data had other {what}")))
    }
}

pub(super) struct Photographs<'a> {
    files: HashMap<Digest, (PathBuf, Option<Fingerprint>)>,
    identity: Identity,
    cache: &'a Cache,
    preparation: Preparation,
}

impl<'a> Photographs<'a> {
    /// Files that the check left out count too: another release may have judged them otherwise.
    pub fn of(checked: &Checked, cache: &'a Cache, preparation: Preparation) -> Self {
        let left_out = checked.left_out.iter().filter_map(|left_out| {
            let bytes = fundus_image::read_bytes(&left_out.record.path).ok()?;
            Some((Digest::of(&bytes), &left_out.record, None))
        });
        let cases =
            checked.cases.iter().map(|case| (case.digest, &case.record, Some(case.fingerprint)));
        let mut files = HashMap::new();
        let mut records = Vec::new();
        for (digest, record, fingerprint) in left_out.chain(cases) {
            files.insert(digest, (record.path.clone(), fingerprint));
            records.push((digest, record));
        }
        Self { files, identity: Identity::of(&records), cache, preparation }
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// `digest` is from a plan with this identity, as is that of [`Self::fingerprint`].
    pub fn prepared(&self, digest: Digest) -> Result<Prepared, Error> {
        Ok(self.cache.prepared(&self.files[&digest].0, digest, &self.preparation)?)
    }

    pub fn fingerprint(&self, digest: Digest) -> Option<Fingerprint> {
        let (path, known) = &self.files[&digest];
        known.or_else(|| {
            let frames = fundus_image::read(path, self.preparation.size).ok()?;
            Some(Survey::new(frames.first()?).ok()?.fingerprint())
        })
    }
}
