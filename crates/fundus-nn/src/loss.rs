//! What training minimises.

/// A loss over a batch's logits.
#[derive(Clone, Debug, PartialEq)]
pub enum Loss {
    /// Cross-entropy, as the weighted mean over the batch. A target is a distribution over classes.
    Softmax {
        /// The weight of each class.
        class_weights: Vec<f32>,
    },
    /// Binary cross-entropy, as the mean over the assessed findings. A target is in 0 to 1, or NaN
    /// for a finding that was not assessed.
    Sigmoid {
        /// For each class, the weight of a positive against a negative.
        positive_weights: Vec<f32>,
    },
}

impl Loss {
    /// One a class.
    pub(crate) fn weights(&self) -> &[f32] {
        let (Self::Softmax { class_weights: weights }
        | Self::Sigmoid { positive_weights: weights }) = self;
        weights
    }
}
