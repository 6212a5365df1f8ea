//! Adds up the control records, and refuses a shuffle that they do not vouch for.

use std::collections::{BTreeMap, BTreeSet};

use super::control::{Control, End, ShufflePlan, Split, TableSeen};
use crate::error::{Result, bail};
use crate::side::{Side, Sides};
use crate::text::list;

#[derive(Default)]
pub(super) struct Ledger {
    /// Starts and ends, by the mapper's input.
    mappers: BTreeMap<Vec<Split>, (usize, usize)>,
    shuffle_plan: Option<ShufflePlan>,
    names: BTreeSet<(Side, usize)>,
    tables: Sides<Option<TableSeen>>,
    rows: Sides<u64>,
}

/// What the mappers agree on, and have sent.
pub(super) struct Manifest {
    pub shuffle_plan: ShufflePlan,
    pub tables: Sides<Option<TableSeen>>,
    pub rows: Sides<u64>,
}

impl Ledger {
    pub fn enter(&mut self, control: Control) -> Result<()> {
        let End { splits, shuffle_plan, names, tables, rows } = match control {
            Control::Start(splits) => {
                self.mappers.entry(splits).or_default().0 += 1;
                return Ok(());
            }
            Control::End(end) => *end,
        };
        if *self.shuffle_plan.get_or_insert_with(|| shuffle_plan.clone()) != shuffle_plan {
            bail!(
                Shuffle,
                "the mapper of {} had other flags than the rest; give all of them the same",
                list(&splits)
            );
        }
        self.mappers.entry(splits).or_default().1 += 1;
        self.names.extend(names);
        for side in Side::BOTH {
            self.rows[side] = self.rows[side].saturating_add(rows[side]);
            let Some(seen) = &tables[side] else { continue };
            let known = self.tables[side].as_ref().and_then(|known| known.file_schema.as_ref());
            if let Some((known, other)) = known.zip(seen.file_schema.as_ref()) {
                known.confirm(other)?;
            }
            // Only splits at the top of a file know its names.
            if known.is_none_or(|known| known.schema.names.is_none() && seen.file_schema.is_some()) {
                self.tables[side] = Some(seen.clone());
            }
        }
        Ok(())
    }

    pub fn close(self) -> Result<Manifest> {
        for (splits, &(starts, ends)) in &self.mappers {
            if starts < 2 * ends || starts % 2 == 1 {
                bail!(
                    Shuffle,
                    "lines from the mapper of {} were dropped; use plain sort, without -u or uniq",
                    list(splits)
                );
            } else if starts > 2 * ends {
                bail!(Shuffle, "the mapper of {} did not finish: it failed or was killed", list(splits));
            }
        }
        self.check_splits()?;
        let Some(shuffle_plan) = self.shuffle_plan else {
            bail!(Shuffle, "the input is empty: no mapper ran, or each failed at once");
        };
        let finished: usize = self.mappers.values().map(|&(_, ends)| ends).sum();
        if let Some(mappers) = shuffle_plan.mappers.filter(|&mappers| mappers != finished) {
            bail!(Shuffle, "the job has {mappers} mappers, but {finished} were heard from");
        }
        for side in Side::BOTH.into_iter().filter(|_| !shuffle_plan.planned) {
            let mut paths = shuffle_plan.spec.tables[side].paths.iter().enumerate();
            if let Some((_, path)) = paths.find(|&(index, _)| !self.names.contains(&(side, index))) {
                bail!(
                    Usage,
                    "--{side} {path} matches none of the mappers' files: {}",
                    list(self.mappers.keys().flatten())
                );
            }
        }
        if let Some(side) =
            Side::BOTH.into_iter().find(|&side| self.tables[side].is_none() && !shuffle_plan.planned)
        {
            bail!(Usage, "no mapper read a file of the {side} table; check --left, --right and --side");
        }
        Ok(Manifest { shuffle_plan, tables: self.tables, rows: self.rows })
    }

    fn check_splits(&self) -> Result<()> {
        let each_time_read =
            self.mappers.iter().flat_map(|(splits, &(_, ends))| std::iter::repeat_n(splits, ends).flatten());
        let mut splits: Vec<&Split> = each_time_read.filter(|split| split.file.is_some()).collect();
        splits.sort();
        for pair in splits.windows(2).filter(|pair| pair[0].file == pair[1].file) {
            if pair[0].length.is_none_or(|length| pair[1].start - pair[0].start < length.max(1)) {
                bail!(Shuffle, "{} was read twice; name each input once, even for a self-join", pair[1]);
            }
        }
        Ok(())
    }
}
