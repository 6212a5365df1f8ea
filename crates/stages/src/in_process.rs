//! A cluster whose tasks run here, one after another. With it, tests run stages without Hadoop.

use std::cell::Cell;

use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, Location};
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::private_folder;

use crate::stage::{Cluster, Finished, Input, Limits, Running, Stage};
use crate::task::Task;

pub struct InProcess {
    limits: Limits,
    memory: u64,
    stages: Cell<usize>,
}

impl InProcess {
    pub fn new(limits: Limits, memory: u64) -> InProcess {
        InProcess { limits, memory, stages: Cell::new(0) }
    }
}

/// Each task gets a part of each file that can be cut, and the others in turn.
fn share(stage: &Stage, task: u64) -> Vec<Input> {
    let part = |(index, input): (usize, &Input)| {
        let may_hold_line_breaks =
            stage.format_of(input).is_some_and(|format| format.quotes || format.escapes);
        if !stage.may_cut(input) || may_hold_line_breaks {
            return (index as u64 % stage.mappers == task).then(|| input.clone());
        }
        let start_of = |task: u64| input.range.end * task / stage.mappers;
        Some(Input { range: start_of(task)..start_of(task + 1), ..input.clone() })
            .filter(|part| !part.range.is_empty())
    };
    stage.streamed.iter().enumerate().filter_map(part).chain(stage.held.iter().cloned()).collect()
}

impl Cluster for InProcess {
    fn is_insisted_on(&self) -> bool {
        true
    }

    fn reaches(&self, _: &Location) -> bool {
        true
    }

    fn set(&self, _: &str, _: &str) {}

    fn limits(&self, _: &[&DataFile]) -> Result<Limits> {
        Ok(self.limits)
    }

    fn next_stage(&self) -> usize {
        self.stages.replace(self.stages.get() + 1) + 1
    }

    fn scratch(&self, _: Option<&Location>) -> Result<(Location, Cleanup)> {
        private_folder()
    }

    fn start(&self, stage: Stage, _: &Location, parent: &Location) -> Result<Box<dyn Running>> {
        self.describe(&stage)?;
        let folder = parent.join(&format!("stage-{}", stage.number));
        let run = |number: u64| {
            let task = Task::new(
                &stage.program,
                share(&stage, number),
                (number as usize, stage.mappers as usize),
                1,
                self.memory,
            )?;
            task.run(number, &folder)
        };
        Ok(Box::new(Finished { reports: (0..stage.mappers).map(run).collect::<Result<_>>()?, folder }))
    }

    fn describe(&self, stage: &Stage) -> Result<()> {
        log::info!("stage {}, with {} tasks in this process: {}", stage.number, stage.mappers, stage.summary);
        Ok(())
    }
}
