//! A folder of class folders, with or without folders for the split.

use std::collections::{BTreeSet, HashMap};

use super::locate::{Located, Locator};
use super::manifest::own_label;
use super::{Dataset, Error, Record, Split};
use crate::classes::{Label, Reference};

/// A numbered folder inside a class is one patient's if it holds no more photographs than this.
const MOST_OF_ONE_PATIENT: usize = 50;

/// Whether a folder's name is a label that the program knows.
pub(super) fn is_known_label(name: &str) -> bool {
    name.parse::<Label>().is_ok_and(|label| label.is_known())
}

pub(super) fn read(name: &str, locator: &Locator) -> Result<Dataset, Error> {
    let folders: Vec<Vec<String>> = locator.all().iter().map(|it| locator.folders(it)).collect();
    let wrappers = wrappers(&folders);
    let mut sizes = HashMap::<&[String], usize>::new();
    for path in &folders {
        (1..=path.len()).for_each(|depth| *sizes.entry(&path[..depth]).or_default() += 1);
    }
    let mut set = Dataset::default();
    let mut classes = BTreeSet::new();
    let mut found = Vec::new();
    for (path, folders) in locator.all().iter().zip(&folders) {
        let mut record = Record { source: name.to_owned(), ..Record::default() };
        let mut levels: Vec<&str> = Vec::new();
        for (depth, folder) in folders.iter().enumerate().skip(wrappers) {
            let is_numbered = folder.contains(|it: char| it.is_ascii_digit());
            if let Ok(split) = folder.parse::<Split>() {
                record.split = Some(split);
            } else if levels.is_empty() || !is_numbered {
                levels.push(folder);
            } else if sizes[&folders[..=depth]] <= MOST_OF_ONE_PATIENT {
                record.patient = Some(folder.clone());
                break;
            }
        }
        if !levels.is_empty() {
            record.source_label = levels.join("/");
            let label = own_label(&record.source_label)
                .map_err(|problem| Error::at(path.parent().unwrap_or(path), problem))?;
            classes.extend(label.denied().unwrap_or_else(|| vec![label.top()]));
            found.push((record, label, path));
        }
    }
    for (record, label, path) in found {
        // The folders say nothing of a disease that has none, except that a normal eye lacks it.
        let reference = if label.is_normal() {
            Reference::complete(vec![label])
        } else {
            // An eye in `no_dr` or `negative` lacks every class, but was not called normal.
            let labels = Vec::from_iter(label.denied().is_none().then_some(label));
            Reference::new(labels, classes.iter().cloned().collect())
        };
        let record = Record { reference: reference?, ..record };
        set.push(record, Located::Found(locator.resolve(path)));
    }
    set.note_unlisted(locator.all().iter().map(|path| locator.resolve(path)));
    set.describe("class folders", None);
    Ok(set)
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
