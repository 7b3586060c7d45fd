//! A photograph or a patient, reduced to what is counted.

use std::collections::BTreeMap;

use super::{Cohort, Item};
use crate::classes::{Class, Classes, Presence, Reference, Task};
use crate::results::Status;
use crate::results::words::NORMAL;

/// The reference and the answer for one class.
#[derive(Clone, Copy)]
pub(super) struct Finding {
    /// `None` where the source did not assess it.
    pub actual: Option<bool>,
    pub found: bool,
    pub probability: Option<f64>,
}

/// The one answer of an exclusive task.
#[derive(Clone, Copy)]
pub(super) struct Vote {
    pub actual: usize,
    pub answer: usize,
    pub confident: Option<bool>,
    pub majority: Option<bool>,
}

pub(super) struct Unit {
    pub patient: usize,
    /// Which classes it has, whether or not it could be graded.
    pub has: Vec<bool>,
    pub normal: bool,
    /// Whether its source found nothing in what it looked for.
    pub no_finding: bool,
    pub referred: bool,
    /// One for each class; `None` if it is ungradable or unreadable.
    pub findings: Option<Vec<Finding>>,
    pub vote: Option<Vote>,
}

impl Unit {
    pub fn of_photograph(Item { record, patient, row }: &Item, classes: &Classes) -> Self {
        let reference = &record.reference;
        let presences =
            classes.presences(reference).unwrap_or(vec![Presence::Unknown; classes.len()]);
        let has: Vec<bool> = presences.iter().map(|it| *it == Presence::Present).collect();
        let answers = match classes.task() {
            Task::Exclusive => row.prediction.as_slice(),
            Task::Independent => row.diseases(),
        };
        let findings = (row.status == Status::Ok).then(|| {
            Vec::from_iter(classes.iter().zip(&presences).map(|(class, presence)| Finding {
                actual: presence.known(),
                found: answers.contains(&class.name),
                probability: row.probability(&class.name),
            }))
        });
        let vote =
            findings.as_ref().filter(|_| classes.task() == Task::Exclusive).and_then(|findings| {
                Some(Vote {
                    actual: has.iter().position(|&has| has)?,
                    answer: findings.iter().position(|finding| finding.found)?,
                    confident: row.confident,
                    majority: row.majority,
                })
            });
        Self {
            patient: *patient,
            normal: classes.is_normal(reference),
            no_finding: !is_diseased(reference),
            // Someone must look at an eye that got no answer.
            referred: findings.is_none() || row.refer.unwrap_or(!row.diseases().is_empty()),
            has,
            findings,
            vote,
        }
    }

    /// A patient has a disease if any photograph has, and is normal if all are. What only an
    /// unanswered or left-out photograph shows counts neither for nor against the answers.
    pub fn of_patients(photographs: &[Self], cohort: &Cohort) -> Vec<Self> {
        let classes = &cohort.classes;
        let unscored = unscored_diseases(cohort);
        let mut patients = BTreeMap::<usize, Vec<&Self>>::new();
        photographs.iter().for_each(|it| patients.entry(it.patient).or_default().push(it));
        let normal = classes.position(NORMAL);
        let merge = |(patient, own): (usize, Vec<&Self>)| {
            let graded: Vec<_> = own.iter().filter_map(|it| it.findings.as_ref()).collect();
            let unscored = unscored.get(&patient).map_or(&[][..], Vec::as_slice);
            let finding = |(at, class): (usize, &Class)| {
                let each = graded.iter().map(|findings| findings[at]);
                let (finding, healthy) = if Some(at) == normal {
                    (opposite(any(each.map(opposite))?), Some(true))
                } else {
                    (any(each)?, Some(false))
                };
                let is_contradicted = finding.actual == healthy
                    && unscored.iter().any(|it| class.presence(it).known() != healthy);
                Some(Finding { actual: finding.actual.filter(|_| !is_contradicted), ..finding })
            };
            let findings: Option<Vec<_>> = classes.iter().enumerate().map(finding).collect();
            let has = |class: usize| {
                let mut each = own.iter().map(|it| it.has[class]);
                if Some(class) == normal { each.all(|has| has) } else { each.any(|has| has) }
            };
            Self {
                patient,
                has: (0..classes.len()).map(has).collect(),
                normal: unscored.is_empty() && own.iter().all(|it| it.normal),
                no_finding: unscored.is_empty() && own.iter().all(|it| it.no_finding),
                referred: own.iter().any(|it| it.referred),
                findings: findings.filter(|all| all.iter().any(|it| it.actual.is_some())),
                vote: None,
            }
        };
        patients.into_iter().map(merge).collect()
    }
}

fn is_diseased(reference: &Reference) -> bool {
    !reference.labels().is_empty() && !reference.is_normal()
}

/// By patient, the references of diseased photographs that were left out or have no answer.
fn unscored_diseases(cohort: &Cohort) -> BTreeMap<usize, Vec<&Reference>> {
    let unanswered = cohort.items.iter().filter(|item| item.row.status != Status::Ok);
    let unanswered = unanswered.map(|item| (item.patient, &item.record.reference));
    let left_out = cohort.left_out.iter().map(|(patient, reference)| (*patient, reference));
    let mut patients = BTreeMap::<_, Vec<_>>::new();
    for (patient, reference) in unanswered.chain(left_out).filter(|it| is_diseased(it.1)) {
        patients.entry(patient).or_default().push(reference);
    }
    patients
}

fn opposite(Finding { actual, found, probability }: Finding) -> Finding {
    Finding {
        actual: actual.map(|it| !it),
        found: !found,
        probability: probability.map(|it| 1.0 - it),
    }
}

/// Present if any is, absent if all are, and otherwise unknown.
fn any(findings: impl Iterator<Item = Finding>) -> Option<Finding> {
    findings.reduce(|one, other| Finding {
        actual: match (one.actual, other.actual) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (one, other) => one.and(other),
        },
        found: one.found || other.found,
        probability: one.probability.zip(other.probability).map(|(one, other)| one.max(other)),
    })
}
