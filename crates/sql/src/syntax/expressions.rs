//! Checks each call in a query, and spells Spark's forms in those that the library binds.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion::sql::sqlparser::ast::*;
use mrjoin_core::error::{Error, Result, bail, error};

use crate::failure::{at, nearest};
use crate::semantics::{self, AGGREGATES, RANKS, STATISTICS, WINDOWS};

/// The calls that are rewritten here, each with its number of arguments.
const FORMS: [(&str, usize); 10] = [
    ("avg", 1),
    ("count_if", 1),
    ("if", 3),
    ("isnotnull", 1),
    ("isnull", 1),
    ("mean", 1),
    ("nullif", 2),
    ("nvl2", 3),
    ("split", 2),
    ("sum", 1),
];

/// Some forms have an argument twice, so each level of them doubles the query.
const MOST_TO_REPEAT: usize = 8000;

pub fn rewrite(query: &mut Query) -> Result<()> {
    let visit = |expr: &mut Expr| match rewritten(std::mem::replace(expr, null())) {
        Ok(new) => {
            *expr = new;
            ControlFlow::Continue(())
        }
        Err(error) => ControlFlow::Break(error),
    };
    visit_expressions_mut(query, visit).break_value().map_or(Ok(()), Err)?;
    let lone_split = visit_expressions(query, |expr| match expr {
        Expr::Function(function) if function.name.to_string() == "split" => {
            ControlFlow::Break(function.name.span())
        }
        _ => ControlFlow::Continue(()),
    });
    lone_split.break_value().map_or(Ok(()), |span| {
        Err(at(error!(Usage, "arrays are not supported; take one part, as in split(x, ',')[0]"), span))
    })
}

fn null() -> Expr {
    Expr::value(Value::Null)
}

fn one() -> Expr {
    Expr::value(Value::Number("1".into(), false))
}

fn arguments(args: Vec<Expr>) -> Vec<FunctionArg> {
    args.into_iter().map(|arg| FunctionArg::Unnamed(FunctionArgExpr::Expr(arg))).collect()
}

pub fn call(name: &str, args: Vec<Expr>) -> Expr {
    Expr::Function(Function {
        name: Ident::new(name).into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args: arguments(args),
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// The call with its DISTINCT, FILTER and OVER, but with another name and other arguments.
fn recall(function: &Function, name: &str, args: Vec<Expr>) -> Expr {
    let mut function =
        Function { name: Ident::with_span(function.name.span(), name).into(), ..function.clone() };
    if let FunctionArguments::List(list) = &mut function.args {
        list.args = arguments(args);
    }
    Expr::Function(function)
}

fn choice(condition: Expr, result: Expr, otherwise: Expr) -> Expr {
    let (case_token, end_token) = (AttachedToken::empty(), AttachedToken::empty());
    Expr::Case {
        case_token,
        end_token,
        operand: None,
        conditions: vec![CaseWhen { condition, result }],
        else_result: Some(Box::new(otherwise)),
    }
}

fn cast(expr: Expr, data_type: DataType) -> Expr {
    Expr::Cast { kind: CastKind::Cast, expr: Box::new(expr), data_type, array: false, format: None }
}

pub fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}

fn unsupported(what: &str, expr: &Expr) -> Error {
    at(error!(Usage, "{what} is not supported"), expr.span())
}

fn rewritten(expr: Expr) -> Result<Expr> {
    Ok(match expr {
        Expr::Function(function) => {
            let span = function.name.span();
            rewritten_call(function).map_err(|error| at(error, span))?
        }
        Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. }) if digits.contains(['e', 'E']) => {
            cast(Expr::value(Value::SingleQuotedString(digits)), DataType::Double(ExactNumberInfo::None))
        }
        // The library would make it an unsigned integer.
        Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. })
            if digits.parse::<u64>().is_ok_and(|number| number > i64::MAX as u64) =>
        {
            let precision = ExactNumberInfo::Precision(digits.len() as u64);
            cast(Expr::value(Value::SingleQuotedString(digits)), DataType::Decimal(precision))
        }
        Expr::RLike { negated, expr, pattern, .. } => {
            let matches = call("rlike", vec![*expr, *pattern]);
            if negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(matches) } } else { matches }
        }
        Expr::UnaryOp { op: UnaryOperator::Minus, expr }
            if !matches!(*expr, Expr::Value(_) | Expr::Interval(_)) =>
        {
            call("$negative", vec![*expr])
        }
        Expr::Interval(mut interval) => {
            if let Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. }) = &*interval.value {
                *interval.value = Expr::value(Value::SingleQuotedString(digits.clone()));
            }
            Expr::Interval(interval)
        }
        Expr::UnaryOp { op: UnaryOperator::BangNot, expr } => Expr::UnaryOp { op: UnaryOperator::Not, expr },
        Expr::Substring { expr, substring_from, substring_for, .. } => call(
            "substr",
            [*expr, substring_from.map_or_else(one, |from| *from)]
                .into_iter()
                .chain(substring_for.map(|length| *length))
                .collect(),
        ),
        Expr::Position { expr, r#in } => call("locate", vec![*expr, *r#in]),
        Expr::Trim { expr, trim_where, trim_what, trim_characters: None } => {
            let name = match trim_where {
                Some(TrimWhereField::Leading) => "$ltrim",
                Some(TrimWhereField::Trailing) => "$rtrim",
                _ => "btrim",
            };
            call(name, [*expr].into_iter().chain(trim_what.map(|what| *what)).collect())
        }
        Expr::Extract { ref field, expr: ref operand, .. } => match field.to_string().to_lowercase().as_str()
        {
            part @ ("year" | "quarter" | "month" | "day" | "hour" | "minute" | "dayofweek") => {
                call(part, vec![(**operand).clone()])
            }
            part @ ("week" | "dow" | "doy") => call(&format!("${part}"), vec![(**operand).clone()]),
            other => return Err(unsupported(&format!("EXTRACT of {other}"), &expr)),
        },
        Expr::CompoundFieldAccess { ref root, ref access_chain } => match (&**root, &access_chain[..]) {
            (Expr::Function(split), [AccessExpr::Subscript(Subscript::Index { index })])
                if split.name.to_string() == "split" =>
            {
                call("$split", [args_of(split)?, vec![index.clone()]].concat())
            }
            _ => return Err(unsupported("a part of an array, map or struct", &expr)),
        },
        Expr::Trim { .. } => {
            return Err(unsupported("TRIM with two arguments; TRIM(BOTH x FROM y) is, but this", &expr));
        }
        Expr::SimilarTo { .. }
        | Expr::AtTimeZone { .. }
        | Expr::AnyOp { .. }
        | Expr::AllOp { .. }
        | Expr::Array(_)
        | Expr::Overlay { .. } => {
            return Err(unsupported(&format!("{:.60}", expr.to_string()), &expr));
        }
        other => other,
    })
}

fn args_of(function: &Function) -> Result<Vec<Expr>> {
    let FunctionArguments::List(list) = &function.args else { return Ok(Vec::new()) };
    let arg = |arg: &FunctionArg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr.clone()),
        FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if function.name.to_string() == "count" => Ok(one()),
        other => bail!(Usage, "{other} is not supported as an argument of {}", function.name),
    };
    list.args.iter().map(arg).collect()
}

fn check_clauses(function: &Function, name: &str, is_scalar: bool) -> Result<()> {
    let (is_distinct, has_clauses) = match &function.args {
        FunctionArguments::List(list) => (
            list.duplicate_treatment.is_some(),
            list.clauses
                .iter()
                .any(|clause| !matches!(clause, FunctionArgumentClause::IgnoreOrRespectNulls(_))),
        ),
        _ => (false, false),
    };
    if is_scalar
        && (is_distinct
            || function.filter.is_some()
            || function.over.is_some()
            || function.null_treatment.is_some())
    {
        bail!(Usage, "{name} is no aggregate, and takes no DISTINCT, FILTER or OVER");
    } else if has_clauses || !function.within_group.is_empty() {
        bail!(Usage, "{name} takes no ORDER BY or LIMIT");
    }
    Ok(())
}

fn rewritten_call(function: Function) -> Result<Expr> {
    let (name, args) = (function.name.to_string().replace('`', ""), args_of(&function)?);
    let (name, count) = (name.as_str(), args.len());
    let scalar = semantics::scalar(name).and_then(|udf| semantics::Function::of(&udf));
    let form = FORMS.iter().find(|(form, _)| *form == name);
    if scalar.is_some_and(|scalar| !scalar.takes_count(count))
        || form.is_some_and(|&(_, wanted)| wanted != count)
    {
        bail!(Usage, "{name} does not take {}", mrjoin_core::text::count(count, "argument"));
    }
    check_clauses(
        &function,
        name,
        scalar.is_some() || (form.is_some() && !["avg", "count_if", "mean", "sum"].contains(&name)),
    )?;
    if ["nullif", "locate", "avg", "mean"].contains(&name)
        && args.iter().any(|arg| arg.to_string().len() > MOST_TO_REPEAT)
    {
        bail!(
            Usage,
            "an argument of {name} is longer than the limit of {MOST_TO_REPEAT} characters, once its own calls are spelt out"
        );
    }
    let sum = |args: &[Expr]| recall(&function, "sum", vec![call("$summand", args.to_vec())]);
    let arg = |index: usize| args[index].clone();
    Ok(match name {
        "sum" => call("$sum", vec![sum(&args)]),
        "avg" | "mean" => {
            call("$avg", vec![sum(&args), recall(&function, "count", vec![call("$summand", args.clone())])])
        }
        "count_if" => recall(&function, "count", vec![choice(arg(0), one(), null())]),
        "if" => choice(arg(0), arg(1), arg(2)),
        "nvl2" => choice(Expr::IsNotNull(Box::new(arg(0))), arg(1), arg(2)),
        "nullif" => choice(binary(arg(0), BinaryOperator::Eq, arg(1)), null(), arg(0)),
        "locate" if count == 3 => choice(
            Expr::IsNull(Box::new(arg(2))),
            binary(one(), BinaryOperator::Minus, one()),
            recall(&function, name, args.clone()),
        ),
        "isnull" => Expr::IsNull(Box::new(arg(0))),
        "isnotnull" => Expr::IsNotNull(Box::new(arg(0))),
        "first_value" | "last_value" if function.over.is_none() => bail!(Usage, "{name} needs OVER"),
        "first_value" | "last_value" if count == 2 => match &args[1] {
            Expr::Value(ValueWithSpan { value: Value::Boolean(skips), .. }) => recall(
                &Function { null_treatment: skips.then_some(NullTreatment::IgnoreNulls), ..function },
                name,
                vec![arg(0)],
            ),
            _ => bail!(Usage, "the second argument of {name} is TRUE or FALSE"),
        },
        "count" | "min" | "max" | "first_value" | "last_value" if count != 1 => {
            bail!(Usage, "{name} takes one argument")
        }
        _ if RANKS.contains(&name) => cast(Expr::Function(function), DataType::Int(None)),
        _ if STATISTICS.contains(&name) => {
            recall(&function, name, args.into_iter().map(|arg| call("$double", vec![arg])).collect())
        }
        _ if scalar.is_some() || form.is_some() || AGGREGATES.contains(&name) || WINDOWS.contains(&name) => {
            recall(&function, name, args)
        }
        _ => bail!(Usage, "there is no function {name}{}", nearest(name, function_names())),
    })
}

/// Every function that a query can call.
pub fn function_names() -> Vec<&'static str> {
    let library = [&AGGREGATES[..], &STATISTICS, &RANKS, &WINDOWS, &["trim"]].concat();
    semantics::scalar_names().chain(library).chain(FORMS.map(|(name, _)| name)).collect()
}
