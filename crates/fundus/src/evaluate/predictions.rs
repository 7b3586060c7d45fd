//! Any tool's results, brought to the form of our own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::cohort::Provenance;
use super::{Cohort, Error, Exclusion, Flow, Item, Matcher, Vocabulary, pair, usable_records};
use crate::classes::{Class, Classes, NormalRule, Presence, Task};
use crate::dataset::{self, Dataset, Record, Split};
use crate::results::words::{LIKELY, NORMAL};
use crate::results::{self, Row, Status};

/// A file of results in which every `ok` row has its answer, under the names of `classes`.
pub(crate) struct Predictions {
    pub task: Task,
    /// Those that have a probability, and then the other answers.
    pub classes: Vec<Class>,
    pub rows: Vec<Row>,
}

impl Predictions {
    pub fn read(path: &Path, vocabulary: &Vocabulary) -> Result<Self, Error> {
        let mut rows = results::read(path)?;
        let mut known = BTreeMap::<String, Class>::new();
        let mut classes = Vec::<Class>::new();
        let mut rename = |name: &mut String| {
            if !known.contains_key(name) {
                let fault = |problem| Error::Predictions { path: path.to_owned(), problem };
                let class = vocabulary.class(name).map_err(fault)?;
                if !classes.contains(&class) {
                    classes.push(class.clone());
                }
                known.insert(name.clone(), class);
            }
            name.clone_from(&known[name].name);
            Ok::<_, Error>(())
        };
        rows.iter_mut()
            .flat_map(|row| &mut row.probabilities)
            .try_for_each(|it| rename(&mut it.0))?;
        for row in rows.iter_mut().filter(|row| row.status == Status::Ok) {
            row.findings
                .iter_mut()
                .flatten()
                .chain(&mut row.prediction)
                .try_for_each(&mut rename)?;
        }

        let has_votes = rows.iter().any(|row| row.prediction.is_some());
        let has_findings = rows.iter().any(|row| row.findings.is_some());
        let has_probabilities = rows.iter().any(|row| !row.probabilities.is_empty());
        let is_exclusive =
            !has_findings && (has_votes || classes.iter().any(|it| it.name == NORMAL));
        let task = if is_exclusive { Task::Exclusive } else { Task::Independent };
        for row in rows.iter_mut().filter(|row| row.status == Status::Ok) {
            // An empty cell of findings says "none" only if the rest of the row was filled in.
            let says_none = row.findings.is_some() && !has_votes && !has_probabilities;
            let is_blank = row.prediction.is_none() && row.probabilities.is_empty();
            if is_blank && row.diseases().is_empty() && !says_none {
                (row.status, row.findings) = (Status::Error, None);
                row.reason.get_or_insert_with(|| "the row holds no answer".to_owned());
            } else {
                complete(row, task);
            }
        }
        Ok(Self { task, classes, rows })
    }
}

/// Fills in what a row leaves to its probabilities: the likeliest class, or those above one half.
/// A predicted disease is a finding, whatever the other cells say.
fn complete(row: &mut Row, task: Task) {
    let mut ranked: Vec<_> = row.probabilities.iter().collect();
    ranked.sort_by(|first, second| second.1.total_cmp(&first.1));
    if task == Task::Exclusive && row.prediction.is_none() {
        row.confidence = row.confidence.or(ranked.first().map(|it| it.1));
        row.prediction = ranked.first().map(|it| it.0.clone());
    } else if task == Task::Independent && row.findings.is_none() {
        let likely =
            ranked.iter().filter(|it| it.1 > LIKELY && it.0 != NORMAL).map(|it| it.0.clone());
        row.findings = Some(likely.collect());
    }
    if let Some((findings, prediction)) = row.findings.as_mut().zip(row.prediction.as_ref())
        && prediction != NORMAL
        && !findings.contains(prediction)
    {
        findings.insert(0, prediction.clone());
    }
    row.confident = row.confident.or(row.confidence.map(|confidence| confidence > LIKELY));
}

/// The class among a tool's `own` that keeps it from saying whether an eye has `asked`, by lying
/// partly inside that class and partly outside.
pub(crate) fn blurring<'a>(task: Task, own: &'a [Class], asked: &Class) -> Option<&'a Class> {
    let inside = own.iter().filter(|class| asked.covers(class));
    let labels = inside.flat_map(|class| class.labels.clone()).collect();
    // Findings nest, so `dr` does no harm where `dr_referable` is reported beside it.
    let is_reported =
        task == Task::Independent && Class { name: String::new(), labels }.covers(asked);
    let blurs = |class: &&Class| class.overlaps(asked) && !asked.covers(class);
    own.iter().find(blurs).filter(|_| !is_reported && asked.name != NORMAL)
}

/// Refuses a question under which a disease that the tool found would count as not found.
pub(crate) fn check_answerable(
    path: &Path,
    task: Task,
    own: &[Class],
    asked: &Classes,
) -> Result<(), Error> {
    let blurred = asked.iter().find_map(|class| Some((class, blurring(task, own, class)?)));
    let Some((class, wider)) = blurred else { return Ok(()) };
    let problem = format!(
        "it cannot tell `{}` from the rest of `{}`; make --classes out of its own, which are {}",
        class.name,
        wider.name,
        Vec::from_iter(own.iter().map(|class| class.name.as_str())).join(", ")
    );
    Err(Error::Predictions { path: path.to_owned(), problem })
}

pub(super) fn gather(
    mut dataset: Dataset,
    path: &Path,
    given: &[Class],
    normal: Option<NormalRule>,
    split: Option<Split>,
) -> Result<Cohort, Error> {
    let mut flow = Flow::of(&dataset);
    let sources = std::mem::take(&mut dataset.sources);
    let (mut records, mut exclusions) = usable_records(dataset, split, &mut flow);
    let vocabulary = Vocabulary::new(given, &[], &records);
    let Predictions { task, classes: named, rows } = Predictions::read(path, &vocabulary)?;
    let (mut paired, strays) = pair(&Matcher::new(&records), rows, path)?;
    for ((record, rows), exclusion) in records.iter_mut().zip(&paired).zip(&mut exclusions) {
        record.patient = record.patient.take().or_else(|| rows.first()?.patient.clone());
        *exclusion = exclusion.or(rows.is_empty().then_some(Exclusion::NoPrediction));
    }

    let scored: Vec<&Record> =
        records.iter().zip(&exclusions).filter(|(_, out)| out.is_none()).map(|it| it.0).collect();
    let list =
        if given.is_empty() { infer(task, &named, &paired, &scored) } else { vocabulary.given };
    let classes = with_normal_rule(task, list, normal, &scored)?;
    check_answerable(path, task, &named, &classes)?;
    for row in paired.iter_mut().flatten() {
        widen(row, &named, &classes)
            .map_err(|problem| Error::Predictions { path: path.into(), problem })?;
    }

    let patients = dataset::patient_groups(&records);
    let (mut items, mut left_out) = (Vec::new(), Vec::new());
    for (((record, rows), exclusion), patient) in
        records.iter().zip(paired).zip(exclusions).zip(patients)
    {
        if flow.keeps(exclusion.or(classes.presences(&record.reference).err().map(Into::into))) {
            items.extend(rows.into_iter().map(|row| Item { record: record.clone(), patient, row }));
        } else {
            left_out.push((patient, record.reference.clone()));
        }
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let models: BTreeSet<&str> = items.iter().filter_map(|it| it.row.model.as_deref()).collect();
    let provenance = Provenance {
        summary: format!(
            "The predictions in {name} were scored. They do not show whether their model had seen \
             these photographs."
        ),
        facts: vec![
            ("Predictions", name.into_owned()),
            ("Model", Vec::from_iter(models).join(", ")),
        ],
        warnings: Vec::from_iter(strays.first().map(|first| {
            format!("Results for no photograph of the data: {}, such as {first:?}.", strays.len())
        })),
        ..Provenance::default()
    };
    Ok(Cohort { classes, items, flow, sources, left_out, provenance })
}

/// The classes of a file that was not told them.
fn infer(task: Task, named: &[Class], paired: &[Vec<Row>], records: &[&Record]) -> Vec<Class> {
    let probabilities = paired.iter().flatten().flat_map(|row| &row.probabilities);
    let scored: BTreeSet<&str> = probabilities.map(|(name, _)| name.as_str()).collect();
    let is_inside = |inner: &Class| named.iter().any(|it| it != inner && it.covers(inner));
    let stands = |class: &&Class| scored.contains(class.name.as_str()) || !is_inside(class);
    let mut classes: Vec<Class> = named.iter().filter(stands).cloned().collect();
    // Answers alone do not show what the tool can find, and a disease that it never finds must
    // count against it.
    if scored.len() < if task == Task::Exclusive { 2 } else { 1 } {
        let labels: BTreeSet<_> = records.iter().flat_map(|it| it.reference.labels()).collect();
        let labels = labels.into_iter().filter(|label| scored.is_empty() || label.is_normal());
        for label in labels {
            let own = || classes.iter().flat_map(|class| &class.labels);
            if !own().any(|it| it.covers(label) || label.covers(it)) {
                let is_graded = own().any(|it| it.top() == label.top());
                classes.push(if is_graded { label.clone() } else { label.top() }.into());
            }
        }
        classes.sort_by_cached_key(|class| class.labels[0].rank());
    }
    classes
}

/// Unless told, an eye with no finding is normal when its source ruled out every class.
fn with_normal_rule(
    task: Task,
    list: Vec<Class>,
    rule: Option<NormalRule>,
    records: &[&Record],
) -> Result<Classes, Error> {
    let lenient = Classes::new(task, list.clone(), NormalRule::NoFinding)?;
    let stated = Classes::new(task, list.clone(), NormalRule::Stated)?;
    let references = records.iter().map(|record| &record.reference);
    let mut disputed = references.filter(|it| lenient.is_normal(it) && !stated.is_normal(it));
    let diseases = || list.iter().filter(|class| class.name != NORMAL);
    let is_safe = disputed.all(|it| diseases().all(|class| class.presence(it) == Presence::Absent));
    Ok(if rule.map_or(is_safe, |rule| rule == NormalRule::NoFinding) { lenient } else { stated })
}

/// Gives each answer the name of every class that holds it, so that `dr/mild` counts as `dr`.
fn widen(row: &mut Row, named: &[Class], classes: &Classes) -> Result<(), String> {
    let around = |name: &str| {
        let inner = named.iter().find(|class| class.name == name);
        let outer = classes.iter().filter(move |it| inner.is_some_and(|inner| it.covers(inner)));
        outer.map(|class| class.name.clone())
    };
    if let Some(findings) = &mut row.findings {
        for wider in findings.clone().iter().flat_map(|name| around(name)) {
            if !findings.contains(&wider) {
                findings.push(wider);
            }
        }
    } else if let Some(vote) = row.prediction.as_mut().filter(|_| row.status == Status::Ok) {
        *vote = around(vote).next().ok_or_else(|| {
            format!(
                "{:?} is called `{vote}`, which is not among the classes; add it to --classes",
                row.path
            )
        })?;
    }
    Ok(())
}
