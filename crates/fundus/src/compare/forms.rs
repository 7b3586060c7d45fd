//! A Google Forms export: a row a reader, and a column a question.

use std::collections::{HashMap, HashSet};

use super::Error;
use super::readers::Answers;
use crate::dataset::{Record, without_ending};
use crate::sheet::{self, Column, Sheet};

/// The first column, in the languages of Forms that are recognised.
pub(super) const TIMESTAMP: &str = "timestamp|horodateur|zeitstempel|marca temporal|carimbo de data/hora|informazioni cronologiche";
const NAME: &str = "reader|name|your name|full name|email address|username";
/// The column of the data that gives a photograph's question, where titles do not name files.
const QUESTION: &str = "question";
/// The columns that a quiz adds to each question.
const QUIZ_ENDINGS: [&str; 2] = ["[Score]", "[Feedback]"];

struct Question {
    record: usize,
    answer: Column,
    confident: Option<Column>,
}

pub(super) fn read(sheet: &Sheet, records: &[Record], answers: &mut Answers) -> Result<(), Error> {
    if sheet.rows().next().is_none() {
        return Err(Error::in_file(sheet.path(), "it has a header but no responses"));
    }
    let name = sheet.column(NAME)?;
    let questions = questions(sheet, records, answers, [sheet.column(TIMESTAMP)?, name])?;
    for row in sheet.rows() {
        let unnamed = || sheet::place(sheet.path(), row.number());
        let reader = row.given(name).map_or_else(unnamed, String::from);
        for &Question { record, answer, confident } in &questions {
            let mark = answers.mark(row, answer, confident)?;
            answers.add(&reader, record, mark).map_err(|problem| row.error(answer, problem))?;
        }
    }
    Ok(())
}

fn questions(
    sheet: &Sheet,
    records: &[Record],
    answers: &mut Answers,
    used: [Option<Column>; 2],
) -> Result<Vec<Question>, Error> {
    let titled = |(position, record): (usize, &Record)| {
        Some((sheet::key(&record.column(QUESTION)?), position))
    };
    let titles: HashMap<String, usize> = records.iter().enumerate().filter_map(titled).collect();
    let (mut questions, mut others) = (Vec::<Question>::new(), Vec::new());
    let (mut asked, mut confidences) = (HashSet::new(), HashMap::new());
    for (column, title) in sheet.columns().filter(|(column, _)| !used.contains(&Some(*column))) {
        if QUIZ_ENDINGS.iter().any(|ending| title.ends_with(ending)) {
            continue;
        }
        let fault =
            |problem: &str| Error::in_file(sheet.path(), format!("column {title:?}: {problem}"));
        let cells = || sheet.rows().filter_map(|row| row.given(column));
        let holds_classes = cells().any(|cell| answers.is_class(cell));
        let is_confidence =
            !holds_classes && std::iter::once(title).chain(cells()).any(speaks_of_confidence);
        let record = match titles.get(&sheet::key(title)) {
            Some(&record) => Some(record),
            None => named_in(title, sheet, answers).map_err(|problem| fault(&problem))?,
        };
        match record {
            // It is about the photograph that it names, or else about the question before it.
            _ if is_confidence => {
                let about = record.or(questions.last().map(|question| question.record));
                if about.is_none_or(|record| confidences.insert(record, column).is_some()) {
                    return Err(fault(
                        "it asks about confidence, but follows no question that lacks one; put \
                         the photograph's name in its title, or remove the column",
                    ));
                }
            }
            Some(record) if asked.insert(record) => {
                questions.push(Question { record, answer: column, confident: None })
            }
            Some(_) if holds_classes => {
                return Err(fault("an earlier question is about the same photograph"));
            }
            None if holds_classes => {
                return Err(fault(
                    "it names no photograph of the data; put the file's name in the title, or the \
                     title in a column `question` of the data's sheet",
                ));
            }
            _ => others.push(title),
        }
    }
    if questions.is_empty() {
        return Err(Error::in_file(
            sheet.path(),
            "no column's title names a photograph of the data",
        ));
    }
    questions.iter_mut().for_each(|it| it.confident = confidences.remove(&it.record));
    answers.pass_over(sheet.path(), "columns that are not diagnoses", &others);
    Ok(questions)
}

fn speaks_of_confidence(text: &str) -> bool {
    let text = text.to_lowercase();
    text.split(|it: char| !it.is_alphabetic())
        .any(|word| ["confident", "confidence", "sure"].contains(&word))
}

/// The record that a title names: as a whole, by a file's name in it, or by another word.
fn named_in(title: &str, sheet: &Sheet, answers: &Answers) -> Result<Option<usize>, String> {
    let words = title.split(|it: char| it.is_whitespace() || "()[]{}<>\"“”?!,;:".contains(it));
    let words: Vec<&str> =
        words.map(|word| word.trim_end_matches('.')).filter(|it| !it.is_empty()).collect();
    let is_file = |word: &&str| without_ending(word) != *word;
    // A bare number is the question's, and need not be the photograph's.
    let is_name = |word: &&str| word.contains(|it: char| !it.is_ascii_digit()) && word.len() > 1;
    let has_file = words.iter().any(is_file);
    let words = words.iter().copied().filter(if has_file { is_file } else { is_name });
    for candidate in std::iter::once(title).chain(words) {
        if let Some(found) = answers.matcher.find(candidate, sheet.path())? {
            return Ok(Some(found.record));
        }
    }
    Ok(None)
}
