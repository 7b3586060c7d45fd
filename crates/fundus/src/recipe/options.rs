//! The choices that a recipe's keys offer.

use serde::{Deserialize, Serialize};

use crate::dataset::Split;

/// Whether a recipe's classes bend to the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ClassList {
    /// Exactly these classes. Data that cannot teach one of them is refused.
    Fixed,
    /// Those that the data can teach, and the data's other top-level labels.
    Adapted,
}

/// The learning rate after the warm-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    /// It stays at its highest.
    Constant,
    /// It falls to nothing along half a cosine.
    Cosine,
}

/// Which photographs a member trains on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sample {
    /// The whole training set.
    All,
    /// As many as the training set has, drawn once with replacement.
    Bootstrap,
}

/// What is done about rare classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Balance {
    /// Nothing.
    None,
    /// The loss is weighted by one over the class's count.
    InverseCount,
    /// The loss is weighted by one over the square root of the class's count.
    InverseRoot,
    /// The log of each class's share is added to its logit in training. For exclusive tasks.
    PriorShift,
    /// Batches hold the classes in equal numbers.
    Batches,
}

/// What is done about a disease being commoner in one source than in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sources {
    /// Nothing, so a network may take a source's camera for a sign of disease.
    Pooled,
    /// In training, a photograph's logits are shifted by what its source alone predicts.
    Levelled,
}

/// Which ways a photograph may be mirrored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flip {
    /// Neither.
    None,
    /// Left to right.
    Horizontal,
    /// Left to right, and top to bottom.
    Both,
}

/// Random changes to a training photograph. A strength of `s` multiplies or divides by up to
/// `1 + s`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Augmentation {
    /// Each flip is made half of the time.
    pub flip: Flip,
    /// The largest turn, in degrees.
    pub rotation: f64,
    /// The least and the greatest magnification.
    pub zoom: [f64; 2],
    /// The largest move along each axis, as a share of the side.
    pub shift: f64,
    /// The strength of the change to the ratio of height to width.
    pub stretch: f64,
    /// The strength of the change to all three channels' gain.
    pub brightness: f64,
    /// The strength of the change to distances from the photograph's mean colour.
    pub contrast: f64,
    /// The strength of the change to distances from grey.
    pub saturation: f64,
    /// The strength of the change to the exponent.
    pub gamma: f64,
    /// The strength of the change to each channel's own gain.
    pub colour_cast: f64,
    /// The share of photographs that are rescaled and saved as JPEG again, in epochs at full size.
    pub recompressed: f64,
}

impl Default for Augmentation {
    fn default() -> Self {
        Self {
            flip: Flip::None,
            rotation: 0.0,
            zoom: [1.0, 1.0],
            shift: 0.0,
            stretch: 0.0,
            brightness: 0.0,
            contrast: 0.0,
            saturation: 0.0,
            gamma: 0.0,
            colour_cast: 0.0,
            recompressed: 0.0,
        }
    }
}

/// The photographs that are scored during training.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HeldOut {
    /// The validation set.
    Validation,
    /// The test set, for a method that has no validation set.
    Test,
}

impl From<HeldOut> for Split {
    fn from(held_out: HeldOut) -> Self {
        match held_out {
            HeldOut::Validation => Self::Validation,
            HeldOut::Test => Self::Test,
        }
    }
}

/// What is measured during training. None of it changes the weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Logging {
    /// Steps between two lines of the log.
    pub steps: usize,
    /// The photographs that are scored.
    pub held_out: HeldOut,
    /// They are scored after every so many epochs, and after the last. 0: after no epoch.
    pub validate_epochs: usize,
    /// They are also scored after every so many steps. 0: between epochs only.
    pub validate_steps: usize,
    /// The most that are scored. 0: all.
    pub validate_photographs: usize,
}

impl Default for Logging {
    fn default() -> Self {
        Self {
            steps: 10,
            held_out: HeldOut::Validation,
            validate_epochs: 1,
            validate_steps: 0,
            validate_photographs: 0,
        }
    }
}
