//! Functions of arrays.
//!
//! Most only choose elements. So they work on positions, and one `take` copies the values, whatever their type.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::row::Rows;
use foldhash::HashSet;
use mrjoin_core::error::{Result, bail};
use mrjoin_values::nested::{self, ListEnds, Lists};
use mrjoin_values::{Interval, Type, calendar, column, keys};

use super::Param::{Any, Array as List, Boolean, Int, Long, Many, Maybe, Or, Text};
use super::definition::{Function, kernel, lambda, rewrite, typed};
use super::exactly;
use crate::expr::{Comparison, Expr};
use crate::failure::{Fault, Outcome};
use crate::kernels::Input;
use crate::typer::Typer;

/// The most elements that `sequence` and `array_repeat` give.
const LONGEST: i64 = 1 << 24;

pub static FUNCTIONS: &[Function] = &[
    typed("array", &[Many(&Any)], array_type, array).taking_nulls().infallible(),
    // Of NULL it is -1, unless ANSI mode is on.
    rewrite("size cardinality", &[Any], |typer, args| match typer.call("array_size", args)? {
        size if typer.dialect.is_ansi => Ok(size),
        size => typer.coalesce(vec![size, Expr::integer(-1, Type::Int)]),
    }),
    typed("array_size", &[Any], collection_size, |input| of_each(input, |range, _| range.len() as i32))
        .infallible(),
    typed("$element", &[List, Int], element_type, |input| element(input, |index, _| Ok(index.into()))),
    rewrite("get", &[List, Int], |typer, args| typer.trying().call("$element", args)),
    rewrite("element_at", &[Any, Any], element_at),
    rewrite("try_element_at", &[Any, Any], |typer, args| element_at(&typer.trying(), args)),
    typed("$element_from_1", &[List, Int], element_type, |input| element(input, from_1)),
    rewrite("array_contains", &[List, Any], array_contains),
    rewrite("array_position", &[List, Any], |typer, args| {
        with_equal(typer, args, |_, equal| typer.call("$first_true", vec![equal]))
    }),
    rewrite("array_remove", &[List, Any], |typer, args| {
        let is_kept = |equal, _| typer.not(typer.coalesce(vec![equal, Expr::truth(false)])?);
        with_equal(typer, args, |array, equal| typer.call("$keep", vec![array, typer.each(equal, is_kept)?]))
    }),
    kernel("$first_true", &[List], Long, |input| {
        let truths = column::true_rows(Lists::of(&input.args[0].column).elements());
        of_each(input, |mut range, _| {
            range.position(|element| truths.value(element)).map_or(0, |index| index as i64 + 1)
        })
    }),
    typed("sort_array", &[List, Or(&Boolean, "true")], sorted_type, |input| sort(input, true)),
    typed("array_sort", &[List, Or(&Boolean, "true")], sorted_type, |input| sort(input, false)),
    rewrite("array_min", &[List], |typer, args| sorted_first(typer, "array_sort", args, true)),
    rewrite("array_max", &[List], |typer, args| sorted_first(typer, "sort_array", args, false)),
    typed("$reverse_array", &[List], first_type, |input| {
        choose(input, |range, _, kept| keep(kept, range.rev()))
    }),
    typed("array_distinct", &[List], first_type, distinct),
    rewrite("array_union", &[List, List], |typer, args| {
        typer.call("array_distinct", vec![typer.call("concat", args)?])
    }),
    typed("array_intersect", &[List, List], common_type, |input| compare_sets(input, true)),
    typed("array_except", &[List, List], common_type, |input| compare_sets(input, false)),
    rewrite("array_compact", &[List], |typer, mut args| {
        typer.call_with_lambda("filter", args.remove(0), |mut params| {
            typer.not(typer.is_null(params.remove(0)))
        })
    }),
    rewrite("array_append", &[List, Any], |typer, mut args| {
        typer.call("concat", vec![args.remove(0), typer.call("array", args)?])
    }),
    rewrite("array_join", &[List, Text, Maybe(&Text)], array_join),
    typed("array_repeat", &[Any, Int], |_, args| Ok(Type::array_of(args[0].ty().clone())), array_repeat)
        .taking_nulls(),
    typed("slice", &[List, Int, Int], first_type, slice),
    typed("flatten", &[List], flattened_type, flatten),
    typed("sequence", &[Any, Any, Maybe(&Any)], sequence_type, sequence),
    lambda("transform", &[List], |_, _, results| Ok(results)),
    lambda("filter", &[List], |typer, array, results| typer.call("$keep", vec![array, results])),
    lambda("exists", &[List], |typer, _, results| typer.call("$any", vec![results])),
    lambda("forall", &[List], |typer, _, results| {
        typer.not(typer.call("$any", vec![typer.each(results, |holds, _| typer.not(holds))?])?)
    }),
    typed(
        "$keep",
        &[Any, List],
        |typer, args| conditions(typer, &mut args[1]).and_then(|()| first_type(typer, args)),
        keep_true,
    ),
    typed("$any", &[List], |typer, args| conditions(typer, &mut args[0]).map(|()| Type::Boolean), any),
];

fn first_type(_: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    Ok(args[0].ty().clone())
}

fn sorted_type(typer: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    typer.check_sortable(&args[0]).and_then(|()| first_type(typer, args))
}

fn element_type(_: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    Ok(args[0].ty().element().expect("it is an array"))
}

fn common_type(typer: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    *args = typer.unify(std::mem::take(args))?;
    first_type(typer, args)
}

fn conditions(typer: &Typer, results: &mut Expr) -> Result<()> {
    if !matches!(results.ty().element(), Some(Type::Boolean | Type::Null)) {
        bail!(Usage, "the function after -> must give a boolean");
    }
    typer.cast(results.clone(), &Type::array_of(Type::Boolean)).map(|cast| *results = cast)
}

/// An empty one holds strings in Hive.
fn array_type(typer: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    *args = typer.unify(std::mem::take(args))?;
    Ok(Type::array_of(
        args.first()
            .map_or(if typer.is_hive() { Type::String } else { Type::Null }, |first| first.ty().clone()),
    ))
}

fn array(input: &Input) -> Result<ArrayRef> {
    let offsets = OffsetBuffer::from_repeated_length(input.args.len(), input.rows);
    if input.args.is_empty() {
        return Ok(nested::lists(
            offsets,
            column::all_null(&input.ty.element().expect("it is an array"), 0),
            None,
        ));
    }
    let columns: Vec<&dyn Array> = input.args.iter().map(|arg| &*arg.column).collect();
    let picks = (0..input.rows)
        .flat_map(|row| input.args.iter().enumerate().map(move |(index, arg)| (index, arg.slot(row))));
    Ok(nested::lists(offsets, column::interleave(&columns, &Vec::from_iter(picks)), None))
}

fn collection_size(typer: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    match args[0].ty() {
        Type::Array(_) | Type::Map(..) => {}
        Type::Null => args[0] = typer.cast(args[0].clone(), &Type::array_of(Type::Null))?,
        other => bail!(Usage, "size takes an array or a map, and not a {other}"),
    }
    Ok(Type::Int)
}

/// Where the elements of an argument are, by the row.
pub(super) fn ranges<'a>(input: &'a Input, index: usize) -> impl Fn(usize) -> Range<usize> + 'a {
    let arg = &input.args[index];
    move |row| Lists::of(&arg.column).range(arg.slot(row))
}

pub(super) fn elements<'a>(input: &'a Input, index: usize) -> &'a ArrayRef {
    Lists::of(&input.args[index].column).elements()
}

pub(super) fn ranks(values: &ArrayRef) -> Rows {
    keys::comparable_values(&keys::canonical(values))
}

fn of_each<R: crate::kernels::Output>(
    input: &Input,
    mut result: impl FnMut(Range<usize>, usize) -> R,
) -> Result<ArrayRef> {
    let range = ranges(input, 0);
    input.each(|row| result(range(row), row))
}

/// For each row, the value at the position that is chosen.
pub(super) fn take_each(
    input: &Input,
    values: &ArrayRef,
    position: impl FnMut(Range<usize>, usize) -> Outcome<Option<i32>>,
) -> Result<ArrayRef> {
    let positions = of_each(input, position)?;
    let unsigned = column::values::<i32>(&positions).iter().map(|&position| position as u32);
    Ok(column::take(values, &UInt32Array::new(unsigned.collect(), positions.nulls().cloned())))
}

/// For each row, an array of the values whose positions are added. A row for which `add` returns false is NULL.
pub(super) fn lists_of(
    input: &Input,
    values: &ArrayRef,
    mut add: impl FnMut(usize, &mut Vec<u32>) -> Outcome<bool>,
) -> Result<ArrayRef> {
    let (mut ends, mut kept) = (ListEnds::default(), Vec::new());
    for row in 0..input.rows {
        let before = kept.len();
        match input.is_wanted(row).then(|| add(row, &mut kept)) {
            Some(Ok(true)) => ends.end_at(kept.len()),
            other => {
                if let Some(Err(fault)) = other {
                    input.fail(fault, 1)?;
                }
                kept.truncate(before);
                ends.push_null();
            }
        }
        input.check_size(8 * kept.len())?;
    }
    Ok(ends.finish(column::take(values, &kept.into())))
}

/// The same, of the first argument's elements.
pub(super) fn choose(
    input: &Input,
    mut add: impl FnMut(Range<usize>, usize, &mut Vec<u32>) -> Outcome<bool>,
) -> Result<ArrayRef> {
    let range = ranges(input, 0);
    lists_of(input, elements(input, 0), |row, kept| add(range(row), row, kept))
}

pub(super) fn keep(kept: &mut Vec<u32>, positions: impl IntoIterator<Item = usize>) -> Outcome<bool> {
    kept.extend(positions.into_iter().map(|position| position as u32));
    Ok(true)
}

fn from_1(index: i32, length: usize) -> Outcome<i64> {
    match index {
        0 => Err(Fault::Fatal("this function counts elements from 1".into())),
        1.. => Ok(i64::from(index) - 1),
        _ => Ok(length as i64 + i64::from(index)),
    }
}

fn element(input: &Input, from_0: fn(i32, usize) -> Outcome<i64>) -> Result<ArrayRef> {
    let index = input.arg::<i32>(1);
    take_each(input, elements(input, 0), |range, row| {
        match usize::try_from(from_0(index(row), range.len())?) {
            Ok(own) if own < range.len() => Ok(Some((range.start + own) as i32)),
            _ => Err(Fault::BadValue(format!("an array of {} has no element {}", range.len(), index(row)))),
        }
    })
}

fn element_at(typer: &Typer, args: Vec<Expr>) -> Result<Expr> {
    typer.call(if matches!(args[0].ty(), Type::Map(..)) { "$value_of_key" } else { "$element_from_1" }, args)
}

/// `finish` gets the array, and for each element whether it equals the value. The result is NULL if the value is.
fn with_equal(
    typer: &Typer,
    args: Vec<Expr>,
    finish: impl FnOnce(Expr, Expr) -> Result<Expr>,
) -> Result<Expr> {
    let [array, value] = exactly(args);
    typer.sharing(array, |array| {
        typer.sharing(value, |value| {
            let equal = typer
                .each(array.clone(), |element, _| typer.compare(element, Comparison::Equal, value.clone()))?;
            typer.case(vec![(typer.not(typer.is_null(value.clone()))?, finish(array.clone(), equal)?)], None)
        })
    })
}

/// Hive never gives NULL.
fn array_contains(typer: &Typer, args: Vec<Expr>) -> Result<Expr> {
    let contains = with_equal(typer, args, |_, equal| typer.call("$any", vec![equal]))?;
    if typer.is_hive() { typer.coalesce(vec![contains, Expr::truth(false)]) } else { Ok(contains) }
}

fn any(input: &Input) -> Result<ArrayRef> {
    let truths = elements(input, 0).as_boolean();
    of_each(input, |mut range, _| {
        match range.clone().any(|element| truths.is_valid(element) && truths.value(element)) {
            true => Some(true),
            false => range.all(|element| truths.is_valid(element)).then_some(false),
        }
    })
}

fn keep_true(input: &Input) -> Result<ArrayRef> {
    let (truths, places) = (column::true_rows(elements(input, 1)), ranges(input, 1));
    choose(input, |range, row, kept| {
        keep(kept, range.zip(places(row)).filter(|&(_, place)| truths.value(place)).map(|(own, _)| own))
    })
}

fn sort(input: &Input, are_nulls_least: bool) -> Result<ArrayRef> {
    let (values, ascends) = (elements(input, 0), input.arg::<bool>(1));
    let ranks = ranks(values);
    choose(input, |range, row, kept| {
        let mut sorted = Vec::from_iter(range);
        sorted.sort_by_key(|&element| (!are_nulls_least && values.is_null(element), ranks.row(element)));
        if ascends(row) { keep(kept, sorted) } else { keep(kept, sorted.into_iter().rev()) }
    })
}

fn sorted_first(typer: &Typer, sort: &str, mut args: Vec<Expr>, ascends: bool) -> Result<Expr> {
    args.push(Expr::truth(ascends));
    typer.call("get", vec![typer.call(sort, args)?, Expr::integer(0, Type::Int)])
}

fn distinct(input: &Input) -> Result<ArrayRef> {
    let ranks = ranks(elements(input, 0));
    choose(input, |range, _, kept| {
        let mut seen = HashSet::default();
        keep(kept, range.filter(|&element| seen.insert(ranks.row(element))))
    })
}

fn compare_sets(input: &Input, keeps_shared: bool) -> Result<ArrayRef> {
    let (ours, theirs, their_range) =
        (ranks(elements(input, 0)), ranks(elements(input, 1)), ranges(input, 1));
    choose(input, |range, row, kept| {
        let others: HashSet<_> = their_range(row).map(|element| theirs.row(element)).collect();
        let mut seen = HashSet::default();
        keep(
            kept,
            range.filter(|&element| {
                others.contains(&ours.row(element)) == keeps_shared && seen.insert(ours.row(element))
            }),
        )
    })
}

fn array_join(typer: &Typer, mut args: Vec<Expr>) -> Result<Expr> {
    let (mut array, separator) = (typer.cast(args.remove(0), &Type::array_of(Type::String))?, args.remove(0));
    if let Some(for_null) = args.pop() {
        array = typer.each(array, |element, _| typer.coalesce(vec![element, for_null]))?;
    }
    typer.sharing(array, |array| {
        let joined = typer.call("concat_ws", vec![separator, array.clone()])?;
        typer.case(vec![(typer.not(typer.is_null(array.clone()))?, joined)], None)
    })
}

fn within_limit(length: i64) -> Outcome<usize> {
    if length > LONGEST {
        return Err(Fault::Fatal(format!("the array would have more than the limit of {LONGEST} elements")));
    }
    Ok(length.max(0) as usize)
}

fn array_repeat(input: &Input) -> Result<ArrayRef> {
    let (value, times) = (&input.args[0], input.arg::<Option<i32>>(1));
    lists_of(input, &value.column, |row, kept| match times(row) {
        Some(times) => keep(kept, std::iter::repeat_n(value.slot(row), within_limit(times.into())?)),
        None => Ok(false),
    })
}

fn slice(input: &Input) -> Result<ArrayRef> {
    let (start, length) = (input.arg::<i32>(1), input.arg::<i32>(2));
    choose(input, |range, row, kept| {
        let length = usize::try_from(length(row))
            .map_err(|_| Fault::Fatal("the length of a slice is negative".into()))?;
        let skipped = usize::try_from(from_1(start(row), range.len())?).unwrap_or(usize::MAX);
        keep(kept, range.skip(skipped).take(length))
    })
}

fn flattened_type(_: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    match args[0].ty().element() {
        Some(inner @ Type::Array(_)) => Ok(inner),
        _ => bail!(Usage, "flatten takes an array of arrays, and not a {}", args[0].ty()),
    }
}

fn flatten(input: &Input) -> Result<ArrayRef> {
    let (arrays, range) = (elements(input, 0), ranges(input, 0));
    let inner = Lists::of(arrays);
    lists_of(input, inner.elements(), |row, kept| {
        keep(kept, range(row).flat_map(|array| inner.range(array)))?;
        Ok(range(row).all(|array| arrays.is_valid(array)))
    })
}

fn sequence_type(typer: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    let step = args.drain(2..).next();
    *args = typer.unify(args.drain(..).map(|end| typer.computed_with(end)).collect::<Result<_>>()?)?;
    let ty = args[0].ty().clone();
    match (&ty, step.as_ref().map(Expr::ty)) {
        (ty, None) if ty.is_integer() || ty.is_temporal() => {}
        (ty, Some(step)) if ty.is_integer() && step.is_integer() => {}
        (Type::Date, Some(Type::Interval(Interval::Days | Interval::Months)))
        | (Type::Timestamp, Some(Type::Interval(_))) => {}
        _ => bail!(Usage, "sequence takes integers, or dates or times and an interval"),
    }
    args.extend(step);
    Ok(Type::array_of(ty))
}

fn sequence(input: &Input) -> Result<ArrayRef> {
    let ty = &input.types[0];
    let args: Vec<_> = input.columns().iter().map(|column| column::widened(column)).collect();
    // Dates are counted in microseconds too, like their steps.
    let unit = if *ty == Type::Date { calendar::DAY.into() } else { 1 };
    let are_months = input.types.get(2) == Some(&Type::Interval(Interval::Months));
    let (mut ends, mut values) = (ListEnds::default(), Vec::new());
    for row in 0..input.rows {
        if !input.is_wanted(row) {
            ends.push_null();
            continue;
        }
        let (first, last) = (args[0][row] * unit, args[1][row] * unit);
        let usual_step =
            if ty.is_temporal() { calendar::DAY.into() } else { 1 } * if last < first { -1 } else { 1 };
        let step = args.get(2).map_or(usual_step, |steps| steps[row]);
        if (last - first).signum() * step.signum() < 0 || (step == 0 && first != last) {
            bail!(Data, "the step of a sequence does not lead from its start to its end");
        }
        let least_step = if are_months { step * i128::from(28 * calendar::DAY) } else { step };
        let most =
            within_limit((last - first).checked_div(least_step).unwrap_or(0).min(LONGEST.into()) as i64 + 1)?;
        let nth = |index: usize| match are_months {
            true => {
                calendar::add_months(calendar::day_of(first as i64), step as i64 * index as i64).map(|days| {
                    i128::from(days) * i128::from(calendar::DAY) + first.rem_euclid(calendar::DAY.into())
                })
            }
            false => Some(first + step * index as i128),
        };
        values.extend(
            (0..most).map_while(nth).take_while(|value| (last - value) * step >= 0).map(|value| value / unit),
        );
        input.check_size(16 * values.len())?;
        ends.end_at(values.len());
    }
    Ok(ends.finish(column::narrowed(values, None, ty)))
}
