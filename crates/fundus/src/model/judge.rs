//! From the members' logits to a result.

use fundus_stats::softmax;
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::calibration::{mean_logits, rounded};
use super::{Adjustment, Calibration, Error, Model, Nesting, OperatingPoint, clinical, operating};
use crate::classes::{Classes, Task};
use crate::results::words::{self, LIKELY, NORMAL};
use crate::results::{Row, Urgency};

/// What, beyond its vote, makes an exclusive task refer.
#[derive(Clone, Copy, PartialEq)]
enum Doubt {
    /// A referring class tied for the most votes.
    Tie,
    /// That, or a referring class past its threshold.
    Threshold,
}

/// A model's calibration and thresholds, without its networks.
#[derive(Clone)]
pub struct Judge {
    id: String,
    classes: Classes,
    names: Vec<String>,
    nesting: Nesting,
    calibration: Calibration,
    point: OperatingPoint,
    /// For each class: whether it, or a class around it, is one to refer on.
    refers: Vec<bool>,
    doubt: Doubt,
}

impl Model {
    /// What decides this model's results, at its own operating point or a moved one.
    pub fn judge(&self, adjustment: &Adjustment) -> Result<Judge, Error> {
        let (classes, point) = (self.classes().clone(), self.adjusted(adjustment)?);
        let nesting = Nesting::of(&classes);
        let referring = operating::positions(&classes, &point.refer_on)?;
        let refers = |class| nesting.around(class).any(|outer| referring.contains(&outer));
        Ok(Judge {
            id: self.id.clone(),
            names: classes.names(),
            calibration: self.calibration().clone(),
            refers: (0..classes.len()).map(refers).collect(),
            doubt: adjustment.normal_referred.map_or(Doubt::Tie, |_| Doubt::Threshold),
            classes,
            nesting,
            point,
        })
    }
}

impl Judge {
    /// The thresholds in use.
    pub fn operating_point(&self) -> &OperatingPoint {
        &self.point
    }

    /// The result for one photograph, from each member's logit for each class. `seed` breaks a
    /// tied vote.
    ///
    /// # Panics
    /// If there is no member, or one lacks a logit for some class.
    pub fn decide(&self, logits: &[Vec<f32>], seed: u64) -> Row {
        let probabilities = self.calibration.probabilities(&self.nesting, logits);
        let row = match self.classes.task() {
            Task::Independent => self.findings(&probabilities),
            Task::Exclusive => self.vote(logits, &probabilities, seed),
        };
        Row {
            confident: row.confidence.map(|confidence| confidence > LIKELY),
            dr_grade: clinical::dr_grade(&self.classes, row.diseases()).map(String::from),
            refer: Some(row.urgency > Some(Urgency::None)),
            model: Some(self.id.clone()),
            probabilities: self.names.iter().cloned().zip(probabilities).collect(),
            ..row
        }
    }

    fn each(&self) -> std::ops::Range<usize> {
        0..self.names.len()
    }

    fn passes(&self, class: usize, probabilities: &[f64]) -> bool {
        probabilities[class] >= self.point.thresholds[&self.names[class]]
    }

    fn urgency(&self, class: usize, probability: f64) -> Urgency {
        if self.refers[class] {
            clinical::urgency(&self.names[class], probability)
        } else {
            Urgency::None
        }
    }

    fn findings(&self, probabilities: &[f64]) -> Row {
        let is_found = |&class: &usize| {
            self.nesting.within(class).any(|inner| self.passes(inner, probabilities))
        };
        let mut found: Vec<usize> = self.each().filter(is_found).collect();
        let urgency = |class: usize| self.urgency(class, probabilities[class]);
        found.sort_by(|&a, &b| {
            urgency(b).cmp(&urgency(a)).then(probabilities[b].total_cmp(&probabilities[a]))
        });
        // The chance that none is present, taking the classes that do not nest as independent.
        let is_outermost = |&class: &usize| !self.each().any(|it| self.nesting.is_wider(it, class));
        let none = self.each().filter(is_outermost).map(|class| 1.0 - probabilities[class]);
        let first = found.first().copied();
        Row {
            prediction: Some(first.map_or(NORMAL, |class| &self.names[class]).to_owned()),
            confidence: Some(first.map_or(rounded(none.product()), |class| probabilities[class])),
            findings: Some(found.iter().map(|&class| self.names[class].clone()).collect()),
            urgency: Some(first.map_or(Urgency::None, urgency)),
            ..Row::default()
        }
    }

    /// The rule of Pandey et al.: the most votes win, a tie is broken at random, and confidence
    /// is the winner's share of the softmax of the mean logits, before any calibration.
    fn vote(&self, logits: &[Vec<f32>], probabilities: &[f64], seed: u64) -> Row {
        let mut votes = vec![0; self.names.len()];
        for member in logits {
            votes[self
                .each()
                .fold(0, |best, it| if member[it] > member[best] { it } else { best })] += 1;
        }
        let tied: Vec<usize> =
            self.each().filter(|&it| votes.iter().max() == Some(&votes[it])).collect();
        let winner = *tied.choose(&mut ChaCha8Rng::seed_from_u64(seed)).expect("some class leads");
        let confidence = rounded(softmax(&mean_logits(logits))[winner]);

        // A coin may choose the prediction, but it must not send a patient home.
        let is_doubted = |class: usize| {
            tied.contains(&class)
                || (self.doubt == Doubt::Threshold && self.passes(class, probabilities))
        };
        let doubted = self.each().filter(|&class| self.refers[class] && is_doubted(class));
        let doubted = doubted.max_by(|&a, &b| probabilities[a].total_cmp(&probabilities[b]));
        let (urgency, reason) = match doubted.filter(|_| !self.refers[winner]) {
            None => (self.urgency(winner, confidence), None),
            Some(class) => {
                let why = if tied.contains(&class) { "had as many votes" } else { "is possible" };
                let reason =
                    format!("referred because {} {why}", words::disease(&self.names[class]));
                (self.urgency(class, probabilities[class]), Some(reason))
            }
        };
        let is_possible = |&class: &usize| {
            tied.contains(&class)
                || probabilities[class] >= self.point.possible_from[&self.names[class]]
        };
        Row {
            prediction: Some(self.names[winner].clone()),
            confidence: Some(confidence),
            urgency: Some(urgency),
            reason,
            possible: Some(
                self.each().filter(is_possible).map(|it| self.names[it].clone()).collect(),
            ),
            majority: Some(tied.len() == 1),
            ..Row::default()
        }
    }
}
