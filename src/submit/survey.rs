//! What planning needs to know of a table, from its listing and a sample.

use std::collections::HashSet;

use mrjoin_core::error::{Error, Result};
use mrjoin_core::join::ROW_OVERHEAD;
use mrjoin_core::join::key::NULL;
use mrjoin_core::plan::Schema;
use mrjoin_core::rows::{Codec, LineBreaks};
use mrjoin_core::shuffle::skew::FrequentKeys;
use mrjoin_core::shuffle::stable_hash;
use mrjoin_core::side::Side;
use mrjoin_core::spec::Spec;

use crate::sample::{Sample, check_text};
use crate::tables::Table;

const SAMPLE: u64 = 8 << 20;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// Each file's stored size and codec.
    pub files: Vec<(u64, Option<Codec>)>,
    /// Estimates for the whole table: its text, its rows, and the columns that the join needs of them.
    pub text_bytes: u64,
    pub rows: u64,
    pub record_bytes: u64,
    pub frequent_keys: FrequentKeys,
    /// Why Hadoop must not cut the table into lines, if it must not. It can still be shipped.
    pub unsplittable: Option<Error>,
    /// Why tasks cannot read it themselves, if they cannot.
    pub not_native: Option<String>,
}

impl Survey {
    pub fn take(table: &Table, spec: &Spec, side: Side, schema: Option<&Schema>) -> Result<Survey> {
        let mut survey = Survey {
            files: table.files.iter().map(|file| (file.status.size, file.codec())).collect(),
            ..Survey::default()
        };
        let (Some(schema), Some(first)) = (schema, table.files.iter().position(|file| file.status.size > 0))
        else {
            return Ok(survey);
        };
        let mut folders = HashSet::new();
        let mut one_of_each_folder =
            table.files.iter().map(|file| &file.location).filter(|file| folders.insert(file.parent().path));
        survey.not_native = one_of_each_folder
            .find(|file| file.is_encrypted())
            .map(|file| format!("{file} is in an encryption zone"));
        let sample = Sample::take(table, spec, side, schema, SAMPLE)?;
        let records = sample.records(spec, LineBreaks::Quoted)?;
        survey.unsplittable =
            check_text(table, first).and_then(|()| sample.records(spec, LineBreaks::Forbidden)).err();
        let scaled = |amount: usize| (amount as f64 / sample.coverage.max(f64::MIN_POSITIVE)) as u64;
        survey.text_bytes = scaled(sample.text_bytes());
        survey.rows = scaled(records.records().count());
        survey.record_bytes = scaled(records.bytes.len());
        let hashes =
            records.records().filter(|record| record.key != NULL).map(|record| stable_hash(record.key));
        survey.frequent_keys = FrequentKeys::among(hashes, sample.coverage);
        Ok(survey)
    }

    pub fn stored_bytes(&self) -> u64 {
        self.files.iter().map(|&(size, _)| size).sum()
    }

    /// The memory that it takes to hold the table.
    pub fn held_bytes(&self) -> u64 {
        self.record_bytes + self.rows * ROW_OVERHEAD as u64
    }
}
