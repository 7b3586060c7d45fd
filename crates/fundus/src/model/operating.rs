//! Sets a model's thresholds together.
//!
//! Thresholds set one by one add up, until most healthy eyes are referred for something. Here one
//! number, the share of normal eyes referred, is spent across the referring classes where it
//! catches the most: every class is cut at the same likelihood ratio, except that referable
//! diabetic retinopathy is favoured for as long as the others can spare it.

use std::collections::BTreeMap;

use fundus_stats::{conformal_quantile, sigmoid};
use serde::{Deserialize, Serialize};

use super::calibration::rounded;
use super::validation::Sample;
use super::{Error, Model, Nesting, clinical};
use crate::classes::{Classes, Task};
use crate::results::words::LIKELY;

/// The usual share of gradable normal eyes referred. With ungradable ones it stays under a fifth.
pub const NORMAL_REFERRED: f64 = 0.15;
/// The usual rate at which an exclusive task's `possible` holds the truth.
pub const COVERAGE: f64 = 0.9;

/// Fewer validation photographs of a kind than this decide nothing.
pub(super) const ENOUGH: usize = 10;
/// The threshold where there are too few to set one.
const UNTUNED: f64 = 0.3;
/// No share of normal eyes is spent on chances smaller than this.
const LOWEST_REFERRING: f64 = 0.01;
/// A finding that does not refer is not worth showing below this.
const LOWEST_SHOWN: f64 = 0.1;
/// The share of normal eyes in which such a finding may be shown.
const NORMAL_SHOWN: f64 = 0.05;
/// By how much the favoured class's likelihood ratio may be lowered, in the order tried.
const FAVOURS: [f64; 7] = [1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0];
/// Until the favoured class is referred at the first share of a pair, it may push the other classes
/// down to the second.
const BARGAINS: [(f64, f64); 2] = [(0.85, 0.6), (0.9, 0.7)];
/// What a class that starts near or under such a floor may still lose.
const LEEWAY: f64 = 0.07;

/// Changes to a model's [`OperatingPoint`]. What is `None` stays as it was trained.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Adjustment {
    /// The classes that refer.
    pub refer_on: Option<Vec<String>>,
    /// The share of normal eyes to refer. An exclusive task then refers by it, not by its vote.
    pub normal_referred: Option<f64>,
    /// The rate at which an exclusive task's `possible` holds the truth.
    pub coverage: Option<f64>,
}

/// Where a model draws its lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OperatingPoint {
    /// The classes that refer. So does any class inside one of them.
    pub refer_on: Vec<String>,
    /// The share of normal eyes that the thresholds were set to refer, at most.
    pub normal_referred: f64,
    /// The probability from which each class is a finding.
    pub thresholds: BTreeMap<String, f64>,
    /// The rate at which `possible` holds the truth.
    pub coverage: f64,
    /// For an exclusive task, the probability from which each class is `possible`.
    pub possible_from: BTreeMap<String, f64>,
}

impl OperatingPoint {
    pub(super) fn fit(
        classes: &Classes,
        samples: &[Sample],
        refer_on: &[String],
        normal_referred: f64,
        coverage: f64,
    ) -> Result<Self, Error> {
        for (what, share) in [("normal eyes referred", normal_referred), ("coverage", coverage)] {
            if !(share > 0.0 && share < 1.0) {
                let problem = format!("{what} must be a share between 0 and 1, not {share}");
                return Err(Error::Adjustment(problem));
            }
        }
        let referring = positions(classes, refer_on)?;
        let tuner = Tuner::new(classes, samples, &referring, Vec::new());
        let names = classes.names();
        let by_name = |values: Vec<f64>| names.iter().cloned().zip(values).collect();
        let limits = (0..classes.len()).map(|class| possible_from(samples, class, coverage));
        Ok(Self {
            refer_on: referring.iter().map(|&class| names[class].clone()).collect(),
            normal_referred,
            thresholds: by_name(tuner.thresholds(normal_referred)),
            coverage,
            possible_from: match classes.task() {
                Task::Exclusive => by_name(limits.collect()),
                Task::Independent => BTreeMap::new(),
            },
        })
    }

    /// Spends the same share on another list. Only the outermost classes of that list move, so
    /// grades, and findings that do not refer, are reported as before.
    fn referring_on(
        mut self,
        classes: &Classes,
        samples: &[Sample],
        refer_on: &[String],
    ) -> Result<Self, Error> {
        let (names, nesting) = (classes.names(), Nesting::of(classes));
        let listed = positions(classes, refer_on)?;
        if listed == positions(classes, &self.refer_on)? {
            return Ok(self);
        }
        let is_inner = |class: &usize| listed.iter().any(|&outer| nesting.is_wider(outer, *class));
        let outermost: Vec<usize> = listed.iter().copied().filter(|it| !is_inner(it)).collect();
        let inner = (0..names.len()).filter(is_inner);
        let kept = inner.map(|class| (class, self.thresholds[&names[class]])).collect();
        let moved = Tuner::new(classes, samples, &outermost, kept).thresholds(self.normal_referred);
        self.thresholds.extend(outermost.iter().map(|&class| (names[class].clone(), moved[class])));
        self.refer_on = listed.iter().map(|&class| names[class].clone()).collect();
        Ok(self)
    }

    pub(super) fn fits(&self, classes: &Classes) -> bool {
        let is_whole = |values: &BTreeMap<String, f64>| {
            let value = |name| values.get(name).is_some_and(|value| (0.0..=1.0).contains(value));
            classes.iter().all(|class| value(&class.name))
        };
        positions(classes, &self.refer_on).is_ok()
            && is_whole(&self.thresholds)
            && (classes.task() == Task::Independent || is_whole(&self.possible_from))
    }
}

impl Model {
    pub(super) fn adjusted(&self, adjustment: &Adjustment) -> Result<OperatingPoint, Error> {
        let (stored, classes) = (self.operating_point(), self.classes());
        if *adjustment == Adjustment::default() {
            return Ok(stored.clone());
        }
        let samples = self.samples()?;
        let count = normals(classes, &samples).len();
        if adjustment.normal_referred.is_some() && count < ENOUGH {
            return Err(Error::Adjustment(format!(
                "this model was validated on {count} normal eyes, and setting the share of them \
                 that is referred takes {ENOUGH} or more"
            )));
        }
        if adjustment.coverage.is_some() && classes.task() == Task::Independent {
            let problem = "coverage is for an exclusive task, and this model's is independent";
            return Err(Error::Adjustment(problem.into()));
        }
        let point = match (adjustment.normal_referred, adjustment.coverage) {
            (None, None) => stored.clone(),
            (share, coverage) => OperatingPoint::fit(
                classes,
                &samples,
                &stored.refer_on,
                share.unwrap_or(stored.normal_referred),
                coverage.unwrap_or(stored.coverage),
            )?,
        };
        point.referring_on(
            classes,
            &samples,
            adjustment.refer_on.as_ref().unwrap_or(&stored.refer_on),
        )
    }

    /// A warning, if the adjustment's list of referring classes makes any disease harder to find.
    pub fn raised_thresholds(&self, adjustment: &Adjustment) -> Result<Option<String>, Error> {
        let before = self.adjusted(&Adjustment { refer_on: None, ..adjustment.clone() })?;
        let after = self.adjusted(adjustment)?;
        let raised = after.thresholds.iter().filter_map(|(class, &new)| {
            let old = before.thresholds[class];
            (new > old).then(|| format!("{class} from {:.1}% to {:.1}%", 100.0 * old, 100.0 * new))
        });
        Ok(raised.reduce(|all, next| format!("{all}, {next}")).map(|raised| {
            format!(
                "To limit the normal eyes referred, --refer-on raised thresholds: {raised}. \
                 More of these cases will be missed, unless you raise --normal-referred."
            )
        }))
    }
}

/// Where the named diseases are among the classes.
pub(super) fn positions(classes: &Classes, names: &[String]) -> Result<Vec<usize>, Error> {
    let position = |name: &String| {
        let found = classes.position(name);
        found.filter(|&at| clinical::is_disease(&classes.iter().as_slice()[at])).ok_or_else(|| {
            let diseases = classes.iter().filter(|class| clinical::is_disease(class));
            let known = diseases.map(|class| class.name.clone()).collect();
            Error::UnknownClass { name: name.clone(), known }
        })
    };
    let mut positions = names.iter().map(position).collect::<Result<Vec<_>, _>>()?;
    positions.sort_unstable();
    positions.dedup();
    Ok(positions)
}

/// The eyes labelled normal or, in data that has too few, those with none of the diseases.
pub(super) fn normals<'a>(classes: &Classes, samples: &'a [Sample]) -> Vec<&'a Sample> {
    let stated: Vec<&Sample> = samples.iter().filter(|sample| sample.normal).collect();
    if stated.len() >= ENOUGH {
        return stated;
    }
    let is_sick = |sample: &Sample| {
        classes.iter().enumerate().any(|(at, class)| clinical::is_disease(class) && sample.has(at))
    };
    samples.iter().filter(|sample| !is_sick(sample)).collect()
}

/// Split conformal prediction within one class, so that the rate holds for the rare classes too
/// and under any mix of them. A class with too few cases can never be ruled out.
fn possible_from(samples: &[Sample], class: usize, coverage: f64) -> f64 {
    let cases = samples.iter().filter(|sample| sample.has(class));
    let scores: Vec<f64> = cases.map(|sample| -sample.probabilities[class]).collect();
    conformal_quantile(&scores, coverage).map_or(0.0, |score| -score)
}

fn log_odds(probability: f64) -> f64 {
    let probability = probability.clamp(1e-6, 1.0 - 1e-6);
    (probability / (1.0 - probability)).ln()
}

/// A class's prior, as its mean probability: unlike its count, that exists with no positives.
fn base_log_odds(samples: &[Sample], class: usize) -> f64 {
    let sum: f64 = samples.iter().map(|sample| sample.probabilities[class]).sum();
    log_odds(sum / samples.len().max(1) as f64)
}

struct Tuner<'a> {
    samples: &'a [Sample],
    normals: Vec<&'a Sample>,
    nesting: Nesting,
    base_log_odds: Vec<f64>,
    referring: &'a [usize],
    /// Classes that refer too, at thresholds that are settled.
    kept: Vec<(usize, f64)>,
    favoured: Option<usize>,
}

impl<'a> Tuner<'a> {
    fn new(
        classes: &Classes,
        samples: &'a [Sample],
        referring: &'a [usize],
        kept: Vec<(usize, f64)>,
    ) -> Self {
        Self {
            normals: normals(classes, samples),
            nesting: Nesting::of(classes),
            base_log_odds: (0..classes.len()).map(|class| base_log_odds(samples, class)).collect(),
            favoured: clinical::favoured(classes, referring),
            samples,
            referring,
            kept,
        }
    }

    fn thresholds(&self, normal_referred: f64) -> Vec<f64> {
        let mut thresholds = self.best_spending(normal_referred);
        for &class in self.referring {
            thresholds[class] = self.without_waste(class, thresholds[class]);
        }
        for class in (0..thresholds.len()).filter(|class| !self.referring.contains(class)) {
            // A finding implies the classes around it, so it must not refer what they do not.
            let around = self.nesting.around(class).filter(|outer| self.referring.contains(outer));
            let lowest = around.map(|outer| thresholds[outer]).fold(0.0, f64::max);
            thresholds[class] = self.shown_from(class).max(lowest);
        }
        thresholds
    }

    fn best_spending(&self, share: f64) -> Vec<f64> {
        if self.normals.len() < ENOUGH {
            return vec![UNTUNED; self.base_log_odds.len()];
        }
        let even = self.spend(share, FAVOURS[0]);
        let Some(favoured) = self.favoured else { return even };
        let mut best = even.clone();
        for &favour in &FAVOURS[1..] {
            let Some(caught) = self.caught(favoured, &best) else { break };
            let Some((_, floor)) = BARGAINS.iter().find(|(goal, _)| caught < *goal) else { break };
            let next = self.spend(share, favour);
            let is_starved = |&class: &usize| {
                let shares = self.caught(class, &even).zip(self.caught(class, &next));
                shares.is_some_and(|(before, after)| after < floor.min(before - LEEWAY))
            };
            if self.referring.iter().any(is_starved) {
                break;
            }
            best = next;
        }
        best
    }

    /// The lowest thresholds at one likelihood ratio that refer no more than `share` of normals.
    fn spend(&self, share: f64, favour: f64) -> Vec<f64> {
        let at = |log_ratio: f64| -> Vec<f64> {
            let threshold = |(class, base): (usize, &f64)| {
                let discount = if Some(class) == self.favoured { favour.ln() } else { 0.0 };
                // Whatever the share, a disease that is more likely than not is reported.
                rounded(sigmoid(base + log_ratio - discount)).clamp(LOWEST_REFERRING, LIKELY)
            };
            self.base_log_odds.iter().enumerate().map(threshold).collect()
        };
        let allowed = self.normals_allowed(share);
        let (mut low, mut high) = (-20.0_f64, 20.0);
        for _ in 0..24 {
            let middle = low.midpoint(high);
            let thresholds = at(middle);
            if self.normals.iter().filter(|it| self.refers(it, &thresholds)).count() > allowed {
                low = middle;
            } else {
                high = middle;
            }
        }
        at(high)
    }

    /// A line that k of n normal eyes pass is passed by (k + 1) / (n + 1) of new ones.
    fn normals_allowed(&self, share: f64) -> usize {
        ((share * (self.normals.len() + 1) as f64) as usize).saturating_sub(1)
    }

    fn refers(&self, sample: &Sample, thresholds: &[f64]) -> bool {
        let tuned = self.referring.iter().map(|&class| (class, thresholds[class]));
        tuned
            .chain(self.kept.iter().copied())
            .any(|(class, from)| sample.probabilities[class] >= from)
    }

    /// The cases of a class, if there are enough to go by.
    fn positives(&self, class: usize) -> Option<Vec<&Sample>> {
        let positives: Vec<_> = self.samples.iter().filter(|sample| sample.has(class)).collect();
        (positives.len() >= ENOUGH).then_some(positives)
    }

    /// The share of a class's cases that is referred, for whatever reason.
    fn caught(&self, class: usize, thresholds: &[f64]) -> Option<f64> {
        let positives = self.positives(class)?;
        let referred = positives.iter().filter(|sample| self.refers(sample, thresholds)).count();
        Some(referred as f64 / positives.len() as f64)
    }

    /// The share is a limit, not a quota. Where every case is above the threshold, it moves half
    /// way up to the lowest.
    fn without_waste(&self, class: usize, threshold: f64) -> f64 {
        let Some(positives) = self.positives(class) else { return threshold };
        let lowest = positives.iter().map(|it| it.probabilities[class]).fold(1.0, f64::min);
        let half_way = sigmoid(log_odds(threshold).midpoint(log_odds(lowest)));
        rounded(half_way).clamp(threshold, LIKELY)
    }

    /// The threshold of a finding that does not refer: the best for F1, unless that would mark
    /// too many normal eyes.
    fn shown_from(&self, class: usize) -> f64 {
        // On calibrated probabilities the best threshold is half the best F1, which varies far
        // less from sample to sample than the place where that F1 happens to be reached.
        let for_f1 =
            self.positives(class).map_or(UNTUNED, |it| self.best_f1(class, it.len()) / 2.0);
        let mut normals: Vec<f64> = self.normals.iter().map(|it| it.probabilities[class]).collect();
        normals.sort_by(|a, b| b.total_cmp(a));
        let highest_unmarked = normals.get(self.normals_allowed(NORMAL_SHOWN)).unwrap_or(&0.0);
        rounded(for_f1.max(highest_unmarked + 1e-6)).clamp(LOWEST_SHOWN, LIKELY)
    }

    fn best_f1(&self, class: usize, positives: usize) -> f64 {
        let mut known: Vec<_> =
            self.samples.iter().filter(|it| it.present[class].is_some()).collect();
        known.sort_by(|a, b| b.probabilities[class].total_cmp(&a.probabilities[class]));
        let mut found = 0;
        let f1_down_to = |(rank, sample): (usize, &&Sample)| {
            found += usize::from(sample.has(class));
            2.0 * found as f64 / (rank + 1 + positives) as f64
        };
        known.iter().enumerate().map(f1_down_to).fold(0.0, f64::max)
    }
}
