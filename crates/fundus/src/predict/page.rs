//! The printable report, most urgent first.

use std::collections::BTreeMap;

use fundus_image::RgbImage;
use serde::Serialize;
use serde_json::json;

use super::{Diagnosis, Heatmap};
use crate::model::{Model, OperatingPoint};
use crate::report::{self, Cell, Picture, ReportError, Table, Thumbnail};
use crate::results::{Patient, Row, Status, words};

/// A photograph's result, and its pictures if it needs attention.
pub(super) struct Entry {
    pub row: Row,
    pub pictures: Vec<Picture>,
}

impl Entry {
    /// A photograph with nothing found is a line in a table, which keeps a long report small.
    pub fn needs_pictures(row: &Row) -> bool {
        row.status != Status::Error && (row.refer == Some(true) || !row.diseases().is_empty())
    }

    pub fn pictures(
        diagnosis: &Diagnosis,
        heatmap: Option<&Heatmap>,
    ) -> Result<Vec<Picture>, ReportError> {
        let picture = |pixels: &RgbImage, title: String| {
            let image = Some(Thumbnail::from_rgb(pixels.width(), pixels.height(), pixels)?);
            Ok(Picture { image, title, lines: Vec::new() })
        };
        let row = &diagnosis.row;
        let photograph = diagnosis.photograph.as_ref().filter(|_| Self::needs_pictures(row));
        let file = row.path.rsplit(['/', '\\']).next().unwrap_or(&row.path);
        let photograph = photograph.map(|pixels| picture(pixels, file.to_owned()));
        let heatmap = heatmap.map(|it| picture(&it.pixels, words::disease(&it.class).to_owned()));
        photograph.into_iter().chain(heatmap).collect()
    }
}

/// Pictures are most of a report's memory and of its size, so only so many photographs keep theirs.
const MOST_PICTURED: usize = 500;

/// The entries of a report, of which only the most urgent keep their pictures.
#[derive(Default)]
pub(super) struct Entries {
    all: Vec<Entry>,
    /// The positions of those with pictures, the most urgent first.
    pictured: Vec<usize>,
    has_dropped: bool,
}

impl Entries {
    pub fn push(&mut self, entry: Entry) {
        if !entry.pictures.is_empty() {
            let is_before = |&other: &usize| self.all[other].row.priority() >= entry.row.priority();
            self.pictured.insert(self.pictured.partition_point(is_before), self.all.len());
        }
        self.all.push(entry);
        for least in self.pictured.drain(MOST_PICTURED.min(self.pictured.len())..) {
            (self.all[least].pictures, self.has_dropped) = (Vec::new(), true);
        }
    }
}

/// A photograph or a patient on the page.
#[derive(Serialize)]
struct Case<'a> {
    #[serde(skip)]
    row: &'a Row,
    name: String,
    urgency: Option<crate::results::Urgency>,
    action: &'static str,
    summary: String,
    details: Vec<String>,
    pictures: Vec<&'a Picture>,
}

impl<'a> Case<'a> {
    fn new(name: String, row: &'a Row, details: Vec<String>, pictures: Vec<&'a Picture>) -> Self {
        let (action, summary) = (words::action(row), words::summary(row));
        Self { row, name, urgency: row.urgency, action, summary, details, pictures }
    }

    fn of_photograph(Entry { row, pictures }: &'a Entry) -> Self {
        let details = words::whose(row).into_iter().collect();
        Self::new(words::name(row), row, details, pictures.iter().collect())
    }

    fn of_patient(patient: &'a Patient, entries: &'a [Entry]) -> Self {
        let own = || patient.positions.iter().map(|&position| &entries[position]);
        let line =
            |entry: &Entry| format!("{}: {}", words::name(&entry.row), words::summary(&entry.row));
        let pictures = own().flat_map(|entry| &entry.pictures).collect();
        Self::new(patient.name().to_owned(), &patient.row, own().map(line).collect(), pictures)
    }
}

/// The page for `entries`, or for the `patients` that they were joined into.
pub(super) fn page(
    model: &Model,
    point: &OperatingPoint,
    Entries { all: entries, has_dropped, .. }: &Entries,
    patients: Option<&[Patient]>,
) -> Result<String, ReportError> {
    let (subject, mut cases): (_, Vec<Case>) = match patients {
        None => ("photograph", entries.iter().map(Case::of_photograph).collect()),
        Some(all) => ("patient", all.iter().map(|it| Case::of_patient(it, entries)).collect()),
    };
    cases.sort_by(|a, b| b.row.priority().total_cmp(&a.row.priority()));
    let mut counts = BTreeMap::new();
    for case in &cases {
        counts.entry(case.urgency).or_insert((0, case.action.to_lowercase())).0 += 1;
    }
    let total = cases.len();
    let (referred, others): (Vec<_>, Vec<_>) =
        cases.into_iter().partition(|case| case.row.refer == Some(true));
    let (clear, shown): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|case| case.row.diseases().is_empty());
    let line = |case: &Case| [case.name.clone(), case.summary.clone(), case.details.join("; ")];
    let clear = Table::new("clear", "", ["Name", "Result", "Details"])
        .with_rows(clear.iter().map(|case| line(case).map(Cell::from)));
    let context = json!({
        "looked_for": words::looked_for(&model.columns()),
        "subject": subject,
        "total": total,
        "most_pictured": has_dropped.then_some(MOST_PICTURED),
        "counts": counts.values().rev().collect::<Vec<_>>(),
        "sections": [
            { "title": "To refer", "cases": referred },
            { "title": "Findings without a referral", "cases": shown },
        ],
        "clear": (!clear.is_empty()).then_some(clear),
        "legend": words::LEGEND,
        "model": model.id(),
        "refers": words::diseases(&point.refer_on),
    });
    report::page("Retinal screening results", include_str!("page.html"), &context)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Urgency;

    #[test]
    fn only_the_most_urgent_keep_their_pictures() {
        let mut entries = Entries::default();
        let urgencies = [Urgency::Routine; MOST_PICTURED + 1].into_iter().chain([Urgency::Urgent]);
        for urgency in urgencies {
            assert_eq!(entries.has_dropped, entries.all.len() > MOST_PICTURED);
            let row = Row { urgency: Some(urgency), ..Row::default() };
            let picture = Picture { image: None, title: String::new(), lines: Vec::new() };
            entries.push(Entry { row, pictures: vec![picture] });
        }
        let bare = (0..entries.all.len()).filter(|&at| entries.all[at].pictures.is_empty());
        assert_eq!(Vec::from_iter(bare), [MOST_PICTURED - 1, MOST_PICTURED]);
    }
}
