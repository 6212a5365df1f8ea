//! Joins.

use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::JoinType;
use mrjoin_expr::{Column, Expr};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Join {
    pub kind: JoinKind,
    /// Those that are not keys. All are here until the physical choices are made.
    pub conditions: Vec<Expr>,
    pub keys: Vec<JoinKey>,
    pub ranges: Option<RangeKeys>,
    /// The side that is held in a hash table.
    pub build: Side,
    /// What it was before a WHERE dropped the rows that it would have padded.
    pub written_as: Option<JoinType>,
    /// Its line in the account, if it has one.
    pub line: Option<usize>,
    /// Whether a side's unmatched keys are worth listing, since the other side is a whole table.
    pub lists_unmatched: Sides<bool>,
    /// Whether a key must not repeat on the build side.
    pub is_unique: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum JoinKind {
    /// Semi and anti joins are of the left rows.
    Plain(JoinType),
    /// Every left row, with whether it has a match.
    Mark(Column),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct JoinKey {
    pub sides: Sides<Expr>,
    pub nulls_match: bool,
    /// The runtime filter that the build side's values fill.
    pub filter: Option<usize>,
}

/// Two of a join's conditions, by which it finds candidates without comparing every pair. Each is a value of the
/// build side, and one of the probe side.
#[derive(Clone, Serialize, Deserialize)]
pub struct RangeKeys {
    /// The first is at most the second.
    pub start: Option<(Expr, Expr)>,
    /// The first is at least the second.
    pub end: Option<(Expr, Expr)>,
}

impl Join {
    pub fn new(kind: JoinKind, conditions: Vec<Expr>) -> Join {
        Join {
            kind,
            conditions: conditions.into_iter().flat_map(Expr::conjuncts).collect(),
            keys: Vec::new(),
            ranges: None,
            build: Side::Right,
            written_as: None,
            line: None,
            lists_unmatched: Sides::default(),
            is_unique: false,
        }
    }
}

impl JoinKind {
    pub const INNER: JoinKind = JoinKind::Plain(JoinType::Inner);
    pub const LEFT: JoinKind = JoinKind::Plain(JoinType::Left);
    pub const SEMI: JoinKind = JoinKind::Plain(JoinType::Semi);
    pub const ANTI: JoinKind = JoinKind::Plain(JoinType::Anti);

    pub fn is(&self, how: JoinType) -> bool {
        matches!(self, JoinKind::Plain(own) if *own == how)
    }

    /// Whether its rows have the columns of both sides.
    pub fn pairs(&self) -> bool {
        matches!(self, JoinKind::Plain(how) if how.pairs())
    }

    /// Whether a row of this side is given if it has no match.
    pub fn keeps_unmatched(&self, side: Side) -> bool {
        match self {
            JoinKind::Plain(how) => how.writes_alone(side, false),
            JoinKind::Mark(_) => side == Side::Left,
        }
    }

    /// To people a mark join is the semi join of their subquery.
    pub fn how(&self) -> JoinType {
        if let JoinKind::Plain(how) = self { *how } else { JoinType::Semi }
    }
}
