//! From the members' logits to probabilities.

use fundus_stats::{Platt, fit_temperature, softmax};
use serde::{Deserialize, Serialize};

use super::Case;
use crate::classes::{Class, Classes, Task};

/// Which classes lie inside which, as `dr_severe` lies inside `dr_referable` and `dr`.
#[derive(Clone, Debug)]
pub struct Nesting(Vec<Vec<bool>>);

impl Nesting {
    pub fn of(classes: &Classes) -> Self {
        let row = |outer: &Class| classes.iter().map(|inner| outer.covers(inner)).collect();
        Self(classes.iter().map(row).collect())
    }

    /// Whether an eye with `inner` always has `outer`. A class covers itself.
    pub fn covers(&self, outer: usize, inner: usize) -> bool {
        self.0[outer][inner]
    }

    /// Whether `outer` covers `inner` and more. Of two equal classes, the first is the wider.
    pub fn is_wider(&self, outer: usize, inner: usize) -> bool {
        self.covers(outer, inner) && (!self.covers(inner, outer) || outer < inner)
    }

    /// The classes that `outer` covers.
    pub fn within(&self, outer: usize) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(move |&inner| self.covers(outer, inner))
    }

    /// The classes that cover `inner`.
    pub fn around(&self, inner: usize) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(move |&outer| self.covers(outer, inner))
    }
}

/// What is applied to the members' mean logits.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Calibration {
    /// `sigmoid(slope * logit + intercept)`, for each class of an independent task.
    Platt(Vec<Platt>),
    /// `softmax(logits / temperature)`, for an exclusive task.
    Temperature(f64),
}

impl Calibration {
    /// With few cases either form stays near the identity, and neither ever reorders photographs.
    pub(super) fn fit(classes: &Classes, cases: &[Case]) -> Self {
        let means: Vec<Vec<f64>> = cases.iter().map(|case| mean_logits(&case.logits)).collect();
        let each = || cases.iter().zip(&means);
        match classes.task() {
            Task::Independent => {
                let fit = |class: usize| {
                    let known = each().filter_map(|(case, at)| Some((at[class], case.has(class)?)));
                    Platt::fit(&known.collect::<Vec<_>>())
                };
                Self::Platt((0..classes.len()).map(fit).collect())
            }
            Task::Exclusive => {
                let actual = |case: &Case| (0..classes.len()).find(|&c| case.has(c) == Some(true));
                let (logits, actual): (Vec<_>, Vec<_>) =
                    each().filter_map(|(case, mean)| Some((mean.clone(), actual(case)?))).unzip();
                Self::Temperature(fit_temperature(&logits, &actual))
            }
        }
    }

    pub(super) fn fits(&self, classes: &Classes) -> bool {
        match (self, classes.task()) {
            (Self::Platt(each), Task::Independent) => {
                each.len() == classes.len() && each.iter().all(|platt| platt.slope > 0.0)
            }
            (Self::Temperature(temperature), Task::Exclusive) => *temperature > 0.0,
            _ => false,
        }
    }

    /// Each class's probability. A class is raised to the likeliest one inside it, rather than
    /// that one lowered: where two outputs disagree, the graver is believed.
    pub(super) fn probabilities(&self, nesting: &Nesting, logits: &[Vec<f32>]) -> Vec<f64> {
        let means = mean_logits(logits);
        let own: Vec<f64> = match self {
            Self::Platt(each) => each.iter().zip(means).map(|(it, x)| it.probability(x)).collect(),
            Self::Temperature(temperature) => {
                softmax(&means.iter().map(|logit| logit / temperature).collect::<Vec<_>>())
            }
        };
        let raised = |class| nesting.within(class).map(|inner| own[inner]).fold(0.0, f64::max);
        (0..own.len()).map(raised).map(rounded).collect()
    }
}

/// Each class's logit, averaged over the members.
pub fn mean_logits(logits: &[Vec<f32>]) -> Vec<f64> {
    let sum = |class: usize| logits.iter().map(|member| f64::from(member[class])).sum::<f64>();
    (0..logits[0].len()).map(|class| sum(class) / logits.len() as f64).collect()
}

/// Probabilities are rounded before they meet thresholds, so that what is printed is what decided.
pub fn rounded(probability: f64) -> f64 {
    (probability * 1e6).round() / 1e6
}
