//! Trains a model: `cargo run --release --example train -- DATA RUN [KEY=VALUE]...`.

use std::path::Path;

use fundus::nn::{Device, DeviceChoice};
use fundus::train::{Options, train};
use fundus::{Silent, cache::Cache, dataset::Dataset, recipe::Recipe};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [data, run, settings @ ..] = &arguments[..] else {
        return Err("name the data and the run's folder".into());
    };
    let (dataset, recipe) = (Dataset::read(&[data.into()])?, Recipe::load("quick", settings)?);
    let (device, cache) = (Device::open(DeviceChoice::Auto)?, Cache::open()?);
    // The same call again resumes. The model is written to `RUN/model`.
    train(dataset, Path::new(run), &recipe, &Options::new(&device, &cache), &Silent)?;
    Ok(())
}
