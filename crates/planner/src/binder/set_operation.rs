//! UNION, INTERSECT, EXCEPT and VALUES, whose parts must agree on the type of each column.

use mrjoin_core::error::{Result, bail};
use mrjoin_expr::{Column, Comparison, Expr};
use mrjoin_syntax::Position;
use mrjoin_syntax::ast::{self, SetOperator};
use mrjoin_values::Type;

use super::Binder;
use super::expression::Context;
use super::scope::{Named, Relation, Scope};
use crate::build::as_columns;
use crate::plan::{JoinKind, Op, Plan, Window};

impl Binder<'_> {
    /// Each row has the values of one part.
    fn unified(&self, mut rows: Vec<Vec<Expr>>, position: Position) -> Result<Vec<Vec<Expr>>> {
        if let Some(other) = rows.iter().find(|row| row.len() != rows[0].len()) {
            bail!(
                Usage,
                "the parts have a different number of columns: {} and {}",
                rows[0].len(),
                other.len()
            );
        }
        for index in 0..rows[0].len() {
            let values = self.at(position).unify(rows.iter().map(|row| row[index].clone()).collect());
            let values = values.map_err(|error| error.at(format_args!("column {}", index + 1)))?;
            rows.iter_mut().zip(values).for_each(|(row, value)| row[index] = value);
        }
        Ok(rows)
    }

    fn columns_for(&self, names: &[String], rows: &[Vec<Expr>]) -> Vec<Column> {
        let column = |(index, name): (usize, &String)| {
            self.typing.column_for(
                &name.to_lowercase(),
                &Vec::from_iter(rows.iter().map(|row| &row[index])),
                rows[0][index].ty().clone(),
            )
        };
        names.iter().enumerate().map(column).collect()
    }

    fn union(&self, plans: Vec<Plan>, rows: Vec<Vec<Expr>>, columns: Vec<Column>) -> Plan {
        let (inputs, sources) =
            plans.into_iter().zip(rows).map(|(plan, row)| as_columns(plan, row, self.typing)).unzip();
        Plan::new(Op::Union { columns, sources }, inputs)
    }

    pub(super) fn values(&mut self, rows: &[Vec<ast::Expr>], outer: Option<&Scope>) -> Result<Relation> {
        let (mut plans, mut values) = (Vec::new(), Vec::new());
        for row in rows {
            let mut context = Context::new(Scope { columns: &[], outer });
            values.push(row.iter().map(|value| self.expr(value, &mut context)).collect::<Result<Vec<_>>>()?);
            plans.push(self.attach_all(Plan::one_row(), context.subqueries)?);
        }
        let values = self.unified(values, rows[0][0].position)?;
        let names: Vec<_> = (1..=values[0].len()).map(|number| format!("col{number}")).collect();
        let columns = self.columns_for(&names, &values);
        let constants =
            values.iter().map(|row| row.iter().map(|value| value.as_literal().cloned()).collect()).collect();
        let plan = match constants {
            Some(rows) => Plan::new(Op::Values { columns: columns.clone(), rows }, Vec::new()),
            None => self.union(plans, values, columns.clone()),
        };
        Ok(Relation {
            plan,
            columns: names.iter().zip(columns).map(|(name, column)| Named::new(name, column)).collect(),
        })
    }

    pub(super) fn set_operation(
        &mut self,
        operator: SetOperator,
        keeps_duplicates: bool,
        operands: &[ast::Query],
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let parts = operands.iter().map(|operand| self.query(operand, outer)).collect::<Result<Vec<_>>>()?;
        let rows = parts.iter().map(|part| part.columns.iter().map(|own| own.column.expr()).collect());
        let rows = self.unified(rows.collect(), operands[0].position)?;
        let names = parts[0].columns.clone();
        let plans = parts.into_iter().map(|part| part.plan).collect();
        let (plan, columns) = if operator == SetOperator::Union {
            let columns = self.columns_for(&Vec::from_iter(names.iter().map(|own| own.name.clone())), &rows);
            let all = self.union(plans, rows, columns.clone());
            (if keeps_duplicates { all } else { all.distinct(columns.clone()) }, columns)
        } else {
            self.compare_rows(
                if operator == SetOperator::Intersect { JoinKind::SEMI } else { JoinKind::ANTI },
                keeps_duplicates,
                plans,
                rows,
            )
        };
        Ok(Relation {
            plan,
            columns: names
                .into_iter()
                .zip(columns)
                .map(|(named, column)| Named { column, starred_from: None, ..named })
                .collect(),
        })
    }

    /// With ALL, the copies of a row are numbered, and the nth on one side meets the nth on the other.
    fn compare_rows(
        &self,
        kind: JoinKind,
        keeps_duplicates: bool,
        plans: Vec<Plan>,
        rows: Vec<Vec<Expr>>,
    ) -> (Plan, Vec<Column>) {
        let with_keys = |plan: Plan, columns: &[Column]| {
            if !keeps_duplicates {
                return (plan, columns.to_vec());
            }
            let number = self.typing.new_column("row_number()", Type::Int);
            (
                plan.then(Op::Window(Box::new(Window::numbering(
                    columns.to_vec(),
                    Vec::new(),
                    number.clone(),
                )))),
                [columns, &[number]].concat(),
            )
        };
        let mut parts = plans.into_iter().zip(rows).map(|(plan, row)| as_columns(plan, row, self.typing));
        let (mut plan, columns) = parts.next().expect("there is a first part");
        if !keeps_duplicates {
            plan = plan.distinct(columns.clone());
        }
        for (other, theirs) in parts {
            let ((left, ours), (right, theirs)) = (with_keys(plan, &columns), with_keys(other, &theirs));
            let conditions = ours
                .iter()
                .zip(&theirs)
                .map(|(our, their)| our.expr().compared(Comparison::NotDistinct, their.expr()));
            plan = left.join(kind.clone(), right, conditions.collect());
        }
        (plan, columns)
    }
}
