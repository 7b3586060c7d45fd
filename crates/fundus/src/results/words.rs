//! Results in the words of a clinic.

use super::{Columns, Row, Status, Urgency};
use crate::classes::Task;

/// The prediction when none of the model's classes is found.
pub const NORMAL: &str = "normal";

/// Above this probability a finding is likely, and a prediction is confident.
pub const LIKELY: f64 = 0.5;

/// What the percentages mean.
pub const LEGEND: &str = "A percentage is how sure the model is. \"Possible\" is \
                          under 50%, but too high to pass over.";

/// A class as a person would say it. The user's own classes keep their names.
pub fn disease(class: &str) -> &str {
    match class {
        "dr" => "diabetic retinopathy",
        "dr_referable" => "referable diabetic retinopathy",
        "dr_severe" | "dr/severe" => "severe diabetic retinopathy",
        "dr/mild" => "mild diabetic retinopathy",
        "dr/moderate" => "moderate diabetic retinopathy",
        "dr/proliferative" => "proliferative diabetic retinopathy",
        "dme" => "macular oedema",
        "amd" => "macular degeneration",
        "amd/dry" => "dry macular degeneration",
        "amd/wet" => "wet macular degeneration",
        "myopia" => "pathological myopia",
        "hypertension" => "hypertensive retinopathy",
        "other" => "other abnormality",
        own => own,
    }
}

/// Several classes as a person would list them.
pub fn diseases(classes: &[String]) -> String {
    Vec::from_iter(classes.iter().map(|class| disease(class))).join(", ")
}

/// What to do with the eye.
pub fn action(row: &Row) -> &'static str {
    match row.urgency {
        Some(Urgency::Urgent) => "REFER URGENTLY",
        Some(Urgency::Soon) => "REFER SOON",
        Some(Urgency::Retake) => "RETAKE OR REFER",
        Some(Urgency::Routine) => "REFER",
        None if row.refer == Some(true) => "REFER",
        Some(Urgency::None) | None => "no referral",
    }
}

/// The row's name: its file, and its frame if the file has several.
pub fn name(row: &Row) -> String {
    match row.frame {
        Some(frame) => format!("{} (frame {frame})", row.path),
        None => row.path.clone(),
    }
}

/// The patient and the eye, as far as they are known.
pub fn whose(row: &Row) -> Option<String> {
    let patient = row.patient.iter().map(|patient| format!("patient {patient}"));
    let parts: Vec<String> = patient.chain(row.eye.map(|eye| format!("{eye} eye"))).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// A probability in whole percent. No model is certain, so it never reads 0% or 100%.
pub fn percent(probability: f64) -> String {
    format!("{:.0}%", (probability * 100.0).clamp(1.0, 99.0))
}

/// What was found and how sure it is, or why nothing was, as one line.
pub fn summary(row: &Row) -> String {
    let mut parts = match (row.status, &row.prediction) {
        (Status::Error, _) => vec!["not read".to_owned()],
        (Status::Ungradable, _) => vec!["ungradable".to_owned()],
        (Status::Ok, None) => Vec::new(),
        (Status::Ok, Some(_)) if row.diseases().is_empty() => {
            vec![with_chance("nothing found", "unsure, but ", row.confidence)]
        }
        (Status::Ok, Some(_)) => findings(row),
    };
    let others = row.possible.iter().flatten().filter(|&c| Some(c) != row.prediction.as_ref());
    let others: Vec<&str> = others.map(|class| disease(class)).collect();
    if !others.is_empty() {
        parts.push(format!("not ruled out: {}", others.join(", ")));
    }
    let separator = if row.status == Status::Ok { "; " } else { ": " };
    parts.extend(row.reason.clone());
    parts.join(separator)
}

fn with_chance(what: &str, hedge: &str, chance: Option<f64>) -> String {
    match chance {
        Some(chance) if chance > LIKELY => format!("{what} ({})", percent(chance)),
        Some(chance) => format!("{hedge}{what} ({})", percent(chance)),
        None => what.to_owned(),
    }
}

/// One phrase a disease: the nested grades of diabetic retinopathy are said once.
fn findings(row: &Row) -> Vec<String> {
    const GRADES: [(&str, &str); 2] =
        [("dr_severe", "severe or worse"), ("dr_referable", "moderate or worse")];
    let found = |class: &str| row.diseases().iter().any(|name| name == class);
    let chance =
        |class: &str| row.findings.as_ref().map_or(row.confidence, |_| row.probability(class));
    let mut phrases = Vec::new();
    for class in row.diseases() {
        let is_grade = found("dr") && GRADES.iter().any(|(grade, _)| grade == class);
        let class = if is_grade { "dr" } else { class };
        let mut phrase = with_chance(disease(class), "possible ", chance(class));
        if class == "dr" {
            if let Some((grade, words)) = GRADES.iter().find(|(grade, _)| found(grade)) {
                phrase = format!("{phrase}, {}", with_chance(words, "possibly ", chance(grade)));
            } else if row.dr_grade.as_deref() == Some("mild") {
                phrase += ", mild";
            }
        }
        if !phrases.contains(&phrase) {
            phrases.push(phrase);
        }
    }
    phrases
}

/// Says what "nothing found" covers, for a model with these columns.
pub fn looked_for(Columns { classes, task }: &Columns) -> String {
    let has = |name: &str| classes.iter().any(|class| class == name);
    let diseases: Vec<&str> = classes
        .iter()
        .filter(|&class| class != NORMAL)
        .filter(|&class| !(has("dr") && (class == "dr_referable" || class == "dr_severe")))
        .map(|class| disease(class))
        .collect();
    let oedema = if has("dme") { "" } else { ", macular oedema included," };
    let forced = match task {
        Task::Exclusive if !has(NORMAL) => " Every eye is given one of these, even a healthy one.",
        _ => "",
    };
    format!("Looked for: {}.{forced} Anything else{oedema} was not assessed.", diseases.join(", "))
}
