//! A folder of class folders, with or without folders for the split.

use std::collections::BTreeSet;

use super::locate::{Located, Locator};
use super::manifest::own_label;
use super::tree::Tree;
use super::{Dataset, Error, Record};
use crate::classes::{Label, Reference};

/// Whether a folder's name is a label that the program knows.
pub(super) fn is_known_label(name: &str) -> bool {
    name.parse::<Label>().is_ok_and(|label| label.is_known())
}

pub(super) fn read(name: &str, locator: &Locator) -> Result<Dataset, Error> {
    let folders: Vec<Vec<String>> = locator.all().iter().map(|it| locator.folders(it)).collect();
    let tree = Tree::new(&folders);
    let mut set = Dataset::default();
    let mut classes = BTreeSet::new();
    let mut found = Vec::new();
    for (path, folders) in locator.all().iter().zip(&folders) {
        let refusal = |problem| Error::at(path.parent().unwrap_or(path), problem);
        let record = Record { source: name.to_owned(), ..tree.record(folders).map_err(refusal)? };
        if !record.source_label.is_empty() {
            let label = own_label(&record.source_label).map_err(refusal)?;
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
