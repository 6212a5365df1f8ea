//! A job as commands to paste into a shell.

use super::staging::Step;
use crate::storage::{Installation, Location, hadoop_glob, local};

pub fn line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "/._-=+@:,".contains(c);
    let quote = |word: S| match word.as_ref() {
        bare if !bare.is_empty() && bare.chars().all(is_bare) => bare.to_owned(),
        other => shlex::try_quote(other).expect("arguments hold no NUL").into_owned(),
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// The staging steps and the job. What changes the shell's folder or locale runs in a subshell.
pub fn script(hadoop: &str, steps: &[Step], arguments: &[String], scratch: &Location) -> String {
    let is_local = |step: &Step| matches!(step, Step::Fetch { .. });
    let mut commands: Vec<_> = steps.iter().map(|step| command(hadoop, step)).collect();
    commands.push(format!("{} {}", line([hadoop]), line(arguments)));
    if !steps.iter().all(is_local) {
        commands.push(line([hadoop, "fs", "-rm", "-r", "-skipTrash", &hadoop_glob(&scratch.uri())]));
    }
    let mut setting = Vec::new();
    if steps.iter().any(is_local) {
        setting.push(r#"cd "$(mktemp -d)""#.to_owned());
    }
    if !commands.concat().is_ascii() {
        setting.extend(Installation::locale().map(|locale| format!("export LC_ALL={locale}")));
    }
    let script = [&setting[..], &commands].concat().join(" &&\n");
    if setting.is_empty() { script } else { format!("({script})") }
}

fn command(hadoop: &str, step: &Step) -> String {
    let make_folder = |to: &Location| line([hadoop, "fs", "-mkdir", "-p", &to.parent().uri()]);
    let put = |to: &Location| line([hadoop, "fs", "-put", "-f", "-", &to.uri()]);
    match step {
        Step::Upload { from, to } => {
            format!("{} && {} <{}", make_folder(to), put(to), line([from.identity()]))
        }
        Step::WriteLines { lines, to } => {
            format!("{} && printf '%s\\n' {} | {}", make_folder(to), lines.join(" "), put(to))
        }
        Step::Fetch { from, to } => {
            let read = match from.is_local() {
                true => line(["cat", &from.identity()]),
                false => line([hadoop, "fs", "-cat", &hadoop_glob(&from.uri())]),
            };
            format!("{} && {read} >{}", line(["mkdir", "-p", &local(to).parent().path]), line([to]))
        }
    }
}
