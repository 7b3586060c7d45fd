//! One test body for every back end: each kernel against a slow, plain one, and whole networks
//! against PyTorch's values, which `scripts/nn_reference.py` makes.

/// Makes two tests of each function of a device: one for the CPU's paths, and one for a card's.
macro_rules! on_every_back_end {
    ($($(#[$attribute:meta])* $name:ident),* $(,)?) => {
        mod on_cpu {
            $(#[test] $(#[$attribute])* fn $name() { crate::tests::cpus().iter().for_each(super::$name) })*
        }
        mod on_card {
            $(#[test] #[ignore = "needs an NVIDIA card"] fn $name() { crate::tests::cards().iter().for_each(super::$name) })*
        }
    };
}

mod against_plain;
mod against_pytorch;
mod behaviour;
pub(crate) mod cases;
mod plain;

use std::sync::OnceLock;

use crate::cpu::{self, Path};
use crate::{Arithmetic, Device, DeviceChoice};

/// The first card, in its own arithmetic and in f32.
fn cards() -> &'static [Device] {
    static CARDS: OnceLock<[Device; 2]> = OnceLock::new();
    CARDS.get_or_init(|| {
        let card = Device::open(DeviceChoice::Cuda(0)).unwrap();
        [card.held_to(Arithmetic::F32).unwrap(), card]
    })
}

/// Every path that this processor can run.
fn cpus() -> Vec<Device> {
    let paths = [Path::Fastest, Path::Portable, Path::Avx2].map(cpu::open);
    let mut devices: Vec<_> = paths.into_iter().chain(cpu::emulated()).map(Device).collect();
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
