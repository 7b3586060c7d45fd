//! AVX-512 BF16 by integer arithmetic, so that the tests reach its side of the kernels without it.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use super::isa::Isa;

const HIGH: u32 = 0xffff_0000;

#[derive(Clone, Copy)]
pub(super) struct Emulated<S>(pub S);

impl<S: Simd> Emulated<S> {
    /// To the nearest bf16, in the high half of each word.
    #[inline(always)]
    fn round(values: f32x16<S>) -> u32x16<S> {
        let bits = values.to_bits();
        (bits + (bits >> 16 & 1) + 0x7fff) & HIGH
    }

    #[inline(always)]
    fn pair(low: f32x16<S>, high: f32x16<S>) -> f32x16<S> {
        f32x16::from_bits(Self::round(low) >> 16 | Self::round(high))
    }
}

impl<S: Simd> Isa for Emulated<S> {
    type Simd = S;
    type Vector = f32x16<S>;
    type Element = u16;
    const VECTORS: usize = 4;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn enable(self, body: impl FnOnce()) {
        self.0.vectorize(body);
    }

    #[inline(always)]
    fn to_f32(element: u16) -> f32 {
        half::bf16::from_bits(element).to_f32()
    }

    #[inline(always)]
    unsafe fn load(self, source: *const u16) -> f32x16<S> {
        f32x16::from_bits(u32x16::from_fn(self.0, |lane| u32::from(*source.add(lane))) << 16)
    }

    #[inline(always)]
    unsafe fn store(self, destination: *mut u16, values: f32x16<S>) {
        for (lane, &word) in (Self::round(values) >> 16).as_slice().iter().enumerate() {
            *destination.add(lane) = word as u16;
        }
    }

    #[inline(always)]
    fn dot(self, sum: f32x16<S>, left: f32x16<S>, right: f32x16<S>) -> f32x16<S> {
        let (left, right) = (left.to_bits(), right.to_bits());
        let sum = f32x16::from_bits(left & HIGH).mul_add(f32x16::from_bits(right & HIGH), sum);
        f32x16::from_bits(left << 16).mul_add(f32x16::from_bits(right << 16), sum)
    }

    #[inline(always)]
    fn zip(self, [low, high]: [f32x16<S>; 2]) -> f32x16<S> {
        Self::pair(low, high)
    }

    #[inline(always)]
    unsafe fn zip_stored(self, [low, high]: [*const u16; 2]) -> f32x16<S> {
        Self::pair(self.load(low), self.load(high))
    }

    #[inline(always)]
    fn join(self, [first, second]: [f32x16<S>; 2]) -> f32x16<S> {
        let (even, odd) = first.deinterleave(second);
        Self::pair(even, odd)
    }
}
