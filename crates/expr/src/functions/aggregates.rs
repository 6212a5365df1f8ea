//! Aggregates, each as an expression of folds.

use arrow::array::ArrayRef;
use mrjoin_core::error::{Result, bail};
use mrjoin_values::{Scalar, Type, column, decimal, nested};

use super::Param::{Any, Array as List, Boolean, Double, Long, Many, Maybe, Number, Or, Text};
use super::arrays::{elements, ranges};
use super::definition::{Function, aggregate, kernel, typed};
use super::exactly;
use crate::aggregate::Fold;
use crate::expr::{Arithmetic, Expr, Op};
use crate::kernels::Input;
use crate::typer::{Aggregator, Typer};

pub static FUNCTIONS: &[Function] = &[
    aggregate("count", &[Many(&Any)], count),
    aggregate("count_if", &[Boolean], |of, mut args| {
        of.fold(Fold::Count, Some(Expr::truth(true).only_if(args.remove(0))), Type::BigInt)
    }),
    // It is exact.
    aggregate("approx_count_distinct", &[Any, Maybe(&Any)], |of, mut args| {
        of.modifiers.is_distinct = true;
        count(of, vec![args.remove(0)])
    }),
    aggregate("sum", &[Number], |of, mut args| sum(of, args.remove(0))),
    aggregate("avg mean", &[Number], |of, mut args| average(of, args.remove(0))),
    aggregate("min", &[Any], |of, mut args| extreme(of, Fold::Min, args.remove(0))),
    aggregate("max", &[Any], |of, mut args| extreme(of, Fold::Max, args.remove(0))),
    aggregate("min_by", &[Any, Any], |of, args| extreme_by(of, Fold::Min, exactly(args))),
    aggregate("max_by", &[Any, Any], |of, args| extreme_by(of, Fold::Max, exactly(args))),
    aggregate("first first_value any_value", &[Any, Or(&Boolean, "false")], |of, args| {
        end(of, Fold::First, exactly(args))
    })
    .taking_nulls(),
    aggregate("last last_value", &[Any, Or(&Boolean, "false")], |of, args| {
        end(of, Fold::Last, exactly(args))
    })
    .taking_nulls(),
    aggregate("bool_and every", &[Boolean], |of, args| same_type(of, Fold::Min, args)),
    aggregate("bool_or some any", &[Boolean], |of, args| same_type(of, Fold::Max, args)),
    aggregate("bit_and", &[Any], |of, args| bits(of, Fold::BitAnd, args)),
    aggregate("bit_or", &[Any], |of, args| bits(of, Fold::BitOr, args)),
    aggregate("bit_xor", &[Any], |of, args| bits(of, Fold::BitXor, args)),
    aggregate("collect_list array_agg", &[Any], |of, mut args| collect(of, Fold::Collect, args.remove(0))),
    aggregate("collect_set", &[Any], |of, mut args| collect(of, Fold::CollectSet, args.remove(0))),
    // Without a suffix these are the population's in Hive, and the sample's in Spark.
    aggregate("variance", &[Double], |of, args| {
        statistic(of, args, if of.typer.is_hive() { "var_pop" } else { "var_samp" })
    }),
    aggregate("stddev std", &[Double], |of, args| {
        statistic(of, args, if of.typer.is_hive() { "stddev_pop" } else { "stddev_samp" })
    }),
    aggregate("var_samp", &[Double], |of, args| statistic(of, args, "var_samp")),
    aggregate("var_pop", &[Double], |of, args| statistic(of, args, "var_pop")),
    aggregate("stddev_samp", &[Double], |of, args| statistic(of, args, "stddev_samp")),
    aggregate("stddev_pop", &[Double], |of, args| statistic(of, args, "stddev_pop")),
    aggregate("covar_samp", &[Double, Double], |of, args| statistic(of, args, "covar_samp")),
    aggregate("covar_pop", &[Double, Double], |of, args| statistic(of, args, "covar_pop")),
    aggregate("corr", &[Double, Double], |of, args| statistic(of, args, "corr")),
    typed(
        "$moments",
        &[Double, Double],
        |_, _| Ok(Type::struct_of(["n", "x", "y", "xx", "yy", "xy"].map(|name| (name, Type::Double)))),
        moments,
    )
    .infallible(),
    kernel("$statistic", &[Any, Text], Double, of_moments),
    aggregate("median", &[Double], |of, mut args| {
        percentile(of, "$percentile", args.remove(0), Expr::double(0.5))
    }),
    aggregate("percentile", &[Double, Any], |of, mut args| {
        percentile(of, "$percentile", args.remove(0), args.remove(0))
    }),
    // It is exact too. Spark's is one of the values, and Hive's lies between two.
    aggregate("percentile_approx approx_percentile", &[Any, Any, Maybe(&Long)], |of, mut args| {
        let value =
            if args[0].ty().is_temporal() { args.remove(0) } else { of.typer.number(args.remove(0))? };
        match of.typer.is_hive() {
            true => percentile(of, "$hives_percentile", of.typer.cast(value, &Type::Double)?, args.remove(0)),
            false => percentile(of, "$percentile_value", value, args.remove(0)),
        }
    }),
    kernel("$percentile", &[List, Double], Double, |input| {
        interpolate(input, |share, count| share * (count - 1.0))
    }),
    kernel("$hives_percentile", &[List, Double], Double, hives_percentile),
    typed(
        "$percentile_value",
        &[List, Double],
        |_, args| Ok(args[0].ty().element().expect("it is an array")),
        |input| {
            let share = input.arg::<f64>(1);
            super::arrays::take_each(input, elements(input, 0), |mut range, row| {
                let rank = (share(row) * range.len() as f64).ceil().max(1.0) as usize;
                Ok(range.nth(rank - 1).map(|element| element as i32))
            })
        },
    ),
];

/// With several arguments it counts the rows in which none is NULL.
fn count(of: &mut Aggregator, mut args: Vec<Expr>) -> Result<Expr> {
    let arg = match &args[..] {
        [] if of.modifiers.is_distinct => bail!(Usage, "count(DISTINCT *) is not supported"),
        [Expr::Literal(value, _)] if !value.is_null() && !of.modifiers.is_distinct => None,
        [] | [_] => args.pop(),
        _ => {
            let are_there = Expr::all(args.iter().map(|arg| arg.clone().null_test().negated()));
            Some(of.typer.call("struct", args)?.only_if(are_there))
        }
    };
    of.fold(Fold::Count, arg, Type::BigInt)
}

fn sum(of: &mut Aggregator, value: Expr) -> Result<Expr> {
    let ty = match *value.ty() {
        Type::Decimal(precision, scale) => decimal::bounded(i32::from(precision) + 10, scale.into()),
        Type::Float | Type::Double => Type::Double,
        _ => Type::BigInt,
    };
    of.fold(Fold::Sum, Some(value), ty)
}

fn average(of: &mut Aggregator, value: Expr) -> Result<Expr> {
    let (typer, ty) = (of.typer, value.ty().clone());
    let count = of.fold(Fold::Count, Some(value.clone()), Type::BigInt)?;
    // An average must not overflow where the sum would.
    let total = if ty == Type::BigInt {
        of.fold(Fold::Sum, Some(value), Type::Decimal(38, 0))?
    } else {
        sum(of, value)?
    };
    // Without values the total is NULL, so nothing is divided by zero.
    let (args, ty) = match ty {
        Type::Decimal(precision, scale) => {
            let (whole, scale) = (i32::from(precision - scale), i32::from(scale) + 4);
            let scale = if typer.is_hive() { scale.min(38 - whole) } else { scale };
            (vec![total, typer.cast(count, &Type::Decimal(20, 0))?], decimal::bounded(whole + scale, scale))
        }
        _ => (vec![typer.cast(total, &Type::Double)?, typer.cast(count, &Type::Double)?], Type::Double),
    };
    Ok(typer.build(Op::Arithmetic(Arithmetic::Divide), args, ty))
}

fn same_type(of: &mut Aggregator, fold: Fold, mut args: Vec<Expr>) -> Result<Expr> {
    let ty = args[0].ty().clone();
    of.fold(fold, args.pop(), ty)
}

/// Undeclared text is ordered as what it stands for, and is given as it was found.
fn extreme(of: &mut Aggregator, fold: Fold, value: Expr) -> Result<Expr> {
    if value.ty().contains(&|ty| matches!(ty, Type::Map(..))) {
        bail!(Usage, "maps have no order");
    } else if of.typer.sort_key(value.clone())? == value {
        return same_type(of, fold, vec![value]);
    }
    extreme_by(of, fold, [value.clone(), value])
}

fn extreme_by(of: &mut Aggregator, fold: Fold, [value, key]: [Expr; 2]) -> Result<Expr> {
    let key = of.typer.sort_key(key)?;
    let has_key = key.clone().null_test().negated();
    let pair = of.typer.struct_of([("key", key), ("value", value.clone())]).only_if(has_key);
    let chosen = same_type(of, fold, vec![pair])?;
    Ok(of.typer.passing_on(chosen.field(1), &value))
}

/// The value of the first or the last row. In a struct, a NULL is a value too.
fn end(of: &mut Aggregator, fold: Fold, [value, skips_nulls]: [Expr; 2]) -> Result<Expr> {
    let Some(&Scalar::Boolean(skips_nulls)) = skips_nulls.as_literal() else {
        bail!(Usage, "whether to skip NULLs must be a constant")
    };
    if skips_nulls || of.modifiers.ignores_nulls == Some(true) {
        return same_type(of, fold, vec![value]);
    }
    let wrapped = of.typer.struct_of([("value", value.clone())]);
    let chosen = same_type(of, fold, vec![wrapped])?;
    Ok(of.typer.passing_on(chosen.field(0), &value))
}

fn bits(of: &mut Aggregator, fold: Fold, mut args: Vec<Expr>) -> Result<Expr> {
    let value = super::operators::integer(&of.typer, args.remove(0))?;
    let (typer, ty) = (of.typer, value.ty().clone());
    typer.cast(of.fold(fold, Some(typer.cast(value, &Type::BigInt)?), Type::BigInt)?, &ty)
}

fn collect(of: &mut Aggregator, fold: Fold, value: Expr) -> Result<Expr> {
    let ty = Type::array_of(value.ty().clone());
    of.fold(fold, Some(value), ty)
}

fn statistic(of: &mut Aggregator, mut args: Vec<Expr>, name: &str) -> Result<Expr> {
    if args.len() == 1 {
        args.push(Expr::double(0.0));
    }
    let moments = same_type(of, Fold::Moments, vec![of.typer.call("$moments", args)?])?;
    of.typer.call("$statistic", vec![moments, Expr::text(name)])
}

/// Those of each row alone.
fn moments(input: &Input) -> Result<ArrayRef> {
    let constant = |value: f64| column::of(vec![value; input.rows], None);
    let fields = [constant(1.0), input.column(0), input.column(1)]
        .into_iter()
        .chain(std::iter::repeat_n(constant(0.0), 3));
    Ok(nested::structs(fields.collect(), input.nulls.clone(), input.rows))
}

fn of_moments(input: &Input) -> Result<ArrayRef> {
    let [count, xx, yy, xy] = [0, 3, 4, 5].map(|index| nested::field(&input.column(0), index));
    let name = input.arg::<&[u8]>(1);
    input.each(|row| {
        let [count, xx, yy, xy] = [&count, &xx, &yy, &xy].map(|field| column::values::<f64>(field)[row]);
        let divisor =
            Some(count - f64::from(name(row).ends_with(b"samp"))).filter(|&divisor| divisor > 0.0)?;
        match name(row) {
            b"corr" => (xx * yy != 0.0).then(|| xy / (xx * yy).sqrt()),
            [b'c', ..] => Some(xy / divisor),
            [b'v', ..] => Some(xx / divisor),
            _ => Some((xx / divisor).sqrt()),
        }
    })
}

/// `shares` is one share of the values, or an array of them.
fn percentile(of: &mut Aggregator, kernel: &str, value: Expr, shares: Expr) -> Result<Expr> {
    let typer: Typer = of.typer;
    let is_one = !matches!(shares.ty(), Type::Array(_));
    let shares = typer.cast(
        if is_one { typer.call("array", vec![shares])? } else { shares },
        &Type::array_of(Type::Double),
    )?;
    let is_a_share = |share: &Scalar| share.as_double().is_some_and(|share| (0.0..=1.0).contains(&share));
    let Some(shares) =
        shares.as_literal().and_then(Scalar::as_nested).filter(|shares| shares.iter().all(is_a_share))
    else {
        bail!(Usage, "a percentile must be a constant from 0 to 1, or an array of such");
    };
    let sorted = typer.call("sort_array", vec![collect(of, Fold::Collect, value)?])?;
    let variable = typer.typing.new_column("values", sorted.ty().clone());
    let at = |share: &Scalar| {
        typer.call(kernel, vec![variable.expr(), Expr::Literal(share.clone(), Type::Double)])
    };
    let mut results = shares.iter().map(at).collect::<Result<Vec<_>>>()?;
    let has_values = typer
        .call(">", vec![typer.call("array_size", vec![variable.expr()])?, Expr::integer(0, Type::Int)])?;
    let result = if is_one { results.remove(0) } else { typer.call("array", results)?.only_if(has_values) };
    let ty = result.ty().clone();
    Ok(Expr::call(Op::Let(variable.id), vec![sorted, result], ty))
}

/// Between the two sorted values around an index, which `place` gives for a share and a count.
fn interpolate(input: &Input, place: fn(f64, f64) -> f64) -> Result<ArrayRef> {
    let (values, range, share) =
        (column::values::<f64>(elements(input, 0)), ranges(input, 0), input.arg::<f64>(1));
    input.each(|row| {
        let sorted = &values[range(row)];
        let place = place(share(row), sorted.len() as f64);
        let (low, high) = (*sorted.get(place.floor() as usize)?, sorted[place.ceil() as usize]);
        Some(if low == high { low } else { (place.ceil() - place) * low + (place - place.floor()) * high })
    })
}

/// That of Hive's histogram, if it has a bin for each value.
fn hives_percentile(input: &Input) -> Result<ArrayRef> {
    let (values, range, share) =
        (column::values::<f64>(elements(input, 0)), ranges(input, 0), input.arg::<f64>(1));
    input.each(|row| {
        let sorted = &values[range(row)];
        let wanted = share(row) * sorted.len() as f64;
        let value = *sorted.get((wanted.ceil() as usize).saturating_sub(1))?;
        let (before, through) =
            (sorted.partition_point(|&other| other < value), sorted.partition_point(|&other| other <= value));
        let Some(previous) = before.checked_sub(1).map(|index| sorted[index]) else { return Some(value) };
        Some(previous + (wanted - before as f64) * (value - previous) / (through - before) as f64)
    })
}
