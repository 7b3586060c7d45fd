//! A graph lowered to instructions over one block of memory. All that is the same on every back
//! end happens here: gradients, fusion, folding and the reuse of buffers.

mod backward;
mod fold;
mod forward;
mod fusion;
mod instruction;
mod layout;
mod memory;
mod trained;

pub(crate) use backward::{TrainingPlan, plan_training};
pub(crate) use fold::{Constants, Layer};
pub(crate) use forward::{Variable, plan_inference};
pub(crate) use instruction::*;
pub(crate) use layout::{from_engine_order, to_engine_order};

/// What a buffer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    /// bf16 or f32, as the back end has it.
    Activation,
    F32,
}

impl Element {
    pub fn bytes(self, arithmetic: crate::Arithmetic) -> usize {
        if self == Self::F32 { size_of::<f32>() } else { arithmetic.bytes() }
    }
}

/// Some channels of a buffer. A concatenation is its parts written side by side into one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct View {
    pub buffer: usize,
    pub element: Element,
    pub batch: usize,
    pub height: usize,
    pub width: usize,
    pub first_channel: usize,
    pub channels: usize,
    /// The buffer's channels: the distance from one pixel to the next.
    pub pitch: usize,
}

impl View {
    pub fn pixels(&self) -> usize {
        self.batch * self.height * self.width
    }

    /// Every other activation has whole vectors of channels.
    pub fn is_picture(&self) -> bool {
        self.channels <= 2 * COLOURS
    }

    pub fn len(&self) -> usize {
        self.pixels() * self.channels
    }

    /// Some of its channels.
    pub fn part(self, first: usize, channels: usize) -> Self {
        Self { first_channel: self.first_channel + first, channels, ..self }
    }

    /// The same part of another buffer of the same shape.
    pub fn within(self, other: Self) -> Self {
        Self { buffer: other.buffer, ..self }
    }
}

/// Instructions, in an order in which they can run, and the place of each buffer.
#[derive(Debug)]
pub(crate) struct Plan {
    pub instructions: Vec<Instruction>,
    /// Each buffer's bytes in the block. Buffers that are never in use together share bytes.
    pub buffers: Vec<std::ops::Range<usize>>,
    /// The size of the block.
    pub bytes: usize,
}
