//! Has a scan of Parquet or ORC read only those fields of a struct that the query uses.

use mrjoin_expr::{Column, ColumnId, ColumnIds, Expr, Op as ExprOp, Typing};
use mrjoin_values::Type;

use super::prune::prune;
use crate::plan::{Op, Plan};

/// The names that lead from a column to one of its parts.
type Path = Vec<String>;

/// `needed` are the columns that the plan must give whole.
pub fn read_used_fields(
    mut plan: Plan,
    needed: &ColumnIds,
    is_columnar: &dyn Fn(usize) -> bool,
    typing: &Typing,
) -> Plan {
    let scans = plan.nodes().into_iter().filter_map(|node| match &node.op {
        Op::Scan(scan) if is_columnar(scan.table) => Some(scan),
        _ => None,
    });
    let columns = scans.flat_map(|scan| &scan.columns).map(|(column, _)| column.clone());
    for whole in Vec::from_iter(columns.filter(|column| matches!(column.ty, Type::Struct(_)))) {
        let narrowed = prune(with_narrow_copy(plan.clone(), &whole, typing), needed);
        // A use such as a sort by the struct still needs all of it.
        if !narrowed.contains(|op| matches!(op, Op::Scan(scan) if scan.field(whole.id).is_some())) {
            plan = narrowed;
        }
    }
    plan
}

/// The scan also gives a struct of the used fields, and expressions take them from that.
fn with_narrow_copy(mut plan: Plan, whole: &Column, typing: &Typing) -> Plan {
    let mut paths = Vec::new();
    replace_uses(&mut plan, whole.id, &mut |path, expr| {
        paths.push(path);
        expr.clone()
    });
    let narrow =
        typing.new_column(&whole.name, narrowed(&whole.ty, Vec::from_iter(paths.iter().map(Vec::as_slice))));
    replace_uses(&mut plan, whole.id, &mut |path, _| {
        path.iter().fold(narrow.expr(), |part, name| {
            let index = part.ty().fields().iter().position(|field| field.name == *name);
            part.field(index.expect("it was kept"))
        })
    });
    plan.visit_mut(&mut |node| {
        if let Op::Scan(scan) = &mut node.op
            && let Some(mut field) = scan.field(whole.id).cloned()
        {
            field.ty = narrow.ty.clone();
            scan.columns.push((narrow.clone(), field));
        }
    });
    plan
}

fn replace_uses(plan: &mut Plan, id: ColumnId, replacement: &mut dyn FnMut(Path, &Expr) -> Expr) {
    plan.visit_mut(&mut |node| {
        for expr in node.op.exprs_mut() {
            expr.replace(&mut |part| Some(replacement(path_of(part, id)?, part)));
        }
    });
}

fn path_of(expr: &Expr, id: ColumnId) -> Option<Path> {
    match (expr.op(), expr.args()) {
        (Some(ExprOp::Field(index)), [parent]) => {
            let mut path = path_of(parent, id)?;
            path.push(parent.ty().fields()[*index].name.clone());
            Some(path)
        }
        _ => expr.as_column().filter(|column| column.id == id).map(|_| Path::new()),
    }
}

fn narrowed(ty: &Type, paths: Vec<&[String]>) -> Type {
    if paths.is_empty() || paths.iter().any(|path| path.is_empty()) {
        return ty.clone();
    }
    Type::struct_of(ty.fields().iter().filter_map(|field| {
        let below: Vec<_> =
            paths.iter().filter(|path| path[0] == field.name).map(|path| &path[1..]).collect();
        (!below.is_empty()).then(|| (&field.name, narrowed(&field.ty, below)))
    }))
}
