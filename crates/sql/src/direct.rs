//! Runs a query that says no more than flags can in the loop that flags run. Its rows then never become Arrow's.
//!
//! That is one join of two whole tables of undeclared text, on text, whose columns go to an output of their own format.

use mrjoin_core::account::Tally;
use mrjoin_core::error::Result;
use mrjoin_core::hash_join;
use mrjoin_core::input::TableReader;
use mrjoin_core::join::{Budget, Sink};
use mrjoin_core::plan::{Counting, Plan as CorePlan, Scan as CoreScan};
use mrjoin_core::rows::{LineBreaks, Writing};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{Column, Selected, Spec};
use mrjoin_engine::Figures;
use mrjoin_formats::Source;
use mrjoin_planner::plan::{JoinKind, Op, Scan};
use mrjoin_planner::{Lines, Step};
use mrjoin_values::Type;

use crate::key_source::{KeySource, TextTable};

pub struct Direct {
    spec: Spec,
    writing: Writing,
    held: Side,
    tables: Sides<TextTable>,
    /// Those of the two tables, and that of the join.
    lines: (Sides<usize>, usize),
}

impl Direct {
    pub fn of(step: &Step, lines: &Lines, flags: &Spec) -> Option<Direct> {
        let Op::Join(join) = &step.plan.op else { return None };
        let (JoinKind::Plain(how), line) = (&join.kind, join.line?) else { return None };
        let is_plain = join.conditions.is_empty()
            && join.keys.iter().all(|key| !key.nulls_match)
            && flags.fill.is_none()
            && flags.nulls.is_empty();
        let scan = |side: Side| match &step.plan.inputs[side as usize].op {
            Op::Scan(scan) if is_plain && lines.joins[line].is_whole[side] => Ok::<&Scan, ()>(scan),
            _ => Err(()),
        };
        let (scans, origins) = (Sides::try_new(scan).ok()?, lines.joins[line].origins.as_ref()?);
        let table = |side: Side| {
            let is_text = join
                .keys
                .iter()
                .all(|key| key.sides[side].as_column().is_some_and(|column| column.ty == Type::String));
            let source = KeySource {
                line: lines.tables[scans[side].line].clone(),
                reading: origins[side].reading.clone(),
            };
            // To the core an empty key is null in any format.
            source.text().filter(|table| is_text && table.schema.format.null().is_empty()).ok_or(())
        };
        let (tables, mut select, mut writing) = (Sides::try_new(table).ok()?, Vec::new(), None);
        for column in &step.columns {
            let (side, field) =
                Side::BOTH.into_iter().find_map(|side| Some((side, scans[side].field(column.id)?)))?;
            let Source::Span(span) = &field.source else { return None };
            select.push(Selected::Qualified(
                side,
                span.columns.clone().map(|column| Column::Number(column + 1)).collect(),
            ));
            writing = span.output.null.is_empty().then_some(span.output.writing);
        }
        let writing = writing
            .filter(|writing| Side::BOTH.iter().all(|&side| tables[side].schema.format == writing.format))?;
        let formats = Sides::new(|side| tables[side].def.format.clone());
        let spec = Spec {
            how: *how,
            tables: formats,
            select,
            ignore: Vec::new(),
            output_header: false,
            key_is_default: false,
            ..flags.clone()
        };
        Some(Direct {
            spec,
            writing,
            held: join.build,
            tables,
            lines: (Sides::new(|side| scans[side].line), line),
        })
    }

    /// With the figures comes the number of rows that it wrote.
    pub fn run(&self, memory: u64, threads: usize, sink: &dyn Sink) -> Result<(Figures, u64)> {
        let tables = &self.tables;
        let open = |side: Side| {
            let parts = tables[side].files.iter().map(|file| {
                let mut part = file.part(LineBreaks::Quoted);
                part.origin.partitions.clear();
                part
            });
            TableReader::open(parts.collect(), tables[side].def.clone())
        };
        let scan = |side| {
            CoreScan::bind(&self.spec, side, &tables[side].schema)
                .map(|scan| Some(CoreScan { has_one_null: true, ..scan }))
        };
        let plan =
            CorePlan::new(&self.spec, Sides::try_new(scan)?, self.held, Counting::BothSides, self.writing)?;
        let mut account = hash_join::execute(
            &plan,
            Sides::try_new(open)?,
            Budget { bytes: memory, may_spill: true },
            threads,
            sink,
        )?;
        let (mut figures, written) = (Figures::default(), account.written);
        for side in Side::BOTH {
            let joined = &mut account.tables[side];
            let [blank, bad, padded] =
                [&mut joined.blank, &mut joined.bad, &mut joined.padded].map(std::mem::take);
            figures.tables.entry(self.lines.0[side]).or_default().counts.tally =
                Tally { read: joined.read, blank, bad, padded, ..Tally::default() };
            joined.read -= blank + bad;
        }
        figures.joins.insert(self.lines.1, account);
        Ok((figures, written))
    }
}
