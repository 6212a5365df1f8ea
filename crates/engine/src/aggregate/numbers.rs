//! The aggregates whose state is a few numbers.

use std::marker::PhantomData;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use mrjoin_core::error::{Error, Result};
use mrjoin_expr::{Aggregate, Fault, Fold};
use mrjoin_values::column::{self, Native, nulls_of, values};
use mrjoin_values::keys::canonical_double;
use mrjoin_values::{nested, with_integer};

use super::accumulator::{Accumulator, for_each_value};

#[derive(Default)]
pub struct Count(Vec<i64>);

impl Accumulator for Count {
    fn add(&mut self, groups: &[u32], count: usize, column: Option<&ArrayRef>) -> Result<()> {
        self.0.resize(count, 0);
        match (column, &mut self.0[..]) {
            (_, [only]) => *only += (groups.len() - column.map_or(0, |column| column.null_count())) as i64,
            (None, counts) => groups.iter().for_each(|&group| counts[group as usize] += 1),
            (Some(column), counts) => for_each_value(groups, column, |_, group| counts[group] += 1),
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        8 * self.0.len()
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<ArrayRef> {
        self.0.resize(count, 0);
        Ok(column::of(self.0, None))
    }
}

/// A number for each group. `step` gives the next, and whether it overflowed.
struct Folded<Value, State, Step> {
    aggregate: Aggregate,
    start: State,
    step: Step,
    states: Vec<State>,
    /// Whether each group has had a value. Until there is a NULL they all have.
    has_values: Option<Vec<bool>>,
    value: PhantomData<fn(Value)>,
}

/// `None` unless the aggregate is one of numbers.
pub fn folded(aggregate: &Aggregate, has_empty_groups: bool) -> Option<Box<dyn Accumulator>> {
    macro_rules! fold {
        ($value:ty, $start:expr, $step:expr) => {{
            let (aggregate, has_values) = (aggregate.clone(), has_empty_groups.then(Vec::new));
            let (states, value) = (Vec::new(), PhantomData::<fn($value)>);
            Some(Box::new(Folded { aggregate, start: $start, step: $step, states, has_values, value })
                as Box<dyn Accumulator>)
        }};
    }
    let is_less = |a: f64, b: f64| canonical_double(a).total_cmp(&canonical_double(b)).is_lt();
    let held = aggregate.arg.as_ref()?.ty().held_as();
    match (aggregate.fold, &held, aggregate.ty.held_as()) {
        (Fold::Sum, DataType::Float64, _) => fold!(f64, 0.0, |sum: f64, value: f64| (sum + value, false)),
        (Fold::Sum | Fold::AddCounts, DataType::Int32, DataType::Int64) => {
            fold!(i32, 0i64, |sum: i64, value: i32| sum.overflowing_add(value.into()))
        }
        (Fold::Sum | Fold::AddCounts, _, DataType::Int64) => fold!(i64, 0i64, i64::overflowing_add),
        (Fold::Sum, ..) => {
            with_integer!(held, T => fold!(T, 0i128, |sum: i128, value: T| sum.overflowing_add(Into::into(value))), _ => None)
        }
        (Fold::Min, DataType::Float64, _) => fold!(f64, f64::NAN, move |least, value| (
            if is_less(value, least) { value } else { least },
            false
        )),
        (Fold::Max, DataType::Float64, _) => {
            fold!(f64, f64::NEG_INFINITY, move |most, value| (
                if is_less(most, value) { value } else { most },
                false
            ))
        }
        (Fold::Min, ..) => {
            with_integer!(held, T => fold!(T, T::MAX, |least: T, value: T| (least.min(value), false)), _ => None)
        }
        (Fold::Max, ..) => {
            with_integer!(held, T => fold!(T, T::MIN, |most: T, value: T| (most.max(value), false)), _ => None)
        }
        (Fold::BitAnd, ..) => {
            with_integer!(held, T => fold!(T, T::from(-1i8), |bits: T, value: T| (bits & value, false)), _ => None)
        }
        (Fold::BitOr, ..) => {
            with_integer!(held, T => fold!(T, T::default(), |bits: T, value: T| (bits | value, false)), _ => None)
        }
        (Fold::BitXor, ..) => {
            with_integer!(held, T => fold!(T, T::default(), |bits: T, value: T| (bits ^ value, false)), _ => None)
        }
        _ => None,
    }
}

fn overflow(aggregate: &Aggregate) -> Error {
    let error = Error::from(Fault::overflow(aggregate));
    if aggregate.site.position == Default::default() { error } else { error.at(aggregate.site.position) }
}

impl<Value: Native, State: Native, Step: Fn(State, Value) -> (State, bool) + Send> Accumulator
    for Folded<Value, State, Step>
{
    fn add(&mut self, groups: &[u32], count: usize, column: Option<&ArrayRef>) -> Result<()> {
        let column = column.expect("it has an argument");
        if nulls_of(column).is_some() {
            self.has_values.get_or_insert_with(|| vec![true; self.states.len()]);
        }
        self.states.resize(count, self.start);
        let (values, mut has_overflowed) = (values::<Value>(column), false);
        let mut step = |state: &mut State, row: usize| {
            let (next, overflows) = (self.step)(*state, values[row]);
            (*state, has_overflowed) = (next, has_overflowed | overflows);
        };
        match &mut self.states[..] {
            // A local state stays in a register.
            [only] => {
                let mut state = *only;
                for_each_value(groups, column, |row, _| step(&mut state, row));
                *only = state;
            }
            states => for_each_value(groups, column, |row, group| step(&mut states[group], row)),
        }
        if let Some(has_values) = &mut self.has_values {
            has_values.resize(count, false);
            match &mut has_values[..] {
                [only] => *only |= column.null_count() < column.len(),
                all => for_each_value(groups, column, |_, group| all[group] = true),
            }
        }
        if has_overflowed { Err(overflow(&self.aggregate)) } else { Ok(()) }
    }

    fn bytes(&self) -> usize {
        (size_of::<State>() + 1) * self.states.len()
    }

    fn finish(self: Box<Self>, count: usize) -> Result<ArrayRef> {
        let Folded { aggregate, start, mut states, has_values, .. } = *self;
        states.resize(count, start);
        let nulls = has_values.filter(|_| aggregate.fold != Fold::AddCounts).map(|mut has_values| {
            has_values.resize(count, false);
            NullBuffer::from(has_values)
        });
        let column = column::of(states, nulls);
        match aggregate.ty.range().filter(|_| aggregate.fold == Fold::Sum && aggregate.ty.is_decimal()) {
            Some((least, most))
                if column::widened(&column).iter().any(|sum| !(least..=most).contains(sum)) =>
            {
                Err(overflow(&aggregate))
            }
            _ => Ok(column),
        }
    }
}

/// They are merged by the formulas of Chan, Golub and LeVeque, which lose little precision.
#[derive(Default)]
pub struct Moments(Vec<[f64; 6]>);

impl Accumulator for Moments {
    fn add(&mut self, groups: &[u32], count: usize, column: Option<&ArrayRef>) -> Result<()> {
        let column = column.expect("it has an argument");
        let fields: [&[f64]; 6] =
            std::array::from_fn(|field| values::<f64>(column.as_struct().column(field)));
        self.0.resize(count, [0.0; 6]);
        for_each_value(groups, column, |row, group| {
            let ([rows, x, y, xx, yy, xy], more) = (self.0[group], fields.map(|field| field[row]));
            let (all, dx, dy) = (rows + more[0], more[1] - x, more[2] - y);
            let (share, weight) = (more[0] / all, rows * more[0] / all);
            self.0[group] = match rows {
                0.0 => more,
                _ => [
                    all,
                    x + dx * share,
                    y + dy * share,
                    xx + more[3] + dx * dx * weight,
                    yy + more[4] + dy * dy * weight,
                    xy + more[5] + dx * dy * weight,
                ],
            };
        });
        Ok(())
    }

    fn bytes(&self) -> usize {
        48 * self.0.len()
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<ArrayRef> {
        self.0.resize(count, [0.0; 6]);
        let fields = (0..6).map(|field| column::of(self.0.iter().map(|state| state[field]).collect(), None));
        Ok(nested::structs(
            fields.collect(),
            Some(self.0.iter().map(|state| state[0] > 0.0).collect()),
            count,
        ))
    }
}
