//! Winograd's F(2 x 2, 3 x 3) (Lavin and Gray, "Fast algorithms for convolutional neural networks"):
//! 16 products for a patch of 2 x 2 outputs, where the direct sum takes 36.
//!
//! `y = A' [(G g G') . (B' d B)] A` for a filter `g` and 4 x 4 inputs `d`. Summed over channels,
//! each of the 16 planes is a matrix product, `[patches, inputs] x [inputs, outputs]`. Larger
//! patches would save more, but their transforms lose too much in bf16.

use super::super::context::{Context, Cut, MOST_TASKS};
use super::super::isa::{Isa, MOST_LANES, Vector, Word};
use super::super::memory::{Pixels, Pointer, zeros};
use super::finish::Finish;
use super::pack::{Direction, Packing};
use super::sweep::Position;
use super::tile::{MOST_COLUMNS, ROWS, Run, Tile, evenly};
use crate::plan::{View, Write};

pub(super) const PLANES: usize = 16;

/// The most patches that a task transforms at once.
const MOST_PATCHES: usize = 66;
/// From one plane of a block's products to the next.
const PRODUCT_PITCH: usize = MOST_PATCHES * MOST_COLUMNS + MOST_LANES;

/// `B' d`, along one axis.
#[inline(always)]
pub(super) fn spread_input<I: Isa>(d: [Vector<I>; 4]) -> [Vector<I>; 4] {
    [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]]
}

/// `G g`, along one axis.
#[inline(always)]
fn spread_filter<I: Isa>(g: [Vector<I>; 3]) -> [Vector<I>; 4] {
    let (ends, middle) = ((g[0] + g[2]) * 0.5, g[1] * 0.5);
    [g[0], ends + middle, ends - middle, g[2]]
}

/// `A' m`, along one axis.
#[inline(always)]
fn gather_output<I: Isa>(m: [Vector<I>; 4]) -> [Vector<I>; 2] {
    [m[0] + m[1] + m[2], m[1] - m[2] - m[3]]
}

/// `[f(0), f(1), ...]`, certain to be inlined.
macro_rules! unrolled {
    ($index:ident in [$($value:literal),*] => $body:expr) => { [$({ let $index: usize = $value; $body }),*] };
}
pub(super) use unrolled;

/// `G g G'` of the nine taps that lie `pitch` apart. The backward pass turns the filter round.
#[inline(always)]
pub(super) unsafe fn transform_filter<I: Isa>(
    isa: I,
    filter: *const f32,
    pitch: usize,
    direction: Direction,
) -> [Vector<I>; PLANES] {
    let (first, pitch) = if direction == Direction::Forward {
        (filter, pitch as isize)
    } else {
        (filter.add(8 * pitch), -(pitch as isize))
    };
    let rows = unrolled!(y in [0, 1, 2] => spread_filter::<I>(unrolled!(x in [0, 1, 2] => isa.load_f32(first.offset((3 * y + x) as isize * pitch)))));
    let columns =
        unrolled!(x in [0, 1, 2, 3] => spread_filter::<I>(unrolled!(y in [0, 1, 2] => rows[y][x])));
    unrolled!(plane in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] => columns[plane % 4][plane / 4])
}

/// The patches that cover a destination.
#[derive(Clone, Copy)]
pub(super) struct Patches {
    pub source: View,
    pub destination: View,
    pub padding: [usize; 2],
}

impl Patches {
    pub fn len(&self) -> usize {
        self.destination.batch
            * self.destination.height.div_ceil(2)
            * self.destination.width.div_ceil(2)
    }

    #[inline(always)]
    pub fn from(&self, first: usize) -> Position {
        Position::new(
            first,
            self.destination.height.div_ceil(2),
            self.destination.width.div_ceil(2),
        )
    }

    /// One of a patch's 4 x 4 source pixels.
    #[inline(always)]
    pub fn read<T>(
        &self,
        source: Pixels<T>,
        (picture, y, x): (usize, usize, usize),
        down: usize,
        right: usize,
    ) -> *const T {
        let (y, x) = (
            (2 * y + down).wrapping_sub(self.padding[0]),
            (2 * x + right).wrapping_sub(self.padding[1]),
        );
        let View { height, width, .. } = self.source;
        if y < height && x < width {
            source.at((picture * height + y) * width + x, 0)
        } else {
            zeros()
        }
    }

    /// One of a patch's 2 x 2 destination pixels, unless it is over the edge.
    #[inline(always)]
    pub fn pixel(
        &self,
        (picture, y, x): (usize, usize, usize),
        down: usize,
        right: usize,
    ) -> Option<usize> {
        let (y, x, View { height, width, .. }) = (2 * y + down, 2 * x + right, self.destination);
        (y < height && x < width).then_some((picture * height + y) * width + x)
    }
}

pub(super) struct Winograd {
    patches: Patches,
    packing: Packing,
    /// Of the panels.
    groups: Cut,
    /// Of the patches.
    pub blocks: Cut,
    /// The patches transformed at once.
    batch: usize,
}

impl Winograd {
    pub fn new(patches: Patches, packing: Packing) -> Self {
        // A small filter stays in cache, and then the patches should too. A large one streams past,
        // and each pass over it should serve many.
        let batch = if packing.words() < 80_000 { 2 * ROWS } else { MOST_PATCHES };
        let blocks = Cut::into(
            patches.len(),
            ROWS,
            patches.len().div_ceil(batch.max(4 * ROWS)).min(MOST_TASKS),
        );
        let groups = Cut::into(
            packing.panels.count,
            2,
            if patches.destination.batch == 1 { 1 } else { 8 / blocks.count },
        );
        Self { patches, packing, groups, blocks, batch }
    }

    pub unsafe fn run<I: Isa>(
        &self,
        isa: I,
        context: &Context,
        source: Pixels<I::Element>,
        packed: Pointer<Word>,
        finish: Finish<I>,
    ) {
        let Self { patches, packing, groups, blocks, batch } = *self;
        context.parallel(
            isa,
            groups.count * blocks.count,
            #[inline(always)]
            |task, products| {
                let (group, block) = (groups.range(task / blocks.count), task % blocks.count);
                let range = blocks.range(block);
                // `[plane, patch, depth]`, spaced so that neither rows nor planes share cache sets.
                let inputs = products.add(PLANES * PRODUCT_PITCH);
                let row_pitch = (packing.depth.div_ceil(MOST_LANES) | 1) * MOST_LANES;
                let plane_pitch = (batch + 1) * row_pitch;
                let batches = Cut::at_most(range.len(), ROWS, batch);
                for index in 0..batches.count {
                    let (first, count) = (range.start + batches.range(index).start, batches.range(index).len());
                    let mut walk = patches.from(first);
                    for patch in 0..count {
                        transform_input(isa, &patches, source, walk.next(), inputs.add(patch * row_pitch), plane_pitch);
                    }
                    for panel in group.clone() {
                        let panel = packing.panels.range(panel);
                        for plane in 0..PLANES {
                            let right = packed.at(packing.start(panel.start) + plane * packing.plane_pitch(&panel));
                            for patch in (0..count).step_by(ROWS) {
                                let output = products.add(plane * PRODUCT_PITCH + patch * MOST_COLUMNS);
                                let tile = Tile { columns: panel.len(), depth: packing.depth, step: 1, output, pitch: MOST_COLUMNS, write: Write::Replace };
                                let run = Run { left: evenly(inputs.add(plane * plane_pitch + patch * row_pitch), row_pitch), right };
                                tile.multiply(isa, 1, #[inline(always)] |_| run);
                            }
                        }
                        let mut walk = patches.from(first);
                        let mut sums = [[isa.zero(); 2]; 4];
                        for patch in 0..count {
                            let at = walk.next();
                            let pixels = unrolled!(corner in [0, 1, 2, 3] => patches.pixel(at, corner / 2, corner % 2));
                            for (column, sums) in (0..panel.len()).step_by(I::LANES).zip(&mut sums) {
                                let outputs = transform_output(isa, products.add(patch * MOST_COLUMNS + column));
                                for (values, pixel) in outputs.into_iter().zip(pixels) {
                                    if let Some(pixel) = pixel {
                                        finish.store(isa, values, pixel, panel.start + column, sums);
                                    }
                                }
                            }
                        }
                        for (channel, sums) in panel.step_by(I::LANES).zip(sums) {
                            finish.add_sums(isa, block, channel, sums);
                        }
                    }
                }
            },
        );
    }
}

/// `B' d B` of one patch, to a row of each plane.
#[inline(always)]
unsafe fn transform_input<I: Isa>(
    isa: I,
    patches: &Patches,
    source: Pixels<I::Element>,
    at: (usize, usize, usize),
    row: *mut Word,
    plane_pitch: usize,
) {
    let pixels = unrolled!(y in [0, 1, 2, 3] => unrolled!(x in [0, 1, 2, 3] => patches.read(source, at, y, x)));
    for channel in (0..patches.source.channels).step_by(I::LANES) {
        let rows = unrolled!(y in [0, 1, 2, 3] => spread_input::<I>(unrolled!(x in [0, 1, 2, 3] => isa.load(pixels[y][x].add(channel)))));
        let columns = unrolled!(x in [0, 1, 2, 3] => spread_input::<I>(unrolled!(y in [0, 1, 2, 3] => rows[y][x])));
        for plane in 0..PLANES {
            isa.store(
                row.add(plane * plane_pitch).cast::<I::Element>().add(channel),
                columns[plane % 4][plane / 4],
            );
        }
    }
}

/// `A' m A` of one patch's products, in reading order.
#[inline(always)]
unsafe fn transform_output<I: Isa>(isa: I, products: *const f32) -> [Vector<I>; 4] {
    let rows = unrolled!(y in [0, 1, 2, 3] => gather_output::<I>(unrolled!(x in [0, 1, 2, 3] => isa.load_f32(products.add((4 * y + x) * PRODUCT_PITCH)))));
    let columns =
        unrolled!(x in [0, 1] => gather_output::<I>(unrolled!(y in [0, 1, 2, 3] => rows[y][x])));
    [columns[0][0], columns[1][0], columns[0][1], columns[1][1]]
}
