//! Puts our operators in the place of each scan and equi-join, and leads each join's keys to the scans below it.

use std::cell::RefCell;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, NullEquality};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    self, Expr, ExprSchemable, JoinType, LogicalPlan, Projection, TableScan, lit,
};
use mrjoin_core::account::Account;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::DataFile;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec;
use mrjoin_core::text::list;

use super::estimate::{Estimate, Estimator, Survey, fields_of, position};
use super::{Checks, shown};
use crate::catalog::Listing;
use crate::exec::account::{JoinAccount, Ledger, TableAccount};
use crate::exec::formula::Formula;
use crate::exec::join::{Alone, JoinPlan, Residual, Slot};
use crate::exec::key_source::{KeySource, KeyTable, TextTable};
use crate::exec::scan::{ScanPlan, Sieve};
use crate::exec::{KeyFilter, Step, Supplies};
use crate::failure::{Ours, carried};
use crate::semantics::{cast, types::is_text};

/// Filters for columns of a plan, by position. A row that one of them lacks will be dropped further up.
type Filters = Vec<Sieve>;

const ROOM_FOR_A_VALUE: usize = 128;

struct Lowering<'a> {
    estimator: &'a Estimator,
    ledger: &'a Ledger,
    checks: Checks,
    /// What all joins together may hold, and how many there are.
    budget: usize,
    joins: usize,
    supplies: RefCell<Supplies>,
}

/// Adds a line to the ledger for each scan and join. With the plan come its tables' files.
pub fn lower(
    plan: LogicalPlan,
    estimator: &Estimator,
    ledger: &Ledger,
    checks: Checks,
    budget: usize,
) -> Result<(LogicalPlan, Supplies)> {
    let mut joins = 1;
    let count = |node: &LogicalPlan| {
        joins += usize::from(matches!(node, LogicalPlan::Join(_)));
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply(count).ours()?;
    let lowering = Lowering { estimator, ledger, checks, budget, joins, supplies: RefCell::default() };
    Ok((lowering.lower(plan, Vec::new())?, lowering.supplies.into_inner()))
}

impl Lowering<'_> {
    fn lower(&self, plan: LogicalPlan, filters: Filters) -> Result<LogicalPlan> {
        let through = |exprs: &[Expr], input: &LogicalPlan| -> Filters {
            filters
                .iter()
                .filter_map(|&sieve| {
                    Some(Sieve { column: position(exprs.get(sieve.column)?, input.schema())?, ..sieve })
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
                let filters = through(&aggregate.group_expr, &aggregate.input).into_iter();
                filters.map(|sieve| Sieve { is_required: true, ..sieve }).collect()
            }
            LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::Union(_)
            | LogicalPlan::Extension(_) => filters,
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
            root: Some(source.table.location.clone())
                .filter(|_| !matches!(source.table.listing, Listing::Given(_))),
            text: text_table(&survey),
            ..TableAccount::default()
        });
        self.supplies.borrow_mut().files.insert(line, survey.files.clone());
        let sieves = filters.into_iter().map(|sieve| Sieve { column: output[sieve.column], ..sieve });
        let plan = ScanPlan {
            fields: survey.fields.clone(),
            extent: (survey.files.len(), survey.files.iter().map(|stored| stored.file.status.size).sum()),
            schema: scan.projected_schema.inner().clone(),
            partition_conditions: survey
                .partition_conditions
                .iter()
                .map(|condition| condition.text.clone())
                .collect(),
            conditions: survey.conditions.clone(),
            sieves: sieves.filter(|sieve| KeyFilter::suits(survey.fields.data_type(sieve.column))).collect(),
            output,
            line,
        };
        Ok(Step::Scan(Arc::new(plan)).over(Vec::new(), scan.projected_schema.clone()))
    }

    /// It gives only the `wanted` columns, unless it is the library's.
    fn join(&self, join: &logical_expr::Join, wanted: Vec<usize>, filters: Filters) -> Result<LogicalPlan> {
        let inputs = Sides { left: &join.left, right: &join.right };
        let estimates = Sides::try_new(|side| self.estimator.of(inputs[side]))?;
        if join.on.is_empty() {
            // The library's join cannot spill. Ours can, and to it every row then has the same key.
            let bytes = Side::BOTH.map(|side| {
                estimates[side].rows * (ROOM_FOR_A_VALUE * inputs[side].schema().fields().len().max(1)) as f64
            });
            let held = if join.join_type == JoinType::LeftMark || estimates.left.rows <= estimates.right.rows
            {
                bytes[0]
            } else {
                bytes[1]
            };
            return match held <= (self.budget / (4 * self.joins)).max(1 << 20) as f64 {
                true => self.nested_loop(join, &estimates),
                false => self.join(
                    &logical_expr::Join { on: vec![(lit(true), lit(true))], ..join.clone() },
                    wanted,
                    filters,
                ),
            };
        }
        let ((how, alone), keys) = (kind_of(join)?, keys_of(join));
        let build = build_side(&estimates, self.checks.unique);
        let (probe, nulls_match, pairs) =
            (build.other(), join.null_equality == NullEquality::NullEqualsNull, how.pairs());

        let mut below = inherit(filters, join, &keys);
        let is_whole = Sides::new(|side| estimates[side].is_whole && below[side].is_empty());
        let may_filter = may_filter(join, probe, self.checks)?;
        let filtered =
            filtered_keys(&keys[probe], inputs[probe].schema(), &estimates, build, is_whole[build])
                .filter(|_| may_filter);
        let (key_filters, of_columns): (Vec<_>, Filters) = filtered
            .map(|(part, column)| {
                (part, Sieve { column, filter: self.ledger.add_key_filter(), is_required: false })
            })
            .map(|(part, sieve)| ((part, sieve.filter), sieve))
            .unzip();
        below[probe].extend(of_columns);

        let mut payload = Payload { join, columns: Sides::default() };
        let output = wanted.iter().map(|&column| payload.slot(column, pairs)).collect();
        let residual = join.filter.as_ref().map(|filter| self.residual(filter, &mut payload)).transpose()?;
        let schema = Arc::new(part_of(&join.schema, &wanted)?);
        // A set operation's rows are no keys, and may well differ in their case.
        let sources = Sides::try_new(|side| {
            key_source(&estimates[side], &keys[side], inputs[side].schema())
                .filter(|_| !nulls_match)
                .ok_or(())
        })
        .ok();
        let Sides { left, right } =
            Sides::try_new(|side| self.lower((**inputs[side]).clone(), std::mem::take(&mut below[side])))?;
        // Once a probe row has one partner, its others are not looked at.
        let uncounted =
            Sides::with(build, !pairs && residual.is_some() && alone[build] == Alone::Never, false);
        let (names, account) = (
            Sides::new(|side| name_of(&estimates[side].tables)),
            Account { uncounted, ..Account::default() },
        );
        let refuses_null_words = sources.is_some() && !self.checks.as_is;
        let key_types: Vec<_> =
            keys.left.iter().map(|key| key.get_type(join.left.schema())).collect::<Result<_, _>>().ours()?;
        let unmatched = Sides::default();
        let line = self.ledger.add_join(JoinAccount {
            names,
            how,
            account,
            is_whole,
            sources,
            unmatched,
            key_types: key_types.clone(),
        });
        for &(_, filter) in key_filters.iter().filter(|_| is_scan(inputs[probe])) {
            self.ledger.with(|account| account.sieved[filter] = Some((line, probe)));
        }
        let plan = JoinPlan {
            description: format!(
                "Join ({how}) on {}: holds the {build} side, of about {:.0} rows",
                conditions_of(join),
                estimates[build].rows
            ),
            build,
            pairs,
            alone,
            keys: Sides::try_new(|side| {
                keys[side]
                    .iter()
                    .map(|key| Formula::new(key, inputs[side].schema(), self.estimator.zone))
                    .collect()
            })?,
            key_types,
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
            line,
            joins: self.joins,
            is_unique: self.checks.unique.is_some(),
            refuses_null_words,
        };
        Ok(Step::Join(Arc::new(plan)).over(vec![left, right], schema))
    }

    fn residual(&self, filter: &Expr, payload: &mut Payload) -> Result<Residual> {
        let both = payload.join.left.schema().join(payload.join.right.schema()).ours()?;
        let columns = positions(std::slice::from_ref(filter), &both);
        let schema = part_of(&both, &columns)?;
        let slots = columns.into_iter().map(|column| payload.slot(column, true)).collect();
        Ok(Residual {
            slots,
            formula: Formula::new(filter, &schema, self.estimator.zone)?,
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

pub fn keys_of(join: &logical_expr::Join) -> Sides<Vec<&Expr>> {
    let (left, right) = join.on.iter().map(|(left, right)| (left, right)).unzip();
    Sides { left, right }
}

/// Whether rows of `probe` that have no partner may be dropped before the join.
pub fn may_filter(join: &logical_expr::Join, probe: Side, checks: Checks) -> Result<bool> {
    let is_dropped = matches!(kind_of(join)?.1[probe], Alone::Never | Alone::IfMatched);
    Ok(is_dropped && checks.allow_reordering() && join.null_equality == NullEquality::NullEqualsNothing)
}

fn conditions_of(join: &logical_expr::Join) -> String {
    let sign = if join.null_equality == NullEquality::NullEqualsNull { "<=>" } else { "=" };
    let tests = join.on.iter().map(|(left, right)| format!("{} {sign} {}", shown(left), shown(right)));
    tests.chain(join.filter.iter().flat_map(split_conjunction).map(shown)).collect::<Vec<_>>().join(" AND ")
}

/// The parts of the probe side's key that are worth a filter, each with its column.
fn filtered_keys(
    keys: &[&Expr],
    schema: &DFSchema,
    estimates: &Sides<Estimate>,
    build: Side,
    is_whole: bool,
) -> impl Iterator<Item = (usize, usize)> {
    let (held, probe) = (&estimates[build], &estimates[build.other()]);
    let is_partition = |column: usize| {
        probe.columns[column]
            .as_ref()
            .is_some_and(|(survey, field)| survey.fields.source.partition(*field).is_some())
    };
    // All the keys of a large table are seldom worth collecting.
    let may_pay =
        move |column| !is_whole || is_partition(column) || (probe.rows > 50_000.0 && held.rows < 100_000.0);
    let columns = keys.iter().enumerate().filter_map(|(part, key)| Some((part, position(key, schema)?)));
    columns.filter(move |&(_, column)| may_pay(column) && KeyFilter::suits(schema.field(column).data_type()))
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
    for sieve in filters {
        let (side, column) = side_of(sieve.column, join);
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
            equal.filter_map(|(_, key)| {
                Some(Sieve { column: position(key, schemas[side.other()])?, ..sieve })
            }),
        );
        below[side].push(Sieve { column, ..sieve });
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
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Projection(_) | LogicalPlan::Extension(_) => {
            plan.inputs().into_iter().any(is_scan)
        }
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

/// If all parts of a key are stored columns of one undeclared table, or are those as text.
pub fn key_source(estimate: &Estimate, keys: &[&Expr], schema: &DFSchema) -> Option<KeySource> {
    let trace = |key: &&Expr| estimate.trace(cast::operand_of_text(key).unwrap_or(key), schema);
    let traced = keys.iter().map(trace).collect::<Option<Vec<_>>>()?;
    let (survey, key) = (&traced[0].0, traced.iter().map(|&(_, field)| field).collect());
    let table = &survey.fields.source.table;
    if table.declaration.is_some()
        || traced.iter().any(|(other, field)| !std::rc::Rc::ptr_eq(survey, other) || *field >= table.stored)
    {
        return None;
    }
    let has_text = keys.iter().any(|key| key.get_type(schema).is_ok_and(|data_type| is_text(&data_type)));
    let columnar = || has_text.then(|| KeyTable::Columnar(survey.fields.clone(), survey.files.clone()));
    Some(KeySource { table: text_table(survey).map(Box::new).map(KeyTable::Text).or_else(columnar)?, key })
}
