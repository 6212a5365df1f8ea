//! Aggregates of doubles, where the library's short cuts are wrong.
//!
//! In a sliding frame it subtracts the rows that leave, after which 1e20 has swallowed its neighbours and NaN stays for good.
//! Its `min` and `max` of groups start from the largest finite value, and do not order NaN.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};

use crate::failure::Fallible;

/// The function with only its plain accumulator.
pub fn plainly(function: &Arc<AggregateUDF>) -> Arc<AggregateUDF> {
    Arc::new(AggregateUDF::new_from_impl(Plain(function.clone())))
}

pub fn is_plain(function: &AggregateUDF) -> bool {
    function.inner().downcast_ref::<Plain>().is_some()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Plain(Arc<AggregateUDF>);

impl AggregateUDFImpl for Plain {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, given: &[DataType]) -> Fallible<Vec<DataType>> {
        self.0.coerce_types(given)
    }

    fn return_type(&self, given: &[DataType]) -> Fallible<DataType> {
        self.0.return_type(given)
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Fallible<Vec<FieldRef>> {
        self.0.state_fields(args)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Fallible<Box<dyn Accumulator>> {
        self.0.accumulator(args)
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Fallible<Box<dyn Accumulator>> {
        let AccumulatorArgs { return_field, schema, exprs, expr_fields, is_distinct, .. } = args;
        let (function, schema, exprs, fields) =
            (self.0.clone(), schema.clone(), exprs.to_vec(), expr_fields.to_vec());
        let start = move || {
            let (return_field, schema, exprs, expr_fields) = (return_field.clone(), &schema, &exprs, &fields);
            function.accumulator(AccumulatorArgs {
                return_field,
                schema,
                exprs,
                expr_fields,
                is_distinct,
                ignore_nulls: false,
                order_bys: &[],
                is_reversed: false,
                name: "",
            })
        };
        Ok(Box::new(Frame { start: Box::new(start), rows: VecDeque::new() }))
    }
}

/// Keeps a frame's rows, and aggregates them anew for each result, as Spark does.
struct Frame {
    start: Box<dyn Fn() -> Fallible<Box<dyn Accumulator>> + Send + Sync>,
    rows: VecDeque<Vec<ArrayRef>>,
}

impl Accumulator for Frame {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Fallible<()> {
        self.rows.push_back(values.to_vec());
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Fallible<()> {
        let mut leaving = values[0].len();
        while let Some(oldest) = self.rows.pop_front() {
            let Some(staying) = oldest[0].len().checked_sub(leaving) else {
                leaving -= oldest[0].len();
                continue;
            };
            self.rows.push_front(oldest.iter().map(|column| column.slice(leaving, staying)).collect());
            break;
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Fallible<ScalarValue> {
        let mut total = (self.start)()?;
        self.rows.iter().try_for_each(|rows| total.update_batch(rows))?;
        total.evaluate()
    }

    fn size(&self) -> usize {
        size_of::<Frame>()
    }

    fn state(&mut self) -> Fallible<Vec<ScalarValue>> {
        unreachable!("a frame is never split")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Fallible<()> {
        unreachable!("a frame is never split")
    }
}

impl std::fmt::Debug for Frame {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Frame")
    }
}
