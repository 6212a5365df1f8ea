//! Whether a query's result may be kept: the checks of the flags route, for each table and each join.

use mrjoin_core::account::Tally;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::Location;
use mrjoin_core::input::tell_of_strays;
use mrjoin_core::plan::TableId;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::Spec;
use mrjoin_sql::{JoinAccount, QueryAccount, TableAccount};
use serde_json::{Map, Value, json};

use crate::explain::{Finding, findings};
use crate::outcome::{Outcome, figures_of};
use crate::tables::Table;

/// `output` is what the result would replace, and the result's header.
pub fn judge(
    outcome: &mut Outcome,
    account: &QueryAccount,
    spec: &Spec,
    output: Option<(&Location, &[u8])>,
    guards_old_rows: bool,
) -> Result<()> {
    if !account.tables.is_empty() {
        log::info!("{account}");
    }
    account.bad_values().iter().for_each(|sentence| log::warn!("{sentence}"));
    outcome.account = as_json(account);
    let mut check = || {
        account.tables.iter().try_for_each(|table| check_table(table, spec))?;
        for join in &account.joins {
            let (left, is_checked) = (&join.account.tables.left, !join.account.uncounted.left);
            outcome.weigh(explain(join, spec)?, spec)?;
            outcome.weigh(Vec::from_iter(narrowing(join)), spec)?;
            if is_checked {
                outcome
                    .check_matched(left.matched, left.read, "left")
                    .map_err(|error| error.at(join.line.title()))?;
            }
        }
        let is_empty = |TableAccount { figures, .. }: &&TableAccount| {
            figures.counts.tally.read + figures.counts.skipped == figures.counts.tally.blank
        };
        let empty = account.tables.iter().find(is_empty).filter(|_| guards_old_rows);
        outcome.check_rows(account.written, empty.map(|table| format!("the table {}", table.name)), output)
    };
    let verdict = check();
    outcome.conclude(verdict, account.written, output.is_some())
}

fn check_table(table: &TableAccount, spec: &Spec) -> Result<()> {
    let counts = &table.figures.counts;
    tell_of_strays(&TableId::Named(table.name.clone()), counts.repeated_headers, counts.byte_order_marks);
    let Tally { read, blank, bad, .. } = counts.tally;
    if bad > 0 && bad == read - blank && !spec.as_is {
        bail!(
            Data,
            "--bad-rows skip skipped every row of {}; if its header lacks a name, use --skip 1 and name all columns in its alias",
            table.name
        );
    }
    Ok(())
}

/// Asks what the flags route would say of this join of two tables.
fn explain(join: &JoinAccount, spec: &Spec) -> Result<Vec<Finding>> {
    let (Some(sources), mut account) = (&join.sources, join.account.clone()) else { return Ok(Vec::new()) };
    let matches_nothing = Side::BOTH.iter().all(|&side| account.tables[side].matched == 0);
    for side in Side::BOTH.into_iter().filter(|&side| !join.line.is_whole[side.other()] && !matches_nothing) {
        // Its partners may just have been filtered out.
        account.tables[side].unmatched = 0;
    }
    if Side::BOTH.iter().all(|&side| account.tables[side].unmatched == 0)
        && sources.left.text().zip(sources.right.text()).is_none()
    {
        return Ok(Vec::new());
    }
    let texts = Sides::try_new(|side| sources[side].as_text())?;
    let spec = Spec {
        how: join.line.how,
        tables: Sides::new(|side| texts[side].0.def.format.clone()),
        select: Vec::new(),
        key_is_default: false,
        ..spec.clone()
    };
    let tables = Sides::try_new(|side| Table::new(texts[side].0.files.clone()))?;
    let found = findings(&spec, &tables, Sides::new(|side| Some(&texts[side].0.schema)), &account);
    let reword = |text: String| {
        text.replace("--left-", "--").replace("--right-", "--").replace("--on ", "ON ")
            + &format!(" (in the {})", join.line.title())
    };
    // A declared table is read as it is declared, however it looks.
    let is_declared = sources.left.is_declared() || sources.right.is_declared();
    Ok(found.into_iter().map(|finding| finding.reworded(reword, is_declared)).collect())
}

fn narrowing(JoinAccount { line, .. }: &JoinAccount) -> Option<Finding> {
    let how = line.written_as?;
    Some(Finding::Hint(format!(
        "the {} was written as a {how} join, but a later condition drops the rows that it would have padded; put that condition in its ON to keep them",
        line.title()
    )))
}

fn as_json(account: &QueryAccount) -> Value {
    let table = |table: &TableAccount| {
        let figures = table.figures.named().map(|(name, rows)| (name.into(), rows.into()));
        Value::Object(Map::from_iter(
            [("name".into(), json!(table.name)), ("files".into(), json!(table.files))]
                .into_iter()
                .chain(figures),
        ))
    };
    let join = |join: &JoinAccount| {
        let [left, right] = Side::BOTH.map(|side| figures_of(&join.account, side));
        json!({"join": join.line.title(), "left": left, "right": right})
    };
    json!({"tables": Vec::from_iter(account.tables.iter().map(table)), "joins": Vec::from_iter(account.joins.iter().map(join)), "nulled": account.nulled, "written": account.written})
}
