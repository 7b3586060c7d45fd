//! Adam, AdamW and RAdam as PyTorch defines them. They differ only in a few numbers a step, so
//! one kernel serves all three.

use serde::{Deserialize, Serialize};

/// The decay of the gradient's running mean.
pub(crate) const FIRST_DECAY: f64 = 0.9;
/// The decay of the squared gradient's running mean.
pub(crate) const SECOND_DECAY: f64 = 0.999;
const EPSILON: f64 = 1e-8;

/// The rule that turns gradients into a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Optimiser {
    /// Weight decay is added to the gradient.
    Adam,
    /// Weight decay shrinks the weights directly.
    AdamW,
    /// Adam with its variance rectified, which takes the place of a warm-up.
    RAdam,
}

/// One step, for each weight `w` with gradient `g`, moments `m` and `v`, and average `a`:
///
/// ```text
/// g += penalty * w
/// m += (1 - FIRST_DECAY) * (g - m)
/// v += (1 - SECOND_DECAY) * (g * g - v)
/// w  = shrink * w - rate * m / (root_scale * sqrt(v) + floor)
/// a += blend * (w - a)
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Coefficients {
    pub penalty: f32,
    pub shrink: f32,
    pub rate: f32,
    pub root_scale: f32,
    pub floor: f32,
    pub blend: f32,
}

impl Optimiser {
    /// The numbers for step `number`, counted from 1.
    pub(crate) fn coefficients(
        self,
        number: u32,
        learning_rate: f32,
        weight_decay: f32,
        averaging: f32,
    ) -> Coefficients {
        let t = f64::from(number);
        let rate = f64::from(learning_rate) / (1.0 - FIRST_DECAY.powf(t));
        let correction = 1.0 - SECOND_DECAY.powf(t);
        let (rate, root_scale, floor) = match self {
            Self::Adam | Self::AdamW => (rate, correction.sqrt().recip(), EPSILON),
            Self::RAdam => {
                let limit = 2.0 / (1.0 - SECOND_DECAY) - 1.0;
                let length = limit - 2.0 * t * (1.0 - correction) / correction;
                if length > 5.0 {
                    let rectifier = (length - 4.0) * (length - 2.0) * limit
                        / ((limit - 4.0) * (limit - 2.0) * length);
                    (rate * (rectifier * correction).sqrt(), 1.0, EPSILON)
                } else {
                    (rate, 0.0, 1.0)
                }
            }
        };
        let (penalty, shrink) = if self == Self::AdamW {
            (0.0, 1.0 - learning_rate * weight_decay)
        } else {
            (weight_decay, 1.0)
        };
        // A short memory at first, so that a short run's average is not mostly its starting weights.
        let blend = 1.0 - averaging.min(((1.0 + t) / (10.0 + t)) as f32);
        Coefficients {
            penalty,
            shrink,
            rate: rate as f32,
            root_scale: root_scale as f32,
            floor: floor as f32,
            blend,
        }
    }
}
