//! Lays a filter out as the tile reads it: `[panel, plane, depth, columns]` words, where a plane is
//! a tap, or one of Winograd's products.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::super::context::{Context, Cut};
use super::super::isa::{Isa, MOST_LANES, Vector, Word};
use super::super::memory::Pointer;
use super::tile::panels;
use super::winograd::{Axis, F, Form, transform_filter, with_axes};

/// The most words of a filter in Winograd's form that are worth fetching for every use, in f32.
const MOST_TRANSFORMED: usize = 200_000;

/// Which of a filter's two kinds of channel is summed over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    /// The inputs.
    Forward,
    /// The outputs.
    Backward,
}

/// The layout of a packed filter of `[taps, inputs, outputs]`.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    taps: usize,
    inputs: usize,
    outputs: usize,
    pub direction: Direction,
    /// The form that it is transformed to. Without one, the planes are the taps.
    pub form: Option<Form>,
    planes: usize,
    /// The words that one tap sums over.
    pub depth: usize,
    /// The channels of the result.
    pub columns: usize,
    pub panels: Cut,
}

impl Packing {
    pub fn new<I: Isa>(
        [taps, inputs, outputs]: [usize; 3],
        direction: Direction,
        form: Option<Form>,
    ) -> Self {
        let (summed, columns) =
            if direction == Direction::Forward { (inputs, outputs) } else { (outputs, inputs) };
        let planes = |form| with_axes!(form, |Y, X| Y::POINTS * X::POINTS);
        // Transforming as it is used would round a bf16 filter twice.
        let form = form
            .filter(|&form| I::PAIR == 2 || planes(form) * inputs * outputs <= MOST_TRANSFORMED);
        Self {
            taps,
            inputs,
            outputs,
            direction,
            form,
            planes: form.map_or(taps, planes),
            depth: summed.div_ceil(I::PAIR),
            columns,
            panels: panels::<I>(columns),
        }
    }

    /// From one plane of a panel to the next. The spare row keeps planes out of each other's cache sets.
    #[inline(always)]
    pub fn plane_pitch(&self, panel: &Range<usize>) -> usize {
        (self.depth + 1) * panel.len()
    }

    /// Where the panel that starts at this column starts.
    #[inline(always)]
    pub fn start(&self, column: usize) -> usize {
        self.planes * (self.depth + 1) * column
    }

    pub fn words(&self) -> usize {
        self.start(self.columns)
    }

    pub unsafe fn pack<I: Isa>(
        &self,
        isa: I,
        context: &Context,
        filter: Pointer<f32>,
        packed: Pointer<Word>,
    ) {
        let cut = Cut::into(self.inputs, MOST_LANES, self.words() / 32_768);
        let tap_pitch = self.inputs * self.outputs;
        let Some(form) = self.form else {
            return context.parallel(
                isa,
                cut.count,
                #[inline(always)]
                |task, _| {
                    for tap in 0..self.taps {
                        self.pack_planes::<I, 1>(
                            isa,
                            cut.range(task),
                            tap,
                            packed,
                            #[inline(always)]
                            |at| [isa.load_f32(filter.at(tap * tap_pitch + at))],
                        );
                    }
                },
            );
        };
        with_axes!(form, |Y, X| context.parallel(
            isa,
            cut.count,
            #[inline(always)]
            |task, _| self.pack_planes(
                isa,
                cut.range(task),
                0,
                packed,
                #[inline(always)]
                |at| {
                    let mut planes = [isa.zero(); Y::POINTS * X::POINTS];
                    transform_filter::<I, Y, X>(
                        isa,
                        filter.at(at),
                        tap_pitch,
                        self.direction,
                        #[inline(always)]
                        |plane, values| planes[plane] = values,
                    );
                    planes
                },
            ),
        ));
    }

    /// Packs `COUNT` planes for some input channels. `planes` gives them at a place in `[inputs, outputs]`.
    #[inline(always)]
    unsafe fn pack_planes<I: Isa, const COUNT: usize>(
        &self,
        isa: I,
        inputs: Range<usize>,
        first_plane: usize,
        packed: Pointer<Word>,
        planes: impl Fn(usize) -> [Vector<I>; COUNT],
    ) {
        let zeros = [isa.zero(); COUNT];
        for panel in 0..self.panels.count {
            let panel = self.panels.range(panel);
            let (pitch, width) = (self.plane_pitch(&panel), panel.len());
            let start = packed.at(self.start(panel.start) + first_plane * pitch);
            if self.direction == Direction::Forward {
                for input in inputs.clone().step_by(I::PAIR) {
                    for column in (0..width).step_by(I::LANES) {
                        let at = input * self.outputs + panel.start + column;
                        let first = planes(at);
                        let second = if I::PAIR == 2 && input + 1 < self.inputs {
                            planes(at + self.outputs)
                        } else {
                            zeros
                        };
                        for plane in 0..COUNT {
                            let words = isa.zip([first[plane], second[plane]]);
                            isa.store_f32(
                                start.add(plane * pitch + input / I::PAIR * width + column),
                                words,
                            );
                        }
                    }
                }
                continue;
            }
            let mut squares = [[isa.zero(); MOST_LANES]; COUNT];
            for input in
                (inputs.start.max(panel.start)..inputs.end.min(panel.end)).step_by(I::LANES)
            {
                for output in (0..self.outputs).step_by(I::LANES * I::PAIR) {
                    for row in 0..I::LANES {
                        let at = (input + row) * self.outputs + output;
                        let first = planes(at);
                        let second = if I::PAIR == 2 && output + I::LANES < self.outputs {
                            planes(at + I::LANES)
                        } else {
                            zeros
                        };
                        for (plane, square) in squares.iter_mut().enumerate() {
                            square[row] = isa.join([first[plane], second[plane]]);
                        }
                    }
                    let word = output / I::PAIR;
                    for (plane, square) in squares.iter().enumerate() {
                        let start = start.add(plane * pitch + word * width + input - panel.start);
                        for (row, words) in
                            transpose::<I>(*square).into_iter().enumerate().take(I::LANES)
                        {
                            if word + row < self.depth {
                                isa.store_f32(start.add(row * width), words);
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Transposes the first `LANES` registers, by as many perfect shuffles as `LANES` has factors of 2.
#[inline(always)]
fn transpose<I: Isa>(mut rows: [Vector<I>; MOST_LANES]) -> [Vector<I>; MOST_LANES] {
    for _ in 0..I::LANES.ilog2() {
        let before = rows;
        for row in 0..I::LANES / 2 {
            (rows[2 * row], rows[2 * row + 1]) = before[row].interleave(before[row + I::LANES / 2]);
        }
    }
    rows
}
