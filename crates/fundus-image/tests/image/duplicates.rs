//! Fingerprints and their index.

use fundus_image::drawn::{self, Drawing, Lesion};
use fundus_image::{Fingerprint, FingerprintIndex, Photograph, decode};
use image::imageops;

use crate::{fingerprint, sample};

#[test]
fn copies_match_and_other_eyes_do_not() {
    let mut photographs: Vec<_> =
        (0..30).map(|seed| Drawing::new(seed).with(Lesion::Both).photograph()).collect();
    photographs.push(Drawing::new(7).with(Lesion::Both).sized(300).photograph());
    let small = drawn::jpeg(&imageops::thumbnail(&sample().pixels, 300, 240));
    photographs.extend([sample(), decode(&small, 64).unwrap().remove(0)]);
    photographs.extend((0..5).map(|seed| Photograph::new(drawn::blurred(seed))));
    let index = FingerprintIndex::new(photographs.iter().map(fingerprint).collect());
    assert_eq!(index.pairs(), [(7, 30), (31, 32)]);
    assert!(!index.contains(&fingerprint(&Drawing::new(99).photograph())));
}

#[test]
fn the_index_finds_what_comparing_all_would() {
    let original = fingerprint(&Drawing::new(0).photograph());
    // Flips spread evenly over the words, from the first on, are the hardest for it to find.
    let copies: Vec<_> = (0..100)
        .map(|flips| {
            let mut bytes = original.to_bytes();
            (0..flips).for_each(|flip| {
                bytes[2 * flip % Fingerprint::BYTES] ^= 1 << (2 * flip / Fingerprint::BYTES)
            });
            Fingerprint::from_bytes(bytes)
        })
        .collect();
    let expected: Vec<_> = (0..copies.len()).filter(|&at| copies[at].matches(&original)).collect();
    assert_eq!(expected.len(), 73);
    assert_eq!(FingerprintIndex::new(copies).find(&original), expected);
}

#[test]
fn a_fingerprint_survives_as_text() {
    let original = fingerprint(&Drawing::new(0).photograph());
    assert_eq!(original.to_string().parse(), Ok(original));
    for text in ["", "ab", &"g".repeat(128), &"é".repeat(64)] {
        assert!(text.parse::<Fingerprint>().is_err(), "{text}");
    }
}
