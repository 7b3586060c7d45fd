//! `fundus grade`.

use std::net::IpAddr;
use std::path::PathBuf;

use fundus::Progress;
use fundus::cache::Cache;
use fundus::classes::Class;
use fundus::dataset::Dataset;
use fundus::evaluate::parse_class;
use fundus::grading::{Plan, Reader, Selection, Study};
use fundus::report::terminal_text;
use fundus_server::{Listener, reader_link};

use super::serve::{LOOPBACK, host, serve};
use crate::Outcome;
use crate::compute::Threads;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// Public sets, folders of class folders, or sheets. Not needed to carry on with a study
    data: Vec<PathBuf>,
    /// The study's folder: a new one, or that of a study to carry on with
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// Enrol a reader by name; may be repeated
    #[arg(long, value_name = "NAME")]
    reader: Vec<String>,
    /// Enrol this many readers by number, as reader-1, reader-2 and so on
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    readers: u8,
    /// The choices: labels or NAME=LABEL+LABEL, joined by commas [default: the data's top-level labels]
    #[arg(long, value_name = "CLASSES", value_delimiter = ',', value_parser = parse_class,
          requires = "data")]
    classes: Vec<Class>,
    /// What to show: all, train, validation, test, or auto for the test side if there is one
    #[arg(long, value_name = "SIDE", default_value = "auto", requires = "data")]
    split: Selection,
    /// The side of the square that readers see, in pixels
    #[arg(long, value_name = "PIXELS", default_value_t = Plan::SIDE, requires = "data",
          value_parser = clap::value_parser!(u32).range(128..=4096))]
    size: u32,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value_t = LOOPBACK, value_parser = host)]
    host: IpAddr,
    /// The port; 0 takes a free one
    #[arg(long, value_name = "N", default_value_t = 8081)]
    port: u16,
    /// What the links start with, where readers reach this server by another name
    #[arg(long)]
    url: Option<String>,
    #[command(flatten)]
    threads: Threads,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Outcome> {
    let Arguments { data, out, reader: mut names, classes, split, size, host, port, url, .. } =
        arguments;
    anyhow::ensure!(
        url.is_some() || !host.is_unspecified(),
        "a link to {host} leads nowhere; say how readers reach this machine: --url http://NAME:{port}"
    );
    arguments.threads.apply()?;
    let listener = Listener::bind((host, port).into())?;
    let terminal = Terminal::new();
    let (mut plan, mut outcome) = (None, Outcome::Done);
    if !data.is_empty() {
        let data = Dataset::read(&data)?.check(&Cache::open()?, None, &terminal)?;
        data.notes().iter().for_each(|note| terminal.note(note));
        plan = Some(Plan::new(&data, split, classes, &terminal)?.with_side(size));
        if data.has_unreadable() {
            outcome = Outcome::SomeFilesUnread;
        }
    }
    names.extend((1..=arguments.readers.into()).map(Study::numbered_reader));
    let study = Study::open(&out, plan, &names, &terminal)?;
    terminal
        .note(&format!("Send each reader their link. Answers go to {}.", study.sheet().display()));
    drop(terminal);

    let base = url.unwrap_or_else(|| format!("http://{}", listener.address()));
    let links = links(&study, &base);
    serve(listener, fundus_server::grading(study), &links)?;
    Ok(outcome)
}

/// A line a reader. A table would wrap the links.
fn links(study: &Study, base: &str) -> String {
    let line = |reader: Reader| {
        let (link, name) = (reader_link(base, &reader), terminal_text(reader.name()));
        format!(
            "{link}  {name}  ({} of {} answered)\n",
            reader.answers().len(),
            study.photographs()
        )
    };
    study.readers().map(line).collect()
}
