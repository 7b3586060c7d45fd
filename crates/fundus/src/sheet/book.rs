//! A file's cells, before it is known which row is the header.

use std::path::{Path, PathBuf};

use calamine::{Data, Dimensions, Range, Reader, SheetVisible, Sheets};

use super::writer::unguard;
use super::{Error, Line, MAX_BYTES, Sheet, has_ending, no_column};
use crate::FileError;

/// How many rows that hold something are searched for the header.
const HEADER_DEPTH: usize = 50;
const SEPARATORS: [u8; 3] = *b",;\t";
/// Put after a text as a last row. The parser lets a quote that is never closed swallow the rest
/// of the file, and this row with it.
const END: &str = "\u{4}";

pub(super) fn is_workbook(path: &Path) -> bool {
    has_ending(path, &["xlsx", "xlsm", "xlsb", "xls", "ods"])
}

/// A sheet's file, in which a header can be looked for.
pub(crate) struct Book {
    path: PathBuf,
    content: Content,
}

enum Content {
    Text(String),
    Worksheets(Vec<(String, Vec<Line>)>),
}

impl Book {
    pub fn read(path: &Path) -> Result<Self, Error> {
        if path.metadata().map_err(FileError::on("read", path))?.len() > MAX_BYTES {
            let problem = format!("a sheet may be {} MB at most; divide it", MAX_BYTES >> 20);
            return Err(Error::in_sheet(path, problem));
        }
        let bytes = std::fs::read(path).map_err(FileError::on("read", path))?;
        let content = if is_workbook(path) {
            Content::Worksheets(worksheets(&bytes).map_err(|cause| {
                let problem =
                    format!("not a workbook that can be read ({cause}); save it again as .xlsx");
                Error::in_sheet(path, problem)
            })?)
        } else {
            let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
            if damaged {
                let row = text.split('\u{fffd}').next().unwrap_or("").split('\n').count();
                let problem = "the text is not UTF-8; save the sheet as \"CSV UTF-8\" or .xlsx";
                return Err(Error::in_row(path, row, problem));
            }
            Content::Text(format!("{text}\n{END}"))
        };
        Ok(Self { path: path.to_owned(), content })
    }

    /// The table whose header has every `required` column.
    pub fn find(&self, required: &[&str]) -> Result<Option<Sheet>, Error> {
        let is_header = |line: &Line| required.iter().all(|names| line.has(names));
        let mut lines = match &self.content {
            Content::Text(text) => {
                // The separator is the one that divides the header into most columns.
                let header = |separator| {
                    let header = parse(text, separator).take(HEADER_DEPTH).find(is_header)?;
                    Some((header.cells.len(), separator))
                };
                let widest = SEPARATORS.into_iter().rev().filter_map(header).max_by_key(|it| it.0);
                let Some((width, separator)) = widest else { return Ok(None) };
                let mut lines = self.whole(text, separator)?;
                lines.drain(..lines.iter().position(is_header).unwrap_or(lines.len()));
                self.refuse_overflow(&lines, width)?;
                lines.into_iter()
            }
            Content::Worksheets(worksheets) => {
                let mut found = worksheets.iter().filter_map(|(name, lines)| {
                    Some((name, &lines[lines.iter().take(HEADER_DEPTH).position(is_header)?..]))
                });
                let Some((name, lines)) = found.next() else { return Ok(None) };
                if let Some((other, _)) = found.next() {
                    let problem = format!(
                        "worksheets {name:?} and {other:?} both have the columns; keep one, or \
                         save each as a file"
                    );
                    return Err(Error::in_sheet(&self.path, problem));
                }
                Vec::from(lines).into_iter()
            }
        };
        Ok(lines.next().map(|header| {
            // Sheets that were joined end to end repeat their header.
            let lines = lines.filter(|line| line.cells != header.cells).collect();
            Sheet { path: self.path.clone(), header, lines }
        }))
    }

    /// A text that has no header, under the names in `columns`.
    pub fn headless(&self, columns: &[String], separator: u8) -> Result<Option<Sheet>, Error> {
        let Content::Text(text) = &self.content else { return Ok(None) };
        let mut lines = self.whole(text, separator)?;
        // Such files are aligned by eye, with as many separators as it takes.
        lines.iter_mut().for_each(|line| line.cells.retain(|cell| !cell.is_empty()));
        let header = Line { number: 0, cells: columns.to_vec() };
        Ok(Some(Sheet { path: self.path.clone(), header, lines }))
    }

    /// Why [`Book::find`] found nothing, in terms of the row that comes nearest to a header.
    pub fn missing_header(&self, required: &[&str]) -> Error {
        let candidates: Vec<Line> = match &self.content {
            Content::Text(text) => {
                SEPARATORS.iter().flat_map(|&it| parse(text, it).take(HEADER_DEPTH)).collect()
            }
            Content::Worksheets(all) => {
                all.iter().flat_map(|(_, lines)| lines.iter().take(HEADER_DEPTH).cloned()).collect()
            }
        };
        let nearest =
            candidates.iter().rev().filter(|line| line.cells != [END]).max_by_key(|line| {
                let filled = line.cells.iter().filter(|cell| !cell.is_empty()).count();
                (required.iter().filter(|names| line.has(names)).count(), filled)
            });
        let missing = nearest.and_then(|line| {
            Some(no_column(&self.path, line, required.iter().find(|names| !line.has(names))?))
        });
        missing.unwrap_or_else(|| Error::in_sheet(&self.path, "the sheet is empty"))
    }

    fn whole(&self, text: &str, separator: u8) -> Result<Vec<Line>, Error> {
        let mut lines: Vec<Line> = parse(text, separator).collect();
        match lines.pop() {
            Some(last) if last.cells != [END] => Err(Error::in_row(
                &self.path,
                last.number,
                "a quotation mark is never closed; close or remove it",
            )),
            _ => Ok(lines),
        }
    }

    /// A separator inside an unquoted cell shifts every later cell into the wrong column.
    fn refuse_overflow(&self, lines: &[Line], width: usize) -> Result<(), Error> {
        match lines.iter().find(|line| line.cells.iter().skip(width).any(|cell| !cell.is_empty())) {
            Some(line) => Err(Error::in_row(
                &self.path,
                line.number,
                format!(
                    "{} cells under a header of {width}; put quotation marks round a cell that \
                     holds the separator",
                    line.cells.len()
                ),
            )),
            None => Ok(()),
        }
    }
}

impl Line {
    fn new(number: usize, cells: Vec<String>) -> Option<Self> {
        cells.iter().any(|cell| !cell.is_empty()).then_some(Self { number, cells })
    }
}

fn parse(text: &str, separator: u8) -> impl Iterator<Item = Line> {
    let bytes = text.as_bytes();
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(separator);
    let (mut counted, mut number) = (0, 1);
    // Valid text in memory, with rows of any length, cannot fail to parse.
    reader.from_reader(bytes).into_records().map_while(Result::ok).filter_map(move |record| {
        // The parser places a record before the empty lines that precede it.
        let start = record.position()?.byte() as usize;
        while counted < start || matches!(bytes.get(counted), Some(b'\r' | b'\n')) {
            number +=
                usize::from(matches!(bytes[counted..], [b'\n', ..] | [b'\r', ..=9 | 11.., ..]));
            counted += 1;
        }
        Line::new(number, record.iter().map(text_cell).collect())
    })
}

fn text_cell(raw: &str) -> String {
    if let Some(exact) = unguard(raw) {
        return exact.to_owned();
    }
    let text = trim(raw);
    // After a space the parser takes quotation marks as part of the cell.
    let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|_| raw.starts_with(' ')).map_or(text, trim).to_owned()
}

/// Drops spaces, and the invisible marks that come with pasted text.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|it: char| it.is_whitespace() || matches!(it, '\u{200b}' | '\u{feff}'))
}

fn worksheets(bytes: &[u8]) -> Result<Vec<(String, Vec<Line>)>, calamine::Error> {
    let read = || {
        let mut workbook = calamine::open_workbook_auto_from_rs(std::io::Cursor::new(bytes))?;
        let mut worksheets = Vec::new();
        for about in workbook.sheets_metadata().to_vec() {
            if about.visible != SheetVisible::Visible || about.typ != calamine::SheetType::WorkSheet
            {
                continue;
            }
            let mut range = workbook.worksheet_range(&about.name)?;
            let merged = match &mut workbook {
                Sheets::Xlsx(workbook) => workbook.merge_cells_by_sheet_name(&about.name)?,
                Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(&about.name)?,
                _ => Vec::new(),
            };
            merged.iter().for_each(|cells| fill_down(&mut range, cells));
            let first = range.start().map_or(0, |(row, _)| row as usize) + 1;
            let lines = range.rows().enumerate().filter_map(|(offset, cells)| {
                let width = cells.iter().rposition(|cell| *cell != Data::Empty)? + 1;
                Line::new(first + offset, cells[..width].iter().map(workbook_cell).collect())
            });
            worksheets.push((about.name, lines.collect()));
        }
        Ok(worksheets)
    };
    // The parser of the old binary format indexes past the end of some damaged files.
    std::panic::catch_unwind(read).unwrap_or(Err(calamine::Error::Msg("it is damaged")))
}

/// A patient's ID is often merged over the rows of both eyes, and only the first holds it.
fn fill_down(range: &mut Range<Data>, merged: &Dimensions) {
    let (top, column) = merged.start;
    if let (Some(value), Some((last, _))) = (range.get_value(merged.start).cloned(), range.end()) {
        for row in (top..=merged.end.0.min(last)).skip(1) {
            range.set_value((row, column), value.clone());
        }
    }
}

fn workbook_cell(cell: &Data) -> String {
    match cell {
        Data::DateTime(date) if date.is_datetime() => {
            let (year, month, day, ..) = date.to_ymd_hms_milli();
            format!("{year:04}-{month:02}-{day:02}")
        }
        // A CSV of ours that was saved again as a workbook still has its guards.
        other => text_cell(&other.to_string()),
    }
}
