//! Decides what a query means: resolves its names, has every conversion put in, and gives a plan.
//!
//! There is a file for each form of SQL.

mod call;
mod expression;
mod flags;
mod from;
mod group_by;
mod join;
mod order_by;
mod query;
mod scope;
mod select;
mod set_operation;
mod subquery;
mod table;
mod view;
mod window;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use mrjoin_core::error::Result;
use mrjoin_core::input::header::Uses;
use mrjoin_core::spec::Ignore;
use mrjoin_expr::{ColumnId, Typer, Typing};
use mrjoin_syntax::{Position, ast};
use mrjoin_values::{Dialect, Type};
use mrjoin_warehouse::{Catalog, Key, Table};

pub use call::check_functions;
pub use flags::bind_flags;

use self::scope::Relation;
use crate::build::Steps;
use crate::program::{Program, Step, StepKind};

pub struct Request<'a> {
    pub catalog: &'a Catalog,
    pub dialect: &'a Dialect,
    /// What does not count where the text of two tables is compared.
    pub ignore: &'a [Ignore],
    /// The values that the statement tests for equality.
    pub wanted_values: &'a BTreeSet<String>,
    /// Whether the output would start with the names of a table that has a header.
    pub writes_header: bool,
}

pub struct Bound {
    pub program: Program,
    /// One for each column of the result.
    pub columns: Vec<OutputColumn>,
    /// Where the query names a table without its database, and which that is.
    pub unqualified: Vec<(Position, String)>,
}

#[derive(Clone)]
pub struct OutputColumn {
    pub name: String,
    /// The table's alias, if a `*` stood for it.
    pub qualifier: Option<String>,
    pub ty: Type,
}

/// Which of its names a query uses decides whether a file has a header, and that decides the names. So a query with
/// such a file is bound twice: first with each first row supposed to be a header, to see which are needed.
pub fn bind(query: &ast::Query, request: &Request) -> Result<Bound> {
    let mut uses = HashMap::new();
    let bound = bind_once(query, request, &mut uses, false)?;
    if uses.is_empty() {
        return Ok(bound);
    }
    uses.values_mut().for_each(|uses| uses.is_copied = request.writes_header && query::is_a_copy(query));
    bind_once(query, request, &mut uses, true)
}

fn bind_once(
    query: &ast::Query,
    request: &Request,
    uses: &mut HashMap<String, Uses>,
    are_uses_known: bool,
) -> Result<Bound> {
    let typing = Typing::new(request.dialect.clone());
    let mut binder = Binder::new(request, &typing, uses, are_uses_known);
    let Relation { plan, columns } = binder.query(query, None)?;
    let result = columns.iter().map(|own| own.column.clone()).collect();
    binder.steps().add(StepKind::Result, plan, result);
    let Binder { steps, tables, unqualified, .. } = binder;
    let output = |own: scope::Named| OutputColumn {
        name: own.spelling,
        qualifier: own.starred_from,
        ty: own.column.ty,
    };
    Ok(Bound {
        program: Program { steps, tables, typing },
        columns: columns.into_iter().map(output).collect(),
        unqualified,
    })
}

struct Binder<'a> {
    request: &'a Request<'a>,
    typing: &'a Typing,
    /// These two are a view's own while it is bound.
    dialect: Rc<Dialect>,
    database: String,
    steps: Vec<Step>,
    tables: Vec<Rc<Table>>,
    unqualified: Vec<(Position, String)>,
    /// The queries of the WITHs around the place at hand, with the innermost last.
    common_tables: Vec<(String, query::Common)>,
    /// Each is bound once. It is `None` meanwhile.
    views: HashMap<Key, Option<query::Common>>,
    /// For each path whose header is open, what the query shows of it.
    uses: &'a mut HashMap<String, Uses>,
    are_uses_known: bool,
    /// Those tables, once their headers are settled.
    settled: HashMap<String, Rc<Table>>,
    /// The item of a FROM to which each column belongs.
    owners: HashMap<ColumnId, usize>,
}

impl<'a> Binder<'a> {
    fn new(
        request: &'a Request,
        typing: &'a Typing,
        uses: &'a mut HashMap<String, Uses>,
        are_uses_known: bool,
    ) -> Binder<'a> {
        Binder {
            request,
            typing,
            dialect: Rc::new(request.dialect.clone()),
            database: request.catalog.database.clone(),
            steps: Vec::new(),
            tables: Vec::new(),
            unqualified: Vec::new(),
            common_tables: Vec::new(),
            views: HashMap::new(),
            uses,
            are_uses_known,
            settled: HashMap::new(),
            owners: HashMap::new(),
        }
    }

    /// A place in a view's text is none in the script.
    fn at(&self, position: Position) -> Typer<'_> {
        let is_in_a_view = self.views.values().any(Option::is_none);
        self.typing.in_dialect(&self.dialect, if is_in_a_view { Position::default() } else { position })
    }

    fn steps(&mut self) -> Steps<'_> {
        Steps { all: &mut self.steps, typing: self.typing }
    }
}
