//! The register tile, in which every convolution spends its time.

use super::super::context::Cut;
use super::super::isa::{Isa, MOST_LANES, Vector, Word};
use crate::plan::Write;

/// The rows of a tile.
pub(super) const ROWS: usize = 6;

/// Channels cut into panels, each as wide as a tile or a little less.
pub(super) fn panels<I: Isa>(channels: usize) -> Cut {
    Cut::at_most(channels, I::LANES, I::COLUMNS)
}

/// A stretch of the sum. `left[row]` is that row's first word; `right` is `[depth, columns]`.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub left: [*const Word; ROWS],
    pub right: *const Word,
}

/// The shape of a product, and where it goes.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub columns: usize,
    /// The words in a run.
    pub depth: usize,
    /// From one word of a left row to the next.
    pub step: usize,
    /// `[ROWS, pitch]`.
    pub output: *mut f32,
    pub pitch: usize,
    pub write: Write,
    /// Words that are wanted soon. A cache line of them is fetched for each word of a run.
    pub ahead: Option<*const Word>,
}

impl Tile {
    /// `output[row, column]` = the sum over the runs and their depth of `left * right`.
    #[inline(always)]
    pub unsafe fn multiply<I: Isa>(self, isa: I, runs: usize, run: impl Fn(usize) -> Run) {
        match self.columns / I::LANES {
            4 if I::VECTORS == 4 => self.multiply_vectors::<I, 4>(isa, runs, run),
            3 if I::VECTORS == 4 => self.multiply_vectors::<I, 3>(isa, runs, run),
            2 => self.multiply_vectors::<I, 2>(isa, runs, run),
            _ => self.multiply_vectors::<I, 1>(isa, runs, run),
        }
    }

    #[inline(always)]
    unsafe fn multiply_vectors<I: Isa, const VECTORS: usize>(
        self,
        isa: I,
        runs: usize,
        run: impl Fn(usize) -> Run,
    ) {
        let mut sums = [[isa.zero(); VECTORS]; ROWS];
        for index in 0..runs {
            let Run { left, right } = run(index);
            for word in 0..self.depth {
                if let Some(ahead) = self.ahead {
                    isa.prefetch(ahead.wrapping_add(word * MOST_LANES));
                }
                let mut columns: [Vector<I>; VECTORS] = [isa.zero(); VECTORS];
                for (vector, column) in columns.iter_mut().enumerate() {
                    *column = isa.load_f32(right.add((word * VECTORS + vector) * I::LANES));
                }
                for (sums, left) in sums.iter_mut().zip(left) {
                    let left = isa.splat(left.add(word * self.step).read_unaligned());
                    for (sum, &column) in sums.iter_mut().zip(&columns) {
                        *sum = isa.dot(*sum, left, column);
                    }
                }
            }
        }
        for (row, sums) in sums.into_iter().enumerate() {
            for (vector, sum) in sums.into_iter().enumerate() {
                let output = self.output.add(row * self.pitch + vector * I::LANES);
                match self.write {
                    Write::Replace => isa.store_f32(output, sum),
                    Write::Add => isa.add_f32(output, sum),
                }
            }
        }
    }
}

/// Rows that lie `pitch` words apart.
#[inline(always)]
pub(super) fn evenly(first: *const Word, pitch: usize) -> [*const Word; ROWS] {
    std::array::from_fn(
        #[inline(always)]
        |row| first.wrapping_add(row * pitch),
    )
}
