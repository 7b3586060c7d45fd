//! What may differ from member to member.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Where a member's weights start from. The head is always new.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    /// `none`: random weights.
    Random,
    /// `imagenet`: timm's ImageNet weights for the member's network.
    ImageNet,
    /// `built-in`: the model that comes with the program.
    BuiltIn,
    /// A Hugging Face repository, as `owner/name`.
    Hub(String),
    /// A safetensors file, or the folder of an earlier model or run.
    Local(PathBuf),
}

impl Start {
    /// Reads what a user wrote, with paths relative to `folder`.
    pub(super) fn written(text: &str, folder: &Path) -> Self {
        let Ok(start) = text.parse();
        let is_local = match &start {
            // `runs/first` has the shape of a hub name; a folder `runs` says that it is not one.
            Self::Hub(name) => name.split('/').next().is_some_and(|top| folder.join(top).is_dir()),
            other => matches!(other, Self::Local(_)),
        };
        if !is_local {
            return start;
        }
        let path = folder.join(text);
        Self::Local(std::path::absolute(&path).unwrap_or(path))
    }
}

impl FromStr for Start {
    type Err = !;

    fn from_str(text: &str) -> Result<Self, !> {
        let is_hub_part = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|each| each.is_ascii_alphanumeric() || "-_.".contains(each))
        };
        let is_hub_name = !text.ends_with(".safetensors")
            && text
                .split_once('/')
                .is_some_and(|(owner, name)| is_hub_part(owner) && is_hub_part(name));
        Ok(match text {
            "none" => Self::Random,
            "imagenet" => Self::ImageNet,
            "built-in" => Self::BuiltIn,
            _ if is_hub_name => Self::Hub(text.into()),
            _ => Self::Local(text.into()),
        })
    }
}

impl Display for Start {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Random => out.write_str("none"),
            Self::ImageNet => out.write_str("imagenet"),
            Self::BuiltIn => out.write_str("built-in"),
            Self::Hub(name) => out.write_str(name),
            Self::Local(path) => path.display().fmt(out),
        }
    }
}

/// One value for all members, or a list that they take in turn. Never empty.
#[derive(Clone, Debug, PartialEq)]
pub struct PerMember<T>(Vec<T>);

impl<T> PerMember<T> {
    /// The value of a member, counted from 0.
    pub fn of(&self, member: usize) -> &T {
        &self.0[member % self.0.len()]
    }

    pub(super) fn values(&self) -> &[T] {
        &self.0
    }

    pub(super) fn map(&self, change: impl FnMut(&T) -> T) -> Self {
        Self(self.0.iter().map(change).collect())
    }
}

impl<T> From<T> for PerMember<T> {
    fn from(value: T) -> Self {
        Self(vec![value])
    }
}

impl<T: Display> Serialize for PerMember<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [value] => serializer.collect_str(value),
            values => serializer.collect_seq(values.iter().map(T::to_string)),
        }
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for PerMember<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a name or a list of names")]
        enum Written {
            One(String),
            Several(Vec<String>),
        }
        let names = match Written::deserialize(deserializer)? {
            Written::One(name) => vec![name],
            Written::Several(names) => names,
        };
        if names.is_empty() {
            return Err(de::Error::custom("the list is empty"));
        }
        let values = names.iter().map(|name| name.parse().map_err(de::Error::custom));
        values.collect::<Result<_, _>>().map(Self)
    }
}
