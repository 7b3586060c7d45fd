//! One table, for the page, the terminal and a CSV file.

use std::borrow::Cow;

use fundus_stats::{Estimate, Summary};
use serde::{Serialize, Serializer};
use serde_json::json;

const UNDEFINED: &str = "undefined";

/// Text that cannot move a terminal's cursor or change its colours.
pub fn terminal_text(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let show = |letter: char| {
        if letter.is_control() { letter.escape_default().to_string() } else { letter.to_string() }
    };
    text.chars().map(show).collect::<String>().into()
}

/// How a number is shown to a person. A CSV file always has the number itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A fraction, as a percentage with one decimal.
    Percent,
    /// With this many decimals.
    Decimals(usize),
    /// With three decimals, or as `<0.001`.
    PValue,
}

impl Style {
    fn digits(self, value: f64) -> String {
        match self {
            Self::Percent => format!("{:.1}", 100.0 * value),
            Self::Decimals(decimals) => format!("{value:.decimals$}"),
            Self::PValue if value < 0.001 => "<0.001".to_owned(),
            Self::PValue => format!("{value:.3}"),
        }
    }

    /// The number as a person reads it.
    pub fn show(self, value: f64) -> String {
        self.digits(value) + if self == Self::Percent { "%" } else { "" }
    }
}

/// One cell. A number that is `None` is shown as undefined, and left empty in a CSV file.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// Any text.
    Text(String),
    /// A whole number.
    Count(usize),
    /// A figure.
    Number(Option<f64>, Style),
    /// A figure and its 95% interval.
    Interval(Option<Estimate>, Style),
    /// A mean and its standard deviation.
    MeanSd(Option<Summary>, Style),
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<usize> for Cell {
    fn from(count: usize) -> Self {
        Self::Count(count)
    }
}

impl Cell {
    /// A figure.
    pub fn number(value: impl Into<Option<f64>>, style: Style) -> Self {
        Self::Number(value.into().filter(|value| value.is_finite()), style)
    }

    /// A figure and its 95% interval.
    pub fn interval(estimate: Option<Estimate>, style: Style) -> Self {
        Self::Interval(estimate, style)
    }

    /// A mean and its standard deviation.
    pub fn mean_sd(summary: Option<Summary>, style: Style) -> Self {
        Self::MeanSd(summary, style)
    }

    fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::Count(count) => Some(count.to_string()),
            Self::Number(value, style) => value.map(|value| style.show(value)),
            Self::Interval(estimate, style) => estimate.map(|estimate| style.show(estimate.value)),
            Self::MeanSd(summary, style) => summary.map(|summary| style.show(summary.mean)),
        }
    }

    fn detail(&self) -> Option<String> {
        match *self {
            // Draws that all give one value show that there are few cases, not that it is certain.
            Self::Interval(Some(Estimate { low: Some(low), high: Some(high), .. }), style)
                if low < high =>
            {
                let between = if low < 0.0 { " to " } else { "–" };
                Some(format!("({}{between}{})", style.digits(low), style.digits(high)))
            }
            Self::MeanSd(Some(Summary { sd: Some(sd), .. }), style) => {
                Some(format!("(SD {})", style.digits(sd)))
            }
            _ => None,
        }
    }

    /// What follows a column's title in each of the CSV columns that this cell fills.
    fn csv_suffixes(&self) -> &'static [&'static str] {
        match self {
            Self::Interval(..) => &["", " low", " high"],
            Self::MeanSd(..) => &["", " SD"],
            _ => &[""],
        }
    }

    fn csv_fields(&self) -> Vec<String> {
        let numbers = match *self {
            Self::Text(ref text) => return vec![text.clone()],
            Self::Count(count) => return vec![count.to_string()],
            Self::Number(value, _) => vec![value],
            Self::Interval(Some(Estimate { value, low, high }), _) => vec![Some(value), low, high],
            Self::MeanSd(Some(Summary { mean, sd, .. }), _) => vec![Some(mean), sd],
            Self::Interval(None, _) | Self::MeanSd(None, _) => Vec::new(),
        };
        numbers
            .iter()
            .map(|number| number.map(|value| value.to_string()).unwrap_or_default())
            .collect()
    }
}

/// As a person reads it.
impl std::fmt::Display for Cell {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.text().as_deref().unwrap_or(UNDEFINED))?;
        self.detail().map_or(Ok(()), |detail| write!(formatter, " {detail}"))
    }
}

/// For a template: `kind`, `text` and `detail`.
impl Serialize for Cell {
    fn serialize<Output: Serializer>(&self, output: Output) -> Result<Output::Ok, Output::Error> {
        let (kind, text) = match (self, self.text()) {
            (_, None) => (UNDEFINED, UNDEFINED.to_owned()),
            (Self::Text(_), Some(text)) => ("text", text),
            (_, Some(text)) => ("number", text),
        };
        json!({ "kind": kind, "text": text, "detail": self.detail() }).serialize(output)
    }
}

#[derive(Clone, Debug, Serialize)]
struct Column {
    title: String,
    numeric: bool,
    #[serde(skip)]
    csv_suffixes: &'static [&'static str],
}

/// Rows under a caption.
#[derive(Clone, Debug, Serialize)]
pub struct Table {
    name: String,
    caption: String,
    note: Option<String>,
    columns: Vec<Column>,
    rows: Vec<Vec<Cell>>,
}

impl Table {
    /// An empty table. `name` is the stem of its CSV file.
    pub fn new(
        name: &str,
        caption: &str,
        columns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let column = |title: String| Column { title, numeric: false, csv_suffixes: &[""] };
        Self {
            name: super::file_stem(name),
            caption: caption.to_owned(),
            note: None,
            columns: columns.into_iter().map(Into::into).map(column).collect(),
            rows: Vec::new(),
        }
    }

    /// Adds a row. One that is too short ends in empty cells.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let mut row: Vec<Cell> = cells.into_iter().collect();
        debug_assert!(row.len() <= self.columns.len(), "a row of {} is too long", self.name);
        row.resize(self.columns.len(), "".into());
        for (column, cell) in self.columns.iter_mut().zip(&row) {
            column.numeric |= !matches!(cell, Cell::Text(_));
            if cell.csv_suffixes().len() > column.csv_suffixes.len() {
                column.csv_suffixes = cell.csv_suffixes();
            }
        }
        self.rows.push(row);
    }

    /// Adds rows.
    pub fn with_rows(
        mut self,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = Cell>>,
    ) -> Self {
        rows.into_iter().for_each(|row| self.push(row));
        self
    }

    /// Adds a remark in small print under the table.
    pub fn with_note(self, note: &str) -> Self {
        Self { note: Some(note.to_owned()), ..self }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The stem of the table's file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The caption, safe for a terminal.
    pub fn caption(&self) -> Cow<'_, str> {
        terminal_text(&self.caption)
    }

    /// The columns' titles, safe for a terminal.
    pub fn header(&self) -> Vec<String> {
        self.columns.iter().map(|column| terminal_text(&column.title).into_owned()).collect()
    }

    /// For each column, whether it holds numbers, and so is set to the right.
    pub fn numeric_columns(&self) -> impl Iterator<Item = bool> {
        self.columns.iter().map(|column| column.numeric)
    }

    /// The rows as a person reads them, safe for a terminal.
    pub fn text_rows(&self) -> Vec<Vec<String>> {
        let text = |cell: &Cell| terminal_text(&cell.to_string()).into_owned();
        self.rows.iter().map(|row| row.iter().map(text).collect()).collect()
    }

    /// The table with shares as fractions in full, and each interval's ends in columns of their own.
    pub fn to_csv(&self) -> String {
        let header = self.columns.iter().flat_map(|column| {
            let title = &column.title;
            column.csv_suffixes.iter().map(move |suffix| format!("{title}{suffix}"))
        });
        let rows = self.rows.iter().map(|row| {
            let fields = row.iter().zip(&self.columns).flat_map(|(cell, column)| {
                let mut fields = cell.csv_fields();
                fields.resize(column.csv_suffixes.len(), String::new());
                fields
            });
            fields.collect::<Vec<_>>()
        });
        crate::sheet::to_csv(std::iter::once(header.collect()).chain(rows))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_reads_well_and_keeps_its_digits_in_csv() {
        let estimate =
            |value, low, high| Some(Estimate { value, low: Some(low), high: Some(high) });
        for (cell, shown, csv) in [
            (Cell::from(12), "12", "x\n12\n"),
            (Cell::from("=1+1"), "=1+1", "x\n'=1+1\n"),
            (Cell::from("a\u{1b}[2J"), "a\\u{1b}[2J", "x\na\u{1b}[2J\n"),
            (Cell::number(-0.12345, Style::Decimals(2)), "-0.12", "x\n-0.12345\n"),
            (Cell::number(0.0004, Style::PValue), "<0.001", "x\n0.0004\n"),
            (Cell::number(f64::NAN, Style::Percent), "undefined", "x\n\"\"\n"),
            (Cell::interval(None, Style::Percent), "undefined", "x,x low,x high\n,,\n"),
            (
                Cell::interval(estimate(0.5, 0.25, 0.75), Style::Percent),
                "50.0% (25.0–75.0)",
                "x,x low,x high\n0.5,0.25,0.75\n",
            ),
            (
                Cell::mean_sd(Summary::of([1.0, 2.0, 3.0]), Style::Decimals(1)),
                "2.0 (SD 1.0)",
                "x,x SD\n2,1\n",
            ),
        ] {
            let table = Table::new("t", "", ["x"]).with_rows([[cell]]);
            assert_eq!(table.text_rows(), [[shown]]);
            assert_eq!(table.to_csv(), csv);
        }
    }
}
