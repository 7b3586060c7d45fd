//! Readers' answers, from whichever kind of sheet holds them.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::{Error, forms};
use crate::classes::Class;
use crate::dataset::Record;
use crate::evaluate::{Matcher, Vocabulary};
use crate::results::words::NORMAL;
use crate::sheet::{self, Book, Column, Row, Sheet};

const PATH: &str = "path|file|filename|image|photograph";
const ANSWER: &str = "answer";
const READER: &str = "reader|grader|rater";
const DRISHTI_FILE: &str = "Drishti-GS File";
const DRISHTI_GRADERS: [&str; 5] =
    ["Marking 1", "Marking 2", "Marking 3", "Marking 4", "Additional Expert"];
/// What a reader writes instead of a class.
const SKIPS: [&str; 5] = ["skip", "skipped", "no answer", "ungradable", "cannot grade"];

/// One reader's answer about one photograph.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Mark {
    /// A position in [`Answers::classes`].
    pub class: usize,
    pub confident: Option<bool>,
}

/// What the readers said.
pub(super) struct Answers<'a> {
    /// Each reader's name and marks, by record. `None` is a photograph shown and skipped.
    pub readers: Vec<(String, BTreeMap<usize, Option<Mark>>)>,
    /// The answers that occur.
    pub classes: Vec<Class>,
    pub warnings: Vec<String>,
    pub matcher: &'a Matcher<'a>,
    vocabulary: &'a Vocabulary,
    spellings: HashMap<String, usize>,
    positions: HashMap<String, usize>,
}

/// `confident`, `not confident`, or whatever a sheet takes for yes and no.
pub(super) fn confidence(row: Row, column: Option<Column>) -> Result<Option<bool>, sheet::Error> {
    match sheet::key(row.text(column)).as_str() {
        "confident" | "sure" => Ok(Some(true)),
        "not confident" | "unconfident" | "not sure" | "unsure" => Ok(Some(false)),
        _ => row.flag(column),
    }
}

impl<'a> Answers<'a> {
    pub fn read(
        paths: &[PathBuf],
        records: &[Record],
        matcher: &'a Matcher<'a>,
        vocabulary: &'a Vocabulary,
    ) -> Result<Self, Error> {
        let (readers, classes, warnings, spellings, positions) = Default::default();
        let mut answers =
            Self { readers, classes, warnings, matcher, vocabulary, spellings, positions };
        for path in paths {
            let book = Book::read(path)?;
            if let Some(sheet) = book.find(&[PATH, ANSWER])? {
                answers.read_rows(&sheet)?;
            } else if let Some(sheet) = book.find(&[DRISHTI_FILE, DRISHTI_GRADERS[0]])? {
                answers.read_drishti(&sheet)?;
            } else if let Some(sheet) = book.find(&[forms::TIMESTAMP])? {
                forms::read(&sheet, records, &mut answers)?;
            } else {
                let problem = "it holds no readers' answers: they need the columns `reader`, \
                               `path` and `answer`, or to be a Google Forms export with its `Timestamp`";
                return Err(Error::in_file(path, problem));
            }
        }
        Ok(answers)
    }

    /// The design's sheet: a row an answer. Without `reader`, the file is one reader's.
    fn read_rows(&mut self, sheet: &Sheet) -> Result<(), Error> {
        let (answer, confident) = (sheet.require(ANSWER)?, sheet.column("confident|confidence")?);
        let reader = sheet.column(READER)?;
        let file = sheet.path().with_extension("").to_string_lossy().into_owned();
        for (row, record) in self.locate(sheet, sheet.require(PATH)?)? {
            let name = if reader.is_some() { row.text(reader) } else { &file };
            if name.is_empty() {
                return Err(row.error(reader, "empty; name the reader").into());
            }
            let mark = self.mark(row, answer, confident)?;
            self.add(name, record, mark).map_err(|problem| row.error(answer, problem))?;
        }
        Ok(())
    }

    /// A row a photograph and a column a grader: 1 is glaucoma, -1 is not, and 0 is no answer.
    fn read_drishti(&mut self, sheet: &Sheet) -> Result<(), Error> {
        let rows = self.locate(sheet, sheet.require(DRISHTI_FILE)?)?;
        for grader in DRISHTI_GRADERS {
            let column = sheet.require(grader)?;
            for &(row, record) in &rows {
                let answer = match row.decimal(column)? {
                    Some(1.0) => Some("glaucoma"),
                    Some(-1.0) => Some(NORMAL),
                    Some(0.0) | None => None,
                    Some(_) => return Err(row.error(column, "a mark is 1, -1 or 0").into()),
                };
                let class = answer.map(|answer| self.class(answer)).transpose();
                let mark = class.map(|class| Some(Mark { class: class?, confident: None }));
                mark.and_then(|mark| self.add(grader, record, mark))
                    .map_err(|it| row.error(column, it))?;
            }
        }
        Ok(())
    }

    /// The rows that name a photograph of the data, each with its record. The rest are counted.
    fn locate<'b>(
        &mut self,
        sheet: &'b Sheet,
        path: Column,
    ) -> Result<Vec<(Row<'b>, usize)>, Error> {
        let (mut located, mut strays) = (Vec::new(), Vec::new());
        let mut known = HashMap::new();
        for row in sheet.rows() {
            let written = row.text(path);
            if !known.contains_key(written) {
                let found =
                    self.matcher.find(written, sheet.path()).map_err(|it| row.error(path, it))?;
                known.insert(written, found);
            }
            match known[written] {
                Some(found) => located.push((row, found.record)),
                None => strays.push(written),
            }
        }
        if located.is_empty() {
            return Err(Error::in_file(
                sheet.path(),
                "none of its answers is for a photograph of the data",
            ));
        }
        self.pass_over(sheet.path(), "answers for no photograph of the data", &strays);
        Ok(located)
    }

    pub fn pass_over(&mut self, path: &Path, what: &str, names: &[&str]) {
        let file = path.file_name().unwrap_or_default();
        self.warnings.extend(names.first().map(|first| {
            format!("Passed over in {file:?}, as {what}: {}, such as {first:?}.", names.len())
        }));
    }

    /// The mark in a row's two cells, unless the reader skipped it.
    pub fn mark(
        &mut self,
        row: Row,
        answer: Column,
        confident: Option<Column>,
    ) -> Result<Option<Mark>, sheet::Error> {
        let Some(text) =
            row.given(answer).filter(|text| !SKIPS.contains(&sheet::key(text).as_str()))
        else {
            return Ok(None);
        };
        let class = self.class(text).map_err(|problem| row.error(answer, problem))?;
        Ok(Some(Mark { class, confident: confidence(row, confident)? }))
    }

    pub fn is_class(&self, text: &str) -> bool {
        self.vocabulary.class(text).is_ok()
    }

    fn class(&mut self, text: &str) -> Result<usize, String> {
        if let Some(&position) = self.spellings.get(text) {
            return Ok(position);
        }
        let class = self.vocabulary.class(text)?;
        let position = self.classes.iter().position(|it| *it == class).unwrap_or_else(|| {
            self.classes.push(class);
            self.classes.len() - 1
        });
        self.spellings.insert(text.to_owned(), position);
        Ok(position)
    }

    /// Names that differ only in case are one reader's.
    pub fn add(&mut self, reader: &str, record: usize, mark: Option<Mark>) -> Result<(), String> {
        let position = *self.positions.entry(reader.to_lowercase()).or_insert_with(|| {
            self.readers.push((reader.to_owned(), BTreeMap::new()));
            self.readers.len() - 1
        });
        let earlier = self.readers[position].1.entry(record).or_default();
        if earlier.is_some() && mark.is_some() && *earlier != mark {
            return Err(format!(
                "{reader:?} has already given another answer for this photograph; keep one"
            ));
        }
        *earlier = earlier.or(mark);
        Ok(())
    }
}
