//! A scalar function with Spark's signature, and a body that is the library's or ours.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use mrjoin_core::error::Result;

use super::rows::{self, Row, Value};
use super::types::{common_of, is_text};
use crate::failure::{Fallible, carried, unfit};
use crate::values::{TEXT, TIMESTAMP, Zone, type_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    Text,
    Long,
    Double,
    Date,
    Timestamp,
    /// Any number, as it is.
    Number,
    /// The type in which all such arguments meet.
    Common,
    /// That, in a function that orders them.
    Ordered,
}

pub enum Takes {
    /// These, of which so many are required.
    List(&'static [Param], usize),
    /// Any number of these, from so many.
    Many(Param, usize),
    /// So many numbers or dates, which this brings to the types that the body needs.
    Operands(usize, fn(&[DataType]) -> Fallible<Vec<DataType>>),
}

pub enum Gives {
    Type(DataType),
    /// From the arguments' types, and the last of them if it is an integer literal.
    Derived(fn(&[DataType], Option<i64>) -> Fallible<DataType>),
}

pub enum Body {
    Library(fn() -> Arc<ScalarUDF>),
    /// It is not called for a row with a null, whose result is null.
    Row(for<'a> fn(&Row<'a>) -> Result<Value<'a>>),
    RowWithNulls(for<'a> fn(&Row<'a>) -> Result<Value<'a>>),
    Columns(fn(&[ColumnarValue], usize, &DataType) -> Fallible<ArrayRef>),
    /// An expression that takes its place, once the arguments have their types.
    Expansion(fn(Vec<Expr>, &SimplifyContext) -> Fallible<Expr>),
}

pub struct Function {
    /// With spaces between them.
    pub names: &'static str,
    pub takes: Takes,
    pub gives: Gives,
    pub body: Body,
}

impl Function {
    pub(super) fn as_udf(&'static self) -> Arc<ScalarUDF> {
        Arc::new(ScalarUDF::new_from_impl(Udf(self)))
    }

    pub fn of(udf: &ScalarUDF) -> Option<&'static Function> {
        udf.inner().downcast_ref::<Udf>().map(|udf| udf.0)
    }

    pub fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    pub fn takes_count(&self, count: usize) -> bool {
        match self.takes {
            Takes::List(params, required) => (required..=params.len()).contains(&count),
            Takes::Many(_, required) => count >= required,
            Takes::Operands(operands, _) => count == operands,
        }
    }

    pub fn param(&self, index: usize) -> Param {
        match self.takes {
            Takes::List(params, _) => params[index],
            Takes::Many(param, _) => param,
            Takes::Operands(..) => Param::Number,
        }
    }

    fn coerce(&self, given: &[DataType]) -> Fallible<Vec<DataType>> {
        if let Takes::Operands(_, coerce) = self.takes {
            return coerce(given);
        }
        let coerce = |(index, from): (usize, &DataType)| {
            let is_open = is_text(from) || from.is_null();
            Ok(match self.param(index) {
                Param::Text => TEXT,
                Param::Long if is_open || from.is_numeric() => DataType::Int64,
                Param::Double | Param::Number if is_open => DataType::Float64,
                Param::Double if from.is_numeric() => DataType::Float64,
                Param::Number if from.is_numeric() => from.clone(),
                Param::Date if is_open || matches!(from, DataType::Date32 | DataType::Timestamp(..)) => {
                    DataType::Date32
                }
                Param::Timestamp if is_open || matches!(from, DataType::Date32 | DataType::Timestamp(..)) => {
                    TIMESTAMP
                }
                Param::Common | Param::Ordered => common_of(given)?,
                wanted => {
                    let (name, wanted) =
                        (self.name().trim_start_matches('$'), format!("{wanted:?}").to_lowercase());
                    return Err(unfit(format!(
                        "{name} takes a {wanted} as argument {}, and not a {}",
                        index + 1,
                        type_name(from)
                    )));
                }
            })
        };
        given.iter().enumerate().map(coerce).collect()
    }
}

#[derive(Clone, Copy)]
struct Udf(&'static Function);

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        self.0.name().trim_start_matches('$')
    }

    fn signature(&self) -> &Signature {
        static SIGNATURE: LazyLock<Signature> =
            LazyLock::new(|| Signature::user_defined(Volatility::Immutable));
        static NULLARY: LazyLock<Signature> = LazyLock::new(|| Signature::nullary(Volatility::Stable));
        if matches!(self.0.takes, Takes::List([], _)) { &NULLARY } else { &SIGNATURE }
    }

    fn coerce_types(&self, given: &[DataType]) -> Fallible<Vec<DataType>> {
        self.0.coerce(given)
    }

    fn return_type(&self, _: &[DataType]) -> Fallible<DataType> {
        unreachable!("the library asks for the field")
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Fallible<FieldRef> {
        let data_type = match &self.0.gives {
            Gives::Type(data_type) => data_type.clone(),
            Gives::Derived(derive) => {
                let types: Vec<_> = args.arg_fields.iter().map(|field| field.data_type().clone()).collect();
                let literal = match args.scalar_arguments.last() {
                    Some(Some(ScalarValue::Int64(value))) => *value,
                    _ => None,
                };
                derive(&types, literal)?
            }
        };
        Ok(Arc::new(Field::new(self.name(), data_type, true)))
    }

    fn simplify(&self, args: Vec<Expr>, context: &SimplifyContext) -> Fallible<ExprSimplifyResult> {
        match self.0.body {
            Body::Expansion(expand) => expand(args, context).map(ExprSimplifyResult::Simplified),
            _ => Ok(ExprSimplifyResult::Original(args)),
        }
    }

    fn short_circuits(&self) -> bool {
        matches!(self.0.body, Body::Expansion(_))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Fallible<ColumnarValue> {
        let (rows, wanted) = (args.number_rows, args.return_field.data_type().clone());
        let zone =
            args.config_options.execution.time_zone.as_deref().and_then(Zone::named).unwrap_or_default();
        Ok(ColumnarValue::Array(match self.0.body {
            Body::Library(library) => {
                let (library, scalar_arguments) = (library(), &vec![None; args.args.len()]);
                let return_field = library.return_field_from_args(ReturnFieldArgs {
                    arg_fields: &args.arg_fields,
                    scalar_arguments,
                })?;
                cast(
                    &library
                        .invoke_with_args(ScalarFunctionArgs { return_field, ..args })?
                        .into_array(rows)?,
                    &wanted,
                )?
            }
            Body::Row(body) | Body::RowWithNulls(body) => {
                let takes_nulls = matches!(self.0.body, Body::RowWithNulls(_));
                rows::apply(body, &args.args, rows, takes_nulls, zone, &wanted)
                    .map_err(|error| carried(error.at(self.name())))?
            }
            Body::Columns(body) => body(&args.args, rows, &wanted)?,
            Body::Expansion(_) => return Err(unfit(format!("{} was not expanded", self.name()))),
        }))
    }
}

impl std::fmt::Debug for Udf {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.0.names)
    }
}

impl PartialEq for Udf {
    fn eq(&self, other: &Udf) -> bool {
        self.0.names == other.0.names
    }
}

impl Eq for Udf {}

impl Hash for Udf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.names.hash(state);
    }
}

/// A row of a table of functions.
pub const fn function(
    names: &'static str,
    params: &'static [Param],
    required: usize,
    gives: DataType,
    body: Body,
) -> Function {
    Function { names, takes: Takes::List(params, required), gives: Gives::Type(gives), body }
}
