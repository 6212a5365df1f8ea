use std::process::ExitCode;

use clap::Parser;
use mrjoin_core::task::{self, reducer};

fn main() -> ExitCode {
    let flags = reducer::Flags::parse();
    task::main("reduce-join-reducer", |job, sink| flags.run(job, sink))
}
