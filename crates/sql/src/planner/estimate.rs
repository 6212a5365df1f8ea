//! How many rows a plan gives, going by samples of its tables.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{BinaryExpr, Expr, JoinType, LogicalPlan, Operator, TableScan};
use mrjoin_core::error::Result;
use mrjoin_core::shuffle::skew::FrequentKeys;

use crate::catalog::TableFile;
use crate::exec::formula::Formula;
use crate::exec::selection::{Condition, Fields, Piece, Sample, Selection};
use crate::exec::{Source, Step, route, scan};
use crate::failure::Ours;
use crate::values::Zone;

/// The share of rows taken to pass a condition that cannot be tried.
const PASSING: f64 = 0.25;

/// The bytes of a string that no sample shows.
const USUAL_WIDTH: f64 = 32.0;

/// A scan's files and conditions, and what a sample of it shows.
pub struct Survey {
    pub fields: Fields,
    pub files: Vec<TableFile>,
    pub partition_conditions: Vec<Condition>,
    pub conditions: Vec<Condition>,
    sample: Sample,
    /// Before the conditions, and after.
    total: f64,
    rows: f64,
    domains: RefCell<HashMap<usize, f64>>,
}

/// A column that is passed on from a scan unchanged.
pub type Traced = (Rc<Survey>, usize);

#[derive(Clone)]
pub struct Estimate {
    pub rows: f64,
    /// Whether they are all the rows of one table.
    pub is_whole: bool,
    pub columns: Vec<Option<Traced>>,
    /// The names of its tables.
    pub tables: Vec<String>,
}

/// A source's address, and the conditions.
type ScanId = (usize, Vec<Expr>);

pub struct Estimator {
    pub zone: Zone,
    /// Without a join or a cluster, no size matters.
    takes_samples: bool,
    /// What each earlier stage gave.
    staged: RefCell<HashMap<usize, Estimate>>,
    surveys: RefCell<HashMap<ScanId, Rc<Survey>>>,
}

impl Estimator {
    pub fn new(zone: Zone, takes_samples: bool) -> Estimator {
        Estimator { zone, takes_samples, staged: RefCell::default(), surveys: RefCell::default() }
    }

    pub fn surveys(&self) -> Vec<Rc<Survey>> {
        self.surveys.borrow().values().cloned().collect()
    }

    pub fn note_stage(&self, number: usize, estimate: Estimate) {
        self.staged.borrow_mut().insert(number, estimate);
    }

    /// About what a plan's rows take as records.
    pub fn bytes(&self, plan: &LogicalPlan) -> Result<f64> {
        let Estimate { rows, columns, .. } = self.of(plan)?;
        let width = |(field, column): (&FieldRef, Option<Traced>)| match (
            field.data_type().primitive_width(),
            column,
        ) {
            (Some(width), _) => 1.0 + width as f64,
            (_, Some((survey, field))) => 5.0 + survey.width(field),
            _ => USUAL_WIDTH,
        };
        Ok(rows * (2.0 + plan.schema().fields().iter().zip(columns).map(width).sum::<f64>()))
    }

    pub fn survey(&self, scan: &TableScan) -> Result<Rc<Survey>> {
        let source = Source::of(scan);
        let key = (Arc::as_ptr(&source).addr(), scan.filters.clone());
        if let Some(known) = self.surveys.borrow().get(&key) {
            return Ok(known.clone());
        }
        let conditions =
            scan.filters.iter().map(|filter| self.condition(filter, &source)).collect::<Result<Vec<_>>>()?;
        let is_on_partitions = |condition: &Condition| {
            !condition.fields.is_empty()
                && condition.fields.iter().all(|&field| source.partition(field).is_some())
        };
        let (partition_conditions, conditions): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(is_on_partitions);
        let fields = Fields { source: source.clone(), zone: self.zone };
        let files = source.table.files(
            &|partitions| fields.keep_partitions(&partition_conditions, partitions),
            &required_values(scan, &source),
        )?;
        let (sample, total) =
            if self.takes_samples { scan::sample(&files, 16 << 10) } else { Default::default() };
        let mut survey = Survey {
            fields,
            files,
            partition_conditions,
            conditions,
            sample,
            total,
            rows: total,
            domains: RefCell::default(),
        };
        survey.rows *= survey.share_passing();
        Ok(self.surveys.borrow_mut().entry(key).or_insert(Rc::new(survey)).clone())
    }

    fn condition(&self, filter: &Expr, source: &Source) -> Result<Condition> {
        let unqualify = |expr| {
            Ok(if let Expr::Column(column) = expr {
                Transformed::yes(Expr::Column(Column::new_unqualified(column.name)))
            } else {
                Transformed::no(expr)
            })
        };
        let filter = filter.clone().transform_up(unqualify).ours()?.data;
        let mut fields = filter
            .column_refs()
            .into_iter()
            .map(|column| source.schema.index_of(&column.name))
            .collect::<Result<Vec<_>, _>>()
            .ours()?;
        fields.sort_unstable();
        source.check_readable(&fields)?;
        let schema = Arc::new(source.schema.project(&fields).ours()?);
        let formula = Formula::new(&filter, &DFSchema::try_from(schema.clone()).ours()?, self.zone)?;
        Ok(Condition { fields, schema, formula, text: super::shown(&filter) })
    }

    pub fn of(&self, plan: &LogicalPlan) -> Result<Estimate> {
        let inputs = plan.inputs().into_iter().map(|input| self.of(input)).collect::<Result<Vec<_>>>()?;
        let tables = inputs.iter().flat_map(|input| input.tables.clone()).collect();
        let passed = |exprs: &[Expr]| {
            exprs.iter().map(|expr| inputs[0].trace(expr, plan.inputs()[0].schema())).collect::<Vec<_>>()
        };
        let (rows, mut columns) = match plan {
            LogicalPlan::TableScan(scan) => {
                let survey = self.survey(scan)?;
                let columns =
                    fields_of(scan).into_iter().map(|field| Some((survey.clone(), field))).collect();
                let tables = vec![survey.fields.source.table.name.clone()];
                return Ok(Estimate {
                    rows: survey.rows,
                    is_whole: scan.filters.is_empty(),
                    columns,
                    tables,
                });
            }
            LogicalPlan::SubqueryAlias(_) | LogicalPlan::Extension(_) => {
                return Ok(match Step::of(plan) {
                    Some(Step::Blocks(stage)) => self.staged.borrow()[stage].clone(),
                    _ => inputs[0].clone(),
                });
            }
            LogicalPlan::Projection(projection) => {
                return Ok(Estimate { columns: passed(&projection.expr), ..inputs[0].clone() });
            }
            LogicalPlan::Filter(_) => (inputs[0].rows * PASSING, inputs[0].columns.clone()),
            LogicalPlan::Aggregate(aggregate) => {
                let keys = passed(&aggregate.group_expr);
                (
                    keys.iter()
                        .map(|key| inputs[0].domain(key.as_ref()))
                        .product::<f64>()
                        .min(inputs[0].rows),
                    keys,
                )
            }
            LogicalPlan::Join(join) => {
                let (left, right) = (&inputs[0], &inputs[1]);
                let keys: Vec<_> = join
                    .on
                    .iter()
                    .map(|(a, b)| [left.key(a, join.left.schema()), right.key(b, join.right.schema())])
                    .collect();
                let pairs = left.rows
                    * right.rows
                    * share_matching(&keys)
                    * if join.filter.is_some() { PASSING } else { 1.0 };
                let rows = match join.join_type {
                    JoinType::Inner => pairs,
                    JoinType::Left => pairs.max(left.rows),
                    JoinType::Right => pairs.max(right.rows),
                    JoinType::Full => pairs.max(left.rows + right.rows),
                    JoinType::LeftSemi => pairs.min(left.rows),
                    _ => left.rows,
                };
                let has_right = matches!(
                    join.join_type,
                    JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full
                );
                (
                    rows,
                    left.columns.iter().chain(right.columns.iter().filter(|_| has_right)).cloned().collect(),
                )
            }
            LogicalPlan::Union(_) => (inputs.iter().map(|input| input.rows).sum(), Vec::new()),
            _ => inputs.first().map_or((1.0, Vec::new()), |input| (input.rows, input.columns.clone())),
        };
        columns.resize(plan.schema().fields().len(), None);
        let rows = plan.max_rows().map_or(rows, |most| rows.min(most as f64));
        Ok(Estimate { rows: rows.clamp(1.0, 1e30), is_whole: false, columns, tables })
    }
}

/// For each partition column, the text that a condition says it must be, or nothing.
fn required_values(scan: &TableScan, source: &Source) -> Vec<String> {
    let mut values = vec![String::new(); source.table.partition_columns().len()];
    for filter in &scan.filters {
        if let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = filter
            && let Some(partition) = left
                .try_as_col()
                .and_then(|column| source.partition(source.schema.index_of(&column.name).ok()?))
            && let Some(Some(value)) = right.as_literal().and_then(|value| value.try_as_str())
        {
            values[partition] = value.into();
        }
    }
    values
}

pub fn fields_of(scan: &TableScan) -> Vec<usize> {
    scan.projection.clone().unwrap_or_else(|| (0..scan.source.schema().fields().len()).collect())
}

/// The position of the column that an expression is, but for its name and the width of an integer.
pub fn position(expr: &Expr, schema: &DFSchema) -> Option<usize> {
    match expr {
        Expr::Column(column) => schema.maybe_index_of_column(column),
        Expr::Alias(alias) => position(&alias.expr, schema),
        Expr::Cast(cast) if cast.field.data_type().is_signed_integer() => {
            position(&cast.expr, schema).filter(|&index| schema.field(index).data_type().is_signed_integer())
        }
        _ => None,
    }
}

/// One side of an equality.
#[derive(Clone, Copy)]
pub struct Key {
    /// At most how many different values its table has, and how many rows.
    pub domain: f64,
    pub table_rows: f64,
}

/// The share of all pairs that agree in these keys, if the side with fewer values is unique in them.
pub fn share_matching(keys: &[[Key; 2]]) -> f64 {
    let values: f64 = keys.iter().map(|[left, right]| left.domain.min(right.domain)).product();
    let rows = |side: usize| keys.iter().map(|pair| pair[side].table_rows).fold(1.0, f64::max);
    1.0 / values.min(rows(0)).min(rows(1)).max(1.0)
}

impl Estimate {
    pub fn trace(&self, expr: &Expr, schema: &DFSchema) -> Option<Traced> {
        self.columns[position(expr, schema)?].clone()
    }

    fn domain(&self, column: Option<&Traced>) -> f64 {
        column.map_or(self.rows, |(survey, field)| survey.domain(*field))
    }

    pub fn key(&self, expr: &Expr, schema: &DFSchema) -> Key {
        let column = self.trace(expr, schema);
        Key {
            domain: self.domain(column.as_ref()),
            table_rows: column.map_or(self.rows, |(survey, _)| survey.total),
        }
    }
}

impl Survey {
    fn selections(&self) -> impl Iterator<Item = Selection<'_>> {
        self.sample.iter().map(|(piece, file)| Selection::new(&self.fields, &**piece, &self.files[*file]))
    }

    fn share_passing(&self) -> f64 {
        let (mut tried, mut passed) = (0, 0.0);
        for mut selection in self.selections() {
            tried += selection.len();
            // What fails here is the scan's to report, if it comes to these rows.
            let untried = self
                .conditions
                .iter()
                .filter(|condition| selection.apply(condition, |_| false).is_err())
                .count();
            passed += selection.len() as f64 * PASSING.powi(untried as i32);
        }
        if tried == 0 { PASSING.powi(self.conditions.len() as i32) } else { passed.max(0.5) / tried as f64 }
    }

    fn width(&self, field: usize) -> f64 {
        let columns = self.selections().filter_map(|mut selection| selection.columns(&[field]).ok()?.pop());
        let lengths: Vec<_> = columns
            .flat_map(|column| {
                Vec::from_iter(column.as_string_view_opt().into_iter().flat_map(|strings| strings.lengths()))
            })
            .collect();
        if lengths.is_empty() {
            USUAL_WIDTH
        } else {
            lengths.iter().map(|&length| f64::from(length)).sum::<f64>() / lengths.len() as f64
        }
    }

    /// The keys that a larger sample shows often, and the rows whose key has a null, if `rows` are left of the scan.
    pub fn frequent_keys(&self, key: &[usize], rows: f64) -> (FrequentKeys, f64) {
        let hashes_in = |(piece, file): &(Box<dyn Piece>, usize)| {
            let mut selection = Selection::new(&self.fields, &**piece, &self.files[*file]);
            self.conditions
                .iter()
                .try_for_each(|condition| selection.apply(condition, |_| false).map(drop))
                .ok()?;
            route::hashes(&selection.columns(key).ok()?, false).ok()
        };
        let hashes: Vec<_> =
            scan::sample(&self.files, 1 << 20).0.iter().filter_map(hashes_in).flatten().collect();
        let (coverage, nulls) =
            (hashes.len().max(1) as f64 / rows, hashes.iter().filter(|hash| hash.is_none()).count());
        (FrequentKeys::among(hashes.into_iter().flatten(), coverage), nulls as f64 / coverage)
    }

    /// A sample shows how many values a column has only if it repeats them often.
    fn domain(&self, field: usize) -> f64 {
        *self.domains.borrow_mut().entry(field).or_insert_with(|| {
            let (mut rows, mut values) = (0, HashSet::new());
            for column in
                self.selections().filter_map(|mut selection| selection.columns(&[field]).ok()?.pop())
            {
                let Ok(text) = datafusion::arrow::compute::cast(&column, &crate::values::TEXT) else {
                    continue;
                };
                rows += column.len();
                values.extend(
                    text.as_string_view()
                        .iter()
                        .map(|value| xxhash_rust::xxh3::xxh3_64(value.unwrap_or("").as_bytes())),
                );
                if rows >= 1000 {
                    break;
                }
            }
            if rows > 8 * values.len() { values.len() as f64 } else { self.total }
        })
    }
}
