//! The linear head and the loss. Features are `[batch, pixels, channels]`, logits `[batch, outputs]`.

use fearless_simd::prelude::*;

use super::context::Kernel;
use super::isa::Isa;
use crate::plan::{Head, HeadBackward, View};
use crate::{Batch, Loss};

/// `logits = matrix x features + bias`, for one pixel or one picture.
#[inline(always)]
unsafe fn linear<I: Isa>(
    isa: I,
    features: *const f32,
    matrix: &[f32],
    bias: &[f32],
    logits: *mut f32,
) {
    for (output, (row, bias)) in
        matrix.chunks_exact(matrix.len() / bias.len()).zip(bias).enumerate()
    {
        let mut sum = isa.zero();
        for channel in (0..row.len()).step_by(I::LANES) {
            sum = isa
                .load_f32(features.add(channel))
                .mul_add(isa.load_f32(row.as_ptr().add(channel)), sum);
        }
        *logits.add(output) = sum.reduce_sum() + bias;
    }
}

pub(super) fn maps<I: Isa>(
    isa: I,
    features: View,
    matrix: Vec<f32>,
    bias: Vec<f32>,
    maps: View,
) -> Kernel {
    Kernel::new(0, move |context| {
        let (input, output) = (context.pixels(features), context.pixels(maps));
        context.parallel(
            isa,
            features.pixels(),
            #[inline(always)]
            // SAFETY: see the back end's notes.
            |pixel, widened| unsafe {
                for channel in (0..features.channels).step_by(I::LANES) {
                    isa.store_f32(widened.add(channel), isa.load(input.at(pixel, channel)));
                }
                linear(isa, widened, &matrix, &bias, output.at(pixel, 0));
            },
        );
    })
}

pub(super) fn forward<I: Isa>(isa: I, head: Head) -> Kernel {
    let area = head.features.height * head.features.width;
    // SAFETY: see the back end's notes.
    Kernel::new(0, move |context| unsafe {
        let (input, pooled, logits) = (
            context.pixels(head.features),
            context.pixels(head.pooled),
            context.pixels(head.logits),
        );
        let (matrix, bias) = (&*context.slice(head.matrix), &*context.slice(head.bias));
        context.parallel(
            isa,
            head.features.batch,
            #[inline(always)]
            |picture, _| {
                for channel in (0..head.features.channels).step_by(I::LANES) {
                    let mut sum = isa.zero();
                    for pixel in picture * area..(picture + 1) * area {
                        sum += isa.load(input.at(pixel, channel));
                    }
                    isa.store_f32(pooled.at(picture, channel), sum / area as f32);
                }
                linear(isa, pooled.at(picture, 0), matrix, bias, logits.at(picture, 0));
            },
        );
    })
}

pub(super) fn backward<I: Isa>(isa: I, backward: HeadBackward) -> Kernel {
    let head = backward.forward;
    let (channels, outputs, area) =
        (head.features.channels, head.logits.channels, head.features.height * head.features.width);
    // SAFETY: see the back end's notes.
    Kernel::new(0, move |context| unsafe {
        let [pooled, matrix, gradient] =
            [head.pooled, head.matrix, head.logits].map(|view| &*context.slice(view));
        let [matrix_gradient, bias_gradient] =
            [backward.matrix_gradient, backward.bias_gradient].map(|view| context.slice(view));
        matrix_gradient.fill(0.0);
        bias_gradient.fill(0.0);
        for (features, gradient) in
            pooled.chunks_exact(channels).zip(gradient.chunks_exact(outputs))
        {
            for ((row, bias), gradient) in
                matrix_gradient.chunks_exact_mut(channels).zip(&mut *bias_gradient).zip(gradient)
            {
                *bias += gradient;
                row.iter_mut().zip(features).for_each(|(sum, feature)| *sum += gradient * feature);
            }
        }
        let Some(result) = backward.features_gradient.map(|view| context.pixels(view)) else {
            return;
        };
        context.parallel(
            isa,
            head.features.batch,
            #[inline(always)]
            |picture, _| {
                for channel in (0..channels).step_by(I::LANES) {
                    let mut sum = isa.zero();
                    for (output, &gradient) in
                        gradient[picture * outputs..][..outputs].iter().enumerate()
                    {
                        sum = isa
                            .load_f32(matrix.as_ptr().add(output * channels + channel))
                            .mul_add(gradient / area as f32, sum);
                    }
                    for pixel in picture * area..(picture + 1) * area {
                        isa.store(result.at(pixel, channel), sum);
                    }
                }
            },
        );
    })
}

pub(super) fn loss(loss: Loss, logits: View, value: View, gradient: View) -> Kernel {
    Kernel::new(0, move |context| {
        // SAFETY: these are three different buffers.
        let [logits, value, gradient] =
            [logits, value, gradient].map(|view| unsafe { context.slice(view) });
        let Batch { targets, shifts, .. } = context.inputs.batch;
        for ((shifted, logit), shift) in gradient.iter_mut().zip(logits).zip(shifts) {
            *shifted = *logit + shift;
        }
        let (sum, weight) = match &loss {
            Loss::Softmax { class_weights } => softmax(gradient, targets, class_weights),
            Loss::Sigmoid { positive_weights } => sigmoid(gradient, targets, positive_weights),
        };
        let scale = if weight > 0.0 { weight.recip() } else { 0.0 };
        value[0] = sum * scale;
        gradient.iter_mut().for_each(|gradient| *gradient *= scale);
    })
}

/// The summed loss and the summed weight. The logits are replaced by the gradient of the former.
fn softmax(logits: &mut [f32], targets: &[f32], weights: &[f32]) -> (f32, f32) {
    let classes = weights.len();
    let (mut sum, mut total_weight) = (0.0, 0.0);
    for (logits, targets) in logits.chunks_mut(classes).zip(targets.chunks(classes)) {
        let largest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let log_total = largest + logits.iter().map(|x| (x - largest).exp()).sum::<f32>().ln();
        let weight: f32 = targets.iter().zip(weights).map(|(target, weight)| target * weight).sum();
        for (class, logit) in logits.iter_mut().enumerate() {
            let (log_probability, share) = (*logit - log_total, targets[class] * weights[class]);
            sum -= share * log_probability;
            *logit = weight * log_probability.exp() - share;
        }
        total_weight += weight;
    }
    (sum, total_weight)
}

/// The summed loss and the number of assessed findings. The logits are replaced by the gradient
/// of the former.
fn sigmoid(logits: &mut [f32], targets: &[f32], weights: &[f32]) -> (f32, f32) {
    let softplus = |x: f32| x.max(0.0) + (-x.abs()).exp().ln_1p();
    let (mut sum, mut assessed) = (0.0, 0.0);
    for ((value, &target), weight) in logits.iter_mut().zip(targets).zip(weights.iter().cycle()) {
        let logit = std::mem::take(value);
        if !target.is_nan() {
            let (positive, negative, probability) =
                (weight * target, 1.0 - target, 1.0 / (1.0 + (-logit).exp()));
            sum += positive * softplus(-logit) + negative * softplus(logit);
            assessed += 1.0;
            *value = (positive + negative) * probability - positive;
        }
    }
    (sum, assessed)
}
