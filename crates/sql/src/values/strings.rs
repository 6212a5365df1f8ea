//! Builds a column of strings or binary values, with none of the checks that Arrow's builder repeats for each.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BinaryViewArray, StringViewArray};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::DataType;

/// A view holds values up to this length itself.
const INLINE: usize = 12;

pub struct Strings {
    views: Vec<u128>,
    full: Vec<Buffer>,
    data: Vec<u8>,
    missing: Vec<usize>,
}

/// Arrow's `make_view`, without its call and its jump on the length.
#[inline(always)]
pub fn view(value: &[u8], buffer: u32, offset: u32) -> u128 {
    let length = value.len();
    let four = |at: usize| u128::from(u32::from_le_bytes(value[at..at + 4].try_into().expect("four bytes")));
    let content = match length {
        0 => 0,
        1..4 => [0, length / 2, length - 1]
            .into_iter()
            .fold(0, |bytes, at| bytes | u128::from(u32::from(value[at]) << (8 * at))),
        4..=INLINE => {
            four(0) | four(length / 2 - 2) << (8 * (length / 2 - 2)) | four(length - 4) << (8 * (length - 4))
        }
        _ => four(0) | u128::from(buffer) << 32 | u128::from(offset) << 64,
    };
    content << 32 | length as u128
}

impl Strings {
    pub fn with_capacity(rows: usize) -> Strings {
        Strings { views: Vec::with_capacity(rows), full: Vec::new(), data: Vec::new(), missing: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, value: Option<&[u8]>) {
        if value.is_none() {
            self.missing.push(self.views.len());
        }
        let value = value.unwrap_or_default();
        if value.len() > INLINE && self.data.capacity() - self.data.len() < value.len() {
            self.start_buffer(value.len());
        }
        self.views.push(view(value, self.full.len() as u32, self.data.len() as u32));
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
        let (nulls, views) = (super::nulls_at(self.missing, self.views.len()), self.views.into());
        // SAFETY: each view is of the buffer that its value went to, and the caller vouches for the encoding.
        unsafe {
            match data_type {
                DataType::BinaryView => Arc::new(BinaryViewArray::new_unchecked(views, self.full, nulls)),
                _ => Arc::new(StringViewArray::new_unchecked(views, self.full, nulls)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn views_are_arrows() {
        for value in (0..20).map(|length| &b"abcdefghijklmnopqrst"[..length]) {
            assert_eq!(super::view(value, 3, 70_000), datafusion::arrow::array::make_view(value, 3, 70_000));
        }
    }
}
