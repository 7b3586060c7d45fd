//! Chooses each convolution's method by timing, and remembers the choices in a file.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use cudarc::driver::{CudaStream, sys};

use super::cudnn::{Cudnn, Method, Problem};
use super::descriptor::Address;
use super::memory::Memory;
use crate::Error;

/// The methods that are timed for a problem, and the runs of each.
const TRIED: usize = 12;
const RUNS: usize = 4;

pub(super) struct Tuner {
    pub cudnn: Cudnn,
    stream: Arc<CudaStream>,
    /// The card and cuDNN's version, on which a choice depends.
    setting: String,
    choices: Choices,
    methods: HashMap<Problem, Arc<Method>>,
}

impl Tuner {
    pub fn new(
        stream: Arc<CudaStream>,
        setting: String,
        file: Option<PathBuf>,
    ) -> Result<Self, Error> {
        let (cudnn, choices) = (Cudnn::new()?, Choices::read(file));
        Ok(Self { cudnn, stream, setting, choices, methods: HashMap::new() })
    }

    pub fn method(&mut self, problem: Problem) -> Result<Arc<Method>, Error> {
        if let Some(method) = self.methods.get(&problem) {
            return Ok(method.clone());
        }
        let (key, suggestions) =
            (format!("{} {problem:?}", self.setting), self.cudnn.suggest(&problem)?);
        let memory = problem.bytes().into_iter().map(|bytes| Memory::new(&self.stream, bytes));
        let memory = memory.collect::<Result<Vec<_>, _>>()?;
        // Zeros run faster than real data does.
        memory.iter().try_for_each(|memory| memory.fill(0x3c))?;
        let trial = |number: usize| {
            let method = self.cudnn.prepare(suggestions.engines.get(number)?)?;
            let time = self.time(&method, [0, 1, 2].map(|which| memory[which].start)).ok()?;
            Some((number, method, time))
        };
        let remembered = self.choices.numbers.get(&key).and_then(|&number| trial(number));
        let (number, method, _) = remembered
            .or_else(|| {
                let trials = (0..suggestions.engines.len()).filter_map(trial).take(TRIED);
                trials.min_by(|one, other| one.2.total_cmp(&other.2))
            })
            .ok_or_else(|| Error::Device(format!("cuDNN has no method that runs {problem:?}")))?;
        self.choices.remember(key, number);
        Ok(self.methods.entry(problem).or_insert(Arc::new(method)).clone())
    }

    /// The milliseconds of its quickest run.
    fn time(&self, method: &Method, tensors: [Address; 3]) -> Result<f32, Error> {
        let workspace = Memory::new(&self.stream, method.workspace)?;
        let mark = || self.stream.record_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT));
        let mut marks = vec![mark()?];
        for _ in 0..RUNS {
            // SAFETY: the memory was taken for this problem and this method.
            unsafe { self.cudnn.run(method, &self.stream, tensors, workspace.start) }?;
            marks.push(mark()?);
        }
        marks
            .windows(2)
            .try_fold(f32::MAX, |least, pair| Ok(least.min(pair[0].elapsed_ms(&pair[1])?)))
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
