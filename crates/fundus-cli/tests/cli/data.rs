//! `fundus data` and `fundus cache`.

use fundus::photograph::drawn::{self, Drawing};

use crate::support::Scratch;

/// `clinic/`, with ten normal eyes and ten with DR.
fn clinic() -> Scratch {
    let scratch = Scratch::new();
    for seed in 0..20 {
        let class = if seed < 10 { "normal" } else { "dr" };
        scratch.write(&format!("clinic/{class}/{seed}.png"), Drawing::new(seed).png());
    }
    scratch
}

fn row<'a>(table: &'a str, first: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.find(|cells| cells.first() == Some(&first)).unwrap()
}

#[test]
fn it_counts_by_class_and_split_and_writes_a_manifest_that_it_takes_back() {
    let scratch = clinic();
    let ran = scratch.run(&["data", "clinic", "-o", "first.csv"], 0);
    assert_eq!(row(&ran.stdout, "dr")[..5], ["dr", "10", "6", "2", "2"]);
    let first = scratch.read("first.csv");
    assert!(first.starts_with("path,labels,patient,eye,source,split,assessed,source_label\n"));

    scratch.run(&["data", "first.csv", "--seed", "9", "-o", "second.csv"], 0);
    assert_eq!(scratch.read("second.csv"), first);
    let ran = scratch.run(&["data", "clinic", "--test-per-class", "5", "--validation", "0.2"], 0);
    assert_eq!(row(&ran.stdout, "dr")[..5], ["dr", "10", "4", "1", "5"]);
}

#[test]
fn each_fault_is_printed_and_shown_on_the_page() {
    let scratch = clinic();
    scratch.write("clinic/dr/cut.jpg", &Drawing::new(30).jpeg()[..900]);
    scratch.write("clinic/dr/blank.png", drawn::png(&drawn::blank()));
    scratch.write("clinic/dr/copy.jpg", Drawing::new(0).sized(200).jpeg());
    scratch.write("other/a.png", Drawing::new(31).png());
    scratch.write("other/forgotten.png", Drawing::new(32).png());
    scratch.write("other/s.csv", "path,labels\na,<script>\ngone\u{1b}[2J,dr");

    let ran = scratch.run(&["data", "clinic", "other", "-o", "m.csv", "--report", "page.html"], 1);
    let page = scratch.read("page.html");
    let faults = [
        ("no photograph: 1", "gone"),
        ("no row: 1", "forgotten.png"),
        ("of your own: 1", "script"),
        ("unreadable: 1", "cut.jpg"),
        ("ungradable: 1", "blank.png"),
        ("labels conflict: 1", "copy.jpg"),
        ("one source", "dr, 10 of 10 from clinic"),
    ];
    for (title, instance) in faults {
        let mut lines = ran.stdout.lines().skip_while(|line| !line.contains(title)).skip(1).take(2);
        assert!(lines.any(|line| line.contains(instance)), "{title}\n{}", ran.stdout);
        assert!(page.contains(title) && page.contains(instance), "{title}");
    }
    assert!(
        page.contains("data:image") && !page.contains("<script") && !ran.stdout.contains('\u{1b}')
    );
    assert_eq!(scratch.read("m.csv").lines().count(), 1 + 19 + 1);
}

#[test]
fn data_that_cannot_be_used_is_described_and_refused() {
    let scratch = clinic();
    let cases = [
        ("path,labels,patient,split\n1,normal,7,train\n2,normal,7,test", "s.csv, row 3"),
        ("id_code,diagnosis\nabsent,2", "none of the 1 photographs that it lists (aptos)"),
        ("path,labels\n1,", "no photograph can be used"),
    ];
    for (sheet, expected) in cases {
        scratch.write("clinic/s.csv", sheet);
        let ran = scratch.run(&["data", "clinic/s.csv", "-o", "m.csv"], 2);
        assert!(ran.stderr.contains(expected) && ran.stdout.contains("patients"), "{}", ran.stderr);
        assert!(!scratch.path("m.csv").exists());
    }
}

#[test]
fn an_output_never_replaces_the_sheet() {
    let (scratch, sheet) = (clinic(), "path,labels\n1,normal");
    scratch.write("clinic/s.csv", sheet);
    let ran = scratch.run(&["data", "clinic", "-o", "clinic/dr/../s.csv"], 2);
    assert!(ran.stderr.contains("part of the data"));
    assert_eq!(scratch.read("clinic/s.csv"), sheet);

    scratch.write("mine.csv", sheet);
    let ran = scratch.run(&["data", "clinic", "-o", "mine.csv"], 2);
    assert!(ran.stderr.contains("did not write") && scratch.read("mine.csv") == sheet);
    scratch.write("m.csv", "");
    for _ in 0..2 {
        scratch.run(&["data", "clinic", "-o", "m.csv"], 0);
    }
}

#[test]
fn the_cache_is_shown_bounded_and_cleared() {
    let scratch = clinic();
    let mut bounded = scratch.command(&["data", "clinic"]);
    assert!(bounded.env("FUNDUS_CACHE_GB", "0.00002").output().unwrap().status.success());
    assert!(scratch.run(&["cache"], 0).stdout.contains("\n4 entries"));
    scratch.run(&["data", "clinic"], 0);
    assert!(scratch.run(&["cache"], 0).stdout.contains("\n20 entries"));
    assert!(scratch.run(&["cache", "--clear"], 0).stdout.contains("\n0 entries, 0 B of 20"));
}
