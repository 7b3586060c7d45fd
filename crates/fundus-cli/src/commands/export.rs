//! `fundus export`.

use std::path::PathBuf;

use fundus::export;
use fundus::model::Model;

use crate::Outcome;
use crate::compute::Compute;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("outputs").required(true).multiple(true))]
pub struct Arguments {
    /// A model's folder, or a run's [default: the built-in model]
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Write the ensemble and its calibration to this ONNX file
    #[arg(short, long, value_name = "FILE", group = "outputs")]
    output: Option<PathBuf>,
    /// Write each member into this folder as timm loads it
    #[arg(long, value_name = "DIR", group = "outputs")]
    members: Option<PathBuf>,
    /// Save these photographs, folders or sheets as the networks see them
    #[arg(long, value_name = "PATH", num_args = 1.., group = "outputs", requires = "into")]
    prepare: Vec<PathBuf>,
    /// The folder for the prepared photographs
    #[arg(long, value_name = "DIR", requires = "prepare")]
    into: Option<PathBuf>,
    #[command(flatten)]
    compute: Compute,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let device = arguments.compute.open()?;
    let model = Model::open_or_builtin(arguments.model.as_deref())?;
    if let Some(path) = &arguments.output {
        export::onnx(&model, path)?;
    }
    if let Some(folder) = &arguments.members {
        export::members(&model, folder)?;
    }
    let Some(folder) = &arguments.into else { return Ok(Outcome::Done) };
    let summary = export::prepared(&model, &device, &arguments.prepare, folder, &Terminal::new())?;
    super::predict::outcome(summary)
}
