//! Reads what Hadoop's client prints, and what tasks leave in their logs.

use std::collections::BTreeMap;

use mrjoin_core::error::{Error, Kind, error};
use mrjoin_core::task::report;

#[derive(Debug, Default)]
pub struct ClientLog {
    pub job: Option<String>,
    /// Percentages of the map and reduce stages.
    pub progress: Option<(u64, u64)>,
    pub counters: BTreeMap<String, u64>,
    /// The exit code of the latest task that failed.
    pub exit_code: Option<i32>,
    task_error: Option<Error>,
    complaint: Option<String>,
    in_our_group: bool,
}

impl ClientLog {
    pub fn read(&mut self, line: &str) {
        let after = |marker: &str| line.split_once(marker).map(|(_, rest)| rest);
        let number = |text: &str| text.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok();
        // Hadoop 3 first names the job in the path of its files, before it uploads them.
        if let Some(job) = after("for job: job_")
            .or(after("Running job: job_"))
            .or(after("Coding for path: ").and(after(".staging/job_")))
        {
            self.job = Some(format!("job_{}", job.trim()));
        } else if let (Some(map), Some(reduce)) =
            (after(" map ").and_then(number), after("% reduce ").and_then(number))
        {
            self.progress = Some((map, reduce));
        } else if let Some(code) = after("subprocess failed with code ").and_then(number) {
            self.exit_code = Some(code as i32);
        } else if let Some((name, amount)) =
            line.strip_prefix("\t\t").and_then(|counter| counter.rsplit_once('='))
        {
            if self.in_our_group {
                self.counters.extend(number(amount).map(|amount| (name.into(), amount)));
            }
        } else {
            self.in_our_group = line.strip_prefix('\t') == Some(report::GROUP);
            self.read_task_line(line);
            self.complaint = self.complaint.take().or_else(|| complaint(line).map(String::from));
        }
    }

    /// Tasks' lines come from YARN's logs or, in local mode, among the client's.
    pub fn read_task_line(&mut self, line: &str) {
        self.task_error = self.task_error.take().or_else(|| task_error(line));
    }

    /// Whether a task failed in a way that another attempt would repeat.
    pub fn is_hopeless(&self) -> bool {
        use Kind::*;
        matches!(self.exit_code.and_then(Kind::from_exit_code), Some(Usage | Data | Setup | Memory | Check))
    }

    pub fn knows_the_cause(&self) -> bool {
        self.task_error.is_some()
    }

    pub fn has_counters(&self) -> bool {
        !self.counters.is_empty()
    }

    pub fn counter(&self, name: &str) -> u64 {
        self.counters.get(name).copied().unwrap_or(0)
    }

    /// The best account of a failure: the task's own words, else its exit code's
    /// meaning, else Hadoop's words.
    pub fn failure(&self) -> Error {
        let job = self.job.as_deref().unwrap_or("the job");
        match (&self.task_error, self.exit_code, &self.complaint) {
            (Some(error), ..) => error.clone(),
            (None, Some(code), _) => {
                let kind = Kind::from_exit_code(code);
                let meaning = match code {
                    1 | 126 | 127 => UNFIT_EXECUTABLE,
                    137 | 143 => "it was killed, perhaps for its memory",
                    _ => kind.map_or("it crashed", Kind::meaning),
                };
                let message = format!(
                    "a task of {job} failed with exit code {code}, and its log cannot be had: {meaning}"
                );
                Error::new(kind.unwrap_or(Kind::Job), message)
            }

            (None, None, Some(complaint)) => error!(Job, "{job} failed: {complaint}"),
            (None, None, None) => error!(Job, "{job} failed; --verbose shows all that Hadoop says"),
        }
    }
}

const UNFIT_EXECUTABLE: &str = "the executables are too new for the nodes, or for another architecture; \
                                build them for the nodes with scripts/package.sh, and see --task-dir";

/// Hadoop's own reason for a failure.
fn complaint(line: &str) -> Option<&str> {
    const LEADS: [&str; 5] = [
        "ERROR streaming.StreamJob: ",
        "FAILED due to: ",
        "KILLED due to: ",
        "in thread \"main\" ",
        "Error: ",
    ];
    let after_lead = LEADS.iter().find_map(|lead| line.split_once(lead)).map(|(_, reason)| reason);
    after_lead.or(line.contains("memory limit").then_some(line))
}

fn task_error(line: &str) -> Option<Error> {
    // The dynamic loader's words, and those of the shell to which Java hands a file
    // that the kernel will not run.
    let is_unfit = ["GLIBC_", "cannot execute binary file", "Exec format error", "Syntax error: "]
        .iter()
        .any(|sign| line.contains(sign));
    match line.split_once(": error: ").and_then(|(_, rest)| rest.rsplit_once(report::EXIT_CODE)) {
        Some((message, code)) => {
            Some(Error::new(Kind::from_exit_code(code.trim_end_matches(')').parse().ok()?)?, message.into()))
        }
        None => is_unfit.then(|| error!(Job, "{UNFIT_EXECUTABLE} (a node said: {})", line.trim())),
    }
}
