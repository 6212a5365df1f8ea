use std::process::ExitCode;

use clap::Parser;
use mrjoin::driver::Cli;

fn main() -> ExitCode {
    Cli::parse().main()
}
