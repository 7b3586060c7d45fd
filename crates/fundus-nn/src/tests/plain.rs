//! What each instruction should write, by its definition, in f64 and with no thought for speed.

use crate::backend::Inputs;
use crate::optimiser::{FIRST_DECAY, SECOND_DECAY};
use crate::plan::{
    Augment, Geometry, Head, Instruction, Layer, NORM_MOMENTUM, Normalise, NormaliseBackward, View,
    Write,
};
use crate::{Activation, Loss, Picture, Weights, Window};

pub type Values = Vec<f64>;
type Read<'a> = &'a dyn Fn(View) -> Values;

pub fn expected(
    instruction: &Instruction,
    inputs: &Inputs,
    weights: &Weights,
    read: Read,
) -> Vec<(View, Values)> {
    let start =
        |view: View, write| if write == Write::Add { read(view) } else { vec![0.0; view.len()] };
    match *instruction {
        Instruction::Augment(ref instruction) => {
            vec![(instruction.output, augment(instruction, inputs.batch.pictures))]
        }
        Instruction::FoldedConvolve(ref folded) => {
            let Layer { shape, filter, norm, epsilon, .. } = &folded.layer;
            let filter = folded.layer.laid_out(&weights.get(filter).unwrap().values);
            let [scale, shift, mean, variance] =
                norm.each_ref().map(|name| widen(&weights.get(name).unwrap().values));
            let mut output =
                convolve(folded.geometry, &read(folded.geometry.input), &widen(&filter));
            for (value, c) in output.iter_mut().zip((0..shape[0]).cycle()) {
                let deviation = (variance[c] + f64::from(*epsilon)).sqrt();
                *value = (*value - mean[c]) / deviation * scale[c] + shift[c];
            }
            vec![(
                folded.geometry.output,
                activate(output, folded.shortcut.map(read), folded.activation),
            )]
        }
        Instruction::Convolve { geometry, filter, sums } => {
            let output = convolve(geometry, &read(geometry.input), &read(filter));
            let sums = sums.map(|view| (view, channel_sums(&output, view.channels)));
            sums.into_iter().chain([(geometry.output, output)]).collect()
        }
        Instruction::ConvolveBackward { geometry, filter, write } => {
            let (mut result, gradient, filter) =
                (start(geometry.input, write), read(geometry.output), read(filter));
            products(geometry, |input, weight, output| {
                result[input] += filter[weight] * gradient[output]
            });
            vec![(geometry.input, result)]
        }
        Instruction::FilterGradient { geometry, gradient: view } => {
            let (mut result, values, gradient) =
                (vec![0.0; view.len()], read(geometry.input), read(geometry.output));
            products(geometry, |input, weight, output| {
                result[weight] += values[input] * gradient[output]
            });
            vec![(view, result)]
        }
        Instruction::Sum { input, sums } => {
            vec![(sums, channel_sums(&read(input), input.channels))]
        }
        Instruction::Normalise(norm) => normalise(norm, read),
        Instruction::NormaliseBackward(backward) => normalise_backward(backward, read),
        Instruction::MaxPool { geometry, choices } => {
            let [largest, chosen, _] =
                max_pool(geometry, &read(geometry.input), &read(geometry.input));
            choices
                .map(|view| (view, chosen))
                .into_iter()
                .chain([(geometry.output, largest)])
                .collect()
        }
        Instruction::MaxPoolBackward { geometry, choices, write } => {
            let result = start(geometry.input, write);
            vec![(geometry.input, unpool(geometry, &read(geometry.output), &read(choices), result))]
        }
        Instruction::AveragePool { input, output, write } => {
            let (mut result, values) = (start(output, write), read(input));
            pooled(Geometry { window: Window::same(3, 3), input, output }, |input, _, output| {
                result[output] += values[input] / 9.0
            });
            vec![(output, result)]
        }
        Instruction::Maps { features, ref matrix, ref bias, maps } => {
            vec![(maps, linear(&read(features), &widen(matrix), &widen(bias)))]
        }
        Instruction::Head(head) => {
            let mut pooled = vec![0.0; head.pooled.len()];
            let features = read(head.features);
            averaged(head, |feature, mean, share| pooled[mean] += features[feature] * share);
            vec![
                (head.logits, linear(&pooled, &read(head.matrix), &read(head.bias))),
                (head.pooled, pooled),
            ]
        }
        Instruction::Loss { ref loss, logits, value, gradient } => {
            let shifted = read(logits).into_iter().zip(widen(inputs.batch.shifts));
            let logits: Values = shifted.map(|(logit, shift)| logit + shift).collect();
            let targets = widen(inputs.batch.targets);
            let slope = |at: usize| {
                let [mut lower, mut upper] = [logits.clone(), logits.clone()];
                (lower[at], upper[at]) = (logits[at] - 1e-5, logits[at] + 1e-5);
                (loss_value(loss, &upper, &targets) - loss_value(loss, &lower, &targets)) / 2e-5
            };
            vec![
                (value, vec![loss_value(loss, &logits, &targets)]),
                (gradient, (0..logits.len()).map(slope).collect()),
            ]
        }
        Instruction::HeadBackward(backward) => {
            let head = backward.forward;
            let [pooled, matrix, gradient] = [head.pooled, head.matrix, head.logits].map(read);
            let [mut by_pooled, mut by_matrix, mut by_bias, mut by_features] =
                [head.pooled, head.matrix, head.bias, head.features]
                    .map(|view| vec![0.0; view.len()]);
            let (channels, outputs) = (head.pooled.channels, head.logits.channels);
            for (at, gradient) in gradient.into_iter().enumerate() {
                by_bias[at % outputs] += gradient;
                for c in 0..channels {
                    by_matrix[at % outputs * channels + c] +=
                        gradient * pooled[at / outputs * channels + c];
                    by_pooled[at / outputs * channels + c] +=
                        gradient * matrix[at % outputs * channels + c];
                }
            }
            averaged(head, |feature, mean, share| by_features[feature] = by_pooled[mean] * share);
            let features = backward.features_gradient.map(|view| (view, by_features));
            features
                .into_iter()
                .chain([(backward.matrix_gradient, by_matrix), (backward.bias_gradient, by_bias)])
                .collect()
        }
        Instruction::Update(update) => {
            let step = inputs.coefficients;
            let [mut w, g, mut m, mut v] =
                [update.weights, update.gradient, update.first_moment, update.second_moment]
                    .map(read);
            for at in 0..w.len() {
                let g = g[at] + f64::from(step.penalty) * w[at];
                m[at] = FIRST_DECAY * m[at] + (1.0 - FIRST_DECAY) * g;
                v[at] = SECOND_DECAY * v[at] + (1.0 - SECOND_DECAY) * g * g;
                let divisor = f64::from(step.root_scale) * v[at].sqrt() + f64::from(step.floor);
                w[at] = f64::from(step.shrink) * w[at] - f64::from(step.rate) * m[at] / divisor;
            }
            let average = update.average.map(|view| (view, blend(&read(view), &w, step.blend)));
            average
                .into_iter()
                .chain([(update.weights, w), (update.first_moment, m), (update.second_moment, v)])
                .collect()
        }
        Instruction::Average { values, average } => {
            vec![(average, blend(&read(average), &read(values), inputs.coefficients.blend))]
        }
    }
}

pub fn widen(values: &[f32]) -> Values {
    values.iter().copied().map(f64::from).collect()
}

fn blend(old: &[f64], new: &[f64], share: f32) -> Values {
    old.iter().zip(new).map(|(old, new)| old + f64::from(share) * (new - old)).collect()
}

/// Each input pixel, tap and output pixel that a window brings together.
fn taps(Geometry { window, input, output }: Geometry, mut visit: impl FnMut(usize, usize, usize)) {
    for pixel in 0..output.pixels() {
        let (picture, y, x) = (
            pixel / output.width / output.height,
            pixel / output.width % output.height,
            pixel % output.width,
        );
        for tap in 0..window.taps() {
            let row = (y * window.stride + tap / window.size[1]).wrapping_sub(window.padding[0]);
            let column = (x * window.stride + tap % window.size[1]).wrapping_sub(window.padding[1]);
            if row < input.height && column < input.width {
                visit((picture * input.height + row) * input.width + column, tap, pixel);
            }
        }
    }
}

/// Each input, weight and output that a convolution brings together.
fn products(geometry: Geometry, mut visit: impl FnMut(usize, usize, usize)) {
    let (inputs, outputs) = (geometry.input.channels, geometry.output.channels);
    taps(geometry, |source, tap, destination| {
        for input in 0..inputs {
            for output in 0..outputs {
                visit(
                    source * inputs + input,
                    (tap * inputs + input) * outputs + output,
                    destination * outputs + output,
                );
            }
        }
    });
}

/// Each input, tap and output that a pool brings together.
fn pooled(geometry: Geometry, mut visit: impl FnMut(usize, usize, usize)) {
    let channels = geometry.input.channels;
    taps(geometry, |source, tap, destination| {
        (0..channels).for_each(|c| visit(source * channels + c, tap, destination * channels + c))
    });
}

/// Under each window: the largest value, its tap, and what `others` has in its place.
fn max_pool(geometry: Geometry, values: &[f64], others: &[f64]) -> [Values; 3] {
    let [mut largest, mut choices, mut chosen] =
        [f64::NEG_INFINITY; 3].map(|start| vec![start; geometry.output.len()]);
    pooled(geometry, |input, tap, output| {
        if values[input] > largest[output] {
            (largest[output], choices[output]) = (values[input], tap as f64);
            chosen[output] = others[input];
        }
    });
    [largest, choices, chosen]
}

fn unpool(geometry: Geometry, gradient: &[f64], choices: &[f64], mut result: Values) -> Values {
    pooled(geometry, |input, tap, output| {
        result[input] += f64::from(choices[output] == tap as f64) * gradient[output]
    });
    result
}

/// Each feature, the mean that it goes into, and its share of that.
fn averaged(head: Head, mut visit: impl FnMut(usize, usize, f64)) {
    let (channels, area) = (head.features.channels, head.features.height * head.features.width);
    (0..head.features.len()).for_each(|at| {
        visit(at, at / channels / area * channels + at % channels, 1.0 / area as f64)
    });
}

fn convolve(geometry: Geometry, values: &[f64], filter: &[f64]) -> Values {
    let mut result = vec![0.0; geometry.output.len()];
    products(geometry, |input, weight, output| result[output] += values[input] * filter[weight]);
    result
}

fn linear(features: &[f64], matrix: &[f64], bias: &[f64]) -> Values {
    let channels = matrix.len() / bias.len();
    let dot = |one: &[f64], other: &[f64]| {
        one.iter().zip(other).map(|(one, other)| one * other).sum::<f64>()
    };
    features
        .chunks(channels)
        .flat_map(|pixel| {
            matrix.chunks(channels).zip(bias).map(move |(row, bias)| dot(pixel, row) + bias)
        })
        .collect()
}

fn activate(mut values: Values, shortcut: Option<Values>, activation: Activation) -> Values {
    values
        .iter_mut()
        .zip(shortcut.into_iter().flatten())
        .for_each(|(value, shortcut)| *value += shortcut);
    values
        .into_iter()
        .map(|value| if activation == Activation::Relu { value.max(0.0) } else { value })
        .collect()
}

fn channel_sums(values: &[f64], channels: usize) -> Values {
    [1, 2]
        .into_iter()
        .flat_map(|power| {
            (0..channels)
                .map(move |c| values[c..].iter().step_by(channels).map(|x| x.powi(power)).sum())
        })
        .collect()
}

/// Each channel's mean and variance, and the input with those taken out.
fn standardise(norm: Normalise, read: Read) -> [Values; 3] {
    let (channels, count, sums) =
        (norm.input.channels, norm.input.pixels() as f64, read(norm.sums));
    let mean: Values = (0..channels).map(|c| sums[c] / count).collect();
    let variance: Values =
        (0..channels).map(|c| sums[channels + c] / count - mean[c] * mean[c]).collect();
    let standard = |(at, x): (usize, f64)| {
        (x - mean[at % channels]) / (variance[at % channels] + f64::from(norm.epsilon)).sqrt()
    };
    let standard = read(norm.input).into_iter().enumerate().map(standard).collect();
    [mean, variance, standard]
}

fn rescale(norm: Normalise, standard: &[f64], read: Read) -> Values {
    let (scale, shift) = (read(norm.scale), read(norm.shift));
    standard
        .iter()
        .enumerate()
        .map(|(at, x)| x * scale[at % scale.len()] + shift[at % scale.len()])
        .collect()
}

fn normalise(norm: Normalise, read: Read) -> Vec<(View, Values)> {
    let ([mean, variance, standard], count) = (standardise(norm, read), norm.input.pixels() as f64);
    let unbiased: Values =
        variance.iter().map(|variance| variance * count / (count - 1.0)).collect();
    let mut results = vec![
        (norm.running_mean, blend(&read(norm.running_mean), &mean, NORM_MOMENTUM)),
        (norm.running_variance, blend(&read(norm.running_variance), &unbiased, NORM_MOMENTUM)),
    ];
    let mut output = rescale(norm, &standard, read);
    if let Some(pooling) = norm.pooling {
        let [largest, choices, chosen] = max_pool(norm.pool(pooling), &output, &read(norm.input));
        results.extend([(pooling.choices, choices), (pooling.chosen, chosen)]);
        output = largest;
    }
    results.push((norm.output, activate(output, norm.shortcut.map(read), norm.activation)));
    results
}

fn normalise_backward(backward: NormaliseBackward, read: Read) -> Vec<(View, Values)> {
    let norm = backward.forward;
    let (channels, count, scale) =
        (norm.input.channels, norm.input.pixels() as f64, read(norm.scale));
    let [_, variance, standard] = standardise(norm, read);
    let output =
        if norm.shortcut.is_some() { read(norm.output) } else { rescale(norm, &standard, read) };
    let gate = |(gradient, output): (f64, f64)| {
        if norm.activation == Activation::Relu && output <= 0.0 { 0.0 } else { gradient }
    };
    let mut gradient = read(backward.output_gradient);
    if let Some(pooling) = norm.pooling {
        let zeros = vec![0.0; norm.input.len()];
        gradient = unpool(norm.pool(pooling), &gradient, &read(pooling.choices), zeros);
    }
    let gradient: Values = gradient.into_iter().zip(output).map(gate).collect();
    let (mut by_scale, mut by_shift) = (vec![0.0; channels], vec![0.0; channels]);
    for (at, gradient) in gradient.iter().enumerate() {
        by_scale[at % channels] += gradient * standard[at];
        by_shift[at % channels] += gradient;
    }
    let by_input = |at: usize| {
        let c = at % channels;
        (gradient[at] - (by_shift[c] + standard[at] * by_scale[c]) / count) * scale[c]
            / (variance[c] + f64::from(norm.epsilon)).sqrt()
    };
    let by_input = (0..gradient.len()).map(by_input).collect();
    let mut results = vec![
        (norm.input, by_input),
        (backward.scale_gradient, by_scale),
        (backward.shift_gradient, by_shift),
    ];
    results.extend(norm.shortcut.map(|_| (backward.output_gradient, gradient)));
    results
}

fn loss_value(loss: &Loss, logits: &[f64], targets: &[f64]) -> f64 {
    let term = |at: usize| match loss {
        Loss::Softmax { class_weights } => {
            let (class, classes) = (at % class_weights.len(), class_weights.len());
            let odds = |other: usize| logits[at - class + other].exp();
            let weight = targets[at] * f64::from(class_weights[class]);
            (-weight * (odds(class) / (0..classes).map(odds).sum::<f64>()).ln(), weight)
        }
        Loss::Sigmoid { positive_weights } => {
            let (p, weight) = (
                1.0 / (1.0 + (-logits[at]).exp()),
                f64::from(positive_weights[at % positive_weights.len()]),
            );
            (-weight * targets[at] * p.ln() - (1.0 - targets[at]) * (1.0 - p).ln(), 1.0)
        }
    };
    let (terms, weights): (Values, Values) =
        (0..logits.len()).filter(|&at| !targets[at].is_nan()).map(term).unzip();
    terms.iter().sum::<f64>() / weights.iter().sum::<f64>()
}

fn augment(augment: &Augment, pictures: &[Picture]) -> Values {
    let Augment { size, border, normalisation, output } = *augment;
    let mut result = vec![0.0; output.len()];
    for (number, picture) in pictures.iter().enumerate() {
        for (y, x) in (0..size * size).map(|at| (at / size, at % size)) {
            let colour = [0, 1, 2].map(|c| sample(picture, size, [x, y], c));
            for c in 0..3 {
                let mixed: f32 = picture.colour.matrix[c]
                    .iter()
                    .zip(colour)
                    .map(|(weight, value)| weight * value)
                    .sum();
                let value = if colour == [0.0; 3] {
                    0.0
                } else {
                    (mixed + picture.colour.offset[c]).clamp(0.0, 1.0)
                };
                let at = ((number * output.height + y + border[0]) * output.width + x + border[1])
                    * output.channels
                    + c;
                result[at] =
                    f64::from((value - normalisation.mean[c]) / normalisation.deviation[c]);
            }
        }
    }
    result
}

fn sample(picture: &Picture, size: usize, [x, y]: [usize; 2], c: usize) -> f32 {
    let (samples, side) = (picture.samples(size), picture.side);
    let mut sum = 0.0;
    for sample in 0..samples * samples {
        let [u, v] = [x * samples + sample % samples, y * samples + sample / samples]
            .map(|at| (2 * at + 1) as f32 / (size * samples) as f32 - 1.0);
        let [across, down] = picture
            .warp
            .0
            .map(|row| (row[0] * u + row[1] * v + row[2] + 1.0) * side as f32 / 2.0 - 0.5);
        for (column, row) in [(0.0, 0.0), (1.0, 0.0), (0.0, 1.0), (1.0, 1.0)]
            .map(|(right, below)| (across.floor() + right, down.floor() + below))
        {
            if [column, row].iter().all(|at| (0.0..side as f32).contains(at)) {
                let level =
                    f32::from(picture.pixels[(row as usize * side + column as usize) * 3 + c])
                        / 255.0;
                sum += level * (1.0 - (across - column).abs()) * (1.0 - (down - row).abs());
            }
        }
    }
    (sum / (samples * samples) as f32).powf(picture.colour.gamma)
}
