//! `fundus train`.

use std::process::Stdio;
use std::time::Duration;

use fundus::model::Model;
use fundus::photograph::drawn::{Drawing, Lesion};
use fundus::train::{Period, read_log};

use crate::support::{Ran, Scratch};

/// Class folders of normal eyes and of eyes with DR.
fn draw(scratch: &Scratch, folder: &str, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let (label, lesion) = [("normal", Lesion::None), ("dr", Lesion::Bright)][seed as usize % 2];
        scratch.write(
            &format!("{folder}/{label}/jane-doe-{seed}.png"),
            Drawing::new(seed).with(lesion).png(),
        );
    }
}

fn with_data(count: u64) -> Scratch {
    let scratch = Scratch::new();
    draw(&scratch, "data", 0..count);
    scratch
}

/// The words of a tiny training. Later settings override its own.
fn tiny(rest: &str) -> Vec<&str> {
    let small = "train --set weights=none --set size=32 --set epochs=1 --set members=1";
    small.split(' ').chain(rest.split(' ')).collect()
}

#[track_caller]
fn train(scratch: &Scratch, rest: &str, code: i32) -> Ran {
    scratch.run(&tiny(rest), code)
}

#[track_caller]
fn assert_says(ran: &Ran, expected: &str) {
    assert!(ran.stderr.contains(expected), "no {expected:?} in: {}", ran.stderr);
}

#[track_caller]
fn assert_same(scratch: &Scratch, [first, second]: [&str; 2], names: &[&str]) {
    for name in names {
        let bytes = |run: &str| std::fs::read(scratch.path(run).join(name)).unwrap();
        assert!(bytes(first) == bytes(second), "{name} differs");
    }
}

#[test]
fn it_learns_and_writes_a_run() {
    let scratch = with_data(48);
    let ran = train(
        &scratch,
        "data --out run --recipe quick --set epochs=5 --set batch=8 --set split.validation=0.25",
        0,
    );
    assert_says(&ran, "epoch 5/5");
    assert_eq!(ran.stdout, "");

    let log = read_log(&scratch.path("run")).unwrap();
    let epochs: Vec<_> = log.iter().filter(|entry| entry.period == Period::Epoch).collect();
    assert_eq!(epochs.len(), 5);
    assert!(epochs[4].loss < epochs[0].loss);
    assert!(epochs[4].validation.as_ref().unwrap().auroc.unwrap() > 0.8, "{}", ran.stderr);
    assert!(scratch.read("run/report.html").contains("<svg"));
    assert_eq!(scratch.read("run/split.csv").lines().count(), 49);
    assert!(!scratch.path("run/members/1/checkpoint.bin").exists());

    let test = scratch.read("run/split.csv").lines().filter(|line| line.contains(",test")).count();
    assert_eq!(Model::open(&scratch.path("run")).unwrap().seen().len(), 48 - test);
}

#[test]
fn the_built_in_recipes_shrink_to_a_small_data_set() {
    let scratch = with_data(12);
    let cases = [
        ("screening", "", "dr"),
        ("resnet-single", " --set network=resnet34", "normal dr"),
        (
            "inception-ensemble",
            " --set size=75 --set classes=normal,dr --set split.test_per_class=1",
            "normal dr",
        ),
    ];
    for (recipe, settings, classes) in cases {
        train(&scratch, &format!("data --out {recipe} --recipe {recipe}{settings}"), 0);
        assert_eq!(
            Model::open(&scratch.path(recipe)).unwrap().classes().names().join(" "),
            classes
        );
    }
}

#[test]
fn a_finished_run_is_kept_and_another_is_refused() {
    let scratch = with_data(12);
    train(&scratch, "data --out run", 0);
    let times = || {
        let names = [
            "run.json",
            "log.jsonl",
            "report.html",
            "model/model.json",
            "members/1/weights.safetensors",
        ];
        names.map(|name| scratch.path("run").join(name).metadata().unwrap().modified().unwrap())
    };
    let (before, model) = (times(), scratch.read("run/model/model.json"));

    assert_says(&train(&scratch, "data --out run", 0), "already finished");
    assert_says(&train(&scratch, "data --out run --set seed=1", 2), "`seed` is 0 there and 1 here");
    assert_says(&train(&scratch, "data --out run --set members=2", 2), "`members` is 1 there");
    draw(&scratch, "more", 0..13);
    assert_says(&train(&scratch, "more --out run", 2), "12 photographs, and this has 13");
    std::fs::remove_file(scratch.path("more/normal/jane-doe-12.png")).unwrap();
    std::fs::rename(scratch.path("more/dr/jane-doe-1.png"), scratch.path("more/normal/1.png"))
        .unwrap();
    assert_says(&train(&scratch, "more --out run", 2), "other labels");
    assert_eq!(times(), before);

    // The first release's runs lack these keys.
    let mut stored: serde_json::Value =
        serde_json::from_str(&scratch.read("run/run.json")).unwrap();
    for (table, key) in [("/recipe", "sources"), ("/recipe/augmentation", "recompressed")] {
        stored.pointer_mut(table).unwrap().as_object_mut().unwrap().remove(key).unwrap();
    }
    scratch.write("run/run.json", stored.to_string());

    // The data may move, and the model can be made again without training.
    std::fs::rename(scratch.path("data"), scratch.path("moved")).unwrap();
    std::fs::remove_dir_all(scratch.path("run/model")).unwrap();
    assert!(!train(&scratch, "moved --out run", 0).stderr.contains("epoch"));
    assert_eq!(scratch.read("run/model/model.json"), model);

    scratch.write("run/run.json", r#"{"version": 99}"#);
    assert_says(&train(&scratch, "moved --out run", 2), "newer release");
}

#[test]
fn what_cannot_be_trained_is_refused_and_leaves_nothing() {
    let scratch = with_data(8);
    scratch.write("thesis/chapter.txt", "mine");
    scratch.write("cut.safetensors", "not weights");
    draw(&scratch, "one", 0..1);
    let cases = [
        ("data --out thesis", "chapter.txt"),
        ("data --out run --set epoch=2", "`epoch`"),
        ("data --out run --shard 3/2", "I/N"),
        ("data --out run --device cuda:999", "--device cpu"),
        ("data --out run --set weights=gone.safetensors", "gone.safetensors"),
        ("data --out run --set weights=cut.safetensors", "cut.safetensors"),
        ("data --out run --set weights=thesis", "thesis"),
        ("data --out run --set classes=dr,amd", "`amd`"),
        ("data --out run --set source_labels=drusen", "drusen"),
        ("one --out run", "one class"),
    ];
    for (rest, expected) in cases {
        assert_says(&train(&scratch, rest, 2), expected);
        assert!(!scratch.path("run").exists(), "{rest}");
    }
    assert_eq!(scratch.path("thesis").read_dir().unwrap().count(), 1);

    let mut offline = scratch.command(&tiny("data --out run --set weights=imagenet"));
    offline.env("HF_HUB_CACHE", scratch.path("hub")).env("HF_HUB_OFFLINE", "1");
    let output = offline.output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        String::from_utf8(output.stderr).unwrap().contains("timm/resnet18.tv_in1k: HF_HUB_OFFLINE")
    );
}

#[test]
fn a_loss_that_is_not_finite_stops_the_run() {
    let scratch = with_data(12);
    let ran =
        train(&scratch, "data --out run --set learning_rate=1e12 --set epochs=9 --set batch=2", 2);
    assert_says(&ran, "not finite");
    assert!(!scratch.path("run/model").exists());
}

#[test]
fn shards_and_a_kill_give_the_bytes_of_one_plain_run() {
    let scratch = with_data(12);
    let common = "data --recipe quick --set batch=2 --set log.steps=1";
    train(&scratch, &format!("{common} --out plain --set members=2"), 0);

    let shard = |rest: &str| {
        let rest = format!("{common} --out shared --set members=2 {rest}");
        scratch.command(&tiny(&rest)).stderr(Stdio::null()).spawn().unwrap()
    };
    let mut killed = shard("--shard 1/2 --checkpoint-every 0");
    let mut other = shard("--shard 2/2 --threads 1");
    let has_stepped = || {
        std::fs::read_to_string(scratch.path("shared/members/1/log.jsonl"))
            .is_ok_and(|log| log.lines().count() >= 2)
    };
    while !has_stepped() && killed.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert!(other.wait().unwrap().success());
    assert!(!scratch.path("shared/model").exists());

    let ran = train(&scratch, &format!("{common} --out shared --set members=2"), 0);
    assert!(!ran.stderr.contains("Member 2/2"), "{}", ran.stderr);
    let weights = "members/1/weights.safetensors";
    assert_same(
        &scratch,
        ["plain", "shared"],
        &[weights, "members/2/weights.safetensors", "model/model.json", "log.jsonl"],
    );

    train(&scratch, &format!("{common} --out alone"), 0);
    assert_same(&scratch, ["plain", "alone"], &[weights]);

    train(&scratch, &format!("{common} --out together --set members=2 --at-once 2"), 0);
    assert_same(&scratch, ["plain", "together"], &["model/model.json", "log.jsonl"]);
}

#[test]
fn an_earlier_model_hands_on_its_weights_and_what_it_has_seen_but_no_path() {
    let scratch = with_data(12);
    draw(&scratch, "later", 100..112);
    scratch.write("later/dr/cut.png", "not a picture");
    train(&scratch, "data --recipe quick --out jane-doe-run", 0);
    let rest = "later --recipe quick --out run --set weights=jane-doe-run";
    assert_says(&train(&scratch, &format!("{rest} --set network=resnet34"), 2), "resnet18");
    train(&scratch, &format!("{rest} --set task=exclusive --set frozen_stages=2"), 1);

    let [earlier, later] =
        ["jane-doe-run", "run"].map(|run| Model::open(&scratch.path(run)).unwrap());
    assert!(earlier.seen().iter().all(|fingerprint| later.seen().contains(fingerprint)));
    assert!(later.seen().len() > earlier.seen().len());
    for (name, is_frozen) in [("layer1.0.conv1.weight", true), ("layer2.0.conv1.weight", false)] {
        let [before, after] = [&earlier, &later]
            .map(|model| model.members().unwrap()[0].weights.get(name).unwrap().clone());
        assert_eq!(before == after, is_frozen, "{name}");
    }
    for name in ["model.json", "card.md"] {
        let text = scratch.read(&format!("run/model/{name}"));
        assert!(
            !text.contains("jane-doe") && !text.contains(scratch.path("").to_str().unwrap()),
            "{name}"
        );
    }
}

#[test]
fn the_printed_recipe_is_a_recipe_file() {
    let scratch = Scratch::new();
    let printed = scratch.run(&["train", "--print-recipe", "--set", "epochs=7"], 0).stdout;
    assert!(printed.contains("epochs = 7"));
    scratch.write("mine.toml", &printed);
    assert_eq!(
        scratch.run(&["train", "--print-recipe", "--recipe", "mine.toml"], 0).stdout,
        printed
    );
}

#[test]
#[ignore = "downloads weights"]
fn hub_weights_bring_their_own_mean_and_deviation() {
    let scratch = with_data(8);
    train(
        &scratch,
        "data --out run --set weights=imagenet --set network=inception_v3 --set size=75",
        0,
    );
    let model = Model::open(&scratch.path("run")).unwrap();
    assert_eq!(model.members().unwrap()[0].network.normalisation.mean, [0.5; 3]);
}
