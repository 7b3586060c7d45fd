//! AVX-512 BF16: bf16 operands, f32 sums.

use std::arch::x86_64::*;
use std::mem::transmute;

use fearless_simd::prelude::*;
use fearless_simd::{Avx512, Level, f32x16};

use super::isa::Isa;

/// Proof that the processor has Ice Lake's AVX-512 and BF16.
#[derive(Clone, Copy)]
pub(super) struct Bf16(Avx512);

impl Bf16 {
    pub fn detect() -> Option<Self> {
        Level::new().as_avx512().filter(|_| is_x86_feature_detected!("avx512bf16")).map(Self)
    }

    #[inline(always)]
    fn vector(self, bits: __m512i) -> f32x16<Avx512> {
        // SAFETY: `self` proves the instruction.
        unsafe { _mm512_castsi512_ps(bits) }.simd_into(self.0)
    }

    /// Sixteen elements, each in the low half of a word.
    #[inline(always)]
    unsafe fn widen(self, source: *const u16) -> __m512i {
        _mm512_cvtepu16_epi32(_mm256_loadu_si256(source.cast()))
    }
}

impl Isa for Bf16 {
    type Simd = Avx512;
    type Vector = f32x16<Avx512>;
    type Element = u16;
    const VECTORS: usize = 4;

    #[inline(always)]
    fn simd(self) -> Avx512 {
        self.0
    }

    #[inline(always)]
    fn enable(self, body: impl FnOnce()) {
        // All that `Avx512` enables must be here too, or its operations could not be inlined.
        #[target_feature(
            enable = "avx512bf16,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f,avx512ifma"
        )]
        #[target_feature(enable = "avx512vbmi,avx512vbmi2,avx512vl,avx512vnni,avx512vpopcntdq")]
        #[target_feature(
            enable = "adx,aes,bmi1,bmi2,cmpxchg16b,fma,fxsr,gfni,lzcnt,movbe,pclmulqdq,popcnt"
        )]
        #[target_feature(enable = "rdrand,rdseed,sha,vaes,vpclmulqdq,xsave,xsavec,xsaveopt,xsaves")]
        fn enabled(body: impl FnOnce()) {
            body();
        }
        // SAFETY: `self` proves these features.
        unsafe { enabled(body) }
    }

    #[inline(always)]
    fn prefetch(self, line: *const f32) {
        // SAFETY: every x86-64 has the instruction, and it reads nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.cast()) }
    }

    #[inline(always)]
    fn to_f32(element: u16) -> f32 {
        f32::from_bits(u32::from(element) << 16)
    }

    #[inline(always)]
    unsafe fn load(self, source: *const u16) -> f32x16<Avx512> {
        self.vector(_mm512_slli_epi32::<16>(self.widen(source)))
    }

    #[inline(always)]
    unsafe fn store(self, destination: *mut u16, values: f32x16<Avx512>) {
        destination.cast::<__m256bh>().write_unaligned(_mm512_cvtneps_pbh(values.into()));
    }

    #[inline(always)]
    fn dot(
        self,
        sum: f32x16<Avx512>,
        left: f32x16<Avx512>,
        right: f32x16<Avx512>,
    ) -> f32x16<Avx512> {
        // SAFETY: `self` proves the instruction, and any bits are valid in either register type.
        unsafe {
            let (left, right) = (
                transmute::<__m512, __m512bh>(left.into()),
                transmute::<__m512, __m512bh>(right.into()),
            );
            _mm512_dpbf16_ps(sum.into(), left, right).simd_into(self.0)
        }
    }

    #[inline(always)]
    fn zip(self, parts: [f32x16<Avx512>; 2]) -> f32x16<Avx512> {
        const ORDER: [u16; 32] = [
            0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23, 8, 24, 9, 25, 10, 26, 11, 27,
            12, 28, 13, 29, 14, 30, 15, 31,
        ];
        // SAFETY: `self` proves the instructions, and `ORDER` fills a register.
        self.vector(unsafe {
            _mm512_permutexvar_epi16(
                _mm512_loadu_si512(ORDER.as_ptr().cast()),
                _mm512_castps_si512(self.join(parts).into()),
            )
        })
    }

    #[inline(always)]
    unsafe fn zip_stored(self, [low, high]: [*const u16; 2]) -> f32x16<Avx512> {
        self.vector(_mm512_or_si512(self.widen(low), _mm512_slli_epi32::<16>(self.widen(high))))
    }

    #[inline(always)]
    fn join(self, [first, second]: [f32x16<Avx512>; 2]) -> f32x16<Avx512> {
        // SAFETY: `self` proves the instruction, and any bits are valid in either register type.
        self.vector(unsafe {
            transmute::<__m512bh, __m512i>(_mm512_cvtne2ps_pbh(second.into(), first.into()))
        })
    }
}
