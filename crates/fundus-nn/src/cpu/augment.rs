//! Pictures of bytes to the network's input, `[batch, rows, columns, 3 or 6]` with a border of zeros.

use fearless_simd::prelude::*;

use super::context::{Cut, Kernel};
use super::isa::{Isa, MOST_LANES, Vector};
use crate::plan::{Augment, COLOURS};
use crate::{ColourMap, Picture, Warp};

type Integers<I> = <Vector<I> as SimdFloat<<I as Isa>::Simd>>::Bits;
/// Red, green and blue of a vector of pixels.
type Colours<I> = [Vector<I>; 3];

pub(super) fn augment<I: Isa>(isa: I, augment: Augment) -> Kernel {
    let Augment { size, border, normalisation, output: view } = augment;
    let bands = Cut::at_most(view.height, 1, 64);
    let scale = normalisation.deviation.map(f32::recip);
    Kernel::new(0, move |context| {
        let (output, pictures) =
            (context.pixels::<I::Element>(view), context.inputs.batch.pictures);
        context.parallel(
            isa,
            view.batch * bands.count,
            #[inline(always)]
            // SAFETY: see the back end's notes; the scratch holds one row of each channel.
            move |task, planes| unsafe {
                let (number, pitch) = (task / bands.count, size + MOST_LANES);
                let (picture, planes) = (pictures[number], planes.cast::<I::Element>());
                for row in bands.range(task % bands.count) {
                    let start = output.at((number * view.height + row) * view.width, 0);
                    start.write_bytes(0, view.channels * view.width);
                    let Some(y) = row.checked_sub(border[0]).filter(|&y| y < size) else {
                        continue;
                    };
                    for x in (0..size).step_by(I::LANES) {
                        let colours =
                            recolour(isa, &picture.colour, sample(isa, &picture, size, y, x));
                        for (c, values) in colours.into_iter().enumerate() {
                            let (place, rest) = (planes.add(c * pitch + x), COLOURS * pitch);
                            let values = (values - normalisation.mean[c]) * scale[c];
                            isa.store(place, values);
                            if view.channels > COLOURS {
                                isa.store(place.add(rest), values - isa.load(place));
                            }
                        }
                    }
                    let line = start.add(view.channels * border[1]);
                    for first in (0..view.channels).step_by(COLOURS) {
                        let planes = planes.add(first * pitch);
                        for x in 0..size {
                            let colours = [x, pitch + x, 2 * pitch + x].map(|at| *planes.add(at));
                            *line.add(x * view.channels + first).cast() = colours;
                        }
                    }
                }
            },
        );
    })
}

/// A vector of pixels from `(x, y)` on, in 0 to 1.
#[inline(always)]
fn sample<I: Isa>(isa: I, picture: &Picture, size: usize, y: usize, x: usize) -> Colours<I> {
    let Picture { pixels, side, warp: Warp([across, down]), .. } = *picture;
    let (samples, half) = (picture.samples(size), side as f32 / 2.0);
    // A sample's place in the picture is `row[0] * u + row[1] * v + row[2] * half + centre`, with
    // `u` and `v` in source pixels from the centre. A plain picture then lands on whole pixels exactly.
    let (step, centre) = (side as f32 / (size * samples) as f32, half - 0.5);
    let lanes = Vector::<I>::from_fn(isa.simd(), |lane| lane as f32);
    let mut colours = [isa.zero(); 3];
    for sample in 0..samples * samples {
        let u = (lanes * samples as f32 + ((x * samples + sample % samples) as f32 + 0.5)) * step
            - half;
        let v = ((y * samples + sample / samples) as f32 + 0.5) * step - half;
        let (column, by_column) =
            neighbours(isa, u * across[0] + (across[1] * v + across[2] * half + centre), side);
        let (row, by_row) =
            neighbours(isa, u * down[0] + (down[1] * v + down[2] * half + centre), side);
        let places = (row * side as u32 + column) * 3;
        for (below, by_row) in by_row.into_iter().enumerate() {
            // Two neighbours are six bytes in a row: the first four hold one, and the last four the other.
            let mut words = [[0; MOST_LANES]; 2];
            for (lane, &place) in places.as_slice().iter().enumerate() {
                let at = place as usize + 3 * side * below;
                let word = |skip| {
                    // SAFETY: `neighbours` keeps both inside the picture, whose length was checked.
                    unsafe { pixels.as_ptr().add(at + skip).cast::<u32>().read_unaligned() }
                };
                (words[0][lane], words[1][lane]) = (word(0), word(2));
            }
            for (right, (words, by_column)) in (0..).zip(words.iter().zip(by_column)) {
                let (words, weight) =
                    (Integers::<I>::from_slice(isa.simd(), &words[..I::LANES]), by_row * by_column);
                for (c, colour) in (0..).zip(&mut colours) {
                    *colour = Vector::<I>::float_from(words >> (8 * (c + right)) & 255)
                        .mul_add(weight, *colour);
                }
            }
        }
    }
    let scale = ((255 * samples * samples) as f32).recip();
    [colours[0] * scale, colours[1] * scale, colours[2] * scale]
}

/// Along one axis, the first of two neighbouring pixels, and their weights. Both are kept inside
/// the picture; a weight falls to zero a pixel away, which makes the outside black.
#[inline(always)]
fn neighbours<I: Isa>(isa: I, at: Vector<I>, side: usize) -> (Integers<I>, [Vector<I>; 2]) {
    let first = at.max(0.0).to_int::<Integers<I>>().min(side as u32 - 2);
    let (distance, one) = (at - Vector::<I>::float_from(first), isa.splat(1.0));
    (first, [(one - distance.abs()).max(0.0), (one - (distance - one).abs()).max(0.0)])
}

#[inline(always)]
fn recolour<I: Isa>(isa: I, map: &ColourMap, mut colours: Colours<I>) -> Colours<I> {
    let is_lit = (colours[0] + colours[1] + colours[2]).simd_gt(0.0);
    if map.gamma != 1.0 {
        for colour in &mut colours {
            *colour = power(isa, *colour, map.gamma);
        }
    }
    let mut mapped = colours;
    for ((value, row), offset) in mapped.iter_mut().zip(map.matrix).zip(map.offset) {
        let mixed = colours[0] * row[0] + colours[1] * row[1] + colours[2] * row[2] + offset;
        *value = is_lit.select(mixed.max(0.0).min(1.0), isa.zero());
    }
    mapped
}

/// `2^(exponent * log2(base))` for a base in 0 to 1, to about five digits.
#[inline(always)]
fn power<I: Isa>(isa: I, base: Vector<I>, exponent: f32) -> Vector<I> {
    use std::f32::consts::{LN_2, LOG2_E};
    let bits = base.to_bits();
    let mantissa = Vector::<I>::from_bits(bits & 0x007f_ffff | 1f32.to_bits());
    // ln m = 2 atanh(s) = 2 (s + s^3 / 3 + s^5 / 5 + ...), where s = (m - 1) / (m + 1).
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = isa.zero();
    for divisor in [9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series.mul_add(s * s, 2.0 * LOG2_E / divisor);
    }
    let logarithm =
        (series.mul_add(s, Vector::<I>::float_from(bits >> 23) - 127.0) * exponent).max(-126.0);
    let whole = (logarithm + 127.5).to_int::<Integers<I>>();
    let rest = (logarithm + 127.0 - Vector::<I>::float_from(whole)) * LN_2;
    let mut series = isa.zero();
    for factorial in [120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series.mul_add(rest, 1.0 / factorial);
    }
    series * Vector::<I>::from_bits(whole << 23)
}
