//! Queries.

use super::{Call, Expr, Name, TableName, Window};
use crate::Position;

#[derive(Clone, Debug)]
pub struct Query {
    pub with: Vec<CommonTable>,
    pub body: Body,
    /// Also SORT BY and CLUSTER BY. They ask for order within each reducer, which a whole order gives too.
    pub order_by: Vec<SortKey>,
    /// It changes no row, so only its names are checked.
    pub distribute_by: Vec<Expr>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
    pub position: Position,
}

/// One query of a WITH.
#[derive(Clone, Debug)]
pub struct CommonTable {
    pub alias: Alias,
    pub query: Query,
}

#[derive(Clone, Debug)]
pub enum Body {
    Select(Box<Select>),
    Values(Vec<Vec<Expr>>),
    /// A chain of one operator has all its operands side by side.
    SetOperation {
        operator: SetOperator,
        keeps_duplicates: bool,
        operands: Vec<Query>,
    },
    Nested(Box<Query>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Debug, Default)]
pub struct Select {
    pub is_distinct: bool,
    pub items: Vec<SelectItem>,
    pub from: Option<Relation>,
    pub filter: Option<Expr>,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expr>,
    pub windows: Vec<(Name, Window)>,
    pub qualify: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct SelectItem {
    pub expr: Expr,
    /// A generator such as `explode` may have several.
    pub aliases: Vec<Name>,
}

#[derive(Clone, Debug)]
pub enum GroupBy {
    /// By every item of the SELECT that has no aggregate.
    All,
    /// A plain GROUP BY has one set. ROLLUP and CUBE are spelt out.
    Sets { keys: Vec<Expr>, sets: Option<Vec<Vec<usize>>> },
}

#[derive(Clone, Debug)]
pub struct SortKey {
    pub expr: Expr,
    pub is_descending: bool,
    pub nulls_first: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Alias {
    pub name: Name,
    pub columns: Vec<Name>,
}

#[derive(Clone, Debug)]
pub enum Relation {
    Table {
        name: TableName,
        alias: Option<Alias>,
    },
    /// A path in quotes.
    Path {
        path: String,
        alias: Option<Alias>,
        position: Position,
    },
    /// With LATERAL it may use the columns to its left.
    Subquery {
        query: Box<Query>,
        alias: Option<Alias>,
        is_lateral: bool,
    },
    /// Such as `explode(array(1, 2))`.
    Generator {
        call: Box<Call>,
        alias: Option<Alias>,
    },
    Join(Box<Join>),
    LateralView(Box<LateralView>),
}

#[derive(Clone, Debug)]
pub struct Join {
    pub left: Relation,
    pub right: Relation,
    pub kind: mrjoin_core::spec::JoinType,
    pub constraint: JoinConstraint,
    pub position: Position,
}

#[derive(Clone, Debug)]
pub enum JoinConstraint {
    None,
    On(Expr),
    Using(Vec<Name>),
    Natural,
}

#[derive(Clone, Debug)]
pub struct LateralView {
    pub input: Relation,
    pub is_outer: bool,
    pub call: Call,
    pub alias: Alias,
}

impl Query {
    pub fn new(body: Body, position: Position) -> Query {
        Query {
            with: Vec::new(),
            body,
            order_by: Vec::new(),
            distribute_by: Vec::new(),
            limit: None,
            offset: None,
            position,
        }
    }
}
