//! From a frame's samples to RGB.

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use image::RgbImage;

use super::DICOM;
use super::elements::Elements;
use crate::ReadError;
use crate::decode::colour;

/// What the tags say of each frame's samples.
pub(super) struct Layout {
    pub width: usize,
    pub height: usize,
    pub sample_bytes: usize,
    /// The bits of a sample that are in use.
    mask: u16,
    colours: Colours,
    order: Order,
}

enum Colours {
    Grey,
    /// The colour of each value from `first` on.
    Palette {
        first: usize,
        table: Vec<[u8; 3]>,
    },
    Rgb,
    YCbCr,
}

/// The order of uncompressed samples.
#[derive(Clone, Copy)]
enum Order {
    Interleaved,
    Planar,
    /// Y, Y, Cb, Cr for every two pixels.
    Paired,
}

impl Layout {
    pub fn of(elements: &Elements) -> Result<Self, ReadError> {
        let number = |tag, name: &str| {
            let number =
                elements.number(tag).filter(|number| (1..=usize::from(u16::MAX)).contains(number));
            number.ok_or_else(|| DICOM.damaged(format!("no valid {name}")))
        };
        let allocated = number(tags::BITS_ALLOCATED, "BitsAllocated")?;
        if !matches!(allocated, 8 | 16) {
            return Err(DICOM.unsupported(format!("{allocated} bits a sample")));
        }
        let stored = number(tags::BITS_STORED, "BitsStored").unwrap_or(allocated).min(allocated);
        let name = elements.text(tags::PHOTOMETRIC_INTERPRETATION).unwrap_or_default();
        let colours = match (name.as_str(), number(tags::SAMPLES_PER_PIXEL, "SamplesPerPixel")?) {
            ("MONOCHROME1" | "MONOCHROME2", 1) => Colours::Grey,
            ("PALETTE COLOR", 1) => {
                palette(elements).ok_or_else(|| DICOM.unsupported("no plain palette"))?
            }
            // JPEG 2000 undoes its own two colour transforms.
            ("RGB" | "YBR_ICT" | "YBR_RCT", 3) => Colours::Rgb,
            ("YBR_FULL" | "YBR_FULL_422", 3) => Colours::YCbCr,
            (_, samples) => {
                return Err(
                    DICOM.unsupported(format!("{samples} samples a pixel in colours {name:?}"))
                );
            }
        };
        let order = match elements.number(tags::PLANAR_CONFIGURATION) {
            _ if name == "YBR_FULL_422" => Order::Paired,
            Some(1) => Order::Planar,
            _ => Order::Interleaved,
        };
        let mut layout = Self {
            width: number(tags::COLUMNS, "Columns")?,
            height: number(tags::ROWS, "Rows")?,
            sample_bytes: allocated / 8,
            mask: u16::MAX >> (16 - stored),
            colours,
            order,
        };
        // Tools that decompress a 4:2:2 JPEG often leave its tag on the full-sized samples.
        let frames = elements.number(tags::NUMBER_OF_FRAMES).unwrap_or(1).max(1);
        let data_bytes =
            elements.value(tags::PIXEL_DATA).map_or(0, |data| data.calculate_byte_len());
        if matches!(order, Order::Paired)
            && data_bytes / frames >= 3 * layout.pixels() * layout.sample_bytes
        {
            layout.order = Order::Interleaved;
        }
        Ok(layout)
    }

    pub fn pixels(&self) -> usize {
        self.width * self.height
    }

    pub fn channels(&self) -> usize {
        match self.colours {
            Colours::Grey | Colours::Palette { .. } => 1,
            Colours::Rgb | Colours::YCbCr => 3,
        }
    }

    pub fn is_rgb(&self) -> bool {
        matches!(self.colours, Colours::Rgb)
    }

    /// The length of an uncompressed frame.
    pub fn frame_bytes(&self) -> usize {
        let samples = match self.order {
            Order::Paired => 4 * self.pixels().div_ceil(2),
            Order::Interleaved | Order::Planar => self.channels() * self.pixels(),
        };
        samples * self.sample_bytes
    }

    /// `frame` has [`frame_bytes`](Self::frame_bytes) bytes, in this machine's order.
    pub fn uncompressed(&self, frame: &[u8]) -> RgbImage {
        let sample = |index: usize| match self.sample_bytes {
            1 => u16::from(frame[index]),
            _ => u16::from_ne_bytes([frame[2 * index], frame[2 * index + 1]]),
        };
        let mut planes = Vec::with_capacity(self.channels() * self.pixels());
        for channel in 0..self.channels() {
            planes.extend((0..self.pixels()).map(|pixel| {
                sample(match self.order {
                    Order::Interleaved => pixel * self.channels() + channel,
                    Order::Planar => channel * self.pixels() + pixel,
                    Order::Paired => pixel / 2 * 4 + [pixel % 2, 2, 3][channel],
                })
            }));
        }
        self.planes(&planes)
    }

    /// `planes` holds one whole channel after another.
    pub fn planes(&self, planes: &[u16]) -> RgbImage {
        let samples = planes.iter().map(|sample| sample & self.mask);
        let bytes = || match self.sample_bytes {
            1 => samples.clone().map(|sample| sample as u8).collect(),
            _ => colour::to_bytes(&samples.clone().collect::<Vec<_>>()),
        };
        let interleaved = |bytes: Vec<u8>| {
            (0..self.pixels())
                .map(move |pixel| [0, 1, 2].map(|channel| bytes[channel * self.pixels() + pixel]))
        };
        let pixels: Vec<[u8; 3]> = match &self.colours {
            Colours::Grey => bytes().into_iter().map(|level| [level; 3]).collect(),
            Colours::Palette { first, table } => samples
                .map(|sample| {
                    table[usize::from(sample).saturating_sub(*first).min(table.len() - 1)]
                })
                .collect(),
            Colours::Rgb => interleaved(bytes()).collect(),
            Colours::YCbCr => interleaved(bytes()).map(colour::from_ycbcr).collect(),
        };
        RgbImage::from_raw(self.width as u32, self.height as u32, pixels.into_flattened())
            .expect("the planes are whole")
    }
}

fn palette(elements: &Elements) -> Option<Colours> {
    let descriptor = elements
        .value(tags::RED_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR)?
        .to_multi_int::<u16>()
        .ok()?;
    let &[entries, first, _] = descriptor.as_slice() else { return None };
    let entries = if entries == 0 { 1 << 16 } else { usize::from(entries) };
    let channel = |tag: Tag| -> Option<Vec<u16>> {
        let bytes = elements.value(tag)?.to_bytes();
        Some(match bytes.get(..2 * entries) {
            Some(words) => words.as_chunks().0.iter().copied().map(u16::from_ne_bytes).collect(),
            None => bytes.get(..entries)?.iter().copied().map(u16::from).collect(),
        })
    };
    let channels = [
        channel(tags::RED_PALETTE_COLOR_LOOKUP_TABLE_DATA)?,
        channel(tags::GREEN_PALETTE_COLOR_LOOKUP_TABLE_DATA)?,
        channel(tags::BLUE_PALETTE_COLOR_LOOKUP_TABLE_DATA)?,
    ];
    Some(Colours::Palette { first: first.into(), table: colour::palette(&channels.concat()) })
}
