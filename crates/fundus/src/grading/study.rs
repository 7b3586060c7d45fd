//! A study's folder, and one reader's view of it.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::UNIX_EPOCH;

use rayon::prelude::*;

use super::answers::{Entry, Journal};
use super::protocol::{Case, Protocol, Seat};
use super::{Answer, Error, Plan, picture};
use crate::classes::Class;
use crate::{FileError, Progress, sheet, write_atomically};

const PROTOCOL: &str = "study.json";
const JOURNAL: &str = "journal.jsonl";

/// A reader study, open in its folder. Only one process can have it open.
pub struct Study {
    folder: PathBuf,
    protocol: Protocol,
    given: Mutex<Given>,
}

struct Given {
    journal: Journal,
    /// By reader, in the order in which each saw the photographs.
    answers: Vec<Vec<Answer>>,
}

impl Study {
    /// Starts the study of `plan` in `folder`, or carries on with the one there, which needs no
    /// plan. Readers in `names` who are new to it are enrolled; a study has at least one.
    pub fn open(
        folder: &Path,
        plan: Option<Plan>,
        names: &[String],
        progress: &dyn Progress,
    ) -> Result<Self, Error> {
        let path = folder.join(PROTOCOL);
        if !path.exists() {
            if plan.is_none() {
                return Err(Error::at(folder, "it holds no study; name the data to start one"));
            }
            claim(folder)?;
        }
        let (journal, entries) = Journal::open(&folder.join(JOURNAL))?;
        let mut protocol = match plan {
            Some(plan) if !path.exists() => Protocol::new(plan),
            Some(plan) => {
                let mut protocol = Protocol::read(&path)?;
                protocol.follow(plan).map_err(|difference| {
                    let advice = "give no data to carry on with it, or choose another folder";
                    Error::at(folder, format!("its study has {difference}; {advice}"))
                })?;
                protocol
            }
            None => Protocol::read(&path)?,
        };
        names.iter().try_for_each(|name| protocol.enrol(name))?;
        if protocol.readers.is_empty() {
            protocol.enrol(&Self::numbered_reader(1))?;
        }
        let answers = replay(&protocol, entries).ok_or_else(|| {
            Error::at(folder, format!("{JOURNAL} does not match {PROTOCOL}; restore them together"))
        })?;
        protocol.write(&path)?;
        // A synced file can still be lost with the folder's entry for it.
        #[cfg(unix)]
        std::fs::File::open(folder)
            .and_then(|folder| folder.sync_all())
            .map_err(FileError::on("write", folder))?;

        let given = Mutex::new(Given { journal, answers });
        let study = Self { folder: folder.to_owned(), protocol, given };
        study.write_sheet(&study.given().answers)?;
        study.draw_pictures(progress)?;
        Ok(study)
    }

    /// The name of a reader who is known only by a number.
    pub fn numbered_reader(number: usize) -> String {
        format!("reader-{number}")
    }

    /// The classes that readers choose from.
    pub fn classes(&self) -> &[String] {
        &self.protocol.classes
    }

    /// How many photographs each reader sees.
    pub fn photographs(&self) -> usize {
        self.protocol.cases.len()
    }

    /// Everyone, in the order of their enrolment.
    pub fn readers(&self) -> impl Iterator<Item = Reader<'_>> {
        let seats = self.protocol.readers.iter().enumerate();
        seats.map(|(number, seat)| Reader { study: self, number, seat })
    }

    /// The sheet of everyone's answers, which `fundus compare` takes.
    pub fn sheet(&self) -> PathBuf {
        self.folder.join("answers.csv")
    }

    fn given(&self) -> MutexGuard<'_, Given> {
        self.given.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write_sheet(&self, answers: &[Vec<Answer>]) -> Result<(), FileError> {
        let mut rows = vec![["reader", "path", "answer", "confident"].map(String::from)];
        for (seat, answers) in self.protocol.readers.iter().zip(answers) {
            for (&case, Answer { class, confident }) in seat.order.iter().zip(answers) {
                let path = self.protocol.cases[case].path.display().to_string();
                rows.push([seat.name.clone(), path, class.clone(), confident.to_string()]);
            }
        }
        write_atomically(&self.sheet(), sheet::to_csv(rows).as_bytes())
    }

    fn picture_path(&self, case: &Case) -> PathBuf {
        self.folder.join("pictures").join(format!("{}.jpg", case.digest))
    }

    /// Drawn beforehand, since the time that a photograph takes to decode would tell its camera.
    fn draw_pictures(&self, progress: &dyn Progress) -> Result<(), Error> {
        let mut digests = HashSet::new();
        let is_missing = |it: &&Case| digests.insert(it.digest) && !self.picture_path(it).exists();
        let missing: Vec<&Case> = self.protocol.cases.iter().filter(is_missing).collect();
        progress.begin("drawing", missing.len() as u64);
        missing.into_par_iter().try_for_each(|case| {
            if progress.should_stop() {
                return Err(Error::Stopped);
            }
            write_atomically(&self.picture_path(case), &picture::draw(case, self.protocol.side)?)?;
            progress.advance(1);
            Ok(())
        })
    }
}

/// The unions among the classes of the study in whose folder `sheet` lies, if it lies in one.
pub(crate) fn unions_beside(sheet: &Path) -> Result<Vec<Class>, Error> {
    if ![PROTOCOL, JOURNAL].iter().all(|name| sheet.with_file_name(name).is_file()) {
        return Ok(Vec::new());
    }
    Ok(Protocol::read(&sheet.with_file_name(PROTOCOL))?.unions)
}

/// Makes an empty folder the study's own. It will hold the readers' tokens, so it is private.
fn claim(folder: &Path) -> Result<(), Error> {
    let claim = || -> io::Result<bool> {
        std::fs::create_dir_all(folder)?;
        for entry in std::fs::read_dir(folder)? {
            let entry = entry?;
            // A start that failed leaves an empty journal, and a file manager leaves hidden files.
            let is_left_over = entry.file_name() == JOURNAL && entry.metadata()?.len() == 0;
            if !is_left_over && !entry.file_name().as_encoded_bytes().starts_with(b".") {
                return Ok(false);
            }
        }
        #[cfg(unix)]
        std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        Ok(true)
    };
    match claim().map_err(FileError::on("make", folder))? {
        true => Ok(()),
        false => Err(Error::at(folder, "it holds other files; choose a new or empty folder")),
    }
}

fn replay(protocol: &Protocol, entries: Vec<Entry>) -> Option<Vec<Vec<Answer>>> {
    let mut all = vec![Vec::new(); protocol.readers.len()];
    for Entry { reader, position, answer, .. } in entries {
        let answers = &mut all[protocol.readers.iter().position(|seat| seat.name == reader)?];
        check(protocol, answers, position, &answer).ok()?;
        place(answers, position, answer);
    }
    Some(all)
}

/// A reader may answer the next photograph or change an earlier answer, but not skip.
fn check(
    protocol: &Protocol,
    answers: &[Answer],
    position: usize,
    answer: &Answer,
) -> Result<(), Error> {
    if position > answers.len() || position >= protocol.cases.len() {
        return Err(Error::NoSuchPhotograph);
    }
    protocol.classes.contains(&answer.class).then_some(()).ok_or(Error::NoSuchClass)
}

fn place(answers: &mut Vec<Answer>, position: usize, answer: Answer) {
    match answers.get_mut(position) {
        Some(earlier) => *earlier = answer,
        None => answers.push(answer),
    }
}

/// One person's part in a study. A photograph is known only by its position in their own order.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    study: &'a Study,
    number: usize,
    seat: &'a Seat,
}

impl<'a> Reader<'a> {
    /// What the sheet of answers calls them.
    pub fn name(&self) -> &'a str {
        &self.seat.name
    }

    /// The secret in their link.
    pub fn token(&self) -> &'a str {
        &self.seat.token
    }

    /// Their answers so far, which are to the first photographs of their order.
    pub fn answers(&self) -> Vec<Answer> {
        self.study.given().answers[self.number].clone()
    }

    /// The JPEG at `position`, counted from 0.
    pub fn picture(&self, position: usize) -> Result<Vec<u8>, Error> {
        let &case = self.seat.order.get(position).ok_or(Error::NoSuchPhotograph)?;
        let path = self.study.picture_path(&self.study.protocol.cases[case]);
        Ok(std::fs::read(&path).map_err(FileError::on("read", &path))?)
    }

    /// Keeps an answer, in place of any earlier one. It is on disk when this returns.
    pub fn answer(&self, position: usize, answer: Answer) -> Result<(), Error> {
        let given = &mut *self.study.given();
        let answers = &mut given.answers[self.number];
        check(&self.study.protocol, answers, position, &answer)?;
        let time = UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
        let entry = Entry { reader: self.seat.name.clone(), position, answer, time };
        given.journal.append(&entry)?;
        place(answers, position, entry.answer);
        Ok(self.study.write_sheet(&given.answers)?)
    }
}
