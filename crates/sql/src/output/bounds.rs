//! The statistics of a Parquet column of strings. The library's writer compares each value twice in full, where the
//! first four bytes nearly always settle it.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;

/// Longer bounds would swell the footer.
const LONGEST: usize = 256;

#[derive(Clone, Default)]
pub struct Bounds {
    /// The least value and the greatest.
    ends: Option<[String; 2]>,
    nulls: u64,
}

impl Bounds {
    /// Other types are the library's.
    pub fn widen(&mut self, array: &ArrayRef) {
        let Some(strings) = array.as_string_view_opt() else { return };
        self.nulls += strings.null_count() as u64;
        // A view has the length, then the first bytes, and zeros after a short value.
        let start = |row: usize| ((strings.views()[row] >> 32) as u32).swap_bytes();
        let mut rows = (0..strings.len()).filter(|&row| strings.is_valid(row));
        let Some(first) = rows.next() else { return };
        let (mut least, mut most) = (first, first);
        for row in rows {
            let differs = |other: usize| strings.views()[row] != strings.views()[other];
            if start(row) <= start(least) && differs(least) && strings.value(row) < strings.value(least) {
                least = row;
            } else if start(row) >= start(most) && differs(most) && strings.value(row) > strings.value(most) {
                most = row;
            }
        }
        let (least, most) = (strings.value(least), strings.value(most));
        let (least, most) =
            self.ends.as_ref().map_or((least, most), |[low, high]| (least.min(low), most.max(high)));
        self.ends = Some([least.into(), most.into()]);
    }

    pub fn describe(self, column: &mut ColumnChunkMetaData) -> Result<(), ParquetError> {
        if let Some(ends) = self.ends.filter(|ends| ends.iter().all(|end| end.len() <= LONGEST)) {
            let [least, most] = ends.map(|end| Some(end.into_bytes().into()));
            let statistics = Statistics::byte_array(least, most, None, Some(self.nulls), false);
            *column = column.clone().into_builder().set_statistics(statistics).build()?;
        }
        Ok(())
    }
}
