//! The public sets' own files, against their published counts.

use super::*;
use crate::classes::{Classes, NormalRule, Task};

fn read(name: &str) -> Dataset {
    Dataset::read(&[Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data").join(name)])
        .unwrap()
}

fn check(name: &str) -> Checked {
    let folder = tempfile::tempdir().unwrap();
    read(name).check(&Cache::at(&folder), None, &crate::Silent).unwrap()
}

fn count(records: &[Record], labels: &str) -> usize {
    records.iter().filter(|record| joined(record.reference.labels()) == labels).count()
}

fn stem(record: &Record) -> &str {
    record.path.file_stem().unwrap().to_str().unwrap()
}

#[test]
#[ignore = "needs ../shared"]
fn odir_has_the_published_counts_and_seven_findings() {
    let (sheet, folder) = (read("odir/full_df.csv"), read("odir"));
    assert_eq!((sheet.records.len() + sheet.missing.len(), folder.records.len()), (6392, 5197));
    assert!(folder.unknown.is_empty() && folder.unlisted.is_empty());
    let cases = [
        ("cataract", "cataract", 262, 216),
        ("pathological myopia", "myopia", 227, 187),
        ("dry age-related macular degeneration", "amd/dry", 196, 157),
        ("severe nonproliferative retinopathy", "dr/severe", 144, 115),
        ("glaucoma", "glaucoma", 200, 161),
        ("moderate non proliferative retinopathy", "dr/moderate", 745, 602),
        ("mild nonproliferative retinopathy", "dr/mild", 460, 356),
    ];
    for (phrase, label, listed, present) in cases {
        let count = |records: &[Record]| {
            let matching = records.iter().filter(|record| record.source_label == phrase);
            count(&matching.cloned().collect::<Vec<_>>(), label)
        };
        assert_eq!(count(&sheet.records) + count(&sheet.missing), listed, "{phrase}");
        assert_eq!(count(&folder.records), present, "{phrase}");
    }
    let references = folder.records.iter().map(|record| &record.reference);
    let classes = Classes::of_data(Task::Independent, NormalRule::Stated, references).unwrap();
    assert_eq!(classes.names().join(" "), "dr glaucoma cataract amd hypertension myopia other");
}

#[test]
#[ignore = "needs ../shared"]
fn each_real_sheet_is_told_from_the_others() {
    let cases = [
        ("idrid", "idrid", 516, "", 168),
        ("eyepacs", "eyepacs", 1098, "dr", 0),
        ("drishti", "drishti", 101, "glaucoma", 70),
        ("sheets/aptos", "aptos", 3662, "dr/proliferative", 295),
        ("sheets/messidor2", "messidor-2", 1744, "", 1017),
        ("sheets/origa", "origa", 650, "glaucoma", 168),
        ("sheets/rfmid", "rfmid", 1920, "normal", 401),
    ];
    for (folder, source, rows, labels, expected) in cases {
        let set = read(folder);
        assert!(set.unknown.is_empty() && set.unlisted.is_empty(), "{folder}");
        let records = set.into_rows();
        assert_eq!(
            (&*records[0].source, records.len(), count(&records, labels)),
            (source, rows, expected)
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn idrid_has_six_pairs_of_which_three_conflict() {
    let mut checked = check("idrid");
    // 013 and 397 are one eye photographed twice, which may be joined or not.
    checked.duplicates.retain(|pair| stem(&pair.records[0]) != "IDRiD_013");
    assert_eq!(checked.duplicates.len(), 6);
    let conflicts = checked.duplicates.iter().filter(|pair| pair.conflict);
    let conflicts: Vec<_> =
        conflicts.flat_map(|pair| &pair.records).map(|it| &stem(it)[6..]).collect();
    assert_eq!(conflicts, ["021", "391", "028", "327", "118", "064"]);
    checked.split(&SplitPlan::default(), None).unwrap();
    assert_eq!(checked.side(Split::Test).count(), 103);
}

#[test]
#[ignore = "needs ../shared"]
fn odir_patients_who_share_photographs_are_one() {
    let mut set = read("odir");
    let patients = ["352", "973", "2487", "3185", "2174", "2177"];
    set.records.retain(|record| patients.contains(&record.patient.as_deref().unwrap()));
    let folder = tempfile::tempdir().unwrap();
    let checked = set.check(&Cache::at(&folder), None, &crate::Silent).unwrap();
    let cases = checked.cases.iter().map(|case| (case.group, &case.record));
    let all: Vec<_> =
        cases.chain(checked.left_out.iter().map(|it| (it.group, &it.record))).collect();
    let group =
        |id| all.iter().find(|(_, record)| record.patient.as_deref() == Some(id)).unwrap().0;
    let [a, b, c, d, e, f] = patients.map(group);
    assert!(a == b && c == d && a != c && e != f);
}
