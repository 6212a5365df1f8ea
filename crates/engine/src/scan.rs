//! Reads a table. A column is decoded only for the rows that have passed every test before its first use.

use std::cmp::Ordering;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use mrjoin_core::account::Tally;
use mrjoin_core::error::Result;
use mrjoin_core::parallel::lock;
use mrjoin_expr::{Column, Comparison, Evaluator, Expr, Op};
use mrjoin_formats::{Bounds, Piece, Reader, Reading, Source, Split, Values, partition};
use mrjoin_planner::plan::{Plan, RuntimeFilter, Scan};
use mrjoin_values::{Batch, Type, column};

use crate::account::TableFigures;
use crate::execution::{Execution, positions};
use crate::key_filter::KeyFilter;
use crate::workers::Emit;

/// A runtime filter that has passed more than this share of so many rows is given up.
const USELESS: (f64, u64) = (0.9, 50_000);

struct Test<'a> {
    fields: Vec<usize>,
    kind: TestKind<'a>,
}

enum TestKind<'a> {
    Condition { evaluator: Evaluator, may_ask_dictionary: bool },
    Filter(Arc<KeyFilter>, &'a RuntimeFilter),
}

/// A test, with what one worker knows of it.
struct Tester<'a> {
    test: &'a Test<'a>,
    asked: u64,
    passed: u64,
    /// The latest dictionary, which of its values pass, and whether NULL does.
    verdicts: Option<(ArrayRef, Vec<bool>, bool)>,
}

/// The rows of a piece that are left, and the fields that have been decoded for them.
struct Selection<'a> {
    piece: &'a mut dyn Piece,
    rows: Option<Vec<u32>>,
    values: Vec<Option<Values>>,
}

pub fn run(execution: &Execution, plan: &Plan, scan: &Scan, emit: &Emit) -> Result<()> {
    let columns: Vec<_> = scan.columns.iter().map(|(column, _)| column.clone()).collect();
    let (tests, given) = (tests_of(execution, scan, &columns)?, positions(&plan.output, &columns));
    let reading = scan.reading_of(scan.columns.iter().map(|(_, field)| field));
    let splits = splits_with_partners(&scan.splits, &tests, &reading)?;
    let reader = Reader::open(splits.clone(), reading)?;
    let may_pass = |bounds: &dyn Fn(usize) -> Option<Bounds>| {
        let of_column = |column: &Column| bounds(columns.iter().position(|own| own.id == column.id)?);
        let may_have_partners = |test: &Test| match &test.kind {
            TestKind::Filter(keys, _) => {
                bounds(test.fields[0]).is_none_or(|bounds| keys.may_have_any_in(&bounds))
            }
            TestKind::Condition { .. } => true,
        };
        scan.conditions.iter().all(|condition| may_hold(condition, &of_column))
            && tests.iter().all(may_have_partners)
    };
    let note = |figures: TableFigures| {
        execution.progress.fetch_add(figures.counts.bytes, Relaxed);
        lock(&execution.figures).tables.entry(scan.line).or_default().add(figures);
    };
    let result = execution.workers.run(&|worker, has_failed| {
        let mut cursor = reader.cursor(&may_pass);
        let mut testers: Vec<_> =
            tests.iter().map(|test| Tester { test, asked: 0, passed: 0, verdicts: None }).collect();
        while !has_failed.load(Relaxed) && cursor.advance()? {
            let mut selection =
                Selection { piece: &mut cursor, rows: None, values: columns.iter().map(|_| None).collect() };
            let dropped = selection.apply(&mut testers, &given, execution)?;
            let batch = if selection.count() > 0 { selection.batch(&given)? } else { Batch::default() };
            note(TableFigures { counts: cursor.take_counts(), ..dropped });
            if batch.rows > 0 {
                emit(worker, batch)?;
            }
        }
        note(TableFigures { counts: cursor.take_counts(), ..TableFigures::default() });
        Ok(())
    });
    note(TableFigures { counts: reader.last_counts(), ..TableFigures::default() });
    // A file that was replaced meanwhile may have given rows of both its versions, or looked damaged.
    let is_read_in_parts = |split: &&Split| split.layout.as_text().is_none() || split.range.is_some();
    splits.iter().filter(is_read_in_parts).try_for_each(|split| split.file.check_unchanged()).and(result)
}

/// A runtime filter is missing if its join has spilled, or is in another stage.
fn tests_of<'a>(execution: &Execution, scan: &'a Scan, columns: &[Column]) -> Result<Vec<Test<'a>>> {
    let mut tests = Vec::new();
    for condition in &scan.conditions {
        let ids = condition.columns();
        let used: Vec<_> = columns.iter().filter(|column| ids.contains(&column.id)).cloned().collect();
        // A dictionary also has the values of rows that earlier conditions have dropped.
        let may_ask_dictionary = !condition.can_fail() && !condition.is_volatile();
        let kind =
            TestKind::Condition { evaluator: execution.evaluator([condition], &used)?, may_ask_dictionary };
        tests.push(Test { fields: positions(&used, columns), kind });
    }
    for filter in &scan.runtime_filters {
        let keys = lock(&execution.filters).get(&filter.filter).cloned();
        tests.extend(keys.map(|keys| Test {
            fields: positions([&filter.column], columns),
            kind: TestKind::Filter(keys, filter),
        }));
    }
    Ok(tests)
}

fn splits_with_partners(splits: &[Split], tests: &[Test], reading: &Reading) -> Result<Vec<Split>> {
    let mut splits = splits.to_vec();
    for test in tests {
        if let TestKind::Filter(keys, _) = &test.kind
            && let field = &reading.fields[test.fields[0]]
            && let Source::Partition(index) = field.source
        {
            let values: Vec<_> = splits.iter().map(|split| split.partition[index].as_deref()).collect();
            let passes = keys.test(&partition::column(&values, field, reading)?);
            splits = passes.set_indices().map(|own| splits[own].clone()).collect();
        }
    }
    Ok(splits)
}

/// Whether a condition may be true of a row whose values are within their bounds.
fn may_hold(condition: &Expr, bounds: &dyn Fn(&Column) -> Option<Bounds>) -> bool {
    // Files differ in what their bounds say of NaN.
    let of = |value: &Expr| {
        value.as_column().filter(|column| !column.ty.contains(&Type::is_floating)).and_then(bounds)
    };
    match (condition.op(), condition.args()) {
        (Some(Op::And), parts) => parts.iter().all(|part| may_hold(part, bounds)),
        (Some(Op::Or), parts) => parts.iter().any(|part| may_hold(part, bounds)),
        (Some(Op::In(values)), [value]) => {
            of(value).is_none_or(|own| values.iter().any(|value| (&own.least..=&own.most).contains(&value)))
        }
        (Some(Op::Compare(comparison)), [value, Expr::Literal(literal, _)]) => {
            of(value).is_none_or(|Bounds { least, most }| {
                let (least, most) = (least.cmp(literal), most.cmp(literal));
                match comparison {
                    Comparison::Equal => least.is_le() && most.is_ge(),
                    Comparison::Less => least.is_lt(),
                    Comparison::LessOrEqual => least.is_le(),
                    Comparison::Greater => most.is_gt(),
                    Comparison::GreaterOrEqual => most.is_ge(),
                    Comparison::NotEqual | Comparison::NotDistinct => true,
                }
            })
        }
        _ => true,
    }
}

impl Tester<'_> {
    fn is_worth_asking(&self) -> bool {
        let is_useless = self.asked >= USELESS.1 && self.share() > USELESS.0;
        !matches!(self.test.kind, TestKind::Filter(_, filter) if is_useless && !filter.is_required)
    }

    fn share(&self) -> f64 {
        self.passed as f64 / self.asked.max(1) as f64
    }

    fn ask(&self, batch: &Batch) -> Result<BooleanBuffer> {
        match &self.test.kind {
            TestKind::Condition { evaluator, .. } => evaluator.select(batch),
            TestKind::Filter(keys, _) => Ok(keys.test(&batch.columns[0])),
        }
    }

    fn passing_rows(&mut self, selection: &mut Selection) -> Result<BooleanBuffer> {
        let may_ask_dictionary =
            !matches!(self.test.kind, TestKind::Condition { may_ask_dictionary: false, .. });
        if let (&[field], true) = (&self.test.fields[..], may_ask_dictionary)
            && let Values::Coded { dictionary, codes } = selection.decoded(field)?
            && !dictionary.is_empty()
        {
            if self.verdicts.as_ref().is_none_or(|(known, ..)| !Arc::ptr_eq(known, dictionary)) {
                let of_values = self.ask(&Batch::new(vec![dictionary.clone()], dictionary.len()))?;
                let of_null =
                    self.ask(&Batch::new(vec![arrow::array::new_null_array(dictionary.data_type(), 1)], 1))?;
                self.verdicts = Some((dictionary.clone(), of_values.iter().collect(), of_null.value(0)));
            }
            let (_, verdicts, null_passes) = self.verdicts.as_ref().expect("they were just found");
            let passes =
                column::test(codes.values(), |code| verdicts[(code as usize).min(verdicts.len() - 1)]);
            return Ok(match column::nulls_of(codes) {
                None => passes,
                Some(nulls) if *null_passes => &passes | &!nulls.inner(),
                Some(nulls) => &passes & nulls.inner(),
            });
        }
        self.ask(&selection.batch(&self.test.fields)?)
    }
}

impl Selection<'_> {
    fn count(&self) -> usize {
        self.rows.as_ref().map_or(self.piece.rows(), Vec::len)
    }

    fn decoded(&mut self, field: usize) -> Result<&Values> {
        let values =
            self.values[field].take().map_or_else(|| self.piece.column(field, self.rows.as_deref()), Ok)?;
        Ok(self.values[field].insert(values))
    }

    fn batch(&mut self, fields: &[usize]) -> Result<Batch> {
        let mut columns = Vec::new();
        for &field in fields {
            self.decoded(field)?;
            let column = self.values[field].take().expect("it was decoded").into_column();
            self.values[field] = Some(Values::Plain(column.clone()));
            columns.push(column);
        }
        Ok(Batch::new(columns, self.count()))
    }

    /// Returns how many rows the tests dropped.
    fn apply(
        &mut self,
        testers: &mut [Tester],
        given: &[usize],
        execution: &Execution,
    ) -> Result<TableFigures> {
        // The runtime filters come after the conditions, in any order, so the sharpest can be first.
        testers.sort_by(|a, b| match (&a.test.kind, &b.test.kind) {
            (TestKind::Filter(..), TestKind::Filter(..)) => a.share().total_cmp(&b.share()),
            (TestKind::Filter(..), _) => Ordering::Greater,
            (_, TestKind::Filter(..)) => Ordering::Less,
            _ => Ordering::Equal,
        });
        let mut figures = TableFigures::default();
        for index in 0..testers.len() {
            let ((tester, later), before) =
                (testers[index..].split_first_mut().expect("it is in the range"), self.count() as u64);
            if before == 0 || !tester.is_worth_asking() {
                continue;
            }
            let passes = tester.passing_rows(self)?;
            let dropped = before - passes.count_set_bits() as u64;
            (tester.asked, tester.passed) = (tester.asked + before, tester.passed + before - dropped);
            if dropped == 0 {
                continue;
            }
            self.narrow(&passes, |field| {
                given.contains(&field) || later.iter().any(|own| own.test.fields.contains(&field))
            });
            let TestKind::Filter(_, filter) = tester.test.kind else {
                figures.filtered += dropped;
                continue;
            };
            figures.pruned += dropped;
            if let Some((line, side)) = filter.counts_for {
                let unmatched = Tally { read: dropped, unmatched: dropped, ..Tally::default() };
                lock(&execution.figures).joins.entry(line).or_default().tables[side].add(unmatched);
            }
        }
        Ok(figures)
    }

    fn narrow(&mut self, passes: &BooleanBuffer, is_still_needed: impl Fn(usize) -> bool) {
        let kept = arrow::array::UInt32Array::from(column::positions(passes));
        for (field, slot) in self.values.iter_mut().enumerate() {
            *slot = slot.take().filter(|_| is_still_needed(field)).map(|values| match values {
                Values::Plain(all) => Values::Plain(column::take(&all, &kept)),
                Values::Coded { dictionary, codes } => Values::Coded {
                    dictionary,
                    codes: column::take(&(Arc::new(codes) as ArrayRef), &kept).as_primitive().clone(),
                },
            });
        }
        self.rows = Some(match &self.rows {
            Some(rows) => kept.values().iter().map(|&own| rows[own as usize]).collect(),
            None => kept.values().to_vec(),
        });
    }
}
