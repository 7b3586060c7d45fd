//! Progress bars and messages on standard error, and results on standard output.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Shows a job's progress. Where standard error is not a terminal, only the messages show.
pub struct Terminal {
    bar: ProgressBar,
}

impl Terminal {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template(
            "{msg} {wide_bar} {pos}/{len}  {rate} images/s  {eta} left",
        )
        .expect("the template is valid")
        .with_key("rate", |state: &ProgressState, text: &mut dyn std::fmt::Write| {
            let _ = write!(text, "{:.1}", state.per_sec());
        });
        Self { bar: ProgressBar::no_length().with_style(style) }
    }

    /// For a job that can resume: the first Ctrl-C or SIGTERM asks it to stop, the second ends it.
    pub fn with_graceful_stop() -> anyhow::Result<Self> {
        ctrlc::set_handler(|| {
            if INTERRUPTED.swap(true, Ordering::Relaxed) {
                std::process::exit(2);
            }
        })?;
        Ok(Self::new())
    }
}

impl fundus::Progress for Terminal {
    fn begin(&self, stage: &str, total: u64) {
        self.bar.set_message(stage.to_owned());
        self.bar.set_length(total);
        self.bar.reset();
    }

    fn advance(&self, count: u64) {
        self.bar.inc(count);
    }

    fn note(&self, message: &str) {
        self.bar.suspend(|| eprintln!("{message}"));
    }

    fn should_stop(&self) -> bool {
        INTERRUPTED.load(Ordering::Relaxed)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
