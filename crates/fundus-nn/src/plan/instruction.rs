//! The instructions that a back end has kernels for.
//!
//! Activations are `[batch, height, width, channels]`, and their gradients have the same shape.
//! Filters are `[filter height, filter width, input channels, output channels]`.

use super::{Layer, View};
use crate::{Activation, Loss, Normalisation, Window};

/// The share of a batch's statistics in batch norm's running ones, as in PyTorch.
pub(crate) const NORM_MOMENTUM: f32 = 0.1;

/// Whether a result replaces its destination or is added to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Write {
    Replace,
    Add,
}

/// Warps, recolours and normalises the pictures. Zeros surround them in `output`, from `border`
/// rows above and columns to the left, so that the first convolution needs no padding.
/// If `output` has six channels, the last three hold what rounding took from the first three.
#[derive(Clone, Debug)]
pub(crate) struct Augment {
    pub size: usize,
    pub border: [usize; 2],
    pub normalisation: Normalisation,
    pub output: View,
}

/// The channels of a picture.
pub(crate) const COLOURS: usize = 3;

/// Where a convolution reads and writes. Backward passes take the same, with gradients in place of
/// one activation or both.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub window: Window,
    pub input: View,
    pub output: View,
}

/// A layer that is not trained, with its batch norm folded in:
/// `output = activation(factor * (input * filter) + bias + shortcut)`, by its [`Layer::constants`].
#[derive(Clone, Debug)]
pub(crate) struct FoldedConvolve {
    pub geometry: Geometry,
    pub layer: Layer,
    pub shortcut: Option<View>,
    pub activation: Activation,
}

/// Batch norm on the batch's own statistics: `output = activation(norm(input) + shortcut)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Normalise {
    pub input: View,
    /// Each channel's sum, then each channel's sum of squares.
    pub sums: View,
    pub epsilon: f32,
    pub scale: View,
    pub shift: View,
    pub running_mean: View,
    pub running_variance: View,
    pub shortcut: Option<View>,
    pub activation: Activation,
    pub pooling: Option<Pooling>,
    pub output: View,
}

impl Normalise {
    pub fn pool(&self, pooling: Pooling) -> Geometry {
        Geometry { window: pooling.window, input: self.input, output: self.output }
    }
}

/// A max pool between a [`Normalise`]'s norm and its activation, so that the larger picture is
/// never written. It does not go with a shortcut.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pooling {
    pub window: Window,
    /// As [`Instruction::MaxPool`] gives them.
    pub choices: View,
    /// The input at each of those taps.
    pub chosen: View,
}

/// The gradients of a [`Normalise`]. Its input is replaced by the input's gradient. With a
/// shortcut, `output_gradient` is replaced by the shortcut's gradient.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NormaliseBackward {
    pub forward: Normalise,
    pub output_gradient: View,
    pub scale_gradient: View,
    pub shift_gradient: View,
}

/// The linear head. Its matrix is `[outputs, channels]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Head {
    pub features: View,
    /// The features' mean over each picture.
    pub pooled: View,
    pub matrix: View,
    pub bias: View,
    pub logits: View,
}

/// The gradients of a [`Head`] whose `logits` hold their own gradient.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HeadBackward {
    pub forward: Head,
    pub matrix_gradient: View,
    pub bias_gradient: View,
    /// `None` when everything below the head is frozen.
    pub features_gradient: Option<View>,
}

/// One step of the optimiser; see [`Coefficients`](crate::optimiser::Coefficients).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Update {
    pub weights: View,
    pub gradient: View,
    pub first_moment: View,
    pub second_moment: View,
    pub average: Option<View>,
}

#[derive(Clone, Debug)]
pub(crate) enum Instruction {
    Augment(Augment),
    FoldedConvolve(FoldedConvolve),
    /// `output = input * filter`, and the output's sums as [`Sum`](Self::Sum) gives them.
    Convolve {
        geometry: Geometry,
        filter: View,
        sums: Option<View>,
    },
    /// From the gradient in `geometry.output` to the one in `geometry.input`.
    ConvolveBackward {
        geometry: Geometry,
        filter: View,
        write: Write,
    },
    /// From the activations in `geometry.input` and the gradient in `geometry.output`.
    FilterGradient {
        geometry: Geometry,
        gradient: View,
    },
    /// Each channel's sum, then each channel's sum of squares.
    Sum {
        input: View,
        sums: View,
    },
    Normalise(Normalise),
    NormaliseBackward(NormaliseBackward),
    /// `choices` gets the number of the first largest tap under each window.
    MaxPool {
        geometry: Geometry,
        choices: Option<View>,
    },
    /// From the gradient in `geometry.output` to the one in `geometry.input`.
    MaxPoolBackward {
        geometry: Geometry,
        choices: View,
        write: Write,
    },
    /// The 3 x 3 mean. It is symmetric, so it is its own backward pass.
    AveragePool {
        input: View,
        output: View,
        write: Write,
    },
    /// The head at each pixel of the features, which gives class activation maps.
    Maps {
        features: View,
        matrix: Vec<f32>,
        bias: Vec<f32>,
        maps: View,
    },
    Head(Head),
    /// The loss against the batch's targets, and its gradient by the logits.
    Loss {
        loss: Loss,
        logits: View,
        value: View,
        gradient: View,
    },
    HeadBackward(HeadBackward),
    Update(Update),
    /// The last line of an [`Update`] alone, for running statistics.
    Average {
        values: View,
        average: View,
    },
}

/// The views that an instruction touches.
pub(crate) struct Access {
    pub reads: Vec<View>,
    /// These may be read as well.
    pub writes: Vec<View>,
}

impl Instruction {
    pub(crate) fn access(&self) -> Access {
        let access = |reads: &[Option<View>], writes: &[Option<View>]| Access {
            reads: reads.iter().flatten().copied().collect(),
            writes: writes.iter().flatten().copied().collect(),
        };
        let plain = |reads: &[View], writes: &[View]| Access {
            reads: reads.to_vec(),
            writes: writes.to_vec(),
        };
        match *self {
            Self::Augment(Augment { output, .. }) => plain(&[], &[output]),
            Self::FoldedConvolve(FoldedConvolve { geometry, shortcut, .. }) => {
                access(&[Some(geometry.input), shortcut], &[Some(geometry.output)])
            }
            Self::Convolve { geometry, filter, sums } => {
                access(&[Some(geometry.input), Some(filter)], &[Some(geometry.output), sums])
            }
            Self::ConvolveBackward { geometry, filter: other, .. }
            | Self::MaxPoolBackward { geometry, choices: other, .. } => {
                plain(&[geometry.output, other], &[geometry.input])
            }
            Self::FilterGradient { geometry, gradient } => {
                plain(&[geometry.input, geometry.output], &[gradient])
            }
            Self::Sum { input, sums: output }
            | Self::AveragePool { input, output, .. }
            | Self::Maps { features: input, maps: output, .. }
            | Self::Average { values: input, average: output } => plain(&[input], &[output]),
            Self::Normalise(norm) => access(
                &[
                    Some(norm.input),
                    Some(norm.sums),
                    Some(norm.scale),
                    Some(norm.shift),
                    norm.shortcut,
                ],
                &[
                    Some(norm.output),
                    Some(norm.running_mean),
                    Some(norm.running_variance),
                    norm.pooling.map(|it| it.choices),
                    norm.pooling.map(|it| it.chosen),
                ],
            ),
            Self::NormaliseBackward(NormaliseBackward {
                forward: norm,
                output_gradient,
                scale_gradient,
                shift_gradient,
            }) => {
                // Without a shortcut, the input alone tells where the ReLU was open.
                let output = norm.shortcut.map(|_| norm.output);
                let (choices, chosen) = norm.pooling.map(|it| (it.choices, it.chosen)).unzip();
                access(
                    &[Some(norm.sums), Some(norm.scale), Some(norm.shift), output, choices, chosen],
                    &[norm.input, output_gradient, scale_gradient, shift_gradient].map(Some),
                )
            }
            Self::MaxPool { geometry, choices } => {
                access(&[Some(geometry.input)], &[Some(geometry.output), choices])
            }
            Self::Head(head) => {
                plain(&[head.features, head.matrix, head.bias], &[head.pooled, head.logits])
            }
            Self::Loss { logits, value, gradient, .. } => plain(&[logits], &[value, gradient]),
            Self::HeadBackward(HeadBackward {
                forward: head,
                matrix_gradient,
                bias_gradient,
                features_gradient,
            }) => access(
                &[head.pooled, head.matrix, head.logits].map(Some),
                &[Some(matrix_gradient), Some(bias_gradient), features_gradient],
            ),
            Self::Update(update) => access(
                &[Some(update.gradient)],
                &[
                    Some(update.weights),
                    Some(update.first_moment),
                    Some(update.second_moment),
                    update.average,
                ],
            ),
        }
    }
}
