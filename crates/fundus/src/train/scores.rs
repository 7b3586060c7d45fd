//! Loss, F1 and AUROC from raw logits.

use fundus_stats::{Counts, auroc, macro_mean, sigmoid, softmax};
use serde::{Deserialize, Serialize};

use super::plan::Example;
use crate::classes::{Classes, Task};
use crate::dataset::Split;

pub(super) fn probabilities(task: Task, logits: &[f32]) -> Vec<f64> {
    let logits: Vec<f64> = logits.iter().copied().map(f64::from).collect();
    match task {
        Task::Exclusive => softmax(&logits),
        Task::Independent => logits.into_iter().map(sigmoid).collect(),
    }
}

/// Sums over some photographs. It is part of a checkpoint, so that a resumed log has no seam.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    loss: f64,
    photographs: usize,
    /// For each class, photographs by truth and then by answer.
    outcomes: Vec<[[u64; 2]; 2]>,
}

impl Tally {
    pub fn add(&mut self, task: Task, example: &Example, logits: &[f32], loss: f64) {
        self.loss += loss;
        self.photographs += 1;
        self.outcomes.resize(logits.len(), Default::default());
        let top = (0..logits.len()).max_by(|&a, &b| logits[a].total_cmp(&logits[b]));
        for (class, truth) in example.truth.iter().enumerate() {
            let answer = match task {
                Task::Exclusive => top == Some(class),
                Task::Independent => logits[class] > 0.0,
            };
            if let Some(truth) = truth {
                self.outcomes[class][usize::from(*truth)][usize::from(answer)] += 1;
            }
        }
    }

    pub fn mean_loss(&self) -> f64 {
        self.loss / self.photographs as f64
    }

    pub fn macro_f1(&self) -> Option<f64> {
        macro_mean(self.counts().map(|counts| counts.f1()))
    }

    fn counts(&self) -> impl Iterator<Item = Counts> {
        self.outcomes.iter().map(
            |&[[true_negatives, false_positives], [false_negatives, true_positives]]| Counts {
                true_positives,
                false_positives,
                false_negatives,
                true_negatives,
            },
        )
    }
}

/// How a member does on photographs that it is not trained on, before any calibration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldOutScores {
    /// The side that was scored.
    pub held_out: Split,
    /// Cross-entropy, with no weights.
    #[serde(rename = "validation_loss")]
    pub loss: f64,
    /// The mean over the classes.
    #[serde(rename = "validation_f1")]
    pub f1: Option<f64>,
    /// The mean over the diseases, each as if half of the photographs had it.
    #[serde(rename = "validation_balanced_f1")]
    pub balanced_f1: Option<f64>,
    /// The mean over the classes.
    #[serde(rename = "validation_auroc")]
    pub auroc: Option<f64>,
}

impl HeldOutScores {
    /// `examples` are of one side, and there is at least one.
    pub(super) fn of(classes: &Classes, examples: &[&Example], logits: &[Vec<f32>]) -> Self {
        let task = classes.task();
        let mut tally = Tally::default();
        for (example, logits) in examples.iter().zip(logits) {
            tally.add(task, example, logits, cross_entropy(task, example, logits));
        }
        let diseases =
            tally.counts().zip(classes.iter()).filter(|(_, class)| !class.labels[0].is_normal());
        Self {
            held_out: examples[0].split,
            loss: tally.mean_loss(),
            f1: tally.macro_f1(),
            balanced_f1: macro_mean(diseases.map(|(counts, _)| counts.balanced_f1())),
            auroc: macro_mean(class_aurocs(classes, examples, logits)),
        }
    }
}

pub(super) fn class_aurocs(
    classes: &Classes,
    examples: &[&Example],
    logits: &[Vec<f32>],
) -> Vec<Option<f64>> {
    let scores: Vec<_> =
        logits.iter().map(|logits| probabilities(classes.task(), logits)).collect();
    let of_class = |class: usize| {
        auroc(
            examples
                .iter()
                .zip(&scores)
                .filter_map(|(example, scores)| Some((scores[class], example.truth[class]?))),
        )
    };
    (0..classes.len()).map(of_class).collect()
}

/// Of the true class, or the mean over the findings that were assessed.
fn cross_entropy(task: Task, example: &Example, logits: &[f32]) -> f64 {
    let of_truth: Vec<f64> = (probabilities(task, logits).into_iter().zip(&example.truth))
        .filter_map(|(probability, truth)| match (truth, task) {
            (Some(true), _) => Some(probability),
            (Some(false), Task::Independent) => Some(1.0 - probability),
            _ => None,
        })
        .collect();
    -of_truth.iter().map(|probability| probability.max(f64::EPSILON).ln()).sum::<f64>()
        / of_truth.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::tests::{assert_close, plan};

    #[test]
    fn scores_match_a_case_worked_by_hand() {
        // Three normal eyes and one with disease; the chance of disease is 1/4, 1/4, 9/10, 3/4.
        let plan = plan(Task::Exclusive, &[3, 1]);
        let logits = [1.0 / 3.0, 1.0 / 3.0, 9.0, 3.0_f32].map(|odds| vec![0.0, odds.ln()]);
        let scores =
            HeldOutScores::of(&plan.classes, &plan.examples.iter().collect::<Vec<_>>(), &logits);
        let found = [Some(scores.loss), scores.f1, scores.balanced_f1, scores.auroc];
        let loss = -(3.0 * 0.75_f32.ln() + 0.1_f32.ln()) / 4.0;
        let expected = [loss, (0.8 + 2.0 / 3.0) / 2.0, 6.0 / 7.0, 2.0 / 3.0];
        assert_close(&found.map(|score| score.unwrap() as f32), &expected);
    }
}
