//! Functions of text. Positions count characters, from 1.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray};
use memchr::memmem;
use mrjoin_core::error::Result;
use mrjoin_core::rows::MAX_ROW;
use mrjoin_values::nested::Lists;
use mrjoin_values::{Type, chars};

use super::Param::{Any, Boolean, Bytes, Int, Long, Many, Or, Text};
use super::definition::{Function, kernel, rewrite, typed};
use super::exactly;
use crate::expr::Expr;
use crate::failure::{Fault, Outcome};
use crate::kernels::Input;
use crate::typer::Typer;

pub static FUNCTIONS: &[Function] = &[
    kernel("length char_length character_length len", &[Bytes], Int, |input| match input.types[0] {
        Type::Binary => input.map(|bytes: &[u8]| bytes.len() as i32),
        _ => input.map(|text: &[u8]| chars::count(text) as i32),
    })
    .infallible(),
    kernel("octet_length", &[Bytes], Int, |input| input.map(|bytes: &[u8]| bytes.len() as i32)).infallible(),
    kernel("lower lcase", &[Text], Text, |input| {
        recase(input, <[u8]>::make_ascii_lowercase, str::to_lowercase)
    })
    .infallible(),
    kernel("upper ucase", &[Text], Text, |input| {
        recase(input, <[u8]>::make_ascii_uppercase, str::to_uppercase)
    })
    .infallible(),
    kernel("initcap", &[Text], Text, |input| input.map(initcap)),
    kernel("trim btrim", &[Text, Or(&Text, " ")], Text, |input| {
        input.map(|text, unwanted| trim_end(trim_start(text, unwanted), unwanted))
    })
    .infallible(),
    rewrite("ltrim", &[Text], |typer, args| typer.call("$trim_leading", args)),
    rewrite("rtrim", &[Text], |typer, args| typer.call("$trim_trailing", args)),
    kernel("$trim_leading", &[Text, Or(&Text, " ")], Text, |input| input.map(trim_start)).infallible(),
    kernel("$trim_trailing", &[Text, Or(&Text, " ")], Text, |input| input.map(trim_end)).infallible(),
    kernel("lpad", &[Text, Int, Or(&Text, " ")], Text, |input| pad(input, true)),
    kernel("rpad", &[Text, Int, Or(&Text, " ")], Text, |input| pad(input, false)),
    kernel("substr substring", &[Text, Int, Or(&Int, "2147483647")], Text, |input| {
        let is_hive = input.is_hive();
        input.map(|text, position: i32, length| {
            let starts_before =
                is_hive && position < 0 && position.unsigned_abs() as usize > chars::count(text);
            substring(text, position, if starts_before { 0 } else { length })
        })
    })
    .infallible(),
    kernel("left", &[Text, Int], Text, |input| input.map(|text, length| substring(text, 1, length)))
        .infallible(),
    kernel("right", &[Text, Int], Text, |input| {
        input.map(|text, length: i32| substring(text, -length.max(0), if length > 0 { i32::MAX } else { 0 }))
    })
    .infallible(),
    kernel("substring_index", &[Text, Text, Int], Text, |input| input.map(substring_index)).infallible(),
    kernel("split_part", &[Text, Text, Int], Text, |input| input.map(split_part)),
    rewrite("concat", &[Any, Many(&Any)], |typer, args| {
        match args.iter().any(|arg| matches!(arg.ty(), Type::Array(_))) {
            true => typer.call("flatten", vec![typer.call("array", args)?]),
            false => typer.call("$concat", args.into_iter().flat_map(operands_of_concat).collect()),
        }
    }),
    kernel("$concat", &[Many(&Text)], Text, concat).infallible(),
    typed("concat_ws", &[Text, Many(&Any)], texts_or_arrays, concat_ws).taking_nulls().infallible(),
    kernel("repeat", &[Text, Int], Text, |input| {
        input.map(|text: &[u8], times: i32| within_limit(text.len(), times).map(|times| text.repeat(times)))
    }),
    rewrite("space", &[Int], |typer, mut args| typer.call("repeat", vec![Expr::text(" "), args.remove(0)])),
    rewrite("reverse", &[Any], |typer, args| {
        typer.call(if matches!(args[0].ty(), Type::Array(_)) { "$reverse_array" } else { "$reverse" }, args)
    }),
    kernel("$reverse", &[Text], Text, |input| {
        input.map(|text: &[u8]| {
            Vec::from_iter(chars::each(text)).into_iter().rev().flatten().copied().collect::<Vec<u8>>()
        })
    }),
    kernel("replace", &[Text, Text, Or(&Text, "")], Text, |input| match input.is_hive() {
        true => input.map(replace_as_hive),
        false => input.map(replace),
    }),
    kernel("translate", &[Text, Text, Text], Text, |input| input.map(translate)),
    rewrite("instr", &[Text, Text], |typer, args| {
        let [text, wanted] = exactly(args);
        typer.call("locate", vec![wanted, text])
    }),
    kernel("locate position", &[Text, Text, Or(&Int, "1")], Int, |input| input.map(locate))
        .taking_nulls()
        .infallible(),
    kernel("find_in_set", &[Text, Text], Int, |input| {
        input.map(|wanted: &[u8], set: &[u8]| {
            set.split(|&byte| byte == b',')
                .position(|item| item == wanted)
                .map_or(0, |index| index as i32 + 1)
        })
    }),
    kernel("startswith", &[Text, Text], Boolean, |input| input.map(<[u8]>::starts_with)).infallible(),
    kernel("endswith", &[Text, Text], Boolean, |input| input.map(<[u8]>::ends_with)).infallible(),
    kernel("contains", &[Text, Text], Boolean, |input| {
        input.map(|text, wanted| memmem::find(text, wanted).is_some())
    })
    .infallible(),
    kernel("ascii", &[Text], Int, |input| {
        input.map(|text: &[u8]| {
            match text.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
                Some(first) if !input.is_hive() => first as i32,
                _ => text.first().map_or(0, |&byte| i32::from(byte as i8)),
            }
        })
    }),
    kernel("chr char", &[Long], Text, |input| {
        input.map(|code: i64| if code < 0 { String::new() } else { char::from(code as u8).into() })
    }),
    kernel("levenshtein", &[Text, Text], Int, |input| {
        input.map(|a: &[u8], b: &[u8]| {
            strsim::generic_levenshtein(&Vec::from_iter(chars::each(a)), &Vec::from_iter(chars::each(b)))
                as i32
        })
    }),
    rewrite("elt", &[Int, Text, Many(&Text)], |typer, mut args| {
        let index = typer.call("-", vec![args.remove(0), Expr::integer(1, Type::Int)])?;
        typer.call("[]", vec![typer.call("array", args)?, index])
    }),
];

fn recase(input: &Input, of_ascii: fn(&mut [u8]), of_any: fn(&str) -> String) -> Result<ArrayRef> {
    let text = input.arg::<&[u8]>(0);
    input.write(|row, out| {
        if text(row).is_ascii() {
            out.extend_from_slice(text(row));
            of_ascii(out);
        } else {
            for chunk in text(row).utf8_chunks() {
                out.extend(of_any(chunk.valid()).bytes().chain(chunk.invalid().iter().copied()));
            }
        }
        Ok(true)
    })
}

fn initcap(text: &[u8]) -> Vec<u8> {
    let (mut result, mut starts_word) = (Vec::new(), true);
    for character in chars::each(text) {
        match str::from_utf8(character) {
            Ok(letter) => {
                result.extend(if starts_word { letter.to_uppercase() } else { letter.to_lowercase() }.bytes())
            }
            Err(_) => result.extend(character),
        }
        starts_word = character == b" ";
    }
    result
}

fn trim_start<'a>(mut text: &'a [u8], unwanted: &[u8]) -> &'a [u8] {
    if let [only] = unwanted {
        return &text[text.iter().position(|byte| byte != only).unwrap_or(text.len())..];
    }
    while let Some(rest) = chars::each(unwanted).find_map(|character| text.strip_prefix(character)) {
        text = rest;
    }
    text
}

fn trim_end<'a>(mut text: &'a [u8], unwanted: &[u8]) -> &'a [u8] {
    if let [only] = unwanted {
        return &text[..text.iter().rposition(|byte| byte != only).map_or(0, |last| last + 1)];
    }
    while let Some(rest) = chars::each(unwanted).find_map(|character| text.strip_suffix(character)) {
        text = rest;
    }
    text
}

/// A negative position counts from the end.
#[inline]
fn substring(text: &[u8], position: i32, length: i32) -> &[u8] {
    let start = if position < 0 {
        chars::count(text) as i64 + i64::from(position)
    } else {
        i64::from(position.max(1)) - 1
    };
    let rest = &text[chars::offset(text, start.max(0) as usize)..];
    &rest[..chars::offset(rest, (i64::from(length) + start.min(0)).max(0) as usize)]
}

pub(super) fn too_long() -> Fault {
    Fault::Fatal("the result would be longer than a row may be".into())
}

fn within_limit(length: usize, times: i32) -> Outcome<usize> {
    let times = times.max(0) as usize;
    if times.saturating_mul(length) > MAX_ROW { Err(too_long()) } else { Ok(times) }
}

fn pad(input: &Input, pads_left: bool) -> Result<ArrayRef> {
    input.map(|text: &[u8], length: i32, padding: &[u8]| -> Outcome<Option<Vec<u8>>> {
        let kept = substring(text, 1, length);
        let missing = within_limit(1, length)? - chars::count(kept);
        if input.is_hive() && (length < 0 || padding.is_empty()) {
            return Ok(None);
        }
        let added: Vec<u8> = chars::each(padding).cycle().take(missing).flatten().copied().collect();
        Ok(Some(if pads_left { [&added, kept] } else { [kept, &added] }.concat()))
    })
}

fn substring_index<'a>(text: &'a [u8], delimiter: &[u8], count: i32) -> &'a [u8] {
    // Occurrences may overlap.
    let mut starts = (0..text.len()).filter(|&at| text[at..].starts_with(delimiter));
    match count {
        _ if count == 0 || delimiter.is_empty() => b"",
        1.. => starts.nth(count as usize - 1).map_or(text, |at| &text[..at]),
        _ => starts
            .nth_back(count.unsigned_abs() as usize - 1)
            .map_or(text, |at| &text[at + delimiter.len()..]),
    }
}

/// The text between the occurrences of a delimiter.
pub(super) fn pieces<'a>(text: &'a [u8], delimiter: &[u8]) -> Vec<&'a [u8]> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    let mut cut = |at: usize| {
        pieces.push(&text[start..at]);
        start = at + delimiter.len();
    };
    match delimiter {
        [] => {}
        [byte] => memchr::memchr_iter(*byte, text).for_each(&mut cut),
        _ => memmem::find_iter(text, delimiter).for_each(&mut cut),
    }
    cut(text.len());
    pieces
}

fn split_part<'a>(text: &'a [u8], delimiter: &[u8], number: i32) -> Outcome<&'a [u8]> {
    let pieces = pieces(text, delimiter);
    let index = match number {
        0 => return Err(Fault::Fatal("split_part counts parts from 1".into())),
        1.. => Some(number as usize - 1),
        _ => pieces.len().checked_sub(number.unsigned_abs() as usize),
    };
    Ok(index.and_then(|index| pieces.get(index).copied()).unwrap_or_default())
}

/// `a || b || c` is one call.
fn operands_of_concat(arg: Expr) -> Vec<Expr> {
    if arg.is_call_of("$concat") { arg.args().to_vec() } else { vec![arg] }
}

fn concat(input: &Input) -> Result<ArrayRef> {
    let parts: Vec<_> = (0..input.args.len()).map(|index| input.arg::<&[u8]>(index)).collect();
    input.write(|row, out| {
        parts.iter().for_each(|part| out.extend_from_slice(part(row)));
        Ok(true)
    })
}

fn texts_or_arrays(typer: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    for arg in args {
        let ty = if matches!(arg.ty(), Type::Array(_)) { Type::array_of(Type::String) } else { Type::String };
        *arg = typer.cast(arg.clone(), &ty)?;
    }
    Ok(Type::String)
}

/// NULLs are left out, in arrays too.
fn concat_ws(input: &Input) -> Result<ArrayRef> {
    let separator = input.arg::<Option<&[u8]>>(0);
    input.write(|row, out| {
        let Some(separator) = separator(row) else { return Ok(false) };
        for arg in &input.args[1..] {
            let slot = arg.slot(row);
            let (texts, slots) = match arg.column.as_binary_view_opt() {
                Some(texts) => (texts, slot..slot + 1),
                None => {
                    (Lists::of(&arg.column).elements().as_binary_view(), Lists::of(&arg.column).range(slot))
                }
            };
            for slot in slots.filter(|&slot| texts.is_valid(slot)) {
                out.extend_from_slice(texts.value(slot));
                out.extend_from_slice(separator);
            }
        }
        out.truncate(out.len().saturating_sub(separator.len()));
        Ok(true)
    })
}

fn replace<'a>(text: &'a [u8], old: &[u8], new: &[u8]) -> Outcome<Cow<'a, [u8]>> {
    match pieces(text, old) {
        pieces if pieces.len() == 1 => Ok(text.into()),
        pieces if pieces.len() * new.len() > MAX_ROW => Err(too_long()),
        pieces => Ok(pieces.join(new).into()),
    }
}

/// Hive finds the empty string before, between and after the characters.
fn replace_as_hive<'a>(text: &'a [u8], old: &[u8], new: &[u8]) -> Outcome<Cow<'a, [u8]>> {
    if !old.is_empty() {
        return replace(text, old, new);
    } else if text.len() * new.len() > MAX_ROW {
        return Err(too_long());
    }
    let after_each = chars::each(text).flat_map(|character| [character, new]);
    Ok(new.iter().chain(after_each.flatten()).copied().collect())
}

fn translate(text: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let translated = |character| match chars::each(from).position(|known| known == character) {
        Some(index) => chars::each(to).nth(index).unwrap_or_default(),
        None => character,
    };
    chars::each(text).flat_map(translated).copied().collect()
}

fn locate(wanted: Option<&[u8]>, text: Option<&[u8]>, from: Option<i32>) -> Option<i32> {
    let Some(from) = from else { return Some(0) };
    let (wanted, rest) = (wanted?, substring(text?, from, i32::MAX));
    Some(match memmem::find(rest, wanted) {
        _ if from < 1 => 0,
        _ if wanted.is_empty() => 1,
        found => found.map_or(0, |at| from + chars::count(&rest[..at]) as i32),
    })
}
