//! Networks, weights and pictures that `scripts/nn_reference.py` makes in just the same way.

use serde::Deserialize;

use crate::{
    Activation, Batch, Convolution, Graph, Loss, Network, Normalisation, Optimiser, Picture,
    Tensor, Training, Weights, Window,
};

pub const CLASSES: usize = 5;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    Convolution {
        input: usize,
        size: [usize; 2],
        stride: usize,
        padding: [usize; 2],
        channels: usize,
        shortcut: Option<usize>,
        relu: bool,
    },
    MaxPool {
        input: usize,
        padding: usize,
    },
    AveragePool {
        input: usize,
    },
    Concatenate {
        parts: Vec<usize>,
    },
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Body {
    Named(crate::Architecture),
    Layers(Vec<Layer>),
}

impl Body {
    pub fn graph(&self, size: usize) -> Graph {
        let normalisation = Normalisation::IMAGENET;
        let layers = match *self {
            Self::Named(architecture) => {
                return Network { architecture, outputs: CLASSES, normalisation }
                    .graph(size)
                    .unwrap();
            }
            Self::Layers(ref layers) => layers,
        };
        let mut graph = Graph::new(size, CLASSES, normalisation);
        for (number, layer) in (1..).zip(layers) {
            match *layer {
                Layer::Convolution { input, size, stride, padding, channels, shortcut, relu } => {
                    let (filter, norm) = (format!("conv{number}"), format!("bn{number}"));
                    let activation = if relu { Activation::Relu } else { Activation::Identity };
                    let window = Window { size, stride, padding };
                    graph.convolve(
                        Convolution { input, window, filter, norm, shortcut, activation },
                        channels,
                    )
                }
                Layer::MaxPool { input, padding } => {
                    graph.max_pool(input, Window { size: [3, 3], stride: 2, padding: [padding; 2] })
                }
                Layer::AveragePool { input } => graph.average_pool(input),
                Layer::Concatenate { ref parts } => graph.concatenate(parts),
            };
        }
        graph
    }
}

/// Numbers in -1 to 1 that depend on a name alone.
pub fn noise(name: &str, count: usize) -> Vec<f32> {
    let seed =
        name.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    let mix = |index: u32| {
        let mut bits = seed.wrapping_add(index.wrapping_mul(0x9e37_79b9));
        bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
        bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
        (bits >> 8) as f32 / (1 << 23) as f32 - 1.0
    };
    (0..count as u32).map(mix).collect()
}

pub fn weights(graph: &Graph) -> Weights {
    let mut weights = Weights::default();
    for (name, shape) in graph.body_tensors().chain(graph.head_tensors()) {
        let count = shape.iter().product();
        let (centre, spread) = match name.rsplit('.').next().unwrap() {
            "weight" if shape.len() > 1 => (0.0, (6.0 / (count / shape[0]) as f32).sqrt()),
            "running_mean" => (0.0, 0.25),
            // With most ReLUs open, a deep network's gradients are not lost in rounding.
            "bias" => (1.0, 0.25),
            _ => (0.75, 0.25),
        };
        let values = noise(&name, count).into_iter().map(|value| centre + spread * value).collect();
        weights.insert(name, Tensor { shape, values });
    }
    weights
}

/// A batch of pictures, each of rings with some noise.
pub fn pixels(step: usize, batch: usize, side: usize) -> Vec<u8> {
    let grain = noise(&format!("pictures {step}"), batch * side * side * 3);
    let value = |(at, grain): (usize, f32)| {
        let (c, x, y, number) =
            (at % 3, at / 3 % side, at / 3 / side % side, at / 3 / side / side + step);
        ((x * x + y * y * (c + 1)) / (3 + 5 * number) % 192 + ((grain + 1.0) * 32.0) as usize) as u8
    };
    grain.into_iter().enumerate().map(value).collect()
}

pub fn pictures(pixels: &[u8], side: usize) -> Vec<Picture<'_>> {
    pixels.chunks(side * side * 3).map(|pixels| Picture::plain(pixels, side)).collect()
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Softmax,
    Sigmoid,
}

impl Task {
    pub fn training(self, size: usize, batch: usize) -> Training {
        let weights = vec![1.0, 2.0, 0.5, 3.0, 1.5];
        let loss = match self {
            Self::Softmax => Loss::Softmax { class_weights: weights },
            Self::Sigmoid => Loss::Sigmoid { positive_weights: weights },
        };
        Training {
            size,
            batch,
            optimiser: Optimiser::Adam,
            weight_decay: 0.0,
            loss,
            frozen_stages: 0,
            averaging: None,
        }
    }

    pub fn labels(self, step: usize, batch: usize) -> Labels {
        let target = |at: usize| match self {
            Self::Softmax => f32::from((at / CLASSES + step) % CLASSES == at % CLASSES),
            Self::Sigmoid => [0.0, 1.0, f32::NAN, 0.0, 1.0, 0.25, 0.0][(at + step) % 7],
        };
        let shifts = match self {
            Self::Softmax => [-0.5, 0.0, -2.0, 1.0, 0.25],
            Self::Sigmoid => [0.0; CLASSES],
        };
        Labels { targets: (0..batch * CLASSES).map(target).collect(), shifts: shifts.repeat(batch) }
    }
}

pub struct Labels {
    pub targets: Vec<f32>,
    pub shifts: Vec<f32>,
}

impl Labels {
    pub fn with<'a>(&'a self, pictures: &'a [Picture]) -> Batch<'a> {
        Batch { pictures, targets: &self.targets, shifts: &self.shifts }
    }
}
