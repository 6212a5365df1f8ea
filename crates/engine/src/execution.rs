//! What the operators of one statement share, and the choice among them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arrow::array::ArrayRef;
use mrjoin_core::error::Result;
use mrjoin_core::parallel::lock;
use mrjoin_expr::{Column, ColumnId, Environment, Evaluator, Expr};
use mrjoin_planner::plan::{Op, Plan};
use mrjoin_values::{Batch, Dialect, keys};

use crate::account::{Figures, OperatorFigures};
use crate::key_filter::KeyFilter;
use crate::memory::Pool;
use crate::spool::Spool;
use crate::workers::{Emit, Workers};
use crate::{aggregate, join, rows, scan, sort, window};

/// The rows of an earlier step, or of an earlier stage.
pub trait KeptRows: Send + Sync {
    fn read(&self, workers: Workers, emit: &Emit) -> Result<()>;
}

impl KeptRows for Spool {
    fn read(&self, workers: Workers, emit: &Emit) -> Result<()> {
        workers.for_each(self.chunks(0)?, |worker, chunk| emit(worker, chunk.read()?))
    }
}

pub struct Execution {
    pub workers: Workers,
    pub memory: u64,
    /// About how many stored bytes have been read.
    pub progress: Arc<AtomicU64>,
    pub(crate) pool: Arc<Pool>,
    pub(crate) figures: Mutex<Figures>,
    pub(crate) filters: Mutex<HashMap<usize, Arc<KeyFilter>>>,
    environment: Arc<Environment>,
    kept: HashMap<usize, (Vec<ColumnId>, Box<dyn KeptRows>)>,
}

/// Where some columns are among others.
pub fn positions<'a>(wanted: impl IntoIterator<Item = &'a Column>, all: &[Column]) -> Vec<usize> {
    let places: foldhash::HashMap<_, _> =
        all.iter().enumerate().map(|(position, column)| (column.id, position)).collect();
    wanted.into_iter().map(|column| places[&column.id]).collect()
}

/// For an operator that adds its own columns after those of its input: where those that it gives are.
pub fn output_positions(plan: &Plan) -> Vec<usize> {
    let all = plan.inputs.iter().flat_map(|input| &input.output).chain(plan.op.defined());
    positions(&plan.output, &Vec::from_iter(all.cloned()))
}

pub fn canonical_keys(batch: &Batch, positions: &[usize]) -> Vec<ArrayRef> {
    positions.iter().map(|&position| keys::canonical(&batch.columns[position])).collect()
}

impl Execution {
    pub fn new(threads: usize, memory: u64, dialect: &Dialect) -> Execution {
        let (progress, figures, filters, kept) = Default::default();
        let environment = Arc::new(Environment::new(dialect.clone()));
        Execution {
            workers: Workers(threads),
            memory,
            progress,
            pool: Pool::new(memory),
            figures,
            filters,
            environment,
            kept,
        }
    }

    pub fn figures(&self) -> Figures {
        let mut figures = lock(&self.figures).clone();
        lock(&self.environment.nulled).iter().for_each(|nulled| nulled.clone().add_to(&mut figures.nulled));
        figures
    }

    /// Those of work that was done elsewhere.
    pub fn add_figures(&self, more: Figures) {
        lock(&self.figures).add(more);
    }

    pub fn spool(&self, partitions: usize) -> Spool {
        Spool::new(partitions, self.pool.reserve(4))
    }

    pub fn keep(&mut self, step: usize, columns: &[Column], rows: Box<dyn KeptRows>) {
        self.kept.insert(step, (columns.iter().map(|column| column.id).collect(), rows));
    }

    pub fn set_filter(&self, number: usize, filter: KeyFilter) {
        lock(&self.filters).insert(number, Arc::new(filter));
    }

    pub fn evaluator<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        columns: &[Column],
    ) -> Result<Evaluator> {
        Evaluator::new(exprs, columns, &self.environment)
    }

    /// Like `run`, for batches that have these of the plan's columns.
    pub fn run_for(&self, plan: &Plan, columns: &[Column], emit: &Emit) -> Result<()> {
        let positions = positions(columns, &plan.output);
        self.run(plan, &|worker, batch| emit(worker, batch.select(&positions)))
    }

    /// No batch is empty. If the rows have an order, they all come from one worker.
    pub fn run(&self, plan: &Plan, emit: &Emit) -> Result<()> {
        let (began, given) = (Instant::now(), AtomicU64::new(0));
        let result = self.run_operator(plan, &|worker, batch| {
            debug_assert!(
                batch
                    .columns
                    .iter()
                    .map(|own| own.data_type().clone())
                    .eq(plan.output.iter().map(|own| own.ty.held_as()))
            );
            given.fetch_add(batch.rows as u64, Relaxed);
            if batch.rows > 0 { emit(worker, batch) } else { Ok(()) }
        });
        let figures = OperatorFigures { rows: given.into_inner(), seconds: began.elapsed().as_secs_f64() };
        lock(&self.figures).operators.entry(plan.number).or_insert(figures);
        result
    }

    fn run_operator(&self, plan: &Plan, emit: &Emit) -> Result<()> {
        match &plan.op {
            Op::Scan(own) => scan::run(self, plan, own, emit),
            Op::Values { columns, rows } => rows::values(plan, columns, rows, emit),
            Op::Kept { step, columns } => {
                let (ids, rows) = &self.kept[step];
                let place =
                    |own: usize| ids.iter().position(|id| *id == columns[own].1).expect("the step keeps it");
                let places: Vec<_> = output_positions(plan).into_iter().map(place).collect();
                rows.read(self.workers, &|worker, batch| emit(worker, batch.select(&places)))
            }
            Op::Filter(conditions) => rows::filter(self, plan, conditions, emit),
            Op::Map(columns) => {
                rows::extend(self, plan, &[columns.iter().map(|(_, expr)| expr.clone()).collect()], emit)
            }
            Op::Expand { values, .. } => rows::extend(self, plan, values, emit),
            Op::Unnest(own) => rows::unnest(self, plan, own, emit),
            Op::Join(own) => join::run(self, plan, own, emit),
            Op::Aggregate(own) => aggregate::run(self, plan, own, emit),
            Op::Window(own) => window::run(self, plan, own, emit),
            Op::Sort { keys, limit } => sort::run(self, plan, keys, *limit, emit),
            &Op::Limit { offset, count } => rows::limit(self, plan, offset, count, emit),
            Op::Union { columns, sources } => {
                let places = positions(&plan.output, columns);
                let given =
                    |sources: &[Column]| Vec::from_iter(places.iter().map(|&place| sources[place].clone()));
                plan.inputs
                    .iter()
                    .zip(sources)
                    .try_for_each(|(input, sources)| self.run_for(input, &given(sources), emit))
            }
        }
    }
}
