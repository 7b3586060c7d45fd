//! Whether a model may run in bf16: speed must never cost the answer.

use fundus_stats::auroc;

use super::{Case, Judge};
use crate::results::Row;

/// The AUROC that a class may lose.
const AUROC_LOST: f64 = 0.002;
/// The share of `refer` decisions under which changes must stay.
const CHANGED: f64 = 0.005;

/// What bf16 costs on the validation photographs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    /// By the class that loses most.
    auroc_lost: f64,
    changed: usize,
    photographs: usize,
}

impl Cost {
    /// `None` unless there are cases, and the same ones in both.
    pub fn of(judge: &Judge, in_bf16: &[Case], in_f32: &[Case]) -> Option<Self> {
        let classes = in_f32.first().filter(|_| in_f32.len() == in_bf16.len())?.targets.len();
        let [fast, exact]: [Vec<Row>; 2] = [in_bf16, in_f32]
            .map(|cases| cases.iter().map(|case| judge.decide(&case.logits, 0)).collect());
        let area = |rows: &[Row], class: usize| {
            let pairs = rows.iter().zip(in_f32);
            auroc(
                pairs
                    .filter_map(|(row, case)| Some((row.probabilities[class].1, case.has(class)?))),
            )
        };
        let losses =
            (0..classes).filter_map(|class| Some(area(&exact, class)? - area(&fast, class)?));
        Some(Self {
            auroc_lost: losses.fold(0.0, f64::max),
            changed: fast
                .iter()
                .zip(&exact)
                .filter(|(fast, exact)| fast.refer != exact.refer)
                .count(),
            photographs: in_f32.len(),
        })
    }

    pub fn is_negligible(self) -> bool {
        self.auroc_lost <= AUROC_LOST && (self.changed as f64) < CHANGED * self.photographs as f64
    }

    /// For the model card.
    pub fn in_words(cost: Option<Self>) -> String {
        let Some(cost @ Self { auroc_lost, changed, photographs }) = cost else {
            return "It was not checked in bf16, so it always runs in f32.".into();
        };
        let runs =
            if cost.is_negligible() { "runs in bf16 where it can" } else { "always runs in f32" };
        format!(
            "In bf16, {changed} of {photographs} decisions to refer changed and the largest loss \
             of AUROC was {auroc_lost:.4}, so it {runs}."
        )
    }
}
