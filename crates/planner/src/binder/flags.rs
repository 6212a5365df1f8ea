//! A join by flags as a plan, for the tables and outputs that only a plan can handle. The core says what the flags mean.

use std::collections::HashMap;
use std::rc::Rc;

use mrjoin_core::error::Result;
use mrjoin_core::plan::{Counting, Plan as CorePlan, Scan, Schema};
use mrjoin_core::rows::{Delimiter, Format, LineBreaks, Writing};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{JoinType, Spec};
use mrjoin_core::text::Text;
use mrjoin_expr::{Comparison, Expr, Typing};
use mrjoin_syntax::Position;
use mrjoin_values::Type;
use mrjoin_warehouse::{Table, TableColumn};

use super::{Binder, Bound, OutputColumn, Request};
use crate::build::as_columns;
use crate::plan::JoinKind;
use crate::program::{Program, StepKind};

/// With it comes whether all its columns have names.
pub fn bind_flags(spec: &Spec, tables: Sides<Rc<Table>>, request: &Request) -> Result<(Bound, bool)> {
    let scans = Sides::try_new(|side| Scan::bind(spec, side, &schema_of(&tables[side])).map(Some))?;
    let writing = Writing { format: Format::new(Delimiter::COMMA, None), line_breaks: LineBreaks::Quoted };
    let meaning = CorePlan::new(spec, scans, spec.held(), Counting::BothSides, writing)?;
    let projection = |side: Side| &meaning.scans[side].as_ref().expect("it has a schema").projection;

    let (typing, mut uses) = (Typing::new(request.dialect.clone()), HashMap::new());
    let mut binder = Binder::new(request, &typing, &mut uses, true);
    let sides = Sides::try_new(|side| binder.scan(tables[side].clone(), None))?;
    let value = |side: Side, column: usize| sides[side].columns[column].column.expr();
    let mut conditions = Vec::new();
    for (&left, &right) in projection(Side::Left).key.iter().zip(&projection(Side::Right).key) {
        conditions.extend(binder.key_conditions(value(Side::Left, left), value(Side::Right, right), spec)?);
    }
    let mut values = Vec::new();
    for cell in &meaning.layout.cells {
        let columns = Sides::new(|side| {
            cell.pieces[side].map_or(Vec::new(), |piece| projection(side).pieces[piece].columns().collect())
        });
        let side = if columns.left.is_empty() || (spec.how == JoinType::Right && !columns.right.is_empty()) {
            Side::Right
        } else {
            Side::Left
        };
        for (index, &column) in columns[side].iter().enumerate() {
            values.push(
                match columns.right.get(index).filter(|_| spec.how == JoinType::Full && side == Side::Left) {
                    Some(&right) => typing
                        .at(Position::default())
                        .coalesce(binder.alike(value(side, column), value(Side::Right, right))?.into())?,
                    None => value(side, column),
                },
            );
        }
    }
    let Sides { left, right } = sides;
    let (plan, columns) =
        as_columns(left.plan.join(JoinKind::Plain(spec.how), right.plan, conditions), values, &typing);
    let names = meaning.layout.names.as_ref();
    let name = |index: usize| {
        names.map_or(format!("_c{index}"), |names| String::from_utf8_lossy(&names[index]).into())
    };
    let outputs = columns
        .iter()
        .enumerate()
        .map(|(index, column)| OutputColumn { name: name(index), qualifier: None, ty: column.ty.clone() })
        .collect();
    binder.steps().add(StepKind::Result, plan, columns);
    let Binder { steps, tables, .. } = binder;
    Ok((
        Bound { program: Program { steps, tables, typing }, columns: outputs, unqualified: Vec::new() },
        names.is_some(),
    ))
}

impl Binder<'_> {
    /// Beside text, a value is its text, as the flags compare keys by their bytes.
    fn alike(&self, left: Expr, right: Expr) -> Result<[Expr; 2]> {
        let typer = self.at(Position::default());
        if !left.ty().is_text() && !right.ty().is_text() {
            return Ok([left, right]);
        }
        Ok([typer.cast(left, &Type::String)?, typer.cast(right, &Type::String)?])
    }

    /// To the flags, an empty key and each `--null` match nothing.
    fn key_conditions(&self, left: Expr, right: Expr, spec: &Spec) -> Result<Vec<Expr>> {
        let (nowhere, [left, right]) = (Position::default(), self.alike(left, right)?);
        let typer = self.at(nowhere);
        let text = self.loosely(typer.cast(left.clone(), &Type::String)?, nowhere)?;
        let nulls = spec.nulls.iter().map(|null| &null[..]).chain(left.ty().is_text().then_some(&b""[..]));
        let nulls = nulls.map(|null| self.loosely(Expr::text(null), nowhere)).collect::<Result<Vec<_>>>()?;
        let nulls: Vec<_> =
            nulls.iter().filter_map(Expr::as_literal).filter(|null| !null.is_null()).cloned().collect();
        let (left, right) = self.as_keys(left, right, nowhere)?;
        // As a key that is NULL, such a row is counted as one.
        let left = if nulls.is_empty() { left } else { left.only_if(text.among(nulls).negated()) };
        Ok(vec![typer.compare(left, Comparison::Equal, right)?])
    }
}

fn schema_of(table: &Table) -> Schema {
    let names =
        |columns: &[TableColumn]| columns.iter().map(|column| Text(column.spelling.clone().into())).collect();
    let of_files = table.layout.as_text().map_or_else(
        || Schema {
            format: Format::new(Delimiter::COMMA, None),
            width: table.stored,
            header: true,
            names: Some(names(&table.columns[..table.stored])),
            partitions: Vec::new(),
            outer_partitions: 0,
        },
        |layout| layout.schema.clone(),
    );
    Schema {
        partitions: names(table.partition_columns()),
        outer_partitions: table.columns.iter().filter(|column| column.is_hidden).count(),
        ..of_files
    }
}
