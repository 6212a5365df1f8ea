//! Runs Hadoop's client, follows the job, and sees to it that the job does not outlive us.

use std::io::{BufRead, BufReader, PipeReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::Location;
use mrjoin_core::machine::kill_group;
use mrjoin_core::parallel::lock;
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::{Config, Installation, Mounts};

use super::client_log::ClientLog;
use super::job_plan::JobPlan;
use crate::progress;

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
    pub fn run(&self, arguments: &[String], work: &Path, plan: &JobPlan, log: &mut ClientLog) -> Result<()> {
        let mut command = self.installation.command("hadoop");
        command.args(arguments).current_dir(work);
        // A client that is killed leaves its temporary jars. Hadoop's scripts split these options at spaces.
        if let Some(work) = work.to_str().filter(|work| !work.contains(char::is_whitespace)) {
            let users = std::env::var("HADOOP_CLIENT_OPTS").unwrap_or_default();
            command.env("HADOOP_CLIENT_OPTS", format!("-Djava.io.tmpdir={work} {users}"));
        }
        let running = Arc::new(Mutex::new(Running::default()));
        let start = || spawn(command).inspect(|(client, _)| lock(&running).client = Some(client.id()));
        let (launcher, to_stop) = (self.clone(), running.clone());
        let ((mut client, output), cleanup) = Cleanup::after(start, move || launcher.stop(&to_stop))?;

        let mut display = Display::new(plan);
        for line in lines(output) {
            log::debug!("hadoop: {line}");
            log.read(&line);
            lock(&running).job.clone_from(&log.job);
            display.update(log);
            if log.is_hopeless() && !self.config.is_local_mode() {
                kill_group(client.id());
            }
        }
        drop(display);
        let succeeded = client.wait().context(Kind::Job, "hadoop")?.success();
        *lock(&running) = Running { client: None, job: log.job.clone().filter(|_| !succeeded) };
        drop(cleanup);
        if succeeded {
            return Ok(());
        }
        self.read_task_logs(log);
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
        const ENDED: [&str; 3] = ["Killed application", "already finished", "doesn't exist"];
        let application = application(&job);
        let said = self.ask_yarn(&["application", "-kill", &application]).concat();
        if !ENDED.iter().any(|sign| said.contains(sign)) {
            log::warn!("{job} may still be running; try yarn application -kill {application}");
        }
        // A master that is killed, or never started, leaves the job's files.
        let Some(staging) = &self.staging else { return };
        let user = staging.fs.user().or_else(|| std::env::var("USER").ok()).unwrap_or_default();
        let files = staging.join(&format!("{user}/.staging/{job}"));
        let _ = files.fs.delete(&files.path);
    }

    fn read_task_logs(&self, log: &mut ClientLog) {
        let has_logs = self.config.gathers_logs() && !self.config.is_local_mode() && log.progress.is_some();
        let Some(application) = log.job.as_deref().filter(|_| has_logs).map(application) else { return };
        let start = Instant::now();
        while !log.knows_the_cause() && start.elapsed() < LOG_PATIENCE {
            let said = self.ask_yarn(&["logs", "-applicationId", &application, "-log_files", "stderr"]);
            said.iter().for_each(|line| log.read_task_line(line));
            if said.iter().any(|line| line.starts_with("LogAggregationType: AGGREGATED")) {
                break;
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    /// What `yarn` prints in bounded time; nothing if it cannot be run.
    fn ask_yarn(&self, arguments: &[&str]) -> Vec<String> {
        let mut command = self.installation.command("yarn");
        command.args(arguments);
        let Ok((mut child, output)) = spawn(command) else { return Vec::new() };
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || sender.send(lines(output).take(1_000_000).collect()));
        let said = receiver.recv_timeout(COMMAND_PATIENCE).unwrap_or_default();
        kill_group(child.id());
        let _ = child.wait();
        said
    }
}

/// The job's progress: a bar on a terminal, and otherwise a line for each change.
struct Display {
    bar: ProgressBar,
    has_reducers: bool,
    has_named_the_job: bool,
    shown: Option<(u64, u64)>,
}

impl Display {
    fn new(plan: &JobPlan) -> Display {
        Display {
            bar: progress::of_job(),
            has_reducers: plan.reducers > 0,
            has_named_the_job: false,
            shown: None,
        }
    }

    fn update(&mut self, log: &ClientLog) {
        if let Some(job) = log.job.as_ref().filter(|_| !self.has_named_the_job) {
            self.bar.suspend(|| log::info!("running {job}"));
            self.has_named_the_job = true;
        }
        let Some((map, reduce)) = log.progress.filter(|_| log.progress != self.shown) else { return };
        self.shown = log.progress;
        let (done, text) = match self.has_reducers {
            true => ((map + reduce) / 2, format!("map {map}%, reduce {reduce}%")),
            false => (map, format!("map {map}%")),
        };
        self.bar.set_position(done);
        if self.bar.is_hidden() { log::info!("{text}") } else { self.bar.set_message(text) }
    }
}

/// Starts a command with both its outputs on one pipe, in a process group that
/// Ctrl-C does not reach before us.
fn spawn(mut command: Command) -> Result<(Child, PipeReader)> {
    let program = command.get_program().display().to_string();
    let (reader, writer) = std::io::pipe().context(Kind::Job, &program)?;
    // A job's id and counters are logged at this level.
    command.env("HADOOP_ROOT_LOGGER", "INFO,console");
    command.stdout(writer.try_clone().context(Kind::Job, &program)?).stderr(writer).process_group(0);
    Ok((command.spawn().context(Kind::Job, &program)?, reader))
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
