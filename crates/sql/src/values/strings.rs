//! Builds a column of strings or binary values, with none of the checks that Arrow's builder repeats for each.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BinaryViewArray, NullBufferBuilder, StringViewArray, make_view};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::DataType;

/// A view holds values up to this length itself.
const INLINE: usize = 12;

pub struct Strings {
    views: Vec<u128>,
    full: Vec<Buffer>,
    data: Vec<u8>,
    nulls: NullBufferBuilder,
}

impl Strings {
    pub fn with_capacity(rows: usize) -> Strings {
        Strings {
            views: Vec::with_capacity(rows),
            full: Vec::new(),
            data: Vec::new(),
            nulls: NullBufferBuilder::new(rows),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, value: Option<&[u8]>) {
        self.nulls.append(value.is_some());
        let value = value.unwrap_or_default();
        if value.len() > INLINE && self.data.capacity() - self.data.len() < value.len() {
            self.start_buffer(value.len());
        }
        self.views.push(make_view(value, self.full.len() as u32, self.data.len() as u32));
        if value.len() > INLINE {
            self.data.extend_from_slice(value);
        }
    }

    /// Makes room for the rows to come, if they are like this one.
    #[cold]
    fn start_buffer(&mut self, length: usize) {
        let room =
            (length * (self.views.capacity() - self.views.len()).max(1)).min(1 << 20).max(length + 256);
        let full = std::mem::replace(&mut self.data, Vec::with_capacity(room));
        self.full.extend((!full.is_empty()).then(|| full.into()));
    }

    /// # Safety
    /// Unless `data_type` is binary, every value must be UTF-8.
    pub unsafe fn finish(mut self, data_type: &DataType) -> ArrayRef {
        self.full.extend((!self.data.is_empty()).then(|| self.data.into()));
        let (views, nulls) = (self.views.into(), self.nulls.finish());
        // SAFETY: each view is of the buffer that its value went to, and the caller vouches for the encoding.
        unsafe {
            match data_type {
                DataType::BinaryView => Arc::new(BinaryViewArray::new_unchecked(views, self.full, nulls)),
                _ => Arc::new(StringViewArray::new_unchecked(views, self.full, nulls)),
            }
        }
    }
}
