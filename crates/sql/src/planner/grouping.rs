//! Hive's and Spark's ways with GROUP BY, HAVING and ORDER BY, in the forms that the library binds.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::*;
use mrjoin_core::error::{Result, bail};

use crate::semantics::{AGGREGATES, STATISTICS};

/// `items` are the SELECT's expressions. The library ignores modifiers, and takes a position within ROLLUP for a constant.
pub fn spell_out_sets(group_by: &mut GroupByExpr, items: &[&Expr]) -> Result<()> {
    let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = group_by;
    let modifiers = std::mem::take(modifiers);
    let keys = match group_by {
        GroupByExpr::Expressions(keys, _) => keys,
        GroupByExpr::All(_) if modifiers.is_empty() => return Ok(()),
        GroupByExpr::All(_) => bail!(Usage, "GROUP BY ALL takes no ROLLUP or CUBE"),
    };
    let singly = || keys.iter().map(|key| vec![key.clone()]).collect();
    match &modifiers[..] {
        [] => {}
        [GroupByWithModifier::Rollup] => *keys = vec![Expr::Rollup(singly())],
        [GroupByWithModifier::Cube] => *keys = vec![Expr::Cube(singly())],
        [GroupByWithModifier::GroupingSets(sets)] => *keys = vec![sets.clone()],
        [.., last] => bail!(Usage, "{last} is not supported here"),
    }
    for key in keys {
        let (Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets)) = key else { continue };
        for part in sets.iter_mut().flatten() {
            let position = part
                .to_string()
                .parse::<usize>()
                .ok()
                .and_then(|position| items.get(position.checked_sub(1)?));
            position.into_iter().for_each(|&item| *part = item.clone());
        }
    }
    Ok(())
}

/// Where an alias has a column's name, as in `sum(x) AS x`, the name means the column inside an aggregate.
pub fn qualify_in_aggregates(part: &mut impl VisitMut, column: impl Fn(&Expr) -> Option<Expr>) {
    let is_aggregate = |function: &Function| {
        AGGREGATES.iter().chain(&STATISTICS).any(|name| function.name.to_string() == *name)
            && function.over.is_none()
    };
    let _ = visit_expressions_mut(part, |expr| {
        if matches!(expr, Expr::Function(function) if is_aggregate(function)) {
            replace(expr, &column);
        }
        ControlFlow::<()>::Continue(())
    });
}

/// Replaces bare names.
pub fn replace(part: &mut impl VisitMut, meaning: impl Fn(&Expr) -> Option<Expr>) {
    let _ = visit_expressions_mut(part, |expr| {
        matches!(expr, Expr::Identifier(_))
            .then(|| meaning(expr))
            .flatten()
            .into_iter()
            .for_each(|meant| *expr = meant);
        ControlFlow::<()>::Continue(())
    });
}

pub fn has_subquery(part: &impl Visit) -> bool {
    let find = |expr: &Expr| {
        if matches!(expr, Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. }) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    visit_expressions(part, find).is_break()
}

/// SORT BY and CLUSTER BY ask for order within each reducer, which a whole order gives too.
pub fn sort_all_rows(select: &mut Select, order: &mut Option<OrderBy>) {
    select.distribute_by.clear();
    let clustered = select.cluster_by.drain(..).map(|expr| OrderByExpr {
        expr,
        options: OrderByOptions::default(),
        with_fill: None,
    });
    let exprs: Vec<_> = clustered.chain(select.sort_by.drain(..)).collect();
    if !exprs.is_empty() {
        order.get_or_insert(OrderBy { kind: OrderByKind::Expressions(exprs), interpolate: None });
    }
}
