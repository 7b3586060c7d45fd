//! Damaged copies of every format.

use fundus_image::{Photograph, RgbImage, Survey, decode};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::{PREPARATION, files};

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

#[test]
fn a_cut_off_file_is_an_error() {
    for (name, bytes, _) in files::all() {
        for percent in (1..100).step_by(2) {
            assert!(
                decode(&bytes[..bytes.len() * percent / 100], 64).is_err(),
                "{name} cut at {percent}%"
            );
        }
    }
}

#[test]
fn a_progressive_jpeg_needs_all_its_scans() {
    // The sample photograph, as Pillow saves it.
    let whole = include_bytes!("progressive.jpg");
    assert!(decode(whole, 64).is_ok());
    let scans = (0..whole.len()).filter(|&at| whole[at..].starts_with(b"\xff\xda"));
    let refused = scans.map(|at| decode(&[&whole[..at], b"\xff\xd9"].concat(), 64).is_err());
    assert_eq!(refused.collect::<Vec<_>>(), [true; 10]);
}

#[test]
fn a_webp_that_ends_in_zeros_is_an_error() {
    let mut bytes = files::saved(files::picture(), image::ImageFormat::WebP);
    let kept = bytes.len() * 4 / 5;
    bytes[kept..].fill(0);
    assert!(decode(&bytes, 64).unwrap_err().to_string().contains("its end is zeros"));
}

#[test]
fn changed_bytes_give_a_picture_or_a_reason_of_one_line() {
    for (name, bytes, _) in files::all() {
        // Half of the changes fall in the headers, where they do most harm.
        let change = (
            any::<Index>(),
            prop_oneof![Just(300), Just(bytes.len())],
            prop_oneof![any::<u8>(), Just(0), Just(255)],
        );
        let outcome = runner(200).run(&prop::collection::vec(change, 1..4), |changes| {
            let mut bytes = bytes.clone();
            changes.into_iter().for_each(|(at, within, value)| bytes[at.index(within)] = value);
            match decode(&bytes, 64) {
                Ok(photographs) => prop_assert!(!photographs.is_empty()),
                Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
            }
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{name}: {failure}"));
    }
}

#[test]
fn a_picture_of_any_shape_is_prepared_or_refused() {
    let side = || prop_oneof![0..4_u32, 4..200_u32];
    let shapes =
        prop::collection::vec((0.0..1.0_f32, 0.0..1.0_f32, 0.0..0.8_f32, any::<[u8; 3]>()), 0..4);
    let outcome = runner(150).run(&(side(), side(), shapes), |(width, height, discs)| {
        let photograph = Photograph::new(RgbImage::from_fn(width, height, |x, y| {
            let (x, y) = (x as f32 / width as f32, y as f32 / height as f32);
            discs
                .iter()
                .find(|disc| (x - disc.0).hypot(y - disc.1) < disc.2)
                .map_or([0; 3], |disc| disc.3)
                .into()
        }));
        if let Ok(survey) = Survey::new(&photograph) {
            prop_assert_eq!(
                survey.prepare(&PREPARATION).pixels().len(),
                3 * PREPARATION.size.pow(2)
            );
            prop_assert!(survey.quality().is_err(), "plain discs passed for an eye");
        }
        Ok(())
    });
    outcome.unwrap();
}
