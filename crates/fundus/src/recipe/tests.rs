use super::*;

fn load(name: &str, settings: &[&str]) -> Result<Recipe, Error> {
    Recipe::load(name, &settings.iter().map(|&setting| setting.into()).collect::<Vec<_>>())
}

fn from_file(text: &str, settings: &[&str]) -> Result<Recipe, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recipe.toml");
    std::fs::write(&path, text).unwrap();
    load(path.to_str().unwrap(), settings)
}

#[test]
fn built_in_recipes_read_back_from_their_own_toml() {
    for name in Recipe::built_in_names() {
        let recipe = load(name, &[]).unwrap();
        assert_eq!(recipe.name, name);
        assert_eq!(from_file(&recipe.to_toml(), &[]).unwrap(), recipe);
    }
}

#[test]
fn settings_are_understood_as_people_type_them() {
    let cases = [
        ("epochs=3", "epochs", "3"),
        (" epochs = 3 ", "epochs", "3"),
        ("learning_rate=1e-3", "learning_rate", "0.001"),
        ("learning_rate=.001", "learning_rate", "0.001"),
        ("weight_decay=1", "weight_decay", "1.0"),
        ("optimiser=radam", "optimiser", r#""radam""#),
        ("classes=dr,glaucoma", "classes", r#"["dr", "glaucoma"]"#),
        ("classes=[dr, glaucoma]", "classes", r#"["dr", "glaucoma"]"#),
        (r#"classes=["dr","glaucoma"]"#, "classes", r#"["dr", "glaucoma"]"#),
        ("classes=dr", "classes", r#"["dr"]"#),
        ("classes=1,2", "classes", r#"["1", "2"]"#),
        ("source_labels=normal fundus", "source_labels", r#"["normal fundus"]"#),
        ("network=resnet18,resnet34", "network", r#"["resnet18", "resnet34"]"#),
        ("augmentation.zoom=1,1.5", "augmentation.zoom", "[1.0, 1.5]"),
        ("split.test_per_class=5", "split.test_per_class", "5"),
    ];
    let quick = load("quick", &[]).unwrap();
    for (setting, key, value) in cases {
        let changes = quick.differences(&load("quick", &[setting]).unwrap());
        let changes: Vec<_> = changes.iter().map(|each| (&*each.key, &*each.after)).collect();
        assert_eq!(changes, [(key, value)], "{setting}");
    }
    let unset = load("inception-ensemble", &["split.test_per_class="]).unwrap();
    assert_eq!(unset.split.test_per_class, None);
}

#[test]
fn wrong_keys_and_values_are_refused_by_name() {
    let cases = [
        ("quick", "epoch=3", "`epoch`"),
        ("quick", "epoch=", "`epoch`"),
        ("quick", "augmentation.blur=1", "`blur`"),
        ("quick", "split.tests=0.1", "`tests`"),
        ("quick", "epochs", "KEY=VALUE"),
        ("quick", "epochs=0", "`epochs` is 0"),
        ("quick", "epochs=many", "`epochs`"),
        ("quick", "batch=-1", "`batch`"),
        ("quick", "learning_rate=nan", "`learning_rate` is NaN"),
        ("quick", "network=vgg16", "vgg16"),
        ("quick", "network=[]", "empty"),
        ("quick", "growth=0.5", "end in 1"),
        ("quick", "growth=[]", "end in 1"),
        ("quick", "balance=prior-shift", "exclusive"),
        ("quick", "augmentation.zoom=1.2,1.1", "`augmentation.zoom`"),
        ("quick", "split.test=0.9", "`split`"),
        ("quick", "frozen_stages=9", "for resnet18"),
        ("inception-ensemble", "size=64", "from 75"),
        ("quik", "epochs=1", "resnet-single"),
    ];
    for (name, setting, expected) in cases {
        let message = load(name, &[setting]).unwrap_err().to_string();
        assert!(message.contains(expected), "{setting}: {message}");
    }
    for (text, expected) in
        [("extends = 'slow'", "screening"), ("size = ", "line 1"), ("sise = 3", "`sise`")]
    {
        let message = from_file(text, &[]).unwrap_err().to_string();
        assert!(message.contains("recipe.toml") && message.contains(expected), "{message}");
    }
}

#[test]
fn a_file_changes_only_the_keys_it_names() {
    let recipe =
        from_file("\u{feff}extends = 'quick'\n[augmentation]\nrotation = 5", &["seed=2"]).unwrap();
    let options = "--recipe quick --set 'augmentation.rotation=5.0' --set 'seed=2'";
    assert_eq!(recipe.as_options().unwrap(), options);
}

#[test]
fn inherited_values_follow_a_change() {
    let file = "weights = 'timm/resnet18.a1_in1k'\nfrozen_stages = 2";
    assert_eq!(*from_file(file, &["network=resnet34"]).unwrap().weights.of(0), Start::ImageNet);
    assert_eq!(from_file(file, &["weights=none"]).unwrap().frozen_stages, 0);
    assert_eq!(from_file(file, &["weights=none", "frozen_stages=1"]).unwrap().frozen_stages, 1);

    let chosen = load("screening", &["classes=dr_referable,glaucoma"]).unwrap();
    assert_eq!(chosen.class_list, ClassList::Fixed);
    assert_eq!(chosen.classes[0].labels.len(), 3);
    assert!(load("screening", &["task=exclusive"]).unwrap().classes.is_empty());
}

#[test]
fn sizes_grow_to_the_full_size() {
    let cases: [(&[&str], &[usize]); 5] = [
        (&["epochs=6"], &[224, 224, 336, 336, 448, 448]),
        (&["epochs=4"], &[224, 336, 448, 448]),
        (&["epochs=1"], &[448]),
        (&["epochs=3", "size=50"], &[32, 32, 50]),
        (&["epochs=3", "size=100", "network=inception_v3"], &[75, 80, 100]),
    ];
    for (settings, expected) in cases {
        let recipe = from_file("size = 448\ngrowth = [0.5, 0.75, 1]", settings).unwrap();
        let sizes: Vec<_> = (0..recipe.epochs).map(|epoch| recipe.size_in(0, epoch)).collect();
        assert_eq!(sizes, expected);
    }
}

#[test]
fn weights_are_a_hub_name_unless_they_look_like_a_path() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("runs")).unwrap();
    assert_eq!(Start::written("timm/a.b", folder.path()), Start::Hub("timm/a.b".into()));
    for path in ["runs/first", "first", "a/b/c", "old/member.safetensors"] {
        assert_eq!(Start::written(path, folder.path()), Start::Local(folder.path().join(path)));
    }
}

#[test]
fn the_public_recipe_has_no_path() {
    let recipe = load("quick", &["weights=/home/jane-doe/run"]).unwrap();
    assert!(recipe.to_toml().contains("jane-doe"));
    assert!(!recipe.public().to_toml().contains("jane-doe"));
}
