//! A filter's gradient: `[taps * inputs, points] x [points, outputs]`.
//!
//! The sum runs over points, so both sides are packed a block of points at a time. Tasks share out
//! the result's rows and, where that is too few, slices of the points, whose sums are added last.

use std::ops::Range;

use super::super::context::{Context, Cut, Kernel};
use super::super::isa::{Isa, MOST_LANES, Word};
use super::sweep::{Point, Sweep};
use super::tile::{ROWS, Run, Tile, evenly, panels};
use crate::plan::{Geometry, View, Write};

/// The words of a block's sum. A panel of that depth stays in the first-level cache.
pub(super) const DEPTH: usize = 96;
/// The rows of the result are cut at multiples of this: whole tiles and whole vectors.
pub(super) const ROW_UNIT: usize = 48;
/// The values of the result that one task should hold in the second-level cache.
const CACHED_VALUES: usize = 100_000;
const WANTED_TASKS: usize = 16;

/// A block's two sides in a task's scratch memory.
#[derive(Clone, Copy)]
pub(super) struct Operands {
    /// `[DEPTH, left_pitch]`.
    pub left: *mut Word,
    pub left_pitch: usize,
    /// `[panel, DEPTH + 1, columns]`.
    right: *mut Word,
    outputs: usize,
    panels: Cut,
}

impl Operands {
    /// The pair of operands with this number, of several of one shape.
    #[inline(always)]
    pub fn new<I: Isa>(scratch: *mut Word, number: usize, rows: usize, outputs: usize) -> Self {
        // An odd number of cache lines, with one to spare for the last vector.
        let left_pitch = ((rows.div_ceil(MOST_LANES) + 1) | 1) * MOST_LANES;
        let left = scratch
            .wrapping_add(number * (DEPTH * left_pitch + (DEPTH + 1) * outputs + MOST_LANES));
        Self {
            left,
            left_pitch,
            right: left.wrapping_add(DEPTH * left_pitch),
            outputs,
            panels: panels::<I>(outputs),
        }
    }

    /// Each panel's channels.
    #[inline(always)]
    pub fn panels(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.panels.count).map(move |panel| self.panels.range(panel))
    }

    /// Where a panel's row of words is.
    #[inline(always)]
    pub fn right(self, panel: &Range<usize>, word: usize) -> *mut Word {
        self.right.wrapping_add(panel.start * (DEPTH + 1) + word * panel.len())
    }

    /// Writes `[rows, outputs]` products, with the rows rounded up to whole tiles.
    #[inline(always)]
    pub unsafe fn multiply<I: Isa>(
        self,
        isa: I,
        depth: usize,
        rows: usize,
        result: *mut f32,
        write: Write,
    ) {
        for panel in self.panels() {
            for row in (0..rows).step_by(ROWS) {
                let output = result.add(row * self.outputs + panel.start);
                let tile = Tile {
                    columns: panel.len(),
                    depth,
                    step: self.left_pitch,
                    output,
                    pitch: self.outputs,
                    write,
                    ahead: None,
                };
                let run = Run { left: evenly(self.left.add(row), 1), right: self.right(&panel, 0) };
                tile.multiply(
                    isa,
                    1,
                    #[inline(always)]
                    |_| run,
                );
            }
        }
    }
}

pub(super) fn kernel<I: Isa>(isa: I, geometry: Geometry, gradient: View) -> Kernel {
    let sweep = Sweep::forward(geometry);
    let (rows, outputs, block) =
        (sweep.taps.len() * sweep.span, geometry.output.channels, DEPTH * I::PAIR);
    let parts = Cut::at_most(
        rows,
        ROW_UNIT,
        (CACHED_VALUES / outputs).clamp(2 * ROW_UNIT, 8 * ROW_UNIT) / ROW_UNIT * ROW_UNIT,
    );
    let slices = Cut::into(
        sweep.len(),
        I::PAIR,
        (WANTED_TASKS / parts.count).min(sweep.len() / (4 * block)),
    );
    let slice_pitch = rows.next_multiple_of(ROWS) * outputs;
    // One slice of whole tiles is the gradient itself.
    let in_place = slices.count == 1 && rows.is_multiple_of(ROWS);
    Kernel::new(if in_place { 0 } else { slices.count * slice_pitch }, move |context| {
        let (input, output) = (
            context.pixels::<I::Element>(geometry.input),
            context.pixels::<I::Element>(geometry.output),
        );
        let results = if in_place { context.floats(gradient) } else { context.scratch };
        context.parallel(
            isa,
            slices.count * parts.count,
            #[inline(always)]
            // SAFETY: see the back end's notes; each task has its own rows of its slice's result.
            |task, scratch| unsafe {
                let (slice, part) = (task / parts.count, parts.range(task % parts.count));
                let operands = Operands::new::<I>(scratch, 0, part.len(), outputs);
                let range = slices.range(slice);
                let mut walk = sweep.points(range.start);
                let blocks = Cut::at_most(range.len(), I::PAIR, block);
                for index in 0..blocks.count {
                    let count = blocks.range(index).len();
                    let depth = count.div_ceil(I::PAIR);
                    let mut points = [[Point::default(); 2]; DEPTH];
                    for at in 0..count {
                        points[at / I::PAIR][at % I::PAIR] = walk.next();
                    }
                    for tap in part.start / sweep.span..part.end.div_ceil(sweep.span) {
                        let first = tap * sweep.span;
                        let rows = part.start.max(first)..part.end.min(first + sweep.span);
                        for (word, points) in points[..depth].iter().enumerate() {
                            let sources = points.map(
                                #[inline(always)]
                                |point| point.read::<I>(input, tap, sweep.taps[tap]),
                            );
                            for row in rows.clone().step_by(I::LANES) {
                                let words = isa.zip_stored(sources.map(
                                    #[inline(always)]
                                    |source| source.add(row - first),
                                ));
                                isa.store_f32(
                                    operands
                                        .left
                                        .add(word * operands.left_pitch + row - part.start),
                                    words,
                                );
                            }
                        }
                    }
                    // A missing last point has zeros on the left, so any pixel will do on the right.
                    for panel in operands.panels() {
                        for (word, points) in points[..depth].iter().enumerate() {
                            for column in (0..panel.len()).step_by(I::LANES) {
                                let sources = points.map(
                                    #[inline(always)]
                                    |point| {
                                        output
                                            .at(point.destination, panel.start + column)
                                            .cast_const()
                                    },
                                );
                                isa.store_f32(
                                    operands.right(&panel, word).add(column),
                                    isa.zip_stored(sources),
                                );
                            }
                        }
                    }
                    let write = if index == 0 { Write::Replace } else { Write::Add };
                    operands.multiply(
                        isa,
                        depth,
                        part.len(),
                        results.at(slice * slice_pitch + part.start * outputs),
                        write,
                    );
                }
            },
        );
        if !in_place {
            add_slices(isa, context, slices.count, slice_pitch, gradient);
        }
    })
}

fn add_slices<I: Isa>(
    isa: I,
    context: &Context,
    slices: usize,
    slice_pitch: usize,
    gradient: View,
) {
    let (results, total) = (context.scratch, context.floats(gradient));
    let cut = Cut::for_memory(gradient.len() / I::LANES, I::LANES * slices);
    context.parallel(
        isa,
        cut.count,
        #[inline(always)]
        // SAFETY: see the back end's notes.
        |task, _| unsafe {
            for vector in cut.range(task) {
                let mut sum = isa.zero();
                for slice in 0..slices {
                    sum += isa.load_f32(results.at(slice * slice_pitch + vector * I::LANES));
                }
                isa.store_f32(total.at(vector * I::LANES), sum);
            }
        },
    );
}
