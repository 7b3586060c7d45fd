//! Opens and saves a model's folder.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Description, Error, Model, StoredFile};
use crate::{FileError, write_atomically};

const DESCRIPTION: &str = "model.json";
const CARD: &str = "card.md";

impl Model {
    /// Opens a model's folder, or the folder of the run that trained it.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let folder = [folder.to_owned(), folder.join("model")]
            .into_iter()
            .find(|candidate| candidate.join(DESCRIPTION).exists())
            .ok_or_else(|| Error::NoModel(folder.to_owned()))?;
        let root = fs::canonicalize(&folder).map_err(FileError::on("open", &folder))?;
        let model = Self::read(&folder, |name| {
            let path = folder.join(name);
            let real = fs::canonicalize(&path).map_err(FileError::on("read", &path))?;
            // Models come from other people, and a link in one could lead anywhere.
            if !real.starts_with(&root) || !real.is_file() {
                let problem = "it is not a file in the model's folder".to_owned();
                return Err(Error::Damaged { path, problem });
            }
            Ok(fs::read(real).map_err(FileError::on("read", &path))?.into())
        })?;
        Ok(Self { folder: Some(folder), ..model })
    }

    /// Reads a model from whatever gives its files by name. `place` is for messages.
    pub(super) fn read(
        place: &Path,
        file: impl Fn(&str) -> Result<Cow<'static, [u8]>, Error> + Sync,
    ) -> Result<Self, Error> {
        let description = Description::parse(&file(DESCRIPTION)?, &place.join(DESCRIPTION))?;
        let listed: Vec<&StoredFile> = description.files().collect();
        let checked = listed.into_par_iter().map(|StoredFile { file: name, blake3 }| {
            let bytes = file(name)?;
            if StoredFile::of(name, &bytes).blake3 != *blake3 {
                let problem = format!("its digest is not the one in {DESCRIPTION}");
                return Err(Error::Damaged { path: place.join(name), problem });
            }
            Ok((name.clone(), bytes))
        });
        let files = checked.collect::<Result<_, _>>()?;
        Ok(Self { id: description.id(), description, files, card: None, folder: None })
    }

    /// Writes the model into `folder`. `model.json` comes last, so a folder that has it is whole.
    pub fn save(&self, folder: &Path) -> Result<(), Error> {
        for (name, bytes) in &self.files {
            write_atomically(&folder.join(name), bytes)?;
        }
        if let Some(card) = &self.card {
            write_atomically(&folder.join(CARD), card.as_bytes())?;
        }
        Ok(write_atomically(&folder.join(DESCRIPTION), self.description.to_json().as_bytes())?)
    }

    /// The files that it was opened from.
    pub(crate) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let names = self.files.keys().map(String::as_str).chain([DESCRIPTION, CARD]);
        names.filter_map(|name| Some(self.folder()?.join(name)))
    }
}
