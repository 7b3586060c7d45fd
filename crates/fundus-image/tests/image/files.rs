//! One small picture, saved in every way that must be read.

use std::io::Cursor;

use dicom_dictionary_std::{tags, uids};
use fundus_image::RgbImage;
use fundus_image::drawn::{self, DicomFile, Drawing};
use image::{DynamicImage, ImageFormat, imageops};

/// Not square, so that swapped sides show.
pub const SIZE: (u32, u32) = (48, 40);

pub fn picture() -> RgbImage {
    imageops::crop_imm(&Drawing::new(1).sized(48).pixels(), 0, 4, SIZE.0, SIZE.1).to_image()
}

pub fn saved(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// `jpeg` with an Exif segment that holds only an orientation.
pub fn with_orientation(jpeg: &[u8], orientation: u8) -> Vec<u8> {
    let exif = b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0";
    [&jpeg[..2], exif, &[orientation], &[0; 6], &jpeg[2..]].concat()
}

/// Tags and their 16-bit values.
pub type TiffTags<'a> = &'a [(u16, &'a [u16])];

/// A little-endian TIFF of uncompressed 8-bit pages: each its samples and its tags.
pub fn tiff(pages: &[(&[u8], TiffTags)]) -> Vec<u8> {
    let mut file = b"II*\0\0\0\0\0".to_vec();
    let mut link = 4;
    for &(samples, tags) in pages {
        let strip = [file.len() as u16, samples.len() as u16];
        file.extend(samples);
        let mut entries = Vec::new();
        let size = [SIZE.0 as u16, SIZE.1 as u16];
        let common: [(u16, &[u16]); 5] = [
            (256, &size[..1]),
            (257, &size[1..]),
            (258, &[8]),
            (273, &strip[..1]),
            (279, &strip[1..]),
        ];
        for (tag, values) in common.iter().chain(tags) {
            let value = if let [only] = values { u32::from(*only) } else { file.len() as u32 };
            file.extend(values.iter().flat_map(|value| value.to_le_bytes()));
            entries.push(
                [
                    &tag.to_le_bytes()[..],
                    &[3, 0],
                    &(values.len() as u32).to_le_bytes(),
                    &value.to_le_bytes(),
                ]
                .concat(),
            );
        }
        let offset = file.len() as u32;
        file[link..link + 4].copy_from_slice(&offset.to_le_bytes());
        file.extend((entries.len() as u16).to_le_bytes().into_iter().chain(entries.concat()));
        link = file.len();
        file.extend([0; 4]);
    }
    file
}

fn ycbcr(pixel: &[u8]) -> [u8; 3] {
    let [red, green, blue] = [0, 1, 2].map(|channel| f32::from(pixel[channel]));
    let luma = 0.299 * red + 0.587 * green + 0.114 * blue;
    [luma, 128.0 + (blue - luma) / 1.772, 128.0 + (red - luma) / 1.402]
        .map(|value| value.round() as u8)
}

/// Each plane as one segment, in repeats where it has them and literals elsewhere.
fn rle(planes: &[u8]) -> Vec<u8> {
    let mut frame = vec![0; 64];
    frame[0] = 3;
    for (segment, plane) in planes.chunks(planes.len() / 3).enumerate() {
        let offset = frame.len() as u32;
        frame[4 * segment + 4..][..4].copy_from_slice(&offset.to_le_bytes());
        for run in plane.chunks(4) {
            if run == [run[0]; 4] {
                frame.extend([253, run[0]]);
            } else {
                frame.extend([&[3], run].concat());
            }
        }
    }
    frame
}

/// A bare data set, as old exports have: `header` writes an element's tag and length.
fn bare_dicom(
    header: fn([u16; 2], &str, usize) -> Vec<u8>,
    number: fn(u16) -> [u8; 2],
    pixels: &[u8],
) -> Vec<u8> {
    let elements: [([u16; 2], &str, &[u8]); 7] = [
        ([0x08, 0x16], "UI", b"1.23"),
        ([0x28, 0x02], "US", &number(3)),
        ([0x28, 0x04], "CS", b"RGB "),
        ([0x28, 0x10], "US", &number(SIZE.1 as u16)),
        ([0x28, 0x11], "US", &number(SIZE.0 as u16)),
        ([0x28, 0x100], "US", &number(8)),
        ([0x7fe0, 0x10], "OB", pixels),
    ];
    elements
        .into_iter()
        .flat_map(|(tag, kind, value)| [&header(tag, kind, value.len()), value].concat())
        .collect()
}

fn implicit(tag: [u16; 2], _: &str, length: usize) -> Vec<u8> {
    [tag.map(u16::to_le_bytes).as_flattened(), &(length as u32).to_le_bytes()].concat()
}

fn big_endian(tag: [u16; 2], kind: &str, length: usize) -> Vec<u8> {
    let length = &(length as u64).to_be_bytes()[if kind == "OB" { 2 } else { 6 }..];
    [tag.map(u16::to_be_bytes).as_flattened(), kind.as_bytes(), length].concat()
}

/// Each file's name and bytes, and the mean difference from [`picture`] that it may have.
pub fn all() -> Vec<(&'static str, Vec<u8>, f32)> {
    let picture = picture();
    let rgb = picture.as_raw().as_slice();
    let jpeg = drawn::jpeg(&picture);
    let wide = DynamicImage::from(picture.clone()).into_rgb16();
    let mut twelve = wide.clone();
    twelve.iter_mut().for_each(|sample| *sample >>= 4);
    let words = |samples: &[u16]| {
        samples.iter().flat_map(|sample| sample.to_le_bytes()).collect::<Vec<_>>()
    };
    let mut transparent = DynamicImage::from(picture.clone()).into_rgba8();
    transparent
        .pixels_mut()
        .filter(|pixel| pixel[0] == 0)
        .for_each(|pixel| pixel.0 = [255, 255, 255, 0]);
    let planes: Vec<u8> =
        (0..3).flat_map(|channel| rgb[channel..].iter().step_by(3).copied()).collect();
    let cmyk: Vec<u8> =
        rgb.chunks(3).flat_map(|pixel| [!pixel[0], !pixel[1], !pixel[2], 0]).collect();
    let ybr: Vec<u8> = rgb.chunks(3).flat_map(ycbcr).collect();
    let pairs: Vec<u8> =
        ybr.chunks(6).flat_map(|pair| [pair[0], pair[3], pair[1], pair[2]]).collect();
    // A palette of reds, each with the green and blue that it has in the picture.
    let reds = &planes[..planes.len() / 3];
    let mut table = [[0; 256]; 3];
    for pixel in wide.pixels() {
        (0..3).for_each(|channel| table[channel][usize::from(pixel[0] >> 8)] = pixel[channel]);
    }

    let blank = DicomFile::rgb(SIZE);
    let dicom = |colours: &str, samples: &[u8]| {
        blank.clone().with(tags::PHOTOMETRIC_INTERPRETATION, "CS", colours).with(
            tags::PIXEL_DATA,
            "OB",
            samples,
        )
    };
    let compressed =
        |syntax, fragments: &[&[u8]]| blank.clone().with_fragments(syntax, fragments).bytes();
    let palette = dicom("PALETTE COLOR", reds)
        .with_number(tags::SAMPLES_PER_PIXEL, 1)
        .with(tags::RED_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR, "US", words(&[256, 0, 16]))
        .with(tags::RED_PALETTE_COLOR_LOOKUP_TABLE_DATA, "OW", words(&table[0]))
        .with(tags::GREEN_PALETTE_COLOR_LOOKUP_TABLE_DATA, "OW", words(&table[1]))
        .with(tags::BLUE_PALETTE_COLOR_LOOKUP_TABLE_DATA, "OW", words(&table[2]));
    let big_endian_meta = b"DICM\x02\0\x10\0UI\x14\x001.2.840.10008.1.2.2\0";
    vec![
        ("JPEG", jpeg.clone(), 4.0),
        ("JPEG with stray bytes", [&jpeg[..20], &[0, 0], &jpeg[20..]].concat(), 4.0),
        ("PNG", drawn::png(&picture), 0.0),
        ("transparent PNG", saved(transparent, ImageFormat::Png), 0.0),
        ("16-bit PNG", saved(wide, ImageFormat::Png), 0.0),
        ("12-bit TIFF", saved(twelve.clone(), ImageFormat::Tiff), 0.1),
        ("CMYK TIFF", tiff(&[(&cmyk, &[(262, &[5]), (277, &[4])])]), 0.5),
        ("palette TIFF", tiff(&[(reds, &[(262, &[3]), (320, table.as_flattened())])]), 3.0),
        ("PPM", [b"P6\n48 40\n255\n", rgb].concat(), 0.0),
        ("BMP", saved(picture.clone(), ImageFormat::Bmp), 0.0),
        ("WebP", saved(picture.clone(), ImageFormat::WebP), 0.0),
        ("DICOM", dicom("RGB", rgb).bytes(), 0.0),
        ("DICOM without preamble", dicom("RGB", rgb).bytes()[132..].to_vec(), 0.0),
        ("implicit DICOM without header", bare_dicom(implicit, u16::to_le_bytes, rgb), 0.0),
        (
            "big-endian DICOM",
            [&big_endian_meta[..], &bare_dicom(big_endian, u16::to_be_bytes, rgb)].concat(),
            0.0,
        ),
        (
            "planar DICOM",
            dicom("RGB", &planes).with_number(tags::PLANAR_CONFIGURATION, 1).bytes(),
            0.0,
        ),
        (
            "12-bit DICOM",
            dicom("RGB", &words(&twelve)).with_number(tags::BITS_ALLOCATED, 16).bytes(),
            0.1,
        ),
        ("YBR DICOM", dicom("YBR_FULL", &ybr).bytes(), 0.5),
        ("4:2:2 DICOM", dicom("YBR_FULL_422", &pairs).bytes(), 3.0),
        ("DICOM wrongly tagged 4:2:2", dicom("YBR_FULL_422", &ybr).bytes(), 0.5),
        ("palette DICOM", palette.bytes(), 3.0),
        ("RLE DICOM", compressed(uids::RLE_LOSSLESS, &[&rle(&planes)]), 0.0),
        (
            "JPEG DICOM in fragments",
            compressed(uids::JPEG_BASELINE8_BIT, &[&jpeg[..700], &jpeg[700..]]),
            4.0,
        ),
        // Pillow's lossless JPEG 2000 of the picture.
        (
            "JPEG 2000 DICOM",
            compressed(uids::JPEG2000_LOSSLESS, &[include_bytes!("picture.j2k")]),
            0.1,
        ),
    ]
}
