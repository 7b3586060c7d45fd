//! The networks, and their starting weights.

mod inception;
mod resnet;

use std::fmt;
use std::str::FromStr;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::{Error, Graph, Normalisation, Tensor, Tensors, Weights};
use resnet::Block;

/// The largest input side, in pixels.
const LARGEST_SIZE: usize = 2048;

/// A network's family and depth. It is written as timm names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
pub enum Architecture {
    /// `resnet18`.
    ResNet18,
    /// `resnet34`.
    ResNet34,
    /// `resnet50`.
    ResNet50,
    /// `resnet101`.
    ResNet101,
    /// `resnet152`.
    ResNet152,
    /// `inception_v3`.
    InceptionV3,
}

impl Architecture {
    /// Every architecture.
    pub const ALL: [Self; 6] = [
        Self::ResNet18,
        Self::ResNet34,
        Self::ResNet50,
        Self::ResNet101,
        Self::ResNet152,
        Self::InceptionV3,
    ];

    /// Its name in timm.
    pub fn name(self) -> &'static str {
        match self {
            Self::ResNet18 => "resnet18",
            Self::ResNet34 => "resnet34",
            Self::ResNet50 => "resnet50",
            Self::ResNet101 => "resnet101",
            Self::ResNet152 => "resnet152",
            Self::InceptionV3 => "inception_v3",
        }
    }

    /// The smallest input side that leaves the last layer a pixel.
    pub fn smallest_size(self) -> usize {
        if self == Self::InceptionV3 { 75 } else { 32 }
    }

    /// The number of stages that can be frozen. Each but the second halves the resolution.
    pub fn stages(self) -> usize {
        5
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Architecture {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|known| known.name() == name)
            .ok_or_else(|| Error::UnknownArchitecture(name.into()))
    }
}

impl TryFrom<String> for Architecture {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl From<Architecture> for &'static str {
    fn from(architecture: Architecture) -> Self {
        architecture.name()
    }
}

/// An architecture with its head and the input scaling that its weights expect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Network {
    /// The layers.
    pub architecture: Architecture,
    /// The number of logits.
    pub outputs: usize,
    /// Applied to every picture.
    pub normalisation: Normalisation,
}

impl Network {
    /// The layers for square pictures of `size` pixels a side.
    pub fn graph(&self, size: usize) -> Result<Graph, Error> {
        let smallest = self.architecture.smallest_size();
        if !(smallest..=LARGEST_SIZE).contains(&size) {
            let what = format!("the size for {}", self.architecture);
            return Err(Error::mismatch(
                what,
                format!("{smallest} to {LARGEST_SIZE} pixels"),
                size,
            ));
        }
        if self.outputs == 0 {
            return Err(Error::mismatch("the number of outputs", "at least 1", 0));
        }
        Ok(self.build(size))
    }

    fn build(&self, size: usize) -> Graph {
        let mut graph = Graph::new(size, self.outputs, self.normalisation);
        match self.architecture {
            Architecture::ResNet18 => resnet::build(&mut graph, Block::Basic, [2, 2, 2, 2]),
            Architecture::ResNet34 => resnet::build(&mut graph, Block::Basic, [3, 4, 6, 3]),
            Architecture::ResNet50 => resnet::build(&mut graph, Block::Bottleneck, [3, 4, 6, 3]),
            Architecture::ResNet101 => resnet::build(&mut graph, Block::Bottleneck, [3, 4, 23, 3]),
            Architecture::ResNet152 => resnet::build(&mut graph, Block::Bottleneck, [3, 8, 36, 3]),
            Architecture::InceptionV3 => inception::build(&mut graph),
        }
        graph
    }

    /// A start from nothing: He's variance for the filters, and residual blocks that begin as the
    /// identity.
    pub fn random_weights(&self, seed: u64) -> Weights {
        let graph = self.build(self.architecture.smallest_size());
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut weights = random_head(&graph, &mut random);
        for (convolution, shape) in graph.convolutions() {
            let fan_out = shape[0] * convolution.window.taps();
            weights.insert(
                convolution.filter_name(),
                uniform(shape.to_vec(), (6.0 / fan_out as f32).sqrt(), &mut random),
            );
            let scale = if convolution.shortcut.is_some() { 0.0 } else { 1.0 };
            for (name, value) in convolution.norm_names().into_iter().zip([scale, 0.0, 0.0, 1.0]) {
                weights
                    .insert(name, Tensor { shape: vec![shape[0]], values: vec![value; shape[0]] });
            }
        }
        weights
    }

    /// Everything below the head from `source`, under a fresh head.
    pub fn with_new_head(&self, source: &Weights, seed: u64) -> Result<Weights, Error> {
        let graph = self.build(self.architecture.smallest_size());
        let mut weights = random_head(&graph, &mut ChaCha8Rng::seed_from_u64(seed));
        for (name, shape) in graph.body_tensors() {
            let values = source.values(&name, &shape)?.to_vec();
            weights.insert(name, Tensor { shape, values });
        }
        // A deeper ResNet holds every tensor of a shallower one, and would load as a broken network.
        let is_extra = |name: &str| {
            name.starts_with("layer") && name.ends_with(".weight") && weights.get(name).is_none()
        };
        match source.iter().find(|(name, _)| is_extra(name)) {
            Some((name, _)) => Err(Error::ExtraLayer(name.into())),
            None => Ok(weights),
        }
    }
}

fn random_head(graph: &Graph, random: &mut ChaCha8Rng) -> Weights {
    let [(matrix, shape), (bias, bias_shape)] = graph.head_tensors();
    let bound = (shape[1] as f32).sqrt().recip();
    let mut weights = Weights::default();
    weights.insert(matrix, uniform(shape, bound, random));
    weights.insert(bias, Tensor { shape: bias_shape, values: vec![0.0; graph.outputs] });
    weights
}

fn uniform(shape: Vec<usize>, bound: f32, random: &mut ChaCha8Rng) -> Tensor {
    let values = (0..shape.iter().product())
        .map(|_: usize| (random.random::<f32>() * 2.0 - 1.0) * bound)
        .collect();
    Tensor { shape, values }
}
