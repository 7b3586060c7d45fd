//! The crate through its public interface.

mod damage;
mod duplicates;
mod field;
mod files;
mod formats;
mod quality;
mod real;
mod walk;

use fundus_image::{
    Crop, Fingerprint, Photograph, Preparation, Prepared, RgbImage, Survey, Ungradable,
};

const PREPARATION: Preparation = Preparation { size: 96, crop: Crop::Field };

fn prepared(photograph: &Photograph) -> Prepared {
    fundus_image::prepare(photograph, &PREPARATION).unwrap()
}

fn fingerprint(photograph: &Photograph) -> Fingerprint {
    Survey::new(photograph).unwrap().fingerprint()
}

fn verdict(photograph: &Photograph) -> Result<(), Ungradable> {
    Survey::new(photograph)?.quality()
}

/// The mean absolute difference, in levels of 255.
fn difference(first: &[u8], second: &[u8]) -> f32 {
    assert_eq!(first.len(), second.len());
    first.iter().zip(second).map(|(a, b)| f32::from(a.abs_diff(*b))).sum::<f32>()
        / first.len() as f32
}

fn recoloured(pixels: &RgbImage, change: impl Fn([u8; 3]) -> [u8; 3]) -> RgbImage {
    let mut pixels = pixels.clone();
    pixels.pixels_mut().for_each(|pixel| pixel.0 = change(pixel.0));
    pixels
}

/// The one real photograph in the repository.
fn sample() -> Photograph {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/retina.jpg");
    fundus_image::read(path.as_ref(), PREPARATION.size).unwrap().remove(0)
}
