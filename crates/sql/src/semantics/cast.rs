//! CAST and TRY_CAST, where Arrow's would read, write or round a value otherwise than Spark's.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use datafusion::arrow::compute::{self, CastOptions};
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType,
};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use mrjoin_core::error::{Result, bail, error};
use mrjoin_core::text::Shown;

use super::types::{is_text, widens_to};
use crate::failure::{Fallible, Ours, carried};
use crate::values::format::formatter;
use crate::values::parse::{self, Rules};
use crate::values::strings::Strings;
use crate::values::{SECOND, TEXT, TIMESTAMP, Zone, type_name};

/// Whether a cast is left to the library. Its optimiser removes those, even where they lose digits.
pub fn is_transparent(from: &DataType, to: &DataType) -> bool {
    widens_to(from, to) || (is_arrows(from, to) && (to.is_floating() || !to.is_numeric()))
}

/// What a cast of ours turns into text.
pub fn operand_of_text(expr: &Expr) -> Option<&Expr> {
    let Expr::ScalarFunction(call) = expr else { return None };
    call.func.inner().downcast_ref::<Cast>().filter(|cast| cast.to == TEXT).map(|_| &call.args[0])
}

/// Whether Arrow's own cast is right.
fn is_arrows(from: &DataType, to: &DataType) -> bool {
    let is_exact =
        |data_type: &DataType| data_type.is_integer() || matches!(data_type, DataType::Decimal128(..));
    from == to
        || from.is_null()
        || (is_text(from) && is_text(to))
        || (is_exact(from) && is_exact(to))
        || ((from.is_integer() || from.is_floating()) && to.is_floating())
        || (from == &DataType::Date32 && to == &TIMESTAMP)
}

pub fn cast(array: &ArrayRef, to: &DataType, rules: Rules) -> Result<ArrayRef> {
    let from = array.data_type();
    let by_arrow = |array: &ArrayRef, to: &DataType| {
        let options = CastOptions { safe: rules.is_lenient, ..Default::default() };
        compute::cast_with_options(array, to, &options).ours().map_err(|error| error.at("overflow in a cast"))
    };
    match (from, to) {
        _ if is_arrows(from, to) => by_arrow(array, to),
        _ if array.null_count() == array.len() && !array.is_empty() => Ok(new_null_array(to, array.len())),
        (DataType::Utf8, _) => cast(&by_arrow(array, &TEXT)?, to, rules),
        (DataType::Utf8View, DataType::BinaryView) => by_arrow(array, to),
        (DataType::Utf8View, _) => from_text(array, to, rules),
        _ if is_text(to) => by_arrow(&to_text(array)?, to),
        // Spark takes a double's shortest digits, and not its binary value.
        (DataType::Float32 | DataType::Float64, DataType::Decimal128(..)) => {
            from_text(&to_text(&by_arrow(array, &DataType::Float64)?)?, to, rules)
        }
        (&DataType::Decimal128(_, scale), DataType::Float64) if is_small(array, scale) => {
            let divisor = 10f64.powi(scale.into());
            Ok(Arc::new(
                array
                    .as_primitive::<Decimal128Type>()
                    .unary::<_, Float64Type>(|value| value as i64 as f64 / divisor),
            ))
        }
        (DataType::Decimal128(..), DataType::Float32 | DataType::Float64) => {
            from_text(&to_text(array)?, to, rules)
        }
        (DataType::Float32 | DataType::Float64, _) if to.is_integer() => by_arrow(array, to),
        (DataType::Boolean, _) if to.is_numeric() => by_arrow(&by_arrow(array, &DataType::Int8)?, to),
        (_, DataType::Boolean) if from.is_numeric() => by_arrow(&by_arrow(array, &DataType::Float64)?, to),
        (DataType::Timestamp(..), DataType::Date32) => by_arrow(array, to),
        (DataType::Timestamp(..), _) if to.is_integer() => {
            let clocks = array.as_primitive::<TimestampMicrosecondType>();
            by_arrow(
                &(Arc::new(
                    clocks.unary::<_, Int64Type>(|clock| rules.zone.instant_of(clock).div_euclid(SECOND)),
                ) as _),
                to,
            )
        }
        (_, DataType::Timestamp(..)) if from.is_integer() => {
            let seconds = by_arrow(array, &DataType::Int64)?;
            let clock = |seconds: i64| {
                seconds
                    .checked_mul(SECOND)
                    .map(|instant| rules.zone.clock_at(instant))
                    .ok_or_else(super::rows::out_of_range)
            };
            Ok(Arc::new(
                seconds.as_primitive::<Int64Type>().try_unary::<_, TimestampMicrosecondType, _>(clock)?,
            ))
        }
        _ => bail!(Usage, "a {} cannot be cast to {}", type_name(from), type_name(to)),
    }
}

/// Whether one division of doubles rounds each value rightly.
fn is_small(decimals: &ArrayRef, scale: i8) -> bool {
    scale <= 22
        && decimals
            .as_primitive::<Decimal128Type>()
            .values()
            .iter()
            .all(|value| value.unsigned_abs() < 1 << 53)
}

fn from_text(array: &ArrayRef, to: &DataType, rules: Rules) -> Result<ArrayRef> {
    let text = array.as_string_view();
    let value = |row: usize| text.is_valid(row).then(|| text.value(row).as_bytes().trim_ascii());
    parse::column(to, text.len(), value, rules).map_err(|row| {
        let value = Shown(if row < text.len() { text.value(row).as_bytes() } else { b"" });
        error!(Data, "{value} cannot be cast to {}; TRY_CAST gives NULL for such values", type_name(to))
    })
}

fn to_text(array: &ArrayRef) -> Result<ArrayRef> {
    let (format, mut strings, mut text) =
        (formatter(array)?, Strings::with_capacity(array.len()), Vec::new());
    for row in 0..array.len() {
        text.clear();
        strings.push(array.is_valid(row).then(|| format(row, &mut text)).map(|()| &text[..]));
    }
    // SAFETY: formatters write UTF-8.
    Ok(unsafe { strings.finish(&TEXT) })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Cast {
    name: String,
    to: DataType,
    is_lenient: bool,
    signature: Signature,
}

/// The type that a function casts to and whether it is lenient, if it is a cast.
pub fn of(function: &ScalarUDF) -> Option<(&DataType, bool)> {
    function.inner().downcast_ref::<Cast>().map(|cast| (&cast.to, cast.is_lenient))
}

pub fn call(expr: Expr, to: &DataType, is_lenient: bool) -> Expr {
    let name = format!("{}{}", if is_lenient { "try_" } else { "" }, type_name(to));
    let cast = Cast { name, to: to.clone(), is_lenient, signature: Signature::any(1, Volatility::Immutable) };
    ScalarUDF::new_from_impl(cast).call(vec![expr])
}

impl ScalarUDFImpl for Cast {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Fallible<DataType> {
        Ok(self.to.clone())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Fallible<ColumnarValue> {
        let zone =
            args.config_options.execution.time_zone.as_deref().and_then(Zone::named).unwrap_or_default();
        let rules = Rules { is_lenient: self.is_lenient, is_exact: false, zone };
        cast(&args.args[0].to_array(args.number_rows)?, &self.to, rules)
            .map(ColumnarValue::Array)
            .map_err(carried)
    }
}
