//! Rules that make a plan faster, and the physical choices that it needs before it can run.
//!
//! [`rewrite`] needs no data. The [`Optimiser`] then takes one step at a time, since the values of earlier steps
//! choose a later one's partitions.

mod conditions;
mod inline;
mod json_paths;
mod order;
mod prune;
mod pushdown;
mod scan_fields;
mod struct_fields;

mod estimate;

mod early_groups;
mod early_values;
mod files;
mod join_keys;
mod join_order;
mod lines;
mod runtime_filters;

mod check;

use std::rc::Rc;

use mrjoin_core::error::Result;
use mrjoin_core::side::Side;
use mrjoin_expr::{Expr, Op as ExprOp, Typing};
use mrjoin_values::Scalar;
use mrjoin_warehouse::Table;

use self::estimate::Estimator;
pub use self::inline::is_repeatable;
pub use self::lines::{JoinLine, KeyOrigin, Lines, TableLine};
pub use self::prune::prune;
pub use self::scan_fields::use_spans;
use crate::plan::Plan;
use crate::program::{Program, Step, StepKind};

/// What the user has asked of every join. It then stays as it was written.
#[derive(Clone, Copy, Default)]
pub struct Checks {
    pub unique: Option<Side>,
    pub counts_matches: bool,
}

impl Checks {
    fn are_asked(self) -> bool {
        self.unique.is_some() || self.counts_matches
    }
}

/// Applies the rules that need no data. Without `optimises` it only drops what is never used.
pub fn rewrite(program: &mut Program, optimises: bool) -> Result<()> {
    inline::mark_unused(&mut program.steps);
    if optimises {
        inline::inline_steps(&mut program.steps, &program.typing);
        for index in (0..program.steps.len()).rev() {
            let (own, later) = program.steps[index..].split_first_mut().expect("it is in the range");
            let wanted = pushdown::wanted_of_step(index, own, later, &program.typing.dialect);
            let plan = pushdown::push(own.take_plan(), wanted, &program.typing.dialect);
            own.plan = order::drop_needless_sorts(plan, own.kind != StepKind::Value);
            scan_fields::parse_in_scans(&mut own.plan, &program.tables, &program.typing);
        }
    }
    prune::prune_steps(&mut program.steps);
    for step in program.steps.iter_mut().filter(|_| optimises) {
        let needed = step.columns.iter().map(|column| column.id).collect();
        let is_columnar = |table: usize| program.tables[table].layout.as_text().is_none();
        let plan = struct_fields::read_used_fields(step.take_plan(), &needed, &is_columnar, &program.typing);
        step.plan = json_paths::share_parsing(plan, &program.typing)?;
    }
    program.steps.iter().try_for_each(|step| check::refuse_unreadable_columns(&step.plan, &program.tables))
}

pub struct Optimiser<'a> {
    tables: &'a [Rc<Table>],
    typing: &'a Typing,
    checks: Checks,
    optimises: bool,
    estimator: Estimator,
    /// That of each step that has given one.
    values: Vec<(usize, Scalar)>,
    filters: usize,
    operators: usize,
    pub lines: Lines,
}

impl<'a> Optimiser<'a> {
    pub fn new(
        tables: &'a [Rc<Table>],
        typing: &'a Typing,
        checks: Checks,
        optimises: bool,
    ) -> Optimiser<'a> {
        let (estimator, values, lines) = Default::default();
        Optimiser { tables, typing, checks, optimises, estimator, values, filters: 0, operators: 0, lines }
    }

    pub fn set_value(&mut self, step: usize, value: Scalar) {
        self.values.push((step, value));
    }

    /// Replaces the estimate for a step that has run.
    pub fn set_rows(&mut self, step: usize, rows: u64) {
        self.estimator.kept_rows.insert(step, rows as f64);
    }

    /// Lists the files of a step's tables, and does no more.
    pub fn list_files(&self, plan: &mut Plan) -> Result<()> {
        files::list(plan, self.tables, &self.typing.dialect)
    }

    /// Makes a step ready to run. `is_for_a_cluster` asks for estimates even where no join needs them.
    pub fn plan(&mut self, number: usize, step: &mut Step, is_for_a_cluster: bool) -> Result<()> {
        let mut plan = step.take_plan();
        self.fill_in_values(&mut plan);
        self.list_files(&mut plan)?;
        self.estimator.survey(&mut plan, &self.typing.dialect, is_for_a_cluster);
        let may_move_rows = self.optimises && !self.checks.are_asked();
        plan = join_order::order_joins(plan, &mut self.estimator, may_move_rows);
        if may_move_rows {
            early_values::compute_early(&mut plan);
            early_groups::group_early(&mut plan, &self.estimator, self.typing);
        }
        plan.visit_mut(&mut |node| join_keys::choose(node, self.checks.unique, self.optimises));
        if may_move_rows {
            runtime_filters::add(&mut plan, &mut self.filters);
        }
        plan = prune(plan, &step.columns.iter().map(|column| column.id).collect());
        self.lines.add(&mut plan, self.tables);
        plan.visit_mut(&mut |node| {
            self.operators += 1;
            node.number = self.operators;
        });
        self.estimator.kept_rows.insert(number, plan.rows);
        step.plan = plan;
        check::check_types(&step.plan)
    }

    fn fill_in_values(&self, plan: &mut Plan) {
        let mut value_of = |part: &Expr| {
            let (_, value) =
                self.values.iter().find(|(step, _)| part.op() == Some(&ExprOp::Parameter(*step)))?;
            Some(Expr::Literal(value.clone(), part.ty().clone()))
        };
        plan.visit_mut(&mut |node| {
            for expr in node.op.exprs_mut().into_iter().filter(|expr| conditions::has_parameters(expr)) {
                expr.replace(&mut value_of);
                *expr = expr.clone().simplified(&self.typing.dialect);
            }
        });
    }
}
