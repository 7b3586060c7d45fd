//! CSV whose text stays text in a spreadsheet, and reads back exactly.

use std::borrow::Cow;
use std::io::{self, Write};

use super::book::trim;

/// Whether a spreadsheet would run the text as a formula, or the reader would trim it.
///
/// Apostrophes that the text already starts with are looked past, so that the reader can tell a
/// guard from them.
fn needs_guard(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let is_number = || text.parse::<f64>().is_ok_and(f64::is_finite);
    trim(text) != text || (text.starts_with(['=', '+', '-', '@']) && !is_number())
}

fn guard(text: &str) -> Cow<'_, str> {
    if needs_guard(text) { format!("'{text}").into() } else { text.into() }
}

/// The text that a guarded cell stands for.
pub(super) fn unguard(cell: &str) -> Option<&str> {
    cell.strip_prefix('\'').filter(|text| needs_guard(text))
}

/// Writes CSV. Text such as `=1+1` gets a leading apostrophe, which [`super::Sheet`] takes off.
pub struct Writer<W: Write>(csv::Writer<W>);

impl<W: Write> Writer<W> {
    /// Writes to `out`, through a buffer.
    pub fn new(out: W) -> Self {
        Self(csv::WriterBuilder::new().flexible(true).from_writer(out))
    }

    /// Writes one row.
    pub fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> io::Result<()> {
        let cells = cells.into_iter().map(|cell| guard(cell.as_ref()).into_owned());
        // The caller must still be able to tell a closed pipe from other failures.
        self.0.write_record(cells).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
    }

    /// Empties the buffer.
    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Rows as the text of a CSV.
pub fn to_csv(rows: impl IntoIterator<Item: IntoIterator<Item: AsRef<str>>>) -> String {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes);
    for row in rows {
        writer.row(row).expect("writing to memory cannot fail");
    }
    drop(writer);
    String::from_utf8(bytes).expect("the cells are text")
}
