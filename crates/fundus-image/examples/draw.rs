//! Writes the tests' drawn pictures into a folder, so that `scripts/fit_quality.py` can fit rules
//! that accept them.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use fundus_image::drawn::{self, Drawing, Lesion};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or("name a folder")?);
    for seed in 0..400 {
        let lesion = [Lesion::None, Lesion::Bright, Lesion::Dark, Lesion::Both][seed % 4];
        let drawing =
            Drawing::new(seed as u64).with(lesion).sized([64, 96, 128, 256, 512][seed % 5]);
        let bytes = if seed % 3 == 0 { drawing.jpeg() } else { drawing.png() };
        fs::write(folder.join(format!("drawn clear-{seed}")), bytes)?;
    }
    for seed in 0..60 {
        fs::write(folder.join(format!("drawn blurred-{seed}")), drawn::png(&drawn::blurred(seed)))?;
    }
    Ok(())
}
