//! A run's results, as answers to the question that the readers were asked.

use std::path::{Path, PathBuf};

use super::Error;
use super::panel::Answer;
use crate::classes::{Class, Classes, Task};
use crate::evaluate::{Matcher, Predictions, Vocabulary, blurring, pair};
use crate::results::words::{LIKELY, NORMAL};
use crate::results::{Row, Status};

pub(super) struct Run {
    pub path: PathBuf,
    pub task: Task,
    pub classes: Vec<Class>,
    /// By record. Of a file's several frames, the most urgent.
    pub rows: Vec<Option<Row>>,
}

impl Run {
    pub fn read(path: &Path, matcher: &Matcher, vocabulary: &Vocabulary) -> Result<Self, Error> {
        let Predictions { task, classes, rows } = Predictions::read(path, vocabulary)?;
        let (paired, _) = pair(matcher, rows, path)?;
        let by_priority = |one: &Row, other: &Row| one.priority().total_cmp(&other.priority());
        let rows =
            paired.into_iter().map(|frames| frames.into_iter().max_by(by_priority)).collect();
        Ok(Self { path: path.to_owned(), task, classes, rows })
    }

    /// The narrowest of its classes around `asked`, if it cannot tell that class itself.
    pub fn coarser(&self, asked: &Class) -> Option<&Class> {
        blurring(self.task, &self.classes, asked)?;
        let around = self.classes.iter().filter(|it| it.covers(asked) && !asked.covers(it));
        around.reduce(|best, next| if best.covers(next) { next } else { best })
    }

    /// Which of `classes` holds the run's class of this name.
    fn place(&self, name: &str, classes: &Classes) -> Option<usize> {
        let own = self.classes.iter().find(|class| class.name == name)?;
        classes.iter().position(|class| class.covers(own))
    }

    /// The probability of each of `classes`. `normal` is whatever the diseases leave.
    fn probabilities(&self, row: &Row, classes: &Classes) -> Option<Vec<f64>> {
        // Findings may nest, as `dr_referable` does in `dr`; the classes of a vote never do.
        let join = |one: f64, other: f64| {
            if self.task == Task::Exclusive { one + other } else { one.max(other) }
        };
        let mut chances = vec![None::<f64>; classes.len()];
        let mut is_whole = true;
        for (name, chance) in &row.probabilities {
            match self.place(name, classes) {
                Some(class) => chances[class] = Some(join(chances[class].unwrap_or(0.0), *chance)),
                None => is_whole = false,
            }
        }
        if let Some(normal) =
            classes.position(NORMAL).filter(|&it| !is_whole || chances[it].is_none())
        {
            chances[normal] = None;
            chances[normal] = chances.iter().flatten().copied().reduce(join).map(|sick| 1.0 - sick);
        }
        chances.into_iter().collect()
    }

    /// The run's vote, or its likeliest finding, among `classes`; `normal` if it has none of them.
    pub fn answer(&self, record: usize, classes: &Classes) -> Result<Option<Answer>, Error> {
        let Some(row) = self.rows[record].as_ref().filter(|row| row.status == Status::Ok) else {
            return Ok(None);
        };
        let probabilities = self.probabilities(row, classes);
        let chance = |class: usize| probabilities.as_ref().map(|chances| chances[class]);
        // Reversed, so that among equals the most urgent wins.
        let found = row.diseases().iter().rev().filter_map(|name| self.place(name, classes));
        let found = found.max_by(|&one, &other| {
            chance(one).unwrap_or(0.0).total_cmp(&chance(other).unwrap_or(0.0))
        });
        let class = found.or(classes.position(NORMAL)).ok_or_else(|| {
            let problem = format!(
                "its answer for {:?} is none of the classes; add it to --classes",
                row.path
            );
            Error::in_file(&self.path, problem)
        })?;
        // A row's confidence is in its own answer to its own question.
        let is_own = self.task == Task::Exclusive
            && row.prediction.as_deref().and_then(|it| classes.position(it)) == Some(class);
        let confidence = if is_own { row.confidence } else { chance(class) };
        let confident = if is_own {
            row.confident
        } else {
            row.confident.and(confidence).map(|it| it > LIKELY)
        };
        Ok(Some(Answer { class, confident, confidence, probabilities, majority: row.majority }))
    }
}
