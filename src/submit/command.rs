//! The `hadoop jar` command line.

use std::path::{Path, PathBuf};

use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::files::{Location, hadoop_glob, local};
use mrjoin_core::spec::Spec;
use mrjoin_core::task::{TaskPlan, to_word};
use mrjoin_storage::{Config, on_path};

use super::direct::{DirectPlan, Task};
use super::flags::JobFlags;
use super::job_plan::{Io, JobPlan, Strategy};
use super::properties::properties;
use super::staging::{Staging, Step, is_plain};

/// Streaming passes every property to the task as a variable, and Linux limits one to 128 KiB.
const LONGEST_PROPERTY: usize = 120 << 10;

pub struct Job<'a> {
    pub spec: &'a Spec,
    pub plan: &'a JobPlan,
    pub flags: &'a JobFlags,
    pub config: &'a Config,
}

impl Job<'_> {
    /// What follows `hadoop`. It may add a step to `staging`.
    pub fn arguments(&self, jar: &Path, staging: &mut Staging, output: &Location) -> Result<Vec<String>> {
        let plan = self.plan;
        let tasks = match plan.strategy {
            Strategy::Map => vec![("-mapper", Task::MapJoinMapper, plan.writes)],
            Strategy::Reduce => vec![
                ("-mapper", Task::ReduceJoinMapper, plan.reads),
                ("-reducer", Task::ReduceJoinReducer, plan.writes),
            ],
        };
        let task_plan = TaskPlan {
            spec: Spec { memory: Some(plan.memory), ..self.spec.clone() },
            held: plan.held,
            routing: plan.routing.clone(),
            roots: Some(staging.roots.clone()),
            shipped: staging.shipment.clone(),
        };
        let mut streaming = Vec::new();
        let mut files = Vec::new();
        for (option, task, io) in tasks {
            let (program, arguments) = self.task_command(task, io, &task_plan);
            let file = self.executable(&program, staging)?;
            files.extend((!files.contains(&file)).then_some(file));
            streaming.extend([option.into(), format!("{program}{arguments}")]);
        }
        files.extend(staging.shipped.iter().map(|(source, link)| format!("{source}#{link}")));
        if plan.reads == Io::Direct {
            streaming
                .extend(["-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"].map(String::from));
        }
        let inputs = staging.inputs.iter().map(|input| hadoop_glob(input)).collect::<Vec<_>>().join(",");
        streaming.extend([
            "-input".into(),
            inputs,
            "-output".into(),
            output.uri(),
            "-numReduceTasks".into(),
            plan.reducers.to_string(),
        ]);
        streaming.extend((plan.writes == Io::Direct).then(|| "-lazyOutput".into()));
        if streaming.iter().any(|argument| argument.len() > LONGEST_PROPERTY) {
            bail!(
                Usage,
                "there are too many inputs or column names for a Streaming command line; \
                 name folders, not single files, or use --io direct"
            );
        }

        // Hadoop's generic options must come before Streaming's.
        let mut arguments = vec!["jar".into(), jar.display().to_string()];
        for (name, value) in properties(plan, self.flags, self.config) {
            if value.ends_with('"') || value.contains(|c: char| c.is_control() && !c.is_whitespace()) {
                bail!(
                    Usage,
                    "Hadoop cannot carry {value:?} as {name}: it drops a final quote, and its XML \
                     holds no control characters"
                );
            }
            arguments.extend(["-D".into(), format!("{name}={value}")]);
        }
        arguments.extend(["-files".into(), files.join(",")]);
        Ok([arguments, streaming].concat())
    }

    fn task_command(&self, task: Task, io: Io, task_plan: &TaskPlan) -> (String, String) {
        match (task, io) {
            (Task::ReduceJoinReducer, Io::Hadoop) => (task.name(), String::new()),
            (_, Io::Hadoop) => (task.name(), format!(" --plan {}", to_word(task_plan))),
            (_, Io::Direct) => {
                let (reads, config) = (self.plan.reads == Io::Direct, self.config.for_hdfs_client());
                let plan =
                    DirectPlan { task_plan: task_plan.clone(), reads, codec: self.flags.compress, config };
                ("mrjoin".into(), format!(" task {} --plan {}", task.name(), to_word(&plan)))
            }
        }
    }

    /// The entry of `-files` for one of our executables.
    fn executable(&self, name: &str, staging: &mut Staging) -> Result<String> {
        let beside = || Some(std::env::current_exe().ok()?.parent()?.to_owned());
        let folder: PathBuf = self.flags.task_dir.clone().or_else(beside).unwrap_or_default();
        let elsewhere = || on_path(name).filter(|_| self.flags.task_dir.is_none());
        let Some(path) = Some(folder.join(name)).filter(|path| path.is_file()).or_else(elsewhere) else {
            return Err(error!(
                Job,
                "found no {name} in {} or on the PATH; build it with cargo build --release, or see \
                 --task-dir",
                folder.display()
            ));
        };
        let file = local(path.to_string_lossy());
        if is_plain(&file.uri()) {
            return Ok(file.uri());
        }
        if !staging.steps.iter().any(|step| matches!(step, Step::Fetch { to, .. } if to == name)) {
            staging.steps.push(Step::Fetch { from: file, to: name.into() });
        }
        Ok(name.into())
    }
}

/// Refuses text that Hadoop would change on its way through a property. Properties
/// all have a dot in their name.
pub fn check_carried(text: &str) -> Result<()> {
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

pub fn check_path(location: &Location) -> Result<()> {
    if location.path.contains(|c: char| c == ':' || c.is_control()) {
        bail!(
            Usage,
            "Hadoop cannot carry the path {:?}: it holds a colon or a control character; rename it",
            location.to_string()
        );
    }
    check_carried(&location.path)
}
