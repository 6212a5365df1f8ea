//! A query that says no more than flags can, as the core's own plan. Its rows then never become Arrow's.
//!
//! That is one join of two whole tables of undeclared text, on text, whose columns go to an output of their own format.

use datafusion::common::NullEquality;
use datafusion::logical_expr::{JoinType, LogicalPlan};
use mrjoin_core::error::Result;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{Column, Selected, Spec};

use super::estimate::Estimator;
use super::lowering::{build_side, key_source, keys_of, kind_of};
use crate::exec::direct::Direct;
use crate::values::TEXT;

pub fn plan(plan: &LogicalPlan, estimator: &Estimator, flags: &Spec) -> Result<Option<Direct>> {
    let LogicalPlan::Join(join) = below_names(plan) else { return Ok(None) };
    let inputs = Sides { left: &join.left, right: &join.right };
    let is_plain = !join.on.is_empty()
        && join.filter.is_none()
        && join.null_equality == NullEquality::NullEqualsNothing
        && join.join_type != JoinType::LeftMark
        && Side::BOTH.iter().all(|&side| matches!(below_names(inputs[side]), LogicalPlan::TableScan(scan) if scan.filters.is_empty()));
    if !is_plain || flags.fill.is_some() || !flags.nulls.is_empty() {
        return Ok(None);
    }
    let (estimates, whole) = (Sides::try_new(|side| estimator.of(inputs[side]))?, estimator.of(plan)?);
    let keys = keys_of(join);
    let source = |side: Side| {
        let (survey, _) = estimates[side].trace(keys[side][0], inputs[side].schema())?;
        let source = key_source(&estimates[side], &keys[side], inputs[side].schema())?;
        let is_text = source.key.iter().all(|&field| *survey.fields.data_type(field) == TEXT);
        // To the core an empty key is null in any format.
        source
            .text()
            .filter(|table| is_text && table.schema.format.null().is_empty())
            .map(|table| (survey, table))
    };
    let Ok(sources) = Sides::try_new(|side| source(side).ok_or(())) else { return Ok(None) };
    let (mut select, mut writing) = (Vec::new(), None);
    for column in &whole.columns {
        let Some((survey, span)) =
            column.as_ref().and_then(|(survey, field)| Some((survey, survey.fields.source.span(*field)?)))
        else {
            return Ok(None);
        };
        let side = if std::rc::Rc::ptr_eq(survey, &sources.left.0) { Side::Left } else { Side::Right };
        select.push(Selected::Qualified(
            side,
            span.columns.clone().map(|column| Column::Number(column + 1)).collect(),
        ));
        writing = span.output.null.is_empty().then_some(span.output.writing);
    }
    let formats = Side::BOTH.map(|side| sources[side].1.schema.format);
    let Some(writing) = writing.filter(|writing| formats == [writing.format; 2]) else { return Ok(None) };
    let tables = Sides::new(|side| sources[side].1.def.format.clone());
    let spec = Spec {
        how: kind_of(join)?.0,
        tables,
        select,
        ignore: Vec::new(),
        output_header: false,
        key_is_default: false,
        ..flags.clone()
    };
    Ok(Some(Direct {
        spec,
        writing,
        tables: Sides::new(|side| sources[side].1.clone()),
        held: build_side(&estimates, flags.unique),
    }))
}

fn below_names(plan: &LogicalPlan) -> &LogicalPlan {
    match plan {
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Projection(_) => below_names(plan.inputs()[0]),
        other => other,
    }
}
