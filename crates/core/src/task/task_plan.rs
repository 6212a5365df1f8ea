//! What a mapper is to do: its flags, or the plan that `mrjoin submit` made.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Result, error};
use crate::shuffle::Routing;
use crate::side::Side;
use crate::spec::{JoinFlags, Spec};

#[derive(Debug, clap::Args)]
pub struct TaskFlags {
    /// Files or folders to read [default: standard input]
    #[arg(value_name = "FILE")]
    pub files: Vec<String>,

    /// The plan that `mrjoin submit` made, in place of all other flags
    #[arg(long, hide = true, exclusive = true)]
    plan: Option<String>,

    #[command(flatten)]
    join: JoinFlags,
}

impl TaskFlags {
    pub fn task_plan(&self) -> Result<TaskPlan> {
        self.plan.as_deref().map_or_else(|| self.join.clone().into_spec().map(TaskPlan::from), from_word)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskPlan {
    pub spec: Spec,
    pub held: Side,
    pub routing: Routing,
    /// The tables' files and folders. `None` in a hand-written job, where `--left` and `--right` name them.
    pub roots: Option<Vec<Root>>,
    /// The held table of a planned map-side job.
    pub shipped: Shipped,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shipped {
    /// The names under which `-files` brought the files.
    pub links: Vec<String>,
    pub bytes: u64,
    /// How many of the folders below a link lie above the table.
    pub outer_partitions: usize,
}

/// A file or folder of one table or both. No root holds another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Root {
    pub uri: String,
    pub sides: Vec<Side>,
    /// How many of its last components lie below the path that names the table.
    pub nesting: usize,
}

impl From<Spec> for TaskPlan {
    fn from(spec: Spec) -> TaskPlan {
        TaskPlan {
            held: spec.held(),
            spec,
            routing: Routing::default(),
            roots: None,
            shipped: Shipped::default(),
        }
    }
}

/// A value as one word of letters, digits, `-` and `_`. Nothing else survives
/// Streaming's command lines intact.
pub fn to_word(value: &impl Serialize) -> String {
    let mut compressor = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
    let compressed = compressor
        .write_all(&serde_json::to_vec(value).expect("plans serialise"))
        .and_then(|()| compressor.finish());
    BASE64_URL_SAFE_NO_PAD.encode(compressed.expect("a Vec takes any write"))
}

pub fn from_word<T: DeserializeOwned>(word: &str) -> Result<T> {
    let parse = || {
        let mut json = Vec::new();
        flate2::read::ZlibDecoder::new(&BASE64_URL_SAFE_NO_PAD.decode(word).ok()?[..])
            .read_to_end(&mut json)
            .ok()?;
        serde_json::from_slice(&json).ok()
    };
    parse().ok_or_else(|| error!(Usage, "the plan is damaged, or from another version of mrjoin"))
}
