//! Telling what kind of data a path holds.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::layout::{BUILT_IN, Layout};
use super::locate::Locator;
use super::manifest::{LABELS, PATH, PATIENT};
use super::{Dataset, Error, Split, absolute, folders, manifest};
use crate::sheet::{self, Book, Sheet};

/// The name under which a folder keeps its own layout.
const LAYOUT_FILE: &str = "layout.toml";
/// How deep in a folder its sheets are looked for.
const SHEET_DEPTH: usize = 5;

pub(super) fn read(path: &Path) -> Result<Dataset, Error> {
    let (folder, path) = absolute(path)?;
    let locator = Locator::new(&folder);
    if path.is_dir() {
        read_folder(&locator)
    } else if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")) {
        read_own_layout(&path, &locator)
    } else if sheet::is_sheet(&path) {
        let book = Book::read(&path)?;
        if let Some(set) = described_sheet(&path, &book)? {
            return Ok(set);
        }
        let sheet = book.find(&[PATH, LABELS])?.ok_or_else(|| no_manifest(&path, &book))?;
        let mut set = Dataset::default();
        manifest::read(&sheet, &name_of(&path), &locator, &mut set)?;
        set.note_unlisted(manifest::neighbours(&set, &locator));
        set.describe("a manifest", None);
        Ok(set)
    } else {
        Err(Error::at(&path, "not data; give a folder, a sheet (CSV or Excel) or a layout (TOML)"))
    }
}

/// The set that one sheet holds, if a layout describes it.
pub(super) fn described_sheet(path: &Path, book: &Book) -> Result<Option<Dataset>, Error> {
    let folder = path.parent().unwrap_or(path);
    let own = Some(folder.join(LAYOUT_FILE)).filter(|layout| layout.is_file());
    let own = own.map(|layout| Layout::read(&layout)).transpose()?;
    let Some((layout, sheet)) = recognise(own.iter().chain(&*BUILT_IN), path, book)? else {
        return Ok(None);
    };
    if is_sample(path) {
        return Err(Error::at(path, "a competition's sample answers are not labels"));
    }
    let mut locator = Locator::new(folder);
    // A set with an official split may keep its sheets in a folder beside the photographs.
    let is_apart = sheet::key(&name_of(folder)).replace(' ', "").contains("groundtruth");
    if is_apart && let Some(parent) = folder.parent() {
        locator = Locator::new(parent);
    }
    let others = sheets_in(folder, 1);
    let others: Vec<&Path> = others.iter().map(AsRef::as_ref).collect();
    layout.read_sheets(&[sheet], &others, &locator).map(Some)
}

/// The first of `layouts` whose sheet this is. A manifest keeps its source's columns, but is none.
fn recognise<'a>(
    layouts: impl IntoIterator<Item = &'a Layout>,
    path: &Path,
    book: &Book,
) -> Result<Option<(&'a Layout, Sheet)>, Error> {
    for layout in layouts {
        let manifest = ["path", "labels", "source_label"];
        let manifest = if layout.is_published() { &manifest[..2] } else { &manifest };
        if let Some(sheet) = layout.recognise(path, book)?
            && book.find(manifest)?.is_none()
        {
            return Ok(Some((layout, sheet)));
        }
    }
    Ok(None)
}

fn read_folder(locator: &Locator) -> Result<Dataset, Error> {
    let root = &locator.root;
    if root.join(LAYOUT_FILE).is_file() {
        return read_own_layout(&root.join(LAYOUT_FILE), locator);
    }
    if let Some(set) = read_described(&BUILT_IN, locator)? {
        return Ok(set);
    }
    let (mut manifests, mut registers) = (Vec::new(), Vec::new());
    let mut failure = None;
    for path in sheets_in(root, 1).iter().filter(|path| !is_text(path)) {
        match Book::read(path) {
            Ok(book) => match book.find(&[PATH, LABELS])? {
                Some(sheet) => manifests.push(sheet),
                None if book.find(&[PATH])?.is_some() => {
                    failure = Some(no_manifest(path, &book));
                    registers.extend(book.find(&[PATH, PATIENT])?);
                }
                None => {}
            },
            Err(error) => failure = Some(error.into()),
        }
    }
    if !manifests.is_empty() {
        return read_manifests(&manifests, locator);
    }
    if let Some(layout) = BUILT_IN.iter().find(|layout| layout.recognises_paths(locator)) {
        return layout.read_paths(locator);
    }
    // Beside a sheet that was meant to label them, folders are classes only if they look it.
    let is_in_class =
        |path: &PathBuf| locator.folders(path).iter().any(|it| folders::is_known_label(it));
    if let Some(failure) = failure.filter(|_| !locator.all().iter().any(is_in_class)) {
        return Err(failure);
    }
    let mut set = folders::read(&name_of(root), locator)?;
    for sheet in &registers {
        manifest::add_patients(sheet, locator, &mut set)?;
    }
    if set.records.is_empty() {
        let problem = format!(
            "no labels were found for its {} photographs; put them in a folder for each class, \
             add a sheet with the columns `path` and `labels`, or describe your sheet in a \
             {LAYOUT_FILE}",
            locator.all().len()
        );
        return Err(Error::at(root, problem));
    }
    Ok(set)
}

fn read_own_layout(path: &Path, locator: &Locator) -> Result<Dataset, Error> {
    let layout = [Layout::read(path)?];
    if layout[0].photograph.is_none() {
        return layout[0].read_paths(locator);
    }
    read_described(&layout, locator)?.ok_or_else(|| {
        let problem = format!(
            "no sheet in its folder{} has the columns `{}`",
            if layout[0].sheets.is_some() { " that `sheets` names" } else { "" },
            layout[0].required().join("`, `")
        );
        Error::at(path, problem)
    })
}

/// The set under a folder whose sheets one of `layouts` describes.
fn read_described(layouts: &[Layout], locator: &Locator) -> Result<Option<Dataset>, Error> {
    let is_named = |path: &Path| {
        layouts.iter().any(|it| it.sheets.as_ref().is_some_and(|names| names.matches(path)))
    };
    let paths = sheets_in(&locator.root, SHEET_DEPTH);
    let mut found: Option<&Layout> = None;
    let (mut sheets, mut others, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
    for path in paths.iter().filter(|path| !is_sample(path) && (!is_text(path) || is_named(path))) {
        let book = match Book::read(path) {
            Ok(book) => book,
            Err(error) => {
                unreadable.push((path, error));
                continue;
            }
        };
        let Some((layout, sheet)) = recognise(layouts, path, &book)? else {
            others.push(path.as_path());
            continue;
        };
        if let Some(other) = found.replace(layout).filter(|other| other.name != layout.name) {
            let problem = format!(
                "holds more than one set ({} and {}); name the folder of each",
                other.name, layout.name
            );
            return Err(Error::at(&locator.root, problem));
        }
        sheets.push(sheet);
    }
    // A part of the set must not go missing because its sheet is damaged.
    let is_needed = |path: &Path| match found {
        Some(layout) => path.file_name().is_some_and(|name| layout.split_named(name).is_some()),
        None => layouts.iter().all(|layout| !layout.is_published()),
    };
    if let Some((_, error)) = unreadable.into_iter().find(|(path, _)| is_needed(path)) {
        return Err(error.into());
    }
    found.map(|layout| layout.read_sheets(&sheets, &others, locator)).transpose()
}

/// A folder's one manifest, or its manifest for each side of the split.
fn read_manifests(sheets: &[Sheet], locator: &Locator) -> Result<Dataset, Error> {
    let paths: Vec<&Path> = sheets.iter().map(Sheet::path).collect();
    let sides = sides(&paths);
    if let ([first, second, ..], None) = (&paths[..], &sides) {
        let problem = format!(
            "both {} and {} have labels; name the one to read",
            first.display(),
            second.display()
        );
        return Err(Error::at(&locator.root, problem));
    }
    let mut set = Dataset::default();
    for (position, sheet) in sheets.iter().enumerate() {
        let mut part = Dataset::default();
        manifest::read(sheet, &name_of(&locator.root), locator, &mut part)?;
        part.default_split(sides.as_ref().map(|sides| sides[position]));
        set.append(part);
    }
    set.note_unlisted(locator.all().iter().map(|path| locator.resolve(path)));
    set.describe("a manifest", None);
    Ok(set)
}

/// The sides that paths stand for, if they are siblings such as `train.csv` and `test.csv`, or lie
/// in such siblings, as `train/labels.csv` and `test/labels.csv` do.
pub(super) fn sides(paths: &[impl AsRef<Path>]) -> Option<Vec<Split>> {
    let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
    sides_of_siblings(&paths).or_else(|| {
        let folders: Vec<&Path> = paths.iter().map(|path| path.parent()).collect::<Option<_>>()?;
        sides_of_siblings(&folders).filter(|sides| sides.iter().any(|side| *side != sides[0]))
    })
}

fn sides_of_siblings(paths: &[&Path]) -> Option<Vec<Split>> {
    let folder = paths.get(1)?.parent();
    paths.iter().map(|path| side(path).filter(|_| path.parent() == folder)).collect()
}

fn side(path: &Path) -> Option<Split> {
    sheet::key(path.file_stem()?.to_str()?).split(' ').find_map(|word| word.parse().ok())
}

/// What to call a set that has no name: after its file or folder, unless that says nothing.
pub(super) fn name_of(path: &Path) -> String {
    let name = if path.is_dir() { path.file_name() } else { path.file_stem() };
    let name = name.map_or("data".into(), |name| name.to_string_lossy());
    let is_generic = ["labels", "manifest", "split"].contains(&name.as_ref());
    match path.parent().filter(|_| is_generic || name.parse::<Split>().is_ok()) {
        Some(folder) => name_of(folder),
        None => name.into(),
    }
}

fn no_manifest(path: &Path, book: &Book) -> Error {
    let cause = book.missing_header(&[PATH, LABELS]).to_string();
    let cause = cause.strip_prefix(&format!("{}: ", path.display())).unwrap_or(&cause);
    Error::at(path, format!("{cause}. A {LAYOUT_FILE} beside a sheet can describe other columns"))
}

fn sheets_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let is_shown = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with(['.', '~']) || name == "__MACOSX")
    };
    let walk = WalkDir::new(folder).max_depth(depth).follow_links(true).into_iter();
    let files = walk.filter_entry(is_shown).flatten().filter(|entry| entry.file_type().is_file());
    let mut paths: Vec<_> =
        files.map(|it| it.into_path()).filter(|it| sheet::is_sheet(it)).collect();
    paths.sort();
    paths
}

/// Most text files in a download are licences and notes, so one is read only by name.
fn is_text(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("txt"))
}

/// Kaggle's sample answers have the columns of the labels, and are all zero.
fn is_sample(path: &Path) -> bool {
    let name = sheet::key(&path.file_name().unwrap_or_default().to_string_lossy());
    name.replace(' ', "").starts_with("samplesubmission")
}
