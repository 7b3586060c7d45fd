//! What happens to a convolution's sums on their way to memory.

use fearless_simd::prelude::*;

use super::super::isa::{Isa, Vector};
use super::super::memory::{Pixels, Pointer};
use crate::Activation;

/// `output = activation(factor * sum + bias + addend)`, and batch norm's sums of that.
#[derive(Clone, Copy)]
pub(super) struct Finish<I: Isa> {
    pub output: Pixels<I::Element>,
    pub channels: usize,
    /// Each channel's factor, and each channel's bias.
    pub line: Option<[Pointer<f32>; 2]>,
    pub addend: Option<Pixels<I::Element>>,
    pub activation: Activation,
    /// `[blocks, 2, channels]`: each block of pixels has sums of its own.
    pub partials: Option<Pointer<f32>>,
}

/// One vector of channels' sum and sum of squares.
pub(super) type Sums<I> = [Vector<I>; 2];

impl<I: Isa> Finish<I> {
    pub fn plain(output: Pixels<I::Element>, channels: usize) -> Self {
        Self {
            output,
            channels,
            line: None,
            addend: None,
            activation: Activation::Identity,
            partials: None,
        }
    }

    #[inline(always)]
    pub unsafe fn store(
        &self,
        isa: I,
        mut values: Vector<I>,
        pixel: usize,
        channel: usize,
        sums: &mut Sums<I>,
    ) {
        if let Some([factors, bias]) = self.line {
            values =
                values.mul_add(isa.load_f32(factors.at(channel)), isa.load_f32(bias.at(channel)));
        }
        if let Some(addend) = self.addend {
            values += isa.load(addend.at(pixel, channel));
        }
        if self.activation == Activation::Relu {
            values = isa.relu(values);
        }
        isa.store(self.output.at(pixel, channel), values);
        *sums = [sums[0] + values, values.mul_add(values, sums[1])];
    }

    #[inline(always)]
    pub unsafe fn add_sums(&self, isa: I, block: usize, channel: usize, sums: Sums<I>) {
        if let Some(partials) = self.partials {
            isa.add_f32(partials.at(2 * block * self.channels + channel), sums[0]);
            isa.add_f32(partials.at((2 * block + 1) * self.channels + channel), sums[1]);
        }
    }
}
