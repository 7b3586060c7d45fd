//! Reads the patient and the eye from a file's name.

use std::str::FromStr;

use fundus_image::Eye;
use regex::Regex;

use super::Error;

/// Words outrank letters, which may be initials.
const EYES: [&str; 2] = ["left|right|od|os", "l|r"];

/// A year, month and day, or a day and month in either order and then a year.
const DATE: &str = r"(?x) (^|\D) (?:
      (?:19|20)\d\d [-_.\x20]? (?:0[1-9]|1[0-2]) [-_.\x20]? (?:0[1-9]|[12]\d|3[01])
    | (?: (?:0[1-9]|[12]\d|3[01]) [-_.\x20]? ){2} (?:19|20)\d\d
    ) (\D|$)";

/// A regular expression whose groups `patient` and, optionally, `eye` read a file's name, or its
/// whole path if the expression has a `/`.
#[derive(Clone, Debug)]
pub struct NamePattern(Regex);

impl FromStr for NamePattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let expression = Regex::new(text)?;
        if !expression.capture_names().any(|name| name == Some("patient")) {
            return Err(Error::NoPatientGroup);
        }
        Ok(Self(expression))
    }
}

impl NamePattern {
    pub(super) fn read(&self, path: &str) -> Option<(String, Option<Eye>)> {
        let path = path.replace(std::path::MAIN_SEPARATOR, "/");
        let text = if self.0.as_str().contains('/') { &path } else { path.rsplit('/').next()? };
        let groups = self.0.captures(text)?;
        let patient = groups.name("patient").filter(|group| !group.is_empty())?;
        let eye = groups.name("eye").and_then(|eye| eye.as_str().parse().ok());
        Some((patient.as_str().to_owned(), eye))
    }
}

/// A kind of character that an ID must have, outside any date in it.
type Mark = fn(char) -> bool;

/// `1054_left.jpg`, `P17-OD-macula.png`, `ann_right.jpg`. Only an ID with a digit may be followed by
/// more than the eye: in `scan_left_0042.jpg`, `scan` is not the patient.
pub(super) struct UsualNames {
    patterns: Vec<(NamePattern, Mark)>,
    date: Regex,
}

impl UsualNames {
    pub fn new() -> Self {
        let forms: [(&str, &str, Mark); 2] = [
            (r".+?", r"(?:\.\w+)?$", char::is_alphanumeric),
            (r".*?\d.*?", r"\d?(?:[ _.(-]|$)", char::is_numeric),
        ];
        let patterns = EYES.iter().flat_map(|eye| {
            forms.map(|(patient, rest, mark)| {
                let pattern = format!("(?i)^(?<patient>{patient})[ _-]+(?<eye>{eye}){rest}");
                (pattern.parse().expect("the pattern is valid"), mark)
            })
        });
        Self { patterns: patterns.collect(), date: Regex::new(DATE).expect("the pattern is valid") }
    }

    /// The patient and the eye, as far as the name tells them. A date is a whole clinic's, not an ID.
    pub fn read(&self, path: &str) -> (Option<String>, Option<Eye>) {
        let found = self.patterns.iter().find_map(|(it, mark)| Some((it.read(path)?, *mark)));
        let Some(((patient, eye), mark)) = found else { return (None, None) };
        let is_id = self.date.replace_all(&patient, "${1}${2}").contains(mark);
        (is_id.then_some(patient), eye)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_initial_is_not_an_eye_and_a_date_is_not_a_patient() {
        let names = UsualNames::new();
        for (name, patient, eye) in [
            ("12_Ann_R_Lee_left.jpg", Some("12_Ann_R_Lee"), Eye::Left),
            ("12_Ann_R_Lee_left_2.jpg", Some("12_Ann_R_Lee"), Eye::Left),
            ("13_L_Smith_OD.jpg", Some("13_L_Smith"), Eye::Right),
            ("13_L_Smith_R.jpg", Some("13_L_Smith"), Eye::Right),
            ("14_OD_Smith_L.jpg", Some("14"), Eye::Right),
            ("20240105_L_0001.jpg", None, Eye::Left),
            ("IMG_2024-01-05_OD_0002.jpg", None, Eye::Right),
            ("05.01.2024 R.jpg", None, Eye::Right),
            ("P7_20240105_L_1.jpg", Some("P7_20240105"), Eye::Left),
            ("20249999_L_1.jpg", Some("20249999"), Eye::Left),
        ] {
            assert_eq!(names.read(name), (patient.map(String::from), Some(eye)), "{name}");
        }
    }
}
