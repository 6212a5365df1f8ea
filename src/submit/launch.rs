//! Runs Hadoop's client, follows the job, and sees to it that the job does not outlive us.

use std::io::{BufRead, BufReader, PipeReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use mrjoin_core::error::{Context, Kind, Result, bail};
use mrjoin_core::files::Location;
use mrjoin_core::machine::kill_group;
use mrjoin_core::parallel::lock;
use mrjoin_core::spec::names::Uri;
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::{Config, Installation, Mounts, private_folder};

use super::client_log::ClientLog;
use super::flags::JobFlags;
use super::shape::Shape;
use super::shell;
use super::step::Step;
use crate::progress;

/// YARN gathers the logs some seconds after a job ends.
const LOG_PATIENCE: Duration = Duration::from_secs(25);
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// The NameNode is asked once in so many of those.
const NAMENODE_INTERVALS: usize = 50;
const COMMAND_PATIENCE: Duration = Duration::from_secs(60);

pub const ERRORS: &str = "errors";

#[derive(Clone)]
pub struct Launcher {
    pub installation: Installation,
    pub config: Config,
    pub jar: PathBuf,
    echoes: bool,
    /// The folder in which Hadoop stages each user's jobs.
    staging: Result<Location>,
    home: Result<Location>,
    default_file_system: String,
    is_called_off: Arc<AtomicBool>,
}

/// What is left to stop. Both are `None` once the job has ended by itself.
#[derive(Default)]
struct Running {
    client: Option<u32>,
    job: Option<String>,
}

/// A job that is ready to start.
pub struct Launch<'a> {
    pub steps: &'a [Step],
    pub arguments: &'a [String],
    pub shape: &'a Shape,
    pub title: Option<String>,
    pub scratch: &'a Location,
}

/// Whether `-files`, which parses its entries as URIs twice over, can carry this one.
pub fn is_plain(uri: &str) -> bool {
    let path = Uri::parse(uri).path;
    path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-=+@".contains(c))
}

pub fn needs_upload(file: &Location, is_local_mode: bool) -> bool {
    file.is_local() && !is_local_mode
}

/// Those that tasks have left in a job's scratch folder.
pub fn read_errors(scratch: &Location, log: &mut ClientLog) -> Result<()> {
    let errors = scratch.join(ERRORS);
    for (name, _) in errors.status()?.map(|_| errors.list()).transpose()?.into_iter().flatten().take(20) {
        log.read_task_line(&String::from_utf8_lossy(&errors.join(&name).read_all().unwrap_or_default()));
    }
    Ok(())
}

impl Launcher {
    pub fn new(flags: &JobFlags, config: Config) -> Result<Launcher> {
        let (installation, mut mounts) = (Installation::find()?, Mounts::new(config.clone(), None));
        let jar = match &flags.streaming_jar {
            Some(jar) => jar.canonicalize().context(Kind::Job, jar.display())?,
            None => installation.streaming_jar()?,
        };
        let staging = config.get("yarn.app.mapreduce.am.staging-dir");
        let staging = mounts.locate_on_cluster(staging.as_deref().unwrap_or("/tmp/hadoop-yarn/staging"));
        let (home, default_file_system) = (mounts.locate_on_cluster("."), mounts.default_file_system()?);
        Ok(Launcher {
            installation,
            config,
            jar,
            echoes: flags.echo,
            staging,
            home,
            default_file_system,
            is_called_off: Arc::default(),
        })
    }

    /// With it comes the flag that kills its job.
    #[cfg(feature = "sql")]
    pub fn that_can_be_called_off(&self) -> (Launcher, Arc<AtomicBool>) {
        let is_called_off = Arc::<AtomicBool>::default();
        (Launcher { is_called_off: is_called_off.clone(), ..self.clone() }, is_called_off)
    }

    /// This user's. Whoever can run a job can write there.
    pub fn staging_folder(&self) -> Result<Location> {
        let staging = self.staging.clone()?;
        Ok(staging.join(&staging.fs.user().or_else(|| std::env::var("USER").ok()).unwrap_or_default()))
    }

    pub fn home(&self) -> Result<Location> {
        self.home.clone()
    }

    /// The entry of `-files` for what is on the cluster. Hadoop copies it first, unless that spells the default file
    /// system just as the job does.
    pub fn in_place(&self, file: &Location) -> Option<String> {
        let is_default = self.default_file_system.starts_with("hdfs:")
            && self.home.as_ref().is_ok_and(|home| home.fs.prefix() == file.fs.prefix());
        let uri = if is_default {
            format!("{}{}", self.default_file_system.trim_end_matches('/'), file.path)
        } else {
            file.uri()
        };
        is_plain(&uri).then_some(uri)
    }

    pub fn run(&self, launch: Launch, log: &mut ClientLog) -> Result<()> {
        // Local mode makes its links where it runs.
        let (work, _cleanup) = private_folder()?;
        let work = Path::new(&work.path);
        for step in launch.steps {
            self.unless_called_off().and_then(|()| step.carry_out(work))?;
        }
        self.unless_called_off()?;
        let level = if self.echoes { log::Level::Info } else { log::Level::Debug };
        log::log!(level, "hadoop {}", shell::line(launch.arguments));
        if self.follow(&launch, work, log)? {
            return Ok(());
        }
        self.unless_called_off()?;
        read_errors(launch.scratch, log)?;
        self.read_task_logs(log);
        Err(log.failure())
    }

    fn unless_called_off(&self) -> Result<()> {
        if self.is_called_off.load(Relaxed) {
            bail!(ClosedPipe, "the job was called off");
        }
        Ok(())
    }

    /// Returns whether the job succeeded.
    fn follow(&self, launch: &Launch, work: &Path, log: &mut ClientLog) -> Result<bool> {
        let mut command = self.installation.command("hadoop");
        command.args(launch.arguments).current_dir(work);
        // A client that is killed leaves its temporary jars. Hadoop's scripts split these options at spaces.
        if let Some(work) = work.to_str().filter(|work| !work.contains(char::is_whitespace)) {
            let users = std::env::var("HADOOP_CLIENT_OPTS").unwrap_or_default();
            command.env("HADOOP_CLIENT_OPTS", format!("-Djava.io.tmpdir={work} {users}"));
        }
        let running = Arc::new(Mutex::new(Running::default()));
        let start = || spawn(command).inspect(|(client, _)| lock(&running).client = Some(client.id()));
        let (launcher, to_stop) = (self.clone(), running.clone());
        let ((mut client, output), cleanup) = Cleanup::after(start, move || launcher.stop(&to_stop))?;

        let (_following, ended) = channel::<()>();
        let (scratch, is_called_off, watched) =
            (launch.scratch.clone(), self.is_called_off.clone(), running.clone());
        std::thread::spawn(move || watch(&scratch, &is_called_off, &watched, &ended));
        let mut display = Display::new(launch);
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
        Ok(succeeded)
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
        let Ok(staging) = self.staging_folder() else { return };
        let files = staging.join(&format!(".staging/{job}"));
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
        let (sender, receiver) = channel();
        std::thread::spawn(move || sender.send(lines(output).take(1_000_000).collect()));
        let said = receiver.recv_timeout(COMMAND_PATIENCE).unwrap_or_default();
        kill_group(child.id());
        let _ = child.wait();
        said
    }
}

/// Kills the client if its job is called off, or the NameNode is lost. Without that it would wait for as long as its
/// tasks and masters try again.
fn watch(scratch: &Location, is_called_off: &AtomicBool, running: &Mutex<Running>, ended: &Receiver<()>) {
    let has_no_namenode = || scratch.status().is_err_and(|error| error.kind == Kind::Storage);
    for count in (1..).take_while(|_| ended.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout)) {
        if is_called_off.load(Relaxed) || (count % NAMENODE_INTERVALS == 0 && has_no_namenode()) {
            return lock(running).client.into_iter().for_each(kill_group);
        }
    }
}

/// The job's progress: a bar on a terminal, and otherwise a line for each change.
struct Display {
    bar: ProgressBar,
    title: Option<String>,
    has_reducers: bool,
    has_named_the_job: bool,
    shown: Option<(u64, u64)>,
}

impl Display {
    fn new(launch: &Launch) -> Display {
        Display {
            // The shared job has no progress of its own, and would cross the lines of its stages.
            bar: if launch.title.is_some() && launch.shape.in_master {
                ProgressBar::hidden()
            } else {
                progress::of_job()
            },
            title: launch.title.clone(),
            has_reducers: launch.shape.reducers > 0,
            has_named_the_job: false,
            shown: None,
        }
    }

    fn update(&mut self, log: &ClientLog) {
        if let Some(job) = log.job.as_ref().filter(|_| !self.has_named_the_job) {
            let title = self.title.as_ref().map_or(String::new(), |title| format!(" for {title}"));
            self.bar.suspend(|| log::info!("running {job}{title}"));
            self.has_named_the_job = true;
        }
        let Some((map, reduce)) = log.progress.filter(|_| log.progress != self.shown) else { return };
        self.shown = log.progress;
        let (done, text) = match self.has_reducers {
            true => ((map + reduce) / 2, format!("map {map}%, reduce {reduce}%")),
            false => (map, format!("map {map}%")),
        };
        self.bar.set_position(done);
        if self.bar.is_hidden() && self.title.is_none() {
            log::info!("{text}")
        } else {
            self.bar.set_message(text)
        }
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
