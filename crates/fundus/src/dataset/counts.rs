//! The tables of a checked set.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::problems::caption;
use super::{Checked, Record, Source, Split};
use crate::classes::{Label, Presence};
use crate::report::{Cell, Table};

/// Past this many sources, the table of labels has no column for each.
const MOST_SOURCES: usize = 12;

/// What one row of a table counts.
#[derive(Default)]
struct Tally<'a> {
    sides: [usize; 3],
    sources: BTreeMap<&'a str, usize>,
    patients: HashSet<usize>,
    left_out: usize,
    missing: usize,
}

impl Tally<'_> {
    /// The photographs used: in all, and on each side.
    fn used(&self) -> impl Iterator<Item = usize> {
        std::iter::once(self.sources.values().sum()).chain(self.sides)
    }
}

/// A row of the table of labels. Each label sorts under its top-level one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Heading {
    Label { top: (usize, Label), finer: Option<(usize, Label)> },
    NoFinding(String),
}

fn headings(record: &Record) -> BTreeSet<Heading> {
    let labels = record.reference.labels();
    if labels.is_empty() {
        return [Heading::NoFinding(caption(record))].into();
    }
    let both = |label: &Label| {
        let finer = (*label != label.top()).then(|| label.rank());
        [None, finer].map(|finer| Heading::Label { top: label.top().rank(), finer })
    };
    labels.iter().flat_map(both).collect()
}

fn used_header() -> impl Iterator<Item = String> {
    std::iter::once("used".into()).chain(Split::ALL.map(|split| split.to_string()))
}

impl Checked {
    pub(super) fn by_source(&self) -> Table {
        let mut tallies = self.tally(|record| [record.source.as_str()]);
        let header = (["source", "read as", "patients"].map(String::from).into_iter())
            .chain(used_header())
            .chain(["left out", "no file"].map(String::from));
        let mut table = Table::new("sources", "Photographs by source", header);
        for Source { name, read_as, .. } in &self.sources {
            let tally = tallies.remove(name.as_str()).unwrap_or_default();
            let counts = tally.used().chain([tally.left_out, tally.missing]).map(Cell::from);
            let start =
                [name.as_str().into(), read_as.as_str().into(), tally.patients.len().into()];
            table.push(start.into_iter().chain(counts));
        }
        table
    }

    pub(super) fn by_label(&self) -> Table {
        let sources: &[Source] =
            if (2..=MOST_SOURCES).contains(&self.sources.len()) { &self.sources } else { &[] };
        let header = (std::iter::once("label".into()).chain(used_header()))
            .chain(sources.iter().map(|source| source.name.clone()))
            .chain(["left out", "no file", "unknown"].map(String::from));
        let mut table = Table::new("labels", "Photographs by label", header);
        for (heading, tally) in self.tally(headings) {
            let (name, unknown) = match heading {
                Heading::Label { top, finer } => {
                    let (_, label) = finer.unwrap_or(top);
                    (label.to_string(), label.is_known().then(|| self.unknown_for(&label)))
                }
                Heading::NoFinding(caption) => (caption, None),
            };
            let each = sources.iter().map(|it| *tally.sources.get(it.name.as_str()).unwrap_or(&0));
            let counts = tally.used().chain(each).chain([tally.left_out, tally.missing]);
            table.push([name.into()].into_iter().chain(counts.chain(unknown).map(Cell::from)));
        }
        table.with_note(
            "A photograph counts under each of its labels. Unknown: used, but not assessed or not \
             graded for the label.",
        )
    }

    fn unknown_for(&self, label: &Label) -> usize {
        let presences = self.cases.iter().map(|case| case.record.reference.presence(label));
        presences.filter(|presence| *presence == Presence::Unknown).count()
    }

    /// Counts every record under each of its `rows`.
    fn tally<'a, Rows: IntoIterator<Item: Ord>>(
        &'a self,
        rows: impl Fn(&'a Record) -> Rows,
    ) -> BTreeMap<Rows::Item, Tally<'a>> {
        let mut tallies = BTreeMap::<_, Tally>::new();
        for case in &self.cases {
            for row in rows(&case.record) {
                let tally = tallies.entry(row).or_default();
                *tally.sources.entry(&case.record.source).or_default() += 1;
                tally.patients.insert(case.group);
                if let Some(split) = case.record.split {
                    tally.sides[split as usize] += 1;
                }
            }
        }
        for row in self.left_out.iter().flat_map(|left| rows(&left.record)) {
            tallies.entry(row).or_default().left_out += 1;
        }
        for row in self.read.missing.iter().flat_map(rows) {
            tallies.entry(row).or_default().missing += 1;
        }
        tallies
    }
}
