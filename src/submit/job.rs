//! Any job, from its files to its `hadoop jar` command line. Joins by flags and the stages of queries both come here.

use std::collections::HashMap;

use mrjoin_core::error::{Error, Result, bail};
use mrjoin_core::files::{DataFile, Location, Status, hadoop_glob};
use serde::Serialize;

use super::client_log::ClientLog;
use super::deal::Share;
use super::flags::JobFlags;
use super::launch::{Launch, Launcher};
use super::properties::properties;
use super::shape::{Io, Shape};
use super::step::Step;
use super::{executable, pace, task_list};

/// Streaming passes every property to the task as a variable, and Linux limits one to 128 KiB.
const LONGEST_PROPERTY: usize = 120 << 10;

/// What is put where the tasks can get at it.
#[derive(Default)]
pub struct Staging {
    pub steps: Vec<Step>,
    /// For `-input`: URIs, not yet escaped as globs.
    pub inputs: Vec<String>,
    /// For `-files`: a URI or relative path, and the name of its link.
    pub shipped: Vec<(String, String)>,
    /// What tasks call a path, and what the user does.
    pub aliases: HashMap<String, String>,
}

impl Staging {
    /// The file as it will be once it is at `place`.
    pub fn upload(&mut self, file: &DataFile, place: Location, nesting: usize) -> DataFile {
        if self.aliases.insert(place.uri(), file.location.to_string()).is_none() {
            self.steps.push(Step::Upload { from: file.location.clone(), to: place.clone() });
        }
        DataFile { location: place, status: Status { modified: 0, ..file.status }, nesting }
    }

    /// For mappers that read HDFS themselves, each one of these shares.
    pub fn list_tasks<T: Serialize>(&mut self, shares: Vec<Share<T>>, mappers: u64, scratch: &Location) {
        let (steps, list) = task_list::steps(shares, pace::padding(mappers), scratch);
        self.steps.extend(steps);
        self.inputs = vec![list.uri()];
    }

    pub fn in_users_names(&self, error: Error) -> Error {
        let message =
            self.aliases.iter().fold(error.message, |message, (alias, name)| message.replace(alias, name));
        Error { message, ..error }
    }
}

pub struct Job {
    pub name: String,
    /// It says in one line what the job is, and takes the place of lines about its progress.
    pub title: Option<String>,
    pub shape: Shape,
    /// The mapper's command, and the reducer's if there is one. Each starts with the name of one of our executables.
    pub commands: Vec<String>,
    pub staging: Staging,
    /// A private folder, where tasks may leave their errors.
    pub scratch: Location,
    pub output: Location,
}

impl Job {
    pub fn run(mut self, launcher: &Launcher, flags: &JobFlags, log: &mut ClientLog) -> Result<()> {
        let arguments = &self.arguments(launcher, flags)?;
        let Job { title, shape, staging, scratch, .. } = &self;
        let launch = Launch { steps: &staging.steps, arguments, shape, title: title.clone(), scratch };
        launcher.run(launch, log).map_err(|error| staging.in_users_names(error))
    }

    /// What follows `hadoop`. It may add steps.
    pub fn arguments(&mut self, launcher: &Launcher, flags: &JobFlags) -> Result<Vec<String>> {
        check_path(&self.output)?;
        flags.name.iter().chain(&flags.queue).try_for_each(|text| check_carried(text))?;
        // Hadoop's generic options must come before Streaming's.
        let mut arguments = vec!["jar".into(), launcher.jar.display().to_string()];
        for (name, value) in properties(&self.name, &self.shape, flags, &launcher.config) {
            if value.ends_with('"') || value.contains(|c: char| c.is_control() && !c.is_whitespace()) {
                bail!(
                    Usage,
                    "Hadoop cannot carry {value:?} as {name}: it drops a final quote, and its XML \
                     holds no control characters"
                );
            }
            arguments.extend(["-D".into(), format!("{name}={value}")]);
        }
        let (streaming, files) = (self.streaming_options()?, self.files(launcher, flags)?);
        if !files.is_empty() {
            arguments.extend(["-files".into(), files.join(",")]);
        }
        Ok([arguments, streaming].concat())
    }

    fn files(&mut self, launcher: &Launcher, flags: &JobFlags) -> Result<Vec<String>> {
        let mut programs: Vec<_> =
            self.commands.iter().filter_map(|command| command.split(' ').next()).collect();
        programs.dedup();
        let (mut files, uploader) = (Vec::new(), Some(launcher).filter(|_| !flags.dry_run));
        for program in programs {
            files.extend(executable::entry(program, flags, uploader, &mut self.staging.steps)?);
        }
        files.extend(self.staging.shipped.iter().map(|(source, link)| format!("{source}#{link}")));
        Ok(files)
    }

    fn streaming_options(&self) -> Result<Vec<String>> {
        let mut options = Vec::new();
        for (option, command) in ["-mapper", "-reducer"].into_iter().zip(&self.commands) {
            options.extend([option.into(), command.clone()]);
        }
        if self.shape.reads == Io::Direct {
            options
                .extend(["-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"].map(String::from));
        }
        let inputs = Vec::from_iter(self.staging.inputs.iter().map(|input| hadoop_glob(input)));
        options.extend(["-input".into(), inputs.join(","), "-output".into(), self.output.uri()]);
        options.extend(["-numReduceTasks".into(), self.shape.reducers.to_string()]);
        options.extend((self.shape.writes == Io::Direct).then(|| "-lazyOutput".into()));
        if options.iter().any(|option| option.len() > LONGEST_PROPERTY) {
            bail!(
                Usage,
                "there are too many inputs or column names for a Streaming command line; \
                 name folders, not single files, or use --io direct"
            );
        }
        Ok(options)
    }
}

/// Refuses text that Hadoop would change on its way through a property. Properties
/// all have a dot in their name.
fn check_carried(text: &str) -> Result<()> {
    let variables = text.split("${").skip(1).filter_map(|rest| rest.split_once('}'));
    match variables.map(|(name, _)| name).find(|name| name.contains('.')) {
        Some(name) => bail!(Usage, "Hadoop cannot carry {text:?}: it would replace ${{{name}}}; rename it"),
        None => Ok(()),
    }
}

/// Refuses a file that Hadoop would pass over, or could not name to a task.
pub fn check_input(file: &Location) -> Result<()> {
    if file.name().starts_with(['_', '.']) {
        bail!(Usage, "Hadoop cannot carry {file}: it skips names that start with _ or a dot; rename it");
    }
    check_path(file)
}

fn check_path(location: &Location) -> Result<()> {
    if location.path.contains(|c: char| c == ':' || c.is_control()) {
        bail!(
            Usage,
            "Hadoop cannot carry the path {:?}: it holds a colon or a control character; rename it",
            location.to_string()
        );
    }
    check_carried(&location.path)
}
