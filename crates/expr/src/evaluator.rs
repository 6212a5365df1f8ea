//! Evaluates expressions for a batch of rows.
//!
//! CASE, COALESCE, AND and OR guard their later arguments: those are evaluated only for the rows that need them, so
//! `n > 0 and 1 / n < 1` never divides by zero.

use std::cell::RefCell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use mrjoin_core::error::{Result, bail};
use mrjoin_syntax::Place;
use mrjoin_values::nested::{self, Lists};
use mrjoin_values::{Batch, Dialect, Type, column};

use crate::expr::{Column, ColumnId, Comparison, Expr, Op};
use crate::failure::{Environment, Nulled, Site};
use crate::kernels::choose::{self, Branch};
use crate::kernels::compare::{self, ValueSet};
use crate::kernels::{Input, Operand, Prepared, arithmetic, cast, is_batch_too_large};

/// Some expressions, ready for batches that have certain columns. All threads may share it.
pub struct Evaluator {
    nodes: Vec<Node>,
    environment: Arc<Environment>,
}

enum Node {
    /// A column of the batch, by its position.
    Input(usize),
    /// What a `Let` or an `Each` around the node stands for.
    Variable(ColumnId),
    Constant(Operand),
    Call(Box<CallNode>),
}

struct CallNode {
    op: Op,
    args: Vec<Node>,
    types: Vec<Type>,
    ty: Type,
    site: Site,
    can_fail: bool,
    prepared: Vec<Prepared>,
}

impl Evaluator {
    pub fn new<'e>(
        exprs: impl IntoIterator<Item = &'e Expr>,
        columns: &[Column],
        environment: &Arc<Environment>,
    ) -> Result<Evaluator> {
        let positions = columns.iter().enumerate().map(|(position, column)| (column.id, position)).collect();
        let nodes = exprs.into_iter().map(|expr| Node::new(expr, &positions, &[])).collect::<Result<_>>()?;
        Ok(Evaluator { nodes, environment: environment.clone() })
    }

    /// A column for each expression. Results that would take much memory come in several batches.
    pub fn project(&self, batch: &Batch, emit: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        let column = |node: &Node, frame: &Frame| Ok(node.evaluate(frame)?.expanded(frame.rows));
        let columns = |frame: &Frame| self.nodes.iter().map(|node| column(node, frame)).collect();
        self.in_parts(batch, &columns, &mut |columns, rows| emit(Batch::new(columns, rows)))
    }

    /// Like `project`, but all in one batch.
    pub fn columns(&self, batch: &Batch) -> Result<Batch> {
        let mut parts = Vec::new();
        self.project(batch, &mut |part| {
            parts.push(part);
            Ok(())
        })?;
        Ok(if parts.len() == 1 { parts.remove(0) } else { Batch::concat(&parts) })
    }

    /// The rows for which all the expressions are true.
    pub fn select(&self, batch: &Batch) -> Result<BooleanBuffer> {
        let mut parts = Vec::new();
        self.in_parts(batch, &|frame| Ok(logic(true, &self.nodes, frame, false)?.0), &mut |bits, _| {
            parts.push(bits);
            Ok(())
        })?;
        Ok(if parts.len() == 1 { parts.remove(0) } else { parts.iter().flatten().collect() })
    }

    fn in_parts<T>(
        &self,
        batch: &Batch,
        evaluate: &dyn Fn(&Frame) -> Result<T>,
        emit: &mut dyn FnMut(T, usize) -> Result<()>,
    ) -> Result<()> {
        let shared = Shared { dialect: &self.environment.dialect, nulled: RefCell::default() };
        match evaluate(&Frame {
            source: Source::Batch(batch),
            rows: batch.rows,
            variables: Vec::new(),
            shared: &shared,
        }) {
            Err(error) if is_batch_too_large(&error) && batch.rows > 1 => {
                batch.chunks(batch.rows.div_ceil(8)).try_for_each(|part| self.in_parts(&part, evaluate, emit))
            }
            result => {
                for nulled in shared.nulled.into_inner() {
                    nulled.add_to(&mut self.environment.nulled.lock().expect("no thread panicked"));
                }
                emit(result?, batch.rows)
            }
        }
    }
}

struct Shared<'a> {
    dialect: &'a Dialect,
    nulled: RefCell<Vec<Nulled>>,
}

/// The rows for which a node is evaluated.
struct Frame<'a> {
    source: Source<'a>,
    rows: usize,
    variables: Vec<(ColumnId, Operand)>,
    shared: &'a Shared<'a>,
}

enum Source<'a> {
    Batch(&'a Batch),
    /// The rows of another frame: those that are picked, or else all.
    Frame(&'a Frame<'a>, Option<&'a UInt32Array>),
}

impl Frame<'_> {
    fn within<'b>(
        &'b self,
        picks: Option<&'b UInt32Array>,
        variables: Vec<(ColumnId, Operand)>,
    ) -> Frame<'b> {
        let rows = picks.map_or(self.rows, Array::len);
        Frame { source: Source::Frame(self, picks), rows, variables, shared: self.shared }
    }

    fn read(&self, node: &Node) -> Operand {
        let own =
            self.variables.iter().find(|(id, _)| matches!(node, Node::Variable(wanted) if wanted == id));
        match (own, &self.source, node) {
            (Some((_, value)), ..) => value.clone(),
            (None, Source::Batch(batch), Node::Input(position)) => {
                Operand::varying(batch.columns[*position].clone())
            }
            (None, Source::Batch(_), _) => unreachable!("a variable is read only where it is set"),
            (None, Source::Frame(outer, picks), _) => match (outer.read(node), picks) {
                (Operand { column, is_constant: false }, Some(picks)) => {
                    Operand::varying(column::take(&column, picks))
                }
                (unchanged, _) => unchanged,
            },
        }
    }

    /// `rows` are in order.
    fn evaluate_for(&self, node: &Node, rows: &[u32]) -> Result<Operand> {
        if rows.len() == self.rows {
            return node.evaluate(self);
        }
        node.evaluate(&self.within(Some(&UInt32Array::from(rows.to_vec())), Vec::new()))
    }
}

impl Node {
    fn new(
        expr: &Expr,
        positions: &foldhash::HashMap<ColumnId, usize>,
        variables: &[ColumnId],
    ) -> Result<Node> {
        let call = match expr {
            Expr::Column(column) if variables.contains(&column.id) => return Ok(Node::Variable(column.id)),
            Expr::Column(column) => match positions.get(&column.id) {
                Some(&position) => return Ok(Node::Input(position)),
                None => bail!(Usage, "internal error: the plan has lost the column {}", column.name),
            },
            Expr::Literal(value, ty) => return Ok(Node::Constant(Operand::constant(value.to_column(ty)))),
            Expr::Call(call) => call,
        };
        let variables = match call.op {
            Op::Let(id) => [variables, &[id]].concat(),
            Op::Each { element, index } => [variables, &[element, index]].concat(),
            _ => variables.to_vec(),
        };
        Ok(Node::Call(Box::new(CallNode {
            op: call.op.clone(),
            args: call.args.iter().map(|arg| Node::new(arg, positions, &variables)).collect::<Result<_>>()?,
            types: call.args.iter().map(|arg| arg.ty().clone()).collect(),
            ty: call.ty.clone(),
            site: call.site,
            can_fail: expr.can_fail(),
            prepared: (0..=call.args.len()).map(|_| Prepared::new()).collect(),
        })))
    }

    fn evaluate(&self, frame: &Frame) -> Result<Operand> {
        match self {
            Node::Constant(value) => Ok(value.clone()),
            Node::Input(_) | Node::Variable(_) => Ok(frame.read(self)),
            Node::Call(call) => call.evaluate(frame),
        }
    }

    fn can_fail(&self) -> bool {
        matches!(self, Node::Call(call) if call.can_fail)
    }

    /// The rows in which a condition is true, and those in which it is NULL. The second may be left out unless it
    /// is wanted.
    fn truth(&self, frame: &Frame, wants_nulls: bool) -> Result<(BooleanBuffer, Option<BooleanBuffer>)> {
        if let Node::Call(call) = self
            && matches!(call.op, Op::And | Op::Or)
        {
            return logic(call.op == Op::And, &call.args, frame, wants_nulls);
        }
        let column = self.evaluate(frame)?.expanded(frame.rows);
        let nulls = column::nulls_of(&column).filter(|_| wants_nulls);
        Ok((column::true_rows(&column), nulls.map(|nulls| !nulls.inner())))
    }
}

/// AND or OR, with a result like that of `Node::truth`.
fn logic(
    is_and: bool,
    args: &[Node],
    frame: &Frame,
    wants_nulls: bool,
) -> Result<(BooleanBuffer, Option<BooleanBuffer>)> {
    // A row is open until an argument decides it: a false one for AND, or a true one for OR.
    let mut open = BooleanBuffer::new_set(frame.rows);
    let mut unknown: Option<BooleanBuffer> = None;
    for arg in args {
        let left = open.count_set_bits();
        let (trues, nulls) = if left == 0 {
            break;
        } else if left == frame.rows || (left > frame.rows / 8 && !arg.can_fail()) {
            arg.truth(frame, wants_nulls)?
        } else {
            let picks = UInt32Array::from(column::positions(&open));
            let (trues, nulls) = arg.truth(&frame.within(Some(&picks), Vec::new()), wants_nulls)?;
            let spread = |bits: BooleanBuffer| {
                column::bits_at(bits.set_indices().map(|own| picks.value(own)), frame.rows)
            };
            (spread(trues), nulls.map(spread))
        };
        let undecided = match (is_and, &nulls) {
            (true, Some(nulls)) => &trues | nulls,
            (true, None) => trues,
            (false, _) => !&trues,
        };
        open = &open & &undecided;
        unknown = [unknown, nulls].into_iter().flatten().reduce(|before, more| &before | &more);
    }
    let nulls = unknown.map(|unknown| &unknown & &open);
    let trues = match (is_and, &nulls) {
        (true, Some(nulls)) => &open & &!nulls,
        (true, None) => open,
        (false, _) => !&open,
    };
    Ok((trues, nulls))
}

impl CallNode {
    fn evaluate(&self, frame: &Frame) -> Result<Operand> {
        let column = match self.op {
            _ if frame.rows == 0 && !matches!(self.op, Op::Function(_)) => column::all_null(&self.ty, 0),
            Op::And | Op::Or => {
                let (trues, nulls) = logic(self.op == Op::And, &self.args, frame, true)?;
                column::of_bits(trues, nulls.map(|nulls| NullBuffer::new(!&nulls)))
            }
            Op::Case | Op::Coalesce => return self.choose(frame),
            Op::Let(id) => {
                return self.args[1].evaluate(&frame.within(None, vec![(id, self.args[0].evaluate(frame)?)]));
            }
            Op::Each { element, index } => self.each(element, index, frame)?,
            _ => return self.apply(frame),
        };
        Ok(Operand::varying(column))
    }

    fn choose(&self, frame: &Frame) -> Result<Operand> {
        let mut open: Vec<u32> = (0..frame.rows as u32).collect();
        let mut branches = Vec::new();
        let (otherwise, choices) = self.args.split_last().expect("there is an argument");
        for choice in choices.chunks(if self.op == Op::Case { 2 } else { 1 }) {
            let first = frame.evaluate_for(&choice[0], &open)?.expanded(open.len());
            let taken = match (choice, column::nulls_of(&first)) {
                ([_, _], _) => column::true_rows(&first),
                (_, Some(nulls)) => nulls.inner().clone(),
                (_, None) => BooleanBuffer::new_set(open.len()),
            };
            let among_open =
                |bits: &BooleanBuffer| bits.set_indices().map(|own| open[own]).collect::<Vec<_>>();
            let (rows, rest) = (among_open(&taken), among_open(&!&taken));
            if !rows.is_empty() {
                let values = match choice {
                    [_, result] => frame.evaluate_for(result, &rows)?,
                    _ => {
                        Operand::varying(Batch::new(vec![first], open.len()).filter(&taken).columns.remove(0))
                    }
                };
                branches.push(Branch { rows, values });
            }
            open = rest;
            if open.is_empty() {
                break;
            }
        }
        if !open.is_empty() {
            branches.push(Branch { values: frame.evaluate_for(otherwise, &open)?, rows: open });
        }
        Ok(match &branches[..] {
            [only] => Operand::varying(only.values.expanded(frame.rows)),
            _ => Operand::varying(choose::merge(&branches, frame.rows)),
        })
    }

    fn each(&self, element: ColumnId, index: ColumnId, frame: &Frame) -> Result<ArrayRef> {
        let column = nested::without_strays(&self.args[0].evaluate(frame)?.expanded(frame.rows));
        let lists = Lists::of(&column);
        let lengths = || (0..frame.rows).map(|row| lists.range(row).len());
        let owners = lengths().enumerate().flat_map(|(row, length)| std::iter::repeat_n(row as u32, length));
        let indexes = column::of(lengths().flat_map(|length| 0..length as i32).collect(), None);
        let variables =
            vec![(element, Operand::varying(lists.elements().clone())), (index, Operand::varying(indexes))];
        let owners = UInt32Array::from_iter_values(owners);
        let results = self.args[1].evaluate(&frame.within(Some(&owners), variables))?;
        Ok(lists.with_elements(results.expanded(owners.len())))
    }

    /// An operation that needs all its arguments.
    fn apply(&self, frame: &Frame) -> Result<Operand> {
        let args = self.args.iter().map(|arg| arg.evaluate(frame)).collect::<Result<Vec<_>>>()?;
        let is_volatile = matches!(self.op, Op::Function(function) if function.is_volatile);
        let is_constant = frame.rows > 0 && !is_volatile && args.iter().all(|arg| arg.is_constant);
        let rows = if is_constant { 1 } else { frame.rows };
        let takes_nulls = match self.op {
            Op::Function(function) => function.takes_nulls,
            _ => matches!(self.op, Op::IsNull | Op::Compare(Comparison::NotDistinct)),
        };
        let nulls = args
            .iter()
            .filter(|_| !takes_nulls)
            .fold(None, |all, arg| NullBuffer::union(all.as_ref(), arg.nulls(rows).as_ref()));
        let Shared { dialect, nulled } = frame.shared;
        let (types, ty, site, prepared) = (&self.types, &self.ty, self.site, &self.prepared);
        let input = Input { args: &args, types, rows, ty, dialect, nulls, site, prepared, nulled };
        Ok(Operand { column: self.kernel(&input).place(site.position)?, is_constant })
    }

    fn kernel(&self, input: &Input) -> Result<ArrayRef> {
        let first = || &input.args[0].column;
        Ok(match &self.op {
            Op::Not => column::of_bits(!first().as_boolean().values(), first().nulls().cloned()),
            Op::IsNull => column::of_bits(
                first().nulls().map_or(BooleanBuffer::new_unset(input.rows), |nulls| !nulls.inner()),
                None,
            ),
            Op::Compare(comparison) => {
                compare::compare(*comparison, &input.args[0], &input.args[1], input.rows)
            }
            Op::In(values) => {
                let set = self.prepared[0].get_or_init(|| Box::new(ValueSet::new(values, &self.types[0])));
                set.downcast_ref::<ValueSet>().expect("it was made as one").contains(first())
            }
            Op::Arithmetic(op) => arithmetic::apply(*op, input)?,
            Op::Cast(conversion) => cast::apply(*conversion, input)?,
            Op::Field(index) => nested::field(first(), *index),
            Op::Function(function) => {
                let results = function.kernel()(input)?;
                // The optimiser counts on a NULL argument giving NULL, so that is not left to each kernel.
                let has_them = |nulls: &&NullBuffer| results.nulls().is_some_and(|own| own.contains(nulls));
                column::with_nulls(&results, input.nulls.as_ref().filter(|nulls| !has_them(nulls)))
            }
            _ => unreachable!("it guards its arguments"),
        })
    }
}

/// CAST, for a column that is at hand. Any failure is an error.
pub fn cast_column(column: &ArrayRef, from: &Type, to: &Type, dialect: &Dialect) -> Result<ArrayRef> {
    let (args, types) = ([Operand::varying(column.clone())], [from.clone()]);
    let (rows, nulls, nulled) = (column.len(), column.nulls().cloned(), &RefCell::default());
    let input = Input {
        args: &args,
        types: &types,
        rows,
        ty: to,
        dialect,
        nulls,
        site: Site::default(),
        prepared: &[],
        nulled,
    };
    cast::apply(crate::Conversion::Cast, &input)
}
