//! One test body for every back end: each kernel against a slow, plain one, and whole networks
//! against PyTorch's values, which `scripts/nn_reference.py` makes.

mod against_plain;
mod against_pytorch;
mod behaviour;
mod cases;
mod plain;

use crate::cpu::{self, Path};
use crate::{Arithmetic, Device};

/// Every back end that this machine can run.
fn devices() -> Vec<Device> {
    let mut devices =
        [Path::Fastest, Path::Portable, Path::Avx2].map(|path| Device(cpu::open(path))).to_vec();
    devices.dedup_by_key(|device| device.to_string());
    devices
}

fn is_bf16(device: &Device) -> bool {
    device.arithmetic() == Arithmetic::Bf16
}

/// `|found - expected| / |expected|`.
fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let error: f32 =
        found.iter().zip(expected).map(|(found, expected)| (found - expected).powi(2)).sum();
    (error / expected.iter().map(|value| value * value).sum::<f32>()).sqrt()
}
