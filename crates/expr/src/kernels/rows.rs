//! Makes a kernel of a plain function of one row's values.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use mrjoin_core::error::Result;
use mrjoin_values::Strings;
use mrjoin_values::column::{self, nulls_at};
use mrjoin_values::nested::ListEnds;

use super::{Input, Operand};
use crate::failure::Outcome;

/// A type in which a function takes an argument.
pub trait Argument<'a>: Sized {
    type Column: Copy;

    fn column(column: &'a ArrayRef) -> Self::Column;
    fn at(column: Self::Column, slot: usize) -> Self;
}

impl<'a> Argument<'a> for &'a [u8] {
    type Column = &'a BinaryViewArray;

    fn column(column: &'a ArrayRef) -> Self::Column {
        column.as_binary_view()
    }

    #[inline(always)]
    fn at(column: Self::Column, slot: usize) -> Self {
        column.value(slot)
    }
}

impl<'a> Argument<'a> for bool {
    type Column = &'a BooleanArray;

    fn column(column: &'a ArrayRef) -> Self::Column {
        column.as_boolean()
    }

    #[inline(always)]
    fn at(column: Self::Column, slot: usize) -> Self {
        column.value(slot)
    }
}

/// For a function that takes NULLs.
impl<'a, T: Argument<'a>> Argument<'a> for Option<T> {
    type Column = (&'a ArrayRef, T::Column);

    fn column(column: &'a ArrayRef) -> Self::Column {
        (column, T::column(column))
    }

    fn at((column, values): Self::Column, slot: usize) -> Self {
        column.is_valid(slot).then(|| T::at(values, slot))
    }
}

/// A type in which a function gives its result.
pub trait Output {
    type Builder: Builder;

    fn push_to(self, builder: &mut Self::Builder) -> Outcome<()>;
}

pub trait Builder {
    fn new(rows: usize) -> Self;
    fn push_null(&mut self);
    fn finish(self) -> ArrayRef;

    /// Those of values that have no fixed width.
    fn bytes(&self) -> usize {
        0
    }
}

pub struct Values<T> {
    values: Vec<T>,
    missing: Vec<usize>,
}

macro_rules! fixed_width {
    ($($native:ty => $finish:expr),*) => {$(
        impl Builder for Values<$native> {
            fn new(rows: usize) -> Self {
                Values { values: Vec::with_capacity(rows), missing: Vec::new() }
            }

            fn push_null(&mut self) {
                self.missing.push(self.values.len());
                self.values.push(Default::default());
            }

            fn finish(self) -> ArrayRef {
                let nulls = nulls_at(&self.missing, self.values.len());
                $finish(self.values, nulls)
            }
        }

        impl Output for $native {
            type Builder = Values<$native>;

            #[inline(always)]
            fn push_to(self, builder: &mut Self::Builder) -> Outcome<()> {
                builder.values.push(self);
                Ok(())
            }
        }
    )*};
}

fixed_width!(i32 => column::of, i64 => column::of, i128 => column::of, f64 => column::of);
fixed_width!(bool => |bits: Vec<bool>, nulls| column::of_bits(BooleanBuffer::from(bits), nulls));

macro_rules! numbers {
    ($($native:ty),*) => {$(
        impl<'a> Argument<'a> for $native {
            type Column = &'a [$native];

            fn column(column: &'a ArrayRef) -> Self::Column {
                column::values(column)
            }

            #[inline(always)]
            fn at(column: Self::Column, slot: usize) -> Self {
                column[slot]
            }
        }
    )*};
}

numbers!(i32, i64, i128, f64);

pub struct Texts {
    strings: Strings,
    bytes: usize,
}

impl Builder for Texts {
    fn new(rows: usize) -> Texts {
        Texts { strings: Strings::with_capacity(rows), bytes: 0 }
    }

    fn push_null(&mut self) {
        self.strings.push(None);
    }

    fn finish(self) -> ArrayRef {
        self.strings.finish()
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}

macro_rules! texts {
    ($($text:ty),*) => {$(
        impl Output for $text {
            type Builder = Texts;

            #[inline(always)]
            fn push_to(self, builder: &mut Texts) -> Outcome<()> {
                let text: &[u8] = self.as_ref();
                builder.bytes += text.len();
                builder.strings.push(Some(text));
                Ok(())
            }
        }
    )*};
}

texts!(&[u8], Vec<u8>, Cow<'_, [u8]>, &str, String);

/// An array of strings, as a function's result.
pub struct Parts<T>(pub Vec<T>);

impl Builder for (ListEnds, Texts) {
    fn new(rows: usize) -> Self {
        (ListEnds::default(), Texts::new(rows))
    }

    fn push_null(&mut self) {
        self.0.push_null();
    }

    fn finish(self) -> ArrayRef {
        self.0.finish(self.1.finish())
    }

    fn bytes(&self) -> usize {
        self.1.bytes + 16 * self.1.strings.rows()
    }
}

impl<T: Output<Builder = Texts>> Output for Parts<T> {
    type Builder = (ListEnds, Texts);

    fn push_to(self, (ends, elements): &mut Self::Builder) -> Outcome<()> {
        for part in self.0 {
            part.push_to(elements)?;
        }
        ends.end_at(elements.strings.rows());
        Ok(())
    }
}

impl<T: Output> Output for Option<T> {
    type Builder = T::Builder;

    #[inline(always)]
    fn push_to(self, builder: &mut T::Builder) -> Outcome<()> {
        match self {
            Some(value) => return value.push_to(builder),
            None => builder.push_null(),
        }
        Ok(())
    }
}

impl<T: Output> Output for Outcome<T> {
    type Builder = T::Builder;

    #[inline(always)]
    fn push_to(self, builder: &mut T::Builder) -> Outcome<()> {
        self?.push_to(builder)
    }
}

/// A function whose parameters are the tuple `A`.
pub trait RowFunction<'a, A> {
    type Output: Output;

    fn for_rows(self, args: &'a [Operand]) -> impl FnMut(usize) -> Self::Output;
}

macro_rules! row_function {
    ($($arg:ident $index:tt),+) => {
        impl<'a, $($arg: Argument<'a>,)+ R: Output, F: FnMut($($arg),+) -> R> RowFunction<'a, ($($arg,)+)> for F {
            type Output = R;

            #[inline(always)]
            fn for_rows(mut self, args: &'a [Operand]) -> impl FnMut(usize) -> R {
                let columns = ($($arg::column(&args[$index].column),)+);
                let masks = [$(args[$index].slot(usize::MAX)),+];
                move |row| self($($arg::at(columns.$index, row & masks[$index])),+)
            }
        }
    };
}

row_function!(A 0);
row_function!(A 0, B 1);
row_function!(A 0, B 1, C 2);
row_function!(A 0, B 1, C 2, D 3);

impl<'a> Input<'a> {
    /// Calls a function with the arguments of each row.
    #[inline(always)]
    pub fn map<A>(&self, function: impl RowFunction<'a, A>) -> Result<ArrayRef> {
        self.each(function.for_rows(self.args))
    }

    /// Calls a function with the number of each row.
    #[inline(always)]
    pub fn each<R: Output>(&self, mut function: impl FnMut(usize) -> R) -> Result<ArrayRef> {
        self.build(|row, builder: &mut R::Builder| function(row).push_to(builder))
    }

    /// Like `each`, for a function that writes its text. It returns whether there is any.
    #[inline(always)]
    pub fn write(&self, mut function: impl FnMut(usize, &mut Vec<u8>) -> Outcome<bool>) -> Result<ArrayRef> {
        let mut text = Vec::new();
        self.build(|row, builder: &mut Texts| {
            text.clear();
            function(row, &mut text)?.then_some(&text[..]).push_to(builder)
        })
    }

    /// One argument, by the row.
    #[inline(always)]
    pub fn arg<T: Argument<'a>>(&self, index: usize) -> impl Fn(usize) -> T + use<'a, T> {
        let (column, mask) = (T::column(&self.args[index].column), self.args[index].slot(usize::MAX));
        move |row| T::at(column, row & mask)
    }

    #[inline(always)]
    fn build<B: Builder>(&self, mut push: impl FnMut(usize, &mut B) -> Outcome<()>) -> Result<ArrayRef> {
        let mut builder = B::new(self.rows);
        for row in 0..self.rows {
            if !self.is_wanted(row) {
                builder.push_null();
            } else if let Err(fault) = push(row, &mut builder) {
                self.fail(fault, 1)?;
                builder.push_null();
            }
            self.check_size(builder.bytes())?;
        }
        Ok(builder.finish())
    }
}
