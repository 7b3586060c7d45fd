//! The `fundus` command: arguments, progress bars and exit codes.

mod commands;
mod compute;
mod table;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Diagnoses retinal diseases from colour fundus photographs, and trains and proves such models.
#[derive(Parser)]
#[command(name = "fundus", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Diagnose photographs: files, folders or a sheet
    Predict(commands::predict::Arguments),
    /// Read, check and summarise data sets
    Data(commands::data::Arguments),
    /// Train an ensemble; the same command again resumes
    Train(commands::train::Arguments),
    /// Score a model, or any tool's predictions, against labels
    Evaluate(commands::evaluate::Arguments),
    /// Run a whole experiment: repeats, sweeps, transfer
    Study(commands::study::Arguments),
    /// Compare a model's runs with human readers
    Compare(commands::compare::Arguments),
    /// Serve the page on which readers give their answers
    Grade(commands::grade::Arguments),
    /// Serve the web page and the HTTP API
    Serve(commands::serve::Arguments),
    /// Write a model as one ONNX file
    Export(commands::export::Arguments),
    /// Show or clear the cache of prepared photographs
    Cache(commands::cache::Arguments),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// How a command that did its job ended.
enum Outcome {
    Done,
    SomeFilesUnread,
}

fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Predict(arguments) => commands::predict::run(arguments),
        Command::Data(arguments) => commands::data::run(arguments),
        Command::Train(arguments) => commands::train::run(arguments),
        Command::Evaluate(arguments) => commands::evaluate::run(arguments),
        Command::Study(arguments) => commands::study::run(arguments),
        Command::Compare(arguments) => commands::compare::run(arguments),
        Command::Grade(arguments) => commands::grade::run(arguments),
        Command::Serve(arguments) => commands::serve::run(arguments),
        Command::Export(arguments) => commands::export::run(arguments),
        Command::Cache(arguments) => commands::cache::run(arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut <Arguments as clap::CommandFactory>::command(),
                "fundus",
                &mut script,
            );
            terminal::print(&String::from_utf8(script)?)?;
            Ok(Outcome::Done)
        }
    }
}

fn main() -> ExitCode {
    match run(Arguments::parse().command) {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::SomeFilesUnread) => ExitCode::from(1),
        Err(error) => {
            eprintln!("fundus: {error:#}");
            ExitCode::from(2)
        }
    }
}
