//! Turning logits into probabilities that can be believed.
//!
//! Both fits maximise the likelihood under a normal prior centred on "change nothing". A handful of
//! cases, or cases that are perfectly separated, therefore cannot drive them to certainty.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// 1 / variance of the prior on the factor that multiplies a logit: a deviation of 0.5 about 1.
const SLOPE_PRECISION: f64 = 4.0;
/// The same for the intercept: a deviation of 2 about 0.
const INTERCEPT_PRECISION: f64 = 0.25;
/// A slope stays positive, so that calibration never reorders photographs.
const SLOPES: Range<f64> = 0.02..20.0;
const INTERCEPTS: Range<f64> = -100.0..100.0;

/// The logistic function.
pub fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

/// Probabilities in proportion to `exp(logit)`.
pub fn softmax(logits: &[f64]) -> Vec<f64> {
    let greatest = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let powers: Vec<f64> = logits.iter().map(|logit| (logit - greatest).exp()).collect();
    let total: f64 = powers.iter().sum();
    powers.into_iter().map(|power| power / total).collect()
}

/// The least of a convex function within a range, found by bisecting its derivative.
fn minimum(Range { mut start, mut end }: Range<f64>, derivative: impl Fn(f64) -> f64) -> f64 {
    while end - start > 1e-8 {
        let middle = start.midpoint(end);
        *(if derivative(middle) > 0.0 { &mut end } else { &mut start }) = middle;
    }
    start.midpoint(end)
}

/// Platt scaling of one finding: `sigmoid(slope * logit + intercept)`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Platt {
    /// Always positive.
    pub slope: f64,
    /// Added after the slope.
    pub intercept: f64,
}

impl Platt {
    /// Leaves the logit as it is.
    pub const IDENTITY: Self = Self { slope: 1.0, intercept: 0.0 };

    /// Fits pairs of (logit, positive).
    ///
    /// Cases of one kind alone say nothing about the other, so they give [`Self::IDENTITY`]: fitting
    /// them would teach a model that a disease absent from its validation set never occurs.
    pub fn fit(cases: &[(f64, bool)]) -> Self {
        if cases.iter().all(|case| case.1) || cases.iter().all(|case| !case.1) {
            return Self::IDENTITY;
        }
        let residual = |fit: Self, &(logit, positive): &(f64, bool)| {
            fit.probability(logit) - f64::from(positive)
        };
        let best_with = |slope| Self {
            slope,
            intercept: minimum(INTERCEPTS, |intercept| {
                let fit = Self { slope, intercept };
                INTERCEPT_PRECISION * intercept
                    + cases.iter().map(|case| residual(fit, case)).sum::<f64>()
            }),
        };
        // At the best intercept, the loss changes with the slope by its partial derivative alone.
        best_with(minimum(SLOPES, |slope| {
            let fit = best_with(slope);
            SLOPE_PRECISION * (slope - 1.0)
                + cases.iter().map(|case| residual(fit, case) * case.0).sum::<f64>()
        }))
    }

    /// The calibrated probability.
    pub fn probability(&self, logit: f64) -> f64 {
        sigmoid(self.slope * logit + self.intercept)
    }
}

/// The `T` for which `softmax(logits / T)` best predicts each case's actual class.
pub fn fit_temperature(logits: &[Vec<f64>], actual: &[usize]) -> f64 {
    // The loss is convex in 1 / T. A case's derivative is its expected logit less its actual one.
    let slope = minimum(SLOPES, |slope| {
        let case = |(logits, &actual): (&Vec<f64>, &usize)| {
            let scaled: Vec<f64> = logits.iter().map(|logit| slope * logit).collect();
            let expected: f64 =
                softmax(&scaled).iter().zip(logits).map(|(chance, logit)| chance * logit).sum();
            expected - logits[actual]
        };
        SLOPE_PRECISION * (slope - 1.0) + logits.iter().zip(actual).map(case).sum::<f64>()
    });
    slope.recip()
}

/// The bound that a new score stays within with probability `coverage`, if it is exchangeable with
/// these: the ⌈(n + 1) · coverage⌉-th smallest. Undefined when the scores are too few to promise it.
pub fn conformal_quantile(scores: &[f64], coverage: f64) -> Option<f64> {
    let mut sorted = scores.to_vec();
    sorted.sort_by(f64::total_cmp);
    // 100 × 0.55 is a little over 55 in floating point, and must not round up to 56.
    let rank = ((scores.len() + 1) as f64 * coverage - 1e-9).ceil() as usize;
    sorted.get(rank.checked_sub(1)?).copied()
}
