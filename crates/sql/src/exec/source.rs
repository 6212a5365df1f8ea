//! One mention of a table in a query, with the types that its columns have there.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableScan, TableSource};

use mrjoin_core::error::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::catalog::{Column, Table};
use crate::failure::Fallible;
use crate::text::TextOutput;

#[derive(Serialize, Deserialize)]
pub struct Source {
    pub table: Arc<Table>,
    /// The table's columns, then the spans.
    pub schema: SchemaRef,
    pub spans: Vec<Span>,
}

/// Adjacent columns that only travel to a text output, and so stay one string of its bytes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Span {
    pub columns: Range<usize>,
    pub output: Arc<TextOutput>,
}

impl Source {
    pub fn of(scan: &TableScan) -> Arc<Source> {
        let source: Arc<dyn std::any::Any + Send + Sync> = scan.source.clone();
        source.downcast().expect("every table is ours")
    }

    pub fn check_readable(&self, fields: &[usize]) -> Result<()> {
        match fields
            .iter()
            .filter_map(|&field| self.table.columns.get(field))
            .find(|column| column.data_type.is_err())
        {
            Some(Column { spelling, data_type: Err(name), .. }) => bail!(
                Usage,
                "{spelling} of {} has the type {name}, which is not supported; leave it out",
                self.table.name
            ),
            _ => Ok(()),
        }
    }

    pub fn span(&self, field: usize) -> Option<&Span> {
        self.spans.get(field.checked_sub(self.table.columns.len())?)
    }

    /// The field's position among the partition columns, if it is one.
    pub fn partition(&self, field: usize) -> Option<usize> {
        (self.table.stored..self.table.columns.len()).contains(&field).then(|| field - self.table.stored)
    }
}

impl TableSource for Source {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Fallible<Vec<TableProviderFilterPushDown>> {
        let reaches_out = |expr: &Expr| {
            Ok(matches!(
                expr,
                Expr::Exists(_)
                    | Expr::InSubquery(_)
                    | Expr::ScalarSubquery(_)
                    | Expr::OuterReferenceColumn(..)
            ))
        };
        let support = |filter: &&Expr| {
            Ok(if filter.exists(reaches_out)? {
                TableProviderFilterPushDown::Unsupported
            } else {
                TableProviderFilterPushDown::Exact
            })
        };
        filters.iter().map(support).collect()
    }
}
