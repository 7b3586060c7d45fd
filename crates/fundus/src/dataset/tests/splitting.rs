use std::collections::HashMap;

use fundus_image::{Fingerprint, Ungradable, drawn};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::classes::Reference;

/// A row as the split sees it. Rows of one `picture` are duplicates.
#[derive(Clone, Debug, Default)]
struct Row {
    picture: usize,
    patient: Option<usize>,
    label: usize,
    split: Option<Split>,
    official: bool,
}

const LABELS: [&str; 3] = ["normal", "dr", "amd"];

fn fingerprint(picture: usize) -> Fingerprint {
    let mut bytes = [0; Fingerprint::BYTES];
    blake3::Hasher::new().update(&picture.to_le_bytes()).finalize_xof().fill(&mut bytes);
    Fingerprint::from_bytes(bytes)
}

fn checked(rows: &[Row]) -> Checked {
    let record = |(position, row): (usize, &Row)| Record {
        path: format!("{position}.png").into(),
        reference: Reference::complete(vec![LABELS[row.label].parse().unwrap()]).unwrap(),
        patient: row.patient.map(|patient| patient.to_string()),
        split: row.split,
        origin: Origin { official: row.official, ..Origin::default() },
        ..Record::default()
    };
    let opened =
        |row: &Row| Ok((Digest::of(&row.picture.to_le_bytes()), fingerprint(row.picture), None));
    let records = rows.iter().enumerate().map(record).collect();
    Dataset { records, ..Dataset::default() }.sort_out(rows.iter().map(opened).collect())
}

/// Two eyes of each of 200 patients, of whom 140 are normal, 40 have DR and 20 AMD.
fn clinic() -> Vec<Row> {
    let label = |patient: usize| usize::from(patient >= 140) + usize::from(patient >= 180);
    (0..400)
        .map(|it| Row {
            picture: it,
            patient: Some(it / 2),
            label: label(it / 2),
            ..Row::default()
        })
        .collect()
}

fn split(rows: &[Row], plan: SplitPlan) -> Checked {
    let mut checked = checked(rows);
    checked.split(&plan, None).unwrap();
    checked
}

fn counts(checked: &Checked, label: &str) -> [usize; 3] {
    let has = |case: &&Case| case.record.reference.labels()[0].as_str() == label;
    Split::ALL.map(|side| checked.side(side).filter(has).count())
}

fn sides(checked: &Checked) -> BTreeMap<Digest, Option<Split>> {
    checked.cases.iter().map(|case| (case.digest, case.record.split)).collect()
}

#[test]
fn each_class_is_divided_in_proportion_whatever_the_order_of_rows() {
    let (mut rows, plan) = (clinic(), SplitPlan::default());
    let checked = split(&rows, plan);
    assert_eq!(
        LABELS.map(|label| counts(&checked, label)),
        [[196, 42, 42], [56, 12, 12], [28, 6, 6]]
    );
    rows.reverse();
    assert_eq!(sides(&split(&rows, plan)), sides(&checked));
    assert_ne!(sides(&split(&rows, SplitPlan { seed: 1, ..plan })), sides(&checked));
}

#[test]
fn many_small_sources_still_give_a_test_side() {
    let mut checked = checked(&clinic());
    checked.cases.iter_mut().for_each(|case| case.record.source = format!("site {}", case.group));
    checked.split(&SplitPlan::default(), None).unwrap();
    assert_eq!(counts(&checked, "amd"), [28, 6, 6]);
}

#[test]
fn a_given_test_side_stays_as_it_is_and_validation_is_carved_from_training() {
    let mut rows = clinic();
    for (position, row) in rows.iter_mut().enumerate() {
        row.split = Some(if position < 80 { Split::Test } else { Split::Train });
    }
    assert_eq!(counts(&split(&rows, SplitPlan::default()), "normal"), [170, 30, 80]);
}

#[test]
fn a_balanced_test_set_has_one_photograph_a_patient() {
    let plan = SplitPlan { test_per_class: Some(10), validation: 0.2, ..SplitPlan::default() };
    let balanced = split(&clinic(), plan);
    assert_eq!(
        LABELS.map(|label| counts(&balanced, label)),
        [[208, 52, 10], [48, 12, 10], [16, 4, 10]]
    );
    assert_eq!(
        balanced.side(Split::Test).map(|it| &it.record.patient).collect::<HashSet<_>>().len(),
        30
    );

    let error = checked(&clinic()).split(&SplitPlan { test_per_class: Some(21), ..plan }, None);
    assert!(error.unwrap_err().to_string().contains("21 patients with `amd`, and 20"));
}

#[test]
fn an_official_test_set_stays_whole_and_its_leaks_leave_training() {
    let row = |picture, label, split| Row {
        picture,
        label,
        split: Some(split),
        official: true,
        patient: None,
    };
    let (train, test) = (Split::Train, Split::Test);
    let rows = [
        row(1, 0, train),
        row(1, 1, test),
        row(2, 1, train),
        row(2, 1, test),
        row(3, 0, train),
        row(3, 1, train),
    ];
    let checked = split(&rows, SplitPlan::default());
    assert_eq!(checked.side(test).count(), 2);
    let mut reasons: Vec<_> = checked.left_out.iter().map(|left| left.reason.clone()).collect();
    reasons.sort();
    assert_eq!(reasons, [Reason::Conflict, Reason::Conflict, Reason::Leak, Reason::Leak]);
}

#[test]
fn a_users_split_that_leaks_is_refused_with_its_rows() {
    let cases = [
        ("a.png,dr,P-01,train\nb.png,dr,p 01,test", true),
        ("a.png,dr,1,train\ncopy.png,dr,2,test", true),
        ("12_left.png,dr,,train\n12_right.png,dr,,test", true),
        ("12_left.png,dr,1,train\n12_right.png,dr,2,test", false),
        ("a.png,dr,NA,train\nb.png,dr,NA,test", false),
    ];
    let folder = Folder::with(&[], &[]);
    folder.draw(&[("a.png", 1), ("b.png", 2), ("12_left.png", 3), ("12_right.png", 4)]);
    folder.write("copy.png", Drawing::new(1).sized(200).jpeg());
    for (rows, leaks) in cases {
        folder.write("s.csv", format!("path,labels,patient,split\n{rows}"));
        let refusal = folder.check(&["s.csv"]).split(&SplitPlan::default(), None).err();
        let names_both = |error: Error| {
            ["s.csv, row 2", "s.csv, row 3"].map(|it| error.to_string().contains(it))
        };
        assert_eq!(refusal.map(names_both), leaks.then_some([true; 2]), "{rows}");
    }
}

#[test]
fn eyes_that_share_a_name_stay_together_without_being_given_an_id() {
    let cases = [
        ("12_left", "12_Right", true),
        ("12L", "12R_2", true),
        ("Smith OS", "Smith OD", true),
        ("img_left_3", "img_right_3", true),
        ("img_left_3", "img_right_4", false),
        ("12_left", "13_right", false),
        ("normal", "normar", false),
        ("dr/12_left", "normal/12_right", true),
        ("ann/left", "ann/right", true),
        ("ann/left", "bob/right", false),
    ];
    for (one, other, together) in cases {
        let records = [one, other]
            .map(|name| Record { path: format!("{name}.png").into(), ..Record::default() });
        assert_eq!(patient_groups(&records) == [0, 0], together, "{one} {other}");
    }
}

#[test]
fn a_name_that_everyone_shares_joins_only_the_two_eyes() {
    for name in ["{n}/photo_{eye}.png", "2024_{eye}_{n}.png"] {
        let record = |position: usize| {
            let name = name.replace("{n}", &(position / 2).to_string());
            Record {
                path: name.replace("{eye}", ["L", "R"][position % 2]).into(),
                ..Record::default()
            }
        };
        let groups = patient_groups(&(0..30).map(record).collect::<Vec<_>>());
        assert_eq!(groups, (0..30).map(|position| position / 2 * 2).collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn the_check_leaves_out_what_cannot_be_trusted() {
    let sheet =
        "path,labels\ngood,dr\ngood.png,dr\ncut,dr\nblank,dr\nsilent,\none,dr\nother,normal";
    let folder = Folder::with(&[], &[("s.csv", sheet)]);
    folder.draw(&[("good.png", 1), ("silent.png", 2), ("one.png", 3), ("other.png", 3)]);
    folder.write("cut.jpg", &Drawing::new(4).jpeg()[..900]);
    folder.write("blank.png", drawn::png(&drawn::blank()));
    // The second time, from the cache.
    for _ in 0..2 {
        let checked = folder.check(&["s.csv"]);
        assert_eq!(folder.name(&checked.cases[0].record.path), "good.png");
        let reasons: Vec<_> = checked.left_out.iter().map(|left| &left.reason).collect();
        use Reason::{Conflict, Repeated, Unlabelled, Unreadable};
        let as_expected = matches!(
            reasons[..],
            [
                Repeated,
                Unreadable(_),
                Reason::Ungradable(Ungradable::Blank),
                Unlabelled,
                Conflict,
                Conflict
            ]
        );
        assert!(as_expected, "{reasons:?}");
    }
}

#[test]
fn what_a_model_has_seen_takes_its_patients_other_photographs_with_it() {
    let mut rows = clinic()[..8].to_vec();
    // Left out as a conflict, yet it shows that the model knows the fourth patient.
    rows.push(Row { picture: 7, label: 1, ..Row::default() });
    let mut checked = checked(&rows);
    assert_eq!(checked.leave_out_seen(&[fingerprint(0), fingerprint(7), fingerprint(99)]), 3);
    let patients: Vec<_> =
        checked.cases.iter().filter_map(|it| it.record.patient.as_deref()).collect();
    assert_eq!(patients, ["1", "1", "2", "2"]);
}

fn any_row() -> impl Strategy<Value = Row> {
    let split = prop::option::weighted(0.3, prop::sample::select(&Split::ALL[..]));
    (0..60_usize, prop::option::of(0..40_usize), 0..3_usize, split, prop::bool::weighted(0.9))
        .prop_map(|(picture, patient, label, split, official)| Row {
            picture,
            patient,
            label,
            split,
            official,
        })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_patient_and_no_picture_is_ever_on_two_sides(
        rows in prop::collection::vec(any_row(), 1..50),
        seed: u64, validation in 0.0..0.5, test in 0.0..0.5, test_per_class in prop::option::weighted(0.3, 1..3_usize),
    ) {
        let mut checked = checked(&rows);
        match checked.split(&SplitPlan { seed, validation, test, test_per_class }, None) {
            Err(Error::Leak { .. }) => prop_assert!(rows.iter().any(|row| row.split.is_some() && !row.official)),
            Err(_) => prop_assert!(test_per_class.is_some() || checked.cases.is_empty()),
            Ok(()) => {
                prop_assert_eq!(checked.cases.len() + checked.left_out.len(), rows.len());
                let mut sides = HashMap::new();
                for case in &checked.cases {
                    let side = case.record.split.unwrap();
                    for key in case.record.patient.iter().cloned().chain([case.digest.to_string()]) {
                        prop_assert_eq!(*sides.entry(key).or_insert(side), side);
                    }
                }
            }
        }
    }
}
