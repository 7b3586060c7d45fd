//! Chooses each convolution's method by timing, and remembers the choices in a file.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use cudarc::driver::sys;

use super::cudnn::{Cudnn, Method, Problem};
use super::descriptor::{Address, Descriptor};
use super::memory::Memory;
use crate::Error;

/// The methods that are timed for a problem, and the runs of each.
const TRIED: usize = 40;
const RUNS: usize = 4;
/// Each stream of each network has a workspace, so a method that wants more bytes is a last resort.
const MODEST_WORKSPACE: usize = 256 << 20;

pub(super) struct Tuner {
    /// Before `cudnn`, so that they go before the handle that made them.
    methods: HashMap<Problem, Arc<Method>>,
    pub cudnn: Cudnn,
    /// The card and cuDNN's version, on which a choice depends.
    setting: String,
    choices: Choices,
}

impl Tuner {
    pub fn new(cudnn: Cudnn, setting: String, file: Option<PathBuf>) -> Self {
        Self { methods: HashMap::new(), cudnn, setting, choices: Choices::read(file) }
    }

    pub fn method(&mut self, problem: Problem) -> Result<Arc<Method>, Error> {
        if let Some(method) = self.methods.get(&problem) {
            return Ok(method.clone());
        }
        let key = format!("{} {problem:?}", self.setting);
        let (number, method) = self.choose(&problem, self.choices.numbers.get(&key).copied())?;
        self.choices.remember(key, number);
        Ok(self.methods.entry(problem).or_insert(Arc::new(method)).clone())
    }

    /// The remembered method if it still runs, and otherwise the quickest.
    fn choose(
        &self,
        problem: &Problem,
        remembered: Option<usize>,
    ) -> Result<(usize, Method), Error> {
        let suggestions = self.cudnn.suggest(problem)?;
        let memory =
            problem.bytes().into_iter().map(|bytes| Memory::new(&self.cudnn.stream, bytes));
        let memory = memory.collect::<Result<Vec<_>, _>>()?;
        // Zeros run faster than real data does.
        memory.iter().try_for_each(|memory| memory.fill(0x3c))?;
        let tensors = std::array::from_fn(|which| memory[which].start);
        let mut failure = "it suggests none that is deterministic".to_owned();
        let all = 0..suggestions.engines.len();
        let first = remembered.filter(|number| all.contains(number));
        let first = first.map(|number| (number..number + 1, usize::MAX));
        for (numbers, most_bytes) in
            first.into_iter().chain([(all.clone(), MODEST_WORKSPACE), (all, usize::MAX)])
        {
            let mut trials = Vec::new();
            for number in numbers {
                match self.trial(&suggestions.engines[number], most_bytes, tensors) {
                    Ok(trial) => trials.extend(trial.map(|(time, method)| (time, number, method))),
                    // Passing over it would make the choice depend on what else is on the card.
                    Err(error @ Error::OutOfMemory(_)) => return Err(error),
                    Err(error) => failure = error.to_string(),
                }
                if trials.len() == TRIED {
                    break;
                }
            }
            let quickest = trials.into_iter().min_by(|one, other| one.0.total_cmp(&other.0));
            if let Some((_, number, method)) = quickest {
                return Ok((number, method));
            }
        }
        Err(Error::Device(format!("cuDNN has no method for {problem:?}: {failure}")))
    }

    /// An engine's time and method, unless its workspace is over `most_bytes`.
    fn trial(
        &self,
        engine: &Descriptor,
        most_bytes: usize,
        tensors: [Address; 3],
    ) -> Result<Option<(f32, Method)>, Error> {
        let method = self.cudnn.prepare(engine)?;
        if method.workspace > most_bytes {
            return Ok(None);
        }
        Ok(Some((self.time(&method, tensors)?, method)))
    }

    /// The milliseconds of its runs as a graph, which is how it will be used.
    fn time(&self, method: &Method, tensors: [Address; 3]) -> Result<f32, Error> {
        let stream = &self.cudnn.stream;
        let workspace = Memory::new(stream, method.workspace)?;
        // SAFETY: the memory was taken for this problem and this method.
        let run = || unsafe { self.cudnn.run(method, stream, tensors, workspace.start) };
        // The first run loads its code, which a recording may not.
        run()?;
        let graph = self.cudnn.record(stream, || (0..RUNS).try_for_each(|_| run()))?;
        let replay = || {
            graph.launch()?;
            stream.record_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT))
        };
        Ok(replay()?.elapsed_ms(&replay()?)?)
    }
}

/// Each problem's engine, by its place among the suggestions. The file has a line for each, and is
/// only a short cut: what cannot be read from it or written to it is timed again.
struct Choices {
    file: Option<PathBuf>,
    numbers: HashMap<String, usize>,
}

impl Choices {
    fn read(file: Option<PathBuf>) -> Self {
        let text = file.as_ref().and_then(|file| std::fs::read_to_string(file).ok());
        let entry = |line: &str| {
            let (number, key) = line.split_once('\t')?;
            Some((key.to_owned(), number.parse().ok()?))
        };
        Self { file, numbers: text.unwrap_or_default().lines().filter_map(entry).collect() }
    }

    fn remember(&mut self, key: String, number: usize) {
        let line = format!("{number}\t{key}\n");
        let is_new = self.numbers.insert(key, number) != Some(number);
        if let Some(file) = self.file.as_ref().filter(|_| is_new) {
            let _ = file.parent().map(std::fs::create_dir_all);
            let file = std::fs::File::options().create(true).append(true).open(file);
            let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_choice_is_remembered_and_damaged_lines_are_passed_over() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "3\tone\nnonsense\nx\ttwo\n").unwrap();
        let read = || Choices::read(Some(file.path().into()));
        let mut choices = read();
        for (key, number) in [("one", 5), ("three", 0), ("three", 0)] {
            choices.remember(key.into(), number);
        }
        assert_eq!(read().numbers, [("one".into(), 5), ("three".into(), 0)].into());
        assert_eq!(std::fs::read_to_string(&file).unwrap().lines().count(), 5);
    }
}
