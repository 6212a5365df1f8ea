//! What a kernel is given.

use std::any::Any;
use std::cell::RefCell;
use std::sync::OnceLock;

use arrow::array::{Array, ArrayRef, AsArray, Datum, UInt32Array};
use arrow::buffer::NullBuffer;
use mrjoin_core::error::{Error, Kind, Result};
use mrjoin_values::{Dialect, Type, column};

use crate::failure::{Fault, Nulled, OnFailure, Outcome, Site};

const BATCH_TOO_LARGE: &str = "the batch must be split";

/// The value of an expression for some rows.
#[derive(Clone)]
pub struct Operand {
    pub column: ArrayRef,
    /// Whether the column's one value is that of every row.
    pub is_constant: bool,
}

impl Operand {
    pub fn varying(column: ArrayRef) -> Operand {
        Operand { column, is_constant: false }
    }

    pub fn constant(column: ArrayRef) -> Operand {
        Operand { column, is_constant: true }
    }

    /// Where a row's value is in the column.
    #[inline(always)]
    pub fn slot(&self, row: usize) -> usize {
        if self.is_constant { 0 } else { row }
    }

    pub fn expanded(&self, rows: usize) -> ArrayRef {
        if self.column.len() == rows {
            self.column.clone()
        } else {
            column::take(&self.column, &UInt32Array::from(vec![0; rows]))
        }
    }

    pub fn nulls(&self, rows: usize) -> Option<NullBuffer> {
        let nulls = column::nulls_of(&self.column)?;
        Some(if self.is_constant { NullBuffer::new_null(rows) } else { nulls.clone() })
    }
}

impl Datum for Operand {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.column, self.is_constant)
    }
}

/// What a call keeps from batch to batch, such as a compiled pattern.
pub type Prepared = OnceLock<Box<dyn Any + Send + Sync>>;

pub struct Input<'a> {
    pub args: &'a [Operand],
    pub types: &'a [Type],
    pub rows: usize,
    /// That of the result.
    pub ty: &'a Type,
    pub dialect: &'a Dialect,
    /// The rows that are left out because an argument is NULL.
    pub nulls: Option<NullBuffer>,
    pub site: Site,
    pub prepared: &'a [Prepared],
    pub nulled: &'a RefCell<Vec<Nulled>>,
}

impl Input<'_> {
    pub fn is_hive(&self) -> bool {
        self.dialect.is_hive()
    }

    /// An argument with a value for each row.
    pub fn column(&self, index: usize) -> ArrayRef {
        self.args[index].expanded(self.rows)
    }

    pub fn columns(&self) -> Vec<ArrayRef> {
        (0..self.args.len()).map(|index| self.column(index)).collect()
    }

    #[inline(always)]
    pub fn is_wanted(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// Stops the query, or else lets so many values be NULL.
    pub fn fail(&self, fault: Fault, values: usize) -> Result<()> {
        match (self.site.on_failure, fault) {
            (OnFailure::Null, _) => {}
            (OnFailure::Count, Fault::BadValue(example)) => {
                let line = self.site.position.line;
                Nulled { line, values: values as u64, example }.add_to(&mut self.nulled.borrow_mut());
            }
            (_, fault) => return Err(fault.into()),
        }
        Ok(())
    }

    /// A text argument in the form that the kernel needs. A constant is prepared once, and a fault in it is the
    /// query's in every dialect. Otherwise the latest value is remembered.
    pub fn prepare<T: Send + Sync + 'static, Make: Fn(&[u8]) -> Outcome<T>>(
        &self,
        index: usize,
        make: Make,
    ) -> Result<Preparation<'_, T, Make>> {
        let Operand { column, is_constant } = &self.args[index];
        let kept = &self.prepared[index];
        if *is_constant && column.is_valid(0) && kept.get().is_none() {
            let made = make(column.as_binary_view().value(0))?;
            kept.get_or_init(|| Box::new(made));
        }
        let constant = kept.get().and_then(|kept| kept.downcast_ref());
        Ok(Preparation { constant, latest: RefCell::new(None), make })
    }

    /// Asks for fewer rows at a time, if their results take too much memory.
    pub fn check_size(&self, bytes: usize) -> Result<()> {
        const MOST_BYTES: usize = 4 * mrjoin_values::BATCH_BYTES;
        if bytes > MOST_BYTES && self.rows > 1 {
            Err(Error::new(Kind::Memory, BATCH_TOO_LARGE.into()))
        } else {
            Ok(())
        }
    }
}

pub fn is_batch_too_large(error: &Error) -> bool {
    error.kind == Kind::Memory && error.message.ends_with(BATCH_TOO_LARGE)
}

pub struct Preparation<'a, T, F> {
    constant: Option<&'a T>,
    latest: RefCell<Option<(Vec<u8>, T)>>,
    make: F,
}

impl<T, F: Fn(&[u8]) -> Outcome<T>> Preparation<'_, T, F> {
    #[inline]
    pub fn with<R>(&self, text: &[u8], apply: impl FnOnce(&T) -> Outcome<R>) -> Outcome<R> {
        if let Some(made) = self.constant {
            return apply(made);
        }
        let mut latest = self.latest.borrow_mut();
        match latest.take().filter(|(known, _)| known == text) {
            Some(known) => apply(&latest.insert(known).1),
            None => apply(&latest.insert((text.to_vec(), (self.make)(text)?)).1),
        }
    }
}
