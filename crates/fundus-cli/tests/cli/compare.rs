//! `fundus compare`. Apart from Drishti's graders, the readers here are made up.

use serde_json::json;

use crate::evaluate::{assert_holds, run};
use crate::support::{Scratch, shared};

/// A letter a photograph: its class, in capitals if the answer is confident; `-` is a skip.
const REFERENCE: &str = "nnnddddggg";
const RUNS: [&str; 2] = ["NNNDDDnGGN", "NNdDDDDGGg"];
const READERS: [(&str, &str); 3] =
    [("Ann", "NNNnDDNGgG"), ("Bo", "NNgNdDNGN-"), ("Cy", "NNNDDnNGGG")];

const COMPARE: &str = "compare labels.csv --runs run0.csv run1.csv --readers readers.csv --out out";

fn class(letter: char) -> &'static str {
    match letter.to_ascii_lowercase() {
        'n' => "normal",
        'd' => "dr",
        'g' => "glaucoma",
        _ => "",
    }
}

fn lines(letters: &str, line: impl Fn(String, char) -> String) -> String {
    letters
        .chars()
        .enumerate()
        .map(|(at, letter)| line(format!("eye{at}.jpg"), letter) + "\n")
        .collect()
}

fn study() -> Scratch {
    let scratch = Scratch::new();
    let labels = lines(REFERENCE, |path, letter| {
        let grade = if path == "eye3.jpg" { "/mild" } else { "" };
        format!("{path},{}{grade},Image {}", class(letter), &path[3..4])
    });
    scratch.write("labels.csv", format!("path,labels,question\n{labels}"));
    for (number, letters) in RUNS.iter().enumerate() {
        let rows = lines(letters, |path, letter| {
            format!("{path},{},{}", class(letter), if letter.is_uppercase() { 0.9 } else { 0.4 })
        });
        scratch.write(&format!("run{number}.csv"), format!("path,prediction,confidence\n{rows}"));
    }
    let rows = READERS.map(|(name, letters)| {
        lines(letters, |path, letter| {
            format!("{name},{path},{},{}", class(letter), letter.is_uppercase())
        })
    });
    scratch.write("readers.csv", format!("reader,path,answer,confident\n{}", rows.concat()));
    scratch
}

#[test]
fn runs_and_readers_get_the_figures_worked_by_hand() {
    let scratch = study();
    let ran = run(&scratch, COMPARE, 0);
    // Bo skipped the last photograph. Of the other nine the runs have 8 and 8, the readers 7, 5, 7.
    let expected = json!({
        "/counts/left_out": { "unanswered": 1 },
        "/readers/Bo": { "answered": 9, "skipped": 1, "right": 5 },
        "/main/photographs": 9,
        "/main/accuracy/model/mean": 8.0 / 9.0,
        "/main/accuracy/readers/mean": 19.0 / 27.0,
        "/main/accuracy/welch/t": 2.5,
        // With two degrees of freedom, p = 1 - t / √(t² + 2).
        "/main/accuracy/welch/p": 1.0 - 2.5 / 8.25_f64.sqrt(),
        "/main/accuracy/obuchowski_rockette/estimate/value": 5.0 / 27.0,
        "/main/classes/dr/sensitivity/readers/mean": 0.5,
        "/main/agreement/model/mean": 1.0,
        "/main/confident_wrong/readers/mean": 5.0 / 27.0,
        "/undisputed/photographs": 8,
        "/undisputed/accuracy/readers/mean": 19.0 / 24.0,
        "/every_answer/accuracy/model/mean": 0.85,
        "/every_answer/accuracy_of_all/readers/mean": 0.7,
    });
    assert_holds(&scratch, "out/comparison.json", expected);
    assert!(ran.stdout.contains("2 runs against 3 readers"), "{}", ran.stdout);
    assert!(scratch.read("out/tables/missed-by-readers.csv").contains("\ndr/mild,1,1,1,0,0\n"));
    assert!(scratch.read("out/tables/confusion.csv").contains("\nReaders,dr,0.5,0,0.5,0,0,0\n"));
    assert!(scratch.read("out/figures/overall.svg").contains("p = 0.130"));
    assert!(!scratch.read("out/report.html").contains("majority"));
}

#[test]
fn a_forms_export_gives_the_same_as_the_sheet() {
    let scratch = study();
    run(&scratch, COMPARE, 0);
    let expected = scratch.read("out/comparison.json");
    let titles: [fn(usize) -> String; 3] = [
        |at| format!("eye{at}.jpg,eye{at}.jpg: confident?"),
        |at| format!("{}. What is the diagnosis? (eye{at}),Are you confident?", at + 1),
        |at| format!("Image {at},Your view"),
    ];
    for title in titles {
        let mut form = format!(
            "Timestamp,Name,Years in practice,{}\n",
            Vec::from_iter((0..10).map(title)).join(",")
        );
        for (name, letters) in READERS {
            let cells = letters.chars().map(|letter| {
                let answer = class(letter).replace("dr", "Diabetic retinopathy (DR)");
                format!(
                    "{answer},{}",
                    if letter.is_uppercase() { "Confident" } else { "Not confident" }
                )
            });
            form +=
                &format!("2026/03/01 9:00:00 AM,{name},4,{}\n", Vec::from_iter(cells).join(","));
        }
        scratch.write("readers.csv", form);
        run(&scratch, COMPARE, 0);
        assert_eq!(scratch.read("out/comparison.json"), expected);
    }
}

#[test]
fn independent_findings_answer_only_what_the_readers_were_asked() {
    let scratch = Scratch::new();
    scratch.write("labels.csv", "path,labels,assessed\na,glaucoma,glaucoma\nb,,glaucoma\nc,glaucoma,glaucoma\nd,,glaucoma\n");
    scratch.write("run.csv", "path,findings,p_dr,p_glaucoma\na,dr;glaucoma,0.9,0.6\nb,dr,0.9,0.1\nc,,0.1,0.2\nd,,0.1,0.15\n");
    scratch.write("ann.csv", "path,answer\na,Glaucoma\nb,normal\nc,glaucoma\nd,glaucoma\n");
    run(&scratch, "compare labels.csv --runs run.csv --readers ann.csv --out out", 0);
    let expected = json!({
        "/runs/run.csv/right": 3,
        "/readers/ann/right": 3,
        "/main/macro/auroc/values": [[1.0], [0.75]],
        "/main/accuracy/welch": null,
        "/main/agreement/readers": null,
    });
    assert_holds(&scratch, "out/comparison.json", expected);
}

#[test]
fn answers_that_cannot_be_used_are_refused_with_their_cause() {
    for (readers, expected) in [
        ("reader,path,answer\nAnn,eye0.jpg,glaucomma\n", "row 2, column `answer`"),
        ("reader,path,answer\nAnn,eye0.jpg,dr\nann,eye0.jpg,normal\n", "another answer"),
        ("reader,path,answer,confident\nAnn,eye0.jpg,dr,fairly\n", "column `confident`"),
        ("reader,path,answer\nAnn,other.jpg,dr\n", "none of its answers"),
        ("reader,path,answer\nAnn,eye0.jpg,dr\nBo,eye1.jpg,dr\n", "answered only 1 of 2"),
        ("Timestamp,Picture 1\nnow,dr\n", "names no photograph"),
        ("Timestamp,Confident?,eye0.jpg\nnow,yes,dr\n", "follows no question"),
        ("Timestamp,eye0.jpg\n", "no responses"),
        ("who,what\nAnn,dr\n", "`reader`"),
    ] {
        let scratch = study();
        scratch.write("readers.csv", readers);
        let ran = run(&scratch, COMPARE, 2);
        assert!(ran.stderr.contains(expected), "no {expected:?} in: {}", ran.stderr);
    }
    assert!(run(&study(), &COMPARE.replace("run1", "run0"), 2).stderr.contains("given twice"));
}

#[test]
#[ignore = "needs ../shared"]
fn drishtis_graders_match_their_majority_as_published() {
    let scratch = Scratch::new();
    let rows: String =
        (1..=101).map(|number| format!("drishtiGS_{number:03}.jpg,glaucoma\n")).collect();
    scratch.write("run.csv", format!("path,prediction\n{rows}"));
    let (data, marks) = (shared("data/drishti"), shared("data/drishti/Drishti-GS1_diagnosis.xlsx"));
    scratch.run(&["compare", &data, "--runs", "run.csv", "--readers", &marks, "--out", "out"], 0);
    let expected = json!({
        "/readers/Marking 1/right": 92,
        "/readers/Marking 2/right": 88,
        "/readers/Marking 3/right": 92,
        "/readers/Marking 4": { "answered": 96, "skipped": 5, "right": 86 },
        "/readers/Additional Expert/right": 86,
    });
    assert_holds(&scratch, "out/comparison.json", expected);
    assert!(scratch.read("out/report.html").contains("own majority"));
}

#[test]
fn a_run_is_never_asked_what_its_classes_cannot_tell() {
    let scratch = Scratch::new();
    let rows = "a,normal\nb,dr/mild\nc,dr/moderate\nd,dr/severe\ne,amd/wet\n";
    scratch.write("labels.csv", format!("path,labels\n{rows}"));
    scratch.write("all.csv", format!("path,answer\n{rows}"));
    scratch.write("grave.csv", "path,answer\na,normal\nc,dr/moderate\nd,dr/severe\n");
    let findings = "a,\nb,dr\nc,dr_referable;dr\nd,dr_severe;dr_referable;dr\ne,amd\n";
    scratch.write("run.csv", format!("path,findings\n{findings}"));
    let compare = "compare labels.csv --runs run.csv --out out --readers";
    for (more, class, right) in [
        ("all.csv", "dr", 5),
        ("grave.csv", "dr_referable", 3),
        ("all.csv --classes normal,dr_referable", "dr_referable", 3),
    ] {
        run(&scratch, &format!("{compare} {more}"), 0);
        let sensitivity = format!("/main/classes/{class}/sensitivity/model/mean");
        let expected = json!({ "/runs/run.csv/right": right, sensitivity: 1.0 });
        assert_holds(&scratch, "out/comparison.json", expected);
    }
    let evaluate = "evaluate labels.csv --predictions run.csv --out eval";
    for command in [&format!("{compare} all.csv"), evaluate] {
        for (classes, expected) in [
            ("normal,referable=dr/moderate+dr/severe", "cannot tell `referable`"),
            ("normal,dr,amd/wet", "cannot tell `amd/wet` from the rest of `amd`"),
        ] {
            let ran = run(&scratch, &format!("{command} --classes {classes}"), 2);
            assert!(ran.stderr.contains(expected), "no {expected:?} in: {}", ran.stderr);
        }
    }
}
