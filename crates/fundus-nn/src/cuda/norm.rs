//! Batch norm as launches of the kernels in norm.cu.

use cudarc::driver::DeviceRepr;

use super::compile::{AHEAD, GROUP, THREADS};
use super::descriptor::Address;
use super::launch::{Activations, Context, Step, groups};
use super::steps::{Builder, quads, window};
use crate::plan::{Normalise, NormaliseBackward, View};
use crate::{Activation, Error};

/// The most blocks of a pass: about as many as a large card runs at once.
const MOST_STRIPS: usize = 528;

/// `Norm` of norm.cu.
#[derive(Clone, Copy)]
#[repr(C)]
struct Norm {
    views: [Activations; 3],
    floats: [Address; 3],
    count: f32,
    epsilon: f32,
    relu: u32,
}

// SAFETY: it is laid out as the kernels' type is.
unsafe impl DeviceRepr for Norm {}

impl Norm {
    /// With `input` in the place of the norm's own.
    fn new(context: &Context, norm: &Normalise, input: View) -> Self {
        Self {
            views: [Some(input), norm.shortcut, Some(norm.output)].map(|it| context.optional(it)),
            floats: [norm.sums, norm.scale, norm.shift].map(|view| context.address(view)),
            count: norm.input.pixels() as f32,
            epsilon: norm.epsilon,
            relu: u32::from(norm.activation == Activation::Relu),
        }
    }
}

/// The blocks of a pass. They depend on the shape alone, so sums keep their order.
fn strips(view: View) -> usize {
    assert!(view.channels <= GROUP * THREADS);
    let chunks = view.pixels().div_ceil(THREADS / (view.channels / GROUP) * AHEAD);
    chunks.div_ceil(chunks.div_ceil(MOST_STRIPS).max(2))
}

/// From the partial sums in the scratch memory to two rows of totals.
fn add_partials(context: &Context, view: View, [first, second]: [Address; 2]) -> Result<(), Error> {
    let arguments = (context.scratch, strips(view) as u32, view.channels as u32, first, second);
    context.launch("add_partials", 2 * view.channels / GROUP, arguments)
}

pub(super) fn forward(norm: Normalise) -> Step {
    Box::new(move |context| {
        let shared = Norm::new(context, &norm, norm.input);
        let [mean, variance] =
            [norm.running_mean, norm.running_variance].map(|it| context.address(it));
        let Some(pooling) = norm.pooling else {
            let kernel = if norm.shortcut.is_some() { "normalise_adding" } else { "normalise" };
            return context.launch(kernel, strips(norm.input), (shared, mean, variance));
        };
        let [choices, chosen] = [pooling.choices, pooling.chosen].map(|it| context.view(it));
        let arguments = (shared, mean, variance, window(norm.pool(pooling)), choices, chosen);
        context.launch("normalise_pooling", groups(norm.output), arguments)
    })
}

impl Builder<'_> {
    fn need_partials(&mut self, view: View) {
        self.need_scratch(strips(view) * 2 * view.channels * size_of::<f32>());
    }

    pub(super) fn sum(&mut self, input: View, sums: View) -> Step {
        self.need_partials(input);
        Box::new(move |context| {
            context.launch("sum", strips(input), (context.view(input), context.scratch))?;
            let (first, row) = (context.address(sums), input.channels * size_of::<f32>());
            add_partials(context, input, [first, first + row as Address])
        })
    }

    pub(super) fn normalise_backward(&mut self, backward: NormaliseBackward) -> Step {
        let norm = backward.forward;
        // Behind a max pool, only the inputs that it chose have a gradient.
        let summed = norm.pooling.map_or(norm.input, |pooling| pooling.chosen);
        self.need_partials(summed);
        Box::new(move |context| {
            let gradient = context.view(backward.output_gradient);
            let totals @ [by_shift, by_scale] =
                [backward.shift_gradient, backward.scale_gradient].map(|it| context.address(it));
            let kernel =
                if norm.shortcut.is_some() { "sum_gradients_adding" } else { "sum_gradients" };
            let arguments = (Norm::new(context, &norm, summed), gradient, context.scratch);
            context.launch(kernel, strips(summed), arguments)?;
            add_partials(context, summed, totals)?;
            let shared = Norm::new(context, &norm, norm.input);
            let Some(pooling) = norm.pooling else {
                let arguments = (shared, gradient, by_shift, by_scale);
                return context.launch("normalise_backward", strips(norm.input), arguments);
            };
            let (pool, choices) = (norm.pool(pooling), context.view(pooling.choices));
            let arguments = (shared, gradient, by_shift, by_scale, window(pool), choices);
            context.launch("normalise_pooling_backward", quads(pool), arguments)
        })
    }
}
