//! From the ways that files store colour to 8-bit RGB.

/// `samples` in 8 bits.
///
/// Cameras put 10, 12 or 14 bits in 16 and often do not say so. The depth is therefore the least
/// that holds every sample, since a photograph that really stayed under a quarter of its range,
/// optic disc and all, would be too dark to use.
pub(super) fn to_bytes(samples: &[u16]) -> Vec<u8> {
    let largest = samples.iter().copied().max().unwrap_or(0);
    // An 8-bit picture that was widened is known for certain, however dark it is.
    let widened = samples.iter().all(|sample| sample % 257 == 0 || sample % 256 == 0);
    let depth =
        [8, 10, 12, 14].into_iter().find(|depth| !widened && largest >> depth == 0).unwrap_or(16);
    let full = (1_u32 << depth) - 1;
    samples.iter().map(|&sample| ((u32::from(sample) * 255 + full / 2) / full) as u8).collect()
}

/// The colours of a palette stored as all its reds, then its greens, then its blues.
pub(super) fn palette(channels: &[u16]) -> Vec<[u8; 3]> {
    let (bytes, entries) = (to_bytes(channels), channels.len() / 3);
    (0..entries).map(|entry| [0, 1, 2].map(|channel| bytes[channel * entries + entry])).collect()
}

/// ITU-R BT.601 at full range, as in JPEG and DICOM's YBR_FULL.
pub(super) fn from_ycbcr(pixel: [u8; 3]) -> [u8; 3] {
    let [luma, blue, red] = pixel.map(f32::from);
    let (blue, red) = (blue - 128.0, red - 128.0);
    [1.402 * red, -0.344_136 * blue - 0.714_136 * red, 1.772 * blue]
        .map(|chroma| (luma + chroma + 0.5) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_depth_in_use_fills_a_byte() {
        let cases: [(&[u16], &[u8]); 6] = [
            (&[0, 100, 255], &[0, 100, 255]),
            (&[0, 401, 1023], &[0, 100, 255]),
            (&[0, 1606, 3000], &[0, 100, 187]),
            (&[0, 6425, 16383], &[0, 100, 255]),
            (&[0, 25701, 65535], &[0, 100, 255]),
            (&[0, 257, 771], &[0, 1, 3]),
        ];
        for (samples, expected) in cases {
            assert_eq!(to_bytes(samples), expected, "{samples:?}");
        }
    }
}
