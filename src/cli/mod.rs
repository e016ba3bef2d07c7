//! The command line: raw options in, validated settings out. Each command has a file.

mod analyze;
mod config;
mod logging;
pub mod options;
mod watch;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Finds the emotion of each conversation turn, and the words that caused it.
#[derive(Debug, Parser)]
#[command(name = "emocause", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// A TOML file whose keys are the long names of options
    #[arg(long, global = true, value_name = "FILE", help_heading = "General", display_order = 900)]
    config: Option<PathBuf>,
    #[command(flatten)]
    logging: logging::Options,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Analyse conversations from a file or a pipe
    Analyze(analyze::Options),
}

impl Command {
    fn run(self) -> Result<()> {
        match self {
            Self::Analyze(options) => analyze::run(options),
        }
    }
}

/// Options that cannot work as given. The exit status is 2, where other failures give 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub String);

pub fn main() -> ExitCode {
    let cli: Cli = config::parse();
    cli.logging.start();
    match cli.command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            if cli.logging.is_json() {
                tracing::error!("{error:#}");
            } else {
                // With stderr closed too, the exit status is all that is left.
                let _ = writeln!(io::stderr(), "error: {error:#}");
            }
            ExitCode::from(if error.is::<Misuse>() { 2 } else { 1 })
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let json = error.downcast_ref().and_then(serde_json::Error::io_error_kind);
    json.or(error.downcast_ref().map(io::Error::kind)) == Some(io::ErrorKind::BrokenPipe)
}
