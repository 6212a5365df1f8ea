//! A folder for each test, and a shell in it with the executables on the PATH.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
pub const FOUNDING_REDUCE: &str = "1\thuangbo\t1\n1\thuangbo\t2\n1\thuangbo\t3\n";
pub const FOUNDING_MAP: &str =
    "1001\tpd001\t300\tapple\n1002\tpd002\t20\txiaomi\n1003\tpd003\t40\tcuizi\n1004\tpd002\t50\txiaomi\n";

const LARGEST_FILE: u64 = 2 << 30;

pub fn bin_dir() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_mrjoin")).parent().unwrap()
}

pub struct Dir {
    folder: tempfile::TempDir,
    /// Run before each script.
    pub prelude: String,
    pub patience: Duration,
}

pub struct Running {
    script: String,
    child: Child,
    _alive: Sender<()>,
}

impl Running {
    pub fn wait(self) -> Ran {
        let output = self.child.wait_with_output().unwrap();
        Ran {
            script: self.script,
            code: output.status.code(),
            stdout: latin(output.stdout),
            stderr: latin(output.stderr),
        }
    }
}

impl Dir {
    /// Has the founding tables in it, and knows of no Hadoop.
    pub fn new() -> Dir {
        let prelude = "unset ${!HADOOP_@} ${!MRJOIN_@}; export HADOOP_CONF_DIR=$TMPDIR".into();
        let dir = Dir { folder: tempfile::tempdir().unwrap(), prelude, patience: Duration::from_secs(600) };
        fs::create_dir(dir.path("tmp")).unwrap();
        dir.sh("cp $PROJECT/examples/*/*.txt .").ok();
        dir
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Dir {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn command(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-o", "pipefail", "-ec", &format!("{}\n{script}", self.prelude)]).stdin(Stdio::null());
        command.env("PATH", format!("{}:{}", bin_dir().display(), env::var("PATH").unwrap()));
        command
            .env("PROJECT", PROJECT)
            .env("TMPDIR", self.path("tmp"))
            .env("LC_ALL", "C")
            .current_dir(&self.folder);
        // SAFETY: these calls may be made between fork and exec.
        unsafe {
            command.pre_exec(|| {
                // A shell that starts the tests in the background has them ignore some signals.
                for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP, libc::SIGTERM] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                libc::setrlimit(
                    libc::RLIMIT_FSIZE,
                    &libc::rlimit { rlim_cur: LARGEST_FILE, rlim_max: LARGEST_FILE },
                );
                libc::setsid();
                Ok(())
            })
        };
        command
    }

    /// Starts a script. It is killed, with all that it started, if it is still running after a while.
    pub fn spawn(&self, script: &str) -> Running {
        let child = self.command(script).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (session, (_alive, ended)) = (child.id().to_string(), mpsc::channel());
        let patience = self.patience;
        thread::spawn(move || {
            if ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
                Command::new("pkill").args(["-KILL", "--session", &session]).status().unwrap();
            }
        });
        Running { script: script.into(), child, _alive }
    }

    pub fn sh(&self, script: &str) -> Ran {
        self.spawn(script).wait()
    }

    /// Runs one program, given with any redirections, and returns its peak resident memory in MiB.
    pub fn peak_memory(&self, program: &str) -> u64 {
        let mut running = self.spawn(&format!("exec {program}"));
        let child = &mut running.child;
        let mut peak = 0;
        while child.try_wait().unwrap().is_none() {
            let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let kib = status
                .split_once("VmHWM:")
                .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
            peak = peak.max(kib.unwrap_or(0) >> 10);
            thread::sleep(Duration::from_millis(2));
        }
        running.wait().ok();
        peak
    }
}

/// Bytes are held as Latin-1, as in the table of cases.
#[derive(Debug)]
pub struct Ran {
    script: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn latin(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().map(|&byte| char::from(byte)).collect()
}

pub fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.split_terminator('\n').collect();
    lines.sort();
    lines
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Ran {
        assert_eq!(self.code, Some(0), "{}\n{}{}", self.script, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, expected: &str) -> Ran {
        let ran = self.ok();
        assert_eq!(ran.stdout, latin(expected), "{ran:#?}");
        ran
    }

    /// The same lines, in any order.
    #[track_caller]
    pub fn gives(self, expected: &str) -> Ran {
        let ran = self.ok();
        assert_eq!(sorted(&ran.stdout), sorted(&latin(expected)), "{ran:#?}");
        ran
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Ran {
        assert!(
            self.stderr.contains(&latin(words)),
            "{words:?} is not said by {}\n{}",
            self.script,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn fails(self, code: i32, words: &str) -> Ran {
        assert_eq!(self.code, Some(code), "{}\n{}{}", self.script, self.stdout, self.stderr);
        self.says(words)
    }
}

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(180), "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Writes `l` with `rows` rows, `r` with a partner for each tenth of them, and the
/// sorted left join to `expected`.
pub fn numbered_tables(rows: u64) -> String {
    format!(
        r#"awk 'BEGIN {{ for (n = 1; n <= {rows}; n++) {{
            row = n "\tthe left row numbered " n; print row > "l"
            if (n % 10 == 0) print n "\tr" n > "r"
            print row "\t" (n % 10 ? "" : "r" n) | "sort > expected" }} }}'"#
    )
}
