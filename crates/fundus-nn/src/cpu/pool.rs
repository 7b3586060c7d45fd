//! Pooling. Activations are `[batch, height, width, channels]`, and a task takes whole rows.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::context::{Context, Cut, Kernel};
use super::isa::Isa;
use super::memory::zeros;
use crate::plan::{Geometry, View, Write};

/// Every window is 3 x 3.
const TAPS: usize = 9;

/// Calls `visit` with the picture and the row of each of a view's rows.
#[inline(always)]
fn rows<I: Isa>(isa: I, context: &Context, view: View, visit: impl Fn(usize, usize) + Sync) {
    let cut = Cut::for_memory(view.batch * view.height, view.width * view.channels);
    context.parallel(
        isa,
        cut.count,
        #[inline(always)]
        |task, _| {
            for row in cut.range(task) {
                visit(row / view.height, row % view.height);
            }
        },
    );
}

/// For each place along one axis of the output, the places of the input under its window.
fn covered(geometry: &Geometry, axis: usize) -> Vec<Range<usize>> {
    let Geometry { window, input, output } = geometry;
    assert_eq!(window.size, [3, 3]);
    let range = |at: usize| {
        let start = (at * window.stride).saturating_sub(window.padding[axis]);
        start
            ..(at * window.stride + window.size[axis] - window.padding[axis])
                .min([input.height, input.width][axis])
    };
    (0..[output.height, output.width][axis]).map(range).collect()
}

/// The number of the tap of the window at `output` that lies on `input`.
#[inline(always)]
fn tap(geometry: &Geometry, output: [usize; 2], input: [usize; 2]) -> f32 {
    let window = geometry.window;
    let along = |axis: usize| input[axis] + window.padding[axis] - output[axis] * window.stride;
    (along(0) * window.size[1] + along(1)) as u8 as f32
}

pub(super) fn max<I: Isa>(isa: I, geometry: Geometry, choices: Option<View>) -> Kernel {
    let (down, across) = (covered(&geometry, 0), covered(&geometry, 1));
    let (source, destination) = (geometry.input, geometry.output);
    Kernel::new(0, move |context| {
        let (input, output) = (context.pixels::<I::Element>(source), context.pixels(destination));
        let choices = choices.map(|view| context.pixels(view));
        rows(
            isa,
            context,
            destination,
            #[inline(always)]
            // SAFETY: see the back end's notes.
            |picture, y| unsafe {
                for (x, columns) in across.iter().enumerate() {
                    // At an edge the last tap repeats, which changes neither the largest nor the first.
                    let mut taps = [(zeros::<I::Element>(), 0.0); TAPS];
                    for (index, entry) in taps.iter_mut().enumerate() {
                        let at = [
                            (down[y].start + index / 3).min(down[y].end - 1),
                            (columns.start + index % 3).min(columns.end - 1),
                        ];
                        *entry = (
                            input.at((picture * source.height + at[0]) * source.width + at[1], 0),
                            tap(&geometry, [y, x], at),
                        );
                    }
                    let pixel = (picture * destination.height + y) * destination.width + x;
                    for channel in (0..source.channels).step_by(I::LANES) {
                        let (mut largest, mut choice) =
                            (isa.load(taps[0].0.add(channel)), isa.splat(taps[0].1));
                        for &(source, tap) in &taps[1..] {
                            let values = isa.load(source.add(channel));
                            choice = values.simd_gt(largest).select(isa.splat(tap), choice);
                            largest = values.max(largest);
                        }
                        isa.store(output.at(pixel, channel), largest);
                        if let Some(choices) = choices {
                            isa.store(choices.at(pixel, channel), choice);
                        }
                    }
                }
            },
        );
    })
}

/// Each input pixel collects from the windows that chose it, so that no two tasks write one place.
pub(super) fn max_backward<I: Isa>(
    isa: I,
    geometry: Geometry,
    choices: View,
    write: Write,
) -> Kernel {
    let (destination, source) = (geometry.input, geometry.output);
    let [down, across] = [(0, destination.height), (1, destination.width)].map(|(axis, length)| {
        let covered = covered(&geometry, axis);
        let windows = |at| {
            covered.partition_point(|range| range.end <= at)
                ..covered.partition_point(|range| range.start <= at)
        };
        (0..length).map(windows).collect::<Vec<_>>()
    });
    Kernel::new(0, move |context| {
        let (result, gradient, choices) = (
            context.pixels::<I::Element>(destination),
            context.pixels(source),
            context.pixels(choices),
        );
        rows(
            isa,
            context,
            destination,
            #[inline(always)]
            // SAFETY: see the back end's notes.
            |picture, y| unsafe {
                let (result, gradient, choices) = (result, gradient, choices);
                for (x, columns) in across.iter().enumerate() {
                    let (mut windows, mut count) = ([(0, 0.0); TAPS], 0);
                    for row in down[y].clone() {
                        for column in columns.clone() {
                            windows[count] = (
                                (picture * source.height + row) * source.width + column,
                                tap(&geometry, [row, column], [y, x]),
                            );
                            count += 1;
                        }
                    }
                    let result =
                        result.at((picture * destination.height + y) * destination.width + x, 0);
                    for channel in (0..source.channels).step_by(I::LANES) {
                        let mut sum = if write == Write::Add {
                            isa.load(result.add(channel))
                        } else {
                            isa.zero()
                        };
                        for &(pixel, tap) in &windows[..count] {
                            let chosen =
                                isa.load(choices.at(pixel, channel)).simd_eq(isa.splat(tap));
                            sum = chosen.select(sum + isa.load(gradient.at(pixel, channel)), sum);
                        }
                        isa.store(result.add(channel), sum);
                    }
                }
            },
        );
    })
}

pub(super) fn average<I: Isa>(isa: I, source: View, destination: View, write: Write) -> Kernel {
    let View { height, width, channels, .. } = source;
    Kernel::new(0, move |context| {
        let (input, output) =
            (context.pixels::<I::Element>(source), context.pixels::<I::Element>(destination));
        rows(
            isa,
            context,
            destination,
            #[inline(always)]
            // SAFETY: see the back end's notes.
            move |picture, y| unsafe {
                let start = (picture * height + y) * width;
                for x in 0..width {
                    let mut taps = [zeros::<I::Element>(); TAPS];
                    for (index, tap) in taps.iter_mut().enumerate() {
                        let (row, column) =
                            ((y + index / 3).wrapping_sub(1), (x + index % 3).wrapping_sub(1));
                        if row < height && column < width {
                            *tap = input.at((picture * height + row) * width + column, 0);
                        }
                    }
                    for channel in (0..channels).step_by(I::LANES) {
                        let mut sum = isa.zero();
                        for tap in taps {
                            sum += isa.load(tap.add(channel));
                        }
                        let output = output.at(start + x, channel);
                        let before =
                            if write == Write::Add { isa.load(output) } else { isa.zero() };
                        isa.store(output, sum.mul_add(1.0 / 9.0, before));
                    }
                }
            },
        );
    })
}
