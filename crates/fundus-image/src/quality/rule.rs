//! The fitted rules, each one hidden layer over the measures.

use std::sync::LazyLock;

/// A picture of something else.
pub(super) static FOREIGN: LazyLock<Rule> =
    LazyLock::new(|| Rule::parse(include_str!("foreign.txt")));
/// Too dark, bright or blurred.
pub(super) static POOR: LazyLock<Rule> = LazyLock::new(|| Rule::parse(include_str!("poor.txt")));
/// Neither disc nor macula in view.
pub(super) static PERIPHERAL: LazyLock<Rule> =
    LazyLock::new(|| Rule::parse(include_str!("peripheral.txt")));

pub(super) struct Rule {
    threshold: f32,
    units: Vec<Unit>,
}

struct Unit {
    vote: f32,
    bias: f32,
    weights: Vec<f32>,
}

impl Rule {
    /// After the comment: a line with the threshold, then a line a unit.
    fn parse(text: &str) -> Self {
        let mut rows = text.lines().filter(|line| !line.starts_with('#')).map(|line| {
            line.split(' ')
                .map(|number| number.parse().expect("the rule is numbers"))
                .collect::<Vec<f32>>()
        });
        let threshold = rows.next().expect("the rule has a threshold")[0];
        Self {
            threshold,
            units: rows
                .map(|row| Unit { vote: row[0], bias: row[1], weights: row[2..].to_vec() })
                .collect(),
        }
    }

    /// Whether `Σ vote · max(0, bias + weights · measures)` is past the threshold.
    pub fn holds(&self, measures: &[f32]) -> bool {
        let score = self.units.iter().map(|unit| {
            assert_eq!(unit.weights.len(), measures.len(), "the rule was fitted to other measures");
            let sum: f32 =
                unit.weights.iter().zip(measures).map(|(weight, measure)| weight * measure).sum();
            unit.vote * (unit.bias + sum).max(0.0)
        });
        score.sum::<f32>() > self.threshold
    }
}
