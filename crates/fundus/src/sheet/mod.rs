//! Spreadsheets as people save them: the one reader and the one CSV writer.

mod book;
mod row;
#[cfg(test)]
mod tests;
mod writer;

use std::path::{Path, PathBuf};

pub(crate) use book::Book;
pub use row::Row;
pub(crate) use row::has_no_value;
pub use writer::{Writer, to_csv};

use crate::FileError;

/// The largest sheet that is read.
pub const MAX_BYTES: u64 = 256 << 20;

/// A sheet that cannot be read, or a cell that cannot be understood.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file could not be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// The fault is in the sheet as a whole.
    #[error("{}: {problem}", path.display())]
    Sheet {
        /// The sheet.
        path: PathBuf,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// The fault is in one row.
    #[error("{place}: {problem}")]
    Row {
        /// The file, the row and, where it is known, the column.
        place: String,
        /// What is wrong, and how to mend it.
        problem: String,
    },
}

impl Error {
    fn in_sheet(path: &Path, problem: impl ToString) -> Self {
        Self::Sheet { path: path.to_owned(), problem: problem.to_string() }
    }

    fn in_row(path: &Path, number: usize, problem: impl ToString) -> Self {
        Self::Row { place: place(path, number), problem: problem.to_string() }
    }
}

/// How a message names a row.
pub(crate) fn place(path: &Path, number: usize) -> String {
    format!("{}, row {number}", path.display())
}

/// Whether a file's ending is that of a sheet.
pub fn is_sheet(path: &Path) -> bool {
    book::is_workbook(path) || has_ending(path, &["csv", "tsv", "txt"])
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|found| endings.iter().any(|it| found.eq_ignore_ascii_case(it)))
}

/// The form in which typed names are compared: lower case, with each run of spaces, hyphens and
/// underscores between words as one space.
pub fn key(text: &str) -> String {
    let text = text.trim().to_lowercase();
    // -1 is not 1.
    if text.parse::<f64>().is_ok() {
        return text;
    }
    let words = text.split(|it: char| it.is_whitespace() || it == '-' || it == '_');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// A column of one [`Sheet`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Column(usize);

/// A row of trimmed cells, at least one of which holds something.
#[derive(Clone, Debug)]
struct Line {
    number: usize,
    cells: Vec<String>,
}

impl Line {
    /// The cells that hold the first of the alternatives in `names` that any cell holds.
    fn positions(&self, names: &str) -> Vec<usize> {
        let keys: Vec<String> = self.cells.iter().map(|cell| key(cell)).collect();
        names
            .split('|')
            .map(key)
            .map(|name| (0..keys.len()).filter(|&at| keys[at] == name).collect::<Vec<_>>())
            .find(|positions| !positions.is_empty())
            .unwrap_or_default()
    }

    fn has(&self, names: &str) -> bool {
        !self.positions(names).is_empty()
    }
}

/// A header and the rows under it.
///
/// Wherever a column is named, `a|b` means `a` or, failing that, `b`, compared by [`key`].
#[derive(Clone, Debug)]
pub struct Sheet {
    path: PathBuf,
    header: Line,
    lines: Vec<Line>,
}

impl Sheet {
    /// Reads a CSV or a workbook. The header is the first row that has every `required` column.
    pub fn open(path: &Path, required: &[&str]) -> Result<Self, Error> {
        let book = Book::read(path)?;
        book.find(required)?.ok_or_else(|| book.missing_header(required))
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A column, if the sheet has it. Two of one name are an error.
    pub fn column(&self, names: &str) -> Result<Option<Column>, Error> {
        match self.header.positions(names)[..] {
            [] => Ok(None),
            [only] => Ok(Some(Column(only))),
            [first, second, ..] => Err(Error::in_row(
                &self.path,
                self.header.number,
                format!(
                    "columns {} and {} are both named {:?}; rename or remove one",
                    first + 1,
                    second + 1,
                    self.header.cells[first]
                ),
            )),
        }
    }

    /// A column that the sheet must have.
    pub fn require(&self, names: &str) -> Result<Column, Error> {
        self.column(names)?.ok_or_else(|| no_column(&self.path, &self.header, names))
    }

    /// The columns that have a name, with the name as written.
    pub fn columns(&self) -> impl Iterator<Item = (Column, &str)> {
        let names = self.header.cells.iter().enumerate();
        names.filter(|(_, name)| !name.is_empty()).map(|(at, name)| (Column(at), name.as_str()))
    }

    /// The rows under the header that hold anything.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.lines.iter().map(|line| Row::new(self, line))
    }
}

fn no_column(path: &Path, header: &Line, names: &str) -> Error {
    let wanted = names.split('|').next().unwrap_or(names);
    let found: Vec<String> = (header.cells.iter().filter(|cell| !cell.is_empty()).take(12))
        .map(|cell| format!("{:?}", cell.chars().take(40).collect::<String>()))
        .collect();
    let problem = format!(
        "no column is named `{wanted}`; add or rename one (row {} has {})",
        header.number,
        found.join(", ")
    );
    Error::in_sheet(path, problem)
}
