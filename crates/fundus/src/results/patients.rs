//! Joins the results for one patient's eyes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use fundus_image::Eye;
use serde::Serialize;

use super::names::{NamePattern, UsualNames};
use super::{Row, Status, words};

/// From least to most advanced.
const DR_GRADES: [&str; 5] = ["none", "mild", "moderate", "severe", "proliferative"];

/// The result for one patient.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Patient {
    /// The most urgent photograph's answer, with every photograph's path and findings, each
    /// disease's highest probability and the worst grade.
    #[serde(flatten)]
    pub row: Row,
    /// How many photographs were joined.
    pub photographs: usize,
    /// The left eye's prediction, or its status if it has none.
    pub left: Option<String>,
    /// The same for the right eye.
    pub right: Option<String>,
    /// The eyes of which no photograph is known.
    pub missing_eye: Vec<Eye>,
    /// Which of the rows given to [`Patients::add`] are this patient's, counted from 0.
    #[serde(skip)]
    pub positions: Vec<usize>,
}

impl Patient {
    /// The patient's ID, or the file's name if nothing says whose it is.
    pub fn name(&self) -> &str {
        self.row.patient.as_ref().unwrap_or(&self.row.path)
    }
}

/// What makes two photographs one patient's.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Stated(String),
    /// Read from a usual name. `scan_left.jpg` in two folders may be two people.
    Guessed(String, Option<PathBuf>),
    /// The frames of one file.
    Unknown(String),
}

/// Gathers results by patient, in order of first appearance.
pub struct Patients {
    stated: Option<NamePattern>,
    usual: UsualNames,
    positions: HashMap<Identity, usize>,
    groups: Vec<Vec<(usize, Row)>>,
    added: usize,
}

impl Patients {
    /// A row that names no patient or eye gets them from `pattern`, or else from a usual name.
    pub fn new(pattern: Option<NamePattern>) -> Self {
        let usual = UsualNames::new();
        Self { stated: pattern, usual, positions: HashMap::new(), groups: Vec::new(), added: 0 }
    }

    /// Adds a photograph's result.
    pub fn add(&mut self, mut row: Row) {
        let stated = self.stated.as_ref().map(|pattern| pattern.read(&row.path));
        let (usual, usual_eye) = self.usual.read(&row.path);
        row.eye = row.eye.or(stated.as_ref().and_then(|named| named.as_ref()?.1)).or(usual_eye);
        let identity = match (row.patient.take(), stated, usual) {
            (Some(patient), ..) | (_, Some(Some((patient, _))), _) => Identity::Stated(patient),
            (_, None, Some(patient)) => {
                Identity::Guessed(patient, Path::new(&row.path).parent().map(Path::to_owned))
            }
            _ => Identity::Unknown(row.path.clone()),
        };
        if let Identity::Stated(patient) | Identity::Guessed(patient, _) = &identity {
            row.patient = Some(patient.clone());
        }
        let position = *self.positions.entry(identity).or_insert(self.groups.len());
        if position == self.groups.len() {
            self.groups.push(Vec::new());
        }
        self.groups[position].push((self.added, row));
        self.added += 1;
    }

    /// One result a patient.
    pub fn finish(self) -> Vec<Patient> {
        self.groups.into_iter().map(join).collect()
    }
}

fn join(group: Vec<(usize, Row)>) -> Patient {
    let (positions, mut rows): (Vec<usize>, Vec<Row>) = group.into_iter().unzip();
    let mut paths: Vec<&str> = rows.iter().map(|row| row.path.as_str()).collect();
    paths.dedup();
    let path = paths.join(";");
    rows.sort_by(|a, b| b.priority().total_cmp(&a.priority()));
    let answer = |eye| {
        let row = leader(rows.iter().filter(move |row| row.eye == Some(eye)))?;
        row.prediction.clone().or_else(|| Some(super::write::cell(&serde_json::json!(row.status))))
    };
    let (left, right) = (answer(Eye::Left), answer(Eye::Right));
    let missing_eye: Vec<Eye> = [(Eye::Left, &left), (Eye::Right, &right)]
        .into_iter()
        .filter_map(|(eye, answer)| answer.is_none().then_some(eye))
        .collect();

    let mut row = Row {
        path,
        frame: None,
        eye: None,
        reason: reason(&rows, &missing_eye),
        refer: rows.iter().map(|row| row.refer).max().flatten(),
        urgency: rows[0].urgency,
        ..leader(rows.iter()).unwrap_or(&rows[0]).clone()
    };
    for other in &rows {
        if let Some(findings) = &mut row.findings {
            let new: Vec<_> = other.diseases().iter().filter(|c| !findings.contains(c)).collect();
            findings.extend(new.into_iter().cloned());
        }
        for (class, probability) in &mut row.probabilities {
            let worse = if class == words::NORMAL { f64::min } else { f64::max };
            *probability = worse(*probability, other.probability(class).unwrap_or(*probability));
        }
    }
    if row.status == Status::Ok {
        row.dr_grade = worst_grade(&rows);
    }
    Patient { row, photographs: rows.len(), left, right, missing_eye, positions }
}

/// Of rows in order of urgency, the one that speaks for all. A disease comes before a missing
/// answer, and a missing answer before `normal`, of which the least confident speaks.
fn leader<'a>(rows: impl Iterator<Item = &'a Row>) -> Option<&'a Row> {
    let rank = |row: &Row| {
        let is_clear = row.diseases().is_empty();
        (is_clear, row.status == Status::Ok, row.confidence.filter(|_| is_clear))
    };
    rows.reduce(|best, next| if rank(next) < rank(best) { next } else { best })
}

/// `none` only if every photograph says so.
fn worst_grade(rows: &[Row]) -> Option<String> {
    let rank = |row: &Row| DR_GRADES.iter().position(|&g| Some(g) == row.dr_grade.as_deref());
    let worst = rows.iter().filter_map(rank).max()?;
    (worst > 0 || rows.iter().all(|row| rank(row).is_some())).then(|| DR_GRADES[worst].to_owned())
}

fn reason(rows: &[Row], missing: &[Eye]) -> Option<String> {
    let subject = |row: &Row| row.eye.map_or_else(|| words::name(row), |eye| format!("{eye} eye"));
    let mut parts = Vec::new();
    for row in rows {
        // An exclusive task has no list of findings to hold the other photographs' votes.
        if row.findings.is_none() && rows.len() > 1 {
            let votes = row.diseases().iter().map(|vote| words::disease(vote));
            parts.extend(votes.map(|vote| format!("{}: {vote}", subject(row))));
        }
        parts.extend(row.reason.iter().map(|reason| format!("{}: {reason}", subject(row))));
    }
    parts.dedup();
    if rows[0].patient.is_none() {
        parts.push("nothing says whose photograph this is".to_owned());
    } else if !missing.is_empty() && rows.iter().any(|row| row.eye.is_none()) {
        parts.push("an eye may be missing: not every photograph says which it shows".to_owned());
    } else {
        parts.extend(missing.iter().map(|eye| format!("the {eye} eye is missing")));
    }
    (!parts.is_empty()).then(|| parts.join("; "))
}
