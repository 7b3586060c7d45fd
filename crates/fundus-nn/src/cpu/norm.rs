//! Batch norm in training, with its shortcut and ReLU. Activations are `[pixels, channels]`.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::context::{Context, Cut, Kernel, add_partials};
use super::isa::{Isa, Vector};
use super::memory::Pointer;
use crate::Activation;
use crate::plan::{NORM_MOMENTUM, Normalise, NormaliseBackward, View};

/// Pixels that are taken together for each vector of channels, whose constants then stay in registers.
const STRIP: usize = 8;

/// Calls `visit` with a task's number, some of its pixels, and the first of a vector of channels.
#[inline(always)]
fn strips<I: Isa>(
    isa: I,
    context: &Context,
    view: View,
    visit: impl Fn(usize, Range<usize>, usize) + Sync,
) {
    let cut = tasks(view);
    context.parallel(
        isa,
        cut.count,
        #[inline(always)]
        |task, _| {
            let pixels = cut.range(task);
            for first in pixels.clone().step_by(STRIP) {
                for channel in (0..view.channels).step_by(I::LANES) {
                    visit(task, first..pixels.end.min(first + STRIP), channel);
                }
            }
        },
    );
}

fn tasks(view: View) -> Cut {
    Cut::for_memory(view.pixels(), view.channels)
}

fn partial_values(view: View) -> usize {
    tasks(view).count * 2 * view.channels
}

/// Two sums for each channel, of what `terms` gives for some pixels and a vector of channels.
#[inline(always)]
unsafe fn sum_pairs<I: Isa>(
    isa: I,
    context: &Context,
    view: View,
    partials: Pointer<f32>,
    totals: &mut [f32],
    terms: impl Fn(Range<usize>, usize) -> [Vector<I>; 2] + Sync,
) {
    partials.0.write_bytes(0, partial_values(view));
    strips(
        isa,
        context,
        view,
        #[inline(always)]
        |task, pixels, channel| {
            let [first, second] = terms(pixels, channel);
            isa.add_f32(partials.at(2 * task * view.channels + channel), first);
            isa.add_f32(partials.at((2 * task + 1) * view.channels + channel), second);
        },
    );
    add_partials(partials, tasks(view).count, totals);
}

pub(super) fn sum<I: Isa>(isa: I, view: View, sums: View) -> Kernel {
    // SAFETY: see the back end's notes.
    Kernel::new(partial_values(view), move |context| unsafe {
        let input = context.pixels(view);
        sum_pairs(
            isa,
            context,
            view,
            context.scratch,
            context.slice(sums),
            #[inline(always)]
            move |pixels, channel| {
                let mut sums = [isa.zero(); 2];
                for pixel in pixels {
                    let x = isa.load(input.at(pixel, channel));
                    sums = [sums[0] + x, x.mul_add(x, sums[1])];
                }
                sums
            },
        );
    })
}

/// For each channel, the batch's statistics, and batch norm as `factor * x + offset`.
#[derive(Clone, Copy)]
struct Statistics {
    mean: Pointer<f32>,
    variance: Pointer<f32>,
    factor: Pointer<f32>,
    offset: Pointer<f32>,
}

impl Statistics {
    /// The rows of channels that they take at the start of the scratch memory.
    const ROWS: usize = 4;

    unsafe fn new(context: &Context, norm: &Normalise) -> Self {
        let (channels, count) = (norm.input.channels, norm.input.pixels() as f64);
        let [mean, variance, factor, offset] =
            [0, 1, 2, 3].map(|row| Pointer(context.scratch.at(row * channels)));
        let [sums, scale, shift] =
            [norm.sums, norm.scale, norm.shift].map(|view| context.slice(view));
        for c in 0..channels {
            let average = f64::from(sums[c]) / count;
            *mean.at(c) = average as f32;
            *variance.at(c) =
                (f64::from(sums[channels + c]) / count - average * average).max(0.0) as f32;
            *factor.at(c) = scale[c] / (*variance.at(c) + norm.epsilon).sqrt();
            *offset.at(c) = shift[c] - *mean.at(c) * *factor.at(c);
        }
        Self { mean, variance, factor, offset }
    }

    /// The factor and the offset of a vector of channels.
    #[inline(always)]
    unsafe fn line<I: Isa>(self, isa: I, channel: usize) -> (Vector<I>, Vector<I>) {
        (isa.load_f32(self.factor.at(channel)), isa.load_f32(self.offset.at(channel)))
    }
}

pub(super) fn forward<I: Isa>(isa: I, norm: Normalise) -> Kernel {
    // SAFETY: see the back end's notes.
    Kernel::new(Statistics::ROWS * norm.input.channels, move |context| unsafe {
        let statistics = Statistics::new(context, &norm);
        let count = norm.input.pixels() as f32;
        for (running, batch, correction) in [
            (norm.running_mean, statistics.mean, 1.0),
            (norm.running_variance, statistics.variance, count / (count - 1.0).max(1.0)),
        ] {
            for (c, running) in context.slice(running).iter_mut().enumerate() {
                *running += NORM_MOMENTUM * (*batch.at(c) * correction - *running);
            }
        }
        let (input, output) = (context.pixels(norm.input), context.pixels(norm.output));
        let (shortcut, activation) =
            (norm.shortcut.map(|view| context.pixels(view)), norm.activation);
        strips(
            isa,
            context,
            norm.input,
            #[inline(always)]
            move |_, pixels, channel| {
                let (factor, offset) = statistics.line(isa, channel);
                for pixel in pixels {
                    let mut y = isa.load(input.at(pixel, channel)).mul_add(factor, offset);
                    if let Some(shortcut) = shortcut {
                        y += isa.load(shortcut.at(pixel, channel));
                    }
                    isa.store(
                        output.at(pixel, channel),
                        if activation == Activation::Relu { isa.relu(y) } else { y },
                    );
                }
            },
        );
    })
}

/// With `g` the gradient behind the ReLU and `c = x - mean`:
/// `dx = factor * (g - mean(g) - c * mean(g * c) / (variance + epsilon))`.
pub(super) fn backward<I: Isa>(isa: I, backward: NormaliseBackward) -> Kernel {
    let norm = backward.forward;
    let channels = norm.input.channels;
    // SAFETY: see the back end's notes; the scratch holds the statistics, two sums, and their partials.
    Kernel::new(
        (Statistics::ROWS + 2) * channels + partial_values(norm.input),
        move |context| unsafe {
            let statistics = Statistics::new(context, &norm);
            let [constant, slope, partials] = [0, 1, 2]
                .map(|row| Pointer(context.scratch.at((Statistics::ROWS + row) * channels)));
            let (input, gradient) =
                (context.pixels(norm.input), context.pixels(backward.output_gradient));
            let is_relu = norm.activation == Activation::Relu;
            // With a shortcut, the output tells where the ReLU was open and the first pass stores `g`.
            // Without one, each pass finds that again from the input, which saves a read and a write.
            let output = norm.shortcut.filter(|_| is_relu).map(|_| context.pixels(norm.output));
            let gated_by_input = is_relu && output.is_none();
            let sums = std::slice::from_raw_parts_mut(constant.0, 2 * channels);
            sum_pairs(
                isa,
                context,
                norm.input,
                partials,
                sums,
                #[inline(always)]
                move |pixels, channel| {
                    let (factor, offset) = statistics.line(isa, channel);
                    let (mean, mut sums) =
                        (isa.load_f32(statistics.mean.at(channel)), [isa.zero(); 2]);
                    for pixel in pixels {
                        let (x, mut g) = (
                            isa.load(input.at(pixel, channel)),
                            isa.load(gradient.at(pixel, channel)),
                        );
                        if let Some(output) = output {
                            g = gate(isa, g, isa.load(output.at(pixel, channel)));
                            isa.store(gradient.at(pixel, channel), g);
                        } else if gated_by_input {
                            g = gate(isa, g, x.mul_add(factor, offset));
                        }
                        sums = [sums[0] + g, g.mul_add(x - mean, sums[1])];
                    }
                    sums
                },
            );
            let (scale_gradient, shift_gradient) =
                (context.slice(backward.scale_gradient), context.slice(backward.shift_gradient));
            let count = norm.input.pixels() as f32;
            for c in 0..channels {
                let (variance, factor) =
                    (*statistics.variance.at(c) + norm.epsilon, *statistics.factor.at(c));
                (shift_gradient[c], scale_gradient[c]) =
                    (sums[c], sums[channels + c] / variance.sqrt());
                sums[channels + c] *= -factor / (count * variance);
                sums[c] = -factor * sums[c] / count - sums[channels + c] * *statistics.mean.at(c);
            }
            strips(
                isa,
                context,
                norm.input,
                #[inline(always)]
                move |_, pixels, channel| {
                    let (factor, offset) = statistics.line(isa, channel);
                    let (constant, slope) =
                        (isa.load_f32(constant.at(channel)), isa.load_f32(slope.at(channel)));
                    for pixel in pixels {
                        let (x, mut g) = (
                            isa.load(input.at(pixel, channel)),
                            isa.load(gradient.at(pixel, channel)),
                        );
                        if gated_by_input {
                            g = gate(isa, g, x.mul_add(factor, offset));
                        }
                        isa.store(
                            input.at(pixel, channel),
                            g.mul_add(factor, x.mul_add(slope, constant)),
                        );
                    }
                },
            );
        },
    )
}

/// The gradient where the ReLU's input or output was positive, and zero elsewhere.
#[inline(always)]
fn gate<I: Isa>(isa: I, gradient: Vector<I>, activation: Vector<I>) -> Vector<I> {
    activation.simd_gt(isa.zero()).select(gradient, isa.zero())
}
