//! Finding the row of the data that a result or a reader's answer speaks of.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::cohort::off_side;
use super::{Error, Exclusion, Flow};
use crate::dataset::{self, Dataset, Record, Split};
use crate::results::Row;

/// Each file of the data once, without its photograph being opened, and what leaves it out.
///
/// Rows that will not be scored stay in the list, so that their results are not taken for those of
/// a namesake in another folder.
pub(crate) fn usable_records(
    dataset: Dataset,
    split: Option<Split>,
    flow: &mut Flow,
) -> (Vec<Record>, Vec<Option<Exclusion>>) {
    let (mut records, mut exclusions) = (Vec::<Record>::new(), Vec::new());
    let mut places = HashMap::new();
    for record in dataset.records.into_iter().chain(dataset.missing) {
        match places.entry(record.path.clone()) {
            Entry::Vacant(place) => {
                place.insert(records.len());
                let unlabelled = (!record.reference.is_known()).then_some(Exclusion::Unlabelled);
                exclusions.push(off_side(&record, split).or(unlabelled));
                records.push(record);
            }
            Entry::Occupied(first) => {
                let conflicts = records[*first.get()].reference.conflicts_with(&record.reference);
                if conflicts {
                    exclusions[*first.get()] = Some(Exclusion::Conflict);
                }
                flow.keeps(Some(if conflicts { Exclusion::Conflict } else { Exclusion::Repeated }));
            }
        }
    }
    (records, exclusions)
}

/// A path's parts from the file upwards, in the form in which spellings are compared.
fn upwards(path: &str) -> impl Iterator<Item = String> {
    let folders = dataset::parts(path).into_iter().rev().skip(1).map(str::to_lowercase);
    std::iter::once(dataset::name_key(path)).chain(folders)
}

/// The first record whose path has some ending, and the second if there is one.
#[derive(Clone, Copy)]
struct Ending {
    number: usize,
    first: usize,
    second: Option<usize>,
}

/// The record that a name means, and how many parts of their paths agree.
#[derive(Clone, Copy)]
pub(crate) struct Match {
    pub record: usize,
    closeness: usize,
    /// The name is of a file that is here, while the record's is missing from among its source's.
    is_doubtful: bool,
}

/// Finds records by paths that may have been written in another folder, or on another machine.
pub(crate) struct Matcher<'a> {
    records: &'a [Record],
    exact: HashMap<&'a Path, usize>,
    /// By the number of the ending that is one part shorter, and the part before it.
    endings: HashMap<(usize, String), Ending>,
    /// Those that are more than labels.
    sources_with_files: HashSet<&'a str>,
}

impl<'a> Matcher<'a> {
    pub fn new(records: &'a [Record]) -> Self {
        let mut endings = HashMap::<_, Ending>::new();
        for (position, record) in records.iter().enumerate() {
            let mut shorter = 0;
            for part in upwards(&record.path.to_string_lossy()) {
                let new = Ending { number: endings.len() + 1, first: position, second: None };
                let entry = endings.entry((shorter, part));
                shorter = entry
                    .and_modify(|it| it.second = it.second.or(Some(position)))
                    .or_insert(new)
                    .number;
            }
        }
        let exact = records.iter().enumerate().map(|(at, it)| (it.path.as_path(), at)).collect();
        let mut sources_with_files = HashSet::new();
        for Record { source, path, .. } in records {
            if !sources_with_files.contains(source.as_str()) && path.is_file() {
                sources_with_files.insert(source.as_str());
            }
        }
        Self { records, exact, endings, sources_with_files }
    }

    /// The record that the path `written` in `sheet` means: that very file or, failing that, the
    /// one whose path ends most like it. Two that fit equally are an error.
    pub fn find(&self, written: &str, sheet: &Path) -> Result<Option<Match>, String> {
        let written = written.trim_matches(['\'', '"']);
        let places = [sheet.with_file_name("").join(written), written.into()];
        let files: Vec<PathBuf> = places.into_iter().filter(|place| place.is_file()).collect();
        let exact = |file: &PathBuf| {
            let file = std::path::absolute(file).ok()?;
            let resolved = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
            self.exact.get(file.as_path()).or_else(|| self.exact.get(resolved()?.as_path()))
        };
        let same = self.exact.get(Path::new(written)).or_else(|| files.iter().find_map(exact));
        if let Some(&record) = same {
            return Ok(Some(Match { record, closeness: usize::MAX, is_doubtful: false }));
        }

        let (mut longest, mut closeness) = (None::<Ending>, 0);
        for part in upwards(written) {
            let Some(&longer) = self.endings.get(&(longest.map_or(0, |it| it.number), part)) else {
                break;
            };
            (longest, closeness) = (Some(longer), closeness + 1);
        }
        let Some(Ending { first, second, .. }) = longest else { return Ok(None) };
        let path = |record: usize| &self.records[record].path;
        // IDRiD's test photographs have the names of its training ones. A file that is here, and is
        // not a copy of the record's, is another photograph.
        let size = |file: &PathBuf| file.metadata().ok().map(|facts| facts.len());
        let differs = |own| files.iter().all(|file| size(file) != Some(own));
        let own_size = size(path(first));
        let is_another = !files.is_empty() && own_size.is_some_and(differs);
        let is_doubtful = !files.is_empty()
            && own_size.is_none()
            && self.sources_with_files.contains(self.records[first].source.as_str());
        match second {
            None => Ok((!is_another).then_some(Match { record: first, closeness, is_doubtful })),
            Some(second) => Err(format!(
                "{written:?} may be {} or {}; write its folder and ending",
                path(first).display(),
                path(second).display()
            )),
        }
    }
}

/// The results in the file `path`, divided among the records, and those that name none.
pub(crate) fn pair(
    matcher: &Matcher,
    rows: Vec<Row>,
    path: &Path,
) -> Result<(Vec<Vec<Row>>, Vec<String>), Error> {
    let fault = |problem| Error::Predictions { path: path.to_owned(), problem };
    let found = rows.iter().map(|row| matcher.find(&row.path, path).map_err(fault));
    let mut found = found.collect::<Result<Vec<_>, _>>()?;
    // ODIR lists photographs that it lacks, and EyePACS has others under those names. Only a folder
    // that holds some of the data's photographs is trusted for the missing ones.
    let folders = rows.iter().map(|row| Path::new(&row.path).parent());
    let trusted: HashSet<_> = (folders.clone().zip(&found))
        .filter_map(|(folder, found)| found.is_some_and(|it| !it.is_doubtful).then_some(folder))
        .collect();
    for (folder, found) in folders.zip(&mut found) {
        found.take_if(|it| it.is_doubtful && !trusted.contains(&folder));
    }
    let mut closest = vec![0; matcher.records.len()];
    for &Match { record, closeness, .. } in found.iter().flatten() {
        closest[record] = closest[record].max(closeness);
    }

    let (mut paired, mut strays) = (vec![Vec::<Row>::new(); closest.len()], Vec::new());
    for (row, found) in rows.into_iter().zip(found) {
        let Some(Match { record, .. }) = found.filter(|it| it.closeness == closest[it.record])
        else {
            strays.push(row.path);
            continue;
        };
        match paired[record].iter().find(|earlier| earlier.frame == row.frame) {
            None => paired[record].push(row),
            Some(earlier) if *earlier == row => {}
            Some(earlier) => {
                return Err(fault(format!(
                    "{:?} and {:?} are different results for {}; keep one",
                    earlier.path,
                    row.path,
                    matcher.records[record].path.display()
                )));
            }
        }
    }
    match (&strays[..], matcher.records) {
        ([stray, ..], [record, ..]) if paired.iter().all(Vec::is_empty) => Err(fault(format!(
            "none of its results is for a photograph of the data: it names {stray:?}, and the data \
             name {}. Results made from altered copies need the file's name without its folder",
            record.path.display()
        ))),
        _ => Ok((paired, strays)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_finds_the_record_whose_path_ends_most_like_it() {
        let paths = ["/set/train/a.jpg", "/set/test/a.jpg", "/set/test/B.jpg", "/set/007.png"];
        let records = paths.map(|path| Record { path: path.into(), ..Record::default() });
        let matcher = Matcher::new(&records);
        for (written, expected) in [
            ("/set/test/a.jpg", Ok(Some(1))),
            ("train/a.jpg", Ok(Some(0))),
            (r"C:\copy\Test\a.JPG", Ok(Some(1))),
            ("b", Ok(Some(2))),
            ("/elsewhere/b.png", Ok(Some(2))),
            ("7", Ok(Some(3))),
            ("c.jpg", Ok(None)),
            ("a.jpg", Err(())),
            ("other/a.jpg", Err(())),
        ] {
            let found = matcher.find(written, Path::new("/nowhere/results.csv"));
            assert_eq!(found.map(|it| it.map(|it| it.record)).map_err(drop), expected, "{written}");
        }
    }

    #[test]
    fn a_missing_photograph_gets_a_result_only_from_a_copy_of_its_set() {
        let root = tempfile::tempdir().unwrap();
        let place = |name: &str| root.path().join(name);
        for name in ["set/1.jpg", "copy/1.jpg", "copy/2.jpg", "other/2.jpeg"] {
            crate::write_atomically(&place(name), b"pixels").unwrap();
        }
        let strays = |data: &[&str], results: [&str; 2]| {
            let record = |name| Record { path: place(name), ..Record::default() };
            let records = Vec::from_iter(data.iter().copied().map(record));
            let row = |name| Row { path: place(name).display().to_string(), ..Row::default() };
            let rows = results.map(row).into();
            pair(&Matcher::new(&records), rows, &place("results.csv")).unwrap().1.len()
        };
        let (with_a_gap, labels_only) = (["set/1.jpg", "set/2.jpg"], ["1.jpg", "2.jpg"]);
        assert_eq!(strays(&with_a_gap, ["set/1.jpg", "other/2.jpeg"]), 1);
        assert_eq!(strays(&with_a_gap, ["copy/1.jpg", "copy/2.jpg"]), 0);
        assert_eq!(strays(&labels_only, ["set/1.jpg", "other/2.jpeg"]), 0);
    }
}
