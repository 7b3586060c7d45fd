//! Every format gives the picture, and every other file a reason.

use dicom_dictionary_std::{tags, uids};
use fundus_image::drawn::{self, DicomFile, Drawing};
use fundus_image::{Eye, MAX_BYTES, ReadError, RgbImage, decode, read};
use image::imageops;

use crate::files::{self, SIZE};
use crate::{difference, prepared};

#[test]
fn every_format_gives_the_picture() {
    for (name, bytes, allowed) in files::all() {
        let photographs = decode(&bytes, 64).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(
            (photographs.len(), photographs[0].frame, photographs[0].original_size),
            (1, None, SIZE),
            "{name}"
        );
        let found = difference(&photographs[0].pixels, &files::picture());
        assert!(found <= allowed, "{name} differs by {found}");
    }
}

#[test]
fn every_orientation_is_undone() {
    let upright = files::picture();
    let stored = [
        upright.clone(),
        imageops::flip_horizontal(&upright),
        imageops::rotate180(&upright),
        imageops::flip_vertical(&upright),
        imageops::flip_horizontal(&imageops::rotate90(&upright)),
        imageops::rotate270(&upright),
        imageops::flip_horizontal(&imageops::rotate270(&upright)),
        imageops::rotate90(&upright),
    ];
    for (stored, orientation) in stored.iter().zip(1..) {
        let photograph = decode(&files::with_orientation(&drawn::jpeg(stored), orientation), 64)
            .unwrap()
            .remove(0);
        assert_eq!(photograph.original_size, SIZE, "orientation {orientation}");
        assert!(difference(&photograph.pixels, &upright) < 4.0, "orientation {orientation}");
    }
}

#[test]
fn frames_and_pages_each_give_a_photograph() {
    let frames = [files::picture(), imageops::flip_horizontal(&files::picture())];
    let (page, preview): (files::TiffTags, files::TiffTags) =
        (&[(262, &[2]), (277, &[3])], &[(254, &[1]), (262, &[2]), (277, &[3])]);
    let jpegs = frames.each_ref().map(drawn::jpeg);
    let fragments = [&jpegs[0][..700], &jpegs[0][700..], &jpegs[1]];
    let compressed = DicomFile::rgb(SIZE).with(tags::NUMBER_OF_FRAMES, "IS", "2");
    for bytes in [
        drawn::dicom(&frames, "P1", Eye::Left),
        compressed.with_fragments(uids::JPEG_BASELINE8_BIT, &fragments).bytes(),
        files::tiff(&[(&frames[1], preview), (&frames[0], page), (&frames[1], page)]),
    ] {
        let photographs = decode(&bytes, 64).unwrap();
        assert_eq!(
            photographs.iter().map(|photograph| photograph.frame).collect::<Vec<_>>(),
            [Some(1), Some(2)]
        );
        assert!(
            photographs
                .iter()
                .zip(&frames)
                .all(|(found, frame)| difference(&found.pixels, frame) < 4.0)
        );
    }
}

#[test]
fn dicom_tags_name_the_patient_and_the_eye() {
    let file = || DicomFile::rgb(SIZE).with(tags::PIXEL_DATA, "OB", files::picture().as_raw());
    let utf8 = file().with(tags::SPECIFIC_CHARACTER_SET, "CS", "ISO_IR 192");
    let other_id = b"\xfe\xff\x00\xe0\x0a\0\0\0\x10\0\x20\0LO\x02\0XX";
    let cases = [
        (file(), None, None),
        (
            file().with(tags::PATIENT_ID, "LO", "007").with(tags::IMAGE_LATERALITY, "CS", "R"),
            Some("007"),
            Some(Eye::Right),
        ),
        (
            utf8.with(tags::PATIENT_ID, "LO", "Å1").with(tags::LATERALITY, "CS", "L"),
            Some("Å1"),
            Some(Eye::Left),
        ),
        (
            file().with(tags::PATIENT_ID, "LO", "").with(tags::IMAGE_LATERALITY, "CS", "B"),
            None,
            None,
        ),
        (
            file().with(tags::PATIENT_ID, "LO", "P1").with(
                tags::OTHER_PATIENT_I_DS_SEQUENCE,
                "SQ",
                other_id,
            ),
            Some("P1"),
            None,
        ),
    ];
    for (file, patient, eye) in cases {
        let photograph = decode(&file.bytes(), 64).unwrap().remove(0);
        assert_eq!((photograph.patient.as_deref(), photograph.eye), (patient, eye));
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let jpeg = drawn::jpeg(&files::picture());
    let sizes = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap() + 5;
    let vast_jpeg = [&jpeg[..sizes], &[0xf0; 4], &jpeg[sizes + 4..]].concat();
    let frames = |size, count| DicomFile::rgb(size).with(tags::NUMBER_OF_FRAMES, "IS", count);
    let stream: &[u8] = include_bytes!("picture.j2k");
    let cases = [
        (Vec::new(), "empty"),
        (b" <html>404</html>".to_vec(), "web page"),
        (b"%PDF-1.7".to_vec(), "PDF"),
        (b"BMI,age,patient,photograph".to_vec(), "not a picture"),
        (vast_jpeg, "limit of 120"),
        (b"P6\n20000 20000\n255\n".to_vec(), "400 megapixels"),
        (frames((4000, 3000), "11").bytes(), "132 megapixels"),
        (frames((1, 1), "1001").bytes(), "1000 frames"),
        (
            frames(SIZE, "2").with_fragments(uids::JPEG_BASELINE8_BIT, &[&jpeg]).bytes(),
            "1 frames where 2",
        ),
        (frames(SIZE, "1").with_fragments(uids::JPEGLS_LOSSLESS, &[&jpeg]).bytes(), "JPEG-LS"),
        (
            frames(SIZE, "1")
                .with_fragments(uids::JPEG2000, &[&stream[..stream.len() / 2]])
                .bytes(),
            "cut off",
        ),
        (frames((8, 8), "1").with_fragments(uids::JPEG2000, &[stream]).bytes(), "size is not"),
    ];
    for (bytes, cause) in cases {
        let reason = decode(&bytes, 64).unwrap_err().to_string();
        assert!(reason.contains(cause), "{reason:?} lacks {cause:?}");
    }
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_BYTES + 1).unwrap();
    std::assert_matches!(read(file.path(), 64), Err(ReadError::TooManyBytes));
}

#[test]
fn a_jpeg_is_reduced_only_while_its_field_keeps_enough_pixels() {
    let in_frame = |side| {
        let mut frame = RgbImage::new(1200, 1200);
        imageops::replace(&mut frame, &Drawing::new(2).sized(side).pixels(), 0, 0);
        drawn::jpeg(&frame)
    };
    let (large, small) = (in_frame(1200), in_frame(600));
    let cases = [(&large, 224, 600), (&large, 512, 1200), (&small, 224, 1200)];
    let photographs = cases.map(|(bytes, side, width)| {
        let photograph = decode(bytes, side).unwrap().remove(0);
        assert_eq!((photograph.pixels.width(), photograph.original_size), (width, (1200, 1200)));
        prepared(&photograph)
    });
    assert!(difference(photographs[0].pixels(), photographs[1].pixels()) < 1.0);
}
