//! The lines of the account: one for each scan, and one for each join on an equality.

use std::rc::Rc;
use std::sync::Arc;

use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::JoinType;
use mrjoin_core::text::list;
use mrjoin_formats::{Reading, Source, Split};
use mrjoin_warehouse::Table;

use crate::plan::{Join, Op, Plan, Scan};

#[derive(Clone, Default)]
pub struct Lines {
    pub tables: Vec<TableLine>,
    pub joins: Vec<JoinLine>,
}

#[derive(Clone)]
pub struct TableLine {
    pub table: Rc<Table>,
    /// Those in the partitions that it needs.
    pub splits: Arc<Vec<Split>>,
}

#[derive(Clone)]
pub struct JoinLine {
    /// The tables on each side.
    pub names: Sides<String>,
    pub how: JoinType,
    pub written_as: Option<JoinType>,
    /// Whether a side is all the rows of one table.
    pub is_whole: Sides<bool>,
    /// Where the keys are stored, if on each side they are columns of one table.
    pub origins: Option<Sides<KeyOrigin>>,
}

#[derive(Clone)]
pub struct KeyOrigin {
    /// That of its table.
    pub line: usize,
    /// Of just the key's columns.
    pub reading: Arc<Reading>,
}

impl JoinLine {
    pub fn title(&self) -> String {
        format!("{} join of {} with {}", self.how, self.names.left, self.names.right)
    }
}

fn scans_in(plan: &Plan) -> impl Iterator<Item = &Scan> {
    plan.nodes()
        .into_iter()
        .filter_map(|node| if let Op::Scan(scan) = &node.op { Some(&**scan) } else { None })
}

/// The scan, if each of its rows is one of the plan's.
fn only_scan(plan: &mut Plan) -> Option<&mut Scan> {
    match &mut plan.op {
        Op::Scan(scan) => Some(scan),
        Op::Map(_) => only_scan(&mut plan.inputs[0]),
        _ => None,
    }
}

fn name_of(plan: &Plan) -> String {
    let tables = match &Vec::from_iter(scans_in(plan).map(|scan| &scan.name))[..] {
        [] => "a subquery".into(),
        [only] => only.to_string(),
        several => format!("({})", list(several)),
    };
    let is_grouped_early = plan.contains(|op| matches!(op, Op::Aggregate(grouping) if grouping.is_partial));
    if is_grouped_early { format!("groups of {tables}") } else { tables }
}

fn origin_of(join: &Join, side: Side, input: &Plan) -> Option<KeyOrigin> {
    scans_in(input).find_map(|scan| {
        let fields = join.keys.iter().map(|key| {
            let key = &key.sides[side];
            // The flags make a key NULL if it is empty.
            let key = if key.op() == Some(&mrjoin_expr::Op::Case) { &key.args()[1] } else { key };
            let is_a_cast = matches!(key.op(), Some(mrjoin_expr::Op::Cast(_))) && key.ty().is_text();
            let field = scan.field(if is_a_cast { &key.args()[0] } else { key }.as_column()?.id)?;
            matches!(field.source, Source::Stored(..)).then_some(field)
        });
        Some(KeyOrigin { line: scan.line, reading: scan.reading_of(fields.collect::<Option<Vec<_>>>()?) })
    })
}

impl Lines {
    pub(super) fn add(&mut self, plan: &mut Plan, tables: &[Rc<Table>]) {
        plan.inputs.iter_mut().for_each(|input| self.add(input, tables));
        match &mut plan.op {
            Op::Scan(scan) => {
                scan.line = self.tables.len();
                self.tables
                    .push(TableLine { table: tables[scan.table].clone(), splits: scan.splits.clone() });
            }
            Op::Join(join) if !join.keys.is_empty() => {
                let (line, inputs) = (self.joins.len(), &mut plan.inputs);
                let is_whole = Sides::new(|side| {
                    let Some(scan) = only_scan(&mut inputs[side as usize]) else { return false };
                    for own in scan
                        .runtime_filters
                        .iter_mut()
                        .filter(|own| join.keys.iter().any(|key| key.filter == Some(own.filter)))
                    {
                        own.counts_for = Some((line, side));
                    }
                    scan.conditions.is_empty()
                        && scan.partition_conditions.is_empty()
                        && scan.runtime_filters.is_empty()
                });
                (join.line, join.lists_unmatched) = (Some(line), Sides::new(|side| is_whole[side.other()]));
                self.joins.push(JoinLine {
                    names: Sides::new(|side| name_of(&inputs[side as usize])),
                    how: join.kind.how(),
                    written_as: join.written_as,
                    is_whole,
                    origins: Sides::try_new(|side| origin_of(join, side, &inputs[side as usize]).ok_or(()))
                        .ok(),
                });
            }
            _ => {}
        }
    }
}
