//! Functions of maps and structs. A map is held as an array of its entries.

use arrow::array::{Array, ArrayRef, AsArray};
use foldhash::HashMap;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::text::Shown;
use mrjoin_values::nested::{self, ListEnds, Lists};
use mrjoin_values::{Strings, Type, format};

use super::Param::{Any, Array as List, Many, Map, Or, Text};
use super::arrays::{choose, elements, ranks, take_each};
use super::definition::{Function, lambda, rewrite, typed};
use super::{constant_text, exactly, patterns};
use crate::expr::Expr;
use crate::failure::Fault;
use crate::java::Pattern;
use crate::kernels::Input;
use crate::typer::Typer;

pub static FUNCTIONS: &[Function] = &[
    rewrite("map", &[Many(&Any)], map),
    typed("map_from_entries", &[List], map_of_entries, without_repeats),
    rewrite("map_from_arrays", &[List, List], map_from_arrays),
    rewrite("str_to_map", &[Text, Or(&Text, ","), Or(&Text, ":")], |typer, args| {
        typer.call("map_from_entries", vec![typer.call("$pairs", args)?])
    }),
    typed(
        "$pairs",
        &[Text, Text, Text],
        |_, _| Ok(entries_of(&Type::map_of(Type::String, Type::String))),
        pairs,
    ),
    typed("map_entries", &[Map], |_, args| Ok(entries_of(args[0].ty())), |input| Ok(input.column(0)))
        .infallible(),
    rewrite("map_keys", &[Map], |typer, mut args| typer.each(args.remove(0), |entry, _| Ok(entry.field(0)))),
    rewrite("map_values", &[Map], |typer, mut args| {
        typer.each(args.remove(0), |entry, _| Ok(entry.field(1)))
    }),
    rewrite("map_contains_key", &[Map, Any], |typer, mut args| {
        args[0] = typer.call("map_keys", vec![args[0].clone()])?;
        typer.call("array_contains", args)
    }),
    rewrite("map_concat", &[Map, Many(&Map)], |typer, args| {
        let entries = typer.unify(args)?.into_iter().map(|map| typer.call("map_entries", vec![map]));
        typer.call("map_from_entries", vec![typer.call("concat", entries.collect::<Result<_>>()?)?])
    }),
    typed("$value_of_key", &[Map, Any], value_type, value_of_key).infallible(),
    lambda("map_filter", &[Map], |typer, map, results| typer.call("$keep", vec![map, results])),
    lambda("transform_keys", &[Map], |typer, map, keys| {
        typer.call("map_from_arrays", vec![keys, typer.call("map_values", vec![map])?])
    }),
    lambda("transform_values", &[Map], |typer, map, values| {
        typer.call("map_from_arrays", vec![typer.call("map_keys", vec![map])?, values])
    }),
    rewrite("named_struct", &[Any, Any, Many(&Any)], named_struct),
    // Where Spark names a field after a column or an alias, the binder calls `named_struct` instead.
    rewrite("struct", &[Any, Many(&Any)], |typer, args| {
        Ok(typer.struct_of(
            args.into_iter().enumerate().map(|(index, value)| (format!("col{}", index + 1), value)),
        ))
    }),
    typed(
        "$struct",
        &[Many(&Any)],
        |_, _| unreachable!("`struct_of` gives the type"),
        |input| Ok(nested::structs(input.columns(), None, input.rows)),
    )
    .taking_nulls()
    .infallible(),
];

impl Typer<'_> {
    pub fn struct_of<N: Into<String>>(&self, fields: impl IntoIterator<Item = (N, Expr)>) -> Expr {
        let (names, values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let ty = Type::struct_of(names.into_iter().zip(values.iter().map(|value| value.ty().clone())));
        let function = Function::named("$struct").expect("it is defined above");
        self.failing(crate::OnFailure::Stop).build(crate::Op::Function(function), values, ty)
    }
}

fn entries_of(map: &Type) -> Type {
    Type::array_of(map.element().expect("it is a map"))
}

fn in_pairs(args: Vec<Expr>, name: &str) -> Result<(Vec<Expr>, Vec<Expr>)> {
    if !args.len().is_multiple_of(2) {
        bail!(Usage, "{name} takes its arguments in pairs");
    }
    Ok((args.iter().step_by(2).cloned().collect(), args.into_iter().skip(1).step_by(2).collect()))
}

fn named_struct(typer: &Typer, args: Vec<Expr>) -> Result<Expr> {
    let (names, values) = in_pairs(args, "named_struct")?;
    let names = names.iter().map(|name| constant_text(name, "a field's name")).collect::<Result<Vec<_>>>()?;
    let spelt = |name: &str| if typer.is_hive() { name.to_lowercase() } else { name.into() };
    Ok(typer.struct_of(names.into_iter().map(spelt).zip(values)))
}

fn map(typer: &Typer, args: Vec<Expr>) -> Result<Expr> {
    let (keys, values) = in_pairs(args, "map")?;
    typer.call("map_from_arrays", vec![typer.call("array", keys)?, typer.call("array", values)?])
}

fn map_from_arrays(typer: &Typer, args: Vec<Expr>) -> Result<Expr> {
    let [keys, values] = exactly(args);
    typer.sharing(keys, |keys| {
        typer.sharing(values, |values| {
            let entry = |key, index| {
                Ok(typer
                    .struct_of([("key", key), ("value", typer.call("get", vec![values.clone(), index])?)]))
            };
            let map = typer.call("map_from_entries", vec![typer.each(keys.clone(), entry)?])?;
            let sizes = [keys, values].map(|array| typer.call("array_size", vec![array.clone()]));
            let differ = typer.call("<>", sizes.into_iter().collect::<Result<_>>()?)?;
            let map =
                typer.call("$unless", vec![map, differ, Expr::text("a map needs as many values as keys")])?;
            typer.case(vec![(typer.not(typer.is_null(values.clone()))?, map)], None)
        })
    })
}

fn map_of_entries(_: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    match args[0].ty().element().as_ref().map(Type::fields) {
        Some([key, value]) => Ok(Type::map_of(key.ty.clone(), value.ty.clone())),
        _ => bail!(Usage, "map_from_entries takes an array of structs of two fields"),
    }
}

/// For a key that is repeated, Hive keeps the first place and the last value. Spark stops, unless it is set to do the same.
fn without_repeats(input: &Input) -> Result<ArrayRef> {
    let entries = elements(input, 0);
    let keys = nested::field(entries, 0);
    let ranks = ranks(&keys);
    let key_type = &input.ty.element().expect("it is a map").fields()[0].ty.clone();
    let mut places = HashMap::default();
    choose(input, |range, _, kept| {
        places.clear();
        for entry in range {
            match places.get(&ranks.row(entry)) {
                _ if entries.is_null(entry) => return Ok(false),
                _ if keys.is_null(entry) && input.is_hive() => {}
                _ if keys.is_null(entry) => return Err(Fault::Fatal("a map's key is NULL".into())),
                Some(&place) if input.dialect.last_value_wins => kept[place] = entry as u32,
                Some(_) => {
                    let key = format::text_of(&keys, key_type, entry).unwrap_or_default();
                    return Err(Fault::Fatal(format!("a map has the key {} twice", Shown(&key))));
                }
                None => {
                    places.insert(ranks.row(entry), kept.len());
                    kept.push(entry as u32);
                }
            }
        }
        Ok(true)
    })
}

fn pairs(input: &Input) -> Result<ArrayRef> {
    let (between_pairs, within_pairs) = (input.prepare(1, Pattern::new)?, input.prepare(2, Pattern::new)?);
    let [text, between, within] = [0, 1, 2].map(|index| input.arg::<&[u8]>(index));
    let (mut ends, mut keys, mut values) = (ListEnds::default(), Strings::default(), Strings::default());
    for row in 0..input.rows {
        if !input.is_wanted(row) {
            ends.push_null();
            continue;
        }
        let mut pairs =
            between_pairs.with(between(row), |pattern| patterns::split(pattern, text(row), usize::MAX))?;
        while pairs.pop_if(|last| input.is_hive() && last.is_empty() && !text(row).is_empty()).is_some() {}
        for pair in pairs {
            let halves = within_pairs.with(within(row), |pattern| patterns::split(pattern, pair, 1))?;
            keys.push(Some(halves[0]));
            values.push(halves.get(1).copied());
        }
        ends.end_at(keys.rows());
    }
    let entries = keys.rows();
    Ok(ends.finish(nested::structs(vec![keys.finish(), values.finish()], None, entries)))
}

fn value_type(typer: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    let Type::Map(key, value) = args[0].ty().clone() else { unreachable!("the parameter is a map") };
    let (keys, wanted) =
        typer.comparable(typer.typing.new_column("key", Type::clone(&key)).expr(), args[1].clone(), false)?;
    *args = vec![typer.cast(args[0].clone(), &Type::map_of(keys.ty().clone(), Type::clone(&value)))?, wanted];
    Ok(Type::clone(&value))
}

fn value_of_key(input: &Input) -> Result<ArrayRef> {
    let entries = Lists::of(&input.args[0].column).elements();
    let (keys, values, wanted) = (nested::field(entries, 0), nested::field(entries, 1), &input.args[1]);
    let find = |is_it: &dyn Fn(usize, usize) -> bool| {
        take_each(input, &values, |mut range, row| {
            Ok(range
                .find(|&entry| keys.is_valid(entry) && is_it(entry, wanted.slot(row)))
                .map(|entry| entry as i32))
        })
    };
    if let Some((keys, wanted)) = keys.as_binary_view_opt().zip(wanted.column.as_binary_view_opt()) {
        return find(&|entry, slot| keys.value(entry) == wanted.value(slot));
    }
    let (keys, wanted) = (ranks(&keys), ranks(&wanted.column));
    find(&|entry, slot| keys.row(entry) == wanted.row(slot))
}
