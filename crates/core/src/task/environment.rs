//! The job's properties, which Streaming passes as environment variables.

use std::collections::HashMap;

use crate::machine;

#[derive(Clone, Debug, Default)]
pub struct Environment(pub HashMap<String, String>);

impl Environment {
    pub fn of_process() -> Environment {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Environment(std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect())
    }

    /// A property, by its name in Hadoop's configuration.
    pub fn get(&self, property: &str) -> Option<&str> {
        let variable = property.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        self.0.get(&variable).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn number<T: std::str::FromStr>(&self, property: &str) -> Option<T> {
        self.get(property)?.trim().parse().ok()
    }

    /// The name, without its package, of a class that a property names.
    pub fn class(&self, property: &str) -> Option<&str> {
        self.get(property)?.rsplit('.').next()
    }

    pub fn is_hadoop(&self) -> bool {
        ["map", "reduce"]
            .iter()
            .any(|stage| self.0.contains_key(&format!("stream_{stage}_output_reader_class")))
    }

    pub fn input_file(&self) -> Option<&str> {
        self.get("mapreduce.map.input.file").or(self.get("map.input.file"))
    }

    pub fn reducers(&self) -> Option<usize> {
        self.number("mapreduce.job.reduces")
    }

    /// The task's number among those of its kind.
    pub fn partition(&self) -> usize {
        self.number("mapreduce.task.partition").unwrap_or(0)
    }

    /// The job's `-input` paths. Hadoop joins them with commas, and escapes commas and backslashes.
    pub fn inputs(&self) -> Vec<String> {
        let mut inputs = vec![String::new()];
        let mut chars = self.get("mapreduce.input.fileinputformat.inputdir").unwrap_or("").chars();
        while let Some(c) = chars.next() {
            match (c, inputs.last_mut()) {
                ('\\', Some(input)) => input.extend(chars.next()),
                (',', _) | (_, None) => inputs.push(String::new()),
                (_, Some(input)) => input.push(c),
            }
        }
        inputs.retain(|input| !input.is_empty());
        inputs
    }

    /// The budget without `--memory`. In a container the JVM may take most, above
    /// all a reducer's for its merge.
    pub fn default_memory(&self) -> u64 {
        if self.get("mapreduce.job.id").is_none_or(|job| job.starts_with("job_local")) {
            return machine::memory() / 2;
        }
        let (kind, parts) =
            if self.get("mapreduce.task.ismap") == Some("false") { ("reduce", 8) } else { ("map", 4) };
        (self.number::<u64>(&format!("mapreduce.{kind}.memory.mb")).unwrap_or(1024) << 20) / parts
    }
}
