//! A job as commands to paste into a shell.

use mrjoin_core::files::{Location, hadoop_glob, local};
use mrjoin_storage::Installation;

use super::pace;
use super::step::Step;

pub fn line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "/._-=+@:,".contains(c);
    let quote = |word: S| match word.as_ref() {
        bare if !bare.is_empty() && bare.chars().all(is_bare) => bare.to_owned(),
        raw if raw.contains(char::is_control) => format!("$'{}'", raw.as_bytes().escape_ascii()),
        other => shlex::try_quote(other).expect("arguments hold no NUL").into_owned(),
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// The staging steps and the job, which writes `content` in a private folder. That becomes `target` unless
/// something is there by then. What changes the shell's folder or locale runs in a subshell.
pub fn script(
    hadoop: &str,
    steps: &[Step],
    arguments: &[String],
    content: &Location,
    target: Option<&Location>,
) -> String {
    let is_local = |step: &Step| matches!(step, Step::Fetch { .. });
    let (scratch, glob) = (content.parent(), |location: &Location| hadoop_glob(&location.uri()));
    let mut commands = vec![
        line([hadoop, "fs", "-mkdir", "-p", &scratch.uri()]),
        line([hadoop, "fs", "-chmod", "700", &glob(&scratch)]),
    ];
    commands.extend(steps.iter().map(|step| command(hadoop, step)));
    commands.push(format!("{} {}", line([hadoop]), line(arguments)));
    if let Some(target) = target {
        commands.push(format!("! {}", line([hadoop, "fs", "-test", "-e", &glob(target)])));
        commands.push(line([hadoop, "fs", "-mv", &glob(content), &glob(target)]));
        commands.push(line([hadoop, "fs", "-rm", "-r", "-skipTrash", &glob(&scratch)]));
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
        Step::MakeFolder(folder) => line([hadoop, "fs", "-mkdir", "-p", &folder.uri()]),
        Step::Upload { from, to } => {
            format!("{} && {} <{}", make_folder(to), put(to), line([from.identity()]))
        }
        Step::WriteLines { lines, padding, to } => {
            let print = format!(
                "for task in {}; do echo $task; yes $(printf %0{}d 0) | head -n {padding}; done",
                lines.join(" "),
                pace::LINE - 1
            );
            format!("{} && (set +o pipefail; {print}) | {}", make_folder(to), put(to))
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
