//! Counters and progress, which Streaming reads from standard error.

use std::io::Write;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::Environment;
use crate::account::Account;
use crate::machine::busy_time;
use crate::side::Side;

pub const GROUP: &str = "mrjoin";
/// The bytes of input that the mappers were given.
pub const INPUT_BYTES: &str = "input_bytes";
/// What tasks wrote to HDFS themselves.
pub const PART_BYTES: &str = "part_bytes";
pub const PART_FILES: &str = "part_files";
/// The mappers that found a share of the input on their own host.
pub const NEAR_SHARES: &str = "near_shares";
/// Ends an error in a task's log, since Hadoop does not always show the code.
pub const EXIT_CODE: &str = " (exit code ";
const WRITTEN: &str = "written";
const UNMATCHED_KEY: &str = "_unmatched_key_";

/// A job may have 120 counters, so only its first tasks show keys, and names are cut at 64 characters.
const TASKS_THAT_SHOW_KEYS: usize = 3;
const LONGEST_NAME: usize = 63;

fn say(line: &str) {
    // If Hadoop has gone, so has standard output, and that failure is reported.
    let _ = std::io::stderr().write_all(format!("reporter:{line}\n").as_bytes());
}

pub fn counter(name: &str, amount: u64) {
    say(&format!("counter:{GROUP},{name},{amount}"));
}

pub(super) fn account(job: &Environment, account: &Account) {
    for side in Side::BOTH {
        for (name, amount) in account.figures(side).into_iter().filter(|&(_, amount)| amount > 0) {
            counter(&format!("{side}_{name}"), amount);
        }
        for (key, rows) in account.tables[side]
            .top_unmatched_keys()
            .iter()
            .filter(|_| job.partition() < TASKS_THAT_SHOW_KEYS)
        {
            let name = format!("{side}{UNMATCHED_KEY}{}", percent_encode(key, NON_ALPHANUMERIC));
            if name.len() <= LONGEST_NAME {
                counter(&name, *rows);
            }
        }
    }
    counter(WRITTEN, account.written);
}

/// The account that a job's counters add up to.
pub fn parse_account<'a>(counters: impl IntoIterator<Item = (&'a String, &'a u64)>) -> Account {
    let mut account = Account::default();
    for (counter, &amount) in counters {
        if counter == WRITTEN {
            account.written = amount;
        }
        for side in Side::BOTH {
            let tally = &mut account.tables[side];
            if let Some(key) = counter.strip_prefix(&format!("{side}{UNMATCHED_KEY}")) {
                tally.unmatched_keys.add(&Vec::from_iter(percent_decode_str(key)), amount);
            } else if let Some((_, figure)) =
                tally.figures().into_iter().find(|(name, _)| *counter == format!("{side}_{name}"))
            {
                *figure = amount;
            }
        }
    }
    account
}

/// Tells Hadoop that the task is alive while it loads or spills, and so neither reads nor writes.
/// A task that uses no processor time says nothing, and still times out.
pub(super) fn keep_alive(job: &Environment) {
    let timeout =
        job.number::<u64>("mapreduce.task.timeout").filter(|&millis| millis > 0).unwrap_or(u64::MAX);
    let interval = Duration::from_millis((timeout / 5).min(10_000));
    std::thread::spawn(move || {
        loop {
            let before = busy_time();
            std::thread::sleep(interval);
            if busy_time() - before > interval / 100 {
                say("status:joining");
            }
        }
    });
}
