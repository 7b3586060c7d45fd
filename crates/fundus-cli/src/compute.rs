//! The `--device` and `--threads` options.

use fundus::cache::Cache;
use fundus::nn::{Device, DeviceChoice};

#[derive(clap::Args)]
pub struct Threads {
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Threads {
    /// Sizes the pool on which all parallel work runs.
    pub fn apply(&self) -> anyhow::Result<()> {
        if let Some(threads) = self.threads {
            rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Compute {
    /// Where the networks run: auto (a card if one is usable), cpu or cuda[:N]
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    #[command(flatten)]
    threads: Threads,
}

impl Compute {
    /// Sizes the thread pool and opens the device.
    pub fn open(&self) -> anyhow::Result<Device> {
        self.threads.apply()?;
        let timings = Cache::open().ok().map(|cache| cache.timings());
        let (device, passed_over) = Device::open_explaining(self.device, timings.as_deref())?;
        match passed_over {
            Some(reason) => eprintln!("Using {device}, and not the NVIDIA card: {reason}."),
            None if device.is_card() => eprintln!("Using {device}."),
            None => {}
        }
        Ok(device)
    }
}
