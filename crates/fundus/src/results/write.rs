//! Writes results one at a time, in any format.

use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use serde::Serialize;
use serde_json::{Map, Value};

use super::row::PROBABILITY_PREFIX;
use super::table::Table;
use super::{Patient, Row, words};
use crate::classes::Task;
use crate::sheet;

const FIXED_COLUMNS: &str = "path,frame,patient,eye,status,reason,prediction,confidence,confident,\
                             findings,dr_grade,refer,urgency,model";
const VOTE_COLUMNS: [&str; 2] = ["possible", "majority"];
pub(super) const MISSING_EYE: &str = "missing_eye";
const PATIENT_COLUMNS: [&str; 4] = ["photographs", "left", "right", MISSING_EYE];

/// A way to write results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Words in columns, for a person.
    Table,
    /// A sheet.
    Csv,
    /// A JSON object a line.
    Jsonl,
    /// One JSON array.
    Json,
}

impl Format {
    /// The format that a file's ending names.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "txt" => Some(Self::Table),
            "ndjson" => Some(Self::Jsonl),
            ending => ending.parse().ok(),
        }
    }
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "table" => Ok(Self::Table),
            "csv" => Ok(Self::Csv),
            "jsonl" => Ok(Self::Jsonl),
            "json" => Ok(Self::Json),
            _ => Err("the formats are table, csv, jsonl and json"),
        }
    }
}

/// What decides the columns of a model's results.
#[derive(Clone, Debug, PartialEq)]
pub struct Columns {
    /// The classes' names, in the model's order.
    pub classes: Vec<String>,
    /// An exclusive task has two more columns, about its vote.
    pub task: Task,
}

impl Columns {
    fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = FIXED_COLUMNS.split(',').map(String::from).collect();
        names.extend(self.classes.iter().map(|class| format!("{PROBABILITY_PREFIX}{class}")));
        if self.task == Task::Exclusive {
            names.extend(VOTE_COLUMNS.map(String::from));
        }
        names
    }
}

/// Writes results as they come. Call [`finish`](Self::finish) after the last.
pub struct Writer<W: Write> {
    out: W,
    format: Format,
    columns: Columns,
    names: Vec<String>,
    table: Table,
    written: usize,
}

impl<W: Write> Writer<W> {
    /// Starts a file with a row a photograph.
    pub fn new(out: W, format: Format, columns: &Columns) -> io::Result<Self> {
        Self::start(out, format, columns, "photograph", &[])
    }

    /// Starts a file with a row a patient.
    pub fn for_patients(out: W, format: Format, columns: &Columns) -> io::Result<Self> {
        Self::start(out, format, columns, "patient", &PATIENT_COLUMNS)
    }

    fn start(
        mut out: W,
        format: Format,
        columns: &Columns,
        subject: &'static str,
        extra_columns: &[&str],
    ) -> io::Result<Self> {
        let mut names = columns.names();
        names.extend(extra_columns.iter().map(|&name| name.to_owned()));
        match format {
            Format::Csv => out.write_all(sheet::to_csv([&names]).as_bytes())?,
            Format::Json => out.write_all(b"[")?,
            Format::Table | Format::Jsonl => {}
        }
        let (columns, table) = (columns.clone(), Table::new(subject));
        Ok(Self { out, format, columns, names, table, written: 0 })
    }

    /// Makes room in a table for names of this many characters.
    pub fn with_name_width(mut self, width: usize) -> Self {
        self.table.widen(width);
        self
    }

    /// Lets a table say which classes refer.
    pub fn with_referrals(mut self, refer_on: &[String]) -> Self {
        self.table.refer_on = refer_on.to_vec();
        self
    }

    /// Writes a photograph's result.
    pub fn write(&mut self, row: &Row) -> io::Result<()> {
        self.line(&words::name(row), row, row)
    }

    /// Writes a patient's result.
    pub fn write_patient(&mut self, patient: &Patient) -> io::Result<()> {
        self.line(patient.name(), &patient.row, patient)
    }

    fn line(&mut self, name: &str, row: &Row, fields: &impl Serialize) -> io::Result<()> {
        self.written += 1;
        // Every row has every column, so that a script can rely on the names.
        let record = || -> io::Result<Map<String, Value>> {
            let mut given = serde_json::to_value(fields)?;
            Ok(self.names.iter().map(|name| (name.clone(), given[name].take())).collect())
        };
        let text = match self.format {
            Format::Table => return self.table.line(&mut self.out, name, row),
            Format::Csv => sheet::to_csv([record()?.values().map(cell)]),
            Format::Jsonl => format!("{}\n", Value::Object(record()?)),
            Format::Json => {
                let separator = if self.written == 1 { "" } else { "," };
                format!("{separator}\n{}", Value::Object(record()?))
            }
        };
        self.out.write_all(text.as_bytes())
    }

    /// Ends the file, and gives back what it was written to.
    pub fn finish(mut self) -> io::Result<W> {
        match self.format {
            Format::Table => self.table.footer(&mut self.out, &self.columns)?,
            Format::Json => self.out.write_all(b"\n]\n")?,
            Format::Csv | Format::Jsonl => {}
        }
        self.out.flush()?;
        Ok(self.out)
    }
}

/// A JSON value as a sheet holds it.
pub(super) fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(";"),
        // Without an exponent, which JSON would use for a small probability.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or(f64::NAN).to_string(),
        other => other.to_string(),
    }
}

/// A whole file of results.
pub fn to_bytes(rows: &[Row], format: Format, columns: &Columns) -> Vec<u8> {
    let write = || {
        let widest = rows.iter().map(|row| words::name(row).chars().count()).max();
        let mut writer =
            Writer::new(Vec::new(), format, columns)?.with_name_width(widest.unwrap_or(0));
        rows.iter().try_for_each(|row| writer.write(row))?;
        writer.finish()
    };
    write().expect("writing to memory cannot fail")
}
