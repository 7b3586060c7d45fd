//! The results of shards, kept beside the output until the job is finished.
//!
//! Each shard appends a line for each file to a journal of its own, so shards never contend and a
//! killed one loses a line at most. A line's key covers all that decided it, so one made with
//! another model or other options, or from a file that has since changed, is never used.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Input;
use crate::FileError;
use crate::results::Row;
use crate::train::Shard;

const ENDING: &str = "journal";

/// Where a line starts: which journal, and at what byte.
type Place = (usize, u64);

pub(super) struct Journals {
    folder: PathBuf,
    settings: String,
    files: Vec<PathBuf>,
    /// Only places are held, so that memory does not grow by the results of a long job.
    places: HashMap<String, Place>,
    own: Option<(PathBuf, File)>,
}

impl Journals {
    /// Reads the journals beside `output`. `settings` is whatever decides a result, but the file.
    pub fn open(output: &Path, settings: String, shard: Option<Shard>) -> Result<Self, FileError> {
        let folder = output.with_added_extension("shards");
        let listed =
            fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let files: Vec<PathBuf> =
            listed.filter(|path| path.extension().is_some_and(|it| it == ENDING)).collect();
        let mut places = HashMap::new();
        for (number, path) in files.iter().enumerate() {
            let file = File::open(path).map_err(FileError::on("read", path))?;
            let mut start = 0;
            for line in BufReader::new(file).split(b'\n') {
                let line = line.map_err(FileError::on("read", path))?;
                places.extend(parse(&line).map(|(key, _)| (key, (number, start))));
                start += line.len() as u64 + 1;
            }
        }
        let own = shard.map(|shard| {
            let path = folder.join(format!("{}.{ENDING}", shard.to_string().replace('/', "-of-")));
            let file = fs::create_dir_all(&folder)
                .and_then(|()| OpenOptions::new().create(true).append(true).open(&path));
            Ok((path.clone(), file.map_err(FileError::on("write", &path))?))
        });
        Ok(Self { own: own.transpose()?, folder, settings, files, places })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What names the results for `input` as its file is now. Nothing, if nobody needs it.
    pub fn key(&self, input: &Input) -> Option<String> {
        if self.places.is_empty() && self.own.is_none() {
            return None;
        }
        let file = fs::metadata(&input.path).ok()?;
        let facts = format!("{:?}", (&self.settings, input, file.len(), file.modified().ok()?));
        Some(blake3::hash(facts.as_bytes()).to_hex()[..32].to_owned())
    }

    pub fn find(&self, key: &str) -> Option<Vec<Row>> {
        let &(number, start) = self.places.get(key)?;
        let mut file = File::open(&self.files[number]).ok()?;
        file.seek(SeekFrom::Start(start)).ok()?;
        let (found, rows) = parse(&BufReader::new(file).split(b'\n').next()?.ok()?)?;
        (found == key).then_some(rows)
    }

    /// Does nothing unless this process is a shard.
    pub fn append(&self, key: &str, rows: &[&Row]) -> Result<(), FileError> {
        let Some((path, file)) = &self.own else { return Ok(()) };
        // The break comes first, to end whatever a killed process left half written.
        let line = format!("\n{}", json!({ "key": key, "rows": rows }));
        Write::write_all(&mut &*file, line.as_bytes()).map_err(FileError::on("write", path))
    }

    /// Removes the journals, and their folder if nothing else is in it.
    pub fn remove(self) -> Result<(), FileError> {
        for path in &self.files {
            fs::remove_file(path).map_err(FileError::on("remove", path))?;
        }
        let _ = fs::remove_dir(&self.folder);
        Ok(())
    }
}

fn parse(line: &[u8]) -> Option<(String, Vec<Row>)> {
    let entry: Value = serde_json::from_slice(line).ok()?;
    let rows = entry["rows"].as_array()?.iter().map(|row| Row::from_json(row).ok());
    Some((entry["key"].as_str()?.to_owned(), rows.collect::<Option<_>>()?))
}
