//! Choosing the hardware.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use crate::Error;
use crate::backend::Backend;
use crate::{cpu, cuda};

/// The meaning of an environment variable that holds a device to a slower path.
fn setting<T: Copy>(variable: &str, usual: T, others: &[(&str, T)]) -> Result<T, Error> {
    let value = std::env::var_os(variable).unwrap_or_default();
    match others.iter().find(|(name, _)| value == *name) {
        Some(&(_, meaning)) => Ok(meaning),
        None if value.is_empty() => Ok(usual),
        None => {
            let names: Vec<_> = others.iter().map(|&(name, _)| name).collect();
            Err(Error::mismatch(variable, names.join(" or "), value.display()))
        }
    }
}

/// The hardware that the user asks for: `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    /// The first NVIDIA card if it can be used, and otherwise the processor.
    #[default]
    Auto,
    /// The processor.
    Cpu,
    /// An NVIDIA card, by its number.
    Cuda(usize),
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            _ => text.strip_prefix("cuda:").and_then(|number| number.parse().ok()).map(Self::Cuda),
        }
        .ok_or_else(|| {
            Error::Device(format!("unknown device `{text}`: use auto, cpu, cuda or cuda:N"))
        })
    }
}

/// How activations and filters are held. Sums and trained weights are always f32.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Arithmetic {
    /// 32 bits.
    #[default]
    F32,
    /// 16 bits, at about twice the speed.
    Bf16,
}

impl Arithmetic {
    pub(crate) fn bytes(self) -> usize {
        if self == Self::Bf16 { 2 } else { 4 }
    }
}

/// Hardware that runs networks. On the CPU, kernels use the current rayon pool, and their results
/// do not depend on its size.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<dyn Backend>);

/// A picture's place in a card's memory; see [`Device::keep`].
#[derive(Default)]
pub struct Kept {
    pub(crate) _place: Option<Box<dyn Send + Sync>>,
}

impl Device {
    /// Opens the chosen hardware. Only [`Auto`](DeviceChoice::Auto) takes one in place of another.
    pub fn open(choice: DeviceChoice) -> Result<Self, Error> {
        Self::open_remembering(choice, None)
    }

    /// The same, with a file in which a card's timings are kept for later runs.
    pub fn open_remembering(choice: DeviceChoice, timings: Option<&Path>) -> Result<Self, Error> {
        Ok(Self::open_explaining(choice, timings)?.0)
    }

    /// The same, and why [`Auto`](DeviceChoice::Auto) passed over a card, if it did.
    pub fn open_explaining(
        choice: DeviceChoice,
        timings: Option<&Path>,
    ) -> Result<(Self, Option<Error>), Error> {
        let processor = || {
            let slower = [("portable", cpu::Path::Portable), ("avx2", cpu::Path::Avx2)];
            setting("FUNDUS_CPU", cpu::Path::Fastest, &slower).map(cpu::open).map(Self)
        };
        let coarsest = || setting("FUNDUS_GPU", Arithmetic::Bf16, &[("f32", Arithmetic::F32)]);
        Ok(match choice {
            DeviceChoice::Auto if cuda::is_there() => match cuda::open(0, coarsest()?, timings) {
                Ok(card) => (Self(card), None),
                Err(reason) => (processor()?, Some(reason)),
            },
            DeviceChoice::Auto | DeviceChoice::Cpu => (processor()?, None),
            DeviceChoice::Cuda(number) => (Self(cuda::open(number, coarsest()?, timings)?), None),
        })
    }

    /// Whether it is a graphics card.
    pub fn is_card(&self) -> bool {
        self.0.is_card()
    }

    /// Copies a picture's bytes to a card. While the result lives, a [`Picture`](crate::Picture) of
    /// these same bytes is not sent again. The CPU does nothing.
    pub fn keep(&self, pixels: Arc<dyn AsRef<[u8]> + Send + Sync>) -> Result<Kept, Error> {
        self.0.keep(pixels)
    }

    /// The bytes that are left of a card's memory.
    pub fn free_bytes(&self) -> Result<Option<usize>, Error> {
        self.0.free_bytes()
    }

    /// What it computes in.
    pub fn arithmetic(&self) -> Arithmetic {
        self.0.capabilities().arithmetic
    }

    /// The same hardware, computing in nothing coarser than `arithmetic`.
    pub fn held_to(&self, arithmetic: Arithmetic) -> Result<Self, Error> {
        if (arithmetic, self.arithmetic()) == (Arithmetic::F32, Arithmetic::Bf16) {
            return self.0.in_f32().map(Self);
        }
        Ok(self.clone())
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
