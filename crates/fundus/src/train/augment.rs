//! Draws the random changes to a training photograph.

use std::sync::Arc;

use fundus_image::Prepared;
use fundus_nn::{ColourMap, Warp};
use rand::{Rng, RngExt};

use crate::recipe::{Augmentation, Flip};

/// The shares of red, green and blue in grey (ITU-R BT.601).
const LUMA: [f64; 3] = [0.299, 0.587, 0.114];

fn up_to(random: &mut impl Rng, limit: f64) -> f64 {
    limit * (2.0 * random.random::<f64>() - 1.0)
}

/// From `1 / (1 + strength)` to `1 + strength`, as likely to shrink as to grow.
fn factor(random: &mut impl Rng, strength: f64) -> f64 {
    up_to(random, strength.ln_1p()).exp()
}

/// A `share` of photographs come back as another camera might have saved them.
pub(super) fn recompress(
    share: f64,
    prepared: Arc<Prepared>,
    random: &mut impl Rng,
) -> Arc<Prepared> {
    if !random.random_bool(share) {
        return prepared;
    }
    let (scale, quality) = (random.random_range(0.8..1.2), random.random_range(60..=92));
    Arc::unwrap_or_clone(prepared).recompressed(scale, quality).into()
}

pub(super) fn warp(augmentation: &Augmentation, random: &mut impl Rng) -> Warp {
    let may_flip = [augmentation.flip != Flip::None, augmentation.flip == Flip::Both];
    let [mirror_x, mirror_y] = may_flip.map(|may| if random.random() && may { -1.0 } else { 1.0 });
    let (sine, cosine) = up_to(random, augmentation.rotation).to_radians().sin_cos();
    let [least, greatest] = augmentation.zoom;
    let zoom = least + (greatest - least) * random.random::<f64>();
    let stretch = factor(random, augmentation.stretch).sqrt();
    // The side spans 2 in the warp's coordinates.
    let [shift_x, shift_y] = [(); 2].map(|()| 2.0 * up_to(random, augmentation.shift));

    // The warp leads from the output to the source, so magnifying divides. The stretch lies along
    // the source's axes, as a camera's or a publisher's does.
    let (x, y) = (mirror_x / (zoom * stretch), mirror_y * stretch / zoom);
    let rows = [[x * cosine, -x * sine, shift_x], [y * sine, y * cosine, shift_y]];
    Warp(rows.map(|row| row.map(|value| value as f32)))
}

pub(super) fn colour_map(
    augmentation: &Augmentation,
    pixels: &[u8],
    random: &mut impl Rng,
) -> ColourMap {
    let gamma = factor(random, augmentation.gamma);
    let brightness = factor(random, augmentation.brightness);
    let contrast = factor(random, augmentation.contrast);
    let saturation = factor(random, augmentation.saturation);
    let gains = [(); 3].map(|()| brightness * factor(random, augmentation.colour_cast));

    // out = gains * saturate(mean + contrast * (in - mean)), where saturate leaves grey alone.
    let saturate = |row: usize, column: usize| {
        gains[row] * ((1.0 - saturation) * LUMA[column] + saturation * f64::from(row == column))
    };
    let mean = mean_colour(pixels).map(|channel| channel.powf(gamma));
    let offset = |row| {
        (0..3).map(|column| saturate(row, column) * (1.0 - contrast) * mean[column]).sum::<f64>()
    };
    ColourMap {
        gamma: gamma as f32,
        matrix: [0, 1, 2]
            .map(|row| [0, 1, 2].map(|column| (saturate(row, column) * contrast) as f32)),
        offset: [0, 1, 2].map(|row| offset(row) as f32),
    }
}

/// From a few hundred pixels inside the field, on 0..1.
fn mean_colour(pixels: &[u8]) -> [f64; 3] {
    let (pixels, _) = pixels.as_chunks::<3>();
    let sample = pixels.iter().step_by((pixels.len() / 499) | 1).filter(|pixel| **pixel != [0; 3]);
    let (mut sums, mut count) = ([0.0; 3], 0_u32);
    for pixel in sample {
        sums = [0, 1, 2].map(|channel| sums[channel] + f64::from(pixel[channel]));
        count += 1;
    }
    sums.map(|sum| sum / 255.0 / f64::from(count.max(1)))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::recipe::Recipe;

    fn warps(augmentation: &Augmentation) -> Vec<[[f32; 3]; 2]> {
        (0..200).map(|seed| warp(augmentation, &mut ChaCha8Rng::seed_from_u64(seed)).0).collect()
    }

    #[test]
    fn no_augmentation_changes_nothing() {
        let none = Augmentation::default();
        assert!(warps(&none).iter().all(|warp| *warp == Warp::IDENTITY.0));
        let map = colour_map(&none, &[200, 90, 30], &mut ChaCha8Rng::seed_from_u64(0));
        assert_eq!(
            (map.gamma, map.matrix, map.offset),
            (1.0, ColourMap::IDENTITY.matrix, [0.0; 3])
        );
    }

    #[test]
    fn the_first_paper_only_mirrors_and_magnifies_by_up_to_a_tenth() {
        let warps = warps(&Recipe::built_in("inception-ensemble").unwrap().augmentation);
        for [[x, xy, shift_x], [yx, y, shift_y]] in &warps {
            assert_eq!([*xy, *yx, *shift_x, *shift_y, x.abs()], [0.0, 0.0, 0.0, 0.0, *y]);
            assert!((1.0..=1.1).contains(&(1.0 / y)));
        }
        assert!((70..130).contains(&warps.iter().filter(|warp| warp[0][0] < 0.0).count()));
        assert!(warps.iter().any(|warp| 1.0 / warp[1][1] > 1.09));
    }

    #[test]
    fn turning_and_stretching_keep_the_area() {
        let augmentation =
            Augmentation { rotation: 180.0, stretch: 0.3, ..Augmentation::default() };
        for [[a, b, _], [c, d, _]] in warps(&augmentation) {
            assert!((a * d - b * c - 1.0).abs() < 1e-5);
            assert!((0.769..1.301).contains(&(a.hypot(b) / c.hypot(d))));
        }
    }

    #[test]
    fn contrast_keeps_the_mean_colour_and_saturation_keeps_grey() {
        let cases = [
            (Augmentation { contrast: 0.5, ..Augmentation::default() }, [200, 90, 30]),
            (Augmentation { saturation: 0.5, ..Augmentation::default() }, [90, 90, 90]),
        ];
        for (augmentation, pixel) in cases {
            let map = colour_map(
                &augmentation,
                &[[0; 3], pixel].concat(),
                &mut ChaCha8Rng::seed_from_u64(1),
            );
            assert_ne!(map.matrix, ColourMap::IDENTITY.matrix);
            let colour = pixel.map(|channel| f32::from(channel) / 255.0);
            for ((row, offset), expected) in map.matrix.iter().zip(map.offset).zip(colour) {
                let mapped: f32 =
                    row.iter().zip(colour).map(|(share, channel)| share * channel).sum();
                assert!((mapped + offset - expected).abs() < 1e-6);
            }
        }
    }
}
