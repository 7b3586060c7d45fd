//! The project's own sheet: `path,labels`, and optional columns.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fundus_image::Eye;

use super::layout::{BUILT_IN, Wildcards};
use super::locate::{Located, Locator, Scope, photographs};
use super::record::Origin;
use super::{Dataset, Error, Record, absolute};
use crate::classes::{Label, Reference};
use crate::sheet::{self, Column, Row, Sheet};

pub(super) const PATH: &str = "path|file|filename|file name|filepath|file path|image|image name|\
                               image path|image file|image id|photograph|photo";
pub(super) const LABELS: &str = "labels|label|diagnosis|class";
pub(super) const PATIENT: &str = "patient|patient id|patientid|patient no|patient no.|patient nr|\
                                  patient #|patient number|patient code|subject|subject id|\
                                  participant|participant id|pid|mrn|patient name";
const EYE: &str = "eye|laterality";
const SPLIT: &str = "split|subset|partition";
pub(super) const HEADER: [&str; 8] =
    ["path", "labels", "patient", "eye", "source", "split", "assessed", "source_label"];

/// The columns that every kind of sheet may have.
pub(super) struct Columns {
    sheet: Arc<Path>,
    pub path: Column,
    patient: Option<Column>,
    eye: Option<Column>,
    split: Option<Column>,
    others: Vec<(Column, String)>,
}

impl Columns {
    /// `names` are those of the patient, the eye and the split, where they are not the usual ones.
    pub fn new(sheet: &Sheet, path: &str, names: [Option<&str>; 3]) -> Result<Self, sheet::Error> {
        let [patient, eye, split] = names;
        let mut columns = Self {
            sheet: sheet.path().into(),
            path: sheet.require(path)?,
            patient: sheet.column(patient.unwrap_or(PATIENT))?,
            eye: sheet.column(eye.unwrap_or(EYE))?,
            split: sheet.column(split.unwrap_or(SPLIT))?,
            others: (sheet.columns().map(|(column, name)| (column, name.to_owned())))
                .filter(|(_, name)| HEADER.iter().all(|ours| sheet::key(ours) != sheet::key(name)))
                .collect(),
        };
        let used = [Some(columns.path), columns.patient, columns.eye, columns.split];
        columns.leave_out(&used.into_iter().flatten().collect::<Vec<_>>());
        Ok(columns)
    }

    /// Keeps these out of a record's other columns.
    pub fn leave_out(&mut self, columns: &[Column]) {
        self.others.retain(|(column, _)| !columns.contains(column));
    }

    /// A record with neither path nor labels yet.
    pub fn record(&self, row: Row) -> Result<Record, sheet::Error> {
        let other = |(column, name): &(Column, String)| {
            Some((name.clone(), row.given(*column)?.to_owned()))
        };
        Ok(Record {
            patient: row.given(self.patient).map(String::from),
            eye: row.parse(self.eye)?,
            split: row.parse(self.split)?,
            columns: self.others.iter().filter_map(other).collect(),
            origin: Origin { row: Some((self.sheet.clone(), row.number())), ..Origin::default() },
            ..Record::default()
        })
    }
}

/// A label that a user wrote, in a sheet or as a folder's name.
pub(super) fn own_label(text: &str) -> Result<Label, String> {
    if text.parse::<f64>().is_ok() {
        return Err(format!(
            "{text:?} is a number, which names no disease; write a label such as `normal` or \
             `dr/mild`, or say in a layout.toml what each number means"
        ));
    }
    text.parse().map_err(|error: crate::classes::Error| error.to_string())
}

fn labels(row: Row, column: Option<Column>) -> Result<Vec<Label>, sheet::Error> {
    let names = row.given(column).unwrap_or_default().split(';').map(str::trim);
    let labels = names.filter(|name| !name.is_empty()).map(|name| match own_label(name)? {
        label if label.denied().is_some() => Err(format!(
            "{name:?} is no disease, and does not say that the eye is normal; write `normal`, or \
             leave `labels` empty and list what was ruled out in a column `assessed`"
        )),
        label => Ok(label),
    });
    labels.collect::<Result<_, _>>().map_err(|problem| row.error(column, problem))
}

/// The folders of photographs in public sets that come without diagnoses.
fn preferred_folders() -> Vec<Wildcards> {
    let unlabelled = BUILT_IN.iter().filter(|layout| layout.lacks.is_some());
    unlabelled.flat_map(|layout| layout.folders.clone()).collect()
}

/// Adds a manifest's rows to `set`. `name` is the source of those that give none.
pub(super) fn read(
    sheet: &Sheet,
    name: &str,
    locator: &Locator,
    set: &mut Dataset,
) -> Result<(), Error> {
    set.files.push(sheet.path().to_owned());
    let mut columns = Columns::new(sheet, PATH, [None; 3])?;
    let found = sheet.require(LABELS)?;
    columns.leave_out(&[found]);
    let (source, assessed) = (sheet.column("source")?, sheet.column("assessed")?);
    let source_label = sheet.column("source_label")?.unwrap_or(found);
    let preferred = preferred_folders();
    let scope = Scope::new(sheet, &[columns.path], &locator.root, &preferred, &|_| true);
    for row in sheet.rows() {
        if row.text(columns.path).is_empty() {
            return Err(row
                .error(columns.path, "empty; name the photograph, or remove the row")
                .into());
        }
        let reference = match (labels(row, Some(found))?, labels(row, assessed)?) {
            (found, assessed) if assessed.is_empty() => Reference::complete(found),
            (found, assessed) => Reference::new(found, assessed),
        };
        let record = Record {
            reference: reference.map_err(|problem| row.error(found, problem))?,
            source: row.given(source).unwrap_or(name).to_owned(),
            source_label: row.text(source_label).to_owned(),
            ..columns.record(row)?
        };
        set.push(record, locator.locate(row, columns.path, &scope)?);
    }
    Ok(())
}

/// The photographs that lie among a manifest's. Its own folder may hold a great deal else.
pub(super) fn neighbours(set: &Dataset, locator: &Locator) -> Vec<PathBuf> {
    let folders = set.records.iter().filter_map(|record| record.path.parent());
    let common =
        folders.filter(|folder| folder.starts_with(&locator.root)).reduce(|common, next| {
            common.ancestors().find(|folder| next.starts_with(folder)).unwrap_or(common)
        });
    common.map(photographs).unwrap_or_default().iter().map(|path| locator.resolve(path)).collect()
}

/// Labels as a manifest's cell holds them.
pub(super) fn joined(labels: &[Label]) -> String {
    labels.iter().map(Label::as_str).collect::<Vec<_>>().join(";")
}

pub(super) fn write(records: &[&Record]) -> String {
    // Merged sets may spell one column in two ways, and a header may not have it twice.
    let mut keys = BTreeSet::new();
    let names: BTreeSet<&String> = records.iter().flat_map(|it| it.columns.keys()).collect();
    let others: Vec<&String> = names.into_iter().filter(|it| keys.insert(sheet::key(it))).collect();
    let header = HEADER.into_iter().chain(others.iter().map(|name| name.as_str()));
    let row = |record: &&Record| -> Vec<String> {
        let cell = |name: &str| match name {
            "path" => record.path.to_string_lossy().into(),
            "labels" => joined(record.reference.labels()),
            "assessed" => joined(record.reference.assessed()),
            _ => (record.columns.get(name).cloned().or_else(|| record.column(name)))
                .unwrap_or_default(),
        };
        header.clone().map(cell).collect()
    };
    let header: Vec<String> = header.clone().map(String::from).collect();
    sheet::to_csv(std::iter::once(header).chain(records.iter().map(row)))
}

/// A photograph that a sheet names.
#[derive(Clone, Debug, PartialEq)]
pub struct Named {
    /// The file, which may be missing.
    pub path: PathBuf,
    /// The patient's ID.
    pub patient: Option<String>,
    /// Which eye.
    pub eye: Option<Eye>,
}

fn named_in(sheet: &Sheet, path: &str, locator: &Locator) -> Result<Vec<Named>, sheet::Error> {
    let (path, patient, eye) = (sheet.require(path)?, sheet.column(PATIENT)?, sheet.column(EYE)?);
    let preferred = preferred_folders();
    let scope = Scope::new(sheet, &[path], &locator.root, &preferred, &|_| true);
    let named = |row: Row| {
        let (Located::Found(path) | Located::Missing(path)) = locator.locate(row, path, &scope)?;
        Ok(Named { path, patient: row.given(patient).map(String::from), eye: row.parse(eye)? })
    };
    sheet.rows().map(named).collect()
}

/// Gives the records of class folders the patients and eyes that a sheet beside them names.
pub(super) fn add_patients(
    sheet: &Sheet,
    locator: &Locator,
    set: &mut Dataset,
) -> Result<(), Error> {
    let named = named_in(sheet, PATH, locator)?;
    let named: HashMap<&Path, &Named> = named.iter().map(|it| (it.path.as_path(), it)).collect();
    for record in &mut set.records {
        if let Some(Named { patient, eye, .. }) = named.get(record.path.as_path()) {
            record.patient = patient.clone().or(record.patient.take());
            record.eye = eye.or(record.eye);
        }
    }
    set.files.push(sheet.path().to_owned());
    Ok(())
}

/// The photographs that a sheet names, in its order. It need not have labels.
pub fn named_photographs(path: &Path) -> Result<Vec<Named>, Error> {
    let (folder, file) = absolute(path)?;
    let named =
        |record: Record| Named { path: record.path, patient: record.patient, eye: record.eye };
    let book = sheet::Book::read(path)?;
    let mut all = match super::discover::described_sheet(&file, &book)? {
        Some(set) => set.into_rows().into_iter().map(named).collect(),
        None => {
            let names = format!("{PATH}|id code");
            let sheet = book.find(&[&names])?.ok_or_else(|| book.missing_header(&[&names]))?;
            named_in(&sheet, &names, &Locator::new(&folder))?
        }
    };
    // Results name a photograph as the user named its sheet.
    for Named { path: photograph, .. } in &mut all {
        if let (Some(given), Ok(inside)) = (path.parent(), photograph.strip_prefix(&folder)) {
            *photograph = given.join(inside);
        }
    }
    Ok(all)
}
