//! Recognising copies of a photograph.

use std::f32::consts::PI;
use std::fmt;
use std::str::FromStr;

use fast_image_resize::FilterType;
use image::RgbImage;
use serde::{Deserialize, Serialize};

use crate::Region;
use crate::resample::resize;

/// A fingerprint is this many words of 16 bits.
const WORDS: usize = 16;
/// The most bits in which copies may differ. Under `3 * WORDS`, as the index requires.
const NEAR: u32 = 40;

/// 256 bits that a photograph shares with its resized and re-saved copies.
///
/// Each is the sign of one cosine wave in the middle of the field. The slowest waves are left out,
/// because all eyes share them. Neither sizes nor fine waves are kept, so the picture cannot be
/// rebuilt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Fingerprint([u16; WORDS]);

impl Fingerprint {
    /// The length of [`to_bytes`](Self::to_bytes).
    pub const BYTES: usize = 2 * WORDS;

    /// `view` is the field's bounding box, stretched to a square.
    pub(crate) fn of(view: &RgbImage) -> Self {
        const SIDE: usize = 64;
        const WAVES: usize = 20;
        let small = resize(view, Region::WHOLE, (SIDE as u32, SIDE as u32), FilterType::Bilinear);
        // A window that falls to nothing before the rim, which would drown all else.
        let window: Vec<f32> = (0..SIDE * SIDE)
            .map(|at| {
                let [x, y] =
                    [at % SIDE, at / SIDE].map(|index| (2 * index + 1) as f32 / SIDE as f32 - 1.0);
                (1.0 - (x * x + y * y) / 0.85).max(0.0).powi(2)
            })
            .collect();
        let levels = small
            .pixels()
            .map(|pixel| (f32::from(pixel[0]) + 2.0 * f32::from(pixel[1]) + 16.0).ln());
        let mean = levels.clone().zip(&window).map(|(level, weight)| level * weight).sum::<f32>()
            / window.iter().sum::<f32>();
        let levels: Vec<f32> =
            levels.zip(&window).map(|(level, weight)| (level - mean) * weight).collect();

        let cosines: [[f32; SIDE]; WAVES] = std::array::from_fn(|wave| {
            std::array::from_fn(|at| (PI * wave as f32 * (at as f32 + 0.5) / SIDE as f32).cos())
        });
        let dot = |first: &[f32], second: &[f32]| {
            first.iter().zip(second).map(|(a, b)| a * b).sum::<f32>()
        };
        let along_rows = cosines
            .map(|cosine| levels.chunks(SIDE).map(|row| dot(row, &cosine)).collect::<Vec<_>>());
        let mut waves: Vec<_> = (0..WAVES * WAVES).map(|at| (at % WAVES, at / WAVES)).collect();
        waves.sort_by_key(|(across, down)| across * across + down * down);
        let mut words = [0; WORDS];
        for (bit, &(across, down)) in waves.iter().skip(20).take(16 * WORDS).enumerate() {
            words[bit % WORDS] |=
                u16::from(dot(&along_rows[across], &cosines[down]) > 0.0) << (bit / WORDS);
        }
        Self(words)
    }

    /// The number of bits that differ: about 128 for unrelated photographs.
    pub fn distance(&self, other: &Self) -> u32 {
        self.0.iter().zip(other.0).map(|(ours, theirs)| (ours ^ theirs).count_ones()).sum()
    }

    /// Whether the two come from copies of one photograph.
    pub fn matches(&self, other: &Self) -> bool {
        self.distance(other) <= NEAR
    }

    /// The bits, for storing.
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        std::array::from_fn(|at| self.0[at / 2].to_be_bytes()[at % 2])
    }

    /// The inverse of [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        Self(std::array::from_fn(|at| u16::from_be_bytes([bytes[2 * at], bytes[2 * at + 1]])))
    }
}

/// Text that is not a fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a fingerprint is {} hexadecimal digits", 2 * Fingerprint::BYTES)]
pub struct InvalidFingerprint;

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|word| write!(formatter, "{word:04x}"))
    }
}

impl FromStr for Fingerprint {
    type Err = InvalidFingerprint;

    fn from_str(text: &str) -> Result<Self, InvalidFingerprint> {
        if text.len() != 2 * Self::BYTES {
            return Err(InvalidFingerprint);
        }
        let mut words = [0; WORDS];
        for (at, digit) in text.chars().enumerate() {
            words[at / 4] =
                words[at / 4] << 4 | digit.to_digit(16).ok_or(InvalidFingerprint)? as u16;
        }
        Ok(Self(words))
    }
}

impl From<Fingerprint> for String {
    fn from(fingerprint: Fingerprint) -> Self {
        fingerprint.to_string()
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = InvalidFingerprint;

    fn try_from(text: String) -> Result<Self, InvalidFingerprint> {
        text.parse()
    }
}

/// Finds every match in a set without comparing against the whole of it.
///
/// Matching fingerprints differ in fewer than 48 bits, so in one of their 16 words they differ in
/// at most two. Only the buckets that near to each word are searched, and no match is missed.
#[derive(Clone, Debug)]
pub struct FingerprintIndex {
    fingerprints: Vec<Fingerprint>,
    tables: [Table; WORDS],
}

/// Positions in the set, grouped by the value of one word.
#[derive(Clone, Debug)]
struct Table {
    /// Where each value's group starts in `members`, and at last their number.
    starts: Vec<u32>,
    members: Vec<u32>,
}

impl Table {
    fn new(fingerprints: &[Fingerprint], word: usize) -> Self {
        let mut starts = vec![0; (1 << 16) + 1];
        fingerprints
            .iter()
            .for_each(|fingerprint| starts[usize::from(fingerprint.0[word]) + 1] += 1);
        (1..starts.len()).for_each(|value| starts[value] += starts[value - 1]);
        let mut members: Vec<u32> = (0..fingerprints.len() as u32).collect();
        members.sort_by_key(|&member| fingerprints[member as usize].0[word]);
        Self { starts, members }
    }

    fn bucket(&self, value: u16) -> &[u32] {
        let value = usize::from(value);
        &self.members[self.starts[value] as usize..self.starts[value + 1] as usize]
    }
}

impl FingerprintIndex {
    /// Indexes `fingerprints`; answers are positions in it.
    pub fn new(fingerprints: Vec<Fingerprint>) -> Self {
        Self { tables: std::array::from_fn(|word| Table::new(&fingerprints, word)), fingerprints }
    }

    /// The positions of all that match `wanted`, in order.
    pub fn find(&self, wanted: &Fingerprint) -> Vec<usize> {
        self.find_below(wanted, self.fingerprints.len())
    }

    /// Whether any matches `wanted`.
    pub fn contains(&self, wanted: &Fingerprint) -> bool {
        !self.find(wanted).is_empty()
    }

    /// Every matching pair, the earlier first, in order.
    pub fn pairs(&self) -> Vec<(usize, usize)> {
        let mut pairs = Vec::new();
        for (later, fingerprint) in self.fingerprints.iter().enumerate() {
            pairs.extend(
                self.find_below(fingerprint, later).into_iter().map(|earlier| (earlier, later)),
            );
        }
        pairs.sort_unstable();
        pairs
    }

    fn find_below(&self, wanted: &Fingerprint, end: usize) -> Vec<usize> {
        let mut found = Vec::new();
        for (table, word) in self.tables.iter().zip(wanted.0) {
            let mut search = |flips: u16| {
                let members = table.bucket(word ^ flips).iter().map(|&member| member as usize);
                found.extend(
                    members.filter(|&at| at < end && self.fingerprints[at].matches(wanted)),
                );
            };
            search(0);
            for high in 0..16 {
                (0..=high).for_each(|low| search(1 << high | 1 << low));
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}
