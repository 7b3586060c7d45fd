//! Convolutional networks as static graphs, with training and inference kernels.
//!
//! A [`Network`] is written once as a [`Graph`]. The graph is lowered to a plan: a flat list of
//! instructions over one block of memory, with gradients, fusion and buffer reuse all decided. A
//! [`Device`] supplies a kernel for each instruction. [`Trainer`] and [`Predictor`] run the plans.

mod backend;
mod cpu;
mod cuda;
mod device;
mod error;
mod graph;
mod loss;
mod networks;
mod optimiser;
mod picture;
mod plan;
mod predictor;
mod room;
#[cfg(test)]
mod tests;
mod trainer;
mod weights;

pub use device::{Arithmetic, Device, DeviceChoice, Kept};
pub use error::Error;
pub use graph::{Activation, Convolution, Graph, Node, Operation, Shape, Value, Window};
pub use loss::Loss;
pub use networks::{Architecture, Network};
pub use optimiser::Optimiser;
pub use picture::{ColourMap, Normalisation, Picture, Warp};
pub use predictor::{Member, Output, Predictor};
pub use trainer::{Batch, Step, Trainer, Training};
pub use weights::{Storage, Tensor, Tensors, Weights, WeightsFile};
