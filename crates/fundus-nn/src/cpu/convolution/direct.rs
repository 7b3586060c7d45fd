//! Convolution as a matrix product whose left side is never built: a tile's rows are pointers to
//! source pixels, `[points, taps * channels] x [taps * channels, columns]`.

use super::super::context::{Context, Cut, MOST_TASKS};
use super::super::isa::Isa;
use super::finish::Finish;
use super::pack::Packing;
use super::sweep::{Point, Sweep};
use super::tile::{ROWS, Run, Tile};
use super::{Operands, Pass};
use crate::plan::Write;

/// The words of a filter that stay in the second-level cache while pixels stream past.
const CACHED_WORDS: usize = 80_000;
/// The multiply-adds of words that make a task worth handing to another core.
const TASK_WORK: usize = 1 << 21;

pub(super) struct Direct {
    sweep: Sweep,
    packing: Packing,
    /// Of the panels.
    groups: Cut,
    /// Of the points.
    blocks: Cut,
}

impl Direct {
    pub fn new(sweep: Sweep, packing: Packing) -> Self {
        let words = sweep.taps.len().max(1) * packing.depth * packing.columns;
        let groups = Cut::into(packing.panels.count, 1, words.div_ceil(CACHED_WORDS));
        let tasks = (sweep.len() * words / TASK_WORK).min(MOST_TASKS);
        Self { blocks: Cut::into(sweep.len(), ROWS, tasks / groups.count), sweep, packing, groups }
    }
}

impl<I: Isa> Pass<I> for Direct {
    fn blocks(&self) -> usize {
        self.blocks.count
    }

    unsafe fn run(&self, isa: I, context: &Context, operands: Operands<I>, finish: Finish<I>) {
        let Operands { source, packed, .. } = operands;
        let Self { sweep, packing, groups, blocks } = self;
        context.parallel(
            isa,
            groups.count * blocks.count,
            #[inline(always)]
            move |task, output| {
                let (group, block) = (groups.range(task / blocks.count), task % blocks.count);
                let range = blocks.range(block);
                let mut walk = sweep.points(range.start);
                for first in range.clone().step_by(ROWS) {
                    let count = ROWS.min(range.end - first);
                    let mut points = [Point::default(); ROWS];
                    for point in &mut points[..count] {
                        *point = walk.next();
                    }
                    for panel in group.clone() {
                        let panel = packing.panels.range(panel);
                        let (right, pitch) =
                            (packed.at(packing.start(panel.start)), packing.plane_pitch(&panel));
                        let tile = Tile {
                            columns: panel.len(),
                            depth: packing.depth,
                            step: 1,
                            output,
                            pitch: I::COLUMNS,
                            write: Write::Replace,
                            ahead: None,
                        };
                        tile.multiply(
                            isa,
                            sweep.taps.len(),
                            #[inline(always)]
                            |index| {
                                let tap = sweep.taps[index];
                                let left = points.map(
                                    #[inline(always)]
                                    |point| point.read::<I>(source, index, tap).cast(),
                                );
                                Run { left, right: right.add(tap.plane * pitch) }
                            },
                        );
                        for column in (0..panel.len()).step_by(I::LANES) {
                            let mut sums = [isa.zero(); 2];
                            for (row, point) in points[..count].iter().enumerate() {
                                let values = isa.load_f32(output.add(row * I::COLUMNS + column));
                                finish.store(
                                    isa,
                                    values,
                                    point.destination,
                                    panel.start + column,
                                    &mut sums,
                                );
                            }
                            finish.add_sums(isa, block, panel.start + column, sums);
                        }
                    }
                }
            },
        );
    }
}
