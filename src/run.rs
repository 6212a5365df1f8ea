//! `mrjoin run`.

use std::io::IsTerminal;
use std::num::NonZeroUsize;

use mrjoin_core::account::Account;
use mrjoin_core::error::Result;
use mrjoin_core::files::STANDARD_OUTPUT;
use mrjoin_core::input::TableReader;
use mrjoin_core::join::{Budget, Outlet};
use mrjoin_core::plan::TableDef;
use mrjoin_core::rows::{Finish, LineBreaks};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::text::{count, size};
use mrjoin_core::{hash_join, machine};
use mrjoin_storage::Mounts;
use serde_json::json;

use super::bind::Bound;
use super::common::CommonFlags;
use super::destination::Destination;
use super::outcome::Outcome;
use super::progress::{self, Watched};
use super::query::{self, Request};
use super::tables::Tables;
use super::terminal::{Terminal, is_read_by_a_person};

#[derive(Debug, clap::Args)]
pub struct RunFlags {
    /// A file, or a folder if it is one or ends in /; compressed if its suffix says
    /// so [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<String>,

    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    #[command(flatten)]
    pub common: CommonFlags,

    /// Print each query's plan, and write nothing
    #[arg(long, requires = "sql", help_heading = "SQL")]
    dry_run: bool,
}

impl RunFlags {
    fn output(&self) -> Option<&str> {
        self.output.as_deref().filter(|&path| path != "-")
    }

    fn threads(&self) -> usize {
        self.threads.map_or_else(cores, usize::from)
    }

    pub fn run(&self) -> Result<()> {
        machine::keep_freed_buffers();
        let (output, threads) = (self.output(), self.threads());
        let request = Request { common: &self.common, output, threads, is_dry: self.dry_run, cluster: None };
        if self.common.query.is_given() {
            return query::run(&request);
        }
        self.common.carry_out(std::iter::empty(), output, |spec, outcome| {
            let mut mounts = Mounts::default();
            let tables = Tables::find(&self.common.inputs, &spec, |path| mounts.locate(path))?;
            if self.common.needs_the_engine(&tables, output)? {
                return query::join(&request, spec, tables, outcome);
            }
            let bound = Bound::new(spec, tables, LineBreaks::Quoted)?;
            let target = output.map(|path| mounts.locate(path)).transpose()?;
            let (destination, mut writer) = Destination::open(
                output.zip(target.as_ref()),
                self.common.overwrite,
                false,
                threads,
                bound.tables.files(),
            )?;
            if is_read_by_a_person(output, &bound.spec) {
                writer = Terminal::wrap(&bound.plan.layout, writer);
            }
            let account =
                join(&bound, threads, Outlet::new(output.unwrap_or(STANDARD_OUTPUT), writer), outcome)?;
            outcome.judge(account, &bound, target.as_ref())?;
            destination.commit()
        })
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

pub fn join(
    Bound { spec, tables, plan }: &Bound,
    threads: usize,
    outlet: Outlet<Box<dyn Finish>>,
    outcome: &mut Outcome,
) -> Result<Account> {
    let budget = Budget { bytes: spec.memory.unwrap_or_else(|| machine::memory() / 2), may_spill: true };
    log::debug!(
        "holding the {} table in at most {}, on {}",
        plan.held,
        size(budget.bytes),
        count(threads, "thread")
    );
    outcome.plan = json!({"strategy": "run", "how": plan.how, "held": plan.held, "memory": budget.bytes, "threads": threads});

    let total = Side::BOTH.iter().map(|&side| tables.sides[side].size()).sum();
    let rows_would_cross_it = outlet.name == STANDARD_OUTPUT && std::io::stdout().is_terminal();
    let bar = if rows_would_cross_it { indicatif::ProgressBar::hidden() } else { progress::of_bytes(total) };
    let watch = |reader| {
        let bar = bar.clone();
        Watched::wrap(reader, move |bytes| bar.inc(bytes))
    };
    let readers =
        Sides::try_new(|side| TableReader::open(tables.sides[side].parts(&watch), TableDef::of(spec, side)))?;
    let account = hash_join::execute(plan, readers, budget, threads, &outlet)?;
    outlet.finish().map(|()| account)
}
