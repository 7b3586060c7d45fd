//! What the classes that the program knows mean to a clinic.

use super::Nesting;
use crate::classes::{Class, Classes, Label, Task};
use crate::results::Urgency;
use crate::results::words::LIKELY;

const DR: &str = "dr";
const DR_REFERABLE: &str = "dr_referable";
const DR_SEVERE: &str = "dr_severe";

/// Whether a class is a disease, rather than the `normal` of an exclusive task.
pub fn is_disease(class: &Class) -> bool {
    !class.labels.iter().all(Label::is_normal)
}

/// The classes that refer unless the user names others: all but those known to be safe to leave.
pub fn usual_referrals(classes: &Classes) -> Vec<String> {
    let referable = classes.position(DR_REFERABLE);
    let nested = referable.zip(classes.position(DR_SEVERE));
    let refers = |name: &&String| match name.as_str() {
        "hypertension" | "other" => false,
        DR | "dr/mild" => referable.is_none(),
        // Inside `dr_referable` it refers anyway, and needs no share of its own.
        DR_SEVERE => {
            !nested.is_some_and(|(outer, inner)| Nesting::of(classes).covers(outer, inner))
        }
        _ => true,
    };
    let diseases = || classes.iter().filter(|class| is_disease(class)).map(|class| &class.name);
    let referring: Vec<String> = diseases().filter(refers).cloned().collect();
    if referring.is_empty() { diseases().cloned().collect() } else { referring }
}

/// The referring class that screening exists to catch, which is favoured over the others.
pub fn favoured(classes: &Classes, referring: &[usize]) -> Option<usize> {
    let candidates = [DR_REFERABLE, DR].into_iter().filter_map(|name| classes.position(name));
    candidates.into_iter().find(|class| referring.contains(class))
}

/// How soon an eye should be seen when it is referred for this class.
pub fn urgency(class: &str, probability: f64) -> Urgency {
    match class {
        DR_SEVERE | "dr/severe" | "dr/proliferative" | "amd/wet" => Urgency::Urgent,
        "cataract" | "myopia" | "hypertension" | "other" | "dr/mild" | "amd/dry" => {
            Urgency::Routine
        }
        _ if probability > LIKELY => Urgency::Soon,
        _ => Urgency::Routine,
    }
}

/// The most advanced grade among `found`. Nothing, if the model cannot tell.
pub fn dr_grade(classes: &Classes, found: &[String]) -> Option<&'static str> {
    const GRADES: [(&str, &str); 6] = [
        ("dr/proliferative", "proliferative"),
        ("dr/severe", "severe"),
        (DR_SEVERE, "severe"),
        ("dr/moderate", "moderate"),
        (DR_REFERABLE, "moderate"),
        ("dr/mild", "mild"),
    ];
    let is_found = |class: &str| found.iter().any(|name| name == class);
    let has = |class: &str| classes.position(class).is_some();
    if let Some(&(_, grade)) = GRADES.iter().find(|(class, _)| is_found(class)) {
        Some(grade)
    } else if is_found(DR) {
        (has(DR_REFERABLE) || has("dr/moderate")).then_some("mild")
    } else {
        // A vote for another disease does not rule this one out.
        let rules_out = classes.task() == Task::Independent || found.is_empty();
        (has(DR) && rules_out).then_some("none")
    }
}
