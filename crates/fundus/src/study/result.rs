//! What a finished run scored, read back from its evaluation.

use std::path::Path;

use fundus_stats::{Counts, Estimate};
use serde::Deserialize;
use serde_json::Value;

use super::Error;
use crate::FileError;

/// A run's `metrics.json`.
pub(super) struct Scores(Value);

impl Scores {
    pub fn read(evaluation: &Path) -> Result<Self, Error> {
        let path = evaluation.join("metrics.json");
        let bytes = std::fs::read(&path).map_err(FileError::on("read", &path))?;
        serde_json::from_slice(&bytes)
            .map(Self)
            .map_err(|error| Error::Damaged { path, problem: error.to_string() })
    }

    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.0["classes"]
            .as_object()
            .into_iter()
            .flat_map(|classes| classes.keys().map(String::as_str))
    }

    /// The figure at the end of a chain of keys.
    pub fn estimate(&self, keys: &[&str]) -> Option<Estimate> {
        Estimate::deserialize(keys.iter().fold(&self.0, |value, key| &value[key])).ok()
    }

    pub fn answers(&self, class: &str) -> Counts {
        let count = |name: &str| self.0["classes"][class]["counts"][name].as_u64().unwrap_or(0);
        Counts {
            true_positives: count("true_positives"),
            false_positives: count("false_positives"),
            false_negatives: count("false_negatives"),
            true_negatives: count("true_negatives"),
        }
    }

    pub fn count(&self, name: &str) -> usize {
        usize::deserialize(&self.0["counts"][name]).unwrap_or_default()
    }

    /// The F1 of answering `class` for every photograph.
    pub fn f1_floor(&self, class: &str) -> Option<f64> {
        let answers = self.answers(class);
        Counts {
            true_positives: answers.positives(),
            false_positives: answers.negatives(),
            ..Counts::default()
        }
        .f1()
    }

    pub fn into_json(self) -> Value {
        self.0
    }
}
