use std::process::ExitCode;

use clap::Parser;
use mrjoin_core::task::{self, mapper};

fn main() -> ExitCode {
    let flags = mapper::Flags::parse();
    task::main("reduce-join-mapper", |job, sink| flags.run(job, sink))
}
