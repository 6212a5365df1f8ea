//! Calls: the arguments are converted as the function's definition asks, and then its body has its say.

use std::sync::Arc;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::text::count;
use mrjoin_values::{Batch, Type};

use super::Typer;
use crate::aggregate::{Aggregate, Fold, Generator, WindowFunction};
use crate::evaluator::Evaluator;
use crate::expr::{Expr, Op};
use crate::failure::Environment;
use crate::functions::{Body, Function, Param};

/// What may stand in a call besides its arguments.
#[derive(Default)]
pub struct Modifiers {
    pub is_distinct: bool,
    pub filter: Option<Expr>,
    pub ignores_nulls: Option<bool>,
}

/// Makes an aggregate function of folds, for groups and for windows alike.
pub struct Aggregator<'a> {
    pub typer: Typer<'a>,
    pub modifiers: Modifiers,
    /// Gives the column that will hold a fold's result.
    add: &'a mut dyn FnMut(Aggregate) -> Result<Expr>,
}

impl Aggregator<'_> {
    pub fn fold(&mut self, fold: Fold, arg: Option<Expr>, ty: Type) -> Result<Expr> {
        let arg = match &self.modifiers.filter {
            Some(filter) => Some(arg.unwrap_or(Expr::truth(true)).only_if(filter.clone())),
            None => arg,
        };
        let (fold, is_distinct) = match fold {
            Fold::Collect if self.modifiers.is_distinct => (Fold::CollectSet, false),
            Fold::Count | Fold::Sum | Fold::Moments | Fold::BitXor => (fold, self.modifiers.is_distinct),
            _ => (fold, false),
        };
        (self.add)(Aggregate { fold, arg, is_distinct, ty, site: self.typer.site })
    }
}

impl Typer<'_> {
    /// A scalar function or an operator.
    pub fn call(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        let function = Function::named(name)?;
        let mut args = self.arguments(name, function, args)?;
        let ty = match function.body {
            Body::Rewrite(rewrite) => return rewrite(self, args),
            Body::Kernel { gives, .. } => gives.ty().expect("a result has one type"),
            Body::Typed { bind, .. } => bind(self, &mut args)?,
            Body::Lambda(_) => bail!(Usage, "{name} takes a function such as x -> x + 1"),
            Body::Aggregate(_) => bail!(Usage, "the aggregate {name} is not allowed here"),
            Body::Window(_) => bail!(Usage, "{name} needs OVER"),
            Body::Generator(_) => bail!(Usage, "{name} must stand alone in SELECT, or in a LATERAL VIEW"),
        };
        let call = self.build(Op::Function(function), args, ty);
        self.check_constants(&call)?;
        if function.is_text_in_hive && self.is_hive() { self.cast(call, &Type::String) } else { Ok(call) }
    }

    /// A kernel prepares its patterns and zones even for no rows, so a mistake in one shows before any is read.
    fn check_constants(&self, call: &Expr) -> Result<()> {
        let (Some(op), true) = (call.op(), call.args().iter().any(|arg| arg.as_literal().is_some())) else {
            return Ok(());
        };
        let stand_in = |arg: &Expr| match arg {
            Expr::Literal(..) => arg.clone(),
            _ => Expr::call(Op::Coalesce, vec![Expr::null(arg.ty())], arg.ty().clone()),
        };
        let call = Expr::call(op.clone(), call.args().iter().map(stand_in).collect(), call.ty().clone());
        let environment = Arc::new(Environment::new(self.dialect.clone()));
        match Evaluator::new([&call], &[], &environment)?.columns(&Batch::default()) {
            Ok(_) => Ok(()),
            Err(error) => bail!(Usage, "{error}"),
        }
    }

    /// A function of an array or a map and of a lambda. `body` binds that, given the values of its parameters.
    pub fn call_with_lambda(
        &self,
        name: &str,
        collection: Expr,
        body: impl FnOnce(Vec<Expr>) -> Result<Expr>,
    ) -> Result<Expr> {
        let function = Function::named(name)?;
        let Body::Lambda(finish) = function.body else { bail!(Usage, "{name} takes no function") };
        let collection = self.arguments(name, function, vec![collection])?.remove(0);
        self.sharing(collection, |collection| {
            let results = self.each(collection.clone(), |element, index| match collection.ty() {
                Type::Map(..) => body(vec![element.clone().field(0), element.field(1)]),
                _ => body(vec![element, index]),
            })?;
            finish(self, collection.clone(), results)
        })
    }

    pub fn aggregate(
        &self,
        name: &str,
        args: Vec<Expr>,
        modifiers: Modifiers,
        add: &mut dyn FnMut(Aggregate) -> Result<Expr>,
    ) -> Result<Expr> {
        let function = Function::named(name)?;
        let Body::Aggregate(expand) = function.body else {
            bail!(Usage, "{name} is no aggregate or window function")
        };
        if modifiers.ignores_nulls.is_some() && !function.takes_nulls {
            bail!(Usage, "IGNORE NULLS and RESPECT NULLS are not supported for {name}");
        }
        expand(&mut Aggregator { typer: *self, modifiers, add }, self.arguments(name, function, args)?)
    }

    pub fn window(
        &self,
        name: &str,
        args: Vec<Expr>,
        modifiers: Modifiers,
        add: &mut dyn FnMut(WindowFunction) -> Result<Expr>,
    ) -> Result<Expr> {
        let function = Function::named(name)?;
        if let Body::Window(expand) = function.body {
            if modifiers.is_distinct || modifiers.filter.is_some() {
                bail!(Usage, "{name} takes neither DISTINCT nor FILTER");
            }
            return expand(
                self,
                self.arguments(name, function, args)?,
                modifiers.ignores_nulls == Some(true),
                add,
            );
        }
        self.aggregate(name, args, modifiers, &mut |aggregate| match (
            aggregate.is_distinct,
            aggregate.fold,
            &aggregate.arg,
        ) {
            (false, ..) => add(WindowFunction::Aggregate(aggregate)),
            (true, Fold::Count, Some(arg)) => {
                let set =
                    Aggregate::new(Fold::CollectSet, Some(arg.clone()), Type::array_of(arg.ty().clone()));
                self.cast(self.call("size", vec![add(WindowFunction::Aggregate(set))?])?, &Type::BigInt)
            }
            _ => bail!(Usage, "{name} with DISTINCT and OVER is not supported"),
        })
    }

    pub fn generator(&self, name: &str, args: Vec<Expr>) -> Result<Generator> {
        let function = Function::named(name)?;
        let Body::Generator(expand) = function.body else {
            bail!(Usage, "{name} gives no rows, as explode does")
        };
        expand(self, self.arguments(name, function, args)?)
    }

    /// The arguments in their parameters' types, with the defaults of those that are left out.
    fn arguments(&self, name: &str, function: &Function, args: Vec<Expr>) -> Result<Vec<Expr>> {
        let params = function.params;
        let least = params.iter().filter(|param| param.is_required()).count();
        let most = if matches!(params.last(), Some(Param::Many(_))) { usize::MAX } else { params.len() };
        if !(least..=most).contains(&args.len()) {
            let wanted = match most {
                usize::MAX => format!("at least {}", count(least, "argument")),
                _ if least == most => count(most, "argument"),
                _ => format!("{least} to {most} arguments"),
            };
            bail!(Usage, "{name} takes {wanted}, and not {}", args.len());
        }
        let defaults = params.iter().skip(args.len()).filter_map(Param::default);
        let convert = |(index, arg): (usize, Expr)| {
            let param = params[index.min(params.len() - 1)].plain();
            let given = arg.ty().clone();
            match self.argument(param, arg)? {
                Some(arg) => Ok(arg),
                None => bail!(
                    Usage,
                    "argument {} of {name} is a {given}, where {} is expected",
                    index + 1,
                    param.wanted()
                ),
            }
        };
        args.into_iter().chain(defaults.map(Expr::text)).enumerate().map(convert).collect()
    }

    fn argument(&self, param: Param, arg: Expr) -> Result<Option<Expr>> {
        let given = arg.ty().clone();
        let is_loose = given.is_text() || given == Type::Null;
        let arg = match param {
            Param::Any => arg,
            Param::Bytes if given == Type::Binary => arg,
            Param::Text | Param::Bytes if !given.is_nested() => self.cast(arg, &Type::String)?,
            Param::Boolean if is_loose || given == Type::Boolean => arg,
            Param::Int | Param::Long | Param::Double if is_loose || given.is_number() => {
                self.computed_with(arg)?
            }
            Param::Number if is_loose || given.is_number() => self.number(arg)?,
            Param::Date | Param::Timestamp if is_loose || given.is_temporal() => {
                let computed = self.computed_with(arg.clone())?;
                if computed.ty().is_temporal() { computed } else { arg }
            }
            Param::Array if given == Type::Null => Expr::null(&Type::array_of(Type::Null)),
            Param::Map if given == Type::Null => Expr::null(&Type::map_of(Type::String, Type::Null)),
            Param::Array if matches!(given, Type::Array(_)) => arg,
            Param::Map if matches!(given, Type::Map(..)) => arg,
            _ => return Ok(None),
        };
        match param.ty().filter(|_| param != Param::Bytes) {
            Some(ty) => self.cast(arg, &ty).map(Some),
            None => Ok(Some(arg)),
        }
    }
}
