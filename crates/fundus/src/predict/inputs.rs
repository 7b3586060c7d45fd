//! Files, folders and sheets to a list of photographs.

use std::path::{Path, PathBuf};

use super::{Error, Input, is_heatmap};
use crate::{dataset, sheet};

/// The photographs that `paths` name, in order. One that is missing keeps its place, so that it
/// gets an `error` row, unless there is nothing else.
pub fn inputs(paths: &[PathBuf]) -> Result<Vec<Input>, Error> {
    let plain = |path: PathBuf| Input { path, patient: None, eye: None };
    let mut all = Vec::new();
    for path in paths {
        if path.is_dir() {
            let entries = fundus_image::walk(path).into_iter();
            let files = entries.map(|entry| entry.unwrap_or_else(|unlisted| unlisted.path));
            all.extend(files.filter(|file| !is_heatmap(file)).map(plain));
        } else if sheet::is_sheet(path) {
            all.extend(dataset::named_photographs(path)?);
        } else {
            all.push(plain(path.clone()));
        }
    }
    if all.iter().all(|input| input.path.symlink_metadata().is_err()) {
        return Err(Error::NoPhotographs(places(paths, all.first().map(|it| it.path.as_path()))));
    }
    Ok(all)
}

fn places(paths: &[PathBuf], missing: Option<&Path>) -> String {
    let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
    let cause = missing.map(|path| format!(": {} does not exist", path.display()));
    names.join(", ") + &cause.unwrap_or_default()
}
