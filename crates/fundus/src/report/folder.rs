//! A folder that holds one report and nothing stale.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Figure, ReportError, Table};
use crate::{FileError, write_atomically};

const PAGE: &str = "report.html";
const TABLES: &str = "tables";
const FIGURES: &str = "figures";

/// The version of the JSON summaries. Later ones only add keys.
const FORMAT: u32 = 1;

fn parts(tables: &[Table], figures: &[&Figure]) -> Vec<(String, Vec<u8>)> {
    let csv = |table: &Table| (format!("{TABLES}/{}.csv", table.name()), table.to_csv().into());
    let svg = |figure: &&Figure| (format!("{FIGURES}/{}.svg", figure.name()), figure.svg().into());
    tables
        .iter()
        .filter(|table| !table.is_empty())
        .map(csv)
        .chain(figures.iter().map(svg))
        .collect()
}

/// Everything that a report consists of.
pub struct Contents<'a, Summary> {
    /// The figures for scripts, which must serialise as an object.
    pub summary: &'a Summary,
    /// The page.
    pub page: String,
    /// Each that has rows is saved as CSV.
    pub tables: &'a [Table],
    /// Each is saved as SVG.
    pub figures: Vec<&'a Figure>,
    /// Further files, by name.
    pub others: Vec<(String, Vec<u8>)>,
}

#[derive(Serialize, Deserialize)]
struct Listed<Summary> {
    format: u32,
    #[serde(flatten)]
    summary: Summary,
    files: BTreeSet<String>,
}

/// Where a report goes. Its JSON summary lists its files, so that the next report there replaces
/// those, and nothing else.
pub struct Folder {
    path: PathBuf,
    summary_name: &'static str,
    earlier: BTreeSet<String>,
}

impl Folder {
    /// Makes the folder, and refuses one that holds another kind of report, before any long work.
    pub fn claim(path: &Path, summary_name: &'static str) -> Result<Self, ReportError> {
        let summary = fs::read(path.join(summary_name)).unwrap_or_default();
        let earlier = serde_json::from_slice::<Listed<()>>(&summary).map(|listed| listed.files);
        let folder =
            Self { path: path.to_owned(), summary_name, earlier: earlier.unwrap_or_default() };
        [summary_name, PAGE].into_iter().try_for_each(|name| folder.check_free(name))?;
        fs::create_dir_all(path).map_err(FileError::on("make", path))?;
        Ok(folder)
    }

    /// Refuses a name that is taken by a file that the earlier report did not write.
    pub fn check_free(&self, name: &str) -> Result<(), ReportError> {
        let path = self.path.join(name);
        if path.exists() && !self.earlier.contains(name) {
            return Err(ReportError::Occupied(path));
        }
        Ok(())
    }

    /// Writes the report.
    pub fn write(self, contents: Contents<impl Serialize>) -> Result<(), ReportError> {
        let mut files = parts(contents.tables, &contents.figures);
        files.extend(contents.others);
        files.push((PAGE.to_owned(), contents.page.into()));
        files.iter().try_for_each(|(name, _)| self.check_free(name))?;

        let names =
            files.iter().map(|(name, _)| name.clone()).chain([self.summary_name.to_owned()]);
        let listed = Listed { format: FORMAT, summary: contents.summary, files: names.collect() };
        for name in self.earlier.difference(&listed.files) {
            if is_part(Path::new(name)) && self.path.join(name).is_file() {
                let path = self.path.join(name);
                fs::remove_file(&path).map_err(FileError::on("remove", &path))?;
            }
        }
        // The list goes first, so that whatever a crash leaves can be replaced.
        let json = serde_json::to_string_pretty(&listed).expect("a summary is an object") + "\n";
        write_atomically(&self.path.join(self.summary_name), json.as_bytes())?;
        for (name, bytes) in files {
            write_atomically(&self.path.join(name), &bytes)?;
        }
        Ok(())
    }
}

fn is_part(name: &Path) -> bool {
    name.parent().is_some_and(|folder| folder == Path::new(TABLES) || folder == Path::new(FIGURES))
}
