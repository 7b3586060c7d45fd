//! Keeps a packed filter of int8 levels as bytes.

use super::super::memory::Block;
use crate::Error;

/// Adding this leaves no bits for a fraction. Unlike `round`, it is vectorised on every processor.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// To the nearest whole number, in the lowest bits of the result.
fn rounded(level: f32) -> f32 {
    level + ROUNDER
}

/// Whether a level is whole, but for the rounding of its scale.
pub(super) fn is_whole(level: f32) -> bool {
    (rounded(level) - ROUNDER - level).abs() < 1e-4
}

/// The same whole levels, a byte each.
pub(super) fn narrowed(levels: &Block, count: usize) -> Result<Block, Error> {
    let narrow = Block::new(count)?;
    // SAFETY: both blocks hold that many, and nothing else has them yet.
    let (wide, bytes) = unsafe {
        (
            std::slice::from_raw_parts(levels.start().0, count),
            std::slice::from_raw_parts_mut(narrow.start().0, count),
        )
    };
    for (byte, &level) in bytes.iter_mut().zip(wide) {
        *byte = rounded(level).to_bits() as u8;
    }
    Ok(narrow)
}
