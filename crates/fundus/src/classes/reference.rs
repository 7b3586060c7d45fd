//! What a source says of one photograph.

use super::{Error, Label};

/// What is known of one finding in one photograph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// The source found it.
    Present,
    /// The source looked for it and did not find it.
    Absent,
    /// The source did not look for it, did not grade it, or only suspects it.
    Unknown,
}

impl Presence {
    /// Whether the finding is present, if that is known.
    pub fn known(self) -> Option<bool> {
        match self {
            Self::Present => Some(true),
            Self::Absent => Some(false),
            Self::Unknown => None,
        }
    }
}

/// What a source found in a photograph, and what it looked for.
///
/// It is exactly a manifest's `labels` and `assessed` cells. So an empty `assessed` means
/// everything, unless `labels` is empty too: a blank row is not a normal eye.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reference {
    labels: Vec<Label>,
    assessed: Vec<Label>,
}

impl Reference {
    /// From a source that looked for `assessed` and nothing else.
    pub fn new(labels: Vec<Label>, assessed: Vec<Label>) -> Result<Self, Error> {
        let mut reference = Self::complete(labels)?;
        reference.assessed = if assessed.is_empty() { reference.labels.clone() } else { assessed };
        reference.assessed.sort_by_cached_key(Label::rank);
        reference.assessed.dedup();
        Ok(reference)
    }

    /// From a source that looked for everything.
    pub fn complete(mut labels: Vec<Label>) -> Result<Self, Error> {
        if labels.iter().any(Label::is_normal)
            && let Some(disease) = labels.iter().find(|label| !label.is_normal())
        {
            return Err(Error::NormalAndDiseased(disease.clone()));
        }
        labels.sort_by_cached_key(Label::rank);
        labels.dedup();
        // `dr` adds nothing to `dr/mild`, and would make the grade look unknown.
        let all = labels.clone();
        labels.retain(|label| !all.iter().any(|finer| finer != label && label.covers(finer)));
        Ok(Self { labels, assessed: Vec::new() })
    }

    /// What was found.
    pub fn labels(&self) -> &[Label] {
        &self.labels
    }

    /// What was looked for; empty for everything.
    pub fn assessed(&self) -> &[Label] {
        &self.assessed
    }

    /// Whether the source says anything at all.
    pub fn is_known(&self) -> bool {
        !self.labels.is_empty() || !self.assessed.is_empty()
    }

    /// Whether the source calls the eye normal. "No DR" does not.
    pub fn is_normal(&self) -> bool {
        self.labels.iter().any(Label::is_normal)
    }

    /// What is known of one label.
    pub fn presence(&self, label: &Label) -> Presence {
        if self.labels.iter().any(|found| label.covers(found)) {
            Presence::Present
        } else if self.is_ungraded(label) {
            Presence::Unknown
        } else if label.is_normal() {
            // Only a finding shows that an eye is not normal.
            if self.labels.is_empty() { Presence::Unknown } else { Presence::Absent }
        } else if self.looked_for(label) {
            Presence::Absent
        } else {
            Presence::Unknown
        }
    }

    /// Whether one of the two finds what the other rules out.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let denies = |one: &Self, other: &Self| {
            one.labels.iter().any(|label| other.presence(label) == Presence::Absent)
        };
        denies(self, other) || denies(other, self)
    }

    /// Whether the disease was found but not graded as finely as `label`.
    pub(super) fn is_ungraded(&self, label: &Label) -> bool {
        self.labels.iter().any(|found| found.covers(label) && found != label)
    }

    /// Whether the source examined the eye as a whole, rather than for a few diseases.
    pub(super) fn is_general(&self) -> bool {
        self.assessed.is_empty()
            || self.assessed.iter().any(|label| label.is_normal() || label.as_str() == "other")
    }

    /// Whether the source found nothing. One that examined the whole eye and still withholds
    /// `normal` has a reason, such as a suspicion of glaucoma.
    pub(super) fn has_no_finding(&self) -> bool {
        self.is_normal() || (self.labels.is_empty() && !self.is_general())
    }

    fn looked_for(&self, label: &Label) -> bool {
        if self.assessed.is_empty() {
            return self.is_known();
        }
        self.assessed.iter().any(|assessed| assessed.covers(label))
    }
}
