//! The prepared square depends on the eye alone.

use fundus_image::drawn::Drawing;
use fundus_image::{Crop, Photograph, Preparation, Prepared, Region, RgbImage, prepare};
use image::{Rgb, imageops};

use crate::{PREPARATION, difference, prepared, recoloured};

fn on_page(picture: &RgbImage, colour: [u8; 3]) -> RgbImage {
    let mut page = RgbImage::from_pixel(600, 400, Rgb(colour));
    imageops::replace(&mut page, picture, 31, 90);
    page
}

fn with_block(picture: &RgbImage, left: i64, top: i64, colour: [u8; 3]) -> RgbImage {
    let mut picture = picture.clone();
    imageops::replace(&mut picture, &RgbImage::from_pixel(24, 12, Rgb(colour)), left, top);
    picture
}

#[test]
fn surround_placing_and_shape_do_not_move_the_square() {
    let round = Drawing::new(3).sized(256).pixels();
    let cut = imageops::crop_imm(&round, 0, 28, 256, 200).to_image();
    for (shape, picture) in [("round", round), ("cut", cut)] {
        let surround =
            |colour| recoloured(&picture, |pixel| if pixel[0] < 40 { colour } else { pixel });
        let cases = [
            ("white corners", surround([255; 3])),
            ("grey corners", surround([24; 3])),
            ("off centre", on_page(&picture, [0; 3])),
            ("on a white page", on_page(&picture, [255; 3])),
            ("on a blue page", on_page(&picture, [40, 60, 120])),
            ("caption", with_block(&picture, 2, 2, [255; 3])),
            ("notch", with_block(&picture, 232, 80, [160, 80, 40])),
            ("stretched", imageops::resize(&picture, 230, 340, imageops::CatmullRom)),
        ];
        let expected = prepared(&Photograph::new(picture.clone()));
        for (name, variant) in cases {
            let found = prepared(&Photograph::new(variant));
            let moved = difference(found.pixels(), expected.pixels());
            assert!(moved < 1.5, "{shape}, {name}: {moved}");
            assert_eq!(found.pixels()[..24], [0; 24], "{shape}, {name}");
        }
    }
}

#[test]
fn the_region_is_the_fields_box_even_in_shadow() {
    let mut picture = Drawing::new(4).sized(256).pixels();
    for (x, _, pixel) in picture.enumerate_pixels_mut() {
        pixel.0 = pixel.0.map(|value| (f32::from(value) * (x as f32 / 256.0).powi(2)) as u8);
    }
    let region = prepared(&Photograph::new(on_page(&picture, [0; 3]))).region();
    let (x, y) = region.to_square((31.0 + 128.0) / 600.0, (90.0 + 128.0) / 400.0);
    assert!((x - 0.5).abs() < 0.02 && (y - 0.5).abs() < 0.02, "{region:?}");
    assert!((region.width * 600.0 - 237.0).abs() < 6.0, "{region:?}");
}

#[test]
fn without_a_crop_the_frame_is_only_resized() {
    let picture = with_block(&Drawing::new(5).sized(96).pixels(), 0, 0, [255; 3]);
    let found = prepare(
        &Photograph::new(picture.clone()),
        &Preparation { crop: Crop::None, ..PREPARATION },
    )
    .unwrap();
    assert_eq!(Prepared::from_parts(96, picture.to_vec(), Region::WHOLE), Some(found));
    assert_eq!(Prepared::from_parts(95, picture.to_vec(), Region::WHOLE), None);
}
