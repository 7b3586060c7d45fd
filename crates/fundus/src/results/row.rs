//! What is said of one photograph.

use std::str::FromStr;

use fundus_image::Eye;
use serde::de::IntoDeserializer;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

/// What starts the name of a class's probability.
pub(super) const PROBABILITY_PREFIX: &str = "p_";

/// Whether a photograph was diagnosed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It has a prediction.
    #[default]
    Ok,
    /// It was read, but shows too little of a retina to be diagnosed.
    Ungradable,
    /// It could not be read.
    Error,
}

/// How soon someone should act, from least to most pressing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Urgency {
    /// No referral.
    None,
    /// A slow disease, or one that is possible rather than likely.
    Routine,
    /// No answer: photograph the eye again, or refer it.
    Retake,
    /// A likely disease whose damage cannot be undone.
    Soon,
    /// A disease that can take sight within weeks.
    Urgent,
}

impl FromStr for Status {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.to_lowercase().into_deserializer())
    }
}

impl FromStr for Urgency {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.to_lowercase().into_deserializer())
    }
}

/// The result for one photograph, or one frame of a DICOM file.
///
/// `None` is an empty cell: the field does not apply, or another tool left it out.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Row {
    /// The file, as it was named.
    pub path: String,
    /// The frame, from 1, in a file that has several.
    pub frame: Option<u32>,
    /// The patient's ID.
    pub patient: Option<String>,
    /// Which eye.
    pub eye: Option<Eye>,
    /// Whether there is a diagnosis.
    pub status: Status,
    /// Why there is none, or why a diagnosis is referred that otherwise would not be.
    pub reason: Option<String>,
    /// The vote, or the most urgent finding, or `normal`.
    pub prediction: Option<String>,
    /// How likely the prediction is to be true.
    pub confidence: Option<f64>,
    /// Whether the confidence is above one half.
    pub confident: Option<bool>,
    /// For an independent task, the classes past their thresholds, most urgent first.
    pub findings: Option<Vec<String>>,
    /// The grade of diabetic retinopathy, if the model can tell.
    pub dr_grade: Option<String>,
    /// Whether a person should look at this eye.
    pub refer: Option<bool>,
    /// How soon.
    pub urgency: Option<Urgency>,
    /// Identifies the weights.
    pub model: Option<String>,
    /// Each class's calibrated probability, in the model's order.
    #[serde(flatten, serialize_with = "prefixed")]
    pub probabilities: Vec<(String, f64)>,
    /// For an exclusive task, the classes that hold the truth at the stated rate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub possible: Option<Vec<String>>,
    /// For an exclusive task, whether one class had more votes than any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub majority: Option<bool>,
}

fn prefixed<S: Serializer>(pairs: &[(String, f64)], serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(pairs.len()))?;
    for (class, probability) in pairs {
        map.serialize_entry(&format!("{PROBABILITY_PREFIX}{class}"), probability)?;
    }
    map.end()
}

impl Row {
    /// The probability of `class`, if the row has one.
    pub fn probability(&self, class: &str) -> Option<f64> {
        self.probabilities.iter().find(|(name, _)| name == class).map(|&(_, value)| value)
    }

    /// The diseases that the row reports under either task, most urgent first.
    pub fn diseases(&self) -> &[String] {
        match (&self.findings, &self.prediction) {
            (Some(findings), _) => findings,
            (None, Some(vote)) if vote != super::words::NORMAL => std::slice::from_ref(vote),
            (None, _) => &[],
        }
    }

    /// How much the row needs attention: its urgency and, within that, how sure its disease is.
    pub fn priority(&self) -> f64 {
        let rank = self.urgency.map_or(0, |urgency| urgency as u8);
        let sure = self.confidence.filter(|_| !self.diseases().is_empty()).unwrap_or(0.0);
        f64::from(rank) + sure / 2.0
    }
}
