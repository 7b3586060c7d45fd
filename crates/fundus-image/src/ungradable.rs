//! Why a picture gets no diagnosis.

use serde::{Deserialize, Serialize};

/// Why a picture that could be read gets no diagnosis. Each message says what to do.
///
/// The first six come from [`Survey::new`](crate::Survey::new), and such pictures are never
/// trained on. The rest come from [`Survey::quality`](crate::Survey::quality).
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    thiserror::Error,
)]
#[serde(rename_all = "snake_case")]
pub enum Ungradable {
    /// The frame shows nothing.
    #[error("blank frame: check the flash and the lens cap, and take it again")]
    Blank,
    /// A grey picture, tinted or not, or a red-free one.
    #[error(
        "not a colour photograph (grey, tinted or red-free): export it or take it again in colour"
    )]
    Grey,
    /// The picture has no round field, and is not filled by a retina either.
    #[error("no round field of a fundus photograph was found: check that this is the right file")]
    NoField,
    /// A round picture of something else.
    #[error(
        "not a photograph of the retina: check that this is the right file, or move the camera \
         in until the retina fills the view"
    )]
    NotFundus,
    /// The frame holds two eyes, or two views of one.
    #[error("more than one photograph in the picture: export each as a file of its own")]
    SeveralFields,
    /// A straight cut takes much of the field on one side, as when a file's end is zeros.
    #[error("part of the field is cut off: copy or export the file again, uncropped")]
    CutOff,
    /// The field has too few pixels.
    #[error("too small to grade: give the camera's own file, not a thumbnail")]
    TooSmall,
    /// Too much of the field is in shadow.
    #[error(
        "too dark to grade: let the pupil widen in a dark room or raise the flash, and take it again"
    )]
    TooDark,
    /// Too much of the field is washed out.
    #[error(
        "too bright to grade: lower the flash, centre the camera on the pupil, and take it again"
    )]
    TooBright,
    /// The vessels cannot be made out. A cataract does this too.
    #[error(
        "too blurred or hazy to grade: clean the lens, focus and take it again; if it stays hazy, \
         refer, since a cataract or a bleed may be the cause"
    )]
    Blurred,
    /// The picture is of the periphery.
    #[error(
        "neither the optic disc nor the macula is in view: have the patient look at the fixation \
         light, and take it again"
    )]
    NoLandmarks,
}

impl Ungradable {
    /// A word or two, for tables of counts.
    pub fn name(self) -> &'static str {
        match self {
            Self::Blank => "blank",
            Self::Grey => "grey",
            Self::NoField => "no field",
            Self::NotFundus => "not a fundus",
            Self::SeveralFields => "several fields",
            Self::CutOff => "cut off",
            Self::TooSmall => "too small",
            Self::TooDark => "too dark",
            Self::TooBright => "too bright",
            Self::Blurred => "blurred",
            Self::NoLandmarks => "no disc or macula",
        }
    }
}
