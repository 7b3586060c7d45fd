//! bf16 by integer arithmetic, so that the tests reach the kernels' bf16 side on any processor.

use fearless_simd::prelude::*;

use super::isa::{Isa, MOST_LANES};

const HIGH: u32 = 0xffff_0000;

#[derive(Clone, Copy)]
pub(super) struct Emulated<S>(pub S);

impl<S: Simd> Emulated<S> {
    /// To the nearest bf16, in the high half of each word.
    #[inline(always)]
    fn round(values: S::f32s) -> S::u32s {
        let bits = values.to_bits();
        (bits + (bits >> 16 & 1) + 0x7fff) & HIGH
    }

    #[inline(always)]
    fn pair(low: S::f32s, high: S::f32s) -> S::f32s {
        S::f32s::from_bits(Self::round(low) >> 16 | Self::round(high))
    }
}

impl<S: Simd> Isa for Emulated<S> {
    type Simd = S;
    type Element = u16;
    const VECTORS: usize = 2;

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
    unsafe fn load(self, source: *const u16) -> S::f32s {
        let mut words = [0; MOST_LANES];
        for (lane, word) in words[..Self::LANES].iter_mut().enumerate() {
            *word = u32::from(*source.add(lane));
        }
        S::f32s::from_bits(S::u32s::from_slice(self.0, &words[..Self::LANES]) << 16)
    }

    #[inline(always)]
    unsafe fn store(self, destination: *mut u16, values: S::f32s) {
        for (lane, &word) in (Self::round(values) >> 16).as_slice().iter().enumerate() {
            *destination.add(lane) = word as u16;
        }
    }

    #[inline(always)]
    fn dot(self, sum: S::f32s, left: S::f32s, right: S::f32s) -> S::f32s {
        let (left, right) = (left.to_bits(), right.to_bits());
        let sum = S::f32s::from_bits(left & HIGH).mul_add(S::f32s::from_bits(right & HIGH), sum);
        S::f32s::from_bits(left << 16).mul_add(S::f32s::from_bits(right << 16), sum)
    }

    #[inline(always)]
    fn zip(self, [low, high]: [S::f32s; 2]) -> S::f32s {
        Self::pair(low, high)
    }

    #[inline(always)]
    unsafe fn zip_stored(self, [low, high]: [*const u16; 2]) -> S::f32s {
        Self::pair(self.load(low), self.load(high))
    }

    #[inline(always)]
    fn join(self, [first, second]: [S::f32s; 2]) -> S::f32s {
        let (even, odd) = first.deinterleave(second);
        Self::pair(even, odd)
    }
}
