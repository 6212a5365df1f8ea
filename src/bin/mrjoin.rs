use std::process::ExitCode;

use mrjoin::Cli;

fn main() -> ExitCode {
    Cli::from_arguments(std::env::args_os()).main()
}
