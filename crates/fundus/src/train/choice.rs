//! The classes that a recipe comes to on some data.

use crate::classes::{Class, Classes, Error, Label, Presence, Reference, Task};
use crate::recipe::{ClassList, Recipe};

/// The classes, and what the user should know of those that were wanted and are not among them.
///
/// A class that `training` cannot teach is never kept: its output would be noise under the name
/// of a disease.
pub(super) fn choose(
    recipe: &Recipe,
    training: &[&Reference],
    all: &[&Reference],
) -> Result<(Classes, Vec<String>), Error> {
    let new = |classes| Classes::new(recipe.task, classes, recipe.normal);
    if !recipe.classes.is_empty() && recipe.class_list == ClassList::Fixed {
        let classes = new(recipe.classes.clone())?;
        classes.check_trainable(training.iter().copied())?;
        return Ok((classes, Vec::new()));
    }

    let mut wanted = recipe.classes.clone();
    let mut notes = Vec::new();
    for own in Classes::of_data(recipe.task, recipe.normal, all.iter().copied())?.iter() {
        let mut listed = recipe.classes.iter().flat_map(|class| &class.labels);
        if listed.any(|label: &Label| own.labels.contains(label)) {
            continue;
        }
        let is_secondary = own.labels.iter().any(|label| recipe.secondary_labels.contains(label));
        if is_secondary && mostly_comes_with(own, &recipe.classes, all) {
            notes.push(format!(
                "The model will not look for {}: it is among the recipe's `secondary_labels`.",
                own.name
            ));
        } else {
            wanted.push(own.clone());
        }
    }

    let whole = new(wanted)?;
    let rows: Vec<_> = training.iter().filter_map(|each| whole.presences(each).ok()).collect();
    let (mut kept, mut dropped) = (Vec::new(), Vec::new());
    for (position, class) in whole.iter().enumerate() {
        let has = |presence| rows.iter().any(|row| row[position] == presence);
        if has(Presence::Present) && (has(Presence::Absent) || recipe.task == Task::Exclusive) {
            kept.push(class.clone());
        } else {
            dropped.push(class.name.as_str());
        }
    }
    if kept.is_empty() {
        // The plainest account of why is that of a class which the data does have.
        Classes::of_data(recipe.task, recipe.normal, all.iter().copied())?
            .check_trainable(training.iter().copied())?;
    }
    if !dropped.is_empty() {
        notes.push(format!(
            "The model will not look for {}: each needs training photographs with it and without it.",
            dropped.join(", ")
        ));
    }
    Ok((new(kept)?, notes))
}

fn mostly_comes_with(class: &Class, others: &[Class], references: &[&Reference]) -> bool {
    let has = |class: &Class, reference: &Reference| class.presence(reference) == Presence::Present;
    let (together, alone): (Vec<&Reference>, Vec<_>) = references
        .iter()
        .filter(|reference| has(class, reference))
        .partition(|reference| others.iter().any(|other| has(other, reference)));
    together.len() > alone.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(
        recipe: &str,
        settings: &[&str],
        training: &[&str],
        others: &[&str],
    ) -> Result<String, Error> {
        let settings: Vec<_> = settings.iter().map(|&setting| setting.to_owned()).collect();
        let references: Vec<_> = (training.iter().chain(others))
            .map(|cell| {
                Reference::complete(cell.split(';').map(|label| label.parse().unwrap()).collect())
                    .unwrap()
            })
            .collect();
        let all: Vec<_> = references.iter().collect();
        let (classes, _) =
            choose(&Recipe::load(recipe, &settings).unwrap(), &all[..training.len()], &all)?;
        Ok(classes.names().join(" "))
    }

    #[test]
    fn screening_keeps_what_the_data_teaches_and_takes_up_its_own_labels() {
        let cases: [(&[&str], &str); 6] = [
            (&["normal", "dr/mild", "dr/moderate", "glaucoma"], "dr dr_referable glaucoma"),
            (&["normal", "dr"], "dr"),
            (&["normal", "amd/wet", "rop/plus"], "amd rop"),
            (&["normal", "papilloedema"], "papilloedema"),
            (&["normal", "dr/mild;dme"], "dr"),
            (&["normal", "dr/mild", "dme"], "dr dme"),
        ];
        for (training, expected) in cases {
            assert_eq!(chosen("screening", &[], training, &[]).unwrap(), expected);
        }
    }

    #[test]
    fn a_label_with_no_training_photograph_is_no_class() {
        let training = ["normal", "dr"];
        assert_eq!(chosen("quick", &[], &training, &["amd"]).unwrap(), "dr");
        assert_eq!(chosen("resnet-single", &[], &training, &["amd"]).unwrap(), "normal dr");
    }

    #[test]
    fn named_classes_must_all_be_taught() {
        let error =
            chosen("screening", &["classes=dr,amd"], &["normal", "dr"], &["amd"]).unwrap_err();
        std::assert_matches!(error, Error::NeverPresent(name) if name == "amd");
    }

    #[test]
    fn one_class_is_refused() {
        for recipe in Recipe::built_in_names() {
            for label in ["normal", "dr"] {
                assert!(chosen(recipe, &[], &[label, label], &[]).is_err(), "{recipe} {label}");
            }
        }
    }
}
