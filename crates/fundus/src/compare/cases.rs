//! Photographs that are worth a second look.

use std::collections::BTreeMap;

use fundus_stats::macro_mean;

use super::panel::{Panel, Rater};
use crate::evaluate::describe;
use crate::report::{Cell, Picture, Style, Table};

/// The most pictures in a gallery.
const PICTURES: usize = 12;
/// How many of the most and of the least confident photographs are shown.
const EXTREMES: usize = 3;
/// Fewer readers than this have no majority to speak of.
const LEAST_JURY: usize = 3;

/// Whether all readers give one answer, and the reference another. One reader is no consensus.
pub(super) fn is_disputed(panel: &Panel, photograph: usize) -> bool {
    let (votes, readers) = (panel.votes(&panel.readers, photograph), panel.readers.len() as u64);
    readers > 1 && votes.contains(&readers) && votes[panel.photographs[photograph].actual] == 0
}

/// A warning if the reference follows the readers, who are then marked against their own answers.
pub(super) fn about_the_reference(panel: &Panel) -> Option<String> {
    let follows = panel.photographs.iter().enumerate().all(|(position, photograph)| {
        let votes = panel.votes(&panel.readers, position);
        votes.iter().all(|&count| count <= votes[photograph.actual])
    });
    let is_drishti = panel.photographs.iter().all(|it| it.record.source == "drishti");
    let opening = if is_drishti {
        "The reference is these graders' own majority."
    } else {
        "The reference equals the readers' majority on every photograph, and may have been made from it."
    };
    (follows && panel.readers.len() >= LEAST_JURY).then(|| {
        format!("{opening} A reader who has a vote in the reference is favoured over a model that has none.")
    })
}

/// Whether most runs are right where most readers are wrong.
fn is_missed(panel: &Panel, photograph: usize) -> bool {
    let right =
        |raters| 2 * panel.votes(raters, photograph)[panel.photographs[photograph].actual] as usize;
    right(&panel.runs) > panel.runs.len() && right(&panel.readers) < panel.readers.len()
}

/// What a side answered, the commonest first, as in `normal 5, dr 2`.
fn tally(panel: &Panel, raters: &[Rater], photograph: usize) -> String {
    let mut votes: Vec<_> =
        panel.classes.iter().zip(panel.votes(raters, photograph)).filter(|it| it.1 > 0).collect();
    votes.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    Vec::from_iter(votes.iter().map(|(class, count)| format!("{} {count}", class.name))).join(", ")
}

fn picture(panel: &Panel, photograph: usize, remark: Option<String>) -> Picture {
    let record = &panel.photographs[photograph].record;
    let mut lines = vec![format!("Reference: {}", describe(record, &panel.classes))];
    lines.extend(
        panel.sides().map(|(side, raters)| format!("{side}: {}", tally(panel, raters, photograph))),
    );
    lines.extend(remark);
    Picture::of_file(&record.path, lines)
}

fn gallery(panel: &Panel, belongs: fn(&Panel, usize) -> bool) -> Vec<Picture> {
    let members = (0..panel.photographs.len()).filter(|&photograph| belongs(panel, photograph));
    members.take(PICTURES).map(|photograph| picture(panel, photograph, None)).collect()
}

pub(super) fn missed_pictures(panel: &Panel) -> Vec<Picture> {
    gallery(panel, is_missed)
}

pub(super) fn disputed_pictures(panel: &Panel) -> Vec<Picture> {
    gallery(panel, is_disputed)
}

/// The photographs that the readers missed, by the reference in full: for DR, its grade.
pub(super) fn missed_table(panel: &Panel) -> Table {
    let mut counts = BTreeMap::<_, Vec<usize>>::new();
    for (position, photograph) in panel.photographs.iter().enumerate() {
        let rank = photograph.record.reference.labels().first().map(|label| label.rank());
        let key = (photograph.actual, rank, describe(&photograph.record, &panel.classes));
        let row = counts.entry(key).or_insert(vec![0; 2 + panel.classes.len()]);
        row[0] += 1;
        if is_missed(panel, position) {
            let votes = panel.votes(&panel.readers, position).into_iter().enumerate();
            let wrong = votes.filter(|(class, _)| *class != photograph.actual);
            row[1] += 1;
            row[2 + wrong.rev().max_by_key(|(_, count)| *count).map_or(0, |(class, _)| class)] += 1;
        }
    }
    let columns = ["Reference", "Photographs", "Missed"].map(String::from).into_iter();
    let columns =
        columns.chain(panel.classes.iter().map(|class| format!("Taken for {}", class.name)));
    Table::new("missed-by-readers", "Wrong by most readers and right by most runs", columns)
        .with_note("“Taken for” is the readers' commonest wrong answer.")
        .with_rows(counts.into_iter().map(|((.., name), row)| {
            [name.into()].into_iter().chain(row.into_iter().map(Cell::from))
        }))
}

/// A side's mean confidence in a photograph: a run's figure, or 1 for a confident reader.
fn confidence(raters: &[Rater], photograph: usize) -> Option<f64> {
    let answers = raters.iter().flat_map(|rater| &rater.answers[photograph]);
    macro_mean(answers.map(|answer| answer.confidence.or(answer.confident.map(f64::from))))
}

/// The photographs in which each side is most and least confident.
pub(super) fn confidence_galleries(panel: &Panel) -> Vec<(&'static str, Vec<Picture>)> {
    let gallery = |(side, raters): (&'static str, &[Rater])| {
        let rated = (0..panel.photographs.len()).map(|it| Some((confidence(raters, it)?, it)));
        let mut rated: Vec<(f64, usize)> = rated.flatten().collect();
        rated.sort_by(|first, second| second.0.total_cmp(&first.0));
        if rated.len() > 2 * EXTREMES {
            rated.drain(EXTREMES..rated.len() - EXTREMES);
        }
        let remark = |level| Some(format!("Confidence: {}", Style::Percent.show(level)));
        (
            side,
            Vec::from_iter(rated.into_iter().map(|(level, it)| picture(panel, it, remark(level)))),
        )
    };
    panel.sides().map(gallery).into_iter().filter(|(_, pictures)| !pictures.is_empty()).collect()
}

/// Every photograph, with what each side made of it.
pub(super) fn photograph_table(panel: &Panel) -> Table {
    let columns =
        "Photograph,Reference,Model,Readers,Model's confidence,Readers' confidence,Remark";
    let row = |position: usize| {
        let record = &panel.photographs[position].record;
        let remark = match (is_disputed(panel, position), is_missed(panel, position)) {
            (true, _) => "all readers agree against the reference",
            (_, true) => "missed by most readers",
            _ => "",
        };
        let names = [record.path.display().to_string(), describe(record, &panel.classes)];
        let tallies = panel.sides().map(|(_, raters)| tally(panel, raters, position));
        let levels = panel
            .sides()
            .map(|(_, raters)| Cell::number(confidence(raters, position), Style::Percent));
        names.into_iter().chain(tallies).map(Cell::from).chain(levels).chain([remark.into()])
    };
    Table::new("photographs", "", columns.split(','))
        .with_rows((0..panel.photographs.len()).map(row))
}
