//! What the tasks of a stage are told: all get one program, and each its own inputs.

use std::ops::Range;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::LogicalPlan;
use mrjoin_core::error::Result;
use mrjoin_core::files::DataFile;
use serde::{Deserialize, Serialize};

use super::travel::Packed;
use crate::catalog::{Layout, TableFile};
use crate::exec::account::{Ledger, QueryAccount};
use crate::exec::blocks::{BlockFile, Blocks};
use crate::exec::formula::Formula;
use crate::exec::route::Route;
use crate::exec::{Step, Supplies};
use crate::failure::Ours;
use crate::output::{Encoding, Heading};
use crate::values::Zone;

#[derive(Serialize, Deserialize)]
pub struct Program {
    pub zone: Zone,
    pub account: QueryAccount,
    pub layouts: Vec<Layout>,
    /// What mappers send to reducers. Without any, mappers run `last`.
    pub branches: Vec<Branch>,
    pub last: Packed,
    pub end: End,
}

#[derive(Serialize, Deserialize)]
pub struct Branch {
    pub plan: Packed,
    pub route: Arc<Route>,
    /// Where its rows come from, but for the tables that it holds.
    pub leaves: Vec<Leaf>,
    /// The number of the blocks as which reducers know its rows.
    pub received_as: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum End {
    /// With the values of these parts of a later join's key, for filters.
    Blocks {
        keys: Vec<(usize, Formula)>,
    },
    Parts {
        encoding: Encoding,
        heading: Heading,
        dynamic: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Leaf {
    /// By its line in the account.
    Table(usize),
    Blocks(usize),
    KeyFilter(usize),
}

/// What a file is to the plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Role {
    pub(super) leaf: Leaf,
    /// Of a table's file, the position of its layout in the program's, and its partition.
    pub(super) layout: usize,
    pub(super) partition: Arc<[Option<String>]>,
    /// Of a file of blocks.
    pub(super) rows: u64,
}

#[derive(Clone)]
pub struct Input {
    pub file: DataFile,
    pub range: Range<u64>,
    pub role: Role,
}

impl Input {
    pub(super) fn whole(file: DataFile, leaf: Leaf, rows: u64) -> Input {
        Input {
            range: 0..file.status.size,
            file,
            role: Role { leaf, layout: 0, partition: Arc::default(), rows },
        }
    }

    /// Whether an earlier stage wrote it.
    pub fn is_staged(&self) -> bool {
        !matches!(self.role.leaf, Leaf::Table(_))
    }
}

/// What `plan` reads of `inputs`.
pub fn supplies(
    plan: &LogicalPlan,
    inputs: &[Input],
    layouts: &[Layout],
    keeps_order: bool,
    ledger: &Ledger,
) -> Result<Supplies> {
    let mut supplies = Supplies::default();
    for Input { file, range, role } in inputs {
        match role.leaf {
            Leaf::Table(line) => supplies.files.entry(line).or_default().push(TableFile {
                range: (*range != (0..file.status.size)).then(|| range.clone()),
                file: file.clone(),
                layout: layouts[role.layout].clone(),
                partition: role.partition.clone(),
            }),
            Leaf::KeyFilter(number) => supplies.key_filters.get(number).load(&file.location.read_all()?),
            Leaf::Blocks(_) => {}
        }
    }
    let block_file = |Input { file, role, .. }: &Input| {
        let file = file.clone();
        BlockFile { name: file.location.to_string(), rows: role.rows, open: Box::new(move || file.open()) }
    };
    let supply = |node: &LogicalPlan| {
        if let Some(&Step::Blocks(number)) = Step::of(node) {
            let files = inputs
                .iter()
                .filter(|input| input.role.leaf == Leaf::Blocks(number))
                .map(block_file)
                .collect();
            supplies.blocks.insert(
                number,
                Arc::new(Blocks::new(node.schema().inner().clone(), files, keeps_order, ledger.clone())),
            );
        }
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply(supply).ours().map(|_| supplies)
}
