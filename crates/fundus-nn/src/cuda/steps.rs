//! Each instruction as launches of our kernels; convolutions and batch norm have their own files.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::compile::{GROUP, THREADS};
use super::descriptor::Address;
use super::inputs::Places;
use super::launch::{Context, Step, blocks, groups};
use super::memory::{ALIGNMENT, Memory};
use super::tuning::Tuner;
use super::{Cuda, norm};
use crate::plan::{
    Augment, Constants, Geometry, Head, HeadBackward, Instruction, Update, View, Write,
};
use crate::{Error, Loss};

pub(super) struct Builder<'a> {
    pub cuda: &'a Cuda,
    pub tuner: &'a mut Tuner,
    /// On which constants are sent.
    pub stream: &'a Arc<CudaStream>,
    /// Of the layers that are not trained, in their order.
    pub constants: VecDeque<Constants>,
    pub places: Places,
    /// The bytes of an instance so far.
    pub bytes: usize,
    /// The most bytes of [`Context::scratch`] that a step needs.
    pub scratch: usize,
    /// By a buffer's number, where its copy in cuDNN's layout is kept for the backward pass.
    pub copies: HashMap<usize, usize>,
}

/// `Window` of pool.cu.
pub(super) fn window(Geometry { window, .. }: Geometry) -> [u32; 2] {
    assert_eq!((window.size, window.stride), ([3, 3], 2));
    window.padding.map(|number| number as u32)
}

/// The blocks of a pass back through a max pool: a thread takes a group of two by two inputs.
pub(super) fn quads(Geometry { window, input, .. }: Geometry) -> usize {
    let [height, width] = [input.height + window.padding[0], input.width + window.padding[1]];
    groups(View { height: height.div_ceil(2), width: width.div_ceil(2), ..input })
}

impl Builder<'_> {
    /// So many bytes of each instance, as their offset.
    pub fn reserve(&mut self, bytes: usize) -> usize {
        let start = self.bytes.next_multiple_of(ALIGNMENT);
        self.bytes = start + bytes;
        start
    }

    pub fn need_scratch(&mut self, bytes: usize) {
        self.scratch = self.scratch.max(bytes.next_multiple_of(ALIGNMENT));
    }

    /// Values that all instances share.
    pub fn constant(&self, values: &[f32]) -> Result<Memory, Error> {
        let memory = Memory::new(self.stream, size_of_val(values))?;
        memory.upload(0, bytemuck::cast_slice(values))?;
        Ok(memory)
    }

    pub fn step(&mut self, instruction: &Instruction) -> Result<Step, Error> {
        let places = self.places;
        let adds = |write| u32::from(write == Write::Add);
        Ok(match *instruction {
            Instruction::Augment(Augment { size, border, normalisation, output }) => {
                Box::new(move |context| {
                    let [size, top, left] =
                        [size, border[0], border[1]].map(|number| number as u32);
                    let (pictures, normalisation) = (
                        context.memory.at(places.pictures),
                        [normalisation.mean, normalisation.deviation],
                    );
                    let arguments =
                        (pictures, context.view(output), size, top, left, normalisation);
                    context.launch("augment", blocks(output.pixels()), arguments)
                })
            }
            Instruction::FoldedConvolve(ref folded) => self.folded(folded)?,
            Instruction::Convolve { geometry, filter, sums } => {
                let convolve = self.forward(geometry, filter)?;
                let sum = sums.map(|sums| self.sum(geometry.output, sums));
                Box::new(move |context| {
                    std::iter::once(&convolve).chain(&sum).try_for_each(|step| step(context))
                })
            }
            Instruction::ConvolveBackward { geometry, filter, write } => {
                self.backward(geometry, filter, write)?
            }
            Instruction::FilterGradient { geometry, gradient } => {
                self.filter_gradient(geometry, gradient)?
            }
            Instruction::Sum { input, sums } => self.sum(input, sums),
            Instruction::Normalise(norm) => norm::forward(norm),
            Instruction::NormaliseBackward(backward) => self.normalise_backward(backward),
            Instruction::MaxPool { geometry, choices } => Box::new(move |context| {
                let [input, output] = [geometry.input, geometry.output].map(|it| context.view(it));
                let arguments = (input, window(geometry), output, context.optional(choices));
                context.launch("max_pool", groups(geometry.output), arguments)
            }),
            Instruction::MaxPoolBackward { geometry, choices, write } => Box::new(move |context| {
                let [result, gradient, choices] =
                    [geometry.input, geometry.output, choices].map(|it| context.view(it));
                let arguments = (result, window(geometry), gradient, choices, adds(write));
                context.launch("max_pool_backward", quads(geometry), arguments)
            }),
            Instruction::AveragePool { input, output, write } => Box::new(move |context| {
                let arguments = (context.view(input), context.view(output), adds(write));
                context.launch("average_pool", groups(output), arguments)
            }),
            Instruction::Maps { features, ref matrix, ref bias, maps } => {
                let constants = [self.constant(matrix)?, self.constant(bias)?];
                Box::new(move |context| {
                    let weights = constants.each_ref().map(|memory| memory.start);
                    linear(context, features, weights, 0, maps)
                })
            }
            Instruction::Head(Head { features, pooled, matrix, bias, logits }) => {
                Box::new(move |context| {
                    let weights = [matrix, bias].map(|view| context.address(view));
                    linear(context, features, weights, context.address(pooled), logits)
                })
            }
            Instruction::Loss { ref loss, logits, value, gradient } => {
                self.loss(loss, [logits, value, gradient])?
            }
            Instruction::HeadBackward(backward) => {
                Box::new(move |context| head_backward(context, backward))
            }
            Instruction::Update(Update {
                weights,
                gradient,
                first_moment,
                second_moment,
                average,
            }) => Box::new(move |context| {
                let [w, g, m, v] =
                    [weights, gradient, first_moment, second_moment].map(|it| context.address(it));
                let (step, average) =
                    (context.memory.at(places.coefficients), context.optional(average).start);
                context.launch(
                    "update",
                    blocks(weights.len().div_ceil(4)),
                    (step, weights.len() as u32, w, g, m, v, average),
                )
            }),
            Instruction::Average { values, average } => Box::new(move |context| {
                let (step, count) = (context.memory.at(places.coefficients), values.len());
                let arguments =
                    (step, count as u32, context.address(values), context.address(average));
                context.launch("average", blocks(count), arguments)
            }),
        })
    }

    fn loss(&mut self, loss: &Loss, views: [View; 3]) -> Result<Step, Error> {
        let (weights, labels) = (self.constant(loss.weights())?, self.places.labels);
        let exclusive = u32::from(matches!(loss, Loss::Softmax { .. }));
        let (batch, classes) = (views[0].batch as u32, views[0].channels as u32);
        Ok(Box::new(move |context| {
            let (labels, weights) = (context.memory.at(labels), weights.at(0));
            let [logits, value, gradient] = views.map(|view| context.address(view));
            context.launch(
                "loss",
                1,
                (logits, labels, weights, exclusive, batch, classes, value, gradient),
            )
        }))
    }
}

/// Each row of `logits` from the mean of its share of the features' pixels.
fn linear(
    context: &Context,
    features: View,
    [matrix, bias]: [Address; 2],
    pooled: Address,
    logits: View,
) -> Result<(), Error> {
    assert!(features.channels <= GROUP * THREADS);
    let (area, outputs) = ((features.pixels() / logits.pixels()) as u32, logits.channels as u32);
    let arguments =
        (context.view(features), area, matrix, bias, outputs, pooled, context.address(logits));
    context.launch("head", logits.pixels(), arguments)
}

fn head_backward(context: &Context, backward: HeadBackward) -> Result<(), Error> {
    let HeadBackward { forward: head, matrix_gradient, bias_gradient, features_gradient } =
        backward;
    let [pooled, gradient, matrix, by_matrix, by_bias] =
        [head.pooled, head.logits, head.matrix, matrix_gradient, bias_gradient]
            .map(|it| context.address(it));
    let [batch, channels, outputs] =
        [head.pooled.batch, head.pooled.channels, head.logits.channels].map(|count| count as u32);
    let arguments = (pooled, gradient, batch, channels, outputs, by_matrix, by_bias);
    context.launch("head_gradient", blocks(head.matrix.len()), arguments)?;
    let Some(result) = features_gradient else { return Ok(()) };
    context.launch(
        "head_backward",
        groups(result),
        (gradient, matrix, outputs, context.view(result)),
    )
}
