//! Pictures of bytes to the network's input, `[batch, rows, columns, 3]` with a border of zeros.

use super::context::{Cut, Kernel};
use super::isa::Isa;
use crate::plan::Augment;
use crate::{Picture, Warp};

/// Pixels that are worked on together, as arrays that the compiler turns into vectors.
const GROUP: usize = 16;
type Group = [f32; GROUP];

pub(super) fn augment<I: Isa>(isa: I, augment: Augment) -> Kernel {
    let Augment { size, border, normalisation, output: view } = augment;
    let bands = Cut::at_most(view.height, 1, 64);
    let scale = normalisation.deviation.map(f32::recip);
    Kernel::new(0, move |context| {
        let (output, pictures) = (context.pixels::<I::Element>(view), context.inputs.pictures);
        context.parallel(
            isa,
            view.batch * bands.count,
            #[inline(always)]
            |task, _| {
                let number = task / bands.count;
                let sampler = Sampler::new(&pictures[number], size);
                for row in bands.range(task % bands.count) {
                    // SAFETY: the row is inside the view, and is this task's alone.
                    let line = unsafe {
                        std::slice::from_raw_parts_mut(
                            output.at((number * view.height + row) * view.width, 0),
                            3 * view.width,
                        )
                    };
                    line.fill(I::from_f32(0.0));
                    let Some(y) = row.checked_sub(border[0]).filter(|&y| y < size) else {
                        continue;
                    };
                    for (group, pixels) in
                        line[3 * border[1]..][..3 * size].chunks_mut(3 * GROUP).enumerate()
                    {
                        let colours = sampler.recolour(sampler.sample(y, group * GROUP));
                        let mut values = [[I::from_f32(0.0); 3]; GROUP];
                        for (lane, pixel) in values.iter_mut().enumerate() {
                            for c in 0..3 {
                                pixel[c] = I::from_f32(
                                    (colours[c][lane] - normalisation.mean[c]) * scale[c],
                                );
                            }
                        }
                        pixels.copy_from_slice(&values.as_flattened()[..pixels.len()]);
                    }
                }
            },
        );
    })
}

struct Sampler<'a> {
    picture: &'a Picture<'a>,
    size: usize,
    /// Each byte's value after the gamma.
    levels: [f32; 256],
}

impl<'a> Sampler<'a> {
    #[inline(always)]
    fn new(picture: &'a Picture<'a>, size: usize) -> Self {
        let levels = std::array::from_fn(|level| (level as f32 / 255.0).powf(picture.colour.gamma));
        Self { picture, size, levels }
    }

    /// Red, green and blue of a group of pixels. Those past the row's end may hold anything.
    #[inline(always)]
    fn sample(&self, y: usize, first: usize) -> [Group; 3] {
        let Picture { pixels, side, warp, .. } = *self.picture;
        let mut colours = [[0.0; GROUP]; 3];
        if side == self.size && warp == Warp::IDENTITY {
            for (lane, pixel) in
                pixels[3 * (y * side + first)..].as_chunks::<3>().0.iter().take(GROUP).enumerate()
            {
                for c in 0..3 {
                    colours[c][lane] = self.levels[usize::from(pixel[c])];
                }
            }
            return colours;
        }
        let samples = self.picture.samples(self.size);
        let (step, share) =
            (2.0 / (self.size * samples) as f32, ((samples * samples) as f32).recip());
        for sample in 0..samples * samples {
            let v = ((y * samples + sample / samples) as f32 + 0.5) * step - 1.0;
            let u = ((first * samples + sample % samples) as f32 + 0.5) * step - 1.0;
            let [across, down] = warp.0.map(
                #[inline(always)]
                |[by_u, by_v, shift]| {
                    let half = side as f32 / 2.0;
                    Axis::new(
                        (by_u * u + by_v * v + shift + 1.0) * half - 0.5,
                        by_u * step * samples as f32 * half,
                        side,
                    )
                },
            );
            for row in 0..2 {
                // Two neighbours are six bytes in a row.
                let mut levels = [[0.0; GROUP]; 6];
                for lane in 0..GROUP {
                    let at = 3
                        * ((down.first[lane] as usize + row) * side + across.first[lane] as usize);
                    // SAFETY: `Axis::first` is at most `side - 2`, and the picture's length was checked.
                    let bytes = unsafe { pixels.get_unchecked(at..at + 6) };
                    for (levels, &byte) in levels.iter_mut().zip(bytes) {
                        levels[lane] = self.levels[usize::from(byte)];
                    }
                }
                for c in 0..3 {
                    for lane in 0..GROUP {
                        let blend = levels[c][lane] * across.weights[0][lane]
                            + levels[3 + c][lane] * across.weights[1][lane];
                        colours[c][lane] += blend * down.weights[row][lane] * share;
                    }
                }
            }
        }
        colours
    }

    #[inline(always)]
    fn recolour(&self, [red, green, blue]: [Group; 3]) -> [Group; 3] {
        let map = self.picture.colour;
        let mut colours = [[0.0; GROUP]; 3];
        for ((values, row), offset) in colours.iter_mut().zip(map.matrix).zip(map.offset) {
            for (lane, value) in values.iter_mut().enumerate() {
                let mapped =
                    row[0] * red[lane] + row[1] * green[lane] + row[2] * blue[lane] + offset;
                *value = if red[lane] + green[lane] + blue[lane] > 0.0 {
                    mapped.clamp(0.0, 1.0)
                } else {
                    0.0
                };
            }
        }
        colours
    }
}

/// Along one axis, the two neighbouring source pixels of each point of a group, and their weights.
struct Axis {
    first: [i32; GROUP],
    weights: [Group; 2],
}

impl Axis {
    /// Both pixels are kept inside the picture. A weight falls to zero a pixel away, which makes
    /// the outside black.
    #[inline(always)]
    fn new(start: f32, step: f32, side: usize) -> Self {
        let mut axis = Self { first: [0; GROUP], weights: [[0.0; GROUP]; 2] };
        for lane in 0..GROUP {
            let at = start + step * lane as f32;
            // SAFETY: `max` drops a NaN, so the value is from 0 to `side - 2`.
            axis.first[lane] = unsafe { at.max(0.0).min((side - 2) as f32).to_int_unchecked() };
            let distance = at - axis.first[lane] as f32;
            axis.weights[0][lane] = (1.0 - distance.abs()).max(0.0);
            axis.weights[1][lane] = (1.0 - (distance - 1.0).abs()).max(0.0);
        }
        axis
    }
}
