use std::process::ExitCode;

use clap::Parser;
use mrjoin_core::task::{self, map_join};

fn main() -> ExitCode {
    let flags = map_join::Flags::parse();
    task::main("map-join-mapper", |job, sink| flags.run(job, sink))
}
