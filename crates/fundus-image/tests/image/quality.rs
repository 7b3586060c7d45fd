//! What is refused, and why.

use fundus_image::drawn::{self, Drawing, Lesion};
use fundus_image::{Photograph, RgbImage, Ungradable};
use image::{Rgb, imageops};

use crate::{recoloured, sample, verdict};

/// A round picture on black, coloured by position in radii from its centre.
fn round(colour: impl Fn(f32, f32) -> [u8; 3]) -> RgbImage {
    RgbImage::from_fn(300, 300, |x, y| {
        let [x, y] = [x, y].map(|at| (at as f32 - 150.0) / 140.0);
        Rgb(if x.hypot(y) < 1.0 { colour(x, y) } else { [0; 3] })
    })
}

#[test]
fn the_sample_and_all_drawings_are_gradable() {
    assert_eq!(verdict(&sample()), Ok(()));
    for seed in 1000..1200 {
        let lesion = [Lesion::None, Lesion::Bright, Lesion::Dark, Lesion::Both][seed % 4];
        let drawing = Drawing::new(seed as u64).with(lesion).sized([64, 128, 200][seed % 3]);
        assert_eq!(verdict(&drawing.photograph()), Ok(()), "{drawing:?}");
    }
}

#[test]
fn each_fault_has_its_reason() {
    let eye = imageops::thumbnail(&sample().pixels, 400, 400);
    let exposed =
        |gain: f32| recoloured(&eye, |pixel| pixel.map(|value| (f32::from(value) * gain) as u8));
    let ball =
        round(
            |x, y| if (x * 6.0 + y * y * 2.0).sin() > 0.98 { [30, 20, 20] } else { [220, 110, 40] },
        );
    let iris = round(|x, y| match x.hypot(y) {
        ..0.2 => [10, 8, 8],
        ..0.55 => [110, 70, 40],
        _ => [225, 205, 195],
    });
    assert!(verdict(&Photograph::new(iris)).is_err());
    let form =
        RgbImage::from_fn(300, 200, |x, y| Rgb([if y % 20 < 3 && x % 9 < 6 { 0 } else { 250 }; 3]));
    let sepia = recoloured(&eye, |[_, green, _]| {
        [1.5, 1.1, 0.7].map(|tint| (f32::from(green) * tint) as u8)
    });
    let sepia_jpeg = fundus_image::decode(&drawn::jpeg(&sepia), 0).unwrap().remove(0).pixels;
    let beside = |side: u32, left: i64| {
        let mut frame = RgbImage::new(left as u32 + side, 400);
        imageops::replace(&mut frame, &eye, 0, 0);
        imageops::replace(&mut frame, &imageops::thumbnail(&eye, side, side), left, 0);
        frame
    };
    assert_eq!(verdict(&Photograph::new(beside(120, 440))), Ok(()));
    let zeroed = |rows: std::ops::Range<usize>| {
        let mut samples = eye.to_vec();
        samples[rows.start * 1200..rows.end * 1200].fill(0);
        RgbImage::from_raw(400, 400, samples).unwrap()
    };
    let cases = [
        ("sepia", sepia, Ungradable::Grey),
        ("sepia JPEG", sepia_jpeg, Ungradable::Grey),
        ("two eyes", beside(300, 440), Ungradable::SeveralFields),
        ("two eyes that touch", beside(400, 392), Ungradable::SeveralFields),
        ("zeros below", zeroed(320..400), Ungradable::CutOff),
        ("zeros above", zeroed(0..160), Ungradable::CutOff),
        ("black", drawn::blank(), Ungradable::Blank),
        ("one colour", RgbImage::from_pixel(80, 60, Rgb([200, 90, 40])), Ungradable::Blank),
        ("grey", recoloured(&eye, |[_, green, _]| [green; 3]), Ungradable::Grey),
        ("red-free", recoloured(&eye, |[_, green, _]| [0, green, 0]), Ungradable::Grey),
        ("form", form, Ungradable::NoField),
        ("ball", ball, Ungradable::NotFundus),
        ("thumbnail", Drawing::new(1).sized(56).pixels(), Ungradable::TooSmall),
        ("dark", exposed(0.08), Ungradable::TooDark),
        ("bright", exposed(3.5), Ungradable::TooBright),
        ("out of focus", imageops::fast_blur(&eye, 7.0), Ungradable::Blurred),
        ("hazy", drawn::blurred(1000), Ungradable::Blurred),
    ];
    let found = cases
        .each_ref()
        .map(|(name, pixels, _)| (*name, verdict(&Photograph::new(pixels.clone()))));
    assert_eq!(found, cases.map(|(name, _, reason)| (name, Err(reason))));
}
