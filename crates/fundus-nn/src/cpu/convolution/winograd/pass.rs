//! A convolution in Winograd's form, forward or backward.

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::super::finish::Finish;
use super::super::pack::Packing;
use super::super::tile::{ROWS, Run, Tile, evenly};
use super::super::{Operands, Pass};
use super::axis::{MOST_POINTS, line};
use super::patches::Patch;
use super::{Axis, Patches, transform_filter};
use crate::cpu::context::{Context, Cut, MOST_TASKS, TASK_SCRATCH};
use crate::cpu::isa::{Isa, MOST_LANES, Word};
use crate::cpu::memory::{Pixels, zeros};
use crate::plan::Write;

/// The most patches that a task transforms at once.
const MOST_PATCHES: usize = 66;
/// The depth of a filter that a task transforms at once, when it is packed as plain taps.
const STRETCH: usize = 64;

pub(in crate::cpu) struct Winograd<Y, X> {
    patches: Patches<Y, X>,
    packing: Packing,
    /// Of the panels.
    groups: Cut,
    /// Of the patches.
    blocks: Cut,
    /// The patches transformed at once.
    batch: usize,
    /// From one patch's transformed inputs to the next's: an odd number of cache lines.
    row_pitch: usize,
}

/// From one plane of a batch's products to the next.
const fn product_pitch<I: Isa>() -> usize {
    MOST_PATCHES * I::COLUMNS + MOST_LANES
}

/// From one plane of a stretch of the filter to the next.
const fn stretch_pitch<I: Isa>() -> usize {
    STRETCH * I::COLUMNS + MOST_LANES
}

impl<Y: Axis, X: Axis> Winograd<Y, X> {
    const PLANES: usize = Y::POINTS * X::POINTS;

    pub fn new(patches: Patches<Y, X>, packing: Packing) -> Self {
        let row_pitch = (packing.depth.div_ceil(MOST_LANES) | 1) * MOST_LANES;
        // A small filter stays in cache, and then the patches should too. A large one streams past,
        // and each pass over it should serve many.
        let wanted = if packing.words() < 80_000 { 2 * ROWS } else { MOST_PATCHES };
        let fitting = TASK_SCRATCH * 3 / 4 / (Self::PLANES * row_pitch) - 1;
        let batch = wanted.min(fitting / ROWS * ROWS);
        let tasks = patches.len().div_ceil(batch.max(4 * ROWS)).min(MOST_TASKS);
        let blocks = Cut::into(patches.len(), ROWS, tasks);
        let groups = if patches.pictures == 1 { 1 } else { 8 / blocks.count };
        let groups = Cut::into(packing.panels.count, 2, groups);
        Self { patches, packing, groups, blocks, batch, row_pitch }
    }

    /// From one plane of the transformed inputs to the next.
    #[inline(always)]
    fn input_pitch(&self) -> usize {
        (self.batch + 1) * self.row_pitch
    }

    /// `B' d B` of one patch, to a row of each plane.
    #[inline(always)]
    unsafe fn transform_input<I: Isa>(
        &self,
        isa: I,
        source: Pixels<I::Element>,
        at: Patch,
        row: *mut Word,
    ) {
        let pixels = line!(y < Y::POINTS => {
            line!(x < X::POINTS => self.patches.read(source, at, y, x), else zeros())
        }, else [zeros(); MOST_POINTS]);
        let (zero, pitch) = (isa.zero(), self.input_pitch());
        for channel in (0..self.patches.channels).step_by(I::LANES) {
            let rows = line!(y < Y::POINTS => {
                X::spread_input(isa, line!(x < X::POINTS => isa.load(pixels[y][x].add(channel)), else zero))
            }, else [zero; MOST_POINTS]);
            line!(x < X::POINTS => {
                let column = Y::spread_input(isa, line!(y < Y::POINTS => rows[y][x], else zero));
                line!(y < Y::POINTS => {
                    let plane = row.add((y * X::POINTS + x) * pitch);
                    isa.store(plane.cast::<I::Element>().add(channel), column[y]);
                }, else ());
            }, else ());
        }
    }

    /// Takes a stretch of a panel's plain taps to Winograd's form, at the start of `room`.
    #[inline(always)]
    unsafe fn transform_stretch<I: Isa>(
        &self,
        isa: I,
        operands: Operands<I>,
        panel: &Range<usize>,
        stretch: Range<usize>,
        room: *mut Word,
    ) {
        let (first, length) = (
            self.packing.start(panel.start) + stretch.start * panel.len(),
            stretch.len() * panel.len(),
        );
        let (mut taps, mut pitch) = (operands.packed.at(first), self.packing.plane_pitch(panel));
        if operands.is_narrow {
            taps = room.add(Self::PLANES * stretch_pitch::<I>());
            for tap in 0..Y::TAPS * X::TAPS {
                let narrow =
                    from_raw_parts(operands.packed.0.cast::<i8>().add(first + tap * pitch), length);
                let wide = from_raw_parts_mut(taps.add(tap * stretch_pitch::<I>()), length);
                for (wide, &narrow) in wide.iter_mut().zip(narrow) {
                    *wide = narrow.into();
                }
            }
            pitch = stretch_pitch::<I>();
        }
        for at in (0..length).step_by(I::LANES) {
            transform_filter::<I, Y, X>(
                isa,
                taps.add(at),
                pitch,
                self.packing.direction,
                #[inline(always)]
                |plane, values| isa.store_f32(room.add(plane * stretch_pitch::<I>() + at), values),
            );
        }
    }

    /// One panel's products for `count` patches, in each plane.
    #[inline(always)]
    unsafe fn multiply<I: Isa>(
        &self,
        isa: I,
        [products, transformed, inputs]: [*mut Word; 3],
        operands: Operands<I>,
        panel: &Range<usize>,
        count: usize,
    ) {
        let (packing, columns) = (&self.packing, panel.len());
        let stretch = if packing.form.is_some() { packing.depth } else { STRETCH };
        for first in (0..packing.depth).step_by(stretch) {
            let depth = stretch.min(packing.depth - first);
            let (right, right_pitch) = if I::PAIR == 1 && packing.form.is_none() {
                self.transform_stretch(isa, operands, panel, first..first + depth, transformed);
                (transformed, stretch_pitch::<I>())
            } else {
                (operands.packed.at(packing.start(panel.start)), packing.plane_pitch(panel))
            };
            let write = if first == 0 { Write::Replace } else { Write::Add };
            for plane in 0..Self::PLANES {
                for patch in (0..count).step_by(ROWS) {
                    let output = products.add(plane * product_pitch::<I>() + patch * I::COLUMNS);
                    let left =
                        inputs.add(plane * self.input_pitch() + patch * self.row_pitch + first);
                    let run = Run {
                        left: evenly(left, self.row_pitch),
                        right: right.add(plane * right_pitch),
                    };
                    // The tiles share the fetching of the next plane.
                    let share = (patch / ROWS).min(I::VECTORS - 1) * depth * MOST_LANES;
                    let ahead = Some(run.right.wrapping_add(right_pitch + share));
                    Tile { columns, depth, step: 1, output, pitch: I::COLUMNS, write, ahead }
                        .multiply(
                            isa,
                            1,
                            #[inline(always)]
                            |_| run,
                        );
                }
            }
        }
    }

    /// `A' m A` of one panel's products for the patches in `range`, to their pixels.
    #[inline(always)]
    unsafe fn transform_outputs<I: Isa>(
        &self,
        isa: I,
        products: *const f32,
        (block, range): (usize, Range<usize>),
        panel: Range<usize>,
        finish: &Finish<I>,
    ) {
        let (mut walk, zero) = (self.patches.from(range.start), isa.zero());
        let mut sums = [[zero; 2]; 4];
        for patch in 0..range.len() {
            let at = walk.next();
            let pixels = line!(y < Y::OUTPUTS => {
                line!(x < X::OUTPUTS => self.patches.pixel(at, y, x), else None)
            }, else [None; MOST_POINTS]);
            for (column, sums) in (0..panel.len()).step_by(I::LANES).zip(&mut sums) {
                let products = products.add(patch * I::COLUMNS + column);
                let columns = line!(x < X::POINTS => Y::gather_output(isa, line!(y < Y::POINTS => {
                    isa.load_f32(products.add((y * X::POINTS + x) * product_pitch::<I>()))
                }, else zero)), else [zero; MOST_POINTS]);
                let mut local = *sums;
                line!(y < Y::OUTPUTS => {
                    let row = X::gather_output(isa, line!(x < X::POINTS => columns[x][y], else zero));
                    line!(x < X::OUTPUTS => if let Some(pixel) = pixels[y][x] {
                        finish.store(isa, row[x], pixel, panel.start + column, &mut local);
                    }, else ());
                }, else ());
                *sums = local;
            }
        }
        for (channel, sums) in panel.step_by(I::LANES).zip(sums) {
            finish.add_sums(isa, block, channel, sums);
        }
    }
}

impl<I: Isa, Y: Axis, X: Axis> Pass<I> for Winograd<Y, X> {
    fn blocks(&self) -> usize {
        self.blocks.count
    }

    unsafe fn run(&self, isa: I, context: &Context, operands: Operands<I>, finish: Finish<I>) {
        let Self { packing, groups, blocks, batch, .. } = *self;
        context.parallel(
            isa,
            groups.count * blocks.count,
            #[inline(always)]
            |task, products| {
                let (group, block) = (groups.range(task / blocks.count), task % blocks.count);
                let transformed = products.add(Self::PLANES * product_pitch::<I>());
                let inputs =
                    transformed.add((Self::PLANES + Y::TAPS * X::TAPS) * stretch_pitch::<I>());
                let all = blocks.range(block);
                let batches = Cut::at_most(all.len(), ROWS, batch);
                for index in 0..batches.count {
                    let range = batches.range(index);
                    let range = all.start + range.start..all.start + range.end;
                    let mut walk = self.patches.from(range.start);
                    for patch in 0..range.len() {
                        let row = inputs.add(patch * self.row_pitch);
                        self.transform_input(isa, operands.source, walk.next(), row);
                    }
                    for panel in group.clone() {
                        let panel = packing.panels.range(panel);
                        self.multiply(
                            isa,
                            [products, transformed, inputs],
                            operands,
                            &panel,
                            range.len(),
                        );
                        self.transform_outputs(
                            isa,
                            products,
                            (block, range.clone()),
                            panel,
                            &finish,
                        );
                    }
                }
            },
        );
    }
}
