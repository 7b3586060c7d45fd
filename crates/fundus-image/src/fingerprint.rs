//! Recognising copies of a photograph.

use std::fmt;
use std::str::FromStr;

use image::RgbImage;
use serde::{Deserialize, Serialize};

use crate::random::Random;
use crate::survey::VIEW;

/// A fingerprint is this many words of 16 bits.
const WORDS: usize = 32;
/// The most bits in which copies may differ.
const NEAR: u32 = 72;

/// 512 bits that a photograph shares with its resized and re-saved copies.
///
/// At each of 256 spots in the field, two filters with three light and three dark lobes each give
/// one sign. They are blind to what different eyes share: brightness, shading, round reflections.
/// Neither brightness nor colour is kept, so the picture cannot be rebuilt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Fingerprint([u16; WORDS]);

impl Fingerprint {
    /// The length of [`to_bytes`](Self::to_bytes).
    pub const BYTES: usize = 2 * WORDS;

    /// `view` is the field's bounding box, stretched to a square.
    pub(crate) fn of(view: &RgbImage) -> Self {
        const SIDE: i32 = VIEW as i32 / 2;
        const SPACING: f32 = 5.5;
        const REACH: i32 = 13;
        let mut levels = vec![0.0; (SIDE * SIDE) as usize];
        let mut digest = 0_u64;
        for (x, y, pixel) in view.enumerate_pixels() {
            let [red, green, blue] = pixel.0.map(u16::from);
            let level = 3 * red + 6 * green + blue;
            levels[(y / 2 * SIDE as u32 + x / 2) as usize] += f32::from(level);
            digest = digest.wrapping_mul(31).wrapping_add(level.into());
        }
        let square =
            |reach: i32| (-reach..=reach).flat_map(move |y| (-reach..=reach).map(move |x| (x, y)));
        // The real and imaginary parts of (x + iy)³, under a round window.
        let taps: Vec<(i32, [f32; 2])> = square(REACH)
            .map(|(x, y)| {
                let window =
                    (1.0 - (x * x + y * y) as f32 / (REACH as f32 + 0.5).powi(2)).max(0.0).powi(4);
                (
                    y * SIDE + x,
                    [x * (x * x - 3 * y * y), y * (3 * x * x - y * y)]
                        .map(|lobes| lobes as f32 * window),
                )
            })
            .collect();
        let mut spots: Vec<_> = square(9).collect();
        spots.sort_by_key(|(x, y)| (2 * x + 1).pow(2) + (2 * y + 1).pow(2));

        // A flat spot gets bits that only an exact copy shares, lest all washed-out pictures match.
        let mut coin = Random(digest);
        let mut words = [0; WORDS];
        for (spot, (x, y)) in spots.into_iter().take(8 * WORDS).enumerate() {
            let [x, y] =
                [x, y].map(|step| SIDE / 2 + ((step as f32 + 0.5) * SPACING).floor() as i32);
            let level = |offset: i32| levels[(y * SIDE + x + offset) as usize];
            for filter in 0..2 {
                let response: f32 = taps
                    .iter()
                    .map(|(offset, weights)| weights[filter] * (level(*offset) - level(0)))
                    .sum();
                let sign = if response == 0.0 { coin.below(2) == 0 } else { response > 0.0 };
                // Neighbouring spots tend to agree, so they go to different words.
                let bit = spot + filter * 8 * WORDS;
                words[(bit + filter * WORDS / 2) % WORDS] |= u16::from(sign) << (bit / WORDS);
            }
        }
        Self(words)
    }

    /// The number of bits that differ: about 256 for unrelated photographs.
    pub fn distance(&self, other: &Self) -> u32 {
        let join = |words: &[u16; 4]| {
            words.iter().rev().fold(0, |bits, &word| bits << 16 | u64::from(word))
        };
        let pairs = self.0.as_chunks().0.iter().zip(other.0.as_chunks().0);
        pairs.map(|(ours, theirs)| (join(ours) ^ join(theirs)).count_ones()).sum()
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
/// If two fingerprints differed by three bits or more in each of their first nine words, and by two
/// or more in each of the rest, they would differ by 73 and not match. So it is enough to search
/// the buckets within two bits of the first nine words and within one bit of the rest.
#[derive(Clone, Debug)]
pub struct FingerprintIndex {
    fingerprints: Vec<Fingerprint>,
    tables: Vec<Table>,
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
        Self {
            tables: (0..WORDS).map(|word| Table::new(&fingerprints, word)).collect(),
            fingerprints,
        }
    }

    /// The positions of all that match `wanted`, in order.
    pub fn find(&self, wanted: &Fingerprint) -> Vec<usize> {
        let mut found = Vec::new();
        (0..WORDS).for_each(|word| {
            self.search(word, wanted, self.fingerprints.len(), |at| found.push(at))
        });
        found.sort_unstable();
        found
    }

    /// Whether any matches `wanted`.
    pub fn contains(&self, wanted: &Fingerprint) -> bool {
        !self.find(wanted).is_empty()
    }

    /// Every matching pair, the earlier first, in order.
    pub fn pairs(&self) -> Vec<(usize, usize)> {
        let mut pairs = Vec::new();
        // A table at a time, so that it stays in the processor's cache.
        for word in 0..WORDS {
            for (later, fingerprint) in self.fingerprints.iter().enumerate() {
                self.search(word, fingerprint, later, |earlier| pairs.push((earlier, later)));
            }
        }
        pairs.sort_unstable();
        pairs
    }

    /// Reports the matches below `end` for which `word` is the first that is near enough.
    fn search(&self, word: usize, wanted: &Fingerprint, end: usize, mut report: impl FnMut(usize)) {
        let reach = |word: usize| if 2 * WORDS + word <= NEAR as usize { 2 } else { 1 };
        let mut visit = |flips: u16| {
            let members = self.tables[word].bucket(wanted.0[word] ^ flips).iter();
            for at in members.map(|&member| member as usize).take_while(|&at| at < end) {
                let other = &self.fingerprints[at];
                let near =
                    |word: usize| (other.0[word] ^ wanted.0[word]).count_ones() <= reach(word);
                if other.matches(wanted) && !(0..word).any(near) {
                    report(at);
                }
            }
        };
        visit(0);
        for high in 0..16 {
            visit(1 << high);
            if reach(word) == 2 {
                (0..high).for_each(|low| visit(1 << high | 1 << low));
            }
        }
    }
}
