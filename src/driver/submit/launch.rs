//! Runs Hadoop's client, follows the job, and sees to it that the job does not outlive us.

use std::io::{BufRead, BufReader, PipeReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::client_log::ClientLog;
use super::job_plan::JobPlan;
use crate::driver::progress;
use crate::error::{Context, Kind, Result};
use crate::interrupt::Cleanup;
use crate::machine::kill_group;
use crate::parallel::lock;
use crate::storage::{Config, Installation, Location, Mounts};

/// YARN gathers the logs some seconds after a job ends.
const LOG_PATIENCE: Duration = Duration::from_secs(25);
const COMMAND_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Launcher {
    pub installation: Installation,
    pub config: Config,
    /// The folder in which Hadoop stages each user's jobs.
    staging: Option<Location>,
}

/// What is left to stop. Both are `None` once the job has ended by itself.
#[derive(Default)]
struct Running {
    client: Option<u32>,
    job: Option<String>,
}

impl Launcher {
    pub fn new(config: Config, mounts: &mut Mounts) -> Result<Launcher> {
        let staging = config.get("yarn.app.mapreduce.am.staging-dir");
        let staging = mounts.locate_on_cluster(staging.as_deref().unwrap_or("/tmp/hadoop-yarn/staging")).ok();
        Ok(Launcher { installation: Installation::find()?, config, staging })
    }

    /// `work` is an empty folder of our own, since local mode makes its links where it runs.
    pub fn run(&self, arguments: &[String], work: &Path, plan: &JobPlan) -> Result<ClientLog> {
        let mut command = self.installation.command("hadoop");
        // The job's id and counters are logged at this level.
        command.args(arguments).current_dir(work).env("HADOOP_ROOT_LOGGER", "INFO,console");
        let running = Arc::new(Mutex::new(Running::default()));
        let start = || spawn(command).inspect(|(client, _)| lock(&running).client = Some(client.id()));
        let (launcher, to_stop) = (self.clone(), running.clone());
        let ((mut client, output), cleanup) = Cleanup::after(start, move || launcher.stop(&to_stop))?;

        let mut log = ClientLog::default();
        let bar = progress::of_job();
        for line in lines(output) {
            log::debug!("hadoop: {line}");
            let before = (log.job.clone(), log.progress);
            log.read(&line);
            lock(&running).job.clone_from(&log.job);
            if let Some(job) = log.job.as_ref().filter(|_| before.0.is_none()) {
                bar.suspend(|| log::info!("running {job}"));
            }
            if let Some((map, reduce)) = log.progress.filter(|_| log.progress != before.1) {
                let (done, text) = if plan.reducers == 0 {
                    (map, format!("map {map}%"))
                } else {
                    ((map + reduce) / 2, format!("map {map}%, reduce {reduce}%"))
                };
                bar.set_position(done);
                if bar.is_hidden() { log::info!("{text}") } else { bar.set_message(text) }
            }
            if log.is_hopeless() && !self.config.is_local_mode() {
                kill_group(client.id());
            }
        }
        drop(bar);
        let succeeded = client.wait().context(Kind::Job, "hadoop")?.success();
        *lock(&running) = Running { client: None, job: log.job.clone().filter(|_| !succeeded) };
        drop(cleanup);
        if succeeded {
            return Ok(log);
        }
        self.read_task_logs(&mut log);
        Err(log.failure())
    }

    fn stop(&self, running: &Mutex<Running>) {
        let client = lock(running).client;
        if let Some(client) = client {
            kill_group(client);
            // The client names the job before it submits it, and that line may still be in the pipe.
            std::thread::sleep(Duration::from_millis(200));
        }
        let Some(job) = lock(running).job.clone().filter(|_| !self.config.is_local_mode()) else { return };
        log::debug!("killing {job}");
        // This ends a job in any state, which `mapred job -kill` does only after it has found the master.
        let said = self.ask("yarn", &["application", "-kill", &application(&job)]);
        if !said.iter().any(|line| {
            ["Killed application", "already finished", "doesn't exist"].iter().any(|sign| line.contains(sign))
        }) {
            log::warn!(
                "could not make sure that {job} has ended; try yarn application -kill {}",
                application(&job)
            );
        }
        // A master that is killed, or never started, leaves the job's files.
        let Some(staging) = &self.staging else { return };
        for (user, _) in staging.list().unwrap_or_default() {
            let files = staging.join(&format!("{user}/.staging/{job}"));
            let _ = files.fs.delete(&files.path);
        }
    }

    fn read_task_logs(&self, log: &mut ClientLog) {
        let is_gathered = self.config.gathers_logs();
        let Some(job) =
            log.job.clone().filter(|_| is_gathered && log.progress.is_some() && !self.config.is_local_mode())
        else {
            return;
        };
        let start = Instant::now();
        while !log.knows_the_cause() && start.elapsed() < LOG_PATIENCE {
            let said =
                self.ask("yarn", &["logs", "-applicationId", &application(&job), "-log_files", "stderr"]);
            said.iter().for_each(|line| log.read_task_line(line));
            if said.iter().any(|line| line.starts_with("LogAggregationType: AGGREGATED")) {
                break;
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    /// What a Hadoop command prints in bounded time; nothing if it cannot be run.
    fn ask(&self, program: &str, arguments: &[&str]) -> Vec<String> {
        let mut command = self.installation.command(program);
        command
            .args(arguments)
            .env("YARN_ROOT_LOGGER", "INFO,console")
            .env("HADOOP_ROOT_LOGGER", "INFO,console");
        let Ok((mut child, output)) = spawn(command) else { return Vec::new() };
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || sender.send(lines(output).take(1_000_000).collect()));
        let said = receiver.recv_timeout(COMMAND_PATIENCE).unwrap_or_default();
        kill_group(child.id());
        let _ = child.wait();
        said
    }
}

/// Starts a command with both its outputs on one pipe, in a process group that Ctrl-C does not reach before us.
fn spawn(mut command: Command) -> Result<(Child, PipeReader)> {
    let program = command.get_program().display().to_string();
    let mut start = || {
        let (reader, writer) = std::io::pipe()?;
        Ok((
            command.stdout(writer.try_clone()?).stderr(Stdio::from(writer)).process_group(0).spawn()?,
            reader,
        ))
    };
    start().context(Kind::Job, program)
}

fn lines(output: PipeReader) -> impl Iterator<Item = String> {
    BufReader::new(output)
        .split(b'\n')
        .map_while(Result::ok)
        .map(|line| String::from_utf8_lossy(&line).into_owned())
}

fn application(job: &str) -> String {
    job.replacen("job_", "application_", 1)
}
