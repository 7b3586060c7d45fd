//! Choosing the hardware.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::Error;
use crate::backend::Backend;
use crate::cpu::{self, Path};

/// The environment variable that holds the CPU to a slower path: `portable` or `avx2`.
const PATH_VARIABLE: &str = "FUNDUS_CPU";

/// The hardware that the user asks for: `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    /// The fastest that can be used.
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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

impl Device {
    /// Opens the chosen hardware; it never takes another in its place.
    pub fn open(choice: DeviceChoice) -> Result<Self, Error> {
        if let DeviceChoice::Cuda(_) = choice {
            return Err(Error::Device(
                "this version has no CUDA back end: use `--device cpu`".into(),
            ));
        }
        let path =
            match std::env::var_os(PATH_VARIABLE).unwrap_or_default().to_string_lossy().as_ref() {
                "" => Path::Fastest,
                "portable" => Path::Portable,
                "avx2" => Path::Avx2,
                other => return Err(Error::mismatch(PATH_VARIABLE, "portable or avx2", other)),
            };
        Ok(Self(cpu::open(path)))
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
