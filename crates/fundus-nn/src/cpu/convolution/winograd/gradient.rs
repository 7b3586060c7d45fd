//! A filter's gradient in Winograd's form: `G' [sum over patches of (B' d B) . (A e A')] G`, where
//! `e` is the gradient of a patch's outputs.
//!
//! A row of planes needs only some rows of `d`, so tasks share out the rows of planes, and each
//! keeps only its own sums in cache.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::super::gradient::{DEPTH, Operands, ROW_UNIT};
use super::super::tile::ROWS;
use super::axis::{Line, MOST_POINTS, line};
use super::patches::Patch;
use super::{Axis, Patches};
use crate::cpu::context::{Context, Cut, Kernel};
use crate::cpu::isa::{Isa, MOST_LANES, Vector};
use crate::cpu::memory::{Pixels, zeros};
use crate::plan::{Geometry, View, Write};

const WANTED_TASKS: usize = 16;

/// A row of a transform's matrix, as the places and weights that are not zero, from the last.
#[derive(Clone, Copy)]
struct Terms {
    places: [usize; MOST_POINTS],
    weights: [f32; MOST_POINTS],
}

impl Terms {
    fn of<I: Isa>(isa: I, transform: fn(I, Line<I>) -> Line<I>, row: usize) -> Self {
        let unit = |place| std::array::from_fn(|at| isa.splat(f32::from(at == place)));
        let weight = |place| (place, transform(isa, unit(place))[row].as_slice()[0]);
        let mut terms = (0..MOST_POINTS).rev().map(weight).filter(|&(_, weight)| weight != 0.0);
        let terms = [(); MOST_POINTS].map(|()| terms.next().unwrap_or((0, 0.0)));
        Self { places: terms.map(|term| term.0), weights: terms.map(|term| term.1) }
    }
}

/// The pixels of one patch that a row of planes needs: a line of them for each term.
type Lines<T> = [[*const T; MOST_POINTS]; MOST_POINTS];

/// `[f(0), f(1)]` for the patches that share a word. In f32 there is only the first.
macro_rules! halves {
    ($half:ident => $body:expr) => {{
        let first = {
            let $half: usize = 0;
            $body
        };
        [
            first,
            if I::PAIR == 2 {
                let $half: usize = 1;
                $body
            } else {
                first
            },
        ]
    }};
}

/// The weighted sum of as many lines as there are weights, at one column.
#[inline(always)]
unsafe fn combine<I: Isa>(
    isa: I,
    lines: &Lines<I::Element>,
    weights: &[Vector<I>],
    x: usize,
    channel: usize,
) -> Vector<I> {
    let mut sum = isa.load(lines[0][x].add(channel)) * weights[0];
    for term in 1..weights.len() {
        sum = isa.load(lines[term][x].add(channel)).mul_add(weights[term], sum);
    }
    sum
}

/// What one row of planes is made from.
struct PlaneRow<'a, I: Isa, Y, X> {
    patches: &'a Patches<Y, X>,
    input: Pixels<I::Element>,
    output: Pixels<I::Element>,
    /// Its row of `B'`, and of `A`.
    terms: [Terms; 2],
    planes: [Operands; MOST_POINTS],
}

impl<I: Isa, Y: Axis, X: Axis> PlaneRow<'_, I, Y, X> {
    /// The most terms in a row of `B'`.
    const TERMS: usize = if Y::PAIRS == 0 { 1 } else { 2 * Y::PAIRS };

    /// A patch's inputs, and its outputs' gradients.
    #[inline(always)]
    fn lines(&self, at: Patch) -> [Lines<I::Element>; 2] {
        let ([of_input, of_output], nothing) = (&self.terms, [zeros(); MOST_POINTS]);
        let inputs = line!(term < Self::TERMS => line!(x < X::POINTS => {
            self.patches.read(self.input, at, of_input.places[term], x)
        }, else zeros()), else nothing);
        let outputs = line!(term < Y::OUTPUTS => line!(x < X::OUTPUTS => {
            match self.patches.pixel(at, of_output.places[term], x) {
                Some(pixel) => self.output.at(pixel, 0).cast_const(),
                None => zeros(),
            }
        }, else zeros()), else nothing);
        [inputs, outputs]
    }

    /// Fills both sides of each plane from `count` patches, for some of the input channels.
    #[inline(always)]
    unsafe fn pack(&self, isa: I, first: usize, count: usize, part: Range<usize>) {
        let (planes, zero) = (self.planes, isa.zero());
        let mut by_input =
            line!(term < Self::TERMS => isa.splat(self.terms[0].weights[term]), else zero);
        let by_output =
            line!(term < Y::OUTPUTS => isa.splat(self.terms[1].weights[term]), else zero);
        // True of every row of `B'`; saying so saves a product.
        by_input[0] = isa.splat(1.0);
        let mut walk = self.patches.from(first);
        for word in 0..count.div_ceil(I::PAIR) {
            let lines = halves!(half => if half == 0 || word * I::PAIR + half < count {
                self.lines(walk.next())
            } else {
                [[[zeros(); MOST_POINTS]; MOST_POINTS]; 2]
            });
            for channel in part.clone().step_by(I::LANES) {
                let spread = halves!(half => X::spread_input(isa, line!(x < X::POINTS => {
                    combine(isa, &lines[half][0], &by_input[..Self::TERMS], x, channel)
                }, else zero)));
                let at = word * planes[0].left_pitch + channel - part.start;
                line!(x < X::POINTS => {
                    isa.store_f32(planes[x].left.add(at), isa.zip([spread[0][x], spread[1][x]]));
                }, else ());
            }
            for panel in planes[0].panels() {
                for channel in panel.clone().step_by(I::LANES) {
                    let spread = halves!(half => X::spread_output(isa, line!(x < X::OUTPUTS => {
                        combine(isa, &lines[half][1], &by_output[..Y::OUTPUTS], x, channel)
                    }, else zero)));
                    line!(x < X::POINTS => {
                        let place = planes[x].right(&panel, word).add(channel - panel.start);
                        isa.store_f32(place, isa.zip([spread[0][x], spread[1][x]]));
                    }, else ());
                }
            }
        }
    }
}

pub(in crate::cpu) fn kernel<I: Isa, Y: Axis, X: Axis>(
    isa: I,
    geometry: Geometry,
    gradient: View,
) -> Kernel {
    let patches = Patches::<Y, X>::forward(geometry);
    let (inputs, outputs) = (geometry.input.channels, geometry.output.channels);
    let block = DEPTH * I::PAIR;
    let parts = Cut::at_most(inputs, ROW_UNIT, 3 * ROW_UNIT);
    let per_slice = Y::POINTS * parts.count;
    let slices = (WANTED_TASKS / per_slice).min(patches.len() / (4 * block));
    let slices = Cut::into(patches.len(), I::PAIR, slices);
    let plane_pitch = inputs.next_multiple_of(ROWS) * outputs + MOST_LANES;
    let terms: Vec<_> = (0..Y::POINTS)
        .map(|y| [Terms::of(isa, Y::spread_input, y), Terms::of(isa, Y::spread_output, y)])
        .collect();
    Kernel::new(slices.count * Y::POINTS * X::POINTS * plane_pitch, move |context| {
        let (input, output) = (context.pixels(geometry.input), context.pixels(geometry.output));
        let results = context.scratch;
        context.parallel(
            isa,
            slices.count * per_slice,
            #[inline(always)]
            // SAFETY: see the back end's notes; each task has its own rows of one row of planes.
            |task, scratch| unsafe {
                let (slice, y) = (task / per_slice, task % Y::POINTS);
                let part = parts.range(task / Y::POINTS % parts.count);
                let planes =
                    std::array::from_fn(|x| Operands::new::<I>(scratch, x, part.len(), outputs));
                let row = PlaneRow { patches: &patches, input, output, terms: terms[y], planes };
                let range = slices.range(slice);
                let blocks = Cut::at_most(range.len(), I::PAIR, block);
                for index in 0..blocks.count {
                    let (first, count) = (blocks.range(index).start, blocks.range(index).len());
                    row.pack(isa, range.start + first, count, part.clone());
                    let write = if index == 0 { Write::Replace } else { Write::Add };
                    for (x, plane) in planes[..X::POINTS].iter().enumerate() {
                        let number = (slice * Y::POINTS + y) * X::POINTS + x;
                        let result = results.at(number * plane_pitch + part.start * outputs);
                        plane.multiply(isa, count.div_ceil(I::PAIR), part.len(), result, write);
                    }
                }
            },
        );
        gather::<I, Y, X>(isa, context, slices.count, plane_pitch, gradient);
    })
}

/// Adds the slices' planes, and takes them back to taps.
fn gather<I: Isa, Y: Axis, X: Axis>(
    isa: I,
    context: &Context,
    slices: usize,
    plane_pitch: usize,
    gradient: View,
) {
    let (results, taps) = (context.scratch, context.floats(gradient));
    let (planes, tap_pitch) = (Y::POINTS * X::POINTS, gradient.len() / (Y::TAPS * X::TAPS));
    let cut = Cut::for_memory(tap_pitch / I::LANES, I::LANES * planes * slices);
    context.parallel(
        isa,
        cut.count,
        #[inline(always)]
        // SAFETY: see the back end's notes.
        |task, _| unsafe {
            let zero = isa.zero();
            for at in cut.range(task).map(|vector| vector * I::LANES) {
                let rows = line!(y < Y::POINTS => {
                    let mut sums = [zero; MOST_POINTS];
                    for slice in 0..slices {
                        let row = results.at((slice * planes + y * X::POINTS) * plane_pitch + at);
                        sums = line!(x < X::POINTS => sums[x] + isa.load_f32(row.add(x * plane_pitch)), else zero);
                    }
                    X::gather_filter(isa, sums)
                }, else [zero; MOST_POINTS]);
                line!(x < X::TAPS => {
                    let column = Y::gather_filter(isa, line!(y < Y::POINTS => rows[y][x], else zero));
                    line!(y < Y::TAPS => isa.store_f32(taps.at((y * X::TAPS + x) * tap_pitch + at), column[y]), else ());
                }, else ());
            }
        },
    );
}
