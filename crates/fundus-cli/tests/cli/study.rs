//! `fundus study`.

use std::collections::BTreeSet;

use fundus::dataset::{Dataset, Record, Split};
use fundus::photograph::drawn::{Drawing, Lesion};
use serde_json::Value;

use crate::support::Scratch;

const STUDY: &str = r#"
title = "<b>Mine</b>"
recipe = "resnet-single"
set = { size = 32, epochs = 1, weights = "none", split.test = 0.25 }
task.dr.classes = ["normal", "dr"]
task.amd.classes = ["normal", "amd"]

[[experiment]]
name = "first"
tasks = ["dr", "amd"]
sweep.weights = ["none", "gone.safetensors"]

[[experiment]]
name = "second"
tasks = ["dr", "amd"]
from = { dr = "first/dr-none", amd = "first/amd-none" }

[[experiment]]
name = "loose"
tasks = ["dr"]
set.split_by = "photograph"

[[experiment]]
name = "orphan"
tasks = ["dr"]
from = "first/dr-gone.safetensors"
"#;

/// Both eyes of twelve patients, half of them with DR.
fn with_data() -> Scratch {
    let scratch = Scratch::new();
    let mut sheet = String::from("path,labels,patient\n");
    for seed in 0..24 {
        let patient = seed / 2;
        let (label, lesion) =
            [("normal", Lesion::None), ("dr", Lesion::Bright)][patient as usize % 2];
        scratch.write(&format!("eyes/{seed}.png"), Drawing::new(seed).with(lesion).png());
        sheet += &format!("eyes/{seed}.png,{label},{patient}\n");
    }
    scratch.write("data.csv", sheet);
    scratch
}

fn words(command: &str) -> Vec<&str> {
    command.split_whitespace().collect()
}

fn side(scratch: &Scratch, run: &str, side: Split) -> Vec<Record> {
    let mut records =
        Dataset::labels(&[scratch.path(&format!("out/runs/{run}/split.csv"))]).unwrap();
    records.retain(|record| record.split == Some(side));
    records
}

fn summary(scratch: &Scratch) -> Vec<Value> {
    let summary: Value = serde_json::from_str(&scratch.read("out/study.json")).unwrap();
    summary["runs"].as_array().unwrap().clone()
}

#[test]
fn it_costs_runs_resumes_and_lists_what_it_could_not_run() {
    let scratch = with_data();
    scratch.write("study.toml", STUDY);
    let run = |rest: &str, code| {
        scratch.run(&words(&format!("study study.toml data.csv --out out {rest}")), code)
    };

    let cost = run("--dry-run", 0).stdout;
    assert_eq!(cost.lines().filter(|line| line.contains("runs/")).count(), 3, "{cost}");
    assert!(!scratch.path("out").exists());

    run("--only second", 0);
    assert_eq!(summary(&scratch).len(), 2);
    let ran = run("", 0);
    assert_eq!(ran.stderr.matches("epoch 1/1").count(), 1, "{}", ran.stderr);
    assert!(ran.stdout.contains("Balanced F1"));

    let runs = summary(&scratch);
    let names: Vec<_> = runs.iter().map(|run| run["run"].as_str().unwrap()).collect();
    assert_eq!(names, ["runs/first/dr-none/1", "runs/second/dr/1", "runs/loose/dr/1"]);
    // Starting from another run leaves the test set whole.
    let tested = side(&scratch, "second/dr/1", Split::Test).len();
    assert_eq!(runs[1]["metrics"]["counts"]["photographs"], tested);

    let page = scratch.read("out/report.html");
    for expected in
        ["gone.safetensors", "the class `amd`", "which was not run", "&lt;b&gt;Mine", "<svg"]
    {
        assert!(page.contains(expected), "{expected}");
    }
    // Half of the test eyes have DR, so always answering it scores 2/3.
    assert!(scratch.read("out/tables/second-f1.csv").contains(",0.666666"));

    let both_sides = |run: &str| {
        let [training, test] = [Split::Train, Split::Test].map(|split| {
            let numbers = side(&scratch, run, split).into_iter().map(|record| {
                record.path.file_stem().unwrap().to_str().unwrap().parse::<u32>().unwrap()
            });
            numbers.map(|seed| seed / 2).collect::<BTreeSet<_>>()
        });
        training.intersection(&test).count()
    };
    assert_eq!(both_sides("first/dr-none/1"), 0);
    assert!(both_sides("loose/dr/1") > 0);

    assert!(run("--set epochs=2", 2).stderr.contains("`epochs` is 1 there"));
    assert!(run("--only third", 2).stderr.contains("first, second, loose"));
    assert_eq!(scratch.read("out/report.html"), page);
}

#[test]
fn shards_share_the_repeats_which_share_their_test_set() {
    let scratch = with_data();
    let command = "study inception-ensemble data.csv --out out --repeats 2 --set members=1 --set epochs=1 \
                   --set network=resnet18 --set size=32 --set weights=none --set classes=normal,dr \
                   --set split.test_per_class=2";
    assert!(
        scratch
            .run(&words(&format!("{command} --set split.test_per_class=25")), 2)
            .stderr
            .contains("25 patients")
    );

    scratch.run(&words(&format!("{command} --shard 2/2")), 0);
    let [first, second] = ["ensemble/inception-ensemble/1", "ensemble/inception-ensemble/2"];
    assert!(scratch.path(&format!("out/runs/{second}/members/1/weights.safetensors")).exists());
    assert!(!scratch.path(&format!("out/runs/{first}")).exists());

    let ran = scratch.run(&words(command), 0);
    assert_eq!(ran.stderr.matches("epoch 1/1").count(), 1, "{}", ran.stderr);
    let paths = |run, split| {
        side(&scratch, run, split).into_iter().map(|record| record.path).collect::<Vec<_>>()
    };
    assert_eq!(paths(first, Split::Test), paths(second, Split::Test));
    assert_ne!(paths(first, Split::Validation), paths(second, Split::Validation));
    assert!(summary(&scratch).iter().all(|run| run["metrics"]["counts"]["photographs"] == 4));
    assert!(ran.stdout.contains("(SD "), "{}", ran.stdout);

    let mut answers = String::from("reader,path,answer\n");
    for record in side(&scratch, first, Split::Test) {
        let (path, truth) = (record.path.display(), &record.reference.labels()[0]);
        answers += &format!("right,{path},{truth}\nwary,{path},dr\n");
    }
    scratch.write("answers.csv", answers);
    scratch.run(&words(&format!("{command} --readers answers.csv")), 0);
    assert!(scratch.read("out/report.html").contains("against the readers"));
    assert!(
        scratch.read("out/comparisons/ensemble/inception-ensemble/report.html").contains("wary")
    );
    scratch.write("answers.csv", "who,what\n");
    assert!(
        scratch
            .run(&words(&format!("{command} --readers answers.csv")), 2)
            .stderr
            .contains("answers.csv")
    );
}
