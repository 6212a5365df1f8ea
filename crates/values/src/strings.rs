//! Builds a column of strings, with none of the checks that Arrow's builder repeats for each.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray};
use arrow::buffer::Buffer;

use crate::column::nulls_at;

/// A view holds values up to this length itself.
const INLINE: usize = 12;

#[derive(Default)]
pub struct Strings {
    views: Vec<u128>,
    full: Vec<Buffer>,
    data: Vec<u8>,
    missing: Vec<usize>,
}

/// Arrow's `make_view`, without its call and its jump on the length.
#[inline(always)]
pub fn view_of(value: &[u8], buffer: u32, offset: u32) -> u128 {
    let length = value.len();
    let one = |at: usize| u128::from(u32::from(value[at]) << (8 * at));
    let four = |at: usize| u128::from(u32::from_le_bytes(value[at..at + 4].try_into().expect("four bytes")));
    let content = match length {
        0 => 0,
        1..4 => one(0) | one(length / 2) | one(length - 1),
        4..=INLINE => {
            let middle = length / 2 - 2;
            four(0) | four(middle) << (8 * middle) | four(length - 4) << (8 * (length - 4))
        }
        _ => four(0) | u128::from(buffer) << 32 | u128::from(offset) << 64,
    };
    content << 32 | length as u128
}

impl Strings {
    pub fn with_capacity(rows: usize) -> Strings {
        Strings { views: Vec::with_capacity(rows), ..Strings::default() }
    }

    pub fn column<T: AsRef<[u8]>>(values: impl IntoIterator<Item = Option<T>>) -> ArrayRef {
        let values = values.into_iter();
        let mut strings = Strings::with_capacity(values.size_hint().0);
        for value in values {
            strings.push(value.as_ref().map(AsRef::as_ref));
        }
        strings.finish()
    }

    pub fn rows(&self) -> usize {
        self.views.len()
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
        self.views.push(view_of(value, self.full.len() as u32, self.data.len() as u32));
        if value.len() > INLINE {
            self.data.extend_from_slice(value);
        }
    }

    /// Makes room for the rows to come, if they are like this one.
    #[cold]
    fn start_buffer(&mut self, length: usize) {
        let rows_to_come = (self.views.capacity() - self.views.len()).max(1);
        let room = (length * rows_to_come).min(256 << 10).max(length + 256);
        let full = std::mem::replace(&mut self.data, Vec::with_capacity(room));
        if !full.is_empty() {
            self.full.push(full.into());
        }
    }

    pub fn finish(mut self) -> ArrayRef {
        if !self.data.is_empty() {
            self.data.shrink_to_fit();
            self.full.push(self.data.into());
        }
        let nulls = nulls_at(&self.missing, self.views.len());
        // SAFETY: each view is of the buffer that its value went to.
        Arc::new(unsafe { BinaryViewArray::new_unchecked(self.views.into(), self.full, nulls) })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn views_are_arrows() {
        for value in (0..20).map(|length| &b"abcdefghijklmnopqrst"[..length]) {
            assert_eq!(super::view_of(value, 3, 70_000), arrow::array::make_view(value, 3, 70_000));
        }
    }
}
