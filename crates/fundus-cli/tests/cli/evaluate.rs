//! `fundus evaluate`.

use fundus::photograph::drawn::{self, Drawing, Lesion};
use serde_json::{Value, json};

use crate::support::{Ran, Scratch};

const LABELS: &str = "path,labels,patient,sex\n\
    eyes/a.jpg,dr/mild,1,F\neyes/b.jpg,dr/severe,1,F\neyes/c.jpg,dr,2,M\neyes/d.jpg,normal,2,M\n\
    eyes/e.jpg,normal,3,F\neyes/f.jpg,normal,4,M\neyes/g.jpg,dr,5,M\neyes/h.jpg,cataract,6,F\n\
    eyes/i.jpg,normal,7,F\n";

const VOTES: &str = "path,status,prediction,confident,p_normal,p_dr,p_glaucoma\n\
    a.jpg,ok,normal,false,0.55,0.45,0\nb.jpg,ok,dr,true,0.1,0.9,0\nc.jpg,ok,dr,false,0.4,0.6,0\n\
    d.jpg,ok,normal,true,0.8,0.2,0\ne.jpg,ok,dr,true,0.3,0.7,0\nf.jpg,ok,normal,true,0.9,0.1,0\n\
    g.jpg,ungradable,,,,,\nh.jpg,ok,normal,true,0.9,0.1,0\nstray.jpg,ok,dr,true,0,1,0\n";

#[track_caller]
pub fn run(scratch: &Scratch, words: &str, code: i32) -> Ran {
    scratch.run(&words.split(' ').collect::<Vec<_>>(), code)
}

/// Checks values of a JSON file by their pointers, numbers to within rounding.
#[track_caller]
pub fn assert_holds(scratch: &Scratch, file: &str, expected: Value) {
    let found: Value = serde_json::from_str(&scratch.read(file)).unwrap();
    for (pointer, expected) in expected.as_object().unwrap() {
        let found = found.pointer(pointer).unwrap_or_else(|| panic!("{file} has no {pointer}"));
        let gap = found.as_f64().zip(expected.as_f64()).map(|(found, expected)| found - expected);
        let is_same = gap.map_or(found == expected, |gap| gap.abs() < 1e-6);
        assert!(is_same, "{pointer} is {found}, not {expected}");
    }
}

fn with_files(labels: &str, predictions: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("labels.csv", labels);
    scratch.write("results.csv", predictions);
    scratch
}

const SCORE: &str = "evaluate labels.csv --predictions results.csv --out out";

#[test]
fn votes_get_the_figures_worked_by_hand() {
    let scratch = with_files(LABELS, VOTES);
    let ran = run(&scratch, &format!("{SCORE} --by Sex"), 0);
    let expected = json!({
        "/accuracy/value": 4.0 / 6.0,
        "/balanced_accuracy/value": 2.0 / 3.0,
        "/agreement/value": 4.0 / 6.0,
        "/kappa/value": 1.0 / 3.0,
        "/classes/dr/auroc/value": 7.0 / 9.0,
        "/classes/dr/sensitivity/value": 2.0 / 3.0,
        "/classes/glaucoma/sensitivity": null,
        "/classes/glaucoma/auroc": null,
        "/classes/glaucoma/specificity/low": 0.025_f64.powf(1.0 / 4.0),
        "/macro/f1/value": 2.0 / 3.0,
        "/counts/left_out": { "no_prediction": 1, "no_class": 1 },
        "/counts/ungradable": 1,
        "/counts/scored": 6,
        "/refer/by_photograph/dr/value": 0.75,
        "/refer/by_photograph/normal/value": 1.0 / 3.0,
        "/refer/by_patient/dr/value": 1.0,
        "/refer/by_patient/normal/value": 0.5,
        "/by_patient/classes/dr/sensitivity/value": 1.0,
        "/by/Sex/M/accuracy/value": 1.0,
        "/by/Sex/F/accuracy/value": 1.0 / 3.0,
    });
    assert_holds(&scratch, "out/metrics.json", expected);
    assert!(ran.stdout.contains("66.7%") && ran.stdout.contains("undefined"), "{}", ran.stdout);
    assert!(ran.stderr.contains("stray.jpg"), "{}", ran.stderr);
    assert_eq!(scratch.read("out/tables/confusion.csv").lines().nth(2), Some("dr,1,2,0"));
    assert!(scratch.read("out/tables/unanswered.csv").contains("g.jpg,dr,ungradable"));
    assert!(scratch.read("out/figures/roc.svg").starts_with("<svg"));
    assert_eq!(scratch.read("out/report.html").matches("not a medical device").count(), 1);

    // Its own predictions.csv gives the same figures again, intervals and all.
    run(&scratch, "evaluate labels.csv --predictions out/predictions.csv --out again", 0);
    assert_eq!(scratch.read("again/tables/classes.csv"), scratch.read("out/tables/classes.csv"));
}

#[test]
fn a_class_that_was_not_assessed_is_unknown() {
    let labels = "path,labels,assessed,source\n\
        a,dr/severe,dr,one\nb,,dr,one\nc,dr,dr,one\nd,glaucoma,glaucoma,two\ne,,glaucoma,two\n";
    let results = "path,findings,p_dr_referable,p_glaucoma\n\
        a,dr_referable;glaucoma,0.9,0.9\nb,glaucoma,0.1,0.9\nc,,0.2,0.9\nd,glaucoma,0.95,0.6\ne,,0.95,0.1\n";
    let scratch = with_files(labels, results);
    run(&scratch, SCORE, 0);
    let perfect = json!({ "true_positives": 1, "false_positives": 0, "false_negatives": 0, "true_negatives": 1 });
    let expected = json!({
        "/accuracy": null,
        "/classes/dr_referable/counts": perfect,
        "/classes/glaucoma/counts": perfect,
        "/macro/auroc/value": 1.0,
        "/refer/by_photograph/normal": null,
        "/by/source/one/classes/glaucoma/specificity": null,
    });
    assert_holds(&scratch, "out/metrics.json", expected);
}

#[test]
fn a_patient_is_not_normal_because_the_diseased_eye_was_not_scored() {
    for (label, result) in [("dr", "b,ungradable,\n"), ("dr;glaucoma", "b,ok,normal\n"), ("dr", "")]
    {
        let labels = format!(
            "path,labels,patient\na,normal,1\nb,{label},1\nc,normal,2\nd,dr,3\ne,glaucoma,4\n"
        );
        let results = format!(
            "path,status,prediction\na,ok,normal\n{result}c,ok,dr\nd,ok,dr\ne,ok,glaucoma\n"
        );
        let scratch = with_files(&labels, &results);
        run(&scratch, SCORE, 0);
        let expected = json!({
            "/by_patient/classes/normal/counts/true_positives": 0,
            "/by_patient/classes/dr/counts/true_negatives": 1,
            "/refer/by_patient/normal/value": 1.0,
        });
        assert_holds(&scratch, "out/metrics.json", expected);
    }
}

#[test]
fn other_tools_files_are_understood() {
    let labels = "path,labels\na.jpg,dr/mild\nb.jpg,normal\nc.jpg,glaucoma\n";
    let graded = "path,labels,assessed\na.jpg,dr/mild,dr\nb.jpg,,dr\nc.jpg,dr/severe,dr\n";
    for (labels, results, expected) in [
        // A disease that is never answered counts against the tool.
        (
            labels,
            "path,prediction\na,DR\nb,normal\nc,normal\n",
            json!({ "/accuracy/value": 2.0 / 3.0, "/agreement": null, "/macro/auroc": null }),
        ),
        (
            labels,
            "path,prediction\na,Diabetic retinopathy\nb,healthy\nc,\n",
            json!({ "/accuracy/value": 1.0, "/counts/error": 1 }),
        ),
        (
            labels,
            "file;p_normal;p_dr\nC:\\x\\A.JPG;0,2;0,8\nb.png;0,4;0,6\n",
            json!({ "/accuracy/value": 0.5 }),
        ),
        (
            labels,
            "path,p_dr\na,0.7\nb,0.2\nc,0.8\n",
            json!({ "/classes/dr/auroc/value": 0.5, "/classes/dr/ppv/value": 0.5 }),
        ),
        // A predicted disease is a finding, though `findings` is empty.
        (
            labels,
            "path,prediction,findings\na,dr,\nb,normal,\nc,glaucoma,glaucoma\n",
            json!({ "/macro/sensitivity/value": 1.0, "/refer/by_photograph/dr/value": 1.0 }),
        ),
        // The data's own labels outrank the names that the program knows.
        (
            "path,labels\na,healthy\nb,dr_referable\n",
            "path,prediction\na,healthy\nb,dr_referable\n",
            json!({ "/accuracy/value": 1.0, "/counts/scored": 2 }),
        ),
        // "No DR" is normal only where DR is all that is asked.
        (graded, "path,prediction\na,dr\nb,normal\nc,normal\n", json!({ "/counts/scored": 3 })),
        (
            graded,
            "path,p_normal,p_dr,p_amd\na,0,1,0\nb,1,0,0\n",
            json!({ "/counts/left_out/no_class": 1 }),
        ),
        (
            graded,
            "path,prediction\na,dr/mild\nb,normal\nc,dr/mild\n",
            json!({ "/weighted_kappa/value": 1.0 - 4.0 * 3.0 / 20.0 }),
        ),
    ] {
        let scratch = with_files(labels, results);
        run(&scratch, SCORE, 0);
        assert_holds(&scratch, "out/metrics.json", expected);
    }
}

#[test]
fn what_cannot_be_scored_is_refused_with_its_cause() {
    let twins = "path,labels\ntrain/a.jpg,dr\ntest/a.jpg,normal\n";
    for (labels, results, more, expected) in [
        (LABELS, "path,prediction\nx.jpg,dr\n", "", "none of its results"),
        (LABELS, "path,prediction\na.jpg,dr\na.jpg,normal\n", "", "different results"),
        (LABELS, "path,prediction\na.jpg,retinopaty\n", "", "not a label of the data"),
        (twins, "path,prediction\na.jpg,dr\n", "", "write its folder"),
        (LABELS, VOTES, " --by camera", "\"sex\""),
        (LABELS, VOTES, " --split test", "outside the split that is scored: 9"),
        (LABELS, VOTES, " --classes normal,glaucoma", "not among the classes"),
        (LABELS, VOTES, " --model run", "cannot be used with"),
    ] {
        let ran = run(&with_files(labels, results), &format!("{SCORE}{more}"), 2);
        assert!(ran.stderr.contains(expected), "no {expected:?} in: {}", ran.stderr);
    }
}

#[test]
fn a_report_replaces_an_earlier_one_and_nothing_else() {
    let scratch = with_files(LABELS, VOTES);
    run(&scratch, &format!("{SCORE} --by sex"), 0);
    scratch.write("out/tables/mine.csv", "mine");
    run(&scratch, SCORE, 0);
    assert!(!scratch.path("out/tables/subgroups.csv").exists());
    assert_eq!(scratch.read("out/tables/mine.csv"), "mine");

    run(&scratch, "evaluate labels.csv --predictions out/predictions.csv --out out", 2);
    for name in ["report.html", "predictions.csv", "metrics.json", "tables/classes.csv"] {
        let scratch = with_files(LABELS, VOTES);
        scratch.write(&format!("out/{name}"), "mine");
        run(&scratch, SCORE, 2);
        assert_eq!(scratch.read(&format!("out/{name}")), "mine");
    }
}

#[test]
fn a_model_is_scored_only_on_what_it_has_not_seen() {
    let scratch = Scratch::new();
    let drawing =
        |seed: u64| Drawing::new(seed).with([Lesion::None, Lesion::Bright][seed as usize % 2]);
    let mut sheet = "path,labels,patient,split\n".to_owned();
    for seed in 0..12 {
        scratch.write(&format!("data/{seed}.png"), drawing(seed).png());
        let side = ["train", "validation", "test"][seed as usize / 4];
        sheet += &format!("{seed}.png,{},{seed},{side}\n", ["normal", "dr"][seed as usize % 2]);
    }
    scratch.write("data/blank.png", drawn::png(&drawn::blank()));
    scratch.write("data/labels.csv", sheet + "blank.png,dr,20,test\n");
    let small = "--set weights=none --set size=32 --set epochs=1";
    run(&scratch, &format!("train data/labels.csv --out run --recipe quick {small}"), 0);

    let ran = run(&scratch, "evaluate data/labels.csv --model run --out test", 0);
    assert!(ran.stdout.contains("test split"), "{}", ran.stdout);
    let expected =
        json!({ "/counts/left_out": { "seen": 8 }, "/counts/scored": 4, "/counts/ungradable": 1 });
    assert_holds(&scratch, "test/metrics.json", expected);
    let page = scratch.read("test/report.html");
    assert!(page.contains("<h2>Training</h2>") && page.contains("learning_rate = "));

    // A training photograph, saved again at another size, takes its patient's other eye with it.
    scratch.write("new/copy.jpg", drawing(1).sized(200).jpeg());
    scratch.write("new/fellow.png", drawing(30).png());
    scratch.write("new/fresh.png", drawing(31).png());
    scratch.write("new/cut.png", &drawing(32).png()[..200]);
    let rows = "path,labels,patient\ncopy.jpg,dr,A\nfellow.png,normal,A\n";
    scratch.write(
        "new/labels.csv",
        format!("{rows}fresh.png,dr,B\ncut.png,normal,C\ngone.png,dr,D\n"),
    );
    run(&scratch, "evaluate new/labels.csv --model run/model --out new-out", 1);
    let expected = json!({
        "/counts/left_out": { "no_photograph": 1, "seen": 2 },
        "/counts/scored": 1,
        "/counts/error": 1,
        "/refer/by_photograph/normal/value": 1.0,
    });
    assert_holds(&scratch, "new-out/metrics.json", expected);

    // Results keep the sheet's order, and a missing photograph's disease is still its patient's.
    scratch.write("new/third.png", drawing(33).png());
    let mixed = "fresh.png,normal,B\ncut.png,dr,C\nthird.png,normal,B\ngone.png,dr,B\n";
    scratch.write("new/mixed.csv", format!("path,labels,patient\n{mixed}"));
    run(&scratch, "evaluate new/mixed.csv --model run --out mixed", 1);
    let results = scratch.read("mixed/predictions.csv");
    assert!(["fresh.png", "cut.png", "third.png"].map(|it| results.find(it).unwrap()).is_sorted());
    assert_holds(&scratch, "mixed/metrics.json", json!({ "/refer/by_patient/normal": null }));
    scratch.write("new/unread.csv", "path,labels\ncut.png,dr\n");
    let ran = run(&scratch, "evaluate new/unread.csv --model run --out unread", 2);
    assert!(ran.stderr.contains("no file could be read"), "{}", ran.stderr);

    // The other eye of a training patient is known by its ID alone.
    scratch.write("new/later.csv", "path,labels,patient\nfellow.png,normal,02\nfresh.png,dr,\n");
    let ran = run(&scratch, "evaluate new/later.csv --model run --out later", 0);
    let expected = json!({ "/counts/left_out": { "seen": 1 }, "/counts/scored": 1 });
    assert_holds(&scratch, "later/metrics.json", expected);
    let warnings = ["the same ID: 1", "no patient ID: 1"];
    assert!(warnings.iter().all(|it| ran.stderr.contains(it)), "{}", ran.stderr);

    scratch.write("new/labels.csv", rows);
    let ran = run(&scratch, "evaluate new/labels.csv --model run --out none", 2);
    assert!(ran.stderr.contains("the model has seen it, or its patient: 2"), "{}", ran.stderr);
    run(&scratch, "evaluate data/labels.csv --model run --out run", 2);
}
