//! Scores predictions against labels.
