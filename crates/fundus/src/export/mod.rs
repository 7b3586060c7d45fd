//! A model for other runtimes: one ONNX file, members for timm, and prepared photographs.

mod graph;
mod messages;

use std::path::{Path, PathBuf};

use fundus_nn::{Device, Storage};
use image::ExtendedColorType::Rgb8;
use image::ImageEncoder;
use image::codecs::png::PngEncoder;
use prost::Message;
use serde_json::json;

use crate::model::{self, Model};
use crate::predict::{self, Diagnosis, Input, Options, Screener, Summary};
use crate::{FileError, Progress, write_atomically};

/// What lists the prepared photographs.
const INDEX: &str = "prepared.jsonl";

/// A model that cannot be exported.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The model's weights cannot be read.
    #[error(transparent)]
    Model(#[from] model::Error),
    /// The photographs cannot be listed, or an output would replace something.
    #[error(transparent)]
    Predict(#[from] predict::Error),
    /// A file cannot be written.
    #[error(transparent)]
    File(#[from] FileError),
    /// ONNX cannot hold the model.
    #[error("this model cannot be one ONNX file: {0}")]
    Unsupported(&'static str),
}

/// Writes the ensemble and its calibration as one ONNX file.
///
/// Its input `image` is N x 3 x H x W, in 0 to 1, and its output is `probabilities`. The classes,
/// the preparation and the thresholds are JSON in its metadata.
pub fn onnx(model: &Model, path: &Path) -> Result<(), Error> {
    predict::refuse_overwriting(path, model, std::iter::empty())?;
    // This is what stops `-o *.jpg` from replacing a photograph.
    if path.exists() && !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("onnx")) {
        let (path, what) = (path.to_owned(), "not an .onnx file");
        return Err(predict::Error::Overwrite { path, what }.into());
    }
    let file = graph::model_file(model)?;
    if i32::try_from(file.encoded_len()).is_err() {
        return Err(Error::Unsupported("it is over the format's limit of 2 GB"));
    }
    Ok(write_atomically(path, &file.encode_to_vec())?)
}

/// Writes each member into `folder` as 32-bit floats, which timm loads, however it was stored.
pub fn members(model: &Model, folder: &Path) -> Result<(), Error> {
    for (member, number) in model.members()?.iter().zip(1..) {
        let path =
            folder.join(format!("member-{number}.{}.safetensors", member.network.architecture));
        predict::refuse_overwriting(&path, model, std::iter::empty())?;
        write_atomically(&path, &member.weights.to_safetensors(Storage::F32))?;
    }
    Ok(())
}

/// Saves each gradable photograph under `paths` into `folder`, exactly as the networks see it.
///
/// `prepared.jsonl` there has a line a photograph: its result, its `file`, and each member's
/// `logits`. Another runtime can be checked against them.
pub fn prepared(
    model: &Model,
    device: &Device,
    paths: &[PathBuf],
    folder: &Path,
    progress: &dyn Progress,
) -> Result<Summary, Error> {
    let inputs = predict::inputs(paths)?;
    let screener = Screener::new(model, device, &Options::default())?;
    let save = |input: &Input, diagnosis: Diagnosis| {
        let mut line = json!(diagnosis.row);
        if let Some((square, outputs)) = diagnosis.inside() {
            let name = predict::derived_name(&input.path, diagnosis.row.frame, "prepared") + ".png";
            let side = square.size() as u32;
            let mut png = Vec::new();
            let encoded = PngEncoder::new(&mut png).write_image(square.pixels(), side, side, Rgb8);
            encoded.expect("writing to memory cannot fail");
            write_atomically(&folder.join(&name), &png)?;
            line["file"] = name.into();
            line["logits"] = outputs.iter().map(|output| json!(output.logits)).collect();
        }
        Ok((diagnosis.row, line))
    };
    let work = |input| -> Result<Vec<_>, Error> {
        screener.input(input).into_iter().map(|diagnosis| save(input, diagnosis)).collect()
    };
    progress.begin("Preparing", inputs.len() as u64);
    let (mut index, mut summary) = (String::new(), Summary::default());
    predict::in_order(&inputs, work, |saved| {
        for (row, line) in saved? {
            summary.count(&row);
            index += &format!("{line}\n");
        }
        progress.advance(1);
        Ok::<_, Error>(())
    })?;
    write_atomically(&folder.join(INDEX), index.as_bytes())?;
    Ok(summary)
}
