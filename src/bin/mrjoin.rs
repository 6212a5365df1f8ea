use std::process::ExitCode;

use mrjoin::{Cli, HugePages};

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

fn main() -> ExitCode {
    Cli::from_arguments(std::env::args_os()).main()
}
