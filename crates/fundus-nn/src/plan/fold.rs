//! Folds batch norm into a layer that is not trained.

use super::to_engine_order;
use crate::weights::level;
use crate::{Error, Tensors};

/// Where a layer's tensors are. A back end takes them in one at a time, so that a model is never
/// in memory as f32 all at once.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    pub member: usize,
    /// The filter's, in PyTorch's order.
    pub shape: Vec<usize>,
    /// How many times the input has the filter's channels, as parts that are to be added.
    pub repeats: usize,
    pub filter: String,
    /// Scale, shift, running mean and running variance.
    pub norm: [String; 4],
    pub epsilon: f32,
}

/// A layer as `factor * (input * filter) + bias`, with a factor and a bias for each output channel.
pub(crate) struct Constants {
    pub filter: Vec<f32>,
    pub factors: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Layer {
    /// The filter is given in int8 levels. One that was stored so is then whole numbers, which bf16
    /// holds exactly. Unlike an activation's, a filter's rounding does not average out over pixels.
    pub fn constants(&self, members: &[&dyn Tensors]) -> Result<Constants, Error> {
        let (weights, channels) = (members[self.member], self.shape[0]);
        let [scale, shift, mean, variance] =
            self.norm.each_ref().map(|name| weights.values(name, &[channels]));
        let (scale, shift, mean, variance) = (scale?, shift?, mean?, variance?);
        let mut filter = weights.values(&self.filter, &self.shape)?.into_owned();
        let (mut factors, mut bias, length) = (Vec::new(), Vec::new(), filter.len() / channels);
        for (c, values) in filter.chunks_exact_mut(length).enumerate() {
            let (level, factor) = (level(values), scale[c] / (variance[c] + self.epsilon).sqrt());
            values.iter_mut().for_each(|value| *value /= level);
            factors.push(factor * level);
            bias.push(shift[c] - mean[c] * factor);
        }
        Ok(Constants { filter: self.laid_out(&filter), factors, bias })
    }

    /// From PyTorch's order to the engine's, for all the input's channels.
    pub fn laid_out(&self, filter: &[f32]) -> Vec<f32> {
        let filter = to_engine_order(&self.shape, filter);
        if self.repeats == 1 {
            return filter;
        }
        let taps = filter.chunks_exact(self.shape[0] * self.shape[1]);
        taps.flat_map(|tap| tap.repeat(self.repeats)).collect()
    }
}
