//! The form in which a function is defined.

use arrow::array::ArrayRef;
use mrjoin_core::error::Result;
use mrjoin_values::Type;

use crate::aggregate::{Generator, WindowFunction};
use crate::expr::Expr;
use crate::kernels::Input;
use crate::typer::{Aggregator, Typer};

pub type Kernel = fn(&Input) -> Result<ArrayRef>;
type Rewrite = fn(&Typer, Vec<Expr>) -> Result<Expr>;
/// Gives the result's type. It may convert the arguments further.
type Bind = fn(&Typer, &mut Vec<Expr>) -> Result<Type>;
/// Gets an array or a map, and the array of what the lambda gave for its elements.
type Lambda = fn(&Typer, Expr, Expr) -> Result<Expr>;
type Aggregation = fn(&mut Aggregator, Vec<Expr>) -> Result<Expr>;
/// Gives the column that will hold a window function's result.
pub type AddWindow<'a> = &'a mut dyn FnMut(WindowFunction) -> Result<Expr>;
/// The flag is for IGNORE NULLS.
type Window = fn(&Typer, Vec<Expr>, bool, AddWindow) -> Result<Expr>;
type Generation = fn(&Typer, Vec<Expr>) -> Result<Generator>;

#[derive(Clone, Copy)]
pub struct Function {
    /// With spaces between them. One that starts with `$` is only for other definitions.
    pub(crate) names: &'static str,
    pub(crate) params: &'static [Param],
    pub(crate) body: Body,
    /// Otherwise a NULL argument makes the result NULL. For an aggregate: whether it heeds IGNORE NULLS.
    pub(crate) takes_nulls: bool,
    pub(crate) is_volatile: bool,
    pub(crate) can_fail: bool,
    /// Whether Hive gives a string where Spark gives a date.
    pub(crate) is_text_in_hive: bool,
}

#[derive(Clone, Copy)]
pub enum Body {
    Kernel {
        gives: Param,
        kernel: Kernel,
    },
    Typed {
        bind: Bind,
        kernel: Kernel,
    },
    /// It stands for another expression.
    Rewrite(Rewrite),
    Lambda(Lambda),
    Aggregate(Aggregation),
    Window(Window),
    Generator(Generation),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Param {
    Any,
    Text,
    /// Binary, or else text. As a result it is binary.
    Bytes,
    Boolean,
    Int,
    Long,
    Double,
    /// Of any type.
    Number,
    Date,
    Timestamp,
    Array,
    Map,
    /// As a result, an array of strings.
    Texts,
    /// It may be left out, and then has this value.
    Or(&'static Param, &'static str),
    /// It may be left out.
    Maybe(&'static Param),
    /// Any number of them, at the end.
    Many(&'static Param),
}

impl Param {
    pub fn is_required(&self) -> bool {
        *self == self.plain()
    }

    pub fn plain(self) -> Param {
        match self {
            Param::Or(param, _) | Param::Maybe(param) | Param::Many(param) => *param,
            plain => plain,
        }
    }

    pub fn default(&self) -> Option<&'static str> {
        if let Param::Or(_, value) = self { Some(value) } else { None }
    }

    pub fn ty(self) -> Option<Type> {
        Some(match self {
            Param::Text => Type::String,
            Param::Bytes => Type::Binary,
            Param::Boolean => Type::Boolean,
            Param::Int => Type::Int,
            Param::Long => Type::BigInt,
            Param::Double => Type::Double,
            Param::Date => Type::Date,
            Param::Timestamp => Type::Timestamp,
            Param::Texts => Type::array_of(Type::String),
            _ => return None,
        })
    }

    /// For a message.
    pub fn wanted(self) -> &'static str {
        match self {
            Param::Boolean => "a boolean",
            Param::Int | Param::Long | Param::Double | Param::Number => "a number",
            Param::Date | Param::Timestamp => "a date or a time",
            Param::Array => "an array",
            Param::Map => "a map",
            _ => "text",
        }
    }
}

const fn function(names: &'static str, params: &'static [Param], body: Body) -> Function {
    Function {
        names,
        params,
        body,
        takes_nulls: false,
        is_volatile: false,
        can_fail: true,
        is_text_in_hive: false,
    }
}

pub const fn kernel(names: &'static str, params: &'static [Param], gives: Param, kernel: Kernel) -> Function {
    function(names, params, Body::Kernel { gives, kernel })
}

pub const fn typed(names: &'static str, params: &'static [Param], bind: Bind, kernel: Kernel) -> Function {
    function(names, params, Body::Typed { bind, kernel })
}

pub const fn rewrite(names: &'static str, params: &'static [Param], rewrite: Rewrite) -> Function {
    function(names, params, Body::Rewrite(rewrite))
}

pub const fn lambda(names: &'static str, params: &'static [Param], finish: Lambda) -> Function {
    function(names, params, Body::Lambda(finish))
}

pub const fn aggregate(names: &'static str, params: &'static [Param], expand: Aggregation) -> Function {
    function(names, params, Body::Aggregate(expand))
}

pub const fn window(names: &'static str, params: &'static [Param], expand: Window) -> Function {
    function(names, params, Body::Window(expand))
}

pub const fn generator(names: &'static str, params: &'static [Param], expand: Generation) -> Function {
    function(names, params, Body::Generator(expand))
}

impl Function {
    pub(super) const fn taking_nulls(self) -> Function {
        Function { takes_nulls: true, ..self }
    }

    pub(super) const fn volatile(self) -> Function {
        Function { is_volatile: true, ..self }
    }

    pub(super) const fn infallible(self) -> Function {
        Function { can_fail: false, ..self }
    }

    pub(super) const fn text_in_hive(self) -> Function {
        Function { is_text_in_hive: true, ..self }
    }
}
