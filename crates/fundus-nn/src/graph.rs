//! A network's layers, in the order in which they run.

use crate::Normalisation;

/// The head's matrix, `[outputs, channels]`.
pub(crate) const HEAD_WEIGHT: &str = "fc.weight";
/// The head's bias, `[outputs]`.
pub(crate) const HEAD_BIAS: &str = "fc.bias";

/// The output of a node: its index in [`Graph::nodes`].
pub type Value = usize;

/// The extent of one picture's activations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Rows.
    pub height: usize,
    /// Columns.
    pub width: usize,
    /// Values a pixel.
    pub channels: usize,
}

/// How a filter or a pool slides over its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Rows and columns that it covers.
    pub size: [usize; 2],
    /// Its step, in both directions.
    pub stride: usize,
    /// Rows added above and below, and columns added on either side.
    pub padding: [usize; 2],
}

impl Window {
    /// A window that stays inside its input.
    pub(crate) const fn valid(height: usize, width: usize) -> Self {
        Self { size: [height, width], stride: 1, padding: [0, 0] }
    }

    /// A window padded so that, at stride 1, the output is as large as the input.
    pub(crate) const fn same(height: usize, width: usize) -> Self {
        Self { size: [height, width], stride: 1, padding: [height / 2, width / 2] }
    }

    pub(crate) const fn with_stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    pub(crate) const fn taps(self) -> usize {
        self.size[0] * self.size[1]
    }

    fn output(self, input: Shape, channels: usize) -> Shape {
        let along = |axis: usize, length: usize| {
            (length + 2 * self.padding[axis] - self.size[axis]) / self.stride + 1
        };
        Shape { height: along(0, input.height), width: along(1, input.width), channels }
    }
}

/// The function that ends a [`Convolution`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// `x`.
    Identity,
    /// `max(x, 0)`.
    Relu,
}

/// `activation(batch_norm(convolve(input)) + shortcut)`, the unit that these networks are made of.
#[derive(Clone, Debug)]
pub struct Convolution {
    /// What is convolved.
    pub input: Value,
    /// The filter's geometry.
    pub window: Window,
    /// The filter is the tensor `<filter>.weight`; it has no bias.
    pub filter: String,
    /// Batch norm has the tensors `<norm>.weight`, `.bias`, `.running_mean` and `.running_var`.
    pub norm: String,
    /// Added before the activation.
    pub shortcut: Option<Value>,
    /// Applied last.
    pub activation: Activation,
}

impl Convolution {
    pub(crate) fn filter_name(&self) -> String {
        format!("{}.weight", self.filter)
    }

    /// Scale, shift, running mean and running variance.
    pub(crate) fn norm_names(&self) -> [String; 4] {
        ["weight", "bias", "running_mean", "running_var"]
            .map(|part| format!("{}.{part}", self.norm))
    }
}

/// What a node computes.
#[derive(Clone, Debug)]
pub enum Operation {
    /// The normalised picture.
    Input,
    /// A convolution with its batch norm.
    Convolution(Convolution),
    /// The largest value under the window.
    MaxPool(Value, Window),
    /// The mean of 3 x 3 values at stride 1, with one row and column of zeros around the input.
    AveragePool(Value),
    /// The parts' channels, side by side.
    Concatenate(Vec<Value>),
}

/// A layer.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it computes.
    pub operation: Operation,
    /// Its output.
    pub shape: Shape,
    /// The part of the network that it belongs to, counted from the input.
    pub stage: usize,
}

/// A network at one input size. The last node's output is averaged over its pixels and goes
/// through the linear head, `fc.weight` and `fc.bias`.
#[derive(Clone, Debug)]
pub struct Graph {
    /// The layers. Each reads only earlier ones, and the first is the input.
    pub nodes: Vec<Node>,
    /// What every batch norm adds to the variance.
    pub epsilon: f32,
    /// The number of logits.
    pub outputs: usize,
    /// Applied to the picture.
    pub normalisation: Normalisation,
    stage: usize,
}

impl Graph {
    pub(crate) const INPUT: Value = 0;

    pub(crate) fn new(size: usize, outputs: usize, normalisation: Normalisation) -> Self {
        let shape = Shape { height: size, width: size, channels: 3 };
        let nodes = vec![Node { operation: Operation::Input, shape, stage: 0 }];
        Self { nodes, epsilon: 1e-5, outputs, normalisation, stage: 0 }
    }

    pub(crate) fn shape(&self, value: Value) -> Shape {
        self.nodes[value].shape
    }

    pub(crate) fn features(&self) -> Value {
        self.nodes.len() - 1
    }

    pub(crate) fn next_stage(&mut self) {
        self.stage += 1;
    }

    fn push(&mut self, operation: Operation, shape: Shape) -> Value {
        self.nodes.push(Node { operation, shape, stage: self.stage });
        self.features()
    }

    pub(crate) fn convolve(&mut self, convolution: Convolution, channels: usize) -> Value {
        assert!(channels.is_multiple_of(16), "kernels work on whole vectors of channels");
        let shape = convolution.window.output(self.shape(convolution.input), channels);
        self.push(Operation::Convolution(convolution), shape)
    }

    pub(crate) fn max_pool(&mut self, input: Value, window: Window) -> Value {
        let shape = self.shape(input);
        self.push(Operation::MaxPool(input, window), window.output(shape, shape.channels))
    }

    pub(crate) fn average_pool(&mut self, input: Value) -> Value {
        self.push(Operation::AveragePool(input), self.shape(input))
    }

    pub(crate) fn concatenate(&mut self, parts: &[Value]) -> Value {
        let channels = parts.iter().map(|&part| self.shape(part).channels).sum();
        self.push(
            Operation::Concatenate(parts.to_vec()),
            Shape { channels, ..self.shape(parts[0]) },
        )
    }

    /// Each convolution, with its filter's shape in PyTorch's order.
    pub(crate) fn convolutions(&self) -> impl Iterator<Item = (&Convolution, [usize; 4])> {
        self.nodes.iter().filter_map(|node| match &node.operation {
            Operation::Convolution(convolution) => {
                let [height, width] = convolution.window.size;
                Some((
                    convolution,
                    [node.shape.channels, self.shape(convolution.input).channels, height, width],
                ))
            }
            _ => None,
        })
    }

    /// The name and shape of every tensor below the head.
    pub(crate) fn body_tensors(&self) -> impl Iterator<Item = (String, Vec<usize>)> {
        self.convolutions().flat_map(|(convolution, shape)| {
            let norm = convolution.norm_names().map(|name| (name, vec![shape[0]]));
            std::iter::once((convolution.filter_name(), shape.to_vec())).chain(norm)
        })
    }

    /// The name and shape of the head's matrix and bias.
    pub(crate) fn head_tensors(&self) -> [(String, Vec<usize>); 2] {
        let channels = self.shape(self.features()).channels;
        [(HEAD_WEIGHT.into(), vec![self.outputs, channels]), (HEAD_BIAS.into(), vec![self.outputs])]
    }
}
