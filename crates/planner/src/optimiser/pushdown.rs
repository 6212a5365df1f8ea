//! Moves conditions as far down as they go. Those that meet at one operator keep their order, so one still guards
//! the next.

use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::JoinType;
use mrjoin_expr::{Column, ColumnIds, Expr};
use mrjoin_values::{Dialect, Type};

use super::conditions::{across_equalities, factored, has_parameters, implied_for, is_harmless};
use crate::plan::{Join, JoinKind, Op, Plan};
use crate::program::Step;

/// A condition does not go below a Map if it would grow larger than this.
const LARGEST_SUBSTITUTED: usize = 200;

pub fn push(plan: Plan, mut conditions: Vec<Expr>, dialect: &Dialect) -> Plan {
    conditions.retain(|condition| !condition.is_true());
    if conditions.iter().any(|condition| condition.as_literal().is_some()) {
        return Plan::empty(plan.output);
    }
    let Plan { mut op, mut inputs, .. } = plan;
    let below = match &mut op {
        Op::Scan(scan) => {
            scan.conditions.append(&mut conditions);
            Vec::new()
        }
        Op::Filter(own) => {
            let own = std::mem::take(own).into_iter().flat_map(factored);
            return push(inputs.remove(0), own.chain(conditions).collect(), dialect);
        }
        Op::Join(join) => return into_join((**join).clone(), inputs, conditions, dialect),
        Op::Union { columns, sources } => {
            let moved = take_where(&mut conditions, |_| true);
            let branch = |(input, sources): (Plan, &Vec<Column>)| {
                let source_of =
                    |id| columns.iter().position(|own| own.id == id).map(|index| sources[index].expr());
                let mut own = moved.clone();
                own.iter_mut().for_each(|condition| condition.replace_columns(&source_of));
                push(input, own, dialect)
            };
            let inputs = inputs.into_iter().zip(&*sources).map(branch).collect();
            return Plan::new(op, inputs).filter(conditions);
        }
        Op::Map(columns) => {
            let mut below = Vec::new();
            conditions.retain(|condition| {
                substituted(condition, columns, dialect).map(|own| below.extend(own.conjuncts())).is_none()
            });
            below
        }
        Op::Sort { limit: None, .. } => take_where(&mut conditions, |_| true),
        Op::Expand { .. } | Op::Unnest(_) => of_columns(&mut conditions, &inputs[0].output),
        Op::Aggregate(grouping) if !grouping.keys.is_empty() => of_keys(&mut conditions, &grouping.keys),
        Op::Window(window) => of_keys(&mut conditions, &window.partition_by),
        _ => Vec::new(),
    };
    let inputs = inputs.into_iter().map(|input| push(input, below.clone(), dialect)).collect();
    Plan::new(op, inputs).filter(conditions)
}

/// A volatile condition never moves. Nor does one that can fail pass any that stays, since that may guard it.
fn take_where(conditions: &mut Vec<Expr>, may_move: impl Fn(&Expr) -> bool) -> Vec<Expr> {
    let (mut moved, mut stayed) = (Vec::new(), Vec::<Expr>::new());
    for condition in std::mem::take(conditions) {
        let is_guarded = || {
            condition.can_fail()
                && stayed.iter().any(|guard| !guard.columns().is_disjoint(&condition.columns()))
        };
        if may_move(&condition) && !condition.is_volatile() && !is_guarded() {
            &mut moved
        } else {
            &mut stayed
        }
        .push(condition);
    }
    *conditions = stayed;
    moved
}

fn of_columns<'a>(conditions: &mut Vec<Expr>, columns: impl IntoIterator<Item = &'a Column>) -> Vec<Expr> {
    let ids: ColumnIds = columns.into_iter().map(|column| column.id).collect();
    take_where(conditions, |condition| condition.uses_only(&ids))
}

/// Those that hold for all rows of a group or for none. The two zeros of a double share a group.
fn of_keys(conditions: &mut Vec<Expr>, keys: &[Column]) -> Vec<Expr> {
    of_columns(conditions, keys.iter().filter(|key| !key.ty.contains(&Type::is_floating)))
}

fn substituted(condition: &Expr, columns: &[(Column, Expr)], dialect: &Dialect) -> Option<Expr> {
    let ids = condition.columns();
    let used: Vec<_> = columns.iter().filter(|(column, _)| ids.contains(&column.id)).collect();
    let may_be_repeated =
        |expr: &Expr| !expr.is_volatile() && !expr.counts_failures() && expr.size() <= LARGEST_SUBSTITUTED;
    if condition.is_volatile() || !used.iter().all(|(_, expr)| may_be_repeated(expr)) {
        return None;
    }
    let mut below = condition.clone();
    below
        .replace_columns(&|id| used.iter().find(|(column, _)| column.id == id).map(|(_, expr)| expr.clone()));
    (used.is_empty() || below.size() <= LARGEST_SUBSTITUTED).then(|| below.simplified(dialect))
}

fn into_join(mut join: Join, mut inputs: Vec<Plan>, mut above: Vec<Expr>, dialect: &Dialect) -> Plan {
    let ids = Sides { left: inputs[0].ids(), right: inputs[1].ids() };
    let marks = narrow(&mut join, &mut above, &ids);
    let mut own: Vec<_> = std::mem::take(&mut join.conditions).into_iter().flat_map(factored).collect();
    let keeps = Sides::new(|side| join.kind.keeps_unmatched(side));
    if join.kind.is(JoinType::Inner) {
        own.extend(above.extract_if(.., |condition| !condition.is_volatile()));
    }
    let of_left = above.iter().filter(|condition| !keeps.right && condition.uses_only(&ids.left));
    let known: Vec<_> = own.iter().chain(of_left).cloned().collect();
    let derived = across_equalities(&known, &own);

    let mut below = Sides::<Vec<Expr>>::default();
    for side in Side::BOTH {
        let is_its_own = |condition: &Expr| condition.uses_only(&ids[side]);
        let implied = |all: &[Expr]| {
            Vec::from_iter(all.iter().filter_map(|condition| implied_for(condition, &ids[side])))
        };
        if !keeps[side] {
            below[side]
                .extend(own.extract_if(.., |condition| is_its_own(condition) && !condition.is_volatile()));
            below[side].extend(
                implied(&own).into_iter().chain(derived.iter().filter(|&test| is_its_own(test)).cloned()),
            );
        }
        if !keeps[side.other()] && (side == Side::Left || join.kind.pairs()) {
            below[side].extend(take_where(&mut above, is_its_own));
            below[side].extend(implied(&above));
        }
        let mut seen = foldhash::HashSet::default();
        below[side].retain(|condition| seen.insert(condition.clone()));
    }
    for side in Side::BOTH.into_iter().filter(|&side| !keeps[side]) {
        narrow_below(&mut inputs[side as usize], &own);
    }
    join.conditions = own;
    let (right, left) =
        (push(inputs.remove(1), below.right, dialect), push(inputs.remove(0), below.left, dialect));
    Plan::new(Op::Join(Box::new(join)), vec![left, right]).map(marks).filter(above)
}

/// Makes a join give none of the rows that a condition above it would drop. If it then gives no mark, the result
/// has that column's one value.
fn narrow(join: &mut Join, above: &mut Vec<Expr>, ids: &Sides<ColumnIds>) -> Vec<(Column, Expr)> {
    match join.kind.clone() {
        JoinKind::Mark(mark) => {
            for (test, kind, value) in
                [(mark.expr(), JoinKind::SEMI, true), (mark.expr().negated(), JoinKind::ANTI, false)]
            {
                if above.contains(&test) {
                    above.retain(|condition| *condition != test);
                    join.kind = kind;
                    return vec![(mark, Expr::truth(value))];
                }
            }
        }
        JoinKind::Plain(_) => narrow_outer(join, above, ids),
    }
    Vec::new()
}

/// The conditions of a join cannot go down to its input, but they too drop rows that an outer join there has padded.
fn narrow_below(plan: &mut Plan, conditions: &[Expr]) {
    match (&mut plan.op, &plan.inputs[..]) {
        (Op::Join(join), [left, right]) => {
            narrow_outer(join, conditions, &Sides { left: left.ids(), right: right.ids() })
        }
        (Op::Filter(_) | Op::Map(_), _) => {}
        _ => return,
    }
    plan.inputs.iter_mut().for_each(|input| narrow_below(input, conditions));
}

fn narrow_outer(join: &mut Join, above: &[Expr], ids: &Sides<ColumnIds>) {
    let how = join.kind.how();
    if !how.pairs() {
        return;
    }
    let keeps =
        |side: Side| how.preserves(side) && !above.iter().any(|test| test.rejects_nulls(&ids[side.other()]));
    let narrowed = match Side::BOTH.map(keeps) {
        [true, true] => JoinType::Full,
        [true, false] => JoinType::Left,
        [false, true] => JoinType::Right,
        [false, false] => JoinType::Inner,
    };
    join.written_as = join.written_as.or((narrowed != how).then_some(how));
    join.kind = JoinKind::Plain(narrowed);
}

/// The condition that a kept step's row must pass for any of its uses to want it.
pub fn wanted_of_step(number: usize, step: &Step, later: &[Step], dialect: &Dialect) -> Vec<Expr> {
    let (mut alternatives, mut uses) = (Vec::new(), 0);
    let is_a_use = |plan: &Plan| matches!(plan.op, Op::Kept { step, .. } if step == number);
    for node in later.iter().flat_map(|user| user.plan.nodes()) {
        uses += usize::from(is_a_use(node));
        let (Op::Filter(conditions), [input]) = (&node.op, &node.inputs[..]) else { continue };
        let (Op::Kept { columns, .. }, true) = (&input.op, is_a_use(input)) else { continue };
        let source_of = |id| {
            let (_, source) = columns.iter().find(|(own, _)| own.id == id)?;
            step.columns.iter().find(|column| column.id == *source).map(Column::expr)
        };
        let mut own = conditions.clone();
        own.retain(|condition| is_harmless(condition) && !has_parameters(condition));
        own.iter_mut().for_each(|condition| condition.replace_columns(&source_of));
        alternatives.extend((!own.is_empty()).then(|| Expr::all(own)));
    }
    if uses == 0 || alternatives.len() < uses {
        return Vec::new();
    }
    // What it demands of each column alone can go below an aggregate.
    let any = Expr::any(alternatives).simplified(dialect);
    if any.size() > LARGEST_SUBSTITUTED {
        return Vec::new();
    }
    let mut wanted: Vec<_> =
        any.columns().into_iter().filter_map(|id| implied_for(&any, &[id].into())).collect();
    wanted.retain(|condition| *condition != any);
    wanted.extend(any.conjuncts());
    wanted
}
