//! Puts our operators in the place of each scan and equi-join, and leads each join's keys to the scans below it.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, NullEquality};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{self, Expr, ExprSchemable, JoinType, LogicalPlan, Projection, TableScan};
use mrjoin_core::account::Account;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::DataFile;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec;
use mrjoin_core::text::list;

use super::estimate::{Estimate, Estimator, Survey, fields_of, position};
use super::{Checks, shown};
use crate::exec::account::{JoinAccount, KeySource, Ledger, TableAccount, TextTable};
use crate::exec::join::{Alone, Join, JoinPlan, Memory, Residual, Slot};
use crate::exec::scan::Scan;
use crate::exec::{KeyFilter, Operator};
use crate::failure::{Ours, carried};

/// Filters for columns of a plan, by position. A row that one of them lacks will be dropped further up.
type Filters = Vec<(usize, Arc<KeyFilter>)>;

pub struct Lowering<'a> {
    pub estimator: &'a Estimator<'a>,
    pub ledger: &'a Ledger,
    pub checks: Checks,
    /// What all joins together may hold, and how many there are.
    pub pool: &'a Arc<dyn MemoryPool>,
    pub budget: usize,
    pub joins: usize,
}

impl Lowering<'_> {
    pub fn lower(&self, plan: LogicalPlan, filters: Filters) -> Result<LogicalPlan> {
        let through = |exprs: &[Expr], input: &LogicalPlan| -> Filters {
            filters
                .iter()
                .filter_map(|(column, filter)| {
                    Some((position(exprs.get(*column)?, input.schema())?, filter.clone()))
                })
                .collect()
        };
        let below = match &plan {
            LogicalPlan::TableScan(scan) => return self.scan(scan, filters),
            LogicalPlan::Join(join) => {
                return self.join(join, (0..join.schema.fields().len()).collect(), filters);
            }
            LogicalPlan::Projection(Projection { expr, input, schema, .. }) => match &**input {
                LogicalPlan::Join(join) => {
                    let wanted = positions(expr, &join.schema);
                    let input = Arc::new(self.join(join, wanted, through(expr, input))?);
                    return Projection::try_new_with_schema(expr.clone(), input, schema.clone())
                        .map(LogicalPlan::Projection)
                        .ours();
                }
                _ => through(expr, input),
            },
            LogicalPlan::Aggregate(aggregate) => {
                let filters = through(&aggregate.group_expr, &aggregate.input);
                filters.iter().for_each(|(_, filter)| filter.insist());
                filters
            }
            LogicalPlan::SubqueryAlias(_) | LogicalPlan::Filter(_) | LogicalPlan::Union(_) => filters,
            _ => Vec::new(),
        };
        Ok(plan
            .map_children(|input| self.lower(input, below.clone()).map(Transformed::yes).map_err(carried))
            .ours()?
            .data)
    }

    fn scan(&self, scan: &TableScan, filters: Filters) -> Result<LogicalPlan> {
        let (survey, output) = (self.estimator.survey(scan)?, fields_of(scan));
        let source = &survey.fields.source;
        source.check_readable(&output)?;
        let (name, files) =
            (source.table.name.clone(), survey.files.iter().map(|file| file.file.clone()).collect());
        let line = self.ledger.add_table(TableAccount {
            name,
            files,
            text: text_table(&survey),
            ..TableAccount::default()
        });
        let key_filters = filters.into_iter().map(|(column, filter)| (output[column], filter));
        let work = Scan {
            fields: survey.fields.clone(),
            files: survey.files.clone(),
            schema: scan.projected_schema.inner().clone(),
            partition_conditions: survey.partition_conditions.clone(),
            conditions: survey.conditions.clone(),
            key_filters: key_filters
                .filter(|(field, _)| KeyFilter::suits(survey.fields.data_type(*field)))
                .collect(),
            output,
            ledger: self.ledger.clone(),
            line,
            readers: Default::default(),
        };
        Ok(Operator { work: Arc::new(work), schema: scan.projected_schema.clone(), inputs: Vec::new() }
            .into_plan())
    }

    /// It gives only the `wanted` columns, unless it is the library's.
    fn join(&self, join: &logical_expr::Join, wanted: Vec<usize>, filters: Filters) -> Result<LogicalPlan> {
        let inputs = Sides { left: &join.left, right: &join.right };
        let estimates = Sides::try_new(|side| self.estimator.of(inputs[side]))?;
        if join.on.is_empty() {
            return self.nested_loop(join, &estimates);
        }
        let (how, alone) = kind_of(join)?;
        let keys = Sides::new(|side| {
            join.on
                .iter()
                .map(|(left, right)| if side == Side::Left { left } else { right })
                .collect::<Vec<_>>()
        });
        let build = build_side(&estimates, self.checks.unique);
        let (probe, nulls_match, pairs) =
            (build.other(), join.null_equality == NullEquality::NullEqualsNull, how.pairs());

        let mut below = inherit(filters, join, &keys);
        let is_whole = Sides::new(|side| estimates[side].is_whole && below[side].is_empty());
        let mut key_filters = Vec::new();
        if self.checks.allow_reordering()
            && !nulls_match
            && matches!(alone[probe], Alone::Never | Alone::IfMatched)
        {
            for (part, key) in keys[probe].iter().enumerate() {
                let Some(column) = position(key, inputs[probe].schema()) else { continue };
                let is_partition = estimates[probe].columns[column]
                    .as_ref()
                    .is_some_and(|(survey, field)| survey.fields.source.partition(*field).is_some());
                // All the keys of a large table are seldom worth collecting.
                let may_pay = !is_whole[build]
                    || is_partition
                    || (estimates[probe].rows > 50_000.0 && estimates[build].rows < 100_000.0);
                if may_pay && KeyFilter::suits(inputs[probe].schema().field(column).data_type()) {
                    key_filters.push((part, Arc::<KeyFilter>::default()));
                    below[probe].extend(key_filters.last().map(|(_, filter)| (column, filter.clone())));
                }
            }
        }

        let mut payload = Payload { join, columns: Sides::default() };
        let output = wanted.iter().map(|&column| payload.slot(column, pairs)).collect();
        let residual = join.filter.as_ref().map(|filter| self.residual(filter, &mut payload)).transpose()?;
        let schema = Arc::new(part_of(&join.schema, &wanted)?);
        let sources =
            Sides::try_new(|side| key_source(&estimates[side], &keys[side], inputs[side].schema()).ok_or(()))
                .ok();
        let tests = join.on.iter().map(|(left, right)| {
            format!("{} {} {}", shown(left), if nulls_match { "<=>" } else { "=" }, shown(right))
        });
        let tests: Vec<_> = tests.chain(join.filter.iter().flat_map(split_conjunction).map(shown)).collect();
        let plan = JoinPlan {
            description: format!(
                "Join ({how}) on {}: holds the {build} side, of about {:.0} rows",
                tests.join(" AND "),
                estimates[build].rows
            ),
            build,
            pairs,
            alone,
            keys: Sides::try_new(|side| {
                keys[side]
                    .iter()
                    .map(|key| self.estimator.compiler.compile(key, inputs[side].schema()))
                    .collect()
            })?,
            key_types: keys
                .left
                .iter()
                .map(|key| key.get_type(join.left.schema()))
                .collect::<Result<_, _>>()
                .ours()?,
            nulls_match,
            payload_types: Sides::new(|side| {
                payload.columns[side]
                    .iter()
                    .map(|&column| inputs[side].schema().field(column).data_type().clone())
                    .collect()
            }),
            payload: payload.columns,
            residual,
            output,
            schema: schema.inner().clone(),
            key_filters,
            probes_a_scan: is_scan(inputs[probe]),
            is_unique: self.checks.unique.is_some(),
            refuses_null_words: sources.is_some() && !self.checks.as_is,
        };
        let Sides { left, right } =
            Sides::try_new(|side| self.lower((**inputs[side]).clone(), std::mem::take(&mut below[side])))?;
        // Once a probe row has one partner, its others are not looked at.
        let uncounted = (!pairs && plan.residual.is_some() && alone[build] == Alone::Never).then_some(build);
        let (names, account) = (
            Sides::new(|side| name_of(&estimates[side].tables)),
            Account { uncounted, ..Account::default() },
        );
        let line = self.ledger.add_join(JoinAccount { names, how, account, is_whole, sources });
        let memory = Memory {
            reservation: MemoryConsumer::new("join").register(self.pool),
            least: self.budget / (4 * self.joins),
            most: self.budget,
        };
        Ok(Operator {
            work: Arc::new(Join::new(plan, memory, self.ledger.clone(), line)),
            schema,
            inputs: vec![left, right],
        }
        .into_plan())
    }

    fn residual(&self, filter: &Expr, payload: &mut Payload) -> Result<Residual> {
        let both = payload.join.left.schema().join(payload.join.right.schema()).ours()?;
        let columns = positions(std::slice::from_ref(filter), &both);
        let schema = part_of(&both, &columns)?;
        let slots = columns.into_iter().map(|column| payload.slot(column, true)).collect();
        Ok(Residual {
            slots,
            expr: self.estimator.compiler.compile(filter, &schema)?,
            schema: schema.inner().clone(),
        })
    }

    /// The library's join holds its left side, so that is made the smaller.
    fn nested_loop(&self, join: &logical_expr::Join, estimates: &Sides<Estimate>) -> Result<LogicalPlan> {
        let [left, right] =
            [&join.left, &join.right].map(|input| self.lower((**input).clone(), Vec::new()).map(Arc::new));
        let join = logical_expr::Join { left: left?, right: right?, ..join.clone() };
        if estimates.left.rows <= estimates.right.rows || join.join_type == JoinType::LeftMark {
            return Ok(LogicalPlan::Join(join));
        }
        let columns = join.schema.columns().into_iter().map(Expr::Column).collect();
        let swapped = logical_expr::Join::try_new(
            join.right,
            join.left,
            join.on,
            join.filter,
            join.join_type.swap(),
            join.join_constraint,
            join.null_equality,
            false,
        );
        swapped
            .and_then(|join| Projection::try_new(columns, Arc::new(LogicalPlan::Join(join))))
            .map(LogicalPlan::Projection)
            .ours()
    }
}

/// A small right table is held even if the left is smaller, which keeps small results in the left's order.
pub fn build_side(estimates: &Sides<Estimate>, unique: Option<Side>) -> Side {
    unique.unwrap_or(if estimates.right.rows <= estimates.left.rows.max(100.0) {
        Side::Right
    } else {
        Side::Left
    })
}

pub fn kind_of(join: &logical_expr::Join) -> Result<(spec::JoinType, Sides<Alone>)> {
    use Alone::*;
    let (how, left, right) = match join.join_type {
        _ if join.null_aware => bail!(Usage, "NOT IN is not supported at this place in a query"),
        JoinType::Inner => (spec::JoinType::Inner, Never, Never),
        JoinType::Left => (spec::JoinType::Left, IfUnmatched, Never),
        JoinType::Right => (spec::JoinType::Right, Never, IfUnmatched),
        JoinType::Full => (spec::JoinType::Full, IfUnmatched, IfUnmatched),
        JoinType::LeftSemi => (spec::JoinType::Semi, IfMatched, Never),
        JoinType::LeftAnti => (spec::JoinType::Anti, IfUnmatched, Never),
        JoinType::LeftMark => (spec::JoinType::Semi, Marked, Never),
        other => bail!(Usage, "a {other} join is not supported"),
    };
    Ok((how, Sides { left, right }))
}

/// Passes the filters on a join's output to its inputs, though never to one whose dropped rows would turn into nulls.
fn inherit(filters: Filters, join: &logical_expr::Join, keys: &Sides<Vec<&Expr>>) -> Sides<Filters> {
    let (mut below, schemas) =
        (Sides::<Filters>::default(), Sides { left: join.left.schema(), right: join.right.schema() });
    for (column, filter) in filters {
        let (side, column) = side_of(column, join);
        let reaches_both = match (join.join_type, side) {
            (JoinType::Inner | JoinType::LeftSemi, _) => true,
            (JoinType::Left | JoinType::LeftAnti | JoinType::LeftMark, Side::Left)
            | (JoinType::Right, Side::Right) => false,
            _ => continue,
        };
        let equal = keys[side]
            .iter()
            .zip(&keys[side.other()])
            .filter(|(key, _)| reaches_both && position(key, schemas[side]) == Some(column));
        below[side.other()].extend(
            equal.filter_map(|(_, key)| Some((position(key, schemas[side.other()])?, filter.clone()))),
        );
        below[side].push((column, filter));
    }
    below
}

fn side_of(column: usize, join: &logical_expr::Join) -> (Side, usize) {
    column
        .checked_sub(join.left.schema().fields().len())
        .map_or((Side::Left, column), |column| (Side::Right, column))
}

/// The columns of each input that a join carries.
struct Payload<'a> {
    join: &'a logical_expr::Join,
    columns: Sides<Vec<usize>>,
}

impl Payload<'_> {
    /// `column` counts through both inputs. Where there are no pairs, the one after the left's is the mark.
    fn slot(&mut self, column: usize, pairs: bool) -> Slot {
        let (side, column) =
            Some(side_of(column, self.join)).filter(|&(side, _)| pairs || side == Side::Left)?;
        let known = &mut self.columns[side];
        let index = known.iter().position(|&known| known == column).unwrap_or(known.len());
        known.extend((index == known.len()).then_some(column));
        Some((side, index))
    }
}

fn positions(exprs: &[Expr], schema: &DFSchema) -> Vec<usize> {
    let columns = exprs
        .iter()
        .flat_map(Expr::column_refs)
        .filter_map(|column: &Column| schema.maybe_index_of_column(column));
    std::collections::BTreeSet::from_iter(columns).into_iter().collect()
}

fn part_of(schema: &DFSchema, columns: &[usize]) -> Result<DFSchema> {
    let fields = columns
        .iter()
        .map(|&column| schema.qualified_field(column))
        .map(|(table, field)| (table.cloned(), field.clone()));
    DFSchema::new_with_metadata(fields.collect(), Default::default()).ours()
}

fn is_scan(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Projection(_) => is_scan(plan.inputs()[0]),
        other => matches!(other, LogicalPlan::TableScan(_)),
    }
}

fn name_of(tables: &[String]) -> String {
    match tables {
        [] => "values".into(),
        [one] => one.clone(),
        [first, _, _, _, ..] => format!("({first} and {} more)", tables.len() - 1),
        few => format!("({})", list(few)),
    }
}

fn text_table(survey: &Survey) -> Option<TextTable> {
    let table = &survey.fields.source.table;
    let layout = table.text_layout().filter(|_| table.declaration.is_none())?;
    let files: Vec<DataFile> =
        survey.files.iter().map(|file| DataFile { nesting: 0, ..file.file.clone() }).collect();
    Some(TextTable { files, def: layout.def.clone(), schema: layout.schema.clone() })
}

/// If all parts of a key are stored columns of one undeclared table of text.
pub fn key_source(estimate: &Estimate, keys: &[&Expr], schema: &DFSchema) -> Option<KeySource> {
    let traced = keys.iter().map(|key| estimate.trace(key, schema)).collect::<Option<Vec<_>>>()?;
    let survey = &traced[0].0;
    let is_stored = traced.iter().all(|(other, field)| {
        std::rc::Rc::ptr_eq(survey, other) && *field < survey.fields.source.table.stored
    });
    Some(KeySource {
        table: text_table(survey).filter(|_| is_stored)?,
        key: traced.iter().map(|&(_, field)| field).collect(),
    })
}
