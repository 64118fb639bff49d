//! The command line: `omega sim`, and the same commands around an author's own scheduler.

mod generate;
mod pack;
mod run;
mod tables;

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
    process::ExitCode,
};

use clap::{Parser, Subcommand, ValueEnum};
use omega_schedulers::Scheduler;
use serde::Serialize;
use serde_json::json;

use crate::{Error, Lab, SweepArgs};

/// Runs Omega's own rules, controllers and schedulers in virtual time
#[derive(Parser)]
#[command(max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The form of the result
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    output: Output,
}

/// The simulator's commands, for a program that has others too.
#[derive(Subcommand)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each takes its help from its arguments")]
pub enum Command {
    Run(Box<run::RunArgs>),
    Sweep(SweepArgs),
    Pack(pack::PackArgs),
    Generate(generate::GenerateArgs),
}

/// The form of a command's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Output {
    /// Tables
    Text,
    /// One JSON value
    Json,
}

impl Command {
    /// Does its work, and prints the result on standard output.
    pub fn run(&self, lab: &Lab, output: Output) -> Result<(), Error> {
        match self {
            Self::Run(command) => command.run(lab, output),
            Self::Sweep(command) => output.show(&command.run(lab)?),
            Self::Pack(command) => command.run(lab, output),
            Self::Generate(command) => command.run(output),
        }
    }
}

/// The whole `main` of a program that has every `omega sim` command for one scheduler of its own.
pub fn main<S: Scheduler>(name: &str, make: impl Fn() -> S + Send + Sync + 'static) -> ExitCode {
    Lab::with_scheduler(name, make).main()
}

impl Lab {
    /// Runs the command that the program's arguments name, and gives the code to exit with.
    pub fn main(&self) -> ExitCode {
        let Arguments { command, output } = Arguments::parse();
        let Err(error) = command.run(self, output) else { return ExitCode::SUCCESS };
        eprintln!("error: {error}");
        ExitCode::from(if error.is_usage() { 2 } else { 1 })
    }
}

impl Output {
    /// Prints a command's one result.
    fn show(self, result: &(impl Serialize + Display)) -> Result<(), Error> {
        match self {
            Self::Text => print(result),
            Self::Json => print(format_args!("{:#}", json!(result))),
        }
    }
}

fn print(text: impl Display) -> Result<(), Error> {
    printed(writeln!(io::stdout(), "{text}"))
}

/// A reader that has left, as `head` does, changes nothing about how the command ends.
fn printed(result: io::Result<()>) -> Result<(), Error> {
    match result {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Write { path: "standard output".into(), cause })
        }
        _ => Ok(()),
    }
}
