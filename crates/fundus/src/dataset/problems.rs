//! What a check found, in words.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::groups::MANY_PHOTOGRAPHS;
use super::identity::shared_ids;
use super::manifest::joined;
use super::{Checked, Reason, Record};
use crate::classes::Label;

/// A class with this share from one source is reported: a network may learn that camera.
const NEARLY_ALL: f64 = 0.9;

/// One kind of fault, and its instances.
pub(super) struct Problem {
    pub title: &'static str,
    pub entries: Vec<Entry>,
}

pub(super) struct Entry {
    pub text: String,
    /// What shows it, each with a caption.
    pub photographs: Vec<(PathBuf, String)>,
}

impl Entry {
    fn of(record: &Record, remark: Option<&str>) -> Self {
        let text = remark.map_or(record.place(), |remark| format!("{}: {remark}", record.place()));
        Self {
            text,
            photographs: vec![(record.path.clone(), remark.map_or(caption(record), Into::into))],
        }
    }
}

impl From<String> for Entry {
    fn from(text: String) -> Self {
        Self { text, photographs: Vec::new() }
    }
}

/// A record's labels, or what it was found to lack.
pub(super) fn caption(record: &Record) -> String {
    match (record.reference.labels(), record.reference.assessed()) {
        ([], []) => "no label".into(),
        ([], assessed) if assessed.len() <= 2 => {
            format!("no {}", joined(assessed).replace(';', " or "))
        }
        ([], _) => "no finding".into(),
        (labels, _) => joined(labels),
    }
}

impl Reason {
    fn title(&self) -> &'static str {
        match self {
            Self::Unreadable(_) => "Left out as unreadable",
            Self::Ungradable(_) => "Left out as ungradable",
            Self::Unlabelled => "Left out for want of a label",
            Self::Conflict => "Left out as conflicting duplicates",
            Self::Leak => "Left out as leaks in an official split",
            Self::Repeated => "Left out as repeated rows",
            Self::Seen => "Left out as the model has seen them or their patients",
            Self::TestPatient => "Left out as other photographs of test patients",
        }
    }
}

impl Checked {
    /// A line for each kind of fault: how many, and the first.
    pub fn notes(&self) -> Vec<String> {
        let note = |Problem { title, entries }: Problem| {
            let first: String = entries[0].text.replace(char::is_control, " ");
            match entries.len() {
                1 => format!("{title}: {first}"),
                count => format!("{title}: {count}, such as {first}"),
            }
        };
        self.problems().into_iter().map(note).collect()
    }

    pub(super) fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut add = |title, entries: Vec<Entry>| {
            if !entries.is_empty() {
                problems.push(Problem { title, entries });
            }
        };
        add(
            "Rows with no photograph",
            self.read.missing.iter().map(|it| it.place().into()).collect(),
        );
        let unlisted = |path: &PathBuf| Entry {
            text: path.display().to_string(),
            photographs: vec![(path.clone(), String::new())],
        };
        add("Photographs with no row", self.read.unlisted.iter().map(unlisted).collect());
        let unknown = self.read.unknown.iter().map(|((source, value), name)| {
            format!("{value:?} in {source} ({name}); nothing is taken as absent beside it").into()
        });
        add("Unknown labels", unknown.collect());
        add("Unknown labels, taken as diseases of your own", self.own_labels());
        let mut left_out = BTreeMap::<_, Vec<_>>::new();
        for left in &self.left_out {
            let remark = match &left.reason {
                Reason::Unreadable(cause) => Some(cause.as_str()),
                Reason::Ungradable(cause) => Some(cause.name()),
                Reason::Unlabelled => {
                    Some(left.record.source_label.as_str()).filter(|it| !it.is_empty())
                }
                _ => None,
            };
            left_out.entry(left.reason.title()).or_default().push(Entry::of(&left.record, remark));
        }
        left_out.into_iter().for_each(|(title, entries)| add(title, entries));
        add("Sets of duplicates whose labels conflict", self.duplicate_entries(true));
        add(
            "Sets of duplicates whose labels agree, each kept on one side",
            self.duplicate_entries(false),
        );
        let poor = self
            .cases
            .iter()
            .filter_map(|it| Some(Entry::of(&it.record, Some(it.poor_quality?.name()))));
        add("Of poor quality, but kept", poor.collect());
        add(
            "Classes almost wholly from one source, whose camera a model may learn",
            self.one_source(),
        );
        let shared = shared_ids(self.cases.iter().map(|case| &case.record), &self.sources);
        add(
            "IDs in several of your sets, taken as different patients; if they are not, join the \
             sets in one sheet",
            shared.iter().map(|ids| ids.join(" and ").into()).collect(),
        );
        add("Patients with very many photographs", self.large_groups());
        add(
            "Sources without patient IDs, kept apart only by duplicates and file names",
            self.anonymous(),
        );
        problems
    }

    fn anonymous(&self) -> Vec<Entry> {
        let mut counts = BTreeMap::<&str, usize>::new();
        for case in self.cases.iter().filter(|case| case.record.patient.is_none()) {
            *counts.entry(&case.record.source).or_default() += 1;
        }
        counts
            .iter()
            .map(|(source, count)| format!("{source}, {count} photographs").into())
            .collect()
    }

    fn own_labels(&self) -> Vec<Entry> {
        let mut first = BTreeMap::<&Label, &Record>::new();
        for record in self.cases.iter().map(|case| &case.record) {
            for label in record.reference.labels().iter().filter(|label| !label.is_known()) {
                first.entry(label).or_insert(record);
            }
        }
        first
            .iter()
            .map(|(label, record)| format!("`{label}` in {}", record.place()).into())
            .collect()
    }

    fn duplicate_entries(&self, conflict: bool) -> Vec<Entry> {
        let entry = |records: &[Record]| {
            let photographs: Vec<_> =
                records.iter().map(|it| (it.path.clone(), caption(it))).collect();
            let names =
                photographs.iter().map(|(path, labels)| format!("{} ({labels})", path.display()));
            Entry { text: names.collect::<Vec<_>>().join(" = "), photographs }
        };
        let chosen = self.duplicates.iter().filter(|duplicates| duplicates.conflict == conflict);
        chosen.map(|duplicates| entry(&duplicates.records)).collect()
    }

    fn one_source(&self) -> Vec<Entry> {
        let mut counts = BTreeMap::<_, BTreeMap<&str, usize>>::new();
        for record in self.cases.iter().map(|case| &case.record).filter(|_| self.sources.len() > 1)
        {
            for label in record.reference.labels() {
                *counts
                    .entry(label.top().rank())
                    .or_default()
                    .entry(&record.source)
                    .or_default() += 1;
            }
        }
        let entry = |((_, class), sources): (&(usize, Label), &BTreeMap<&str, usize>)| {
            let total: usize = sources.values().sum();
            let (source, count) =
                sources.iter().find(|it| *it.1 as f64 >= NEARLY_ALL * total as f64)?;
            Some(format!("{class}, {count} of {total} from {source}").into())
        };
        counts.iter().filter_map(entry).collect()
    }

    fn large_groups(&self) -> Vec<Entry> {
        let mut groups = BTreeMap::<usize, (&Record, usize)>::new();
        self.cases.iter().for_each(|it| groups.entry(it.group).or_insert((&it.record, 0)).1 += 1);
        let least = MANY_PHOTOGRAPHS.max(self.cases.len() / 10);
        let entry = |(first, count): (&Record, usize)| {
            format!(
                "{count} go with {}; if they are several people's, give each an ID",
                first.place()
            )
        };
        groups
            .into_values()
            .filter(|(_, count)| *count > least)
            .map(|it| entry(it).into())
            .collect()
    }
}
