use super::*;
use crate::dataset::Record;
use crate::recipe::Start;

/// Rows with only a source and its own words for their labels.
fn dataset(rows: &[(&str, &str)]) -> Dataset {
    let record = |&(source, label): &(&str, &str)| Record {
        source: source.into(),
        source_label: label.into(),
        ..Record::default()
    };
    let mut dataset = Dataset::default();
    dataset.records.extend(rows.iter().map(record));
    dataset
}

fn design(study: &Study, changes: &Changes, dataset: &Dataset) -> Result<Design, Error> {
    Design::of(&Setting { study, changes, dataset, out: "/out".into() })
}

fn built_in(name: &str, changes: &Changes) -> Design {
    design(&Study::load(name).unwrap(), changes, &Dataset::default()).unwrap()
}

fn run<'a>(design: &'a Design, name: &str) -> &'a Run {
    design.runs.iter().find(|run| run.name == name).unwrap_or_else(|| panic!("there is no {name}"))
}

#[test]
fn the_first_paper_repeats_its_recipe_on_one_test_set() {
    let design = built_in("inception-ensemble", &Changes::default());
    assert_eq!(design.runs.len(), 5);
    for (seed, run) in (0..).zip(&design.runs) {
        assert_eq!(
            run.recipe,
            Recipe {
                seed,
                validation_seed: seed,
                ..Recipe::built_in("inception-ensemble").unwrap()
            }
        );
    }
}

#[test]
fn the_second_paper_trains_each_setting_once() {
    let design = built_in("seven-diseases", &Changes::default());
    // Table 1, three further depths and a second rate for two diseases, two transfers, three
    // classes, three of future work, and two ways of splitting.
    assert_eq!((design.variants.len(), design.runs.len()), (27, 7 + 6 + 2 + 2 + 1 + 3 + 2));
    let transfer = run(&design, "runs/transfer/cataract/1");
    assert_eq!(
        *transfer.recipe.weights.of(0),
        Start::Local("/out/runs/rate/myopia-0.0001/1".into())
    );
    assert_eq!(run(&design, "runs/split/moderate-dr-photograph/1").split_by, SplitBy::Photograph);

    let needed = design.needed(&Study::load("seven-diseases").unwrap(), &["transfer".into()]);
    let needed = design
        .runs
        .iter()
        .zip(needed)
        .filter_map(|(run, is_needed)| is_needed.then_some(&*run.name));
    let expected =
        ["rate/cataract-0.0001", "rate/myopia-0.0001", "transfer/cataract", "transfer/myopia"];
    assert_eq!(needed.collect::<Vec<_>>(), expected.map(|name| format!("runs/{name}/1")));
}

#[test]
fn a_setting_reaches_every_run_but_flattens_no_sweep() {
    let settings = ["size=64", "learning_rate=0.01", "weights=none"].map(String::from).into();
    let design = built_in("seven-diseases", &Changes { settings, ..Changes::default() });
    assert!(design.runs.iter().all(|run| run.recipe.size == 64));
    assert_eq!(run(&design, "runs/three-classes/both/1").recipe.learning_rate, 0.01);
    assert_eq!(run(&design, "runs/rate/myopia-0.0001/1").recipe.learning_rate, 0.0001);
    std::assert_matches!(
        run(&design, "runs/transfer/myopia/1").recipe.weights.of(0),
        Start::Local(_)
    );
}

#[test]
fn both_studies_take_every_built_in_recipe() {
    for study in Study::built_in_names() {
        for name in Recipe::built_in_names() {
            let design =
                built_in(study, &Changes { recipe: Recipe::built_in(name), ..Changes::default() });
            assert!(
                design.runs.iter().all(|run| run.recipe.task == crate::classes::Task::Exclusive)
            );
        }
    }
}

#[test]
fn phrases_select_only_where_every_source_uses_them() {
    let odir = [("odir", "Normal fundus"), ("odir", "cataract")];
    let cases = [
        (odir.to_vec(), 2),
        (vec![("clinic", "normal"), ("clinic", "cataract")], 0),
        ([&odir[..], &[("clinic", "cataract")]].concat(), 0),
    ];
    for (rows, expected) in cases {
        let design =
            design(&Study::load("seven-diseases").unwrap(), &Changes::default(), &dataset(&rows))
                .unwrap();
        assert_eq!(
            run(&design, "runs/table-1/cataract/1").recipe.source_labels.len(),
            expected,
            "{rows:?}"
        );
    }
}

#[test]
fn a_wrong_study_is_refused_by_name() {
    let cases = [
        ("name = '../a'", "`../a`"),
        ("name = 'a'\n[[experiment]]\nname = 'a'", "of its own"),
        ("name = 'a'\nrepeat = 2", "`repeat`"),
        ("name = 'a'\nrepeats = 0", "`repeats`"),
        ("name = 'a'\nrepeats = 99999999", "at most"),
        ("name = 'a'\ntasks = ['dr']", "[task.dr]"),
        ("name = 'a'\nset.epoch = 2", "`epoch`"),
        ("name = 'a'\nset.split_by = 'eye'", "`split_by`"),
        ("name = 'a'\nsweep.epochs = 2", "`sweep.epochs`"),
        ("name = 'a'\nsweep.epochs = [2, 2]", "both be called `2`"),
        ("name = 'a'\nrecipe = 'gone.toml'", "gone.toml"),
        ("name = 'a'\n[[experiment]]\nname = 'b'\nfrom = 'a/slow'", "(a/quick)"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("study.toml");
    for (experiment, expected) in cases {
        std::fs::write(
            &path,
            format!("title = 'T'\nrecipe = 'quick'\n[[experiment]]\n{experiment}"),
        )
        .unwrap();
        let spelt_out = Study::load(path.to_str().unwrap())
            .and_then(|study| design(&study, &Changes::default(), &Dataset::default()));
        let message = spelt_out.unwrap_err().to_string();
        assert!(message.contains("study.toml") && message.contains(expected), "{message}");
    }
}
