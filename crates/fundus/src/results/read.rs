//! Reads results back, ours or another tool's.

use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use serde_json::{Map, Value};

use super::row::PROBABILITY_PREFIX;
use super::words::NORMAL;
use super::write::{MISSING_EYE, cell};
use super::{Error, Format, Row, Status};
use crate::FileError;
use crate::classes::Label;
use crate::sheet::{self, Sheet};

const PATH_NAMES: &str = "path|file|filename|image";
const TEXT_COLUMNS: &str =
    "frame,patient,eye,status,reason,prediction,findings,dr_grade,urgency,model,possible";
const FLAG_COLUMNS: [&str; 3] = ["confident", "refer", "majority"];
const BY_PATIENT: &str = "it has a row a patient, and results are scored by photograph; predict again without --by-patient";

/// Reads a sheet, JSON Lines or a JSON array of results. Paths are left as they are written.
///
/// A row needs its `path`. One without a `prediction`, `findings` or a `p_<class>` has the status
/// `error`. Class names are read as labels are, so `DR` is `dr`. Results by patient are refused.
pub fn read(path: &Path) -> Result<Vec<Row>, Error> {
    let mut rows = match Format::of_path(path) {
        Some(Format::Json | Format::Jsonl) => read_json(path)?,
        _ => read_sheet(path)?,
    };
    // In a sheet, "no findings" and "findings do not apply" are both an empty cell.
    let is_vote = |row: &Row| {
        row.probability(NORMAL).is_some()
            || row.majority.is_some()
            || row.prediction.as_deref().is_some_and(|prediction| prediction != NORMAL)
    };
    if rows.iter().all(|row| row.findings.iter().all(Vec::is_empty)) && rows.iter().any(is_vote) {
        rows.iter_mut().for_each(|row| row.findings = None);
    }
    // Where other rows have a prediction or probabilities, a blank one is a failure of the tool's,
    // and must not pass for an eye without findings.
    let is_scored = |row: &Row| row.prediction.is_some() || !row.probabilities.is_empty();
    let any_scored = rows.iter().any(is_scored);
    let is_blank = |row: &Row| {
        let has_findings = row.findings.as_ref().is_some_and(|it| !any_scored || !it.is_empty());
        row.status == Status::Ok && !is_scored(row) && !has_findings
    };
    if rows.iter().all(is_blank) {
        let problem = "it holds no results: they need `prediction`, `findings` or `p_<class>`";
        return Err(Error::Content { path: path.to_owned(), problem: problem.to_owned() });
    }
    for row in rows.iter_mut().filter(|row| is_blank(row)) {
        (row.status, row.findings) = (Status::Error, None);
        row.reason.get_or_insert_with(|| "the row has no result".to_owned());
    }
    Ok(rows)
}

fn read_json(path: &Path) -> Result<Vec<Row>, Error> {
    let text = std::fs::read_to_string(path).map_err(FileError::on("read", path))?;
    let fault = |problem: String| Error::Content { path: path.to_owned(), problem };
    let mut rows = Vec::new();
    for value in serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter()
    {
        let records = match value.map_err(|error| fault(format!("it is not JSON: {error}")))? {
            Value::Array(records) => records,
            record => vec![record],
        };
        for record in records {
            if record.get(MISSING_EYE).is_some() {
                return Err(fault(BY_PATIENT.to_owned()));
            }
            let row = Row::from_json(&record);
            rows.push(row.map_err(|why| fault(format!("result {}: {why}", rows.len() + 1)))?);
        }
    }
    Ok(rows)
}

fn read_sheet(path: &Path) -> Result<Vec<Row>, Error> {
    let sheet = Sheet::open(path, &[PATH_NAMES])?;
    if sheet.column(MISSING_EYE)?.is_some() {
        return Err(Error::Content { path: path.to_owned(), problem: BY_PATIENT.to_owned() });
    }
    let find = |name: &'static str| Ok((name, sheet.column(name)?));
    let mut texts = TEXT_COLUMNS.split(',').map(find).collect::<Result<Vec<_>, sheet::Error>>()?;
    texts.push(("path", Some(sheet.require(PATH_NAMES)?)));
    let flags = FLAG_COLUMNS.into_iter().map(find).collect::<Result<Vec<_>, sheet::Error>>()?;
    let mut numbers = vec![("confidence".to_owned(), sheet.column("confidence")?)];
    for (_, name) in sheet.columns() {
        if let Some(("p" | "P", class)) = name.split_once(['_', ' ', '-']) {
            numbers.push((format!("{PROBABILITY_PREFIX}{class}"), sheet.column(name)?));
        }
    }
    let read_row = |line: sheet::Row| {
        let mut record = Map::new();
        for &(name, column) in texts.iter().filter(|(_, column)| column.is_some()) {
            record.insert(name.to_owned(), line.text(column).into());
        }
        for &(name, column) in &flags {
            record.insert(name.to_owned(), line.flag(column)?.into());
        }
        for (name, column) in &numbers {
            record.insert(name.clone(), line.decimal(*column)?.into());
        }
        Row::from_json(&record.into()).map_err(|problem| line.error(None, problem))
    };
    Ok(sheet.rows().map(read_row).collect::<Result<_, _>>()?)
}

/// One result's fields, each of which may be text where it could have been a number or a list.
struct Fields<'a>(&'a Map<String, Value>);

impl Fields<'_> {
    fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).map(cell).filter(|text| !text.is_empty())
    }

    fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, String> {
        self.text(name).map(|text| parse(name, &text)).transpose()
    }

    fn probability(&self, name: &str) -> Result<Option<f64>, String> {
        match self.parse::<f64>(name)? {
            Some(value) if !(0.0..=1.0).contains(&value) => {
                Err(format!("`{name}` is {value}, but a probability is from 0 to 1"))
            }
            value => Ok(value),
        }
    }

    fn classes(&self, name: &str) -> Result<Option<Vec<String>>, String> {
        let list = self.0.get(name).filter(|value| !value.is_null()).map(cell);
        let classes = |list: String| {
            let items = list.split(';').filter(|item| !item.trim().is_empty());
            items.map(|item| parse::<Label>(name, item).map(String::from)).collect()
        };
        list.map(classes).transpose()
    }
}

fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T, String> {
    text.trim().parse().map_err(|error| format!("`{name}` cannot be {text:?}: {error}"))
}

impl Row {
    /// The inverse of serialising, or what is wrong with the record.
    pub(crate) fn from_json(record: &Value) -> Result<Self, String> {
        let fields = Fields(record.as_object().ok_or("it is not an object")?);
        let mut probabilities = Vec::new();
        for name in fields.0.keys() {
            if let Some(class) = name.strip_prefix(PROBABILITY_PREFIX)
                && let Some(probability) = fields.probability(name)?
            {
                probabilities.push((parse::<Label>(name, class)?.into(), probability));
            }
        }
        let status = fields.parse("status")?.unwrap_or_default();
        let mut findings = fields.classes("findings")?.filter(|_| status == Status::Ok);
        findings.iter_mut().for_each(|list| list.retain(|class| class != NORMAL));
        let path = PATH_NAMES.split('|').find_map(|name| fields.text(name));
        Ok(Self {
            path: path.ok_or("it has no `path`")?,
            frame: fields.parse("frame")?,
            patient: fields.text("patient"),
            eye: fields.parse("eye")?,
            status,
            reason: fields.text("reason"),
            prediction: fields.parse::<Label>("prediction")?.map(String::from),
            confidence: fields.probability("confidence")?,
            confident: fields.parse("confident")?,
            findings,
            dr_grade: fields.text("dr_grade"),
            refer: fields.parse("refer")?,
            urgency: fields.parse("urgency")?,
            model: fields.text("model"),
            probabilities,
            possible: fields.classes("possible")?.filter(|classes| !classes.is_empty()),
            majority: fields.parse("majority")?,
        })
    }
}
