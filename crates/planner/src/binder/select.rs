//! SELECT, from its FROM to its ORDER BY.

use mrjoin_core::error::{Result, bail, error};
use mrjoin_expr::{ColumnIds, Expr, FunctionKind, Pattern};
use mrjoin_syntax::Place;
use mrjoin_syntax::ast::{self, ExprKind, Name};

use super::Binder;
use super::call::{is_aggregate, kind_of};
use super::expression::{AliasRank, Context, contains, dotted};
use super::scope::{Named, Reach, Relation, Scope};
use super::window::Windows;
use crate::build::column_for;
use crate::plan::{Op, Plan};

/// One of a SELECT's list, once each `*` is spelt out.
pub enum Item<'q> {
    Column(Named),
    Expr(&'q ast::Expr, String),
    Generator(&'q ast::Call, &'q [Name]),
}

impl Item<'_> {
    pub fn expr(&self) -> Option<&ast::Expr> {
        if let Item::Expr(expr, _) = self { Some(expr) } else { None }
    }

    pub fn name(&self) -> &str {
        match self {
            Item::Column(own) => &own.spelling,
            Item::Expr(_, name) => name,
            Item::Generator(..) => "",
        }
    }
}

/// A column of the result. Its value is just that column if the plan has it already.
struct Output {
    named: Named,
    value: Expr,
}

/// A column or a field keeps its name, even under a cast.
fn own_name(expr: &ast::Expr) -> Option<&Name> {
    match &expr.kind {
        ExprKind::Name(name) | ExprKind::Field(_, name) => Some(name),
        ExprKind::Cast { operand, .. } => own_name(operand),
        _ => None,
    }
}

impl Binder<'_> {
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        query: &ast::Query,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let from = match &select.from {
            Some(from) => self.relation(from, outer)?,
            None => Relation { plan: Plan::one_row(), columns: Vec::new() },
        };
        let mut context = Context::new(Scope { columns: &from.columns, outer });
        let filters = self.filters(select.filter.as_ref(), &mut context)?;
        let mut plan = self.filtered(from.plan, filters)?;

        let items = self.items(&select.items, context.scope)?;
        let listed = select
            .items
            .iter()
            .map(|item| &item.expr)
            .chain(query.order_by.iter().map(|key| &key.expr))
            .chain(&select.qualify);
        if select.group_by.is_some()
            || select.having.is_some()
            || listed.into_iter().any(|expr| contains(expr, &is_aggregate))
        {
            let groups;
            (plan, groups) = self.group_by(plan, select.group_by.as_ref(), &items, &mut context)?;
            context.groups = Some(groups);
        }
        let lost = context.groups.as_ref().map_or(ColumnIds::new(), |groups| groups.lost_columns(&plan));

        // Everything is bound before the plan is built, since any part may add an aggregate or a window.
        context.windows = Some(Windows::new(&select.windows));
        let (outputs, generator) = self.outputs(&items, &lost, &mut context)?;
        let of_outputs = std::mem::take(&mut context.subqueries);
        let windows = context.windows.take();
        context.alias_rank = AliasRank::AfterKeys;
        let having = self.filters(select.having.as_ref(), &mut context)?;
        (context.windows, context.alias_rank) = (windows, AliasRank::Last);
        let qualify =
            select.qualify.as_ref().map(|qualify| self.condition(qualify, &mut context)).transpose()?;

        context.alias_rank = AliasRank::First;
        context.aliases =
            outputs.iter().map(|own| (own.named.name.clone(), own.named.column.expr())).collect();
        let mut order = self.order(
            query,
            &Vec::from_iter(outputs.iter().map(|own| own.named.column.expr())),
            &mut context,
        )?;
        let Context { groups, windows, subqueries: of_order, .. } = context;
        let windows = windows.unwrap_or_default();
        if having.iter().any(|(_, condition)| windows.is_used_by(condition)) {
            bail!(Usage, "a window function is not allowed in HAVING");
        }
        let conditions = having.iter().map(|(_, condition)| condition).chain(&qualify);
        let of_having = having.iter().flat_map(|(subqueries, _)| subqueries);
        conditions
            .chain(windows.exprs())
            .chain(order.iter().map(|(value, _)| value))
            .try_for_each(|expr| refuse_lost(&expr.columns(), &lost, &from.columns))?;
        of_outputs
            .iter()
            .chain(&of_order)
            .chain(of_having)
            .try_for_each(|subquery| refuse_lost(&subquery.outer_columns(), &lost, &from.columns))?;

        if let Some(groups) = groups {
            plan = self.grouped(plan, groups)?;
        }
        // A HAVING may use an item of the SELECT that has a subquery.
        plan = self.attach_all(plan, of_outputs).and_then(|plan| self.filtered(plan, having))?;
        plan = windows.added_to(self.attach_all(plan, of_order)?).filter(qualify);
        plan = generator.into_iter().fold(plan, Plan::then);
        let is_new = |own: &&Output| own.value.as_column() != Some(&own.named.column);
        plan = plan.map(
            outputs.iter().filter(is_new).map(|own| (own.named.column.clone(), own.value.clone())).collect(),
        );
        if select.is_distinct {
            plan = plan.distinct(outputs.iter().map(|own| own.named.column.clone()).collect());
            order
                .iter_mut()
                .try_for_each(|(value, key)| of_distinct(value, &outputs, &plan).place(key.expr.position))?;
        }
        Ok(Relation {
            plan: self.sorted(plan, order),
            columns: outputs.into_iter().map(|own| own.named).collect(),
        })
    }

    fn items<'q>(&mut self, written: &'q [ast::SelectItem], scope: Scope) -> Result<Vec<Item<'q>>> {
        let mut items = Vec::new();
        for ast::SelectItem { expr, aliases } in written {
            match (&expr.kind, self.columns_like(expr, scope).place(expr.position)?) {
                (ExprKind::Star { qualifier, except }, _) => items.extend(
                    self.star(qualifier, except, scope).place(expr.position)?.into_iter().map(Item::Column),
                ),
                (_, Some(columns)) if aliases.is_empty() => {
                    items.extend(columns.into_iter().map(Item::Column))
                }
                (ExprKind::Call(call), _) if kind_of(call) == Some(FunctionKind::Generator) => {
                    items.push(Item::Generator(call, aliases))
                }
                _ if aliases.len() > 1 => {
                    return Err(error!(Usage, "only a function such as explode can have several names"))
                        .place(expr.position);
                }
                _ => items.push(Item::Expr(
                    expr,
                    aliases
                        .first()
                        .map(|alias| alias.spelling.clone())
                        .unwrap_or_else(|| self.name_for(expr, items.len(), scope)),
                )),
            }
        }
        Ok(items)
    }

    /// A column is spelt as its table spells it.
    fn name_for(&self, expr: &ast::Expr, index: usize, scope: Scope) -> String {
        let column = dotted(expr).and_then(|parts| {
            scope
                .find(&parts[..parts.len() - 1], parts[parts.len() - 1])
                .ok()?
                .filter(|own| own.name == parts[parts.len() - 1].key)
        });
        column
            .map(|own| own.spelling.clone())
            .or(own_name(expr).map(|name| name.spelling.clone()))
            .unwrap_or(format!("_c{index}"))
    }

    pub(super) fn star(&mut self, qualifier: &[Name], except: &[Name], scope: Scope) -> Result<Vec<Named>> {
        let qualifier = Vec::from_iter(qualifier);
        let mut columns: Vec<_> = scope
            .columns
            .iter()
            .filter(|own| own.reach != Reach::ByName && own.is_in(&qualifier))
            .cloned()
            .collect();
        if columns.is_empty() {
            let name = Vec::from_iter(qualifier.iter().map(|name| name.key.as_str())).join(".");
            bail!(
                Usage,
                "{}",
                if name.is_empty() {
                    "* needs a FROM".into()
                } else {
                    format!("there is no table {name} in FROM")
                }
            );
        }
        for name in except {
            let left_out = Scope { columns: &columns, outer: None }
                .find(&[], name)?
                .ok_or_else(|| scope.missing(&[name]))?
                .clone();
            self.note_use(&left_out, &name.key);
            columns.retain(|own| own.column.id != left_out.column.id || own.name != left_out.name);
        }
        let starred = |own: Named| Named {
            starred_from: own.qualifier.as_ref().map(|own| own.table.clone()),
            qualifier: None,
            reach: Reach::Usual,
            ..own
        };
        Ok(columns.into_iter().map(starred).collect())
    }

    /// The columns that a name in backticks stands for, where such a name is a pattern.
    fn columns_like(&mut self, expr: &ast::Expr, scope: Scope) -> Result<Option<Vec<Named>>> {
        let is_a_pattern =
            |name: &Name| name.is_quoted && !name.key.chars().all(|c| c.is_alphanumeric() || c == '_');
        let Some(parts) = dotted(expr)
            .filter(|parts| self.dialect.has_column_patterns && is_a_pattern(parts[parts.len() - 1]))
        else {
            return Ok(None);
        };
        let (name, qualifier) = parts.split_last().expect("there is a name");
        let pattern = Pattern::new(format!(r"(?i)\A(?:{})\z", name.spelling).as_bytes())?;
        let mut columns = self.star(&Vec::from_iter(qualifier.iter().copied().cloned()), &[], scope)?;
        columns.retain(|own| pattern.is_match(own.name.as_bytes()).unwrap_or(false));
        if columns.is_empty() {
            bail!(Usage, "the pattern {name} fits no column");
        }
        Ok(Some(columns))
    }

    pub(super) fn item_value(&mut self, item: &Item, context: &mut Context) -> Result<Expr> {
        match item {
            Item::Column(own) => Ok(context
                .groups
                .as_ref()
                .and_then(|groups| groups.key_for(&own.column.expr()))
                .unwrap_or(own.column.expr())),
            Item::Expr(expr, _) => self
                .expr(expr, context)
                .and_then(|value| self.at(expr.position).check_size(&value).map(|()| value))
                .place(expr.position),
            Item::Generator(call, _) => {
                Err(error!(Usage, "{} gives rows, which cannot be grouped by", call.name))
                    .place(call.name.position)
            }
        }
    }

    /// With them come the operators of the one generator, if there is one.
    fn outputs(
        &mut self,
        items: &[Item],
        lost: &ColumnIds,
        context: &mut Context,
    ) -> Result<(Vec<Output>, Vec<Op>)> {
        let (mut outputs, mut ops) = (Vec::new(), Vec::new());
        for item in items {
            if let Item::Generator(call, names) = item {
                let generator = self.generator(call, context)?;
                refuse_lost(&generator.array.columns(), lost, context.scope.columns)
                    .place(call.name.position)?;
                let (mut plan, columns) =
                    self.unnest(Plan::one_row(), generator, names).place(call.name.position)?;
                if !ops.is_empty() {
                    return Err(error!(
                        Usage,
                        "a SELECT can have just one function such as {}; use LATERAL VIEW", call.name
                    ))
                    .place(call.name.position);
                }
                while let Some(input) = plan.inputs.pop() {
                    ops.insert(0, std::mem::replace(&mut plan, input).op);
                }
                outputs.extend(columns.into_iter().map(|named| Output { value: named.column.expr(), named }));
                continue;
            }
            let value = self.item_value(item, context)?;
            refuse_lost(&value.columns(), lost, context.scope.columns)
                .place(item.expr().map_or(Default::default(), |expr| expr.position))?;
            let column = match value.as_column().filter(|column| !context.scope.is_of_outer(column.id)) {
                Some(column) => column.clone(),
                None if item.name().starts_with("_c") => column_for(&value, self.typing),
                None => self.typing.column_for(&item.name().to_lowercase(), &[&value], value.ty().clone()),
            };
            let named = if let Item::Column(own) = item {
                Named { column, ..own.clone() }
            } else {
                Named::new(item.name(), column)
            };
            context.aliases.push((named.name.clone(), value.clone()));
            outputs.push(Output { named, value });
        }
        Ok((outputs, ops))
    }
}

fn refuse_lost(used: &ColumnIds, lost: &ColumnIds, columns: &[Named]) -> Result<()> {
    match used.intersection(lost).next().map(|&id| columns.iter().find(|own| own.column.id == id)) {
        Some(own) => bail!(
            Usage,
            "{} is neither in GROUP BY nor inside an aggregate",
            own.map_or("a column", |own| &own.name)
        ),
        None => Ok(()),
    }
}

/// After DISTINCT there are only the SELECT's items to sort by.
fn of_distinct(value: &mut Expr, outputs: &[Output], plan: &Plan) -> Result<()> {
    value.replace(&mut |part| {
        outputs.iter().find(|own| own.value.is_same_as(part)).map(|own| own.named.column.expr())
    });
    if !value.uses_only(&plan.ids()) {
        bail!(Usage, "after DISTINCT, ORDER BY can use only what the SELECT gives");
    }
    Ok(())
}
