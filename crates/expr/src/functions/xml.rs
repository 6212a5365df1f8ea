//! XPath 1.0.

use arrow::array::ArrayRef;
use mrjoin_core::error::Result;
use mrjoin_core::text::Shown;
use mrjoin_values::Type;
use sxd_xpath::nodeset::Node;
use sxd_xpath::{Context, Factory, Value, XPath};

use super::Param::{Boolean, Double, Text, Texts};
use super::definition::{Function, kernel, rewrite};
use crate::expr::Expr;
use crate::failure::{Fault, Outcome};
use crate::kernels::{Input, Output, Parts};
use crate::typer::Typer;

/// The library descends into elements by recursion.
const DEEPEST: i32 = 500;

pub static FUNCTIONS: &[Function] = &[
    kernel("xpath_string", &[Text, Text], Text, |input| evaluate(input, |value| value.string())),
    kernel("xpath_boolean", &[Text, Text], Boolean, |input| evaluate(input, |value| value.boolean())),
    kernel("xpath_double xpath_number", &[Text, Text], Double, |input| {
        evaluate(input, |value| value.number())
    }),
    rewrite("xpath_int", &[Text, Text], |typer, args| whole_number(typer, args, Type::Int)),
    rewrite("xpath_long", &[Text, Text], |typer, args| whole_number(typer, args, Type::BigInt)),
    kernel("xpath", &[Text, Text], Texts, |input| {
        // An element has no value of its own. Hive leaves it out, and Spark gives NULL.
        let own_value =
            |node: Node| (!matches!(node, Node::Element(_) | Node::Root(_))).then(|| node.string_value());
        evaluate(input, |value| match value {
            Value::Nodeset(nodes) => Parts(
                nodes
                    .document_order()
                    .into_iter()
                    .map(own_value)
                    .filter(|text| text.is_some() || !input.is_hive())
                    .collect(),
            ),
            _ => Parts(Vec::new()),
        })
    }),
];

fn whole_number(typer: &Typer, args: Vec<Expr>, ty: Type) -> Result<Expr> {
    typer.cast(typer.call("nanvl", vec![typer.call("xpath_double", args)?, Expr::double(0.0)])?, &ty)
}

fn compile(path: &[u8]) -> Outcome<Option<XPath>> {
    Factory::new()
        .build(&String::from_utf8_lossy(path))
        .map_err(|cause| Fault::Fatal(format!("the XPath {}: {cause}", Shown(path))))
}

fn is_too_deep(xml: &[u8]) -> bool {
    let step = |pair: &[u8]| match pair {
        b"</" | b"/>" => -1,
        [b'<', next] => (!b"!?".contains(next)).into(),
        _ => 0,
    };
    xml.windows(2)
        .try_fold(0, |depth: i32, pair| Some(depth + step(pair)).filter(|&depth| depth <= DEEPEST))
        .is_none()
}

fn evaluate<R: Output>(input: &Input, result: impl Fn(Value) -> R) -> Result<ArrayRef> {
    // A compiled path cannot go to another thread, so a constant one is only checked here.
    input.prepare(1, |path| compile(path).map(drop))?;
    let (context, mut latest) = (Context::new(), (Vec::new(), None));
    input.map(|xml: &[u8], path: &[u8]| -> Outcome<Option<R>> {
        if latest.0 != path {
            latest = (path.to_vec(), compile(path)?);
        }
        let (Some(compiled), false) = (&latest.1, xml.is_empty()) else { return Ok(None) };
        if is_too_deep(xml) {
            return Err(Fault::Fatal(format!("the XML nests more than the limit of {DEEPEST} deep")));
        }
        let malformed = |_| Fault::Fatal(format!("{} is not well-formed XML", Shown(xml)));
        let package = sxd_document::parser::parse(&String::from_utf8_lossy(xml)).map_err(malformed)?;
        let document = package.as_document();
        let value = compiled
            .evaluate(&context, document.root())
            .map_err(|cause| Fault::Fatal(format!("the XPath {}: {cause}", Shown(path))))?;
        Ok(Some(result(value)))
    })
}
