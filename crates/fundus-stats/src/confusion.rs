//! Figures that come from counting answers.

use serde::Serialize;

use crate::{macro_mean, share};

/// The answers about one class against the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// Present and found.
    pub true_positives: u64,
    /// Absent but found.
    pub false_positives: u64,
    /// Present but missed.
    pub false_negatives: u64,
    /// Absent and not found.
    pub true_negatives: u64,
}

/// From pairs of (actual, predicted).
impl FromIterator<(bool, bool)> for Counts {
    fn from_iter<Pairs: IntoIterator<Item = (bool, bool)>>(pairs: Pairs) -> Self {
        let pairs = pairs.into_iter().map(|(actual, predicted)| (actual.into(), predicted.into()));
        Confusion::of(2, pairs).class(1)
    }
}

impl Counts {
    /// The cases in which the class is present.
    pub fn positives(&self) -> u64 {
        self.true_positives + self.false_negatives
    }

    /// The cases in which the class is absent.
    pub fn negatives(&self) -> u64 {
        self.true_negatives + self.false_positives
    }

    /// TP / (TP + FN), also called recall.
    pub fn sensitivity(&self) -> Option<f64> {
        share(self.true_positives, self.positives())
    }

    /// TN / (TN + FP).
    pub fn specificity(&self) -> Option<f64> {
        share(self.true_negatives, self.negatives())
    }

    /// TP / (TP + FP), also called precision.
    pub fn ppv(&self) -> Option<f64> {
        share(self.true_positives, self.true_positives + self.false_positives)
    }

    /// 2 TP / (2 TP + FP + FN), the harmonic mean of PPV and sensitivity.
    pub fn f1(&self) -> Option<f64> {
        let twice = 2 * self.true_positives;
        share(twice, twice + self.false_positives + self.false_negatives)
    }

    /// F1 as if half the cases were positive. Always answering "present" scores 2/3.
    pub fn balanced_f1(&self) -> Option<f64> {
        let sensitivity = self.sensitivity()?;
        Some(2.0 * sensitivity / (2.0 + sensitivity - self.specificity()?))
    }

    /// The share of answers that were right.
    pub fn accuracy(&self) -> Option<f64> {
        share(self.true_positives + self.true_negatives, self.positives() + self.negatives())
    }
}

/// How often each class was taken for each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confusion {
    classes: usize,
    cells: Vec<u64>,
    total: u64,
}

impl Confusion {
    /// A matrix with nothing counted yet.
    pub fn new(classes: usize) -> Self {
        Self { classes, cells: vec![0; classes * classes], total: 0 }
    }

    /// Counts pairs of (actual, predicted), each below `classes`.
    pub fn of(classes: usize, pairs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut confusion = Self::new(classes);
        for (actual, predicted) in pairs {
            confusion.add(actual, predicted, 1);
        }
        confusion
    }

    /// Counts `times` more cases of `actual` that were called `predicted`.
    pub fn add(&mut self, actual: usize, predicted: usize, times: u64) {
        self.cells[actual * self.classes..][..self.classes][predicted] += times;
        self.total += times;
    }

    /// How many classes there are.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// What the cases of one class were called.
    pub fn row(&self, actual: usize) -> &[u64] {
        &self.cells[actual * self.classes..][..self.classes]
    }

    /// How many cases were counted.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// One class against the rest.
    pub fn class(&self, class: usize) -> Counts {
        let true_positives = self.row(class)[class];
        let positives: u64 = self.row(class).iter().sum();
        let called: u64 = (0..self.classes).map(|actual| self.row(actual)[class]).sum();
        Counts {
            true_positives,
            false_positives: called - true_positives,
            false_negatives: positives - true_positives,
            true_negatives: self.total() + true_positives - positives - called,
        }
    }

    /// The share of answers that were right.
    pub fn accuracy(&self) -> Option<f64> {
        share((0..self.classes).map(|class| self.row(class)[class]).sum(), self.total())
    }

    /// The mean of a figure over the classes for which it is defined.
    pub fn macro_mean(&self, figure: impl Fn(&Counts) -> Option<f64>) -> Option<f64> {
        macro_mean((0..self.classes).map(|class| figure(&self.class(class))))
    }

    /// The mean sensitivity of the classes that occur.
    pub fn balanced_accuracy(&self) -> Option<f64> {
        self.macro_mean(Counts::sensitivity)
    }

    /// The mean F1 of the classes that occur or are answered.
    pub fn macro_f1(&self) -> Option<f64> {
        self.macro_mean(Counts::f1)
    }
}
