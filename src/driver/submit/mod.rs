//! `mrjoin submit`: inspect, plan, stage, launch, verify, commit.

mod client_log;
mod command;
mod direct;
mod flags;
mod job_plan;
mod launch;
mod properties;
mod skew;
mod staging;
mod submission;
mod survey;

pub use direct::DirectFlags;
pub use flags::SubmitFlags;

/// A command as a shell would take it.
fn shell_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let is_bare = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-=+@:,".contains(c))
    };
    let quote = |word: S| match word.as_ref() {
        bare if is_bare(bare) => bare.to_owned(),
        other => shlex::try_quote(other).expect("arguments hold no NUL").into_owned(),
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}
