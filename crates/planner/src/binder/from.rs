//! The items of FROM, and the generators that add rows to them.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::text::count;
use mrjoin_expr::{Expr, Generator};
use mrjoin_syntax::Place;
use mrjoin_syntax::ast::{self, Alias, Name};
use mrjoin_values::Type;

use super::Binder;
use super::expression::Context;
use super::scope::{Named, Relation, Scope};
use crate::build::as_columns;
use crate::plan::{Op, Plan, Unnest};

impl Binder<'_> {
    pub(super) fn relation(&mut self, relation: &ast::Relation, outer: Option<&Scope>) -> Result<Relation> {
        let item = match relation {
            ast::Relation::Join(join) => return self.join(join, outer),
            ast::Relation::LateralView(view) => {
                let input = self.relation(&view.input, outer)?;
                return self.lateral_view(input, &view.call, Some(&view.alias), view.is_outer, outer);
            }
            ast::Relation::Generator { call, alias } => self.lateral_view(
                Relation { plan: Plan::one_row(), columns: Vec::new() },
                call,
                alias.as_ref(),
                false,
                outer,
            )?,
            ast::Relation::Table { name, alias } => {
                self.named_table(name, alias.as_ref()).place(name.position)?
            }
            ast::Relation::Path { path, alias, position } => {
                self.path(path, alias.as_ref()).place(*position)?
            }
            ast::Relation::Subquery { query, alias, .. } => {
                self.query(query, outer)?.aliased(alias.as_ref(), None).place(query.position)?
            }
        };
        let owner = item.columns.first().map_or(0, |first| first.column.id.0 as usize);
        self.owners.extend(item.columns.iter().map(|own| (own.column.id, owner)));
        Ok(item)
    }

    pub(super) fn lateral_view(
        &mut self,
        input: Relation,
        call: &ast::Call,
        alias: Option<&Alias>,
        is_outer: bool,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let mut context = Context::new(Scope { columns: &input.columns, outer });
        let mut generator = self.generator(call, &mut context)?;
        generator.is_outer |= is_outer;
        let plan = self.attach_all(input.plan, context.subqueries)?;
        let names = alias.map_or(&[][..], |alias| &alias.columns);
        let (plan, columns) = self.unnest(plan, generator, names).place(call.name.position)?;
        let own = Relation { plan, columns }
            .aliased(alias.map(|alias| Alias { columns: Vec::new(), ..alias.clone() }).as_ref(), None)?;
        Ok(Relation { plan: own.plan, columns: [input.columns, own.columns].concat() })
    }

    pub(super) fn generator(&mut self, call: &ast::Call, context: &mut Context) -> Result<Generator> {
        let args = self.plain_arguments(call, context)?;
        self.at(call.name.position).generator(&call.name.key, args).place(call.name.position)
    }

    /// Gives the columns that the generator adds.
    pub(super) fn unnest(
        &mut self,
        plan: Plan,
        generator: Generator,
        names: &[Name],
    ) -> Result<(Plan, Vec<Named>)> {
        let Generator { array, has_position, spreads_fields, is_outer } = generator;
        let element = self.typing.new_column("col", array.ty().element().expect("a generator has an array"));
        let position = self.typing.new_column("pos", Type::Int);
        let mut values: Vec<(String, Expr)> =
            Vec::from_iter(has_position.then(|| ("pos".into(), position.expr())));
        match spreads_fields {
            true => values.extend(
                element
                    .ty
                    .fields()
                    .iter()
                    .enumerate()
                    .map(|(index, field)| (field.name.clone(), element.expr().field(index))),
            ),
            false => values.push(("col".into(), element.expr())),
        }
        if !names.is_empty() && names.len() != values.len() {
            bail!(
                Usage,
                "the function gives {}, and has {}",
                count(values.len(), "column"),
                count(names.len(), "name")
            );
        }
        let (defaults, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        let (plan, columns) = as_columns(
            plan.then(Op::Unnest(Box::new(Unnest { array, element, position, is_outer }))),
            values,
            self.typing,
        );
        let named = |(index, column)| {
            Named::new(
                names
                    .get(index)
                    .map_or(String::as_str(&defaults[index]), |name: &Name| name.spelling.as_str()),
                column,
            )
        };
        Ok((plan, columns.into_iter().enumerate().map(named).collect()))
    }
}
