//! Runs each `console` block of the docs, which must print what it shows on standard output and error.
//! A line of `...` stands for any lines.

use std::fs;

use crate::hadoop;
use crate::util::{Dir, PROJECT, latin};

fn run_blocks(dir: Dir, with_hadoop: bool) {
    dir.sh("ln -s $PROJECT/{examples,scripts} .; mkdir target; ln -s $(dirname $(command -v mrjoin)) target/release").ok();
    let pages = fs::read_dir(format!("{PROJECT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let text: String = pages
        .chain([format!("{PROJECT}/README.md").into()])
        .map(|page| fs::read_to_string(page).unwrap())
        .collect();
    let blocks = text.split("```console\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let mut commands = 0;
    for block in blocks.filter(|block| (block.contains("hadoop ") || block.contains("submit")) == with_hadoop)
    {
        for example in format!("\n{}", block.trim_end().replace("\\\n", "")).split("\n$ ").skip(1) {
            let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
            let printed = dir
                .sh(&format!(
                    "exec 2>&1\n{}",
                    command.replace(
                        "cargo run --release -q --no-default-features --bin map-join-mapper --",
                        "map-join-mapper"
                    )
                ))
                .ok()
                .stdout;
            let (shown, printed) = (latin(shown), printed.trim_end());
            let mut stretches = shown.split("...").map(|stretch| stretch.trim_matches('\n'));
            let rest = stretches.try_fold(printed, |rest, stretch| Some(rest.split_once(stretch)?.1));
            assert!(
                if shown.contains("...") { rest.is_some() } else { shown == printed },
                "{command}\nshows:\n{shown}\nprints:\n{printed}"
            );
            commands += 1;
        }
    }
    assert!(commands > 0);
}

#[test]
fn examples_in_a_shell() {
    run_blocks(Dir::new(), false);
}

#[test]
#[ignore = "needs Hadoop"]
fn examples_on_hadoop() {
    let _turn = hadoop::yarn_turn();
    run_blocks(hadoop::dir(), true);
}
