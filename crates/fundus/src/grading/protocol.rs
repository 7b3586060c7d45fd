//! `study.json`: what is shown, to whom, and in what order.

use std::path::{Path, PathBuf};

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::{Error, Plan};
use crate::classes::Class;
use crate::dataset::Digest;
use crate::{FileError, sheet};

/// Covers the whole folder.
const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Case {
    pub path: PathBuf,
    pub digest: Digest,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Seat {
    pub name: String,
    pub token: String,
    /// Positions in [`Protocol::cases`]. A seed would tie the study to one release's shuffle.
    pub order: Vec<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Protocol {
    version: u32,
    pub classes: Vec<String>,
    /// What those classes mean that are not plain labels.
    #[serde(default)]
    pub unions: Vec<Class>,
    pub side: u32,
    pub cases: Vec<Case>,
    pub readers: Vec<Seat>,
}

impl Protocol {
    pub fn new(Plan { classes, unions, cases, side }: Plan) -> Self {
        Self { version: VERSION, classes, unions, side, cases, readers: Vec::new() }
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let bytes = std::fs::read(path).map_err(FileError::on("read", path))?;
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::at(path, format!("it is damaged ({cause}); restore it from a copy"))
        };
        let Versioned { version } = serde_json::from_slice(&bytes).map_err(|it| damaged(&it))?;
        if version > VERSION {
            return Err(Error::at(path, "a newer release of fundus made this study; upgrade"));
        }
        let protocol: Self = serde_json::from_slice(&bytes).map_err(|it| damaged(&it))?;
        let sees_each_once = |seat: &Seat| {
            let mut order = seat.order.clone();
            order.sort_unstable();
            order.into_iter().eq(0..protocol.cases.len())
        };
        if !protocol.readers.iter().all(sees_each_once) {
            return Err(damaged(&"a reader's order does not match the photographs"));
        }
        Ok(protocol)
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let json = serde_json::to_vec(self).map_err(|cause| Error::at(path, cause))?;
        Ok(crate::write_atomically(path, &json)?)
    }

    /// Takes the paths of the same photographs, which may have moved, or says what differs.
    pub fn follow(&mut self, plan: Plan) -> Result<(), &'static str> {
        let digests = |cases: &[Case]| cases.iter().map(|case| case.digest).collect::<Vec<_>>();
        if digests(&plan.cases) != digests(&self.cases) {
            return Err("other photographs");
        }
        if plan.classes != self.classes || plan.unions != self.unions {
            return Err("other classes");
        }
        if plan.side != self.side {
            return Err("another --size");
        }
        self.cases = plan.cases;
        Ok(())
    }

    /// Gives a new reader a token and an order. One who is enrolled already keeps theirs.
    pub fn enrol(&mut self, name: &str) -> Result<(), Error> {
        let name = name.trim();
        // Two names that a sheet's reader takes for one would have their answers merged.
        match self.readers.iter().find(|seat| sheet::key(&seat.name) == sheet::key(name)) {
            Some(seat) if seat.name == name => return Ok(()),
            None if !name.is_empty() => {}
            _ => return Err(Error::Name(name.to_owned())),
        }
        let mut order: Vec<usize> = (0..self.cases.len()).collect();
        order.shuffle(&mut rand::rng());
        // `rand`'s own generator is a cryptographic one, seeded by the system.
        let token = format!("{:032x}", rand::random::<u128>());
        self.readers.push(Seat { name: name.to_owned(), token, order });
        Ok(())
    }
}
