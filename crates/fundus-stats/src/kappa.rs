//! Agreement beyond chance.

use crate::Confusion;

/// What it costs to give one class for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disagreement {
    /// Every mistake costs the same: Cohen's kappa.
    Equal,
    /// The distance between two ordered grades.
    Linear,
    /// The square of that distance, as is usual for grades of retinopathy.
    Quadratic,
}

impl Confusion {
    /// 1 - observed cost / cost expected by chance. Undefined when only one class ever occurs.
    pub fn kappa(&self, disagreement: Disagreement) -> Option<f64> {
        let margins: Vec<_> = (0..self.classes()).map(|class| self.class(class)).collect();
        let (mut observed, mut expected) = (0.0, 0.0);
        for (actual, row) in margins.iter().enumerate() {
            for (predicted, column) in margins.iter().enumerate() {
                let distance = actual.abs_diff(predicted) as f64;
                let cost = match disagreement {
                    Disagreement::Equal => distance.min(1.0),
                    Disagreement::Linear => distance,
                    Disagreement::Quadratic => distance * distance,
                };
                let called = column.true_positives + column.false_positives;
                observed += cost * self.row(actual)[predicted] as f64;
                expected += cost * row.positives() as f64 * called as f64;
            }
        }
        (expected > 0.0).then(|| 1.0 - observed * self.total() as f64 / expected)
    }
}

/// Fleiss' kappa, from the votes that each class got in each case.
///
/// Cases may have different numbers of votes: each case then weighs the same, and one with fewer
/// than two votes is passed over.
pub fn fleiss_kappa(votes: &[Vec<u64>]) -> Option<f64> {
    let mut shares = vec![0.0; votes.iter().map(Vec::len).max()?];
    let (mut cases, mut agreement) = (0.0, 0.0);
    for case in votes {
        let raters: u64 = case.iter().sum();
        if raters < 2 {
            continue;
        }
        let agreeing_pairs: u64 = case.iter().map(|&count| count * count - count).sum();
        agreement += agreeing_pairs as f64 / (raters * (raters - 1)) as f64;
        for (share, &count) in shares.iter_mut().zip(case) {
            *share += count as f64 / raters as f64;
        }
        cases += 1.0;
    }
    let chance: f64 = shares.iter().map(|share| (share / cases).powi(2)).sum();
    (cases > 0.0 && chance < 1.0).then(|| (agreement / cases - chance) / (1.0 - chance))
}
