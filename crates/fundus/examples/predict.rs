//! Diagnoses a photograph: `cargo run --release --example predict -- eye.jpg [MODEL]`.

use std::path::PathBuf;

use fundus::model::Model;
use fundus::nn::{Device, DeviceChoice};
use fundus::predict::{Diagnosis, Options, Screener};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args_os().skip(1).map(PathBuf::from);
    let photograph = arguments.next().ok_or("name a photograph")?;
    let model = Model::open_or_builtin(arguments.next().as_deref())?;
    let screener = Screener::new(&model, &Device::open(DeviceChoice::Auto)?, &Options::default())?;
    // One result a frame. A file that cannot be read or graded gives a referral, not an `Err`.
    for Diagnosis { row, .. } in screener.file(&photograph) {
        println!("{:?}: {:?}, refer: {:?}", row.status, row.prediction, row.refer);
    }
    Ok(())
}
