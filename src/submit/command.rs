//! The `hadoop jar` command line.

use std::path::Path;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{Location, hadoop_glob};
use mrjoin_core::spec::Spec;
use mrjoin_core::task::{TaskPlan, to_word};
use mrjoin_storage::Config;

use super::direct::{DirectPlan, Task};
use super::executable::{self, MRJOIN};
use super::flags::JobFlags;
use super::job_plan::{JobPlan, Strategy};
use super::launch::Launcher;
use super::properties::properties;
use super::shape::{Io, Shape};
use super::staging::Staging;

/// Streaming passes every property to the task as a variable, and Linux limits one to 128 KiB.
const LONGEST_PROPERTY: usize = 120 << 10;

/// Any job, in Streaming's terms.
pub struct Streaming<'a> {
    pub name: String,
    pub shape: &'a Shape,
    /// The mapper's command, and the reducer's if there is one.
    pub commands: Vec<String>,
    pub files: Vec<String>,
    /// URIs, not yet escaped as globs.
    pub inputs: &'a [String],
    pub output: &'a Location,
}

impl Streaming<'_> {
    /// What follows `hadoop`.
    pub fn arguments(self, jar: &Path, flags: &JobFlags, config: &Config) -> Result<Vec<String>> {
        check_path(self.output)?;
        flags.name.iter().chain(&flags.queue).try_for_each(|text| check_carried(text))?;
        let mut streaming = Vec::new();
        for (option, command) in ["-mapper", "-reducer"].into_iter().zip(self.commands) {
            streaming.extend([option.into(), command]);
        }
        if self.shape.reads == Io::Direct {
            streaming
                .extend(["-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"].map(String::from));
        }
        let inputs = self.inputs.iter().map(|input| hadoop_glob(input)).collect::<Vec<_>>().join(",");
        streaming.extend([
            "-input".into(),
            inputs,
            "-output".into(),
            self.output.uri(),
            "-numReduceTasks".into(),
            self.shape.reducers.to_string(),
        ]);
        streaming.extend((self.shape.writes == Io::Direct).then(|| "-lazyOutput".into()));
        if streaming.iter().any(|argument| argument.len() > LONGEST_PROPERTY) {
            bail!(
                Usage,
                "there are too many inputs or column names for a Streaming command line; \
                 name folders, not single files, or use --io direct"
            );
        }

        // Hadoop's generic options must come before Streaming's.
        let mut arguments = vec!["jar".into(), jar.display().to_string()];
        for (name, value) in properties(&self.name, self.shape, flags, config) {
            if value.ends_with('"') || value.contains(|c: char| c.is_control() && !c.is_whitespace()) {
                bail!(
                    Usage,
                    "Hadoop cannot carry {value:?} as {name}: it drops a final quote, and its XML \
                     holds no control characters"
                );
            }
            arguments.extend(["-D".into(), format!("{name}={value}")]);
        }
        if !self.files.is_empty() {
            arguments.extend(["-files".into(), self.files.join(",")]);
        }
        Ok([arguments, streaming].concat())
    }
}

/// A join by flags.
pub struct Job<'a> {
    pub spec: &'a Spec,
    pub plan: &'a JobPlan,
    pub flags: &'a JobFlags,
    pub launcher: &'a Launcher,
}

impl Job<'_> {
    /// What follows `hadoop`. It may add steps to `staging`.
    pub fn arguments(&self, staging: &mut Staging, output: &Location) -> Result<Vec<String>> {
        let (plan, shape) = (self.plan, &self.plan.shape);
        let tasks = match plan.strategy {
            Strategy::Map => vec![(Task::MapJoinMapper, shape.writes)],
            Strategy::Reduce => {
                vec![(Task::ReduceJoinMapper, shape.reads), (Task::ReduceJoinReducer, shape.writes)]
            }
        };
        let task_plan = TaskPlan {
            spec: Spec { memory: Some(plan.memory), ..self.spec.clone() },
            held: plan.held,
            routing: plan.routing.clone(),
            roots: Some(staging.roots.clone()),
            shipped: staging.shipment.clone(),
        };
        let commands: Vec<_> =
            tasks.into_iter().map(|(task, io)| self.task_command(task, io, &task_plan)).collect();
        let mut programs: Vec<_> = commands.iter().filter_map(|command| command.split(' ').next()).collect();
        programs.dedup();
        let mut files = Vec::new();
        for program in programs {
            files.extend(executable::entry(
                program,
                self.flags,
                Some(self.launcher).filter(|_| !self.flags.dry_run),
                &mut staging.steps,
            )?);
        }
        files.extend(staging.shipped.iter().map(|(source, link)| format!("{source}#{link}")));
        let streaming = Streaming {
            name: format!("mrjoin {} join", plan.how),
            shape,
            commands,
            files,
            inputs: &staging.inputs,
            output,
        };
        streaming.arguments(&self.launcher.jar, self.flags, &self.launcher.config)
    }

    fn task_command(&self, task: Task, io: Io, task_plan: &TaskPlan) -> String {
        match (task, io) {
            (Task::ReduceJoinReducer, Io::Hadoop) => task.name(),
            (_, Io::Hadoop) => format!("{} --plan {}", task.name(), to_word(task_plan)),
            (_, Io::Direct) => {
                let (reads, config) =
                    (self.plan.shape.reads == Io::Direct, self.launcher.config.for_hdfs_client());
                let plan =
                    DirectPlan { task_plan: task_plan.clone(), reads, codec: self.flags.compress, config };
                format!("{MRJOIN} task {} --plan {}", task.name(), to_word(&plan))
            }
        }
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
