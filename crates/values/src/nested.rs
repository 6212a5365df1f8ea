//! Columns of arrays and structs. A map is an array of structs, each with a key and a value.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;

use crate::column::{nulls_at, with_nulls};
use crate::types::{element_field, numbered_fields};

/// A column of arrays, taken apart.
#[derive(Clone, Copy)]
pub struct Lists<'a>(&'a ListArray);

impl<'a> Lists<'a> {
    pub fn of(column: &'a dyn Array) -> Lists<'a> {
        Lists(column.as_list())
    }

    /// Those of all rows. Some may belong to none.
    pub fn elements(self) -> &'a ArrayRef {
        self.0.values()
    }

    /// Where a row's elements are. A null has none.
    #[inline]
    pub fn range(self, row: usize) -> Range<usize> {
        let offsets = self.0.value_offsets();
        if self.0.is_null(row) { 0..0 } else { offsets[row] as usize..offsets[row + 1] as usize }
    }

    /// The same arrays, with each element replaced by the one at its position in `elements`.
    pub fn with_elements(self, elements: ArrayRef) -> ArrayRef {
        let field = element_field(elements.data_type().clone());
        Arc::new(ListArray::new(field, self.0.offsets().clone(), elements, self.0.nulls().cloned()))
    }
}

/// The ends of the arrays in a column that is being built.
pub struct ListEnds {
    offsets: Vec<i32>,
    missing: Vec<usize>,
}

impl Default for ListEnds {
    fn default() -> ListEnds {
        ListEnds { offsets: vec![0], missing: Vec::new() }
    }
}

impl ListEnds {
    /// `elements` is the number of them in this array and all before it.
    #[inline]
    pub fn end_at(&mut self, elements: usize) {
        self.offsets.push(elements.try_into().expect("a batch has fewer than 2^31 elements"));
    }

    pub fn push_null(&mut self) {
        self.missing.push(self.offsets.len() - 1);
        self.offsets.push(self.offsets[self.offsets.len() - 1]);
    }

    pub fn finish(self, elements: ArrayRef) -> ArrayRef {
        let nulls = nulls_at(&self.missing, self.offsets.len() - 1);
        lists(OffsetBuffer::new(self.offsets.into()), elements, nulls)
    }
}

pub fn lists(offsets: OffsetBuffer<i32>, elements: ArrayRef, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(ListArray::new(element_field(elements.data_type().clone()), offsets, elements, nulls))
}

pub fn structs(fields: Vec<ArrayRef>, nulls: Option<NullBuffer>, rows: usize) -> ArrayRef {
    let types = numbered_fields(fields.iter().map(|field| field.data_type().clone()));
    Arc::new(
        StructArray::try_new_with_length(types, fields, nulls, rows).expect("the fields have those rows"),
    )
}

/// It is null where the struct is.
pub fn field(structs: &dyn Array, index: usize) -> ArrayRef {
    with_nulls(structs.as_struct().column(index), structs.nulls())
}

/// The column with each column inside it that is not nested replaced.
pub fn map_leaves(column: &ArrayRef, replace: &impl Fn(&ArrayRef) -> ArrayRef) -> ArrayRef {
    match column.data_type() {
        DataType::List(_) => {
            let lists = Lists::of(column);
            lists.with_elements(map_leaves(lists.elements(), replace))
        }
        DataType::Struct(_) => {
            let fields = column.as_struct().columns().iter().map(|field| map_leaves(field, replace));
            structs(fields.collect(), column.nulls().cloned(), column.len())
        }
        _ => replace(column),
    }
}

/// The arrays without the elements that belong to no row, as those of a slice or of a null.
pub fn without_strays(column: &ArrayRef) -> ArrayRef {
    let lists = Lists::of(column);
    let used: usize = (0..column.len()).map(|row| lists.range(row).len()).sum();
    if used == lists.elements().len() {
        return column.clone();
    }
    let (mut ends, mut kept) = (ListEnds::default(), Vec::with_capacity(used));
    for row in 0..column.len() {
        kept.extend(lists.range(row).map(|element| element as u32));
        if column.is_null(row) { ends.push_null() } else { ends.end_at(kept.len()) }
    }
    ends.finish(crate::column::take(lists.elements(), &kept.into()))
}
