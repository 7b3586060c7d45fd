//! The photographs, and what each run and reader answered.

use std::collections::HashSet;
use std::path::PathBuf;

use super::readers::Answers;
use super::runs::Run;
use super::{Error, Sides};
use crate::classes::{Class, Classes, Label, NormalRule, Presence, Task};
use crate::dataset::{self, Dataset, Record};
use crate::evaluate::{Exclusion, Flow, Matcher, Vocabulary, check_answerable, usable_records};
use crate::grading;

#[derive(Clone)]
pub(super) struct Photograph {
    pub record: Record,
    pub patient: usize,
    /// The reference's class.
    pub actual: usize,
}

#[derive(Clone, Default)]
pub(super) struct Answer {
    pub class: usize,
    pub confident: Option<bool>,
    /// This and the rest are given only by runs.
    pub confidence: Option<f64>,
    pub probabilities: Option<Vec<f64>>,
    pub majority: Option<bool>,
}

/// A run or a reader.
pub(super) struct Rater {
    pub name: String,
    /// One for each photograph of the panel.
    pub answers: Vec<Option<Answer>>,
}

impl Rater {
    pub fn answered(&self) -> usize {
        self.answers.iter().flatten().count()
    }
}

pub(super) struct Panel {
    pub classes: Classes,
    pub photographs: Vec<Photograph>,
    pub runs: Vec<Rater>,
    pub readers: Vec<Rater>,
}

impl Panel {
    pub fn raters(&self) -> impl Iterator<Item = &Rater> {
        self.runs.iter().chain(&self.readers)
    }

    /// The runs and the readers, under the names that tables give them.
    pub fn sides(&self) -> [(&'static str, &[Rater]); 2] {
        [("Model", &self.runs), ("Readers", &self.readers)]
    }

    /// The photographs that a rater answered, each with its answer.
    pub fn answers<'a>(
        &'a self,
        rater: &'a Rater,
    ) -> impl Iterator<Item = (&'a Photograph, &'a Answer)> {
        self.photographs
            .iter()
            .zip(&rater.answers)
            .filter_map(|(it, answer)| Some((it, answer.as_ref()?)))
    }

    /// How many of `raters` gave each class for one photograph.
    pub fn votes(&self, raters: &[Rater], photograph: usize) -> Vec<u64> {
        let mut votes = vec![0; self.classes.len()];
        raters
            .iter()
            .flat_map(|rater| &rater.answers[photograph])
            .for_each(|it| votes[it.class] += 1);
        votes
    }

    /// How many patients there are. They are numbered from 0.
    pub fn patients(&self) -> usize {
        self.photographs.iter().map(|photograph| photograph.patient + 1).max().unwrap_or(0)
    }

    /// The same raters on some of the photographs.
    pub fn only(&self, mut keeps: impl FnMut(usize) -> bool) -> Self {
        let kept: Vec<usize> =
            (0..self.photographs.len()).filter(|&position| keeps(position)).collect();
        let narrow = |rater: &Rater| Rater {
            name: rater.name.clone(),
            answers: kept.iter().map(|&position| rater.answers[position].clone()).collect(),
        };
        Self {
            classes: self.classes.clone(),
            photographs: renumbered(
                kept.iter().map(|&position| self.photographs[position].clone()).collect(),
            ),
            runs: self.runs.iter().map(narrow).collect(),
            readers: self.readers.iter().map(narrow).collect(),
        }
    }
}

fn renumbered(mut photographs: Vec<Photograph>) -> Vec<Photograph> {
    let mut patients: Vec<usize> =
        photographs.iter().map(|photograph| photograph.patient).collect();
    patients.sort_unstable();
    patients.dedup();
    for photograph in &mut photographs {
        photograph.patient = patients.partition_point(|&patient| patient < photograph.patient);
    }
    photographs
}

pub(super) struct Gathered {
    /// Every photograph that a reader was shown and that each run has a result for.
    pub panel: Panel,
    pub flow: Flow,
    pub warnings: Vec<String>,
}

pub(super) fn gather(dataset: Dataset, sides: &Sides) -> Result<Gathered, Error> {
    refuse_repeats(&sides.runs)?;
    refuse_repeats(&sides.readers)?;
    let mut flow = Flow::of(&dataset);
    let (records, mut exclusions) = usable_records(dataset, None, &mut flow);
    let matcher = Matcher::new(&records);
    let vocabulary = Vocabulary::new(&sides.classes, &stored_unions(&sides.readers)?, &records);
    let answers = Answers::read(&sides.readers, &records, &matcher, &vocabulary)?;
    let runs = sides.runs.iter().map(|path| Run::read(path, &matcher, &vocabulary));
    let runs = runs.collect::<Result<Vec<_>, _>>()?;
    for (record, exclusion) in exclusions.iter_mut().enumerate() {
        let is_shown = answers.readers.iter().any(|(_, marks)| marks.contains_key(&record));
        let is_predicted = runs.iter().all(|run| run.rows[record].is_some());
        *exclusion = (exclusion.or((!is_shown).then_some(Exclusion::NoReader)))
            .or((!is_predicted).then_some(Exclusion::NoPrediction));
    }
    let shown: Vec<&Record> =
        records.iter().zip(&exclusions).filter(|it| it.1.is_none()).map(|it| it.0).collect();
    if shown.is_empty() {
        exclusions.into_iter().for_each(|exclusion| _ = flow.keeps(exclusion));
        return Err(Error::NothingInCommon { flow, hint: String::new() });
    }
    let list = if sides.classes.is_empty() {
        question(&answers.classes, &runs, &shown)
    } else {
        vocabulary.given.clone()
    };
    // As in the paper, an eye without the one disease that its source looked for is normal.
    let classes = Classes::new(Task::Exclusive, list, NormalRule::NoFinding)?;
    runs.iter()
        .try_for_each(|run| check_answerable(&run.path, run.task, &run.classes, &classes))?;

    let (mut kept, mut photographs) = (Vec::new(), Vec::new());
    for (position, patient) in dataset::patient_groups(&records).into_iter().enumerate() {
        let fit = classes.fit(&records[position].reference);
        if let (true, Ok(actual)) =
            (flow.keeps(exclusions[position].or(fit.err().map(Into::into))), fit)
        {
            kept.push(position);
            photographs.push(Photograph { record: records[position].clone(), patient, actual });
        }
    }
    let run = |run: &Run| {
        let answers =
            kept.iter().map(|&record| run.answer(record, &classes)).collect::<Result<_, _>>()?;
        Ok(Rater { name: run.path.display().to_string(), answers })
    };
    let runs = runs.iter().map(run).collect::<Result<_, Error>>()?;
    let mut readers = Vec::new();
    for (name, marks) in &answers.readers {
        let answer = |record| {
            let Some(Some(mark)) = marks.get(record) else { return Ok(None) };
            let given = &answers.classes[mark.class];
            let class = classes.iter().position(|class| class.covers(given)).ok_or_else(|| {
                let problem =
                    format!("{name:?} answers `{}`, which is not among --classes", given.name);
                Error::in_file(&records[*record].path, problem)
            })?;
            Ok(Some(Answer { class, confident: mark.confident, ..Answer::default() }))
        };
        readers.push(Rater {
            name: name.clone(),
            answers: kept.iter().map(answer).collect::<Result<_, Error>>()?,
        });
    }
    let panel = Panel { classes, photographs: renumbered(photographs), runs, readers };
    Ok(Gathered { panel, flow, warnings: answers.warnings })
}

/// One file given twice would pass for two runs or readers that agree.
fn refuse_repeats(paths: &[PathBuf]) -> Result<(), Error> {
    let mut seen = HashSet::new();
    let repeated =
        paths.iter().find(|path| path.canonicalize().is_ok_and(|path| !seen.insert(path)));
    repeated.map_or(Ok(()), |path| Err(Error::in_file(path, "it is given twice")))
}

/// The unions that were offered in the reader studies from which the sheets come.
fn stored_unions(sheets: &[PathBuf]) -> Result<Vec<Class>, Error> {
    let mut unions = Vec::<Class>::new();
    for sheet in sheets {
        for union in grading::unions_beside(sheet)? {
            let differs = |it: &Class| !it.covers(&union) || !union.covers(it);
            if unions.iter().any(|it| it.name == union.name && differs(it)) {
                let problem = format!(
                    "`{}` means something else in its study than in another; compare them apart",
                    union.name
                );
                return Err(Error::in_file(sheet, problem));
            }
            unions.push(union);
        }
    }
    Ok(unions)
}

/// The classes that the readers chose among: their answers, and those of the runs' classes that the
/// reference can judge. Where one side tells grades apart and the other does not, the coarser wins.
fn question(answered: &[Class], runs: &[Run], shown: &[&Record]) -> Vec<Class> {
    let mut candidates = answered.to_vec();
    for run in runs {
        // A run of independent findings looks for more than readers are asked, and nests some.
        let counts = |class: &&Class| {
            let mut presences = shown.iter().map(|record| class.presence(&record.reference));
            match run.task {
                Task::Exclusive => presences.any(|presence| presence != Presence::Unknown),
                Task::Independent => shown.iter().any(|record| {
                    let has =
                        |class: &Class| class.presence(&record.reference) == Presence::Present;
                    has(class) && !answered.iter().any(has)
                }),
            }
        };
        let is_wider = |class: &&Class| {
            run.task == Task::Independent && answered.iter().any(|it| class.covers(it))
        };
        candidates.extend(run.classes.iter().filter(counts).filter(|it| !is_wider(it)).cloned());
    }
    candidates.push(Label::normal().into());
    let mut classes = Vec::<Class>::new();
    for mut class in candidates {
        while let Some(coarser) = runs.iter().find_map(|run| run.coarser(&class)) {
            class = coarser.clone();
        }
        if !classes.iter().any(|wider| wider.covers(&class)) {
            classes.retain(|finer| !class.covers(finer));
            classes.push(class);
        }
    }
    classes.sort_by_cached_key(|class| class.labels[0].rank());
    classes
}
