mod layouts;
mod reading;
mod real;
mod splitting;

use fundus_image::drawn::Drawing;

use super::manifest::joined;
use super::*;
use crate::cache::Cache;

/// A scratch folder of sheets and photographs.
struct Folder(tempfile::TempDir);

impl Folder {
    /// Empty photographs, for tests that open none, and sheets.
    fn with(photographs: &[&str], sheets: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        photographs.iter().for_each(|name| folder.write(name, ""));
        sheets.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Photographs of one seed are duplicates.
    fn draw(&self, photographs: &[(&str, u64)]) {
        photographs.iter().for_each(|(name, seed)| self.write(name, Drawing::new(*seed).png()));
    }

    fn read(&self, names: &[&str]) -> Result<Dataset, Error> {
        Dataset::read(&names.iter().map(|name| self.path(name)).collect::<Vec<_>>())
    }

    fn check(&self, names: &[&str]) -> Checked {
        self.read(names)
            .unwrap()
            .check(&Cache::at(self.path(".cache")), None, &crate::Silent)
            .unwrap()
    }

    fn name(&self, path: &Path) -> String {
        path.strip_prefix(self.path("")).unwrap().to_string_lossy().replace('\\', "/")
    }

    /// Each record as `path = labels (assessed) patient eye split`.
    fn lines(&self, records: &[Record]) -> Vec<String> {
        let line = |record: &Record| {
            let (labels, assessed) = (record.reference.labels(), record.reference.assessed());
            let start =
                format!("{} = {} ({})", self.name(&record.path), joined(labels), joined(assessed));
            let rest = ["patient", "eye", "split"].into_iter().filter_map(|it| record.column(it));
            std::iter::once(start).chain(rest).collect::<Vec<_>>().join(" ")
        };
        records.iter().map(line).collect()
    }
}
