//! One row's cells, read as text, numbers or flags.

use std::fmt::Display;
use std::str::FromStr;

use super::{Column, Error, Line, Sheet, place};

/// Whether this is what people, R, pandas or Excel write in a cell that has no value.
pub(crate) fn has_no_value(text: &str) -> bool {
    let marks = ["", "-", "?", "na", "n/a", "#n/a", "nan", "null"];
    marks.iter().any(|mark| text.eq_ignore_ascii_case(mark))
}

/// A row of a [`Sheet`]. Where a column is optional, `None` reads as an empty cell.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    sheet: &'a Sheet,
    line: &'a Line,
}

impl<'a> Row<'a> {
    pub(super) fn new(sheet: &'a Sheet, line: &'a Line) -> Self {
        Self { sheet, line }
    }

    /// The row's number, as a spreadsheet or an editor shows it.
    pub fn number(&self) -> usize {
        self.line.number
    }

    /// The cell, trimmed.
    pub fn text(&self, column: impl Into<Option<Column>>) -> &'a str {
        column.into().and_then(|Column(at)| self.line.cells.get(at)).map_or("", String::as_str)
    }

    /// The cell, unless it is empty or says that it is, as `NA` does.
    pub fn given(&self, column: impl Into<Option<Column>>) -> Option<&'a str> {
        Some(self.text(column)).filter(|text| !has_no_value(text))
    }

    /// The cell as any type that can be parsed.
    pub fn parse<T: FromStr<Err: Display>>(
        &self,
        column: impl Into<Option<Column>>,
    ) -> Result<Option<T>, Error> {
        self.read(column.into(), |text| text.parse().map_err(|cause: T::Err| cause.to_string()))
    }

    /// The cell as a finite number, with a decimal point or comma, or as a percentage.
    pub fn decimal(&self, column: impl Into<Option<Column>>) -> Result<Option<f64>, Error> {
        self.read(column.into(), |text| {
            let (digits, scale) = text.strip_suffix('%').map_or((text, 1.0), |it| (it, 100.0));
            let digits = digits.trim().replace('\u{2212}', "-");
            if let Some((whole, fraction)) = digits.trim_start_matches(['-', '+']).split_once(',')
                && fraction.len() == 3
                && (1..=3).contains(&whole.len())
                && !whole.starts_with('0')
            {
                return Err("a decimal comma or a thousands mark? Use a point, or no mark".into());
            }
            match digits.replace(',', ".").parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(number / scale),
                _ => Err("not a number".into()),
            }
        })
    }

    /// The cell as true or false, yes or no, or 1 or 0.
    pub fn flag(&self, column: impl Into<Option<Column>>) -> Result<Option<bool>, Error> {
        self.read(column.into(), |text| match text.to_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "1" | "1.0" => Ok(true),
            "false" | "f" | "no" | "n" | "0" | "0.0" => Ok(false),
            _ => Err("neither true nor false".into()),
        })
    }

    /// An error that names the file, this row and the column.
    pub fn error(&self, column: impl Into<Option<Column>>, problem: impl Display) -> Error {
        let mut place = place(&self.sheet.path, self.line.number);
        if let Some(name) = column.into().and_then(|Column(at)| self.sheet.header.cells.get(at)) {
            place += &format!(", column `{}`", name.escape_debug());
        }
        Error::Row { place, problem: problem.to_string() }
    }

    fn read<T>(
        &self,
        column: Option<Column>,
        convert: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Error> {
        let Some(text) = self.given(column) else { return Ok(None) };
        convert(text).map(Some).map_err(|problem| {
            let value = format!("{text:?}");
            let is_quoted = problem.contains(&value);
            self.error(column, if is_quoted { problem } else { format!("{value}: {problem}") })
        })
    }
}
