//! Digests, and numbers and bytes in other notations.

use arrow::array::ArrayRef;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::Md5;
use mrjoin_core::error::{Result, bail};
use mrjoin_values::{Scalar, Type};
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::Param::{Any, Bytes, Int, Long, Many, Text};
use super::constant_text;
use super::definition::{Function, kernel, rewrite, typed};
use crate::expr::Expr;
use crate::failure::{Fault, Outcome};
use crate::java::{Random, hash, unbase64};
use crate::kernels::Input;
use crate::typer::Typer;

pub static FUNCTIONS: &[Function] = &[
    kernel("md5", &[Bytes], Text, |input| input.map(digest::<Md5>)),
    kernel("sha1 sha", &[Bytes], Text, |input| input.map(digest::<Sha1>)),
    kernel("sha2", &[Bytes, Int], Text, |input| input.map(sha2)),
    kernel("crc32", &[Bytes], Long, |input| input.map(|bytes: &[u8]| i64::from(crc32fast::hash(bytes)))),
    typed("hash", &[Any, Many(&Any)], hashable, hash).taking_nulls(),
    rewrite("hex", &[Any], |typer, args| {
        typer.call(if args[0].ty().is_number() { "$hex_number" } else { "$hex" }, args)
    }),
    kernel("$hex_number", &[Long], Text, |input| input.map(|number: i64| format!("{number:X}"))),
    kernel("$hex", &[Bytes], Text, |input| input.map(|bytes: &[u8]| hex(bytes, b"0123456789ABCDEF"))),
    kernel("unhex", &[Text], Bytes, |input| input.map(unhex)),
    kernel("bin", &[Long], Text, |input| input.map(|number: i64| format!("{number:b}"))),
    kernel("conv", &[Text, Int, Int], Text, |input| {
        input.map(|text, from, to| conv(text, from, to, input.dialect.is_ansi))
    }),
    // Spark breaks the lines, as for mail.
    kernel("base64", &[Bytes], Text, |input| {
        let line = if input.is_hive() { usize::MAX } else { 76 };
        input.map(|bytes: &[u8]| {
            Vec::from_iter(STANDARD.encode(bytes).as_bytes().chunks(line)).join(&b"\r\n"[..])
        })
    }),
    kernel("unbase64", &[Text], Bytes, |input| input.map(unbase64)),
    rewrite("encode", &[Text, Text], |typer, args| recode(typer, args, Type::Binary)),
    rewrite("decode", &[Bytes, Text], |typer, args| recode(typer, args, Type::String)),
    kernel("uuid", &[], Text, |input| {
        let mut random = Random::new(None, mrjoin_values::Engine::Spark);
        input.each(|_| uuid(&mut random))
    })
    .volatile()
    .infallible(),
];

fn hex(bytes: &[u8], digits: &[u8; 16]) -> Vec<u8> {
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|half| digits[usize::from(half)]).collect()
}

fn digest<D: Digest>(bytes: &[u8]) -> Vec<u8> {
    hex(&D::digest(bytes), b"0123456789abcdef")
}

fn sha2(bytes: &[u8], bits: i32) -> Option<Vec<u8>> {
    match bits {
        224 => Some(digest::<Sha224>(bytes)),
        0 | 256 => Some(digest::<Sha256>(bytes)),
        384 => Some(digest::<Sha384>(bytes)),
        512 => Some(digest::<Sha512>(bytes)),
        _ => None,
    }
}

fn hashable(typer: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    if typer.is_hive() && args.iter().any(|arg| arg.ty().contains(&Type::is_decimal)) {
        bail!(Usage, "Hive's hash of a decimal is not supported");
    }
    Ok(Type::Int)
}

fn hash(input: &Input) -> Result<ArrayRef> {
    let ty = Type::struct_of(input.types.iter().map(|ty| ("", ty.clone())));
    input.each(|row| {
        let values =
            Scalar::Nested(input.args.iter().map(|arg| Scalar::at(&arg.column, arg.slot(row))).collect());
        if input.is_hive() {
            hash::of_hive(&values, &ty)
        } else {
            hash::of_spark(&values, &ty, 42, &input.dialect.zone) as i32
        }
    })
}

fn unhex(text: &[u8]) -> Option<Vec<u8>> {
    let byte = |digits: &[u8]| {
        digits.iter().try_fold(0, |byte, &digit| Some(byte << 4 | char::from(digit).to_digit(16)? as u8))
    };
    text.rchunks(2).rev().map(byte).collect()
}

/// The digits up to the first that is none, as 64 bits without a sign. A negative base gives the result one.
fn conv(text: &[u8], from: i32, to: i32, is_ansi: bool) -> Outcome<Option<Vec<u8>>> {
    let text = text.trim_ascii();
    if !(2..=36).contains(&from) || !(2..=36).contains(&to.unsigned_abs()) || text.is_empty() {
        return Ok(None);
    }
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let mut digits = unsigned.iter().map_while(|&digit| char::from(digit).to_digit(from as u32));
    let mut value = match digits
        .try_fold(0u64, |value, digit| value.checked_mul(from as u64)?.checked_add(digit.into()))
    {
        None if is_ansi => return Err(Fault::overflow("conv")),
        value => value.unwrap_or(u64::MAX),
    };
    let mut is_negative = unsigned.len() < text.len();
    if is_negative && to > 0 {
        value = if (value as i64) < 0 { u64::MAX } else { value.wrapping_neg() };
    } else if to < 0 && (value as i64) < 0 {
        (value, is_negative) = (value.wrapping_neg(), true);
    }
    let (base, mut result) = (u64::from(to.unsigned_abs()), Vec::new());
    while value > 0 || result.is_empty() {
        result.push(b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[(value % base) as usize]);
        value /= base;
    }
    if is_negative && to < 0 {
        result.push(b'-');
    }
    result.reverse();
    Ok(Some(result))
}

pub(super) fn check_utf8(encoding: &Expr) -> Result<()> {
    match constant_text(encoding, "the encoding")? {
        name if name.eq_ignore_ascii_case("UTF-8") || name.eq_ignore_ascii_case("UTF8") => Ok(()),
        other => bail!(Usage, "the encoding {other} is not supported; only UTF-8 is"),
    }
}

fn recode(typer: &Typer, mut args: Vec<Expr>, to: Type) -> Result<Expr> {
    check_utf8(&args[1])?;
    typer.cast(args.remove(0), &to)
}

/// Of version 4, which is random but for six bits.
fn uuid(random: &mut Random) -> Vec<u8> {
    let mut bytes: [u8; 16] = std::array::from_fn(|_| (random.next_double() * 256.0) as u8);
    bytes[6] = bytes[6] & 0x0F | 0x40;
    bytes[8] = bytes[8] & 0x3F | 0x80;
    mrjoin_values::format::uuid(bytes)
}
