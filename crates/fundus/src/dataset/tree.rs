//! What each folder above a photograph stands for: a side, an eye, a label or a patient.

use std::collections::{HashMap, HashSet};

use fundus_image::Eye;

use super::folders::is_known_label;
use super::{Record, Split};
use crate::classes::Label;

/// A numbered folder is one patient's only if it holds no more photographs than this.
const MOST_OF_ONE_PATIENT: usize = 50;
/// No usual scale of grades goes higher.
const HIGHEST_GRADE: u8 = 5;
/// Beside one of these words, a small number is no grade.
const NOT_GRADES: [&str; 10] =
    ["p", "pt", "pat", "patient", "id", "s", "subject", "case", "v", "visit"];
/// The column that keeps the folders inside a patient's, such as those of visits.
const SUBFOLDER: &str = "subfolder";
const USE_A_SHEET: &str = "or add a sheet with the columns `path`, `labels` and `patient`";

/// What a whole set's folders show of how to read each.
pub(super) struct Tree<'a> {
    wrappers: usize,
    sizes: HashMap<&'a [String], usize>,
    /// The folders that hold a numbered folder which can be no grade.
    hold_patients: HashSet<&'a [String]>,
    /// Whether labels lie inside other folders, as in `P1/dr`.
    is_by_patient: bool,
}

impl<'a> Tree<'a> {
    /// `photographs` has the folders of each.
    pub fn new(photographs: &'a [Vec<String>]) -> Self {
        let (sizes, hold_patients) = Default::default();
        let mut tree =
            Self { wrappers: wrappers(photographs), sizes, hold_patients, is_by_patient: false };
        for folders in photographs {
            for (depth, name) in folders.iter().enumerate() {
                *tree.sizes.entry(&folders[..=depth]).or_default() += 1;
                if is_numbered(name) && !may_be_grade(name) {
                    tree.hold_patients.insert(&folders[..depth]);
                }
            }
            let levels = tree.levels(folders, &mut Record::default());
            tree.is_by_patient |= hides_label(folders, &levels);
        }
        tree
    }

    /// What the folders say of a photograph. Its label is in `source_label`, if it has one.
    pub fn record(&self, folders: &[String]) -> Result<Record, String> {
        let mut record = Record::default();
        let levels = self.levels(folders, &mut record);
        let mut levels = &levels[..];
        if let [first, rest @ ..] = levels
            && self.is_by_patient
            && !is_diagnosis(&folders[*first])
        {
            if !is_numbered(&folders[*first]) || rest.is_empty() || hides_label(folders, rest) {
                return Err(format!(
                    "{:?} may be a class, a patient or a site, since such folders hold classes; \
                     put the class folders at the top, {USE_A_SHEET}",
                    folders[*first]
                ));
            }
            record.patient = Some(self.patient(&folders[..=*first])?);
            levels = rest;
        }
        let (mut label, mut subfolders) = (Vec::new(), Vec::new());
        let mut is_in_patient = false;
        for &depth in levels {
            let name = folders[depth].as_str();
            let is_grade = || is_known_label(&format!("{}/{name}", label.join("/")));
            if label.is_empty() || !(is_numbered(name) || is_in_patient) || is_grade() {
                label.push(name);
            } else if may_be_grade(name) && !self.hold_patients.contains(&folders[..depth]) {
                return Err(format!(
                    "{name:?} may be a grade or a patient; name grades as `dr/mild` or `no_dr` \
                     and patients as `P1`, {USE_A_SHEET}"
                ));
            } else if is_diagnosis(name) {
                return Err(format!(
                    "{name:?} is a class inside a patient's folder of another; move it to the \
                     top, {USE_A_SHEET}"
                ));
            } else if record.patient.is_none() {
                record.patient = Some(self.patient(&folders[..=depth])?);
                is_in_patient = true;
            } else {
                subfolders.push(name);
            }
        }
        record.source_label = label.join("/");
        if !subfolders.is_empty() {
            record.columns.insert(SUBFOLDER.into(), subfolders.join("/"));
        }
        Ok(record)
    }

    /// Gives `record` its side and eye, and returns the depths of the other folders.
    fn levels(&self, folders: &[String], record: &mut Record) -> Vec<usize> {
        let mut levels = Vec::new();
        for (depth, name) in folders.iter().enumerate().skip(self.wrappers) {
            match (name.parse::<Split>(), name.parse::<Eye>()) {
                (Ok(split), _) => record.split = Some(split),
                (_, Ok(eye)) if !levels.is_empty() => record.eye = Some(eye),
                _ => levels.push(depth),
            }
        }
        levels
    }

    /// The patient whose folder this is.
    fn patient(&self, folder: &[String]) -> Result<String, String> {
        let (name, size) = (&folder[folder.len() - 1], self.sizes[folder]);
        if size > MOST_OF_ONE_PATIENT {
            return Err(format!(
                "{name:?} holds {size} photographs, too many for one patient, and names no class; \
                 move them into their class's folder, {USE_A_SHEET}"
            ));
        }
        Ok(name.clone())
    }
}

fn is_numbered(name: &str) -> bool {
    name.contains(|it: char| it.is_ascii_digit())
}

/// Whether a name is like `0`, `R2` or `1 - mild`.
fn may_be_grade(name: &str) -> bool {
    let digits: String = name.matches(|it: char| it.is_ascii_digit()).collect();
    let word = name.matches(char::is_alphabetic).collect::<String>().to_lowercase();
    digits.len() <= 2
        && digits.parse().is_ok_and(|grade: u8| grade <= HIGHEST_GRADE)
        && !NOT_GRADES.contains(&word.as_str())
}

/// Whether a name is a known label, or denies one.
fn is_diagnosis(name: &str) -> bool {
    let denies = |label: Label| label.denied().is_some_and(|named| !named.is_empty());
    is_known_label(name) || name.parse().is_ok_and(denies)
}

/// Whether a diagnosis lies under a first level that is none. Any class may have an `other`.
fn hides_label(folders: &[String], levels: &[usize]) -> bool {
    let mut names = levels.iter().map(|&depth| &folders[depth]);
    names.next().is_some_and(|first| !is_diagnosis(first))
        && names.any(|name| is_diagnosis(name) && !name.eq_ignore_ascii_case("other"))
}

/// How many folders merely hold all the rest, as those of an unpacked archive do.
fn wrappers(folders: &[Vec<String>]) -> usize {
    let inside: Vec<&Vec<String>> = folders.iter().filter(|path| !path.is_empty()).collect();
    let wraps = |&depth: &usize| {
        let name = inside.first().and_then(|first| first.get(depth));
        name.is_some_and(|name| !is_known_label(name) && name.parse::<Split>().is_err())
            && inside.iter().all(|path| path.get(depth) == name)
    };
    (0..).take_while(wraps).count()
}
