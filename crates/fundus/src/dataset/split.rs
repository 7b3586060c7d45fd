//! Dividing patients between training, validation and test.
//!
//! Patients are ordered by a seeded hash of their photographs' bytes and dealt out within each
//! source, so a split depends on neither the order of rows, nor file names, nor the other sets.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Case, Checked, Digest, Error, Reason, Record, Split};
use crate::classes::{Classes, Label, NormalRule, Task};

/// How many leaking patients a refusal lists, and how many rows of each side.
const LISTED: usize = 20;
/// A set's sources with fewer photographs than this are dealt out together. Alone, each would have
/// too few patients of a label to spare one from training.
const SMALLEST_SOURCE: usize = 30;

/// How to divide the patients whose side the data does not give.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SplitPlan {
    /// Another seed gives another split.
    pub seed: u64,
    /// The share of patients for validation.
    pub validation: f64,
    /// The share of patients for the test, unless `test_per_class` is given.
    pub test: f64,
    /// A balanced test set of this many photographs a class, each of another patient. It takes
    /// the place of the public sets' own splits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_per_class: Option<usize>,
}

impl Default for SplitPlan {
    fn default() -> Self {
        Self { seed: 0, validation: 0.15, test: 0.15, test_per_class: None }
    }
}

impl SplitPlan {
    /// Refuses shares that leave nothing to train on.
    pub fn validate(&self) -> Result<(), Error> {
        let test = if self.test_per_class.is_some() { 0.0 } else { self.test };
        if self.validation >= 0.0 && test >= 0.0 && self.validation + test < 1.0 {
            return Ok(());
        }
        let problem = "the shares for validation and test must be 0 or more, and under 1 together";
        Err(Error::Plan(problem.into()))
    }

    fn draw(&self, case: &Case) -> Digest {
        Digest::of(&[&self.seed.to_le_bytes()[..], case.digest.as_bytes()].concat())
    }
}

/// The side of each group that has one.
type Sides = HashMap<usize, Split>;

impl Checked {
    /// Gives every record a side, and never a patient two.
    ///
    /// Sides that the data gives are kept. Where a public set's leak, the rows on the earlier side
    /// are left out; the user's are refused. `classes` are those of a balanced test set.
    pub fn split(&mut self, plan: &SplitPlan, classes: Option<&Classes>) -> Result<(), Error> {
        plan.validate()?;
        if self.cases.is_empty() {
            let notes = self.notes().join("\n");
            return Err(Error::Plan(format!("no photograph can be used.\n{notes}")));
        }
        if plan.test_per_class.is_some() {
            self.forget_official_split();
        }
        let mut sides = self.given_sides()?;
        let given: HashSet<(usize, Split)> =
            self.records().filter_map(|(_, it)| Some((it.origin.set, it.split?))).collect();
        let mut test = plan.test;
        if let Some(count) = plan.test_per_class {
            test = 0.0;
            if !sides.values().any(|side| *side == Split::Test) {
                self.draw_balanced_test(plan, count, classes, &mut sides)?;
            }
        }
        for (pool, groups) in self.strata(plan, &sides) {
            // A side that a set gives is complete, and a row given as `train` is never tested on.
            let share = |side, share| if given.contains(&(pool.set, side)) { 0.0 } else { share };
            let test = if pool.is_given { 0.0 } else { share(Split::Test, test) };
            let dealt = deal(groups.len(), share(Split::Validation, plan.validation), test);
            sides.extend(groups.into_iter().zip(dealt));
        }
        self.deal_unusable(plan, test, &given, &mut sides);
        for (group, record) in self.records_mut() {
            record.split = sides.get(&group).copied();
        }
        Ok(())
    }

    fn records(&self) -> impl Iterator<Item = (usize, &Record)> {
        let cases = self.cases.iter().map(|case| (case.group, &case.record));
        cases.chain(self.left_out.iter().map(|left| (left.group, &left.record)))
    }

    fn records_mut(&mut self) -> impl Iterator<Item = (usize, &mut Record)> {
        let cases = self.cases.iter_mut().map(|case| (case.group, &mut case.record));
        cases.chain(self.left_out.iter_mut().map(|left| (left.group, &mut left.record)))
    }

    fn forget_official_split(&mut self) {
        for (_, record) in self.records_mut().filter(|(_, record)| record.origin.official) {
            (record.split, record.origin.official) = (None, false);
        }
        let conflicts = self.duplicates.iter().filter(|duplicates| duplicates.conflict);
        let paths: HashSet<_> =
            conflicts.flat_map(|it| &it.records).map(|it| it.path.clone()).collect();
        self.leave_out(&Reason::Conflict, |case| paths.contains(&case.record.path));
    }

    /// The latest side that the data gives each group, once leaks are dealt with.
    fn given_sides(&mut self) -> Result<Sides, Error> {
        let mut sides = Sides::new();
        for (group, split) in self.records().filter_map(|(group, it)| Some((group, it.split?))) {
            sides.entry(group).and_modify(|side| *side = split.max(*side)).or_insert(split);
        }
        let leaks = |group, record: &Record| record.split.is_some_and(|side| side < sides[&group]);
        let refused = self.records().filter(|(group, it)| leaks(*group, it) && !it.origin.official);
        let refused: HashSet<usize> = refused.map(|(group, _)| group).collect();
        if !refused.is_empty() {
            return Err(self.refusal(&refused));
        }
        for left in self.left_out.iter_mut().filter(|left| left.reason == Reason::Conflict) {
            if leaks(left.group, &left.record) {
                left.reason = Reason::Leak;
            }
        }
        self.leave_out(&Reason::Leak, |case| leaks(case.group, &case.record));
        Ok(sides)
    }

    fn refusal(&self, leaking: &HashSet<usize>) -> Error {
        let mut groups = BTreeMap::<usize, BTreeMap<Split, Vec<&Record>>>::new();
        for (group, record) in self.records().filter(|(group, _)| leaking.contains(group)) {
            if let Some(split) = record.split {
                groups.entry(group).or_default().entry(split).or_default().push(record);
            }
        }
        let mut lines = Vec::new();
        for sides in groups.values().take(LISTED) {
            let patients: HashSet<_> = sides.values().flatten().map(|it| &it.patient).collect();
            lines.push(match Vec::from_iter(patients)[..] {
                [Some(patient)] => format!("  patient {patient:?}:"),
                _ => "  one patient, by a duplicate photograph or by the files' names:".into(),
            });
            for (split, records) in sides {
                let places = records.iter().take(LISTED).map(|record| record.place());
                lines.extend(places.map(|place| format!("    {split}: {place}")));
            }
        }
        Error::Leak { patients: leaking.len(), rows: lines.join("\n") }
    }

    fn draw_balanced_test(
        &mut self,
        plan: &SplitPlan,
        count: usize,
        classes: Option<&Classes>,
        sides: &mut Sides,
    ) -> Result<(), Error> {
        let references = self.cases.iter().map(|case| &case.record.reference);
        let classes = match classes {
            Some(classes) => classes.clone(),
            None => Classes::of_data(Task::Exclusive, NormalRule::NoFinding, references)?,
        };
        let mut candidates: Vec<_> = classes.iter().map(|class| (class, Vec::new())).collect();
        for case in &self.cases {
            if let Ok(class) = classes.fit(&case.record.reference) {
                candidates[class].1.push(case);
            }
        }
        // The rarest class chooses first, since a patient can stand for only one.
        candidates.sort_by_key(|(class, cases)| (cases.len(), &class.name));
        let mut chosen = HashMap::new();
        for (class, mut cases) in candidates {
            cases.sort_by_cached_key(|case| (plan.draw(case), &case.record.path));
            let mut taken = 0;
            for case in cases {
                if taken < count && !sides.contains_key(&case.group) {
                    sides.insert(case.group, Split::Test);
                    chosen.insert(case.group, case.record.clone());
                    taken += 1;
                }
            }
            if taken < count {
                return Err(Error::Plan(format!(
                    "a balanced test set needs {count} patients with `{}`, and {taken} are free; \
                     ask for fewer a class, or add data",
                    class.name
                )));
            }
        }
        let is_other = |case: &Case| chosen.get(&case.group).is_some_and(|it| *it != case.record);
        self.leave_out(&Reason::TestPatient, is_other);
        Ok(())
    }

    /// The groups that may still be dealt, each under its source's rarest label that it has.
    fn strata(&self, plan: &SplitPlan, sides: &Sides) -> BTreeMap<Stratum, Vec<usize>> {
        let mut groups = HashMap::<usize, Vec<&Case>>::new();
        let mut counts = HashMap::<(&str, &Label), usize>::new();
        let mut sizes = HashMap::<&str, usize>::new();
        for case in &self.cases {
            groups.entry(case.group).or_default().push(case);
            *sizes.entry(&case.record.source).or_default() += 1;
            for label in case.record.reference.labels() {
                *counts.entry((&case.record.source, label)).or_default() += 1;
            }
        }
        let mut drawn = Vec::new();
        for (group, cases) in groups {
            let draws = cases.iter().map(|case| ((plan.draw(case), &case.record.source), case));
            let ((draw, source), first) = draws.min_by_key(|it| it.0).expect("a group has a case");
            let labels = cases.iter().filter(|case| case.record.source == *source);
            let label = (labels.flat_map(|case| case.record.reference.labels()))
                .min_by_key(|&label| (label.is_normal(), counts[&(source.as_str(), label)], label));
            let side = sides.get(&group);
            if side.is_none_or(|side| *side == Split::Train) {
                let set = first.record.origin.set;
                let source = (sizes[source.as_str()] >= SMALLEST_SOURCE).then(|| source.clone());
                let stratum =
                    Stratum { set, source, is_given: side.is_some(), label: label.cloned() };
                drawn.push((draw, group, stratum));
            }
        }
        drawn.sort();
        let mut strata = BTreeMap::<Stratum, Vec<usize>>::new();
        for (_, group, stratum) in drawn {
            strata.entry(stratum).or_default().push(group);
        }
        strata
    }

    /// Patients with no usable photograph get a side too, so that a test side has its share of
    /// the ungradable ones.
    fn deal_unusable(
        &self,
        plan: &SplitPlan,
        test: f64,
        given: &HashSet<(usize, Split)>,
        sides: &mut Sides,
    ) {
        let mut unusable: Vec<_> = self.left_out.iter().collect();
        unusable.sort_by_key(|left| &left.record.path);
        for left in unusable {
            let name = left.record.path.file_name().unwrap_or_default().as_encoded_bytes();
            let draw = Digest::of(&[&plan.seed.to_le_bytes()[..], name].concat());
            let is_test = f64::from(draw.as_bytes()[0]) < 256.0 * test
                && !given.contains(&(left.record.origin.set, Split::Test));
            sides.entry(left.group).or_insert(if is_test { Split::Test } else { Split::Train });
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Stratum {
    set: usize,
    source: Option<String>,
    /// Whether the data puts these groups on the training side.
    is_given: bool,
    label: Option<Label>,
}

/// The sides of `count` groups. From three groups up, each side with a share gets one, and
/// training always keeps one.
fn deal(count: usize, validation: f64, test: f64) -> impl Iterator<Item = Split> {
    let part = |share: f64, most: usize| {
        let least = usize::from(share > 0.0 && count >= 3);
        ((share * count as f64).round() as usize).max(least).min(most)
    };
    let test = part(test, count - 1);
    let validation = part(validation, count - 1 - test);
    let held_out = std::iter::repeat_n(Split::Test, test);
    let held_out = held_out.chain(std::iter::repeat_n(Split::Validation, validation));
    held_out.chain(std::iter::repeat(Split::Train))
}
