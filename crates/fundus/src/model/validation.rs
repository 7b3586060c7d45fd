//! `validation.json`: what a model keeps of its validation photographs, so that its thresholds can
//! be moved later.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Calibration, Case, Error, Model, Nesting};

/// A validation photograph, reduced to numbers that identify nobody.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub probabilities: Vec<f64>,
    /// For each class, if it was assessed.
    pub present: Vec<Option<bool>>,
    pub normal: bool,
}

impl Sample {
    pub fn has(&self, class: usize) -> bool {
        self.present[class] == Some(true)
    }
}

/// In order of probability, so that a position says nothing of a patient.
pub fn samples(calibration: &Calibration, nesting: &Nesting, cases: &[Case]) -> Vec<Sample> {
    let sample = |case: &Case| Sample {
        probabilities: calibration.probabilities(nesting, &case.logits),
        present: (0..case.targets.len()).map(|class| case.has(class)).collect(),
        normal: case.normal,
    };
    let mut samples: Vec<Sample> = cases.iter().map(sample).collect();
    samples.sort_by(|a, b| a.probabilities[0].total_cmp(&b.probabilities[0]));
    samples
}

impl Model {
    pub(super) fn samples(&self) -> Result<Vec<Sample>, Error> {
        let file = &self.description.validation;
        let path = self.folder().unwrap_or(Path::new("")).join(&file.file);
        let damaged = |problem: String| Error::Damaged { path: path.clone(), problem };
        let samples: Vec<Sample> =
            serde_json::from_slice(self.bytes(file)).map_err(|error| damaged(error.to_string()))?;
        let count = self.classes().len();
        if samples.iter().any(|it| it.probabilities.len() != count || it.present.len() != count) {
            return Err(damaged("it does not fit the model's classes".into()));
        }
        Ok(samples)
    }
}
