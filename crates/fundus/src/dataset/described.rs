//! Reading a set by its [`Layout`].

use std::collections::{HashMap, HashSet};
use std::path::Path;

use fundus_image::Eye;
use regex::Captures;

use super::layout::{Layout, with_slashes};
use super::locate::{Located, Locator, Scope, name_key, parts, without_ending};
use super::manifest::{Columns, LABELS};
use super::rule::{Reading, Rule};
use super::{Dataset, Error, Record, Split};
use crate::sheet::{self, Book, Column, Sheet};

/// In a column's name, makes each row stand for two photographs.
const EYE: &str = "{eye}";

fn for_eye(column: &str, eye: Option<Eye>) -> String {
    column.replace(EYE, &eye.unwrap_or(Eye::Left).to_string())
}

fn group<'a>(captures: &Option<Captures<'a>>, name: &str) -> Option<&'a str> {
    Some(captures.as_ref()?.name(name)?.as_str())
}

/// Where a sheet keeps what it says of one of a row's photographs.
struct Side {
    eye: Option<Eye>,
    columns: Columns,
    /// For each rule, those of its columns that the sheet has.
    labels: Vec<Vec<Column>>,
}

impl Layout {
    /// The columns by which the layout's sheet is known.
    pub fn required(&self) -> Vec<String> {
        let rules = self.labels.iter().filter(|rule| !rule.optional).flat_map(Rule::columns);
        let columns = self.photograph.iter().chain(rules.filter(|name| !self.has_group(name)));
        let columns = columns.chain(&self.patient).chain(&self.eye).chain(&self.split);
        columns.map(|column| for_eye(column, None)).collect()
    }

    /// The file as this layout's sheet, if it is one.
    pub fn recognise(&self, path: &Path, book: &Book) -> Result<Option<Sheet>, sheet::Error> {
        let Some(photograph) = &self.photograph else { return Ok(None) };
        let is_named = self.sheets.as_ref().is_none_or(|names| names.matches(path));
        let sheet = match &self.header {
            Some(header) if is_named => book.headless(&header.columns, header.separator as u8)?,
            None if is_named || self.is_published() => {
                book.find(&self.required().iter().map(String::as_str).collect::<Vec<_>>())?
            }
            _ => None,
        };
        let Some(sheet) = sheet.filter(|it| !self.would_ignore_labels(it)) else { return Ok(None) };
        // A public sheet that was renamed is still known by its photographs' names.
        let column = sheet.require(&for_eye(photograph, None))?;
        let first = sheet.rows().next().and_then(|row| self.captures(row.text(column)));
        Ok((is_named || first.is_some()).then_some(sheet))
    }

    /// Whether a sheet with a public set's columns has diagnoses in another, and so is the user's.
    /// In a sheet with both eyes in a row, such a column describes the patient.
    fn would_ignore_labels(&self, sheet: &Sheet) -> bool {
        let is_in =
            |names: &str, name: &str| names.split('|').any(|it| sheet::key(it) == sheet::key(name));
        let is_used = |name| self.labels.iter().flat_map(Rule::columns).any(|it| is_in(it, name));
        self.is_published()
            && !self.photograph.as_ref().is_some_and(|column| column.contains(EYE))
            && sheet.columns().any(|(_, name)| is_in(LABELS, name) && !is_used(name))
    }

    /// Whether the paths under a folder are those of this layout, which has no sheet.
    pub fn recognises_paths(&self, locator: &Locator) -> bool {
        if self.photograph.is_some() {
            return false;
        }
        let is_listed = |path: &&Path| {
            let text = with_slashes(path);
            let captures = self.captures(&text);
            let lists = |rule: &Rule| {
                let mut values = rule.columns().iter().filter_map(|name| group(&captures, name));
                values.any(|value| rule.lists(value))
            };
            captures.is_some() && self.labels.iter().all(lists)
        };
        let listed = self.admitted(locator).filter(is_listed).count();
        listed > 0 && listed as f64 >= self.least_share * self.admitted(locator).count() as f64
    }

    /// The set whose labels are in its paths.
    pub fn read_paths(&self, locator: &Locator) -> Result<Dataset, Error> {
        if let Some(problem) = &self.lacks {
            return Err(Error::at(&locator.root, problem));
        }
        let mut set = Dataset::default();
        for path in self.admitted(locator) {
            let text = with_slashes(path);
            let captures = self.captures(&text);
            if captures.is_some() {
                let split = locator.folders(path).iter().rev().find_map(|it| self.split_named(it));
                let mut record = Record::default();
                self.place(&mut record, split);
                self.label(&mut record, &text, &captures, |_| Vec::new(), &mut set);
                set.push(record, Located::Found(locator.resolve(path)));
            }
        }
        Ok(self.finish(set, locator))
    }

    /// The set whose labels are in `sheets`. `others` may pair its photographs.
    pub fn read_sheets(
        &self,
        sheets: &[Sheet],
        others: &[&Path],
        locator: &Locator,
    ) -> Result<Dataset, Error> {
        let mut set = Dataset::default();
        let mut earlier = HashSet::new();
        for sheet in sheets {
            let before = (set.records.len(), set.missing.len());
            set.files.push(sheet.path().to_owned());
            self.read_sheet(sheet, locator, &mut set)?;
            // ODIR ships the same rows in two sheets.
            let mut these = HashSet::new();
            for (records, from) in [(&mut set.records, before.0), (&mut set.missing, before.1)] {
                let added = records.split_off(from);
                records.extend(added.into_iter().filter(|record| {
                    let name = name_key(&record.path.to_string_lossy());
                    let identity = (name, record.split, record.reference.clone());
                    let is_new = !self.is_published() || !earlier.contains(&identity);
                    these.insert(identity);
                    is_new
                }));
            }
            earlier.extend(these);
        }
        self.pair(others, &mut set)?;
        Ok(self.finish(set, locator))
    }

    fn read_sheet(&self, sheet: &Sheet, locator: &Locator, set: &mut Dataset) -> Result<(), Error> {
        let split = sheet.path().file_name().and_then(|name| self.split_named(name));
        let admits = |path: &Path| {
            let lies_in = locator.folders(path).iter().rev().find_map(|it| self.split_named(it));
            !self.skips(path, locator) && split.zip(lies_in).is_none_or(|(ours, its)| ours == its)
        };
        let folder = sheet.path().parent().unwrap_or(&locator.root);
        let only = self.only.as_deref().map(|name| sheet.column(name)).transpose()?.flatten();
        let sides = self.sides(sheet)?;
        let names: Vec<Column> = sides.iter().map(|side| side.columns.path).collect();
        let scope = Scope::new(sheet, &names, folder, &self.folders, &admits);
        for row in sheet.rows() {
            for Side { eye, columns, labels } in &sides {
                let name = row.text(columns.path);
                let lacks_this_eye = eye.is_some() && row.given(columns.path).is_none();
                if lacks_this_eye
                    || row.given(only).is_some_and(|only| name_key(only) != name_key(name))
                {
                    continue;
                }
                let mut record = columns.record(row)?;
                record.eye = record.eye.or(*eye);
                self.place(&mut record, split);
                let cells = |rule: usize| labels[rule].iter().map(|&it| row.text(it)).collect();
                self.label(&mut record, name, &self.captures(name), cells, set);
                set.push(record, locator.locate(row, columns.path, &scope)?);
            }
        }
        Ok(())
    }

    fn sides(&self, sheet: &Sheet) -> Result<Vec<Side>, sheet::Error> {
        let photograph = self.photograph.as_deref().unwrap_or_default();
        let both = [Some(Eye::Left), Some(Eye::Right)];
        let eyes = if photograph.contains(EYE) { &both[..] } else { &[None] };
        let mut sides = Vec::new();
        for &eye in eyes {
            let names = [&self.patient, &self.eye, &self.split].map(Option::as_deref);
            let columns = Columns::new(sheet, &for_eye(photograph, eye), names)?;
            let mut labels = Vec::new();
            for rule in &self.labels {
                let found = rule.columns().iter().map(|name| sheet.column(&for_eye(name, eye)));
                labels.push(found.filter_map(Result::transpose).collect::<Result<_, _>>()?);
            }
            sides.push(Side { eye, columns, labels });
        }
        // One eye's cells are not columns of the other.
        if let [left, right] = &mut sides[..] {
            let own = [&*left, &*right].map(|side| [side.labels.concat(), vec![side.columns.path]]);
            let own = own.concat().concat();
            [left, right].into_iter().for_each(|side| side.columns.leave_out(&own));
        }
        Ok(sides)
    }

    /// Gives a record the side that its sheet or folder stands for, unless the user wrote one.
    fn place(&self, record: &mut Record, side: Option<Split>) {
        if record.split.is_none() && side.is_some() {
            (record.split, record.origin.official) = (side, self.is_published());
        }
    }

    /// Fills in the labels from each rule's `cells`, and whatever the name gives.
    fn label<'a>(
        &self,
        record: &mut Record,
        name: &str,
        captures: &Option<Captures<'a>>,
        cells: impl Fn(usize) -> Vec<&'a str>,
        set: &mut Dataset,
    ) {
        let mut reading = Reading::default();
        for (position, rule) in self.labels.iter().enumerate() {
            let mut cells = cells(position);
            cells.extend(rule.columns().iter().filter_map(|column| group(captures, column)));
            rule.read(name, &cells, &mut reading);
            if position == 0 {
                record.source_label = cells.join(" ");
            }
        }
        record.reference = reading.reference();
        record.source.clone_from(&self.name);
        record.patient = record.patient.take().or(group(captures, "patient").map(String::from));
        record.eye = record.eye.or(group(captures, "eye").and_then(|eye| eye.parse().ok()));
        for value in reading.unknown {
            set.unknown.entry((self.name.clone(), value)).or_insert_with(|| name.to_owned());
        }
    }

    /// Names each patient of a sheet of pairs after their left eye.
    fn pair(&self, sheets: &[&Path], set: &mut Dataset) -> Result<(), sheet::Error> {
        let Some([left, right]) = &self.pairs else { return Ok(()) };
        let mut owners = HashMap::new();
        for book in sheets.iter().filter_map(|path| Book::read(path).ok()) {
            let Some(sheet) = book.find(&[left, right])? else { continue };
            set.files.push(sheet.path().to_owned());
            let (left, right) = (sheet.require(left)?, sheet.require(right)?);
            for row in sheet.rows() {
                let patient = name_key(row.given(left).unwrap_or(row.text(right)));
                for (column, eye) in [(left, Eye::Left), (right, Eye::Right)] {
                    owners.insert(name_key(row.text(column)), (patient.clone(), eye));
                }
            }
        }
        for record in set.records.iter_mut().chain(&mut set.missing) {
            if let Some((patient, eye)) = owners.get(&name_key(&record.path.to_string_lossy())) {
                (record.patient, record.eye) = (Some(patient.clone()), Some(*eye));
            }
        }
        Ok(())
    }

    fn finish(&self, mut set: Dataset, locator: &Locator) -> Dataset {
        // A download that holds only the training part has no split to keep.
        let is_divided = set.records.iter().any(|record| record.split > Some(Split::Train));
        for record in set.rows().filter(|record| record.origin.official && !is_divided) {
            (record.split, record.origin.official) = (None, false);
        }
        set.files.extend(self.file.clone());
        set.note_unlisted(self.admitted(locator).map(|path| locator.resolve(path)));
        set.describe(
            if self.is_published() { "a public set" } else { "your layout" },
            self.credit.as_deref(),
        );
        set
    }

    /// The pattern's groups in a file's name or, in a layout with no sheet, in its whole path.
    fn captures<'a>(&self, name: &'a str) -> Option<Captures<'a>> {
        let subject = if self.photograph.is_some() { parts(name).pop()? } else { name };
        self.pattern.as_ref()?.0.captures(without_ending(subject))
    }

    fn skips(&self, path: &Path, locator: &Locator) -> bool {
        let inside = path.strip_prefix(&locator.root).unwrap_or(path);
        self.skip.as_ref().is_some_and(|skip| inside.iter().any(|name| skip.matches(name)))
    }

    fn admitted<'a>(&'a self, locator: &'a Locator) -> impl Iterator<Item = &'a Path> {
        locator.all().iter().map(AsRef::as_ref).filter(|path| !self.skips(path, locator))
    }
}
