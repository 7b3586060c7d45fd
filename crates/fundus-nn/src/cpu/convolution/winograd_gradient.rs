//! A 3 x 3 filter's gradient in Winograd's form: `G' [sum over patches of (B' d B) . (A e A')] G`,
//! where `e` is the gradient of a patch's 2 x 2 outputs.
//!
//! A row of four planes needs only two rows of `d`, so tasks share out the rows of planes without
//! repeating a transform, and each keeps a quarter of the sums in cache.

use fearless_simd::prelude::*;

use super::super::context::{Context, Cut, Kernel};
use super::super::isa::{Isa, MOST_LANES, Vector};
use super::super::memory::zeros;
use super::gradient::{DEPTH, Operands, ROW_UNIT};
use super::tile::ROWS;
use super::winograd::{PLANES, Patches, spread_input, unrolled};
use crate::plan::{Geometry, View, Write};

/// Each row of `B'` as `d[first] + sign * d[second]`.
const INPUT_ROWS: [(usize, f32, usize); 4] =
    [(0, -1.0, 2), (1, 1.0, 2), (2, -1.0, 1), (1, -1.0, 3)];
/// The rows of `A`.
const OUTPUT_ROWS: [[f32; 2]; 4] = [[1.0, 0.0], [1.0, 1.0], [1.0, -1.0], [0.0, -1.0]];
const WANTED_TASKS: usize = 16;

/// `G' u`, along one axis.
#[inline(always)]
fn gather_filter<I: Isa>(u: [Vector<I>; 4]) -> [Vector<I>; 3] {
    let middle = (u[1] + u[2]) * 0.5;
    [u[0] + middle, (u[1] - u[2]) * 0.5, u[3] + middle]
}

pub(super) fn kernel<I: Isa>(isa: I, geometry: Geometry, gradient: View) -> Kernel {
    let patches = Patches {
        source: geometry.input,
        destination: geometry.output,
        padding: geometry.window.padding,
    };
    let (inputs, outputs, block) =
        (geometry.input.channels, geometry.output.channels, DEPTH * I::PAIR);
    let parts = Cut::at_most(inputs, ROW_UNIT, 3 * ROW_UNIT);
    let slices = Cut::into(
        patches.len(),
        I::PAIR,
        (WANTED_TASKS / (4 * parts.count)).min(patches.len() / (4 * block)),
    );
    let plane_pitch = inputs.next_multiple_of(ROWS) * outputs + MOST_LANES;
    Kernel::new(slices.count * PLANES * plane_pitch, move |context| {
        let (input, output) = (
            context.pixels::<I::Element>(geometry.input),
            context.pixels::<I::Element>(geometry.output),
        );
        let results = context.scratch;
        context.parallel(
            isa,
            slices.count * parts.count * 4,
            #[inline(always)]
            // SAFETY: see the back end's notes; each task has its own rows of four planes of its slice.
            |task, scratch| unsafe {
                let (slice, part, y) = (task / (4 * parts.count), parts.range(task / 4 % parts.count), task % 4);
                let planes = unrolled!(x in [0, 1, 2, 3] => Operands::new::<I>(scratch, x, part.len(), outputs));
                let (first_row, sign, second_row) = INPUT_ROWS[y];
                let (sign, [top, bottom]) = (isa.splat(sign), unrolled!(row in [0, 1] => isa.splat(OUTPUT_ROWS[y][row])));
                let range = slices.range(slice);
                let mut walk = patches.from(range.start);
                let blocks = Cut::at_most(range.len(), I::PAIR, block);
                for index in 0..blocks.count {
                    let count = blocks.range(index).len();
                    let depth = count.div_ceil(I::PAIR);
                    for word in 0..depth {
                        let (mut d, mut e) = ([[[zeros(); 4]; 2]; 2], [[zeros(); 4]; 2]);
                        for half in 0..I::PAIR.min(count - word * I::PAIR) {
                            let at = walk.next();
                            d[half] = unrolled!(row in [0, 1] => unrolled!(x in [0, 1, 2, 3] => patches.read(input, at, [first_row, second_row][row], x)));
                            e[half] = unrolled!(corner in [0, 1, 2, 3] => match patches.pixel(at, corner / 2, corner % 2) {
                                Some(pixel) => output.at(pixel, 0).cast_const(),
                                None => zeros(),
                            });
                        }
                        for channel in part.clone().step_by(I::LANES) {
                            let halves = unrolled!(half in [0, 1] => spread_input::<I>(unrolled!(x in [0, 1, 2, 3] =>
                                isa.load(d[half][1][x].add(channel)).mul_add(sign, isa.load(d[half][0][x].add(channel))))));
                            for (x, plane) in planes.iter().enumerate() {
                                isa.store_f32(plane.left.add(word * plane.left_pitch + channel - part.start), isa.zip([halves[0][x], halves[1][x]]));
                            }
                        }
                        for panel in planes[0].panels() {
                            for channel in panel.clone().step_by(I::LANES) {
                                let halves = unrolled!(half in [0, 1] => {
                                    let [left, right] = unrolled!(x in [0, 1] =>
                                        isa.load(e[half][x].add(channel)).mul_add(top, isa.load(e[half][2 + x].add(channel)) * bottom));
                                    [left, left + right, left - right, -right]
                                });
                                for (x, plane) in planes.iter().enumerate() {
                                    isa.store_f32(plane.right(&panel, word).add(channel - panel.start), isa.zip([halves[0][x], halves[1][x]]));
                                }
                            }
                        }
                    }
                    for (x, plane) in planes.iter().enumerate() {
                        let result = results.at((slice * PLANES + 4 * y + x) * plane_pitch + part.start * outputs);
                        plane.multiply(isa, depth, part.len(), result, if index == 0 { Write::Replace } else { Write::Add });
                    }
                }
            },
        );
        gather(isa, context, slices.count, plane_pitch, gradient);
    })
}

/// Adds the slices' planes, and takes them back to nine taps.
fn gather<I: Isa>(isa: I, context: &Context, slices: usize, plane_pitch: usize, gradient: View) {
    let (results, taps, tap_pitch) =
        (context.scratch, context.floats(gradient), gradient.len() / 9);
    let cut = Cut::for_memory(tap_pitch / I::LANES, I::LANES * PLANES * slices);
    context.parallel(
        isa,
        cut.count,
        #[inline(always)]
        // SAFETY: see the back end's notes.
        |task, _| unsafe {
            for vector in cut.range(task) {
                let mut u = [isa.zero(); PLANES];
                for slice in 0..slices {
                    for (plane, sum) in u.iter_mut().enumerate() {
                        *sum += isa.load_f32(results.at((slice * PLANES + plane) * plane_pitch + vector * I::LANES));
                    }
                }
                let rows = unrolled!(y in [0, 1, 2, 3] => gather_filter::<I>(unrolled!(x in [0, 1, 2, 3] => u[4 * y + x])));
                let columns = unrolled!(x in [0, 1, 2] => gather_filter::<I>(unrolled!(y in [0, 1, 2, 3] => rows[y][x])));
                for tap in 0..9 {
                    isa.store_f32(taps.at(tap * tap_pitch + vector * I::LANES), columns[tap % 3][tap / 3]);
                }
            }
        },
    );
}
