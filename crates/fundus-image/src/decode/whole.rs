//! Signs of a lost end that the decoders pass over.

/// A WebP's coded pixels never end in as many zeros as this.
const MOST_ZEROS: usize = 256;

/// Whether this is a progressive JPEG whose scans leave out some coefficient, or its last bits.
/// Such a file decodes without complaint, to a picture that lacks the fine detail.
pub(super) fn lacks_scans(jpeg: &[u8]) -> bool {
    // For each component, its ID and a bit for each coefficient that is still to come.
    let mut awaited: Vec<(u8, u64)> = Vec::new();
    for (marker, content) in segments(jpeg) {
        match (marker, content) {
            (PROGRESSIVE_FRAME, [_, _, _, _, _, _, components @ ..]) => {
                awaited = components.chunks(3).map(|component| (component[0], u64::MAX)).collect();
            }
            (SCAN, _) if awaited.is_empty() => break,
            (SCAN, &[_, ref components @ .., first, last, bits]) if bits & 0x0f == 0 => {
                let band = (first..=last.min(63)).fold(0_u64, |band, index| band | 1 << index);
                for (id, coefficients) in &mut awaited {
                    if components.chunks(2).any(|component| component[0] == *id) {
                        *coefficients &= !band;
                    }
                }
            }
            _ => {}
        }
    }
    awaited.iter().any(|(_, coefficients)| *coefficients != 0)
}

const PROGRESSIVE_FRAME: u8 = 0xc2;
const SCAN: u8 = 0xda;
const END: u8 = 0xd9;

/// Each marker that has content, up to the end of the picture.
fn segments(mut rest: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        // Passed over: coded data, padding, restarts and the start of the picture.
        let is_marker = |pair: &[u8]| pair[0] == 0xff && !matches!(pair[1], 0 | 0xd0..=0xd8 | 0xff);
        let start = rest.windows(2).position(is_marker)?;
        let (&[_, marker, high, low], after) = rest[start..].split_first_chunk()?;
        let length = usize::from(u16::from_be_bytes([high, low])).saturating_sub(2);
        let content;
        (content, rest) = after.split_at_checked(length).filter(|_| marker != END)?;
        Some((marker, content))
    })
}

/// Whether a WebP's coded pixels end in zeros, as after a copy that stopped. Those decode too.
pub(super) fn ends_in_zeros(webp: &[u8]) -> bool {
    let mut rest = webp.get(12..).unwrap_or_default();
    while let Some((header, after)) = rest.split_first_chunk::<8>() {
        let length = u32::from_le_bytes([header[4], header[5], header[6], header[7]]) as usize;
        let Some(content) = after.get(..length) else { break };
        if matches!(&header[..4], b"VP8 " | b"VP8L") {
            return content.ends_with(&[0; MOST_ZEROS]);
        }
        rest = after.get(length.next_multiple_of(2)..).unwrap_or_default();
    }
    false
}
