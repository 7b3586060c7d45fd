//! What can be run, and what it will cost.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::design::Run;
use super::{Error, Prepared, Standing};
use crate::dataset;
use crate::report::{Cell, Style, Table};
use crate::train::{self, Outlook, Pace, check_weights};

impl Prepared<'_> {
    /// Finds each run's standing.
    pub(super) fn survey(&mut self, only: &[String]) -> Result<(), Error> {
        let needed = self.design.needed(self.study, only);
        let (mut checks, mut missing_weights) = (HashMap::new(), HashMap::new());
        for (run, is_needed) in self.design.runs.iter().zip(needed) {
            let folder = self.out.join(&run.name);
            if !is_needed && !folder.exists() {
                self.standings.push(Standing::Passed);
                continue;
            }
            let checked = match checks.entry(run.split_by) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.datasets[&run.split_by].clone().check(
                    self.options.cache,
                    None,
                    self.progress,
                )?),
            };
            self.has_unreadable |= checked.has_unreadable();
            let standing = match Outlook::of(checked, &folder, &run.recipe, self.options.cache) {
                Ok(outlook) if outlook.is_finished => Standing::Possible(outlook),
                _ if !is_needed => Standing::Passed,
                Ok(outlook) if outlook.test == 0 => {
                    Standing::Impossible("it has no test photographs".into())
                }
                Ok(outlook) => match self.blocked(run) {
                    Some(reason) => Standing::Impossible(reason),
                    None if run.from.is_some() || outlook.members.is_empty() => {
                        Standing::Possible(outlook)
                    }
                    None => match self.lacks_weights(run, &mut missing_weights)? {
                        Some(reason) => Standing::Impossible(reason),
                        None => Standing::Possible(outlook),
                    },
                },
                // Data that lacks one disease still serves for the others.
                Err(
                    error @ (train::Error::Classes(_)
                    | train::Error::NoSuchSourceLabel(_)
                    | train::Error::Dataset(dataset::Error::Plan(_))),
                ) => Standing::Impossible(error.to_string()),
                Err(error) => return Err(error.into()),
            };
            if let Standing::Impossible(reason) = &standing {
                self.progress.note(&format!("{} will not be run: {reason}", run.name));
            }
            self.standings.push(standing);
        }
        self.check_any_possible()
    }

    pub(super) fn check_any_possible(&self) -> Result<(), Error> {
        let mut reasons = Vec::new();
        for standing in &self.standings {
            match standing {
                Standing::Possible(_) => return Ok(()),
                Standing::Impossible(reason) => reasons.push(reason),
                Standing::Passed => {}
            }
        }
        Err(Error::NothingToRun(reasons.first().map(|&reason| reason.clone()).unwrap_or_default()))
    }

    /// Why a run has no model to start from.
    pub(super) fn blocked(&self, run: &Run) -> Option<String> {
        let from =
            run.from.filter(|&from| matches!(self.standings[from], Standing::Impossible(_)))?;
        Some(format!("it starts from {}, which was not run", self.design.runs[from].name))
    }

    /// Why a run's weights cannot be had. `known` saves loading the same ones for every run.
    fn lacks_weights(
        &self,
        run: &Run,
        known: &mut HashMap<String, Option<String>>,
    ) -> Result<Option<String>, Error> {
        let recipe = &run.recipe;
        Ok(match known.entry(format!("{:?}", (&recipe.network, &recipe.weights, recipe.members))) {
            Entry::Occupied(reason) => reason.get().clone(),
            Entry::Vacant(new) => match check_weights(recipe, self.progress) {
                Ok(()) => new.insert(None).clone(),
                Err(error @ train::Error::NoWeights { .. }) => {
                    new.insert(Some(error.to_string())).clone()
                }
                Err(error) => return Err(error.into()),
            },
        })
    }

    /// What this process has left to train. It times a step or two of each network to say so.
    pub fn cost(&self) -> Result<Table, Error> {
        let header = ["Run", "Networks", "Training photographs", "Epochs", "Minutes"];
        let mut table = Table::new("cost", "Left to train", header);
        let mut pace = Pace::new(self.options.device);
        let (mut networks, mut total) = (0, 0.0);
        let minutes = |seconds: f64| Cell::number(seconds / 60.0, Style::Decimals(1));
        for (position, options) in self.shares() {
            let Run { name, recipe, .. } = &self.design.runs[position];
            let Standing::Possible(outlook) = &self.standings[position] else { continue };
            let members = outlook
                .members
                .iter()
                .filter(|&&member| options.shard.is_none_or(|shard| shard.takes(member)));
            let seconds: Vec<f64> = members
                .map(|&member| outlook.seconds(recipe, member, &mut pace))
                .collect::<Result<_, _>>()?;
            if !seconds.is_empty() {
                let (count, seconds) = (seconds.len(), seconds.iter().sum());
                table.push([
                    name.as_str().into(),
                    count.into(),
                    outlook.training.into(),
                    recipe.epochs.into(),
                    minutes(seconds),
                ]);
                (networks, total) = (networks + count, total + seconds);
            }
        }
        table.push(["In all".into(), networks.into(), "".into(), "".into(), minutes(total)]);
        Ok(table)
    }
}
