//! The little that differs between instruction sets. Every kernel is written once over [`Isa`].

use std::marker::PhantomData;

use fearless_simd::prelude::*;

/// A register of f32 values, or of [`Word`]s.
pub(super) type Vector<I> = <I as Isa>::Vector;

/// Registers of f32 values, which convert to whole numbers and back.
pub(super) trait Floats<S: Simd>:
    SimdFloat<S, Element = f32, Bits: SimdCvtTruncate<Self>> + SimdCvtFloat<Self::Bits>
{
}

impl<S: Simd, V> Floats<S> for V where
    V: SimdFloat<S, Element = f32, Bits: SimdCvtTruncate<V>> + SimdCvtFloat<V::Bits>
{
}

/// The operand of one multiply-add: an f32, or the bits of two bf16 values whose products are summed.
pub(super) type Word = f32;

/// The widest register, in f32 values.
pub(super) const MOST_LANES: usize = 16;

pub(super) trait Isa: Copy + Send + Sync + 'static {
    type Simd: Simd;
    type Vector: Floats<Self::Simd>;
    /// How an activation is stored.
    type Element: Copy + Send + Sync + 'static;

    /// The f32 values in a register.
    const LANES: usize = <Vector<Self> as SimdBase<Self::Simd>>::LEN;
    /// The elements in a word.
    const PAIR: usize = size_of::<Word>() / size_of::<Self::Element>();
    /// The registers across a tile.
    const VECTORS: usize;
    /// The columns of a tile.
    const COLUMNS: usize = Self::VECTORS * Self::LANES;

    fn simd(self) -> Self::Simd;

    /// Runs `body` with this set's instructions enabled. They reach only what is inlined into it.
    fn enable(self, body: impl FnOnce());

    fn to_f32(element: Self::Element) -> f32;

    /// Reads `LANES` elements.
    unsafe fn load(self, source: *const Self::Element) -> Vector<Self>;

    /// Writes `LANES` elements.
    unsafe fn store(self, destination: *mut Self::Element, values: Vector<Self>);

    /// `sum + left * right`, for registers of words.
    fn dot(self, sum: Vector<Self>, left: Vector<Self>, right: Vector<Self>) -> Vector<Self>;

    /// Word `i` from value `i` of each of the first `PAIR` registers.
    fn zip(self, parts: [Vector<Self>; 2]) -> Vector<Self>;

    /// [`zip`](Self::zip) of `LANES` stored elements from each.
    unsafe fn zip_stored(self, parts: [*const Self::Element; 2]) -> Vector<Self>;

    /// Words from neighbouring values of the first `PAIR` registers, taken end to end.
    fn join(self, parts: [Vector<Self>; 2]) -> Vector<Self>;

    /// Starts to bring a line into the second-level cache. Any address will do.
    #[inline(always)]
    fn prefetch(self, _line: *const Word) {}

    #[inline(always)]
    fn splat(self, value: f32) -> Vector<Self> {
        Vector::<Self>::splat(self.simd(), value)
    }

    #[inline(always)]
    fn zero(self) -> Vector<Self> {
        self.splat(0.0)
    }

    /// Keeps a NaN, so that a diverged run is noticed.
    #[inline(always)]
    fn relu(self, values: Vector<Self>) -> Vector<Self> {
        values.simd_lt(self.zero()).select(self.zero(), values)
    }

    /// Reads `LANES` f32 values or words.
    #[inline(always)]
    unsafe fn load_f32(self, source: *const f32) -> Vector<Self> {
        Vector::<Self>::from_slice(self.simd(), std::slice::from_raw_parts(source, Self::LANES))
    }

    /// Writes `LANES` f32 values or words.
    #[inline(always)]
    unsafe fn store_f32(self, destination: *mut f32, values: Vector<Self>) {
        values.store_slice(std::slice::from_raw_parts_mut(destination, Self::LANES));
    }

    /// Adds to `LANES` f32 values.
    #[inline(always)]
    unsafe fn add_f32(self, destination: *mut f32, values: Vector<Self>) {
        self.store_f32(destination, self.load_f32(destination) + values);
    }
}

/// f32 on any SIMD level, with tiles `VECTORS` registers wide.
#[derive(Clone, Copy)]
pub(super) struct Portable<S: Simd, const VECTORS: usize, V = <S as Simd>::f32s>(S, PhantomData<V>);

impl<S: Simd, const VECTORS: usize, V> Portable<S, VECTORS, V> {
    pub fn new(simd: S) -> Self {
        Self(simd, PhantomData)
    }
}

impl<S: Simd, const VECTORS: usize, V: Floats<S>> Isa for Portable<S, VECTORS, V> {
    type Simd = S;
    type Vector = V;
    type Element = f32;
    const VECTORS: usize = VECTORS;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn enable(self, body: impl FnOnce()) {
        self.0.vectorize(body);
    }

    #[inline(always)]
    fn to_f32(element: f32) -> f32 {
        element
    }

    #[inline(always)]
    unsafe fn load(self, source: *const f32) -> V {
        self.load_f32(source)
    }

    #[inline(always)]
    unsafe fn store(self, destination: *mut f32, values: V) {
        self.store_f32(destination, values);
    }

    #[inline(always)]
    fn dot(self, sum: V, left: V, right: V) -> V {
        left.mul_add(right, sum)
    }

    #[inline(always)]
    fn zip(self, parts: [V; 2]) -> V {
        parts[0]
    }

    #[inline(always)]
    unsafe fn zip_stored(self, parts: [*const f32; 2]) -> V {
        self.load_f32(parts[0])
    }

    #[inline(always)]
    fn join(self, parts: [V; 2]) -> V {
        parts[0]
    }
}
