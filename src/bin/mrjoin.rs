use std::process::ExitCode;

use clap::Parser;
use mrjoin::Cli;

fn main() -> ExitCode {
    Cli::parse().main()
}
